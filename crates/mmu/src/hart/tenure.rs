//! A hart's side of the [titles](crate::titles), which say where it may do without locks.

use super::Mmu;
use crate::title::{Holder, Tenure};
use crate::{Access, Addr, AddressSpace, FaultKind, MemoryFault, Page, Pte};

impl Mmu {
    /// Until now the hart had every page to itself, without any title.
    #[cold]
    pub(super) fn start_sharing(&mut self) {
        self.shared = true;
        self.tlb.remove(AddressSpace::ALL);
    }

    /// Handles a fault on a [held](FaultKind::Held) page, between sections. Afterwards the access can be tried again.
    pub fn take_page(&mut self, page: Page) {
        self.space.titles.transfer(page, Holder::Hart(self.id), || ());
    }

    /// Whether the TLB has the page of `addr` as one that other harts use too.
    #[inline]
    pub fn needs_locks(&self, addr: Addr) -> bool {
        self.tlb.tenure(addr.page()) == Tenure::Common
    }

    #[inline]
    pub(super) fn tenure(&self, page: Page, pte: Pte) -> Tenure {
        if !self.shared {
            Tenure::Sole
        } else if pte.is_shared() {
            // Its frame may have other addresses, with other titles.
            Tenure::Common
        } else {
            self.space.titles.of(page).tenure(self.id)
        }
    }

    /// Gets the right to store to the page of `addr`, and to load capabilities from it, until this section ends.
    #[inline]
    pub(super) fn secure(&mut self, addr: Addr, pte: Pte, access: Access) -> Result<(), MemoryFault> {
        let page = addr.page();
        if !self.shared || pte.is_shared() || self.tlb.tenure(page) != Tenure::None {
            return Ok(());
        }
        match self.space.titles.of(page).claim(self.id) {
            Tenure::None => return Err(FaultKind::Held.at(addr, access)),
            tenure if self.tlb.get(page).is_some() => self.tlb.insert(page, pte, tenure),
            _ => {}
        }
        Ok(())
    }
}
