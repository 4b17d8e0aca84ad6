//! Keeping guards out of the common path.
//!
//! Where guards check accesses and can vouch, a register is decoded only once they have vouched for it, and goes back
//! to being undecoded when that is withdrawn. An undecoded register authorises nothing here. So the ordinary handlers
//! serve, and the reference interpreter asks the guards about whatever they decline.

use capsweep_cap::Capability;
use capsweep_mmu::Hooks;

use crate::cpu::Cpu;
use crate::file::Slot;

impl Cpu {
    /// Whether guards can vouch, and watch any of `hooks`.
    #[inline(always)]
    pub(crate) fn vouches_on(&self, hooks: Hooks) -> bool {
        self.mmu.vouched_hooks().is_some_and(|watched| watched.intersects(hooks))
    }

    #[inline(always)]
    pub(super) fn follow_withdrawals(&mut self) {
        if self.mmu.has_withdrawals() {
            self.withdraw();
        }
    }

    #[inline(never)]
    fn withdraw(&mut self) {
        let bases = self.mmu.take_withdrawals();
        if self.file.awaits_vouching {
            self.file.undecode_within(bases);
        }
    }

    /// Decodes an undecoded register if it may be used, and says whether it did.
    #[inline(always)]
    pub(super) fn admit(&mut self, slot: Slot) -> bool {
        (!self.file.awaits_vouching || self.vouch(self.file.metadata(slot), self.file.int(slot)))
            && self.file.decode(slot, self.target())
    }

    /// Whether the guards vouch for the tagged capability with these words. Words, unlike a capability, go in host
    /// registers, which leaves a handler its tail call.
    #[inline(never)]
    pub(super) fn vouch(&mut self, metadata: u64, address: u64) -> bool {
        let capability = Capability::from_parts(true, metadata, address).in_target(self.target());
        !self.mmu.has_withdrawals() && self.mmu.vouch(capability)
    }
}
