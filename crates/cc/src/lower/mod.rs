//! Turns a function's typed tree into the intermediate form.
//!
//! Every variable starts out in a stack slot. A value that does not fit in a register (a record, a `long double` or an
//! `__int128`) is represented by its address.

mod abi;
mod arithmetic;
mod bounds;
mod call;
mod expression;
mod memory;
mod scopes;
mod stand_ins;
mod statement;
mod variadic;

use capsweep_isa::Instruction;

pub use self::abi::access_of;
pub use self::stand_ins::is_available;
pub use self::variadic::{RECEIPT, RECEIPT_SIZE_BITS};
use crate::diagnostic::Loc;
use crate::ir::{self, BinaryOp, BlockId, Effect, Leaf, Op, Slot, Terminator, Ty, Value};
use crate::object::Section;
use crate::syntax::ast;
use crate::syntax::types::Type;
use crate::unit::Unit;

struct Lowerer<'a> {
    source: &'a ast::Function,
    unit: &'a mut Unit,
    function: ir::Function,
    /// The block that instructions are being added to.
    current: BlockId,
    loc: Loc,
    /// The address of each local variable.
    locals: Vec<Value>,
    /// For each variable that has no slot of its own, a slot that holds its address for debuggers.
    references: Vec<(ast::LocalId, Value)>,
    labels: Vec<BlockId>,
    /// The block that all computed gotos share, and the slot that holds their target.
    dispatch: Option<(BlockId, Value)>,
    /// Where to put a result that is returned in memory.
    result_address: Option<Value>,
    /// How many bytes of the caller's stack the named arguments take.
    named_argument_bytes: i64,
    /// For each variable-length array, a slot that holds the top of the stack just after its allocation.
    stack_marks: Vec<(ast::LocalId, Value)>,
    /// The top of the stack on entry, once it is needed.
    initial_stack_top: Option<Value>,
}

pub fn lower(source: &ast::Function, unit: &mut Unit) -> ir::Function {
    let mut function = ir::Function::new(source.start);
    function.labels = source.label_symbols.iter().map(|label| label.1).collect();
    let mut lowerer = Lowerer {
        source,
        unit,
        locals: source.locals.iter().map(|local| function.add_slot(slot(&local.ty, local.align))).collect(),
        labels: (0..source.label_count).map(|_| function.add_block()).collect(),
        function,
        current: BlockId::ENTRY,
        loc: source.start,
        references: Vec::new(),
        dispatch: None,
        result_address: None,
        named_argument_bytes: 0,
        stack_marks: Vec::new(),
        initial_stack_top: None,
    };
    lowerer.receive_parameters();
    lowerer.statements(&source.body);
    lowerer.describe_scopes();
    lowerer.function
}

fn slot(ty: &Type, align: u64) -> Slot {
    let exact = ty.size().unwrap_or(0);
    let (size, align) = Section::representable(exact, align);
    Slot { padding: size.saturating_sub(exact), ..Slot::new(size, align) }
}

impl Lowerer<'_> {
    fn emit(&mut self, op: Op, ty: Ty) -> Value {
        let value = self.function.add(op, ty, self.loc);
        self.function[self.current].insts.push(value);
        value
    }

    /// Adds an instruction that runs on entry, before all but the parameters.
    fn emit_on_entry(&mut self, op: Op, ty: Ty) -> Value {
        let value = self.function.add(op, ty, self.source.start);
        let entry = &self.function[BlockId::ENTRY].insts;
        let position = entry.iter().take_while(|&&inst| matches!(self.function[inst].op, Op::Parameter(_))).count();
        self.function[BlockId::ENTRY].insts.insert(position, value);
        value
    }

    fn constant(&mut self, value: i64) -> Value {
        self.function.constant(value)
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.emit(Op::binary(op, left, right), Ty::Int)
    }

    fn binary_constant(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        let right = self.constant(right);
        self.binary(op, left, right)
    }

    fn machine(&mut self, template: impl Into<Instruction>, effect: Effect, arguments: &[Value], ty: Ty) -> Value {
        let template = template.into();
        let operands = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(Value::ZERO));
        let stand_in = self.stand_in(template.opcode, effect, operands);
        stand_in.unwrap_or_else(|| self.emit(Op::Machine { template, effect, operands }, ty))
    }

    fn pure(&mut self, template: impl Into<Instruction>, arguments: &[Value], ty: Ty) -> Value {
        let uses_floats = || ty.is_float() || arguments.iter().any(|&argument| self.function[argument].ty.is_float());
        let effect = if self.source.accesses_fenv && uses_floats() { Effect::Writes } else { Effect::Pure };
        self.machine(template, effect, arguments, ty)
    }

    fn temporary(&mut self, ty: &Type) -> Value {
        self.function.add_slot(slot(ty, ty.align()))
    }

    fn library_function(&mut self, name: &str) -> Value {
        self.function.leaf(Leaf::Symbol(self.unit.named(name)))
    }

    /// Ends the current block. Whatever follows is unreachable until another block is made current.
    fn terminate(&mut self, terminator: Terminator, successors: Vec<BlockId>) {
        let block = &mut self.function[self.current];
        (block.terminator, block.successors, block.loc) = (terminator, successors, self.loc);
        self.current = self.function.add_block();
    }

    fn jump(&mut self, target: BlockId) {
        self.terminate(Terminator::Jump, vec![target]);
    }

    /// Falls through into `block`.
    fn enter(&mut self, block: BlockId) {
        let previous = &mut self.function[self.current];
        (previous.terminator, previous.successors, previous.loc) = (Terminator::Jump, vec![block], self.loc);
        self.current = block;
    }

    fn branch_on(&mut self, test: ir::Comparison, yes: BlockId, no: BlockId) {
        self.terminate(Terminator::Branch { test, expected: None }, vec![yes, no]);
    }
}
