//! Tables in guest memory with a few bits for each granule of the address space.

use capsweep_mmu::{ADDRESS_LIMIT, Addr, GRANULE_SIZE};

/// Where a table keeps each granule's entry. It only does the arithmetic: a [`Port`](capsweep_mmu::Port) reads and
/// writes the words.
#[derive(Clone, Copy, Debug)]
pub struct GranuleTable {
    start: Addr,
    bits: u64,
}

impl GranuleTable {
    /// A table at `start` with entries of 1, 2, 4 or 8 bits. It takes 2 GiB of address space for each bit.
    ///
    /// # Panics
    /// If `bits` is another number. In a constant, that is an error at compile time.
    pub const fn new(start: Addr, bits: u64) -> Self {
        assert!(matches!(bits, 1 | 2 | 4 | 8));
        Self { start, bits }
    }

    /// The entry for `addr`, from the word that `read` gives. It is 0 outside the address space.
    #[inline(always)]
    pub fn get(self, addr: Addr, read: impl FnOnce(Addr) -> u64) -> u64 {
        if addr >= ADDRESS_LIMIT {
            return 0;
        }
        let bit = addr.0 / GRANULE_SIZE * self.bits;
        read(self.word_of(bit)) >> (bit % 64) & self.largest()
    }

    /// The words that hold the entries for `len` bytes at `start`, each with the mask of those entries.
    #[inline(always)]
    pub fn words(self, start: Addr, len: u64) -> impl Iterator<Item = (Addr, u64)> {
        let end = start.0.saturating_add(len).min(ADDRESS_LIMIT.0).div_ceil(GRANULE_SIZE) * self.bits;
        let mut bit = start.0 / GRANULE_SIZE * self.bits;
        std::iter::from_fn(move || {
            let count = (64 - bit % 64).min(end.checked_sub(bit).filter(|&left| left > 0)?);
            let word = (self.word_of(bit), u64::MAX >> (64 - count) << (bit % 64));
            bit += count;
            Some(word)
        })
    }

    /// A word in which every entry is `value`.
    #[inline(always)]
    pub const fn repeat(self, value: u64) -> u64 {
        u64::MAX / self.largest() * (value & self.largest())
    }

    #[inline(always)]
    const fn largest(self) -> u64 {
        (1 << self.bits) - 1
    }

    #[inline(always)]
    fn word_of(self, bit: u64) -> Addr {
        self.start + bit / 64 * 8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_masks_cover_exactly_the_granules_that_the_bytes_touch() {
        for bits in [1, 2, 4, 8] {
            let table = GranuleTable::new(Addr(0x1000), bits);
            for (start, len) in [(0, 1), (15, 2), (16, 0), (1008, 32), (1000, 5000), (ADDRESS_LIMIT.0 - 16, 64)] {
                let words: Vec<_> = table.words(Addr(start), len).collect();
                let read = |wanted| words.iter().find(|&&(word, _)| word == wanted).map_or(0, |&(_, mask)| mask);
                for at in (start.saturating_sub(64) & !15..start + len + 64).step_by(16) {
                    let is_touched = at + 16 > start && at < (start + len).min(ADDRESS_LIMIT.0);
                    assert_eq!(table.get(Addr(at), read) != 0, is_touched, "{bits} bits, {len} bytes at {start}: {at}");
                }
            }
        }
    }
}
