//! Jumps and branches.

use capsweep_cap::{Capability, Perms};

use super::{Authority, Flow};
use crate::cpu::Cpu;
use crate::isa::action::Via;
use crate::isa::{Instruction, Mode, Reg, by_target};
use crate::{CapabilityRegister, Cause, Purpose, Trap};

/// A target must have room for the shortest instruction.
const SHORTEST: u64 = 2;

impl Cpu {
    pub(super) fn branch(&mut self, target: u64) -> Result<Flow, Trap> {
        if by_target!(self.target(), CHECKS_JUMPS) {
            self.pcc_authority(target, Purpose::Jump).require(self.pcc.covers(target, SHORTEST), Cause::Length)?;
            self.pcc = self.pcc_at(target);
        } else {
            self.pcc = self.pcc.with_address(target);
        }
        Ok(Flow::Jumped)
    }

    /// The return address of the instruction at the pc, in capability mode.
    fn link(&self, length: u64) -> Capability {
        self.pcc_at(self.pc().wrapping_add(length)).into_sentry()
    }

    pub(super) fn jump_within_pcc(&mut self, target: u64, rd: Reg, length: u64, mode: Mode) -> Result<Flow, Trap> {
        let link = self.link(length);
        let flow = self.branch(target)?;
        match mode {
            Mode::Capability => self.set_cap(rd, link),
            Mode::Integer => self.set_int(rd, link.address()),
        }
        Ok(flow)
    }

    pub(super) fn jump_to_register(&mut self, instruction: Instruction, via: Via, length: u64) -> Result<Flow, Trap> {
        let target = self.code_authority(instruction.rs1, instruction.immediate());
        if !self.uses_capability(via) {
            return self.jump_within_pcc(target.address, instruction.rd, length, Mode::Integer);
        }
        let code = target.capability;
        if !by_target!(self.target(), CHECKS_JUMPS) {
            let is_at_entry = instruction.imm == 0 && code.address() == target.address;
            self.set_cap(instruction.rd, self.link(length));
            self.pcc = if is_at_entry { code.unsealed() } else { code.with_address(target.address) };
            return Ok(Flow::Jumped);
        }
        target.require(code.is_tagged(), Cause::Tag)?;
        target.require(!code.is_sealed() || code.is_sentry() && instruction.imm == 0, Cause::Seal)?;
        target.require(code.permits(Perms::EXECUTE), Cause::Execute)?;
        target.require(code.covers(target.address, SHORTEST), Cause::Length)?;
        self.set_cap(instruction.rd, self.link(length));
        Ok(self.enter(target))
    }

    /// Goes on at the next instruction, in `mode`.
    pub(super) fn switch_mode(&mut self, mode: Mode) -> Flow {
        const LENGTH: u64 = 4;
        self.pcc = self.pcc_at(self.pc().wrapping_add(LENGTH)).with_capability_mode(mode == Mode::Capability);
        Flow::Jumped
    }

    pub(super) fn invoke(&mut self, rs1: Reg, rs2: Reg) -> Result<Flow, Trap> {
        let first = self.code_authority(rs1, 0);
        let second = self.code_authority(rs2, 0);
        let code = first.capability;
        let data = second.capability;
        first.require(code.is_tagged(), Cause::Tag)?;
        second.require(data.is_tagged(), Cause::Tag)?;
        first.require(!code.object_type().is_reserved(), Cause::Seal)?;
        second.require(!data.object_type().is_reserved(), Cause::Seal)?;
        first.require(code.object_type() == data.object_type(), Cause::Type)?;
        first.require(code.permits(Perms::INVOKE), Cause::Invoke)?;
        second.require(data.permits(Perms::INVOKE), Cause::Invoke)?;
        first.require(code.permits(Perms::EXECUTE), Cause::Execute)?;
        second.require(!data.permits(Perms::EXECUTE), Cause::Execute)?;
        first.require(code.covers(first.address, SHORTEST), Cause::Length)?;
        self.set_cap(Reg::T6, data.unsealed());
        Ok(self.enter(first))
    }

    fn code_authority(&self, register: Reg, offset: u64) -> Authority {
        let capability = self.cap(register);
        let address = capability.address().wrapping_add(offset) & !1;
        Authority { register: CapabilityRegister::General(register), capability, address, purpose: Purpose::Jump }
    }

    fn enter(&mut self, target: Authority) -> Flow {
        self.pcc = Capability::from_parts(true, target.capability.unsealed().metadata(), target.address)
            .in_target(self.target());
        Flow::Jumped
    }
}
