//! C's types, with the sizes and alignments of the `l64pc128d` ABI.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::ast::LocalId;

/// The size and alignment of a capability.
pub const CAP_SIZE: u64 = 16;

/// No object may be larger, which keeps arithmetic on sizes and bit offsets from overflowing.
pub const MAX_OBJECT_SIZE: u64 = 1 << 48;

/// Integer types in order of conversion rank. As in CHERI C, `__intcap` outranks the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Bool,
    /// Plain `char`, which is unsigned but is not `unsigned char`.
    PlainChar,
    Char,
    Short,
    Int,
    Long,
    LongLong,
    Int128,
    Cap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub rank: Rank,
    pub signed: bool,
}

impl Integer {
    /// How many bits the type's values have.
    pub fn bits(self) -> u32 {
        match self.rank {
            Rank::Bool | Rank::PlainChar | Rank::Char => 8,
            Rank::Short => 16,
            Rank::Int => 32,
            Rank::Long | Rank::LongLong | Rank::Cap => 64,
            Rank::Int128 => 128,
        }
    }

    /// Reduces `value` modulo the type's range.
    pub fn wrap(self, value: i128) -> i128 {
        let spare = 128 - self.bits();
        if self.signed { value << spare >> spare } else { ((value as u128) << spare >> spare) as i128 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Single,
    Double,
    Quad,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Fixed(u64),
    Unknown,
    /// The number of elements is in this hidden variable.
    Variable(LocalId),
}

#[derive(Debug)]
pub struct Signature {
    pub result: Type,
    pub parameters: Vec<Type>,
    pub variadic: bool,
    /// False for `f()`, which says nothing about the parameters.
    pub prototyped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    /// Bits from the member's offset to the field's lowest bit.
    pub shift: u32,
    pub width: u32,
    /// Bytes that may be read and written back, from the member's offset.
    pub bytes: u32,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// `None` for an anonymous structure or union.
    pub name: Option<Rc<str>>,
    pub ty: Type,
    pub offset: u64,
    /// Packing and attributes may make it differ from the type's.
    pub align: u64,
    pub bits: Option<BitField>,
    pub narrowing: Narrowing,
}

impl Member {
    pub fn at(offset: u64, ty: Type) -> Member {
        Member { name: None, offset, align: ty.align(), ty, bits: None, narrowing: Narrowing::None }
    }
}

/// The bounds of a pointer to a member, when members have bounds of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Narrowing {
    /// Those of the pointer to its record.
    None,
    Exact,
    /// From the member to the end of those, since more may have been allocated than its type says.
    Remainder,
    /// Those of the union that it is in, which has this size. An array that decays still gets its own.
    Union(u64),
}

#[derive(Debug, Default)]
pub struct Layout {
    pub members: Vec<Member>,
    pub size: u64,
    pub align: u64,
    pub holds_capability: bool,
    pub has_constant_member: bool,
    /// Whether it ends in an array that may be longer than it is declared to be.
    pub is_open_ended: bool,
    /// Whether it has `cheri_no_subobject_bounds`.
    pub keeps_bounds: bool,
}

/// A structure, a union or a complex number. Its identity is its address.
pub struct Record {
    pub tag: Option<String>,
    pub is_union: bool,
    /// The precision of a complex number.
    pub complex: Option<Precision>,
    /// `None` while the type is incomplete.
    pub layout: RefCell<Option<Rc<Layout>>>,
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(precision) = self.complex {
            return write!(f, "{} _Complex", Type::new(Kind::Float(precision)));
        }
        write!(f, "{} {}", if self.is_union { "union" } else { "struct" }, self.tag.as_deref().unwrap_or("<anonymous>"))
    }
}

#[derive(Clone, Debug)]
pub enum Kind {
    Void,
    Integer(Integer),
    Float(Precision),
    Pointer(Rc<Type>),
    Array(Rc<Type>, Length),
    Function(Rc<Signature>),
    Record(Rc<Record>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Qualifiers {
    pub constant: bool,
    pub volatile: bool,
    pub atomic: bool,
    /// `__cheri_input`.
    pub input: bool,
    /// `__cheri_output`.
    pub output: bool,
}

impl Qualifiers {
    const NONE: Qualifiers =
        Qualifiers { constant: false, volatile: false, atomic: false, input: false, output: false };
    pub const CONSTANT: Qualifiers = Qualifiers { constant: true, ..Qualifiers::NONE };
}

/// What CHERI clang's attributes say of a type. Unlike qualifiers, they leave it compatible with the plain type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    /// `cheri_no_provenance`: it is never the pointer in a sum.
    pub lacks_provenance: bool,
    /// `cheri_no_subobject_bounds`.
    pub keeps_bounds: bool,
    /// The number of the typedef or enumeration by which it was named, for debuggers.
    pub alias: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Type {
    pub kind: Kind,
    pub qualifiers: Qualifiers,
    /// An alignment given to a typedef, which replaces the natural one.
    pub align_override: Option<u32>,
    pub marks: Marks,
}

impl Type {
    pub const VOID: Type = Type::new(Kind::Void);
    pub const BOOL: Type = Type::integer(Rank::Bool, false);
    pub const CHAR: Type = Type::integer(Rank::PlainChar, false);
    pub const INT: Type = Type::integer(Rank::Int, true);
    pub const UINT: Type = Type::integer(Rank::Int, false);
    pub const LONG: Type = Type::integer(Rank::Long, true);
    pub const ULONG: Type = Type::integer(Rank::Long, false);
    pub const INT128: Type = Type::integer(Rank::Int128, true);
    pub const FLOAT: Type = Type::new(Kind::Float(Precision::Single));
    pub const DOUBLE: Type = Type::new(Kind::Float(Precision::Double));
    pub const LONG_DOUBLE: Type = Type::new(Kind::Float(Precision::Quad));

    pub const fn new(kind: Kind) -> Type {
        let marks = Marks { lacks_provenance: false, keeps_bounds: false, alias: None };
        Type { kind, qualifiers: Qualifiers::NONE, align_override: None, marks }
    }

    pub const fn integer(rank: Rank, signed: bool) -> Type {
        Type::new(Kind::Integer(Integer { rank, signed }))
    }

    pub fn pointer(self) -> Type {
        Type::new(Kind::Pointer(Rc::new(self)))
    }

    pub fn array(self, length: Length) -> Type {
        Type::new(Kind::Array(Rc::new(self), length))
    }

    pub fn unqualified(&self) -> Type {
        Type::new(self.kind.clone())
    }

    /// Adds qualifiers. Those of an array belong to its elements.
    pub fn qualified(mut self, more: Qualifiers) -> Type {
        if more == Qualifiers::default() {
            return self;
        }
        if let Kind::Array(element, _) = &mut self.kind {
            *element = Rc::new(Type::clone(element).qualified(more));
        } else {
            self.qualifiers.constant |= more.constant;
            self.qualifiers.volatile |= more.volatile;
            self.qualifiers.atomic |= more.atomic;
            self.qualifiers.input |= more.input;
            self.qualifiers.output |= more.output;
        }
        self
    }

    pub fn as_integer(&self) -> Option<Integer> {
        if let Kind::Integer(integer) = self.kind { Some(integer) } else { None }
    }

    pub fn pointee(&self) -> Option<&Type> {
        if let Kind::Pointer(pointee) = &self.kind { Some(pointee) } else { None }
    }

    pub fn signature(&self) -> Option<&Rc<Signature>> {
        if let Kind::Function(signature) = &self.kind { Some(signature) } else { None }
    }

    pub fn layout(&self) -> Option<Rc<Layout>> {
        if let Kind::Record(record) = &self.kind { record.layout.borrow().clone() } else { None }
    }

    /// The type itself, or the element type beneath all of an array's dimensions.
    pub fn innermost(&self) -> &Type {
        if let Kind::Array(element, _) = &self.kind { element.innermost() } else { self }
    }

    pub fn is_void(&self) -> bool {
        matches!(self.kind, Kind::Void)
    }

    pub fn is_bool(&self) -> bool {
        self.has_rank(Rank::Bool)
    }

    pub fn has_rank(&self, rank: Rank) -> bool {
        self.as_integer().is_some_and(|integer| integer.rank == rank)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.kind, Kind::Integer(_))
    }

    pub fn is_signed(&self) -> bool {
        self.as_integer().is_some_and(|integer| integer.signed)
    }

    pub fn is_float(&self) -> bool {
        matches!(self.kind, Kind::Float(_))
    }

    pub fn is_arithmetic(&self) -> bool {
        self.is_integer() || self.is_float()
    }

    /// The type of a complex number's parts.
    pub fn complex_part(&self) -> Option<Type> {
        let Kind::Record(record) = &self.kind else { return None };
        record.complex.map(|precision| Type::new(Kind::Float(precision)))
    }

    pub fn is_complex(&self) -> bool {
        self.complex_part().is_some()
    }

    /// Whether it is real or complex.
    pub fn is_number(&self) -> bool {
        self.is_arithmetic() || self.is_complex()
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.kind, Kind::Pointer(_))
    }

    pub fn is_scalar(&self) -> bool {
        self.is_arithmetic() || self.is_pointer()
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, Kind::Array(..))
    }

    pub fn is_record(&self) -> bool {
        matches!(self.kind, Kind::Record(_))
    }

    pub fn is_union(&self) -> bool {
        matches!(&self.kind, Kind::Record(record) if record.is_union)
    }

    pub fn is_capability(&self) -> bool {
        self.is_pointer() || self.has_rank(Rank::Cap)
    }

    /// Whether this is `long double` or `__int128`, whose arithmetic the library does.
    pub fn is_wide(&self) -> bool {
        matches!(self.kind, Kind::Float(Precision::Quad)) || self.has_rank(Rank::Int128)
    }

    pub fn is_variable_length(&self) -> bool {
        matches!(&self.kind, Kind::Array(element, length) if matches!(length, Length::Variable(_)) || element.is_variable_length())
    }

    pub fn holds_capability(&self) -> bool {
        let ty = self.innermost();
        ty.is_capability() || ty.layout().is_some_and(|layout| layout.holds_capability)
    }

    /// Whether it is `const`, or some part of it is.
    pub fn has_constant_part(&self) -> bool {
        let ty = self.innermost();
        ty.qualifiers.constant || ty.layout().is_some_and(|layout| layout.has_constant_member)
    }

    /// The size in bytes, unless the type is incomplete or its size varies.
    pub fn size(&self) -> Option<u64> {
        match &self.kind {
            _ if self.is_capability() => Some(CAP_SIZE),
            Kind::Integer(integer) => Some(u64::from(integer.bits() / 8)),
            Kind::Float(precision) => Some(4 << *precision as u32),
            Kind::Array(element, Length::Fixed(count)) => element.size()?.checked_mul(*count),
            Kind::Record(record) => record.layout.borrow().as_ref().map(|layout| layout.size),
            _ => None,
        }
    }

    pub fn align(&self) -> u64 {
        match (&self.kind, self.align_override) {
            (_, Some(align)) => align.into(),
            (Kind::Array(element, _), _) => element.align(),
            (Kind::Record(record), _) => record.layout.borrow().as_ref().map_or(1, |layout| layout.align),
            _ => self.size().unwrap_or(1),
        }
    }

    /// The integer promotions.
    pub fn promoted(&self) -> Type {
        match self.kind {
            Kind::Integer(integer) if integer.rank < Rank::Int => Type::INT,
            _ => self.unqualified(),
        }
    }

    /// The default argument promotions.
    pub fn promoted_argument(&self) -> Type {
        if matches!(self.kind, Kind::Float(Precision::Single)) { Type::DOUBLE } else { self.promoted() }
    }

    /// The usual arithmetic conversions.
    pub fn common(&self, other: &Type) -> Type {
        match (self.promoted().kind, other.promoted().kind) {
            (Kind::Float(a), Kind::Float(b)) => Type::new(Kind::Float(a.max(b))),
            (Kind::Integer(a), Kind::Integer(b)) => {
                let (mut high, mut low) = if a.rank >= b.rank { (a, b) } else { (b, a) };
                if low.bits() > high.bits() {
                    std::mem::swap(&mut high, &mut low);
                }
                Type::integer(high.rank, high.signed && (low.signed || high.bits() > low.bits()))
            }
            (float @ Kind::Float(_), _) | (_, float) => Type::new(float),
        }
    }

    /// Whether two types are compatible, apart from their outermost qualifiers.
    pub fn matches(&self, other: &Type) -> bool {
        let compatible = |a: &Type, b: &Type| a.qualifiers == b.qualifiers && a.matches(b);
        match (&self.kind, &other.kind) {
            (Kind::Void, Kind::Void) => true,
            (Kind::Integer(a), Kind::Integer(b)) => a == b,
            (Kind::Float(a), Kind::Float(b)) => a == b,
            (Kind::Pointer(a), Kind::Pointer(b)) => compatible(a, b),
            (Kind::Array(a, Length::Fixed(m)), Kind::Array(b, Length::Fixed(n))) => m == n && compatible(a, b),
            (Kind::Array(a, _), Kind::Array(b, _)) => compatible(a, b),
            (Kind::Record(a), Kind::Record(b)) => Rc::ptr_eq(a, b),
            (Kind::Function(a), Kind::Function(b)) => {
                // Variadic arguments travel differently, so `f()` does not describe a variadic function.
                let same_parameters = a.parameters.len() == b.parameters.len()
                    && a.parameters.iter().zip(&b.parameters).all(|(a, b)| a.matches(b));
                a.result.matches(&b.result)
                    && a.variadic == b.variadic
                    && (same_parameters || !a.prototyped || !b.prototyped)
            }
            _ => false,
        }
    }

    /// Writes the type as C declares `inner` to have it.
    fn describe(&self, inner: &str) -> String {
        let Qualifiers { constant, volatile, atomic, input, output } = self.qualifiers;
        let words = [
            (constant, "const "),
            (volatile, "volatile "),
            (atomic, "_Atomic "),
            (input, "__cheri_input "),
            (output, "__cheri_output "),
        ];
        let qualifiers: String = words.iter().filter(|word| word.0).map(|word| word.1).collect();
        let name = match &self.kind {
            Kind::Pointer(pointee) if pointee.is_array() || pointee.signature().is_some() => {
                return pointee.describe(&format!("(*{qualifiers}{inner})"));
            }
            Kind::Pointer(pointee) => return pointee.describe(&format!("*{qualifiers}{inner}")),
            Kind::Array(element, Length::Fixed(count)) => return element.describe(&format!("{inner}[{count}]")),
            Kind::Array(element, _) => return element.describe(&format!("{inner}[]")),
            Kind::Function(signature) => {
                let mut parameters: Vec<String> = signature.parameters.iter().map(Type::to_string).collect();
                parameters.extend(signature.variadic.then(|| "...".to_owned()));
                return signature.result.describe(&format!("{inner}({})", parameters.join(", ")));
            }
            Kind::Void => "void".to_owned(),
            Kind::Float(precision) => ["float", "double", "long double"][*precision as usize].to_owned(),
            Kind::Record(record) => format!("{record:?}"),
            Kind::Integer(Integer { rank, signed }) => {
                let sign = match (rank, signed) {
                    (Rank::Char, true) => "signed ",
                    (Rank::Bool | Rank::PlainChar, _) | (_, true) => "",
                    _ => "unsigned ",
                };
                let names = ["_Bool", "char", "char", "short", "int", "long", "long long", "__int128", "__intcap"];
                format!("{sign}{}", names[*rank as usize])
            }
        };
        format!("{qualifiers}{name} {inner}")
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.describe("").trim_end())
    }
}
