//! The way into memory for revokers, allocators and hardware assists.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use crate::ram::Ram;
use crate::table::ENTRIES;
use crate::{
    Access, Addr, AddressSpace, Event, FaultKind, Frame, GRANULE_SIZE, Lookup, MemoryFault, Page, PhysAddr, Pte,
};

const CACHED_TABLES: usize = 64;
/// The log goes to the observer when it is this long, so that it stays in the host's cache.
const LOG_BATCH: usize = 1024;

/// Access to an address space that ignores protection, and tells the cost model what it touches.
///
/// What it logs is charged to whichever task flushes it, so flush before every wait.
pub struct Port {
    space: Arc<AddressSpace>,
    ram: Ram,
    /// Leaf page tables, which never move, each with its number. One reaches the bitmap of 256 MiB.
    tables: [(u64, Frame); CACHED_TABLES],
    observed: bool,
    log: Vec<Event>,
}

impl Port {
    /// A port into `space`.
    pub fn new(space: Arc<AddressSpace>) -> Self {
        let ram = space.memory().ram.clone();
        let observed = space.memory().observer().is_some();
        Self { space, ram, tables: [(u64::MAX, Frame(0)); CACHED_TABLES], observed, log: Vec::new() }
    }

    /// The address space.
    #[inline]
    pub fn space(&self) -> &Arc<AddressSpace> {
        &self.space
    }

    /// Whether a cost model is listening.
    #[inline(always)]
    pub fn is_observed(&self) -> bool {
        self.observed
    }

    /// Tells the cost model, if there is one.
    #[inline(always)]
    pub fn log(&mut self, event: Event) {
        if self.observed {
            self.log.push(event);
            if self.log.len() >= LOG_BATCH {
                self.deliver();
            }
        }
    }

    /// Charges the current task for all that has been logged.
    #[inline]
    pub fn flush(&mut self) {
        if !self.log.is_empty() {
            self.deliver();
        }
    }

    #[inline(never)]
    fn deliver(&mut self) {
        if let Some(observer) = self.space.memory().observer() {
            observer.observe(&self.log);
        }
        self.log.clear();
    }

    /// The entry of the page that holds `addr`, if the page has a frame.
    #[inline(always)]
    fn entry(&mut self, addr: Addr) -> Option<Pte> {
        let (number, index) = (addr.page().0 / ENTRIES, addr.page().0 % ENTRIES);
        let table = match self.tables[way(number)] {
            (cached, table) if cached == number => table,
            _ => self.walk(addr.page())?,
        };
        let pte = Pte::new(self.ram.words(table)[index as usize].load(Acquire), self.ram.target);
        pte.is_present().then_some(pte)
    }

    #[cold]
    fn walk(&mut self, page: Page) -> Option<Frame> {
        let (number, table) = (page.0 / ENTRIES, self.space.leaf_table(page)?);
        self.tables[way(number)] = (number, table);
        Some(table)
    }

    #[inline(always)]
    fn read(&mut self, addr: Addr, event: impl FnOnce(PhysAddr) -> Event) -> u64 {
        let Some(pte) = self.entry(addr) else { return 0 };
        let addr = pte.frame().at(addr.align_down(8).0);
        self.log(event(addr));
        self.ram.cell(addr).word().load(Acquire)
    }

    /// The aligned word that holds `addr`, as software would load it. Untouched and unmapped memory reads as zero.
    #[inline(always)]
    pub fn peek(&mut self, addr: Addr) -> u64 {
        self.read(addr, |addr| Event::Load { addr, len: 8 })
    }

    /// The same, as a hardware assist would look it up.
    #[inline(always)]
    pub fn look_up(&mut self, addr: Addr, by: Lookup) -> u64 {
        self.read(addr, |addr| Event::Lookup { addr, by })
    }

    /// Atomically changes the aligned word that holds `addr`, and returns its old value.
    ///
    /// # Errors
    /// Outside the revoker's tables the fault is [`FaultKind::Protected`], because the program's memory has tags and
    /// may be shared with another process. [`fill`](Self::fill) writes there.
    #[inline]
    pub fn update(&mut self, addr: Addr, change: impl Fn(u64) -> u64) -> Result<u64, MemoryFault> {
        let pte = self.backed_entry(addr)?;
        if !pte.is_metadata() {
            return Err(FaultKind::Protected.at(addr, Access::Write));
        }
        let addr = pte.frame().at(addr.align_down(8).0);
        self.log(Event::Store { addr, len: 8 });
        let (Ok(old) | Err(old)) = self.ram.cell(addr).word().fetch_update(SeqCst, Acquire, |old| Some(change(old)));
        Ok(old)
    }

    #[inline]
    fn backed_entry(&mut self, addr: Addr) -> Result<Pte, MemoryFault> {
        match self.entry(addr) {
            Some(pte) => Ok(pte),
            None => Ok(self.space.writable(addr)?.0.get()),
        }
    }

    /// Fills `len` bytes with a repeating word, and clears their tags. Zeroing leaves untouched pages untouched.
    ///
    /// It may copy a page, so a [`Guard`](crate::Guard) must not call it.
    pub fn fill(&mut self, addr: Addr, len: u64, word: u64) -> Result<(), MemoryFault> {
        for (at, part) in addr.pieces(len as usize) {
            if word == 0 && self.entry(at).is_none() {
                continue;
            }
            let (_, pinned) = self.space.writable(at)?;
            let start = pinned.frame().at(at.0);
            self.space.memory().fill(start, part.len(), word);
            drop(pinned);
            self.log(Event::Store { addr: start, len: part.len() as u16 });
            self.log(Event::Work { instructions: part.len().div_ceil(GRANULE_SIZE as usize) as u32 });
        }
        Ok(())
    }

    /// The first granule in `range` that has a tag or a byte that is not zero. Looking costs no modelled time.
    pub fn first_used(&self, range: Range<Addr>) -> Option<Addr> {
        self.space.first_used(range)
    }

    /// Logs a store to a word that stands for host-side state, without making it.
    #[inline]
    pub fn touch(&mut self, addr: Addr) {
        // A model that cannot be charged for want of memory is the least of that guest's troubles.
        if self.observed
            && let Ok(pte) = self.backed_entry(addr)
        {
            self.log(Event::Store { addr: pte.frame().at(addr.align_down(8).0), len: 8 });
        }
    }
}

/// Where a leaf table is cached. The revoker's tables start at round addresses, so the low bits alone would collide.
#[inline(always)]
fn way(number: u64) -> usize {
    ((number as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - CACHED_TABLES.ilog2())) as usize
}
