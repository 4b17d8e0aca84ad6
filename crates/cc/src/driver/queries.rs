//! The questions that build systems put to a compiler, to learn what it is.

/// The system that programs are built for, as the CHERI SDK names it.
const TRIPLE: &str = "riscv64-unknown-freebsd15";
/// The version of CHERI clang whose dialect, macros and flags are followed. `__clang_major__` agrees.
const CLANG_VERSION: &str = "17.0.0";

/// meson takes the first number here for the compiler's version, and the word "clang" for its family.
pub fn version() -> String {
    let own = env!("CARGO_PKG_VERSION");
    format!("capsweep cc, compatible with CHERI clang version {CLANG_VERSION}\ncapsweep {own}\nTarget: {TRIPLE}\n")
}

/// meson looks for "LLD" here, and libtool for "GNU".
pub fn linker_version() -> String {
    format!("capsweep's linker, with the flags of LLD {CLANG_VERSION} (compatible with GNU linkers)\n")
}

/// What to print for `flag`, if it asks a question.
pub fn answer(flag: &str) -> Option<String> {
    let question = flag.trim_start_matches('-');
    let line = match question.split_once('=').unwrap_or((question, "")) {
        ("version", _) if flag.starts_with("--") => return Some(version()),
        ("dumpversion" | "dumpfullversion", _) => CLANG_VERSION,
        ("dumpmachine" | "print-target-triple" | "print-effective-triple", _) => TRIPLE,
        // The C library is built in, so there are no folders to search, and gcc answers so for what it cannot find.
        ("print-search-dirs", _) => "programs: =\nlibraries: =",
        ("print-prog-name" | "print-file-name", name) => name,
        ("print-multi-directory" | "print-multi-os-directory", _) => ".",
        ("print-multi-lib", _) => ".;",
        ("print-multiarch" | "print-sysroot", _) => "",
        _ => return None,
    };
    Some(format!("{line}\n"))
}
