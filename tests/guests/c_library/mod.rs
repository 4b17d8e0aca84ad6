//! The C library, against the host's.

use std::path::{Path, PathBuf};
use std::process::Command;

use capsweep::{EngineKind, Program};

use crate::harness::{ENGINES, checked, skip_without, succeed};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/guests/c_library/{name}.c"))
}

/// What `source` prints when `compiler` builds it, and `runner` runs it in an empty folder. `None` without those tools.
pub fn output_of_reference(source: &Path, compiler: &str, runner: &str, arguments: &[&str]) -> Option<String> {
    let [tools, folder] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let executable = tools.path().join("reference");
    let mut build = Command::new(compiler);
    build.args(["-w", "-fno-builtin", "-funsigned-char", "-pthread", "-o"]).arg(&executable);
    // An emulator has no libraries to load, while glibc needs them to look names up.
    build.args((runner != "env").then_some("-static"));
    assert!(build.arg(source).arg("-lm").status().ok()?.success());
    let output = Command::new(runner).arg(&executable).args(arguments).current_dir(&folder).output().ok()?;
    assert!(output.status.success());
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn assert_prints(name: &str, engine: EngineKind, expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut settings = checked("reloaded", engine);
    settings.dirs.push(folder.path().into());
    let printed = succeed(&Program::open(source(name)).unwrap(), settings, &[]).stdout_text();
    for (number, (ours, theirs)) in (1..).zip(printed.lines().zip(expected.lines())) {
        assert_eq!(ours, theirs, "line {number} from {name}.c");
    }
    assert_eq!(printed.len(), expected.len());
}

/// Other C libraries have their own random sequences and `%a`.
fn agrees_with_glibc(name: &str, engines: &[EngineKind]) {
    if !cfg!(all(target_os = "linux", target_env = "gnu")) {
        return skip_without("glibc");
    }
    let expected = output_of_reference(&source(name), "cc", "env", &[]).expect("cargo needs a C compiler too");
    engines.iter().for_each(|&engine| assert_prints(name, engine, &expected));
}

#[test]
fn printf_agrees_with_glibc() {
    agrees_with_glibc("printing", &[EngineKind::Threads]);
}

#[test]
fn strtod_strtol_and_scanf_agree_with_glibc() {
    agrees_with_glibc("parsing", &[EngineKind::Threads]);
}

#[test]
fn strings_and_sorting_agree_with_glibc() {
    agrees_with_glibc("strings", &[EngineKind::Threads]);
}

#[test]
fn streams_and_paths_agree_with_glibc() {
    agrees_with_glibc("streams", &[EngineKind::Threads]);
}

#[test]
fn maths_agrees_with_glibc() {
    agrees_with_glibc("maths", &[EngineKind::Threads]);
}

#[test]
fn dates_options_and_generators_agree_with_glibc() {
    agrees_with_glibc("utilities", &[EngineKind::Threads]);
}

#[test]
fn threads_agree_with_glibc() {
    agrees_with_glibc("threads", &ENGINES);
}

#[test]
fn conversions_follow_the_rounding_mode_as_glibc_s_do() {
    agrees_with_glibc("rounding", &[EngineKind::Threads]);
}

#[test]
fn regular_expressions_and_globs_agree_with_glibc() {
    agrees_with_glibc("patterns", &[EngineKind::Threads]);
}

#[test]
fn utf_8_and_iconv_agree_with_glibc() {
    agrees_with_glibc("characters", &[EngineKind::Threads]);
}

#[test]
fn time_zones_and_strptime_agree_with_glibc() {
    match Path::new("/usr/share/zoneinfo/Europe/London").exists() {
        true => agrees_with_glibc("zones", &[EngineKind::Threads]),
        false => skip_without("tzdata"),
    }
}

#[test]
fn the_rest_of_posix_agrees_with_glibc() {
    agrees_with_glibc("posix", &[EngineKind::Threads]);
}

#[test]
fn cancellation_and_shared_locks_agree_with_glibc() {
    agrees_with_glibc("cancelling", &ENGINES);
}

#[test]
fn bsd_s_own_interfaces_follow_their_manual_pages() {
    succeed(&Program::open(source("bsd")).unwrap(), checked("reloaded", EngineKind::Threads), &[]);
}

/// The host's `long double` may not be binary128.
fn agrees_with_riscv_glibc(name: &str) {
    match output_of_reference(&source(name), "riscv64-linux-gnu-gcc", "qemu-riscv64", &[]) {
        Some(expected) => assert_prints(name, EngineKind::Threads, &expected),
        None => skip_without("riscv64-linux-gnu-gcc or qemu-riscv64"),
    }
}

#[test]
fn long_double_agrees_with_riscv_glibc() {
    agrees_with_riscv_glibc("long_double");
}

#[test]
fn long_double_maths_agrees_with_riscv_glibc() {
    agrees_with_riscv_glibc("long_double_maths");
}

#[test]
fn jumps_restore_the_signal_mask_as_freebsd_s_do() {
    let program = Program::open(source("jumps")).unwrap();
    ENGINES.into_iter().for_each(|engine| _ = succeed(&program, checked("reloaded", engine), &[]));
}

#[test]
fn copies_keep_tags_and_layouts_are_cheribsd_s() {
    succeed(&Program::open(source("capabilities")).unwrap(), checked("reloaded", EngineKind::Threads), &[]);
}

#[test]
fn a_program_s_own_malloc_serves_the_library_too() {
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        static _Alignas(16) char arena[64];
        void *malloc(size_t size) { return arena; }
        int main(void) { return !strdup("mine") || puts(arena) == EOF; }
    "#;
    let machine = succeed(&Program::from_c(source).unwrap(), checked("reloaded", EngineKind::Threads), &[]);
    assert_eq!(machine.stdout_text(), "mine\n");
}

#[test]
fn a_program_may_use_names_that_iso_c_leaves_free() {
    let source = r#"
        #include <stdio.h>
        int write(int value) { return value + 1; }
        int isatty, mempcpy = 2;
        int main(void) { return printf("%d\n", write(mempcpy + isatty)) < 0; }
    "#;
    let machine = succeed(&Program::from_c(source).unwrap(), checked("reloaded", EngineKind::Threads), &[]);
    assert_eq!(machine.stdout_text(), "3\n");
}

#[test]
fn each_header_compiles_alone_and_declares_only_what_is_defined() {
    let include = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/cc/libc/include");
    let compiler = capsweep::cc::Compiler::new().unwrap();
    let library = capsweep_elf::Image::parse_library(compiler.library_image().unwrap()).unwrap();
    let mut pending = vec![include.clone()];
    let mut declarations = 0;
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let name = path.strip_prefix(&include).unwrap().display();
        compiler.compile_source("alone.c", &format!("#include <{name}>\n"), &Default::default()).unwrap();
        let header = std::fs::read_to_string(&path).unwrap();
        let prototypes = header.lines().filter(|line| line.starts_with(char::is_lowercase) && line.ends_with(';'));
        for (before, _) in
            prototypes.filter(|line| !line.starts_with("typedef")).filter_map(|line| line.split_once('('))
        {
            let function = before.rsplit([' ', '*']).next().unwrap();
            assert!(library.symbols().named(function).is_some(), "<{name}> declares {function}, which is not defined");
            declarations += 1;
        }
    }
    assert!(declarations > 500);
}

#[test]
fn fenv_access_keeps_floating_point_where_it_is_written() {
    let source = r#"
        #include <fenv.h>
        #pragma STDC FENV_ACCESS ON
        int main(int argc, char **argv) {
            double one = argc;
            fesetround(FE_DOWNWARD);
            double low = one / 3, low_constant = 1.0 / 3;
            fesetround(FE_UPWARD);
            if (!(low < one / 3 && low_constant < 1.0 / 3)) return 1;
            (void)(one / 0);
            return !fetestexcept(FE_DIVBYZERO);
        }
    "#;
    succeed(&Program::from_c(source).unwrap(), checked("none", EngineKind::Threads), &[]);
}

#[test]
fn an_unknown_time_zone_is_refused_with_its_cause() {
    let source = r#"
        #include <stdlib.h>
        #include <time.h>
        int main(void) { return setenv("TZ", "Europe/Atlantis", 1) || localtime(&(time_t){0}); }
    "#;
    let machine = succeed(&Program::from_c(source).unwrap(), checked("none", EngineKind::Threads), &[]);
    assert!(String::from_utf8_lossy(&machine.stderr()).contains("TZ=Europe/Atlantis is neither a zone"));
}
