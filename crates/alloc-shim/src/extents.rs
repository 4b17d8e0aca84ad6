//! Runs of heap pages, for slabs and large blocks.

use std::collections::{BTreeMap, BTreeSet};

use capsweep_mmu::{Addr, AddressSpace, Mapping, PAGE_SIZE, Protection};
use capsweep_revoke::{Block, layout};

/// The heap's mapping grows by at least this much, where the limits allow.
const GROWTH: u64 = 1 << 20;
/// How many runs that may be too short for their alignment a request looks at, before it takes one that cannot be.
const MOST_TRIES: usize = 16;

/// Memory that has just been taken.
#[derive(Clone, Copy)]
pub struct Taken {
    pub block: Block,
    /// False if no part of it has ever been handed out, so that it holds only zeros.
    pub was_used: bool,
}

#[derive(Clone)]
pub struct Extents {
    /// The size of each free run, by its start. Neighbours are merged.
    by_start: BTreeMap<Addr, u64>,
    by_size: BTreeSet<(u64, Addr)>,
    /// Nothing from here up has ever been taken.
    used_end: Addr,
    mapped_end: Addr,
    limit: Addr,
}

impl Extents {
    pub fn new(limit: Option<u64>) -> Self {
        let size = (layout::HEAP.end - layout::HEAP.start).min(limit.unwrap_or(u64::MAX));
        let start = layout::HEAP.start;
        Self {
            by_start: BTreeMap::new(),
            by_size: BTreeSet::new(),
            used_end: start,
            mapped_end: start,
            limit: start + size,
        }
    }

    /// Takes the best-fitting run of `size` bytes, mapping more of the heap if there is none.
    pub fn take(&mut self, size: u64, alignment: u64, space: &AddressSpace) -> Option<Taken> {
        let always_fits = size + alignment - PAGE_SIZE;
        let (room, start) = (self.fitting(size, size, alignment, MOST_TRIES))
            .or_else(|| self.fitting(always_fits, size, alignment, 1))
            .or_else(|| self.grow(size, alignment, space))
            .or_else(|| self.fitting(size, size, alignment, usize::MAX))?;
        self.remove(start, room);
        let block = Block { start: start.align_up(alignment), size };
        self.insert(start, block.start - start);
        self.insert(block.end(), (start + room) - block.end());
        let was_used = block.start < self.used_end;
        self.used_end = self.used_end.max(block.end());
        Some(Taken { block, was_used })
    }

    /// The first run that fits a request, among the `tries` shortest of `least` bytes or more.
    fn fitting(&self, least: u64, size: u64, alignment: u64, tries: usize) -> Option<(u64, Addr)> {
        let mut runs = self.by_size.range((least, Addr(0))..).take(tries).copied();
        runs.find(|&(room, start)| start.align_up(alignment) - start <= room - size)
    }

    /// Extends the free run at the end of the heap until the request fits, and returns it.
    fn grow(&mut self, size: u64, alignment: u64, space: &AddressSpace) -> Option<(u64, Addr)> {
        let last = self.by_start.last_key_value().filter(|&(&start, &room)| start + room == self.mapped_end);
        let start = last.map_or(self.mapped_end, |(&start, _)| start);
        let needed = start.align_up(alignment) + size;
        if needed <= self.mapped_end {
            return Some((self.mapped_end - start, start));
        }
        let mapping = Mapping::private(Protection::READ_WRITE);
        let end = [needed.align_up(GROWTH), needed]
            .into_iter()
            .find(|&end| end <= self.limit && space.map(self.mapped_end..end, mapping).is_ok())?;
        self.give(Block { start: self.mapped_end, size: end - self.mapped_end });
        self.mapped_end = end;
        Some((end - start, start))
    }

    pub fn give(&mut self, run: Block) {
        let (mut start, mut size) = (run.start, run.size);
        if let Some((&before, &room)) = self.by_start.range(..start).next_back().filter(|&(&at, &n)| at + n == start) {
            self.remove(before, room);
            (start, size) = (before, size + room);
        }
        if let Some(&room) = self.by_start.get(&run.end()) {
            self.remove(run.end(), room);
            size += room;
        }
        self.insert(start, size);
    }

    fn insert(&mut self, start: Addr, size: u64) {
        if size != 0 {
            self.by_start.insert(start, size);
            self.by_size.insert((size, start));
        }
    }

    fn remove(&mut self, start: Addr, size: u64) {
        self.by_start.remove(&start);
        self.by_size.remove(&(size, start));
    }
}
