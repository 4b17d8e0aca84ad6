//! `capsweep verify`, and `capsweep fuzz` on a program.

use serde_json::Value;

use crate::project::Project;

/// The reader tests the pointer and then uses it, once, in the middle of much other work.
const USE_AFTER_FREE: &str = r#"
#include <pthread.h>
#include <stdlib.h>

int *volatile shared;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
volatile int sum;

static void work(int rounds) { for (int i = 0; i < rounds; i++) sum += i; }

static void *reader(void *unused) {
    work(3000);
    /* LOCK */
    int *seen = shared;
    if (seen) sum += *seen;
    /* UNLOCK */
    work(3000);
    return 0;
}

int main(void) {
    pthread_t thread;
    shared = calloc(1, sizeof(int));
    pthread_create(&thread, 0, reader, 0);
    work(20000);
    pthread_mutex_lock(&lock);
    int *old = shared;
    shared = 0;
    pthread_mutex_unlock(&lock);
    free(old);
    return pthread_join(thread, 0);
}
"#;

const DEADLOCK: &str = r#"
#include <pthread.h>

pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;

static void both(pthread_mutex_t *first, pthread_mutex_t *second, int delay) {
    for (volatile int i = 0; i < delay; i++) {}
    pthread_mutex_lock(first);
    pthread_mutex_lock(second);
    pthread_mutex_unlock(second);
    pthread_mutex_unlock(first);
}

static void *other(void *unused) { both(&b, &a, 20000); return 0; }

int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, other, 0);
    both(&a, &b, 3000);
    return pthread_join(thread, 0);
}
"#;

/// What follows the first line.
fn details(report: &str) -> &str {
    report.split_once('\n').unwrap().1
}

/// Finds a failure that an ordinary run does not show, and replays it.
fn find(project: &Project, options: &str) -> String {
    project.succeed("run --find-bugs --engine sim main.c");
    let found = project.run(&format!("fuzz main.c {options}"));
    assert!(found.status == 123 && !found.stdout.contains("calm"), "{}{}", found.stdout, found.stderr);
    assert!(found.stderr.ends_with("again: capsweep fuzz --replay main-0.replay.json\n"), "{}", found.stderr);
    let saved: Value = serde_json::from_str(&project.read("main-0.replay.json")).unwrap();
    assert!(saved["schedule"]["decisions"].as_array().unwrap().len() > 2, "{saved}");
    let replayed = project.run("fuzz --replay main-0.replay.json");
    assert_eq!((replayed.status, details(&replayed.stdout)), (123, details(&found.stdout)));
    found.stdout
}

#[test]
fn a_rare_use_after_free_is_found_and_its_fix_passes() {
    let project = Project::new(USE_AFTER_FREE);
    let report = find(&project, "");
    assert!(report.contains("use after free") && report.contains("reader"), "{report}");

    let locked = USE_AFTER_FREE.replace("/* LOCK */", "pthread_mutex_lock(&lock);");
    project.write("main.c", locked.replace("/* UNLOCK */", "pthread_mutex_unlock(&lock);"));
    assert_eq!(
        project.succeed("fuzz --replay main-0.replay.json").stdout,
        "main.c passed the schedule under picasso\n"
    );
    assert!(project.succeed("fuzz main.c --cases 50").stdout.starts_with("main.c passed 50 runs"));
}

#[test]
fn a_rare_deadlock_is_found() {
    let report = find(&Project::new(DEADLOCK), "--strategy reloaded");
    assert!(report.contains("deadlock") && report.contains("thread 101 waits"), "{report}");
}

#[test]
fn forced_epochs_expose_a_strategy_that_never_sweeps() {
    let project = Project::new(
        "#include <stdlib.h>\nvoid *kept;\nint main(void) { free(kept = malloc(8)); for (int i = 0; i < 50; i++) free(malloc(8)); }",
    );
    let options = "--strategy paint-sync --set find_bugs=false --set check=all";
    project.succeed(&format!("run {options} main.c"));
    let found = project.run(&format!("fuzz {options} main.c"));
    assert!(found.status == 123 && found.stdout.contains("no-stale-at-reuse"), "{}{}", found.stdout, found.stderr);
}

#[test]
fn every_run_gets_the_arguments_and_files_as_they_were_and_changes_none() {
    let project = Project::new(
        r#"
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        int main(int argc, char **argv) {
            return argc != 3 || strcmp(argv[1], "-r") || strcmp(getenv("K"), "v") || remove(argv[2]);
        }"#,
    );
    project.write("input.txt", "precious");
    project.succeed("fuzz main.c --cases 6 --env K=v -- -r input.txt");
    assert_eq!(project.run("fuzz main.c -o input.txt --env K=v -- -r input.txt").status, 125);
    assert_eq!(project.read("input.txt"), "precious");
}

#[test]
fn a_program_that_always_fails_is_told_apart_and_its_file_grants_nothing() {
    let project = Project::new("#include <stdio.h>\nint main(void) { fputs(\"usage: x\\n\", stderr); return 2; }");
    let found = project.run("fuzz main.c --dir . --set net=true");
    assert_eq!(found.status, 123);
    for words in ["run 1 of seed 0 under picasso, whose schedule is calm", "usage: x", "exited with status 2"] {
        assert!(found.stdout.contains(words), "{}", found.stdout);
    }
    let saved: Value = serde_json::from_str(&project.read("main-0.replay.json")).unwrap();
    assert_eq!(saved["settings"], serde_json::json!({ "find_bugs": true }));
}

#[test]
fn verify_ends_with_its_bound_or_with_a_timeline_that_replays() {
    let project = Project::new("");
    let passed = project.succeed("verify --strategy cherivoke --preemptions 1").stdout;
    assert!(
        passed.starts_with("cherivoke passed every schedule of 13 scenarios with at most 1 preemption: "),
        "{passed}"
    );

    let found = project.run("verify --strategy paint-sync");
    assert!(found.status == 123 && found.stdout.starts_with("paint-sync failed scenario 1 with 0 preemptions"));
    let replayed = project.run("fuzz --replay paint-sync-verify.replay.json");
    assert_eq!((replayed.status, details(&replayed.stdout)), (123, details(&found.stdout)));
}

#[test]
fn bad_input_is_named() {
    let project = Project::new("int main(void) { return 0; }");
    let scenario = r#""schedule": 0, "min_quarantine": 0, "revoke_on_free": false, "miniature": false, "steps": []"#;
    let head = r#""version": 2, "strategy": "reloaded", "settings": null, "violation": """#;
    project.write("turn.json", format!(r#"{{{head}, "scenario": {{{scenario}, "decisions": ["revoker to 1"]}}}}"#));
    project.write("bare.json", format!(r#"{{{head}, "program": "main.c"}}"#));
    for (line, words) in [
        ("verify --strategy reloded", "reloaded"),
        ("verify --preemptions 99", "--preemptions"),
        ("fuzz absent.c", "absent.c"),
        ("fuzz main.c --strategy none", "never stops a use-after-free"),
        ("fuzz main.c --replay bare.json", "cannot be used with"),
        ("fuzz --replay turn.json", "`revoker to 1` is not a decision"),
        ("fuzz --replay bare.json", "bare.json: not a replay file: missing field `arguments`"),
    ] {
        let outcome = project.run(line);
        assert!(outcome.status == 125 && outcome.stderr.contains(words), "{line}: {}", outcome.stderr);
    }
}
