//! ISAv9's fault causes, and its rules for capabilities in memory.

use std::collections::BTreeSet;

use capsweep_cap::{Capability, Perms};

use super::KnownTarget;
use crate::cpu::Cpu;
use crate::isa::{Instruction, Target, csr};
use crate::reference::perms_to_store;
use crate::{CapabilityFault, CapabilityRegister, Cause, Trap};

struct IsaV9;

impl KnownTarget for IsaV9 {
    const TARGET: Target = Target::IsaV9;
    const LOADS_INTACT: Perms = Perms::LOAD.union(Perms::LOAD_CAP);
}

pub(crate) fn translate(cpu: &mut Cpu, breakpoints: &BTreeSet<u64>) -> Option<usize> {
    cpu.translate::<IsaV9>(breakpoints)
}

/// What arrives in a register when `value` is loaded through `authority`.
pub(crate) fn load_through(authority: Capability, value: Capability) -> Capability {
    value.tagged_if(authority.permits(Perms::LOAD_CAP))
}

/// The permissions without which storing `value` traps, and what arrives in memory.
pub(crate) fn store_through(_authority: Capability, value: Capability) -> (Perms, Capability) {
    (perms_to_store(value), value)
}

/// Runs a CSR instruction, if its register is one that the target adds or changes.
pub(crate) fn access_csr(cpu: &mut Cpu, instruction: Instruction) -> Option<Result<(), Trap>> {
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

/// What a failed check leaves in `mcause` and `mtval`.
pub(crate) fn report(fault: CapabilityFault) -> (u64, u64) {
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
    (CHERI_EXCEPTION, fault.register.index() << REGISTER_SHIFT | check)
}
