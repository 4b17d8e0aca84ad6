//! The linker's own command line, which arrives a word at a time through `-Wl,` and `-Xlinker`.

use std::path::PathBuf;

use super::arguments::{Arguments, Input};
use crate::Error;
use crate::link::{Product, Script, Symbolic};
use crate::words::is_among;

/// The flags that take a value, after `=` or as the next word. They are named without their dashes.
const WITH_VALUE: &str = "\
    e entry u undefined require-defined image-base Ttext-segment h soname R rpath L library-path l library z wrap \
    version-script dynamic-list export-dynamic-symbol exclude-libs unresolved-symbols";
/// Flags that only tune the file's size or speed, or messages, or ask for what is done anyway.
const HARMLESS: &str = "\
    ( ) start-group end-group gc-sections no-gc-sections s S x X strip-all strip-debug discard-all discard-locals \
    build-id eh-frame-hdr no-eh-frame-hdr relax no-relax sort-common warn-common no-warn-common warn-once \
    fatal-warnings no-fatal-warnings warn-execstack no-warn-execstack no-warn-rwx-segments warn-shared-textrel \
    warn-textrel color-diagnostics no-color-diagnostics demangle no-demangle threads no-threads no-keep-memory \
    reduce-memory-overheads no-copy-dt-needed-entries pie no-pie EL nostdlib rosegment no-rosegment icf \
    compress-debug-sections pack-dyn-relocs error-unresolved-symbols local-caprelocs captable-scope";
/// The same, with a value.
const HARMLESS_WITH_VALUE: &str = "O rpath-link hash-style sort-section retain-symbols-file error-limit sysroot";
/// The same, after `-z`.
const HARMLESS_KEYWORDS: &str = "\
    relro norelro noexecstack text notext origin combreloc nocombreloc nocopyreloc separate-code noseparate-code \
    max-page-size common-page-size pack-relative-relocs nopack-relative-relocs start-stop-gc nostart-stop-gc";

/// Flags that cannot be honoured, and why.
const REFUSED: [(&str, &str); 7] = [
    ("T script Ttext Tdata Tbss section-start", "the linker has one layout; --image-base moves it"),
    ("r relocatable i", "objects cannot be merged; put them in an archive"),
    ("oformat format b m", "the linker reads and writes one format"),
    ("defsym", "use the alias attribute, or --wrap"),
    ("init fini", "use the constructor and destructor attributes"),
    ("Map M print-map cref out-implib dependency-file o", "the linker writes no file but the compiler's output"),
    ("dynamic-linker I filter F auxiliary f audit", "capsweep is the only loader"),
];

/// What applies to the inputs that follow it.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    /// Every member of an archive is linked.
    pub takes_whole_archives: bool,
    /// A shared library counts only if it provides something.
    pub is_as_needed: bool,
    /// `-l` finds only archives.
    pub is_static: bool,
}

#[derive(Default)]
pub struct LinkerFlags {
    /// A flag whose value is the next word.
    awaiting: Option<String>,
    mode: Mode,
    saved_modes: Vec<Mode>,
    version_scripts: Vec<PathBuf>,
    dynamic_lists: Vec<PathBuf>,
    /// The file names of the archives whose symbols are not exported, or `ALL`.
    pub excluded_archives: Vec<String>,
    pub prints_version: bool,
    pub stops_after_version: bool,
}

impl LinkerFlags {
    /// The files that the flags name.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.version_scripts.iter().chain(&self.dynamic_lists)
    }
}

impl Arguments {
    pub(super) fn linker_word(&mut self, word: &str) -> Result<(), Error> {
        if let Some(flag) = self.linker.awaiting.take() {
            return self.set_for_linker(flag.trim_start_matches('-'), word);
        }
        let Some(flag) = word.strip_prefix("--").or_else(|| word.strip_prefix('-')) else {
            self.inputs.extend((!word.is_empty()).then(|| Input::Binary(word.into())));
            return Ok(());
        };
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        let takes_value = is_among(WITH_VALUE, name) || is_among(HARMLESS_WITH_VALUE, name);
        if let Some((_, cause)) = REFUSED.iter().find(|(names, _)| is_among(names, name)) {
            return Err(Error::Usage(format!("-Wl,{word} is not supported: {cause}")));
        }
        match value {
            Some(value) if takes_value => return self.set_for_linker(name, value),
            None if takes_value => self.linker.awaiting = Some(word.to_owned()),
            _ if is_among(HARMLESS, name) || (value.is_none() && self.switch_for_linker(name)?) => {}
            // A few flags of one letter may be joined to their values.
            _ if !word.starts_with("--") && flag.starts_with(['l', 'L', 'R', 'z', 'O']) => {
                return self.set_for_linker(&flag[..1], &flag[1..]);
            }
            _ => return Err(Error::Usage(format!("unknown linker option {word}"))),
        }
        Ok(())
    }

    /// Reads the files that the flags name, once all are known.
    pub(super) fn finish_linker_flags(&mut self) -> Result<(), Error> {
        if let Some(flag) = &self.linker.awaiting {
            return Err(Error::Usage(format!("-Wl,{flag} needs a value")));
        }
        let read = |script: &mut Script, path: &PathBuf| {
            let bytes = super::link_inputs::read(path)?;
            script.read(&String::from_utf8_lossy(&bytes), &path.to_string_lossy())
        };
        let rules = &mut self.link.settings.exports;
        self.linker.version_scripts.iter().try_for_each(|path| read(&mut rules.script, path))?;
        let mut list = Script { global: std::mem::take(&mut rules.listed), ..Script::default() };
        self.linker.dynamic_lists.iter().try_for_each(|path| read(&mut list, path))?;
        rules.listed = list.global;
        Ok(())
    }

    /// Says whether there is such a flag.
    fn switch_for_linker(&mut self, name: &str) -> Result<bool, Error> {
        let settings = &mut self.link.settings;
        let mode = &mut self.linker.mode;
        match name {
            "version" | "v" | "V" => {
                self.linker.prints_version = true;
                self.linker.stops_after_version |= name == "version";
            }
            "shared" | "Bshareable" => settings.product = Product::Library,
            "whole-archive" | "no-whole-archive" => mode.takes_whole_archives = name == "whole-archive",
            "as-needed" | "no-as-needed" => mode.is_as_needed = name == "as-needed",
            "Bstatic" | "static" | "dn" | "non_shared" => mode.is_static = true,
            "Bdynamic" | "dy" | "call_shared" => mode.is_static = false,
            "push-state" => self.linker.saved_modes.push(*mode),
            "pop-state" => {
                let unmatched = || Error::Usage("--pop-state has no --push-state before it".to_owned());
                *mode = self.linker.saved_modes.pop().ok_or_else(unmatched)?;
            }
            "E" | "export-dynamic" | "no-export-dynamic" => settings.exports.exports_all = !name.starts_with("no-"),
            "Bsymbolic" => settings.exports.symbolic = Symbolic::All,
            "Bsymbolic-functions" => settings.exports.symbolic = Symbolic::Functions,
            "Bno-symbolic" => settings.exports.symbolic = Symbolic::None,
            "undefined-version" | "no-undefined-version" => settings.exports.checks_script = name.starts_with("no-"),
            "no-undefined" => settings.forbids_undefined = true,
            "allow-shlib-undefined" => settings.allows_undefined_in_libraries = Some(true),
            "no-allow-shlib-undefined" => settings.allows_undefined_in_libraries = Some(false),
            "allow-multiple-definition" => settings.allows_duplicates = true,
            "enable-new-dtags" | "disable-new-dtags" => settings.is_run_path_inherited = name.starts_with("disable"),
            _ => return Ok(false),
        }
        self.inputs.push(Input::Mode(*mode));
        Ok(true)
    }

    fn set_for_linker(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let settings = &mut self.link.settings;
        match name {
            "e" | "entry" => self.link.entry = value.to_owned(),
            "u" | "undefined" | "require-defined" => self.link.keep.push(value.to_owned()),
            "image-base" | "Ttext-segment" => {
                let parsed =
                    value.strip_prefix("0x").map_or_else(|| value.parse(), |digits| u64::from_str_radix(digits, 16));
                self.link.base =
                    parsed.map_err(|_| Error::Usage(format!("--{name} needs an address, not '{value}'")))?;
            }
            "h" | "soname" => settings.soname = Some(value.to_owned()),
            "R" | "rpath" => settings.run_path.push(value.to_owned()),
            "L" | "library-path" => self.library_dirs.push(value.into()),
            "l" | "library" => self.inputs.push(Input::Library(value.into())),
            "z" => self.keyword(value)?,
            "wrap" => _ = settings.wrapped.insert(value.to_owned()),
            "version-script" => self.linker.version_scripts.push(value.into()),
            "dynamic-list" => {
                settings.exports.symbolic = Symbolic::All;
                self.linker.dynamic_lists.push(value.into());
            }
            "export-dynamic-symbol" => settings.exports.listed.add(value)?,
            "exclude-libs" => self.linker.excluded_archives.extend(value.split([',', ':']).map(str::to_owned)),
            "unresolved-symbols" if value == "report-all" => settings.forbids_undefined = true,
            "unresolved-symbols" if value == "ignore-in-shared-libs" => {
                settings.allows_undefined_in_libraries = Some(true)
            }
            "unresolved-symbols" => {
                return Err(Error::Usage(format!(
                    "--{name}={value} is not supported: an executable must define all it uses"
                )));
            }
            _ => {}
        }
        Ok(())
    }

    /// What follows `-z`.
    fn keyword(&mut self, keyword: &str) -> Result<(), Error> {
        let settings = &mut self.link.settings;
        match keyword {
            "defs" | "undefs" => settings.forbids_undefined = keyword == "defs",
            "now" | "lazy" => settings.binds_now = keyword == "now",
            "nodelete" => settings.is_permanent = true,
            "muldefs" => settings.allows_duplicates = true,
            _ if is_among(HARMLESS_KEYWORDS, keyword.split_once('=').map_or(keyword, |(name, _)| name)) => {}
            _ => {
                return Err(Error::Usage(format!(
                    "-z {keyword} is not supported: capsweep's loader has no such feature"
                )));
            }
        }
        Ok(())
    }
}
