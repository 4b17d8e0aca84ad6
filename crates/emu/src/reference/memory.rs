//! Loads, stores and atomic operations.

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::Access::{Read, Write};
use capsweep_mmu::{Addr, MemoryFault, Word};

use super::{Authority, Flow};
use crate::cpu::Cpu;
use crate::float::NAN_BOX;
use crate::isa::action::{Access, Action, Via, Width};
use crate::isa::{Instruction, Mode, by_target};
use crate::{CapabilityRegister, Purpose, Trap};

/// `CLoadTags` reads the tags of a cache line.
const TAGS_PER_LINE: u64 = 4;

/// Evaluates `$body` with `$T` as the unsigned integer of this width.
macro_rules! with_word {
    ($width:expr, $T:ident => $body:expr) => {
        match $width {
            Width::B => with_word!(@ $T = u8, $body),
            Width::H => with_word!(@ $T = u16, $body),
            Width::W => with_word!(@ $T = u32, $body),
            Width::D => with_word!(@ $T = u64, $body),
        }
    };
    (@ $T:ident = $type:ty, $body:expr) => {{
        type $T = $type;
        $body
    }};
}
pub(crate) use with_word;

/// The permissions needed to store `value` as it is.
#[inline(always)]
pub(crate) fn perms_to_store(value: Capability) -> Perms {
    match (value.is_tagged(), value.permits(Perms::GLOBAL)) {
        (false, _) => Perms::STORE,
        (true, true) => Perms::STORE | Perms::STORE_CAP,
        (true, false) => Perms::STORE | Perms::STORE_CAP | Perms::STORE_LOCAL,
    }
}

fn only_loads(instruction: Instruction) -> bool {
    use Access::{Load, LoadCap, LoadFloat, LoadTags, LoadUnsigned, Reserve, ReserveCap};
    matches!(
        instruction.opcode.action(),
        Action::Memory(Load(_) | LoadUnsigned(_) | LoadFloat(_) | LoadCap | LoadTags | Reserve(_) | ReserveCap, _)
    )
}

impl Cpu {
    pub(crate) fn uses_capability(&self, via: Via) -> bool {
        via == Via::Cap || via == Via::Mode && self.mode() == Mode::Capability
    }

    pub(crate) fn data_authority(&self, instruction: Instruction, via: Via) -> Authority {
        let address = self.int(instruction.rs1).wrapping_add(instruction.immediate());
        let purpose = if only_loads(instruction) { Purpose::Load } else { Purpose::Store };
        let mut authority = if self.uses_capability(via) {
            let register = CapabilityRegister::General(instruction.rs1);
            Authority { register, capability: self.cap(instruction.rs1), address, purpose }
        } else {
            Authority { register: CapabilityRegister::Ddc, capability: self.ddc(), address, purpose }
        };
        if !self.may_store_local_at(address) && !authority.capability.is_sealed() {
            authority.capability = authority.capability.and_perms(!Perms::STORE_LOCAL);
        }
        authority
    }

    pub(super) fn access(&mut self, instruction: Instruction, access: Access, via: Via) -> Result<Flow, Trap> {
        let Instruction { rd, rs2, .. } = instruction;
        let by = self.data_authority(instruction, via);
        let addr = Addr(by.address);
        let authority = by.capability;
        let value = self.cap(rs2);
        let target = self.target();
        let as_loaded = |loaded: Capability| loaded.loaded_through(authority);
        let as_stored = || by_target!(target, store_through(authority, value));
        // The forms that name their authority have no destination field, so they report in their source.
        let status = if via == Via::Mode { rd } else { rs2 };
        let aligned = |needed, size, access| by.check(needed, size).and_then(|()| by.check_alignment(size, access));
        match access {
            Access::Load(width) | Access::LoadUnsigned(width) => {
                let loaded = self.load(by, width)?;
                self.set_int(rd, if access == Access::Load(width) { width.sign_extend(loaded) } else { loaded });
            }
            Access::Store(width) => return self.store(by, width, value.address()),
            Access::LoadFloat(width) => {
                self.require_floats()?;
                self.floats[rd.index()] = self.load(by, width)? | if width == Width::W { NAN_BOX } else { 0 };
            }
            Access::StoreFloat(width) => {
                self.require_floats()?;
                return self.store(by, width, self.floats[rs2.index()]);
            }
            Access::LoadCap => {
                aligned(Perms::LOAD, Capability::BYTES, Read)?;
                let loaded = self.load_cap(addr, authority)?;
                self.set_cap(rd, as_loaded(loaded));
            }
            Access::StoreCap => {
                let (needed, value) = as_stored();
                aligned(needed, Capability::BYTES, Write)?;
                self.mmu.store_cap::<true>(addr, value, || authority)?;
            }
            Access::LoadTags => {
                aligned(Perms::LOAD | Perms::LOAD_CAP, TAGS_PER_LINE * Capability::BYTES, Read)?;
                let mut tags = 0;
                for i in 0..TAGS_PER_LINE {
                    tags |= u64::from(self.load_cap(addr + i * Capability::BYTES, authority)?.is_tagged()) << i;
                }
                self.set_int(rd, tags);
            }
            Access::Reserve(width) => {
                aligned(Perms::LOAD, width.bytes(), Read)?;
                let loaded = with_word!(width, T => self.mmu.load_reserved::<T>(addr, authority)?.zero_extend());
                self.set_int(rd, width.sign_extend(loaded));
            }
            Access::StoreIfReserved(width) => {
                aligned(Perms::STORE, width.bytes(), Write)?;
                let new = value.address();
                let stored = with_word!(width, T => self.mmu.store_conditional(addr, T::truncate(new), authority)?);
                self.set_int(status, (!stored).into());
            }
            Access::ReserveCap => {
                aligned(Perms::LOAD, Capability::BYTES, Read)?;
                let loaded = self.mmu.load_reserved_cap(addr, authority)?;
                self.set_cap(rd, as_loaded(loaded));
            }
            Access::StoreCapIfReserved => {
                let (needed, value) = as_stored();
                aligned(needed, Capability::BYTES, Write)?;
                let stored = self.mmu.store_conditional_cap(addr, value, authority)?;
                self.set_int(status, (!stored).into());
            }
            Access::Modify(operation, width) => {
                aligned(Perms::LOAD | Perms::STORE, width.bytes(), Write)?;
                let change = |old| operation.apply(width.sign_extend(old), width.sign_extend(value.address()));
                let old = with_word!(width, T => {
                    self.mmu.update(addr, authority, |old: T| Some(T::truncate(change(old.zero_extend()))))?.zero_extend()
                });
                self.set_int(rd, width.sign_extend(old));
            }
            Access::SwapCap => {
                let (needed, value) = as_stored();
                aligned(Perms::LOAD | needed, Capability::BYTES, Write)?;
                let old = self.mmu.swap_cap(addr, value, authority)?;
                self.set_cap(rd, as_loaded(old));
            }
        }
        Ok(Flow::Next)
    }

    fn load(&mut self, by: Authority, width: Width) -> Result<u64, Trap> {
        by.check(Perms::LOAD, width.bytes())?;
        Ok(with_word!(width, T => self.mmu.load::<T, true>(Addr(by.address), || by.capability)?.zero_extend()))
    }

    fn store(&mut self, by: Authority, width: Width, value: u64) -> Result<Flow, Trap> {
        by.check(Perms::STORE, width.bytes())?;
        let stored = with_word!(width, T => {
            self.mmu.store::<T, true>(Addr(by.address), T::truncate(value), || by.capability)?;
            T::truncate(value).zero_extend()
        });
        Ok(if stored != 0 && by.address == self.tohost { Flow::ToHost(stored) } else { Flow::Next })
    }

    fn load_cap(&mut self, addr: Addr, authority: Capability) -> Result<Capability, MemoryFault> {
        if authority.permits(Perms::LOAD_CAP) {
            self.mmu.load_cap::<true>(addr, || authority)
        } else {
            self.mmu.load_untagged(addr, authority)
        }
    }
}
