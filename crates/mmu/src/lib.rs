//! Tagged physical memory, Sv39 page tables, TLBs and shootdown.
//!
//! There are three ways into a guest's memory:
//!
//! - a hart has an [`Mmu`], which caches translations and reports faults;
//! - the OS owns the [`AddressSpace`], which maps pages and resolves those faults;
//! - revokers and allocators have a [`Port`], which ignores protection and tells the cost model what it touches.

mod address;
mod fault;
mod files;
mod free;
mod granule;
mod guard;
mod hart;
mod memory;
mod observer;
mod port;
mod presence;
mod pte;
mod ram;
mod regions;
mod routine;
mod shootdown;
mod space;
mod table;
mod targets {
    pub(crate) mod isav9;
    pub(crate) mod rvy;
    pub(crate) mod zcheri;
}
mod title;
mod titles;
mod tlb;
mod vector;
mod vouching;
mod witness;

mod sync {
    pub use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, fence};

    /// Waits politely for another thread, which the host may have preempted.
    pub fn back_off(attempts: &mut u32) {
        *attempts = attempts.saturating_add(1);
        if *attempts < 64 { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}

pub use address::{ADDRESS_LIMIT, Addr, Frame, GRANULE_SIZE, GRANULES_PER_PAGE, PAGE_SIZE, Page, PhysAddr};
pub use fault::{Access, FaultKind, MapError, MemoryFault};
pub use files::FileView;
pub use free::FreeRanges;
pub use guard::{Attempt, Guard, HartId, Hooks};
pub use hart::{Mmu, Neighbours, Reservation, Trigger};
pub use memory::{Claim, FrozenMemory, Memory, PagingCounts, PinnedFrame, TagMask};
pub use observer::{Event, Lookup, Observer, SweepMode};
pub use port::Port;
pub use pte::{Generation, LoadGate, Pte, has_dirty_bit, has_trapping_pages};
pub use ram::Word;
pub use regions::{Mapping, Protection, Region, Sharing};
pub use routine::Routine;
pub use space::{AddressSpace, Change, Contents, Journal, Verdict};
pub use table::PageEntry;
pub use witness::{Denial, Witness};
