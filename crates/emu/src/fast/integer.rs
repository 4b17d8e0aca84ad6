//! Integer instructions.

use super::dispatch::{Ip, Kind, Step};
use crate::cpu::Cpu;
use crate::isa::Opcode;
use crate::isa::action::Action;

/// Which source of an op, if any, is the forwarded result.
pub(super) type Forward = u8;
pub(super) const NEITHER: Forward = 0;
pub(super) const FIRST: Forward = 1;
pub(super) const SECOND: Forward = 2;

/// An opcode as a const parameter.
pub(super) type Code = usize;

pub(super) const fn action(code: Code) -> Action {
    Opcode::ALL[code].action()
}

#[inline(always)]
pub(super) fn first<const F: Forward>(cpu: &Cpu, op: Ip, forwarded: u64) -> u64 {
    if F == FIRST { forwarded } else { cpu.file.int(op.rs1) }
}

#[inline(always)]
pub(super) fn second<const F: Forward>(cpu: &Cpu, op: Ip, forwarded: u64) -> u64 {
    if F == SECOND { forwarded } else { cpu.file.int(op.rs2) }
}

#[inline(always)]
pub(super) fn produce(cpu: &mut Cpu, op: Ip, value: u64) -> Step {
    cpu.file.set_int(op.destination(), value);
    Step::Next(value)
}

pub(super) struct Compute<const OP: Code, const F: Forward>;

impl<const OP: Code, const F: Forward> Kind for Compute<OP, F> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        let value = match const { action(OP) } {
            Action::Compute(alu) => alu.apply(first::<F>(cpu, op, forwarded), second::<F>(cpu, op, forwarded)),
            Action::ComputeImm(alu) => alu.apply(first::<F>(cpu, op, forwarded), op.immediate()),
            _ => return Step::Decline,
        };
        produce(cpu, op, value)
    }
}

/// `li`, `lui`, and `auipc` in integer mode.
pub(super) struct Constant;

impl Kind for Constant {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, _: u64) -> Step {
        produce(cpu, op, op.constant())
    }
}
