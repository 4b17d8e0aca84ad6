//! Telling an embedder what happens while a guest runs.

use std::ops::Range;
use std::sync::Arc;

use capsweep_alloc_shim::{Allocation, Batch, Freed};
use capsweep_mmu::{FaultKind, HartId};
use capsweep_os::{Monitor, Process};
use capsweep_revoke::{Epoch, async_trait};

use crate::{Capability, Trap};

/// Something that happened in a guest. See [`MachineBuilder::observe`](crate::MachineBuilder::observe).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// `malloc` or one of its family returns this pointer.
    Allocated(Capability),
    /// This pointer has been freed.
    Freed(Capability),
    /// An epoch begins. The first is number 1.
    EpochBegan(u64),
    /// An epoch has ended.
    #[non_exhaustive]
    EpochEnded {
        /// Its number.
        number: u64,
        /// How much leaves quarantine.
        bytes_released: u64,
    },
    /// A capability load has met the load barrier, and will be tried again.
    #[non_exhaustive]
    LoadFault {
        /// The instruction.
        pc: u64,
        /// What it loads.
        address: u64,
    },
    /// An instruction has faulted. The guest gets a signal, which it may handle.
    #[non_exhaustive]
    Fault {
        /// The instruction.
        pc: u64,
        /// The exception.
        trap: Trap,
    },
}

pub(crate) struct Relay<F> {
    pub tell: F,
    pub follows_forks: bool,
}

#[async_trait]
impl<F: Fn(Event) + Send + Sync + 'static> Monitor for Relay<F> {
    fn fork(self: Arc<Self>) -> Arc<dyn Monitor> {
        if self.follows_forks { self } else { Arc::new(Relay { tell: drop::<Event>, follows_forks: true }) }
    }

    fn allocated(&self, _process: &Process, _by: HartId, allocation: &Allocation) {
        (self.tell)(Event::Allocated(allocation.capability));
    }

    fn freed(&self, _process: &Process, _by: HartId, pointer: Capability, _freed: &Freed) {
        (self.tell)(Event::Freed(pointer));
    }

    fn trapped(&self, _process: &Process, pc: u64, trap: Trap) {
        (self.tell)(match trap {
            Trap::Memory(fault) if fault.kind == FaultKind::LoadBarrier => {
                Event::LoadFault { pc, address: fault.addr.0 }
            }
            trap => Event::Fault { pc, trap },
        });
    }

    async fn epoch_begins(&self, _process: &Arc<Process>, epoch: Epoch, _unmapped: &[Range<u64>]) {
        (self.tell)(Event::EpochBegan(epoch.pass()));
    }

    async fn epoch_closed(&self, _process: &Arc<Process>, epoch: Epoch, released: &[Batch]) {
        (self.tell)(Event::EpochEnded {
            number: epoch.pass(),
            bytes_released: released.iter().map(Batch::bytes).sum(),
        });
    }
}
