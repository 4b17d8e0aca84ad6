//! ISAv9's bounds field.
//!
//! ```text
//!          26         25     14  13        0
//! | internal exponent |   top   |  bottom  |
//! ```
//!
//! The top mantissa lacks its two highest bits, which follow from the rest.

use super::{BOUNDS, RESERVED, TYPE};
use crate::Bounds;
use crate::bounds::{EIGHTH, EXPONENT_HALF_BITS, MANTISSA_BITS, SMALL_LENGTH, exponent_for};

const MANTISSA: u64 = (1 << MANTISSA_BITS) - 1;
const STORED_TOP: u64 = SMALL_LENGTH - 1;
const EXPONENT_HALF: u64 = (1 << EXPONENT_HALF_BITS) - 1;
const INTERNAL_EXPONENT: u64 = 1 << 26;
/// The exponent of bounds that cover the whole address space.
const MAX_EXPONENT: u32 = u64::BITS - SMALL_LENGTH.ilog2();
/// From this exponent up, the representable region is the whole address space.
const WHOLE_SPACE_EXPONENT: u32 = u64::BITS - MANTISSA_BITS;
/// The field of the null capability. Memory holds the field XORed with this, so that null is all zeros.
const NULL_FIELD: u64 = with_exponent(0, 0, MAX_EXPONENT);

const fn with_exponent(bottom: u64, top: u64, exponent: u32) -> u64 {
    let bottom = bottom & MANTISSA & !EXPONENT_HALF | exponent as u64 & EXPONENT_HALF;
    let top = top & STORED_TOP & !EXPONENT_HALF | exponent as u64 >> EXPONENT_HALF_BITS;
    INTERNAL_EXPONENT | top << MANTISSA_BITS | bottom
}

/// The field, unpacked.
#[derive(Clone, Copy)]
struct Compressed {
    exponent: u32,
    bottom: u64,
    /// The top mantissa's distance above `bottom`.
    span: u64,
}

#[inline(always)]
const fn is_small(metadata: u64) -> bool {
    (metadata ^ NULL_FIELD) & INTERNAL_EXPONENT == 0
}

impl Compressed {
    #[inline(always)]
    const fn unpack(metadata: u64) -> Self {
        if is_small(metadata) {
            return Self::unpack_small(metadata);
        }
        let field = metadata ^ NULL_FIELD;
        let top = field >> MANTISSA_BITS;
        let exponent = ((top & EXPONENT_HALF) << EXPONENT_HALF_BITS | field & EXPONENT_HALF) as u32;
        let bottom = field & MANTISSA & !EXPONENT_HALF;
        Self {
            exponent: if exponent > MAX_EXPONENT { MAX_EXPONENT } else { exponent },
            bottom,
            span: (top & !EXPONENT_HALF).wrapping_sub(bottom) & STORED_TOP | SMALL_LENGTH,
        }
    }

    /// For a field without an internal exponent.
    #[inline(always)]
    const fn unpack_small(metadata: u64) -> Self {
        let field = (metadata ^ NULL_FIELD) & BOUNDS;
        Self { exponent: 0, bottom: field & MANTISSA, span: (field >> MANTISSA_BITS).wrapping_sub(field) & STORED_TOP }
    }

    /// The mantissa at which the representable region starts: one to two eighths of it below the base.
    #[inline(always)]
    const fn region_start(self) -> u64 {
        (self.bottom & MANTISSA & !(EIGHTH - 1)).wrapping_sub(EIGHTH)
    }

    /// Takes the bits above the mantissa from `address`.
    #[inline(always)]
    const fn base(self, address: u64) -> u64 {
        let region = (address >> self.exponent).wrapping_sub(self.region_start()) & !MANTISSA;
        region.wrapping_add(self.bottom) << self.exponent
    }
}

#[inline(always)]
pub(crate) const fn base(metadata: u64, address: u64) -> u64 {
    // Most objects are small, and this spares them two variable shifts.
    if is_small(metadata) {
        return Compressed::unpack_small(metadata).base(address);
    }
    Compressed::unpack(metadata).base(address)
}

#[inline(always)]
pub(crate) const fn bounds(metadata: u64, address: u64) -> Bounds {
    let field = Compressed::unpack(metadata);
    let base = field.base(address);
    if field.exponent <= WHOLE_SPACE_EXPONENT {
        return Bounds { base, top: base as u128 + (field.span << field.exponent) as u128 };
    }
    let top = ((field.bottom + field.span) as u128) << field.exponent;
    Bounds { base, top: top & Bounds::TOP_MASK }
}

/// Only for well-formed bounds, whose top is not below their base.
#[inline(always)]
pub(crate) const fn saturated_bounds(metadata: u64, address: u64) -> (u64, u64) {
    let field = Compressed::unpack(metadata);
    let base = field.base(address);
    let top = if field.exponent == MAX_EXPONENT { u64::MAX } else { base.saturating_add(field.span << field.exponent) };
    (base, top)
}

#[inline(always)]
pub(crate) const fn plain_small_bounds(metadata: u64, address: u64) -> Option<(u64, u64)> {
    // In memory, the flag for an internal exponent is inverted.
    if metadata & (RESERVED | TYPE | INTERNAL_EXPONENT) != INTERNAL_EXPONENT {
        return None;
    }
    let field = Compressed::unpack_small(metadata);
    Some((field.base(address), field.span))
}

/// The precise check: whether the bounds decode alike at both addresses.
#[inline]
pub(crate) const fn may_move_to(metadata: u64, address: u64, new_address: u64) -> bool {
    let field = Compressed::unpack(metadata);
    field.base(address) == field.base(new_address)
}

/// The approximate check that hardware makes without waiting for the sum. It errs towards refusing.
#[inline]
pub(crate) const fn may_move_by(metadata: u64, address: u64, increment: i64) -> bool {
    let field = Compressed::unpack(metadata);
    if field.exponent >= WHOLE_SPACE_EXPONENT {
        return true;
    }
    let step = (increment >> field.exponent) as u64 & MANTISSA;
    let room = field.region_start().wrapping_sub(address >> field.exponent) & MANTISSA;
    match increment >> (field.exponent + MANTISSA_BITS) {
        0 => step < room.wrapping_sub(1) & MANTISSA,
        -1 => step >= room && room != 0,
        _ => false,
    }
}

/// `metadata` with the smallest representable bounds around `length` bytes at `base`, and whether they are exact.
#[inline(always)]
pub(crate) const fn with_bounds(metadata: u64, base: u64, length: u128) -> (u64, bool) {
    let top = base as u128 + length;
    let (field, exact) = if length < SMALL_LENGTH as u128 {
        ((top as u64 & STORED_TOP) << MANTISSA_BITS | base & MANTISSA, true)
    } else {
        let exponent = exponent_for(base, length);
        let lost = (1 << (exponent + EXPONENT_HALF_BITS)) - 1;
        let field = with_exponent(base >> exponent, ((top + lost) >> exponent) as u64, exponent);
        (field, (base as u128 | top) & lost == 0)
    };
    (metadata & !BOUNDS | (field ^ NULL_FIELD), exact)
}

/// Whether `CBuildCap` takes these bounds: only as `CSetBounds` would have encoded them.
pub(crate) const fn may_be_built(metadata: u64, address: u64) -> bool {
    let Bounds { base, top } = bounds(metadata, address);
    base as u128 <= top && with_bounds(metadata, base, top - base as u128).0 == metadata
}
