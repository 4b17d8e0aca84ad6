//! Atomic memory operations, and load-reserved with store-conditional.
//!
//! Every store holds its granule's lock on a page that several harts use, so a read and a write under that lock are
//! atomic. A store-conditional succeeds if memory still holds what was loaded, tag included. A file's bytes can be
//! reached through other frames and by other programs, so there the host's own atomic operations are used.

use std::sync::atomic::{Ordering::SeqCst, fence};

use capsweep_cap::Capability;

use super::Mmu;
use crate::fault::check_alignment;
use crate::{Access, Addr, GRANULE_SIZE, MemoryFault, Word};

/// What a load-reserved has seen.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "others only keep it, and hand it back")]
pub enum Reservation {
    Data { addr: Addr, size: u64, value: u64 },
    Capability { addr: Addr, value: Capability },
}

impl Mmu {
    /// Atomically replaces a word with `change` of it, unless that gives `None`. Returns the old value.
    pub fn update<T: Word>(
        &mut self,
        addr: Addr,
        authority: Capability,
        mut change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, MemoryFault> {
        check_alignment(addr, T::SIZE, Access::Write)?;
        let place = self.translate(addr, Access::Write)?;
        self.check_triggers(addr, T::SIZE, &[Access::Read, Access::Write])?;
        self.watch(addr, place, T::SIZE, Access::Write, || authority)?;
        let cell = self.ram.cell(place);
        if self.ram.is_file(place.frame()) {
            return Ok(cell.update(change));
        }
        let old = self.exclusively(cell, || {
            let old = cell.load();
            if let Some(new) = change(old) {
                cell.store(new);
                cell.granule().clear_tag();
            }
            old
        });
        self.order();
        Ok(old)
    }

    /// Atomically stores `value`, and returns the capability that was there.
    pub fn swap_cap(
        &mut self,
        addr: Addr,
        value: Capability,
        authority: Capability,
    ) -> Result<Capability, MemoryFault> {
        let old = self.store_cap_if(addr, value, authority, |_| true)?;
        Ok(self.filter(old))
    }

    fn store_cap_if(
        &mut self,
        addr: Addr,
        value: Capability,
        authority: Capability,
        condition: impl FnOnce(Capability) -> bool,
    ) -> Result<Capability, MemoryFault> {
        check_alignment(addr, GRANULE_SIZE, Access::Write)?;
        let pte = self.entry_for_storing(addr, value)?;
        let place = pte.frame().at(addr.0);
        self.check_triggers(addr, GRANULE_SIZE, &[Access::Read, Access::Write])?;
        self.watch(addr, place, GRANULE_SIZE, Access::Write, || authority)?;
        let cell = self.ram.cell(place);
        let other_views = self.ram.is_file(pte.frame()).then(|| self.space.memory().files.wide_atomics.lock());
        let outcome = self.exclusively(cell, || {
            let old = self.pass_gate(addr, pte, cell.granule().read())?;
            let stores = condition(old);
            if stores {
                cell.granule().write(value);
            }
            Ok((old, stores))
        });
        self.order();
        drop(other_views);
        let (old, has_stored) = outcome?;
        if has_stored {
            self.tell_barriers(addr, value);
        }
        Ok(old)
    }

    /// Makes the operation sequentially consistent, whatever ordering the guest asked for.
    fn order(&self) {
        if self.shared {
            fence(SeqCst);
        }
    }

    /// Loads a word and reserves it.
    pub fn load_reserved<T: Word>(&mut self, addr: Addr, authority: Capability) -> Result<T, MemoryFault> {
        check_alignment(addr, T::SIZE, Access::Read)?;
        let value = self.load::<T, true>(addr, || authority)?;
        self.order();
        self.reservation = Some(Reservation::Data { addr, size: T::SIZE, value: value.zero_extend() });
        Ok(value)
    }

    /// Stores a word if the reservation holds, and says whether it did.
    pub fn store_conditional<T: Word>(&mut self, addr: Addr, new: T, by: Capability) -> Result<bool, MemoryFault> {
        check_alignment(addr, T::SIZE, Access::Write)?;
        // Fault first, so that a loop whose page needs copying makes progress.
        self.translate(addr, Access::Write)?;
        self.check_triggers(addr, T::SIZE, &[Access::Read, Access::Write])?;
        let reserved = self.reservation.take();
        let holds = |old: T| reserved == Some(Reservation::Data { addr, size: T::SIZE, value: old.zero_extend() });
        self.update(addr, by, |old| holds(old).then_some(new)).map(holds)
    }

    /// Loads a capability and reserves it.
    pub fn load_reserved_cap(&mut self, addr: Addr, authority: Capability) -> Result<Capability, MemoryFault> {
        let (pte, value) = self.read_granule(addr, authority)?;
        let value = self.pass_gate(addr, pte, value)?;
        self.order();
        self.reservation = Some(Reservation::Capability { addr, value });
        Ok(self.filter(value))
    }

    /// Stores a capability if the reservation holds, and says whether it did.
    pub fn store_conditional_cap(&mut self, addr: Addr, new: Capability, by: Capability) -> Result<bool, MemoryFault> {
        let reserved = self.reservation;
        let holds = |value| reserved == Some(Reservation::Capability { addr, value });
        let old = self.store_cap_if(addr, new, by, holds)?;
        self.reservation = None;
        Ok(holds(old))
    }

    /// The reservation, which stays.
    pub fn reservation(&self) -> Option<Reservation> {
        self.reservation
    }

    /// Replaces the reservation.
    pub fn set_reservation(&mut self, reservation: Option<Reservation>) {
        self.reservation = reservation;
    }

    /// Breaks the reservation, as a trap or a pause does.
    #[inline]
    pub fn clear_reservation(&mut self) {
        self.reservation = None;
    }
}
