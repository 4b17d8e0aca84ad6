//! The reference interpreter: one instruction at a time, with every check in the order of the Sail model.
//!
//! It defines the machine. The fast path handles the common case of common instructions, and comes here for the rest.

mod capability;
mod cheri_csrs;
mod control;
mod memory;
mod system;

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{Access, Addr, Event};

pub(crate) use self::memory::{perms_to_store, with_word};
pub(crate) use self::system::{CsrAccess, Machine};
use crate::cpu::Cpu;
use crate::float::{self, Rounding};
use crate::isa::action::{Action, Fpu, Precision, Query};
use crate::isa::{Instruction, Mode, decode, instruction_length};
use crate::{CapabilityFault, CapabilityRegister, Cause, Exit, Purpose, Trap};

/// What follows an instruction that did not trap.
#[derive(Clone, Copy)]
pub(crate) enum Flow {
    Next,
    /// It has set PCC.
    Jumped,
    Ecall,
    ToHost(u64),
}

/// A capability that is about to authorise something at `address`.
#[derive(Clone, Copy)]
pub(crate) struct Authority {
    pub(crate) register: CapabilityRegister,
    pub(crate) capability: Capability,
    pub(crate) address: u64,
    pub(crate) purpose: Purpose,
}

impl Authority {
    #[inline]
    fn require(self, condition: bool, cause: Cause) -> Result<(), Trap> {
        let Self { register, capability, address, purpose } = self;
        if condition { Ok(()) } else { Err(CapabilityFault { cause, register, capability, address, purpose }.into()) }
    }

    /// Checks the tag, the seal, each of `needed`, and the bounds, in that order.
    #[inline]
    fn check(self, needed: Perms, length: u64) -> Result<(), Trap> {
        const CAUSES: [(Perms, Cause); 6] = [
            (Perms::EXECUTE, Cause::Execute),
            (Perms::LOAD, Cause::Load),
            (Perms::STORE, Cause::Store),
            (Perms::LOAD_CAP, Cause::LoadCapability),
            (Perms::STORE_CAP, Cause::StoreCapability),
            (Perms::STORE_LOCAL, Cause::StoreLocal),
        ];
        self.require(self.capability.is_tagged(), Cause::Tag)?;
        self.require(!self.capability.is_sealed(), Cause::Seal)?;
        let missing = needed - self.capability.perms();
        if !missing.is_empty() {
            CAUSES.into_iter().try_for_each(|(perm, cause)| self.require(!missing.contains(perm), cause))?;
        }
        self.require(self.capability.covers(self.address, length), Cause::Length)
    }

    fn check_alignment(self, size: u64, access: Access) -> Result<(), Trap> {
        if self.address.is_multiple_of(size) { Ok(()) } else { Err(Trap::Misaligned { access, address: self.address }) }
    }
}

impl Cpu {
    fn pcc_authority(&self, address: u64, purpose: Purpose) -> Authority {
        Authority { register: CapabilityRegister::Pcc, capability: self.pcc, address, purpose }
    }

    /// Fetches and decodes the instruction at `pc`, under the current PCC. Returns it with its length.
    pub(crate) fn fetch(&mut self, pc: u64) -> Result<(Instruction, u64), Trap> {
        let authority = self.pcc_authority(pc, Purpose::Fetch);
        authority.check(Perms::EXECUTE, 2)?;
        authority.check_alignment(2, Access::Execute)?;
        let mut word = u32::from(self.mmu.fetch(Addr(pc))?);
        let length = instruction_length(word);
        if length == 4 {
            authority.require(self.pcc.covers(pc, 4), Cause::Length)?;
            word |= u32::from(self.mmu.fetch(Addr(pc + 2))?) << 16;
        }
        let is_available = |instruction: &Instruction| self.has_cheri || !instruction.opcode.is_cheri();
        Ok((decode(word, self.target(), self.mode()).filter(is_available).ok_or(Trap::Illegal)?, length))
    }

    /// Runs the instruction at the pc.
    pub(crate) fn step(&mut self) -> Option<Exit> {
        let pc = self.pc();
        let (instruction, length) = match self.fetch(pc) {
            Ok(fetched) => fetched,
            Err(trap) => return self.raise(trap),
        };
        let result = self.execute(instruction, length);
        if result.is_ok() {
            self.log_execution(pc, length, 1);
        }
        self.complete(result, length)
    }

    /// Tells the cost model of a straight line of instructions that have run.
    pub(crate) fn log_execution(&mut self, pc: u64, bytes: u64, instructions: u16) {
        if self.mmu.port().is_observed()
            && let Ok(addr) = self.mmu.translate(Addr(pc), Access::Execute)
        {
            let bytes = bytes.min(capsweep_mmu::PAGE_SIZE - Addr(pc).page_offset()) as u16;
            self.mmu.port().log(Event::Execute { addr, bytes, instructions });
        }
    }

    /// Retires the instruction at the pc, or takes its trap.
    #[inline]
    pub(crate) fn complete(&mut self, result: Result<Flow, Trap>, length: u64) -> Option<Exit> {
        let flow = match result {
            Ok(flow) => flow,
            Err(trap) => return self.raise(trap),
        };
        self.retired += 1;
        if !matches!(flow, Flow::Jumped) {
            self.pcc = self.pcc_at(self.pc().wrapping_add(length));
        }
        match flow {
            Flow::Next | Flow::Jumped => None,
            Flow::Ecall => Some(Exit::Ecall),
            Flow::ToHost(value) => Some(Exit::ToHost(value)),
        }
    }

    /// The host must see the MMU's faults first, because most of them are its own business.
    fn raise(&mut self, trap: Trap) -> Option<Exit> {
        if matches!(trap, Trap::Memory(_)) || !self.enter_handler(trap.report(self.target())) {
            return Some(Exit::Trap(trap));
        }
        self.retired += 1;
        None
    }

    /// Does what the instruction at the pc says. Only a jump moves the pc.
    #[inline(always)]
    pub(crate) fn execute(&mut self, instruction: Instruction, length: u64) -> Result<Flow, Trap> {
        match self.trail {
            None => self.execute_unfollowed(instruction, length),
            Some(_) => self.execute_followed(instruction, length),
        }
    }

    pub(crate) fn execute_unfollowed(&mut self, instruction: Instruction, length: u64) -> Result<Flow, Trap> {
        let Instruction { rd, rs1, rs2, .. } = instruction;
        let immediate = instruction.immediate();
        let relative = self.pc().wrapping_add(immediate);
        match instruction.opcode.action() {
            Action::Compute(alu) => self.set_int(rd, alu.apply(self.int(rs1), self.int(rs2))),
            Action::ComputeImm(alu) => self.set_int(rd, alu.apply(self.int(rs1), immediate)),
            Action::AddToPc if self.mode() == Mode::Capability => self.set_cap(rd, self.pcc.with_address(relative)),
            Action::AddToPc => self.set_int(rd, relative),
            Action::Branch(condition) if condition.holds(self.int(rs1), self.int(rs2)) => return self.branch(relative),
            Action::Branch(_) => {}
            Action::Jump => return self.jump_within_pcc(relative, rd, length, self.mode()),
            Action::JumpTo(via) => return self.jump_to_register(instruction, via, length),
            Action::Invoke => return self.invoke(rs1, rs2),
            Action::Memory(access, via) => return self.access(instruction, access, via),
            Action::Fence => std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst),
            Action::Float(operation, precision) => self.compute_float(instruction, operation, precision)?,
            Action::Inspect(Query::Tag) if self.mmu.is_retired(self.cap(rs1)) => self.set_int(rd, 0),
            Action::Inspect(query) => self.set_int(rd, self.inspect(query, rs1, rs2, self.target())),
            Action::Derive(derivation) => self.set_cap(rd, self.derive(derivation, rs1, self.cap(rs2))?),
            Action::DeriveImm(derivation) => {
                self.set_cap(rd, self.derive(derivation, rs1, Capability::from_int(immediate))?);
            }
            Action::System(system) => return self.system(instruction, system),
        }
        Ok(Flow::Next)
    }

    fn compute_float(&mut self, instruction: Instruction, operation: Fpu, precision: Precision) -> Result<(), Trap> {
        self.require_floats()?;
        let Instruction { rd, rs1, rs2, rs3, modifier, .. } = instruction;
        let rounding = Rounding::select(modifier, self.fcsr).ok_or(Trap::Illegal)?;
        let first = if operation.reads_integer() { self.int(rs1) } else { self.floats[rs1.index()] };
        let sources = [first, self.floats[rs2.index()], self.floats[rs3.index()]];
        let (result, raised) = float::apply(operation, precision, rounding, sources);
        self.fcsr |= raised.bits();
        if operation.writes_integer() {
            self.set_int(rd, result);
        } else {
            self.floats[rd.index()] = result;
        }
        Ok(())
    }
}
