//! Sweeping one page, while harts race for it.

use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_engine::Engine;
use capsweep_mmu::{
    Addr, AddressSpace, Claim, Denial, Event, GRANULE_SIZE, Generation, PAGE_SIZE, Page, PageEntry, PinnedFrame, Port,
    Pte, Routine, SweepMode, TagMask,
};

use crate::unmapped::Unmapped;
use crate::{Guide, Place, Plan, Revoker, Tally, Visit, World, is_revocable, layout};

/// The means to sweep pages, on one task.
pub struct Sweeper {
    pub(crate) revoker: Arc<Revoker>,
    pub(crate) world: Arc<dyn World>,
    pub(crate) port: Port,
    pub(crate) tally: Tally,
    /// Pages that were found to hold no tag.
    tag_free: Vec<Page>,
    unmapped: Unmapped,
}

/// The address space that `sweeper` works on, with which a strategy could forge capabilities. It is for the tests of
/// the checker, and `capsweep` does not export it.
pub fn address_space_of(sweeper: &Sweeper) -> &Arc<AddressSpace> {
    sweeper.space()
}

/// What a strategy can see and do.
impl Sweeper {
    /// The way to the bitmap and the strategy's tables.
    pub fn memory(&mut self) -> &mut Port {
        &mut self.port
    }

    /// The time, in the engine's ticks.
    pub fn now(&self) -> u64 {
        self.engine().now()
    }

    /// The load generation that the harts are in.
    pub fn generation(&self) -> Generation {
        self.space().generation()
    }

    /// The resident pages in `range`, with their entries as they are now. Looking costs no modelled time.
    pub fn pages(&self, range: Range<Addr>) -> Vec<(Page, Pte)> {
        self.space().pages(range).map(|entry| (entry.page(), entry.get())).collect()
    }

    /// The address space that `munmap` has condemned and this epoch has to clear, in address order. Sweeps revoke the
    /// capabilities that are based there, whatever the heap policy says.
    pub fn unmapped(&self) -> &[Range<u64>] {
        self.unmapped.ranges()
    }

    /// What is painted in the bitmap, by the heap policy or by an allocator of the guest's own, in address order. It
    /// reads the whole of the bitmap that is in use.
    pub fn painted(&mut self) -> Vec<Range<Addr>> {
        let mut ranges: Vec<Range<Addr>> = Vec::new();
        let pages = self.pages(layout::BITMAP);
        for word in pages.iter().flat_map(|(page, _)| (0..PAGE_SIZE).step_by(8).map(|offset| page.start() + offset)) {
            let bits = self.port.peek(word);
            let first_granule = (word - layout::BITMAP.start) * 8;
            for bit in (0..64).filter(|bit| bits >> bit & 1 == 1) {
                let start = Addr((first_granule + bit) * GRANULE_SIZE);
                match ranges.last_mut() {
                    Some(last) if last.end == start => last.end = start + GRANULE_SIZE,
                    _ => ranges.push(start..start + GRANULE_SIZE),
                }
            }
        }
        ranges
    }

    /// Whether `capability` is dead, by the strategy's test or the OS's.
    pub fn is_dead(&mut self, capability: Capability) -> bool {
        self.is_freed(capability) || self.unmapped.condemns(capability)
    }

    /// Lets the fuzzer's scheduler run something else here.
    pub async fn race_point(&mut self) {
        if self.engine().wants_fine_yields() {
            self.port.flush();
            self.engine().race_point().await;
        }
    }

    /// Applies `plan` to one page, if it is resident.
    pub async fn sweep_page(&mut self, page: Page, plan: Plan) {
        self.sweep_one(page, &plan, None).await;
    }

    /// The same, but `guide` decides whether to read it.
    pub async fn sweep_page_guided(&mut self, page: Page, plan: Plan, guide: &dyn Guide) {
        self.sweep_one(page, &plan, Some(guide)).await;
    }
}

/// A page that a sweep is going to read.
#[derive(Clone, Copy)]
pub(crate) struct Chosen<'a> {
    entry: PageEntry<'a>,
    /// The guide that wants to hear what is in it.
    surveyor: Option<&'a dyn Guide>,
}

impl Chosen<'_> {
    fn is_watched(self, plan: &Plan) -> bool {
        plan.watches_stores || self.surveyor.is_some()
    }
}

/// The steps of a page's sweep.
impl Sweeper {
    pub(crate) fn new(revoker: Arc<Revoker>, world: Arc<dyn World>) -> Self {
        let port = revoker.background_port();
        let unmapped = revoker.unmapped_ranges();
        Self { revoker, world, port, tally: Tally::default(), tag_free: Vec::new(), unmapped }
    }

    /// Hands in what has been counted so far.
    pub(crate) fn report(&mut self) {
        self.port.flush();
        self.revoker.absorb(std::mem::take(&mut self.tally), &mut self.tag_free);
    }

    pub(crate) fn space(&self) -> &Arc<AddressSpace> {
        self.revoker.space()
    }

    pub(crate) fn engine(&self) -> &Engine {
        self.revoker.engine()
    }

    fn is_freed(&mut self, capability: Capability) -> bool {
        is_revocable(capability) && self.revoker.strategy().is_dead(capability, &mut self.port)
    }

    /// Whether the capability at `place` loses its tag.
    pub(crate) fn revokes(&mut self, capability: Capability, place: Place) -> bool {
        (self.is_freed(capability) && self.revoker.strategy().heap().revokes(capability, place, &mut self.port))
            || self.unmapped.condemns(capability)
    }

    async fn sweep_one(&mut self, page: Page, plan: &Plan, guide: Option<&dyn Guide>) {
        let space = self.space().clone();
        if let Some(chosen) = space.entry(page).and_then(|entry| self.choose(entry, plan, guide)) {
            self.watch_stores(&[chosen], plan).await;
            self.read(chosen, plan).await;
        }
    }

    /// Settles a page's entry if that needs no look at its contents, and otherwise picks the page to be read.
    #[inline]
    pub(crate) fn choose<'a>(
        &mut self,
        entry: PageEntry<'a>,
        plan: &Plan,
        guide: Option<&'a dyn Guide>,
    ) -> Option<Chosen<'a>> {
        if self.skip(entry, plan) {
            return None;
        }
        match guide.map_or(Visit::Read, |guide| guide.choose(entry.page(), entry.get(), self)) {
            Visit::Read => Some(Chosen { entry, surveyor: None }),
            Visit::Survey => Some(Chosen { entry, surveyor: guide }),
            Visit::Skip => {
                let generation = self.generation();
                let changed = entry.update(|pte| (plan.settles)(pte, generation));
                self.log_update(entry, changed.is_some());
                None
            }
            Visit::Strip => (!self.strip(entry, plan)).then_some(Chosen { entry, surveyor: None }),
        }
    }

    /// Clears a page's tags and settles its entry, unless its frame is shared or changes. Says whether it did.
    fn strip(&mut self, entry: PageEntry<'_>, plan: &Plan) -> bool {
        let is_own =
            |pinned: &PinnedFrame<'_>| entry.get().frame() == pinned.frame() && !entry.get().is_copy_on_write();
        let Some(pinned) = entry.pin().filter(is_own) else { return false };
        let space = self.space();
        if space.is_witnessed() {
            for index in pinned.tags() {
                let addr = entry.page().start() + index as u64 * GRANULE_SIZE;
                space.report_denial(space.memory().read_cap(pinned.frame().granule(index)), Denial::Stripped(addr));
            }
        }
        pinned.strip();
        space.note_swept(entry.page());
        self.log_work(Routine::HoldPage, plan.mode);
        self.port.log(Event::SweepStrip { frame: pinned.frame(), mode: plan.mode });
        self.tag_free.push(entry.page());
        self.settle(entry, &pinned, plan)
    }

    /// Settles a page's entry if it still has the frame that was swept, and says whether it has.
    fn settle(&mut self, entry: PageEntry<'_>, swept: &PinnedFrame<'_>, plan: &Plan) -> bool {
        let generation = self.generation();
        let mut same_frame = true;
        let changed = entry.update(|pte| {
            same_frame = pte.frame() == swept.frame();
            if same_frame { (plan.settles)(pte, generation) } else { None }
        });
        self.log_update(entry, changed.is_some());
        same_frame
    }

    /// Settles a page's entry if `plan` does not read the page, and says whether that is so.
    #[inline]
    fn skip(&mut self, entry: PageEntry<'_>, plan: &Plan) -> bool {
        let generation = self.generation();
        self.log_entry(entry, plan.mode);
        let mut skipped = true;
        let changed = entry.update(|pte| {
            skipped = !(plan.reads)(pte, generation);
            if skipped { (plan.settles)(pte, generation) } else { None }
        });
        self.log_update(entry, changed.is_some());
        skipped
    }

    /// Makes the next capability store to each of the watched `pages` set its CD bit. They share one shootdown.
    pub(crate) async fn watch_stores(&mut self, pages: &[Chosen<'_>], plan: &Plan) {
        if pages.iter().any(|page| page.surveyor.is_some()) {
            // Another sweeper may survey the page between the guide's choice and the clearing of its dirty bit.
            self.race_point().await;
        }
        let mut stale: Option<Range<Addr>> = None;
        for &Chosen { entry, .. } in pages.iter().filter(|page| page.is_watched(plan)) {
            let cleared = entry.update(|pte| pte.is_capability_dirty().then(|| pte.without_capability_dirty()));
            self.log_update(entry, cleared.is_some());
            if cleared.is_some() {
                stale.get_or_insert(entry.page().range()).end = entry.page().range().end;
            }
        }
        if let Some(range) = stale {
            self.race_point().await;
            self.space().shoot_down_dirty_bits(range);
        }
    }

    pub(crate) async fn read(&mut self, page: Chosen<'_>, plan: &Plan) {
        let Chosen { entry, surveyor } = page;
        // A load fault may have swept the page since it was picked.
        if !page.is_watched(plan) && !(plan.reads)(entry.get(), self.generation()) && self.skip(entry, plan) {
            return;
        }
        self.tally.pages_swept += 1;
        self.tally.pages_reswept += u64::from(plan.again);
        let swept = self.sweep_contents(entry, plan).await;
        if let Some(guide) = surveyor {
            let mut survivors = Vec::new();
            if let Some(pinned) = swept {
                pinned.select(pinned.tags(), |capability| {
                    survivors.push(capability);
                    false
                });
            }
            self.race_point().await;
            guide.surveyed(entry.page(), &survivors, &mut self.port);
        }
    }

    /// Sweeps a page's contents and settles its entry, starting again whenever the page changes frames. Gives the
    /// frame that it swept in the end, unless the page has lost it.
    async fn sweep_contents<'a>(&mut self, entry: PageEntry<'a>, plan: &Plan) -> Option<PinnedFrame<'a>> {
        loop {
            let pinned = entry.pin()?;
            let dead = self.find_dead(entry.page(), &pinned, plan);
            let pte = entry.get();
            if pte.frame() != pinned.frame() {
                continue;
            }
            if !dead.is_empty() && pte.is_copy_on_write() {
                // What is dead here may be alive in the other process.
                if self.space().make_exclusive(entry.page()).is_ok() {
                    continue;
                }
                // With no memory for a copy, revoking in both is the failure that stays safe.
            }
            self.revoke(entry.page(), &pinned, dead, plan.mode).await;
            self.race_point().await;
            if self.settle(entry, &pinned, plan) {
                return Some(pinned);
            }
        }
    }

    fn find_dead(&mut self, page: Page, pinned: &PinnedFrame<'_>, plan: &Plan) -> TagMask {
        let frame = pinned.frame();
        let tags = pinned.tags();
        let mode = plan.mode;
        self.tally.capabilities_tested += tags.len() as u64;
        if self.port.is_observed() && plan.rewrites {
            let addr = frame.granule(0);
            let len = PAGE_SIZE as u16;
            self.log_work(Routine::HoldPage, mode);
            self.log_work(Routine::RewritePage, mode);
            self.port.log(Event::Load { addr, len });
            self.port.log(Event::Store { addr, len });
        } else if self.port.is_observed() {
            self.log_work(Routine::HoldPage, mode);
            self.port.log(Event::SweepTags { frame, mode });
            tags.for_each(|index| self.port.log(Event::SweepLoad { addr: frame.granule(index), mode }));
        }
        if tags.is_empty() {
            self.tag_free.push(page);
            tags
        } else if !self.unmapped.is_empty() {
            pinned.select(tags, |capability| self.is_dead(capability))
        } else {
            self.revoker.strategy().find_dead(pinned, tags, &mut self.port)
        }
    }

    async fn revoke(&mut self, page: Page, pinned: &PinnedFrame<'_>, dead: TagMask, mode: SweepMode) {
        if dead.is_empty() {
            return;
        }
        let space = self.space().clone();
        if self.engine().wants_fine_yields() {
            for index in dead {
                self.race_point().await;
                self.revoke_granule(&mut space.claim(), page, pinned, index, mode);
            }
        } else {
            let mut claim = space.claim();
            dead.for_each(|index| self.revoke_granule(&mut claim, page, pinned, index, mode));
        }
    }

    /// The granule may have been stored to since it was judged, so it is judged again under the claim.
    fn revoke_granule(
        &mut self,
        claim: &mut Claim<'_>,
        page: Page,
        pinned: &PinnedFrame<'_>,
        index: usize,
        mode: SweepMode,
    ) {
        let addr = pinned.frame().granule(index);
        let place = Place::Memory(page.start() + index as u64 * GRANULE_SIZE);
        if claim.revoke_if(addr, |capability| self.revokes(capability, place)) {
            self.port.log(Event::SweepStore { addr, mode });
            self.tally.capabilities_revoked += 1;
            self.space().note_swept(page);
        }
    }

    fn log_work(&mut self, routine: Routine, mode: SweepMode) {
        if mode != SweepMode::IdleCycles {
            self.port.log_routine(routine, 1);
        }
    }

    #[inline]
    fn log_entry(&mut self, entry: PageEntry<'_>, mode: SweepMode) {
        if self.port.is_observed() {
            self.port.log(Event::Load { addr: entry.slot(), len: 8 });
            self.log_work(Routine::ReadEntry, mode);
        }
    }

    #[inline]
    fn log_update(&mut self, entry: PageEntry<'_>, changed: bool) {
        self.tally.entry_updates += u64::from(changed);
        if changed && self.port.is_observed() {
            self.port.log(Event::Store { addr: entry.slot(), len: 8 });
            self.port.log_routine(Routine::UpdateEntry, 1);
        }
    }
}
