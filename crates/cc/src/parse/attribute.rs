//! GNU attributes.

use super::{Name, Parser, section};
use crate::diagnostic::{Result, bail};
use crate::object::SymbolId;
use crate::syntax::ast::Returns;
use crate::syntax::lexer::TokenKind;
use crate::unit::Inlining;

pub const DEFAULT_PRIORITY: u32 = 65_535;
const MAX_ALIGNMENT: i128 = 1 << 28;

#[derive(Clone, Default)]
pub struct Attributes {
    pub align: Option<u64>,
    pub packed: bool,
    pub weak: bool,
    pub used: bool,
    pub section: Option<String>,
    pub gnu_inline: bool,
    pub returns: Returns,
    pub inlining: Inlining,
    pub alias: Option<String>,
    /// From `asm("name")`.
    pub link_name: Option<String>,
    pub constructor: Option<u32>,
    pub destructor: Option<u32>,
    pub cleanup: Option<SymbolId>,
    pub system_call: Option<(i64, Option<SymbolId>)>,
}

impl Parser<'_> {
    /// Reads any number of `__attribute__((...))`.
    pub(super) fn attributes(&mut self, attributes: &mut Attributes) -> Result<()> {
        while self.eat("__attribute__") {
            self.expect("(")?;
            self.expect("(")?;
            while !self.eat(")") {
                if !self.eat(",") {
                    self.attribute(attributes)?;
                }
            }
            self.expect(")")?;
        }
        Ok(())
    }

    pub(super) fn skip_attributes(&mut self) -> Result<()> {
        self.attributes(&mut Attributes::default())
    }

    fn attribute(&mut self, attributes: &mut Attributes) -> Result<()> {
        if !matches!(self.peek().kind, TokenKind::Identifier | TokenKind::Keyword) {
            return Err(self.expected("an attribute"));
        }
        let token = self.advance();
        match token.text.trim_matches('_') {
            "aligned" => {
                let align = if self.at("(") { self.parenthesised(Self::alignment)? } else { 16 };
                attributes.align = attributes.align.max(Some(align));
            }
            "packed" => attributes.packed = true,
            "weak" => attributes.weak = true,
            "used" | "retain" => attributes.used = true,
            "section" => {
                let name = self.parenthesised(Self::text)?;
                section::choose(&mut attributes.section, name, token.loc)?;
            }
            "gnu_inline" => attributes.gnu_inline = true,
            "noreturn" => attributes.returns = Returns::Never,
            "returns_twice" => attributes.returns = Returns::Twice,
            "noinline" | "noipa" => attributes.inlining = Inlining::Never,
            "always_inline" => attributes.inlining = attributes.inlining.max(Inlining::Always),
            "alias" => attributes.alias = Some(self.parenthesised(Self::text)?),
            "constructor" => attributes.constructor = Some(self.priority()?),
            "destructor" => attributes.destructor = Some(self.priority()?),
            "cleanup" => attributes.cleanup = Some(self.parenthesised(Self::function_name)?),
            "syscall" => {
                self.expect("(")?;
                let number = self.integer_constant()? as i64;
                let on_error = if self.eat(",") { Some(self.function_name()?) } else { None };
                attributes.system_call = Some((number, on_error));
                self.expect(")")?;
            }
            // Ignoring one of these would change what the program means.
            name @ ("mode"
            | "vector_size"
            | "ext_vector_type"
            | "transparent_union"
            | "ifunc"
            | "naked"
            | "weakref"
            | "scalar_storage_order") => {
                bail!(token.loc, "the attribute '{name}' is not supported")
            }
            _ if self.at("(") => self.skip_parenthesised()?,
            _ => {}
        }
        Ok(())
    }

    pub(super) fn alignment(&mut self) -> Result<u64> {
        let loc = self.loc();
        match self.integer_constant()? {
            0 => Ok(1),
            align @ 1..=MAX_ALIGNMENT if align.count_ones() == 1 => Ok(align as u64),
            align => bail!(loc, "the alignment {align} is not a power of two up to {MAX_ALIGNMENT}"),
        }
    }

    fn priority(&mut self) -> Result<u32> {
        Ok(if self.at("(") { self.parenthesised(Self::integer_constant)? as u32 } else { DEFAULT_PRIORITY })
    }

    fn function_name(&mut self) -> Result<SymbolId> {
        let (loc, name) = (self.loc(), self.identifier()?);
        match self.look_up(name) {
            Some(Name::Global(symbol)) if self.globals[symbol].ty.signature().is_some() => Ok(*symbol),
            _ => bail!(loc, "'{name}' is not a function"),
        }
    }
}
