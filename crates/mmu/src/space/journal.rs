//! A journal of all that a replay of the harts' instructions would not find out for itself.
//!
//! A second address space that is given each [`Change`], and runs the same instructions in between, holds the same
//! bytes and tags. That leaves the *volatile* pages, which show a file, are shared with another process, or are the
//! revoker's tables. Anyone may change those unseen, so the journal has a copy of each as a hart found it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_cap::Capability;
use parking_lot::Mutex;

use super::AddressSpace;
use crate::{
    Access, Addr, Attempt, FaultKind, GRANULE_SIZE, MapError, Mapping, PAGE_SIZE, Page, PageEntry, Protection, Pte,
    Region, Sharing, TagMask,
};

/// What has happened to an address space since its journal was last taken.
#[derive(Default)]
pub struct Journal {
    /// What anything but an instruction has changed, as it stands now.
    pub changes: Vec<Change>,
    /// The volatile pages that were used, each as it was before its first use.
    pub volatile: Vec<Contents>,
    /// What guards have decided against.
    pub verdicts: Vec<Verdict>,
}

/// A change that no instruction made.
pub enum Change {
    /// These addresses were unmapped, and then these parts of them mapped as zeros.
    Remapped(Range<Addr>, Box<[(Range<Addr>, Protection)]>),
    /// Some granules were written.
    Written(Contents),
    /// A page has lost all its tags but these.
    Swept(Page, TagMask),
}

/// Whole granules of one page.
pub struct Contents {
    start: Addr,
    length: u16,
    protection: Protection,
    /// Without the zeros at their end.
    bytes: Box<[u8]>,
    /// The indices in the page of the granules that are tagged.
    tagged: Box<[u8]>,
}

/// A guard's decision that changes what an instruction does.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// This capability lost its tag as it was loaded.
    Filtered(Capability),
    /// The program was told that this capability has no tag.
    Retired(Capability),
    /// This authority was refused this access.
    Refused(Capability, Addr, Access),
}

impl Verdict {
    /// The refusal of `attempt`.
    pub fn refusing(attempt: &Attempt) -> Self {
        Self::Refused(attempt.authority, attempt.addr, attempt.access)
    }
}

impl Contents {
    /// The page that they are in.
    pub fn page(&self) -> Page {
        self.start.page()
    }

    /// The bytes that they take beyond their own size.
    pub fn footprint(&self) -> usize {
        self.bytes.len() + self.tagged.len()
    }

    fn range(&self) -> Range<Addr> {
        self.start..self.start + u64::from(self.length)
    }
}

#[derive(Default)]
pub(super) struct Notes {
    are_kept: AtomicBool,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    places: Vec<Place>,
    volatile: BTreeMap<Page, Contents>,
    verdicts: Vec<Verdict>,
}

/// Where something has changed.
#[derive(PartialEq)]
enum Place {
    Remapped(Range<Addr>),
    Written(Range<Addr>),
    Swept(Page),
}

/// A replay never meets a fault, so all that matters of a protection is whether the page can hold code.
fn for_replay(is_executable: bool) -> Protection {
    if is_executable { Protection::all() } else { Protection::READ_WRITE }
}

/// Taking notes. Without a journal, each of these costs one load.
impl AddressSpace {
    /// Starts or ends the journal. Its first changes make all that the space holds now.
    ///
    /// The TLBs must be rid of [volatile](Self::is_volatile) pages when it starts, and none enters while it is kept.
    pub fn keep_journal(&self, is_kept: bool) {
        *self.notes.pending.lock() = Pending::default();
        self.notes.are_kept.store(is_kept, Relaxed);
        self.note_remapped(&Self::ALL);
    }

    /// Whether a page can change without a note.
    pub fn is_volatile(&self, pte: Pte) -> bool {
        pte.is_shared() || pte.is_metadata() || self.memory.ram.is_file(pte.frame())
    }

    /// Tells the journal of bytes that something other than an instruction writes.
    #[inline]
    pub fn note_written(&self, start: Addr, length: u64) {
        if self.notes.are_kept.load(Relaxed) {
            self.note(Place::Written(start..start + length));
        }
    }

    /// Tells the journal that a sweep has cleared tags in `page`.
    #[inline]
    pub fn note_swept(&self, page: Page) {
        if self.notes.are_kept.load(Relaxed) {
            self.note(Place::Swept(page));
        }
    }

    pub(super) fn note_remapped(&self, range: &Range<Addr>) {
        if self.notes.are_kept.load(Relaxed) {
            self.note(Place::Remapped(range.clone()));
        }
    }

    #[cold]
    fn note(&self, place: Place) {
        let places = &mut self.notes.pending.lock().places;
        if places.last() != Some(&place) {
            places.push(place);
        }
    }

    #[cold]
    pub(crate) fn note_verdict(&self, verdict: Verdict) {
        if self.notes.are_kept.load(Relaxed) {
            let verdicts = &mut self.notes.pending.lock().verdicts;
            if !verdicts.contains(&verdict) {
                verdicts.push(verdict);
            }
        }
    }

    /// A hart is about to use `page`. Says whether the journal must hear of its next use too.
    #[inline]
    pub(crate) fn note_use(&self, page: Page, pte: Pte) -> bool {
        self.notes.are_kept.load(Relaxed) && self.copy_if_volatile(page, pte)
    }

    #[cold]
    fn copy_if_volatile(&self, page: Page, pte: Pte) -> bool {
        if !self.is_volatile(pte) {
            return false;
        }
        let volatile = &mut self.notes.pending.lock().volatile;
        if !volatile.contains_key(&page) {
            volatile.extend(self.entry(page).and_then(|entry| self.contents(entry, &Self::ALL)).map(|all| (page, all)));
        }
        true
    }
}

/// Reading the journal.
impl AddressSpace {
    /// Takes all that has been noted. No hart or sweeper may be at work meanwhile.
    pub fn take_journal(&self) -> Journal {
        let Pending { places, volatile, verdicts } = std::mem::take(&mut *self.notes.pending.lock());
        let mut changes = Vec::new();
        for place in places {
            match place {
                Place::Remapped(range) => {
                    changes.push(Change::Remapped(range.clone(), self.steady_parts(&range)));
                    changes.extend(self.steady_contents(&range).map(Change::Written));
                }
                Place::Written(range) => changes.extend(self.steady_contents(&range).map(Change::Written)),
                Place::Swept(page) => {
                    let pinned = self.entry(page).and_then(PageEntry::pin);
                    changes.extend(pinned.map(|pinned| Change::Swept(page, pinned.tags())));
                }
            }
        }
        Journal { changes, volatile: volatile.into_values().collect(), verdicts }
    }

    /// The parts of `range` that are the process's own anonymous memory.
    fn steady_parts(&self, range: &Range<Addr>) -> Box<[(Range<Addr>, Protection)]> {
        let is_steady = |region: &Region| {
            !region.shows_file() && matches!(region.mapping.sharing, Sharing::Private | Sharing::NotYetShared)
        };
        let part = |region: Region| (region.range, for_replay(region.mapping.protection.allows(Access::Execute)));
        self.regions(range.clone()).into_iter().filter(is_steady).map(part).collect()
    }

    fn steady_contents(&self, range: &Range<Addr>) -> impl Iterator<Item = Contents> {
        let steady = self.pages(range.clone()).filter(|entry| !self.is_volatile(entry.get()));
        steady.filter_map(|entry| self.contents(entry, range))
    }

    /// The granules of a page that `range` meets.
    fn contents(&self, entry: PageEntry<'_>, range: &Range<Addr>) -> Option<Contents> {
        let pinned = entry.pin()?;
        let page = entry.page().range();
        let start = range.start.max(page.start).align_down(GRANULE_SIZE);
        let length = range.end.min(page.end).0.next_multiple_of(GRANULE_SIZE).checked_sub(start.0)?;
        let mut bytes = vec![0; length as usize];
        self.memory.access(pinned.frame(), || self.memory.read(pinned.frame().at(start.0), &mut bytes)).ok()?;
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let first = start.page_offset() / GRANULE_SIZE;
        let granules = first as usize..(first + length / GRANULE_SIZE) as usize;
        Some(Contents {
            start,
            length: length as u16,
            protection: for_replay(entry.get().allows(Access::Execute)),
            bytes: bytes[..used].into(),
            tagged: pinned.tags().filter(|index| granules.contains(index)).map(|index| index as u8).collect(),
        })
    }
}

/// Following another address space's journal.
impl AddressSpace {
    /// Makes the same change here.
    pub fn apply(self: &Arc<Self>, change: &Change) -> Result<(), MapError> {
        match change {
            Change::Remapped(range, parts) => {
                self.unmap(range.clone())?;
                parts.iter().try_for_each(|(part, protection)| self.map_for_replay(part.clone(), *protection))
            }
            Change::Written(contents) => self.restore(contents),
            Change::Swept(page, kept) => self.keep_tags(*page, *kept).map_err(|_| MapError::OutOfMemory),
        }
    }

    /// Writes `contents`, and maps their page if need be.
    pub fn restore(self: &Arc<Self>, contents: &Contents) -> Result<(), MapError> {
        const ZEROS: [u8; PAGE_SIZE as usize] = [0; _];
        let page = contents.page();
        if self.regions.lock().find(contents.start).is_none() {
            self.map_for_replay(page.range(), contents.protection)?;
        }
        let (_, pinned) = self.writable(contents.start).map_err(|_| MapError::OutOfMemory)?;
        let zeros = contents.start + contents.bytes.len() as u64;
        self.memory.write(pinned.frame().at(contents.start.0), &contents.bytes);
        self.memory.write(pinned.frame().at(zeros.0), &ZEROS[..(contents.range().end - zeros) as usize]);
        for &index in &contents.tagged {
            let addr = page.start() + u64::from(index) * GRANULE_SIZE;
            let tagged = self.memory.ram.cell(pinned.frame().at(addr.0)).granule().contents(true);
            self.write_cap(addr, tagged).map_err(|_| MapError::OutOfMemory)?;
        }
        Ok(())
    }

    fn map_for_replay(&self, range: Range<Addr>, protection: Protection) -> Result<(), MapError> {
        self.map(range, Mapping::private(protection).uncounted())
    }

    fn keep_tags(&self, page: Page, mut kept: TagMask) -> Result<(), FaultKind> {
        if self.entry(page).is_none() {
            return Ok(());
        }
        let frame = self.make_exclusive(page)?.get().frame();
        let mut next_kept = kept.next();
        for index in self.memory.tags(frame) {
            while next_kept.is_some_and(|next| next < index) {
                next_kept = kept.next();
            }
            if next_kept != Some(index) {
                self.memory.ram.cell(frame.granule(index)).granule().clear_tag();
            }
        }
        Ok(())
    }
}
