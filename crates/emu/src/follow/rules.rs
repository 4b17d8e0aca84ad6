//! What each instruction does to notes.

use capsweep_cap::Capability;
use capsweep_mmu::{Access as Direction, Addr, FaultKind, GRANULE_SIZE, MemoryFault, PAGE_SIZE};

use super::{Barrier, HowLost, Note, Position, Shadow};
use crate::cpu::Cpu;
use crate::file::Slot;
use crate::isa::action::{Access, Action, Derivation};
use crate::isa::{Instruction, Reg};
use crate::reference::{Authority, Flow};
use crate::{CapabilityFault, Cause, Purpose, Trap};

/// A load, a store or an atomic operation, as far as notes go.
#[derive(Clone, Copy)]
struct Transfer {
    base: Reg,
    size: u64,
    /// The general register that it loads into.
    destination: Option<Reg>,
    /// The general register that it stores. That is zero for a float or a computed value, which has no note.
    source: Option<Reg>,
}

impl Transfer {
    fn of(instruction: Instruction) -> Option<Self> {
        let Instruction { rd, rs1, rs2, .. } = instruction;
        let Action::Memory(access, _) = instruction.opcode.action() else { return None };
        let (size, destination, source) = match access {
            Access::Load(width) | Access::LoadUnsigned(width) | Access::Reserve(width) => {
                (width.bytes(), Some(rd), None)
            }
            Access::LoadFloat(width) => (width.bytes(), None, None),
            Access::Store(width) | Access::StoreIfReserved(width) => (width.bytes(), None, Some(rs2)),
            Access::StoreFloat(width) | Access::Modify(_, width) => (width.bytes(), None, Some(Reg::ZERO)),
            Access::LoadCap | Access::ReserveCap => (Capability::BYTES, Some(rd), None),
            Access::StoreCap | Access::StoreCapIfReserved => (Capability::BYTES, None, Some(rs2)),
            Access::SwapCap => (Capability::BYTES, Some(rd), Some(rs2)),
            Access::LoadTags => return None,
        };
        Some(Self { base: rs1, size, destination, source })
    }

    #[inline]
    fn moves_capability(&self) -> bool {
        self.size == Capability::BYTES
    }
}

/// The part of an access that lies in one granule, and what was there before it.
#[derive(Clone, Copy)]
struct Part {
    granule: u64,
    /// A bit for each byte.
    bytes: u16,
    was_tagged: bool,
    note: Option<Note>,
}

/// The bytes that an access touches in its first granule, and above them those in the next.
#[inline(always)]
pub(super) fn byte_mask(address: u64, size: u64) -> u32 {
    ((1 << size) - 1) << (address % GRANULE_SIZE)
}

impl Part {
    /// The note that a load of data gets.
    #[inline]
    fn loaded(&self, address: u64) -> Option<Note> {
        match self.note {
            _ if self.was_tagged => Some(Note::Piece { offset: address.wrapping_sub(self.granule) as u8 }),
            Some(Note::Lost { how, bytes, .. }) if how.stays_with_bytes() && bytes & self.bytes != 0 => self.note,
            _ => None,
        }
    }

    /// The note of an untagged granule after a store of plain data. It outlasts the pointer's last byte by one store.
    #[inline]
    fn overwritten(&self) -> Option<Note> {
        let Some(Note::Lost { how, site, bytes: before @ 1.. }) = self.note else { return None };
        let bytes = before & !self.bytes;
        match how {
            _ if bytes != 0 => Some(Note::Lost { how, site, bytes }),
            HowLost::PartlyOverwritten => Some(Note::Lost { how: HowLost::Overwritten, site, bytes }),
            _ => None,
        }
    }
}

impl Cpu {
    #[inline]
    fn shadow(&self) -> Option<&Shadow> {
        self.trail.as_ref().map(|trail| &*trail.shadow)
    }

    #[inline]
    pub(crate) fn note(&self, register: Reg) -> Option<Note> {
        Note::unpack(self.file.note(Slot::source(register)))
    }

    fn set_note(&mut self, register: Reg, note: Option<Note>) {
        self.file.set_note(Slot::destination(register), Note::pack(note));
    }

    /// Whether a store of a capability stores what an integer instruction made, other than to save a register.
    #[inline(always)]
    pub(crate) fn stores_integer(&self, base: Slot, source: Slot) -> bool {
        self.file.is_integer(source) && self.file.int(source) >= PAGE_SIZE && base != Slot::source(Reg::SP)
    }

    /// Runs an instruction on the reference interpreter, and follows what it does.
    #[inline(never)]
    pub(crate) fn execute_followed(&mut self, instruction: Instruction, length: u64) -> Result<Flow, Trap> {
        match (instruction.opcode.action(), Transfer::of(instruction)) {
            (Action::Derive(derivation) | Action::DeriveImm(derivation), _) => {
                self.follow_derivation(instruction, length, derivation)
            }
            (Action::Memory(_, via), Some(transfer)) => {
                let by = self.data_authority(instruction, via);
                self.check_barrier(by, transfer.size)?;
                self.follow_transfer(instruction, length, &transfer, by.address)
            }
            _ => self.execute_unfollowed(instruction, length),
        }
    }

    /// Whether an instruction that a fast handler could run makes a pointer from an integer.
    pub(crate) fn converts_integer(instruction: Instruction) -> bool {
        instruction.rs1 == Reg::ZERO
            && matches!(instruction.opcode.action(), Action::Derive(Derivation::Offset | Derivation::SetAddress))
    }

    fn follow_derivation(&mut self, instruction: Instruction, length: u64, what: Derivation) -> Result<Flow, Trap> {
        let source = self.cap(instruction.rs1);
        let inherited = self.note(instruction.rs1);
        let was_integer = self.file.is_integer(Slot::source(instruction.rs1));
        let flow = self.execute_unfollowed(instruction, length)?;
        let result = self.cap(instruction.rd);
        if result.is_tagged() {
            return Ok(flow);
        }
        // An integer that is only moved stays one, as it does in the fast handlers.
        if was_integer && result.metadata() == 0 {
            self.set_int(instruction.rd, result.address());
        }
        let moves = matches!(what, Derivation::Offset | Derivation::SetAddress | Derivation::SetOffset);
        let how = match source.is_tagged() {
            true if moves && !source.is_sealed() => Some(HowLost::Strayed),
            true => Some(HowLost::Cleared),
            false => Self::converts_integer(instruction).then_some(HowLost::MadeFromInteger),
        };
        let note = how.map(|how| self.lost_here(how, Note::ALL_BYTES)).or(inherited);
        self.set_note(instruction.rd, note);
        Ok(flow)
    }

    /// Leaves to the ordinary checks an access that they stop.
    fn check_barrier(&mut self, by: Authority, size: u64) -> Result<(), Trap> {
        let Authority { register, capability, address, purpose } = by;
        let Some(barrier) = self.shadow().and_then(|shadow| shadow.barrier(address, size)) else { return Ok(()) };
        if !capability.is_tagged() || !capability.covers(address, size) || self.mmu.is_retired(capability) {
            return Ok(());
        }
        let access = if purpose == Purpose::Load { Direction::Read } else { Direction::Write };
        Err(match barrier {
            Barrier::Padding => CapabilityFault { cause: Cause::Length, register, capability, address, purpose }.into(),
            Barrier::Ended => MemoryFault { kind: FaultKind::Refused, access, addr: Addr(address) }.into(),
        })
    }

    fn follow_transfer(
        &mut self,
        instruction: Instruction,
        length: u64,
        transfer: &Transfer,
        address: u64,
    ) -> Result<Flow, Trap> {
        let first = Addr(address).align_down(GRANULE_SIZE).0;
        let bytes = byte_mask(address, transfer.size);
        let parts = [(first, bytes as u16), (first.wrapping_add(GRANULE_SIZE), (bytes >> u16::BITS) as u16)]
            .map(|(granule, bytes)| (bytes != 0).then(|| self.part(granule, bytes)));
        let stores_integer = |source| self.stores_integer(Slot::source(transfer.base), Slot::source(source));
        let stored = transfer.source.map(|source| (self.note(source), stores_integer(source)));
        let flow = self.execute_unfollowed(instruction, length)?;
        for part in parts.into_iter().flatten() {
            if let Some((note, is_integer)) = stored {
                let note = match transfer.moves_capability() {
                    true => self.after_capability_store(note, is_integer),
                    false => self.after_data_store(part, note, address),
                };
                self.shadow().inspect(|shadow| shadow.set_note(part.granule, note));
            }
            let loaded = if transfer.moves_capability() { part.note } else { part.loaded(address) };
            if let Some(destination) = transfer.destination.filter(|_| loaded.is_some()) {
                self.set_note(destination, loaded);
            }
        }
        Ok(flow)
    }

    fn part(&mut self, granule: u64, bytes: u16) -> Part {
        let was_tagged = self.peek(granule).is_some_and(Capability::is_tagged);
        Part { granule, bytes, was_tagged, note: self.shadow().and_then(|shadow| shadow.get(granule).note()) }
    }

    /// Reads a granule, unseen by guards and the cost model.
    fn peek(&mut self, granule: u64) -> Option<Capability> {
        let place = self.mmu.translate(Addr(granule), Direction::Read).ok()?;
        Some(self.mmu.space().memory().read_cap(place))
    }

    fn after_capability_store(&mut self, stored: Option<Note>, is_integer: bool) -> Option<Note> {
        match stored {
            Some(Note::Lost { .. }) => stored,
            _ => is_integer.then(|| self.lost_here(HowLost::StoredAsInteger, Note::ALL_BYTES)),
        }
    }

    fn after_data_store(&mut self, part: Part, stored: Option<Note>, address: u64) -> Option<Note> {
        let earlier = match part.note {
            Some(Note::Lost { how, bytes, .. }) if how.stays_with_bytes() && !part.was_tagged => bytes,
            _ => 0,
        };
        let bytes = earlier | part.bytes;
        match stored {
            Some(Note::Piece { offset }) => {
                let is_in_step = address.wrapping_sub(offset.into()).is_multiple_of(GRANULE_SIZE);
                let how = if is_in_step { HowLost::CopiedAsBytes } else { HowLost::CopiedToMisalignedPlace };
                Some(self.lost_here(how, bytes))
            }
            Some(Note::Lost { how, site, .. }) if how.stays_with_bytes() => Some(Note::Lost { how, site, bytes }),
            _ if part.was_tagged => Some(self.lost_here(HowLost::PartlyOverwritten, !part.bytes)),
            _ => part.overwritten(),
        }
    }

    fn lost_here(&mut self, how: HowLost, bytes: u16) -> Note {
        Note::Lost { how, site: self.site().unwrap_or(u32::MAX), bytes }
    }

    fn site(&mut self) -> Option<u32> {
        let position =
            Position { pc: self.pc(), stack: self.int(Reg::SP), frame: self.int(Reg::S0), link: self.int(Reg::RA) };
        let key = (position.pc, position.link);
        let trail = self.trail.as_ref()?;
        if let Some(&site) = trail.known_sites.get(&key) {
            return Some(site);
        }
        let mut has_read = false;
        let site = trail.sites.clone().number(position, &mut |address| {
            has_read = true;
            // Registers are saved as capabilities.
            self.peek(Some(address).filter(|address| address.is_multiple_of(GRANULE_SIZE))?).map(Capability::address)
        });
        if !has_read {
            self.trail.as_mut()?.known_sites.insert(key, site);
        }
        Some(site)
    }
}
