//! `malloc` and `free`, between the heap and a strategy.

use std::sync::Arc;

use capsweep_cap::{Capability, Format, Perms};
use capsweep_mmu::{Addr, Port, Routine};
use capsweep_revoke::parts::Pressure;
use capsweep_revoke::{Block, Demand, Disposal, Epoch, Revoker, Shortage, layout};
use parking_lot::Mutex;

use crate::extents::Taken;
use crate::heap::{Found, Heap, State};
use crate::quarantine::Quarantine;
use crate::request::Shape;
use crate::{Allocation, BadFree, Batch, Freed, HeapStatistics, Policy, Pools, Refusal, Released, Request};

/// Releasing takes the heap's lock for this many blocks at a time, so that `malloc` never waits long.
const RELEASE_CHUNK: usize = 128;

#[derive(Clone)]
struct Books {
    heap: Heap,
    quarantine: Quarantine,
    /// Blocks that an epoch has cleared, and that count as quarantine until the policy lets them go.
    cleared: Vec<Block>,
    statistics: HeapStatistics,
}

impl Books {
    /// Call it after anything that may have emptied a slab.
    #[inline]
    fn quarantine_pinned_slabs(&mut self, revoker: &Revoker) {
        while let Some(slab) = self.heap.empty_pinned.pop() {
            self.quarantine.push(slab, 0, revoker.epoch());
        }
    }

    fn release(&mut self, block: Block, memory: &mut Port) {
        if let Some(found) = self.heap.find(block.start) {
            self.quarantine.forget(block.size);
            self.heap.release(found, memory);
        }
    }

    #[cold]
    fn release_cleared(&mut self, revoker: &Revoker, memory: &mut Port) {
        std::mem::take(&mut self.cleared).into_iter().for_each(|block| self.release(block, memory));
        self.quarantine_pinned_slabs(revoker);
    }

    #[inline]
    fn pressure(&self, policy: &Policy) -> Pressure {
        let mut pressure = Pressure::default();
        pressure.heap = self.statistics.allocated + self.quarantine.resident();
        pressure.waiting = self.quarantine.waiting();
        pressure.policy = policy.kind;
        pressure.min_quarantine = policy.min_quarantine;
        pressure.quarantine_ratio = policy.quarantine_ratio;
        pressure
    }
}

/// A process's allocator. Its methods must not be called from inside an MMU section.
pub struct Shim {
    books: Mutex<Books>,
    policy: Policy,
    revoker: Arc<Revoker>,
    format: Format,
    /// What every block's capability is narrowed from.
    root: Capability,
    pools: Pools,
}

impl Shim {
    /// An empty heap in the revoker's address space.
    pub fn new(policy: Policy, revoker: Arc<Revoker>) -> Self {
        let heap = Heap::new(policy.heap_limit, revoker.space().clone());
        let books = Books {
            heap,
            quarantine: Quarantine::default(),
            cleared: Vec::new(),
            statistics: HeapStatistics::default(),
        };
        let root = Capability::root(revoker.space().target()).and_perms(Perms::DATA | Perms::TRANSITIVE);
        let pools = Pools::new(revoker.clone(), policy);
        Self { books: Mutex::new(books), policy, root, format: revoker.profile().format(), pools, revoker }
    }

    /// The heap of a child process, whose revoker was forked at the same moment. Its counts start from zero.
    pub fn fork(&self, revoker: Arc<Revoker>) -> Self {
        let mut child = self.twin(revoker);
        let books = child.books.get_mut();
        books.quarantine.restart();
        books.statistics = HeapStatistics { allocations: 0, frees: 0, bytes_freed: 0, ..books.statistics };
        child
    }

    /// The same heap, with the same counts, under a copy of its revoker.
    pub fn twin(&self, revoker: Arc<Revoker>) -> Self {
        let mut books = self.books.lock().clone();
        books.heap.move_to(revoker.space().clone());
        Self { books: Mutex::new(books), pools: self.pools.fork(revoker.clone()), revoker, ..*self }
    }

    /// Its settings.
    #[inline]
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The blocks of the guest's own allocators.
    #[inline]
    pub fn pools(&self) -> &Pools {
        &self.pools
    }

    /// How much of the heap a block keeps from others, or `None` if no heap could hold it. What the heap policy adds
    /// is left out, so that a quota means the same under every strategy.
    pub fn footprint(&self, request: Request) -> Option<u64> {
        self.bounded(request).footprint()
    }

    #[inline]
    fn bounded(&self, request: Request) -> Request {
        if self.policy.rounds_bounds() { request.rounded() } else { request }
    }

    /// Its counts so far.
    pub fn statistics(&self) -> HeapStatistics {
        let books = self.books.lock();
        HeapStatistics { quarantined: books.quarantine.bytes(), ..books.statistics }
    }

    /// Allocates a block. Its bounds are exact where they can be.
    #[inline]
    pub fn allocate(&self, request: Request, memory: &mut Port) -> Result<Allocation, Refusal> {
        let books = &mut *self.books.lock();
        let size = request.size;
        let request = self.bounded(request);
        let (demand, layout) = self.revoker.strategy().before_allocation(request.size, books.pressure(&self.policy));
        let shape = request.shape(layout).ok_or(Refusal::OutOfMemory)?;
        let starts_epoch = match demand {
            Demand::None => false,
            Demand::StartOrWait if self.revoker.is_busy() => return Err(Refusal::RevokerIsBehind),
            _ if self.revoker.is_busy() => false,
            // The next allocation sees whether an epoch is still due without them.
            _ if !books.cleared.is_empty() => {
                books.release_cleared(&self.revoker, memory);
                false
            }
            _ => true,
        };

        let next_epoch = || self.revoker.epoch().cleared_at();
        let mut taken = books.heap.allocate(shape);
        if taken.is_none() && !books.cleared.is_empty() {
            books.release_cleared(&self.revoker, memory);
            taken = books.heap.allocate(shape);
        }
        books.quarantine_pinned_slabs(&self.revoker);
        let Some(taken @ Taken { block, .. }) = taken else {
            let held_back = books.quarantine.bytes() > 0;
            return Err(if held_back { Refusal::NeedsEpoch(next_epoch()) } else { Refusal::OutOfMemory });
        };
        let label = self.prepare(taken, shape, request, memory).map_err(|shortage| {
            if let Some(found) = books.heap.find(block.start) {
                books.heap.release(found, memory);
            }
            if shortage == Shortage::UntilNextEpoch { Refusal::NeedsEpoch(next_epoch()) } else { Refusal::OutOfMemory }
        })?;
        charge(block, Routine::Allocate, memory);

        let statistics = &mut books.statistics;
        statistics.allocations += 1;
        statistics.allocated += block.size;
        statistics.peak_allocated = statistics.peak_allocated.max(statistics.allocated);
        let wanted_epoch = starts_epoch.then(|| {
            books.quarantine.swap_buffers();
            next_epoch()
        });
        Ok(Allocation {
            capability: self.capability(block, shape.length, label),
            size,
            block,
            trailer: shape.trailer,
            wanted_epoch,
        })
    }

    /// Makes a block ready for its new owner, and gives its label.
    #[inline]
    fn prepare(&self, taken: Taken, shape: Shape, request: Request, memory: &mut Port) -> Result<u32, Shortage> {
        let Taken { block, was_used } = taken;
        let strategy = self.revoker.strategy();
        let contents = Block { size: block.size - shape.trailer, ..block };
        if was_used && request.is_zeroed && strategy.heap().clears_cheaply() {
            strategy.heap().clear(contents, memory)?;
        } else if was_used && request.is_zeroed {
            memory.fill(contents.start, contents.size, 0)?;
        } else if was_used && self.policy.clear_on_reuse {
            strategy.clear(contents, memory)?;
        }
        let label = strategy.on_allocate(block, memory)?;
        if !request.is_zeroed {
            strategy.heap().on_unwritten(contents, memory)?;
        }
        Ok(label)
    }

    #[inline]
    fn capability(&self, block: Block, length: u64, label: u32) -> Capability {
        let bounded = self.root.with_address(block.start.0).with_exact_bounds(length);
        if label == 0 { bounded } else { self.format.with_label(bounded, label) }
    }

    /// A pointer to `size` bytes of the block that `pointer` is the whole of, if a large block has the room. It has
    /// no permission that `pointer` lacks.
    pub fn grow_in_place(&self, pointer: Capability, size: u64, memory: &mut Port) -> Option<Capability> {
        let shape = Request::new(size).shape(self.revoker.strategy().heap().layout(size))?;
        let heap = &mut self.books.lock().heap;
        let found = self.identify(heap, pointer, memory).ok()?;
        heap.lengthen(found, shape).then(|| {
            charge(found.block, Routine::Allocate, memory);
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
            _ if !pointer.permits_any(Perms::MEMORY) => Err(BadFree::Powerless),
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
        self.pools.forget_within(block, memory);
        charge(block, Routine::Free, memory);
        books.statistics.frees += 1;
        books.statistics.bytes_freed += block.size;
        books.statistics.allocated -= block.size;

        let outcome = self.revoker.strategy().on_free(block, pointer, memory);
        memory.withdraw_vouching(block.range());
        let epoch = self.revoker.epoch();
        let disposal = match outcome {
            // A block with pages of its own merges with its neighbours as soon as it is available.
            Ok(Disposal::ReuseWhole) if !books.heap.pin(found) => Disposal::QuarantineIntact,
            Ok(disposal) => disposal,
            // Nothing will revoke the pointers to it.
            Err(_) => Disposal::Retire,
        };
        if disposal.is_quarantine() {
            let returns = self.policy.return_pages && disposal == Disposal::Quarantine;
            let idle_pages = books.heap.quarantine(found);
            let returned = idle_pages.filter(|&pages| returns && books.heap.return_pages(pages, memory));
            books.quarantine.push(block, returned.map_or(0, |pages| pages.size), epoch);
            books.statistics.peak_quarantine = books.statistics.peak_quarantine.max(books.quarantine.bytes());
            memory.log_routine(Routine::Quarantine, 1);
        } else if disposal == Disposal::Retire {
            books.heap.retire(found, memory);
        } else {
            books.heap.release(found, memory);
            books.quarantine_pinned_slabs(&self.revoker);
        }
        Ok(Freed { block, disposal, epoch, failure: outcome.err() })
    }

    /// Takes out of quarantine what the epoch that closed at `now` has cleared. Each batch must be [released].
    ///
    /// [released]: Self::release
    pub fn take_cleared(&self, now: Epoch, memory: &mut Port) -> Vec<Batch> {
        let strategy = self.revoker.strategy();
        let mut batches = {
            let books = &mut *self.books.lock();
            // No allocation asked for this epoch, or it would have let these go.
            books.release_cleared(&self.revoker, memory);
            let quarantine = &mut books.quarantine;
            let batches = quarantine.take(|freed| strategy.may_release(freed, now));
            batches.iter().for_each(|batch| quarantine.forget_returned(batch));
            batches
        };
        for batch in &mut batches {
            let kept = strategy.find_kept(&mut batch.blocks(), memory);
            if !kept.is_empty() {
                batch.remove(&kept);
                let quarantine = &mut self.books.lock().quarantine;
                kept.into_iter().for_each(|block| quarantine.put_back(block, self.revoker.epoch()));
            }
        }
        self.pools.choose_cleared(now, memory);
        batches
    }

    /// Makes the next few of a cleared batch's `blocks` available again. Gives `None` once there are none.
    pub fn release(&self, blocks: &mut impl Iterator<Item = Block>, memory: &mut Port) -> Option<Released> {
        let undo = |block| {
            charge(block, Routine::Release, memory);
            (block, self.revoker.strategy().on_release(block, memory))
        };
        let outcomes: Vec<_> = blocks.take(RELEASE_CHUNK).map(undo).collect();
        let books = &mut *self.books.lock();
        let mut released = Released::default();
        for &(block, outcome) in &outcomes {
            if let Err(fault) = outcome {
                released.failure = Some(fault);
                books.quarantine.put_back(block, self.revoker.epoch());
                continue;
            }
            released.bytes += block.size;
            if self.policy.releases_late() {
                books.cleared.push(block);
            } else {
                books.release(block, memory);
            }
        }
        books.quarantine_pinned_slabs(&self.revoker);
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
fn charge(block: Block, routine: Routine, memory: &mut Port) {
    memory.log_routine(routine, 1);
    memory.touch(layout::ALLOCATOR_TABLES.start + (block.start - layout::HEAP.start) / 256);
}
