//! A load from an array: the shifts that scale its index, `cincoffset` and the load, all into one register.
//!
//! If the array's bounds hold the element, then the pointer to it is representable. So one check serves both, and the
//! pointer is not even written when the load replaces it.

use std::marker::PhantomData;

use capsweep_cap::Perms;
use capsweep_mmu::{Addr, Word};

use super::cache::Site;
use super::dispatch::{Ip, Kind};
use super::integer::{Code, action};
use super::runs::Run;
use crate::cpu::Cpu;
use crate::isa::action::{Access, Action, Alu, Width};
use crate::isa::{Opcode, Reg};
use crate::reference::with_word;

/// `SHIFTS` is 0, or 1 for `slli`, or 2 for `slli` and `srli`. `First` is the kind of the first op.
pub(super) struct IndexedLoad<First, const SHIFTS: usize, const LOAD: Code>(PhantomData<First>);

/// Whether instructions of the right kinds have the operands that an [`IndexedLoad`] expects.
pub(super) fn is_indexing(shifts: &[Site], offset: &Site, load: &Site) -> bool {
    let offset = offset.instruction;
    let load = load.instruction;
    let pointer = offset.rd;
    let scales_index = match shifts {
        [] => true,
        [first, rest @ ..] => {
            let continues = |shift: &Site| shift.instruction.rd == pointer && shift.instruction.rs1 == pointer;
            let is_index = offset.rs2 == pointer && offset.rs1 != pointer;
            first.instruction.rd == pointer && rest.iter().all(continues) && is_index
        }
    };
    let loads_element = load.rs1 == pointer && load.imm == 0 && pointer != Reg::ZERO;
    // The forms that name their authority share these kinds, and it may be DDC.
    scales_index && loads_element && matches!(load.opcode, Opcode::Lbu | Opcode::Lhu | Opcode::Lw | Opcode::Ld)
}

impl<First: Kind, const SHIFTS: usize, const LOAD: Code> Run for IndexedLoad<First, SHIFTS, LOAD> {
    const LENGTH: usize = SHIFTS + 2;
    type One = First;

    #[inline(always)]
    fn run(cpu: &mut Cpu, first: Ip) -> Option<u64> {
        let Action::Memory(access @ (Access::Load(width) | Access::LoadUnsigned(width)), _) = (const { action(LOAD) })
        else {
            return None;
        };
        let offset = first.ahead(SHIFTS);
        let mut index = cpu.file.int(if SHIFTS == 0 { offset.rs2 } else { first.rs1 });
        if SHIFTS >= 1 {
            index = Alu::Sll.apply(index, first.immediate());
        }
        if SHIFTS == 2 {
            index = Alu::Srl.apply(index, first.next().immediate());
        }
        let array = offset.rs1;
        let address = cpu.file.int(array).wrapping_add(index);
        if !cpu.file.rights(array).allows(Perms::LOAD) || !cpu.file.covers(array, address, width.bytes()) {
            return None;
        }
        let raw = with_word!(width, T => cpu.mmu.try_load::<T>(Addr(address))?.zero_extend());
        let element = if access == Access::Load(width) { width.sign_extend(raw) } else { raw };
        let destination = offset.next().destination();
        if offset.destination() != destination {
            cpu.file.set_moved(offset.destination(), array, address);
        }
        cpu.file.set_int(destination, element);
        Some(element)
    }
}
