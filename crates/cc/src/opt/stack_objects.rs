//! Tells the host of the stack objects whose addresses may outlive their function, for `-fsanitize=address`.
//!
//! The function uses whatever pointer the host gives it for each. This runs before inlining, so that an inlined
//! function's objects end when it would have returned.

use capsweep_host_calls::{STACK_BEGIN, STACK_END, STACK_UNWOUND};
use capsweep_isa::Opcode;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::Loc;
use crate::ir::debug::Held;
use crate::ir::{Access, BlockId, Function, Leaf, Location, Memory, Op, Slot, Terminator, Ty, Value};
use crate::object::SymbolId;
use crate::object::debug::ADDRESS_SIZE;
use crate::register::Reg;
use crate::unit::{Definition, Unit};

/// The stubs that call the host. Each unit has its own, so that it needs no library.
pub struct HostCalls {
    /// Takes a slot, its size and its alignment, and gives the pointer to use.
    begin: SymbolId,
    /// Takes the function's first slot.
    end: SymbolId,
    /// Says that any deeper frames have gone.
    unwound: SymbolId,
}

/// An object, with what the host is told of it.
struct Object {
    slot: Value,
    size: Value,
    align: u64,
    loc: Loc,
}

impl HostCalls {
    pub fn declare(unit: &mut Unit) -> Self {
        let mut stub = |name, number: u64| {
            let symbol = unit.add_local(name);
            unit[symbol].definition = Some(Definition::SystemCall { number: number.cast_signed(), on_error: None });
            symbol
        };
        Self {
            begin: stub("__capsweep_stack_begin", STACK_BEGIN),
            end: stub("__capsweep_stack_end", STACK_END),
            unwound: stub("__capsweep_stack_unwound", STACK_UNWOUND),
        }
    }

    pub fn add_to(&self, function: &mut Function) {
        if function.is_reentered {
            self.notice_jumps(function);
        }
        let dynamic = dynamic_objects(function);
        let mut fixed = escaping_slots(function);
        if fixed.is_empty() && !dynamic.is_empty() {
            // The host knows a frame by its first object.
            let slot = function.add_slot(Slot::new(1, 1));
            fixed.push(Object { slot, size: Value::ZERO, align: 1, loc: function.loc });
        }
        let Some(first) = fixed.first().map(|object| object.slot) else { return };

        let result = |object: &Object| (object.slot, function.add(Op::Result(Reg::A0), Ty::Cap, object.loc));
        let moved: FxHashMap<Value, Value> = fixed.iter().chain(&dynamic).map(result).collect();
        let replace = |operand: &mut Value| *operand = moved.get(operand).copied().unwrap_or(*operand);
        function.insts.iter_mut().for_each(|inst| inst.op.operands_mut(replace));
        function.blocks.iter_mut().for_each(|block| block.terminator.operands_mut(replace));

        let mut begin = |object: &Object| {
            let align = function.constant(object.align.cast_signed());
            [call(function, self.begin, &[object.slot, object.size, align], object.loc), moved[&object.slot]]
        };
        let mut on_entry: Vec<_> = fixed.iter().flat_map(&mut begin).collect();
        let following: FxHashMap<_, _> = dynamic.iter().map(|object| (object.slot, begin(object))).collect();
        on_entry.extend(fixed.iter().map(|object| redirect_variable(function, object, moved[&object.slot])));
        redirect_bindings(function, &moved);
        let entry = &function[BlockId::ENTRY].insts;
        let start = entry.iter().take_while(|&&value| matches!(function[value].op, Op::Parameter(_))).count();
        function[BlockId::ENTRY].insts.splice(start..start, on_entry);
        for block in function.block_ids() {
            let with_following =
                |&value| std::iter::once(value).chain(following.get(&value).into_iter().flatten().copied());
            function[block].insts = function[block].insts.iter().flat_map(with_following).collect();
            if matches!(function[block].terminator, Terminator::Return(_)) {
                let end = call(function, self.end, &[first], function[block].loc);
                function[block].insts.push(end);
            }
        }
    }

    /// Any call may be the one that returns again, after a `longjmp` out of deeper frames.
    fn notice_jumps(&self, function: &mut Function) {
        for block in function.block_ids() {
            let mut rest = std::mem::take(&mut function[block].insts).into_iter().peekable();
            while let Some(value) = rest.next() {
                function[block].insts.push(value);
                let is_part_of_call = matches!(function[value].op, Op::Call { .. } | Op::Result(_));
                if is_part_of_call && rest.peek().is_none_or(|&next| !matches!(function[next].op, Op::Result(_))) {
                    let unwound = call(function, self.unwound, &[], function[value].loc);
                    function[block].insts.push(unwound);
                }
            }
        }
    }
}

fn call(function: &mut Function, stub: SymbolId, arguments: &[Value], loc: Loc) -> Value {
    let callee = function.leaf(Leaf::Symbol(stub));
    let registers = (0..).map(|index| Location::Register(Reg::A0.plus(index)));
    function.add(Op::Call { callee, arguments: registers.zip(arguments.iter().copied()).collect() }, Ty::Void, loc)
}

/// A store of the `pointer` to a moved object, to a slot through which a debugger finds its variable.
fn redirect_variable(function: &mut Function, object: &Object, pointer: Value) -> Value {
    let holder = function.add_slot(Slot::new(Access::Cap.size(), Access::Cap.size()));
    if let (Some(Leaf::Slot(old)), Some(Leaf::Slot(new))) = (function.as_leaf(object.slot), function.as_leaf(holder)) {
        for variable in function.debug.variables.iter_mut().filter(|variable| variable.slot == Some(old)) {
            // The parts that are in registers stay known, and the rest count as optimised out.
            variable.slot = Some(new).filter(|_| variable.promoted.is_empty());
            if variable.slot.is_some() {
                variable.described.is_indirect = true;
                variable.size = ADDRESS_SIZE;
            }
        }
    }
    let place = Memory { base: holder, offset: 0, access: Access::Cap, volatile: true };
    function.add(Op::Store(place, pointer), Ty::Void, object.loc)
}

/// Has the variables that point to moved objects show their new places.
fn redirect_bindings(function: &mut Function, moved: &FxHashMap<Value, Value>) {
    let mut states = std::mem::take(&mut function.debug.states);
    for binding in states.iter_mut().flatten() {
        let value = match binding.held {
            Held::Value(value) => value,
            Held::Leaf(leaf) => function.leaf(leaf),
        };
        binding.held = moved.get(&value).map_or(binding.held, |&pointer| Held::Value(pointer));
    }
    function.debug.states = states;
}

/// The slots whose addresses are used for more than indexing, or whose bounds reach past their ends.
fn escaping_slots(function: &mut Function) -> Vec<Object> {
    let mut escapes: Vec<(Value, Slot, Loc)> = Vec::new();
    let mut seen = FxHashSet::default();
    let mut look_at = |mut pointer: Value, loc: Loc, is_only_accessed: bool| {
        while let Op::Increment([base, _]) = function[pointer].op {
            pointer = base;
        }
        let Some(Leaf::Slot(id)) = function.as_leaf(pointer) else { return };
        let slot = function.slots[id.index()];
        if slot.size > 0 && (!is_only_accessed || slot.padding > 0) && seen.insert(pointer) {
            escapes.push((pointer, slot, loc));
        }
    };
    for block in &function.blocks {
        for &value in &block.insts {
            let loc = function[value].loc;
            match &function[value].op {
                Op::Increment(_) | Op::AddressOf(_) | Op::Compare(_) => {}
                Op::Load(memory) => look_at(memory.base, loc, true),
                Op::Store(memory, stored) => {
                    look_at(memory.base, loc, true);
                    look_at(*stored, loc, false);
                }
                other => other.operands(|&operand| look_at(operand, loc, false)),
            }
        }
        block.terminator.operands(|&operand| look_at(operand, block.loc, false));
    }
    let object = |(slot, Slot { size, align, padding, .. }, loc)| Object {
        slot,
        size: function.constant((size - padding).cast_signed()),
        align,
        loc,
    };
    escapes.into_iter().map(object).collect()
}

/// The variable-length arrays and the results of `alloca`: each bounds a new top of the stack.
fn dynamic_objects(function: &Function) -> Vec<Object> {
    let new_top = |value: Value| if let Op::SetStackTop(top) = function[value].op { Some(top) } else { None };
    let tops: FxHashSet<Value> = function.placed().filter_map(new_top).collect();
    let operands_of = |value: Value, opcode| match function[value].op {
        Op::Machine { template, operands, .. } if template.opcode == opcode => Some(operands),
        _ => None,
    };
    let object = |slot| {
        let [_, length, _] = operands_of(slot, Opcode::CSetBounds).filter(|[start, ..]| tops.contains(start))?;
        let size = operands_of(length, Opcode::Crrl).map_or(length, |[unrounded, ..]| unrounded);
        Some(Object { slot, size, align: Slot::STACK_ALIGN, loc: function[slot].loc })
    };
    function.placed().filter_map(object).collect()
}
