//! Describes types and variables for debuggers.
//!
//! gdb cannot use a pointer of sixteen bytes, so a capability is described as its first eight, which are its address.
//! In an array, or behind a pointer, the size is also the stride. There it is wrapped in a structure of the true size.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Name, Parser};
use crate::object::debug::{self, ADDRESS_SIZE, Encoding, Home, Location, TypeId};
use crate::object::{Binding, SymbolId};
use crate::syntax::ast::{self, LocalId};
use crate::syntax::types::{CAP_SIZE, Integer, Kind, Length, Member, Rank, Record, Type};

/// A name for a type, of which the type checker knows nothing.
pub enum Alias {
    Typedef(String),
    Enumeration { tag: Option<String>, enumerators: Vec<(String, i64)> },
}

#[derive(Default)]
pub struct Describer {
    types: Vec<debug::Type>,
    known: FxHashMap<debug::Type, TypeId>,
    /// Each with the type that it names.
    aliases: Vec<Rc<(Alias, Type)>>,
    described_aliases: FxHashMap<u32, TypeId>,
    records: FxHashMap<*const Record, TypeId>,
    /// A record may be completed after its first use, so its members are described at the end of the file.
    unfilled: Vec<(TypeId, Rc<Record>)>,
}

impl Describer {
    fn intern(&mut self, ty: debug::Type) -> TypeId {
        *self.known.entry(ty).or_insert_with_key(|ty| {
            self.types.push(ty.clone());
            TypeId(self.types.len() as u32 - 1)
        })
    }

    pub fn describe(&mut self, ty: &Type) -> TypeId {
        let mut id = self.by_alias(ty).unwrap_or_else(|| self.by_kind(ty));
        if ty.qualifiers.constant {
            id = self.intern(debug::Type::Constant(id));
        }
        if ty.qualifiers.volatile {
            id = self.intern(debug::Type::Volatile(id));
        }
        id
    }

    fn by_alias(&mut self, ty: &Type) -> Option<TypeId> {
        let number = ty.marks.alias?;
        let (alias, named) = &*self.aliases[number as usize].clone();
        // An attribute or an initialiser may have changed the type since it was named.
        if !named.matches(ty) || named.size() != ty.size() {
            return None;
        }
        if let Some(&id) = self.described_aliases.get(&number) {
            return Some(id);
        }
        let meaning = self.describe(named);
        let id = self.intern(match alias {
            Alias::Typedef(name) => debug::Type::Typedef { name: name.clone(), meaning },
            Alias::Enumeration { tag, enumerators } => debug::Type::Enumeration {
                tag: tag.clone(),
                integer: meaning,
                size: ty.size()?,
                enumerators: enumerators.clone(),
            },
        });
        self.described_aliases.insert(number, id);
        Some(id)
    }

    fn by_kind(&mut self, ty: &Type) -> TypeId {
        let base = |encoding| debug::Type::Base {
            name: ty.unqualified().to_string(),
            encoding,
            size: if ty.is_capability() { ADDRESS_SIZE } else { ty.size().unwrap_or(0) },
        };
        let described = match &ty.kind {
            Kind::Void => debug::Type::Void,
            Kind::Integer(integer) => base(encoding_of(*integer)),
            Kind::Float(_) => base(Encoding::Float),
            Kind::Record(_) if ty.is_complex() => base(Encoding::Complex),
            Kind::Record(record) => return self.record(record),
            Kind::Pointer(pointee) => debug::Type::Pointer(self.element(pointee)),
            // A wrong stride would show wrong values, where an incomplete type shows none.
            Kind::Array(..) if ty.is_variable_length() => structure("__variable_length_array", None, Vec::new()),
            Kind::Array(element, length) => debug::Type::Array {
                element: self.element(element),
                count: if let Length::Fixed(count) = *length { Some(count) } else { None },
            },
            Kind::Function(signature) => debug::Type::Function {
                result: self.describe(&signature.result),
                parameters: signature.parameters.iter().map(|parameter| self.describe(parameter)).collect(),
                is_variadic: signature.variadic,
            },
        };
        self.intern(described)
    }

    /// The type as one of a row, where its size matters.
    fn element(&mut self, ty: &Type) -> TypeId {
        let id = self.describe(ty);
        if !ty.is_capability() {
            return id;
        }
        let member = debug::Member { name: Some("ptr".to_owned()), ty: id, offset: 0, bits: None };
        self.intern(structure("__capability", Some(CAP_SIZE), vec![member]))
    }

    fn record(&mut self, record: &Rc<Record>) -> TypeId {
        *self.records.entry(Rc::as_ptr(record)).or_insert_with(|| {
            let id = TypeId(self.types.len() as u32);
            self.types.push(debug::Type::Void);
            self.unfilled.push((id, record.clone()));
            id
        })
    }

    fn member(&mut self, member: &Member) -> debug::Member {
        debug::Member {
            name: member.name.as_deref().map(str::to_owned),
            ty: self.describe(&member.ty),
            offset: member.offset,
            bits: member.bits.map(|bits| bits.shift..bits.shift + bits.width),
        }
    }

    fn finish(mut self) -> Vec<debug::Type> {
        while let Some((id, record)) = self.unfilled.pop() {
            let layout = record.layout.borrow().clone();
            let members = layout.iter().flat_map(|layout| &layout.members).map(|member| self.member(member)).collect();
            let size = layout.map(|layout| layout.size);
            self.types[id.0 as usize] =
                debug::Type::Record { tag: record.tag.clone(), is_union: record.is_union, size, members };
        }
        self.types
    }

    fn variable(&mut self, name: &str, ty: &Type, location: Location) -> debug::Variable {
        let ty = self.describe(ty);
        debug::Variable { name: name.to_owned(), ty, scope: 0, is_parameter: false, is_indirect: false, location }
    }
}

fn structure(tag: &str, size: Option<u64>, members: Vec<debug::Member>) -> debug::Type {
    debug::Type::Record { tag: Some(tag.to_owned()), is_union: false, size, members }
}

fn encoding_of(integer: Integer) -> Encoding {
    match (integer.rank, integer.signed) {
        (Rank::Bool, _) => Encoding::Boolean,
        (Rank::PlainChar | Rank::Char, true) => Encoding::SignedCharacter,
        (Rank::PlainChar | Rank::Char, false) => Encoding::UnsignedCharacter,
        (_, true) => Encoding::Signed,
        (_, false) => Encoding::Unsigned,
    }
}

impl<'a> Parser<'a> {
    /// `ty`, marked as going by another name.
    pub(super) fn aliased(&mut self, mut ty: Type, alias: impl FnOnce() -> Alias) -> Type {
        if let Some(describer) = &mut self.describer {
            describer.aliases.push(Rc::new((alias(), ty.clone())));
            ty.marks.alias = Some(describer.aliases.len() as u32 - 1);
        }
        ty
    }

    /// Notes the variables of the innermost scope, which covers `extent` and is about to end.
    pub(super) fn describe_scope(&mut self, extent: Range<u32>) {
        if self.describer.is_none() {
            return;
        }
        let mut automatic: Vec<(LocalId, &str, Type)> = Vec::new();
        for (name, meaning) in self.scopes.last().into_iter().flat_map(|scope| &scope.names) {
            match meaning {
                Name::Local(local) => automatic.push((*local, name, self.body.locals[local.0].ty.clone())),
                // A variable-length array is shown as a pointer to its first element.
                Name::VariableArray(pointer, Type { kind: Kind::Array(element, _), .. }) => {
                    automatic.push((*pointer, name, Type::clone(element).pointer()));
                }
                _ => {}
            }
        }
        automatic.sort_by_key(|(local, ..)| local.0);
        let statics = self.describe_statics(|parser, symbol| parser.unit[symbol].binding == Binding::Local);
        let Some(describer) = &mut self.describer else { return };
        let describe = |(local, name, ty)| (describer.variable(name, &ty, Location::Fixed(Home::Nowhere)), Some(local));
        let statics = statics.into_iter().map(|variable| (variable, None));
        let variables: Vec<_> = automatic.into_iter().map(describe).chain(statics).collect();
        if !variables.is_empty() || self.scopes.len() == FUNCTION_DEPTH {
            self.body.scopes.push(ast::Scope { extent, variables });
        }
    }

    /// Describes the innermost scope's variables with static storage, if they are `wanted`.
    fn describe_statics(&mut self, wanted: impl Fn(&Self, SymbolId) -> bool) -> Vec<debug::Variable> {
        let symbol_of = |(&name, meaning): (&&'a str, &Name)| match *meaning {
            Name::Global(symbol) if wanted(self, symbol) => Some((symbol, name, self.globals.get(&symbol)?.ty.clone())),
            _ => None,
        };
        let mut found: Vec<_> =
            self.scopes.last().into_iter().flat_map(|scope| &scope.names).filter_map(symbol_of).collect();
        found.retain(|(.., ty)| ty.signature().is_none());
        found.sort_by_key(|&(symbol, name, _)| (symbol.0, name));
        let Some(describer) = &mut self.describer else { return Vec::new() };
        found.into_iter().map(|(symbol, name, ty)| describer.variable(name, &ty, Location::Static(symbol))).collect()
    }

    /// Describes the variables that the file defines, and completes the types.
    pub(super) fn describe_file(&mut self) {
        if self.describer.is_none() {
            return;
        }
        self.unit.debug.variables = self.describe_statics(|parser, symbol| {
            parser.unit[symbol].definition.is_some()
                || parser.globals.get(&symbol).is_some_and(|global| global.tentative)
        });
        self.unit.debug.types = self.describer.take().map(Describer::finish).unwrap_or_default();
    }
}

/// How many scopes are open in a function's outermost block.
const FUNCTION_DEPTH: usize = 2;
