//! Multi-threaded programs that move pointers about while the heap is revoked.

mod abi;
mod callee;
mod edit;
mod executable;
mod generate;
mod program;
#[cfg(feature = "proptest")]
mod property;
mod size;
mod step;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::program::{Marks, Program};
#[cfg(feature = "proptest")]
pub use self::property::{Scenarios, Shrinking, scenarios};
pub use self::step::{Arena, Callee, Hoard, Map, Owner, Pass, Place, Plot, Pointer, Rights, Step};

const GRANULES_IN_PAGE: u16 = (capsweep_mmu::PAGE_SIZE / capsweep_mmu::GRANULE_SIZE) as u16;

/// A program, a quarantine policy and a schedule. Under one strategy, it always runs the same way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Scenario {
    /// The seed of the adversarial schedule.
    pub schedule: u64,
    /// Bytes of quarantine below which no allocation starts an epoch.
    pub min_quarantine: u64,
    /// Whether that minimum alone decides, however small a share of the heap is in quarantine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub eager: bool,
    /// Whether every `free` runs an epoch.
    pub revoke_on_free: bool,
    /// Whether the strategy's [miniature](capsweep_revoke::Strategy::miniature) runs, if it has one.
    pub miniature: bool,
    /// What the first thread does.
    pub steps: Vec<Step>,
    /// The start of the schedule, written out. The seed decides what follows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<crate::schedule::Decision>,
}

impl Scenario {
    /// The most steps that a scenario may have, nested ones included.
    pub const MOST_STEPS: usize = 1024;

    /// Runs `steps` under the first schedule, with no minimum quarantine.
    pub fn new(steps: Vec<Step>) -> Self {
        Self { steps, ..Self::default() }
    }

    /// Every step with its depth, each before those of its body.
    pub(crate) fn outline(&self) -> Vec<(usize, &Step)> {
        let mut pending: Vec<_> = self.steps.iter().rev().map(|step| (0, step)).collect();
        let next = || {
            let (depth, step) = pending.pop()?;
            pending.extend(step.body().into_iter().flatten().rev().map(|step| (depth + 1, step)));
            Some((depth, step))
        };
        std::iter::from_fn(next).collect()
    }

    /// The number of steps, nested ones included.
    pub fn step_count(&self) -> usize {
        self.outline().len()
    }
}

/// The steps, one on each line, with bodies indented.
impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outline().into_iter().try_for_each(|(depth, step)| writeln!(f, "{:1$}{step}", "", 2 + 4 * depth))
    }
}
