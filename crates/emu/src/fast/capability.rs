//! Capability instructions that can work on decoded bounds.

use std::marker::PhantomData;

use capsweep_cap::Capability;

use super::dispatch::{Ip, Kind, Step};
use super::integer::{Code, Forward, action, first, produce, second};
use crate::cpu::Cpu;
use crate::isa::Reg;
use crate::isa::action::{Action, Derivation};
use crate::targets::KnownTarget;

pub(super) struct Inspect<T, const OP: Code>(PhantomData<T>);

impl<T: KnownTarget, const OP: Code> Kind for Inspect<T, OP> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, _: u64) -> Step {
        let Action::Inspect(query) = (const { action(OP) }) else { return Step::Decline };
        let value = cpu.inspect(query, Reg::new(op.rs1.0.into()), Reg::new(op.rs2.0.into()), T::TARGET);
        produce(cpu, op, value)
    }
}

/// `cmove`, `cincoffset`, `csetaddr` and `csetbounds`. `IN_PLACE` says that the source is the destination.
pub(super) struct Derive<T, const OP: Code, const F: Forward, const IN_PLACE: bool>(PhantomData<T>);

impl<T: KnownTarget, const OP: Code, const F: Forward, const IN_PLACE: bool> Kind for Derive<T, OP, F, IN_PLACE> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        let (derivation, operand) = match const { action(OP) } {
            Action::Derive(derivation) => (derivation, second::<F>(cpu, op, forwarded)),
            Action::DeriveImm(derivation) => (derivation, op.immediate()),
            _ => return Step::Decline,
        };
        let from = op.rs1;
        let to = if IN_PLACE { from } else { op.destination() };
        let old = first::<F>(cpu, op, forwarded);
        let address = match derivation {
            Derivation::Move => old,
            Derivation::Offset => old.wrapping_add(operand),
            Derivation::SetAddress => operand,
            Derivation::SetBounds | Derivation::SetExactBounds => {
                return if cpu.file.try_narrow(to, from, old, operand, T::TARGET) {
                    Step::Next(old)
                } else {
                    Step::Decline
                };
            }
            _ => return Step::Decline,
        };
        if derivation != Derivation::Move && !cpu.file.may_move(from, address) {
            return Step::Decline;
        }
        cpu.file.set_moved(to, from, address);
        Step::Next(address)
    }
}

/// `auipcc` with a representable result.
pub(super) struct FromPcc;

impl Kind for FromPcc {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, _: u64) -> Step {
        cpu.file
            .set_undecoded(op.destination(), Capability::from_parts(true, cpu.code.running.metadata, op.constant()));
        Step::Next(op.constant())
    }
}
