//! Measuring what a machine does, in units that do not depend on where it yields.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use capsweep_alloc_shim::Batch;
use capsweep_mmu::{Event, Observer};
use capsweep_os::{Monitor, Process, System};
use capsweep_revoke::{Epoch, async_trait};

/// Counts for all the processes of one machine.
#[derive(Default)]
pub(crate) struct Probe {
    system: OnceLock<Weak<System>>,
    events: AtomicU64,
    effects: AtomicU64,
    traps: AtomicU64,
}

/// The counts at one moment.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    pub instructions: u64,
    /// System calls, traps, pages swept, tags cleared, shootdowns, and the steps of epochs. Replay files store this
    /// count, so what belongs to it is a part of their format.
    pub events: u64,
    /// Everything but the fetching of instructions: those events, each memory access, and the host's work.
    pub effects: u64,
    pub traps: u64,
}

impl Probe {
    pub(crate) fn read(&self) -> Reading {
        Reading {
            instructions: self.system().map_or(0, |system| system.instructions()),
            events: self.events.load(Relaxed),
            effects: self.effects.load(Relaxed),
            traps: self.traps.load(Relaxed),
        }
    }

    pub(super) fn system(&self) -> Option<Arc<System>> {
        self.system.get()?.upgrade()
    }

    fn count_event(&self) {
        self.events.fetch_add(1, Relaxed);
        self.effects.fetch_add(1, Relaxed);
    }
}

impl Observer for Probe {
    fn observe(&self, events: &[Event]) {
        for event in events {
            match event {
                Event::Execute { .. } => {}
                Event::Trap => {
                    self.traps.fetch_add(1, Relaxed);
                    self.count_event();
                }
                Event::Syscall
                | Event::PageFault
                | Event::SweepTags { .. }
                | Event::SweepStore { .. }
                | Event::SweepStrip { .. }
                | Event::Shootdown { .. }
                | Event::DirtyBitsCleared { .. } => self.count_event(),
                _ => _ = self.effects.fetch_add(1, Relaxed),
            }
        }
    }
}

#[async_trait]
impl Monitor for Probe {
    fn fork(self: Arc<Self>) -> Arc<dyn Monitor> {
        self
    }

    fn attach(self: Arc<Self>, process: &Arc<Process>) {
        self.system.get_or_init(|| Arc::downgrade(process.system()));
    }

    async fn epoch_begins(&self, _process: &Arc<Process>, _epoch: Epoch, _unmapped: &[Range<u64>]) {
        self.count_event();
    }

    async fn epoch_opened(&self, _process: &Arc<Process>, _epoch: Epoch) {
        self.count_event();
    }

    async fn epoch_closed(&self, _process: &Arc<Process>, _epoch: Epoch, _released: &[Batch]) {
        self.count_event();
    }
}
