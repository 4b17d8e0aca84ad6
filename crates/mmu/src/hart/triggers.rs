//! Stopping the accesses that a debugger wants to see.
//!
//! The TLB gives no fast hit on a page that has a trigger, so only the slow paths look for them.

use std::ops::Range;

use super::Mmu;
use crate::{Access, Addr, FaultKind, MemoryFault, Page};

/// Addresses at which accesses fault with [`FaultKind::Trigger`], before they happen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trigger {
    /// The addresses. There is at least one.
    pub range: Range<Addr>,
    /// The kind of access.
    pub access: Access,
}

impl Trigger {
    pub(crate) fn is_on(&self, page: Page, access: Access) -> bool {
        self.access == access && (self.range.start.page().0..=Addr(self.range.end.0 - 1).page().0).contains(&page.0)
    }
}

impl Mmu {
    /// Replaces the hart's triggers. Where an access meets several, the first counts. The TLB keeps its entries.
    pub fn set_triggers(&mut self, triggers: Vec<Trigger>) {
        self.tlb.set_triggers(triggers);
    }

    /// Whether the hart has a trigger.
    #[inline]
    pub fn has_triggers(&self) -> bool {
        !self.tlb.triggers().is_empty()
    }

    /// Lets accesses pass the triggers, or stops them again.
    pub fn pass_triggers(&mut self, passes: bool) {
        self.passes_triggers = passes;
    }

    /// Faults if a trigger is on one of the `len` bytes at `addr`, for one of these `accesses`.
    #[inline]
    pub(super) fn check_triggers(&self, addr: Addr, len: u64, accesses: &[Access]) -> Result<(), MemoryFault> {
        let is_met = |trigger: &&Trigger| {
            accesses.contains(&trigger.access) && trigger.range.start < addr + len && addr < trigger.range.end
        };
        match self.tlb.triggers().iter().find(is_met) {
            Some(met) if !self.passes_triggers => Err(FaultKind::Trigger.at(addr.max(met.range.start), met.access)),
            _ => Ok(()),
        }
    }
}
