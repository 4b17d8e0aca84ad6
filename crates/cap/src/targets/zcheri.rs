//! Where draft 0.9.3 of the standard extension keeps each field in the metadata word.
//!
//! ```text
//!  63    57 56    53   52  51        44   43   42    28    27   26    0
//! |reserved|software|mode|architectural|level|reserved|sealed| bounds |
//! ```

pub(crate) use super::standard::permissions::allocated_bits as perms_as_register;
use super::standard::{GLOBAL, Layout, laid_out_as};

const LAYOUT: Layout =
    Layout { software_shift: 53, perms_shift: 44, integer_mode: 1 << 52, store_local_needs_write: false };
laid_out_as!(LAYOUT);

#[inline(always)]
pub(crate) const fn seal_allows(_old: u64, _new: u64) -> bool {
    false
}

/// Without its permission to elevate levels, an authority loads nothing above its own level.
pub(crate) const fn as_loaded(metadata: u64, authority: u64) -> u64 {
    LAYOUT.as_loaded(metadata, authority, authority & GLOBAL)
}
