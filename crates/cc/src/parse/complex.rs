//! Complex numbers. Each is a structure of two reals, which is also how the ABI passes it, and every operation is spelt
//! out on its parts.

use std::rc::Rc;

use super::Parser;
use super::operator::Operator;
use crate::diagnostic::{Loc, Result, bail};
use crate::syntax::ast::{Arithmetic, Expr, ExprKind, Relation, Store};
use crate::syntax::constant::{Constant, evaluate};
use crate::syntax::types::{Kind, Layout, Member, Narrowing, Precision, Record, Type};

/// The parts of an operand, which can be mentioned any number of times. A real operand has no imaginary one, and C keeps
/// that apart from zero: `2 * z` stays infinite where `z` is.
#[derive(Clone)]
struct Parts {
    real: Expr,
    imaginary: Option<Expr>,
}

impl Parts {
    fn or_zero(self) -> [Expr; 2] {
        let zero = zero_like(&self.real);
        [self.real, self.imaginary.unwrap_or(zero)]
    }
}

fn zero_like(value: &Expr) -> Expr {
    Expr::integer(0, Type::INT, value.loc).converted(&value.ty)
}

fn negated(value: Expr) -> Expr {
    let (ty, loc) = (value.ty.unqualified(), value.loc);
    Expr::new(ExprKind::Negate(value), ty, loc)
}

fn folded(value: Expr) -> Expr {
    match evaluate(&value) {
        Some(Constant::Float(number)) => Expr::new(ExprKind::Float(number), value.ty, value.loc),
        _ => value,
    }
}

/// The type of each part, or a real type itself.
fn real_type(ty: &Type) -> Type {
    ty.complex_part().unwrap_or_else(|| ty.unqualified())
}

fn part(value: Expr, is_imaginary: bool) -> Expr {
    let (ty, loc) = (real_type(&value.ty).qualified(value.ty.qualifiers), value.loc);
    let offset = if is_imaginary { ty.align() } else { 0 };
    Expr::new(ExprKind::Member { record: value, offset, bits: None, narrowing: Narrowing::None }, ty, loc)
}

/// The stores that make a complex constant.
pub fn constant_parts(value: &Expr) -> Option<&[Store; 2]> {
    match &*value.kind {
        _ if !value.ty.is_complex() => None,
        ExprKind::Convert(operand) => constant_parts(operand),
        ExprKind::Literal(_, stores) => {
            stores.as_array().filter(|stores| stores.iter().all(|store| evaluate(&store.value).is_some()))
        }
        _ => None,
    }
}

pub fn complex_types() -> [Type; 3] {
    [Precision::Single, Precision::Double, Precision::Quad].map(|precision| {
        let part = Type::new(Kind::Float(precision));
        let align = part.align();
        // No program can spell these names.
        let member = |name: &str, offset| Member { name: Some(name.into()), ..Member::at(offset, part.clone()) };
        let members = vec![member("real part", 0), member("imaginary part", align)];
        let layout = Layout { members, size: 2 * align, align, ..Layout::default() };
        let layout = Some(Rc::new(layout)).into();
        Type::new(Kind::Record(Rc::new(Record { tag: None, is_union: false, complex: Some(precision), layout })))
    })
}

impl Parser<'_> {
    /// The complex type whose parts have the type `part`.
    pub(super) fn complex_of(&self, part: &Type, loc: Loc) -> Result<Type> {
        match part.kind {
            Kind::Float(precision) => Ok(self.complex_types[precision as usize].clone()),
            _ => bail!(loc, "the parts of a complex number must be floating-point, and not '{part}'"),
        }
    }

    /// The usual arithmetic conversions, where at least one type is complex.
    pub(super) fn common_complex(&self, left: &Type, right: &Type, loc: Loc) -> Result<Type> {
        self.complex_of(&real_type(left).common(&real_type(right)), loc)
    }

    /// Both parts have the same type.
    pub(super) fn make_complex(&mut self, real: Expr, imaginary: Expr) -> Result<Expr> {
        let loc = real.loc;
        let ty = self.complex_of(&real.ty, loc)?;
        let store = |offset, value| Store { offset, bits: None, value: folded(value) };
        let size = real.ty.align();
        let stores = vec![store(0, real), store(size, imaginary)];
        let literal = Expr::new(ExprKind::Literal(self.add_local(ty.clone()), stores), ty.clone(), loc);
        // The conversion keeps it from being an lvalue.
        Ok(Expr::new(ExprKind::Convert(literal), ty, loc))
    }

    /// The value of a constant such as `2.0i`.
    pub(super) fn imaginary(&mut self, value: Expr) -> Result<Expr> {
        let value = if value.ty.is_float() { value } else { value.converted(&Type::DOUBLE) };
        self.make_complex(zero_like(&value), value)
    }

    /// Evaluates `value` once, and gives `body` its parts in the type `ty`.
    fn with_parts(
        &mut self,
        value: Expr,
        ty: &Type,
        body: impl FnOnce(&mut Self, Parts) -> Result<Expr>,
    ) -> Result<Expr> {
        let parts = |real: Expr, imaginary: Option<Expr>| Parts {
            real: real.converted(ty),
            imaginary: imaginary.map(|imaginary| imaginary.converted(ty)),
        };
        if let Some([real, imaginary]) = constant_parts(&value) {
            return body(self, parts(real.value.clone(), Some(imaginary.value.clone())));
        }
        if evaluate(&value).is_some() {
            return body(self, parts(value, None));
        }
        self.with_value(value, |p, value| match value.ty.is_complex() {
            true => body(p, parts(part(value.clone(), false), Some(part(value, true)))),
            false => body(p, parts(value, None)),
        })
    }

    /// A conversion between arithmetic types, of which at least one is complex.
    pub(super) fn convert_complex(&mut self, value: Expr, to: &Type) -> Result<Expr> {
        if to.is_complex() {
            return self.with_parts(value, &real_type(to), |p, parts| {
                let [real, imaginary] = parts.or_zero();
                p.make_complex(real, imaginary)
            });
        }
        self.with_parts(value.clone(), &real_type(&value.ty), |_, parts| {
            let [real, imaginary] = parts.or_zero();
            let either = |real| Expr::new(ExprKind::Or(real, imaginary), Type::INT, value.loc);
            Ok(if to.is_bool() { either(real) } else { real }.converted(to))
        })
    }

    /// `__real__` and `__imag__`, which take a real number too.
    pub(super) fn select_part(&mut self, operand: Expr, is_imaginary: bool) -> Result<Expr> {
        if !operand.ty.is_number() {
            bail!(operand.loc, "expected a number, but the expression has type '{}'", operand.ty);
        }
        Ok(match constant_parts(&operand) {
            Some(stores) => stores[usize::from(is_imaginary)].value.clone(),
            None if operand.ty.is_complex() && operand.ty.qualifiers.atomic => {
                part(self.cast(operand.clone(), &operand.ty)?, is_imaginary)
            }
            None if operand.ty.is_complex() => part(operand, is_imaginary),
            None if is_imaginary => operand.clone().then(zero_like(&operand)),
            None => operand,
        })
    }

    /// `+`, `-`, and `~`, which is the conjugate.
    pub(super) fn unary_complex(&mut self, operator: &str, operand: Expr) -> Result<Expr> {
        let ty = real_type(&operand.ty);
        self.with_parts(operand, &ty, |p, parts| {
            let [real, imaginary] = parts.or_zero();
            let real = if operator == "-" { negated(real) } else { real };
            p.make_complex(real, if operator == "+" { imaginary } else { negated(imaginary) })
        })
    }

    /// Gives nothing if the operator does not apply to complex numbers.
    pub(super) fn binary_complex(&mut self, operator: Operator, left: Expr, right: Expr) -> Result<Option<Expr>> {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        let applies = matches!(
            operator,
            Operator::Arithmetic(Add | Subtract | Multiply | Divide)
                | Operator::Compare(Relation::Equal | Relation::NotEqual)
        );
        if !applies || !left.ty.is_number() || !right.ty.is_number() {
            return Ok(None);
        }
        let ty = real_type(&left.ty).common(&real_type(&right.ty));
        let combine = |p: &mut Self, left: Parts, right: Parts| match operator {
            Operator::Arithmetic(operator) => p.complex_arithmetic(operator, left, right),
            _ => {
                let ([a, b], [c, d]) = (left.or_zero(), right.or_zero());
                let loc = a.loc;
                let same = ExprKind::And(a.compare(Relation::Equal, c), b.compare(Relation::Equal, d));
                let wanted = matches!(operator, Operator::Compare(Relation::Equal));
                let wanted = Expr::integer(wanted.into(), Type::INT, loc);
                Ok(Expr::new(same, Type::INT, loc).compare(Relation::Equal, wanted))
            }
        };
        self.with_parts(left, &ty, |p, left| p.with_parts(right, &ty, |p, right| combine(p, left, right))).map(Some)
    }

    fn complex_arithmetic(&mut self, operator: Arithmetic, left: Parts, right: Parts) -> Result<Expr> {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        let imaginary = match (operator, left.imaginary.clone(), right.imaginary.clone()) {
            (Add | Subtract, Some(b), Some(d)) => b.apply(operator, d),
            (Add | Subtract, Some(b), None) | (Add, None, Some(b)) => b,
            (Subtract, None, Some(d)) => negated(d),
            (Multiply | Divide, Some(b), None) => b.apply(operator, right.real.clone()),
            (Multiply, None, Some(d)) => left.real.clone().apply(Multiply, d),
            _ => return self.product_or_quotient(operator, left.or_zero(), right.or_zero()),
        };
        self.make_complex(left.real.apply(operator, right.real), imaginary)
    }

    /// The library takes care over infinities and overflow. A static initialiser has to make do with the plain formulas.
    fn product_or_quotient(&mut self, operator: Arithmetic, [a, b]: [Expr; 2], [c, d]: [Expr; 2]) -> Result<Expr> {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        let (ty, loc) = (a.ty.unqualified(), a.loc);
        if !self.in_static_initialiser {
            let Kind::Float(precision) = ty.kind else { bail!(loc, "'{ty}' is not a floating-point type") };
            let verb = if operator == Multiply { "mul" } else { "div" };
            let name = format!("__{verb}{}c3", ["s", "d", "t"][precision as usize]);
            return Ok(self.library_call(&name, vec![a, b, c, d], self.complex_of(&ty, loc)?, loc));
        }
        let [a, b, c, d] = [a, b, c, d].map(|part| part.converted(&Type::LONG_DOUBLE));
        let times = |x: &Expr, y: &Expr| x.clone().apply(Multiply, y.clone());
        let [real, imaginary] = if operator == Multiply {
            [times(&a, &c).apply(Subtract, times(&b, &d)), times(&a, &d).apply(Add, times(&b, &c))]
        } else {
            let scale = times(&c, &c).apply(Add, times(&d, &d));
            [times(&a, &c).apply(Add, times(&b, &d)), times(&b, &c).apply(Subtract, times(&a, &d))]
                .map(|part| part.apply(Divide, scale.clone()))
        };
        self.make_complex(real.converted(&ty), imaginary.converted(&ty))
    }
}
