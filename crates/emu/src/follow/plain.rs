//! The tests by which a fast handler knows that its access meets no barrier and changes no note. They may say no when
//! they could say yes.

use capsweep_mmu::{Addr, GRANULE_SIZE};

use super::rules::byte_mask;
use super::shadow::Mark;
use crate::cpu::Cpu;

impl Cpu {
    #[inline(always)]
    fn mark(&self, addr: Addr) -> Mark {
        self.trail.as_ref().map_or(Mark::NONE, |trail| trail.shadow.get(addr.0))
    }

    /// The test for a load or a store of a capability.
    #[inline(always)]
    pub(crate) fn is_unmarked(&self, addr: Addr) -> bool {
        self.mark(addr) == Mark::NONE
    }

    #[inline(always)]
    pub(crate) fn is_plain_load(&self, addr: Addr, size: u64) -> bool {
        self.is_plain(addr, size, |mark, _| mark.is_hidden_from_loads())
    }

    /// For a value that has no note.
    #[inline(always)]
    pub(crate) fn is_plain_store(&self, addr: Addr, size: u64) -> bool {
        self.is_plain(addr, size, Mark::outlasts_store)
    }

    /// Whether each granule of an access has no tag, and a mark that `allows` the use of these bytes.
    #[inline(always)]
    fn is_plain(&self, addr: Addr, size: u64, allows: fn(Mark, u16) -> bool) -> bool {
        let bytes = byte_mask(addr.0, size);
        if !self.mmu.is_untagged(addr) || !allows(self.mark(addr), bytes as u16) {
            return false;
        }
        if size == 1 || addr.0 % GRANULE_SIZE + size <= GRANULE_SIZE {
            return true;
        }
        std::hint::cold_path();
        let next = Addr(addr.0.wrapping_add(GRANULE_SIZE));
        self.mmu.is_untagged(next) && allows(self.mark(next), (bytes >> u16::BITS) as u16)
    }
}
