//! Decoded instructions, and the conversions to and from their words.

use crate::{Opcode, Operand, Reg, Target, by_target};

/// The encoding mode, which PCC's flag selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Addresses are integers, and DDC authorises them.
    Integer,
    /// Addresses are capabilities.
    Capability,
}

/// An opcode with its operands. The fields that its [`Operand`]s do not fill are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// What it does.
    pub opcode: Opcode,
    /// The destination.
    pub rd: Reg,
    /// The first source, or the base of an address.
    pub rs1: Reg,
    /// The second source, or the value to store.
    pub rs2: Reg,
    /// The addend of a fused multiply-add.
    pub rs3: Reg,
    /// The rounding mode, or the acquire and release bits.
    pub modifier: u8,
    /// The immediate, as a value: scaled and sign-extended.
    pub imm: i32,
}

/// Why code could not be encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// An operand is out of range or misaligned, or the opcode does not take it.
    #[error("the operands do not fit: {0:?}")]
    Operands(Instruction),
    /// The target has no such instruction.
    #[error("{1} has no instruction for {0:?}")]
    Absent(Opcode, Target),
    /// A jump names a label that was never placed.
    #[error("a label was used but never placed")]
    UnplacedLabel,
}

impl Instruction {
    /// The `modifier` that takes the rounding mode from `fcsr`.
    pub const DYNAMIC_ROUNDING: u8 = 7;

    /// With no operands, or all of them zero.
    pub const fn new(opcode: Opcode) -> Self {
        Self { opcode, rd: Reg::ZERO, rs1: Reg::ZERO, rs2: Reg::ZERO, rs3: Reg::ZERO, modifier: 0, imm: 0 }
    }

    /// With a destination and two source registers.
    pub const fn r(opcode: Opcode, rd: Reg, rs1: Reg, rs2: Reg) -> Self {
        Self { rd, rs1, rs2, ..Self::new(opcode) }
    }

    /// With a destination, a source and an immediate, as loads have.
    pub const fn i(opcode: Opcode, rd: Reg, rs1: Reg, imm: i32) -> Self {
        Self { rd, rs1, imm, ..Self::new(opcode) }
    }

    /// With two sources and an immediate, as stores (`rs1` is the base) and branches have.
    pub const fn s(opcode: Opcode, rs1: Reg, rs2: Reg, imm: i32) -> Self {
        Self { rs1, rs2, imm, ..Self::new(opcode) }
    }

    /// `opcode` with the operands that `word` holds. Its other bits are ignored, so any word will do.
    pub fn with_operands_of(opcode: Opcode, word: u32) -> Self {
        let mut instruction = Self::new(opcode);
        for operand in opcode.operands() {
            operand.decode(word, &mut instruction);
        }
        instruction
    }

    /// The one instruction that `target` would use to the same effect. It is this one, unless the target places the
    /// operands differently or reserves the encoding.
    #[must_use]
    pub fn respelt_for(self, target: Target) -> Self {
        by_target!(target, respell(self))
    }

    /// Its 32-bit word.
    pub fn encode(self, target: Target) -> Result<u32, EncodeError> {
        let spelling = self.opcode.spelling(target).ok_or(EncodeError::Absent(self.opcode, target))?;
        let word = self.opcode.operands().iter().fold(spelling.bits, |word, op| word | op.encode(&self));
        if Self::with_operands_of(self.opcode, word) == self { Ok(word) } else { Err(EncodeError::Operands(self)) }
    }

    /// Whether its opcode has this operand.
    pub fn has(self, operand: Operand) -> bool {
        self.opcode.operands().contains(&operand)
    }

    /// `imm`, sign-extended.
    #[inline(always)]
    pub const fn immediate(self) -> u64 {
        (self.imm as i64).cast_unsigned()
    }
}

impl From<Opcode> for Instruction {
    fn from(opcode: Opcode) -> Self {
        Self::new(opcode)
    }
}

/// The length in bytes, 2 or 4, of the instruction that starts with the low half of `word`.
pub const fn instruction_length(word: u32) -> u64 {
    if word & 3 == 3 { 4 } else { 2 }
}

/// Decodes the instruction at the low end of `word`. `None` if it is illegal.
pub fn decode(word: u32, target: Target, mode: Mode) -> Option<Instruction> {
    if instruction_length(word) == 2 {
        return by_target!(target, expand_compressed(word & 0xffff, mode));
    }
    let instruction = Instruction::with_operands_of(Opcode::of_word(word, target)?, word);
    (!by_target!(target, is_reserved(instruction))).then_some(instruction)
}
