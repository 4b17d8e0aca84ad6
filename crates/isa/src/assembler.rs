//! A small assembler, for programs that generate guests.

use crate::{EncodeError, Instruction, Opcode, Reg, Target, low_part};

/// A place in the code, which may be used before it is placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(usize);

/// Collects instructions and resolves their labels. Every instruction takes four bytes.
///
/// ```
/// use capsweep_isa::{Assembler, Opcode, Reg, Target};
///
/// let mut code = Assembler::new();
/// code.li(Reg::A0, 10);
/// let again = code.here();
/// code.i(Opcode::Addi, Reg::A0, Reg::A0, -1).branch(Opcode::Bne, Reg::A0, Reg::ZERO, again).ecall();
/// assert_eq!(code.finish(Target::IsaV9)?.len(), 16);
/// # Ok::<(), capsweep_isa::EncodeError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Assembler {
    code: Vec<(Instruction, Fixup)>,
    labels: Vec<Option<u64>>,
}

/// What an instruction's immediate waits for.
#[derive(Clone, Copy, Debug)]
enum Fixup {
    None,
    Offset(Label),
    /// The two halves of an offset from an `auipc`.
    High(Label),
    Low(Label),
}

impl Assembler {
    /// With no code.
    pub fn new() -> Self {
        Self::default()
    }

    /// The offset of the next instruction.
    pub fn offset(&self) -> u64 {
        self.code.len() as u64 * 4
    }

    /// A label to [`place`](Self::place) later.
    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    /// Places `label` at the next instruction.
    pub fn place(&mut self, label: Label) -> &mut Self {
        let offset = self.offset();
        if let Some(slot) = self.labels.get_mut(label.0) {
            *slot = Some(offset);
        }
        self
    }

    /// A label at the next instruction.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.place(label);
        label
    }

    /// Any instruction.
    pub fn emit(&mut self, instruction: Instruction) -> &mut Self {
        self.push(instruction, Fixup::None)
    }

    /// `opcode rd, rs1, rs2`. Pass [`Reg::ZERO`] for an operand that the opcode lacks.
    pub fn r(&mut self, opcode: Opcode, rd: Reg, rs1: Reg, rs2: Reg) -> &mut Self {
        self.emit(Instruction::r(opcode, rd, rs1, rs2))
    }

    /// `opcode rd, rs1, imm`, or the load `opcode rd, imm(rs1)`.
    pub fn i(&mut self, opcode: Opcode, rd: Reg, rs1: Reg, imm: i32) -> &mut Self {
        self.emit(Instruction::i(opcode, rd, rs1, imm))
    }

    /// `opcode value, offset(base)`.
    pub fn store(&mut self, opcode: Opcode, value: Reg, base: Reg, offset: i32) -> &mut Self {
        self.emit(Instruction::s(opcode, base, value, offset))
    }

    /// `opcode rs1, rs2, target`.
    pub fn branch(&mut self, opcode: Opcode, rs1: Reg, rs2: Reg, target: Label) -> &mut Self {
        self.push(Instruction::s(opcode, rs1, rs2, 0), Fixup::Offset(target))
    }

    /// `jal link, target`.
    pub fn jal(&mut self, link: Reg, target: Label) -> &mut Self {
        self.push(Instruction::i(Opcode::Jal, link, Reg::ZERO, 0), Fixup::Offset(target))
    }

    /// `ecall`.
    pub fn ecall(&mut self) -> &mut Self {
        self.emit(Instruction::new(Opcode::Ecall))
    }

    /// Points `rd` at `target`, with a capability derived from PCC. For capability mode.
    pub fn code_pointer(&mut self, rd: Reg, target: Label) -> &mut Self {
        self.push(Instruction::i(Opcode::Auipc, rd, Reg::ZERO, 0), Fixup::High(target));
        self.push(Instruction::i(Opcode::CIncOffsetImm, rd, rd, 0), Fixup::Low(target))
    }

    /// Loads any constant, in at most eight instructions.
    pub fn li(&mut self, rd: Reg, value: i64) -> &mut Self {
        let low = low_part(value);
        let high = value.wrapping_sub(low.into());
        let add = if high == 0 {
            return self.i(Opcode::Addi, rd, Reg::ZERO, low);
        } else if i32::try_from(value).is_ok() {
            self.i(Opcode::Lui, rd, Reg::ZERO, high as i32);
            Opcode::Addiw
        } else {
            let shift = high.trailing_zeros();
            self.li(rd, high >> shift).i(Opcode::Slli, rd, rd, shift.cast_signed());
            Opcode::Addi
        };
        if low == 0 { self } else { self.i(add, rd, rd, low) }
    }

    /// The machine code, with each instruction [as the target spells it](Instruction::respelt_for).
    pub fn finish(&self, target: Target) -> Result<Vec<u8>, EncodeError> {
        let mut bytes = Vec::with_capacity(self.code.len() * 4);
        for &(instruction, fixup) in &self.code {
            let distance = |label: Label| match self.labels.get(label.0) {
                Some(&Some(place)) => Ok(place as i64 - bytes.len() as i64),
                _ => Err(EncodeError::UnplacedLabel),
            };
            let imm = match fixup {
                Fixup::None => instruction.imm,
                Fixup::Offset(label) => distance(label)? as i32,
                Fixup::High(label) => distance(label)? as i32 - low_part(distance(label)?),
                Fixup::Low(label) => low_part(distance(label)? + 4),
            };
            bytes.extend(Instruction { imm, ..instruction }.respelt_for(target).encode(target)?.to_le_bytes());
        }
        Ok(bytes)
    }

    fn push(&mut self, instruction: Instruction, fixup: Fixup) -> &mut Self {
        self.code.push((instruction, fixup));
        self
    }
}
