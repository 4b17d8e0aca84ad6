//! Finding room among many holes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::PAGE_SIZE;

/// How many holes are tried that are long enough, but perhaps badly aligned, before one that is sure to do.
const CLOSE_FITS: usize = 8;

/// The free parts of a range of whole pages. Each operation takes logarithmic time until room is nearly exhausted.
#[derive(Clone, Debug, Default)]
pub struct FreeRanges {
    /// The end of each hole, by its start. Neighbours are merged.
    by_start: BTreeMap<u64, u64>,
    /// The length and the start of each.
    by_length: BTreeSet<(u64, u64)>,
}

impl FreeRanges {
    /// All of `range`.
    pub fn new(range: Range<u64>) -> Self {
        let mut free = Self::default();
        free.add(range);
        free
    }

    /// Room of this length and alignment, in one of the smallest holes that have it.
    pub fn find(&self, length: u64, alignment: u64) -> Option<Range<u64>> {
        let holes_from = |least: u64| self.by_length.range((least, 0)..);
        let sure_length = length.saturating_add(alignment.saturating_sub(PAGE_SIZE));
        let mut holes = holes_from(length).take(CLOSE_FITS).chain(holes_from(sure_length)).chain(holes_from(length));
        holes.find_map(|&(hole_length, start)| Self::fit(&(start..start + hole_length), length, alignment))
    }

    /// The lowest room of this length and alignment in `hole`.
    pub fn fit(hole: &Range<u64>, length: u64, alignment: u64) -> Option<Range<u64>> {
        let start = hole.start.checked_next_multiple_of(alignment)?;
        Some(start..start.checked_add(length).filter(|&end| end <= hole.end)?)
    }

    /// Makes `range` not free, whether or not it was.
    pub fn take(&mut self, range: Range<u64>) {
        while let Some(hole) = self.last_before(range.end).filter(|hole| hole.end > range.start) {
            self.remove(&hole);
            self.add(hole.start..range.start);
            self.add(range.end..hole.end);
        }
    }

    /// Makes `range` free, whether or not it was.
    pub fn give(&mut self, mut range: Range<u64>) {
        while let Some(hole) = self.last_before(range.end + 1).filter(|hole| hole.end >= range.start) {
            self.remove(&hole);
            range = range.start.min(hole.start)..range.end.max(hole.end);
        }
        self.add(range);
    }

    fn last_before(&self, address: u64) -> Option<Range<u64>> {
        self.by_start.range(..address).next_back().map(|(&start, &end)| start..end)
    }

    fn add(&mut self, hole: Range<u64>) {
        if !hole.is_empty() {
            self.by_start.insert(hole.start, hole.end);
            self.by_length.insert((hole.end - hole.start, hole.start));
        }
    }

    fn remove(&mut self, hole: &Range<u64>) {
        self.by_start.remove(&hole.start);
        self.by_length.remove(&(hole.end - hole.start, hole.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_split_and_merge_and_the_smallest_is_used() {
        let mut free = FreeRanges::new(0x1000..0x10000);
        free.take(0x5000..0x8000);
        free.take(0x7000..0xe000);
        assert_eq!(free.find(0x2000, 0x1000), Some(0xe000..0x10000));
        assert_eq!(free.find(0x3000, 0x2000), Some(0x2000..0x5000));
        assert_eq!(free.find(0x5000, 0x1000), None);
        free.give(0x4000..0xe000);
        assert_eq!(free.find(0xf000, 0x1000), Some(0x1000..0x10000));
    }

    #[test]
    fn the_one_aligned_hole_is_found_behind_many_others() {
        let mut free = FreeRanges::default();
        (0..100).for_each(|index| free.give(index * 0x4000 + 0x1000..index * 0x4000 + 0x2000));
        free.give(0x100_0000..0x100_1000);
        assert_eq!(free.find(0x1000, 0x2000), Some(0x100_0000..0x100_1000));
    }
}
