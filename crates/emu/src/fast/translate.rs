//! Turning instructions into traces.

use std::collections::BTreeSet;

use capsweep_mmu::Addr;

use super::cache::{Entry, Site};
use super::control::{Jump, NOTHING};
use super::dispatch::{self, single};
use super::fuse;
use super::integer::{FIRST, NEITHER, SECOND};
use super::op::Op;
use crate::cpu::Cpu;
use crate::file::Slot;
use crate::isa::action::{Access, Action, System};
use crate::isa::{Instruction, Opcode, Operand, Reg, by_target};
use crate::targets::KnownTarget;

/// In instructions. A branch's fuel is the difference of two such lengths, and must fit in an `i8`.
pub(super) const LONGEST_TRACE: usize = 64;

impl Cpu {
    /// The op for the pc. `None` if the instruction there cannot be fetched.
    #[inline(never)]
    pub(super) fn find_or_translate(&mut self, breakpoints: &BTreeSet<u64>, needs_head: bool) -> Option<usize> {
        let known = self.code.find(self.pcc).or_else(|| self.code.resume(self.pcc).filter(|_| !needs_head));
        known.or_else(|| by_target!(self.target(), translate(self, breakpoints)))
    }

    /// The instructions of the trace at the pc, with their addresses, and the address after them.
    fn fetch_trace<T: KnownTarget>(&mut self, breakpoints: &BTreeSet<u64>) -> (Vec<Site>, u64) {
        let start = self.pc();
        let observed = self.mmu.port().is_observed();
        let mut sites = Vec::with_capacity(LONGEST_TRACE / 4);
        let mut pc = start;
        let mut forwarded = Slot::SINK;
        while let Ok((instruction, length)) = self.fetch(pc) {
            let instruction = canonical(instruction);
            let proven = sites.last().and_then(|previous| self.proven_address::<T>(previous, instruction));
            let destination = if instruction.opcode == Opcode::Jalr { proven } else { instruction.destination(pc) };
            let entry = if proven.is_some() { Entry::Dependent } else { Entry::Free };
            let marker = Site::marker(pc, self.pcc.metadata());
            sites.push(Site { instruction, length: length as u8, forwarded, destination, entry, ..marker });
            forwarded = forwarded_by(instruction).unwrap_or(forwarded);
            pc += length;
            // The cost model wants each line in one page.
            let leaves_page = observed && Addr(pc).page() != Addr(start).page();
            if !falls_through(instruction) || sites.len() == LONGEST_TRACE || breakpoints.contains(&pc) || leaves_page {
                break;
            }
        }
        (sites, pc)
    }

    pub(crate) fn translate<T: KnownTarget>(&mut self, breakpoints: &BTreeSet<u64>) -> Option<usize> {
        let (mut sites, end) = self.fetch_trace::<T>(breakpoints);
        let last = sites.last()?.instruction;
        let metadata = self.pcc.metadata();
        let head = self.code.ops.len();
        let ops = self.make_ops::<T>(&mut sites);
        if self.mmu.port().is_observed() {
            let account = Op::bare(dispatch::account).with_remaining(sites.len());
            self.code.push(account, Site::marker(self.pc(), metadata));
        }
        ops.into_iter().zip(sites).for_each(|(op, site)| self.code.push(op, site));
        // The last op holds the return address of a jump, or leads on to the next trace.
        if matches!(last.opcode.action(), Action::Jump | Action::JumpTo(_)) {
            let link = Op::bare(dispatch::interpret).with_destination(last.rd);
            self.code.push(link.with_constant(end), Site::marker(end, metadata));
        } else {
            self.code.push(
                Op::bare(single::<Jump<NOTHING>>),
                Site { destination: Some(end), ..Site::marker(end, metadata) },
            );
        }
        self.code.add_head(self.pcc, head);
        Some(head)
    }

    fn make_ops<T: KnownTarget>(&mut self, sites: &mut [Site]) -> Vec<Op> {
        let mut ops: Vec<Op> = Vec::with_capacity(sites.len());
        let mut kinds = Vec::with_capacity(sites.len());
        for i in 0..sites.len() {
            let site = &sites[i];
            let rest = &sites[i + 1..];
            let forward = match site.forwarded {
                slot if slot == Slot::source(site.instruction.rs1) => FIRST,
                slot if slot == Slot::source(site.instruction.rs2) => SECOND,
                _ => NEITHER,
            };
            let plain = self.choose::<T>(site, rest, NEITHER);
            let best = if forward == NEITHER { plain } else { self.choose::<T>(site, rest, forward) };
            let mut op = self.operands(site).with_remaining(sites.len() - i);
            match best {
                Some(choice) => op.handler = choice.handler,
                None if site.instruction.opcode == Opcode::Ecall && self.machine.is_none() => {
                    op.handler = dispatch::ecall
                }
                None => {}
            }
            kinds.push(plain.map(|choice| choice.kind));
            ops.push(op);
        }
        fuse::combine::<T>(&mut ops, sites, &kinds, self.mode());
        ops
    }
}

/// The same instruction, in the form that has the fewest kinds of op.
fn canonical(instruction: Instruction) -> Instruction {
    match instruction {
        Instruction { opcode: Opcode::Add, rd, rs1: Reg::ZERO, rs2: source, .. }
        | Instruction { opcode: Opcode::CGetAddr, rd, rs1: source, .. } => Instruction::i(Opcode::Addi, rd, source, 0),
        Instruction { opcode: Opcode::CSub, .. } => Instruction { opcode: Opcode::Sub, ..instruction },
        // Short bounds are always exact.
        Instruction { opcode: Opcode::CSetBoundsScaled | Opcode::CSetBoundsPacked, imm, .. }
            if Operand::Uimm.holds(imm.into()) =>
        {
            Instruction { opcode: Opcode::CSetBoundsImm, ..instruction }
        }
        _ => instruction,
    }
}

fn falls_through(instruction: Instruction) -> bool {
    use System::{Ebreak, Ecall, EnterCapabilityMode, EnterIntegerMode, FenceI, Mret};
    !matches!(
        instruction.opcode.action(),
        Action::Jump
            | Action::JumpTo(_)
            | Action::Invoke
            | Action::System(Ecall | Ebreak | Mret | FenceI | EnterCapabilityMode | EnterIntegerMode)
    )
}

/// The register whose value an instruction forwards. One that has none passes on what it was given.
fn forwarded_by(instruction: Instruction) -> Option<Slot> {
    match instruction.opcode.action() {
        Action::Memory(Access::Store(_) | Access::StoreCap, _) => Some(Slot::source(instruction.rs2)),
        _ => result_of(instruction),
    }
}

pub(super) fn result_of(instruction: Instruction) -> Option<Slot> {
    let writes = matches!(instruction.opcode.operands().first(), Some(Operand::Rd | Operand::Cd | Operand::Pd));
    writes.then_some(Slot::destination(instruction.rd))
}
