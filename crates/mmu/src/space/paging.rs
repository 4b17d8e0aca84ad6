//! Giving pages frames: demand-zero pages, files, copy-on-write and `fork`.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use capsweep_cap::Capability;

use super::AddressSpace;
use crate::regions::{FileWindow, Regions};
use crate::{
    Access, Addr, Event, FaultKind, Frame, MapError, Mapping, MemoryFault, PAGE_SIZE, Page, PageEntry, Protection, Pte,
    Region, Sharing,
};

const WHOLE_PAGE: u16 = PAGE_SIZE as u16;

impl AddressSpace {
    /// Handles a page fault. Afterwards the access can be tried again, unless the error says why it never can.
    pub fn resolve(&self, addr: Addr, access: Access) -> Result<(), MemoryFault> {
        let regions = self.regions.lock();
        match regions.find(addr) {
            None => Err(FaultKind::Unmapped),
            Some(region) if !region.mapping.protection.allows(access) => Err(FaultKind::Protected),
            Some(_) => self.back(&regions, addr.page(), access == Access::Write).map(drop),
        }
        .map_err(|kind| kind.at(addr, access))
    }

    /// Gives `page` a frame that no other process has, whatever its protection, which stays as it is.
    pub fn make_exclusive(&self, page: Page) -> Result<PageEntry<'_>, FaultKind> {
        match self.entry(page) {
            Some(entry) if !entry.get().is_copy_on_write() => Ok(entry),
            _ => self.back(&self.regions.lock(), page, true),
        }
    }

    pub(super) fn back(&self, regions: &Regions, page: Page, exclusive: bool) -> Result<PageEntry<'_>, FaultKind> {
        let region = regions.find(page.start()).ok_or(FaultKind::Unmapped)?;
        let mapping = region.mapping;
        let entry = self.table.create_entry(&self.memory, page).ok_or(FaultKind::OutOfMemory)?;
        if mapping.sharing == Sharing::Metadata {
            self.back_metadata(page)?;
        } else if !entry.get().is_present() {
            entry.replace(match &region.file {
                Some(file) => self.file_page(file, page, mapping),
                None => self.zero_page(mapping)?,
            });
        }
        if exclusive && entry.get().is_copy_on_write() {
            // A shared page is marked so only when its file cannot be written.
            if mapping.sharing == Sharing::Shared {
                return Err(FaultKind::Protected);
            }
            self.unshare(entry, mapping.protection)?;
        }
        Ok(entry)
    }

    /// A tag-free page needs no sweep, so it joins the current generation even during an epoch.
    fn tag_free_page(&self, frame: Frame, mapping: Mapping) -> Pte {
        Pte::leaf(frame, mapping, self.generation(), self.target())
    }

    pub(super) fn zero_page(&self, mapping: Mapping) -> Result<Pte, FaultKind> {
        let frame = self.memory.allocate().ok_or(FaultKind::OutOfMemory)?;
        self.observe(&[Event::Store { addr: frame.at(0), len: WHOLE_PAGE }]);
        Ok(self.tag_free_page(frame, mapping))
    }

    /// Only a shared mapping writes to the file's own frame. A private one stores its tags in a copy.
    fn file_page(&self, file: &FileWindow, page: Page, mapping: Mapping) -> Pte {
        let pte = self.tag_free_page(file.frame_at(page.start()), mapping);
        if mapping.sharing == Sharing::Shared && file.view.is_writable() { pte } else { pte.with_copy_on_write(true) }
    }

    fn copy_of(&self, original: Frame) -> Result<Frame, FaultKind> {
        let mut copy = None;
        let copied = self.memory.access(original, || copy = self.memory.duplicate(original));
        copied.inspect_err(|_| copy.into_iter().for_each(|copy| self.memory.release(copy)))?;
        copy.ok_or(FaultKind::OutOfMemory)
    }

    /// The copy keeps the entry's generation and dirty bits: it needs a sweep exactly if the original did.
    fn unshare(&self, entry: PageEntry<'_>, protection: Protection) -> Result<(), FaultKind> {
        let original = entry.get().frame();
        let mut frame = original;
        if !self.memory.is_mapped_once(original) {
            frame = self.copy_of(original)?;
            if self.memory.ram.is_file(original) {
                self.note_written(entry.page().start(), PAGE_SIZE);
            }
            let (from, to) = (original.at(0), frame.at(0));
            self.observe(&[Event::Load { addr: from, len: WHOLE_PAGE }, Event::Store { addr: to, len: WHOLE_PAGE }]);
            // No hart may still read the original once another writes the copy.
            entry.rewrite(|pte| Some(pte.with_protection(Protection::empty())));
            self.shoot_down(entry.page().range());
        }
        entry.rewrite(|pte| Some(pte.with_frame(frame).with_copy_on_write(false).with_protection(protection)));
        if frame != original {
            self.memory.release(original);
        }
        Ok(())
    }

    /// Makes every [`Sharing::NotYetShared`] mapping `Shared`, and gives the capabilities that lost their tags by that.
    /// No hart or sweeper may be at work meanwhile.
    pub fn share_out(&self) -> Vec<Capability> {
        let mut regions = self.regions.lock();
        let mut stripped = Vec::new();
        for mut region in regions.within(&Self::ALL) {
            if region.mapping.sharing != Sharing::NotYetShared {
                continue;
            }
            region.mapping.sharing = Sharing::Shared;
            self.note_remapped(&region.range);
            for entry in self.pages(region.range.clone()) {
                let Some(pinned) = entry.pin() else { continue };
                let frame = pinned.frame();
                stripped.extend(pinned.tags().map(|index| self.memory.read_cap(frame.granule(index))));
                pinned.strip();
                entry.replace(self.tag_free_page(frame, region.mapping));
            }
            self.shoot_down(region.range.clone());
            regions.remove(&region.range);
            regions.insert(region);
        }
        stripped
    }

    /// A copy-on-write copy, without harts or guards. No hart or sweeper may be at work meanwhile. Call
    /// [`share_out`](Self::share_out) first, or what is not yet shared is copied as private memory is.
    pub fn fork(&self) -> Result<Arc<Self>, MapError> {
        let regions = self.regions.lock();
        let is_shared_memory = |region: &&Region| region.mapping.sharing == Sharing::Shared && region.file.is_none();
        for region in regions.within(&Self::ALL).iter().filter(is_shared_memory) {
            for page in region.range.start.page().0..region.range.end.page().0 {
                self.back(&regions, Page(page), false).map_err(|_| MapError::OutOfMemory)?;
            }
        }
        let child = Self::new(self.memory.clone())?;
        *child.regions.lock() = regions.clone();
        *child.metadata.lock() = self.metadata.lock().clone();
        child.withdrawals.inherit(&self.withdrawals);
        child.generation.store(self.generation.load(Acquire), Release);
        let copied = self.pages(Self::ALL).try_for_each(|entry| {
            let copy = child.table.create_entry(&child.memory, entry.page())?;
            let pte = entry.get();
            if pte.is_metadata() {
                copy.replace(pte.with_frame(self.memory.duplicate(pte.frame())?));
                return Some(());
            }
            if !pte.is_shared() {
                entry.replace(pte.with_copy_on_write(true));
            }
            self.memory.retain(pte.frame());
            copy.replace(entry.get());
            Some(())
        });
        self.shoot_down(Self::ALL);
        copied.map(|()| child).ok_or(MapError::OutOfMemory)
    }
}
