//! What the cost model is told.

use crate::{Frame, PhysAddr, Routine};

/// Receives everything that costs time on a modelled core.
pub trait Observer: Send + Sync {
    /// Accounts for `events`, which the current task caused, in order.
    fn observe(&self, events: &[Event]);

    /// The bus transactions so far, if it models a bus.
    fn bus_transactions(&self) -> Option<u64> {
        None
    }

    /// Whether it wants only a count of instructions for now. Once that is false, it stays so.
    fn is_fast_forwarding(&self) -> bool {
        false
    }

    /// Makes it want every event from now on.
    fn stop_fast_forwarding(&self) {}
}

/// Something that costs time. Addresses are physical, and no access crosses a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A hart ran a straight line of instructions.
    Execute {
        /// Where the line starts.
        addr: PhysAddr,
        /// Its size.
        bytes: u16,
        /// How many instructions it has.
        instructions: u16,
    },
    /// Data or a capability was read.
    Load {
        /// The first byte.
        addr: PhysAddr,
        /// How many bytes.
        len: u16,
    },
    /// Data or a capability was written.
    Store {
        /// The first byte.
        addr: PhysAddr,
        /// How many bytes.
        len: u16,
    },
    /// A hardware assist read a word of a table.
    Lookup {
        /// The word.
        addr: PhysAddr,
        /// The kind of assist.
        by: Lookup,
    },
    /// A sweep read all the tags of a frame, without its data.
    SweepTags {
        /// The frame.
        frame: Frame,
        /// How the sweep uses the caches.
        mode: SweepMode,
    },
    /// A sweep loaded a tagged capability and tested it.
    SweepLoad {
        /// The granule.
        addr: PhysAddr,
        /// How the sweep uses the caches.
        mode: SweepMode,
    },
    /// A sweep cleared a tag.
    SweepStore {
        /// The granule.
        addr: PhysAddr,
        /// How the sweep uses the caches.
        mode: SweepMode,
    },
    /// A sweep cleared all the tags of a frame without reading it, a line at a time, as `CClearTags` does.
    SweepStrip {
        /// The frame.
        frame: Frame,
        /// How the sweep uses the caches.
        mode: SweepMode,
    },
    /// Host code stood in for guest instructions, whose memory accesses are reported apart.
    Work {
        /// How many instructions it stood in for.
        instructions: u32,
    },
    /// The same, for a routine whose length is a setting.
    Routine {
        /// Which.
        routine: Routine,
        /// How often it ran.
        times: u32,
    },
    /// A hart ran without reporting its accesses, because the cost model was fast-forwarding.
    FastForwarded {
        /// For how many instructions.
        instructions: u64,
    },
    /// Software fenced after writing a table, which empties the buffer of [`Lookup::Buffered`].
    Fence,
    /// A hart trapped to the kernel and came back.
    Trap,
    /// The same, and the kernel found a frame for the page.
    PageFault,
    /// The kernel took frames away from an address space.
    Unmap {
        /// How many.
        pages: u32,
    },
    /// A hart made a system call and came back.
    Syscall,
    /// The tags of every modified cache line were written back, for a sweep in [`SweepMode::StaleTags`].
    WriteBackTags,
    /// Capability-dirty bits were cleared. In page-table entries, that takes a [`Shootdown`](Self::Shootdown).
    DirtyBitsCleared {
        /// Whether such a shootdown empties the TLBs.
        everything: bool,
    },
    /// The kernel suspended a process's threads for a revoker.
    StopProcess,
    /// Other cores were interrupted, and answered.
    Interrupt {
        /// How many harts run on them.
        harts: u16,
    },
    /// Translations were removed from every TLB of an address space.
    Shootdown {
        /// How many harts have such a TLB.
        harts: u16,
        /// Whether the TLBs were emptied, and not just relieved of a few pages.
        everything: bool,
    },
}

/// A hardware assist that reads a table in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lookup {
    /// A load filter, whose bitmap read sits in the pipeline of a capability load.
    Filter,
    /// A check on every access, with a small buffer of table words in front of the cache.
    Buffered,
    /// A check on every access, of data that travels with the accessed cache line as its tags do.
    WithLine,
}

/// How a sweep uses the memory system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SweepMode {
    /// Software, with ordinary loads.
    #[default]
    Cached,
    /// Software, with loads that leave nothing in the caches.
    NonTemporal,
    /// Software that takes the tags from memory, however stale, and loads only the tagged granules. That is safe
    /// behind a load barrier, if the tags were [written back](Event::WriteBackTags) once it was up.
    StaleTags,
    /// A hardware engine, in the memory cycles that the program leaves idle.
    IdleCycles,
}
