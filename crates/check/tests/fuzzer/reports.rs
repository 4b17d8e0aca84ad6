//! Shrinking, timelines and replay files.

use capsweep_check::scenario::Step;
use capsweep_check::{FuzzError, Fuzzer, Replay, Scenario};
use capsweep_revoke::strategies::{Cornucopia, PaintSync, Reloaded};
use serde_json::Value;

use crate::flaws::{Broken, Flaw};

#[test]
fn a_race_shrinks_to_a_few_steps_and_replays_from_its_file() {
    let fuzzer = Fuzzer::new(&Broken::new(Cornucopia::default(), Flaw::NoSecondPass));
    let failure = fuzzer.run().unwrap().failure.unwrap();
    assert!(failure.scenario.step_count() <= 6, "{failure}");
    // It ends as the epoch does. A guest's own allocator is checked just before the epoch counts as closed.
    let ending =
        if failure.violation.to_string().contains("the guest painted") { "revokes" } else { "has closed epoch" };
    assert!(failure.timeline.last().unwrap().contains(ending), "{failure}");

    let replay = Replay::from_json(&Replay::new("broken", Value::Null, &failure).to_json()).unwrap();
    let again = fuzzer.check(&replay.scenario).unwrap().unwrap();
    assert_eq!(again.to_string(), failure.to_string());
}

#[test]
fn a_violation_names_the_invariant_the_object_the_place_and_the_epoch() {
    let failure = Fuzzer::new(&PaintSync::default()).run().unwrap().failure.unwrap();
    let text = failure.violation.to_string();
    for part in ["no-stale-at-reuse: object 1 (", "bytes at 0x20", "of thread 100 holds 0x20", "after epoch 1"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn the_result_does_not_depend_on_the_host_threads() {
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let summary = pool.install(|| Fuzzer::new(&Reloaded::default()).seed(5).cases(60).run().unwrap());
        (summary.activity, summary.reach)
    };
    assert_eq!(run(1), run(3));
}

#[test]
fn bad_input_is_explained() {
    let error = |text| Replay::from_json(text).unwrap_err().to_string();
    assert_eq!(error(r#"{"version": 7}"#), "the replay file has version 7, but this capsweep reads versions 1 to 2");
    assert!(error(r#"{"version": 1}"#).starts_with("not a replay file: missing field `strategy`"));
    assert!(error("[[").starts_with("not a replay file"));

    let fuzzer = Fuzzer::new(&Reloaded::default());
    let threads = |count| Scenario::new(vec![Step::Spawn(Vec::new()); count]);
    assert!(matches!(fuzzer.check(&threads(Scenario::MOST_STEPS + 1)), Err(FuzzError::TooLong(1025))));
    let mut strategy = Reloaded::default();
    strategy.sweep.workers = 0;
    assert_eq!(Fuzzer::new(&strategy).run().unwrap_err().to_string(), "workers must be from 1 to 64, not 0");
}

#[test]
fn a_pass_says_what_it_reached() {
    let reach = Fuzzer::new(&Reloaded::default()).cases(600).run().unwrap().reach;
    assert!(reach.most_epochs > 256 && reach.most_released > 256 && reach.most_threads > 16, "{reach:?}");
    assert!(reach.largest_block > 4 << 20 && reach.farthest_block >= 4 << 30, "{reach:?}");
    let counts =
        [reach.racing_steps, reach.hoarding_steps, reach.pool_blocks, reach.revoked_outside_heap, reach.faults];
    assert!(counts.iter().all(|&count| count > 0), "{reach:?}");
    assert!((1..600).contains(&reach.kept) && reach.states > reach.kept, "{reach:?}");
}

#[test]
fn loops_beyond_a_limit_are_refused() {
    let error = |step| Fuzzer::new(&Reloaded::default()).check(&Scenario::new(vec![step])).unwrap_err().to_string();
    let nest = |count, depth| (0..depth).fold(Step::Flush, |step, _| Step::Repeat(count, vec![step]));
    assert!(error(nest(u16::MAX, 4)).contains("steps with its loops written out, but may have at most 524288"));
    assert_eq!(error(nest(1, 5)), "the scenario has 5 levels of repeats, but may have at most 4");
    assert!(error(Step::Repeat(3000, vec![Step::Spawn(Vec::new())])).contains("3000 threads and processes"));
}
