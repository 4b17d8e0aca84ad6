//! One process's address space: its regions, its page table, and the harts that cache it.

mod cleaning;
mod journal;
mod metadata;
mod paging;
mod privileged;

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Once};

use capsweep_cap::Capability;
use capsweep_isa::Target;
use parking_lot::{Mutex, RwLock};

use self::journal::Notes;
pub use self::journal::{Change, Contents, Journal, Verdict};
use crate::guard::Guards;
use crate::regions::{FileWindow, Regions};
use crate::shootdown::{Mailbox, Roster};
use crate::table::PageTable;
use crate::titles::Titles;
use crate::vouching::Withdrawals;
use crate::{
    ADDRESS_LIMIT, Addr, Claim, Denial, Event, FileView, Frame, Generation, Guard, HartId, MapError, Mapping, Memory,
    PAGE_SIZE, Page, PageEntry, Protection, Region, Sharing, Witness,
};

/// A shootdown of more pages than this empties the TLBs.
pub(crate) const MOST_SINGLE_PAGES: u64 = 64;

/// One process's memory.
///
/// Changes to it wait for harts to leave their sections, so they must not be made from inside one.
pub struct AddressSpace {
    memory: Arc<Memory>,
    table: PageTable,
    /// Its lock also orders every change to which frame a page has.
    regions: Mutex<Regions>,
    /// Those of the regions that hold metadata. They are never unmapped.
    metadata: Mutex<Vec<Region>>,
    generation: AtomicBool,
    code_version: AtomicU64,
    roster: Arc<Roster>,
    pub(crate) titles: Titles,
    /// Done when a task that is no hart first writes beside them.
    company: Once,
    next_hart: AtomicU64,
    guards: RwLock<Guards>,
    pub(crate) withdrawals: Withdrawals,
    witnesses: RwLock<Vec<Arc<dyn Witness>>>,
    is_witnessed: AtomicBool,
    notes: Notes,
}

impl AddressSpace {
    /// Every address that can be mapped.
    pub const ALL: Range<Addr> = Addr(0)..ADDRESS_LIMIT;

    /// An empty address space.
    pub fn new(memory: Arc<Memory>) -> Result<Arc<Self>, MapError> {
        Ok(Arc::new(Self {
            table: PageTable::new(&memory).ok_or(MapError::OutOfMemory)?,
            memory,
            regions: Mutex::default(),
            metadata: Mutex::default(),
            generation: false.into(),
            code_version: 0.into(),
            roster: Arc::default(),
            titles: Titles::default(),
            company: Once::new(),
            next_hart: 0.into(),
            withdrawals: Withdrawals::default(),
            guards: RwLock::default(),
            witnesses: RwLock::default(),
            is_witnessed: false.into(),
            notes: Notes::default(),
        }))
    }

    /// The same address space in `memory`, which was [frozen](Memory::freeze) from its own just now. The twin has no
    /// harts, guards or witnesses. `None` if a file is mapped.
    pub fn twin(&self, memory: Arc<Memory>) -> Option<Arc<Self>> {
        let regions = self.regions.lock();
        if regions.within(&Self::ALL).iter().any(Region::shows_file) {
            return None;
        }
        Some(Arc::new(Self {
            memory,
            table: self.table.clone(),
            regions: Mutex::new(regions.clone()),
            metadata: Mutex::new(self.metadata.lock().clone()),
            generation: self.generation.load(Acquire).into(),
            code_version: self.code_version().into(),
            roster: Arc::default(),
            titles: Titles::default(),
            company: Once::new(),
            next_hart: self.next_hart.load(Relaxed).into(),
            withdrawals: self.withdrawals.twin(),
            guards: RwLock::default(),
            witnesses: RwLock::default(),
            is_witnessed: false.into(),
            notes: Notes::default(),
        }))
    }

    /// The physical memory behind it.
    #[inline]
    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// The target of its memory.
    #[inline]
    pub fn target(&self) -> Target {
        self.memory.target()
    }

    /// Adds a guard for harts that are made from now on. Guards run in the order in which they were added.
    pub fn add_guard(&self, guard: Arc<dyn Guard>) {
        if guard.can_vouch() {
            self.withdrawals.start_counting();
        }
        // A strategy may fill memory under a lock that its guard waits for, inside another hart's section.
        self.titles.abolish();
        self.guards.write().add(&guard);
    }

    /// Withdraws all that guards have [vouched for](Guard::vouches_for). Each hart knows by its next section.
    pub fn withdraw_vouching(&self) {
        self.withdrawals.add();
    }

    /// The same for good, and for its children too: guards are asked about every access from now on.
    pub fn end_vouching(&self) {
        self.withdrawals.end();
    }

    /// Whether vouching has [ended](Self::end_vouching).
    pub fn has_vouching_ended(&self) -> bool {
        self.withdrawals.has_ended()
    }

    pub(crate) fn guards(&self) -> Guards {
        self.guards.read().clone()
    }

    /// Adds a witness. A [`fork`](Self::fork) starts without any.
    pub fn add_witness(&self, witness: Arc<dyn Witness>) {
        self.witnesses.write().push(witness);
        self.is_witnessed.store(true, Relaxed);
    }

    /// Whether it has a witness.
    pub fn is_witnessed(&self) -> bool {
        self.is_witnessed.load(Relaxed)
    }

    /// Tells the witnesses.
    #[cold]
    pub fn report_denial(&self, capability: Capability, how: Denial) {
        self.witnesses.read().iter().for_each(|witness| witness.denied(capability, how));
    }

    /// Takes the right to clear tags in this space's frames. Hold it briefly: a memory has 64.
    pub fn claim(&self) -> Claim<'_> {
        self.memory.claim(self.is_witnessed().then_some(self))
    }

    /// Maps zero-filled pages over `range`, in the place of whatever was there.
    pub fn map(&self, range: Range<Addr>, mapping: Mapping) -> Result<(), MapError> {
        check_range(&range)?;
        self.replace(Region { range, mapping, file: None })
    }

    /// Maps the pages of a file from `offset` on. A private mapping shows them until it writes to them.
    pub fn map_file(
        &self,
        range: Range<Addr>,
        mapping: Mapping,
        view: Arc<FileView>,
        offset: u64,
    ) -> Result<(), MapError> {
        check_range(&range)?;
        let bytes = offset..offset.saturating_add(range.end - range.start);
        if !offset.is_multiple_of(PAGE_SIZE) || !view.shows(&bytes) || mapping.sharing == Sharing::Metadata {
            return Err(MapError::BadRange);
        }
        let file = FileWindow { view, displacement: offset.wrapping_sub(range.start.0) };
        self.replace(Region { range, mapping, file: Some(file) })
    }

    fn replace(&self, new: Region) -> Result<(), MapError> {
        let range = new.range.clone();
        let mut regions = self.regions.lock();
        let old = regions.within(&range);
        self.check_limit(&regions, &old, std::slice::from_ref(&new))?;
        self.note_remapped(&range);
        if !old.is_empty() {
            regions.remove(&range);
            self.drop_frames(range, &old);
        }
        if new.mapping.sharing == Sharing::Metadata {
            self.metadata.lock().push(new.clone());
        }
        regions.insert(new);
        Ok(())
    }

    /// Unmaps whatever is in `range`.
    pub fn unmap(&self, range: Range<Addr>) -> Result<(), MapError> {
        check_range(&range)?;
        let mut regions = self.regions.lock();
        let old = regions.within(&range);
        regions.remove(&range);
        self.drop_frames(range, &old);
        Ok(())
    }

    /// Takes the frames from the pages in `range`, which stay mapped and read as zeros, or as their file.
    pub fn discard(&self, range: Range<Addr>) -> Result<(), MapError> {
        check_range(&range)?;
        let regions = self.regions.lock();
        self.drop_frames(range.clone(), &regions.within(&range));
        Ok(())
    }

    /// Moves whatever is in `range` to the unmapped addresses from `start` on. The pages keep their frames.
    ///
    /// A sweep that is under way may miss them.
    pub fn relocate(&self, range: Range<Addr>, start: Addr) -> Result<(), MapError> {
        let distance = start - range.start;
        let destination = start..range.end + distance;
        check_range(&range).and(check_range(&destination))?;
        let mut regions = self.regions.lock();
        let old = regions.within(&range);
        let is_metadata = |region: &Region| region.mapping.sharing == Sharing::Metadata;
        if !regions.within(&destination).is_empty() || old.iter().any(is_metadata) {
            return Err(MapError::BadRange);
        }
        let with_destination = |entry: PageEntry<'_>| {
            let page = (entry.page().start() + distance).page();
            self.table.create_entry(&self.memory, page)
        };
        let moves = self.pages(range.clone()).map(|entry| Some((entry, with_destination(entry)?)));
        for (from, to) in moves.collect::<Option<Vec<_>>>().ok_or(MapError::OutOfMemory)? {
            to.replace(from.replace(Default::default()));
        }
        regions.remove(&range);
        self.note_code_change(&old);
        self.note_remapped(&range);
        self.note_remapped(&destination);
        old.into_iter().for_each(|region| regions.insert(region.shifted(distance)));
        self.shoot_down(range);
        Ok(())
    }

    /// Changes the protection of `range`, all of which must be mapped.
    pub fn protect(&self, range: Range<Addr>, protection: Protection) -> Result<(), MapError> {
        check_range(&range)?;
        let mut regions = self.regions.lock();
        let old = regions.within(&range);
        if old.iter().map(|region| region.range.end - region.range.start).sum::<u64>() != range.end - range.start {
            return Err(MapError::Unmapped);
        }
        let mut new = old.clone();
        new.iter_mut().for_each(|region| region.mapping.protection = protection);
        self.check_limit(&regions, &old, &new)?;
        if old.iter().any(|region| (region.mapping.protection ^ protection).contains(Protection::EXECUTE)) {
            self.note_remapped(&range);
        }
        regions.remove(&range);
        new.into_iter().for_each(|region| regions.insert(region));
        for entry in self.pages(range.clone()) {
            entry.rewrite(|pte| Some(pte.with_protection(protection)));
        }
        self.note_code_change(&old);
        self.shoot_down(range);
        Ok(())
    }

    fn check_limit(&self, regions: &Regions, old: &[Region], new: &[Region]) -> Result<(), MapError> {
        let [old, new] = [old, new].map(|regions| regions.iter().map(Region::commitment).sum::<u64>());
        if regions.committed() - old + new > self.memory.limit() { Err(MapError::OutOfMemory) } else { Ok(()) }
    }

    fn drop_frames(&self, range: Range<Addr>, old: &[Region]) {
        self.note_remapped(&range);
        let droppable = self.pages(range.clone()).filter(|entry| !entry.get().is_metadata());
        let frames: Vec<_> = droppable.map(|entry| entry.replace(Default::default()).frame()).collect();
        self.note_code_change(old);
        if !frames.is_empty() {
            self.observe(&[Event::Unmap { pages: frames.len() as u32 }]);
            self.shoot_down(range);
            frames.into_iter().for_each(|frame| self.memory.release(frame));
        }
    }

    fn note_code_change(&self, regions: &[Region]) {
        if regions.iter().any(|region| region.mapping.protection.contains(Protection::EXECUTE)) {
            self.invalidate_code();
        }
    }

    /// Makes every hart decode its instructions afresh, from its next section on.
    pub fn invalidate_code(&self) {
        self.code_version.fetch_add(1, AcqRel);
    }

    #[inline]
    pub(crate) fn code_version(&self) -> u64 {
        self.code_version.load(Acquire)
    }

    /// The parts of regions that lie in `range`, in address order.
    pub fn regions(&self, range: Range<Addr>) -> Vec<Region> {
        self.regions.lock().within(&range)
    }

    /// The page-table entry of `page`, if the page has a frame.
    #[inline]
    pub fn entry(&self, page: Page) -> Option<PageEntry<'_>> {
        self.table.entry(&self.memory, page).filter(|entry| entry.get().is_present())
    }

    pub(crate) fn leaf_table(&self, page: Page) -> Option<Frame> {
        self.table.leaf_table(&self.memory, page)
    }

    /// The entries of the pages in `range` that have frames, in address order.
    #[inline]
    pub fn pages(&self, range: Range<Addr>) -> impl Iterator<Item = PageEntry<'_>> {
        self.table.present(&self.memory, range)
    }

    /// The generation that new pages and new harts start in.
    #[inline]
    pub fn generation(&self) -> Generation {
        Generation::from_bit(self.generation.load(Acquire))
    }

    /// Flips the generation that new pages and new harts start in, and returns it. Existing ones are unchanged.
    pub fn flip_generation(&self) -> Generation {
        let _no_page_is_being_added = self.regions.lock();
        self.generation.fetch_not(AcqRel);
        self.generation()
    }

    /// Removes `range` from every TLB. No hart uses an older entry once this returns.
    pub fn shoot_down(&self, range: Range<Addr>) {
        self.roster.shoot_down(&range);
        self.memory.counts.shootdowns.fetch_add(1, Relaxed);
        let harts = self.roster.harts().try_into().unwrap_or(u16::MAX);
        self.observe(&[Event::Shootdown { harts, everything: empties_tlbs(&range) }]);
    }

    /// The same, after capability-dirty bits have been cleared. A machine that keeps those elsewhere pays nothing.
    pub fn shoot_down_dirty_bits(&self, range: Range<Addr>) {
        self.roster.shoot_down(&range);
        self.memory.counts.shootdowns.fetch_add(1, Relaxed);
        self.observe(&[Event::DirtyBitsCleared { everything: empties_tlbs(&range) }]);
    }

    pub(crate) fn register(&self) -> (HartId, Arc<Mailbox>) {
        let id = HartId(self.next_hart.fetch_add(1, Relaxed));
        (id, self.open_mailbox(id))
    }

    pub(crate) fn open_mailbox(&self, hart: HartId) -> Arc<Mailbox> {
        let mailbox = self.roster.open_mailbox();
        self.titles.add_hart(hart, &mailbox);
        mailbox
    }

    /// Shares the memory while a lone hart may be running. That follows no titles, so it could otherwise load a
    /// capability that is half overwritten and still tagged.
    pub(crate) fn share_with_running_hart(&self) {
        self.company.call_once(|| {
            if !self.memory.is_shared() {
                self.memory.share();
                self.shoot_down(Self::ALL);
            }
        });
    }

    fn observe(&self, events: &[Event]) {
        if let Some(observer) = self.memory.observer() {
            observer.observe(events);
        }
    }
}

impl Drop for AddressSpace {
    fn drop(&mut self) {
        // The last holder of the memory need not tidy it.
        if Arc::strong_count(&self.memory) > 1 {
            self.pages(Self::ALL).for_each(|entry| self.memory.release(entry.get().frame()));
            self.table.release(&self.memory);
        }
    }
}

fn empties_tlbs(range: &Range<Addr>) -> bool {
    (range.end - range.start) / PAGE_SIZE > MOST_SINGLE_PAGES
}

fn check_range(range: &Range<Addr>) -> Result<(), MapError> {
    let whole_pages = range.start.page_offset() == 0 && range.end.page_offset() == 0;
    if whole_pages && !range.is_empty() && range.end <= ADDRESS_LIMIT { Ok(()) } else { Err(MapError::BadRange) }
}
