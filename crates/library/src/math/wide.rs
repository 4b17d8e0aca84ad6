//! The functions of `<math.h>` on numbers so wide that rounding a result to binary128 is the only error that shows.
//!
//! Arguments are finite and not zero. A pole gives an infinity. `dashu-float` lacks only `erf` and the gamma function.

use dashu_float::ops::Abs;
use dashu_float::round::mode::HalfEven;
use dashu_float::{Context, FBig, FpError};

pub(super) type Wide = FBig<HalfEven>;
pub(super) type Outcome = Result<Wide, FpError>;

/// Cancellation near a zero of `lgamma` may take 113 bits of these, and the result needs 113 more.
const PRECISION: usize = 288;
/// Enough to tell an inexact square root from the nearest binary128 number, which takes twice its 113 bits.
const TRUSTED_BITS: usize = 240;
const CONTEXT: Context<HalfEven> = Context::new(PRECISION);

/// An exponential of anything larger is far outside the range of binary128.
const LARGEST_POWER: i128 = 1 << 15;
/// So is `erfc` of anything larger.
const LARGEST_ERF_ARGUMENT: i128 = 128;
/// From here on `erfc` is too small to be had by subtraction, and its continued fraction converges quickly.
const ERF_TAIL: i128 = 8;
const ERF_TAIL_DEPTH: i128 = 128;
/// From here on Stirling's series is exact enough with the terms below, and `tgamma` overflows.
const STIRLING_FROM: i128 = 2048;
/// The fractions B(2k) / (2k (2k - 1)), where B(n) is a Bernoulli number.
const STIRLING_TERMS: [(i128, i128); 6] = [(1, 12), (-1, 360), (1, 1260), (-1, 1680), (1, 1188), (-691, 360_360)];

pub(super) fn number(value: i128) -> Wide {
    Wide::from(value).with_precision(PRECISION).value()
}

pub(super) fn pi() -> Wide {
    Wide::pi(PRECISION)
}

/// Rounds away the errors of a computation, so that a result which is exact, such as that of `pow(3, 2)`, becomes so.
pub(super) fn without_noise(x: Wide) -> Wide {
    x.with_precision(TRUSTED_BITS).value()
}

fn within(limit: i128, x: &Wide) -> Wide {
    x.clone().clamp(number(-limit), number(limit))
}

/// Defines functions that the crate has under the name after the arrow. Some take an argument only up to a limit.
macro_rules! from_the_crate {
    ($($name:ident => $method:ident $(within $limit:ident)?,)*) => {$(
        pub(super) fn $name(x: &Wide) -> Outcome {
            $(let x = within($limit, x);)?
            Ok(CONTEXT.$method(x.repr(), None)?.value())
        }
    )*};
}

from_the_crate! {
    sin => sin,
    cos => cos,
    tan => tan,
    asin => asin,
    acos => acos,
    atan => atan,
    sinh => sinh within LARGEST_POWER,
    cosh => cosh within LARGEST_POWER,
    tanh => tanh,
    asinh => asinh,
    acosh => acosh,
    atanh => atanh,
    exp => exp within LARGEST_POWER,
    expm1 => exp_m1 within LARGEST_POWER,
    log => ln,
    log2 => log2,
    log10 => log10,
    log1p => ln_1p,
}

pub(super) fn sqrt(x: &Wide) -> Outcome {
    Ok(CONTEXT.sqrt(x.repr())?.value())
}

pub(super) fn cbrt(x: &Wide) -> Outcome {
    Ok(CONTEXT.cbrt(x.repr())?.value())
}

pub(super) fn hypot(x: &Wide, y: &Wide) -> Outcome {
    sqrt(&(x.sqr() + y.sqr()))
}

pub(super) fn atan2(y: &Wide, x: &Wide) -> Outcome {
    Ok(CONTEXT.atan2(y.repr(), x.repr(), None)?.value())
}

pub(super) fn exp2(x: &Wide) -> Outcome {
    pow(&number(2), x)
}

pub(super) fn pow(x: &Wide, y: &Wide) -> Outcome {
    let is_negative = *x < Wide::ZERO;
    if is_negative && !y.repr().is_int() {
        return Err(FpError::OutOfDomain);
    }
    let magnitude = exp(&(y * log(&x.clone().abs())?))?;
    Ok(if is_negative && is_odd(y) { -magnitude } else { magnitude })
}

fn is_odd(whole: &Wide) -> bool {
    !(whole.clone() >> 1).repr().is_int()
}

/// Adds up positive terms until they no longer count. The `n`th is the one before it times `ratio(n)`.
fn sum_series(first: Wide, ratio: impl Fn(i128) -> Wide) -> Wide {
    let mut sum = first.clone();
    let mut term = first;
    for n in 1.. {
        term *= ratio(n);
        let larger = &sum + &term;
        if larger == sum {
            break;
        }
        sum = larger;
    }
    sum
}

pub(super) fn erf(x: &Wide) -> Outcome {
    let magnitude = x.clone().abs();
    let value = if magnitude >= number(ERF_TAIL) {
        number(1) - erfc(&magnitude)?
    } else {
        let twice_square = x.sqr() << 1;
        gaussian(x)? * sum_series(magnitude << 1, |n| &twice_square / number(2 * n + 1))
    };
    Ok(value * x.sign())
}

pub(super) fn erfc(x: &Wide) -> Outcome {
    if *x < number(ERF_TAIL) {
        return Ok(number(1) - erf(x)?);
    }
    let x = within(LARGEST_ERF_ARGUMENT, x);
    let fraction = (1..=ERF_TAIL_DEPTH).rev().fold(x.clone(), |rest, n| &x + (number(n) >> 1) / rest);
    Ok(gaussian(&x)? / fraction)
}

/// exp(-x²) / √π.
fn gaussian(x: &Wide) -> Outcome {
    Ok(exp(&-x.sqr())? / sqrt(&pi())?)
}

pub(super) fn tgamma(x: &Wide) -> Outcome {
    let is_negative = *x < Wide::ZERO;
    if is_negative && x.repr().is_int() {
        return Err(FpError::OutOfDomain);
    }
    let magnitude = exp(&lgamma(x)?)?;
    Ok(if is_negative && is_odd(&x.floor()) { -magnitude } else { magnitude })
}

pub(super) fn lgamma(x: &Wide) -> Outcome {
    if *x < Wide::ZERO {
        if x.repr().is_int() {
            return Ok(Wide::INFINITY);
        }
        // Euler's reflection formula.
        let sine = CONTEXT.sin_pi(x.repr(), None)?.value();
        Ok(log(&(pi() / sine.abs()))? - lgamma(&(number(1) - x))?)
    } else if *x == number(1) || *x == number(2) {
        Ok(number(0))
    } else if *x < number(STIRLING_FROM) {
        lgamma_by_integral(x)
    } else {
        lgamma_by_stirling(x)
    }
}

/// Takes Euler's integral up to `end`, beyond which lies less than one part in 2^288 of it.
fn lgamma_by_integral(x: &Wide) -> Outcome {
    let end = (x.clone() << 1) + number(PRECISION as i128);
    let sum = sum_series(number(1) / x, |n| &end / (x + number(n)));
    Ok(x * log(&end)? - &end + log(&sum)?)
}

fn lgamma_by_stirling(x: &Wide) -> Outcome {
    let mut sum = (x - (number(1) >> 1)) * log(x)? - x + (log(&(pi() << 1))? >> 1);
    let mut power = x.clone();
    for (numerator, denominator) in STIRLING_TERMS {
        sum += number(numerator) / (number(denominator) * &power);
        power *= x.sqr();
    }
    Ok(sum)
}
