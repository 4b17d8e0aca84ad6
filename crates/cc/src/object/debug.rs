//! What an object says of its source, from which the linker writes DWARF.
//!
//! Inlined calls are always recorded, for fault reports. Types, blocks and variables are recorded only for `-g`.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Object, Section, SymbolId};
use crate::diagnostic::Loc;

/// The bytes of a capability that a debugger understands: its address.
pub const ADDRESS_SIZE: u64 = 8;

/// An index into an object's types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Encoding {
    Boolean,
    Signed,
    Unsigned,
    SignedCharacter,
    UnsignedCharacter,
    Float,
    Complex,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Void,
    Base {
        name: String,
        encoding: Encoding,
        size: u64,
    },
    Pointer(TypeId),
    Constant(TypeId),
    Volatile(TypeId),
    Typedef {
        name: String,
        meaning: TypeId,
    },
    Array {
        element: TypeId,
        count: Option<u64>,
    },
    Function {
        result: TypeId,
        parameters: Vec<TypeId>,
        is_variadic: bool,
    },
    Enumeration {
        tag: Option<String>,
        integer: TypeId,
        size: u64,
        enumerators: Vec<(String, i64)>,
    },
    /// An incomplete one has no size.
    Record {
        tag: Option<String>,
        is_union: bool,
        size: Option<u64>,
        members: Vec<Member>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    pub name: Option<String>,
    pub ty: TypeId,
    pub offset: u64,
    /// For a bit-field, its bits, counted from the offset.
    pub bits: Option<Range<u32>>,
}

/// A function's body, a block in it, or a call that has been inlined there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    /// The index of the scope around it, which is lower. The body is the first, and is its own parent.
    pub parent: u32,
    pub call: Option<InlinedCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InlinedCall {
    pub function: String,
    pub site: Loc,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub ty: TypeId,
    /// The index of its scope, if it is in a function.
    pub scope: u32,
    pub is_parameter: bool,
    /// Whether its location holds its address, as for a large argument.
    pub is_indirect: bool,
    pub location: Location,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Location {
    Static(SymbolId),
    Fixed(Home),
    /// Its pieces, in order, during each stretch of the code. Elsewhere it has been optimised out.
    Moving(Vec<(Range<u32>, Vec<Piece>)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub size: u64,
    pub home: Home,
}

/// Where a value is, or what it is. Offsets count from the caller's stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Home {
    Nowhere,
    /// By its DWARF number.
    Register(u8),
    Frame(i64),
    /// At this offset, rounded down to a multiple of `align`.
    AlignedFrame {
        offset: i64,
        align: u64,
    },
    Constant(i64),
    /// It is the address of this place in the frame.
    FrameAddress(i64),
    /// It is the address of this symbol.
    SymbolAddress(SymbolId),
}

/// The description of a function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Function {
    pub scopes: Vec<Scope>,
    /// The innermost scope of the code from each offset on.
    pub runs: Vec<(u32, u32)>,
    pub variables: Vec<Variable>,
    pub result: Option<TypeId>,
    /// Where the arguments have reached their homes, and so where a breakpoint on the function belongs.
    pub prologue_end: Option<u32>,
}

/// The description of a translation unit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unit {
    /// Where the compiler ran, or nothing.
    pub directory: String,
    /// The size of each file or 0, by which a fault report notices that the source has changed.
    pub file_sizes: Vec<u64>,
    pub types: Vec<Type>,
    pub variables: Vec<Variable>,
}

impl Type {
    fn parts(&self) -> Vec<TypeId> {
        match self {
            Type::Void | Type::Base { .. } => Vec::new(),
            Type::Pointer(part)
            | Type::Constant(part)
            | Type::Volatile(part)
            | Type::Typedef { meaning: part, .. }
            | Type::Array { element: part, .. }
            | Type::Enumeration { integer: part, .. } => vec![*part],
            Type::Function { result, parameters, .. } => parameters.iter().chain([result]).copied().collect(),
            Type::Record { members, .. } => members.iter().map(|member| member.ty).collect(),
        }
    }
}

impl Object {
    /// Whether every index and offset in the descriptions is in range.
    pub(super) fn is_consistently_described(&self) -> bool {
        self.debug.types.iter().flat_map(Type::parts).all(|ty| self.has_type(ty))
            && self.debug.variables.iter().all(|variable| self.is_consistent_variable(variable))
            && self.sections.iter().all(|section| self.is_consistent_function(section))
    }

    fn has_type(&self, ty: TypeId) -> bool {
        (ty.0 as usize) < self.debug.types.len()
    }

    fn is_consistent_function(&self, section: &Section) -> bool {
        let Function { scopes, runs, variables, result, prologue_end } = &*section.debug;
        let is_scope = |index: u32| (index as usize) < scopes.len();
        let is_offset = |offset: u32| u64::from(offset) <= section.size;
        let mut calls = scopes.iter().filter_map(|scope| scope.call.as_ref());
        scopes.iter().zip(0..).skip(1).all(|(scope, index)| scope.parent < index)
            && calls.all(|call| (call.site.file as usize) < self.files.len())
            && runs.is_sorted_by(|a, b| a.0 < b.0)
            && runs.iter().all(|&(offset, scope)| is_offset(offset) && is_scope(scope))
            && variables.iter().all(|variable| is_scope(variable.scope) && self.is_consistent_variable(variable))
            && result.is_none_or(|ty| self.has_type(ty))
            && prologue_end.is_none_or(is_offset)
    }

    fn is_consistent_variable(&self, variable: &Variable) -> bool {
        let is_symbol = |symbol: SymbolId| symbol.index() < self.symbols.len();
        let is_home = |home: Home| if let Home::SymbolAddress(symbol) = home { is_symbol(symbol) } else { true };
        let is_stretch = |(range, pieces): &(Range<u32>, Vec<Piece>)| {
            !range.is_empty() && pieces.iter().all(|piece| is_home(piece.home))
        };
        self.has_type(variable.ty)
            && match &variable.location {
                Location::Static(symbol) => is_symbol(*symbol),
                Location::Fixed(home) => is_home(*home),
                Location::Moving(stretches) => stretches.iter().all(is_stretch),
            }
    }
}
