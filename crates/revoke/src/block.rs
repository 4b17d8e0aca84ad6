//! Heap blocks: how one is laid out, and what can become of it.

use std::ops::Range;

use capsweep_mmu::{Addr, GRANULE_SIZE, MemoryFault};

/// A heap block with its padding. It starts at a granule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block {
    /// Its first byte.
    pub start: Addr,
    /// Its size in bytes.
    pub size: u64,
}

impl Block {
    /// The address after its last byte.
    pub fn end(self) -> Addr {
        self.start + self.size
    }

    /// Its addresses.
    pub fn range(self) -> Range<Addr> {
        self.start..self.end()
    }
}

/// How a heap policy pads, places and bounds a block. It can only add to what the program asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The least length of the capability's bounds.
    pub length: u64,
    /// Bytes at the very end of the block that belong to the policy. They lie outside the bounds, and are not cleared.
    pub trailer: u64,
    /// The block starts at a multiple of this, rounded up to a power of two.
    pub alignment: u64,
}

impl Layout {
    /// Bounds of `length` bytes, and nothing more.
    #[inline]
    pub const fn new(length: u64) -> Self {
        Self { length, trailer: 0, alignment: GRANULE_SIZE }
    }

    /// Keeps the last `bytes` of the block for the policy.
    #[must_use]
    pub const fn with_trailer(self, bytes: u64) -> Self {
        Self { trailer: bytes, ..self }
    }

    /// Places the block at a multiple of `alignment`. With the size of a page, no two blocks share one.
    #[must_use]
    pub const fn aligned(self, alignment: u64) -> Self {
        Self { alignment, ..self }
    }
}

/// What becomes of a freed block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disposal {
    /// It may be allocated again at once.
    Reuse,
    /// It may be allocated again at once, but only as this very block, so its trailer stays a trailer. Before its
    /// memory is cut differently, its whole slab waits in quarantine as one block.
    ReuseWhole,
    /// It waits for an epoch. Its pages may be given back to the OS meanwhile.
    Quarantine,
    /// It waits for an epoch, and keeps what the strategy wrote into it.
    QuarantineIntact,
    /// It is never allocated again. Its pages are unmapped once all their blocks are retired.
    Retire,
}

impl Disposal {
    /// Whether the block waits for an epoch.
    pub const fn is_quarantine(self) -> bool {
        matches!(self, Self::Quarantine | Self::QuarantineIntact)
    }
}

/// Why a strategy cannot take another allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortage {
    /// An epoch would end it, so the allocation waits for one.
    UntilNextEpoch,
    /// Nothing would, so `malloc` fails.
    Lasting,
}

impl From<MemoryFault> for Shortage {
    fn from(_: MemoryFault) -> Self {
        Self::Lasting
    }
}
