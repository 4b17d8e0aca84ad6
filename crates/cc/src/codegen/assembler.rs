//! Collects instructions, and encodes them into a section.

use capsweep_isa::{EncodeError, Instruction, Opcode, Target};

use crate::diagnostic::Loc;
use crate::ir::Access;
use crate::object::{Relocation, RelocationKind, Section, SymbolId, UnwindRule};
use crate::register::Reg;
use crate::template;

/// No compressed instructions are written.
pub const INSTRUCTION_SIZE: i64 = 4;

pub struct Assembler {
    target: Target,
    instructions: Vec<Instruction>,
    /// All but the code.
    section: Section,
}

impl Assembler {
    pub fn new(target: Target) -> Assembler {
        Assembler { target, instructions: Vec::new(), section: Section::default() }
    }

    pub fn offset(&self) -> u32 {
        self.instructions.len() as u32 * INSTRUCTION_SIZE as u32
    }

    /// Fails if the target lacks one of the instructions.
    pub fn finish(self) -> Result<Section, EncodeError> {
        let mut bytes = Vec::with_capacity(self.offset() as usize);
        for instruction in &self.instructions {
            bytes.extend(instruction.respelt_for(self.target).encode(self.target)?.to_le_bytes());
        }
        Ok(Section { size: bytes.len() as u64, align: INSTRUCTION_SIZE as u64, bytes, ..self.section })
    }

    /// An instruction that takes no registers.
    pub fn bare(&mut self, opcode: Opcode) {
        self.instructions.push(opcode.into());
    }

    pub fn emit(&mut self, template: impl Into<Instruction>, rd: Reg, rs1: Reg, rs2: Reg) {
        self.instructions.push(template::fill(template, rd, rs1, rs2));
    }

    pub fn immediate(&mut self, opcode: Opcode, rd: Reg, rs1: Reg, value: i64) {
        self.emit(template::immediate(opcode, value), rd, rs1, Reg::ZERO);
    }

    /// Whether the target has `opcode`, with room for `value`.
    pub fn has_immediate_form(&self, opcode: Opcode, value: i64) -> bool {
        i32::try_from(value).is_ok()
            && template::immediate(opcode, value).respelt_for(self.target).encode(self.target).is_ok()
    }

    /// Completes the jump or branch at `offset`.
    pub fn set_distance(&mut self, offset: u32, distance: i64) {
        self.instructions[offset as usize / INSTRUCTION_SIZE as usize].imm = distance as i32;
    }

    /// Attributes what follows to a line of source.
    pub fn locate(&mut self, loc: Loc) {
        let offset = self.offset();
        self.section.lines.pop_if(|last| last.0 == offset);
        if self.section.lines.last().is_none_or(|last| !last.1.is_on_the_line_of(loc)) {
            self.section.lines.push((offset, Loc { file: loc.file, line: loc.line, ..Loc::default() }));
        }
    }

    /// Says how to find the caller's registers from here on.
    pub fn unwind(&mut self, rule: UnwindRule) {
        self.section.unwind.push((self.offset(), rule));
    }

    /// Asks the linker to complete the next instructions.
    pub fn relocate(&mut self, kind: RelocationKind, symbol: SymbolId) {
        self.section.relocations.push(Relocation { offset: self.offset(), kind, symbol, addend: 0 });
    }

    pub fn constant(&mut self, rd: Reg, value: i64) {
        self.instructions.extend(template::load_constant(rd, value));
    }

    /// Sets `rd` to `base` moved by `distance`. May use t4.
    pub fn increment(&mut self, rd: Reg, base: Reg, distance: i64) {
        if template::fits_immediate(distance) {
            return self.immediate(Opcode::CIncOffsetImm, rd, base, distance);
        }
        self.constant(Reg::T4, distance);
        self.emit(Opcode::CIncOffset, rd, base, Reg::T4);
    }

    fn within_reach(&mut self, (base, offset): (Reg, i64)) -> (Reg, i64) {
        if template::fits_immediate(offset) {
            return (base, offset);
        }
        self.increment(Reg::T4, base, offset);
        (Reg::T4, 0)
    }

    pub fn load(&mut self, access: Access, rd: Reg, address: (Reg, i64)) {
        let (base, offset) = self.within_reach(address);
        self.emit(template::load(access, offset), rd, base, Reg::ZERO);
    }

    pub fn store(&mut self, access: Access, source: Reg, address: (Reg, i64)) {
        let (base, offset) = self.within_reach(address);
        self.emit(template::store(access, offset), Reg::ZERO, base, source);
    }

    pub fn jump_to(&mut self, target: Reg) {
        self.emit(Opcode::Jalr, Reg::ZERO, target, Reg::ZERO);
    }
}
