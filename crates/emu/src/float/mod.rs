//! The F and D extensions, exact in results and in flags.

mod host;
mod soft;

use std::cmp::Ordering;

pub(crate) use self::host::on_host;
use self::soft::{Arithmetic, Real};
use crate::isa::Instruction;
use crate::isa::action::{Fpu, Precision, Width};

bitflags::bitflags! {
    /// Accrued exceptions, as `fflags` holds them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Flags: u8 {
        const INEXACT = 1;
        const UNDERFLOW = 2;
        const OVERFLOW = 4;
        const DIVIDE_BY_ZERO = 8;
        const INVALID = 16;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
    NearestAway,
}

impl Rounding {
    /// The value of an instruction's rounding field that defers to `frm`.
    pub(crate) const DYNAMIC: u8 = Instruction::DYNAMIC_ROUNDING;
    /// Where `frm` lies in `fcsr`.
    pub(crate) const SHIFT: u32 = 5;

    /// What an instruction's field selects. `None` if it is reserved.
    pub(crate) fn select(field: u8, fcsr: u8) -> Option<Self> {
        let field = if field == Self::DYNAMIC { fcsr >> Self::SHIFT } else { field };
        [Self::NearestEven, Self::TowardZero, Self::Down, Self::Up, Self::NearestAway].get(usize::from(field)).copied()
    }

    /// Whether an inexact magnitude grows, given how the lost part compares with a half.
    fn rounds_away(self, negative: bool, lost: Ordering, odd: bool) -> bool {
        match self {
            Self::NearestEven => lost.is_gt() || lost.is_eq() && odd,
            Self::TowardZero => false,
            Self::Down => negative,
            Self::Up => !negative,
            Self::NearestAway => lost.is_ge(),
        }
    }
}

/// The upper half of a register that holds a single.
pub(crate) const NAN_BOX: u64 = 0xffff_ffff_0000_0000;

#[derive(Clone, Copy)]
struct Layout {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Layout {
    const fn of(precision: Precision) -> Self {
        match precision {
            Precision::Single => Self { exponent_bits: 8, fraction_bits: 23 },
            Precision::Double => Self { exponent_bits: 11, fraction_bits: 52 },
        }
    }

    const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    const fn min_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    const fn infinity(self) -> u64 {
        self.sign() - self.min_normal()
    }

    const fn canonical_nan(self) -> u64 {
        self.infinity() | self.min_normal() >> 1
    }

    /// The exponent of the smallest subnormal.
    const fn min_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits.cast_signed()
    }

    const fn is_nan(self, bits: u64) -> bool {
        bits & !self.sign() > self.infinity()
    }

    const fn is_signalling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits & self.min_normal() >> 1 == 0
    }

    /// The bits of a register above the value.
    const fn padding(self) -> u64 {
        !(self.sign() | (self.sign() - 1))
    }

    const fn unbox(self, register: u64) -> u64 {
        if register & self.padding() == self.padding() { register & !self.padding() } else { self.canonical_nan() }
    }

    /// Orders numbers, with both zeros equal.
    const fn rank(self, bits: u64) -> i64 {
        let magnitude = (bits & !self.sign()).cast_signed();
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// `fclass` has a bit for each kind of number, in order from negative infinity, and then two for NaNs.
    fn classify(self, bits: u64) -> u64 {
        const NEGATIVE_ZERO: u64 = 1 << 3;
        const POSITIVE_ZERO: u64 = 1 << 4;
        const SIGNALLING_NAN: u64 = 1 << 8;
        const QUIET_NAN: u64 = 1 << 9;
        let step = match bits & !self.sign() {
            _ if self.is_signalling(bits) => return SIGNALLING_NAN,
            _ if self.is_nan(bits) => return QUIET_NAN,
            0 => 0,
            magnitude if magnitude < self.min_normal() => 1,
            magnitude if magnitude < self.infinity() => 2,
            _ => 3,
        };
        if bits & self.sign() == 0 { POSITIVE_ZERO << step } else { NEGATIVE_ZERO >> step }
    }
}

/// The destination register and the exceptions, given the source registers.
pub(crate) fn apply(operation: Fpu, precision: Precision, rounding: Rounding, sources: [u64; 3]) -> (u64, Flags) {
    let layout = Layout::of(precision);
    let mut unit = Arithmetic { rounding, raised: Flags::empty() };
    let [a, b, c] = sources.map(|register| layout.unbox(register));
    let sign = layout.sign();
    let result = match operation {
        Fpu::Add | Fpu::Sub | Fpu::Mul | Fpu::Div => {
            let a = unit.unpack(layout, a);
            let b = unit.unpack(layout, b);
            let exact = match operation {
                Fpu::Add => unit.add(a, b),
                Fpu::Sub => unit.add(a, b.negated()),
                Fpu::Mul => unit.multiply(a, b),
                _ => unit.divide(a, b),
            };
            unit.pack(layout, exact)
        }
        Fpu::Sqrt => {
            let a = unit.unpack(layout, a);
            let root = unit.square_root(a);
            unit.pack(layout, root)
        }
        Fpu::MulAdd => fused(&mut unit, layout, [a, b, c]),
        Fpu::MulSub => fused(&mut unit, layout, [a, b, c ^ sign]),
        Fpu::NegMulSub => fused(&mut unit, layout, [a ^ sign, b, c]),
        Fpu::NegMulAdd => fused(&mut unit, layout, [a ^ sign, b, c ^ sign]),
        Fpu::Min | Fpu::Max | Fpu::Eq | Fpu::Lt | Fpu::Le => compare(operation, &mut unit.raised, layout, a, b),
        Fpu::Classify => layout.classify(a),
        Fpu::ToInt(integer) => {
            let value = unit.unpack(layout, a);
            let (min, max) = integer.limits();
            integer.write(unit.round_to_integer(value, min, max))
        }
        Fpu::FromInt(integer) => unit.pack(layout, Real::from_integer(integer.read(sources[0]))),
        Fpu::Convert => {
            let from = Layout::of(if precision == Precision::Single { Precision::Double } else { Precision::Single });
            let value = unit.unpack(from, from.unbox(sources[0]));
            unit.pack(layout, value)
        }
        _ => rearrange(operation, layout, sources).unwrap_or_default(),
    };
    (if operation.writes_integer() { result } else { result | layout.padding() }, unit.raised)
}

/// The operations that only move bits.
#[inline(always)]
fn rearrange(operation: Fpu, layout: Layout, sources: [u64; 3]) -> Option<u64> {
    let a = layout.unbox(sources[0]);
    let b = layout.unbox(sources[1]);
    let sign = layout.sign();
    Some(match operation {
        Fpu::CopySign => a & !sign | b & sign,
        Fpu::CopyNegatedSign => a & !sign | !b & sign,
        Fpu::XorSign => a ^ b & sign,
        Fpu::ToBits if layout.padding() != 0 => Width::W.sign_extend(sources[0]),
        Fpu::ToBits | Fpu::FromBits => sources[0],
        _ => return None,
    })
}

fn compare(operation: Fpu, raised: &mut Flags, layout: Layout, a: u64, b: u64) -> u64 {
    let unordered = layout.is_nan(a) || layout.is_nan(b);
    if layout.is_signalling(a) || layout.is_signalling(b) || unordered && matches!(operation, Fpu::Lt | Fpu::Le) {
        *raised |= Flags::INVALID;
    }
    let order = layout.rank(a).cmp(&layout.rank(b));
    match operation {
        Fpu::Eq => (!unordered && order.is_eq()).into(),
        Fpu::Lt => (!unordered && order.is_lt()).into(),
        Fpu::Le => (!unordered && order.is_le()).into(),
        _ if layout.is_nan(a) && layout.is_nan(b) => layout.canonical_nan(),
        _ if layout.is_nan(a) => b,
        _ if layout.is_nan(b) => a,
        // Of the two zeros the negative one, whose bits are greater, is the lesser.
        _ if order.then(b.cmp(&a)).is_lt() == (operation == Fpu::Min) => a,
        _ => b,
    }
}

fn fused(unit: &mut Arithmetic, layout: Layout, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands.map(|bits| unit.unpack(layout, bits));
    let product = unit.multiply(a, b);
    let sum = unit.add(product, c);
    unit.pack(layout, sum)
}
