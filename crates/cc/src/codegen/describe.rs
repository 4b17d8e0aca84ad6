//! Describes a function as it is emitted: the code of each scope, and where each variable is.

use std::ops::Range;

use super::assembler::INSTRUCTION_SIZE;
use super::frame::Frame;
use super::machine::{Code, Inst, Op};
use super::whereabouts::{Holder, outlasts};
use crate::ir::debug::{Part, Variable};
use crate::ir::{Leaf, Slot, SlotId};
use crate::object::debug::{self, ADDRESS_SIZE, Home, Location, Piece};

pub struct Describer<'a> {
    code: &'a Code,
    frame: &'a Frame,
    runs: Vec<(u32, u32)>,
    first_of_body: &'a Inst,
    prologue_end: Option<u32>,
    /// For each variable, its pieces during each stretch so far.
    stretches: Vec<Vec<(Range<u32>, Vec<Piece>)>>,
    /// The latest instruction, and where it starts.
    current: Option<(&'a Inst, u32)>,
}

impl<'a> Describer<'a> {
    pub fn new(code: &'a Code, frame: &'a Frame) -> Self {
        let stretches = vec![Vec::new(); code.debug.variables.len()];
        // The prologue stays within the first block, beyond which may lie a loop. A frame that is made late is no part of it.
        let entry = &code.blocks[0].insts;
        let is_preparation = |&(index, inst): &(usize, &Inst)| {
            inst.loc.offset == code.loc.offset && (inst.op != Op::Prologue || index == 0)
        };
        let last = entry[..entry.len() - 1].iter().enumerate().rfind(is_preparation);
        let first_of_body = &entry[last.map_or(0, |(index, _)| index + 1)];
        Describer { code, frame, first_of_body, runs: Vec::new(), prologue_end: None, stretches, current: None }
    }

    /// `inst` is about to be emitted at `offset`.
    pub fn begin(&mut self, inst: &'a Inst, offset: u32) {
        self.end_current(offset);
        self.current = Some((inst, offset));
        self.runs.pop_if(|last| last.0 == offset);
        if self.runs.last().is_none_or(|last| last.1 != inst.loc.scope) {
            self.runs.push((offset, inst.loc.scope));
        }
        if std::ptr::eq(inst, self.first_of_body) {
            self.prologue_end.get_or_insert(offset);
        }
    }

    pub fn finish(mut self, size: u32) -> debug::Function {
        self.end_current(size);
        let stretches = std::mem::take(&mut self.stretches);
        let describe = |(variable, stretches): (&Variable, _)| {
            let location = match variable.slot {
                _ if !variable.promoted.is_empty() => Location::Moving(stretches),
                Some(slot) => Location::Fixed(self.in_slot(slot, 0)),
                None => variable.described.location.clone(),
            };
            debug::Variable { location, ..variable.described.clone() }
        };
        let debug = &self.code.debug;
        let variables = debug.variables.iter().zip(stretches).map(describe).collect();
        let (scopes, runs) = if debug.scopes.len() + debug.variables.len() > 1 {
            (debug.scopes.clone(), self.runs)
        } else {
            Default::default()
        };
        debug::Function { scopes, runs, variables, result: debug.result, prologue_end: self.prologue_end }
    }

    fn end_current(&mut self, end: u32) {
        let Some((inst, start)) = self.current.take().filter(|&(_, start)| start < end) else { return };
        // In an outer frame a debugger looks at the last byte of the call, when the callee has used the registers.
        let is_one_step = !inst.is_call() && end - start == INSTRUCTION_SIZE as u32;
        if is_one_step {
            self.record(inst, start..end, |_| true);
        } else {
            self.record(inst, start..start + 1, |_| true);
            self.record(inst, start + 1..end, |holder| outlasts(holder, inst));
        }
    }

    fn record(&mut self, inst: &Inst, range: Range<u32>, is_intact: impl Fn(Holder) -> bool) {
        let Some(whereabouts) = self.code.whereabouts.get(inst.whereabouts as usize) else { return };
        for places in whereabouts.chunk_by(|a, b| a.0.variable == b.0.variable) {
            let index = places[0].0.variable as usize;
            let pieces = self.pieces(&self.code.debug.variables[index], places, &is_intact);
            match self.stretches[index].last_mut() {
                Some((earlier, same)) if earlier.end == range.start && *same == pieces => earlier.end = range.end,
                _ if pieces.iter().all(|piece| piece.home == Home::Nowhere) => {}
                _ => self.stretches[index].push((range.clone(), pieces)),
            }
        }
    }

    fn pieces(&self, variable: &Variable, places: &[(Part, Holder)], is_intact: impl Fn(Holder) -> bool) -> Vec<Piece> {
        let mut promoted = variable.promoted.clone();
        promoted.sort_unstable();
        let in_memory = |offset| variable.slot.map_or(Home::Nowhere, |slot| self.in_slot(slot, offset));
        let mut pieces = Vec::new();
        let mut covered = 0;
        let mut cover_to = |end: u64, home: &dyn Fn(u64) -> Home| {
            let end = end.min(variable.size);
            if end > covered {
                pieces.push(Piece { size: end - covered, home: home(covered) });
                covered = end;
            }
        };
        for (offset, size) in promoted {
            let holder = places.iter().find(|(part, holder)| part.offset == offset && is_intact(*holder));
            cover_to(offset, &in_memory);
            // A debugger sees only the address in a register.
            cover_to(offset + size.min(ADDRESS_SIZE), &|_| holder.map_or(Home::Nowhere, |place| self.home(place.1)));
            cover_to(offset + size, &|_| Home::Nowhere);
        }
        cover_to(variable.size, &in_memory);
        pieces
    }

    fn home(&self, holder: Holder) -> Home {
        match holder {
            Holder::Register(register) => Home::Register(register.dwarf_number()),
            Holder::Slot(slot) => self.in_slot(slot, 0),
            Holder::Leaf(Leaf::Constant(value)) => Home::Constant(value),
            Holder::Leaf(Leaf::Symbol(symbol)) => Home::SymbolAddress(symbol),
            Holder::Leaf(Leaf::Slot(slot)) if let Home::Frame(offset) = self.in_slot(slot, 0) => {
                Home::FrameAddress(offset)
            }
            Holder::Leaf(_) => Home::Nowhere,
        }
    }

    fn in_slot(&self, slot: SlotId, offset: u64) -> Home {
        let Some(start) = self.frame.offset_from_top(slot) else { return Home::Nowhere };
        match self.code.slots[slot.index()].align {
            ..=Slot::STACK_ALIGN => Home::Frame(start + offset as i64),
            align if offset == 0 => Home::AlignedFrame { offset: start + (align - Slot::STACK_ALIGN) as i64, align },
            _ => Home::Nowhere,
        }
    }
}
