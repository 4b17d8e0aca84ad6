//! The layout of a stack frame.
//!
//! From the stack pointer up: outgoing arguments, saved registers, then slots from the smallest to the largest, so that
//! as many as possible are within an immediate's reach.

use std::cmp::Reverse;

use super::machine::{Code, Op, Place, RegSet};
use crate::ir::{Access, Leaf, Slot, SlotId};
use crate::register::Reg;

/// More than any stack has, and little enough that offsets cannot overflow.
const MAX_SIZE: u64 = 1 << 62;

pub struct Frame {
    pub size: i64,
    pub outgoing: i64,
    /// The register that points to the bottom of the frame.
    pub base: Reg,
    pub saved: Vec<(Reg, Access, i64)>,
    /// The offset of each slot that is used.
    slots: Vec<Option<i64>>,
}

impl Frame {
    pub fn of(code: &Code) -> Frame {
        let base = if code.has_dynamic_stack() { Reg::FP } else { Reg::SP };
        let mut saved = RegSet::from_iter(Some(base).filter(|base| base.is_callee_saved()));
        let mut outgoing = 0;
        let mut used = Vec::new();
        for inst in code.insts() {
            match inst.op {
                Op::Call { .. } => saved.insert(Reg::RA),
                Op::Store(access, Place::Outgoing(offset)) => outgoing = outgoing.max(offset as u64 + access.size()),
                Op::Load(_, Place::Slot(slot, _)) | Op::Store(_, Place::Slot(slot, _)) | Op::Leaf(Leaf::Slot(slot)) => {
                    used.push(slot.index())
                }
                _ => {}
            }
            if inst.target.is_callee_saved() {
                saved.insert(inst.target);
            }
        }
        outgoing = outgoing.next_multiple_of(Slot::STACK_ALIGN);
        let mut end = outgoing;
        let mut reserve = |size: u64, align: u64| {
            let start = end.next_multiple_of(align.min(Slot::STACK_ALIGN));
            end = start.saturating_add(size + align.saturating_sub(Slot::STACK_ALIGN)).min(MAX_SIZE);
            start as i64
        };
        let access = |register: Reg| if register.is_float() { Access::F64 } else { Access::Cap };
        let saved = saved
            .iter()
            .map(|register| (register, access(register), reserve(access(register).size(), access(register).size())))
            .collect();
        // Among equals the first declared lies highest, as under clang.
        used.sort_by_key(|&slot| (code.slots[slot].size, Reverse(slot)));
        used.dedup();
        let mut slots = vec![None; code.slots.len()];
        for slot in used {
            slots[slot] = Some(reserve(code.slots[slot].size, code.slots[slot].align));
        }
        Frame { size: end.next_multiple_of(Slot::STACK_ALIGN) as i64, outgoing: outgoing as i64, base, saved, slots }
    }

    /// From the caller's stack pointer to a slot, unless no instruction uses that.
    pub fn offset_from_top(&self, slot: SlotId) -> Option<i64> {
        self.slots[slot.index()].map(|offset| offset - self.size)
    }

    pub fn locate(&self, place: Place) -> (Reg, i64) {
        match place {
            Place::Slot(slot, offset) => (self.base, self.slots[slot.index()].unwrap_or(0) + offset),
            Place::Incoming(offset) => (self.base, self.size + offset),
            Place::Outgoing(offset) => (Reg::SP, offset),
        }
    }
}
