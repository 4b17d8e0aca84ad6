//! Numbers, character constants and string literals.

use super::Parser;
use crate::diagnostic::{Loc, Result, bail};
use crate::object::{Section, SectionKind};
use crate::syntax::ast::{Expr, ExprKind};
use crate::syntax::constant::parse_float;
use crate::syntax::lexer::{Encoding, Literal, TokenKind};
use crate::syntax::types::{Kind, Length, Precision, Rank, Type};
use crate::unit::Definition;

/// Takes the `i` or `j` out of an imaginary constant.
fn real_part(text: &str) -> Option<String> {
    let (digits, suffix) = text.split_once(['i', 'j', 'I', 'J'])?;
    Some(format!("{digits}{suffix}"))
}

fn real(text: &str, loc: Loc) -> Result<Expr> {
    let lower = text.to_ascii_lowercase();
    let is_float = lower.contains(['.', if lower.starts_with("0x") { 'p' } else { 'e' }]);
    let number = if is_float { float(&lower, loc) } else { integer(&lower, loc) };
    number.ok_or_else(|| loc.error(format!("the number '{text}' is invalid or too large")))
}

fn float(text: &str, loc: Loc) -> Option<Expr> {
    let (digits, precision) = match (text.strip_suffix('f'), text.strip_suffix('l')) {
        (Some(digits), _) => (digits, Precision::Single),
        (_, Some(digits)) => (digits, Precision::Quad),
        _ => (text, Precision::Double),
    };
    let value =
        parse_float(digits, precision).filter(|_| digits.ends_with(|c: char| c.is_ascii_digit() || c == '.'))?;
    Some(Expr::new(ExprKind::Float(value), Type::new(Kind::Float(precision)), loc))
}

fn integer(text: &str, loc: Loc) -> Option<Expr> {
    let (digits, suffix) = text.split_at(text.trim_end_matches(['u', 'l']).len());
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let ranks: &[Rank] = match suffix {
        "" | "u" => &[Rank::Int, Rank::Long],
        "l" | "ul" | "lu" => &[Rank::Long],
        "ll" | "ull" | "llu" => &[Rank::LongLong],
        _ => return None,
    };
    let mut candidates = ranks.iter().flat_map(|&rank| [Type::integer(rank, true), Type::integer(rank, false)]);
    let is_allowed = |ty: &Type| {
        if suffix.contains('u') { !ty.is_signed() } else { ty.is_signed() || radix != 10 || !ty.has_rank(Rank::Int) }
    };
    let ty =
        candidates.find(|ty| is_allowed(ty) && ty.as_integer().is_some_and(|integer| integer.wrap(value) == value))?;
    Some(Expr::integer(value, ty, loc))
}

fn character_type(encoding: Encoding) -> Type {
    match encoding {
        Encoding::Narrow => Type::CHAR,
        Encoding::Utf16 => Type::integer(Rank::Short, false),
        Encoding::Utf32 => Type::UINT,
        Encoding::Wide => Type::INT,
    }
}

pub fn character(literal: &Literal, loc: Loc) -> Result<Expr> {
    let mut units = Vec::new();
    literal.encode(literal.encoding, &mut units);
    let Some(&last) = units.last() else { bail!(loc, "empty character constant") };
    if literal.encoding != Encoding::Narrow {
        return Ok(Expr::integer(last.into(), Type::LONG, loc).converted(&character_type(literal.encoding)));
    }
    let value = units.iter().fold(0u32, |value, unit| value << 8 | unit & 0xff);
    Ok(Expr::integer((value as i32).into(), Type::INT, loc))
}

impl Parser<'_> {
    pub(super) fn number(&mut self) -> Result<Expr> {
        let token = self.advance();
        match real_part(token.text).and_then(|text| real(&text, token.loc).ok()) {
            Some(value) => self.imaginary(value),
            None => real(token.text, token.loc),
        }
    }

    /// Reads adjacent string literals, giving their bytes without a terminator, and the type of their characters.
    fn string_contents(&mut self) -> Result<(Vec<u8>, Type)> {
        let mut parts = Vec::new();
        while let TokenKind::String(index) = self.peek().kind {
            parts.push(&self.input.literals[index as usize]);
            self.advance();
        }
        if parts.is_empty() {
            return Err(self.expected("a string literal"));
        }
        let encoding = parts
            .iter()
            .map(|part| part.encoding)
            .find(|&encoding| encoding != Encoding::Narrow)
            .unwrap_or(Encoding::Narrow);
        let mut units = Vec::new();
        parts.iter().for_each(|part| part.encode(encoding, &mut units));
        let ty = character_type(encoding);
        let bytes = units.iter().flat_map(|unit| unit.to_le_bytes().into_iter().take(ty.align() as usize)).collect();
        Ok((bytes, ty))
    }

    /// Reads a string literal that is meant for the compiler.
    pub(super) fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string_contents()?.0).into_owned())
    }

    pub(super) fn string_literal(&mut self) -> Result<Expr> {
        let loc = self.loc();
        let (bytes, character) = self.string_contents()?;
        Ok(self.string(bytes, character, loc))
    }

    pub(super) fn string(&mut self, mut bytes: Vec<u8>, character: Type, loc: Loc) -> Expr {
        let align = character.align();
        bytes.resize(bytes.len() + align as usize, 0);
        let size = bytes.len() as u64;
        let symbol = *self.strings.entry((bytes, align)).or_insert_with_key(|(bytes, _)| {
            let symbol = self.unit.add_local("");
            let section =
                Section { kind: SectionKind::Constant, size, align, bytes: bytes.clone(), ..Section::default() };
            self.unit[symbol].definition = Some(Definition::Data(section));
            symbol
        });
        Expr::new(ExprKind::Global(symbol), character.array(Length::Fixed(size / align)), loc)
    }
}
