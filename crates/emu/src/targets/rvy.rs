//! The fault causes and rules of draft 0.9.9 of the standard extension.

use std::collections::BTreeSet;

use capsweep_cap::Perms;

pub(crate) use super::standard::{ZERO_NAMES_DDC, access_csr, store_through};
use super::{KnownTarget, standard};
use crate::cpu::Cpu;
use crate::isa::Target;
use crate::trap::Report;
use crate::{CapabilityFault, Purpose};

struct Rvy;

impl KnownTarget for Rvy {
    const TARGET: Target = Target::Rvy;
    const LOADS_INTACT: Perms = standard::LOADS_INTACT;
}

pub(crate) fn translate(cpu: &mut Cpu, breakpoints: &BTreeSet<u64>) -> Option<usize> {
    cpu.translate::<Rvy>(breakpoints)
}

pub(crate) const CHECKS_JUMPS: bool = false;
pub(crate) const UNAUTHORISED_IS_ILLEGAL: bool = true;
pub(crate) const MISALIGNMENT_IS_ACCESS_FAULT: bool = true;
pub(crate) const CHECKS_INTEGRITY: bool = true;
pub(crate) const USER_ENABLE: Option<u64> = Some(1 << 9);
pub(crate) const EXTENSIONS: &[u8] = b"ACDFIMUY";

pub(crate) const CAPABILITY_LOAD_PAGE_FAULT: u64 = 35;
pub(crate) const CAPABILITY_STORE_PAGE_FAULT: u64 = 36;

/// Nothing says which check failed.
pub(crate) fn report(fault: CapabilityFault) -> Report {
    let cause = match fault.purpose {
        Purpose::Fetch | Purpose::Jump => 32,
        Purpose::Load => 33,
        Purpose::Store => 34,
    };
    Report { cause, value: fault.address, detail: 0 }
}
