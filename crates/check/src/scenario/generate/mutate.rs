//! Scenarios that are near others.

use capsweep_engine::Random;

use super::{Generator, schedule};
use crate::scenario::{Scenario, Step};

const MOST_CHANGES: u64 = 4;
const LONGEST_SPLICE: u64 = 6;
/// A mutant may grow to this much work. One whose parent has more may not grow at all.
const MOST_WORK: u64 = 400;
const MOST_STEPS: usize = 150;

impl Scenario {
    /// This scenario under another schedule, with a few changes that `seed` decides. Some may come from `donor`.
    pub(crate) fn mutate(&self, donor: &Self, seed: u64) -> Self {
        let mut generator = Generator::new(Random::new(seed));
        generator.adopt_places(self);
        let most_work = self.work().max(MOST_WORK);
        let is_modest = |it: &Self| it.work() <= most_work && it.step_count() <= MOST_STEPS && it.check_size().is_ok();
        let mut mutant = Self { schedule: schedule(&mut generator.random), ..self.clone() };
        for _ in 0..generator.random.below(MOST_CHANGES + 1) {
            let position = generator.random.below(mutant.step_count() as u64) as usize;
            let changed = mutant.edited(position, |steps, index| generator.change(steps, index, donor));
            mutant = changed.filter(is_modest).unwrap_or(mutant);
        }
        mutant
    }
}

impl Generator {
    /// New steps are of use only if they meet the old ones.
    fn adopt_places(&mut self, scenario: &Scenario) {
        let places: Vec<_> = scenario.outline().into_iter().filter_map(|(_, step)| step.place()).collect();
        if !places.is_empty() {
            self.places = places;
        }
    }

    /// Says whether it changed anything.
    fn change(&mut self, steps: &mut Vec<Step>, index: usize, donor: &Scenario) -> bool {
        let end = steps.len().min(index + 1 + self.random.below(LONGEST_SPLICE) as usize);
        match self.random.below(8) {
            0 => _ = steps.remove(index),
            1 => steps.swap(index, end - 1),
            2 => {
                let start = self.random.below(donor.steps.len() as u64) as usize;
                steps.splice(index..index, donor.steps.iter().skip(start).take(end - index).cloned());
            }
            3 => {
                let body = steps.drain(index..end).collect();
                steps.insert(index, if self.random.one_in(2) { Step::Spawn(body) } else { Step::Repeat(3, body) });
            }
            4 | 5 => return self.change_amount(&mut steps[index]),
            _ => steps.insert(index, self.step()),
        }
        true
    }

    fn change_amount(&mut self, step: &mut Step) -> bool {
        match step.amounts() {
            (Some(count), _) => {
                *count = self.random.pick(&[*count / 2, count.saturating_add(1), count.saturating_mul(2)])
            }
            (_, Some(size)) => *size = self.random.pick(&[*size / 2, size.saturating_add(16), size.saturating_mul(2)]),
            _ => return false,
        }
        true
    }
}
