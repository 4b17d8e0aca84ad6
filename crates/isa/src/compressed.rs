//! The C extension: each 16-bit instruction abbreviates a 32-bit one.
//!
//! In capability mode the floating-point loads and stores give way to capability ones, and the stack pointer is a
//! capability.

use crate::operand::{Piece, gather, gather_signed};
use crate::{Instruction, Mode, Opcode, Reg};

const SMALL: &[Piece] = &[(12, 1, 5), (2, 5, 0)];
const FRAME_ADDRESS: &[Piece] = &[(7, 4, 6), (11, 2, 4), (5, 1, 3), (6, 1, 2)];
const FRAME_SIZE: &[Piece] = &[(12, 1, 9), (3, 2, 7), (5, 1, 6), (2, 1, 5), (6, 1, 4)];
const JUMP: &[Piece] = &[(12, 1, 11), (8, 1, 10), (9, 2, 8), (6, 1, 7), (7, 1, 6), (2, 1, 5), (11, 1, 4), (3, 3, 1)];
const BRANCH: &[Piece] = &[(12, 1, 8), (5, 2, 6), (2, 1, 5), (10, 2, 3), (3, 2, 1)];

/// How the accesses of one size encode their offsets.
struct Offsets {
    from_register: &'static [Piece],
    stack_load: &'static [Piece],
    stack_store: &'static [Piece],
}

const WORD: Offsets = Offsets {
    from_register: &[(5, 1, 6), (10, 3, 3), (6, 1, 2)],
    stack_load: &[(2, 2, 6), (12, 1, 5), (4, 3, 2)],
    stack_store: &[(7, 2, 6), (9, 4, 2)],
};
const DOUBLE: Offsets = Offsets {
    from_register: &[(5, 2, 6), (10, 3, 3)],
    stack_load: &[(2, 3, 6), (12, 1, 5), (5, 2, 3)],
    stack_store: &[(7, 3, 6), (10, 3, 3)],
};
const CAPABILITY: Offsets = Offsets {
    from_register: &[(10, 1, 8), (5, 2, 6), (11, 2, 4)],
    stack_load: &[(2, 4, 6), (12, 1, 5), (6, 1, 4)],
    stack_store: &[(7, 4, 6), (11, 2, 4)],
};

pub(crate) fn expand(half: u32, mode: Mode) -> Option<Instruction> {
    use Opcode::*;
    let quadrant = half & 3;
    let funct3 = half >> 13;
    let bit12 = half >> 12 & 1;
    let rd = Reg::new(half >> 7);
    let rs2 = Reg::new(half >> 2);
    // Three-bit fields name x8 to x15.
    let short_rs1 = Reg::new(8 + (half >> 7 & 7));
    let short_rs2 = Reg::new(8 + (half >> 2 & 7));
    let small = gather_signed(half, SMALL);
    let shift = gather(half, SMALL);
    let nonzero = |imm| (imm != 0).then_some(imm);
    let add_to_pointer = if mode == Mode::Capability { CIncOffsetImm } else { Addi };
    let (load, store, offsets) = match (funct3 & 3, mode) {
        (1, Mode::Capability) => (Lc, Sc, CAPABILITY),
        (1, Mode::Integer) => (Fld, Fsd, DOUBLE),
        (2, _) => (Lw, Sw, WORD),
        _ => (Ld, Sd, DOUBLE),
    };
    Some(match (quadrant, funct3) {
        (0, 0) => Instruction::i(add_to_pointer, short_rs2, Reg::SP, nonzero(gather(half, FRAME_ADDRESS))?),
        (0, 1..=3) => Instruction::i(load, short_rs2, short_rs1, gather(half, offsets.from_register)),
        (0, 5..=7) => Instruction::s(store, short_rs1, short_rs2, gather(half, offsets.from_register)),
        (1, 0) => Instruction::i(Addi, rd, rd, small),
        (1, 1) if rd != Reg::ZERO => Instruction::i(Addiw, rd, rd, small),
        (1, 2) => Instruction::i(Addi, rd, Reg::ZERO, small),
        (1, 3) if rd == Reg::SP => Instruction::i(add_to_pointer, rd, rd, nonzero(gather_signed(half, FRAME_SIZE))?),
        (1, 3) => Instruction::i(Lui, rd, Reg::ZERO, nonzero(small)? << 12),
        (1, 4) => match half >> 10 & 3 {
            0 => Instruction::i(Srli, short_rs1, short_rs1, shift),
            1 => Instruction::i(Srai, short_rs1, short_rs1, shift),
            2 => Instruction::i(Andi, short_rs1, short_rs1, small),
            _ => {
                let opcode = *[Sub, Xor, Or, And, Subw, Addw].get((bit12 << 2 | half >> 5 & 3) as usize)?;
                Instruction::r(opcode, short_rs1, short_rs1, short_rs2)
            }
        },
        (1, 5) => Instruction::i(Jal, Reg::ZERO, Reg::ZERO, gather_signed(half, JUMP)),
        (1, 6) => Instruction::s(Beq, short_rs1, Reg::ZERO, gather_signed(half, BRANCH)),
        (1, 7) => Instruction::s(Bne, short_rs1, Reg::ZERO, gather_signed(half, BRANCH)),
        (2, 0) => Instruction::i(Slli, rd, rd, shift),
        (2, 1..=3) if rd != Reg::ZERO || load == Fld => {
            Instruction::i(load, rd, Reg::SP, gather(half, offsets.stack_load))
        }
        (2, 4) => match (bit12, rd, rs2) {
            (0, Reg::ZERO, Reg::ZERO) => return None,
            (_, Reg::ZERO, Reg::ZERO) => Instruction::new(Ebreak),
            (0, _, Reg::ZERO) => Instruction::i(Jalr, Reg::ZERO, rd, 0),
            (_, _, Reg::ZERO) => Instruction::i(Jalr, Reg::RA, rd, 0),
            (0, _, _) => Instruction::r(Add, rd, Reg::ZERO, rs2),
            _ => Instruction::r(Add, rd, rd, rs2),
        },
        (2, 5..=7) => Instruction::s(store, Reg::SP, rs2, gather(half, offsets.stack_store)),
        _ => return None,
    })
}
