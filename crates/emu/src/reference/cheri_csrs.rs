//! The control and status registers that the standard extension adds, or widens to capabilities.

use capsweep_cap::Capability;

use super::CsrAccess;
use super::system::{VECTOR_MODE, require_system_access};
use crate::cpu::Cpu;
use crate::isa::{Mode, Opcode, by_target, csr};
use crate::{CapabilityRegister, Trap};

/// The bit of `mseccfg` that switches CHERI on.
const MACHINE_ENABLE: u64 = 1 << 3;
/// The kind of a fault and its check, which is all that `mtval2` has room for.
const FAULT_DETAIL: u64 = 0xf << 16 | 0xf;

/// Where a register's capability is kept.
#[derive(Clone, Copy)]
enum Home {
    Ddc,
    /// As ISAv9's special register of this number.
    Special(i32),
    UserThreadId,
    MachineThreadId,
}

impl Cpu {
    /// Runs a CSR instruction, if its register is one of these.
    pub(crate) fn access_cheri_csr(&mut self, access: CsrAccess) -> Option<Result<(), Trap>> {
        let number = access.instruction.imm;
        csr::name(number, self.target())?;
        let home = match number {
            csr::DDC_CSR => Home::Ddc,
            csr::MTVEC => Home::Special(csr::MTCC),
            csr::MTDC_CSR => Home::Special(csr::MTDC),
            csr::MSCRATCH => Home::Special(csr::MSCRATCHC),
            csr::MEPC => Home::Special(csr::MEPCC),
            csr::UTID => Home::UserThreadId,
            csr::MTID => Home::MachineThreadId,
            csr::MTVAL2 | csr::MENVCFG | csr::MSECCFG => return Some(self.access_integer_csr(access)),
            _ => return None,
        };
        Some(self.access_capability_csr(access, home))
    }

    fn access_capability_csr(&mut self, access: CsrAccess, home: Home) -> Result<(), Trap> {
        let instruction = access.instruction;
        let is_whole_in = |mode| csr::holds_capability(instruction.imm, self.file.target, mode);
        if !self.has_cheri && is_whole_in(Mode::Integer) {
            return Err(Trap::Illegal);
        }
        let is_whole = is_whole_in(self.mode());
        let old = self.read_home(home)?;
        if let Some(address) = access.written_over(old.address()) {
            let takes_whole = is_whole && instruction.opcode == Opcode::Csrrw;
            self.write_home(home, if takes_whole { self.cap(instruction.rs1) } else { old.with_address(address) })?;
        }
        self.set_cap(instruction.rd, if is_whole { old } else { Capability::from_int(old.address()) });
        Ok(())
    }

    /// Reading a thread's identifier takes no permission.
    fn read_home(&mut self, home: Home) -> Result<Capability, Trap> {
        let machine = self.machine.as_ref();
        Ok(match home {
            Home::Ddc => self.ddc(),
            Home::Special(number) => *self.privileged(CapabilityRegister::Pcc)?.special(number),
            Home::UserThreadId => machine.map_or(Capability::NULL, |machine| machine.thread_ids[0]),
            Home::MachineThreadId => {
                machine.filter(|machine| !machine.in_user_mode).ok_or(Trap::Illegal)?.thread_ids[1]
            }
        })
    }

    fn write_home(&mut self, home: Home, value: Capability) -> Result<(), Trap> {
        match home {
            Home::Ddc => self.set_ddc(value),
            Home::Special(number) => {
                // A trap must be able to move it to the handler's address, which a seal forbids too.
                let is_usable = number != csr::MTCC || value.with_address(value.address() & !VECTOR_MODE).is_tagged();
                let value = value.tagged_if(is_usable);
                self.privileged(CapabilityRegister::Pcc)?.set_special(number, value);
            }
            Home::UserThreadId => {
                require_system_access(self.pcc, CapabilityRegister::Pcc)?;
                self.machine.as_mut().ok_or(Trap::Illegal)?.thread_ids[0] = value;
            }
            Home::MachineThreadId => self.privileged(CapabilityRegister::Pcc)?.thread_ids[1] = value,
        }
        Ok(())
    }

    fn access_integer_csr(&mut self, access: CsrAccess) -> Result<(), Trap> {
        let number = access.instruction.imm;
        let user_enable = by_target!(self.target(), USER_ENABLE).unwrap_or(0);
        let machine = self.privileged(CapabilityRegister::Pcc)?;
        let old = match number {
            csr::MENVCFG => u64::from(machine.enables_cheri_for_user) * user_enable,
            csr::MSECCFG => u64::from(machine.enables_cheri) * MACHINE_ENABLE,
            _ => machine.report.detail,
        };
        if let Some(new) = access.written_over(old) {
            match number {
                csr::MENVCFG => machine.enables_cheri_for_user = new & user_enable != 0,
                csr::MSECCFG => machine.enables_cheri = new & MACHINE_ENABLE != 0,
                _ => machine.report.detail = new & FAULT_DETAIL,
            }
        }
        self.follow_cheri_enables();
        self.set_int(access.instruction.rd, old);
        Ok(())
    }

    /// Switches CHERI on or off after a change of privilege or of an enable bit. Code decodes differently without it.
    pub(super) fn follow_cheri_enables(&mut self) {
        let Some(machine) = &self.machine else { return };
        let is_on_for_user = machine.enables_cheri_for_user || by_target!(self.target(), USER_ENABLE).is_none();
        let has_cheri = machine.enables_cheri && (is_on_for_user || !machine.in_user_mode);
        if std::mem::replace(&mut self.has_cheri, has_cheri) != has_cheri {
            self.code.invalidate();
        }
    }
}
