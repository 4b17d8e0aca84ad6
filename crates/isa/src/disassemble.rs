//! Instructions as text, in the syntax of CHERI LLVM.

use std::fmt;

use crate::{Instruction, Mode, Opcode, Operand, Reg, Target, by_target, csr};

impl Instruction {
    /// Its assembly text, when it lies at `pc`. The common aliases (`li`, `mv`, `ret`, ...) are used.
    pub fn display(self, pc: u64, target: Target, mode: Mode) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let Some(mnemonic) = self.opcode.mnemonic(target) else { return write!(f, "{self:?}") };
            let (mnemonic, operands) = self.alias(mode).unwrap_or((mnemonic, self.opcode.operands()));
            by_target!(target, write_mnemonic(f, mnemonic, self, mode))?;
            if self.has(Operand::Atomic) {
                f.write_str(["", ".rl", ".aq", ".aqrl"][usize::from(self.modifier & 3)])?;
            }
            let shown =
                operands.iter().filter(|&&op| op != Operand::Rounding || self.modifier != Self::DYNAMIC_ROUNDING);
            for (i, &operand) in shown.enumerate() {
                f.write_str(if i == 0 { " " } else { ", " })?;
                self.write_operand(f, operand, pc, target, mode)?;
            }
            Ok(())
        })
    }

    /// Where it jumps or branches to, if that depends only on `pc`.
    pub fn destination(self, pc: u64) -> Option<u64> {
        (self.has(Operand::Near) || self.has(Operand::Far)).then(|| pc.wrapping_add(self.immediate()))
    }

    fn alias(self, mode: Mode) -> Option<(&'static str, &'static [Operand])> {
        use Operand::*;
        const ZERO: Reg = Reg::ZERO;
        Some(match (self.opcode, self.rd, self.rs1, self.rs2, self.imm) {
            (Opcode::Addi, ZERO, ZERO, _, 0) => ("nop", &[]),
            (Opcode::Addi, _, ZERO, _, _) => ("li", &[Rd, Imm]),
            (Opcode::Addi, _, _, _, 0) => ("mv", &[Rd, Rs1]),
            (Opcode::Add, _, ZERO, _, _) => ("mv", &[Rd, Rs2]),
            (Opcode::Addiw, _, _, _, 0) => ("sext.w", &[Rd, Rs1]),
            (Opcode::Beq, _, _, ZERO, _) => ("beqz", &[Rs1, Near]),
            (Opcode::Bne, _, _, ZERO, _) => ("bnez", &[Rs1, Near]),
            (Opcode::Jal, ZERO, ..) => ("j", &[Far]),
            (Opcode::Jalr, ZERO, Reg::RA, _, 0) => ("ret", &[]),
            (Opcode::Jalr, ZERO, _, _, 0) => ("jr", if mode == Mode::Capability { &[Cs1] } else { &[Rs1] }),
            (Opcode::Csrrs, _, ZERO, ..) => ("csrr", &[Rd, Csr]),
            (Opcode::Csrrw, ZERO, ..) => ("csrw", &[Csr, Rs1]),
            (Opcode::CSpecialRw, _, ZERO, ..) => ("cspecialr", &[Cd, Scr]),
            (Opcode::CSpecialRw, ZERO, ..) => ("cspecialw", &[Scr, Cs1]),
            (Opcode::FenceI, ..) => ("fence.i", &[]),
            _ => return None,
        })
    }

    fn write_operand(
        self,
        f: &mut fmt::Formatter<'_>,
        operand: Operand,
        pc: u64,
        target: Target,
        mode: Mode,
    ) -> fmt::Result {
        let name = |register: Reg, is_capability: bool| {
            fmt::from_fn(move |f| match is_capability && by_target!(target, RENAMES_REGISTERS) {
                true => write!(f, "{}", register.capability_name()),
                false => write!(f, "{register}"),
            })
        };
        let capability = |register| name(register, true);
        let pointer = |register| name(register, mode == Mode::Capability);
        let is_wide_csr = self.has(Operand::Csr) && csr::holds_capability(self.imm, target, mode);
        let named = |f: &mut fmt::Formatter<'_>, name: Option<&str>| match name {
            Some(name) => f.write_str(name),
            None => write!(f, "{:#x}", self.imm),
        };
        match operand {
            Operand::Rd => write!(f, "{}", name(self.rd, is_wide_csr)),
            Operand::Rs1 => write!(f, "{}", name(self.rs1, is_wide_csr && self.opcode == Opcode::Csrrw)),
            Operand::Rs2 => write!(f, "{}", self.rs2),
            Operand::Cd => write!(f, "{}", capability(self.rd)),
            Operand::Cs1 => write!(f, "{}", capability(self.rs1)),
            Operand::Cs2 => write!(f, "{}", capability(self.rs2)),
            Operand::Pd => write!(f, "{}", pointer(self.rd)),
            Operand::Fd => write!(f, "{}", self.rd.float_name()),
            Operand::Fs1 => write!(f, "{}", self.rs1.float_name()),
            Operand::Fs2 => write!(f, "{}", self.rs2.float_name()),
            Operand::Fs3 => write!(f, "{}", self.rs3.float_name()),
            Operand::Rounding => match ["rne", "rtz", "rdn", "rup", "rmm"].get(usize::from(self.modifier)) {
                Some(name) => f.write_str(name),
                None => write!(f, "{}", self.modifier),
            },
            Operand::Imm
            | Operand::Uimm
            | Operand::Shift
            | Operand::ShiftW
            | Operand::ScaledLength
            | Operand::PackedLength => write!(f, "{}", self.imm),
            Operand::Upper => write!(f, "{:#x}", self.imm.cast_unsigned() >> 12),
            Operand::Near | Operand::Far => write!(f, "{:#x}", pc.wrapping_add(self.immediate())),
            Operand::Source | Operand::Target => write!(f, "{}({})", self.imm, pointer(self.rs1)),
            Operand::Atomic => write!(f, "({})", pointer(self.rs1)),
            Operand::ViaCap => write!(f, "({})", self.rs1.capability_name()),
            Operand::ViaDdc => write!(f, "({})", self.rs1),
            Operand::Csr => named(f, csr::name(self.imm, target)),
            Operand::Scr => named(f, csr::special_name(self.imm)),
            Operand::Zimm => write!(f, "{}", self.rs1.index()),
            Operand::Ordering => write!(f, "{}, {}", ordered(self.imm >> 4), ordered(self.imm)),
            Operand::RegisterSet => write!(f, "{}, {:#x}", self.imm >> 8, self.imm & 0xff),
        }
    }
}

/// One side of a fence.
fn ordered(set: i32) -> String {
    let letters: String = "iorw".chars().enumerate().filter(|(i, _)| set & 8 >> i != 0).map(|(_, c)| c).collect();
    if letters.is_empty() { "0".into() } else { letters }
}
