//! The grammar of expressions. What the operators mean for each type is in [`super::operator`].

use super::operator::Operator;
use super::record::member_alignment;
use super::{Global, Name, Parser, cheri, literal};
use crate::diagnostic::{Loc, Result, bail};
use crate::object::SymbolId;
use crate::syntax::ast::{Arithmetic, Expr, ExprKind, Relation};
use crate::syntax::constant::evaluate_integer;
use crate::syntax::lexer::TokenKind;
use crate::syntax::types::{Kind, Length, Type};
use crate::unit::Definition;

/// A binary operator and its precedence.
fn binary_operator(text: &str) -> Option<(Operator, u8)> {
    use Arithmetic::*;
    let (arithmetic, compare) = (Operator::Arithmetic, Operator::Compare);
    Some(match text {
        "||" => (Operator::Or, 1),
        "&&" => (Operator::And, 2),
        "|" => (arithmetic(Or), 3),
        "^" => (arithmetic(Xor), 4),
        "&" => (arithmetic(And), 5),
        "==" => (compare(Relation::Equal), 6),
        "!=" => (compare(Relation::NotEqual), 6),
        "<" => (compare(Relation::Less), 7),
        "<=" => (compare(Relation::LessOrEqual), 7),
        ">" => (compare(Relation::Greater), 7),
        ">=" => (compare(Relation::GreaterOrEqual), 7),
        "<<" => (arithmetic(ShiftLeft), 8),
        ">>" => (arithmetic(ShiftRight), 8),
        "+" => (arithmetic(Add), 9),
        "-" => (arithmetic(Subtract), 9),
        "*" => (arithmetic(Multiply), 10),
        "/" => (arithmetic(Divide), 10),
        "%" => (arithmetic(Remainder), 10),
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.nested(|p| {
            let mut result = p.assignment()?;
            while p.eat(",") {
                p.deepen()?;
                result = p.rvalue(result)?.then(p.operand()?);
            }
            Ok(result)
        })
    }

    /// Reads an assignment expression for its value.
    pub(super) fn operand(&mut self) -> Result<Expr> {
        let expr = self.assignment()?;
        self.rvalue(expr)
    }

    pub(super) fn integer_constant(&mut self) -> Result<i128> {
        let expr = self.conditional_expression()?;
        let expr = self.integer_operand(expr)?;
        evaluate_integer(&expr).ok_or_else(|| expr.loc.error("expected an integer constant"))
    }

    pub(super) fn assignment(&mut self) -> Result<Expr> {
        let target = self.conditional_expression()?;
        let token = self.peek();
        let Some(operator) = token.text.strip_suffix('=') else { return Ok(target) };
        self.advance();
        let value = self.nested(Self::assignment)?;
        let mut result = match binary_operator(operator) {
            Some((Operator::Arithmetic(operator), _)) => self.update(target, operator, value, false)?,
            _ => self.assign(target, value)?,
        };
        result.loc = token.loc;
        Ok(result)
    }

    fn conditional_expression(&mut self) -> Result<Expr> {
        let condition = self.nested(|p| p.binary_expression(1))?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let condition = self.rvalue(condition)?;
        let yes = if self.at(":") { None } else { Some(self.expression()?) };
        self.expect(":")?;
        let no = self.nested(Self::conditional_expression)?;
        match yes {
            Some(yes) => self.conditional(condition, yes, no),
            None if evaluate_integer(&condition).is_some() => self.conditional(condition.clone(), condition, no),
            None => self.with_value(condition, |p, value| p.conditional(value.clone(), value, no)),
        }
    }

    fn binary_expression(&mut self, loosest: u8) -> Result<Expr> {
        let mut left = self.unary()?;
        while let Some((operator, precedence)) = binary_operator(self.peek().text).filter(|found| found.1 >= loosest) {
            let loc = self.advance().loc;
            self.deepen()?;
            let right = self.nested(|p| p.binary_expression(precedence + 1))?;
            if let Operator::Arithmetic(operator) = operator {
                self.check_provenance(operator, &left, &right, loc);
            }
            left = self.binary(operator, left, right, loc)?;
        }
        Ok(left)
    }

    fn at_parenthesised_type(&self) -> bool {
        self.at("(") && self.starts_type(self.peek_at(1))
    }

    /// Reads a cast expression.
    pub(super) fn unary(&mut self) -> Result<Expr> {
        self.deepen()?;
        let token = self.peek();
        let loc = token.loc;
        if self.at("(") && cheri::CASTS.contains(&self.peek_at(1).text) {
            return self.cheri_cast();
        }
        if self.at_parenthesised_type() {
            let outer_lengths = self.pending_lengths.len();
            let ty = self.parenthesised(Self::type_name)?;
            let result = if self.at("{") {
                self.compound_literal(ty, loc)?
            } else {
                self.unary().and_then(|operand| self.written_cast(operand, &ty))?
            };
            return Ok(self.after_lengths(outer_lengths, result));
        }
        if !matches!(
            token.text,
            "&" | "*" | "+" | "-" | "~" | "!" | "++" | "--" | "&&" | "sizeof" | "_Alignof" | "__real__" | "__imag__"
        ) {
            let primary = self.primary()?;
            return self.postfix(primary);
        }
        self.advance();
        match token.text {
            "&&" => return self.label_address(),
            "sizeof" | "_Alignof" => return self.size_query(token.text == "sizeof", loc),
            _ => {}
        }
        let operand = self.unary()?;
        match token.text {
            "&" => self.address_of(operand),
            "*" => self.dereference(operand, loc),
            "__real__" | "__imag__" => self.select_part(operand, token.text == "__imag__"),
            "++" | "--" => self.step(operand, token.text, false),
            operator => self.unary_arithmetic(operator, operand),
        }
    }

    /// Puts the evaluation of the array lengths that a type name has just mentioned before `expr`.
    fn after_lengths(&mut self, outer_lengths: usize, expr: Expr) -> Expr {
        let lengths = self.pending_lengths.split_off(outer_lengths.min(self.pending_lengths.len()));
        lengths.into_iter().rev().fold(expr, |rest, length| length.then(rest))
    }

    fn step(&mut self, target: Expr, operator: &str, yields_old: bool) -> Result<Expr> {
        let one = Expr::integer(1, Type::INT, target.loc);
        self.update(target, if operator == "++" { Arithmetic::Add } else { Arithmetic::Subtract }, one, yields_old)
    }

    fn size_query(&mut self, wants_size: bool, loc: Loc) -> Result<Expr> {
        let outer_lengths = self.pending_lengths.len();
        let mut declared_align = 1;
        let mut member_align = None;
        let ty = if self.at_parenthesised_type() {
            let ty = self.parenthesised(Self::type_name)?;
            if self.at("{") { self.compound_literal(ty, loc)?.ty } else { ty }
        } else {
            let operand = self.unary()?;
            match *operand.kind {
                ExprKind::Member { bits: Some(_), .. } => bail!(loc, "a bit-field has no size or alignment"),
                ExprKind::Member { ref record, offset, .. } => {
                    member_align = record.ty.layout().and_then(|layout| member_alignment(&layout, offset, &operand.ty));
                }
                ExprKind::Local(local) => declared_align = self.body.locals[local.0].align,
                ExprKind::Global(symbol) => declared_align = self.globals.get(&symbol).map_or(1, |global| global.align),
                _ => {}
            }
            operand.ty
        };
        let result = if wants_size {
            self.size_of(&ty, loc)?
        } else {
            Expr::integer(member_align.unwrap_or(ty.align().max(declared_align)).into(), Type::ULONG, loc)
        };
        Ok(self.after_lengths(outer_lengths, result))
    }

    pub(super) fn size_of(&self, ty: &Type, loc: Loc) -> Result<Expr> {
        let constant = |size: u64| Expr::integer(size.into(), Type::ULONG, loc);
        Ok(match (&ty.kind, ty.size()) {
            (_, Some(size)) => constant(size),
            (Kind::Void | Kind::Function(_), _) => constant(1),
            (Kind::Array(element, Length::Fixed(count)), _) => {
                self.size_of(element, loc)?.apply(Arithmetic::Multiply, constant(*count))
            }
            (Kind::Array(element, Length::Variable(count)), _) if count.0 < self.body.locals.len() => {
                self.size_of(element, loc)?.apply(Arithmetic::Multiply, self.local(*count, loc).converted(&Type::ULONG))
            }
            _ => bail!(loc, "the size of the incomplete type '{ty}' is not known"),
        })
    }

    fn compound_literal(&mut self, ty: Type, loc: Loc) -> Result<Expr> {
        let literal = if self.in_static_initialiser || self.at_file_scope() {
            let (ty, initialiser) = self.initialiser(ty)?;
            let data = self.static_data(&Global::new(ty.clone(), loc), &initialiser)?;
            let symbol = self.unit.add_local("");
            self.define(symbol, Definition::Data(data), loc)?;
            Expr::new(ExprKind::Global(symbol), ty, loc)
        } else {
            let (ty, initialiser) = self.automatic_initialiser(ty)?;
            Expr::new(ExprKind::Literal(self.add_local(ty.clone()), initialiser), ty, loc)
        };
        self.postfix(literal)
    }

    fn postfix(&mut self, mut expr: Expr) -> Result<Expr> {
        while matches!(self.peek().text, "[" | "(" | "." | "->" | "++" | "--") {
            self.deepen()?;
            let token = self.advance();
            expr = match token.text {
                "[" => {
                    let index = self.expression()?;
                    self.expect("]")?;
                    self.subscript(expr, index, token.loc)?
                }
                "(" => {
                    let (loc, arguments) = (expr.loc, self.arguments()?);
                    self.call(expr, arguments, loc)?
                }
                "." => self.member(expr)?,
                "->" => self.dereference(expr, token.loc).and_then(|record| self.member(record))?,
                operator => self.step(expr, operator, true)?,
            };
        }
        Ok(expr)
    }

    /// Reads the arguments of a call, and its closing parenthesis.
    pub(super) fn arguments(&mut self) -> Result<Vec<Expr>> {
        let mut arguments = Vec::new();
        let mut more = !self.at(")");
        while more {
            arguments.push(self.operand()?);
            more = self.eat(",");
        }
        self.expect(")").map(|()| arguments)
    }

    fn primary(&mut self) -> Result<Expr> {
        let token = self.peek();
        match (token.kind, token.text) {
            (TokenKind::Number, _) => self.number(),
            (TokenKind::Character(index), _) => {
                literal::character(&self.input.literals[index as usize], self.advance().loc)
            }
            (TokenKind::String(_), _) => self.string_literal(),
            (TokenKind::Identifier, _) => self.identifier().and_then(|name| self.name(name, token.loc)),
            (_, "(") if self.peek_at(1).text == "{" => self.parenthesised(Self::statement_expression),
            (_, "(") => self.parenthesised(Self::expression),
            (_, "_Generic") => {
                self.advance();
                self.parenthesised(Self::generic_selection)
            }
            _ => Err(self.expected("an expression")),
        }
    }

    pub(super) fn name(&mut self, name: &'a str, loc: Loc) -> Result<Expr> {
        Ok(match &self.look_up(name).cloned() {
            Some(Name::Local(local)) => self.local(*local, loc),
            Some(Name::Global(symbol)) => self.global(*symbol, loc),
            Some(Name::Enumerator(value, ty)) => Expr::integer(*value, ty.clone(), loc),
            Some(Name::VariableArray(pointer, ty)) => {
                Expr::new(ExprKind::Dereference(self.local(*pointer, loc)), ty.clone(), loc)
            }
            Some(Name::Typedef(_)) => bail!(loc, "expected an expression before the type name '{name}'"),
            None if matches!(name, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__") => {
                let function = self.body.function.as_ref().map_or("", |function| function.0);
                self.string(function.into(), Type::CHAR, loc)
            }
            None if self.eat("(") => self.builtin(name, loc)?,
            None => return Err(self.undeclared(name, loc, format!("'{name}' is not declared"))),
        })
    }

    pub(super) fn global(&self, symbol: SymbolId, loc: Loc) -> Expr {
        let global = &self.globals[&symbol];
        let kind = if global.thread_local { ExprKind::ThreadLocal(symbol) } else { ExprKind::Global(symbol) };
        Expr::new(kind, global.ty.clone(), loc)
    }

    fn generic_selection(&mut self) -> Result<Expr> {
        let control = self.assignment()?;
        let control = if control.bit_field().is_some() { control } else { self.rvalue(control)? };
        let (mut chosen, mut fallback) = (None, None);
        while self.eat(",") {
            let ty = if self.eat("default") { None } else { Some(self.type_name()?) };
            self.expect(":")?;
            let result = self.assignment()?;
            match ty {
                None if fallback.is_some() => bail!(result.loc, "'_Generic' has two defaults"),
                None => fallback = Some(result),
                Some(ty) if ty.matches(&control.ty) && ty.qualifiers == Default::default() => {
                    if chosen.replace(result).is_some() {
                        bail!(control.loc, "two associations of '_Generic' match '{ty}'");
                    }
                }
                Some(_) => {}
            }
        }
        chosen
            .or(fallback)
            .ok_or_else(|| control.loc.error(format!("no association of '_Generic' matches '{}'", control.ty)))
    }
}
