//! The settings of the `sim` engine.

use serde::{Deserialize, Serialize};

/// How `sim` schedules. Counts and rates of 0 are read as 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SimConfig {
    /// Decides the guest's random bytes and the schedule.
    #[serde(skip)]
    pub seed: u64,
    /// What picks the next task.
    pub schedule: Schedule,
    /// The number of cores.
    pub cores: usize,
    /// The cores, counted from 0, that application threads are pinned to. Empty means any.
    pub application_cores: Vec<usize>,
    /// The same for revokers.
    pub revoker_cores: Vec<usize>,
    /// The same for the threads of child processes. Empty means those of the application.
    pub child_cores: Vec<usize>,
    /// Cycles in a second.
    pub frequency: u64,
    /// Cycles for which an application thread keeps a core that a task of its priority wants.
    pub quantum: u64,
    /// The same for a revoker.
    pub revoker_quantum: u64,
    /// How revokers rank against application threads.
    pub revoker_priority: Priority,
    /// Cycles that a core takes to change from one task to another.
    pub context_switch: u64,
    /// The most instructions that a hart runs between yield points. Each slice is drawn from the upper half.
    pub slice: u64,
    /// Cycles by which a core may lead the others and still pass a yield point.
    pub skew: u64,
    /// Gives up after this many turns in one [`block_on`](crate::Engine::block_on), to catch livelock.
    pub step_limit: Option<u64>,
}

impl Default for SimConfig {
    fn default() -> Self {
        Self {
            seed: 0,
            schedule: Schedule::Timed,
            cores: 4,
            application_cores: Vec::new(),
            revoker_cores: Vec::new(),
            child_cores: Vec::new(),
            frequency: 2_500_000_000,
            quantum: 25_000_000,
            revoker_quantum: 25_000_000,
            revoker_priority: Priority::Normal,
            context_switch: 2_000,
            slice: 2_048,
            skew: 1_000,
            step_limit: None,
        }
    }
}

impl SimConfig {
    /// The default machine with `seed`.
    pub fn seeded(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    /// The adversarial schedule of `seed`.
    pub fn adversarial(seed: u64) -> Self {
        Self { seed, schedule: Schedule::Adversarial, ..Self::default() }
    }

    /// The same with `cores` cores.
    #[must_use]
    pub fn with_cores(self, cores: usize) -> Self {
        Self { cores, ..self }
    }
}

/// What picks the next task to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Schedule {
    /// The core whose clock is furthest behind runs next. For measuring.
    #[default]
    Timed,
    /// Tasks run in random bursts, and some are held back for long stretches. For finding races: cores and priorities
    /// are ignored, and times mean nothing.
    Adversarial,
}

/// Who gets a core when there are too few. A higher priority always displaces a lower one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Priority {
    /// Runs only on cores that no application thread wants.
    Low,
    /// Takes turns with application threads.
    #[default]
    Normal,
    /// Displaces application threads.
    High,
}
