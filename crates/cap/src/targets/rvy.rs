//! Where draft 0.9.9 of the standard extension keeps each field in the metadata word.
//!
//! ```text
//!  63    60 59    53 52         45  44    43   42    28    27   26    0
//! |software|reserved|architectural|mode|global|reserved|sealed| bounds |
//! ```

use super::standard::permissions::allocated_bits;
use super::standard::{GLOBAL, Layout, laid_out_as};
use crate::Perms;

const LAYOUT: Layout =
    Layout { software_shift: 60, perms_shift: 45, integer_mode: 1 << 44, store_local_needs_write: true };
laid_out_as!(LAYOUT);

/// Of the low 24 bits, those that stand for nothing yet read as ones.
#[inline]
pub(crate) const fn perms_as_register(perms: Perms) -> u64 {
    const UNALLOCATED: u64 = ((1 << 24) - 1) & !allocated_bits(Perms::all());
    allocated_bits(perms) | UNALLOCATED
}

/// A sealed capability may be made local.
#[inline]
pub(crate) const fn seal_allows(old: u64, new: u64) -> bool {
    (old ^ new) & !GLOBAL == 0
}

pub(crate) const fn as_loaded(metadata: u64, authority: u64) -> u64 {
    LAYOUT.as_loaded(metadata, authority, 0)
}
