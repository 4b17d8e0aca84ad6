//! Following recorded decisions against the run that made them.

use capsweep_engine::Adversary;
use capsweep_revoke::Strategy;
use capsweep_revoke::strategies::{Cheriot, Cornucopia, Reloaded};

use super::*;
use crate::fuzz::directed::own_rig;
use crate::scenario::{Callee, Hoard, Step};
use crate::{Fuzzer, Scenario};

fn uses_the_clock(scenario: &Scenario) -> bool {
    let waits =
        |step: &Step| matches!(step, Step::Sleep(_) | Step::Keep(Hoard::Timer, _) | Step::Enter(_, Callee::Sleep, _));
    scenario.outline().iter().any(|(_, step)| waits(step))
}

#[test]
fn decisions_repeat_the_timeline_of_their_seed() {
    let strategies: [&dyn Strategy; 3] = [&Reloaded::default(), &Cornucopia::default(), &Cheriot::default()];
    for (seed, strategy) in (0..150).zip(strategies.into_iter().cycle()) {
        let fuzzer = Fuzzer::new(strategy);
        let scenario = Scenario::generate(seed);
        if uses_the_clock(&scenario) {
            continue;
        }
        let recording = Recording::default();
        let recorded = fuzzer.timeline_under(&scenario, own_rig(&scenario).recorded(&recording)).unwrap();
        let decisions: Vec<_> =
            recording.decisions().iter().map(|decision| decision.to_string().parse().unwrap()).collect();
        let other_seed = Rig::new(Adversary::new(!scenario.schedule), Arc::default());
        let followed = fuzzer.timeline_under(&scenario, other_seed.following(&decisions)).unwrap();
        assert_eq!(followed, recorded, "seed {seed}");
    }
}
