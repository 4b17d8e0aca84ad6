//! The command line of a Unix C compiler.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use super::dependencies::Dependencies;
use super::linker_flags::{LinkerFlags, Mode};
use super::{ONLY_C, queries};
use crate::link::Product;
use crate::object::Visibility;
use crate::words::is_among;
use crate::{CompileOptions, Error, LinkOptions, Target};

/// Flags that ask for a program that this compiler does not make, with or without `=VALUE`. Any other `-f` flag
/// only tunes, hardens or checks the code, or asks for what is done anyway, and is ignored.
const UNSUPPORTED: &str = "\
    -S -r -p -pg -m16 -m32 -mx32 -mbig-endian -mlong-double-64 -mlong-double-80 -mms-bitfields \
    -fsigned-char -fno-unsigned-char -funsigned-bitfields -fno-signed-bitfields -fshort-enums -fshort-wchar \
    -fpack-struct -fsso-struct -fms-extensions -fplan9-extensions -fsingle-precision-constant -fsignaling-nans \
    -fexec-charset -fwide-exec-charset -fleading-underscore -fopenmp -fopenacc -ftrapv -fsanitize \
    -fsanitize-coverage -ftrivial-auto-var-init -finstrument-functions -fprofile-arcs -fprofile-generate \
    -fprofile-instr-generate -ftest-coverage --coverage";
/// Those of them that ask for what is done anyway.
const ALREADY_SO: [&str; 4] = [
    "-fexec-charset=UTF-8",
    "-fexec-charset=utf-8",
    "-fsso-struct=little-endian",
    "-ftrivial-auto-var-init=uninitialized",
];
const IGNORED: &str = "\
    -pipe -pthread -s -pie -no-pie -pedantic -pedantic-errors -nostartfiles -static-libgcc -shared-libgcc -G0 \
    -integrated-as -no-canonical-prefixes -Qunused-arguments --ld-path --sysroot --param -Xclang";
/// These are ignored with the argument that follows them. The SDK's headers and tools give way to those built in.
const IGNORED_WITH_VALUE: &str = "--sysroot -isysroot -B --param -mllvm -Xassembler";
/// The most that a response file may hold.
const MOST_RESPONSE_BYTES: u64 = 16 << 20;
const FOR_THE_PREPROCESSOR: &str =
    "-P -dM -trigraphs -ffreestanding -finput-charset -fmacro-prefix-map -ffile-prefix-map";

fn is_flag_among(flags: &str, flag: &str) -> bool {
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    is_among(flags, name)
}

/// The last stage to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Only print [`Arguments::answer`].
    Answer,
    Preprocess,
    Check,
    Compile,
    #[default]
    Link,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Assembly,
}

pub enum Input {
    /// `-` is standard input.
    Source(PathBuf, Language),
    /// An object, an archive or a shared library.
    Binary(PathBuf),
    /// From `-l`.
    Library(OsString),
    /// How the linker is to treat those that follow.
    Mode(Mode),
}

#[derive(Default)]
pub struct Arguments {
    pub stage: Stage,
    pub answer: String,
    /// `-v`, which alone asks for the version.
    pub is_verbose: bool,
    /// Flags for other machines, which get a warning.
    pub foreign_flags: Vec<String>,
    pub inputs: Vec<Input>,
    pub output: Option<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    pub compile: CompileOptions,
    pub link: LinkOptions,
    pub linker: LinkerFlags,
    /// From `--target`. Without it, objects are linked for the target that they were compiled for.
    pub target: Option<Target>,
    /// From `--launcher`: the `capsweep` command that is to start the executable.
    pub launcher: Option<PathBuf>,
    pub dependencies: Dependencies,
    forbids_inlining: bool,
    /// From `-x`.
    language: Option<Language>,
}

/// The flags that take a value, attached or as the next argument. Longer ones come before their prefixes.
const WITH_VALUE: [&str; 23] = [
    "--config",
    "--target",
    "-target",
    "--launcher",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-Xlinker",
    "-MF",
    "-MT",
    "-MQ",
    "-o",
    "-I",
    "-D",
    "-U",
    "-L",
    "-l",
    "-x",
    "-e",
    "-u",
    "-z",
];

impl Arguments {
    pub fn parse(arguments: &[OsString]) -> Result<Arguments, Error> {
        let mut parsed = Arguments::default();
        parsed.read(&with_response_files(arguments)?)?;
        if parsed.stage == Stage::Link {
            parsed.finish_linker_flags()?;
        }
        parsed.compile.inline &= !parsed.forbids_inlining;
        Ok(parsed)
    }

    fn read(&mut self, arguments: &[OsString]) -> Result<(), Error> {
        let mut rest = arguments.iter();
        while let Some(argument) = rest.next() {
            let text = argument.to_string_lossy();
            if text == "-" || !text.starts_with('-') {
                self.add_file(argument.into())?;
            } else if let Some(name) = text.strip_prefix("--target=") {
                self.set_target(name)?;
            } else if is_among(IGNORED_WITH_VALUE, &text) {
                rest.next().ok_or_else(|| Error::Usage(format!("{text} needs a value")))?;
            } else if let Some(flag) = WITH_VALUE.into_iter().find(|flag| text == *flag) {
                self.set(flag, rest.next().ok_or_else(|| Error::Usage(format!("{flag} needs a value")))?)?;
            } else if argument.to_str().is_none() {
                return Err(Error::Usage(format!("{text} is not UTF-8; give its value as a separate argument")));
            } else if let Some(flag) = WITH_VALUE.into_iter().find(|flag| text.starts_with(flag)) {
                self.set(flag, OsStr::new(&text[flag.len()..]))?;
            } else {
                self.switch(&text)?;
            }
        }
        Ok(())
    }

    pub fn has_no_files(&self) -> bool {
        self.inputs.iter().all(|input| matches!(input, Input::Mode(_)))
    }

    /// Prints `text`, and builds nothing.
    pub(super) fn answer_with(&mut self, text: String) {
        self.stage = Stage::Answer;
        self.answer = text;
    }

    fn add_file(&mut self, path: PathBuf) -> Result<(), Error> {
        let language = match path.extension().and_then(OsStr::to_str) {
            _ if self.language.is_some() => self.language,
            _ if path.as_os_str() == "-" => Some(Language::C),
            Some("c" | "i" | "h") => Some(Language::C),
            Some("s" | "S" | "sx") => Some(Language::Assembly),
            Some("cc" | "cp" | "cpp" | "CPP" | "cxx" | "c++" | "C" | "ii" | "hh" | "hpp" | "hxx") => {
                return Err(Error::Usage(format!("{} is C++: {ONLY_C}", path.display())));
            }
            _ => None,
        };
        self.inputs.push(match language {
            Some(language) => Input::Source(path, language),
            None => Input::Binary(path),
        });
        Ok(())
    }

    fn set_language(&mut self, name: &str) -> Result<(), Error> {
        self.language = match name {
            "c" | "cpp-output" => Some(Language::C),
            "assembler" | "assembler-with-cpp" => Some(Language::Assembly),
            "none" => None,
            _ => return Err(Error::Usage(format!("-x {name}: {ONLY_C}"))),
        };
        Ok(())
    }

    fn set(&mut self, flag: &str, value: &OsStr) -> Result<(), Error> {
        let text = value.to_string_lossy();
        match flag {
            "--launcher" => self.launcher = Some(value.into()),
            "-o" => self.output = Some(value.into()),
            "-I" => self.compile.include_dirs.push(value.into()),
            "-L" => self.library_dirs.push(value.into()),
            "-l" => self.inputs.push(Input::Library(value.into())),
            "-e" => self.link.entry = text.into_owned(),
            "-u" => self.link.keep.push(text.into_owned()),
            "-Xlinker" => self.linker_word(&text)?,
            "-z" => ["-z", &text].into_iter().try_for_each(|word| self.linker_word(word))?,
            "-x" => self.set_language(&text)?,
            "--config" if text.contains("riscv64-purecap") => {}
            "--config" => return Err(Error::Usage(format!("--config {text}: only riscv64-purecap is built in"))),
            "--target" | "-target" => self.set_target(&text)?,
            "-MF" => self.dependencies.file = Some(value.into()),
            "-MT" | "-MQ" => self.dependencies.targets.extend([flag.into(), value.into()]),
            _ => self.compile.preprocessor_args.extend([flag.into(), value.into()]),
        }
        Ok(())
    }

    fn switch(&mut self, flag: &str) -> Result<(), Error> {
        let help = matches!(flag, "--help" | "-h").then(|| super::USAGE.to_owned());
        if let Some(answer) = help.or_else(|| queries::answer(flag)) {
            self.answer_with(answer);
            return Ok(());
        }
        let stage = match flag {
            "-E" | "-M" | "-MM" => Stage::Preprocess,
            "-fsyntax-only" => Stage::Check,
            "-c" => Stage::Compile,
            _ => Stage::Link,
        };
        self.stage = self.stage.min(stage);
        self.dependencies.replace_output |= matches!(flag, "-M" | "-MM");
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| flag.starts_with(prefix));
        match flag {
            "-M" | "-MD" => self.dependencies.scope = Some("-M"),
            "-MM" | "-MMD" => self.dependencies.scope = Some("-MM"),
            "-MP" | "-MG" => self.dependencies.switches.push(flag.into()),
            _ if is_flag_among(FOR_THE_PREPROCESSOR, flag) => self.compile.preprocessor_args.push(flag.into()),
            "-frounding-math" | "-ffp-model=strict" | "-ffp-exception-behavior=strict" => {
                self.compile.accesses_fenv = true
            }
            "-ansi" => self.set_standard("c89")?,
            _ if let Some(name) = flag.strip_prefix("-std=").or(flag.strip_prefix("--std=")) => {
                self.set_standard(name)?
            }
            "-v" => self.is_verbose = true,
            "-nostdlib" | "-nodefaultlibs" => self.link.library = false,
            "-shared" => self.link.settings.product = Product::Library,
            "-static" => self.link.settings.product = self.link.settings.product.max(Product::StaticExecutable),
            "-rdynamic" => self.link.settings.exports.exports_all = true,
            _ if let Some(name) = flag.strip_prefix("-fvisibility=") => {
                let unknown =
                    || Error::Usage(format!("{flag}: a visibility is default, protected, hidden or internal"));
                self.compile.visibility = Visibility::named(name).ok_or_else(unknown)?;
            }
            "-g" | "-g2" | "-g3" | "-ggdb" | "-ggdb2" | "-ggdb3" | "-gfull" => self.compile.debug_info = true,
            "-g0" | "-g1" | "-ggdb0" | "-ggdb1" | "-gline-tables-only" => self.compile.debug_info = false,
            _ if has_prefix(&["-gdwarf"]) => self.compile.debug_info = true,
            _ if let Some(names) = flag.strip_prefix("-fsanitize=") => self.sanitise(names)?,
            _ if let Some(names) = flag.strip_prefix("-fno-sanitize=") => {
                self.compile.helps_find_bugs &= !names.split(',').any(|name| matches!(name, "address" | "all"))
            }
            "-fno-inline" => self.forbids_inlining = true,
            "-O0" | "-O" | "-O1" | "-Og" | "-Os" | "-Oz" | "-O2" | "-O3" | "-Ofast" => {
                self.compile.optimise = flag != "-O0";
                self.compile.inline = matches!(flag, "-O2" | "-O3" | "-Ofast");
            }
            _ if has_prefix(&["-Wl,"]) => flag[4..].split(',').try_for_each(|word| self.linker_word(word))?,
            _ if has_prefix(&["-Wp,"]) => self.preprocessor_flags(&flag[4..])?,
            _ if has_prefix(&["-W"]) || flag == "-w" => self.compile.warning_flags.push(flag.into()),
            _ if is_flag_among(UNSUPPORTED, flag) && !ALREADY_SO.contains(&flag) => {
                return Err(Error::Usage(format!("{flag} is not supported")));
            }
            _ if has_prefix(&["-m"]) => self.machine_flag(flag)?,
            _ if has_prefix(&["-cheri"]) => self.cheri_flag(flag)?,
            _ if stage != Stage::Link || is_flag_among(IGNORED, flag) || has_prefix(&["-f", "-g", "-B"]) => {}
            _ => return Err(Error::Usage(format!("unknown option {flag}"))),
        }
        Ok(())
    }

    /// These are the compiler's own flags, but that `-MD` and `-MMD` take the name of their file.
    fn preprocessor_flags(&mut self, flags: &str) -> Result<(), Error> {
        let mut arguments = Vec::new();
        for flag in flags.split(',') {
            arguments.push(flag.into());
            arguments.extend(matches!(flag, "-MD" | "-MMD").then(|| "-MF".into()));
        }
        self.read(&arguments)
    }
}

/// Replaces each `@FILE` by the words in that file. As for gcc, it stays a name if there is no such file.
fn with_response_files(arguments: &[OsString]) -> Result<Vec<OsString>, Error> {
    let mut words = Vec::new();
    for argument in arguments {
        let path = argument.to_str().and_then(|text| text.strip_prefix('@')).map(Path::new);
        let Some((path, file)) = path.and_then(|path| Some((path, fs::metadata(path).ok()?))) else {
            words.push(argument.clone());
            continue;
        };
        let refuse = |cause: &str| Error::Usage(format!("the response file {} {cause}", path.display()));
        if !file.is_file() || file.len() > MOST_RESPONSE_BYTES {
            return Err(refuse("is not an ordinary file of at most 16 MiB"));
        }
        let text = fs::read_to_string(path).map_err(Error::file(path))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        words.extend(shlex::split(&text).ok_or_else(|| refuse("ends inside quotes"))?.into_iter().map(OsString::from));
    }
    Ok(words)
}
