//! What a thread of a scenario can do.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident, $count:literal, $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $name(pub u8);

        impl $name {
            /// How many there are. Larger numbers wrap.
            pub const COUNT: u8 = $count;

            pub(crate) fn index(self) -> u8 {
                self.0 % Self::COUNT
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.index())
            }
        }
    )*};
}

indices! {
    /// A pointer variable of a thread. `p0` is register `cs2`, `p1` is `cs3`, and so on.
    Pointer, 6, "p";
    /// A shared word that owns a heap object. Objects are swapped in and out atomically, so none is freed twice.
    Owner, 8, "owner";
    /// A shared word that owns a mapping in the same way.
    Map, 3, "map";
    /// A fixed part of an [`Arena`], from 16 bytes to 72 KiB. Some cross a word or a page of the bitmap.
    Plot, 8, "plot";
}

/// Memory that the scenario allocates by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Arena {
    /// A mapping whose allocator paints the bitmap and calls `cheri_revoke`, as CheriBSD's does.
    Painted,
    /// A mapping whose allocator calls `capsweep_pool_hand_out` and `capsweep_pool_take_back`.
    Pool,
    /// The same in a block from `malloc`, which most strategies refuse.
    Nested,
}

impl Arena {
    pub(crate) const ALL: [Self; 3] = [Self::Painted, Self::Pool, Self::Nested];
}

/// A granule of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Place {
    /// In one of three pages of global data, and which of its granules.
    Global(u8, u8),
    /// One of eight slots on the thread's stack.
    Stack(u8),
    /// This many granules on from where a pointer points.
    Through(Pointer, u8),
    /// A granule of a mapping.
    Mapped(Map, u8),
    /// In the owner's object, from its first granule at 0 to its last at 255.
    Inside(Owner, u8),
    /// In a page of a sparse mapping of 2 GiB, and which of its granules.
    Far(u32, u8),
    /// Where [`Step::AllocateCrowd`] or [`Step::MapCrowd`] leaves a pointer to this member.
    Crowd(u16),
}

impl Place {
    pub(crate) const GLOBAL_PAGES: u8 = 3;
    pub(crate) const STACK_SLOTS: u8 = 8;
    pub(crate) const FAR_PAGES: u32 = 1 << 19;
    pub(crate) const CROWD_MEMBERS: u16 = 2048;
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Global(page, granule) => write!(f, "global{}[{granule}]", page % Self::GLOBAL_PAGES),
            Self::Stack(slot) => write!(f, "stack[{}]", slot % Self::STACK_SLOTS),
            Self::Through(pointer, granule) => write!(f, "{pointer}[{granule}]"),
            Self::Mapped(map, granule) => write!(f, "{map}[{granule}]"),
            Self::Inside(owner, part) => write!(f, "{owner}[{part}/255 of the way]"),
            Self::Far(page, granule) => write!(f, "far{}[{granule}]", page % Self::FAR_PAGES),
            Self::Crowd(member) => write!(f, "crowd[{}]", member % Self::CROWD_MEMBERS),
        }
    }
}

/// Somewhere that the OS keeps a guest's pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hoard {
    /// The thread's alternate signal stack.
    SignalStack,
    /// The `udata` of a user event in a kqueue.
    Kevent,
    /// The value that a timer's signal delivers.
    Timer,
    /// The buffer of an asynchronous read, and the value that its completion delivers to the kqueue.
    Aio,
}

/// The protection of a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rights {
    /// No access.
    None,
    /// Loads only.
    Read,
    /// Loads and stores.
    ReadWrite,
}

/// What a call of `cheri_revoke` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pass {
    /// Opens an epoch and leaves it open.
    Open,
    /// Opens an epoch and has it swept in the background.
    Async,
    /// Finishes the open epoch, or runs a whole one.
    Last,
}

/// What a compartment does with the pointer that it is called with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Callee {
    /// Exchanges it for the one in its own global.
    Swap,
    /// Sleeps, and returns it.
    Sleep,
    /// Drains quarantine, and returns it.
    Flush,
    /// Returns a block that it has allocated and freed instead.
    Dangle,
    /// Drains quarantine, and faults.
    Fault,
    /// Calls itself to drain quarantine, and returns it.
    Nest,
}

impl Callee {
    pub(crate) const ALL: [Self; 6] = [Self::Swap, Self::Sleep, Self::Flush, Self::Dangle, Self::Fault, Self::Nest];
}

/// One action of a thread.
///
/// Every step is legal in every state, so any of them can be removed. An instruction that faults, through a revoked
/// pointer or on a protected page, is skipped by the scenario's signal handler.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Step {
    /// Allocates this many bytes, points at them and gives them to the owner, whose previous object is freed.
    Allocate(Pointer, Owner, u32),
    /// The same, aligned to two to the power of the last number. That reaches far into the heap at little cost.
    AllocateAligned(Pointer, Owner, u32, u8),
    /// The same, by reallocating the owner's object.
    Reallocate(Pointer, Owner, u32),
    /// Frees the owner's object.
    Free(Owner),
    /// Allocates and frees a block several times, to use up labels and fill quarantine: the count, then the size.
    Churn(u16, u32),
    /// Allocates the first so many of a crowd of 2,048 objects, with this size, and frees those that they replace.
    AllocateCrowd(u16, u32),
    /// Frees members of the crowd: the first, how many, and the distance from each to the next.
    FreeCrowd(u16, u16, u8),
    /// Hands out a plot and points at it. If the plot is in use, it is taken back first, which may need an epoch.
    HandOut(Pointer, Arena, Plot),
    /// Takes a plot back.
    TakeBack(Arena, Plot),
    /// Points at the owner's object.
    Borrow(Pointer, Owner),
    /// Copies the second pointer to the first.
    Copy(Pointer, Pointer),
    /// Sets a pointer to null.
    Forget(Pointer),
    /// Moves a pointer by some bytes, perhaps out of its bounds.
    Offset(Pointer, i32),
    /// Bounds a pointer to this many bytes from where it points.
    Narrow(Pointer, u8),
    /// Bounds a pointer to one of its granules, from the first at 0 to the last at 255.
    Slice(Pointer, u8),
    /// Keeps only these of a pointer's eight lowest permissions.
    Restrict(Pointer, u8),
    /// Seals a pointer with an object type.
    Seal(Pointer),
    /// Seals a pointer as a sentry.
    SealEntry(Pointer),
    /// Undoes [`Seal`](Self::Seal).
    Unseal(Pointer),
    /// Stores a pointer.
    Store(Place, Pointer),
    /// Stores a pointer many times from a place on: how often, and how many granules apart.
    Spread(Place, Pointer, u16, u16),
    /// Loads a pointer.
    Load(Pointer, Place),
    /// Swaps a pointer with memory atomically.
    Swap(Pointer, Place),
    /// Writes data over one byte of a granule.
    Scribble(Place, u8),
    /// Reads a byte through a pointer.
    Use(Pointer),
    /// A child process gives a pointer to `free`, which must abort it unless that is the whole of a live object.
    TryFree(Pointer),
    /// Maps a page for the slot, and unmaps its previous one.
    Map(Map),
    /// The same with this many pages.
    MapPages(Map, u16),
    /// Maps a page for each of the first so many of a second crowd, and unmaps those that they replace.
    MapCrowd(u16),
    /// Unmaps members of that crowd: the first, how many, and the distance from each to the next.
    UnmapCrowd(u16, u16, u8),
    /// Unmaps the slot's pages.
    Unmap(Map),
    /// Changes the protection of the slot's pages.
    Protect(Map, Rights),
    /// Points at the slot's pages, without the right to unmap them.
    BorrowMap(Pointer, Map),
    /// Hands a pointer to the OS.
    Keep(Hoard, Pointer),
    /// Asks the OS for a pointer back.
    Fetch(Pointer, Hoard),
    /// Sleeps for this many nanoseconds.
    Sleep(u16),
    /// Blocks reading a byte from a pipe through a pointer. The first thread skips this: it is the one that ends the
    /// wait, by closing the pipe.
    Receive(Pointer),
    /// Writes a byte to that pipe.
    Send,
    /// Forces quarantine to drain.
    Flush,
    /// Calls `cheri_revoke`.
    Revoke(Pass),
    /// Calls a compartment with the second pointer, and keeps its result in the first. Meanwhile the thread's pointers
    /// are on its trusted stack.
    Enter(Pointer, Callee, Pointer),
    /// Starts a thread, which begins with copies of this one's pointers and ends after these steps.
    Spawn(Vec<Step>),
    /// Forks a process, which exits after these steps.
    Fork(Vec<Step>),
    /// Takes these steps so many times.
    Repeat(u16, Vec<Step>),
}

impl Step {
    /// The steps that this one contains.
    pub(crate) fn body(&self) -> Option<&Vec<Step>> {
        match self {
            Self::Spawn(steps) | Self::Fork(steps) | Self::Repeat(_, steps) => Some(steps),
            _ => None,
        }
    }

    /// The place that it names.
    pub(crate) fn place(&self) -> Option<Place> {
        match *self {
            Self::Store(place, _) | Self::Spread(place, ..) | Self::Scribble(place, _) => Some(place),
            Self::Load(_, place) | Self::Swap(_, place) => Some(place),
            _ => None,
        }
    }

    /// The numbers that say how much it does, which shrinking and mutation change: a count, and a size in bytes.
    pub(crate) fn amounts(&mut self) -> (Option<&mut u16>, Option<&mut u32>) {
        match self {
            Self::Allocate(.., size) | Self::Reallocate(.., size) | Self::AllocateAligned(.., size, _) => {
                (None, Some(size))
            }
            Self::Churn(count, size) | Self::AllocateCrowd(count, size) => (Some(count), Some(size)),
            Self::FreeCrowd(_, count, _) | Self::UnmapCrowd(_, count, _) | Self::Spread(.., count, _) => {
                (Some(count), None)
            }
            Self::MapPages(_, count) | Self::MapCrowd(count) | Self::Repeat(count, _) => (Some(count), None),
            _ => (None, None),
        }
    }

    pub(crate) fn without_body(&self) -> Self {
        let mut step = self.clone();
        step.body_mut().map(std::mem::take);
        step
    }

    pub(crate) fn body_mut(&mut self) -> Option<&mut Vec<Step>> {
        match self {
            Self::Spawn(steps) | Self::Fork(steps) | Self::Repeat(_, steps) => Some(steps),
            _ => None,
        }
    }
}

/// One line of C-like text, without the step's body.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allocate(p, owner, size) => write!(f, "{p} = malloc({size}); free(swap({owner}, {p}))"),
            Self::AllocateAligned(p, owner, size, power) => {
                write!(f, "{p} = aligned_alloc(1 << {}, {size}); free(swap({owner}, {p}))", power % 64)
            }
            Self::AllocateCrowd(count, size) => write!(f, "crowd[0..{count}] = malloc({size}) each"),
            Self::FreeCrowd(first, 1, _) => write!(f, "free(crowd[{first}])"),
            Self::FreeCrowd(first, count, stride) => write!(f, "free {count} from crowd[{first}] on, {stride} apart"),
            Self::HandOut(p, arena, plot) => write!(f, "{p} = hand_out({arena:?}, {plot})"),
            Self::TakeBack(arena, plot) => write!(f, "take_back({arena:?}, {plot})"),
            Self::Slice(p, part) => write!(f, "{p} = the granule {part}/255 of the way through {p}"),
            Self::Spread(place, p, count, stride) => {
                write!(f, "store {p} {count} times from {place} on, {stride} apart")
            }
            Self::MapPages(map, pages) => write!(f, "munmap(swap({map}, mmap({pages} pages)))"),
            Self::MapCrowd(count) => write!(f, "crowd[0..{count}] = mmap() each"),
            Self::UnmapCrowd(first, count, stride) => write!(f, "unmap {count} from crowd[{first}] on, {stride} apart"),
            Self::Repeat(count, _) => write!(f, "{count} times"),
            Self::Reallocate(p, owner, size) => write!(f, "{p} = {owner} = realloc({owner}, {size})"),
            Self::Free(owner) => write!(f, "free({owner})"),
            Self::Churn(count, size) => write!(f, "{count} times: free(malloc({size}))"),
            Self::Borrow(p, owner) => write!(f, "{p} = {owner}"),
            Self::Copy(to, from) => write!(f, "{to} = {from}"),
            Self::Forget(p) => write!(f, "{p} = NULL"),
            Self::Offset(p, bytes) => write!(f, "{p} += {bytes}"),
            Self::Narrow(p, bytes) => write!(f, "{p} = bounds_set({p}, {bytes})"),
            Self::Restrict(p, mask) => write!(f, "{p} = perms_and({p}, {mask:#x})"),
            Self::Seal(p) => write!(f, "{p} = seal({p})"),
            Self::SealEntry(p) => write!(f, "{p} = sentry_create({p})"),
            Self::Unseal(p) => write!(f, "{p} = unseal({p})"),
            Self::Store(place, p) => write!(f, "{place} = {p}"),
            Self::Load(p, place) => write!(f, "{p} = {place}"),
            Self::Swap(p, place) => write!(f, "{p} = swap({place}, {p})"),
            Self::Scribble(place, byte) => write!(f, "overwrite byte {} of {place}", byte % 16),
            Self::Use(p) => write!(f, "read *{p}"),
            Self::TryFree(p) => write!(f, "in a child process, free({p})"),
            Self::Map(map) => write!(f, "munmap(swap({map}, mmap()))"),
            Self::Unmap(map) => write!(f, "munmap({map})"),
            Self::Protect(map, rights) => write!(f, "mprotect({map}, {rights:?})"),
            Self::BorrowMap(p, map) => write!(f, "{p} = {map}"),
            Self::Keep(hoard, p) => write!(f, "give {p} to the OS ({hoard:?})"),
            Self::Fetch(p, hoard) => write!(f, "get {p} from the OS ({hoard:?})"),
            Self::Sleep(nanoseconds) => write!(f, "nanosleep({nanoseconds})"),
            Self::Receive(p) => write!(f, "read(pipe, {p}, 1)"),
            Self::Send => write!(f, "write(pipe, 1)"),
            Self::Flush => write!(f, "flush quarantine"),
            Self::Revoke(pass) => write!(f, "cheri_revoke({pass:?})"),
            Self::Enter(to, callee, p) => write!(f, "{to} = compartment_call({callee:?}, {p})"),
            Self::Spawn(_) => write!(f, "start a thread"),
            Self::Fork(_) => write!(f, "fork"),
        }
    }
}
