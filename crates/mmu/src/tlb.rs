//! A hart's cache of page-table entries. It goes stale exactly as hardware's does.

use std::ops::Range;

use capsweep_isa::Target;

use crate::ram::Ram;
use crate::space::MOST_SINGLE_PAGES;
use crate::title::Tenure;
use crate::{Access, Addr, Generation, LoadGate, PAGE_SIZE, Page, Pte, Trigger};

const ENTRIES: usize = 2048;
/// No address, masked for a comparison, has the bits between the alignment and the page set.
const NO_MATCH: u64 = u64::MAX;
/// One of those bits, which a key has if its access must take or check a lock.
const NEEDS_LOCK: u64 = PAGE_SIZE / 2;

/// The kinds of access that hit with one comparison each.
#[derive(Clone, Copy)]
pub(crate) enum Key {
    Load,
    Store,
    /// A capability load that the load barrier lets through.
    LoadCapability,
    /// A tagged store to a page that is capability-dirty already.
    StoreCapability,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Entry {
    /// For each [`Key`], the page's address if that access is allowed.
    keys: [u64; 4],
    /// The host address less the virtual.
    addend: u64,
    page: Page,
    /// Without its target, so that an entry fills one cache line.
    pte: u64,
    tenure: Tenure,
    /// Whether the entry's index is in [`Tlb::used`].
    listed: bool,
}

impl Entry {
    const EMPTY: Self =
        Self { keys: [NO_MATCH; 4], addend: 0, page: Page(u64::MAX), pte: 0, tenure: Tenure::None, listed: false };

    fn new(page: Page, pte: Pte, tenure: Tenure, generation: Generation, origin: u64, triggers: &[Trigger]) -> Self {
        let is_open = |access| pte.allows(access) && !triggers.iter().any(|trigger| trigger.is_on(page, access));
        let read = is_open(Access::Read);
        let write = is_open(Access::Write);
        let by_tenure = match tenure {
            Tenure::None => NO_MATCH,
            Tenure::Sole => page.start().0,
            Tenure::Common => page.start().0 | NEEDS_LOCK,
        };
        let keys = [
            (read, page.start().0),
            (write, by_tenure),
            (read && pte.load_gate() == LoadGate::Generation(generation), by_tenure),
            (write && pte.permits_tags() && pte.is_capability_dirty(), by_tenure),
        ];
        let keys = keys.map(|(is_allowed, key)| if is_allowed { key } else { NO_MATCH });
        let addend = (origin + pte.frame().at(0).0).wrapping_sub(page.start().0);
        Self { keys, addend, page, pte: pte.bits, tenure, listed: true }
    }
}

const _: () = assert!(size_of::<Entry>() == 64);

pub(crate) struct Tlb {
    entries: Box<[Entry; ENTRIES]>,
    /// The entries that may be in use, so that emptying the TLB costs no more than filling it did.
    used: Vec<u16>,
    generation: Generation,
    /// The host address of physical memory.
    origin: u64,
    frames: u64,
    target: Target,
    triggers: Vec<Trigger>,
}

impl Tlb {
    pub fn new(generation: Generation, ram: &Ram) -> Self {
        let entries = vec![Entry::EMPTY; ENTRIES].try_into().unwrap_or_else(|_| unreachable!("the length is right"));
        Self {
            entries,
            used: Vec::new(),
            generation,
            origin: ram.origin(),
            frames: ram.frames(),
            target: ram.target,
            triggers: Vec::new(),
        }
    }

    /// The same entries, for another memory.
    pub fn twin(&self, ram: &Ram) -> Self {
        let mut twin = Self::new(self.generation, ram);
        self.entries().for_each(|(page, pte)| twin.insert(page, pte, self.tenure(page)));
        twin
    }

    #[inline(always)]
    fn index(page: Page) -> usize {
        page.0 as usize % ENTRIES
    }

    /// Translates an access of `size` bytes to a host address, if it is aligned and needs no further look. Pages that
    /// other harts use too are only for a caller that `LOCKS`.
    #[inline(always)]
    pub fn hit<const LOCKS: bool>(&self, key: Key, addr: Addr, size: u64) -> Option<u64> {
        let entry = &self.entries[Self::index(addr.page())];
        let masked = addr.0 & (!(PAGE_SIZE - 1) | (size - 1));
        let key = entry.keys[key as usize] & if LOCKS { !NEEDS_LOCK } else { u64::MAX };
        (key == masked).then(|| addr.0.wrapping_add(entry.addend))
    }

    #[inline]
    pub fn tenure(&self, page: Page) -> Tenure {
        let entry = &self.entries[Self::index(page)];
        if entry.page == page { entry.tenure } else { Tenure::None }
    }

    #[inline]
    pub fn get(&self, page: Page) -> Option<Pte> {
        let entry = &self.entries[Self::index(page)];
        (entry.page == page).then_some(Pte::new(entry.pte, self.target))
    }

    pub fn insert(&mut self, page: Page, pte: Pte, tenure: Tenure) {
        // Hits go unchecked, so the host's safety rests on this test and not on the state of the page tables.
        assert!(pte.frame().0 < self.frames, "a page-table entry names a frame that does not exist");
        let index = Self::index(page);
        if !self.entries[index].listed {
            self.used.push(index as u16);
        }
        self.entries[index] = Entry::new(page, pte, tenure, self.generation, self.origin, &self.triggers);
    }

    pub fn remove(&mut self, range: Range<Addr>) {
        let pages = range.start.page().0..range.end.0.div_ceil(PAGE_SIZE);
        if pages.end.saturating_sub(pages.start) > MOST_SINGLE_PAGES {
            self.used.drain(..).for_each(|index| self.entries[usize::from(index)] = Entry::EMPTY);
            return;
        }
        for page in pages.map(Page) {
            let entry = &mut self.entries[Self::index(page)];
            if entry.page == page {
                *entry = Entry { listed: true, ..Entry::EMPTY };
            }
        }
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// Keeps every entry, as hardware does: only what it is compared with changes.
    pub fn set_generation(&mut self, generation: Generation) {
        self.generation = generation;
        for &index in &self.used {
            let entry = &mut self.entries[usize::from(index)];
            let pte = Pte::new(entry.pte, self.target);
            *entry = Entry::new(entry.page, pte, entry.tenure, generation, self.origin, &self.triggers);
        }
    }

    #[inline]
    pub fn triggers(&self) -> &[Trigger] {
        &self.triggers
    }

    pub fn set_triggers(&mut self, triggers: Vec<Trigger>) {
        self.triggers = triggers;
        self.set_generation(self.generation);
    }

    pub fn entries(&self) -> impl Iterator<Item = (Page, Pte)> {
        let used = self.used.iter().map(|&index| &self.entries[usize::from(index)]);
        used.map(|entry| (entry.page, Pte::new(entry.pte, self.target))).filter(|(_, pte)| pte.is_present())
    }
}
