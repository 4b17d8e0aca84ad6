//! What revocation did and how long it took. Times are in the engine's ticks.

use std::ops::AddAssign;

/// Records of single epochs and spans stop here, so that a long run's memory stays bounded. The totals go on.
const MOST_RECORDS: usize = 1 << 17;

/// Counts of a sweep's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// Pages whose contents were read, including those read again.
    pub pages_swept: u64,
    /// Pages that were read again in the same epoch.
    pub pages_reswept: u64,
    /// Tagged capabilities that were judged.
    pub capabilities_tested: u64,
    /// Tags that were cleared.
    pub capabilities_revoked: u64,
    /// Capability loads that met the load barrier.
    pub load_faults: u64,
    /// Page-table entries that were changed.
    pub entry_updates: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.pages_swept += other.pages_swept;
        self.pages_reswept += other.pages_reswept;
        self.capabilities_tested += other.capabilities_tested;
        self.capabilities_revoked += other.capabilities_revoked;
        self.load_faults += other.load_faults;
        self.entry_updates += other.entry_updates;
    }
}

/// One completed epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EpochRecord {
    /// When it opened.
    pub start: u64,
    /// When it closed.
    pub end: u64,
    /// How long the world was stopped.
    pub stopped: u64,
    /// How long its steps ran beside the program.
    pub concurrent: u64,
    /// How long it took, after it closed, to release quarantine.
    pub release: u64,
    /// How long guest threads spent in load faults.
    pub fault_time: u64,
    /// Pages whose contents were read.
    pub pages_swept: u64,
    /// Bytes that left quarantine.
    pub bytes_released: u64,
}

/// A stretch of time, for timelines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// What happened.
    pub kind: SpanKind,
    /// When it began.
    pub start: u64,
    /// When it ended.
    pub end: u64,
}

/// What a [`Span`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpanKind {
    /// The world was stopped.
    Pause,
    /// A sweep went over the address space.
    Sweep,
    /// A guest thread handled a load fault.
    LoadFault,
    /// An allocation waited for the revoker.
    Stall,
}

/// The work of all the revokers of a machine.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Statistics {
    /// Completed epochs.
    pub completed: u64,
    /// The work of all epochs.
    pub tally: Tally,
    /// The first 131,072 epochs.
    pub epochs: Vec<EpochRecord>,
    /// The length of every pause.
    pub pauses: Vec<u64>,
    /// Allocations that waited.
    pub stalls: u64,
    /// How long they waited in all.
    pub stall_time: u64,
    /// The first 131,072 spans, if this was set to `Some` to ask for them.
    pub spans: Option<Vec<Span>>,
}

impl Statistics {
    pub(crate) fn record_epoch(&mut self, record: EpochRecord) {
        self.completed += 1;
        if self.epochs.len() < MOST_RECORDS {
            self.epochs.push(record);
        }
    }

    /// Counts a stretch of time.
    pub fn record_span(&mut self, kind: SpanKind, start: u64, end: u64) {
        match kind {
            SpanKind::Pause => self.pauses.push(end.saturating_sub(start)),
            SpanKind::Stall => {
                self.stalls += 1;
                self.stall_time += end.saturating_sub(start);
            }
            SpanKind::Sweep | SpanKind::LoadFault => {}
        }
        if let Some(spans) = self.spans.as_mut().filter(|spans| spans.len() < MOST_RECORDS) {
            spans.push(Span { kind, start, end });
        }
    }
}
