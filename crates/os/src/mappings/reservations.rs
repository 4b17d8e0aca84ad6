//! Which addresses are spoken for.
//!
//! Every capability that `mmap` returns is bounded to a reservation, which stays reserved until none of its pages is
//! mapped. Even then capabilities to it remain, so it waits in quarantine for a whole epoch (Reloaded, section 6.2).

use std::collections::BTreeMap;
use std::ops::Range;

use capsweep_mmu::FreeRanges;
use rangemap::RangeSet;

/// How many holes above a hint are tried before it is ignored.
const HINTED_HOLES: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Reservations {
    /// The end of each live reservation, by its start.
    live: BTreeMap<u64, u64>,
    /// Retired, and waiting for an epoch to begin.
    quarantined: RangeSet<u64>,
    waiting: u64,
    /// Retired before the open epoch began.
    revoking: RangeSet<u64>,
    /// The union of those three sets.
    taken: RangeSet<u64>,
    /// Where mappings go that have no address of their own, and what is not taken of that.
    chosen: Range<u64>,
    free: FreeRanges,
}

impl Reservations {
    pub(crate) fn new(chosen: Range<u64>) -> Self {
        Self {
            live: BTreeMap::new(),
            quarantined: RangeSet::new(),
            waiting: 0,
            revoking: RangeSet::new(),
            taken: RangeSet::new(),
            free: FreeRanges::new(chosen.clone()),
            chosen,
        }
    }

    /// A free range that has this length and alignment.
    pub(crate) fn find(&self, length: u64, alignment: u64) -> Option<Range<u64>> {
        self.free.find(length, alignment)
    }

    /// The lowest such range in `area`, if it is in one of the first few holes.
    pub(crate) fn find_near(&self, area: &Range<u64>, length: u64, alignment: u64) -> Option<Range<u64>> {
        self.taken.gaps(area).take(HINTED_HOLES).find_map(|hole| FreeRanges::fit(&hole, length, alignment))
    }

    fn give_back(&mut self, range: Range<u64>) {
        let choosable = range.start.max(self.chosen.start)..range.end.min(self.chosen.end);
        if !choosable.is_empty() {
            self.free.give(choosable);
        }
        self.taken.remove(range);
    }

    pub(crate) fn is_free(&self, range: &Range<u64>) -> bool {
        !self.taken.overlaps(range)
    }

    /// Makes a reservation of a free range.
    pub(crate) fn reserve(&mut self, range: Range<u64>) {
        debug_assert!(self.is_free(&range));
        self.live.insert(range.start, range.end);
        self.free.take(range.clone());
        self.taken.insert(range);
    }

    /// The live reservation that holds all of `range`.
    pub(crate) fn holding(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let (&start, &end) = self.live.range(..=range.start).next_back()?;
        (range.end <= end).then_some(start..end)
    }

    /// Moves a live reservation into quarantine.
    pub(crate) fn retire(&mut self, reservation: Range<u64>) {
        self.live.remove(&reservation.start);
        self.waiting += reservation.end - reservation.start;
        self.quarantined.insert(reservation);
    }

    /// Frees addresses at once, splitting whatever reservations they were part of. For guests without capabilities.
    pub(crate) fn release(&mut self, range: Range<u64>) {
        let touched = self.live.range(..range.end).rev().take_while(|&(_, &end)| end > range.start);
        for (start, end) in touched.map(|(&start, &end)| (start, end)).collect::<Vec<_>>() {
            self.live.remove(&start);
            let remains = [(start, range.start), (range.end, end)];
            self.live.extend(remains.into_iter().filter(|(start, end)| start < end));
        }
        self.give_back(range);
    }

    pub(crate) fn is_quarantined(&self, address: u64) -> bool {
        self.quarantined.contains(&address) || self.revoking.contains(&address)
    }

    /// The bytes that no epoch has begun on.
    pub(crate) fn waiting(&self) -> u64 {
        self.waiting
    }

    pub(crate) fn has_quarantine(&self) -> bool {
        !self.quarantined.is_empty() || !self.revoking.is_empty()
    }

    /// The ranges whose capabilities the epoch that now begins has to revoke, in order of address.
    pub(crate) fn begin_epoch(&mut self) -> Vec<Range<u64>> {
        self.waiting = 0;
        self.revoking.extend(std::mem::take(&mut self.quarantined));
        self.revoking.iter().cloned().collect()
    }

    /// Frees what [`begin_epoch`](Self::begin_epoch) returned, and returns it again.
    pub(crate) fn end_epoch(&mut self) -> Vec<Range<u64>> {
        let freed: Vec<_> = std::mem::take(&mut self.revoking).into_iter().collect();
        freed.iter().for_each(|range| self.give_back(range.clone()));
        freed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AREA: Range<u64> = 0x1000..0x9000;

    #[test]
    fn a_search_honours_alignment_and_the_end_of_the_area() {
        let mut reservations = Reservations::new(AREA);
        reservations.reserve(0x4000..0x5000);
        assert_eq!(reservations.find(0x3000, 0x1000), Some(0x1000..0x4000));
        assert_eq!(reservations.find(0x3000, 0x2000), Some(0x6000..0x9000));
        assert_eq!(reservations.find(0x2000, 0x4000), None);
        assert_eq!(reservations.find(u64::MAX, 0x1000), None);
    }

    #[test]
    fn addresses_come_back_only_after_an_epoch_that_began_later() {
        let mut reservations = Reservations::new(AREA);
        let early = 0x1000..0x5000;
        let late = 0x5000..0x9000;
        reservations.reserve(early.clone());
        reservations.reserve(late.clone());
        reservations.retire(early.clone());
        assert_eq!(reservations.begin_epoch(), std::slice::from_ref(&early));
        reservations.retire(late.clone());
        assert_eq!(reservations.find(0x1000, 0x1000), None);
        reservations.end_epoch();
        assert!(reservations.is_free(&early) && reservations.is_quarantined(late.start));
        assert_eq!(reservations.begin_epoch(), [late]);
        reservations.end_epoch();
        assert!(reservations.is_free(&AREA) && !reservations.has_quarantine());
    }

    #[test]
    fn releasing_splits_reservations() {
        let mut reservations = Reservations::new(AREA);
        reservations.reserve(0x1000..0x4000);
        reservations.reserve(0x4000..0x8000);
        assert_eq!(reservations.holding(&(0x3000..0x5000)), None);
        reservations.release(0x2000..0x6000);
        assert_eq!(reservations.holding(&(0x1000..0x2000)), Some(0x1000..0x2000));
        assert_eq!(reservations.holding(&(0x7000..0x8000)), Some(0x6000..0x8000));
        assert_eq!(reservations.find(0x4000, 0x1000), Some(0x2000..0x6000));
    }
}
