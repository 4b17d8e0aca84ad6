//! The parser and type checker, which work together in one pass. Each function is lowered as soon as it ends.

mod assembly;
mod atomic;
mod attribute;
mod builtin;
mod cheri;
mod complex;
mod declaration;
mod declarator;
mod describe;
mod expression;
mod implicit;
mod initialiser;
mod literal;
mod operator;
mod record;
mod recovery;
mod section;
mod statement;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::describe::Describer;
use self::implicit::Guess;
use self::statement::Body;
use crate::diagnostic::{Diagnostic, Loc, Result, Severity, bail};
use crate::object::SymbolId;
use crate::syntax::ast::{Expr, ExprKind, Local, LocalId, Returns};
use crate::syntax::lexer::{Token, TokenKind, Tokens};
use crate::syntax::types::{Rank, Record, Type};
use crate::unit::Unit;
use crate::{CompileOptions, Dialect};

/// How deep the tree may grow. It bounds the stack that every later stage needs.
const MAX_DEPTH: usize = 20_000;

/// What an ordinary identifier stands for.
#[derive(Clone)]
enum Name {
    Typedef(Type),
    Enumerator(i128, Type),
    Local(LocalId),
    /// A variable-length array, and the hidden variable that points to it.
    VariableArray(LocalId, Type),
    Global(SymbolId),
}

#[derive(Default)]
struct Scope<'a> {
    names: FxHashMap<&'a str, Name>,
    tags: FxHashMap<&'a str, Type>,
}

/// What the declarations so far say about a function or a variable with static storage.
struct Global {
    ty: Type,
    loc: Loc,
    align: u64,
    returns: Returns,
    thread_local: bool,
    weak: bool,
    /// The name in its `section` attribute.
    section: Option<String>,
    /// Declared without `extern`, so it is defined as zero unless an initialiser follows.
    tentative: bool,
    /// Every declaration is `inline`, so another file may have the definition that counts.
    inline_only: bool,
    /// The value of a constant scalar.
    value: Option<Expr>,
    /// It has been called, but not declared.
    guess: Option<Guess>,
}

struct Parser<'a> {
    input: &'a Tokens<'a>,
    position: usize,
    depth: usize,
    scopes: Vec<Scope<'a>>,
    unit: Unit,
    globals: FxHashMap<SymbolId, Global>,
    /// String literals by contents and character size.
    strings: FxHashMap<(Vec<u8>, u64), SymbolId>,
    records: Vec<Rc<Record>>,
    body: Body<'a>,
    /// Assignments to the hidden lengths of variable-length arrays, which have yet to be placed in the tree.
    pending_lengths: Vec<Expr>,
    /// Whether a compound literal here has static storage.
    in_static_initialiser: bool,
    dialect: Dialect,
    complex_types: [Type; 3],
    /// Whether this is within `__builtin_no_change_bounds`.
    keeps_bounds: bool,
    diagnostics: &'a mut Vec<Diagnostic>,
    errors: usize,
    /// The names in statements and declarations that were skipped for their errors.
    doubted: FxHashSet<&'a str>,
    /// Present for `-g`, and for `-O0`, which has to know the variables to keep them in memory.
    describer: Option<Describer>,
}

/// Adds warnings, and the errors that it can read past, to `diagnostics`. After any such error it gives no unit.
pub fn parse<'a>(
    input: &'a Tokens<'a>,
    options: &CompileOptions,
    diagnostics: &'a mut Vec<Diagnostic>,
) -> Result<Option<Unit>> {
    let predefined = [
        ("__builtin_va_list", Type::VOID.pointer()),
        ("__intcap_t", Type::integer(Rank::Cap, true)),
        ("__uintcap_t", Type::integer(Rank::Cap, false)),
        ("__int128_t", Type::INT128),
        ("__uint128_t", Type::integer(Rank::Int128, false)),
    ];
    let names = predefined.into_iter().map(|(name, ty)| (name, Name::Typedef(ty))).collect();
    let mut parser = Parser {
        input,
        position: 0,
        depth: 0,
        scopes: vec![Scope { names, ..Scope::default() }],
        unit: Unit::new(options),
        globals: FxHashMap::default(),
        strings: FxHashMap::default(),
        records: Vec::new(),
        body: Body::default(),
        pending_lengths: Vec::new(),
        in_static_initialiser: false,
        dialect: options.dialect,
        complex_types: complex::complex_types(),
        keeps_bounds: false,
        diagnostics,
        errors: 0,
        doubted: FxHashSet::default(),
        describer: (options.debug_info || !options.optimise).then(Describer::default),
    };
    while parser.peek().kind != TokenKind::End {
        parser.body = Body::default();
        parser.recovering(Parser::external_declaration)?;
    }
    if parser.errors > 0 {
        return Ok(None);
    }
    parser.describe_file();
    parser.finish_globals()?;
    Ok(Some(std::mem::take(&mut parser.unit)))
}

impl Drop for Parser<'_> {
    /// A record that points to itself is a cycle of counted references, which must be cut.
    fn drop(&mut self) {
        for record in self.records.iter().rev() {
            record.layout.take();
        }
    }
}

impl<'a> Parser<'a> {
    fn peek_at(&self, distance: usize) -> Token<'a> {
        self.input.tokens[(self.position + distance).min(self.input.tokens.len() - 1)]
    }

    fn peek(&self) -> Token<'a> {
        self.peek_at(0)
    }

    fn loc(&self) -> Loc {
        self.peek().loc
    }

    fn advance(&mut self) -> Token<'a> {
        self.position += 1;
        self.input.tokens[(self.position - 1).min(self.input.tokens.len() - 1)]
    }

    fn at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) {
            return Ok(());
        }
        // What is missing belongs after the previous token, which may be lines above the next.
        let previous = self.input.tokens[self.position.clamp(1, self.input.tokens.len()) - 1];
        let loc = if previous.loc.is_on_the_line_of(self.loc()) { self.loc() } else { previous.loc };
        Err(loc.error(self.expected(&format!("'{text}'")).message))
    }

    fn expected(&self, what: &str) -> Box<Diagnostic> {
        let Token { kind, text, loc } = self.peek();
        loc.error(match kind {
            TokenKind::End => format!("expected {what} at the end of the file"),
            TokenKind::String(_) | TokenKind::Character(_) => format!("expected {what} before {text}"),
            _ => format!("expected {what} before '{text}'"),
        })
    }

    fn eat_identifier(&mut self) -> Option<&'a str> {
        (self.peek().kind == TokenKind::Identifier).then(|| self.advance().text)
    }

    fn identifier(&mut self) -> Result<&'a str> {
        self.eat_identifier().ok_or_else(|| self.expected("an identifier"))
    }

    fn parenthesised<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let result = inside(self)?;
        self.expect(")")?;
        Ok(result)
    }

    /// Skips an opening parenthesis and everything up to the one that closes it.
    fn skip_parenthesised(&mut self) -> Result<()> {
        self.expect("(")?;
        let mut open = 1;
        while open > 0 {
            if self.peek().kind == TokenKind::End {
                return Err(self.expected("')'"));
            }
            match self.advance().text {
                "(" => open += 1,
                ")" => open -= 1,
                _ => {}
            }
        }
        Ok(())
    }

    /// Counts one more level of the tree, until the enclosing [`Parser::nested`] returns.
    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.loc().diagnose(Severity::Fatal, "the program is nested too deeply"));
        }
        Ok(())
    }

    fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.deepen()?;
        let result = inside(self);
        self.depth = depth;
        result
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the file's scope is never left")
    }

    fn at_file_scope(&self) -> bool {
        self.scopes.len() == 1
    }

    fn look_up(&self, name: &str) -> Option<&Name> {
        self.scopes.iter().rev().find_map(|scope| scope.names.get(name))
    }

    fn declare(&mut self, name: &'a str, meaning: Name, loc: Loc) -> Result<()> {
        match (self.scope().names.get(name), &meaning) {
            (None, _) => {}
            (Some(Name::Global(old)), Name::Global(new)) if old == new => {}
            (Some(Name::Typedef(old)), Name::Typedef(new)) if old.matches(new) => {}
            _ => bail!(loc, "redefinition of '{name}'"),
        }
        self.scope().names.insert(name, meaning);
        Ok(())
    }

    fn add_local(&mut self, ty: Type) -> LocalId {
        self.body.locals.push(Local { align: ty.align(), ty });
        LocalId(self.body.locals.len() - 1)
    }

    fn local(&self, id: LocalId, loc: Loc) -> Expr {
        Expr::new(ExprKind::Local(id), self.body.locals[id.0].ty.clone(), loc)
    }

    /// Replaces `value` by a hidden variable, and gives the assignment that sets that.
    fn save(&mut self, value: &mut Expr) -> Expr {
        let id = self.add_local(value.ty.unqualified());
        let variable = self.local(id, value.loc);
        variable.clone().assign(std::mem::replace(value, variable))
    }

    /// Evaluates `value` once, so that `body` may mention it any number of times.
    fn with_value(&mut self, mut value: Expr, body: impl FnOnce(&mut Self, Expr) -> Result<Expr>) -> Result<Expr> {
        Ok(self.save(&mut value).then(body(self, value)?))
    }
}
