//! Where colours and versions fit into ISAv9's metadata.

use super::{PERMS, RESERVED, TYPE, TYPE_BITS, TYPE_SHIFT};
use crate::Format;

const VERSIONED: u64 = 1 << 46;
const COLOURED: u64 = 1 << 47;

/// The two software permissions that CheriBSD leaves unused, which a label takes over.
const BORROWED_PERMS_SHIFT: u32 = 62;
const BORROWED_PERMS_BITS: u32 = u64::BITS - BORROWED_PERMS_SHIFT;
const BORROWED_PERMS: u64 = u64::MAX << BORROWED_PERMS_SHIFT;

/// A colour's highest bit is the marker of a version, which it has no other use for.
const COLOUR_TOP_BIT: u32 = TYPE_BITS + BORROWED_PERMS_BITS;
const VERSION_BITS_IN_TYPE: u32 = Format::Versioned.label_bits() - BORROWED_PERMS_BITS;
const VERSION_SHIFT: u32 = TYPE_SHIFT + TYPE_BITS - VERSION_BITS_IN_TYPE;
/// What a version leaves of the type field.
const VERSIONED_TYPE: u64 = TYPE & ((1 << VERSION_SHIFT) - 1);

/// The bits of `metadata` that hold its object type.
#[inline]
pub(super) const fn type_field(metadata: u64) -> u64 {
    if metadata & RESERVED == 0 {
        TYPE
    } else if metadata & COLOURED == 0 {
        VERSIONED_TYPE
    } else {
        0
    }
}

/// The bits of `metadata` that hold its permissions.
#[inline]
pub(super) const fn perms_field(metadata: u64) -> u64 {
    if metadata & RESERVED == 0 { PERMS } else { PERMS & !BORROWED_PERMS }
}

/// The bits of `metadata` that hold its label, with the marker.
#[inline]
pub(crate) const fn label_field(metadata: u64) -> u64 {
    RESERVED | (TYPE & !type_field(metadata)) | (PERMS & !perms_field(metadata))
}

#[inline]
pub(crate) const fn label(metadata: u64, format: Format) -> u32 {
    let in_type = metadata & TYPE;
    let in_perms = metadata >> BORROWED_PERMS_SHIFT;
    let label = match format {
        Format::Coloured if metadata & COLOURED != 0 => {
            let top_bit = (metadata & VERSIONED != 0) as u64;
            in_type >> TYPE_SHIFT | in_perms << TYPE_BITS | top_bit << COLOUR_TOP_BIT
        }
        Format::Versioned if metadata & RESERVED == VERSIONED => {
            in_type >> VERSION_SHIFT | in_perms << VERSION_BITS_IN_TYPE
        }
        _ => 0,
    };
    label as u32
}

/// For unsealed metadata, and a label that fits.
#[inline]
pub(crate) const fn with_label(metadata: u64, format: Format, label: u32) -> u64 {
    let label = label as u64;
    let field = match format {
        Format::Coloured if label != 0 => {
            let top_bit = if label >> COLOUR_TOP_BIT != 0 { VERSIONED } else { 0 };
            COLOURED | top_bit | label << TYPE_SHIFT & TYPE | label >> TYPE_BITS << BORROWED_PERMS_SHIFT
        }
        Format::Versioned if label != 0 => {
            VERSIONED | label << VERSION_SHIFT & TYPE | label >> VERSION_BITS_IN_TYPE << BORROWED_PERMS_SHIFT
        }
        _ => 0,
    };
    metadata & !label_field(metadata) & !label_field(field) | field
}
