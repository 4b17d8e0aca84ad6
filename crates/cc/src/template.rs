//! Templates: instructions of the shared table whose registers have yet to be chosen.

use capsweep_isa::action::{self, Action, Fpu, Integer, Precision, Via, Width};
use capsweep_isa::{Instruction, Opcode, Operand, csr, low_part};

use crate::ir::{Access, BinaryOp, Condition};
use crate::register::Reg;

const TOWARDS_ZERO: u8 = 1;
const ACQUIRE_AND_RELEASE: u8 = 0b11;
const READS_AND_WRITES: i32 = 0b11;

/// `fence rw, rw`.
pub const FENCE: Instruction =
    Instruction { imm: READS_AND_WRITES << 4 | READS_AND_WRITES, ..Instruction::new(Opcode::Fence) };
pub const READ_DDC: Instruction = Instruction { imm: csr::DDC, ..Instruction::new(Opcode::CSpecialRw) };

/// Fills in the registers that `template` does not name already.
pub fn fill(template: impl Into<Instruction>, rd: Reg, rs1: Reg, rs2: Reg) -> Instruction {
    let template = template.into();
    let choose = |fixed, given: Reg| if given == Reg::ZERO { fixed } else { given.field() };
    Instruction {
        rd: choose(template.rd, rd),
        rs1: choose(template.rs1, rs1),
        rs2: choose(template.rs2, rs2),
        ..template
    }
}

pub fn fits_immediate(value: i64) -> bool {
    i64::from(low_part(value)) == value
}

/// The caller has seen that `value` fits.
pub fn immediate(opcode: Opcode, value: i64) -> Instruction {
    Instruction { imm: value as i32, ..Instruction::new(opcode) }
}

/// A register-register operation, on 32-bit values if `word`.
pub fn binary(op: BinaryOp, word: bool) -> Opcode {
    use Opcode::*;
    let (on_longs, on_words) = match op {
        BinaryOp::Add => (Add, Addw),
        BinaryOp::Sub => (Sub, Subw),
        BinaryOp::Mul => (Mul, Mulw),
        BinaryOp::Div => (Div, Divw),
        BinaryOp::DivU => (Divu, Divuw),
        BinaryOp::Rem => (Rem, Remw),
        BinaryOp::RemU => (Remu, Remuw),
        BinaryOp::And => (And, And),
        BinaryOp::Or => (Or, Or),
        BinaryOp::Xor => (Xor, Xor),
        BinaryOp::Shl => (Sll, Sllw),
        BinaryOp::Shr => (Srl, Srlw),
        BinaryOp::Sar => (Sra, Sraw),
    };
    if word { on_words } else { on_longs }
}

/// The same operation with a constant right operand, if there is an instruction for that.
pub fn binary_immediate(op: BinaryOp, word: bool, value: i64) -> Option<Instruction> {
    use Opcode::*;
    let shift = value.rem_euclid(if word { 32 } else { 64 });
    let (on_longs, on_words, value) = match op {
        BinaryOp::Add => (Addi, Addiw, value),
        BinaryOp::And => (Andi, Andi, value),
        BinaryOp::Or => (Ori, Ori, value),
        BinaryOp::Xor => (Xori, Xori, value),
        BinaryOp::Shl => (Slli, Slliw, shift),
        BinaryOp::Shr => (Srli, Srliw, shift),
        BinaryOp::Sar => (Srai, Sraiw, shift),
        _ => return None,
    };
    fits_immediate(value).then(|| immediate(if word { on_words } else { on_longs }, value))
}

pub fn load(access: Access, offset: i64) -> Instruction {
    let opcode = match access {
        Access::I8 => Opcode::Lb,
        Access::U8 => Opcode::Lbu,
        Access::I16 => Opcode::Lh,
        Access::U16 => Opcode::Lhu,
        Access::I32 => Opcode::Lw,
        Access::U32 => Opcode::Lwu,
        Access::I64 => Opcode::Ld,
        Access::Cap => Opcode::Lc,
        Access::F32 => Opcode::Flw,
        Access::F64 => Opcode::Fld,
    };
    immediate(opcode, offset)
}

pub fn store(access: Access, offset: i64) -> Instruction {
    let opcode = match access {
        Access::I8 | Access::U8 => Opcode::Sb,
        Access::I16 | Access::U16 => Opcode::Sh,
        Access::I32 | Access::U32 => Opcode::Sw,
        Access::I64 => Opcode::Sd,
        Access::Cap => Opcode::Sc,
        Access::F32 => Opcode::Fsw,
        Access::F64 => Opcode::Fsd,
    };
    immediate(opcode, offset)
}

pub fn branch(condition: Condition, distance: i64) -> Instruction {
    let opcode = match condition {
        Condition::Eq => Opcode::Beq,
        Condition::Ne => Opcode::Bne,
        Condition::Lt => Opcode::Blt,
        Condition::Ge => Opcode::Bge,
        Condition::LtU => Opcode::Bltu,
        Condition::GeU => Opcode::Bgeu,
    };
    immediate(opcode, distance)
}

/// A floating-point operation that rounds as C does.
pub fn float(operation: Fpu, double: bool) -> Instruction {
    let precision = if double { Precision::Double } else { Precision::Single };
    let opcode = Opcode::doing(Action::Float(operation, precision)).expect("each operation has both precisions");
    let modifier = match operation {
        _ if !opcode.operands().contains(&Operand::Rounding) => 0,
        // Widening is exact.
        Fpu::Convert if double => 0,
        Fpu::ToInt(_) => TOWARDS_ZERO,
        _ => Instruction::DYNAMIC_ROUNDING,
    };
    Instruction { modifier, ..Instruction::new(opcode) }
}

/// The integer side of a conversion.
pub fn integer(long: bool, signed: bool) -> Integer {
    match (long, signed) {
        (false, true) => Integer::I32,
        (false, false) => Integer::U32,
        (true, true) => Integer::I64,
        (true, false) => Integer::U64,
    }
}

/// `None` for the size of a capability.
fn width(bytes: u64) -> Option<Width> {
    [Width::B, Width::H, Width::W, Width::D].into_iter().find(|width| width.bytes() == bytes)
}

/// Every atomic instruction is sequentially consistent.
fn atomic(access: action::Access) -> Option<Instruction> {
    let opcode = Opcode::doing(Action::Memory(access, Via::Mode))?;
    Some(Instruction { modifier: ACQUIRE_AND_RELEASE, ..Instruction::new(opcode) })
}

/// An atomic operation on an integer or a capability of this size, if there is an instruction for that.
pub fn modify(operation: action::Amo, bytes: u64) -> Option<Instruction> {
    match width(bytes) {
        Some(width) => atomic(action::Access::Modify(operation, width)),
        None => atomic(action::Access::SwapCap).filter(|_| operation == action::Amo::Swap),
    }
}

pub fn load_reserved(bytes: u64) -> Instruction {
    let access = width(bytes).map_or(action::Access::ReserveCap, action::Access::Reserve);
    atomic(access).expect("there is one for each size")
}

pub fn store_conditional(bytes: u64) -> Instruction {
    let access = width(bytes).map_or(action::Access::StoreCapIfReserved, action::Access::StoreIfReserved);
    atomic(access).expect("there is one for each size")
}

/// The instructions that put `value` in `rd`.
pub fn load_constant(rd: Reg, value: i64) -> Vec<Instruction> {
    const LOW_BITS: u32 = 12;
    let start = |opcode, value| fill(immediate(opcode, value), rd, Reg::ZERO, Reg::ZERO);
    let step = |opcode, value| fill(immediate(opcode, value), rd, rd, Reg::ZERO);
    let low = i64::from(low_part(value));
    let high = value.wrapping_sub(low);
    if high == 0 {
        return vec![start(Opcode::Addi, value)];
    }
    if i32::try_from(value).is_ok() {
        let mut steps = vec![start(Opcode::Lui, high)];
        steps.extend((low != 0).then(|| step(Opcode::Addiw, low)));
        return steps;
    }
    // A mask of low bits is all ones, shifted down.
    if value > 0 && value & value.wrapping_add(1) == 0 {
        return vec![start(Opcode::Addi, -1), step(Opcode::Srli, value.leading_zeros().into())];
    }
    let mut shift = high.trailing_zeros();
    // Leaving some zeros lets a lone `lui` make the upper part.
    if !fits_immediate(high >> shift) && i32::try_from(high >> (shift - LOW_BITS)).is_ok() {
        shift -= LOW_BITS;
    }
    let mut steps = load_constant(rd, high >> shift);
    steps.push(step(Opcode::Slli, shift.into()));
    steps.extend((low != 0).then(|| step(Opcode::Addi, low)));
    steps
}
