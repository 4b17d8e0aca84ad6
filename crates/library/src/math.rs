//! The functions of `<math.h>` that the C library hands to the host.
//!
//! The `libm` crate descends from FreeBSD's own library, and serves `double`. Every result is the same on every host.

mod quad;
mod wide;

use capsweep_emu::Hart;
use capsweep_emu::isa::Reg;
use capsweep_host_calls as numbers;
use capsweep_mmu::Event;
use capsweep_os::Thread;
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round, Status, StatusAnd};

use self::wide::{Outcome, Wide};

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

/// By the number of the `double` form.
fn unary(number: u64) -> Option<Unary> {
    Some(match number {
        numbers::SIN => (libm::sin, wide::sin),
        numbers::COS => (libm::cos, wide::cos),
        numbers::TAN => (libm::tan, wide::tan),
        numbers::ASIN => (libm::asin, wide::asin),
        numbers::ACOS => (libm::acos, wide::acos),
        numbers::ATAN => (libm::atan, wide::atan),
        numbers::SINH => (libm::sinh, wide::sinh),
        numbers::COSH => (libm::cosh, wide::cosh),
        numbers::TANH => (libm::tanh, wide::tanh),
        numbers::ASINH => (libm::asinh, wide::asinh),
        numbers::ACOSH => (libm::acosh, wide::acosh),
        numbers::ATANH => (libm::atanh, wide::atanh),
        numbers::EXP => (libm::exp, wide::exp),
        numbers::EXP2 => (libm::exp2, wide::exp2),
        numbers::EXPM1 => (libm::expm1, wide::expm1),
        numbers::LOG => (libm::log, wide::log),
        numbers::LOG2 => (libm::log2, wide::log2),
        numbers::LOG10 => (libm::log10, wide::log10),
        numbers::LOG1P => (libm::log1p, wide::log1p),
        numbers::CBRT => (libm::cbrt, wide::cbrt),
        numbers::ERF => (libm::erf, wide::erf),
        numbers::ERFC => (libm::erfc, wide::erfc),
        numbers::LGAMMA => (libm::lgamma, wide::lgamma),
        numbers::TGAMMA => (libm::tgamma, wide::tgamma),
        _ => return None,
    })
}

fn binary(number: u64) -> Option<Binary> {
    Some(match number {
        numbers::ATAN2 => (libm::atan2, quad::atan2),
        numbers::POW => (libm::pow, quad::pow),
        numbers::HYPOT => (libm::hypot, quad::hypot),
        numbers::FMOD => (libm::fmod, |x, y, _| x.c_fmod(y)),
        numbers::REMAINDER => (libm::remainder, |x, y, _| x.ieee_rem(y)),
        _ => return None,
    })
}

/// Serves the `ecall` if it is one of these functions, and says whether it was.
#[inline]
pub(crate) fn serve_at_once(thread: &mut Thread) -> bool {
    let hart = thread.hart_mut();
    let number = hart.int(Reg::T0);
    if number < numbers::SIN {
        return false;
    }
    let (status, instructions) = if number < numbers::SIN + numbers::LONG_DOUBLE {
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

fn serve_double(hart: &mut Hart, number: u64) -> Option<Status> {
    let x = f64::from_bits(hart.float(FA0));
    let y = f64::from_bits(hart.float(FA1));
    let (result, status) = match unary(number) {
        Some((function, _)) => with_exceptions(|x, _| function(x), x, x),
        None => with_exceptions(binary(number)?.0, x, y),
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
    let result = match (number, unary(number - numbers::LONG_DOUBLE)) {
        (numbers::SQRTL, _) => quad::unary((libm::sqrt, wide::sqrt), x, round),
        (numbers::FMAL, _) => x.mul_add_r(y, z, round),
        (_, Some(function)) => quad::unary(function, x, round),
        (_, None) => binary(number - numbers::LONG_DOUBLE)?.1(x, y, round),
    };
    let (low, high) = QUAD_REGISTERS[0];
    let bits = result.value.to_bits();
    hart.set_int(low, bits as u64);
    hart.set_int(high, (bits >> u64::BITS) as u64);
    Some(result.status)
}
