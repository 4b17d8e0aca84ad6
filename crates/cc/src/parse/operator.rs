//! The typing rules of the operators. Each builds a tree in which the conversions are spelt out.

use std::rc::Rc;

use super::Parser;
use super::cheri::{commutes, lacks_provenance};
use super::record::find_member;
use crate::diagnostic::{Loc, Result, Warning, bail};
use crate::syntax::ast::{Arithmetic, Expr, ExprKind, Relation, Returns, Store};
use crate::syntax::constant::evaluate_integer;
use crate::syntax::types::{Kind, Narrowing, Rank, Signature, Type};

#[derive(Clone, Copy)]
pub enum Operator {
    Arithmetic(Arithmetic),
    Compare(Relation),
    And,
    Or,
}

fn is_null_constant(expr: &Expr) -> bool {
    (expr.ty.is_integer() || expr.ty.pointee().is_some_and(Type::is_void)) && evaluate_integer(expr) == Some(0)
}

/// What is wrong with taking a pointer to `from` for a pointer to `to`.
fn pointer_mismatch(to: &Type, from: &Type) -> Option<Warning> {
    let (to_element, from_element) = (to.innermost(), from.innermost());
    let differ_in_sign = to.is_integer() && from.is_integer() && to.size() == from.size();
    let with_more_qualifiers = from.clone().qualified(to_element.qualifiers);
    if !(to.is_void() || from.is_void() || to.matches(from) || to.matches(&with_more_qualifiers) || differ_in_sign) {
        return Some(Warning::IncompatiblePointers);
    }
    let (kept, given) = (to_element.qualifiers, from_element.qualifiers);
    let drops = given.constant && !kept.constant || given.volatile && !kept.volatile;
    (drops && from.signature().is_none()).then_some(Warning::DiscardedQualifiers)
}

impl Parser<'_> {
    /// Prepares `expr` to be used for its value: arrays and functions decay, and narrow bit-fields become `int`.
    pub(super) fn rvalue(&self, expr: Expr) -> Result<Expr> {
        let loc = expr.loc;
        Ok(match (&expr.ty.kind, &*expr.kind) {
            (Kind::Array(element, _), _) => {
                let ty = Type::clone(element).pointer();
                Expr::new(ExprKind::AddressOf(expr), ty, loc)
            }
            (Kind::Function(_), _) => expr.address(),
            (Kind::Record(_), _) if expr.ty.size().is_none() => {
                bail!(loc, "a value cannot have the incomplete type '{}'", expr.ty)
            }
            (_, ExprKind::Member { bits: Some(bits), .. }) if bits.width < 32 => expr.converted(&Type::INT),
            (_, ExprKind::Global(symbol)) => match self.globals.get(symbol).and_then(|global| global.value.clone()) {
                Some(value) => Expr { loc, ..value },
                None => expr,
            },
            _ => expr,
        })
    }

    fn rvalue_that(&self, expr: Expr, is_suitable: fn(&Type) -> bool, wanted: &str) -> Result<Expr> {
        let expr = self.rvalue(expr)?;
        if !is_suitable(&expr.ty) {
            bail!(expr.loc, "expected {wanted}, but the expression has type '{}'", expr.ty);
        }
        Ok(expr)
    }

    pub(super) fn integer_operand(&self, expr: Expr) -> Result<Expr> {
        self.rvalue_that(expr, Type::is_integer, "an integer")
    }

    pub(super) fn pointer_operand(&self, expr: Expr) -> Result<Expr> {
        self.rvalue_that(expr, Type::is_pointer, "a pointer")
    }

    pub(super) fn condition(&mut self, expr: Expr) -> Result<Expr> {
        if expr.ty.is_complex() {
            return self.convert_complex(expr, &Type::BOOL);
        }
        self.rvalue_that(expr, Type::is_scalar, "a number or a pointer")
    }

    /// A cast in the source, which in GNU C can also make a union from one of its members.
    pub(super) fn written_cast(&mut self, operand: Expr, ty: &Type) -> Result<Expr> {
        let mut operand = self.rvalue(operand)?;
        let members = ty.layout().filter(|_| ty.is_union());
        if members.iter().flat_map(|layout| &layout.members).any(|member| member.ty.matches(&operand.ty)) {
            let loc = operand.loc;
            let stores = vec![Store { offset: 0, bits: None, value: operand }];
            operand = Expr::new(ExprKind::Literal(self.add_local(ty.clone()), stores), ty.clone(), loc);
        }
        let mut result = self.cast(operand, ty)?;
        result.ty.marks = ty.marks;
        Ok(result)
    }

    pub(super) fn cast(&mut self, operand: Expr, ty: &Type) -> Result<Expr> {
        let operand = self.rvalue(operand)?;
        let (from, loc) = (&operand.ty, operand.loc);
        if (ty.is_complex() || from.is_complex()) && ty.is_number() && from.is_number() && !ty.matches(from) {
            return self.convert_complex(operand, ty);
        }
        let mixes_pointer_and_float = (from.is_pointer() && ty.is_float()) || (from.is_float() && ty.is_pointer());
        if !ty.is_void() && !ty.matches(from) && (!ty.is_scalar() || !from.is_scalar() || mixes_pointer_and_float) {
            bail!(loc, "cannot convert '{from}' to '{ty}'");
        }
        if ty.is_pointer() {
            self.check_new_pointer(&operand, ty)?;
        }
        let qualifiers = from.pointee().map(|pointee| pointee.innermost().qualifiers).unwrap_or_default();
        Ok(self.restrict_direction(Expr::new(ExprKind::Convert(operand), ty.unqualified(), loc), qualifiers))
    }

    /// Converts `value` as assignment to an object of type `ty` does.
    pub(super) fn assigned(&mut self, value: Expr, ty: &Type) -> Result<Expr> {
        let value = self.rvalue(value)?;
        let from = &value.ty;
        let warning = match (ty.pointee(), from.pointee()) {
            _ if ty.matches(from) => return Ok(value),
            (Some(to), Some(from)) => pointer_mismatch(to, from),
            (Some(_), None) if from.is_integer() && !is_null_constant(&value) => Some(Warning::IntegerConversion),
            (None, Some(_)) if ty.is_integer() && !ty.is_bool() => Some(Warning::IntegerConversion),
            _ => None,
        };
        if let Some(warning) = warning {
            let remark = if warning == Warning::DiscardedQualifiers { ", which drops a qualifier" } else { "" };
            self.warn(warning, value.loc, format!("'{from}' is converted to '{ty}' without a cast{remark}"));
        }
        self.cast(value, ty)
    }

    fn check_modifiable(target: &Expr) -> Result<()> {
        if !target.is_lvalue() || !(target.ty.is_scalar() || target.ty.layout().is_some()) {
            bail!(target.loc, "this expression of type '{}' cannot be assigned to", target.ty);
        }
        if target.ty.has_constant_part() {
            bail!(target.loc, "an object of type '{}' cannot be modified", target.ty);
        }
        Ok(())
    }

    pub(super) fn assign(&mut self, target: Expr, value: Expr) -> Result<Expr> {
        Self::check_modifiable(&target)?;
        let value = self.assigned(value, &target.ty)?;
        Ok(target.assign(value))
    }

    /// Compound assignment, increment and decrement.
    pub(super) fn update(
        &mut self,
        target: Expr,
        operator: Arithmetic,
        operand: Expr,
        yields_old: bool,
    ) -> Result<Expr> {
        let loc = target.loc;
        self.update_with(target, operand, yields_old, |p, old, operand| {
            p.binary(Operator::Arithmetic(operator), old, operand, loc)
        })
    }

    /// Replaces `target` with what `combine` makes of its old value and `operand`.
    pub(super) fn update_with(
        &mut self,
        target: Expr,
        operand: Expr,
        yields_old: bool,
        combine: impl FnOnce(&mut Self, Expr, Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        Self::check_modifiable(&target)?;
        let operand = self.rvalue(operand)?;
        let (ty, loc) = (target.ty.unqualified(), target.loc);
        let update = |p: &mut Self, operand| {
            let old = p.add_local(ty.clone());
            let is_narrow = target.bit_field().is_some_and(|bits| bits.width < 32);
            let old_value = p.local(old, loc).converted(&if is_narrow { Type::INT } else { ty.clone() });
            let new = combine(p, old_value, operand)?;
            let new = p.assigned(new, &ty)?;
            Ok(Expr::new(ExprKind::Update { target, old, new, yields_old }, ty, loc))
        };
        if evaluate_integer(&operand).is_some() { update(self, operand) } else { self.with_value(operand, update) }
    }

    pub(super) fn address_of(&mut self, operand: Expr) -> Result<Expr> {
        if !operand.is_lvalue() || operand.bit_field().is_some() {
            bail!(operand.loc, "this expression has no address");
        }
        let mut whole = &operand;
        while let ExprKind::Member { record, .. } = &*whole.kind {
            whole = record;
        }
        if matches!(*whole.kind, ExprKind::Local(local) if self.body.registers.contains(&local)) {
            bail!(operand.loc, "a 'register' variable has no address");
        }
        Ok(operand.address())
    }

    pub(super) fn dereference(&self, pointer: Expr, loc: Loc) -> Result<Expr> {
        let pointer = self.pointer_operand(pointer)?;
        let ty = pointer.ty.pointee().cloned().unwrap_or(Type::VOID);
        Ok(Expr::new(ExprKind::Dereference(pointer), ty, loc))
    }

    pub(super) fn subscript(&mut self, array: Expr, index: Expr, loc: Loc) -> Result<Expr> {
        let element = self.binary(Operator::Arithmetic(Arithmetic::Add), array, index, loc)?;
        self.dereference(element, loc).map(|element| self.as_subobject(element))
    }

    /// Reads a member's name and selects it from `record`.
    pub(super) fn member(&mut self, record: Expr) -> Result<Expr> {
        let (loc, name) = (self.loc(), self.identifier()?);
        let Some((_, member)) = record.ty.layout().and_then(|layout| find_member(&layout, name)) else {
            let incomplete =
                if record.ty.is_record() && record.ty.size().is_none() { "the incomplete type " } else { "" };
            bail!(loc, "{incomplete}'{}' has no member named '{name}'", record.ty)
        };
        if record.ty.qualifiers.atomic {
            bail!(loc, "'{}' can only be read and written whole", record.ty);
        }
        let ty = member.ty.qualified(record.ty.qualifiers);
        let narrowing = if record.ty.marks.keeps_bounds { Narrowing::None } else { self.narrowing(member.narrowing) };
        Ok(Expr::new(ExprKind::Member { record, offset: member.offset, bits: member.bits, narrowing }, ty, loc))
    }

    pub(super) fn unary_arithmetic(&mut self, operator: &str, operand: Expr) -> Result<Expr> {
        let loc = operand.loc;
        let operand = match operator {
            "!" => {
                let operand = self.condition(operand)?;
                return self.binary(Operator::Compare(Relation::Equal), operand, Expr::integer(0, Type::INT, loc), loc);
            }
            _ if operand.ty.is_complex() => return self.unary_complex(operator, operand),
            "~" => self.integer_operand(operand)?,
            _ => self.rvalue_that(operand, Type::is_arithmetic, "a number")?,
        };
        let ty = operand.ty.promoted();
        let operand = self.cast(operand, &ty)?;
        Ok(match operator {
            "~" => operand.apply(Arithmetic::Xor, Expr::integer(-1, Type::INT, loc).converted(&ty)),
            "-" => Expr::new(ExprKind::Negate(operand), ty, loc),
            _ => operand,
        })
    }

    pub(super) fn binary(&mut self, operator: Operator, left: Expr, right: Expr, loc: Loc) -> Result<Expr> {
        let (left, right) = (self.rvalue(left)?, self.rvalue(right)?);
        let types = (left.ty.clone(), right.ty.clone());
        let result = match operator {
            Operator::And => {
                Some(Expr::new(ExprKind::And(self.condition(left)?, self.condition(right)?), Type::INT, loc))
            }
            Operator::Or => {
                Some(Expr::new(ExprKind::Or(self.condition(left)?, self.condition(right)?), Type::INT, loc))
            }
            _ if left.ty.is_complex() || right.ty.is_complex() => self.binary_complex(operator, left, right)?,
            _ if !left.ty.is_scalar() || !right.ty.is_scalar() => None,
            Operator::Compare(relation) => comparison(relation, left, right),
            Operator::Arithmetic(operator) if left.ty.is_pointer() || right.ty.is_pointer() => {
                self.pointer_arithmetic(operator, left, right)?
            }
            Operator::Arithmetic(operator) => arithmetic(operator, left, right),
        };
        match result {
            Some(result) => Ok(Expr { loc, ..result }),
            None => bail!(loc, "the operator cannot be applied to '{}' and '{}'", types.0, types.1),
        }
    }

    fn pointer_arithmetic(&mut self, operator: Arithmetic, left: Expr, right: Expr) -> Result<Option<Expr>> {
        let (pointer, other) =
            if operator == Arithmetic::Add && right.ty.is_pointer() { (right, left) } else { (left, right) };
        let Some(element) = pointer.ty.pointee() else { return Ok(None) };
        let stride = self.size_of(element, pointer.loc)?.converted(&Type::LONG);
        Ok(match operator {
            Arithmetic::Add | Arithmetic::Subtract if other.ty.is_integer() => {
                Some(pointer.apply(operator, other.converted(&Type::LONG).apply(Arithmetic::Multiply, stride)))
            }
            Arithmetic::Subtract if other.ty.pointee().is_some_and(|other| are_alike(other, element)) => {
                let distance = pointer.converted(&Type::LONG).apply(operator, other.converted(&Type::LONG));
                // The division is exact, so a shift will do.
                Some(match evaluate_integer(&stride).filter(|stride| stride.count_ones() == 1) {
                    Some(bytes) => distance.apply(
                        Arithmetic::ShiftRight,
                        Expr::integer(bytes.trailing_zeros().into(), Type::LONG, stride.loc),
                    ),
                    None => distance.apply(Arithmetic::Divide, stride),
                })
            }
            _ => None,
        })
    }

    pub(super) fn conditional(&mut self, condition: Expr, yes: Expr, no: Expr) -> Result<Expr> {
        let (yes, no) = (self.rvalue(yes)?, self.rvalue(no)?);
        let condition = self.condition(condition)?;
        if (yes.ty.is_complex() || no.ty.is_complex()) && yes.ty.is_number() && no.ty.is_number() {
            let ty = self.common_complex(&yes.ty, &no.ty, condition.loc)?;
            return Ok(condition.select(self.cast(yes, &ty)?, self.cast(no, &ty)?));
        }
        let ty = match (yes.ty.pointee(), no.ty.pointee()) {
            _ if yes.ty.is_void() || no.ty.is_void() => Type::VOID,
            _ if yes.ty.is_arithmetic() && no.ty.is_arithmetic() => yes.ty.common(&no.ty),
            (Some(_), _) if no.ty.is_integer() || is_null_constant(&no) => yes.ty.unqualified(),
            (_, Some(_)) if yes.ty.is_integer() || is_null_constant(&yes) => no.ty.unqualified(),
            (Some(a), Some(b)) if a.matches(b) => a.clone().qualified(b.qualifiers).pointer(),
            (Some(a), Some(b)) => Type::VOID.qualified(a.qualifiers).qualified(b.qualifiers).pointer(),
            _ if yes.ty.matches(&no.ty) => yes.ty.unqualified(),
            _ => bail!(condition.loc, "the branches of '?:' have the types '{}' and '{}'", yes.ty, no.ty),
        };
        Ok(condition.select(yes.converted(&ty), no.converted(&ty)))
    }

    pub(super) fn call(&mut self, callee: Expr, arguments: Vec<Expr>, loc: Loc) -> Result<Expr> {
        let symbol = if let ExprKind::Global(symbol) = *callee.kind { Some(symbol) } else { None };
        let callee = self.rvalue(callee)?;
        let Some(signature) = callee.ty.pointee().and_then(Type::signature).cloned() else {
            bail!(loc, "an expression of type '{}' cannot be called", callee.ty)
        };
        let (given, named) = (arguments.len(), signature.parameters.len());
        if given < named || (given > named && signature.prototyped && !signature.variadic) {
            let name = symbol.map_or("the function".to_owned(), |symbol| format!("'{}'", self.unit[symbol].name));
            bail!(loc, "too {} arguments to {name}, which has {named}", if given < named { "few" } else { "many" });
        }
        let mut converted = Vec::with_capacity(given);
        for (index, argument) in arguments.into_iter().enumerate() {
            let ty = signature.parameters.get(index).cloned().unwrap_or_else(|| argument.ty.promoted_argument());
            if ty.size().is_none() {
                bail!(argument.loc, "an argument cannot have type '{ty}'");
            }
            converted.push(self.assigned(argument, &ty)?);
        }
        if signature.result.is_record() && signature.result.size().is_none() {
            bail!(loc, "the function returns the incomplete type '{}'", signature.result);
        }
        let returns =
            symbol.and_then(|symbol| self.globals.get(&symbol)).map_or(Returns::Once, |global| global.returns);
        Ok(Expr::new(ExprKind::Call { callee, arguments: converted, returns }, signature.result.clone(), loc))
    }

    /// Calls a library function that the program need not have declared. The arguments have the right types already.
    pub(super) fn library_call(&mut self, name: &str, arguments: Vec<Expr>, result: Type, loc: Loc) -> Expr {
        let parameters = arguments.iter().map(|argument| argument.ty.unqualified()).collect();
        let signature = Signature { result: result.clone(), parameters, variadic: false, prototyped: true };
        let function =
            Expr::new(ExprKind::Global(self.unit.named(name)), Type::new(Kind::Function(Rc::new(signature))), loc);
        Expr::new(ExprKind::Call { callee: function.address(), arguments, returns: Returns::Once }, result, loc)
    }
}

/// Whether pointers to these can be subtracted. Enumerations have no types of their own here, so integers go by size.
fn are_alike(first: &Type, second: &Type) -> bool {
    let are_plain = [first, second].iter().all(|ty| ty.is_integer() || ty.is_void() || ty.is_array());
    first.matches(second) || are_plain && first.size().unwrap_or(1) == second.size().unwrap_or(1)
}

/// As in CHERI C, pointers are compared by their addresses alone.
fn comparison(relation: Relation, left: Expr, right: Expr) -> Option<Expr> {
    let ty = match (left.ty.is_pointer() || right.ty.is_pointer(), left.ty.is_float() || right.ty.is_float()) {
        (true, true) => return None,
        (true, false) => Type::ULONG,
        (false, _) => left.ty.common(&right.ty),
    };
    Some(left.converted(&ty).compare(relation, right.converted(&ty)))
}

fn arithmetic(operator: Arithmetic, left: Expr, right: Expr) -> Option<Expr> {
    use Arithmetic::*;
    if !matches!(operator, Add | Subtract | Multiply | Divide) && (left.ty.is_float() || right.ty.is_float()) {
        return None;
    }
    if matches!(operator, ShiftLeft | ShiftRight) {
        let (ty, count) =
            (left.ty.promoted(), if right.ty.size() > Some(8) { Type::LONG } else { right.ty.promoted() });
        return Some(left.converted(&ty).apply(operator, right.converted(&count)));
    }
    let ty = left.ty.common(&right.ty);
    // The result of `__intcap` arithmetic is derived from the left operand, unless only the right can be valid.
    let swap = ty.has_rank(Rank::Cap) && commutes(operator) && lacks_provenance(&left);
    let (left, right) = if swap { (right, left) } else { (left, right) };
    Some(left.converted(&ty).apply(operator, right.converted(&ty)))
}
