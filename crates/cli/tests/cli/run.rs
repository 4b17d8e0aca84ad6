//! `capsweep run`: its exit statuses, its words, and its report.

use serde_json::Value;

use crate::project::{Outcome, Project};

const USE_AFTER_FREE: &str = include_str!("../../../../guest/use_after_free.c");

#[test]
fn the_readmes_use_after_free_is_stopped_and_explained() {
    let project = Project::new(USE_AFTER_FREE);
    let outcome = project.run("run --report report.json main.c");
    assert_eq!((outcome.status, outcome.stdout.as_str()), (162, ""));
    for words in ["use after free", "log_in at main.c:11", "log_out at main.c:19", "epoch 1"] {
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
    assert_eq!(project.report()["exit"], serde_json::json!({"code": null, "signal": 34}));
    assert!(project.run("run --strategy none main.c").stdout.contains("has become an administrator"));
    assert_eq!(project.run("run --strategy none --check=all main.c").status, 123);
    assert_eq!(project.run("run --max-instructions 1000 main.c").status, 124);
}

#[test]
fn the_summary_says_why_a_small_use_after_free_went_unnoticed() {
    let project = Project::new("#include <stdlib.h>\nint main(void) { int *p = malloc(4); free(p); return *p = 7; }");
    let outcome = project.run("run main.c");
    assert!(
        outcome.status == 7 && outcome.stderr.contains("no epoch ran") && outcome.stderr.contains("--revoke-on-free")
    );
    assert_eq!(project.run("run --quiet main.c").stderr, "");
    for flags in ["--revoke-on-free", "--find-bugs", "--find-bugs --strategy reloaded"] {
        assert_eq!(project.run(&format!("run {flags} main.c")).status, 162, "{flags}");
    }
}

#[test]
fn finding_bugs_in_a_c_file_has_the_compiler_s_help_and_a_strategy_on_every_target() {
    let project = Project::new("int *keep(int x) { int *p = &x; return p; }\nint main(void) { return *keep(0); }");
    project.succeed("run main.c");
    project.succeed("cc --target rvy -fsanitize=address main.c");
    for program in ["main.c", "--target zcheri-0.9.3 main.c", "a.out"] {
        let outcome = project.run(&format!("run --find-bugs --report report.json {program}"));
        assert!(outcome.status == 162 && outcome.stderr.contains("use after return"), "{}", outcome.stderr);
        assert_eq!(project.report()["fault"]["stack_object"]["ended"][0]["function"], "keep");
    }
    assert!(project.run("run a.out").stderr.contains("use after return"));
    assert!(project.succeed("run --strategy reloaded a.out").stderr.contains("only --find-bugs makes the checks"));
}

#[test]
fn leaks_are_listed_and_change_the_status_only_when_asked_to() {
    let project = Project::new("#include <stdlib.h>\nint main(void) { malloc(24); }");
    let stderr = project.succeed("run --quiet --find-bugs main.c").stderr;
    assert!(stderr.contains("leak: 24 bytes in 1 block") && stderr.contains("main at main.c:2"), "{stderr}");
    assert_eq!(project.run("run --find-bugs --set leak_status=23 --report report.json main.c").status, 23);
    assert_eq!(project.report()["leaks"][0]["allocated"][0]["line"], 2);
}

#[test]
fn the_report_has_every_promised_field_and_null_for_what_was_not_measured() {
    let project = Project::new("#include <stdlib.h>\nint main(void) { free(malloc(100)); return 1000; }");
    assert_eq!(project.run("run --report report.json main.c").status, 1000 % 256);
    let report = project.report();
    assert_eq!((&report["exit"]["code"], &report["time_unit"]), (&1000.into(), &"ns".into()));
    assert!(["/bus_transactions", "/pauses/p50"].iter().all(|path| report.pointer(path) == Some(&Value::Null)));

    project.run("run --report report.json --engine sim --revoke-on-free main.c");
    let report = project.report();
    let numbers = "schema seed instructions host_seconds elapsed cpu/application cpu/revoker bus_transactions \
        peak_rss_bytes heap/allocations heap/frees heap/bytes_freed heap/peak_allocated heap/peak_quarantine \
        revocation/epochs revocation/pages_swept revocation/pages_reswept revocation/capabilities_tested \
        revocation/capabilities_revoked revocation/load_faults pauses/count pauses/p50 pauses/p99 pauses/max \
        pauses/total stalls/count stalls/total epochs/0/start epochs/0/stopped epochs/0/concurrent \
        epochs/0/fault_time epochs/0/pages_swept epochs/0/bytes_released";
    for path in numbers.split_whitespace() {
        assert!(report.pointer(&format!("/{path}")).is_some_and(Value::is_number), "{path}");
    }
    let words = ["program", "strategy", "engine", "time_unit"].map(|field| report[field].as_str().unwrap());
    assert_eq!((words, &report["violations"]), (["main.c", "reloaded", "sim", "cycles"], &serde_json::json!([])));
}

#[test]
fn flags_win_over_a_settings_file_with_an_awkward_name() {
    let project = Project::new("int main(void) {}");
    project.write("mes réglages.toml", "\u{feff}strategy = 'cheriot'\r\nseed = 3\r\nmin_quarantine = '1M'\r\n");
    project.write("un café.c", "\u{feff}int main(void) {\r\n    return 0;\r\n}\r\n");
    let arguments = ["run", "--config", "mes réglages.toml", "--min-quarantine", "2mb", "--report", "report.json"];
    assert!(project.command(&arguments).arg("un café.c").output().unwrap().status.success());
    let settings = &project.report()["settings"];
    assert_eq!([&settings["seed"], &settings["min_quarantine"]], [3, 2 << 20]);
    assert_eq!(settings["cheriot"]["revoker"], "background");
}

#[test]
fn what_cannot_be_run_gets_one_line_that_names_the_cause() {
    let project = Project::new("int main(void) {}");
    project.write("broken.c", "int absent(void); int main(void) { return absent(); }");
    project.write("bad.toml", "sede = 1");
    project.write("notes.txt", "hello");
    for (arguments, cause) in [
        ("missing.c", "missing.c"),
        ("missing", "No such file"),
        ("notes.txt", "ELF"),
        ("broken.c", "broken.c:1"),
        ("--strategy relaoded main.c", "did you mean `reloaded`"),
        ("--stratgy none main.c", "--strategy"),
        ("--memory lots main.c", "not a size"),
        ("--quarantine-ratio 2 main.c", "quarantine_ratio"),
        ("--cores 0 main.c", "cores"),
        ("--config bad.toml main.c", "bad.toml: unknown setting `sede`; did you mean `seed`"),
        ("--dir nowhere main.c", "nowhere"),
        ("--report nowhere/report.json main.c", "cannot write nowhere/report.json"),
        ("--report main.c main.c", "would overwrite"),
        ("--find-bugs --strategy none main.c", "never stops"),
    ] {
        let Outcome { status, stderr, .. } = project.run(&format!("run {arguments}"));
        assert!(status == 125 && stderr.lines().count() == 1 && stderr.contains(cause), "{arguments}: {stderr}");
    }
}

#[test]
fn strategies_and_completions_are_listed() {
    let project = Project::new("");
    assert!(project.run("strategies").stdout.contains("picasso.colour_bits=21"));
    assert!(project.run("completions bash").stdout.contains("--revoke-on-free"));
}

#[test]
fn a_host_that_refuses_threads_gives_the_guest_eagain() {
    let project = Project::new(
        r#"#include <assert.h>
        #include <errno.h>
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        static void *idle(void *unused) { return NULL; }
        int main(void) {
            pthread_t thread;
            assert(pthread_create(&thread, NULL, idle, NULL) == EAGAIN);
            assert(fork() == -1 && errno == EAGAIN);
            assert(usleep(1000) == 0);
            for (int i = 0; i < 1000; i++) free(malloc(4096));
        }"#,
    );
    assert_eq!(project.run("cc main.c").status, 0);
    // No address space has room for such a stack.
    let refused = |line: &str| {
        let mut command = project.command(&line.split(' ').collect::<Vec<_>>());
        command.env("RUST_MIN_STACK", (1_u64 << 60).to_string()).output().unwrap()
    };
    let run = refused("run --min-quarantine 64k --set reloaded.workers=2 --report report.json a.out");
    assert!(run.status.success(), "{run:?}");
    assert!(project.report()["revocation"]["epochs"].as_u64().unwrap() > 0);
    let compilation = refused("cc main.c");
    assert!(String::from_utf8_lossy(&compilation.stderr).contains("cannot start a thread"), "{compilation:?}");
}
