//! Collects encoded instructions into a section.

use crate::diagnostic::Loc;
use crate::ir::Access;
use crate::isa::{self, Reg, cheri};
use crate::object::{Relocation, RelocationKind, Section, SymbolId, UnwindRule};

#[derive(Default)]
pub struct Assembler {
    pub section: Section,
}

impl Assembler {
    pub fn offset(&self) -> u32 {
        self.section.bytes.len() as u32
    }

    pub fn finish(self) -> Section {
        Section { size: self.offset().into(), align: 4, ..self.section }
    }

    pub fn word(&mut self, word: u32) {
        self.section.bytes.extend(word.to_le_bytes());
    }

    pub fn emit(&mut self, template: u32, rd: Reg, rs1: Reg, rs2: Reg) {
        self.word(isa::encode(template, rd, rs1, rs2));
    }

    pub fn immediate(&mut self, template: u32, rd: Reg, rs1: Reg, value: i64) {
        self.emit(isa::immediate(template, value), rd, rs1, Reg::ZERO);
    }

    /// Adds bits to an instruction that has been emitted.
    pub fn patch(&mut self, offset: u32, bits: u32) {
        self.section.bytes[offset as usize..].iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, more)| *byte |= more);
    }

    /// Attributes what follows to a line of source.
    pub fn locate(&mut self, loc: Loc) {
        let offset = self.offset();
        self.section.lines.pop_if(|last| last.0 == offset);
        if self.section.lines.last().is_none_or(|last| last.1 != loc) {
            self.section.lines.push((offset, loc));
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
        isa::load_constant(rd, value).into_iter().for_each(|word| self.word(word));
    }

    /// Sets `rd` to `base` moved by `distance`. May use t4.
    pub fn increment(&mut self, rd: Reg, base: Reg, distance: i64) {
        if isa::fits_immediate(distance) {
            return self.immediate(cheri::INCREMENT_IMMEDIATE, rd, base, distance);
        }
        self.constant(Reg::T4, distance);
        self.emit(cheri::INCREMENT, rd, base, Reg::T4);
    }

    fn within_reach(&mut self, (base, offset): (Reg, i64)) -> (Reg, i64) {
        if isa::fits_immediate(offset) {
            return (base, offset);
        }
        self.increment(Reg::T4, base, offset);
        (Reg::T4, 0)
    }

    pub fn load(&mut self, access: Access, rd: Reg, address: (Reg, i64)) {
        let (base, offset) = self.within_reach(address);
        self.emit(isa::load(access, offset), rd, base, Reg::ZERO);
    }

    pub fn store(&mut self, access: Access, source: Reg, address: (Reg, i64)) {
        let (base, offset) = self.within_reach(address);
        self.emit(isa::store(access, offset), Reg::ZERO, base, source);
    }

    pub fn jump_to(&mut self, target: Reg) {
        self.emit(isa::CJALR, Reg::ZERO, target, Reg::ZERO);
    }
}
