//! How much a scenario asks of a machine.

use super::{Place, Scenario, Step};
use crate::FuzzError;

/// Allocating this many bytes counts as a step of work.
const BYTES_PER_STEP: u64 = 1 << 16;
/// So does every multiple of two to this power in a block's alignment, which the heap's records have to span.
const ALIGNMENT_PER_STEP: u8 = 26;
/// No heap has room for a larger one.
const LARGEST_ALIGNMENT: u8 = 36;
const SMALL_MEMORY: u64 = 64 << 20;
const SPARSE_MEMORY: u64 = 48 << 30;
/// The depth to which the compiler can count rounds.
const DEEPEST_REPEAT: usize = 4;

impl Scenario {
    /// The most steps that a scenario may take with its loops written out. Every 64 KiB that it allocates is one more.
    pub const MOST_WORK: u64 = 1 << 19;

    /// The steps that it takes, as [`MOST_WORK`](Self::MOST_WORK) counts them.
    pub(crate) fn work(&self) -> u64 {
        total(&self.steps, &work_of)
    }

    /// What it may map. Only the pages that it touches cost the host anything.
    pub(crate) fn memory_limit(&self) -> u64 {
        if self.outline().iter().any(|(_, step)| needs_room(step)) { SPARSE_MEMORY } else { SMALL_MEMORY }
    }

    pub(crate) fn check_size(&self) -> Result<(), FuzzError> {
        let steps = self.step_count();
        if steps > Self::MOST_STEPS {
            return Err(FuzzError::TooLong(steps));
        }
        let tasks =
            total(&self.steps, &|step| matches!(step, Step::Spawn(_) | Step::Fork(_) | Step::TryFree(_)).into());
        let limits = [
            ("steps with its loops written out", self.work(), Self::MOST_WORK),
            ("threads and processes", tasks, Self::MOST_STEPS as u64),
            ("levels of repeats", repeat_depth(&self.steps) as u64, DEEPEST_REPEAT as u64),
        ];
        match limits.into_iter().find(|(_, has, most)| has > most) {
            Some((what, has, most)) => Err(FuzzError::TooLarge { what, has, most }),
            None => Ok(()),
        }
    }
}

/// Adds up `amount` for each time that a step is taken.
fn total(steps: &[Step], amount: &impl Fn(&Step) -> u64) -> u64 {
    let with_body = |step: &Step| {
        let rounds = if let Step::Repeat(count, _) = *step { count.into() } else { 1 };
        let body = step.body().map_or(0, |body| total(body, amount));
        body.saturating_mul(rounds).saturating_add(amount(step))
    };
    steps.iter().map(with_body).fold(0, u64::saturating_add)
}

fn work_of(step: &Step) -> u64 {
    let block = |size: u32| 1 + u64::from(size) / BYTES_PER_STEP;
    match *step {
        Step::Allocate(.., size) | Step::Reallocate(.., size) => block(size),
        Step::AllocateAligned(.., size, power) => {
            block(size) + (1 << power.min(LARGEST_ALIGNMENT) >> ALIGNMENT_PER_STEP)
        }
        Step::Churn(count, size) | Step::AllocateCrowd(count, size) => u64::from(count) * block(size),
        Step::FreeCrowd(_, count, _) | Step::Spread(.., count, _) | Step::Repeat(count, _) => count.into(),
        Step::MapCrowd(count) | Step::UnmapCrowd(_, count, _) => count.into(),
        Step::MapPages(_, pages) => block(u32::from(pages) * capsweep_mmu::PAGE_SIZE as u32),
        _ => 1,
    }
}

fn needs_room(step: &Step) -> bool {
    match *step {
        Step::Allocate(.., size) | Step::Reallocate(.., size) => u64::from(size) >= BYTES_PER_STEP,
        Step::Churn(count, size) => count > u8::MAX.into() || u64::from(size) >= BYTES_PER_STEP,
        Step::AllocateAligned(..) | Step::AllocateCrowd(..) | Step::Repeat(..) => true,
        Step::MapPages(..) | Step::MapCrowd(_) => true,
        _ => matches!(step.place(), Some(Place::Far(..))),
    }
}

fn repeat_depth(steps: &[Step]) -> usize {
    let depth = |step: &Step| Some(repeat_depth(step.body()?) + usize::from(matches!(step, Step::Repeat(..))));
    steps.iter().filter_map(depth).max().unwrap_or(0)
}
