//! Accesses that miss in the TLB, straddle a boundary, or meet a barrier; and bulk copies for system calls.

use std::sync::atomic::Ordering::Relaxed;

use capsweep_cap::Capability;

use super::Mmu;
use crate::fault::check_alignment;
use crate::{Access, Addr, Event, FaultKind, GRANULE_SIZE, LoadGate, MemoryFault, PhysAddr, Pte, Routine};

impl Mmu {
    /// The entry that allows `access`.
    #[inline]
    pub(super) fn entry_for(&mut self, addr: Addr, access: Access) -> Result<Pte, MemoryFault> {
        let pte = self.look_up(addr, access)?;
        if access == Access::Write {
            self.secure(addr, pte, access)?;
        }
        Ok(pte)
    }

    /// The table is walked only if the TLB has no entry that allows `access`.
    #[inline]
    fn look_up(&mut self, addr: Addr, access: Access) -> Result<Pte, MemoryFault> {
        if let Some(pte) = self.tlb.get(addr.page()).filter(|pte| pte.allows(access)) {
            return Ok(pte);
        }
        let walked = self.space().entry(addr.page()).map(|entry| entry.get());
        let pte = walked.filter(|pte| pte.allows(access)).ok_or_else(|| FaultKind::Page.at(addr, access))?;
        if self.ram.is_file(pte.frame()) {
            self.borrow(addr, pte.frame(), access)?;
        }
        self.stop_vouching_if_table(pte);
        if !self.space.note_use(addr.page(), pte) {
            self.tlb.insert(addr.page(), pte, self.tenure(addr.page(), pte));
        }
        Ok(pte)
    }

    /// The entry that allows a store of `value`, with CD set if it is tagged.
    pub(super) fn entry_for_storing(&mut self, addr: Addr, value: Capability) -> Result<Pte, MemoryFault> {
        let pte = self.entry_for(addr, Access::Write)?;
        if !value.is_tagged() || pte.is_capability_dirty() {
            return Ok(pte);
        }
        if !pte.permits_tags() {
            return Err(FaultKind::CapabilityStore.at(addr, Access::Write));
        }
        if pte.awaits_first_tag() {
            self.invalidate(addr.page());
            return Err(FaultKind::FirstCapability.at(addr, Access::Write));
        }
        let dirty = |pte: Pte| (pte.allows(Access::Write) && pte.permits_tags()).then(|| pte.dirtied());
        let Some(old) = self.space().entry(addr.page()).and_then(|entry| entry.rewrite(dirty)) else {
            self.invalidate(addr.page());
            return Err(FaultKind::Page.at(addr, Access::Write));
        };
        self.space().memory().counts.entry_updates.fetch_add(1, Relaxed);
        self.tlb.insert(addr.page(), old.dirtied(), self.tenure(addr.page(), old));
        Ok(old.dirtied())
    }

    /// Where `addr` lies in physical memory, for `access`.
    #[inline]
    pub fn translate(&mut self, addr: Addr, access: Access) -> Result<PhysAddr, MemoryFault> {
        Ok(self.entry_for(addr, access)?.frame().at(addr.0))
    }

    /// Fetches the aligned instruction parcel at `addr`.
    #[inline]
    pub fn fetch(&mut self, addr: Addr) -> Result<u16, MemoryFault> {
        let place = self.translate(addr, Access::Execute)?;
        Ok(self.ram.cell(place).load())
    }

    /// Translates and vets an access that lies in one page.
    fn admit(&mut self, addr: Addr, len: usize, access: Access, by: Capability) -> Result<PhysAddr, MemoryFault> {
        let place = self.translate(addr, access)?;
        self.check_triggers(addr, len as u64, &[access])?;
        self.watch(addr, place, len as u64, access, || by)?;
        Ok(place)
    }

    #[cold]
    pub(super) fn load_slowly(&mut self, addr: Addr, size: u64, authority: Capability) -> Result<u64, MemoryFault> {
        let mut bytes = [0; 8];
        for (at, part) in addr.pieces(size as usize) {
            let place = self.admit(at, part.len(), Access::Read, authority)?;
            if at.0 % 8 + part.len() as u64 <= 8 {
                // One host load, so that an aligned access is never torn.
                let word = self.ram.cell(place).load::<u64>() >> (at.0 % 8 * 8);
                bytes[part.clone()].copy_from_slice(&word.to_le_bytes()[..part.len()]);
            } else {
                self.space().memory().read(place, &mut bytes[part]);
            }
        }
        Ok(u64::from_le_bytes(bytes))
    }

    #[cold]
    pub(super) fn store_slowly(
        &mut self,
        addr: Addr,
        size: u64,
        value: u64,
        by: Capability,
    ) -> Result<(), MemoryFault> {
        if addr.0.is_multiple_of(size) {
            let place = self.admit(addr, size as usize, Access::Write, by)?;
            let cell = self.ram.cell(place);
            match size {
                1 => self.put(cell, value as u8),
                2 => self.put(cell, value as u16),
                4 => self.put(cell, value as u32),
                _ => self.put(cell, value),
            }
            return Ok(());
        }
        // A store that faults on its second page writes nothing.
        let mut places = [PhysAddr(0); 2];
        for (place, (at, part)) in places.iter_mut().zip(addr.pieces(size as usize)) {
            *place = self.admit(at, part.len(), Access::Write, by)?;
        }
        for (place, (_, part)) in places.into_iter().zip(addr.pieces(size as usize)) {
            self.space().memory().write(place, &value.to_le_bytes()[part]);
        }
        Ok(())
    }

    /// Applies a page's load gate to what was read from it.
    pub(super) fn pass_gate(&self, addr: Addr, pte: Pte, loaded: Capability) -> Result<Capability, MemoryFault> {
        match pte.load_gate() {
            _ if !loaded.is_tagged() => Ok(loaded),
            LoadGate::Stripped => Ok(loaded.without_tag()),
            LoadGate::Generation(generation) if generation == self.generation() => Ok(loaded),
            LoadGate::Generation(_) | LoadGate::AlwaysTrap => Err(FaultKind::LoadBarrier.at(addr, Access::Read)),
        }
    }

    pub(super) fn read_granule(&mut self, addr: Addr, authority: Capability) -> Result<(Pte, Capability), MemoryFault> {
        check_alignment(addr, GRANULE_SIZE, Access::Read)?;
        let pte = self.entry_for(addr, Access::Read)?;
        self.secure(addr, pte, Access::Read)?;
        let place = pte.frame().at(addr.0);
        self.check_triggers(addr, GRANULE_SIZE, &[Access::Read])?;
        self.watch(addr, place, GRANULE_SIZE, Access::Read, || authority)?;
        Ok((pte, self.get_cap(self.ram.cell(place))))
    }

    #[cold]
    pub(super) fn load_cap_slowly(&mut self, addr: Addr, authority: Capability) -> Result<Capability, MemoryFault> {
        let (pte, loaded) = self.read_granule(addr, authority)?;
        let loaded = self.pass_gate(addr, pte, loaded)?;
        Ok(self.filter(loaded))
    }

    /// Loads the bits of a capability without its tag, which no barrier minds.
    pub fn load_untagged(&mut self, addr: Addr, authority: Capability) -> Result<Capability, MemoryFault> {
        Ok(self.read_granule(addr, authority)?.1.without_tag())
    }

    #[cold]
    pub(super) fn store_cap_slowly(
        &mut self,
        addr: Addr,
        value: Capability,
        by: Capability,
    ) -> Result<(), MemoryFault> {
        check_alignment(addr, GRANULE_SIZE, Access::Write)?;
        let place = self.entry_for_storing(addr, value)?.frame().at(addr.0);
        self.check_triggers(addr, GRANULE_SIZE, &[Access::Write])?;
        self.watch(addr, place, GRANULE_SIZE, Access::Write, || by)?;
        self.put_cap(self.ram.cell(place), value);
        self.tell_barriers(addr, value);
        Ok(())
    }

    /// Reads bytes for a system call. After a fault, those of earlier pages have been read.
    pub fn read(&mut self, addr: Addr, buffer: &mut [u8], authority: Capability) -> Result<(), MemoryFault> {
        for (at, part) in addr.pieces(buffer.len()) {
            let place = self.admit(at, part.len(), Access::Read, authority)?;
            self.port.log(copy_loop(part.len()));
            self.space().memory().read(place, &mut buffer[part]);
        }
        Ok(())
    }

    /// Writes bytes for a system call, clearing tags. After a fault, those of earlier pages have been written.
    pub fn write(&mut self, addr: Addr, bytes: &[u8], authority: Capability) -> Result<(), MemoryFault> {
        for (at, part) in addr.pieces(bytes.len()) {
            let place = self.admit(at, part.len(), Access::Write, authority)?;
            self.port.log(copy_loop(part.len()));
            self.space().memory().write(place, &bytes[part]);
        }
        Ok(())
    }
}

fn copy_loop(bytes: usize) -> Event {
    Event::Routine { routine: Routine::KernelCopy, times: bytes.div_ceil(GRANULE_SIZE as usize) as u32 }
}
