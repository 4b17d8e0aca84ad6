//! Registers and instruction encodings of RV64G with CHERI ISAv9, in capability mode.
//!
//! An instruction is written as a template whose register fields are zero; [`encode`] fills those in.

use crate::ir::{Access, BinaryOp, Condition};

/// A register: 0 to 31 are the capability registers, 32 to 63 the floating-point ones, and the rest are virtual.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u32);

impl Reg {
    pub const ZERO: Reg = Reg(0);
    pub const RA: Reg = Reg(1);
    pub const SP: Reg = Reg(2);
    pub const TP: Reg = Reg(4);
    pub const T0: Reg = Reg(5);
    pub const FP: Reg = Reg(8);
    pub const A0: Reg = Reg(10);
    pub const A1: Reg = Reg(11);
    pub const T4: Reg = Reg(29);
    pub const T5: Reg = Reg(30);
    pub const T6: Reg = Reg(31);
    pub const FA0: Reg = Reg(42);
    pub const PHYSICAL_COUNT: usize = 64;

    pub const fn plus(self, count: u32) -> Reg {
        Reg(self.0 + count)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// DWARF numbers the physical registers as we do.
    pub fn dwarf_number(self) -> u8 {
        self.0 as u8
    }

    pub fn is_virtual(self) -> bool {
        self.index() >= Reg::PHYSICAL_COUNT
    }

    /// Whether this is a physical floating-point register.
    pub fn is_float(self) -> bool {
        (32..64).contains(&self.0)
    }

    pub fn is_callee_saved(self) -> bool {
        !self.is_virtual() && matches!(self.0 % 32, 8 | 9 | 18..=27)
    }
}

pub const fn encode(template: u32, rd: Reg, rs1: Reg, rs2: Reg) -> u32 {
    template | (rd.0 % 32) << 7 | (rs1.0 % 32) << 15 | (rs2.0 % 32) << 20
}

const fn template(opcode: u32, funct3: u32, funct7: u32) -> u32 {
    opcode | funct3 << 12 | funct7 << 25
}

pub fn fits_immediate(value: i64) -> bool {
    (-2048..2048).contains(&value)
}

/// Puts the low 12 bits of `value` where I-type instructions have their immediate.
pub const fn immediate(template: u32, value: i64) -> u32 {
    template | (value as u32) << 20
}

/// Puts the part of `value` that a following [`immediate`] leaves out where `lui` and `auipcc` have theirs.
pub const fn upper(template: u32, value: i64) -> u32 {
    template | (value.wrapping_add(0x800) as u32) & 0xffff_f000
}

pub const LUI: u32 = 0x37;
pub const AUIPCC: u32 = 0x17;
pub const CJAL: u32 = 0x6f;
pub const CJALR: u32 = 0x67;
pub const ECALL: u32 = 0x73;
pub const EBREAK: u32 = 0x0010_0073;
pub const FENCE: u32 = 0x0330_000f;
pub const CSRRW: u32 = template(0x73, 1, 0);
pub const CSRRS: u32 = template(0x73, 2, 0);
pub const ADDI: u32 = template(0x13, 0, 0);
pub const ADDIW: u32 = template(0x1b, 0, 0);
pub const SLLI: u32 = template(0x13, 1, 0);
pub const SLTI: u32 = template(0x13, 2, 0);
pub const SLTIU: u32 = template(0x13, 3, 0);
pub const XORI: u32 = template(0x13, 4, 0);
pub const SRLI: u32 = template(0x13, 5, 0);
pub const SRAI: u32 = template(0x13, 5, 0x20);
pub const ANDI: u32 = template(0x13, 7, 0);
pub const SLT: u32 = template(0x33, 2, 0);
pub const SLTU: u32 = template(0x33, 3, 0);
pub const XOR: u32 = template(0x33, 4, 0);
pub const MULHU: u32 = template(0x33, 3, 1);

/// A register-register operation, on 32-bit values if `word`.
pub fn binary(op: BinaryOp, word: bool) -> u32 {
    let (funct3, funct7) = match op {
        BinaryOp::Add => (0, 0),
        BinaryOp::Sub => (0, 0x20),
        BinaryOp::Shl => (1, 0),
        BinaryOp::Xor => (4, 0),
        BinaryOp::Shr => (5, 0),
        BinaryOp::Sar => (5, 0x20),
        BinaryOp::Or => (6, 0),
        BinaryOp::And => (7, 0),
        BinaryOp::Mul => (0, 1),
        BinaryOp::Div => (4, 1),
        BinaryOp::DivU => (5, 1),
        BinaryOp::Rem => (6, 1),
        BinaryOp::RemU => (7, 1),
    };
    template(if word { 0x3b } else { 0x33 }, funct3, funct7)
}

/// The same operation with a constant right operand, if there is an instruction for that.
pub fn binary_immediate(op: BinaryOp, word: bool, value: i64) -> Option<u32> {
    let with = |value| immediate(binary(op, word) & !0x20, value);
    match op {
        BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Sar => Some(with(value & if word { 31 } else { 63 })),
        BinaryOp::Add | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor if fits_immediate(value) => Some(with(value)),
        _ => None,
    }
}

pub fn load(access: Access, offset: i64) -> u32 {
    let (opcode, funct3) = match access {
        Access::Cap => (0x0f, 2),
        Access::F32 | Access::F64 => (0x07, access.size().ilog2()),
        Access::U8 | Access::U16 | Access::U32 => (0x03, 4 + access.size().ilog2()),
        Access::I8 | Access::I16 | Access::I32 | Access::I64 => (0x03, access.size().ilog2()),
    };
    immediate(template(opcode, funct3, 0), offset)
}

pub fn store(access: Access, offset: i64) -> u32 {
    let opcode = if access.ty().is_float() { 0x27 } else { 0x23 };
    let offset = offset as u32;
    template(opcode, access.size().ilog2(), offset >> 5 & 0x7f) | (offset & 31) << 7
}

pub fn branch(condition: Condition, distance: i64) -> u32 {
    let funct3 = match condition {
        Condition::Eq => 0,
        Condition::Ne => 1,
        Condition::Lt => 4,
        Condition::Ge => 5,
        Condition::LtU => 6,
        Condition::GeU => 7,
    };
    let d = distance as u32;
    template(0x63, funct3, 0) | (d >> 12 & 1) << 31 | (d >> 5 & 0x3f) << 25 | (d >> 1 & 0xf) << 8 | (d >> 11 & 1) << 7
}

pub fn branch_reaches(distance: i64) -> bool {
    (-(1 << 12)..1 << 12).contains(&distance)
}

pub fn jump(distance: i64) -> u32 {
    let d = distance as u32;
    CJAL | (d >> 20 & 1) << 31 | (d >> 1 & 0x3ff) << 21 | (d >> 11 & 1) << 20 | (d >> 12 & 0xff) << 12
}

pub fn jump_reaches(distance: i64) -> bool {
    (-(1 << 20)..1 << 20).contains(&distance)
}

/// The instructions that put `value` in `rd`.
pub fn load_constant(rd: Reg, value: i64) -> Vec<u32> {
    let low = value << 52 >> 52;
    let step = |template, value| encode(immediate(template, value), rd, rd, Reg::ZERO);
    if low == value {
        return vec![encode(immediate(ADDI, value), rd, Reg::ZERO, Reg::ZERO)];
    }
    if i32::try_from(value).is_ok() {
        let mut words = vec![encode(upper(LUI, value), rd, Reg::ZERO, Reg::ZERO)];
        words.extend((low != 0).then(|| step(ADDIW, low)));
        return words;
    }
    let high = value.wrapping_sub(low);
    let shift = high.trailing_zeros();
    // Leaving twelve zeros lets a lone `lui` make the upper part.
    let shift =
        if !fits_immediate(high >> shift) && i32::try_from(high >> (shift - 12)).is_ok() { shift - 12 } else { shift };
    let mut words = load_constant(rd, high >> shift);
    words.push(step(SLLI, shift.into()));
    words.extend((low != 0).then(|| step(ADDI, low)));
    // A mask of low bits is all ones, shifted down.
    if value > 0 && value & value.wrapping_add(1) == 0 {
        words = load_constant(rd, -1);
        words.push(step(SRLI, value.leading_zeros().into()));
    }
    words
}

/// The capability instructions.
pub mod cheri {
    use super::template;

    const fn unary(selector: u32) -> u32 {
        template(0x5b, 0, 0x7f) | selector << 20
    }

    const fn binary(funct7: u32) -> u32 {
        template(0x5b, 0, funct7)
    }

    pub const GET_PERMS: u32 = unary(0x00);
    pub const GET_TYPE: u32 = unary(0x01);
    pub const GET_BASE: u32 = unary(0x02);
    pub const GET_LENGTH: u32 = unary(0x03);
    pub const GET_TAG: u32 = unary(0x04);
    pub const GET_SEALED: u32 = unary(0x05);
    pub const GET_OFFSET: u32 = unary(0x06);
    pub const GET_FLAGS: u32 = unary(0x07);
    pub const ROUND_LENGTH: u32 = unary(0x08);
    pub const ALIGNMENT_MASK: u32 = unary(0x09);
    pub const MOVE: u32 = unary(0x0a);
    pub const CLEAR_TAG: u32 = unary(0x0b);
    pub const SEAL_ENTRY: u32 = unary(0x11);
    pub const LOAD_TAGS: u32 = unary(0x12);
    pub const GET_HIGH: u32 = unary(0x17);
    pub const READ_DDC: u32 = binary(0x01) | 1 << 20;
    pub const SET_BOUNDS: u32 = binary(0x08);
    pub const SET_BOUNDS_EXACT: u32 = binary(0x09);
    pub const SEAL: u32 = binary(0x0b);
    pub const UNSEAL: u32 = binary(0x0c);
    pub const AND_PERMS: u32 = binary(0x0d);
    pub const SET_FLAGS: u32 = binary(0x0e);
    pub const SET_OFFSET: u32 = binary(0x0f);
    pub const SET_ADDRESS: u32 = binary(0x10);
    pub const INCREMENT: u32 = binary(0x11);
    pub const SET_HIGH: u32 = binary(0x16);
    pub const BUILD: u32 = binary(0x1d);
    pub const COPY_TYPE: u32 = binary(0x1e);
    pub const CONDITIONAL_SEAL: u32 = binary(0x1f);
    pub const TEST_SUBSET: u32 = binary(0x20);
    pub const EQUAL_EXACT: u32 = binary(0x21);
    pub const INCREMENT_IMMEDIATE: u32 = template(0x5b, 1, 0);
    pub const SET_BOUNDS_IMMEDIATE: u32 = template(0x5b, 2, 0);
}

/// The floating-point instructions, in single precision unless passed through [`float::of`].
pub mod float {
    use super::template;

    const DYNAMIC_ROUNDING: u32 = 7;

    const fn operation(funct5: u32, funct3: u32) -> u32 {
        template(0x53, funct3, funct5 << 2)
    }

    pub const fn of(template: u32, double: bool) -> u32 {
        template | (double as u32) << 25
    }

    /// Selects the integer type of [`TO_INTEGER`] or [`FROM_INTEGER`].
    pub const fn with_integer(template: u32, long: bool, signed: bool) -> u32 {
        template | (long as u32) << 21 | (!signed as u32) << 20
    }

    pub const ADD: u32 = operation(0x00, DYNAMIC_ROUNDING);
    pub const SUBTRACT: u32 = operation(0x01, DYNAMIC_ROUNDING);
    pub const MULTIPLY: u32 = operation(0x02, DYNAMIC_ROUNDING);
    pub const DIVIDE: u32 = operation(0x03, DYNAMIC_ROUNDING);
    pub const COPY_SIGN: u32 = operation(0x04, 0);
    pub const COPY_NEGATED_SIGN: u32 = operation(0x04, 1);
    pub const XOR_SIGN: u32 = operation(0x04, 2);
    pub const MINIMUM: u32 = operation(0x05, 0);
    pub const MAXIMUM: u32 = operation(0x05, 1);
    pub const NARROW: u32 = operation(0x08, DYNAMIC_ROUNDING) | 1 << 20;
    pub const WIDEN: u32 = of(operation(0x08, 0), true);
    pub const SQUARE_ROOT: u32 = operation(0x0b, DYNAMIC_ROUNDING);
    pub const LESS_OR_EQUAL: u32 = operation(0x14, 0);
    pub const LESS: u32 = operation(0x14, 1);
    pub const EQUAL: u32 = operation(0x14, 2);
    /// Rounds towards zero.
    pub const TO_INTEGER: u32 = operation(0x18, 1);
    pub const FROM_INTEGER: u32 = operation(0x1a, DYNAMIC_ROUNDING);
    pub const TO_BITS: u32 = operation(0x1c, 0);
    pub const CLASSIFY: u32 = operation(0x1c, 1);
    pub const FROM_BITS: u32 = operation(0x1e, 0);
    pub const MULTIPLY_ADD: u32 = template(0x43, DYNAMIC_ROUNDING, 0);
}

/// The atomic instructions, sequentially consistent, to be passed through [`atomic::sized`].
pub mod atomic {
    const fn operation(funct5: u32) -> u32 {
        super::template(0x2f, 0, funct5 << 2 | 3)
    }

    pub const fn sized(template: u32, bytes: u64) -> u32 {
        template | bytes.ilog2() << 12
    }

    pub const ADD: u32 = operation(0x00);
    pub const SWAP: u32 = operation(0x01);
    pub const LOAD_RESERVED: u32 = operation(0x02);
    pub const STORE_CONDITIONAL: u32 = operation(0x03);
    pub const XOR: u32 = operation(0x04);
    pub const OR: u32 = operation(0x08);
    pub const AND: u32 = operation(0x0c);
}
