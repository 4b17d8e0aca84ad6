//! Statements. Structured control flow is turned into labels and jumps as it is read.

use std::mem::{replace, take};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Parser, Scope};
use crate::diagnostic::{Loc, Result, Warning, bail};
use crate::object::SymbolId;
use crate::syntax::ast::{self, Case, Expr, ExprKind, LabelId, Local, LocalId, Stmt};
use crate::syntax::lexer::TokenKind;
use crate::syntax::types::{Integer, Signature, Type};

const INTO_AN_ARRAY: &str = "this jumps past the declaration of a variable-length array";

/// A variable with the `cleanup` attribute, and the call to make when it goes out of scope.
type Cleanup = (LocalId, Expr);

/// Where `break` or `continue` goes, and how many cleanups are still pending there.
#[derive(Clone, Copy)]
pub struct Exit {
    label: LabelId,
    cleanups: usize,
}

struct Switch {
    ty: Integer,
    cases: Vec<(Case, Loc)>,
    default: Option<LabelId>,
    last_array: Option<LocalId>,
}

struct NamedLabel<'a> {
    name: &'a str,
    first_mention: Loc,
    /// Once it is defined: the variables with cleanups that are in scope there.
    scope: Option<Vec<LocalId>>,
    last_array: Option<LocalId>,
}

/// A `goto` that may leave the scope of some cleanups. It goes by way of `label`, where they will be run.
struct Detour {
    label: LabelId,
    target: LabelId,
    cleanups: Vec<Cleanup>,
    loc: Loc,
}

/// The state of the function that is being read.
#[derive(Default)]
pub struct Body<'a> {
    pub function: Option<(&'a str, Rc<Signature>)>,
    pub locals: Vec<Local>,
    pub label_count: usize,
    pub label_symbols: Vec<(LabelId, SymbolId)>,
    pub calls_alloca: bool,
    pub scopes: Vec<ast::Scope>,
    pub cleanups: Vec<Cleanup>,
    /// The latest variable-length array that is still in scope.
    pub last_array: Option<LocalId>,
    /// The one that was still in scope when each was declared.
    pub outer_arrays: FxHashMap<LocalId, Option<LocalId>>,
    /// The variables that are declared `register`.
    pub registers: FxHashSet<LocalId>,
    /// Each `goto`, with the latest such array.
    gotos: Vec<(LabelId, Option<LocalId>, Loc)>,
    label_names: FxHashMap<&'a str, LabelId>,
    labels: FxHashMap<LabelId, NamedLabel<'a>>,
    /// The meanings that `__label__` has hidden.
    hidden_labels: Vec<(&'a str, Option<LabelId>)>,
    detours: Vec<Detour>,
    break_to: Option<Exit>,
    continue_to: Option<Exit>,
    switch: Option<Switch>,
}

impl<'a> Body<'a> {
    fn new_label(&mut self) -> LabelId {
        self.label_count += 1;
        LabelId(self.label_count - 1)
    }

    fn named_label(&mut self, name: &'a str, loc: Loc) -> LabelId {
        let label = self.label_names.get(name).copied().unwrap_or_else(|| self.new_label());
        self.label_names.insert(name, label);
        self.labels.entry(label).or_insert(NamedLabel { name, first_mention: loc, scope: None, last_array: None });
        label
    }

    fn exit(&self, label: LabelId) -> Option<Exit> {
        Some(Exit { label, cleanups: self.cleanups.len() })
    }

    /// Where `break` and `continue` go.
    pub fn exits(&self) -> [Option<Exit>; 2] {
        [self.break_to, self.continue_to]
    }

    pub fn restore_exits(&mut self, exits: [Option<Exit>; 2]) {
        [self.break_to, self.continue_to] = exits;
    }

    fn check_jumps(&self) -> Result<()> {
        let undefined = self.labels.iter().filter(|(_, label)| label.scope.is_none()).min_by_key(|(id, _)| id.0);
        if let Some((_, label)) = undefined {
            bail!(label.first_mention, "the label '{}' is not defined", label.name);
        }
        for &(label, last_array, loc) in &self.gotos {
            let mut in_scope = std::iter::successors(last_array, |array| self.outer_arrays[array]);
            if self.labels[&label].last_array.is_some_and(|needed| !in_scope.any(|array| array == needed)) {
                bail!(loc, "{INTO_AN_ARRAY}");
            }
        }
        Ok(())
    }

    /// The calls for all but the first `kept` cleanups.
    fn unwind(&self, kept: usize) -> impl Iterator<Item = Stmt> {
        self.cleanups[kept..].iter().rev().map(|cleanup| Stmt::Expr(cleanup.1.clone()))
    }
}

impl<'a> Parser<'a> {
    /// Reads a function's outermost block.
    pub(super) fn function_body(&mut self, code: &mut Vec<Stmt>) -> Result<()> {
        self.expect("{")?;
        let end = self.block_items(code)?;
        code.extend(self.body.unwind(0));
        code.push(Stmt::Return(None, end));
        if self.errors > 0 {
            return Ok(());
        }
        self.body.check_jumps()?;
        for Detour { label, target, cleanups, loc } in take(&mut self.body.detours) {
            let stays =
                |variable| self.body.labels[&target].scope.as_ref().is_some_and(|scope| scope.contains(variable));
            code.push(Stmt::Label(label));
            code.extend(
                cleanups.iter().rev().filter(|cleanup| !stays(&cleanup.0)).map(|cleanup| Stmt::Expr(cleanup.1.clone())),
            );
            code.push(Stmt::Goto(target, loc));
        }
        Ok(())
    }

    /// Gives the position of the closing brace.
    fn block_items(&mut self, code: &mut Vec<Stmt>) -> Result<Loc> {
        while !self.at("}") {
            if self.peek().kind == TokenKind::End {
                return Err(self.expected("'}'"));
            }
            self.recovering(|p| p.statement(code).map(drop))?;
        }
        Ok(self.advance().loc)
    }

    /// Runs `inside` in a new scope, and adds that scope's cleanups to `code`.
    fn scoped<T>(
        &mut self,
        code: &mut Vec<Stmt>,
        inside: impl FnOnce(&mut Self, &mut Vec<Stmt>) -> Result<T>,
    ) -> Result<T> {
        let (cleanups, last_array, hidden_labels) =
            (self.body.cleanups.len(), self.body.last_array, self.body.hidden_labels.len());
        self.scopes.push(Scope::default());
        // The brace or the `for` has been read already.
        let start = self.input.tokens[self.position.clamp(1, self.input.tokens.len()) - 1].loc.offset;
        let result = inside(self, code)?;
        self.describe_scope(start..self.loc().offset);
        self.scopes.pop();
        code.extend(self.body.unwind(cleanups));
        self.body.cleanups.truncate(cleanups);
        self.body.last_array = last_array;
        for (name, outer) in self.body.hidden_labels.split_off(hidden_labels) {
            self.body.label_names.remove(name);
            self.body.label_names.extend(outer.map(|label| (name, label)));
        }
        Ok(result)
    }

    pub(super) fn statement_expression(&mut self) -> Result<Expr> {
        let loc = self.advance().loc;
        if self.body.function.is_none() {
            bail!(loc, "a statement expression is only allowed inside a function");
        }
        let mut code = Vec::new();
        let result = self.scoped(&mut code, |p, code| {
            let mut ends_with_expression = false;
            while !p.eat("}") {
                ends_with_expression = p.statement(code)?;
            }
            let Some(Stmt::Expr(last)) = code.pop_if(|_| ends_with_expression) else { return Ok(None) };
            if last.ty.is_void() {
                code.push(Stmt::Expr(last));
                return Ok(None);
            }
            // The value is saved, since cleanups may yet run.
            let saved = p.add_local(last.ty.unqualified());
            code.push(Stmt::Expr(p.local(saved, loc).assign(last)));
            Ok(Some(p.local(saved, loc)))
        })?;
        let ty = result.as_ref().map_or(Type::VOID, |result| result.ty.clone());
        Ok(Expr::new(ExprKind::Statements(code, result), ty, loc))
    }

    /// Reads a statement or a declaration, and tells whether it was an expression.
    fn statement(&mut self, code: &mut Vec<Stmt>) -> Result<bool> {
        while self.label(code)? {
            if self.at("}") {
                return Ok(false);
            }
        }
        let token = self.peek();
        if self.starts_type(token) {
            return self.declaration(code).map(|()| false);
        }
        if self.static_assertion()? {
            return Ok(false);
        }
        let read: fn(&mut Self, &mut Vec<Stmt>, Loc) -> Result<()> = match token.text {
            ";" => |_, _, _| Ok(()),
            "{" => |p, code, _| p.scoped(code, Self::block_items).map(drop),
            "if" => Self::if_statement,
            "while" => Self::while_statement,
            "do" => Self::do_statement,
            "for" => |p, code, loc| p.scoped(code, |p, code| p.for_statement(code, loc)),
            "switch" => Self::switch_statement,
            "break" => |p, code, loc| p.leave(p.body.break_to, code, loc),
            "continue" => |p, code, loc| p.leave(p.body.continue_to, code, loc),
            "goto" => Self::goto_statement,
            "return" => Self::return_statement,
            "asm" => Self::assembly,
            "__label__" => Self::local_labels,
            _ => {
                self.reject_unknown_type_name()?;
                code.push(Stmt::Expr(self.value()?));
                return self.expect(";").map(|()| true);
            }
        };
        self.advance();
        self.nested(|p| read(p, code, token.loc)).map(|()| false)
    }

    pub(super) fn value(&mut self) -> Result<Expr> {
        let expr = self.expression()?;
        self.rvalue(expr)
    }

    fn label(&mut self, code: &mut Vec<Stmt>) -> Result<bool> {
        let token = self.peek();
        let label = if token.kind == TokenKind::Identifier && self.peek_at(1).text == ":" {
            self.advance();
            let label = self.body.named_label(token.text, token.loc);
            let scope = self.body.cleanups.iter().map(|cleanup| cleanup.0).collect();
            if self.body.labels.get_mut(&label).and_then(|label| label.scope.replace(scope)).is_some() {
                bail!(token.loc, "duplicate label '{}'", token.text);
            }
            self.body.labels.entry(label).and_modify(|label| label.last_array = self.body.last_array);
            label
        } else if self.eat("case") || self.eat("default") {
            self.case_label(token.text == "case", token.loc)?
        } else {
            return Ok(false);
        };
        code.push(Stmt::Label(label));
        self.expect(":").map(|()| true)
    }

    fn case_label(&mut self, has_value: bool, loc: Loc) -> Result<LabelId> {
        let low = if has_value { Some(self.integer_constant()?) } else { None };
        let high = if has_value && self.eat("...") { Some(self.integer_constant()?) } else { low };
        let label = self.body.new_label();
        let Some(switch) = &mut self.body.switch else { bail!(loc, "the label is not within a switch") };
        if switch.last_array != self.body.last_array && self.errors == 0 {
            bail!(loc, "{INTO_AN_ARRAY}");
        }
        match low.zip(high).map(|(low, high)| (switch.ty.wrap(low), switch.ty.wrap(high))) {
            Some((low, high)) => switch.cases.extend((low <= high).then_some((Case { low, high, label }, loc))),
            None if switch.default.is_some() => bail!(loc, "duplicate default label"),
            None => switch.default = Some(label),
        }
        Ok(label)
    }

    /// Reads a condition that goes on if it holds, and otherwise jumps to `no`.
    fn guard(&mut self, no: LabelId, code: &mut Vec<Stmt>) -> Result<()> {
        let (condition, yes) = (self.expression()?, self.body.new_label());
        code.extend([Stmt::Branch { condition: self.condition(condition)?, yes, no }, Stmt::Label(yes)]);
        Ok(())
    }

    fn if_statement(&mut self, code: &mut Vec<Stmt>, loc: Loc) -> Result<()> {
        let mut end = self.body.new_label();
        self.parenthesised(|p| p.guard(end, code))?;
        self.statement(code)?;
        if self.eat("else") {
            let otherwise = replace(&mut end, self.body.new_label());
            code.extend([Stmt::Goto(end, loc), Stmt::Label(otherwise)]);
            self.statement(code)?;
        }
        code.push(Stmt::Label(end));
        Ok(())
    }

    /// Reads a loop's body, and marks the place after it where `continue` goes.
    fn loop_body(&mut self, end: LabelId, code: &mut Vec<Stmt>) -> Result<()> {
        let next = self.body.new_label();
        let outer = (self.body.break_to, self.body.continue_to);
        (self.body.break_to, self.body.continue_to) = (self.body.exit(end), self.body.exit(next));
        self.statement(code)?;
        (self.body.break_to, self.body.continue_to) = outer;
        code.push(Stmt::Label(next));
        Ok(())
    }

    fn while_statement(&mut self, code: &mut Vec<Stmt>, loc: Loc) -> Result<()> {
        let (top, end) = (self.body.new_label(), self.body.new_label());
        code.push(Stmt::Label(top));
        self.parenthesised(|p| p.guard(end, code))?;
        self.loop_body(end, code)?;
        code.extend([Stmt::Goto(top, loc), Stmt::Label(end)]);
        Ok(())
    }

    fn do_statement(&mut self, code: &mut Vec<Stmt>, loc: Loc) -> Result<()> {
        let (top, end) = (self.body.new_label(), self.body.new_label());
        code.push(Stmt::Label(top));
        self.loop_body(end, code)?;
        self.expect("while")?;
        self.parenthesised(|p| p.guard(end, code))?;
        code.extend([Stmt::Goto(top, loc), Stmt::Label(end)]);
        self.expect(";")
    }

    fn for_statement(&mut self, code: &mut Vec<Stmt>, loc: Loc) -> Result<()> {
        let (top, end) = (self.body.new_label(), self.body.new_label());
        self.expect("(")?;
        if self.starts_type(self.peek()) {
            self.declaration(code)?;
        } else if !self.eat(";") {
            self.reject_unknown_type_name()?;
            code.push(Stmt::Expr(self.value()?));
            self.expect(";")?;
        }
        code.push(Stmt::Label(top));
        if !self.at(";") {
            self.guard(end, code)?;
        }
        self.expect(";")?;
        let step = if self.at(")") { None } else { Some(Stmt::Expr(self.value()?)) };
        self.expect(")")?;
        self.loop_body(end, code)?;
        code.extend(step.into_iter().chain([Stmt::Goto(top, loc), Stmt::Label(end)]));
        Ok(())
    }

    fn switch_statement(&mut self, code: &mut Vec<Stmt>, loc: Loc) -> Result<()> {
        let value = self.parenthesised(Self::value)?;
        let promoted = value.ty.promoted();
        let Some(ty) = promoted.as_integer().filter(|ty| ty.bits() <= 64) else {
            bail!(loc, "cannot switch on '{}'", value.ty)
        };
        let end = self.body.new_label();
        let switch = Switch { ty, cases: Vec::new(), default: None, last_array: self.body.last_array };
        let outer = (self.body.break_to, self.body.switch.replace(switch));
        self.body.break_to = self.body.exit(end);
        let mut body = Vec::new();
        let outcome = self.statement(&mut body);
        let Switch { mut cases, default, .. } = self.body.switch.take().expect("inner switches restore the outer one");
        (self.body.break_to, self.body.switch) = outer;
        outcome?;
        cases.sort_by_key(|(case, _)| case.low);
        if let Some([_, (case, loc)]) = cases.array_windows().find(|[(a, _), (b, _)]| a.high >= b.low) {
            bail!(loc, "duplicate case value {}", case.low);
        }
        let cases = cases.into_iter().map(|(case, _)| case).collect();
        code.extend([
            Stmt::Switch { value: value.converted(&promoted), cases, default: default.unwrap_or(end) },
            Stmt::Block(body),
            Stmt::Label(end),
        ]);
        Ok(())
    }

    fn leave(&mut self, exit: Option<Exit>, code: &mut Vec<Stmt>, loc: Loc) -> Result<()> {
        let Some(exit) = exit else { bail!(loc, "there is no enclosing loop or switch to leave") };
        code.extend(self.body.unwind(exit.cleanups));
        code.push(Stmt::Goto(exit.label, loc));
        self.expect(";")
    }

    fn goto_statement(&mut self, code: &mut Vec<Stmt>, loc: Loc) -> Result<()> {
        if self.eat("*") {
            let target = self.expression()?;
            code.push(Stmt::ComputedGoto(self.pointer_operand(target)?));
            return self.expect(";");
        }
        let name = self.identifier()?;
        let mut label = self.body.named_label(name, loc);
        self.body.gotos.push((label, self.body.last_array, loc));
        if !self.body.cleanups.is_empty() {
            let target = replace(&mut label, self.body.new_label());
            self.body.detours.push(Detour { label, target, cleanups: self.body.cleanups.clone(), loc });
        }
        code.push(Stmt::Goto(label, loc));
        self.expect(";")
    }

    /// Reads the name after `&&`. The address of a label is a sentry, like that of a function.
    pub(super) fn label_address(&mut self) -> Result<Expr> {
        let (loc, name) = (self.loc(), self.identifier()?);
        if self.body.function.is_none() {
            bail!(loc, "the label '{name}' is not inside a function");
        }
        let label = self.body.named_label(name, loc);
        let symbol =
            self.body.label_symbols.iter().find(|known| known.0 == label).map(|known| known.1).unwrap_or_else(|| {
                let symbol = self.unit.add_local("");
                self.body.label_symbols.push((label, symbol));
                symbol
            });
        Ok(Expr::new(ExprKind::Global(symbol), Type::VOID, loc).address())
    }

    fn local_labels(&mut self, _: &mut Vec<Stmt>, _: Loc) -> Result<()> {
        loop {
            let (name, label) = (self.identifier()?, self.body.new_label());
            let outer = self.body.label_names.insert(name, label);
            self.body.hidden_labels.push((name, outer));
            if !self.eat(",") {
                return self.expect(";");
            }
        }
    }

    fn return_statement(&mut self, code: &mut Vec<Stmt>, loc: Loc) -> Result<()> {
        let ty = self.body.function.as_ref().map_or(Type::VOID, |function| function.1.result.clone());
        let mut result = if self.at(";") { None } else { Some(self.value()?) };
        match &result {
            None if !ty.is_void() && !self.dialect.is_c89 => {
                self.warn(Warning::ReturnType, loc, format!("the function has to return '{ty}'"));
            }
            Some(value) if ty.is_void() && !value.ty.is_void() => {
                self.warn(Warning::ReturnType, loc, "the function returns 'void', and not a value".to_owned());
            }
            _ => {}
        }
        if let Some(value) = result.take() {
            let value = self.assigned(value, &ty)?;
            if ty.is_void() {
                code.push(Stmt::Expr(value));
            } else if self.body.cleanups.is_empty() {
                result = Some(value);
            } else {
                let saved = self.add_local(ty);
                code.push(Stmt::Expr(self.local(saved, loc).assign(value)));
                result = Some(self.local(saved, loc));
            }
        }
        code.extend(self.body.unwind(0));
        code.push(Stmt::Return(result, loc));
        self.expect(";")
    }
}
