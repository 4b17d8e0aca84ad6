//! A translated instruction, packed into 16 bytes. A field that an instruction does not need holds something else, and
//! has a method for each such meaning.

use super::dispatch::{Fuel, Handler};
use crate::file::Slot;
use crate::isa::{Instruction, Reg};

#[derive(Clone, Copy)]
pub(super) struct Op {
    pub(super) handler: Handler,
    imm: i32,
    rd: u8,
    pub(super) rs1: Slot,
    pub(super) rs2: Slot,
    /// The instructions from this one to the end of its trace.
    pub(super) remaining: u8,
}

impl Op {
    pub(super) const fn bare(handler: Handler) -> Self {
        Self { handler, imm: 0, rd: Slot::SINK.0, rs1: Slot(0), rs2: Slot(0), remaining: 0 }
    }

    /// With the operands of `instruction` in their usual places.
    pub(super) fn new(handler: Handler, instruction: Instruction) -> Self {
        let Instruction { rd, rs1, rs2, imm, .. } = instruction;
        Self { imm, rs1: Slot::source(rs1), rs2: Slot::source(rs2), ..Self::bare(handler) }.with_destination(rd)
    }

    pub(super) fn with_remaining(self, remaining: usize) -> Self {
        Self { remaining: remaining as u8, ..self }
    }

    #[inline(always)]
    pub(super) fn immediate(&self) -> u64 {
        i64::from(self.imm).cast_unsigned()
    }

    pub(super) fn with_destination(self, register: Reg) -> Self {
        Self { rd: Slot::destination(register).0, ..self }
    }

    #[inline(always)]
    pub(super) fn destination(&self) -> Slot {
        Slot(self.rd)
    }

    pub(super) fn with_float_destination(self, register: Reg) -> Self {
        Self { rd: register.index() as u8, ..self }
    }

    /// An index into the floating-point registers, as are the next three.
    #[inline(always)]
    pub(super) fn float_destination(&self) -> usize {
        Reg::new(self.rd.into()).index()
    }

    #[inline(always)]
    pub(super) fn first_float(&self) -> usize {
        Reg::new(self.rs1.0.into()).index()
    }

    #[inline(always)]
    pub(super) fn second_float(&self) -> usize {
        Reg::new(self.rs2.0.into()).index()
    }

    #[inline(always)]
    pub(super) fn third_float(&self) -> usize {
        Reg::new(self.imm.cast_unsigned() >> u8::BITS).index()
    }

    /// With a rounding mode and a third source, in the place of the immediate.
    pub(super) fn with_float_operands(self, instruction: Instruction) -> Self {
        Self { imm: (instruction.rs3.index() as i32) << u8::BITS | i32::from(instruction.modifier), ..self }
    }

    #[inline(always)]
    pub(super) fn rounding(&self) -> u8 {
        self.imm as u8
    }

    /// A load has no second source.
    pub(super) fn with_load_authority(self, authority: Slot) -> Self {
        Self { rs2: authority, ..self }
    }

    #[inline(always)]
    pub(super) fn load_authority(&self) -> Slot {
        self.rs2
    }

    /// A store has no destination.
    pub(super) fn with_store_authority(self, authority: Slot) -> Self {
        Self { rd: authority.0, ..self }
    }

    #[inline(always)]
    pub(super) fn store_authority(&self) -> Slot {
        Slot(self.rd)
    }

    /// With a signed 40-bit constant, which holds any address that code can form, in the place of `imm` and `rs2`.
    pub(super) fn with_constant(self, value: u64) -> Self {
        Self { imm: (value >> u8::BITS) as i32, rs2: Slot(value as u8), ..self }
    }

    #[inline(always)]
    pub(super) fn constant(&self) -> u64 {
        self.immediate() << u8::BITS | u64::from(self.rs2.0)
    }

    /// Makes a branch lead `distance` ops onwards, to a trace of `trace_length` instructions.
    pub(super) fn link(&mut self, distance: isize, trace_length: u8) {
        let skipped = self.remaining.saturating_sub(1);
        self.imm = (distance * size_of::<Self>().cast_signed()) as i32;
        self.rd = trace_length.wrapping_sub(skipped);
    }

    /// The distance in bytes to the op that a branch leads to.
    #[inline(always)]
    pub(super) fn branch_distance(&self) -> isize {
        self.imm as isize
    }

    /// The fuel for the trace that a branch enters, less that for the instructions which it skips.
    #[inline(always)]
    pub(super) fn branch_cost(&self) -> Fuel {
        self.rd.cast_signed().into()
    }
}
