//! Splits the preprocessor's output into tokens, following its line markers.

use super::pragma::Pragmas;
use crate::Dialect;
use crate::diagnostic::{Loc, Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Identifier,
    Keyword,
    Punctuator,
    Number,
    /// The payload indexes [`Tokens::literals`].
    Character(u32),
    String(u32),
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// The spelling; for a keyword, its canonical one.
    pub text: &'a str,
    pub loc: Loc,
}

/// The prefix of a character constant or string literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Narrow,
    Utf16,
    Utf32,
    Wide,
}

#[derive(Clone, Copy, Debug)]
enum Element {
    Character(char),
    /// A numeric escape, or a byte that is not UTF-8: it is never re-encoded.
    Unit(u32),
}

/// Quoted text. It stays unencoded because a neighbouring literal's prefix may decide its encoding.
#[derive(Debug)]
pub struct Literal {
    pub encoding: Encoding,
    elements: Vec<Element>,
}

impl Literal {
    pub fn encode(&self, encoding: Encoding, units: &mut Vec<u32>) {
        for &element in &self.elements {
            match (element, encoding) {
                (Element::Unit(unit), _) => units.push(unit),
                (Element::Character(c), Encoding::Narrow) => {
                    units.extend(c.encode_utf8(&mut [0; 4]).bytes().map(u32::from))
                }
                (Element::Character(c), Encoding::Utf16) => {
                    units.extend(c.encode_utf16(&mut [0; 2]).iter().map(|&u| u32::from(u)))
                }
                (Element::Character(c), _) => units.push(c.into()),
            }
        }
    }
}

#[derive(Default)]
pub struct Tokens<'a> {
    /// Ends with [`TokenKind::End`].
    pub tokens: Vec<Token<'a>>,
    pub literals: Vec<Literal>,
    pub pragmas: Pragmas,
}

/// Tokenises `source`, adding the files that it came from to `files`.
pub fn tokenise<'a>(
    source: &'a [u8],
    dialect: Dialect,
    pragmas: Pragmas,
    files: &mut Vec<String>,
) -> Result<Tokens<'a>> {
    let out = Tokens { pragmas, ..Tokens::default() };
    let mut lexer = Lexer { rest: &[], line_end: 0, loc: Loc::default(), dialect, out, files };
    if u32::try_from(source.len()).is_err() {
        bail!(lexer.loc, "the preprocessed source is larger than 4 GiB");
    }
    for line in source.split(|&byte| byte == b'\n') {
        lexer.loc.line = lexer.loc.line.saturating_add(1);
        lexer.rest = line;
        lexer.line_end += line.len();
        lexer.locate();
        match line.strip_prefix(b"#") {
            Some(directive) => lexer.directive(directive.trim_ascii())?,
            None => lexer.line()?,
        }
        lexer.line_end += 1;
    }
    let loc = lexer.out.tokens.last().map_or(Loc { line: 1, ..lexer.loc }, |token| token.loc);
    lexer.out.tokens.push(Token { kind: TokenKind::End, text: "end of file", loc });
    Ok(lexer.out)
}

struct Lexer<'a, 'f> {
    /// What is left of the line, and the offset at which that ends.
    rest: &'a [u8],
    line_end: usize,
    loc: Loc,
    dialect: Dialect,
    out: Tokens<'a>,
    files: &'f mut Vec<String>,
}

impl<'a> Lexer<'a, '_> {
    fn locate(&mut self) {
        self.loc.offset = (self.line_end - self.rest.len()) as u32;
    }

    fn directive(&mut self, text: &'a [u8]) -> Result<()> {
        if let Some(pragma) = text.strip_prefix(b"pragma") {
            return self.out.pragmas.read(String::from_utf8_lossy(pragma).trim(), self.loc);
        }
        self.rest = text;
        let Ok(line) = self.take_while(|byte| byte.is_ascii_digit())?.parse::<u32>() else {
            return if text.starts_with(b"ident") { Ok(()) } else { Err(self.loc.error("stray '#' in program")) };
        };
        self.rest = self.rest.trim_ascii_start();
        if self.rest.starts_with(b"\"") {
            let mut units = Vec::new();
            self.quoted(Encoding::Narrow)?.encode(Encoding::Narrow, &mut units);
            let bytes: Vec<u8> = units.into_iter().map(|unit| unit as u8).collect();
            let name = String::from_utf8_lossy(&bytes);
            let index = self.files.iter().position(|file| *file == name).unwrap_or_else(|| {
                self.files.push(name.into_owned());
                self.files.len() - 1
            });
            self.loc.file = index as u32;
        }
        self.loc.line = line.saturating_sub(1);
        Ok(())
    }

    fn line(&mut self) -> Result<()> {
        loop {
            self.locate();
            let (kind, text) = match *self.rest {
                [] => return Ok(()),
                [b' ' | b'\t' | b'\r' | 0x0b | 0x0c, ..] => {
                    self.rest = &self.rest[1..];
                    continue;
                }
                [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (TokenKind::Number, self.number()?),
                [b'"' | b'\'', ..] => self.literal(0, Encoding::Narrow)?,
                [b'u', b'8', b'"', ..] => self.literal(2, Encoding::Narrow)?,
                [b'u', b'"' | b'\'', ..] => self.literal(1, Encoding::Utf16)?,
                [b'U', b'"' | b'\'', ..] => self.literal(1, Encoding::Utf32)?,
                [b'L', b'"' | b'\'', ..] => self.literal(1, Encoding::Wide)?,
                // gcc spells letters beyond ASCII as universal character names.
                [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.., ..] | [b'\\', b'u' | b'U', ..] => {
                    let word =
                        self.take_while(|b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'$' | b'\\' | 0x80..))?;
                    match keyword(word).filter(|_| !self.dialect.is_strict || !matches!(word, "asm" | "typeof")) {
                        Some(keyword) => (TokenKind::Keyword, keyword),
                        None => (TokenKind::Identifier, word),
                    }
                }
                _ => (TokenKind::Punctuator, self.punctuator()?),
            };
            if !matches!(text, "__extension__" | "__capability") {
                self.out.tokens.push(Token { kind, text, loc: self.loc });
            }
        }
    }

    fn take(&mut self, length: usize) -> Result<&'a str> {
        let (text, rest) = self.rest.split_at(length);
        self.rest = rest;
        str::from_utf8(text).map_err(|_| self.loc.error("stray bytes that are not UTF-8"))
    }

    fn take_while(&mut self, mut wanted: impl FnMut(u8) -> bool) -> Result<&'a str> {
        self.take(self.rest.iter().position(|&byte| !wanted(byte)).unwrap_or(self.rest.len()))
    }

    fn number(&mut self) -> Result<&'a str> {
        let mut previous = 0u8;
        self.take_while(|byte| {
            let signs_exponent = matches!(byte, b'+' | b'-') && matches!(previous, b'e' | b'E' | b'p' | b'P');
            previous = byte;
            byte.is_ascii_alphanumeric() || byte == b'.' || signs_exponent
        })
    }

    fn punctuator(&mut self) -> Result<&'a str> {
        let digraph = |lexer: &mut Self, meaning| lexer.take(2).map(|_| meaning);
        match *self.rest {
            [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => self.take(3),
            [b'<' | b'>' | b'=' | b'!' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..]
            | [b'-', b'>', ..] => self.take(2),
            [first @ (b'<' | b'>' | b'+' | b'-' | b'&' | b'|'), second, ..] if first == second => self.take(2),
            [b'<', b':', ..] => digraph(self, "["),
            [b':', b'>', ..] => digraph(self, "]"),
            [b'<', b'%', ..] => digraph(self, "{"),
            [b'%', b'>', ..] => digraph(self, "}"),
            [byte, ..] if b"[](){}.&*+-~!/%<>^|?:;=,".contains(&byte) => self.take(1),
            _ => bail!(self.loc, "stray '{}' in program", self.rest[..1].escape_ascii()),
        }
    }

    fn literal(&mut self, prefix_length: usize, encoding: Encoding) -> Result<(TokenKind, &'a str)> {
        self.rest = &self.rest[prefix_length..];
        let index = self.out.literals.len() as u32;
        let token = match self.rest[0] {
            b'"' => (TokenKind::String(index), "string literal"),
            _ => (TokenKind::Character(index), "character constant"),
        };
        let literal = self.quoted(encoding)?;
        self.out.literals.push(literal);
        Ok(token)
    }

    fn quoted(&mut self, encoding: Encoding) -> Result<Literal> {
        let quote = self.rest[0];
        self.rest = &self.rest[1..];
        let mut elements = Vec::new();
        loop {
            match *self.rest {
                [] | [b'\\'] => bail!(self.loc, "missing terminating {} character", char::from(quote)),
                [byte, ref rest @ ..] if byte == quote => {
                    self.rest = rest;
                    return Ok(Literal { encoding, elements });
                }
                [b'\\', ref rest @ ..] => {
                    self.rest = rest;
                    elements.push(self.escape()?);
                }
                [byte, ..] => {
                    let window = &self.rest[..self.rest.len().min(4)];
                    let decoded = window.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
                    self.rest = &self.rest[decoded.map_or(1, char::len_utf8)..];
                    elements.push(decoded.map_or(Element::Unit(byte.into()), Element::Character));
                }
            }
        }
    }

    fn escape(&mut self) -> Result<Element> {
        let letter = self.rest[0];
        if letter.is_ascii_digit() && letter < b'8' {
            return self.digits(8, 3).map(Element::Unit);
        }
        self.rest = &self.rest[1..];
        Ok(Element::Unit(match letter {
            b'x' => self.digits(16, usize::MAX)?,
            b'u' | b'U' => {
                let character = char::from_u32(self.digits(16, if letter == b'u' { 4 } else { 8 })?);
                return character
                    .map(Element::Character)
                    .ok_or_else(|| self.loc.error("invalid universal character name"));
            }
            b'a' => 7,
            b'b' => 8,
            b't' => 9,
            b'n' => 10,
            b'v' => 11,
            b'f' => 12,
            b'r' => 13,
            b'e' | b'E' => 27,
            other => other.into(),
        }))
    }

    fn digits(&mut self, radix: u32, most: usize) -> Result<u32> {
        let count = self.rest.iter().take(most).take_while(|&&byte| char::from(byte).is_digit(radix)).count();
        u32::from_str_radix(self.take(count)?, radix).map_err(|_| self.loc.error("invalid escape sequence"))
    }
}

/// The canonical spelling of a keyword.
fn keyword(word: &str) -> Option<&str> {
    Some(match word {
        "auto" | "break" | "case" | "char" | "const" | "continue" | "default" | "do" | "double" | "else" | "enum"
        | "extern" | "float" | "for" | "goto" | "if" | "inline" | "int" | "long" | "register" | "restrict"
        | "return" | "short" | "signed" | "sizeof" | "static" | "struct" | "switch" | "typedef" | "union"
        | "unsigned" | "void" | "volatile" | "while" | "asm" | "typeof" | "_Alignas" | "_Alignof" | "_Atomic"
        | "_Bool" | "_Complex" | "_Generic" | "_Noreturn" | "_Static_assert" | "_Thread_local" | "__attribute__"
        | "__auto_type" | "__int128" | "__intcap" | "__label__" | "__cheri_input" | "__cheri_output"
        | "__cheri_tocap" | "__cheri_fromcap" | "__cheri_addr" | "__cheri_offset" => word,
        "__real" | "__real__" => "__real__",
        "__imag" | "__imag__" => "__imag__",
        "__const" | "__const__" => "const",
        "__volatile" | "__volatile__" => "volatile",
        "__restrict" | "__restrict__" | "_Nullable" | "_Nonnull" | "_Null_unspecified" => "restrict",
        "__inline" | "__inline__" => "inline",
        "__signed" | "__signed__" => "signed",
        "__asm" | "__asm__" => "asm",
        "__typeof" | "__typeof__" => "typeof",
        "__alignof" | "__alignof__" => "_Alignof",
        "__attribute" => "__attribute__",
        "__thread" => "_Thread_local",
        "__complex" | "__complex__" => "_Complex",
        _ => return None,
    })
}
