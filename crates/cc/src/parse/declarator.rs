//! Declaration specifiers and declarators: how a type is spelt.

use std::rc::Rc;

use super::attribute::Attributes;
use super::{Name, Parser, Scope};
use crate::diagnostic::{Loc, Result, Warning, bail};
use crate::syntax::ast::{Expr, LocalId, Returns};
use crate::syntax::constant::evaluate_integer;
use crate::syntax::lexer::{Token, TokenKind};
use crate::syntax::types::{Kind, Length, MAX_OBJECT_SIZE, Qualifiers, Rank, Signature, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    #[default]
    Automatic,
    Typedef,
    Static,
    Extern,
}

pub struct Specifiers {
    pub ty: Type,
    pub storage: Storage,
    pub is_register: bool,
    pub inline: bool,
    pub thread_local: bool,
    /// `__auto_type`: the initialiser decides the type.
    pub inferred: bool,
    pub attributes: Attributes,
}

/// What a function's definition needs from its declarator.
#[derive(Default)]
pub struct Parameters<'a> {
    pub scope: Scope<'a>,
    pub variables: Vec<LocalId>,
    pub lengths: Vec<Expr>,
    /// The identifier list of an old-style definition.
    pub untyped: Vec<&'a str>,
}

pub struct Declarator<'a> {
    pub name: Option<&'a str>,
    pub loc: Loc,
    pub ty: Type,
    pub attributes: Attributes,
    pub parameters: Option<Parameters<'a>>,
}

const TYPE_KEYWORDS: [&str; 12] =
    ["signed", "unsigned", "short", "long", "void", "_Bool", "char", "int", "float", "double", "__int128", "__intcap"];

impl Declarator<'_> {
    /// The type of a typedef or a type name, in which `aligned` belongs to the type and not to an object.
    pub fn aligned_type(&self) -> Type {
        let align_override = self.attributes.align.map(|align| align as u32).or(self.ty.align_override);
        Type { align_override, ..self.ty.clone() }
    }
}

impl<'a> Parser<'a> {
    /// Whether `token` can begin declaration specifiers.
    pub(super) fn starts_type(&self, token: Token) -> bool {
        match token.kind {
            TokenKind::Identifier => matches!(self.look_up(token.text), Some(Name::Typedef(_))),
            TokenKind::Keyword => !matches!(
                token.text,
                "if" | "else"
                    | "for"
                    | "while"
                    | "do"
                    | "switch"
                    | "case"
                    | "default"
                    | "break"
                    | "continue"
                    | "goto"
                    | "return"
                    | "sizeof"
                    | "asm"
                    | "_Alignof"
                    | "_Generic"
                    | "_Static_assert"
                    | "__label__"
                    | "__real__"
                    | "__imag__"
            ),
            _ => false,
        }
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        let loc = self.loc();
        let mut found = Specifiers {
            ty: Type::INT,
            storage: Storage::Automatic,
            is_register: false,
            inline: false,
            thread_local: false,
            inferred: false,
            attributes: Attributes::default(),
        };
        let mut qualifiers = Qualifiers::default();
        let mut keywords = Vec::new();
        let mut named = Vec::new();
        let (mut has_storage, mut is_restricted, mut is_complex) = (false, false, false);
        let mut asked_align = None;
        loop {
            is_restricted |= self.qualifiers(&mut qualifiers, &mut found.attributes)?;
            let token = self.peek();
            let has_type = !keywords.is_empty() || !named.is_empty() || is_complex;
            if !self.starts_type(token) || (has_type && token.kind == TokenKind::Identifier) {
                break;
            }
            if matches!(token.text, "typedef" | "static" | "extern" | "auto" | "register")
                && std::mem::replace(&mut has_storage, true)
            {
                bail!(token.loc, "more than one storage class");
            }
            match self.advance().text {
                "auto" | "register" if self.at_file_scope() => {
                    bail!(token.loc, "'{}' is not allowed outside a function", token.text)
                }
                "typedef" => found.storage = Storage::Typedef,
                "static" => found.storage = Storage::Static,
                "extern" => found.storage = Storage::Extern,
                "auto" => {}
                "register" => found.is_register = true,
                "inline" => found.inline = true,
                "_Thread_local" => found.thread_local = true,
                "__auto_type" => found.inferred = true,
                "_Noreturn" => found.attributes.returns = Returns::Never,
                "_Complex" => is_complex = true,
                "_Alignas" => {
                    let align = self.parenthesised(|p| {
                        if p.starts_type(p.peek()) { Ok(p.type_name()?.align()) } else { p.alignment() }
                    })?;
                    asked_align = asked_align.max(Some(align).filter(|&align| align > 1));
                    found.attributes.align = found.attributes.align.max(Some(align));
                }
                "_Atomic" => {
                    named.push(self.parenthesised(Self::type_name)?);
                    qualifiers.atomic = true;
                }
                "typeof" => {
                    named.push(self.parenthesised(|p| {
                        if p.starts_type(p.peek()) { p.type_name() } else { Ok(p.expression()?.ty) }
                    })?)
                }
                "struct" | "union" => named.push(self.nested(|p| p.record(token.text == "union"))?),
                "enum" => named.push(self.enumeration()?),
                word => match self.look_up(word) {
                    Some(Name::Typedef(ty)) => named.push(ty.clone()),
                    _ => keywords.push(word),
                },
            }
        }
        if keywords.is_empty() && named.is_empty() {
            if is_complex {
                keywords.push("double");
            } else if !found.inferred {
                self.reject_unknown_type_name()?;
                if !self.dialect.is_c89 && self.peek().kind == TokenKind::Identifier {
                    self.warn(Warning::ImplicitInt, loc, "the type is missing, and is taken to be 'int'".to_owned());
                }
            }
        }
        let ty = match named.pop() {
            None => keyword_type(&mut keywords),
            ty => ty.filter(|_| named.is_empty() && keywords.is_empty()),
        };
        let mut ty = ty.ok_or_else(|| loc.error("invalid combination of type specifiers"))?;
        if is_complex {
            ty = self.complex_of(&ty, loc)?;
        }
        if is_restricted && !ty.innermost().is_pointer() && !found.inferred {
            bail!(loc, "only a pointer can be 'restrict', and not '{ty}'");
        }
        if qualifiers.atomic && (ty.is_array() || ty.signature().is_some()) {
            bail!(loc, "'{ty}' cannot be '_Atomic'");
        }
        if let Some(align) = asked_align.filter(|&align| align < ty.align()) {
            bail!(loc, "'_Alignas' cannot lower the alignment of '{ty}' to {align}");
        }
        found.ty = ty.qualified(qualifiers);
        Ok(found)
    }

    /// Reports `name x` and `name *x`, where a missing type would otherwise be taken for `int`.
    pub(super) fn reject_unknown_type_name(&self) -> Result<()> {
        let (first, second) = (self.peek(), self.peek_at(1));
        if first.kind == TokenKind::Identifier
            && (second.kind == TokenKind::Identifier || second.text == "*")
            && self.look_up(first.text).is_none()
        {
            return Err(self.undeclared(first.text, first.loc, format!("unknown type name '{}'", first.text)));
        }
        Ok(())
    }

    /// Tells whether `restrict` was among them, which is otherwise ignored.
    fn qualifiers(&mut self, qualifiers: &mut Qualifiers, attributes: &mut Attributes) -> Result<bool> {
        let mut is_restricted = false;
        loop {
            self.attributes(attributes)?;
            match self.peek().text {
                "const" => qualifiers.constant = true,
                "volatile" => qualifiers.volatile = true,
                "_Atomic" if self.peek_at(1).text != "(" => qualifiers.atomic = true,
                "__cheri_input" => qualifiers.input = true,
                "__cheri_output" => qualifiers.output = true,
                "restrict" => is_restricted = true,
                _ => return Ok(is_restricted),
            }
            self.advance();
        }
    }

    pub(super) fn type_name(&mut self) -> Result<Type> {
        if !self.starts_type(self.peek()) {
            return Err(self.expected("a type"));
        }
        let specifiers = self.nested(Self::specifiers)?;
        let declarator = self.declarator(&specifiers)?;
        match declarator.name {
            Some(name) => bail!(declarator.loc, "expected ')' before '{name}'"),
            None => Ok(declarator.aligned_type()),
        }
    }

    /// Reads a declarator, which may be abstract, and the attributes after it.
    pub(super) fn declarator(&mut self, specifiers: &Specifiers) -> Result<Declarator<'a>> {
        let mut declarator = Declarator {
            name: None,
            loc: self.loc(),
            ty: specifiers.ty.clone(),
            attributes: specifiers.attributes.clone(),
            parameters: None,
        };
        self.nested(|p| p.derive(&mut declarator))?;
        self.attributes(&mut declarator.attributes)?;
        if self.eat("asm") {
            declarator.attributes.link_name = Some(self.parenthesised(Self::text)?);
        }
        self.attributes(&mut declarator.attributes)?;
        let Declarator { ty, attributes, loc, .. } = &mut declarator;
        if let Some(rank) = attributes.rank {
            let Kind::Integer(integer) = &mut ty.kind else { bail!(*loc, "'mode' is not supported for '{ty}'") };
            integer.rank = rank;
        }
        ty.marks.lacks_provenance |= attributes.marks.lacks_provenance;
        ty.marks.keeps_bounds |= attributes.marks.keeps_bounds;
        Ok(declarator)
    }

    fn derive(&mut self, declarator: &mut Declarator<'a>) -> Result<()> {
        self.attributes(&mut declarator.attributes)?;
        while self.eat("*") {
            self.deepen()?;
            let mut qualifiers = Qualifiers::default();
            self.qualifiers(&mut qualifiers, &mut declarator.attributes)?;
            declarator.ty = declarator.ty.clone().pointer().qualified(qualifiers);
        }
        if !self.at_inner_declarator()? {
            declarator.loc = self.loc();
            declarator.name = self.eat_identifier();
            return self.suffixes(declarator);
        }
        // What follows the parentheses applies before what is inside them.
        let inner = self.position;
        self.skip_parenthesised()?;
        self.suffixes(declarator)?;
        let end = std::mem::replace(&mut self.position, inner);
        self.parenthesised(|p| p.nested(|p| p.derive(declarator)))?;
        self.position = end;
        Ok(())
    }

    /// Tells a parenthesised declarator from the parameter list of an abstract one.
    fn at_inner_declarator(&mut self) -> Result<bool> {
        let start = self.position;
        if !self.eat("(") {
            return Ok(false);
        }
        self.skip_attributes()?;
        let inner = !self.at(")") && !self.starts_type(self.peek());
        self.position = start;
        Ok(inner)
    }

    fn suffixes(&mut self, declarator: &mut Declarator<'a>) -> Result<()> {
        let loc = self.loc();
        if self.eat("[") {
            let length = self.array_length()?;
            self.nested(|p| p.suffixes(declarator))?;
            declarator.ty = array_of(declarator.ty.clone(), length, loc)?;
        } else if self.eat("(") {
            let (mut signature, parameters) = self.parameter_list()?;
            self.nested(|p| p.suffixes(declarator))?;
            if declarator.ty.is_array() || declarator.ty.signature().is_some() {
                bail!(loc, "a function cannot return '{}'", declarator.ty);
            }
            signature.result = declarator.ty.unqualified();
            declarator.ty = Type::new(Kind::Function(Rc::new(signature)));
            declarator.parameters = Some(parameters);
        }
        Ok(())
    }

    fn array_length(&mut self) -> Result<Length> {
        while matches!(self.peek().text, "static" | "const" | "volatile" | "restrict") {
            self.advance();
        }
        if self.eat("]") {
            return Ok(Length::Unknown);
        }
        if self.at("*") && self.peek_at(1).text == "]" {
            self.position += 2;
            return Ok(Length::Variable(self.add_local(Type::ULONG)));
        }
        let length = self.assignment()?;
        let length = self.integer_operand(length)?;
        self.expect("]")?;
        match evaluate_integer(&length) {
            Some(count) if count < 0 => bail!(length.loc, "the size of the array is negative"),
            Some(count) => Ok(Length::Fixed(u64::try_from(count).unwrap_or(u64::MAX))),
            None if self.at_file_scope() => bail!(length.loc, "the size of an array at file scope must be constant"),
            None => {
                let hidden = self.add_local(Type::ULONG);
                self.pending_lengths.push(self.local(hidden, length.loc).assign(length.converted(&Type::ULONG)));
                Ok(Length::Variable(hidden))
            }
        }
    }

    fn parameter_list(&mut self) -> Result<(Signature, Parameters<'a>)> {
        let mut signature = Signature {
            result: Type::VOID,
            parameters: Vec::new(),
            variadic: false,
            prototyped: self.starts_type(self.peek()),
        };
        let mut parameters = Parameters::default();
        let outer_lengths = std::mem::take(&mut self.pending_lengths);
        self.scopes.push(Scope::default());
        let mut more = !self.at(")");
        while more {
            self.reject_unknown_type_name()?;
            if !signature.prototyped {
                parameters.untyped.push(self.identifier()?);
            } else if self.eat("...") {
                signature.variadic = true;
                break;
            } else if !self.starts_type(self.peek()) {
                bail!(self.loc(), "expected the type of a parameter before '{}'", self.peek().text);
            } else {
                let specifiers = self.specifiers()?;
                if specifiers.ty.is_void() && signature.parameters.is_empty() && self.at(")") {
                    break;
                }
                let variable = self.parameter(&specifiers)?;
                signature.parameters.push(self.body.locals[variable.0].ty.unqualified());
                parameters.variables.push(variable);
            }
            more = self.eat(",");
        }
        self.expect(")")?;
        parameters.scope = self.scopes.pop().unwrap_or_default();
        parameters.lengths = std::mem::replace(&mut self.pending_lengths, outer_lengths);
        Ok((signature, parameters))
    }

    pub(super) fn parameter(&mut self, specifiers: &Specifiers) -> Result<LocalId> {
        let Declarator { name, loc, ty, .. } = self.declarator(specifiers)?;
        if specifiers.storage != Storage::Automatic || specifiers.thread_local {
            bail!(loc, "the only storage class of a parameter is 'register'");
        }
        let variable = self.add_local(match &ty.kind {
            Kind::Void => bail!(loc, "a parameter cannot have type 'void'"),
            Kind::Array(element, _) => Type::clone(element).pointer(),
            Kind::Function(_) => ty.pointer(),
            _ => ty,
        });
        self.body.registers.extend(specifiers.is_register.then_some(variable));
        if let Some(name) = name {
            self.declare(name, Name::Local(variable), loc)?;
        }
        Ok(variable)
    }
}

pub fn array_of(element: Type, length: Length, loc: Loc) -> Result<Type> {
    match (element.size(), length) {
        (None, _) if !element.is_variable_length() => {
            bail!(loc, "an array cannot have elements of the incomplete type '{element}'")
        }
        (Some(size), Length::Fixed(count)) if size.max(1).saturating_mul(count) > MAX_OBJECT_SIZE => {
            bail!(loc, "the array is too large")
        }
        _ => Ok(element.array(length)),
    }
}

fn keyword_type(keywords: &mut [&str]) -> Option<Type> {
    keywords.sort_by_key(|word| TYPE_KEYWORDS.iter().position(|known| known == word));
    let (sign, rest) = match *keywords {
        [sign @ ("signed" | "unsigned"), ref rest @ ..] => (Some(sign), rest),
        ref rest => (None, rest),
    };
    let rank = match (sign, rest) {
        (None, ["void"]) => return Some(Type::VOID),
        (None, ["_Bool"]) => return Some(Type::BOOL),
        (None, ["char"]) => return Some(Type::CHAR),
        (None, ["float"]) => return Some(Type::FLOAT),
        (None, ["double"]) => return Some(Type::DOUBLE),
        (None, ["long", "double"]) => return Some(Type::LONG_DOUBLE),
        (_, ["char"]) => Rank::Char,
        (_, ["short"] | ["short", "int"]) => Rank::Short,
        (_, [] | ["int"]) => Rank::Int,
        (_, ["long"] | ["long", "int"]) => Rank::Long,
        (_, ["long", "long"] | ["long", "long", "int"]) => Rank::LongLong,
        (_, ["__int128"]) => Rank::Int128,
        (_, ["__intcap"]) => Rank::Cap,
        _ => return None,
    };
    Some(Type::integer(rank, sign != Some("unsigned")))
}
