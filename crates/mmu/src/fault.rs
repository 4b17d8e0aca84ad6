//! Why an access or a mapping request fails.

use crate::Addr;

/// The kind of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load.
    Read,
    /// A store, or an atomic operation.
    Write,
    /// An instruction fetch.
    Execute,
}

/// An access that the MMU stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} at {addr}")]
pub struct MemoryFault {
    /// Why it was stopped.
    pub kind: FaultKind,
    /// What was attempted.
    pub access: Access,
    /// The first address that could not be reached.
    pub addr: Addr,
}

/// Why the MMU stopped an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// The page-table entry does not allow it. [`AddressSpace::resolve`](crate::AddressSpace::resolve) mends the
    /// entry, or gives the reason.
    #[error("page fault")]
    Page,
    /// A tagged capability was loaded from a page that is not in the hart's load generation.
    #[error("capability load page fault")]
    LoadBarrier,
    /// A tagged capability was stored to a page that cannot hold one.
    #[error("capability store to a page that cannot hold tags")]
    CapabilityStore,
    /// A tagged capability was stored to a page that Zcheripte has as clean.
    /// [`AddressSpace::admit_tags`](crate::AddressSpace::admit_tags) mends the entry.
    #[error("first capability store to a clean page")]
    FirstCapability,
    /// Another hart has the page to itself. [`Mmu::take_page`](crate::Mmu::take_page) ends that.
    #[error("page held by another hart")]
    Held,
    /// A capability access or an atomic operation was not aligned to its size.
    #[error("misaligned access")]
    Misaligned,
    /// A [`Guard`](crate::Guard) refused it.
    #[error("access to freed memory")]
    Refused,
    /// Nothing is mapped there.
    #[error("access to unmapped memory")]
    Unmapped,
    /// The mapping's protection forbids it.
    #[error("access that the mapping forbids")]
    Protected,
    /// The file behind the page ends before it, or the host cannot read or store it.
    #[error("access past the end of a mapped file, or to a page that its disk cannot supply")]
    LostPage,
    /// No physical memory is left to back the page.
    #[error("out of memory")]
    OutOfMemory,
    /// A debugger's [`Trigger`](crate::Trigger) is on the address.
    #[error("watchpoint")]
    Trigger,
}

impl FaultKind {
    #[cold]
    pub(crate) fn at(self, addr: Addr, access: Access) -> MemoryFault {
        MemoryFault { kind: self, access, addr }
    }
}

/// Why a change to an address space was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MapError {
    /// The range is empty, not made of whole pages, or beyond the address space.
    #[error("the range is not whole pages of the address space")]
    BadRange,
    /// Part of the range is not mapped.
    #[error("part of the range is not mapped")]
    Unmapped,
    /// The memory limit would be passed.
    #[error("the memory limit is reached")]
    OutOfMemory,
}

pub(crate) fn check_alignment(addr: Addr, size: u64, access: Access) -> Result<(), MemoryFault> {
    if addr.0.is_multiple_of(size) { Ok(()) } else { Err(FaultKind::Misaligned.at(addr, access)) }
}
