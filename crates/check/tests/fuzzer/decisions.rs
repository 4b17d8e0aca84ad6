//! Stored decisions: they repeat a run, and still do when yield points have changed.

use capsweep_check::{Fuzzer, Replay, Scenario};
use capsweep_mmu::Page;
use capsweep_revoke::parts::HeapPolicy;
use capsweep_revoke::strategies::{Cherivoke, Cornucopia, Reloaded};
use capsweep_revoke::{Pass, Profile, Strategy, Sweeper, async_trait};
use serde_json::Value;

use crate::flaws::{Broken, Flaw};

/// A later version of a strategy, with more race points before each step of an epoch.
#[derive(Clone)]
struct Revised(Broken);

async fn dawdle(pass: &mut Pass) {
    for _ in 0..3 {
        pass.race_point().await;
    }
}

#[async_trait]
impl Strategy for Revised {
    fn profile(&self) -> Profile {
        self.0.profile()
    }

    fn heap(&self) -> &dyn HeapPolicy {
        self.0.heap()
    }

    async fn open(&self, pass: &mut Pass) {
        dawdle(pass).await;
        self.0.open(pass).await;
    }

    async fn sweep(&self, pass: &mut Pass) {
        dawdle(pass).await;
        self.0.sweep(pass).await;
    }

    async fn close(&self, pass: &mut Pass) {
        dawdle(pass).await;
        self.0.close(pass).await;
    }

    async fn on_load_fault(&self, sweeper: &mut Sweeper, page: Page) {
        self.0.on_load_fault(sweeper, page).await;
    }
}

fn without_decisions(scenario: &Scenario) -> Scenario {
    let mut scenario = scenario.clone();
    scenario.decisions.clear();
    scenario
}

/// Of one failure for each seed, how many still fail under the revised strategy: by their decisions, and by their seeds.
fn survivors(broken: Broken, seeds: u64) -> [u64; 2] {
    let revised = Fuzzer::new(&Revised(broken.clone()));
    let fails = |scenario: &Scenario| u64::from(revised.check(scenario).unwrap().is_some());
    (0..seeds).fold([0, 0], |[by_decisions, by_seed], seed| {
        let failure = Fuzzer::new(&broken).seed(seed).shrinking(false).run().unwrap().failure.unwrap();
        let stored = Replay::from_json(&Replay::new("broken", Value::Null, &failure).to_json()).unwrap().scenario;
        [by_decisions + fails(&stored), by_seed + fails(&without_decisions(&stored))]
    })
}

#[test]
fn decisions_outlive_new_race_points_that_seeds_do_not() {
    const SEEDS: u64 = 8;
    let [by_decisions, by_seed] = survivors(Broken::new(Cornucopia::default(), Flaw::NoSecondPass), SEEDS);
    assert!(by_decisions == SEEDS && by_seed < SEEDS, "{by_decisions} by decisions, {by_seed} by seed");
}

#[test]
#[ignore = "prints the figures in docs/schedules.md"]
fn survival_of_many_failures() {
    for (broken, name) in [
        (Broken::new(Cornucopia::default(), Flaw::NoSecondPass), "no second pass"),
        (Broken::new(Cornucopia::default(), Flaw::ClearsDirtyBitsWithoutShootdown), "no shootdown"),
        (Broken::new(Cherivoke::default(), Flaw::ResumesBeforeSweeping), "resumes early"),
        (Broken::new(Reloaded::default(), Flaw::SettlesPagesBeforeSweeping), "settles early"),
    ] {
        println!("{name}: {:?} of 20", survivors(broken, 20));
    }
}

#[test]
fn decisions_that_fit_nothing_still_end_and_blame_no_safe_strategy() {
    let fuzzer = Fuzzer::new(&Reloaded::default());
    let other = Fuzzer::new(&Cornucopia::default());
    let wild = ["timer", "nobody to 1/1/1", "thread 100 to 18446744073709551615/0/0", "revoker to 0/99999999/end"];
    for seed in 0..20 {
        let mut scenario = Scenario::generate(seed);
        scenario.decisions = other.pin(Scenario::generate(seed + 1)).unwrap().decisions;
        scenario.decisions.extend(wild.map(|text| text.parse().unwrap()));
        assert!(fuzzer.check(&scenario).unwrap().is_none(), "seed {seed}");
    }
}
