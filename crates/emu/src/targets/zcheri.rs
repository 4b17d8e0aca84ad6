//! The fault causes and rules of draft 0.9.3 of the standard extension.

use std::collections::BTreeSet;

use capsweep_cap::Perms;

pub(crate) use super::standard::{ZERO_NAMES_DDC, access_csr, store_through};
use super::{KnownTarget, standard};
use crate::cpu::Cpu;
use crate::isa::Target;
use crate::trap::Report;
use crate::{CapabilityFault, Cause, Purpose};

struct Zcheri;

impl KnownTarget for Zcheri {
    const TARGET: Target = Target::Zcheri093;
    const LOADS_INTACT: Perms = standard::LOADS_INTACT;
}

pub(crate) fn translate(cpu: &mut Cpu, breakpoints: &BTreeSet<u64>) -> Option<usize> {
    cpu.translate::<Zcheri>(breakpoints)
}

pub(crate) const CHECKS_JUMPS: bool = true;
pub(crate) const UNAUTHORISED_IS_ILLEGAL: bool = false;
pub(crate) const MISALIGNMENT_IS_ACCESS_FAULT: bool = false;
pub(crate) const CHECKS_INTEGRITY: bool = false;
pub(crate) const USER_ENABLE: Option<u64> = Some(1 << 28);
pub(crate) const EXTENSIONS: &[u8] = b"ACDFIMU";

/// These are the ordinary page faults.
pub(crate) const CAPABILITY_LOAD_PAGE_FAULT: u64 = 13;
pub(crate) const CAPABILITY_STORE_PAGE_FAULT: u64 = 15;

pub(crate) fn report(fault: CapabilityFault) -> Report {
    const CHERI_FAULT: u64 = 28;
    const KIND_SHIFT: u32 = 16;
    let (kind, value) = match fault.purpose {
        Purpose::Fetch => (0, 0),
        Purpose::Load | Purpose::Store => (1, fault.address),
        Purpose::Jump => (2, 0),
    };
    let check = match fault.cause {
        Cause::Tag => 0,
        Cause::Seal => 1,
        Cause::Length => 4,
        _ => 2,
    };
    Report { cause: CHERI_FAULT, value, detail: kind << KIND_SHIFT | check }
}
