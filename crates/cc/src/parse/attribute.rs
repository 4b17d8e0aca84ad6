//! GNU attributes.

use super::{Name, Parser, section};
use crate::diagnostic::{Result, Warning, bail};
use crate::object::{SymbolId, Visibility};
use crate::syntax::ast::Returns;
use crate::syntax::lexer::TokenKind;
use crate::syntax::types::{Marks, Rank};
use crate::unit::Inlining;
use crate::words::is_among;

pub const DEFAULT_PRIORITY: u32 = 65_535;
const MAX_ALIGNMENT: i128 = 1 << 28;

/// Ignoring one of these would change what the program means.
const UNSUPPORTED: &str = "\
    address_space cheri_callback cheri_ccall cheri_ccallback cheri_ccallee cheri_compartment cheri_libcall \
    copy enable_if ext_vector_type hardbool ifunc interrupt matrix_type ms_struct naked \
    overloadable pass_dynamic_object_size pass_object_size scalar_storage_order symver transparent_union vector_size \
    weak_import weakref";

/// These only help a compiler to warn, optimise or harden, or ask for what this one does anyway.
const HINTS: &str = "\
    access alloc_align alloc_size annotate artificial assume assume_aligned availability cdecl cheri_capability \
    cold common const counted_by deprecated \
    designated_init diagnose_if enum_extensibility error externally_visible fallthrough fd_arg fd_arg_read \
    fd_arg_write flag_enum flatten format format_arg gcc_struct hot leaf malloc may_alias minsize musttail \
    no_builtin no_icf no_instrument_function no_profile_instrument_function no_reorder \
    no_sanitize_memory no_sanitize_thread no_sanitize_undefined no_split_stack \
    no_stack_protector noclone nocommon nodebug noescape nonnull nonstring noplt nothrow null_terminated_string_arg \
    optimize optnone preserve_all preserve_most pure retain returns_nonnull sentinel stack_protect target \
    target_clones tls_model unavailable uninitialized unused used warn_if_not_aligned warn_unused \
    warn_unused_result warning zero_call_used_regs";

#[derive(Clone, Default)]
pub struct Attributes {
    pub align: Option<u64>,
    pub packed: bool,
    pub marks: Marks,
    /// `cheri_subobject_bounds_use_remaining_size`.
    pub is_open_ended: bool,
    /// The size of an integer, from `mode`.
    pub rank: Option<Rank>,
    pub weak: bool,
    pub used: bool,
    pub is_unsanitised: bool,
    pub visibility: Option<Visibility>,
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
            "cheri_no_provenance" => attributes.marks.lacks_provenance = true,
            "cheri_no_subobject_bounds" => attributes.marks.keeps_bounds = true,
            "cheri_subobject_bounds_use_remaining_size" => {
                attributes.is_open_ended = true;
                // A limit that is given is not applied.
                if self.at("(") {
                    self.skip_parenthesised()?;
                }
            }
            "mode" => {
                attributes.rank = Some(match self.parenthesised(Self::identifier)?.trim_matches('_') {
                    "QI" | "byte" => Rank::Char,
                    "HI" => Rank::Short,
                    "SI" => Rank::Int,
                    "DI" | "word" => Rank::Long,
                    "TI" => Rank::Int128,
                    mode => bail!(token.loc, "the mode '{mode}' is not supported"),
                });
            }
            "weak" => attributes.weak = true,
            "used" | "retain" => attributes.used = true,
            "section" => {
                let name = self.parenthesised(Self::text)?;
                section::choose(&mut attributes.section, name, token.loc)?;
            }
            "visibility" => match Visibility::named(&self.parenthesised(Self::text)?) {
                None => bail!(token.loc, "a visibility is default, protected, hidden or internal"),
                visibility => attributes.visibility = visibility,
            },
            "no_sanitize_address" | "no_address_safety_analysis" => attributes.is_unsanitised = true,
            "no_sanitize" => {
                self.expect("(")?;
                while !self.eat(")") {
                    attributes.is_unsanitised |= self.text()?.split(',').any(|name| name == "address");
                    self.eat(",");
                }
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
            name if is_among(UNSUPPORTED, name) => bail!(token.loc, "the attribute '{name}' is not supported"),
            name => {
                if !is_among(HINTS, name) {
                    let message = format!("the attribute '{name}' is unknown, and is ignored");
                    self.warn(Warning::UnknownAttribute, token.loc, message);
                }
                if self.at("(") {
                    self.skip_parenthesised()?;
                }
            }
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
