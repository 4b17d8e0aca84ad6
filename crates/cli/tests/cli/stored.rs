//! What the first release stored, in `version_1/`, opens whole.

use std::fs;
use std::path::Path;

use capsweep::Report;
use capsweep::fuzz::Replay;
use serde_json::Value;

use crate::project::Project;

/// The strategies that had settings, and so have a stored report.
const STRATEGIES: [&str; 6] = ["cherivoke", "cornucopia", "reloaded", "cheriot", "picasso", "versioned"];

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy);
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

fn stored() -> Project {
    let project = Project::new("");
    copy_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/version_1"), project.0.path());
    project
}

fn json(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(name)).unwrap()
}

/// Later versions may add fields, but have to keep each old one with its value.
#[track_caller]
fn assert_keeps(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (key, old) in old {
                let place = format!("{place}.{key}");
                assert_keeps(new.get(key).unwrap_or_else(|| panic!("{place} is lost")), old, &place);
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_keeps(new, old, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

#[test]
fn reports_keep_every_value() {
    let project = stored();
    for strategy in STRATEGIES {
        let name = format!("reports/{strategy}.json");
        let report: Report = serde_json::from_str(&project.read(&name)).unwrap();
        assert_eq!(report.heap.frees, Some(12));
        assert_keeps(&serde_json::to_value(report).unwrap(), &json(&project, &name), &name);
    }
}

#[test]
fn settings_mean_what_they_meant() {
    let project = stored();
    project.succeed("cc churn.c");
    for strategy in STRATEGIES {
        project.succeed(&format!("run --config settings.toml --strategy {strategy} --report report.json a.out 12"));
        let old = json(&project, &format!("reports/{strategy}.json"));
        assert_keeps(&project.report()["settings"], &old["settings"], strategy);
    }
}

#[test]
fn results_and_their_shards_give_the_same_table() {
    let project = stored();
    for (inputs, old) in
        [("results.json", &["results.json"][..]), ("shard2.json shard1.json", &["shard1.json", "shard2.json"])]
    {
        project.succeed(&format!("merge {inputs} --json new.json --csv new.csv --html new.html"));
        assert_eq!(project.read("new.csv"), project.read("results.csv"));
        let merged = json(&project, "new.json");
        for name in old {
            for run in json(&project, name)["runs"].as_array().unwrap() {
                let index = run["position"]["index"].as_u64().unwrap() as usize;
                assert_keeps(&merged["runs"][index], run, name);
            }
        }
    }
}

/// A run is reused only by the build that made it, so the store's old runs are neither used nor disturbed.
#[test]
fn a_suite_plans_the_same_runs_beside_those_in_its_store() {
    let project = stored();
    let entries = || fs::read_dir(project.path("store")).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
    let old_entries: Vec<_> = entries().collect();
    project.succeed("compare suite.toml --strategies cornucopia --cache store --json new.json");

    let [new, mut old] = ["new.json", "results.json"].map(|name| json(&project, name));
    // The suite does not name this setting, so it gets the default machine's, which is now out of order.
    for run in old["runs"].as_array_mut().unwrap() {
        run["settings"]["model"]["instruction"] = 0.5.into();
    }
    assert_eq!(new["planned"], 3);
    for (new, old) in new["runs"].as_array().unwrap().iter().zip(old["runs"].as_array().unwrap()) {
        for field in ["/position", "/ending", "/settings", "/heap/frees"] {
            assert_keeps(new.pointer(field).unwrap(), old.pointer(field).unwrap(), field);
        }
    }
    assert_eq!(entries().count(), 6);
    assert_eq!(entries().filter(|entry| old_entries.contains(entry)).count(), 3);
}

#[test]
fn replays_keep_every_step_and_their_verdicts() {
    let project = stored();
    for name in ["every-step.replay.json", "paint-sync.replay.json"] {
        let replay = Replay::from_json(&project.read(name)).unwrap();
        assert_keeps(&serde_json::to_value(replay).unwrap(), &json(&project, name), name);
    }
    project.succeed("fuzz --replay every-step.replay.json");
    let failed = project.run("fuzz --replay paint-sync.replay.json");
    assert_eq!(failed.status, 123, "{}", failed.stderr);
    assert!(failed.stdout.contains("no-stale-at-reuse: object 1 (16 bytes"), "{}", failed.stdout);
}

#[test]
fn an_executable_and_an_object_make_the_same_library_calls() {
    let project = stored();
    project.succeed("cc calls.o -o relinked");
    for program in ["calls", "relinked"] {
        for engine in ["threads", "sim"] {
            let outcome = project.succeed(&format!("run --engine {engine} --report report.json {program}"));
            assert_eq!(outcome.stdout, project.read("calls.txt"), "{program} on {engine}");
            let report = project.report();
            assert!(report["region"].is_object() && report["requests"]["count"] == 1, "{report}");
        }
    }
}

#[test]
fn a_dynamic_executable_finds_all_its_imports() {
    let project = stored();
    assert_eq!(project.succeed("run --report report.json dynamic").stdout, "hello\n");
    assert_eq!(project.report()["warnings"], Value::Array(Vec::new()));
}
