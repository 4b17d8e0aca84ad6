//! Size classes: every multiple of 16 up to 128, then four to each doubling.

use capsweep_mmu::{GRANULE_SIZE, PAGE_SIZE};

/// Larger blocks get whole pages of their own.
pub const LARGEST_SMALL: u64 = 16 << 10;
pub const COUNT: usize = Class::of(LARGEST_SMALL).index() + 1;
const SMALLEST_SLAB: u64 = 16 << 10;

/// The size of the class for `size` bytes, if the classes went on without end, as jemalloc's do.
pub fn round_up(size: u64) -> Option<u64> {
    let step = (1 << (size.saturating_sub(1) | 1).ilog2()) / 4;
    size.max(1).checked_next_multiple_of(GRANULE_SIZE.max(step))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u8);

impl Class {
    /// The smallest class that holds `size` bytes, from 1 to [`LARGEST_SMALL`].
    #[inline]
    pub const fn of(size: u64) -> Self {
        let granules = (size - 1) / GRANULE_SIZE;
        let shift = (granules | 4).ilog2() - 2;
        Self((shift as u64 * 4 + (granules >> shift)) as u8)
    }

    /// The smallest class of at least `size` bytes whose blocks are all aligned, if `alignment` is at most a page.
    #[inline]
    pub fn aligned(size: u64, alignment: u64) -> Option<Self> {
        let fits = size <= LARGEST_SMALL && alignment <= PAGE_SIZE;
        let first = fits.then(|| Self::of(size))?;
        (first.0..COUNT as u8).map(Self).find(|class| class.size() & (alignment - 1) == 0)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn size(self) -> u64 {
        let shift = (self.0 / 4).saturating_sub(1);
        (((self.0 - shift * 4) as u64 + 1) << shift) * GRANULE_SIZE
    }

    /// Bytes in a slab of this class: at least four blocks, and whole pages.
    pub fn slab_size(self) -> u64 {
        (self.size() * 4).max(SMALLEST_SLAB).next_multiple_of(PAGE_SIZE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_gets_the_smallest_class_that_holds_it() {
        for size in 1..=LARGEST_SMALL {
            let class = Class::of(size);
            assert!(class.size() >= size && (class.0 == 0 || Class(class.0 - 1).size() < size), "{size}");
            assert_eq!(round_up(size), Some(class.size()));
        }
        assert_eq!([1, 17, 128, 129, 257].map(|size| Class::of(size).size()), [16, 32, 128, 160, 320]);
    }
}
