//! Control and status registers, special capability registers, and machine mode.

use capsweep_cap::{Capability, Perms};

use super::{Authority, Flow};
use crate::cpu::Cpu;
use crate::float::{Flags, Rounding};
use crate::isa::action::{CsrUpdate, System};
use crate::isa::{Instruction, Mode, Reg, by_target, csr};
use crate::trap::Report;
use crate::{CapabilityRegister, Cause, Purpose, Trap};

const INTERRUPTS_ON: u64 = 1 << 3;
const INTERRUPTS_WERE_ON: u64 = 1 << 7;
const WAS_MACHINE: u64 = 3 << 11;
/// The FPU is either off or dirty, which the privileged architecture allows.
const FLOATS_ON: u64 = FLOAT_STATE | SOMETHING_IS_DIRTY;
const FLOAT_STATE: u64 = 3 << 13;
const SOMETHING_IS_DIRTY: u64 = 1 << 63;
const USER_IS_64_BIT: u64 = 2 << 32;
const MACHINE_IS_64_BIT: u64 = 2 << 62;
/// The software, timer and external interrupts of machine mode.
const MACHINE_INTERRUPTS: u64 = 1 << 3 | 1 << 7 | 1 << 11;
/// `cycle`, `time` and `instret`.
const USER_COUNTERS: u64 = 0b111;
/// The bits of `mtvec` that are no part of the handler's address.
pub(super) const VECTOR_MODE: u64 = 0b11;
const FIRST_READ_ONLY_CSR: i32 = 0xc00;
const ECALL_FROM_USER: u64 = 8;
const ECALL_FROM_MACHINE: u64 = 11;

/// The privileged state of a bare-metal hart, which has machine and user modes, no interrupts and no paging.
#[derive(Clone)]
pub(crate) struct Machine {
    pub(super) in_user_mode: bool,
    status: u64,
    /// Of the last trap.
    pub(super) report: Report,
    scratch: u64,
    interrupt_enables: u64,
    /// What writes have added to `mcycle` and `minstret`.
    cycle_offset: u64,
    instret_offset: u64,
    /// MTCC, MTDC, MScratchC and MEPCC.
    pub(crate) special: [Capability; 4],
    /// The standard extension's, for user mode and for machine mode.
    pub(crate) thread_ids: [Capability; 2],
    /// Whether the standard extension is switched on at all, and for user mode too.
    pub(super) enables_cheri: bool,
    pub(super) enables_cheri_for_user: bool,
}

/// A CSR instruction, with the integer that it writes, sets or clears.
#[derive(Clone, Copy)]
pub(crate) struct CsrAccess {
    pub(crate) instruction: Instruction,
    update: CsrUpdate,
    operand: u64,
}

impl CsrAccess {
    /// What it writes over `old`, if it writes.
    pub(super) fn written_over(self, old: u64) -> Option<u64> {
        self.writes().then_some(match self.update {
            CsrUpdate::Write => self.operand,
            CsrUpdate::Set => old | self.operand,
            CsrUpdate::Clear => old & !self.operand,
        })
    }

    pub(super) fn writes(self) -> bool {
        self.update == CsrUpdate::Write || self.instruction.rs1 != Reg::ZERO
    }
}

impl Machine {
    pub(crate) fn at_reset(root: Capability) -> Self {
        let null = Capability::NULL.in_target(root.target());
        Self {
            in_user_mode: false,
            status: USER_IS_64_BIT,
            report: Report::default(),
            scratch: 0,
            interrupt_enables: 0,
            cycle_offset: 0,
            instret_offset: 0,
            special: [root, null, null, root],
            thread_ids: [null; 2],
            enables_cheri: true,
            enables_cheri_for_user: false,
        }
    }

    pub(super) fn special(&mut self, number: i32) -> &mut Capability {
        &mut self.special[(number - csr::MTCC) as usize]
    }

    /// Writes a special register, making its address legal.
    pub(super) fn set_special(&mut self, number: i32, value: Capability) {
        // MTCC has only the direct and vectored modes, and instructions lie at even addresses.
        let ignored = match number {
            csr::MTCC => 2,
            csr::MEPCC => 1,
            _ => 0,
        };
        let legal = value.address() & ignored == 0;
        *self.special(number) = if legal { value } else { value.with_address(value.address() & !ignored) };
    }

    fn set_special_address(&mut self, number: i32, address: u64) {
        let moved = self.special(number).with_address(address);
        self.set_special(number, moved);
    }
}

/// The registers that an [`Operand::RegisterSet`](crate::isa::Operand::RegisterSet) names.
fn register_set(imm: i32) -> impl Iterator<Item = Reg> {
    const QUARTER: u32 = 8;
    let first = (imm.cast_unsigned() >> QUARTER) * QUARTER;
    (0..QUARTER).filter(move |bit| imm >> bit & 1 == 1).map(move |bit| Reg::new(first + bit))
}

pub(super) fn require_system_access(pcc: Capability, register: CapabilityRegister) -> Result<(), Trap> {
    let is_allowed = pcc.permits(Perms::SYSTEM_REGS);
    if !is_allowed && by_target!(pcc.target(), UNAUTHORISED_IS_ILLEGAL) {
        return Err(Trap::Illegal);
    }
    let authority = Authority { register, capability: pcc, address: pcc.address(), purpose: Purpose::Fetch };
    authority.require(is_allowed, Cause::SystemRegisters)
}

impl Cpu {
    pub(crate) fn require_floats(&self) -> Result<(), Trap> {
        if self.machine.as_ref().is_some_and(|machine| machine.status & FLOATS_ON == 0) {
            Err(Trap::Illegal)
        } else {
            Ok(())
        }
    }

    /// Moves to the guest's trap handler. False if it has none, or if the handler's first instruction is the culprit.
    pub(crate) fn enter_handler(&mut self, report: Report) -> bool {
        let Some(machine) = &mut self.machine else { return false };
        let handler = *machine.special(csr::MTCC);
        let entry = handler.address() & !VECTOR_MODE;
        if entry == 0 || entry == self.pcc.address() && !machine.in_user_mode {
            return false;
        }
        let was = if machine.in_user_mode { 0 } else { WAS_MACHINE }
            | if machine.status & INTERRUPTS_ON == 0 { 0 } else { INTERRUPTS_WERE_ON };
        machine.status = machine.status & !(INTERRUPTS_ON | INTERRUPTS_WERE_ON | WAS_MACHINE) | was;
        machine.report = report;
        machine.in_user_mode = false;
        *machine.special(csr::MEPCC) = self.pcc;
        self.pcc = if entry == handler.address() { handler } else { handler.with_address(entry) };
        self.mmu.clear_reservation();
        self.follow_cheri_enables();
        true
    }

    /// The privileged state, if the running code may reach it. A fault names `register`.
    pub(crate) fn privileged(&mut self, register: CapabilityRegister) -> Result<&mut Machine, Trap> {
        let machine = self.machine.as_mut().filter(|machine| !machine.in_user_mode).ok_or(Trap::Illegal)?;
        require_system_access(self.pcc, register)?;
        Ok(machine)
    }

    pub(super) fn system(&mut self, instruction: Instruction, system: System) -> Result<Flow, Trap> {
        let selected = register_set(instruction.imm);
        match system {
            System::Ecall => return Ok(self.ecall()),
            System::Ebreak => return Err(Trap::Ebreak),
            System::Mret => return self.return_from_trap(),
            // No interrupt will come, and the instruction may always end early.
            System::Wfi => self.machine.as_ref().map(drop).ok_or(Trap::Illegal)?,
            System::FenceI => self.code.invalidate(),
            System::Csr(update) => self.update_csr(instruction, update, self.int(instruction.rs1))?,
            System::CsrImm(update) => self.update_csr(instruction, update, instruction.rs1.index() as u64)?,
            System::SpecialRw => self.swap_special(instruction)?,
            System::EnterCapabilityMode => return Ok(self.switch_mode(Mode::Capability)),
            System::EnterIntegerMode => return Ok(self.switch_mode(Mode::Integer)),
            System::ClearRegisters => selected.for_each(|register| match register {
                Reg::ZERO => self.set_ddc(Capability::NULL),
                _ => self.set_int(register, 0),
            }),
            System::ClearFloats => {
                self.require_floats()?;
                selected.for_each(|register| self.floats[register.index()] = 0);
            }
        }
        Ok(Flow::Next)
    }

    fn ecall(&mut self) -> Flow {
        self.mmu.clear_reservation();
        let from_user = self.machine.as_ref().is_some_and(|machine| machine.in_user_mode);
        let cause = if from_user { ECALL_FROM_USER } else { ECALL_FROM_MACHINE };
        if self.enter_handler(Report { cause, ..Report::default() }) { Flow::Jumped } else { Flow::Ecall }
    }

    fn return_from_trap(&mut self) -> Result<Flow, Trap> {
        let machine = self.privileged(CapabilityRegister::Pcc)?;
        machine.in_user_mode = machine.status & WAS_MACHINE == 0;
        let interrupts = if machine.status & INTERRUPTS_WERE_ON == 0 { 0 } else { INTERRUPTS_ON };
        machine.status = machine.status & !(INTERRUPTS_ON | WAS_MACHINE) | INTERRUPTS_WERE_ON | interrupts;
        let target = *machine.special(csr::MEPCC);
        self.pcc = if target.is_sentry() { target.unsealed() } else { target };
        self.mmu.clear_reservation();
        self.follow_cheri_enables();
        Ok(Flow::Jumped)
    }

    fn swap_special(&mut self, instruction: Instruction) -> Result<(), Trap> {
        let new = (instruction.rs1 != Reg::ZERO).then(|| self.cap(instruction.rs1));
        let old = match instruction.imm {
            csr::PCC if new.is_none() => self.pcc,
            csr::DDC => {
                let old = self.ddc();
                self.set_ddc(new.unwrap_or(old));
                old
            }
            number @ csr::MTCC..=csr::MEPCC => {
                let machine = self.privileged(CapabilityRegister::Special(number as u8))?;
                let old = *machine.special(number);
                machine.set_special(number, new.unwrap_or(old));
                old
            }
            _ => return Err(Trap::Illegal),
        };
        self.set_cap(instruction.rd, old);
        Ok(())
    }

    fn update_csr(&mut self, instruction: Instruction, update: CsrUpdate, operand: u64) -> Result<(), Trap> {
        let access = CsrAccess { instruction, update, operand };
        if let Some(result) = by_target!(self.target(), access_csr(self, access)) {
            return result;
        }
        let number = instruction.imm;
        let is_read_only = number >= FIRST_READ_ONLY_CSR;
        if csr::name(number, self.target()).is_none() || access.writes() && is_read_only {
            return Err(Trap::Illegal);
        }
        let old = self.read_csr(number)?;
        if let Some(new) = access.written_over(old) {
            self.write_csr(number, old, new)?;
        }
        self.set_int(instruction.rd, old);
        Ok(())
    }

    fn cycles(&mut self) -> u64 {
        self.mmu.port().flush();
        self.clock.as_ref().map_or(self.retired, |clock| clock())
    }

    fn read_csr(&mut self, number: i32) -> Result<u64, Trap> {
        let cycle_offset = self.machine.as_ref().map_or(0, |machine| machine.cycle_offset);
        let instret_offset = self.machine.as_ref().map_or(0, |machine| machine.instret_offset);
        if matches!(number, csr::MCYCLE | csr::MINSTRET) {
            self.privileged(CapabilityRegister::Pcc)?;
        }
        Ok(match number {
            csr::FFLAGS => self.require_floats().map(|()| self.fcsr & Flags::all().bits())?.into(),
            csr::FRM => self.require_floats().map(|()| self.fcsr >> Rounding::SHIFT)?.into(),
            csr::FCSR => self.require_floats().map(|()| self.fcsr)?.into(),
            csr::TIME => self.cycles(),
            csr::CYCLE | csr::MCYCLE => self.cycles().wrapping_add(cycle_offset),
            csr::INSTRET | csr::MINSTRET => self.retired.wrapping_add(instret_offset),
            _ => {
                let extensions = by_target!(self.target(), EXTENSIONS);
                let machine = self.privileged(CapabilityRegister::Pcc)?;
                match number {
                    csr::MSTATUS => machine.status,
                    csr::MISA => extensions.iter().fold(MACHINE_IS_64_BIT, |misa, letter| misa | 1 << (letter - b'A')),
                    csr::MIE => machine.interrupt_enables,
                    csr::MTVEC => machine.special(csr::MTCC).address(),
                    csr::MCOUNTEREN => USER_COUNTERS,
                    csr::MSCRATCH => machine.scratch,
                    csr::MEPC => machine.special(csr::MEPCC).address(),
                    csr::MCAUSE => machine.report.cause,
                    csr::MTVAL => machine.report.value,
                    _ => 0,
                }
            }
        })
    }

    fn write_csr(&mut self, number: i32, old: u64, new: u64) -> Result<(), Trap> {
        let flags = Flags::all().bits();
        match number {
            csr::FFLAGS => self.fcsr = self.fcsr & !flags | new as u8 & flags,
            csr::FRM => self.fcsr = self.fcsr & flags | (new as u8) << Rounding::SHIFT,
            csr::FCSR => self.fcsr = new as u8,
            csr::MSTATUS => {
                let whole = |field: u64, test: u64| if new & test == 0 { 0 } else { field };
                let status = USER_IS_64_BIT
                    | new & (INTERRUPTS_ON | INTERRUPTS_WERE_ON)
                    | whole(WAS_MACHINE, WAS_MACHINE)
                    | whole(FLOATS_ON, FLOAT_STATE);
                self.privileged(CapabilityRegister::Pcc)?.status = status;
                if (old ^ status) & FLOATS_ON != 0 {
                    self.code.invalidate();
                }
            }
            _ => {
                let machine = self.privileged(CapabilityRegister::Pcc)?;
                // A write to a counter takes the place of this instruction's increment.
                let jump = new.wrapping_sub(old).wrapping_sub(1);
                match number {
                    csr::MIE => machine.interrupt_enables = new & MACHINE_INTERRUPTS,
                    csr::MTVEC => machine.set_special_address(csr::MTCC, new),
                    csr::MSCRATCH => machine.scratch = new,
                    csr::MEPC => machine.set_special_address(csr::MEPCC, new),
                    csr::MCAUSE => machine.report.cause = new,
                    csr::MTVAL => machine.report.value = new,
                    csr::MCYCLE => machine.cycle_offset = machine.cycle_offset.wrapping_add(jump),
                    csr::MINSTRET => machine.instret_offset = machine.instret_offset.wrapping_add(jump),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
