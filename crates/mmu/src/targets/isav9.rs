//! The bits that ISAv9 adds to a page-table entry.

use crate::pte::with;
use crate::{Generation, LoadGate};

/// The page's load generation.
const CRG: u64 = 1 << 59;
/// Modifies CR: loads that it would strip trap, and loads that it would allow check the generation.
const CRM: u64 = 1 << 60;
/// A tagged capability has been stored.
const CD: u64 = 1 << 61;
/// Capabilities may be read.
const CR: u64 = 1 << 62;
/// Capabilities may be written.
const CW: u64 = 1 << 63;

/// Two bits that the target leaves to software.
pub(crate) const SPARE: [u64; 2] = [1 << 55, 1 << 56];
pub(crate) const HAS_DIRTY_BIT: bool = true;
pub(crate) const HAS_TRAPPING_PAGES: bool = true;

#[inline]
pub(crate) fn permits_tags(bits: u64) -> bool {
    bits & CW != 0
}

pub(crate) fn permitting_tags(bits: u64) -> u64 {
    bits | CW
}

#[inline]
pub(crate) fn is_capability_dirty(bits: u64) -> bool {
    bits & CD != 0
}

pub(crate) fn with_capability_dirty(bits: u64, dirty: bool) -> u64 {
    with(bits, CD, dirty)
}

#[inline]
pub(crate) fn load_gate(bits: u64) -> LoadGate {
    match (bits & CR != 0, bits & CRM != 0) {
        (true, _) => LoadGate::Generation(Generation::from_bit(bits & CRG != 0)),
        (false, true) => LoadGate::AlwaysTrap,
        (false, false) => LoadGate::Stripped,
    }
}

pub(crate) fn with_load_gate(bits: u64, gate: LoadGate) -> u64 {
    let field = match gate {
        LoadGate::Stripped => 0,
        LoadGate::AlwaysTrap => CRM,
        LoadGate::Generation(generation) => with(CR | CRM, CRG, generation == Generation::from_bit(true)),
    };
    bits & !(CR | CRM | CRG) | field
}
