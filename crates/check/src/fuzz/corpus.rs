//! The scenarios that have reached new states, and the choice of what to run next.

use capsweep_engine::Random;
use rustc_hash::FxHashSet;

use super::survey::State;
use crate::Scenario;

/// One scenario in this many is a mutant of one that was kept.
const MUTANT_ODDS: u64 = 3;
/// A kept scenario's chance of being mutated is this, divided by its work.
const FULL_WEIGHT: u64 = 1 << 16;

#[derive(Default)]
pub(super) struct Corpus {
    seen: FxHashSet<State>,
    scenarios: Vec<Scenario>,
    weights: Vec<u64>,
}

impl Corpus {
    pub fn states(&self) -> u64 {
        self.seen.len() as u64
    }

    pub fn len(&self) -> u64 {
        self.scenarios.len() as u64
    }

    /// Keeps `scenario` if any of its `states` is new.
    pub fn offer(&mut self, scenario: Scenario, states: FxHashSet<State>) {
        let before = self.seen.len();
        self.seen.extend(states);
        if self.seen.len() > before {
            self.weights.push(FULL_WEIGHT.div_ceil(scenario.work().max(1)));
            self.scenarios.push(scenario);
        }
    }

    pub fn scenario(&self, seed: u64) -> Scenario {
        let mut random = Random::new(!seed);
        match random.one_in(MUTANT_ODDS).then(|| random.weighted(self.weights.iter().copied())).flatten() {
            Some(parent) => {
                let donor = &self.scenarios[random.below(self.len()) as usize];
                self.scenarios[parent].mutate(donor, seed)
            }
            None => Scenario::generate(seed),
        }
    }
}
