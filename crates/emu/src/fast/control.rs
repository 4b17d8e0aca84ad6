//! Jumps and branches. A jump that links finds its return address in the op after it.

use capsweep_cap::Capability;

use super::cache::Recent;
use super::dispatch::{Ip, Kind, Step};
use super::integer::{Code, Forward, action, first, second};
use crate::cpu::Cpu;
use crate::isa::action::Action;

/// What a jump leaves in its destination register.
pub(super) type Link = u8;
pub(super) const NOTHING: Link = 0;
pub(super) const ADDRESS: Link = 1;
pub(super) const SENTRY: Link = 2;

#[inline(always)]
fn link<const L: Link>(cpu: &mut Cpu, op: Ip) {
    match L {
        ADDRESS => cpu.file.set_int(op.next().destination(), op.next().constant()),
        SENTRY => {
            let sentry = Capability::from_parts(true, cpu.code.running.sentry, op.next().constant());
            cpu.file.set_undecoded(op.next().destination(), sentry);
        }
        _ => {}
    }
}

pub(super) struct Branch<const OP: Code, const F: Forward>;

impl<const OP: Code, const F: Forward> Kind for Branch<OP, F> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        let Action::Branch(condition) = (const { action(OP) }) else { return Step::Decline };
        let taken = condition.holds(first::<F>(cpu, op, forwarded), second::<F>(cpu, op, forwarded));
        if taken { Step::Branch } else { Step::Next(forwarded) }
    }
}

/// `jal`, and the end of a trace that runs on into another.
pub(super) struct Jump<const L: Link>;

impl<const L: Link> Kind for Jump<L> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, _: u64) -> Step {
        link::<L>(cpu, op);
        Step::Branch
    }
}

/// `jalr` in integer mode, under a PCC that covers all memory.
pub(super) struct JumpToAddress<const L: Link>;

impl<const L: Link> Kind for JumpToAddress<L> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, _: u64) -> Step {
        let target = cpu.file.int(op.rs1).wrapping_add(op.immediate());
        match cpu.code.recent(target) {
            Some(&Recent { under, head, .. }) if under.metadata == cpu.code.running.metadata => {
                link::<L>(cpu, op);
                Step::Enter(head)
            }
            _ => Step::Decline,
        }
    }
}

/// `cjalr`. Without an offset it needs no bounds: the capability has a trace only if it may run at its own address.
pub(super) struct JumpToCapability<const L: Link, const OFFSET: bool>;

impl<const L: Link, const OFFSET: bool> Kind for JumpToCapability<L, OFFSET> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, _: u64) -> Step {
        let rights = cpu.file.rights(op.rs1);
        let metadata = cpu.file.metadata(op.rs1);
        let target = cpu.file.int(op.rs1).wrapping_add(if OFFSET { op.immediate() } else { 0 });
        let allowed =
            if OFFSET { rights.is_usable() && cpu.file.covers(op.rs1, target, 0) } else { rights.is_tagged() };
        match cpu.code.recent(target) {
            Some(&Recent { under, head, .. })
                if allowed && (metadata == under.sentry || metadata == under.metadata) =>
            {
                link::<L>(cpu, op);
                cpu.code.running = under;
                Step::Enter(head)
            }
            _ => Step::Decline,
        }
    }
}
