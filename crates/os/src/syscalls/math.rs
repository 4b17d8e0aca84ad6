//! The functions of `<math.h>` that the C library hands to the host.
//!
//! The `libm` crate descends from FreeBSD's own library, and serves `double`. Every result is the same on every host.

mod quad;
mod wide;

use capsweep_emu::Hart;
use capsweep_emu::isa::Reg;
use capsweep_mmu::Event;
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round, Status, StatusAnd};

use self::wide::{Outcome, Wide};
use crate::Thread;

const FIRST_UNARY: u64 = 0x11000;
const FIRST_BINARY: u64 = 0x11100;
const FIRST_QUAD_UNARY: u64 = 0x11200;
const FIRST_QUAD_BINARY: u64 = 0x11300;
const QUAD_SQUARE_ROOT: u64 = 0x11400;
const QUAD_MULTIPLY_ADD: u64 = 0x11401;
/// What the cost model is told that one call stands in for: a reduction and a polynomial.
const INSTRUCTIONS: u32 = 60;
/// The same for `long double`: the mean of RISC-V glibc's `sinl`, `expl`, `logl`, `powl` and `atanl`.
const QUAD_INSTRUCTIONS: u32 = 9400;
const FA0: usize = 10;
const FA1: usize = 11;
/// The low and high halves of each `long double` argument. The first pair takes the result.
const QUAD_REGISTERS: [(Reg, Reg); 3] = [(Reg::A0, Reg::A1), (Reg::A2, Reg::A3), (Reg::A4, Reg::A5)];

/// The bits of `fcsr`.
const EXCEPTIONS: [(Status, u32); 5] = [
    (Status::INEXACT, 0x1),
    (Status::UNDERFLOW, 0x2),
    (Status::OVERFLOW, 0x4),
    (Status::DIV_BY_ZERO, 0x8),
    (Status::INVALID_OP, 0x10),
];
const ROUNDING_MODE_SHIFT: u32 = 5;

/// A function of one number, for `double` and for `long double`.
type Unary = (fn(f64) -> f64, fn(&Wide) -> Outcome);
/// The same for two numbers.
type Binary = (fn(f64, f64) -> f64, fn(Quad, Quad, Round) -> StatusAnd<Quad>);

/// In the order of the C library's `math.c`, which compiled guests rely on.
const UNARY: &[Unary] = &[
    (libm::sin, wide::sin),
    (libm::cos, wide::cos),
    (libm::tan, wide::tan),
    (libm::asin, wide::asin),
    (libm::acos, wide::acos),
    (libm::atan, wide::atan),
    (libm::sinh, wide::sinh),
    (libm::cosh, wide::cosh),
    (libm::tanh, wide::tanh),
    (libm::asinh, wide::asinh),
    (libm::acosh, wide::acosh),
    (libm::atanh, wide::atanh),
    (libm::exp, wide::exp),
    (libm::exp2, wide::exp2),
    (libm::expm1, wide::expm1),
    (libm::log, wide::log),
    (libm::log2, wide::log2),
    (libm::log10, wide::log10),
    (libm::log1p, wide::log1p),
    (libm::cbrt, wide::cbrt),
    (libm::erf, wide::erf),
    (libm::erfc, wide::erfc),
    (libm::lgamma, wide::lgamma),
    (libm::tgamma, wide::tgamma),
];
const BINARY: &[Binary] = &[
    (libm::atan2, quad::atan2),
    (libm::pow, quad::pow),
    (libm::hypot, quad::hypot),
    (libm::fmod, |x, y, _| x.c_fmod(y)),
    (libm::remainder, |x, y, _| x.ieee_rem(y)),
];

/// Serves the `ecall` if it is one of these functions, and says whether it was.
#[inline]
pub(crate) fn serve_at_once(thread: &mut Thread) -> bool {
    let (process, hart) = thread.parts();
    let number = hart.int(Reg::T0);
    if number < FIRST_UNARY || !process.is_pure_capability() {
        return false;
    }
    let (status, instructions) = if number < FIRST_QUAD_UNARY {
        (serve_double(hart, number), INSTRUCTIONS)
    } else {
        (serve_quad(hart, number), QUAD_INSTRUCTIONS)
    };
    let Some(status) = status else { return false };
    let raised = EXCEPTIONS.iter().filter(|(exception, _)| status.contains(*exception));
    hart.set_fcsr(raised.fold(hart.fcsr(), |fcsr, (_, bit)| fcsr | bit));
    hart.set_int(Reg::T0, 0);
    hart.mmu_mut().port().log(Event::Work { instructions });
    true
}

fn row<T>(table: &[T], first: u64, number: u64) -> Option<&T> {
    table.get(number.checked_sub(first)? as usize)
}

fn serve_double(hart: &mut Hart, number: u64) -> Option<Status> {
    let x = f64::from_bits(hart.float(FA0));
    let y = f64::from_bits(hart.float(FA1));
    let (result, status) = match row(UNARY, FIRST_UNARY, number) {
        Some((function, _)) => with_exceptions(|x, _| function(x), x, x),
        None => with_exceptions(row(BINARY, FIRST_BINARY, number)?.0, x, y),
    };
    // Hosts differ in the sign of the NaN that they make.
    hart.set_float(FA0, if result.is_nan() { f64::NAN } else { result }.to_bits());
    Some(status)
}

/// Calls `function`, and tells from its result which exceptions it should raise.
fn with_exceptions(function: impl Fn(f64, f64) -> f64, x: f64, y: f64) -> (f64, Status) {
    let result = function(x, y);
    let status = if result.is_nan() && !x.is_nan() && !y.is_nan() {
        Status::INVALID_OP
    } else if result.is_infinite() && x.is_finite() && y.is_finite() {
        // Nothing overflows at 0 or 1, and a function with a pole at -1 overflows for no negative number.
        let is_pole = x == 0.0 || x == 1.0 || (x < 0.0 && function(-1.0, y).is_infinite());
        if is_pole { Status::DIV_BY_ZERO } else { Status::OVERFLOW }
    } else {
        Status::OK
    };
    (result, status)
}

fn serve_quad(hart: &mut Hart, number: u64) -> Option<Status> {
    let argument = |(low, high)| Quad::from_bits(u128::from(hart.int(high)) << u64::BITS | u128::from(hart.int(low)));
    let [x, y, z] = QUAD_REGISTERS.map(argument);
    let round = match hart.fcsr() >> ROUNDING_MODE_SHIFT {
        1 => Round::TowardZero,
        2 => Round::TowardNegative,
        3 => Round::TowardPositive,
        _ => Round::NearestTiesToEven,
    };
    let result = match (number, row(UNARY, FIRST_QUAD_UNARY, number)) {
        (QUAD_SQUARE_ROOT, _) => quad::unary((libm::sqrt, wide::sqrt), x, round),
        (QUAD_MULTIPLY_ADD, _) => x.mul_add_r(y, z, round),
        (_, Some(function)) => quad::unary(*function, x, round),
        (_, None) => row(BINARY, FIRST_QUAD_BINARY, number)?.1(x, y, round),
    };
    let (low, high) = QUAD_REGISTERS[0];
    let bits = result.value.to_bits();
    hart.set_int(low, bits as u64);
    hart.set_int(high, (bits >> u64::BITS) as u64);
    Some(result.status)
}
