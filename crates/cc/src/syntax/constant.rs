//! Evaluates constant expressions.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Quad, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::ast::{Arithmetic, Expr, ExprKind, Intrinsic, Relation};
use super::types::{Integer, Kind, Precision, Type};
use crate::object::SymbolId;

#[derive(Clone, Copy, Debug)]
pub enum Constant {
    Integer(i128),
    Float(Quad),
    /// An address that the linker will know: a symbol and an offset.
    Address(SymbolId, i64),
}

impl Constant {
    pub fn is_true(self) -> Option<bool> {
        match self {
            Constant::Integer(value) => Some(value != 0),
            Constant::Float(value) => Some(!value.is_zero()),
            // A weak symbol may turn out to be null.
            Constant::Address(..) => None,
        }
    }
}

/// The value of `expr`, if it is known and computing it has no effects.
pub fn evaluate(expr: &Expr) -> Option<Constant> {
    let truth = |expr| evaluate(expr)?.is_true();
    let boolean = |value: bool| Some(Constant::Integer(value.into()));
    match &*expr.kind {
        ExprKind::Integer(value) => Some(Constant::Integer(*value)),
        ExprKind::Float(value) => Some(Constant::Float(*value)),
        ExprKind::AddressOf(object) => address(object),
        ExprKind::Convert(operand) => convert(evaluate(operand)?, &operand.ty, &expr.ty),
        ExprKind::Negate(operand) => match evaluate(operand)? {
            Constant::Integer(value) => Some(Constant::Integer(integer_of(&expr.ty).wrap(value.wrapping_neg()))),
            Constant::Float(value) => Some(Constant::Float(-value)),
            Constant::Address(..) => None,
        },
        ExprKind::Arithmetic(operator, left, right) => {
            arithmetic(*operator, evaluate(left)?, evaluate(right)?, &expr.ty)
        }
        ExprKind::Compare(relation, left, right) => {
            let ordering = match (evaluate(left)?, evaluate(right)?) {
                (Constant::Integer(a), Constant::Integer(b)) if left.ty.is_signed() => Some(a.cmp(&b)),
                (Constant::Integer(a), Constant::Integer(b)) => Some((a as u128).cmp(&(b as u128))),
                (Constant::Float(a), Constant::Float(b)) => a.partial_cmp(&b),
                (Constant::Address(s, a), Constant::Address(t, b)) if s == t => Some(a.cmp(&b)),
                _ => return None,
            };
            boolean(holds(*relation, ordering))
        }
        ExprKind::And(left, right) => boolean(truth(left)? && truth(right)?),
        ExprKind::Or(left, right) => boolean(truth(left)? || truth(right)?),
        ExprKind::Conditional(condition, yes, no) => evaluate(if truth(condition)? { yes } else { no }),
        ExprKind::Comma(first, second) => evaluate(first).and_then(|_| evaluate(second)),
        ExprKind::Intrinsic(Intrinsic::Expect(_), arguments) => evaluate(&arguments[0]),
        _ => None,
    }
}

pub fn evaluate_integer(expr: &Expr) -> Option<i128> {
    if let Constant::Integer(value) = evaluate(expr)? { Some(value) } else { None }
}

/// The encoding of `value` in memory.
pub fn float_bits(value: Quad, precision: Precision) -> u128 {
    match precision {
        Precision::Single => recast::<_, Single>(value).to_bits(),
        Precision::Double => recast::<_, Double>(value).to_bits(),
        Precision::Quad => value.to_bits(),
    }
}

/// Reads a decimal or hexadecimal number, rounding it once.
pub fn parse_float(text: &str, precision: Precision) -> Option<Quad> {
    match precision {
        Precision::Single => text.parse::<Single>().ok().map(recast),
        Precision::Double => text.parse::<Double>().ok().map(recast),
        Precision::Quad => text.parse().ok(),
    }
}

fn recast<From: FloatConvert<To>, To: Float>(value: From) -> To {
    value.convert(&mut false).value
}

/// Quad precision is more than twice as wide as double, so rounding its results again does no harm.
fn round(value: Quad, precision: Precision) -> Quad {
    match precision {
        Precision::Single => recast(recast::<_, Single>(value)),
        Precision::Double => recast(recast::<_, Double>(value)),
        Precision::Quad => value,
    }
}

fn holds(relation: Relation, ordering: Option<Ordering>) -> bool {
    match relation {
        Relation::Equal => ordering.is_some_and(Ordering::is_eq),
        Relation::NotEqual => ordering.is_none_or(Ordering::is_ne),
        Relation::Less => ordering.is_some_and(Ordering::is_lt),
        Relation::LessOrEqual => ordering.is_some_and(Ordering::is_le),
        Relation::Greater => ordering.is_some_and(Ordering::is_gt),
        Relation::GreaterOrEqual => ordering.is_some_and(Ordering::is_ge),
    }
}

/// The integer type in which values of `ty` are computed: for a pointer, that of its address.
fn integer_of(ty: &Type) -> Integer {
    ty.as_integer().unwrap_or(Integer { rank: super::types::Rank::Long, signed: false })
}

fn address(object: &Expr) -> Option<Constant> {
    match &*object.kind {
        ExprKind::Global(symbol) => Some(Constant::Address(*symbol, 0)),
        ExprKind::Dereference(pointer) => evaluate(pointer),
        ExprKind::Member { record, offset, bits: None, .. } => {
            arithmetic(Arithmetic::Add, address(record)?, Constant::Integer((*offset).into()), &Type::ULONG)
        }
        _ => None,
    }
}

fn convert(value: Constant, from: &Type, to: &Type) -> Option<Constant> {
    Some(match (value, &to.kind) {
        _ if !to.is_scalar() => return None,
        _ if to.is_bool() => Constant::Integer(value.is_true()?.into()),
        (Constant::Integer(value), Kind::Float(precision)) => {
            let exact = if from.is_signed() { Quad::from_i128(value) } else { Quad::from_u128(value as u128) };
            Constant::Float(round(exact.value, *precision))
        }
        (Constant::Integer(value), _) => Constant::Integer(integer_of(to).wrap(value)),
        (Constant::Float(value), Kind::Float(precision)) => Constant::Float(round(value, *precision)),
        (Constant::Float(value), _) => {
            let bits = integer_of(to).bits() as usize;
            Constant::Integer(if to.is_signed() {
                value.to_i128(bits).value
            } else {
                value.to_u128(bits).value as i128
            })
        }
        // An address that has passed through a plain integer must not become a capability again.
        (Constant::Address(..), _) if to.is_capability() && !from.is_capability() => return None,
        (Constant::Address(..), _) if !to.is_float() && integer_of(to).bits() == 64 => value,
        (Constant::Address(..), _) => return None,
    })
}

fn arithmetic(operator: Arithmetic, left: Constant, right: Constant, ty: &Type) -> Option<Constant> {
    use Arithmetic::*;
    use Constant::{Address, Integer};
    Some(match (operator, left, right) {
        (_, Integer(a), Integer(b)) => Integer(integer_arithmetic(operator, a, b, integer_of(ty))?),
        (_, Constant::Float(a), Constant::Float(b)) => {
            let Kind::Float(precision) = ty.kind else { return None };
            let result = match operator {
                Add => a + b,
                Subtract => a - b,
                Multiply => a * b,
                Divide => a / b,
                _ => return None,
            };
            Constant::Float(round(result.value, precision))
        }
        (Add, Address(symbol, offset), Integer(more)) | (Add, Integer(more), Address(symbol, offset)) => {
            Address(symbol, offset.wrapping_add(more as i64))
        }
        (Subtract, Address(symbol, offset), Integer(less)) => Address(symbol, offset.wrapping_sub(less as i64)),
        (Subtract, Address(s, a), Address(t, b)) if s == t => Integer(integer_of(ty).wrap(a.wrapping_sub(b).into())),
        _ => return None,
    })
}

fn integer_arithmetic(operator: Arithmetic, a: i128, b: i128, ty: Integer) -> Option<i128> {
    let count = || u32::try_from(b).ok().filter(|&count| count < ty.bits());
    Some(ty.wrap(match operator {
        Arithmetic::Add => a.wrapping_add(b),
        Arithmetic::Subtract => a.wrapping_sub(b),
        Arithmetic::Multiply => a.wrapping_mul(b),
        Arithmetic::Divide if ty.signed => a.checked_div(b)?,
        Arithmetic::Divide => (a as u128).checked_div(b as u128)? as i128,
        Arithmetic::Remainder if ty.signed => a.checked_rem(b)?,
        Arithmetic::Remainder => (a as u128).checked_rem(b as u128)? as i128,
        Arithmetic::And => a & b,
        Arithmetic::Or => a | b,
        Arithmetic::Xor => a ^ b,
        Arithmetic::ShiftLeft => a << count()?,
        Arithmetic::ShiftRight if ty.signed => a >> count()?,
        Arithmetic::ShiftRight => (a as u128 >> count()?) as i128,
    }))
}
