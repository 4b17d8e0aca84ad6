//! Zcheripte: the bits that draft 0.9.3 of the standard extension adds to a page-table entry.
//!
//! | CW | CRG | A tagged load | A tagged store |
//! |---|---|---|---|
//! | 0 | 0 | Loses its tag | Faults |
//! | 0 | 1 | Loses its tag | Faults, as with Svade, and the OS sets CW. The page is clean |
//! | 1 | The generation | Faults in the other generation | Succeeds |
//!
//! So CW serves as a dirty bit, but not as one that can be cleared while the page holds a capability.

use crate::pte::with;
use crate::{Generation, LoadGate};

const CRG: u64 = 1 << 59;
const CW: u64 = 1 << 60;

pub(crate) const SPARE: [u64; 2] = [1 << 55, 1 << 56];
pub(crate) const HAS_DIRTY_BIT: bool = false;
pub(crate) const HAS_TRAPPING_PAGES: bool = false;

#[inline]
pub(crate) fn permits_tags(bits: u64) -> bool {
    bits & (CW | CRG) != 0
}

pub(crate) fn permitting_tags(bits: u64) -> u64 {
    bits | CRG
}

#[inline]
pub(crate) fn is_capability_dirty(bits: u64) -> bool {
    bits & CW != 0
}

/// For a page that permits tags.
pub(crate) fn with_capability_dirty(bits: u64, dirty: bool) -> u64 {
    if dirty { bits | CW } else { bits & !CW | CRG }
}

#[inline]
pub(crate) fn load_gate(bits: u64) -> LoadGate {
    if bits & CW == 0 { LoadGate::Stripped } else { LoadGate::Generation(Generation::from_bit(bits & CRG != 0)) }
}

/// A clean page has no generation.
pub(crate) fn with_load_gate(bits: u64, gate: LoadGate) -> u64 {
    match gate {
        _ if bits & CW == 0 => bits,
        LoadGate::Generation(generation) => with(bits, CRG, generation == Generation::from_bit(true)),
        _ => bits & !(CW | CRG),
    }
}
