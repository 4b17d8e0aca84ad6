//! Several granules for one look at the TLB. Only for a hart that is not watched, on a page that it has to itself.
#![allow(unsafe_code)]

use capsweep_cap::Capability;

use super::Mmu;
use crate::granule::Granule;
use crate::ram::Ram;
use crate::tlb::Key;
use crate::{Addr, GRANULE_SIZE, PAGE_SIZE};

/// `N` granules in a row, in one page that the hart may store capabilities to or else load them from.
#[derive(Clone, Copy)]
pub struct Neighbours<'a, const N: usize, const TO_STORE: bool> {
    ram: &'a Ram,
    host: u64,
}

impl Mmu {
    /// The granules from `start` on, if capability loads from them all hit in the TLB.
    #[inline(always)]
    pub fn try_granules_to_load<const N: usize>(&self, start: Addr) -> Option<Neighbours<'_, N, false>> {
        self.neighbours(Key::LoadCapability, start)
    }

    /// The same for stores, on a page that is capability-dirty.
    #[inline(always)]
    pub fn try_granules_to_store<const N: usize>(&self, start: Addr) -> Option<Neighbours<'_, N, true>> {
        self.neighbours(Key::StoreCapability, start)
    }

    #[inline(always)]
    fn neighbours<const N: usize, const S: bool>(&self, key: Key, start: Addr) -> Option<Neighbours<'_, N, S>> {
        let host = self.tlb.hit::<false>(key, start, GRANULE_SIZE)?;
        (start.0 % PAGE_SIZE / GRANULE_SIZE + N as u64 <= PAGE_SIZE / GRANULE_SIZE)
            .then_some(Neighbours { ram: &self.ram, host })
    }
}

impl<'a, const N: usize, const TO_STORE: bool> Neighbours<'a, N, TO_STORE> {
    #[inline(always)]
    fn granule(self, index: usize) -> Granule<'a> {
        assert!(index < N);
        // SAFETY: `host` is an aligned hit in the TLB of this memory, as in `Mmu::hit`, and `N` granules from there lie
        // in its frame.
        unsafe { self.ram.cell_unchecked(self.host + index as u64 * GRANULE_SIZE, GRANULE_SIZE) }.granule()
    }
}

impl<const N: usize> Neighbours<'_, N, false> {
    /// Loads from the granule at `index`, which must be below `N`.
    #[inline(always)]
    pub fn load(self, index: usize) -> Capability {
        self.granule(index).read()
    }
}

impl<const N: usize> Neighbours<'_, N, true> {
    /// Stores to the granule at `index`, which must be below `N`.
    #[inline(always)]
    pub fn store(self, index: usize, value: Capability) {
        self.granule(index).write(value);
    }
}
