//! Svyrg: the bits that draft 0.9.9 of the standard extension adds to a page-table entry. Hardware sets YD, as with Svadu.

use crate::pte::with;
use crate::{Generation, LoadGate};

/// Capability loads check the generation.
const YR: u64 = 1 << 55;
/// The page's load generation. Without YR it says whether loads keep their tags, and is never set here.
const YRG: u64 = 1 << 56;
/// Capabilities may be written.
const YW: u64 = 1 << 57;
/// A tagged capability has been stored.
const YD: u64 = 1 << 58;

pub(crate) const SPARE: [u64; 2] = [1 << 59, 1 << 60];
pub(crate) const HAS_DIRTY_BIT: bool = true;
pub(crate) const HAS_TRAPPING_PAGES: bool = false;

#[inline]
pub(crate) fn permits_tags(bits: u64) -> bool {
    bits & YW != 0
}

pub(crate) fn permitting_tags(bits: u64) -> u64 {
    bits | YW
}

#[inline]
pub(crate) fn is_capability_dirty(bits: u64) -> bool {
    bits & YD != 0
}

pub(crate) fn with_capability_dirty(bits: u64, dirty: bool) -> u64 {
    with(bits, YD, dirty)
}

#[inline]
pub(crate) fn load_gate(bits: u64) -> LoadGate {
    if bits & YR == 0 { LoadGate::Stripped } else { LoadGate::Generation(Generation::from_bit(bits & YRG != 0)) }
}

pub(crate) fn with_load_gate(bits: u64, gate: LoadGate) -> u64 {
    match gate {
        LoadGate::Generation(generation) => with(bits | YR, YRG, generation == Generation::from_bit(true)),
        _ => bits & !(YR | YRG),
    }
}
