//! What the shim answers.

use capsweep_cap::Capability;
use capsweep_mmu::MemoryFault;
use capsweep_revoke::{Block, Disposal, Epoch};

/// A block that `malloc` hands out.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Allocation {
    /// What the guest gets.
    pub capability: Capability,
    /// The size that was asked for. The bounds may be longer.
    pub size: u64,
    /// The block behind it.
    pub block: Block,
    /// How many bytes at the end of the block belong to the heap policy.
    pub trailer: u64,
    /// An epoch that the caller should now [request](capsweep_revoke::Revoker::request).
    pub wanted_epoch: Option<Epoch>,
}

/// Why there is no block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Both quarantine buffers are full. Try again when the revoker has [caught up](capsweep_revoke::Revoker::catch_up).
    RevokerIsBehind,
    /// Try again when this epoch is complete, which releases what is held back.
    NeedsEpoch(Epoch),
    /// There is no memory, and no epoch would find any.
    OutOfMemory,
}

/// A block that `free` took back.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Freed {
    /// The block.
    pub block: Block,
    /// What became of it.
    pub disposal: Disposal,
    /// The epoch counter once it was painted.
    pub epoch: Epoch,
    /// Why the strategy could not take it, in which case it is never used again.
    pub failure: Option<MemoryFault>,
}

/// Some blocks that have left quarantine.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Released {
    /// Their size.
    pub bytes: u64,
    /// Why the strategy could not release some others, which stay in quarantine for a later epoch.
    pub failure: Option<MemoryFault>,
}

/// What was wrong with a pointer given to `free` or `realloc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadFree {
    /// Its block has been freed already.
    #[error("double free")]
    Double,
    /// It points at a heap block but has no tag, as after a revocation.
    #[error("double free, of a pointer that has been revoked")]
    Revoked,
    /// It has no tag.
    #[error("free of an untagged pointer")]
    Untagged,
    /// It is sealed.
    #[error("free of a sealed pointer")]
    Sealed,
    /// It can neither load nor store. Sweeps pass over such a pointer, so it may be left from an earlier block.
    #[error("free of a pointer that has no permission to use its block")]
    Powerless,
    /// It points into a block, or its bounds have been narrowed.
    #[error("free of an interior or narrowed pointer")]
    Interior,
    /// It points to the stack, a global or a mapping.
    #[error("free of a pointer that is not from the heap (stack, global or mapping)")]
    NotHeap,
    /// It was given back to a pool, and is not the whole of a block that one has handed out.
    #[error("return to a pool of a block that it did not hand out")]
    NotFromPool,
    /// A compartment did not allocate it.
    #[error("free of a block that the compartment did not allocate")]
    Foreign,
}
