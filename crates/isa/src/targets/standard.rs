//! What the drafts of the standard extension spell alike.

use std::fmt;

use crate::{Instruction, Mode, Opcode, Operand, Reg, compressed, csr};

pub(crate) const HAS_OBJECT_TYPES: bool = false;

/// The operands show the mode, and the mnemonic does not.
pub(crate) fn write_mnemonic(f: &mut fmt::Formatter<'_>, mnemonic: &str, _: Instruction, _: Mode) -> fmt::Result {
    f.write_str(mnemonic)
}

/// In capability mode, `c.mv` moves a whole capability.
pub(crate) fn expand_compressed(half: u32, mode: Mode) -> Option<Instruction> {
    Some(match compressed::expand(half, mode)? {
        Instruction { opcode: Opcode::Add, rd, rs1: Reg::ZERO, rs2, .. }
            if mode == Mode::Capability && is_move(half) =>
        {
            Instruction::r(Opcode::CMove, rd, rs2, Reg::ZERO)
        }
        other => other,
    })
}

/// `c.add` differs from `c.mv` in one bit.
fn is_move(half: u32) -> bool {
    const ADDS: u32 = 1 << 12;
    half & ADDS == 0
}

/// The registers of plain RISC-V that hold addresses, and so are capabilities in capability mode.
pub(super) fn is_widened_csr(number: i32) -> bool {
    matches!(number, csr::MTVEC | csr::MSCRATCH | csr::MEPC)
}

/// `bounds_immediate` is the target's opcode for exact bounds. Every length that `CSetBoundsImm` holds is exact.
pub(super) fn respell(instruction: Instruction, bounds_immediate: Opcode) -> Instruction {
    match instruction {
        Instruction { opcode: Opcode::CSetBoundsImm, imm, .. } if Operand::Uimm.holds(imm.into()) => {
            Instruction { opcode: bounds_immediate, ..instruction }
        }
        Instruction { opcode: Opcode::CSpecialRw, rs1, imm: csr::DDC, .. } => {
            let opcode = if rs1 == Reg::ZERO { Opcode::Csrrs } else { Opcode::Csrrw };
            Instruction { opcode, imm: csr::DDC_CSR, ..instruction }
        }
        _ => instruction,
    }
}
