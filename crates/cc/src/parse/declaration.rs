//! Declarations of variables and functions, and function definitions.

use std::mem::take;

use super::declarator::{Declarator, Parameters, Specifiers, Storage};
use super::describe::Alias;
use super::statement::Body;
use super::{Global, Name, Parser, section};
use crate::diagnostic::{Loc, Result, bail};
use crate::lower;
use crate::object::{Binding, Hook, Stage, SymbolId};
use crate::syntax::ast::{Function, LocalId, Returns, Stmt};
use crate::syntax::constant::evaluate;
use crate::syntax::lexer::TokenKind;
use crate::syntax::types::{Kind, Length, Type};
use crate::unit::{Definition, Inlining};

impl<'a> Parser<'a> {
    pub(super) fn external_declaration(&mut self) -> Result<()> {
        if self.at("asm") {
            bail!(self.loc(), "assembly language is not supported");
        }
        if !self.eat(";") && !self.static_assertion()? {
            self.declaration(&mut Vec::new())?;
        }
        Ok(())
    }

    pub(super) fn static_assertion(&mut self) -> Result<bool> {
        let loc = self.loc();
        if !self.eat("_Static_assert") {
            return Ok(false);
        }
        self.expect("(")?;
        let holds = self.integer_constant()? != 0;
        let message = if self.eat(",") { format!(": {}", self.text()?) } else { String::new() };
        if !holds {
            bail!(loc, "static assertion failed{message}");
        }
        self.expect(")")?;
        self.expect(";").map(|()| true)
    }

    /// Reads a declaration or a function definition, adding what it executes to `code`.
    pub(super) fn declaration(&mut self, code: &mut Vec<Stmt>) -> Result<()> {
        let specifiers = self.specifiers()?;
        if self.eat(";") {
            return Ok(());
        }
        loop {
            let mut declarator = self.declarator(&specifiers)?;
            let name = declarator.name.ok_or_else(|| self.expected("a declaration"))?;
            code.extend(self.pending_lengths.drain(..).map(Stmt::Expr));
            let is_automatic = !self.at_file_scope()
                && specifiers.storage == Storage::Automatic
                && declarator.ty.signature().is_none();
            if declarator.attributes.section.is_some() && (is_automatic || specifiers.storage == Storage::Typedef) {
                bail!(
                    declarator.loc,
                    "'{name}' cannot have a section, since it is not a function or a static variable"
                );
            }
            if specifiers.storage == Storage::Typedef {
                let ty = self.aliased(declarator.aligned_type(), || Alias::Typedef(name.to_owned()));
                self.declare(name, Name::Typedef(ty), declarator.loc)?;
            } else if declarator.ty.signature().is_some() {
                let symbol = self.declare_global(name, &specifiers, &declarator)?;
                let has_body =
                    |list: &Parameters| self.at("{") || (!list.untyped.is_empty() && self.starts_type(self.peek()));
                if let Some(parameters) = declarator.parameters.take().filter(has_body) {
                    return self.function_definition(name, symbol, &declarator, parameters);
                }
            } else if is_automatic {
                self.automatic_variable(name, &specifiers, declarator, code)?;
            } else {
                self.static_variable(name, &specifiers, declarator)?;
            }
            if !self.eat(",") {
                return self.expect(";");
            }
        }
    }

    /// Merges a declaration with the earlier ones of the same function or variable.
    fn declare_global(&mut self, name: &'a str, specifiers: &Specifiers, declarator: &Declarator) -> Result<SymbolId> {
        let Declarator { loc, ty, attributes, .. } = declarator;
        let is_static = specifiers.storage == Storage::Static;
        if ty.signature().is_some()
            && (specifiers.thread_local || specifiers.is_register || is_static && !self.at_file_scope())
        {
            bail!(loc, "the function '{name}' cannot have that storage class here");
        }
        let symbol = match (&attributes.link_name, self.scopes[0].names.get(name)) {
            _ if is_static && !self.at_file_scope() && ty.signature().is_none() => self.unit.add_local(name),
            (_, Some(Name::Global(symbol))) => *symbol,
            (link_name, _) => self.unit.named(link_name.as_deref().unwrap_or(name)),
        };
        if let Some(link_name) = &attributes.link_name {
            self.unit[symbol].name.clone_from(link_name);
        }
        self.declare(name, Name::Global(symbol), *loc)?;
        let is_new = !self.globals.contains_key(&symbol);
        if is_static && !is_new && self.unit[symbol].binding != Binding::Local {
            bail!(loc, "the static declaration of '{name}' follows one that is not static");
        }
        let global = self.globals.entry(symbol).or_insert_with(|| Global::new(ty.clone(), *loc));
        if global.guess.take().is_some_and(|guess| guess.suits(ty)) {
            global.ty = ty.clone();
        }
        let is_variable = ty.signature().is_none();
        if is_variable && !is_new && global.thread_local != specifiers.thread_local {
            bail!(loc, "'{name}' is thread-local in one declaration, but not in another");
        }
        let was_static = self.unit[symbol].binding == Binding::Local;
        if is_variable && was_static && specifiers.storage == Storage::Automatic {
            bail!(loc, "the declaration of '{name}' is not static, but follows one that is");
        }
        if !global.ty.matches(ty) || is_variable && global.ty.qualifiers != ty.qualifiers {
            bail!(loc, "conflicting types for '{name}': '{ty}', but earlier '{}'", global.ty);
        }
        if !matches!(ty.kind, Kind::Array(_, Length::Unknown))
            && ty.signature().is_none_or(|signature| signature.prototyped)
        {
            global.ty = ty.clone();
        }
        global.align = global.align.max(attributes.align.unwrap_or(1));
        global.thread_local |= specifiers.thread_local;
        global.weak |= attributes.weak || self.input.pragmas.weak.iter().any(|weak| weak.name == name && !is_static);
        if let Some(name) = &attributes.section {
            section::choose(&mut global.section, name.clone(), *loc)?;
        }
        global.inline_only = (is_new || global.inline_only)
            && specifiers.inline
            && (specifiers.storage == Storage::Extern) == (attributes.gnu_inline || self.dialect.is_c89);
        if matches!(name, "setjmp" | "_setjmp" | "sigsetjmp" | "vfork" | "getcontext") {
            global.returns = Returns::Twice;
        } else if attributes.returns != Returns::Once {
            global.returns = attributes.returns;
        }
        let requested = if specifiers.inline { Inlining::Requested } else { Inlining::Allowed };
        let entry = &mut self.unit[symbol];
        entry.inlining = entry.inlining.max(requested).max(attributes.inlining);
        entry.visibility = entry.visibility.or(attributes.visibility);
        entry.is_used |= attributes.used;
        entry.is_unsanitised |= attributes.is_unsanitised;
        entry.align = entry.align.max(attributes.align.unwrap_or(1));
        if is_static {
            entry.binding = Binding::Local;
        }
        self.apply_defining_attributes(symbol, declarator)?;
        Ok(symbol)
    }

    fn apply_defining_attributes(&mut self, symbol: SymbolId, declarator: &Declarator) -> Result<()> {
        let Declarator { loc, ty, attributes, .. } = declarator;
        for (priority, stage) in [(attributes.constructor, Stage::Start), (attributes.destructor, Stage::Exit)] {
            let is_known = self.unit.hooks.iter().any(|hook| hook.function == symbol && hook.stage == stage);
            self.unit.hooks.extend(priority.filter(|_| !is_known).map(|priority| Hook {
                function: symbol,
                priority,
                stage,
            }));
        }
        if let Some(target) = &attributes.alias {
            let target = self.unit.named(target);
            self.define(symbol, Definition::Alias(target), *loc)?;
        }
        if let Some((number, on_error)) = attributes.system_call {
            if ty.signature().is_none_or(|signature| signature.variadic) {
                bail!(loc, "a system call must be a function with a fixed list of parameters");
            }
            self.define(symbol, Definition::SystemCall { number, on_error }, *loc)?;
        }
        Ok(())
    }

    pub(super) fn define(&mut self, symbol: SymbolId, definition: Definition, loc: Loc) -> Result<()> {
        if self.unit[symbol].definition.replace(definition).is_some() {
            bail!(loc, "redefinition of '{}'", self.unit[symbol].name);
        }
        Ok(())
    }

    fn global_mut(&mut self, symbol: SymbolId) -> &mut Global {
        self.globals.get_mut(&symbol).expect("the symbol has been declared")
    }

    fn static_variable(&mut self, name: &'a str, specifiers: &Specifiers, declarator: Declarator) -> Result<()> {
        if specifiers.inferred || declarator.ty.is_variable_length() {
            bail!(declarator.loc, "'{name}' has static storage, so its type must be spelt out and have a fixed size");
        }
        let symbol = self.declare_global(name, specifiers, &declarator)?;
        if !self.eat("=") {
            self.global_mut(symbol).tentative |= specifiers.storage != Storage::Extern;
            return Ok(());
        }
        if specifiers.storage == Storage::Extern && !self.at_file_scope() {
            bail!(declarator.loc, "'{name}' is 'extern' inside a function, and so cannot have an initialiser");
        }
        let outer = std::mem::replace(&mut self.in_static_initialiser, true);
        let (ty, initialiser) = self.initialiser(self.globals[&symbol].ty.clone())?;
        self.in_static_initialiser = outer;
        let global = self.global_mut(symbol);
        if let [store] = &initialiser[..]
            && ty.is_arithmetic()
            && ty.qualifiers.constant
            && !ty.qualifiers.volatile
            && !global.weak
            && evaluate(&store.value).is_some()
        {
            global.value = Some(store.value.clone());
        }
        global.ty = ty;
        let data = self.static_data(&self.globals[&symbol], &initialiser)?;
        self.define(symbol, Definition::Data(data), declarator.loc)
    }

    fn automatic_variable(
        &mut self,
        name: &'a str,
        specifiers: &Specifiers,
        declarator: Declarator,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        let Declarator { loc, ty, attributes, .. } = declarator;
        if specifiers.thread_local {
            bail!(loc, "the thread-local variable '{name}' must be static or extern");
        }
        if ty.is_variable_length() {
            if self.at("=") || attributes.cleanup.is_some() || ty.align().max(attributes.align.unwrap_or(1)) > 16 {
                bail!(
                    loc,
                    "the variable-length array '{name}' cannot have an initialiser, a cleanup or extended alignment"
                );
            }
            let pointer = self.add_local(ty.clone().pointer());
            let previous = self.body.last_array.replace(pointer);
            self.body.outer_arrays.insert(pointer, previous);
            code.push(Stmt::Allocate { pointer, size: self.size_of(&ty, loc)?, previous });
            return self.declare(name, Name::VariableArray(pointer, ty), loc);
        }
        let variable = self.add_local(ty.clone());
        self.body.registers.extend(specifiers.is_register.then_some(variable));
        if specifiers.inferred {
            self.expect("=")?;
            let value = self.operand()?;
            self.body.locals[variable.0].ty = value.ty.unqualified().qualified(ty.qualifiers);
            code.push(Stmt::Expr(self.local(variable, loc).assign(value)));
        }
        self.declare(name, Name::Local(variable), loc)?;
        if self.eat("=") {
            let (ty, initialiser) = self.automatic_initialiser(ty)?;
            self.body.locals[variable.0].ty = ty;
            code.push(Stmt::Initialise(variable, initialiser));
        }
        let local = &mut self.body.locals[variable.0];
        local.align = local.ty.align().max(attributes.align.unwrap_or(1));
        if local.ty.size().is_none() {
            bail!(loc, "'{name}' has the incomplete type '{}'", local.ty);
        }
        if let Some(function) = attributes.cleanup {
            let call = self.call(self.global(function, loc), vec![self.local(variable, loc).address()], loc)?;
            self.body.cleanups.push((variable, call));
        }
        Ok(())
    }

    fn function_definition(
        &mut self,
        name: &'a str,
        symbol: SymbolId,
        declarator: &Declarator,
        list: Parameters<'a>,
    ) -> Result<()> {
        let start = declarator.loc;
        if !self.at_file_scope() {
            bail!(start, "nested functions are not supported");
        }
        let signature = declarator.ty.signature().expect("only functions have bodies");
        self.scopes.push(list.scope);
        let parameters = match signature.prototyped {
            true => list.variables.into_iter().zip(signature.parameters.iter().cloned()).collect(),
            false => self.old_style_parameters(symbol, &list.untyped)?,
        };
        let types = parameters.iter().map(|parameter: &(LocalId, Type)| &parameter.1);
        if let Some(ty) = types.chain([&signature.result]).find(|ty| !ty.is_void() && ty.size().is_none()) {
            bail!(start, "'{name}' takes or returns the incomplete type '{ty}'");
        }
        self.body.function = Some((name, signature.clone()));
        let mut body: Vec<Stmt> =
            list.lengths.into_iter().chain(take(&mut self.pending_lengths)).map(Stmt::Expr).collect();
        self.function_body(&mut body)?;
        self.describe_scope(0..u32::MAX);
        self.scopes.pop();
        if self.errors > 0 {
            return Ok(());
        }
        let Body { locals, label_count, label_symbols, calls_alloca, scopes, .. } = take(&mut self.body);
        let result = signature.result.clone();
        let accesses_fenv = self.input.pragmas.accesses_fenv;
        let described_result = self.describer.as_mut().map(|describer| describer.describe(&result));
        let function = Function {
            result,
            parameters,
            locals,
            label_count,
            label_symbols,
            calls_alloca,
            accesses_fenv,
            body,
            start,
            scopes,
            described_result,
        };
        let function = lower::lower(&function, &mut self.unit);
        self.define(symbol, Definition::Function(Box::new(function)), start)
    }

    fn old_style_parameters(&mut self, function: SymbolId, names: &[&'a str]) -> Result<Vec<(LocalId, Type)>> {
        while self.starts_type(self.peek()) {
            let specifiers = self.specifiers()?;
            self.parameter(&specifiers)?;
            while self.eat(",") {
                self.parameter(&specifiers)?;
            }
            self.expect(";")?;
        }
        let prototype = self.globals[&function].ty.signature().cloned();
        let mut parameters = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let variable = match self.scope().names.get(name) {
                Some(Name::Local(variable)) => *variable,
                _ => self.add_local(Type::INT),
            };
            self.scope().names.insert(name, Name::Local(variable));
            let own = &self.body.locals[variable.0].ty;
            let passed = prototype
                .as_ref()
                .and_then(|signature| signature.parameters.get(index))
                .cloned()
                .unwrap_or_else(|| own.promoted_argument());
            if !passed.promoted_argument().matches(&own.promoted_argument()) {
                bail!(self.loc(), "the parameter '{name}' does not match the prototype");
            }
            parameters.push((variable, passed));
        }
        Ok(parameters)
    }

    fn define_weak_aliases(&mut self) -> Result<()> {
        for weak in &self.input.pragmas.weak {
            let Some(target) = &weak.target else { continue };
            let [symbol, target] = [&weak.name, target].map(|name| self.unit.named(name));
            self.globals.entry(symbol).or_insert_with(|| Global::new(Type::VOID, weak.loc)).weak = true;
            self.define(symbol, Definition::Alias(target), weak.loc)?;
        }
        Ok(())
    }

    /// Defines the tentative variables and settles each symbol's binding.
    pub(super) fn finish_globals(&mut self) -> Result<()> {
        debug_assert_eq!(self.peek().kind, TokenKind::End);
        self.define_weak_aliases()?;
        for symbol in self.unit.ids() {
            let Some(mut global) = self.globals.remove(&symbol) else { continue };
            let is_defined = self.unit[symbol].definition.is_some();
            let mut binding =
                if global.weak || (global.inline_only && is_defined) { Binding::Weak } else { Binding::Global };
            if global.tentative && !is_defined {
                if let Kind::Array(_, length @ Length::Unknown) = &mut global.ty.kind {
                    *length = Length::Fixed(1);
                }
                self.unit[symbol].definition = Some(Definition::Data(self.static_data(&global, &[])?));
                if global.section.is_none() {
                    binding = binding.min(Binding::Tentative);
                }
            }
            section::place(&mut self.unit, symbol, &global)?;
            if let Some(Definition::Alias(target)) = self.unit[symbol].definition
                && self.unit[target].definition.is_none()
                && !self.globals.get(&target).is_some_and(|target| target.tentative)
            {
                bail!(global.loc, "the alias's target '{}' is not defined in this file", self.unit[target].name);
            }
            let entry = &mut self.unit[symbol];
            entry.binding = entry.binding.min(binding);
            // An inline definition is only for its own file's use.
            if global.inline_only && is_defined {
                entry.visibility = Some(crate::object::Visibility::Hidden);
            }
            if global.weak {
                entry.inlining = Inlining::Never;
            }
        }
        Ok(())
    }
}

impl Global {
    pub(super) fn new(ty: Type, loc: Loc) -> Global {
        Global {
            ty,
            loc,
            align: 1,
            returns: Returns::Once,
            thread_local: false,
            weak: false,
            section: None,
            tentative: false,
            inline_only: false,
            value: None,
            guess: None,
        }
    }
}
