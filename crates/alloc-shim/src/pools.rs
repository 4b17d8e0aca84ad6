//! Blocks that a guest's own allocator cuts from its own memory, and puts under the strategy's heap policy.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use capsweep_cap::{Capability, Format, Perms};
use capsweep_mmu::{Addr, GRANULE_SIZE, MemoryFault, Port, Protection, Sharing};
use capsweep_revoke::parts::HeapPolicy;
use capsweep_revoke::{Block, Disposal, Epoch, Revoker, Shortage, Strategy, layout};
use parking_lot::{Mutex, RwLock};

use crate::Policy;

/// Why a block was not handed out or taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PoolError {
    /// Try again when this epoch is complete.
    #[error("its memory or its label is in quarantine")]
    NeedsEpoch(Epoch),
    /// The pointer is no good for it.
    #[error(
        "it must be aligned for its bounds, and lie in private, anonymous, writable memory from mmap or malloc, or a global, that the pointer covers"
    )]
    BadPlace,
    /// Its place is taken.
    #[error("it overlaps a block that has not been taken back")]
    Overlap,
    /// The strategy cannot tell the allocator's pointer from the block's.
    #[error("this strategy serves only a pool that is mapped with mmap")]
    Nested,
    /// It is not the whole of a live block.
    #[error("it is not a block that was handed out")]
    NotHandedOut,
    /// The strategy's tables are full.
    #[error("there is no memory for the strategy's records")]
    OutOfMemory,
}

impl From<MemoryFault> for PoolError {
    fn from(_: MemoryFault) -> Self {
        Self::OutOfMemory
    }
}

/// Is told of each block's life, for a checker. No other block changes hands meanwhile.
pub trait PoolWitness: Send + Sync {
    /// `pointer` is about to reach the guest.
    fn handed_out(&self, pointer: Capability, block: Block);

    /// Its block is being taken back, and the strategy has not seen that yet.
    fn taking_back(&self, _pointer: Capability) {}

    /// The strategy has taken it.
    fn taken_back(&self, pointer: Capability, disposal: Disposal);
}

#[derive(Clone, Copy)]
struct Record {
    /// The pointer that was handed out. It is only compared with, so there is nothing here to revoke.
    pointer: Capability,
    block: Block,
    /// Whether the allocator's pointer had no VMEM.
    is_nested: bool,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Live,
    Quarantined(Epoch),
    /// The epoch that is ending will release it.
    Cleared,
    Retired,
}

/// The blocks of all the pools of a process.
pub struct Pools {
    revoker: Arc<Revoker>,
    policy: Policy,
    /// Lets every other program skip the locks.
    has_had_any: AtomicBool,
    /// Held across the strategy's hooks, which may wait for harts.
    turn: Mutex<()>,
    /// By start. It is never held across a hook.
    records: RwLock<BTreeMap<Addr, Record>>,
    /// The starts of the blocks that may be in quarantine, so that an epoch need not look at the live ones.
    waiting: Mutex<Vec<Addr>>,
    witnesses: RwLock<Vec<Arc<dyn PoolWitness>>>,
}

impl Pools {
    pub(crate) fn new(revoker: Arc<Revoker>, policy: Policy) -> Self {
        let has_had_any = false.into();
        Self {
            revoker,
            policy,
            has_had_any,
            turn: Mutex::default(),
            records: RwLock::default(),
            waiting: Mutex::default(),
            witnesses: RwLock::default(),
        }
    }

    pub(crate) fn fork(&self, revoker: Arc<Revoker>) -> Self {
        Self {
            has_had_any: self.has_had_any.load(Acquire).into(),
            records: RwLock::new(self.records.read().clone()),
            waiting: Mutex::new(self.waiting.lock().clone()),
            ..Self::new(revoker, self.policy)
        }
    }

    /// Adds a witness. The pools of a child process start without any.
    pub fn add_witness(&self, witness: Arc<dyn PoolWitness>) {
        self.witnesses.write().push(witness);
    }

    /// Makes a block of the `size` bytes at the address of `arena`, and gives the pointer for its user.
    /// `is_global` says that the address is in the program's own data.
    pub fn hand_out(
        &self,
        arena: Capability,
        size: u64,
        is_global: bool,
        memory: &mut Port,
    ) -> Result<Capability, PoolError> {
        let _turn = self.turn.lock();
        let mut record = self.place(arena, size, is_global)?;
        let block = record.block;
        let next_epoch = self.revoker.epoch().cleared_at();
        let others = self.overlapping(block.range());
        if others.iter().any(|other| matches!(other.state, State::Live | State::Retired)) {
            return Err(PoolError::Overlap);
        }
        if !others.is_empty() {
            return Err(PoolError::NeedsEpoch(next_epoch));
        }
        let hooks = self.hooks(record.is_nested)?;
        // The allocator's own pointer reaches many blocks, which no longer share one fate.
        self.revoker.space().end_vouching();
        if self.policy.clear_on_reuse {
            hooks.clear(block, memory)?;
        }
        let label = hooks.on_allocate(block, memory).map_err(|shortage| match shortage {
            Shortage::UntilNextEpoch => PoolError::NeedsEpoch(next_epoch),
            _ => PoolError::OutOfMemory,
        })?;
        if label == 0 && self.is_coloured_inside(&record) {
            // The colours are all live, and paint would condemn the allocator's pointer too.
            return Err(PoolError::OutOfMemory);
        }
        if label != 0 {
            record.pointer = self.revoker.profile().format().with_label(record.pointer, label);
        }
        self.has_had_any.store(true, Release);
        self.records.write().insert(block.start, record);
        self.witnesses.read().iter().for_each(|witness| witness.handed_out(record.pointer, block));
        Ok(record.pointer)
    }

    /// Frees a block that was [handed out](Self::hand_out), and gives it.
    pub fn take_back(&self, pointer: Capability, memory: &mut Port) -> Result<Block, PoolError> {
        let _turn = self.turn.lock();
        let format = self.revoker.profile().format();
        let is_whole = |record: &Record| {
            let is_same =
                pointer.bounds() == record.pointer.bounds() && format.label(pointer) == format.label(record.pointer);
            // Sweeps pass over a pointer that cannot reach memory, so it may be left from an earlier block.
            let is_usable = pointer.is_tagged() && !pointer.is_sealed() && pointer.permits_any(Perms::MEMORY);
            is_same && is_usable && record.state == State::Live
        };
        let record = self.records.read().get(&Addr(pointer.address())).copied();
        let record = record.filter(is_whole).ok_or(PoolError::NotHandedOut)?;
        if !self.is_writable(record.block) {
            return Err(PoolError::BadPlace);
        }
        self.free(record, memory).map(|()| record.block)
    }

    /// Whether a block that has not been taken back starts at `start`.
    pub fn is_live(&self, start: Addr) -> bool {
        let is_live = |record: &Record| record.state == State::Live && self.is_writable(record.block);
        self.records.read().get(&start).is_some_and(is_live)
    }

    /// An epoch is about to clear these unmapped ranges, so their blocks are freed now and released with them.
    pub fn condemn_unmapped(&self, ranges: &[Range<u64>], memory: &mut Port) {
        if !self.has_had_any.load(Acquire) {
            return;
        }
        let _turn = self.turn.lock();
        for record in ranges.iter().flat_map(|range| self.overlapping(Addr(range.start)..Addr(range.end))) {
            if record.state == State::Live {
                // The OS revokes the pointers in any case, so a failure loses at most a label.
                let _ = self.free(record, memory);
            }
            let mut records = self.records.write();
            if records.get(&record.block.start).is_some_and(|record| record.state == State::Retired) {
                records.remove(&record.block.start);
            }
        }
    }

    /// Asks the strategy which blocks the epoch that closed at `now` has cleared.
    pub(crate) fn choose_cleared(&self, now: Epoch, memory: &mut Port) {
        let _turn = self.turn.lock();
        let strategy = self.revoker.strategy();
        for start in self.waiting.lock().iter() {
            let record = self.records.read().get(start).copied();
            if let Some(record @ Record { state: State::Quarantined(freed), .. }) = record
                && strategy.may_release(freed, now)
                && !strategy.heap().keeps(record.block, memory)
            {
                self.records.write().insert(*start, Record { state: State::Cleared, ..record });
            }
        }
    }

    /// The pointers to the blocks that [`release_cleared`](Self::release_cleared) is about to release.
    pub fn cleared(&self) -> Vec<Capability> {
        let waiting = self.waiting.lock();
        let records = self.records.read();
        let waiting = waiting.iter().filter_map(|start| records.get(start));
        waiting.filter(|record| record.state == State::Cleared).map(|record| record.pointer).collect()
    }

    /// Releases the blocks that the epoch that closed at `now` has cleared.
    pub fn release_cleared(&self, now: Epoch, memory: &mut Port) {
        let _turn = self.turn.lock();
        self.waiting.lock().retain(|start| {
            let Some(record) = self.records.read().get(start).copied() else { return false };
            if record.state != State::Cleared {
                return matches!(record.state, State::Quarantined(_));
            }
            let has_failed = self.release(record, memory).is_err();
            if has_failed {
                self.records.write().insert(*start, Record { state: State::Quarantined(now), ..record });
            }
            has_failed
        });
    }

    /// A block from `malloc` is being freed, and with it any pool that lies inside.
    #[inline]
    pub(crate) fn forget_within(&self, arena: Block, memory: &mut Port) {
        if !self.has_had_any.load(Acquire) {
            return;
        }
        let _turn = self.turn.lock();
        for record in self.overlapping(arena.range()) {
            if record.state == State::Live && self.is_coloured_inside(&record) {
                // Retiring the arena's colour does not stop a pointer that has its own.
                let _ = self.free(record, memory);
            }
            if record.state == State::Live || self.release(record, memory).is_err() {
                self.records.write().remove(&record.block.start);
            }
        }
    }

    fn place(&self, arena: Capability, size: u64, is_global: bool) -> Result<Record, PoolError> {
        let start = Addr(arena.address());
        let padded = size.max(1).checked_next_multiple_of(GRANULE_SIZE).ok_or(PoolError::BadPlace)?;
        let block = Block { start, size: padded };
        let pointer = arena.with_exact_bounds(size.max(1)).and_perms(!Perms::VMEM);
        let is_nested = !arena.permits(Perms::VMEM);
        // A nested allocator's own pointer is told from the block's only by its wider bounds.
        let is_covered = arena.covers(start.0, padded) && (!is_nested || arena.length() > padded.into());
        // Nothing would say when a pool on a stack has gone, and its poison would stay.
        if is_nested && !layout::HEAP.contains(&start) && !is_global {
            return Err(PoolError::BadPlace);
        }
        let is_good = pointer.is_tagged() && arena.permits(Perms::STORE) && start.0.is_multiple_of(GRANULE_SIZE);
        if is_good && is_covered && self.is_writable(block) {
            Ok(Record { pointer, block, is_nested, state: State::Live })
        } else {
            Err(PoolError::BadPlace)
        }
    }

    /// A heap policy may write to the block, and ignores protection when it does.
    fn is_writable(&self, block: Block) -> bool {
        let regions = self.revoker.space().regions(block.range());
        let writable = regions.iter().filter(|region| {
            !region.shows_file()
                && region.mapping.sharing == Sharing::Private
                && region.mapping.protection.contains(Protection::WRITE)
        });
        writable.map(|region| region.range.end - region.range.start).sum::<u64>() == block.size
    }

    fn overlapping(&self, range: Range<Addr>) -> Vec<Record> {
        let records = self.records.read();
        let below = records.range(..range.end).rev().map(|(_, &record)| record);
        below.take_while(|record| record.block.end() > range.start).collect()
    }

    /// A colour belongs to a pointer and not to memory, so a block can have another than the arena around it.
    fn colours_nested(&self) -> bool {
        self.policy.colours_nested_pools && self.revoker.profile().format() == Format::Coloured
    }

    fn is_coloured_inside(&self, record: &Record) -> bool {
        record.is_nested && self.colours_nested()
    }

    fn hooks(&self, is_nested: bool) -> Result<Hooks<'_>, PoolError> {
        let strategy = self.revoker.strategy();
        if is_nested && !self.colours_nested() {
            strategy.heap().nested().map(Hooks::Nested).ok_or(PoolError::Nested)
        } else {
            Ok(Hooks::Own(strategy))
        }
    }

    fn free(&self, record: Record, memory: &mut Port) -> Result<(), PoolError> {
        let start = record.block.start;
        // It is no longer live by the time that the strategy's hardware refuses it. It stays retired after an error.
        self.records.write().insert(start, Record { state: State::Retired, ..record });
        let witnesses = self.witnesses.read();
        witnesses.iter().for_each(|witness| witness.taking_back(record.pointer));
        let outcome = self.hooks(record.is_nested)?.on_free(record.block, record.pointer, memory);
        witnesses.iter().for_each(|witness| witness.taken_back(record.pointer, outcome.unwrap_or(Disposal::Retire)));
        let disposal = outcome?;
        if disposal == Disposal::Reuse {
            self.records.write().remove(&start);
        } else if disposal != Disposal::Retire {
            self.records.write().insert(start, Record { state: State::Quarantined(self.revoker.epoch()), ..record });
            self.waiting.lock().push(start);
        }
        Ok(())
    }

    fn release(&self, record: Record, memory: &mut Port) -> Result<(), PoolError> {
        self.hooks(record.is_nested)?.on_release(record.block, memory)?;
        self.records.write().remove(&record.block.start);
        Ok(())
    }
}

/// Who decides about a block. A strategy may override its heap policy's hooks, but not the nested policy's.
#[derive(Clone, Copy)]
enum Hooks<'a> {
    Own(&'a dyn Strategy),
    Nested(&'a dyn HeapPolicy),
}

impl Hooks<'_> {
    fn clear(self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        match self {
            Self::Own(strategy) => strategy.clear(block, memory),
            Self::Nested(policy) => policy.clear(block, memory),
        }
    }

    fn on_allocate(self, block: Block, memory: &mut Port) -> Result<u32, Shortage> {
        match self {
            Self::Own(strategy) => strategy.on_allocate(block, memory),
            Self::Nested(policy) => policy.on_allocate(block, memory),
        }
    }

    fn on_free(self, block: Block, pointer: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        match self {
            Self::Own(strategy) => strategy.on_free(block, pointer, memory),
            Self::Nested(policy) => policy.on_free(block, pointer, memory),
        }
    }

    fn on_release(self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        match self {
            Self::Own(strategy) => strategy.on_release(block, memory),
            Self::Nested(policy) => policy.on_release(block, memory),
        }
    }
}
