//! The typed tree. Every conversion is explicit, and pointer arithmetic is already in bytes.

use capsweep_cap::Perms;
use capsweep_isa::Instruction;
use rustc_apfloat::ieee::Quad;

use super::types::{BitField, Narrowing, Type};
use crate::diagnostic::Loc;
use crate::ir::Effect;
use crate::object::{SymbolId, debug};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Box<ExprKind>,
    pub ty: Type,
    pub loc: Loc,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// An integer, or a pointer made from one.
    Integer(i128),
    /// A number that the expression's type can represent exactly.
    Float(Quad),
    Local(LocalId),
    Global(SymbolId),
    ThreadLocal(SymbolId),
    Dereference(Expr),
    AddressOf(Expr),
    Member {
        record: Expr,
        offset: u64,
        bits: Option<BitField>,
        narrowing: Narrowing,
    },
    /// A compound literal with automatic storage.
    Literal(LocalId, Initialiser),
    Convert(Expr),
    Negate(Expr),
    /// The left operand has the result's type. So has the right, unless it is a shift count or a pointer's offset.
    Arithmetic(Arithmetic, Expr, Expr),
    Compare(Relation, Expr, Expr),
    And(Expr, Expr),
    Or(Expr, Expr),
    Conditional(Expr, Expr, Expr),
    Comma(Expr, Expr),
    Assign(Expr, Expr),
    /// Reads `target` into `old`, then stores `new` there; as one step if `target` is atomic.
    Update {
        target: Expr,
        old: LocalId,
        new: Expr,
        yields_old: bool,
    },
    Call {
        callee: Expr,
        arguments: Vec<Expr>,
        returns: Returns,
    },
    Statements(Vec<Stmt>, Option<Expr>),
    Intrinsic(Intrinsic, Vec<Expr>),
}

/// How often a function returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Returns {
    #[default]
    Once,
    Never,
    Twice,
}

/// The builtins that cannot be written in terms of other expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// One machine instruction, whose source registers hold the arguments.
    Instruction(Instruction, Effect),
    /// The argument, which is probably true or probably false.
    Expect(bool),
    Trap,
    Alloca,
    FrameAddress,
    ReturnAddress,
    PccRelative(SymbolId),
    /// The address of the first unnamed argument.
    VariadicArguments,
    /// Takes the address of a `va_list`.
    NextArgument,
    /// Takes an address, the value expected there and a new one; yields what was there.
    CompareAndSwap,
    /// The argument, less these permissions.
    Without(Perms),
    /// Keeps the compiler from moving memory accesses across it.
    Barrier,
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type, loc: Loc) -> Expr {
        Expr { kind: Box::new(kind), ty, loc }
    }

    pub fn integer(value: i128, ty: Type, loc: Loc) -> Expr {
        Expr::new(ExprKind::Integer(value), ty, loc)
    }

    pub fn intrinsic(intrinsic: Intrinsic, arguments: Vec<Expr>, ty: Type, loc: Loc) -> Expr {
        Expr::new(ExprKind::Intrinsic(intrinsic, arguments), ty, loc)
    }

    /// Converts to `ty`, without asking whether C allows it.
    pub fn converted(self, ty: &Type) -> Expr {
        if self.ty.matches(ty) && self.bit_field().is_none() {
            return self;
        }
        let loc = self.loc;
        Expr::new(ExprKind::Convert(self), ty.unqualified(), loc)
    }

    pub fn address(self) -> Expr {
        let (ty, loc) = (self.ty.clone().pointer(), self.loc);
        Expr::new(ExprKind::AddressOf(self), ty, loc)
    }

    /// Applies `operator` in the type of `self`.
    pub fn apply(self, operator: Arithmetic, right: Expr) -> Expr {
        let (ty, loc) = (self.ty.unqualified(), self.loc);
        Expr::new(ExprKind::Arithmetic(operator, self, right), ty, loc)
    }

    pub fn compare(self, relation: Relation, right: Expr) -> Expr {
        let loc = self.loc;
        Expr::new(ExprKind::Compare(relation, self, right), Type::INT, loc)
    }

    pub fn assign(self, value: Expr) -> Expr {
        let (ty, loc) = (self.ty.unqualified(), self.loc);
        Expr::new(ExprKind::Assign(self, value), ty, loc)
    }

    /// Evaluates `self` for its effects, and then `next`.
    pub fn then(self, next: Expr) -> Expr {
        let (ty, loc) = (next.ty.unqualified(), next.loc);
        Expr::new(ExprKind::Comma(self, next), ty, loc)
    }

    /// `self ? yes : no`, where both have one type.
    pub fn select(self, yes: Expr, no: Expr) -> Expr {
        let (ty, loc) = (yes.ty.unqualified(), self.loc);
        Expr::new(ExprKind::Conditional(self, yes, no), ty, loc)
    }

    pub fn is_lvalue(&self) -> bool {
        match &*self.kind {
            ExprKind::Member { record, .. } => record.is_lvalue(),
            ExprKind::Local(_)
            | ExprKind::Global(_)
            | ExprKind::ThreadLocal(_)
            | ExprKind::Dereference(_)
            | ExprKind::Literal(..) => true,
            _ => false,
        }
    }

    pub fn bit_field(&self) -> Option<BitField> {
        if let ExprKind::Member { bits, .. } = *self.kind { bits } else { None }
    }
}

/// What to store in an object, in order. All that is not mentioned is zero.
pub type Initialiser = Vec<Store>;

#[derive(Clone, Debug)]
pub struct Store {
    pub offset: u64,
    pub bits: Option<BitField>,
    /// A scalar, a record, or a string literal whose type is cut to the length to copy.
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub low: i128,
    pub high: i128,
    pub label: LabelId,
}

/// A statement. Loops, `break` and `continue` have become labels and jumps.
#[derive(Clone, Debug)]
pub enum Stmt {
    Expr(Expr),
    Initialise(LocalId, Initialiser),
    /// Allocates a variable-length array. The stack beyond `previous`, the last one still in scope, is free again.
    Allocate {
        pointer: LocalId,
        size: Expr,
        previous: Option<LocalId>,
    },
    Label(LabelId),
    Goto(LabelId, Loc),
    ComputedGoto(Expr),
    Branch {
        condition: Expr,
        yes: LabelId,
        no: LabelId,
    },
    /// The cases are sorted.
    Switch {
        value: Expr,
        cases: Vec<Case>,
        default: LabelId,
    },
    Return(Option<Expr>, Loc),
    Block(Vec<Stmt>),
}

#[derive(Clone, Debug)]
pub struct Local {
    pub ty: Type,
    pub align: u64,
}

/// A block that declares variables.
pub struct Scope {
    /// Its part of the preprocessed text.
    pub extent: std::ops::Range<u32>,
    /// Each with its storage, unless that is static.
    pub variables: Vec<(debug::Variable, Option<LocalId>)>,
}

pub struct Function {
    pub result: Type,
    /// Each parameter's variable, and the type in which its argument arrives.
    pub parameters: Vec<(LocalId, Type)>,
    pub locals: Vec<Local>,
    pub label_count: usize,
    /// The labels whose addresses are taken, and the symbols that stand for those.
    pub label_symbols: Vec<(LabelId, SymbolId)>,
    pub calls_alloca: bool,
    /// Whether it may change the rounding mode or test the exception flags, so that floating point must run as written.
    pub accesses_fenv: bool,
    pub body: Vec<Stmt>,
    pub start: Loc,
    /// In the order in which they end, so the body is the last. There are none unless variables are described.
    pub scopes: Vec<Scope>,
    pub described_result: Option<debug::TypeId>,
}
