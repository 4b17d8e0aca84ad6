//! Giving frames to the revoker's tables.
//!
//! A guard may write to a table from inside a hart's section. It must not wait for the lock on the regions there, whose
//! holder may be waiting for that section to end. So these pages get their frames without it.

use super::AddressSpace;
use crate::{FaultKind, Page, Pte};

impl AddressSpace {
    /// Gives a page of a metadata mapping its frame, unless it has one. Any other page is `Protected`.
    #[cold]
    pub(crate) fn back_metadata(&self, page: Page) -> Result<Pte, FaultKind> {
        let tables = self.metadata.lock();
        let region = tables.iter().find(|region| region.range.contains(&page.start())).ok_or(FaultKind::Protected)?;
        let entry = self.table.create_entry(&self.memory, page).ok_or(FaultKind::OutOfMemory)?;
        if !entry.get().is_present() {
            entry.replace(self.zero_page(region.mapping)?);
        }
        Ok(entry.get())
    }
}
