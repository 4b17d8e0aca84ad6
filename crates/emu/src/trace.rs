//! Running one instruction, and saying what it did.

use std::fmt;

use capsweep_cap::Capability;

use crate::float::NAN_BOX;
use crate::isa::action::{Access, Action};
use crate::isa::{Instruction, Operand, Reg};
use crate::{Exit, Hart, Outcome, Registers, Trap};

/// An instruction that was run. It displays as its assembly text and then its effects.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Traced {
    /// PCC before it ran.
    pub pcc: Capability,
    /// `None` if it could not be fetched or decoded.
    pub instruction: Option<Instruction>,
    /// What it did.
    pub effects: Vec<Effect>,
}

/// Something that an instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It wrote a general register.
    Register(Reg, Capability),
    /// It wrote a floating-point register.
    Float(Reg, u64),
    /// It changed `fcsr`.
    Fcsr(u32),
    /// It changed DDC.
    Ddc(Capability),
    /// It changed more of PCC than the address.
    Pcc(Capability),
    /// It loaded from this address, or made an atomic operation there.
    Access(u64),
    /// It stored this at that address.
    Store(Capability, u64),
    /// It trapped to the host.
    Trap(Trap),
}

impl Hart {
    /// As [`run`](Self::run) with a budget of one, also telling what the instruction did if the hart got to it.
    pub fn run_traced(&mut self) -> (Outcome, Option<Traced>) {
        let before = self.registers();
        let instruction = self.instruction().ok();
        let outcome = self.run_reference(1);
        let effects = match outcome.exit {
            Exit::Breakpoint => return (outcome, None),
            Exit::Trap(trap) => vec![Effect::Trap(trap)],
            _ => effects(instruction, &before, &self.registers()),
        };
        (outcome, Some(Traced { pcc: before.pcc, instruction, effects }))
    }
}

fn effects(instruction: Option<Instruction>, before: &Registers, after: &Registers) -> Vec<Effect> {
    let moved_on = matches!(after.pcc.address().wrapping_sub(before.pcc.address()), 2 | 4);
    // An instruction that does not jump, and yet left for somewhere else, went to the guest's trap handler.
    let completed = instruction
        .filter(|instruction| moved_on || matches!(instruction.opcode.action(), Action::Jump | Action::JumpTo(_)));
    let names = |register: Reg, kinds: &[Operand]| {
        completed.is_some_and(|done| done.rd == register && kinds.iter().any(|&kind| done.has(kind)))
    };
    let mut effects = Vec::new();
    for register in Reg::all() {
        let i = register.index();
        let is_destination = names(register, &[Operand::Rd, Operand::Cd, Operand::Pd]);
        if after.x[i] != before.x[i] || is_destination && register != Reg::ZERO {
            effects.push(Effect::Register(register, after.x[i]));
        }
        if after.f[i] != before.f[i] || names(register, &[Operand::Fd]) {
            effects.push(Effect::Float(register, after.f[i]));
        }
    }
    effects.extend(completed.and_then(|instruction| memory_effect(instruction, before)));
    effects.extend((after.fcsr != before.fcsr).then_some(Effect::Fcsr(after.fcsr)));
    effects.extend((after.ddc != before.ddc).then_some(Effect::Ddc(after.ddc)));
    effects.extend((after.pcc.metadata() != before.pcc.metadata()).then_some(Effect::Pcc(after.pcc)));
    effects
}

fn memory_effect(instruction: Instruction, before: &Registers) -> Option<Effect> {
    let Action::Memory(access, _) = instruction.opcode.action() else { return None };
    let address = before.x[instruction.rs1.index()].address().wrapping_add(instruction.immediate());
    let source = instruction.rs2.index();
    let low = |value: u64, bytes: u64| Capability::from_int(value & u64::MAX >> (64 - 8 * bytes));
    Some(match access {
        Access::Store(width) => Effect::Store(low(before.x[source].address(), width.bytes()), address),
        Access::StoreFloat(width) => Effect::Store(low(before.f[source], width.bytes()), address),
        Access::StoreCap => Effect::Store(before.x[source], address),
        _ => Effect::Access(address),
    })
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(register, value) if value == Capability::from_int(value.address()) => {
                write!(f, "{register} = {value}")
            }
            Self::Register(register, value) => write!(f, "{} = {value}", register.capability_name()),
            Self::Float(register, bits) if bits & NAN_BOX == NAN_BOX => {
                write!(f, "{} = {:?}f", register.float_name(), f32::from_bits(bits as u32))
            }
            Self::Float(register, bits) => write!(f, "{} = {:?}", register.float_name(), f64::from_bits(bits)),
            Self::Fcsr(value) => write!(f, "fcsr = {value:#x}"),
            Self::Ddc(value) => write!(f, "ddc = {value}"),
            Self::Pcc(value) => write!(f, "pcc = {value}"),
            Self::Access(address) => write!(f, "at {address:#x}"),
            Self::Store(value, address) => write!(f, "[{address:#x}] = {value}"),
            Self::Trap(trap) => write!(f, "trap: {trap}"),
        }
    }
}

impl fmt::Display for Traced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let display = |instruction: Instruction| {
            instruction.display(self.pcc.address(), self.pcc.target(), self.pcc.mode()).to_string()
        };
        let text = self.instruction.map_or_else(|| "?".into(), display);
        let effects: Vec<_> = self.effects.iter().map(Effect::to_string).collect();
        if effects.is_empty() { f.write_str(&text) } else { write!(f, "{text:<32} # {}", effects.join("; ")) }
    }
}
