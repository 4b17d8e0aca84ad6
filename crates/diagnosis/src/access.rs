//! What a faulting instruction tried to read or write.

use capsweep_cap::Capability;
use capsweep_emu::isa::Instruction;
use capsweep_emu::isa::action::{Access, Action};
use capsweep_emu::{Hart, Purpose, Trap};
use capsweep_os::MemoryAccess;

/// `CLoadTags` reads the tags of a cache line.
const LINE_BYTES: u64 = 64;

/// The access of `instruction`, which is at the hart's pc, if that is what raised `trap`.
pub(crate) fn faulting_access(hart: &Hart, instruction: Instruction, trap: Trap) -> Option<MemoryAccess> {
    let Action::Memory(access, _) = instruction.opcode.action() else { return None };
    let (is_write, size) = match access {
        Access::Load(width) | Access::LoadUnsigned(width) | Access::LoadFloat(width) | Access::Reserve(width) => {
            (false, width.bytes())
        }
        Access::Store(width)
        | Access::StoreFloat(width)
        | Access::StoreIfReserved(width)
        | Access::Modify(_, width) => (true, width.bytes()),
        Access::LoadCap | Access::ReserveCap => (false, Capability::BYTES),
        Access::StoreCap | Access::StoreCapIfReserved | Access::SwapCap => (true, Capability::BYTES),
        Access::LoadTags => (false, LINE_BYTES),
    };
    let address = hart.int(instruction.rs1).wrapping_add(instruction.immediate());
    let refused = match trap {
        Trap::Capability(fault) if matches!(fault.purpose, Purpose::Load | Purpose::Store) => fault.address,
        Trap::Memory(fault) => fault.addr.0,
        Trap::Misaligned { address, .. } => address,
        _ => return None,
    };
    // A file's lost page is reported some instructions late.
    (refused.wrapping_sub(address) < size).then(|| MemoryAccess::new(is_write, address, size))
}
