//! Small changes to a scenario.

use super::{Scenario, Step};

/// A way to make a scenario simpler at one of its steps, which says whether it applies there.
pub(crate) type Simplification = fn(&mut Vec<Step>, usize) -> bool;

impl Scenario {
    /// In the order in which shrinking tries them.
    pub(crate) const SIMPLIFICATIONS: [Simplification; 9] = [
        remove::<8>,
        remove::<3>,
        remove::<1>,
        unwrap_body,
        |steps, index| make_plainer(&mut steps[index]),
        |steps, index| lessen(steps[index].amounts().1, |_| 16),
        |steps, index| lessen(steps[index].amounts().1, |size| (size / 2).max(16)),
        |steps, index| lessen(steps[index].amounts().0, |_| 2),
        |steps, index| lessen(steps[index].amounts().0, |count| count.div_ceil(2)),
    ];

    /// The scenario after `edit` at the step that is `position` places into the outline, if the edit applies there.
    pub(crate) fn edited(&self, mut position: usize, edit: impl FnOnce(&mut Vec<Step>, usize) -> bool) -> Option<Self> {
        let mut edited = self.clone();
        let mut steps = &mut edited.steps;
        let mut index = 0;
        while position > 0 {
            position -= 1;
            let inside = steps.get(index)?.body().map_or(0, |body| count(body));
            if position < inside {
                steps = steps[index].body_mut()?;
                index = 0;
            } else {
                position -= inside;
                index += 1;
            }
        }
        (index < steps.len() && edit(steps, index)).then_some(edited)
    }

    /// The scenario with each of its switches turned off in turn.
    pub(crate) fn with_fewer_switches(&self) -> impl Iterator<Item = Self> + use<> {
        let candidates = [
            self.revoke_on_free.then(|| Self { revoke_on_free: false, ..self.clone() }),
            self.miniature.then(|| Self { miniature: false, ..self.clone() }),
            self.eager.then(|| Self { eager: false, ..self.clone() }),
        ];
        candidates.into_iter().flatten()
    }
}

fn count(steps: &[Step]) -> usize {
    steps.len() + steps.iter().filter_map(Step::body).map(|body| count(body)).sum::<usize>()
}

fn remove<const RUN: usize>(steps: &mut Vec<Step>, index: usize) -> bool {
    index.is_multiple_of(RUN) && index + RUN <= steps.len() && steps.drain(index..index + RUN).count() > 0
}

fn unwrap_body(steps: &mut Vec<Step>, index: usize) -> bool {
    let body = steps[index].body().cloned();
    body.map(|body| steps.splice(index..=index, body).count()).is_some()
}

fn make_plainer(step: &mut Step) -> bool {
    *step = match *step {
        Step::Reallocate(pointer, owner, size) | Step::AllocateAligned(pointer, owner, size, _) => {
            Step::Allocate(pointer, owner, size)
        }
        Step::Spread(place, pointer, ..) => Step::Store(place, pointer),
        Step::MapPages(map, _) => Step::Map(map),
        _ => return false,
    };
    true
}

fn lessen<T: Copy + Ord>(amount: Option<&mut T>, smaller: impl Fn(T) -> T) -> bool {
    amount.filter(|amount| smaller(**amount) < **amount).map(|amount| *amount = smaller(*amount)).is_some()
}
