//! Every safe strategy passes, under each of its settings.

use std::time::Instant;

use capsweep_alloc_shim::Policy;
use capsweep_check::{Fuzzer, Scenario};
use capsweep_revoke::strategies::{
    Cheriot, CheriotRevoker, Cherivoke, Cornucopia, InlineId, Picasso, Poison, Reloaded, Targeted, Versioned,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn with<T: Default>(change: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    change(&mut value);
    value
}

fn passes(name: &str, fuzzer: Fuzzer, cases: u64) {
    let start = Instant::now();
    let summary = fuzzer.cases(cases).run().unwrap();
    if let Some(failure) = summary.failure {
        panic!("{name} failed after {} scenarios:\n{failure}", summary.passed);
    }
    let activity = summary.activity;
    println!("{name}: {cases} scenarios in {:.1?}, {activity:?}", start.elapsed());
    assert!(activity.epochs > cases && activity.capabilities_revoked > cases, "the scenarios did little: {activity:?}");
}

macro_rules! safe {
    ($($name:ident: $quick:literal, $long:literal, $fuzzer:expr;)*) => {
        $(#[test]
        fn $name() {
            passes(stringify!($name), $fuzzer, $quick);
        })*

        mod at_length {
            use super::*;

            $(#[test]
            #[ignore = "takes minutes"]
            fn $name() {
                passes(stringify!($name), $fuzzer.seed(1), $long);
            })*
        }
    };
}

safe! {
    cherivoke: 300, 100_000, Fuzzer::new(&Cherivoke::default());
    cornucopia: 500, 100_000, Fuzzer::new(&Cornucopia::default());
    reloaded: 500, 100_000, Fuzzer::new(&Reloaded::default());
    cheriot: 300, 100_000, Fuzzer::new(&Cheriot::default());
    picasso: 300, 100_000, Fuzzer::new(&Picasso::default());
    versioned: 300, 100_000, Fuzzer::new(&Versioned::default());
    poison: 300, 100_000, Fuzzer::new(&Poison::default());
    inline_id: 300, 100_000, Fuzzer::new(&InlineId::default());
    targeted: 500, 100_000, Fuzzer::new(&Targeted::default());

    software_cheriot: 100, 20_000, Fuzzer::new(&with(|s: &mut Cheriot| (s.revoker, s.batch_pages) = (CheriotRevoker::Software, 1)));
    cheriot_sweeping_everything: 30, 20_000, Fuzzer::new(&with(|s: &mut Cheriot| s.skip_clean = false));
    extra_pass: 100, 20_000, Fuzzer::new(&with(|s: &mut Cornucopia| s.extra_passes = 1));
    cornucopia_workers: 100, 20_000, Fuzzer::new(&with(|s: &mut Cornucopia| s.sweep.workers = 3));
    reloaded_workers: 100, 20_000, Fuzzer::new(&with(|s: &mut Reloaded| s.sweep.workers = 3));
    always_trap: 100, 20_000, Fuzzer::new(&with(|s: &mut Reloaded| s.always_trap = true));
    run_ahead: 100, 20_000, Fuzzer::new(&with(|s: &mut Reloaded| s.run_ahead = 2));
    stale_tags: 30, 20_000, Fuzzer::new(&with(|s: &mut Reloaded| s.stale_tags = true));
    shared_workers: 100, 20_000, Fuzzer::new(&with(|s: &mut Reloaded| s.sweep.shared_workers = true));
    hardware_sweep: 100, 20_000, Fuzzer::new(&with(|s: &mut Versioned| s.reloaded.sweep.hardware_sweep = true));
    discard_stores: 100, 20_000, Fuzzer::new(&with(|s: &mut Versioned| s.versions.discard_stores = true));
    targeted_workers: 100, 20_000, Fuzzer::new(&with(|s: &mut Targeted| s.reloaded.sweep.workers = 3));
    return_pages: 100, 20_000, Fuzzer::new(&Reloaded::default()).policy(with(|p: &mut Policy| p.return_pages = true));
    all_future_work: 100, 20_000, everything_on();
}

fn everything_on() -> Fuzzer {
    let mut strategy = Reloaded::default();
    (strategy.sweep.workers, strategy.sweep.non_temporal, strategy.run_ahead, strategy.always_trap) =
        (2, true, 1, true);
    Fuzzer::new(&strategy).policy(with(|policy: &mut Policy| policy.return_pages = true))
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_program_is_safe_under_any_schedule_and_policy(program: u64, schedule: u64, min_quarantine in 0..512_u64) {
        let mut scenario = Scenario::generate(program);
        (scenario.schedule, scenario.min_quarantine) = (schedule, min_quarantine);
        let failure = Fuzzer::new(&Reloaded::default()).check(&scenario).unwrap();
        prop_assert!(failure.is_none(), "{}", failure.unwrap());
    }
}
