//! IEEE 754 arithmetic in integers, with RISC-V's choices: canonical NaNs, and tininess detected after rounding.

use std::cmp::Ordering;

use super::{Flags, Layout, Rounding};

/// Where a significand's leading one is put for arithmetic. It leaves room above for a carry and for rounding.
const TOP: u32 = u128::BITS - 3;
/// A divisor is put half as high, so that the quotient has more bits than a double needs.
const DIVISOR_TOP: u32 = TOP.div_ceil(2);

/// The nonzero value `significand * 2^exponent`, without its sign.
#[derive(Clone, Copy)]
struct Magnitude {
    significand: u128,
    exponent: i32,
}

impl Magnitude {
    /// The same value with its leading one at bit `top`, which must not be below where it is.
    fn normalised(self, top: u32) -> Self {
        let shift = top - self.significand.ilog2();
        Self { significand: self.significand << shift, exponent: self.exponent - shift.cast_signed() }
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Zero,
    Finite(Magnitude),
    Infinite,
    Nan,
}

/// A value that has not been rounded. Where it is inexact, the lowest bit of its significand is sticky.
#[derive(Clone, Copy)]
pub(super) struct Real {
    negative: bool,
    kind: Kind,
}

impl Real {
    const NAN: Self = Self { negative: false, kind: Kind::Nan };

    fn finite(negative: bool, significand: u128, exponent: i32) -> Self {
        let kind = if significand == 0 { Kind::Zero } else { Kind::Finite(Magnitude { significand, exponent }) };
        Self { negative, kind }
    }

    pub(super) fn from_integer(value: i128) -> Self {
        Self::finite(value < 0, value.unsigned_abs(), 0)
    }

    pub(super) fn negated(self) -> Self {
        Self { negative: !self.negative, ..self }
    }
}

/// One operation's rounding mode, and the exceptions that it has raised.
pub(super) struct Arithmetic {
    pub(super) rounding: Rounding,
    pub(super) raised: Flags,
}

impl Arithmetic {
    /// Reads an operand. A signalling NaN is invalid.
    pub(super) fn unpack(&mut self, layout: Layout, bits: u64) -> Real {
        let negative = bits & layout.sign() != 0;
        let field = (bits & layout.infinity()) >> layout.fraction_bits;
        let fraction = bits & (layout.min_normal() - 1);
        if layout.is_signalling(bits) {
            self.invalid()
        } else if layout.is_nan(bits) {
            Real::NAN
        } else if bits & !layout.sign() == layout.infinity() {
            Real { negative, kind: Kind::Infinite }
        } else if field == 0 {
            Real::finite(negative, fraction.into(), layout.min_exponent())
        } else {
            Real::finite(negative, (fraction | layout.min_normal()).into(), layout.min_exponent() + field as i32 - 1)
        }
    }

    fn invalid(&mut self) -> Real {
        self.raised |= Flags::INVALID;
        Real::NAN
    }

    pub(super) fn add(&mut self, a: Real, b: Real) -> Real {
        let cancelled = Real { negative: self.rounding == Rounding::Down, kind: Kind::Zero };
        let opposed = a.negative != b.negative;
        match (a.kind, b.kind) {
            (Kind::Nan, _) | (_, Kind::Nan) => Real::NAN,
            (Kind::Infinite, Kind::Infinite) if opposed => self.invalid(),
            (Kind::Zero, Kind::Zero) if opposed => cancelled,
            (Kind::Infinite, _) | (_, Kind::Zero) => a,
            (_, Kind::Infinite) | (Kind::Zero, _) => b,
            (Kind::Finite(x), Kind::Finite(y)) => {
                // Even a product leaves 20 zero bits below, so a shift that loses bits rules out deep cancellation.
                let x = x.normalised(TOP);
                let y = y.normalised(TOP);
                let (negative, large, small) = match (x.exponent, x.significand).cmp(&(y.exponent, y.significand)) {
                    Ordering::Equal if opposed => return cancelled,
                    Ordering::Less => (b.negative, y, x),
                    _ => (a.negative, x, y),
                };
                let aligned = shift_sticky(small.significand, large.exponent.abs_diff(small.exponent));
                let sum = if opposed { large.significand - aligned } else { large.significand + aligned };
                Real::finite(negative, sum, large.exponent)
            }
        }
    }

    /// The exact product.
    pub(super) fn multiply(&mut self, a: Real, b: Real) -> Real {
        let negative = a.negative != b.negative;
        match (a.kind, b.kind) {
            (Kind::Nan, _) | (_, Kind::Nan) => Real::NAN,
            (Kind::Infinite, Kind::Zero) | (Kind::Zero, Kind::Infinite) => self.invalid(),
            (Kind::Finite(x), Kind::Finite(y)) => {
                Real::finite(negative, x.significand * y.significand, x.exponent + y.exponent)
            }
            (Kind::Finite(_), kind) | (kind, _) => Real { negative, kind },
        }
    }

    pub(super) fn divide(&mut self, a: Real, b: Real) -> Real {
        let negative = a.negative != b.negative;
        match (a.kind, b.kind) {
            (Kind::Nan, _) | (_, Kind::Nan) => Real::NAN,
            (Kind::Infinite, Kind::Infinite) | (Kind::Zero, Kind::Zero) => self.invalid(),
            (Kind::Infinite, _) => Real { negative, kind: Kind::Infinite },
            (Kind::Zero, _) | (_, Kind::Infinite) => Real { negative, kind: Kind::Zero },
            (Kind::Finite(_), Kind::Zero) => {
                self.raised |= Flags::DIVIDE_BY_ZERO;
                Real { negative, kind: Kind::Infinite }
            }
            (Kind::Finite(x), Kind::Finite(y)) => {
                let x = x.normalised(TOP);
                let y = y.normalised(DIVISOR_TOP);
                let quotient = x.significand / y.significand;
                let sticky = u128::from(quotient * y.significand != x.significand);
                Real::finite(negative, quotient | sticky, x.exponent - y.exponent)
            }
        }
    }

    pub(super) fn square_root(&mut self, a: Real) -> Real {
        match a.kind {
            Kind::Finite(_) | Kind::Infinite if a.negative => self.invalid(),
            Kind::Finite(x) => {
                let x = x.normalised(TOP - 1);
                let x = if x.exponent % 2 == 0 { x } else { x.normalised(TOP) };
                let root = x.significand.isqrt();
                Real::finite(false, root | u128::from(root * root != x.significand), x.exponent / 2)
            }
            _ => a,
        }
    }

    /// Rounds to a format.
    pub(super) fn pack(&mut self, layout: Layout, value: Real) -> u64 {
        let sign = if value.negative { layout.sign() } else { 0 };
        match value.kind {
            Kind::Nan => layout.canonical_nan(),
            Kind::Infinite => sign | layout.infinity(),
            Kind::Zero => sign,
            Kind::Finite(magnitude) => sign | self.pack_finite(layout, value.negative, magnitude),
        }
    }

    fn pack_finite(&mut self, layout: Layout, negative: bool, x: Magnitude) -> u64 {
        let natural = x.exponent + x.significand.ilog2().cast_signed() - layout.fraction_bits.cast_signed();
        let exponent = natural.max(layout.min_exponent());
        let (significand, inexact) = self.round(negative, x, exponent);
        // The leading one, or a carry out of the fraction, adds to the exponent field.
        let bits = (u128::from(exponent.abs_diff(layout.min_exponent())) << layout.fraction_bits) + significand;
        if bits >= layout.infinity().into() {
            self.raised |= Flags::OVERFLOW | Flags::INEXACT;
            return layout.infinity() - u64::from(!self.rounding.rounds_away(negative, Ordering::Greater, false));
        }
        if inexact {
            self.raised |= Flags::INEXACT;
            let carry = || (self.round(negative, x, natural).0 >> (layout.fraction_bits + 1)) as i32;
            if natural < exponent && natural + carry() < exponent {
                self.raised |= Flags::UNDERFLOW;
            }
        }
        bits as u64
    }

    /// Rounds to an integer in `min..=max`, saturating.
    pub(super) fn round_to_integer(&mut self, value: Real, min: i128, max: i128) -> i128 {
        let (magnitude, inexact) = match value.kind {
            Kind::Zero => return 0,
            Kind::Finite(x) if x.exponent <= u64::BITS.cast_signed() => self.round(value.negative, x, 0),
            _ => (i128::MAX.cast_unsigned(), false),
        };
        let rounded = if value.negative { -magnitude.cast_signed() } else { magnitude.cast_signed() };
        if !(min..=max).contains(&rounded) {
            self.raised |= Flags::INVALID;
        } else if inexact {
            self.raised |= Flags::INEXACT;
        }
        rounded.clamp(min, max)
    }

    /// `x` as a multiple of `2^exponent`, and whether that is inexact.
    fn round(&self, negative: bool, x: Magnitude, exponent: i32) -> (u128, bool) {
        let shift = exponent.abs_diff(x.exponent);
        if exponent <= x.exponent {
            return (x.significand << shift, false);
        }
        // Two more bits are kept: a half, and a sticky one for all below it.
        let guarded = if shift == 1 { x.significand << 1 } else { shift_sticky(x.significand, shift - 2) };
        let kept = guarded >> 2;
        let lost = guarded & 0b11;
        let away = lost != 0 && self.rounding.rounds_away(negative, lost.cmp(&0b10), kept & 1 == 1);
        (kept + u128::from(away), lost != 0)
    }
}

/// Shifts right, and sets the lowest bit if any one was shifted out.
fn shift_sticky(value: u128, shift: u32) -> u128 {
    value.unbounded_shr(shift) | u128::from(value != 0 && value.trailing_zeros() < shift)
}
