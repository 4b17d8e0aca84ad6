//! The intermediate form: static single assignment over operations that are nearly RISC-V's.
//!
//! Every integer is 64 bits wide. As in the ABI, a 32-bit value is kept sign-extended whatever its signedness, and a
//! narrower one is extended as its type says. An integer may stand wherever a capability is wanted, as it does in a
//! register: it is the null capability with that address.

pub mod debug;
mod flow;

use capsweep_isa::Instruction;
use rustc_hash::FxHashMap;

pub use self::debug::Debug;
pub use self::flow::Flow;
use crate::diagnostic::Loc;
use crate::object::SymbolId;
use crate::register::Reg;

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type! {
    /// An instruction, and its result.
    Value
}
index_type!(BlockId);
index_type!(SlotId);

impl Value {
    pub const ZERO: Value = Value(0);
}

impl BlockId {
    /// No edge leads to the entry block.
    pub const ENTRY: BlockId = BlockId(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Int,
    Cap,
    F32,
    F64,
}

impl Ty {
    pub fn is_float(self) -> bool {
        matches!(self, Ty::F32 | Ty::F64)
    }

    /// The access that moves a whole register of this type.
    pub fn access(self) -> Access {
        match self {
            Ty::Void | Ty::Int => Access::I64,
            Ty::Cap => Access::Cap,
            Ty::F32 => Access::F32,
            Ty::F64 => Access::F64,
        }
    }
}

/// What a load or store moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    Cap,
    F32,
    F64,
}

impl Access {
    pub fn integer(bytes: u64, signed: bool) -> Access {
        match (bytes, signed) {
            (1, true) => Access::I8,
            (1, false) => Access::U8,
            (2, true) => Access::I16,
            (2, false) => Access::U16,
            (4, true) => Access::I32,
            (4, false) => Access::U32,
            _ => Access::I64,
        }
    }

    pub fn size(self) -> u64 {
        match self {
            Access::I8 | Access::U8 => 1,
            Access::I16 | Access::U16 => 2,
            Access::I32 | Access::U32 | Access::F32 => 4,
            Access::I64 | Access::F64 => 8,
            Access::Cap => 16,
        }
    }

    pub fn ty(self) -> Ty {
        match self {
            Access::Cap => Ty::Cap,
            Access::F32 => Ty::F32,
            Access::F64 => Ty::F64,
            _ => Ty::Int,
        }
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Access::U8 | Access::U16 | Access::U32)
    }

    /// What loading `value` back in this way would give.
    pub fn extend(self, value: i64) -> i64 {
        let spare = 64 - 8 * self.size().min(8);
        if self.is_unsigned() { ((value as u64) << spare >> spare) as i64 } else { value << spare >> spare }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    DivU,
    Rem,
    RemU,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Sar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    LtU,
    GeU,
}

impl Condition {
    pub fn negated(self) -> Condition {
        match self {
            Condition::Eq => Condition::Ne,
            Condition::Ne => Condition::Eq,
            Condition::Lt => Condition::Ge,
            Condition::Ge => Condition::Lt,
            Condition::LtU => Condition::GeU,
            Condition::GeU => Condition::LtU,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub condition: Condition,
    pub operands: [Value; 2],
}

impl Comparison {
    pub fn new(condition: Condition, left: Value, right: Value) -> Comparison {
        Comparison { condition, operands: [left, right] }
    }

    pub fn negated(self) -> Comparison {
        Comparison { condition: self.condition.negated(), ..self }
    }
}

/// How freely an instruction may be moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Pure,
    /// Its result depends on when it runs, but it may be dropped if that is unused.
    Reads,
    Writes,
}

/// A value that belongs to no block, and can be made afresh wherever it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    Constant(i64),
    /// The bounded capability that the linker provides.
    Symbol(SymbolId),
    /// A bounded capability to a stack slot.
    Slot(SlotId),
    PccRelative(SymbolId),
    ThreadOffset(SymbolId),
    Size(SymbolId),
}

impl Leaf {
    pub fn symbol(self) -> Option<SymbolId> {
        match self {
            Leaf::Symbol(symbol) | Leaf::PccRelative(symbol) | Leaf::ThreadOffset(symbol) | Leaf::Size(symbol) => {
                Some(symbol)
            }
            Leaf::Constant(_) | Leaf::Slot(_) => None,
        }
    }

    pub fn ty(self) -> Ty {
        if matches!(self, Leaf::Symbol(_) | Leaf::Slot(_) | Leaf::PccRelative(_)) { Ty::Cap } else { Ty::Int }
    }
}

/// Where an argument travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Register(Reg),
    Stack(i64, Access),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub base: Value,
    pub offset: i64,
    pub access: Access,
    pub volatile: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Leaf(Leaf),
    /// Stands for another value until [`Function::remove_copies`] runs.
    Copy(Value),
    /// These come first in the entry block.
    Parameter(Location),
    /// These come first in their block, with one input for each distinct predecessor.
    Phi(Vec<(BlockId, Value)>),
    /// If `word`, the operation is on 32 bits and sign-extends its result.
    Binary {
        op: BinaryOp,
        word: bool,
        operands: [Value; 2],
    },
    Compare(Comparison),
    Extend(Access, Value),
    AddressOf(Value),
    /// Moves a capability's address by a number of bytes.
    Increment([Value; 2]),
    SetAddress([Value; 2]),
    /// An instruction that the optimiser does not understand. Unused operands are [`Value::ZERO`].
    Machine {
        template: Instruction,
        effect: Effect,
        operands: [Value; 3],
    },
    Load(Memory),
    /// The value is already extended as the access says.
    Store(Memory, Value),
    /// An address, the sign-extended value expected there, and its replacement.
    CompareAndSwap(Access, [Value; 3]),
    Barrier,
    Call {
        callee: Value,
        arguments: Vec<(Location, Value)>,
    },
    /// Part of what the call just before it returned.
    Result(Reg),
    /// The address of the caller's stack arguments, plus an offset.
    IncomingArguments(i64),
    /// Where the next dynamic allocation would end.
    StackTop,
    SetStackTop(Value),
}

/// Visits each operand of an operation or terminator, by shared or by mutable reference.
macro_rules! operand_visitors {
    ($name:ident, $iter:ident, $($mutable:tt)?) => {
        impl Op {
            pub fn $name(&$($mutable)? self, mut visit: impl FnMut(&$($mutable)? Value)) {
                match self {
                    Op::Leaf(_) | Op::Parameter(_) | Op::Barrier | Op::Result(_) | Op::IncomingArguments(_) | Op::StackTop => {}
                    Op::Copy(value) | Op::Extend(_, value) | Op::AddressOf(value) | Op::SetStackTop(value) => visit(value),
                    Op::Phi(inputs) => inputs.$iter().for_each(|(_, value)| visit(value)),
                    Op::Binary { operands, .. } | Op::Compare(Comparison { operands, .. }) | Op::Increment(operands) | Op::SetAddress(operands) => {
                        operands.$iter().for_each(visit)
                    }
                    Op::Machine { operands, .. } | Op::CompareAndSwap(_, operands) => operands.$iter().for_each(visit),
                    Op::Load(Memory { base, .. }) => visit(base),
                    Op::Store(Memory { base, .. }, value) => [base, value].into_iter().for_each(visit),
                    Op::Call { callee, arguments } => arguments.$iter().map(|(_, value)| value).chain([callee]).for_each(visit),
                }
            }
        }

        impl Terminator {
            pub fn $name(&$($mutable)? self, mut visit: impl FnMut(&$($mutable)? Value)) {
                match self {
                    Terminator::Jump | Terminator::Trap => {}
                    Terminator::Branch { test, .. } => test.operands.$iter().for_each(visit),
                    Terminator::Table(value) | Terminator::Indirect(value, _) => visit(value),
                    Terminator::Return(results) => results.$iter().for_each(|(_, value)| visit(value)),
                }
            }
        }
    };
}

operand_visitors!(operands, iter,);
operand_visitors!(operands_mut, iter_mut, mut);

impl Op {
    pub fn binary(op: BinaryOp, left: Value, right: Value) -> Op {
        Op::Binary { op, word: false, operands: [left, right] }
    }

    pub fn effect(&self) -> Effect {
        match self {
            Op::Machine { effect, .. } => *effect,
            Op::Parameter(_) | Op::Phi(_) | Op::Result(_) | Op::StackTop | Op::Load(Memory { volatile: false, .. }) => {
                Effect::Reads
            }
            Op::Load(_)
            | Op::Store(..)
            | Op::CompareAndSwap(..)
            | Op::Barrier
            | Op::Call { .. }
            | Op::SetStackTop(_) => Effect::Writes,
            _ => Effect::Pure,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Ty,
    pub loc: Loc,
}

/// How a block chooses among its successors.
#[derive(Clone, Debug, Default)]
pub enum Terminator {
    Jump,
    /// Goes to the first successor if the test holds.
    Branch {
        test: Comparison,
        expected: Option<bool>,
    },
    /// The value indexes the successors.
    Table(Value),
    /// The value is one of the symbols, which stand for the successors. Those have no other predecessor.
    Indirect(Value, Vec<SymbolId>),
    Return(Vec<(Reg, Value)>),
    #[default]
    Trap,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    pub successors: Vec<BlockId>,
    /// The position of the terminator.
    pub loc: Loc,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub size: u64,
    pub align: u64,
    /// How much of the size is there only so that its bounds can be exact.
    pub padding: u64,
}

impl Slot {
    /// The stack's own alignment. A slot that needs more is found by rounding an address at run time.
    pub const STACK_ALIGN: u64 = 16;

    pub fn new(size: u64, align: u64) -> Slot {
        Slot { size, align, padding: 0 }
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub insts: Vec<Inst>,
    pub blocks: Vec<Block>,
    pub slots: Vec<Slot>,
    leaves: FxHashMap<Leaf, Value>,
    /// It calls `setjmp` or the like, so its variables must stay in memory.
    pub is_reentered: bool,
    /// The symbols that stand for labels in it.
    pub labels: Vec<SymbolId>,
    pub loc: Loc,
    pub debug: Debug,
}

impl Function {
    pub fn new(loc: Loc) -> Function {
        let (insts, slots, labels) = (Vec::new(), Vec::new(), Vec::new());
        let mut function = Function {
            insts,
            blocks: vec![Block::default()],
            slots,
            leaves: FxHashMap::default(),
            is_reentered: false,
            labels,
            loc,
            debug: Debug::default(),
        };
        function.constant(0);
        function
    }

    /// Makes an instruction, without placing it in a block.
    pub fn add(&mut self, op: Op, ty: Ty, loc: Loc) -> Value {
        self.insts.push(Inst { op, ty, loc });
        Value(self.insts.len() as u32 - 1)
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block { loc: self.loc, ..Block::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn add_slot(&mut self, slot: Slot) -> Value {
        self.slots.push(slot);
        self.leaf(Leaf::Slot(SlotId(self.slots.len() as u32 - 1)))
    }

    pub fn leaf(&mut self, leaf: Leaf) -> Value {
        self.leaves.get(&leaf).copied().unwrap_or_else(|| {
            let value = self.add(Op::Leaf(leaf), leaf.ty(), self.loc);
            self.leaves.insert(leaf, value);
            value
        })
    }

    pub fn constant(&mut self, value: i64) -> Value {
        self.leaf(Leaf::Constant(value))
    }

    pub fn as_leaf(&self, value: Value) -> Option<Leaf> {
        if let Op::Leaf(leaf) = self[value].op { Some(leaf) } else { None }
    }

    pub fn as_constant(&self, value: Value) -> Option<i64> {
        if let Op::Leaf(Leaf::Constant(constant)) = self[value].op { Some(constant) } else { None }
    }

    /// The slot that an access is certainly within, so that it can be made through the stack pointer.
    pub fn slot_of(&self, memory: &Memory) -> Option<SlotId> {
        let Leaf::Slot(id) = self.as_leaf(memory.base)? else { return None };
        let slot = self.slots[id.index()];
        let is_inside = u64::try_from(memory.offset).is_ok_and(|offset| offset + memory.access.size() <= slot.size);
        (is_inside && slot.align <= Slot::STACK_ALIGN).then_some(id)
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// Every instruction that is in a block.
    pub fn placed(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| &block.insts).copied()
    }

    pub fn for_each_use(&self, mut visit: impl FnMut(Value)) {
        self.placed().for_each(|value| self[value].op.operands(|operand| visit(*operand)));
        self.blocks.iter().for_each(|block| block.terminator.operands(|operand| visit(*operand)));
    }

    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.insts.len()];
        self.for_each_use(|value| counts[value.index()] += 1);
        counts
    }

    pub fn referenced_symbols(&self) -> Vec<SymbolId> {
        let mut symbols = Vec::new();
        self.for_each_use(|value| symbols.extend(self.as_leaf(value).and_then(Leaf::symbol)));
        symbols
    }

    /// Edits the inputs of each phi in `block`.
    pub fn edit_phis(&mut self, block: BlockId, mut edit: impl FnMut(&mut Vec<(BlockId, Value)>)) {
        for value in &self.blocks[block.index()].insts {
            match &mut self.insts[value.index()].op {
                Op::Phi(inputs) => edit(inputs),
                Op::Copy(_) => {}
                _ => break,
            }
        }
    }

    /// Tells the phis of `block` that control now comes from `new` instead of `old`.
    pub fn rename_predecessor(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        self.edit_phis(block, |inputs| {
            inputs.iter_mut().filter(|input| input.0 == old).for_each(|input| input.0 = new)
        });
    }

    pub fn makes_call(&self, block: BlockId) -> bool {
        self[block].insts.iter().any(|&value| matches!(self[value].op, Op::Call { .. }))
    }

    pub fn has_phis(&self, block: BlockId) -> bool {
        self[block].insts.first().is_some_and(|&first| matches!(self[first].op, Op::Phi(_)))
    }

    /// Follows copies to the value that they stand for.
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Op::Copy(source) = self[value].op {
            value = source;
        }
        value
    }

    pub fn resolve_operands(&mut self, value: Value) {
        let mut op = std::mem::replace(&mut self[value].op, Op::Barrier);
        op.operands_mut(|operand| *operand = self.resolve(*operand));
        self[value].op = op;
    }

    pub fn remove_copies(&mut self) {
        for id in self.block_ids() {
            let mut block = std::mem::take(&mut self[id]);
            block.insts.retain(|&value| !matches!(self[value].op, Op::Copy(_)));
            block.insts.iter().for_each(|&value| self.resolve_operands(value));
            block.terminator.operands_mut(|operand| *operand = self.resolve(*operand));
            self[id] = block;
        }
    }
}

macro_rules! indexed_by {
    ($index:ty, $field:ident, $element:ty) => {
        impl std::ops::Index<$index> for Function {
            type Output = $element;

            fn index(&self, id: $index) -> &$element {
                &self.$field[id.index()]
            }
        }

        impl std::ops::IndexMut<$index> for Function {
            fn index_mut(&mut self, id: $index) -> &mut $element {
                &mut self.$field[id.index()]
            }
        }
    };
}

indexed_by!(Value, insts, Inst);
indexed_by!(BlockId, blocks, Block);
