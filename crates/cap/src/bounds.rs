//! Bounds, and the rounding of CHERI Concentrate, which is the same on every target.
//!
//! Bounds are stored as two mantissas and an exponent, relative to the address. A short length needs no exponent. A
//! longer one keeps it in the low bits of the mantissas, and so loses their precision.

pub(crate) const MANTISSA_BITS: u32 = 14;
/// The bits of each mantissa that hold half of the exponent, when there is one.
pub(crate) const EXPONENT_HALF_BITS: u32 = 3;
/// Shorter lengths need no exponent, and are exact at any base.
pub(crate) const SMALL_LENGTH: u64 = 1 << (MANTISSA_BITS - 2);
/// An eighth of the addresses that the mantissas can tell apart, in units of two to the exponent.
pub(crate) const EIGHTH: u64 = 1 << (MANTISSA_BITS - 3);

/// Any capability may move to within this many bytes of its bounds, and pass both representability checks.
///
/// The representable region reaches at least an eighth of its size below the base, and further above the top. The fast
/// check refuses the region's very edges, so this stays one step of rounding inside them.
pub const REPRESENTABLE_MARGIN: u64 = EIGHTH - (1 << EXPONENT_HALF_BITS);

/// The addresses that a capability may reach: `base..top`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    /// The first address.
    pub base: u64,
    /// One past the last address. It has 65 bits.
    pub top: u128,
}

impl Bounds {
    pub(crate) const TOP_MASK: u128 = (1 << 65) - 1;

    /// Whether the `length` bytes at `address` are all inside.
    #[inline]
    pub const fn covers(self, address: u64, length: u64) -> bool {
        address >= self.base && address as u128 + length as u128 <= self.top
    }

    /// Whether `other` lies inside.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        other.base >= self.base && other.top <= self.top
    }
}

/// The exponent for a length that is not small: one more than the length needs if rounding outwards overflows.
pub(crate) const fn exponent_for(base: u64, length: u128) -> u32 {
    const LENGTH_BITS: u32 = MANTISSA_BITS - 1;
    let exponent = u128::BITS - (length >> LENGTH_BITS).leading_zeros();
    let shift = exponent + EXPONENT_HALF_BITS;
    let rounded_top = (base as u128 + length + (1 << shift) - 1) >> shift;
    let rounded_length = rounded_top - (base as u128 >> shift);
    let overflow = rounded_length >> (LENGTH_BITS - EXPONENT_HALF_BITS) & 1;
    exponent + overflow as u32
}

/// `CRAM`: the mask that aligns a base so that `representable_length(length)` bytes there have exact bounds.
#[inline]
pub const fn alignment_mask(length: u64) -> u64 {
    if length < SMALL_LENGTH { u64::MAX } else { u64::MAX << (exponent_for(0, length as u128) + EXPONENT_HALF_BITS) }
}

/// `CRRL`: the smallest length with exact bounds that is at least `length`. It wraps to 0 when that is 2^64.
#[inline]
pub const fn representable_length(length: u64) -> u64 {
    let mask = alignment_mask(length);
    length.wrapping_add(!mask) & mask
}
