//! C89's implicit declarations.
//!
//! Guessing `int f()` is wrong for a function that returns a pointer, which would lose its tag, and for a variadic one,
//! whose arguments travel differently. So the C library's get their real types, and no other's result may become a pointer.

use std::rc::Rc;

use super::{Global, Name, Parser};
use crate::diagnostic::{Loc, Result, Warning, bail};
use crate::syntax::ast::{Expr, ExprKind};
use crate::syntax::types::{Kind, Qualifiers, Signature, Type};
use crate::words::is_among;

const RETURN_POINTERS: &str = "\
    alloca bsearch calloc fdopen fopen freopen gmtime localtime malloc memchr memcpy memmove memset opendir popen \
    readdir realloc signal tmpfile";
const RETURN_TEXT: &str = "\
    asctime ctime fgets getcwd getenv index mktemp rindex setlocale strcat strchr strcpy strdup strerror strncat \
    strncpy strpbrk strrchr strstr strtok tmpnam";
const RETURN_LONG: &str = "atol clock ftell labs lseek mktime random read strtol time write";
const RETURN_SIZES: &str = "fread fwrite strcspn strftime strlen strspn strtoul";
const RETURN_REALS: &str = "atof difftime frexp ldexp modf strtod";
const OF_ONE_REAL: &str = "acos asin atan ceil cos cosh exp fabs floor log log10 sin sinh sqrt tan tanh";
const OF_TWO_REALS: &str = "atan2 fmod hypot pow";

fn library_signature(name: &str) -> Option<Signature> {
    let pointer = || Type::VOID.qualified(Qualifiers::CONSTANT).pointer();
    let returning = |result| Signature { result, parameters: Vec::new(), variadic: false, prototyped: false };
    let reals =
        |count| Signature { parameters: vec![Type::DOUBLE; count], prototyped: true, ..returning(Type::DOUBLE) };
    let variadic = |parameters| Signature { result: Type::INT, parameters, variadic: true, prototyped: true };
    Some(match name {
        "printf" | "scanf" | "warn" | "warnx" => variadic(vec![pointer()]),
        "fprintf" | "sprintf" | "fscanf" | "sscanf" | "execl" | "execle" | "execlp" => variadic(vec![pointer(); 2]),
        "snprintf" => variadic(vec![pointer(), Type::ULONG, pointer()]),
        "err" | "errx" | "syslog" => variadic(vec![Type::INT, pointer()]),
        "open" => variadic(vec![pointer(), Type::INT]),
        "fcntl" => variadic(vec![Type::INT, Type::INT]),
        "ioctl" => variadic(vec![Type::INT, Type::ULONG]),
        _ if is_among(RETURN_POINTERS, name) => returning(Type::VOID.pointer()),
        _ if is_among(RETURN_TEXT, name) => returning(Type::CHAR.pointer()),
        _ if is_among(RETURN_LONG, name) => returning(Type::LONG),
        _ if is_among(RETURN_SIZES, name) => returning(Type::ULONG),
        _ if is_among(RETURN_REALS, name) => returning(Type::DOUBLE),
        _ if is_among(OF_ONE_REAL, name) => reals(1),
        _ if is_among(OF_TWO_REALS, name) => reals(2),
        _ => return None,
    })
}

/// Where an undeclared function's type has come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guess {
    Library,
    ReturnsInt,
}

impl<'a> Parser<'a> {
    /// Reads the rest of a call of an undeclared function, after its opening parenthesis.
    pub(super) fn implicit_call(&mut self, name: &'a str, loc: Loc) -> Result<Expr> {
        if !self.dialect.is_c89 {
            let message = format!("the function '{name}' is not declared; is an #include missing?");
            return Err(self.undeclared(name, loc, message));
        }
        self.warn(Warning::ImplicitFunction, loc, format!("the function '{name}' is not declared"));
        let symbol = self.unit.named(name);
        self.globals.entry(symbol).or_insert_with(|| {
            let unknown = Signature { result: Type::INT, parameters: Vec::new(), variadic: false, prototyped: false };
            let (signature, guess) = match library_signature(name) {
                Some(signature) => (signature, Guess::Library),
                None => (unknown, Guess::ReturnsInt),
            };
            Global { guess: Some(guess), ..Global::new(Type::new(Kind::Function(Rc::new(signature))), loc) }
        });
        self.declare(name, Name::Global(symbol), loc)?;
        let arguments = self.arguments()?;
        self.call(self.global(symbol, loc), arguments, loc)
    }

    /// Refuses to make a pointer of what a function is only guessed to return.
    pub(super) fn reject_guessed_pointer(&self, value: &Expr) -> Result<()> {
        if let ExprKind::Call { callee, .. } = &*value.kind
            && let ExprKind::AddressOf(function) = &*callee.kind
            && let ExprKind::Global(symbol) = *function.kind
            && self.globals.get(&symbol).is_some_and(|global| global.guess == Some(Guess::ReturnsInt))
        {
            let name = &self.unit[symbol].name;
            bail!(value.loc, "'{name}' is not declared, so a pointer that it returns would be cut to an 'int'");
        }
        Ok(())
    }
}

impl Guess {
    /// Whether the calls that were compiled on this guess suit the type that the function turns out to have.
    pub(super) fn suits(self, declared: &Type) -> bool {
        declared
            .signature()
            .is_some_and(|signature| self == Guess::Library || !signature.variadic && signature.result.is_void())
    }
}
