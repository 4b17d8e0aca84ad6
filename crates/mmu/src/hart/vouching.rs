//! Asking the guards about a capability once, in the place of each access through it.

use std::ops::Range;

use capsweep_cap::Capability;

use super::Mmu;
use crate::vouching::EVERY_BASE;
use crate::{Hooks, Pte};

/// No address space counts this far, so a hart that has seen it forgets everything when it next looks.
pub(super) const OUT_OF_DATE: u64 = u64::MAX - 1;

impl Mmu {
    /// What the guards watch, if they can all vouch and there is no cost model. The accessors for a hart that is not
    /// watched will then do for a capability that they have vouched for, though not for a store barrier.
    ///
    /// It changes only along with [`code_version`](Self::code_version), and only to `None`.
    #[inline]
    pub fn vouched_hooks(&self) -> Option<Hooks> {
        self.is_vouching.then_some(self.guards.hooks)
    }

    /// Whether the guards are known to have vouched for the capability with this base and metadata.
    #[inline(always)]
    pub fn is_vouched(&self, base: u64, metadata: u64) -> bool {
        self.vouched.contains(base, metadata)
    }

    /// Whether the guards vouch for a tagged capability. They are asked unless that is known.
    #[inline]
    pub fn vouch(&mut self, capability: Capability) -> bool {
        let base = capability.base();
        if self.is_vouched(base, capability.metadata()) {
            return true;
        }
        let is_vouched =
            self.is_vouching && self.guards.judges.iter().all(|guard| guard.vouches_for(capability, &mut self.port));
        if is_vouched {
            self.vouched.insert(base, capability.metadata());
        }
        is_vouched
    }

    /// Whether some of what the guards vouched for may no longer hold. Ask at the start of a section, and at each
    /// access if memory [is shared](Self::is_shared), since another hart can then free a block at any moment.
    #[inline(always)]
    pub fn has_withdrawals(&self) -> bool {
        self.space.withdrawals.count() != self.withdrawals_seen
    }

    /// Forgets what no longer holds, and gives the bases of the capabilities that this may concern.
    #[inline]
    pub fn take_withdrawals(&mut self) -> Range<u64> {
        let count = self.space.withdrawals.count();
        let seen = std::mem::replace(&mut self.withdrawals_seen, count);
        let own = &self.port.last_withdrawal;
        let bases = if count == seen + 1 && own.number == count { own.block.clone() } else { EVERY_BASE };
        self.vouched.forget(&bases);
        if self.space.withdrawals.has_ended() {
            self.stop_vouching();
        }
        bases
    }

    /// A program that can reach the revoker's tables can change what guards say with a plain store.
    #[inline]
    pub(super) fn stop_vouching_if_table(&mut self, pte: Pte) {
        if pte.is_metadata() {
            self.space.withdrawals.end();
            self.stop_vouching();
        }
    }

    #[cold]
    pub(super) fn stop_vouching(&mut self) {
        if std::mem::take(&mut self.is_vouching) {
            self.has_stopped_vouching = true;
            self.vouched.forget(&EVERY_BASE);
        }
    }
}
