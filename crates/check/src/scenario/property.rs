//! Scenarios for proptest.

use proptest::prelude::any;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::Scenario;

/// A proptest strategy for the scenarios that the fuzzer generates. They shrink by losing steps, sizes and rounds.
pub fn scenarios() -> Scenarios {
    Scenarios
}

/// See [`scenarios`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Scenarios;

impl Strategy for Scenarios {
    type Tree = Shrinking;
    type Value = Scenario;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let scenario = Scenario::generate(any::<u64>().new_tree(runner)?.current());
        Ok(Shrinking { best: scenario.clone(), current: scenario, tried: 0, next: 0 })
    }
}

/// A scenario that proptest is shrinking.
#[derive(Clone, Debug)]
pub struct Shrinking {
    /// The smallest that is known to fail.
    best: Scenario,
    current: Scenario,
    /// How many candidates have been tried since one failed.
    tried: usize,
    /// Which to try next. It goes on from a success, since those before it have just been tried.
    next: usize,
}

impl Shrinking {
    fn try_next(&mut self) -> bool {
        let steps = self.best.step_count();
        let edits = Scenario::SIMPLIFICATIONS.len() * steps;
        let candidates = edits + self.best.with_fewer_switches().count();
        while self.tried < candidates {
            let number = self.next % candidates;
            self.next = number + 1;
            self.tried += 1;
            let candidate = match number.checked_sub(edits) {
                Some(switch) => self.best.with_fewer_switches().nth(switch),
                None => self.best.edited(steps - 1 - number % steps, Scenario::SIMPLIFICATIONS[number / steps]),
            };
            if let Some(candidate) = candidate {
                self.current = candidate;
                return true;
            }
        }
        self.current = self.best.clone();
        false
    }
}

impl ValueTree for Shrinking {
    type Value = Scenario;

    fn current(&self) -> Scenario {
        self.current.clone()
    }

    fn simplify(&mut self) -> bool {
        self.best = self.current.clone();
        self.tried = 0;
        self.try_next()
    }

    fn complicate(&mut self) -> bool {
        self.current != self.best && self.try_next()
    }
}
