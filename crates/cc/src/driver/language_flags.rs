//! The flags that choose a version of C and a machine, as the CHERI SDK's clang takes them.

use super::arguments::Arguments;
use crate::{Error, Target};

/// The beginnings of the `-m` flags that clang has for RISC-V and that change nothing here.
const TUNING: &str = "\
    -m64 -mrelax -mno-relax -mcmodel= -mtune= -mstrict-align -mno-strict-align -msave-restore -mno-save-restore \
    -msmall-data-limit -mlittle-endian -mxcheri-rvc -mno-xcheri-rvc -momit-leaf-frame-pointer \
    -mno-omit-leaf-frame-pointer -mcheri-";

fn unsupported(flag: &str, cause: &str) -> Error {
    Error::Usage(format!("{flag} is not supported: {cause}"))
}

impl Arguments {
    /// The value of `-std=`.
    pub(super) fn set_standard(&mut self, name: &str) -> Result<(), Error> {
        let flag = format!("-std={name}");
        if name.contains("++") {
            return Err(unsupported(&flag, super::ONLY_C));
        }
        let year = ["gnu", "c", "iso9899:"].into_iter().find_map(|prefix| name.strip_prefix(prefix));
        let standard = match year.unwrap_or_default() {
            "89" | "90" | "1990" | "199409" => "gnu89",
            "99" | "9x" | "1999" => "gnu99",
            "11" | "1x" | "2011" => "gnu11",
            // C23 is not implemented, so `__STDC_VERSION__` must not promise it.
            "17" | "18" | "2017" | "2018" | "2x" | "23" => "gnu17",
            _ => return Err(Error::Usage(format!("{flag}: there is no such version of C"))),
        };
        self.compile.dialect.is_c89 = standard == "gnu89";
        self.compile.dialect.is_strict = !name.starts_with("gnu");
        self.compile.preprocessor_args.push(format!("-std={standard}").into());
        Ok(())
    }

    /// The value of `--target`: the name of a version of CHERI, or the SDK's triple, which leaves that to `-march`.
    pub(super) fn set_target(&mut self, name: &str) -> Result<(), Error> {
        if name.starts_with("riscv64-") && name.contains("freebsd") {
            return Ok(());
        }
        self.choose(name.parse::<Target>().map_err(|error| Error::Usage(error.to_string()))?);
        Ok(())
    }

    fn choose(&mut self, target: Target) {
        self.compile.target = target;
        self.target = Some(target);
    }

    /// The value of `-fsanitize=`. Finding leaks needs no help from the compiler.
    pub(super) fn sanitise(&mut self, names: &str) -> Result<(), Error> {
        for name in names.split(',') {
            match name {
                "address" => self.compile.helps_find_bugs = true,
                "leak" => {}
                _ => return Err(unsupported(&format!("-fsanitize={name}"), "the sanitisers are address and leak")),
            }
        }
        Ok(())
    }

    /// A flag that begins with `-m`.
    pub(super) fn machine_flag(&mut self, flag: &str) -> Result<(), Error> {
        if let Some(abi) = flag.strip_prefix("-mabi=") {
            return if abi == "l64pc128d" { Ok(()) } else { Err(unsupported(flag, "the only ABI is l64pc128d")) };
        }
        if let Some(extensions) = flag.strip_prefix("-march=rv64") {
            let letters = extensions.split(['_', 'x', 'z']).next().unwrap_or_default();
            if extensions.contains("xcheri") {
                self.choose(Target::IsaV9);
            } else if extensions.contains("zcheri") {
                self.choose(Target::Zcheri093);
            } else if letters.contains('y') {
                self.choose(Target::Rvy);
            }
        } else if !TUNING.split(' ').any(|known| flag.starts_with(known)) {
            self.foreign_flags.push(flag.to_owned());
        }
        Ok(())
    }

    /// A flag that begins with `-cheri`.
    pub(super) fn cheri_flag(&mut self, flag: &str) -> Result<(), Error> {
        match flag.split_once('=').unwrap_or((flag, "")) {
            ("-cheri-bounds", "subobject-safe") => self.compile.dialect.bounds_subobjects = true,
            // C has no references.
            ("-cheri-bounds", "conservative" | "references-only") => self.compile.dialect.bounds_subobjects = false,
            ("-cheri-bounds", _) => return Err(unsupported(flag, "the modes are conservative and subobject-safe")),
            ("-cheri-uintcap", "addr")
            | ("-cheri-comparison", "address")
            | ("-cheri-cap-table-abi", "pcrel")
            | ("-cheri-int-to-cap", "address")
            | ("-cheri", "" | "128") => {}
            _ => return Err(unsupported(flag, "only CHERI clang's defaults are implemented")),
        }
        Ok(())
    }
}
