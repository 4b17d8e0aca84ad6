//! Learning which instructions reach pages that other harts use too.
//!
//! Ordinary handlers take no locks, and decline on such a page. An instruction that has met one gets a handler that
//! locks, the next time that it is translated.

use capsweep_mmu::Addr;
use rustc_hash::FxHashSet;

use crate::cpu::Cpu;
use crate::isa::Instruction;
use crate::isa::action::{Access, Action};

#[derive(Clone, Default)]
pub(super) struct Contention {
    /// Their addresses.
    instructions: FxHashSet<u64>,
    /// How often handlers have declined since the first of those whose translation may be out of date.
    declines: usize,
}

impl Contention {
    pub(super) fn is_at(&self, pc: u64) -> bool {
        self.instructions.contains(&pc)
    }
}

impl Cpu {
    /// The reference interpreter is about to run `instruction`, in the place of a handler.
    pub(super) fn note_if_contended(&mut self, instruction: Instruction) {
        let Action::Memory(Access::Store(_) | Access::StoreFloat(_) | Access::StoreCap | Access::LoadCap, _) =
            instruction.opcode.action()
        else {
            return;
        };
        if !self.mmu.needs_locks(Addr(self.int(instruction.rs1).wrapping_add(instruction.immediate()))) {
            return;
        }
        let pc = self.pc();
        let contention = &mut self.code.contention;
        if contention.instructions.insert(pc) || contention.declines > 0 {
            contention.declines += 1;
        }
        // By then they have cost about as much as translating everything again will.
        if contention.declines > self.code.ops.len() {
            contention.declines = 0;
            self.code.invalidate();
        }
    }
}
