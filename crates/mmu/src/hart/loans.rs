//! A hart's use of the frames of files, which can be lost at any moment.
//!
//! Such a frame stays in the TLB for one section only. So a page that was lost before the section faults at the very
//! access, and one that is lost during it is reported at its end, before the guest can act on what it read.

use super::Mmu;
use crate::{Access, Addr, FaultKind, Frame, MemoryFault};

impl Mmu {
    pub(super) fn borrow(&mut self, addr: Addr, frame: Frame, access: Access) -> Result<(), MemoryFault> {
        let fault = FaultKind::LostPage.at(addr, access);
        self.loans.push((self.space.memory().files.borrow(frame).ok_or(fault)?, fault));
        Ok(())
    }

    #[inline(never)]
    pub(super) fn return_loans(&mut self) {
        for (loan, fault) in self.loans.drain(..) {
            self.tlb.remove(fault.addr.page().range());
            if !self.space.memory().files.has_lasted(loan) {
                self.late_fault.get_or_insert(fault);
            }
        }
    }

    /// The first access to a page that a file lost in the middle of a section. Ask after each.
    ///
    /// Loads from that page may have given zeros, and stores to it may be gone.
    #[inline]
    pub fn take_late_fault(&mut self) -> Option<MemoryFault> {
        self.late_fault.take()
    }
}
