//! The host's floating point, where its result and the flags are known to be RISC-V's.
//!
//! The host rounds to nearest and its flags cannot be read. So a result stands only if it is far from every exception
//! but inexactness, and that is either accrued already or ruled out.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Flags, Layout, Rounding, rearrange};
use crate::isa::action::{Fpu, Integer, Precision};

trait Host:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const LAYOUT: Layout;
    fn from_raw(bits: u64) -> Self;
    fn raw(self) -> u64;
    fn from_double(value: f64) -> Self;
    fn to_double(self) -> f64;
    fn fused(self, factor: Self, addend: Self) -> Self;
    fn root(self) -> Self;

    #[inline(always)]
    fn is_zero(self) -> bool {
        self.raw() & !Self::LAYOUT.sign() == 0
    }

    /// Finite, and too large to have been tiny before rounding.
    #[inline(always)]
    fn is_ordinary(self) -> bool {
        (Self::LAYOUT.min_normal() + 1..Self::LAYOUT.infinity()).contains(&(self.raw() & !Self::LAYOUT.sign()))
    }

    /// Whether the significands are short enough for their product to fit in one.
    #[inline(always)]
    fn multiplies_exactly(self, other: Self) -> bool {
        let zeros = |value: Self| (value.raw() | Self::LAYOUT.min_normal()).trailing_zeros();
        zeros(self) + zeros(other) > Self::LAYOUT.fraction_bits
    }

    /// Subtracting the larger term from a sum is exact, so it reveals any error.
    #[inline(always)]
    fn adds_exactly(self, other: Self) -> bool {
        let sum = self + other;
        sum - self == other && sum - other == self
    }
}

macro_rules! host {
    ($float:ty, $precision:expr) => {
        impl Host for $float {
            const LAYOUT: Layout = Layout::of($precision);
            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }
            #[inline(always)]
            fn raw(self) -> u64 {
                self.to_bits().into()
            }
            #[inline(always)]
            fn from_double(value: f64) -> Self {
                value as _
            }
            #[inline(always)]
            fn to_double(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }
        }
    };
}
host!(f32, Precision::Single);
host!(f64, Precision::Double);

/// As [`apply`](super::apply), or `None` if the host cannot be trusted with it. `field` is the instruction's rounding
/// mode, which is not reserved.
#[inline(always)]
pub(crate) fn on_host(
    operation: Fpu,
    precision: Precision,
    field: u8,
    fcsr: &mut u8,
    sources: [u64; 3],
) -> Option<u64> {
    let result = match precision {
        Precision::Single => attempt::<f32, f64>(operation, field, fcsr, sources),
        Precision::Double => attempt::<f64, f32>(operation, field, fcsr, sources),
    }?;
    Some(if operation.writes_integer() { result } else { result | Layout::of(precision).padding() })
}

#[inline(always)]
fn attempt<F: Host, Other: Host>(operation: Fpu, field: u8, fcsr: &mut u8, sources: [u64; 3]) -> Option<u64> {
    let layout = F::LAYOUT;
    let bits = [layout.unbox(sources[0]), layout.unbox(sources[1]), layout.unbox(sources[2])];
    let a = F::from_raw(bits[0]);
    let b = F::from_raw(bits[1]);
    let c = F::from_raw(bits[2]);
    let mode = if field == Rounding::DYNAMIC { *fcsr >> Rounding::SHIFT } else { field };
    let nearest = mode == Rounding::NearestEven as u8;
    let inexact_already = *fcsr & Flags::INEXACT.bits() != 0;
    let (result, stands) = match operation {
        Fpu::Add | Fpu::Sub => {
            let b = if operation == Fpu::Sub { -b } else { b };
            let sum = a + b;
            (sum, (sum.is_ordinary() || sum.is_zero()) && (inexact_already || a.adds_exactly(b)))
        }
        Fpu::Mul => {
            let product = a * b;
            let rounded = product.is_ordinary() && (inexact_already || a.multiplies_exactly(b));
            (product, rounded || product.is_zero() && (a.is_zero() || b.is_zero()))
        }
        Fpu::Div => {
            let quotient = a / b;
            let exact = || a.is_ordinary() && quotient.multiplies_exactly(b) && quotient * b == a;
            (quotient, quotient.is_ordinary() && (inexact_already || exact()) || a.is_zero() && b.is_ordinary())
        }
        Fpu::Sqrt => (a.root(), a.root().is_ordinary() && inexact_already),
        Fpu::MulAdd | Fpu::MulSub | Fpu::NegMulSub | Fpu::NegMulAdd => {
            let a = if matches!(operation, Fpu::NegMulSub | Fpu::NegMulAdd) { -a } else { a };
            let c = if matches!(operation, Fpu::MulSub | Fpu::NegMulAdd) { -c } else { c };
            let sum = a.fused(b, c);
            let exact = || (a * b).is_ordinary() && a.multiplies_exactly(b) && (a * b).adds_exactly(c);
            let adds_nothing = (a.is_zero() || b.is_zero()) && sum == c;
            (sum, sum.is_ordinary() && (inexact_already || exact()) || adds_nothing)
        }
        Fpu::FromInt(integer) => {
            let value = i64::try_from(integer.read(sources[0])).ok()?;
            (F::from_double(value as f64), value.unsigned_abs() <= 2 * layout.min_normal())
        }
        Fpu::Convert => {
            let value = Other::from_raw(Other::LAYOUT.unbox(sources[0])).to_double();
            let converted = F::from_double(value);
            (converted, converted.to_double() == value || converted.is_ordinary() && inexact_already)
        }
        Fpu::ToInt(integer) => return truncate(a.to_double(), integer, fcsr, mode),
        Fpu::Eq => return a.partial_cmp(&b).map(|order| order.is_eq().into()),
        Fpu::Lt => return a.partial_cmp(&b).map(|order| order.is_lt().into()),
        Fpu::Le => return a.partial_cmp(&b).map(|order| order.is_le().into()),
        Fpu::Min => return (a < b).then_some(bits[0]).or((b < a).then_some(bits[1])),
        Fpu::Max => return (a > b).then_some(bits[0]).or((b > a).then_some(bits[1])),
        _ => return rearrange(operation, layout, sources),
    };
    (nearest && stands).then_some(result.raw())
}

/// Converts to an integer if the mode is towards zero, or if no rounding is needed.
#[inline(always)]
fn truncate(value: f64, integer: Integer, fcsr: &mut u8, mode: u8) -> Option<u64> {
    let whole = value as i64;
    let (min, max) = integer.limits();
    let exact = whole as f64 == value;
    let rounds = mode == Rounding::TowardZero as u8 || exact && mode <= Rounding::NearestAway as u8;
    (rounds && value.abs() < (1u64 << 62) as f64 && (min..=max).contains(&whole.into())).then(|| {
        *fcsr |= if exact { 0 } else { Flags::INEXACT.bits() };
        integer.write(whole.into())
    })
}
