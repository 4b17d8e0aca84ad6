//! The C compiler, checked against the host's compiler and against what CHERI C promises.

mod projects;
mod random;

use std::path::{Path, PathBuf};
use std::process::Command;

use capsweep::cc::{CompileOptions, Compiler, LinkOptions, Object};
use capsweep::{Bug, EngineKind, Program, Settings};

use crate::harness::{checked, run, succeed};

fn beside(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests/compiler").join(name)
}

/// The program at `-O0`, `-O1` and `-O2`.
fn at_each_level(path: &Path) -> [Program; 3] {
    let compiler = Compiler::new().unwrap();
    [0, 1, 2].map(|level| {
        let mut options = CompileOptions::default();
        (options.optimise, options.inline, options.include_dirs) = (level > 0, level > 1, vec![beside("")]);
        let executable = compiler.build_files(&[path], &options).unwrap_or_else(|error| panic!("{error}"));
        Program::from_elf(executable).unwrap().named(&format!("{} -O{level}", path.display()))
    })
}

fn agrees_with_host(path: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let host = folder.path().join("host");
    let mut command = Command::new("cc");
    command
        .args(["-w", "-funsigned-char", "-fwrapv", "-ffp-contract=off", "-I"])
        .arg(beside(""))
        .arg(path)
        .arg("-o")
        .arg(&host)
        .arg("-lm");
    assert!(command.status().unwrap().success());
    let expected = Command::new(host).output().unwrap();
    assert!(expected.status.success() && !expected.stdout.is_empty());
    for program in at_each_level(path) {
        let output = succeed(&program, Settings::default(), &[]).stdout_text();
        let expected = String::from_utf8_lossy(&expected.stdout);
        output.lines().zip(expected.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{}", program.name()));
        assert_eq!(output, expected);
    }
}

#[test]
fn integers_agree_with_the_host() {
    agrees_with_host(&beside("integers.c"));
}

#[test]
fn complex_numbers_and_extensions_agree_with_the_host() {
    agrees_with_host(&beside("dialect.c"));
}

#[test]
fn reals_agree_with_the_host() {
    agrees_with_host(&beside("reals.c"));
}

#[test]
fn records_agree_with_the_host() {
    agrees_with_host(&beside("records.c"));
}

#[test]
fn calls_agree_with_the_host() {
    agrees_with_host(&beside("calls.c"));
}

#[test]
fn control_flow_agrees_with_the_host() {
    agrees_with_host(&beside("control.c"));
}

#[test]
fn sections_agree_with_the_host() {
    agrees_with_host(&beside("sections.c"));
}

#[test]
fn a_section_spans_files_and_bounds_its_edges() {
    let files = [
        r#"static const int a __attribute__((section("set"))) = 1; __attribute__((used)) static int kept;
           extern const int __start_set[], __stop_set[];
           int main(void) {
               if (__start_set[0] != 1 || __start_set[1] != 2 || __builtin_cheri_length_get(&a) != 4) return 1;
               if (__builtin_cheri_perms_get(__start_set) != __builtin_cheri_perms_get("constant")) return 2;
               return __stop_set[0];
           }"#,
        r#"static const int b __attribute__((section("set"))) = 2;"#,
    ];
    let compiler = Compiler::new().unwrap();
    let objects = files.map(|text| compiler.compile_source("file.c", text, &CompileOptions::default()).unwrap());
    let program = Program::from_elf(compiler.link(&objects, &LinkOptions::default()).unwrap()).unwrap();
    assert!(program.symbol("kept").is_some());
    let (stop, _) = run(&program, Settings::default(), &[]);
    let fault = stop.fault().unwrap_or_else(|| panic!("{stop}"));
    assert_eq!(fault.bug, Bug::OutOfBounds);
    assert_eq!(fault.backtrace[0].line.as_ref().unwrap().to_string(), "file.c:6");
}

#[test]
fn an_object_of_version_1_links_with_its_hooks_lines_and_frames() {
    let source = "#include <stdio.h>
        extern int count; int dynamic_frame(int); double long_function(double);
        int outside(const char *text) { return text[5]; }
        __attribute__((destructor(101))) static void last(void) { printf(\"%d\", count); }
        int main(int argc, char **argv) {
            printf(\"%d \", count);
            return argc == 1 ? 0 : *argv[1] == 'd' ? dynamic_frame(1) : long_function(1);
        }";
    let compiler = Compiler::new().unwrap();
    let rest = compiler.compile_source("rest.c", source, &CompileOptions::default()).unwrap();
    let link = |object| compiler.link(&[object, rest.clone()], &LinkOptions::default());
    let stored = include_bytes!("version_1/sample.o");
    let program = Program::from_elf(Object::from_bytes(stored).and_then(link).unwrap()).unwrap();
    assert_eq!(succeed(&program, Settings::default(), &[]).stdout_text(), "3 2");
    for (argument, expected) in [
        ("dynamic", &["rest.c:3", "sample.c:10", "rest.c:7"][..]),
        ("long", &["rest.c:3", "sample.c:9", "sample.c:12", "rest.c:7"]),
    ] {
        let (stop, _) = run(&program, Settings::default(), &[argument]);
        let frames = stop.fault().unwrap().backtrace.iter().take(expected.len());
        assert_eq!(frames.map(|frame| frame.line.as_ref().unwrap().to_string()).collect::<Vec<_>>(), expected);
    }
    for index in 0..stored.len() {
        assert!(Object::from_bytes(&stored[..index]).is_err());
        let mut damaged = stored.to_vec();
        damaged[index] ^= 0x41;
        let _ = Object::from_bytes(&damaged);
    }
}

fn random_programs_agree(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random-{seed}.c"));
        std::fs::write(&path, random::Generator::program(seed)).unwrap();
        agrees_with_host(&path);
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn random_programs_agree_with_the_host() {
    random_programs_agree(0..6);
}

#[test]
#[ignore = "takes minutes"]
fn many_random_programs_agree_with_the_host() {
    random_programs_agree(6..206);
}

#[test]
fn pointers_are_bounded_capabilities() {
    for program in at_each_level(&beside("capabilities.c")) {
        succeed(&program, checked("reloaded", EngineKind::Threads), &[]);
    }
}

#[test]
fn bad_accesses_fault_even_when_their_results_are_unused() {
    let cases = [
        ("char a[4], b[4]; a[4] = b[0] = 1;", Bug::OutOfBounds),
        ("int a[4]; int unused = a[-1];", Bug::OutOfBounds),
        ("static long a[3], b[3]; b[0] = 1; for (int i = 0; i <= 3; i++) a[i] = i;", Bug::OutOfBounds),
        ("struct { int x; } s; long unused = *(long *)&s;", Bug::OutOfBounds),
        ("char a[argc + 2]; a[argc + 2] = 0;", Bug::OutOfBounds),
        (
            "int *p = malloc(4); *p = 1; free(p); malloc_revoke_quarantine_force_flush(); int unused = *p;",
            Bug::UseAfterFree,
        ),
        ("int *p = 0; int unused = *p;", Bug::NullPointer),
        ("extern void absent(void) __attribute__((weak)); absent();", Bug::NullPointer),
    ];
    for (body, bug) in cases {
        let program =
            Program::from_c(&format!("#include <stdlib.h>\nint main(int argc, char **argv) {{\n{body}\n}}")).unwrap();
        let (stop, _) = run(&program, Settings::default(), &[]);
        let fault = stop.fault().unwrap_or_else(|| panic!("{body}: {stop}"));
        assert_eq!(fault.bug, bug, "{body}");
        assert_eq!(fault.backtrace[0].line.as_ref().unwrap().to_string(), "main.c:3", "{body}");
    }
}

#[test]
fn backtraces_cross_every_kind_of_frame() {
    let source = "
        int leaf(int *p) { return *p; }
        int late_frame(int *p, int n) { if (!n) return 0;
            return leaf(p) + n; }
        int dynamic(int *p, int n) { char a[n]; a[0] = n;
            return late_frame(p, a[0]) + 1; }
        int large(int *p) { volatile char a[70000]; a[9] = 5;
            return dynamic(p, a[9]) + 1; }
        int main(void) { return large(0); }";
    let (stop, _) = run(&Program::from_c(source).unwrap(), Settings::default(), &[]);
    let frames = stop.fault().unwrap().backtrace.iter().take(5);
    let frames: Vec<_> =
        frames.map(|frame| format!("{} {}", frame.function.as_ref().unwrap(), frame.line.as_ref().unwrap())).collect();
    assert_eq!(frames, ["leaf main.c:2", "late_frame main.c:4", "dynamic main.c:6", "large main.c:8", "main main.c:9"]);
}

#[test]
fn branches_and_calls_reach_across_megabytes() {
    let filler =
        |name| format!("void {name}(int n) {{ if (n) {{ {} }} }}\n", "v = 0x123456789abcdef1; v++;".repeat(36_000));
    let main = "void last(void); int main(void) { first(0), second(1), last(); return v != 7; }";
    let source = format!(
        "volatile long v; void first(int), second(int); {main}{}{}void last(void) {{ v = v & 1 ? 0 : 7; }}",
        filler("first"),
        filler("second")
    );
    let program = Program::from_c(&source).unwrap();
    assert!(program.symbol("main").unwrap().abs_diff(program.symbol("first").unwrap()) > 1 << 20);
    succeed(&program, Settings::default(), &[]);
}

#[test]
fn the_linker_chooses_among_definitions_and_drops_the_rest() {
    let files = [
        "int shared; char buffer[8]; __attribute__((weak)) int pick(void) { return 1; } static int own = 1; inline int twice(int x) { return 2 * x; }
         int other(void), rand(void), unused(void) { extern int nowhere; return nowhere; }
         int main(void) { shared = 4; return !(pick() == 2 && other() + own == 11 && rand() == 99 && __builtin_cheri_length_get(buffer) == 64); }",
        "int shared; char buffer[64]; int pick(void) { return 2; } static int own = 2; inline int twice(int x) { return 2 * x; }
         int other(void) { return twice(shared) + own; } int rand(void) { return 99; }",
    ];
    let compiler = Compiler::new().unwrap();
    let objects = files.map(|text| compiler.compile_source("file.c", text, &CompileOptions::default()).unwrap());
    let mut options = LinkOptions::default();
    options.base = 0x4000_0000;
    let program = Program::from_elf(compiler.link(&objects, &options).unwrap()).unwrap();
    assert!(program.symbol("main").unwrap() > options.base && program.symbol("unused").is_none());
    succeed(&program, Settings::default(), &[]);
}
