//! Descriptions of sweeps.

use capsweep_mmu::{Generation, LoadGate, Pte, SweepMode};
use serde::{Deserialize, Serialize};

use crate::SettingError;

/// Which pages a sweep reads, what it then does to their entries, and who does the work.
///
/// Both functions are given the current load generation. To choose pages by their numbers, or with state, add a
/// [`Guide`](crate::Guide).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// Whether to read the page's contents.
    pub reads: fn(Pte, Generation) -> bool,
    /// The page's new entry, once it has been swept or skipped. `None` leaves it alone.
    pub settles: fn(Pte, Generation) -> Option<Pte>,
    /// How many tasks share the pages.
    pub workers: u32,
    /// Whether that many is the limit for all the processes of the machine together.
    pub shares_workers: bool,
    /// How the sweep uses the memory system.
    pub mode: SweepMode,
    /// Whether it costs a load and a store of every granule, where other sweeps read the tags first.
    pub rewrites: bool,
    /// If not 0, the sweep offers its core to the program after reading this many pages.
    pub batch: u32,
    /// Whether its pages count as swept again.
    pub again: bool,
    /// Whether each page's CD bit is cleared, in every TLB too, just before the page is read.
    pub watches_stores: bool,
}

impl Plan {
    /// Sweeps the pages that `reads` picks.
    pub const fn new(reads: fn(Pte, Generation) -> bool) -> Self {
        Self {
            reads,
            settles: |_, _| None,
            workers: 1,
            shares_workers: false,
            mode: SweepMode::Cached,
            rewrites: false,
            batch: 0,
            again: false,
            watches_stores: false,
        }
    }

    /// Sweeps every page that is not capability-clean.
    pub const fn all_pages() -> Self {
        Self::new(|pte, _| pte.may_hold_tags())
    }

    /// Sweeps once more the pages that have had a capability stored since CD was cleared.
    pub const fn redirtied_pages() -> Self {
        Self { again: true, ..Self::new(|pte, _| pte.is_capability_dirty()) }
    }

    /// Sweeps the pages that are behind the load barrier, and moves each into the current generation. Clean pages
    /// move too, unread: with one generation bit, a page that was left behind would look current an epoch later.
    pub const fn stale_pages() -> Self {
        Self::new(|pte, now| pte.may_hold_tags() && is_behind(pte, now))
            .then(|pte, now| is_behind(pte, now).then(|| pte.with_load_gate(LoadGate::Generation(now))))
    }

    /// Sets what becomes of each entry.
    #[must_use]
    pub const fn then(self, settles: fn(Pte, Generation) -> Option<Pte>) -> Self {
        Self { settles, ..self }
    }

    /// Clears CD on each page before reading it, so that afterwards CD marks the pages that need another look.
    #[must_use]
    pub const fn watching_stores(self) -> Self {
        Self { watches_stores: true, ..self }
    }

    /// Applies a user's choice of workers and mode.
    #[must_use]
    pub const fn using(self, settings: SweepSettings) -> Self {
        let mode = match settings {
            SweepSettings { hardware_sweep: true, .. } => SweepMode::IdleCycles,
            SweepSettings { non_temporal: true, .. } => SweepMode::NonTemporal,
            _ => SweepMode::Cached,
        };
        Self { workers: settings.workers, shares_workers: settings.shared_workers, mode, ..self }
    }
}

fn is_behind(pte: Pte, now: Generation) -> bool {
    ![LoadGate::Stripped, LoadGate::Generation(now)].contains(&pte.load_gate())
}

/// The settings that most sweeps have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SweepSettings {
    /// How many threads share the sweep.
    pub workers: u32,
    /// Whether it uses loads that leave nothing in the caches.
    pub non_temporal: bool,
    /// Whether the threads are one pool, which all the processes of the machine share.
    pub shared_workers: bool,
    /// Whether an engine does the work in the memory cycles that the cores leave idle, and takes no core.
    pub hardware_sweep: bool,
}

impl Default for SweepSettings {
    fn default() -> Self {
        Self { workers: 1, non_temporal: false, shared_workers: false, hardware_sweep: false }
    }
}

impl SweepSettings {
    /// Checks the ranges.
    pub fn validate(&self) -> Result<(), SettingError> {
        SettingError::check("workers", self.workers, 1..=64)
    }
}
