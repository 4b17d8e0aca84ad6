//! A hart's view of memory: its state, and the accesses that hit in the TLB.
#![allow(unsafe_code)]

mod atomics;
mod loans;
mod neighbours;
mod slow;
mod tenure;
mod triggers;
mod vouching;

use std::sync::Arc;

use capsweep_cap::Capability;

pub use self::atomics::Reservation;
pub use self::neighbours::Neighbours;
pub use self::triggers::Trigger;
use crate::files::Loan;
use crate::guard::Guards;
use crate::ram::{Cell, Ram};
use crate::shootdown::Mailbox;
use crate::tlb::{Key, Tlb};
use crate::vouching::Vouched;
use crate::{
    Access, Addr, AddressSpace, Attempt, Denial, Event, FaultKind, GRANULE_SIZE, Generation, HartId, MemoryFault, Page,
    PhysAddr, Port, Pte, Verdict, Word,
};

/// One hart's TLB, load generation and reservation.
///
/// Every access must lie between [`enter`](Self::enter) and [`leave`](Self::leave), and such a section must be short
/// and never wait, because shootdowns wait for it. Faults are resolved outside.
///
/// Accessors take `WATCHED`, which must be [`is_watched`](Self::is_watched). Without it, guards and the event log
/// compile away, and `authority`, the capability that the hart checked the access against, is never called.
pub struct Mmu {
    tlb: Tlb,
    /// Whether memory was shared when the last section began. The TLB follows the titles only if it was.
    shared: bool,
    /// The memory that the TLB points into. The port has one too, but whoever borrows the port can replace it.
    ram: Ram,
    space: Arc<AddressSpace>,
    port: Port,
    is_watched: bool,
    /// There is a cost model, but this hart does not report its accesses yet.
    is_fast_forwarding: bool,
    guards: Guards,
    is_vouching: bool,
    has_stopped_vouching: bool,
    vouched: Vouched,
    withdrawals_seen: u64,
    mailbox: Arc<Mailbox>,
    id: HartId,
    reservation: Option<Reservation>,
    /// The frames of files that this section has used, each with the fault to report if it is lost.
    loans: Vec<(Loan, MemoryFault)>,
    late_fault: Option<MemoryFault>,
    passes_triggers: bool,
}

impl Mmu {
    /// An empty TLB in the current generation of `space`.
    pub fn new(space: Arc<AddressSpace>) -> Self {
        let (id, mailbox) = space.register();
        let port = Port::new(space.clone()).of_hart(id, &mailbox);
        let ram = space.memory().ram.clone();
        let guards = space.guards();
        Self {
            tlb: Tlb::new(space.generation(), &ram),
            shared: false,
            id,
            is_watched: port.is_observed() || !guards.is_empty(),
            is_fast_forwarding: !port.is_observed() && space.memory().observer().is_some(),
            is_vouching: guards.can_vouch() && !port.is_observed() && !space.withdrawals.has_ended(),
            has_stopped_vouching: false,
            vouched: Vouched::default(),
            withdrawals_seen: vouching::OUT_OF_DATE,
            ram,
            space,
            guards,
            mailbox,
            port,
            reservation: None,
            loans: Vec::new(),
            late_fault: None,
            passes_triggers: false,
        }
    }

    /// The same MMU, with the same TLB, in the [twin](AddressSpace::twin) of its address space.
    pub fn twin(&self, space: Arc<AddressSpace>) -> Self {
        let ram = space.memory().ram.clone();
        let mut tlb = self.tlb.twin(&ram);
        self.mailbox.peek().into_iter().for_each(|range| tlb.remove(range));
        let mailbox = space.open_mailbox(self.id);
        Self {
            tlb,
            shared: false,
            id: self.id,
            is_watched: self.is_watched,
            is_fast_forwarding: self.is_fast_forwarding,
            is_vouching: self.is_vouching,
            has_stopped_vouching: self.has_stopped_vouching,
            vouched: Vouched::default(),
            withdrawals_seen: vouching::OUT_OF_DATE,
            ram,
            guards: space.guards(),
            port: self.port.twin(space.clone()).of_hart(self.id, &mailbox),
            mailbox,
            space,
            reservation: self.reservation,
            loans: Vec::new(),
            late_fault: self.late_fault,
            passes_triggers: false,
        }
    }

    /// The address space.
    #[inline]
    pub fn space(&self) -> &Arc<AddressSpace> {
        &self.space
    }

    /// What guards know this hart as.
    pub fn id(&self) -> HartId {
        self.id
    }

    /// The port through which this hart logs events, and its allocator reaches metadata.
    #[inline(always)]
    pub fn port(&mut self) -> &mut Port {
        &mut self.port
    }

    /// Whether there is a guard or a cost model. It changes only along with [`code_version`](Self::code_version).
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.is_watched
    }

    /// Counts `instructions` towards the end of the cost model's fast-forward, and starts to report accesses if that
    /// has come. Call it between sections.
    #[inline]
    pub fn count_fast_forwarded(&mut self, instructions: u64) {
        if !self.is_fast_forwarding {
            return;
        }
        let Some(observer) = self.space.memory().observer() else { return };
        observer.observe(&[Event::FastForwarded { instructions }]);
        if !observer.is_fast_forwarding() {
            self.is_fast_forwarding = false;
            self.is_watched = true;
            self.port.start_observing();
            self.stop_vouching();
        }
    }

    /// Starts a section, taking delivery of shootdowns.
    #[inline]
    pub fn enter(&mut self) {
        if self.mailbox.presence.enter() {
            self.apply_shootdowns();
        }
        self.port.is_in_section = true;
        if !self.shared && self.space().memory().is_shared() {
            self.start_sharing();
        }
    }

    /// Ends a section, and flushes the event log.
    #[inline]
    pub fn leave(&mut self) {
        if !self.loans.is_empty() {
            self.return_loans();
        }
        self.mailbox.presence.leave();
        self.port.is_in_section = false;
        self.port.flush();
    }

    #[cold]
    fn apply_shootdowns(&mut self) {
        self.mailbox.collect().into_iter().for_each(|range| self.tlb.remove(range));
    }

    /// Changes whenever instructions that were decoded before may be out of date. Read it after entering.
    #[inline]
    pub fn code_version(&self) -> u64 {
        // Each only grows. Code that was translated for a fast-forward reports nothing.
        self.space().code_version() + u64::from(self.port.is_observed()) + u64::from(self.has_stopped_vouching)
    }

    /// The hart's load generation.
    pub fn generation(&self) -> Generation {
        self.tlb.generation()
    }

    /// Moves the hart to a load generation. Its TLB keeps its entries.
    pub fn set_generation(&mut self, generation: Generation) {
        self.tlb.set_generation(generation);
    }

    /// Drops this hart's own translation of `page`.
    pub fn invalidate(&mut self, page: Page) {
        self.tlb.remove(page.range());
    }

    /// What the TLB will hold when the hart next runs.
    pub fn cached_entries(&mut self) -> impl Iterator<Item = (Page, Pte)> {
        if self.mailbox.presence.has_mail() {
            self.apply_shootdowns();
        }
        self.tlb.entries()
    }

    #[inline(always)]
    fn hit<const LOCKS: bool>(&self, key: Key, addr: Addr, size: u64) -> Option<Cell<'_>> {
        // SAFETY: the TLB was made for `self.ram`, and neither is ever replaced. It checks each frame that it takes
        // against that memory's size, and adds its origin. A hit is aligned.
        self.tlb.hit::<LOCKS>(key, addr, size).map(|host| unsafe { self.ram.cell_unchecked(host, size) })
    }

    /// Loads data if the access is aligned and hits in the TLB. Only for a hart that is not watched.
    #[inline(always)]
    pub fn try_load<T: Word>(&self, addr: Addr) -> Option<T> {
        self.hit::<false>(Key::Load, addr, T::SIZE).map(Cell::load)
    }

    /// Whether the granule at `addr` is known to have no tag: its page is in the TLB, and allows loads.
    #[inline(always)]
    pub fn is_untagged(&self, addr: Addr) -> bool {
        let cell = self.hit::<false>(Key::Load, addr.align_down(GRANULE_SIZE), GRANULE_SIZE);
        cell.is_some_and(|cell| !cell.granule().is_tagged())
    }

    /// The aligned word at `addr`, if the TLB has it and is up to date. It needs no section, and asks no guard.
    #[inline]
    pub fn peek(&self, addr: Addr) -> Option<u64> {
        self.try_load(addr).filter(|_| !self.mailbox.presence.has_mail())
    }

    /// Whether other harts may be running during this section.
    ///
    /// The accessors below reach a page that those [use too](Self::needs_locks) only with `LOCKS`. They give up where
    /// the others would wait for a lock, so that they make no call.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.shared
    }

    /// Stores data if the access is aligned and hits in the TLB. Only for a hart that is not watched.
    #[inline(always)]
    pub fn try_store<T: Word, const LOCKS: bool>(&self, addr: Addr, value: T) -> Option<()> {
        let cell = self.hit::<LOCKS>(Key::Store, addr, T::SIZE)?;
        try_exclusively::<LOCKS>(cell, || {
            cell.store(value);
            cell.granule().clear_tag();
        })
    }

    /// Loads a capability if the access hits in the TLB. Only for a hart that is not watched.
    #[inline(always)]
    pub fn try_load_cap<const LOCKS: bool>(&self, addr: Addr) -> Option<Capability> {
        let granule = self.hit::<LOCKS>(Key::LoadCapability, addr, GRANULE_SIZE)?.granule();
        if LOCKS { granule.try_read_validated() } else { Some(granule.read()) }
    }

    /// Stores a capability if the access hits in the TLB. Only for a hart that is not watched.
    #[inline(always)]
    pub fn try_store_cap<const LOCKS: bool>(&self, addr: Addr, value: Capability) -> Option<()> {
        let cell = self.hit::<LOCKS>(store_key(value), addr, GRANULE_SIZE)?;
        try_exclusively::<LOCKS>(cell, || cell.granule().write(value))
    }

    /// The same, but only on a page that is capability-dirty, as most are, where the tag does not matter.
    #[inline(always)]
    pub fn try_store_cap_if_dirty<const LOCKS: bool>(&self, addr: Addr, value: Capability) -> Option<()> {
        let cell = self.hit::<LOCKS>(Key::StoreCapability, addr, GRANULE_SIZE)?;
        try_exclusively::<LOCKS>(cell, || cell.granule().write(value))
    }

    /// Loads data, at any alignment.
    #[inline(always)]
    pub fn load<T: Word, const WATCHED: bool>(
        &mut self,
        addr: Addr,
        authority: impl FnOnce() -> Capability,
    ) -> Result<T, MemoryFault> {
        match self.hit::<false>(Key::Load, addr, T::SIZE) {
            Some(cell) if !WATCHED => Ok(cell.load()),
            Some(cell) => {
                let place = cell.addr();
                self.watch(addr, place, T::SIZE, Access::Read, authority)?;
                Ok(self.ram.cell(place).load())
            }
            None => self.load_slowly(addr, T::SIZE, when::<WATCHED>(authority)).map(T::truncate),
        }
    }

    /// Stores data, at any alignment, and clears the tags over it.
    #[inline(always)]
    pub fn store<T: Word, const WATCHED: bool>(
        &mut self,
        addr: Addr,
        value: T,
        authority: impl FnOnce() -> Capability,
    ) -> Result<(), MemoryFault> {
        match self.hit::<true>(Key::Store, addr, T::SIZE) {
            Some(cell) if !WATCHED => self.put(cell, value),
            Some(cell) => {
                let place = cell.addr();
                match self.watch(addr, place, T::SIZE, Access::Write, authority) {
                    Ok(()) => self.put(self.ram.cell(place), value),
                    Err(fault) => return self.unless_discarded(fault),
                }
            }
            None => {
                let stored = self.store_slowly(addr, T::SIZE, value.zero_extend(), when::<WATCHED>(authority));
                return stored.or_else(|fault| self.unless_discarded(fault));
            }
        }
        Ok(())
    }

    /// Loads a capability, through the load barrier and any filter. A hart whose authority may not load
    /// capabilities uses [`load_untagged`](Self::load_untagged).
    #[inline(always)]
    pub fn load_cap<const WATCHED: bool>(
        &mut self,
        addr: Addr,
        authority: impl FnOnce() -> Capability,
    ) -> Result<Capability, MemoryFault> {
        match self.hit::<true>(Key::LoadCapability, addr, GRANULE_SIZE) {
            Some(cell) if !WATCHED => Ok(self.get_cap(cell)),
            Some(cell) => {
                let place = cell.addr();
                self.watch(addr, place, GRANULE_SIZE, Access::Read, authority)?;
                Ok(self.filter(self.get_cap(self.ram.cell(place))))
            }
            None => self.load_cap_slowly(addr, when::<WATCHED>(authority)),
        }
    }

    /// Stores a capability.
    #[inline(always)]
    pub fn store_cap<const WATCHED: bool>(
        &mut self,
        addr: Addr,
        value: Capability,
        authority: impl FnOnce() -> Capability,
    ) -> Result<(), MemoryFault> {
        match self.hit::<true>(store_key(value), addr, GRANULE_SIZE) {
            Some(cell) if !WATCHED => self.put_cap(cell, value),
            Some(cell) => {
                let place = cell.addr();
                if let Err(fault) = self.watch(addr, place, GRANULE_SIZE, Access::Write, authority) {
                    return self.unless_discarded(fault);
                }
                self.put_cap(self.ram.cell(place), value);
                self.tell_barriers(addr, value);
            }
            None => {
                let stored = self.store_cap_slowly(addr, value, when::<WATCHED>(authority));
                return stored.or_else(|fault| self.unless_discarded(fault));
            }
        }
        Ok(())
    }

    #[cold]
    fn unless_discarded(&self, fault: MemoryFault) -> Result<(), MemoryFault> {
        if fault.kind == FaultKind::Refused && self.guards.discards_stores { Ok(()) } else { Err(fault) }
    }

    #[inline(always)]
    fn tell_barriers(&mut self, addr: Addr, stored: Capability) {
        if !self.guards.barriers.is_empty() && stored.is_tagged() {
            self.guards.barriers.iter().for_each(|guard| guard.on_store(stored, addr, &mut self.port));
        }
    }

    #[inline(always)]
    fn exclusively<R>(&self, cell: Cell<'_>, write: impl FnOnce() -> R) -> R {
        if self.shared { cell.granule().locked(write) } else { write() }
    }

    #[inline(always)]
    fn put<T: Word>(&self, cell: Cell<'_>, value: T) {
        self.exclusively(cell, || {
            cell.store(value);
            cell.granule().clear_tag();
        });
    }

    #[inline(always)]
    fn put_cap(&self, cell: Cell<'_>, value: Capability) {
        self.exclusively(cell, || cell.granule().write(value));
    }

    #[inline(always)]
    fn get_cap(&self, cell: Cell<'_>) -> Capability {
        if self.shared { cell.granule().read_validated() } else { cell.granule().read() }
    }

    /// Whether a guard refuses every use of `capability`, though it still has its tag.
    pub fn is_retired(&mut self, capability: Capability) -> bool {
        let is_retired = capability.is_tagged()
            && self.guards.checks.iter().any(|guard| guard.has_retired(capability, &mut self.port));
        if is_retired {
            self.space.note_verdict(Verdict::Retired(capability));
        }
        is_retired
    }

    /// Asks the guards about an access within a page, and logs it.
    #[inline(always)]
    fn watch(
        &mut self,
        addr: Addr,
        place: PhysAddr,
        len: u64,
        access: Access,
        authority: impl FnOnce() -> Capability,
    ) -> Result<(), MemoryFault> {
        if !self.guards.checks.is_empty() {
            let attempt = Attempt { hart: self.id, authority: authority(), addr, len, access };
            if !self.guards.checks.iter().all(|guard| guard.permits(&attempt, &mut self.port)) {
                return Err(self.refuse(&attempt));
            }
        }
        let addr = place;
        let len = len as u16;
        self.port.log(if access == Access::Write { Event::Store { addr, len } } else { Event::Load { addr, len } });
        Ok(())
    }

    #[cold]
    fn refuse(&self, attempt: &Attempt) -> MemoryFault {
        self.space.report_denial(attempt.authority, Denial::Refused);
        self.space.note_verdict(Verdict::refusing(attempt));
        FaultKind::Refused.at(attempt.addr, attempt.access)
    }

    #[inline(always)]
    fn filter(&mut self, loaded: Capability) -> Capability {
        let keeps =
            !loaded.is_tagged() || self.guards.filters.iter().all(|guard| guard.keeps_tag(loaded, &mut self.port));
        if keeps {
            return loaded;
        }
        self.space().report_denial(loaded, Denial::Filtered);
        self.space().note_verdict(Verdict::Filtered(loaded));
        loaded.without_tag()
    }
}

impl Drop for Mmu {
    fn drop(&mut self) {
        // A hart that unwinds inside a section must not leave shootdowns waiting.
        self.mailbox.presence.leave();
        self.space.titles.remove_hart(self.id);
    }
}

#[inline(always)]
fn try_exclusively<const LOCKS: bool>(cell: Cell<'_>, write: impl FnOnce()) -> Option<()> {
    if LOCKS {
        return cell.granule().try_locked(write);
    }
    write();
    Some(())
}

#[inline(always)]
fn store_key(value: Capability) -> Key {
    if value.is_tagged() { Key::StoreCapability } else { Key::Store }
}

#[inline(always)]
fn when<const WATCHED: bool>(authority: impl FnOnce() -> Capability) -> Capability {
    if WATCHED { authority() } else { Capability::NULL }
}
