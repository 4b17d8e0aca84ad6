//! `malloc` and `free`, between the heap and a strategy.

use std::sync::Arc;

use capsweep_cap::{Capability, Format, Perms};
use capsweep_mmu::{Addr, Event, MemoryFault, Port};
use capsweep_revoke::{Block, Demand, Disposal, Epoch, Revoker, Shortage, layout};
use parking_lot::Mutex;

use crate::extents::Taken;
use crate::heap::{Found, Heap, State, return_pages};
use crate::quarantine::Quarantine;
use crate::{Batch, Policy, Request};

/// Instructions that the cost model charges for the fast paths of an allocator, and for its quarantine list.
const WORK_TO_ALLOCATE: u32 = 40;
const WORK_TO_FREE: u32 = 35;
const WORK_TO_QUARANTINE: u32 = 25;
/// Releasing takes the heap's lock for this many blocks at a time, so that `malloc` never waits long.
const RELEASE_CHUNK: usize = 128;

/// A block that `malloc` hands out.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Allocation {
    /// What the guest gets.
    pub capability: Capability,
    /// The block behind it.
    pub block: Block,
    /// An epoch that the caller should now [request](Revoker::request).
    pub wanted_epoch: Option<Epoch>,
}

/// Why there is no block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Both quarantine buffers are full. Try again when the revoker has [caught up](Revoker::catch_up).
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
    /// It points into a block, or its bounds have been narrowed.
    #[error("free of an interior or narrowed pointer")]
    Interior,
    /// It points to the stack, a global or a mapping.
    #[error("free of a pointer that is not from the heap (stack, global or mapping)")]
    NotHeap,
    /// A compartment did not allocate it.
    #[error("free of a block that the compartment did not allocate")]
    Foreign,
}

/// What a heap has been through. Sizes include padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapStatistics {
    /// Blocks handed out.
    pub allocations: u64,
    /// Blocks taken back.
    pub frees: u64,
    /// Their size.
    pub bytes_freed: u64,
    /// Bytes that are live now.
    pub allocated: u64,
    /// Bytes in quarantine now.
    pub quarantined: u64,
    /// The most bytes that were live at once.
    pub peak_allocated: u64,
    /// The most bytes that were in quarantine at once.
    pub peak_quarantine: u64,
}

impl HeapStatistics {
    /// Two heaps together: amounts are added, and each peak is the larger.
    #[must_use]
    pub fn merged(self, other: Self) -> Self {
        Self {
            allocations: self.allocations + other.allocations,
            frees: self.frees + other.frees,
            bytes_freed: self.bytes_freed + other.bytes_freed,
            allocated: self.allocated + other.allocated,
            quarantined: self.quarantined + other.quarantined,
            peak_allocated: self.peak_allocated.max(other.peak_allocated),
            peak_quarantine: self.peak_quarantine.max(other.peak_quarantine),
        }
    }
}

#[derive(Clone)]
struct Books {
    heap: Heap,
    quarantine: Quarantine,
    statistics: HeapStatistics,
}

/// A process's allocator. Its methods must not be called from inside an MMU section.
pub struct Shim {
    books: Mutex<Books>,
    policy: Policy,
    revoker: Arc<Revoker>,
    format: Format,
    /// What every block's capability is narrowed from.
    root: Capability,
}

impl Shim {
    /// An empty heap in the revoker's address space.
    pub fn new(policy: Policy, revoker: Arc<Revoker>) -> Self {
        let heap = Heap::new(policy.heap_limit);
        let books = Books { heap, quarantine: Quarantine::default(), statistics: HeapStatistics::default() };
        let root = Capability::root(revoker.space().target()).and_perms(Perms::DATA);
        Self { books: Mutex::new(books), policy, root, format: revoker.profile().format(), revoker }
    }

    /// The heap of a child process, whose revoker was forked at the same moment. Its counts start from zero.
    pub fn fork(&self, revoker: Arc<Revoker>) -> Self {
        let mut books = self.books.lock().clone();
        books.quarantine.restart();
        books.statistics = HeapStatistics { allocations: 0, frees: 0, bytes_freed: 0, ..books.statistics };
        Self { books: Mutex::new(books), revoker, ..*self }
    }

    /// Its settings.
    #[inline]
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Its counts so far.
    pub fn statistics(&self) -> HeapStatistics {
        let books = self.books.lock();
        HeapStatistics { quarantined: books.quarantine.bytes(), ..books.statistics }
    }

    /// Allocates a block. Its bounds are exact where they can be.
    #[inline]
    pub fn allocate(&self, request: Request, memory: &mut Port) -> Result<Allocation, Refusal> {
        let shape = request.shape().ok_or(Refusal::OutOfMemory)?;
        let strategy = self.revoker.strategy();
        let books = &mut *self.books.lock();

        let heap_size = books.statistics.allocated + books.quarantine.resident();
        let is_full = self.policy.is_exceeded(books.quarantine.waiting(), heap_size);
        let starts_epoch = match strategy.demand(if is_full { Demand::StartOrWait } else { Demand::None }) {
            Demand::None => false,
            Demand::StartOrWait if self.revoker.is_busy() => return Err(Refusal::RevokerIsBehind),
            _ => !self.revoker.is_busy(),
        };

        let next_epoch = || self.revoker.epoch().cleared_at();
        let Some(taken @ Taken { block, .. }) = books.heap.allocate(shape, memory.space()) else {
            let held_back = books.quarantine.bytes() > 0;
            return Err(if held_back { Refusal::NeedsEpoch(next_epoch()) } else { Refusal::OutOfMemory });
        };
        let label = self.prepare(taken, request, memory).map_err(|shortage| {
            if let Some(found) = books.heap.find(block.start) {
                books.heap.release(found, memory);
            }
            if shortage == Shortage::UntilNextEpoch { Refusal::NeedsEpoch(next_epoch()) } else { Refusal::OutOfMemory }
        })?;
        charge(block, WORK_TO_ALLOCATE, memory);

        let statistics = &mut books.statistics;
        statistics.allocations += 1;
        statistics.allocated += block.size;
        statistics.peak_allocated = statistics.peak_allocated.max(statistics.allocated);
        let wanted_epoch = starts_epoch.then(|| {
            books.quarantine.swap_buffers();
            next_epoch()
        });
        Ok(Allocation { capability: self.capability(block, shape.length, label), block, wanted_epoch })
    }

    /// Makes a block ready for its new owner, and gives its label.
    #[inline]
    fn prepare(&self, taken: Taken, request: Request, memory: &mut Port) -> Result<u32, Shortage> {
        let Taken { block, was_used } = taken;
        let strategy = self.revoker.strategy();
        if was_used && request.is_zeroed {
            memory.fill(block.start, block.size, 0)?;
        } else if was_used && self.policy.clear_on_reuse {
            strategy.clear(block, memory)?;
        }
        strategy.on_allocate(block, memory)
    }

    #[inline]
    fn capability(&self, block: Block, length: u64, label: u32) -> Capability {
        let bounded = self.root.with_address(block.start.0).with_exact_bounds(length);
        if label == 0 { bounded } else { self.format.with_label(bounded, label) }
    }

    /// A pointer to `size` bytes of the block that `pointer` is the whole of, if a large block has the room. It has
    /// no permission that `pointer` lacks.
    pub fn grow_in_place(&self, pointer: Capability, size: u64, memory: &mut Port) -> Option<Capability> {
        let shape = Request::new(size).shape()?;
        let heap = &mut self.books.lock().heap;
        let found = self.identify(heap, pointer, memory).ok()?;
        heap.lengthen(found, shape).then(|| {
            charge(found.block, WORK_TO_ALLOCATE, memory);
            self.capability(found.block, shape.length, self.format.label(pointer)).and_perms(pointer.perms())
        })
    }

    /// The length of the live allocation that `pointer` is the whole of.
    pub fn usable_size(&self, pointer: Capability, memory: &mut Port) -> Result<u64, BadFree> {
        self.identify(&self.books.lock().heap, pointer, memory).map(|_| pointer.length() as u64)
    }

    #[inline]
    fn identify(&self, heap: &Heap, pointer: Capability, memory: &mut Port) -> Result<Found, BadFree> {
        let (base, length) = (Addr(pointer.base()), pointer.length());
        let in_heap = layout::HEAP.contains(&base);
        match heap.find(base) {
            _ if !pointer.is_tagged() && in_heap && base.0 == pointer.address() => Err(BadFree::Revoked),
            _ if !pointer.is_tagged() => Err(BadFree::Untagged),
            _ if pointer.is_sealed() => Err(BadFree::Sealed),
            _ if !in_heap => Err(BadFree::NotHeap),
            None | Some(Found { state: State::Free | State::Quarantined, .. }) => Err(BadFree::Double),
            Some(_) if self.revoker.strategy().is_outdated(pointer, memory) => Err(BadFree::Double),
            Some(found) => {
                let whole = found.block.start == base && found.state == State::Live(length as u64);
                if whole && pointer.address() == base.0 { Ok(found) } else { Err(BadFree::Interior) }
            }
        }
    }

    /// Frees the allocation that `pointer` is the whole of. `before` is called once the pointer is known to be good,
    /// before the strategy or another thread can act on the block.
    #[inline]
    pub fn free(&self, pointer: Capability, memory: &mut Port, before: impl FnOnce(Block)) -> Result<Freed, BadFree> {
        let books = &mut *self.books.lock();
        let found = self.identify(&books.heap, pointer, memory)?;
        let block = found.block;
        before(block);
        charge(block, WORK_TO_FREE, memory);
        books.statistics.frees += 1;
        books.statistics.bytes_freed += block.size;
        books.statistics.allocated -= block.size;

        let disposal = self.revoker.strategy().on_free(block, pointer, memory);
        let epoch = self.revoker.epoch();
        match disposal {
            Ok(Disposal::Reuse) => books.heap.release(found, memory),
            Ok(disposal) => {
                let returns = self.policy.return_pages && disposal == Disposal::Quarantine;
                let idle_pages = books.heap.quarantine(found);
                let returned = idle_pages.filter(|pages| returns && return_pages(*pages, memory));
                books.quarantine.push(block, returned.map_or(0, |pages| pages.size), epoch);
                books.statistics.peak_quarantine = books.statistics.peak_quarantine.max(books.quarantine.bytes());
                memory.log(Event::Work { instructions: WORK_TO_QUARANTINE });
            }
            // Nothing will revoke the pointers to it, so it is never reused.
            Err(_) => drop(books.heap.quarantine(found)),
        }
        Ok(Freed { block, disposal: disposal.unwrap_or(Disposal::Quarantine), epoch, failure: disposal.err() })
    }

    /// Takes out of quarantine what the epoch that closed at `now` has cleared. Each batch must be [released].
    ///
    /// [released]: Self::release
    pub fn take_cleared(&self, now: Epoch) -> Vec<Batch> {
        let quarantine = &mut self.books.lock().quarantine;
        let batches = quarantine.take(|freed| self.revoker.strategy().may_release(freed, now));
        batches.iter().for_each(|batch| quarantine.forget_returned(batch));
        batches
    }

    /// Makes the next few of a cleared batch's `blocks` available again. Gives `None` once there are none.
    pub fn release(&self, blocks: &mut impl Iterator<Item = Block>, memory: &mut Port) -> Option<Released> {
        let undo = |block| {
            charge(block, WORK_TO_FREE, memory);
            (block, self.revoker.strategy().on_release(block, memory))
        };
        let outcomes: Vec<_> = blocks.take(RELEASE_CHUNK).map(undo).collect();
        let books = &mut *self.books.lock();
        let mut released = Released::default();
        for &(block, outcome) in &outcomes {
            books.quarantine.forget(block.size);
            if let Err(fault) = outcome {
                released.failure = Some(fault);
                books.quarantine.push(block, 0, self.revoker.epoch());
            } else if let Some(found) = books.heap.find(block.start) {
                released.bytes += block.size;
                books.heap.release(found, memory);
            }
        }
        (!outcomes.is_empty()).then_some(released)
    }

    /// The block that holds `addr`, and whether it is live. A block in quarantine is not.
    pub fn block_at(&self, addr: Addr) -> Option<(Block, bool)> {
        let found = self.books.lock().heap.find(addr).filter(|found| found.state != State::Free)?;
        Some((found.block, found.state != State::Quarantined))
    }
}

/// Tells the cost model of the allocator's work on a block, and of the record that it touches: a byte for 256.
#[inline]
fn charge(block: Block, instructions: u32, memory: &mut Port) {
    memory.log(Event::Work { instructions });
    memory.touch(layout::ALLOCATOR_TABLES.start + (block.start - layout::HEAP.start) / 256);
}
