//! `capsweep disasm`, `capsweep cap` and the traces and logs of `capsweep run`.

use crate::project::Project;

const PROGRAM: &str = "__attribute__((noinline)) void put(int *cell, int value) { *cell = value; }
int main(int argc, char **argv) {
    int cells[2];
    put(cells, 0x5eed);
    put(cells + argc, 7);
    return cells[1];
}";

#[test]
fn each_command_knows_the_standard_extension() {
    let project = Project::new(PROGRAM);
    for (target, bounds) in [("zcheri-0.9.3", "scbndsi c"), ("rvy", "ybndswi ")] {
        assert_eq!(project.run(&format!("cc --target={target} -o main main.c")).status, 0);
        assert!(project.run("disasm --function main main").stdout.contains(bounds));
        let traced = project.run(&format!("run -q --trace --target {target} --report report.json main.c"));
        assert!(traced.status == 7 && traced.stderr.contains(bounds));
        assert_eq!(project.report()["settings"]["target"], target);
        assert!(project.run("run --target isav9 main").stderr.contains(&format!("built for {target}")));
        assert_eq!(project.run(&format!("compare --target {target} main.c")).status, 0);
        assert!(project.run(&format!("fuzz --target {target} --strategy picasso")).stderr.contains("lacks"));
    }
    let root = project.run("cap --target zcheri-0.9.3 01f3f00000000000 0").stdout;
    assert!(root.contains("0x703e3") && root.contains("0 (unsealed)") && root.contains("integer"), "{root}");
}

#[test]
fn a_trace_shows_effects_and_obeys_its_filters() {
    let project = Project::new(PROGRAM);
    assert_eq!(project.run("cc -o main main.c").status, 0);
    let whole = project.run("run -q --engine sim --trace --report report.json main");
    let lines: Vec<_> = whole.stderr.lines().collect();
    assert_eq!((whole.status, lines.len() as u64), (7, project.report()["instructions"].as_u64().unwrap()));

    assert_eq!(
        project.run("run -q --engine sim --trace-range 100..103 main").stderr.lines().collect::<Vec<_>>(),
        lines[100..103]
    );
    let of_put: Vec<_> = lines.iter().copied().filter(|line| line.contains(" put+")).collect();
    assert_eq!(project.run("run -q --engine sim --trace-function put main").stderr.lines().collect::<Vec<_>>(), of_put);
    assert!(of_put[0].contains("csw a1, 0(ca0)") && of_put[0].ends_with("] = 0x5eed"), "{of_put:?}");

    let overrun = project.run("run -q --trace-function put main extra");
    assert!(overrun.status == 162 && overrun.stderr.contains("# trap: bounds violation in ca0"), "{}", overrun.stderr);
}

const CALLER: &str = "#include <fcntl.h>
#include <malloc_np.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
    free(malloc(1));
    malloc_revoke();
    open(\"missing\", O_RDONLY, 0);
    return dup2(1, 7);
}";

#[test]
fn strace_shows_arguments_and_results_and_changes_no_measurement() {
    let project = Project::new(CALLER);
    let measure = |flags: &str| {
        let outcome = project.run(&format!("run -q --engine sim --report report.json {flags}main.c"));
        let mut report = project.report();
        report["host_seconds"].take();
        (outcome.stderr, report)
    };
    let (calls, traced) = measure("--strace ");
    let end = "100 openat(-100,\"missing\",0x0,0) = -1 errno=2 (No such file or directory)\n\
        100 dup2(1,7) = 7\n100 exit(7)\n";
    assert!(calls.ends_with(end) && !calls.contains("malloc"), "{calls}");
    assert_eq!(measure(""), (String::new(), traced));
}

#[test]
fn rust_log_prints_machines_processes_epochs_and_calls() {
    let project = Project::new(CALLER);
    let output = project.command(&["run", "-q", "main.c"]).env("RUST_LOG", "debug").output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    let has = |spans: &str, event: &str| log.lines().any(|line| line.contains(spans) && line.ends_with(event));
    assert!(has("machine:process{id=100}:", "started"), "{log}");
    assert!(has("machine:process{id=100}:epoch{number=1}:", "Closed"), "{log}");
    assert!(has("process{id=100}:thread{id=100}:call{name=\"dup2\"}:", "dup2(1,7) = 7"), "{log}");
}

#[test]
fn a_listing_has_names_lines_and_targets() {
    let project = Project::new(PROGRAM);
    assert_eq!(project.run("cc -g -o main main.c").status, 0);
    let put = project.run("disasm --function put main").stdout;
    assert!(
        put.starts_with("put:\n") && put.contains("main.c:1\n") && put.contains("00b52023  csw a1, 0(ca0)\n"),
        "{put}"
    );
    assert!(project.run("disasm --function put --mode integer main").stdout.contains("00b52023  sw a1, 0(a0)\n"));
    let whole = project.run("disasm main").stdout;
    assert!(whole.contains(&put) && whole.contains(" <put>\n") && !whole.contains("byte 0x"), "{whole}");
}

/// The second row of `tests/vectors/cap-decode.tsv`.
#[test]
fn a_capability_is_decoded() {
    let text = Project::new("").run("cap 0xf813000003fd8007 0").stdout;
    for row in [
        "base         0x0\n",
        "top          0xff80\n",
        "permissions  0x78813 (global execute load_cap",
        "-1 (unsealed)",
    ] {
        assert!(text.contains(row), "{text}");
    }
}

#[test]
fn bad_input_gets_one_line() {
    let project = Project::new(PROGRAM);
    for (line, words) in [
        ("cap 10000000000000000 0", "hexadecimal"),
        ("disasm --function cells main.c", "no function `cells`"),
        ("run --trace-function nothing main.c", "no function `nothing`"),
        ("run --trace-range 9..3 main.c", "empty"),
        ("run --trace-range 9 main.c", "such as"),
    ] {
        let outcome = project.run(line);
        assert_eq!((outcome.status, outcome.stderr.lines().count()), (125, 1), "{line}");
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}
