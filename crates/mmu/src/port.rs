//! The way into memory for revokers, allocators and hardware assists.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use crate::ram::Ram;
use crate::shootdown::Mailbox;
use crate::table::ENTRIES;
use crate::title::Tenure;
use crate::vouching::Withdrawal;
use crate::{
    Access, Addr, AddressSpace, Event, FaultKind, Frame, GRANULE_SIZE, HartId, Lookup, MemoryFault, Page, PhysAddr,
    Pte, Routine,
};

const CACHED_TABLES: usize = 64;
/// Enough for the bitmap of 512 MiB.
const CACHED_PAGES: usize = 1024;
/// A port that does no more than sweep a page or two for a load fault would not repay the making of that cache.
const READS_BEFORE_CACHING: u32 = 1024;
const NO_PAGE: (Page, u64) = (Page(u64::MAX), 0);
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
    /// Pages of the revoker's tables, which never move either, each with its physical address less its virtual. There
    /// are none while there is a cost model, so a hit has nothing to log.
    pages: Option<Box<[(Page, u64); CACHED_PAGES]>>,
    uncached_reads: u32,
    observed: bool,
    is_beside_harts: bool,
    /// The hart that it belongs to, whose pages it writes without taking them away.
    hart: Option<(HartId, Arc<Mailbox>)>,
    /// Its hart is in a section, which must not wait for a shootdown.
    pub(crate) is_in_section: bool,
    pub(crate) last_withdrawal: Withdrawal,
    log: Vec<Event>,
}

impl Port {
    /// A port into `space`. Only the machine has one of those, so a strategy's docs leave this out.
    #[doc(hidden)]
    pub fn new(space: Arc<AddressSpace>) -> Self {
        let ram = space.memory().ram.clone();
        let observed = space.memory().observer().is_some_and(|observer| !observer.is_fast_forwarding());
        Self {
            space,
            ram,
            tables: [(u64::MAX, Frame(0)); CACHED_TABLES],
            pages: None,
            uncached_reads: 0,
            observed,
            is_beside_harts: false,
            hart: None,
            is_in_section: false,
            last_withdrawal: Withdrawal::default(),
            log: Vec::new(),
        }
    }

    /// A port for a task that runs in parallel with the harts, and is not one of them.
    #[doc(hidden)]
    pub fn beside_harts(space: Arc<AddressSpace>) -> Self {
        Self { is_beside_harts: true, ..Self::new(space) }
    }

    pub(crate) fn of_hart(self, id: HartId, mailbox: &Arc<Mailbox>) -> Self {
        Self { hart: Some((id, mailbox.clone())), ..self }
    }

    /// The same port, into the [twin](AddressSpace::twin) of its address space.
    #[doc(hidden)]
    pub fn twin(&self, space: Arc<AddressSpace>) -> Self {
        Self {
            observed: self.observed,
            is_beside_harts: self.is_beside_harts,
            log: self.log.clone(),
            ..Self::new(space)
        }
    }

    /// Withdraws what guards have [vouched for](crate::Guard::vouches_for) in a block, once they know that it is freed.
    #[doc(hidden)]
    #[inline]
    pub fn withdraw_vouching(&mut self, block: Range<Addr>) {
        if let Some(number) = self.space.withdrawals.add() {
            self.last_withdrawal = Withdrawal { number, block: block.start.0..block.end.0 };
        }
    }

    pub(crate) fn start_observing(&mut self) {
        self.observed = true;
        self.pages = None;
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

    /// Tells the cost model that `routine` has run so many `times`.
    #[inline(always)]
    pub fn log_routine(&mut self, routine: Routine, times: u32) {
        self.log(Event::Routine { routine, times });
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

    /// Where the aligned word that holds `addr` lies, if its page is cached.
    #[inline(always)]
    fn cached_word(&self, addr: Addr) -> Option<PhysAddr> {
        let (page, displacement) = self.pages.as_ref()?[addr.page().0 as usize % CACHED_PAGES];
        (page == addr.page()).then(|| PhysAddr(addr.align_down(8).0.wrapping_add(displacement)))
    }

    #[inline]
    fn cache_page(&mut self, page: Page, frame: Frame) {
        if let Some(pages) = &mut self.pages {
            pages[page.0 as usize % CACHED_PAGES] = (page, frame.at(0).0.wrapping_sub(page.start().0));
        } else if self.uncached_reads < READS_BEFORE_CACHING {
            self.uncached_reads += 1;
        } else {
            self.pages = vec![NO_PAGE; CACHED_PAGES].try_into().ok();
        }
    }

    #[inline(always)]
    fn read(&mut self, addr: Addr, event: impl FnOnce(PhysAddr) -> Event) -> u64 {
        match self.cached_word(addr) {
            Some(place) => self.ram.cell(place).word().load(Acquire),
            None => self.read_through_table(addr, event),
        }
    }

    #[inline(never)]
    fn read_through_table(&mut self, addr: Addr, event: impl FnOnce(PhysAddr) -> Event) -> u64 {
        let Some(pte) = self.entry(addr).filter(|pte| !self.ram.is_file(pte.frame())) else { return 0 };
        if !self.observed && pte.is_metadata() {
            self.cache_page(addr.page(), pte.frame());
        }
        let addr = pte.frame().at(addr.align_down(8).0);
        self.log(event(addr));
        self.ram.cell(addr).word().load(Acquire)
    }

    /// The aligned word that holds `addr`, as software would load it. Memory that is untouched, is unmapped or shows a
    /// file reads as zero.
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
        let addr = self.table_word(addr)?;
        self.log(Event::Store { addr, len: 8 });
        Ok(self.change_word(addr, change))
    }

    /// The same, for data that hardware keeps with a cache line. The stores to the line pay for it, so this is free.
    #[inline]
    pub fn update_side_data(&mut self, addr: Addr, change: impl Fn(u64) -> u64) -> Result<u64, MemoryFault> {
        self.table_word(addr).map(|addr| self.change_word(addr, change))
    }

    #[inline]
    fn table_word(&mut self, addr: Addr) -> Result<PhysAddr, MemoryFault> {
        if let Some(place) = self.cached_word(addr) {
            return Ok(place);
        }
        let pte = match self.entry(addr) {
            Some(pte) if pte.is_metadata() => Ok(pte),
            Some(_) => Err(FaultKind::Protected),
            None => self.space.back_metadata(addr.page()),
        };
        pte.map(|pte| pte.frame().at(addr.align_down(8).0)).map_err(|kind| kind.at(addr, Access::Write))
    }

    #[inline]
    fn change_word(&self, addr: PhysAddr, change: impl Fn(u64) -> u64) -> u64 {
        let (Ok(old) | Err(old)) = self.ram.cell(addr).word().fetch_update(SeqCst, Acquire, |old| Some(change(old)));
        old
    }

    /// Fills `len` bytes with a repeating word, and clears their tags. Zeroing leaves untouched pages untouched.
    ///
    /// # Errors
    /// It may have to copy a page, which a hart cannot wait for, so a [`Guard`](crate::Guard) gets
    /// [`FaultKind::Protected`].
    pub fn fill(&mut self, addr: Addr, len: u64, word: u64) -> Result<(), MemoryFault> {
        self.fill_by(Routine::Fill, addr, len, word)
    }

    /// The same, at the price of `routine` for each granule.
    #[doc(hidden)]
    pub fn fill_by(&mut self, routine: Routine, addr: Addr, len: u64, word: u64) -> Result<(), MemoryFault> {
        if self.is_in_section {
            return Err(FaultKind::Protected.at(addr, Access::Write));
        }
        if self.is_beside_harts {
            self.space.share_with_running_hart();
        }
        self.space.note_written(addr, len);
        for (at, part) in addr.pieces(len as usize) {
            if word == 0 && self.entry(at).is_none() {
                continue;
            }
            let start = match self.try_fill_as_hart(at, part.len(), word) {
                Some(start) => start,
                None => self.fill_in_page(at, part.len(), word)?,
            };
            self.log(Event::Store { addr: start, len: part.len() as u16 });
            self.log_routine(routine, part.len().div_ceil(GRANULE_SIZE as usize) as u32);
        }
        Ok(())
    }

    /// The usual case, as in `malloc`. It takes a section, in which the page keeps its frame without a pin.
    #[inline]
    fn try_fill_as_hart(&self, addr: Addr, len: usize, word: u64) -> Option<PhysAddr> {
        let (id, mailbox) = self.hart.as_ref()?;
        let memory = self.space.memory();
        let fill = || {
            let pte = self.space.entry(addr.page())?.get();
            let is_plain = pte.is_present() && !pte.is_copy_on_write() && !self.ram.is_file(pte.frame());
            let may_write = !memory.is_shared() || self.space.titles.of(addr.page()).claim(*id) != Tenure::None;
            (is_plain && may_write).then(|| pte.frame().at(addr.0)).inspect(|&start| memory.fill(start, len, word))
        };
        // A hart with mail may be off the roster, and then no shootdown waits for it.
        let has_mail = mailbox.presence.enter();
        let start = if has_mail { None } else { fill() };
        mailbox.presence.leave();
        start
    }

    /// Gives the place that it has filled.
    fn fill_in_page(&self, addr: Addr, len: usize, word: u64) -> Result<PhysAddr, MemoryFault> {
        let space = &self.space;
        let (_, pinned) = space.writable(addr)?;
        let fill = |place| space.memory().fill(place, len, word);
        match &self.hart {
            Some((id, mailbox)) if space.memory().is_shared() => {
                space.titles.write_as(*id, mailbox, addr.page(), || space.reach(&pinned, addr, Access::Write, fill))?
            }
            _ => space.reach_to_write(&pinned, addr, fill)?,
        }
        Ok(pinned.frame().at(addr.0))
    }

    /// The first granule in `range` that has a tag or a byte that is not zero. Looking costs no modelled time.
    pub fn first_used(&self, range: Range<Addr>) -> Option<Addr> {
        self.space.first_used(range)
    }

    #[cold]
    fn back(&self, addr: Addr) -> Option<Pte> {
        match self.space.back_metadata(addr.page()) {
            Err(_) if !self.is_in_section => self.space.make_exclusive(addr.page()).ok().map(|entry| entry.get()),
            in_tables => in_tables.ok(),
        }
    }

    /// Logs a store to a word that stands for host-side state, without making it.
    #[inline]
    pub fn touch(&mut self, addr: Addr) {
        if !self.observed {
            return;
        }
        // A model that cannot be charged for want of memory is the least of that guest's troubles.
        if let Some(pte) = self.entry(addr).or_else(|| self.back(addr)) {
            self.log(Event::Store { addr: pte.frame().at(addr.align_down(8).0), len: 8 });
        }
    }
}

/// Where a leaf table is cached. The revoker's tables start at round addresses, so the low bits alone would collide.
#[inline(always)]
fn way(number: u64) -> usize {
    ((number as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - CACHED_TABLES.ilog2())) as usize
}
