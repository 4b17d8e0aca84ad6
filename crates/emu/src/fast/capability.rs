//! Capability instructions that can work on decoded bounds.

use std::marker::PhantomData;

use capsweep_cap::Capability;

use super::dispatch::{Ip, Kind, Step, second_try};
use super::integer::{Code, Forward, action, first, produce, second};
use crate::cpu::Cpu;
use crate::file::Slot;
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

/// `auipcc` with a representable result. `DECODE` says that its bounds will probably be used, as a `switch` does.
pub(super) struct FromPcc<const DECODE: bool>;

impl<const DECODE: bool> Kind for FromPcc<DECODE> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, _: u64) -> Step {
        let address = op.constant();
        let metadata = cpu.code.running.metadata;
        let last = Slot::FROM_PCC;
        if !DECODE {
            cpu.file.set_undecoded(op.destination(), Capability::from_parts(true, metadata, address));
        } else if cpu.file.rights(last).is_usable()
            && cpu.file.metadata(last) == metadata
            && cpu.file.covers(last, address, 0)
        {
            // The same metadata means the same bounds at any address within them.
            cpu.file.set_moved(op.destination(), last, address);
        } else {
            return Step::Try(second_try::<FromOtherPcc>);
        }
        Step::Next(address)
    }
}

/// The second try at `auipcc`, which decodes its result.
struct FromOtherPcc;

impl Kind for FromOtherPcc {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, _: u64) -> Step {
        cpu.file.set_undecoded(Slot::FROM_PCC, Capability::from_parts(true, cpu.code.running.metadata, op.constant()));
        cpu.admit(Slot::FROM_PCC);
        cpu.file.set_moved(op.destination(), Slot::FROM_PCC, op.constant());
        Step::Next(op.constant())
    }
}
