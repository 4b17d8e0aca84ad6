//! Making a failing scenario as small as it will go.
//!
//! Any change to the program moves every later scheduling decision, so a smaller scenario usually needs another
//! schedule to fail. Each candidate is therefore tried under many, and under more as it gets smaller and quicker.

use crate::scenario::Scenario;

/// Schedules for each candidate, in successive rounds.
const SCHEDULES: [u64; 3] = [4, 32, 256];
/// Bounds the time that shrinking takes.
const MOST_RUNS: u64 = 12_000;
/// A run counts once more for each time that its scenario takes this many steps.
const WORK_PER_RUN: u64 = 100;

/// The smallest scenario found for which `fails` holds. It holds for `scenario`.
pub(super) fn shrink(scenario: Scenario, fails: impl Fn(&Scenario) -> bool) -> Scenario {
    let mut shrinker = Shrinker { best: scenario, fails, runs: 0 };
    for schedules in SCHEDULES {
        while shrinker.pass(schedules) {}
    }
    shrinker.best
}

struct Shrinker<F> {
    best: Scenario,
    fails: F,
    runs: u64,
}

impl<F: Fn(&Scenario) -> bool> Shrinker<F> {
    /// Tries every simplification once, and says whether any held.
    fn pass(&mut self, schedules: u64) -> bool {
        let before = self.best.clone();
        for simplify in Scenario::SIMPLIFICATIONS {
            // From the last step to the first, so that an edit that holds does not move the steps still to be tried.
            for position in (0..self.best.step_count()).rev() {
                if let Some(candidate) = self.best.edited(position, simplify) {
                    self.attempt(candidate, schedules);
                }
            }
        }
        self.best.with_fewer_switches().for_each(|candidate| self.attempt(candidate, schedules));
        self.best != before
    }

    fn attempt(&mut self, mut candidate: Scenario, schedules: u64) {
        for schedule in [candidate.schedule].into_iter().chain(0..schedules - 1) {
            if self.runs >= MOST_RUNS {
                return;
            }
            self.runs += 1 + candidate.work() / WORK_PER_RUN;
            candidate.schedule = schedule;
            if (self.fails)(&candidate) {
                self.best = candidate;
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Step;

    #[test]
    fn finds_the_steps_that_matter_even_if_each_edit_needs_another_schedule() {
        let fails = |scenario: &Scenario| {
            let has = |wanted| scenario.outline().iter().any(|&(_, step)| *step == wanted);
            has(Step::Flush) && has(Step::Send) && scenario.schedule % 20 == scenario.step_count() as u64 % 20
        };
        let mut steps = vec![Step::Sleep(1); 30];
        steps[7] = Step::Spawn(vec![Step::Sleep(2), Step::Fork(vec![Step::Flush]), Step::Sleep(3)]);
        steps[20] = Step::Send;
        let scenario = Scenario { schedule: 34, revoke_on_free: true, ..Scenario::new(steps) };
        assert!(fails(&scenario));
        assert_eq!(shrink(scenario, fails), Scenario { schedule: 2, ..Scenario::new(vec![Step::Flush, Step::Send]) });
    }
}
