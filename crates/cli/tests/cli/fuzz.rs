//! `capsweep fuzz`: its verdicts, and the files that it saves and replays.

use crate::project::Project;

#[test]
fn a_safe_strategy_passes_with_its_own_settings() {
    let outcome = Project::new("").run("fuzz --strategy cornucopia --set cornucopia.workers=2 --cases 20 --seed 4");
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
    assert!(outcome.stdout.starts_with("cornucopia passed 20 scenarios of seed 4"), "{}", outcome.stdout);
}

#[test]
fn a_failure_is_saved_and_replays_under_any_strategy() {
    let project = Project::new("");
    let found = project.run("fuzz --strategy paint-sync --set return_pages=true");
    assert_eq!(found.status, 123);
    assert!(found.stderr.ends_with("capsweep fuzz --replay paint-sync-0.replay.json\n"), "{}", found.stderr);

    let replayed = project.run("fuzz --replay paint-sync-0.replay.json");
    let report = |text: &str| text.split_once("scenario:").unwrap().1.to_owned();
    assert_eq!((replayed.status, report(&replayed.stdout)), (123, report(&found.stdout)));
    let mended = project.run("fuzz --replay paint-sync-0.replay.json --strategy reloaded");
    assert_eq!((mended.status, mended.stdout.as_str()), (0, "reloaded passed the scenario\n"));
}

#[test]
fn bad_input_is_named() {
    let project = Project::new("int main;");
    project.write("new.json", r#"{"version": 3}"#);
    for (line, words) in [
        ("fuzz --strategy reloded", "reloaded"),
        ("fuzz --cases 0", "--cases"),
        ("fuzz --set reloaded.workers=0", "workers must be"),
        ("fuzz --replay absent.json", "cannot read absent.json"),
        ("fuzz --replay main.c", "main.c: not a replay file"),
        ("fuzz --replay new.json", "has version 3"),
    ] {
        let outcome = project.run(line);
        assert!(outcome.status == 125 && outcome.stderr.contains(words), "{line}: {}", outcome.stderr);
    }
}
