//! What is known about an instruction at translation, and so which kind of op it becomes.

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::Hooks;

use super::cache::{DdcTrust, Entry, Site};
use super::capability::FromPcc;
use super::control::{ADDRESS, Jump, JumpToAddress, JumpToCapability, NOTHING, SENTRY};
use super::dispatch;
use super::integer::{Constant, Forward};
use super::memory::{BOUNDED, Checks, OPEN, SHARED, VOUCHED_SHARED, WATCHED};
use super::op::Op;
use super::select::{self, Arrival, Choice};
use super::translate::result_of;
use crate::cpu::{Cpu, covers_all_memory};
use crate::file::Slot;
use crate::float::Rounding;
use crate::isa::action::{Access, Action, Alu, Query, Via};
use crate::isa::{Instruction, Mode, Opcode, Reg};
use crate::targets::KnownTarget;

impl Cpu {
    /// The operands as the handlers want them, in an op that leaves them to the reference interpreter.
    pub(super) fn operands(&self, site: &Site) -> Op {
        let Instruction { opcode, rd, rs1, .. } = site.instruction;
        let op = Op::new(dispatch::interpret, site.instruction);
        let authority = |via| if self.uses_capability(via) { Slot::source(rs1) } else { Slot::DDC };
        match opcode.action() {
            Action::ComputeImm(Alu::Add) if rs1 == Reg::ZERO => op.with_constant(site.instruction.immediate()),
            Action::AddToPc => op.with_constant(site.relative()),
            Action::Memory(Access::LoadFloat(_), via) => {
                op.with_float_destination(rd).with_load_authority(authority(via))
            }
            Action::Memory(Access::Store(_) | Access::StoreFloat(_) | Access::StoreCap, via) => {
                op.with_store_authority(authority(via))
            }
            Action::Memory(_, via) => op.with_load_authority(authority(via)),
            Action::Float(operation, _) if operation.writes_integer() => op.with_float_operands(site.instruction),
            Action::Float(..) => op.with_float_operands(site.instruction).with_float_destination(rd),
            _ => op,
        }
    }

    /// The address that `next` loads from or jumps to, if it takes it from the `auipcc` at `site` and PCC allows it.
    pub(super) fn proven_address<T: KnownTarget>(&self, site: &Site, next: Instruction) -> Option<u64> {
        let follows =
            site.instruction.opcode == Opcode::Auipc && next.rs1 == site.instruction.rd && next.rs1 != Reg::ZERO;
        let address = site.relative().wrapping_add(next.immediate());
        let allowed = match next.opcode {
            Opcode::Lc => self.pcc.permits(T::LOADS_INTACT) && self.pcc.covers(address, Capability::BYTES),
            Opcode::Jalr => self.pcc.covers(address, 2) && address.is_multiple_of(2),
            _ => false,
        };
        let keeps_tag = || self.mode() == Mode::Capability && self.pcc.with_address(site.relative()).is_tagged();
        (follows && allowed && keeps_tag()).then_some(address)
    }

    /// The kind of op for an instruction that `rest` follows, unless it is left to the reference interpreter.
    pub(super) fn choose<T: KnownTarget>(&mut self, site: &Site, rest: &[Site], forward: Forward) -> Option<Choice> {
        let Instruction { opcode, rd, rs1, modifier, .. } = site.instruction;
        match opcode.action() {
            Action::ComputeImm(Alu::Add) if rs1 == Reg::ZERO => Some(Choice::of::<Constant>()),
            Action::Compute(_) | Action::ComputeImm(_) => select::compute(opcode, forward),
            Action::AddToPc if self.mode() == Mode::Integer => Some(Choice::of::<Constant>()),
            Action::AddToPc if self.pcc.with_address(site.relative()).is_tagged() => {
                let is_proven = rest.first().is_some_and(|next| self.needs_no_authority(next));
                let decode = !is_proven && will_use_bounds(site.instruction, rest);
                Some(if decode { Choice::of::<FromPcc<true>>() } else { Choice::of::<FromPcc<false>>() })
            }
            Action::Branch(_) if self.pcc.covers(site.relative(), 2) => select::branch(opcode, forward),
            Action::Jump if self.pcc.covers(site.relative(), 2) => self.choose_jump(site, Via::Mode),
            Action::JumpTo(via) => self.choose_jump(site, via),
            Action::Memory(Access::LoadFloat(_) | Access::StoreFloat(_), _) | Action::Float(..)
                if self.require_floats().is_err() =>
            {
                None
            }
            Action::Memory(access, via) => {
                // The forms that name their authority share the handlers of those that follow the mode.
                let opcode = if via == Via::Mode { opcode } else { Opcode::doing(Action::Memory(access, Via::Mode))? };
                let checks = self.checks(site, access, via);
                let arrival =
                    if access == Access::LoadCap { self.arrival(site, rest, checks) } else { Arrival::default() };
                // The tables that code reads through PCC have no notes.
                let is_followed = self.trail.is_some() && site.entry != Entry::Dependent;
                select::transfer::<T>(opcode, forward, checks, arrival, is_followed)
            }
            Action::Float(..) => Rounding::select(modifier, 0).and(select::float(opcode)),
            // The guards have a say in it.
            Action::Inspect(Query::Tag) if self.mmu.is_watched() => None,
            Action::Inspect(_) => select::inspect::<T>(opcode),
            Action::Derive(_) if self.trail.is_some() && Self::converts_integer(site.instruction) => None,
            Action::Derive(_) | Action::DeriveImm(_) => {
                select::derive::<T>(opcode, forward, rd == rs1 && rd != Reg::ZERO)
            }
            _ => None,
        }
    }

    fn choose_jump(&self, site: &Site, via: Via) -> Option<Choice> {
        let links = site.instruction.rd != Reg::ZERO;
        let as_capability = self.uses_capability(via);
        if as_capability && links && !self.pcc.into_sentry().is_tagged() {
            return None;
        }
        Some(match (site.destination.is_some(), as_capability, links, site.instruction.imm != 0) {
            (true, _, false, _) => Choice::of::<Jump<NOTHING>>(),
            (true, false, true, _) => Choice::of::<Jump<ADDRESS>>(),
            (true, true, true, _) => Choice::of::<Jump<SENTRY>>(),
            (false, false, ..) if !covers_all_memory(self.pcc, Perms::EXECUTE) => return None,
            (false, false, false, _) => Choice::of::<JumpToAddress<NOTHING>>(),
            (false, false, true, _) => Choice::of::<JumpToAddress<ADDRESS>>(),
            (false, true, false, false) => Choice::of::<JumpToCapability<NOTHING, false>>(),
            (false, true, false, true) => Choice::of::<JumpToCapability<NOTHING, true>>(),
            (false, true, true, false) => Choice::of::<JumpToCapability<SENTRY, false>>(),
            (false, true, true, true) => Choice::of::<JumpToCapability<SENTRY, true>>(),
        })
    }

    fn arrival(&self, load: &Site, rest: &[Site], checks: Checks) -> Arrival {
        let decode = will_use_bounds(load.instruction, rest);
        if checks == WATCHED {
            return Arrival { decode: decode && !self.file.awaits_vouching, vouch: false };
        }
        Arrival { decode, vouch: self.vouches_on(Hooks::LOADS) || decode && self.file.awaits_vouching }
    }

    /// Whether guards or the cost model must be told of each such access.
    fn is_watched(&self, access: Access, via: Via) -> bool {
        match self.mmu.vouched_hooks() {
            None => self.mmu.is_watched(),
            Some(hooks) if access == Access::StoreCap && hooks.contains(Hooks::STORES) => true,
            // Nobody vouches for DDC.
            Some(hooks) => hooks.contains(Hooks::ACCESSES) && !self.uses_capability(via),
        }
    }

    /// Whether translation has proved all that an authority could say of this load or jump.
    fn needs_no_authority(&self, site: &Site) -> bool {
        site.entry == Entry::Dependent && !self.file.awaits_vouching && !self.is_watched(Access::LoadCap, Via::Cap)
    }

    fn checks(&mut self, site: &Site, access: Access, via: Via) -> Checks {
        let may_trust_ddc = !self.uses_capability(via)
            && !matches!(access, Access::LoadCap | Access::StoreCap)
            && self.code.ddc != DdcTrust::Withdrawn;
        // Only the handlers that lock look out for another hart's withdrawals.
        let meets_others = self.vouches_on(Hooks::LOADS) || self.code.contention.is_at(site.pc);
        let locks = if self.mmu.is_shared() && meets_others { SHARED } else { 0 };
        if self.is_watched(access, via) {
            WATCHED
        } else if self.file.awaits_vouching {
            if self.mmu.is_shared() { VOUCHED_SHARED } else { BOUNDED }
        } else if self.needs_no_authority(site) {
            OPEN | locks
        } else if may_trust_ddc && covers_all_memory(self.ddc(), Perms::LOAD | Perms::STORE) {
            self.code.ddc = DdcTrust::ReliedOn;
            OPEN | locks
        } else {
            BOUNDED | locks
        }
    }
}

/// A guess at whether the capability that `load` loads is worth decoding at once. A wrong one costs only time.
fn will_use_bounds(load: Instruction, rest: &[Site]) -> bool {
    let mut is_stored = false;
    for Site { instruction: next, .. } in rest {
        match next.opcode.action() {
            Action::Memory(..) | Action::Derive(_) | Action::DeriveImm(_) if next.rs1 == load.rd => return true,
            Action::JumpTo(_) if next.rs1 == load.rd => return false,
            _ if result_of(*next) == Some(Slot::source(load.rd)) => return false,
            _ => is_stored |= next.opcode == Opcode::Sc && next.rs2 == load.rd,
        }
    }
    let returns =
        rest.last().is_some_and(|site| site.instruction.opcode == Opcode::Jalr && site.instruction.rs1 == Reg::RA);
    let is_restored = returns && load.rs1 == Reg::SP && load.rd != Reg::A0;
    !is_stored && !is_restored
}
