//! Watching a process's heap and epochs, for the checker and for embedders.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use capsweep_alloc_shim::{Allocation, Batch, Freed};
use capsweep_cap::Capability;
use capsweep_emu::Trap;
use capsweep_mmu::HartId;
use capsweep_revoke::{Block, Epoch, Invariant};

use crate::runtime::process::Process;

/// Is told what happens to one process. The `async` methods run where they may [stop](Process::stop) it.
#[async_trait]
pub trait Monitor: Send + Sync {
    /// The monitor for a child that has just been forked, with the world stopped.
    fn fork(self: Arc<Self>) -> Arc<dyn Monitor>;

    /// The monitor for a new image of its process.
    fn for_new_image(self: Arc<Self>) -> Arc<dyn Monitor> {
        self.fork()
    }

    /// The monitor for its process in a snapshot.
    fn twin(self: Arc<Self>) -> Arc<dyn Monitor> {
        self.fork()
    }

    /// The process has been made, and has no hart yet. This is the time to give its address space a guard or a witness.
    fn attach(self: Arc<Self>, _process: &Arc<Process>) {}

    /// Whether a block that has just been taken from the heap should be held back for [`inspect`](Self::inspect).
    fn wants_inspection(&self, _allocation: &Allocation) -> bool {
        false
    }

    /// Looks at the process while the guest has no capability to the new block yet.
    async fn inspect(&self, _process: &Arc<Process>, _allocation: &Allocation) {}

    /// A block is about to reach the guest.
    fn allocated(&self, _process: &Process, _by: HartId, _allocation: &Allocation) {}

    /// A good pointer is about to be freed. The heap is locked, and the strategy has not seen the block yet.
    fn freeing(&self, _process: &Process, _by: HartId, _pointer: Capability, _block: Block) {}

    /// `free` is about to return. Another thread may have allocated the block again already.
    fn freed(&self, _process: &Process, _by: HartId, _pointer: Capability, _freed: &Freed) {}

    /// A hart has met the load barrier, or a trap that becomes a signal.
    fn trapped(&self, _process: &Process, _pc: u64, _trap: Trap) {}

    /// `epoch` is about to open, and has to clear these unmapped ranges.
    async fn epoch_begins(&self, _process: &Arc<Process>, _epoch: Epoch, _unmapped: &[Range<u64>]) {}

    /// The strategy's first step has returned.
    async fn epoch_opened(&self, _process: &Arc<Process>, _epoch: Epoch) {}

    /// The epoch has closed. `released` and the unmapped ranges have not been made available yet.
    async fn epoch_closed(&self, _process: &Arc<Process>, _epoch: Epoch, _released: &[Batch]) {}
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{invariant}: {detail}")]
#[non_exhaustive]
pub struct Violation {
    /// The promise.
    pub invariant: Invariant,
    /// The object, where the capability is, and the epoch.
    pub detail: String,
}

impl Violation {
    /// A violation of `invariant`.
    pub fn new(invariant: Invariant, detail: impl Into<String>) -> Self {
        Self { invariant, detail: detail.into() }
    }
}
