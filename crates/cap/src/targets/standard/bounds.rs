//! The standard extension's bounds field.
//!
//! ```text
//!         26        25     14  13        0
//! | zero exponent |   top   |  bottom  |
//! ```
//!
//! It differs from ISAv9's in three ways. The exponent is stored as its distance below the largest, so null needs no
//! mask. The representable region starts a quarter of its size below the base. Some patterns are malformed.

use super::SEALED;
use crate::Bounds;
use crate::bounds::{EXPONENT_HALF_BITS, MANTISSA_BITS, SMALL_LENGTH, exponent_for};

const MANTISSA: u64 = (1 << MANTISSA_BITS) - 1;
const STORED_TOP: u64 = SMALL_LENGTH - 1;
const QUARTER: u64 = 1 << (MANTISSA_BITS - 2);
const EXPONENT_HALF: u64 = (1 << EXPONENT_HALF_BITS) - 1;
const ZERO_EXPONENT: u64 = 1 << 26;
pub(super) const BOUNDS: u64 = (ZERO_EXPONENT << 1) - 1;
/// The exponent of bounds that cover the whole address space.
const MAX_EXPONENT: u32 = u64::BITS - SMALL_LENGTH.ilog2();

/// The field, unpacked.
#[derive(Clone, Copy)]
struct Compressed {
    exponent: u32,
    bottom: u64,
    /// The top mantissa's distance above `bottom`.
    span: u64,
}

impl Compressed {
    /// `None` if it is malformed.
    #[inline(always)]
    const fn unpack(metadata: u64) -> Option<Self> {
        if metadata & ZERO_EXPONENT != 0 {
            return Some(Self::unpack_small(metadata));
        }
        let top = metadata >> MANTISSA_BITS;
        let below_max = ((top & EXPONENT_HALF) << EXPONENT_HALF_BITS | metadata & EXPONENT_HALF) as u32;
        let Some(exponent) = MAX_EXPONENT.checked_sub(below_max) else { return None };
        let bottom = metadata & MANTISSA & !EXPONENT_HALF;
        let is_malformed = match below_max {
            0 => bottom != 0,
            1 => bottom >> (MANTISSA_BITS - 1) != 0,
            _ => false,
        };
        let span = (top & !EXPONENT_HALF).wrapping_sub(bottom) & STORED_TOP | SMALL_LENGTH;
        if is_malformed { None } else { Some(Self { exponent, bottom, span }) }
    }

    #[inline(always)]
    const fn unpack_small(metadata: u64) -> Self {
        let span = (metadata >> MANTISSA_BITS).wrapping_sub(metadata) & STORED_TOP;
        Self { exponent: 0, bottom: metadata & MANTISSA, span }
    }

    /// Takes the bits above the mantissa from `address`.
    #[inline(always)]
    const fn base(self, address: u64) -> u64 {
        let region = (address >> self.exponent).wrapping_sub(self.bottom).wrapping_add(QUARTER) & !MANTISSA;
        region.wrapping_add(self.bottom) << self.exponent
    }
}

#[inline]
pub(super) const fn is_malformed(metadata: u64) -> bool {
    Compressed::unpack(metadata).is_none()
}

#[inline(always)]
pub(crate) const fn base(metadata: u64, address: u64) -> u64 {
    // Most objects are small, and this spares them two variable shifts.
    if metadata & ZERO_EXPONENT != 0 {
        return Compressed::unpack_small(metadata).base(address);
    }
    let Some(field) = Compressed::unpack(metadata) else { return 0 };
    field.base(address)
}

#[inline(always)]
pub(crate) const fn bounds(metadata: u64, address: u64) -> Bounds {
    let Some(field) = Compressed::unpack(metadata) else { return Bounds { base: 0, top: 0 } };
    let base = field.base(address);
    Bounds { base, top: base as u128 + ((field.span as u128) << field.exponent) }
}

#[inline(always)]
pub(crate) const fn saturated_bounds(metadata: u64, address: u64) -> (u64, u64) {
    let Some(field) = Compressed::unpack(metadata) else { return (0, 0) };
    let base = field.base(address);
    let top = if field.exponent == MAX_EXPONENT { u64::MAX } else { base.saturating_add(field.span << field.exponent) };
    (base, top)
}

#[inline(always)]
pub(crate) const fn plain_small_bounds(metadata: u64, address: u64) -> Option<(u64, u64)> {
    if metadata & (SEALED | ZERO_EXPONENT) != ZERO_EXPONENT {
        return None;
    }
    let field = Compressed::unpack_small(metadata);
    Some((field.base(address), field.span))
}

/// Whether the bounds decode alike at both addresses.
#[inline]
pub(crate) const fn may_move_to(metadata: u64, address: u64, new_address: u64) -> bool {
    let Some(field) = Compressed::unpack(metadata) else { return false };
    field.base(address) == field.base(new_address)
}

/// There is no approximate check.
#[inline]
pub(crate) const fn may_move_by(metadata: u64, address: u64, increment: i64) -> bool {
    may_move_to(metadata, address, address.wrapping_add_signed(increment))
}

/// Any bounds that are not malformed may be built.
pub(crate) const fn may_be_built(metadata: u64, _address: u64) -> bool {
    !is_malformed(metadata)
}

/// `metadata` with the smallest representable bounds around `length` bytes at `base`, and whether they are exact.
#[inline(always)]
pub(crate) const fn with_bounds(metadata: u64, base: u64, length: u128) -> (u64, bool) {
    let top = base as u128 + length;
    let (field, exact) = if length < SMALL_LENGTH as u128 {
        (ZERO_EXPONENT | (top as u64 & STORED_TOP) << MANTISSA_BITS | base & MANTISSA, true)
    } else {
        let exponent = exponent_for(base, length);
        let below_max = (MAX_EXPONENT - exponent) as u64;
        let lost = (1 << (exponent + EXPONENT_HALF_BITS)) - 1;
        let bottom = base >> exponent & MANTISSA & !EXPONENT_HALF | below_max & EXPONENT_HALF;
        let stored_top = ((top + lost) >> exponent) as u64 & STORED_TOP & !EXPONENT_HALF;
        let field = (stored_top | below_max >> EXPONENT_HALF_BITS) << MANTISSA_BITS | bottom;
        (field, (base as u128 | top) & lost == 0)
    };
    (metadata & !BOUNDS | field, exact)
}
