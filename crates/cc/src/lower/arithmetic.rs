//! Conversions, arithmetic and comparisons on each kind of scalar.

use capsweep_isa::action::Fpu;

use super::Lowerer;
use super::abi::access_of;
use crate::ir::{Access, BinaryOp, Comparison, Condition, Op, Ty, Value};
use crate::syntax::ast::{Arithmetic, Relation};
use crate::syntax::types::{Kind, Precision, Rank, Type};
use crate::template;

fn register_type(ty: &Type) -> Ty {
    access_of(ty).map_or(Ty::Cap, Access::ty)
}

fn is_double(ty: &Type) -> bool {
    register_type(ty) == Ty::F64
}

/// What the run-time library's function names call a type.
fn mode(ty: &Type) -> &'static str {
    match ty.kind {
        Kind::Float(precision) => ["sf", "df", "tf"][precision as usize],
        _ if ty.is_wide() => "ti",
        _ => "di",
    }
}

impl Lowerer<'_> {
    /// The bits of a float. Other values are their own bits.
    pub(super) fn float_to_bits(&mut self, value: Value, access: Access) -> Value {
        if access.ty().is_float() {
            self.pure(template::float(Fpu::ToBits, access == Access::F64), &[value], Ty::Int)
        } else {
            value
        }
    }

    pub(super) fn float_from_bits(&mut self, bits: Value, access: Access) -> Value {
        if access.ty().is_float() {
            self.pure(template::float(Fpu::FromBits, access == Access::F64), &[bits], access.ty())
        } else {
            bits
        }
    }

    /// A value of type `ty` with the given encoding.
    pub(super) fn literal(&mut self, bits: u128, ty: &Type) -> Value {
        let low = self.constant(access_of(ty).unwrap_or(Access::I64).extend(bits as i64));
        match access_of(ty) {
            Some(access) => self.float_from_bits(low, access),
            None => {
                let high = self.constant((bits >> 64) as i64);
                self.wide(low, high, ty)
            }
        }
    }

    fn wide(&mut self, low: Value, high: Value, ty: &Type) -> Value {
        let buffer = self.temporary(ty);
        self.store(buffer, 0, Access::I64, low, false);
        self.store(buffer, 8, Access::I64, high, false);
        buffer
    }

    fn halves(&mut self, address: Value) -> [Value; 2] {
        [0, 8].map(|offset| self.load(address, offset, Access::I64, false))
    }

    fn as_integer(&mut self, value: Value, ty: &Type) -> Value {
        if ty.is_capability() { self.emit(Op::AddressOf(value), Ty::Int) } else { value }
    }

    pub(super) fn convert(&mut self, value: Value, from: &Type, to: &Type) -> Value {
        match (from.is_float(), to.is_float()) {
            _ if !to.is_scalar() || from.matches(to) || (from.is_capability() && to.is_capability()) => value,
            _ if to.is_bool() => {
                let test = self.is_nonzero(value, from);
                self.emit(Op::Compare(test), Ty::Int)
            }
            (false, false) => {
                let integer = self.convert_integer(value, from, to);
                if to.is_capability() && self.unit.helps_find_bugs {
                    self.mark_conversion(integer, to)
                } else {
                    integer
                }
            }
            _ if from.is_wide() || to.is_wide() => self.convert_in_library(value, from, to),
            (true, true) => self.pure(template::float(Fpu::Convert, is_double(to)), &[value], register_type(to)),
            (false, true) => {
                let operation = Fpu::FromInt(template::integer(from.size() > Some(4), from.is_signed()));
                self.pure(template::float(operation, is_double(to)), &[value], register_type(to))
            }
            (true, false) => {
                let operation = Fpu::ToInt(template::integer(to.size() > Some(4), to.promoted().is_signed()));
                let integer = self.pure(template::float(operation, is_double(from)), &[value], Ty::Int);
                if to.size() < Some(4) { self.convert_integer(integer, &Type::INT, to) } else { integer }
            }
        }
    }

    /// An integer serves as a capability as it is. This adds an instruction, so that a run can tell where it became one.
    fn mark_conversion(&mut self, integer: Value, to: &Type) -> Value {
        // Small constants are null, flags and the like.
        let is_address = |constant| to.is_pointer() && !template::fits_immediate(constant);
        let is_marked = self.function.as_constant(integer).is_none_or(is_address);
        if is_marked { self.pure(capsweep_isa::Opcode::CSetAddr, &[Value::ZERO, integer], Ty::Cap) } else { integer }
    }

    fn convert_integer(&mut self, value: Value, from: &Type, to: &Type) -> Value {
        if from.is_wide() && to.is_wide() {
            return value;
        }
        let value = if from.is_wide() { self.load(value, 0, Access::I64, false) } else { self.as_integer(value, from) };
        let extension = match access_of(to) {
            Some(access) if access.size() < 4 || (access.size() == 4 && from.size() > Some(4)) => access,
            _ if to.size() > Some(4) && from.size() == Some(4) && !from.is_signed() => Access::U32,
            _ => Access::I64,
        };
        let value = if extension == Access::I64 { value } else { self.emit(Op::Extend(extension, value), Ty::Int) };
        if !to.is_wide() {
            return value;
        }
        let high = if from.is_signed() { self.binary_constant(BinaryOp::Sar, value, 63) } else { Value::ZERO };
        self.wide(value, high, to)
    }

    /// The library converts between floats, and between each of them and 128-bit integers.
    fn convert_in_library(&mut self, value: Value, from: &Type, to: &Type) -> Value {
        let widest = |ty: &Type| if ty.is_float() { ty.clone() } else { Type::integer(Rank::Int128, ty.is_signed()) };
        let (source, result) = (widest(from), widest(to));
        let (verb, suffix) = match (&source.kind, &result.kind) {
            (Kind::Float(_), Kind::Float(Precision::Quad)) => ("extend", "2"),
            (Kind::Float(_), Kind::Float(_)) => ("trunc", "2"),
            (Kind::Float(_), _) => (if to.is_signed() { "fix" } else { "fixuns" }, ""),
            _ => (if from.is_signed() { "float" } else { "floatun" }, ""),
        };
        let argument = self.convert(value, from, &source);
        let converted = self.call_library(
            &format!("__{verb}{}{}{suffix}", mode(&source), mode(&result)),
            &[(argument, &source)],
            &result,
        );
        self.convert(converted, &result, to)
    }

    pub(super) fn negate(&mut self, value: Value, ty: &Type) -> Value {
        match ty.kind {
            Kind::Float(Precision::Quad) => {
                let [low, high] = self.halves(value);
                let high = self.binary_constant(BinaryOp::Xor, high, i64::MIN);
                self.wide(low, high, ty)
            }
            Kind::Float(_) => {
                self.pure(template::float(Fpu::CopyNegatedSign, is_double(ty)), &[value, value], register_type(ty))
            }
            _ => {
                let zero = self.literal(0, ty);
                self.arithmetic(Arithmetic::Subtract, (zero, ty), (value, ty))
            }
        }
    }

    pub(super) fn arithmetic(&mut self, operator: Arithmetic, left: (Value, &Type), right: (Value, &Type)) -> Value {
        let (ty, signed) = (left.1, left.1.is_signed() || left.1.is_float());
        let (op, name) = match operator {
            Arithmetic::Add => (BinaryOp::Add, "add"),
            Arithmetic::Subtract => (BinaryOp::Sub, "sub"),
            Arithmetic::Multiply => (BinaryOp::Mul, "mul"),
            Arithmetic::Divide if signed => (BinaryOp::Div, "div"),
            Arithmetic::Divide => (BinaryOp::DivU, "udiv"),
            Arithmetic::Remainder if signed => (BinaryOp::Rem, "mod"),
            Arithmetic::Remainder => (BinaryOp::RemU, "umod"),
            Arithmetic::And => (BinaryOp::And, "and"),
            Arithmetic::Or => (BinaryOp::Or, "or"),
            Arithmetic::Xor => (BinaryOp::Xor, "xor"),
            Arithmetic::ShiftLeft => (BinaryOp::Shl, "ashl"),
            Arithmetic::ShiftRight if signed => (BinaryOp::Sar, "ashr"),
            Arithmetic::ShiftRight => (BinaryOp::Shr, "lshr"),
        };
        let is_bitwise = matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor);
        if ty.is_wide() {
            return self.call_library(&format!("__{name}{}3", mode(ty)), &[left, right], ty);
        }
        if ty.is_float() {
            let operation = match op {
                BinaryOp::Add => Fpu::Add,
                BinaryOp::Sub => Fpu::Sub,
                BinaryOp::Mul => Fpu::Mul,
                _ => Fpu::Div,
            };
            return self.pure(template::float(operation, is_double(ty)), &[left.0, right.0], register_type(ty));
        }
        let operand = self.as_integer(right.0, right.1);
        match op {
            _ if !ty.is_capability() => self.emit(
                Op::Binary { op, word: ty.size() == Some(4) && !is_bitwise, operands: [left.0, operand] },
                Ty::Int,
            ),
            BinaryOp::Add => self.emit(Op::Increment([left.0, operand]), Ty::Cap),
            BinaryOp::Sub => {
                let negated = self.binary(op, Value::ZERO, operand);
                self.emit(Op::Increment([left.0, negated]), Ty::Cap)
            }
            _ => {
                let address = self.as_integer(left.0, ty);
                let address = self.binary(op, address, operand);
                self.emit(Op::SetAddress([left.0, address]), Ty::Cap)
            }
        }
    }

    pub(super) fn is_nonzero(&mut self, value: Value, ty: &Type) -> Comparison {
        let zero = self.literal(0, ty);
        self.compare(Relation::NotEqual, value, zero, ty)
    }

    pub(super) fn compare(&mut self, relation: Relation, left: Value, right: Value, ty: &Type) -> Comparison {
        match relation {
            Relation::NotEqual => return self.compare(Relation::Equal, left, right, ty).negated(),
            Relation::Greater => return self.compare(Relation::Less, right, left, ty),
            Relation::GreaterOrEqual => return self.compare(Relation::LessOrEqual, right, left, ty),
            _ => {}
        }
        if ty.is_wide() {
            // These give -1, 0 or 1, and 1 if the operands are unordered.
            let name = if ty.is_float() {
                "__letf2"
            } else if ty.is_signed() {
                "__compareti2"
            } else {
                "__ucompareti2"
            };
            let order = self.call_library(name, &[(left, ty), (right, ty)], &Type::INT);
            return self.compare(relation, order, Value::ZERO, &Type::INT);
        }
        if ty.is_float() {
            let operation = match relation {
                Relation::Equal => Fpu::Eq,
                Relation::Less => Fpu::Lt,
                _ => Fpu::Le,
            };
            let holds = self.pure(template::float(operation, is_double(ty)), &[left, right], Ty::Int);
            return Comparison::new(Condition::Ne, holds, Value::ZERO);
        }
        let (left, right) = (self.as_integer(left, ty), self.as_integer(right, ty));
        let less = if ty.is_signed() { Condition::Lt } else { Condition::LtU };
        match relation {
            Relation::Equal => Comparison::new(Condition::Eq, left, right),
            Relation::Less => Comparison::new(less, left, right),
            _ => Comparison::new(less, right, left).negated(),
        }
    }
}
