//! ISAv9's fault causes, and its rules for capabilities in memory.

use std::collections::BTreeSet;

use capsweep_cap::{Capability, Perms};

use super::KnownTarget;
use crate::cpu::Cpu;
use crate::isa::{Target, csr};
use crate::reference::{CsrAccess, perms_to_store};
use crate::trap::Report;
use crate::{CapabilityFault, CapabilityRegister, Cause, Trap};

struct IsaV9;

impl KnownTarget for IsaV9 {
    const TARGET: Target = Target::IsaV9;
    const LOADS_INTACT: Perms = Perms::LOAD.union(Perms::LOAD_CAP);
}

pub(crate) fn translate(cpu: &mut Cpu, breakpoints: &BTreeSet<u64>) -> Option<usize> {
    cpu.translate::<IsaV9>(breakpoints)
}

/// Whether a jump is checked before it is taken. Otherwise the fetch at its destination fails.
pub(crate) const CHECKS_JUMPS: bool = true;
/// Whether `c0` stands for DDC where an instruction takes an authority.
pub(crate) const ZERO_NAMES_DDC: bool = true;
/// Whether a privileged instruction is illegal under a PCC that may not reach system registers, and not a CHERI fault.
pub(crate) const UNAUTHORISED_IS_ILLEGAL: bool = false;
/// Whether a misaligned capability access or atomic operation is reported as an access fault.
pub(crate) const MISALIGNMENT_IS_ACCESS_FAULT: bool = false;
/// Whether instructions take a capability without integrity to have no bounds, architectural permissions or mode.
pub(crate) const CHECKS_INTEGRITY: bool = false;
/// The bit of `menvcfg` that switches CHERI on in user mode. Without one it is always on.
pub(crate) const USER_ENABLE: Option<u64> = None;
/// The letters of `misa`.
pub(crate) const EXTENSIONS: &[u8] = b"ACDFIMUX";

/// The permissions without which storing `value` traps, and what arrives in memory.
pub(crate) fn store_through(_authority: Capability, value: Capability) -> (Perms, Capability) {
    (perms_to_store(value), value)
}

/// Runs a CSR instruction, if its register is one that the target adds or changes.
pub(crate) fn access_csr(cpu: &mut Cpu, access: CsrAccess) -> Option<Result<(), Trap>> {
    let instruction = access.instruction;
    const ENABLED: u64 = 1;
    const TRACKS_DIRTY: u64 = 1 << 1;
    const CLEARS_TAGS: u64 = 1 << 31;
    (instruction.imm == csr::MCCSR).then(|| {
        cpu.privileged(CapabilityRegister::Pcc)?;
        cpu.set_int(instruction.rd, ENABLED | TRACKS_DIRTY | CLEARS_TAGS);
        Ok(())
    })
}

/// The exception codes of a tagged load, and of a tagged store, that a page forbids.
pub(crate) const CAPABILITY_LOAD_PAGE_FAULT: u64 = 0x1a;
pub(crate) const CAPABILITY_STORE_PAGE_FAULT: u64 = 0x1b;

pub(crate) fn report(fault: CapabilityFault) -> Report {
    const CHERI_EXCEPTION: u64 = 0x1c;
    const REGISTER_SHIFT: u32 = 5;
    let check = match fault.cause {
        Cause::Length => 0x01,
        Cause::Tag => 0x02,
        Cause::Seal => 0x03,
        Cause::Type => 0x04,
        Cause::Execute => 0x11,
        Cause::Load => 0x12,
        Cause::Store => 0x13,
        Cause::LoadCapability => 0x14,
        Cause::StoreCapability => 0x15,
        Cause::StoreLocal => 0x16,
        Cause::SystemRegisters => 0x18,
        Cause::Invoke => 0x19,
    };
    Report { cause: CHERI_EXCEPTION, value: fault.register.index() << REGISTER_SHIFT | check, detail: 0 }
}
