//! `long double` functions: their special cases, and the way from binary128 to [`Wide`] numbers and back.

use std::f64::consts::FRAC_PI_4;

use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

use super::wide::{self, Outcome, Wide};
use super::{Unary, with_exceptions};

const FRACTION_BITS: i32 = Quad::PRECISION as i32 - 1;
/// Every number with a larger exponent overflows, or with a smaller one underflows, in the same way.
const FAR_EXPONENT: isize = 20_000;

pub(super) fn unary((double, wide): Unary, x: Quad, round: Round) -> StatusAnd<Quad> {
    if x.is_finite_non_zero() { narrow(wide(&widen(x)), round) } else { special(|x, _| double(x), x, x, round) }
}

pub(super) fn atan2(y: Quad, x: Quad, round: Round) -> StatusAnd<Quad> {
    binary(libm::atan2, wide::atan2, y, x, round)
}

pub(super) fn pow(x: Quad, y: Quad, round: Round) -> StatusAnd<Quad> {
    binary(libm::pow, wide::pow, x, y, round)
}

pub(super) fn hypot(x: Quad, y: Quad, round: Round) -> StatusAnd<Quad> {
    match (x.is_zero(), y.is_zero()) {
        (true, _) => Status::OK.and(y.abs()),
        (_, true) => Status::OK.and(x.abs()),
        _ => binary(libm::hypot, wide::hypot, x, y, round),
    }
}

fn binary(
    double: fn(f64, f64) -> f64,
    wide: fn(&Wide, &Wide) -> Outcome,
    x: Quad,
    y: Quad,
    round: Round,
) -> StatusAnd<Quad> {
    if x.is_finite_non_zero() && y.is_finite_non_zero() {
        narrow(wide(&widen(x), &widen(y)), round)
    } else {
        special(double, x, y, round)
    }
}

/// At zero, infinity and NaN, a function has the value that it has for `double`: a small integer, an infinity, a NaN,
/// or a multiple of π/4.
fn special(double: impl Fn(f64, f64) -> f64, x: Quad, y: Quad, round: Round) -> StatusAnd<Quad> {
    let (result, status) = with_exceptions(double, stand_in(x), stand_in(y));
    if result.is_nan() {
        status.and(Quad::NAN)
    } else if result.is_finite() && result.fract() != 0.0 {
        narrow(Ok(wide::pi() * (result / FRAC_PI_4).round() as i32 / 4), round)
    } else {
        status.and(Double::from_bits(result.to_bits().into()).convert(&mut false).value)
    }
}

/// A `double` that is like `x` in all that special cases ask: its class, its sign, its side of 1, and being odd.
fn stand_in(x: Quad) -> f64 {
    let one = Quad::from_u128(1).value;
    let magnitude = match x.abs() {
        x if x.is_nan() => f64::NAN,
        x if x.is_infinite() => f64::INFINITY,
        x if x.is_zero() => 0.0,
        x if x < one => 0.5,
        x if x == one => 1.0,
        x if x.is_integer() && !x.scalbn(-1).is_integer() => 3.0,
        _ => 2.0,
    };
    if x.is_negative() { -magnitude } else { magnitude }
}

fn widen(x: Quad) -> Wide {
    let exponent = x.ilogb() - FRACTION_BITS;
    let significand = x.scalbn(-exponent).to_i128(i128::BITS as usize).value;
    wide::number(significand) << exponent as isize
}

fn narrow(outcome: Outcome, round: Round) -> StatusAnd<Quad> {
    let number = match outcome {
        Ok(pole) if pole.repr().is_infinite() => {
            return Status::DIV_BY_ZERO.and(if pole < Wide::ZERO { -Quad::INFINITY } else { Quad::INFINITY });
        }
        Ok(number) => wide::without_noise(number),
        Err(_) => return Status::INVALID_OP.and(Quad::NAN),
    };
    let (significand, exponent) = number.into_repr().into_parts();
    let text = format!("{significand:#x}p{}", exponent.clamp(-FAR_EXPONENT, FAR_EXPONENT));
    Quad::from_str_r(&text, round).unwrap_or(Status::INVALID_OP.and(Quad::NAN))
}
