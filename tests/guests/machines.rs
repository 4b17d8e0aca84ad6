//! The presets `machine` and `policy`, pinning, and fast-forwarding.

use std::path::Path;

use capsweep::sim::{Cycles, MachineKind};
use capsweep::{EngineKind, Machine, Program, Report, Settings};

use crate::harness::{SAFE_STRATEGIES, checked, on_both_engines, succeed};

fn program(path: &str) -> Program {
    Program::open(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn set(mut settings: Settings, assignments: &str) -> Settings {
    for (key, value) in assignments.split(' ').filter_map(|assignment| assignment.split_once('=')) {
        settings.set(key, value).unwrap();
    }
    settings
}

fn simulate(path: &str, assignments: &str, arguments: &str) -> Report {
    let settings = set(set(Settings::default(), "engine=sim"), assignments);
    succeed(&program(path), settings, &arguments.split(' ').collect::<Vec<_>>()).report()
}

#[test]
fn a_preset_leaves_what_was_set_before_it_or_after_it() {
    // Four cores and clearing are the defaults, so only having been named can keep them.
    let own = "sim.cores=4 model.l2.ways=4 model.instruction=0.75 clear_on_reuse=true";
    let presets = "machine=toooba policy=cheribsd";
    let settings = set(set(Settings::default(), own), presets);
    assert_eq!(settings, set(set(Settings::default(), presets), own));
    assert_eq!((settings.sim.cores, settings.model.l2.ways, settings.clear_on_reuse), (4, 4, true));
    assert_eq!((settings.model.instruction, settings.sim.frequency), (Cycles::hundredths(75), 25_000_000));

    let mut typed = Settings::default();
    typed.model.trap = 7;
    typed.set_machine(MachineKind::Ibex);
    assert_eq!((typed.model.trap, typed.sim.cores), (7, 1));
    assert!(!set(Settings::default(), presets).clear_on_reuse);
    assert_eq!(set(set(Settings::default(), presets), "machine=morello policy=paper"), Settings::default());
}

#[test]
fn bad_machines_are_refused_with_their_cause() {
    let guest = program("guest/allocation.c");
    for (text, cause) in [
        ("machine = 'flute'", "expected one of `morello`, `toooba`, `ibex`"),
        ("policy = 'linux'", "expected `paper` or `cheribsd`"),
        ("machine = 'toooba'\nsim.revoker_cores = [1]", "there is no core 1"),
        ("model.instruction = 0.125", "two decimal places"),
        ("model.instruction = -1", "0 or more cycles"),
        ("model.instruction = 1e30", "may be at most"),
        ("model.l3.entries = 1000", "l3 has 1000 entries"),
        ("model.work.allocate = 100000", "model.work.allocate"),
    ] {
        let complaint = match Settings::from_toml(text) {
            Ok(settings) => Machine::builder(&guest).settings(settings).build().err().unwrap().to_string(),
            Err(error) => error.to_string(),
        };
        assert!(complaint.contains(cause), "{complaint}");
    }
}

#[test]
fn cheribsd_bounds_a_block_by_its_class_under_every_strategy() {
    let guest = program("tests/guests/machines/size_classes.c");
    for settings in on_both_engines(&SAFE_STRATEGIES) {
        // These are jemalloc's classes.
        assert_eq!(succeed(&guest, set(settings, "policy=cheribsd"), &[]).stdout_text(), "16 112 320 20480 stays\n");
    }
}

#[test]
fn cheribsd_keeps_every_promise_and_gives_up_cleared_memory_before_malloc_fails() {
    let guest = program("guest/transformer.c");
    for settings in on_both_engines(&["cherivoke", "cornucopia", "reloaded", "cheriot", "targeted"]) {
        let settings = set(settings, "policy=cheribsd min_quarantine=64KiB heap_limit=320KiB");
        assert!(succeed(&guest, settings, &["12", "10"]).report().revocation.epochs > 2);
    }
    succeed(&guest, set(checked("reloaded", EngineKind::Sim), "policy=cheribsd revoke_on_free=true"), &["1", "1"]);
}

/// An epoch is due when the newer of two buffers is a quarter of the heap. CheriBSD still holds the older one then,
/// so each is half of what is live. The paper's allocator has let it go, so the one buffer is a third.
#[test]
fn cheribsd_holds_two_buffers_of_quarantine_and_never_waits() {
    let run = |settings| simulate("guest/transformer.c", &format!("min_quarantine=64KiB {settings}"), "-q 20 60 4");
    let share =
        |report: Report| report.heap.peak_quarantine.unwrap() as f64 / report.heap.peak_allocated.unwrap() as f64;
    assert!((0.9..1.1).contains(&share(run("policy=cheribsd"))));
    assert!((0.3..0.5).contains(&share(run("policy=paper"))));
    let starved = "sim.cores=1 sim.revoker_priority=low";
    assert!(run(starved).stalls.count > 0);
    assert_eq!(run(&format!("{starved} policy=cheribsd")).stalls.count, 0);
}

#[test]
fn a_server_and_its_client_run_side_by_side_only_on_cores_of_their_own() {
    let parallelism = |pins: &str| {
        let report = simulate("guest/server.c", &format!("strategy=none {pins}"), "-t 1 -n 200 -s 512 40");
        report.cpu.application as f64 / report.elapsed as f64
    };
    assert!(parallelism("sim.application_cores=[3]") <= 1.0);
    assert!(parallelism("sim.application_cores=[3] sim.child_cores=[0]") > 1.1);
}

#[test]
fn fast_forwarding_leaves_the_region_as_it_was() {
    let run = |skipped: u64| {
        simulate("guest/simulator.c", &format!("strategy=none model.fast_forward={skipped}"), "-w 100 100 20")
    };
    let whole = run(0);
    let region = whole.region.unwrap();
    let before = whole.instructions - region.instructions;
    let error = |report: &Report| report.region.unwrap().elapsed as f64 / region.elapsed as f64 - 1.0;

    let warm = run(before / 2);
    assert!((before / 2..before * 2 / 3).contains(&warm.model.unwrap().fast_forwarded));
    assert!(error(&warm).abs() < 0.02 && warm.warnings.is_empty(), "{}", error(&warm));
    let cold = run(before * 2);
    assert!(cold.warnings[0].contains("cold caches"));
    assert!(cold.model.unwrap().fast_forwarded.abs_diff(before) < region.instructions / 10);
}
