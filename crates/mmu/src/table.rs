//! The three levels of an Sv39 page table, kept in physical memory and walked without locks.
//!
//! Table frames stay until the address space ends, so a walk never meets a recycled one. They hold no capabilities, so
//! their tags are free to say which entries have ever been used. Most tables are nearly empty, and a walk skips the rest.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::{ADDRESS_LIMIT, Addr, Frame, GRANULES_PER_PAGE, Memory, PAGE_SIZE, Page, PhysAddr, PinnedFrame, Pte};

pub(crate) const ENTRIES: u64 = 512;
const ENTRIES_PER_GRANULE: u64 = ENTRIES / GRANULES_PER_PAGE as u64;
const PAGES: u64 = ADDRESS_LIMIT.0 / PAGE_SIZE;

/// A place in a page table, which can be read and changed while harts run.
#[derive(Clone, Copy)]
pub struct PageEntry<'a> {
    memory: &'a Memory,
    page: Page,
    slot: PhysAddr,
}

impl<'a> PageEntry<'a> {
    /// The page that it describes.
    #[inline]
    pub fn page(self) -> Page {
        self.page
    }

    /// Where it lies in physical memory.
    #[inline]
    pub fn slot(self) -> PhysAddr {
        self.slot
    }

    #[inline]
    fn word(self) -> &'a AtomicU64 {
        self.memory.ram.cell(self.slot).word()
    }

    /// Its value now.
    #[inline]
    pub fn get(self) -> Pte {
        self.pte(self.word().load(Acquire))
    }

    #[inline]
    fn pte(self, bits: u64) -> Pte {
        Pte::new(bits, self.memory.target())
    }

    /// Atomically changes a present entry, unless `change` gives `None`. Returns the value that was replaced. TLBs
    /// keep the old one until a shootdown.
    ///
    /// Only the load gate and the clearing of the capability-dirty bit are taken from what `change` gives. The page
    /// keeps its frame and its protection.
    #[inline]
    pub fn update(self, mut change: impl FnMut(Pte) -> Option<Pte>) -> Option<Pte> {
        self.rewrite(|old| change(old).map(|new| old.with_revocation_state_of(new)))
    }

    /// The same, for any part of the entry.
    #[inline]
    pub(crate) fn rewrite(self, mut change: impl FnMut(Pte) -> Option<Pte>) -> Option<Pte> {
        let change =
            |bits| Some(self.pte(bits)).filter(|pte| pte.is_present()).and_then(&mut change).map(|pte| pte.bits);
        self.word().fetch_update(AcqRel, Acquire, change).ok().map(|bits| self.pte(bits))
    }

    pub(crate) fn replace(self, pte: Pte) -> Pte {
        mark_used(self.memory, self.slot);
        self.pte(self.word().swap(pte.bits, AcqRel))
    }

    /// Holds on to the page's frame, if it has one.
    #[inline]
    pub fn pin(self) -> Option<PinnedFrame<'a>> {
        loop {
            let frame = Some(self.get()).filter(|pte| pte.is_present())?.frame();
            // The frame may have gone to someone else between the two steps.
            let (pinned, now) = (self.memory.pin(frame), self.get());
            if pinned.is_some() && now.is_present() && now.frame() == frame {
                return pinned;
            }
        }
    }
}

/// Comes before the entry is written, so that a walk which starts afterwards finds it.
fn mark_used(memory: &Memory, slot: PhysAddr) {
    memory.ram.cell(slot).granule().tag.store(1, Release);
}

/// One table on the way to a page.
#[derive(Clone, Copy)]
struct Level {
    table: Frame,
    /// The number of pages behind each of its entries.
    span: u64,
}

impl Level {
    /// The first page behind the next entry that may be in use after `page`'s, or the first page past the table.
    fn next_used(self, memory: &Memory, page: u64) -> u64 {
        let index = page / self.span % ENTRIES;
        let granule = (index + 1) / ENTRIES_PER_GRANULE;
        let next = memory.next_tag(self.table, granule as usize) as u64 * ENTRIES_PER_GRANULE;
        (page / self.span - index + next.max(index + 1)) * self.span
    }
}

#[derive(Clone)]
pub(crate) struct PageTable {
    root: Frame,
}

impl PageTable {
    pub fn new(memory: &Memory) -> Option<Self> {
        Some(Self { root: memory.allocate()? })
    }

    #[inline]
    fn child(memory: &Memory, table: Frame, index: u64) -> Option<Frame> {
        let pte = memory.ram.cell(table.at(index % ENTRIES * 8)).word().load(Acquire);
        (pte != 0).then(|| Pte::new(pte, memory.target()).frame())
    }

    #[inline]
    pub fn leaf_table(&self, memory: &Memory, page: Page) -> Option<Frame> {
        if page.0 < PAGES { self.walk(memory, page).ok() } else { None }
    }

    /// The leaf table for `page`, or the level at which the way to it ends.
    #[inline]
    fn walk(&self, memory: &Memory, page: Page) -> Result<Frame, Level> {
        let descend = |level: Level| Self::child(memory, level.table, page.0 / level.span).ok_or(level);
        let middle = descend(Level { table: self.root, span: ENTRIES * ENTRIES })?;
        descend(Level { table: middle, span: ENTRIES })
    }

    #[inline]
    pub fn entry<'a>(&self, memory: &'a Memory, page: Page) -> Option<PageEntry<'a>> {
        let leaf = self.leaf_table(memory, page)?;
        Some(PageEntry { memory, page, slot: leaf.at(page.0 % ENTRIES * 8) })
    }

    /// Adds the tables that lead to `page`.
    pub fn create_entry<'a>(&self, memory: &'a Memory, page: Page) -> Option<PageEntry<'a>> {
        let mut table = self.root;
        for index in [page.0 / (ENTRIES * ENTRIES), page.0 / ENTRIES] {
            table = Self::child(memory, table, index).or_else(|| {
                let child = memory.allocate()?;
                let slot = table.at(index % ENTRIES * 8);
                mark_used(memory, slot);
                let word = memory.ram.cell(slot).word();
                if word.compare_exchange(0, Pte::table(child, memory.target()).bits, AcqRel, Acquire).is_err() {
                    memory.release(child);
                }
                Self::child(memory, table, index)
            })?;
        }
        self.entry(memory, page)
    }

    /// The present entries in `range`, in address order.
    #[inline]
    pub fn present<'a>(&'a self, memory: &'a Memory, range: Range<Addr>) -> impl Iterator<Item = PageEntry<'a>> + 'a {
        let (mut next, end) = (range.start.page().0, range.end.0.div_ceil(PAGE_SIZE).min(PAGES));
        let (mut leaf, mut leaf_end) = (self.root, next);
        std::iter::from_fn(move || {
            loop {
                while next < leaf_end {
                    let entry = PageEntry { memory, page: Page(next), slot: leaf.at(next % ENTRIES * 8) };
                    if entry.get().is_present() {
                        next += 1;
                        return Some(entry);
                    }
                    next = Level { table: leaf, span: 1 }.next_used(memory, next);
                }
                if next >= end {
                    return None;
                }
                match self.walk(memory, Page(next)) {
                    Ok(table) => (leaf, leaf_end) = (table, end.min((next / ENTRIES + 1) * ENTRIES)),
                    Err(level) => next = level.next_used(memory, next),
                }
            }
        })
    }

    /// Gives back the tables' own frames.
    pub fn release(&self, memory: &Memory) {
        let children = |table| {
            let next = move |&index: &u64| Some(Level { table, span: 1 }.next_used(memory, index));
            let used = std::iter::successors(Some(0), next).take_while(|&index| index < ENTRIES);
            used.filter_map(move |index| Self::child(memory, table, index))
        };
        for middle in children(self.root) {
            children(middle).for_each(|leaf| memory.release(leaf));
            memory.release(middle);
        }
        memory.release(self.root);
    }
}
