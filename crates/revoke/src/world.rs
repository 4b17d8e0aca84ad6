//! What a revoker needs from the OS.

use std::ops::Range;

use async_trait::async_trait;
use capsweep_cap::Capability;
use capsweep_mmu::{Addr, Mmu, Port};

use crate::Epoch;

/// A process, as its revoker sees it.
#[async_trait]
pub trait World: Send + Sync {
    /// The process's span, of which its epochs' are children.
    fn span(&self) -> &tracing::Span;

    /// Waits until no thread of the process runs. They go on when the result is dropped.
    async fn stop(&self) -> Box<dyn Roots>;

    /// The epoch is about to open. Returns the unmapped ranges that it has to clear, in address order: a capability
    /// that is based in one is dead even with VMEM.
    async fn begin_epoch(&self, epoch: Epoch, memory: &mut Port) -> Vec<Range<u64>>;

    /// The strategy's first step has returned.
    async fn epoch_opened(&self, epoch: Epoch);

    /// The epoch has closed. Releases what it has cleared, and returns how many bytes that was.
    async fn end_epoch(&self, epoch: Epoch, memory: &mut Port) -> u64;
}

/// A place outside memory where capabilities are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RootKind {
    /// The registers of every thread.
    Registers,
    /// The guest pointers that the OS keeps.
    Hoard,
    /// The saved state of compartment calls in progress.
    TrustedStacks,
}

impl RootKind {
    /// All of them.
    pub const ALL: &[Self] = &[Self::Registers, Self::Hoard, Self::TrustedStacks];
}

/// Where a sweep has found a capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// In the granule at this address.
    Memory(Addr),
    /// Outside memory.
    Root(RootKind),
}

/// A process whose threads are all stopped.
pub trait Roots: Send {
    /// Visits the capabilities of one kind.
    fn visit(&mut self, kind: RootKind, visit: &mut dyn FnMut(&mut Capability));

    /// Visits the MMU of every hart.
    fn visit_mmus(&mut self, visit: &mut dyn FnMut(&mut Mmu));
}

/// Looks at a process at the last moment at which its guest cannot know that an epoch has closed.
#[async_trait]
pub trait Auditor: Send + Sync {
    /// The strategy's last step has returned, and the counter has not moved yet. This may stop the world.
    async fn epoch_closing(&self);
}
