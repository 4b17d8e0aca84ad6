//! Where ISAv9 keeps each field in the metadata word.
//!
//! ```text
//!         63 62   61 60  59     48  47  46    45    44    39  38    27  26     0
//! ISAv9   | software   | hardware | 0 | 0 | flag |        type       | bounds |
//! version | label | sw | hardware | 0 | 1 | flag |  label  |  type   | bounds |
//! colour  | label | sw | hardware | 1 | l | flag |       label       | bounds |
//! ```
//!
//! Bits 47 and 46 are reserved in ISAv9, where no tagged capability can have them set. A labelled capability therefore
//! describes itself, and code that only moves, narrows or checks capabilities need not know the machine's format.

mod bounds;
mod labels;

pub(crate) use self::bounds::{
    base, bounds, may_be_built, may_move_by, may_move_to, plain_small_bounds, saturated_bounds, with_bounds,
};
pub(crate) use self::labels::{label, label_field, with_label};
use self::labels::{perms_field, type_field};
use crate::{ObjectType, Perms};

const BOUNDS: u64 = (1 << TYPE_SHIFT) - 1;
const TYPE_SHIFT: u32 = 27;
const TYPE_BITS: u32 = 18;
/// It lies in memory inverted, so that it is zero when unsealed.
const TYPE: u64 = ((1 << TYPE_BITS) - 1) << TYPE_SHIFT;
const CAPABILITY_MODE: u64 = 1 << 45;
const RESERVED: u64 = 0b11 << 46;
/// The bits that mark a label.
pub(crate) const LABEL_MARKS: u64 = RESERVED;
const PERMS_SHIFT: u32 = 48;
const PERMS: u64 = u64::MAX << PERMS_SHIFT;
const HARDWARE_PERMS: u64 = (1 << 12) - 1;
/// A register has this many unused bits between the hardware and the software permissions. The field has none.
const PERMS_GAP: u32 = 3;

/// Every permission over the whole address space.
pub(crate) const ROOT: u64 = PERMS;

#[inline(always)]
pub(crate) const fn perms(metadata: u64) -> Perms {
    let field = (metadata & perms_field(metadata)) >> PERMS_SHIFT;
    Perms::from_bits_retain((field & HARDWARE_PERMS | (field & !HARDWARE_PERMS) << PERMS_GAP) as u32)
}

/// Every combination is legal.
#[inline(always)]
pub(crate) const fn legal_perms(metadata: u64) -> Perms {
    perms(metadata)
}

#[inline(always)]
pub(crate) const fn has_integrity(_metadata: u64) -> bool {
    true
}

/// Whether a sealed capability keeps its tag when `and_perms` changes its metadata so.
#[inline(always)]
pub(crate) const fn seal_allows(_old: u64, _new: u64) -> bool {
    false
}

/// The metadata of a tagged capability, once it has been loaded through an authority that may load it.
#[inline(always)]
pub(crate) const fn as_loaded(metadata: u64, _authority: u64) -> u64 {
    metadata
}

#[inline]
pub(crate) const fn and_perms(metadata: u64, kept: Perms) -> u64 {
    let kept = kept.bits() as u64;
    let field = kept & HARDWARE_PERMS | kept >> PERMS_GAP & !HARDWARE_PERMS;
    metadata & (!perms_field(metadata) | field << PERMS_SHIFT)
}

/// [`Perms`] takes its numbering from ISAv9.
#[inline]
pub(crate) const fn perms_as_register(perms: Perms) -> u64 {
    perms.difference(Perms::TRANSITIVE).bits() as u64
}

#[inline]
pub(crate) const fn perms_from_register(register: u64) -> Perms {
    Perms::from_bits_truncate(register as u32).difference(Perms::TRANSITIVE)
}

#[inline]
pub(crate) const fn is_capability_mode(metadata: u64) -> bool {
    metadata & CAPABILITY_MODE != 0
}

#[inline]
pub(crate) const fn with_capability_mode(metadata: u64, enabled: bool) -> u64 {
    if enabled { metadata | CAPABILITY_MODE } else { metadata & !CAPABILITY_MODE }
}

#[inline(always)]
pub(crate) const fn is_sealed(metadata: u64) -> bool {
    metadata & type_field(metadata) != 0
}

#[inline(always)]
pub(crate) const fn is_sentry(metadata: u64) -> bool {
    metadata & type_field(metadata) == !(ObjectType::SENTRY.field() as u64) << TYPE_SHIFT & TYPE
}

/// A label may have narrowed the field. The reserved types are its highest values, whatever its width.
#[inline]
pub(crate) const fn object_type(metadata: u64) -> ObjectType {
    let field = type_field(metadata);
    let below_highest = ((metadata & field) >> TYPE_SHIFT) as u32;
    let highest =
        if below_highest < ObjectType::RESERVED { ObjectType::UNSEALED.field() } else { (field >> TYPE_SHIFT) as u32 };
    ObjectType(highest - below_highest)
}

/// Writes as much of the type as there is room for.
#[inline]
pub(crate) const fn with_type(metadata: u64, object_type: ObjectType) -> u64 {
    let field = type_field(metadata);
    metadata & !field | !(object_type.field() as u64) << TYPE_SHIFT & field
}

/// `CGetType` gives the reserved types as negative numbers.
#[inline]
pub(crate) const fn type_as_register(object_type: ObjectType) -> u64 {
    let field = object_type.field() as u64;
    if object_type.is_reserved() { field.wrapping_sub(1 << TYPE_BITS) } else { field }
}
