//! Instruction selection, which also replaces phis by moves.

use capsweep_isa::{Instruction, Opcode};
use rustc_hash::FxHashMap;

use super::machine::{Block, Code, Inst, Op, Place, RegSet};
use super::whereabouts::Origins;
use crate::diagnostic::Loc;
use crate::ir::{
    self, Access, BinaryOp, BlockId, Comparison, Condition, Flow, Function, Leaf, Location, Memory, Terminator, Ty,
    Value,
};
use crate::register::Reg;
use crate::template;

/// A constant is made outside a loop if that place runs this many times less often.
const HOISTING_GAIN: f32 = 1.5;
/// How many of the latest registers that hold a leaf are considered for reuse.
const LEAVES_SEARCHED: usize = 8;

struct Selector<'a> {
    function: &'a Function,
    flow: &'a Flow,
    code: Code,
    /// Where each block's constants are best made: itself, or a block outside its loops.
    homes: Vec<BlockId>,
    /// The registers that hold each leaf, and the blocks that set them.
    leaves: FxHashMap<Leaf, Vec<(BlockId, Reg)>>,
    block: BlockId,
    loc: Loc,
}

pub fn select(function: &mut Function) -> Code {
    function.settle_bindings();
    let origins = Origins::of(function);
    let debug = std::mem::take(&mut function.debug);
    let flow = Flow::of(function);
    let loops = flow.loops();
    let frequencies = flow.frequencies(function, &loops);
    let colder = |best: BlockId, other: BlockId| {
        if HOISTING_GAIN * frequencies[other.index()] < frequencies[best.index()] { other } else { best }
    };
    let homes = function
        .block_ids()
        .map(|block| loops.around(block).map(|header| flow.immediate_dominator(header)).fold(block, colder))
        .collect();
    let block = |id: BlockId| {
        let successors = function[id].successors.iter().map(|next| next.index()).collect();
        Block { successors, frequency: frequencies[id.index()], ..Block::default() }
    };
    let mut code = Code {
        blocks: function.block_ids().map(block).collect(),
        virtuals: Vec::new(),
        slots: function.slots.clone(),
        loc: function.loc,
        debug,
        origins,
        whereabouts: Vec::new(),
    };
    function.insts.iter().for_each(|inst| _ = code.add_virtual(inst.ty, None));
    let mut selector = Selector {
        function,
        flow: &flow,
        code,
        homes,
        leaves: FxHashMap::default(),
        block: BlockId::ENTRY,
        loc: function.loc,
    };
    flow.order.iter().for_each(|&block| selector.block(block));
    flow.order.iter().for_each(|&block| selector.phis(block));
    remove_unused(&mut selector.code, function);
    selector.code
}

/// Drops the pure instructions whose every user absorbed them.
fn remove_unused(code: &mut Code, function: &Function) {
    let mut uses = vec![0u32; code.virtuals.len()];
    code.insts().flat_map(Inst::reads).filter_map(Reg::number).for_each(|number| uses[number] += 1);
    let is_pure = |number: usize| function.insts.get(number).is_none_or(|inst| inst.op.effect() == ir::Effect::Pure);
    for block in code.blocks.iter_mut().rev() {
        block.insts.reverse();
        block.insts.retain(|inst| {
            let is_unused = inst.target.number().is_some_and(|number| uses[number] == 0 && is_pure(number));
            inst.reads().filter_map(Reg::number).filter(|_| is_unused).for_each(|number| uses[number] -= 1);
            !is_unused
        });
        block.insts.reverse();
    }
}

fn own_register(value: Value) -> Reg {
    Reg::numbered(value.index())
}

impl Selector<'_> {
    fn push(&mut self, op: Op, target: Reg, sources: &[Reg]) {
        self.code.blocks[self.block.index()].insts.push(Inst::new(op, target, sources, self.loc));
    }

    fn emit(&mut self, template: impl Into<Instruction>, target: Reg, sources: &[Reg]) {
        self.push(Op::Template(template.into()), target, sources);
    }

    /// Emits an instruction whose result goes in a new register.
    fn step(&mut self, template: impl Into<Instruction>, ty: Ty, sources: &[Reg]) -> Reg {
        let target = self.code.add_virtual(ty, None);
        self.emit(template, target, sources);
        target
    }

    fn leaf(&mut self, leaf: Leaf) -> Reg {
        if leaf == Leaf::Constant(0) {
            return Reg::ZERO;
        }
        let known = self.leaves.entry(leaf).or_default();
        if let Some(&(_, register)) =
            known.iter().rev().take(LEAVES_SEARCHED).find(|known| self.flow.dominates(known.0, self.block))
        {
            return register;
        }
        let home = self.homes[self.block.index()];
        let register = self.code.add_virtual(leaf.ty(), Some(leaf));
        known.push((home, register));
        if home == self.block {
            self.push(Op::Leaf(leaf), register, &[]);
        } else {
            let block = &mut self.code.blocks[home.index()];
            block.insert_before_terminator(Inst::new(Op::Leaf(leaf), register, &[], block.terminator().loc));
        }
        register
    }

    fn register(&mut self, value: Value) -> Reg {
        self.function.as_leaf(value).map_or(own_register(value), |leaf| self.leaf(leaf))
    }

    /// A register to read as an integer. A capability's address can be read in place.
    fn integer(&mut self, value: Value) -> Reg {
        self.register(if let ir::Op::AddressOf(pointer) = self.function[value].op { pointer } else { value })
    }

    /// An instruction that sets `target` to `value`.
    fn assignment(&self, target: Reg, value: Value) -> Inst {
        match self.function.as_leaf(value) {
            Some(leaf) => Inst::new(Op::Leaf(leaf), target, &[], self.loc),
            None => Inst::new(Op::Move(self.function[value].ty), target, &[own_register(value)], self.loc),
        }
    }

    /// Puts values in physical registers. Leaves go last, as they need no other register.
    fn set_registers(&mut self, mut values: Vec<(Reg, Value)>) -> RegSet {
        values.sort_by_key(|&(_, value)| self.function.as_leaf(value).is_some());
        for &(register, value) in &values {
            let inst = self.assignment(register, value);
            self.code.blocks[self.block.index()].insts.push(inst);
        }
        values.into_iter().map(|(register, _)| register).collect()
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.function[id];
        self.block = id;
        for (position, &value) in block.insts.iter().enumerate() {
            self.loc = self.function[value].loc;
            self.instruction(value, &block.insts[position + 1..]);
        }
        self.loc = block.loc;
        let (op, sources) = match &block.terminator {
            Terminator::Jump => (Op::Jump, vec![]),
            Terminator::Trap => (Op::Trap, vec![]),
            Terminator::Branch { test, .. } => {
                (Op::Branch(test.condition), test.operands.map(|operand| self.integer(operand)).to_vec())
            }
            Terminator::Table(index) => (Op::Table, vec![self.integer(*index)]),
            Terminator::Return(results) => (Op::Return(self.set_registers(results.clone())), vec![]),
            Terminator::Indirect(target, labels) => {
                block
                    .successors
                    .iter()
                    .zip(labels)
                    .for_each(|(landing, &label)| self.code.blocks[landing.index()].label = Some(label));
                (Op::Indirect, vec![self.register(*target)])
            }
        };
        self.push(op, Reg::ZERO, &sources);
    }

    fn instruction(&mut self, value: Value, following: &[Value]) {
        let ty = self.function[value].ty;
        let target = if ty == Ty::Void { Reg::ZERO } else { own_register(value) };
        match self.function[value].op {
            ir::Op::Leaf(_) | ir::Op::Copy(_) | ir::Op::Phi(_) | ir::Op::Barrier => {}
            ir::Op::Parameter(Location::Register(register)) | ir::Op::Result(register) => {
                self.push(Op::Move(ty), target, &[register])
            }
            ir::Op::Parameter(Location::Stack(offset, access)) => {
                self.push(Op::Load(access, Place::Incoming(offset)), target, &[])
            }
            ir::Op::Binary { op, word, operands } => self.binary(op, word, operands, target),
            ir::Op::Compare(test) => self.compare(test, target),
            ir::Op::Extend(access, operand) => self.extend(access, operand, target),
            ir::Op::AddressOf(pointer) => {
                let pointer = self.register(pointer);
                self.emit(Opcode::Addi, target, &[pointer]);
            }
            ir::Op::Increment([base, distance]) => {
                let base = self.register(base);
                match self.function.as_constant(distance).filter(|&constant| template::fits_immediate(constant)) {
                    Some(constant) => self.emit(template::immediate(Opcode::CIncOffsetImm, constant), target, &[base]),
                    None => self.with_integer(Opcode::CIncOffset, target, base, distance),
                }
            }
            ir::Op::SetAddress([base, address]) => {
                let base = self.register(base);
                self.with_integer(Opcode::CSetAddr, target, base, address);
            }
            ir::Op::Machine { template, operands, .. } => {
                let sources = operands.map(|operand| self.register(operand));
                self.emit(template, target, &sources);
            }
            ir::Op::Load(memory) => self.access(memory, target, None),
            ir::Op::Store(memory, stored) => {
                let stored = match self.function[stored].op {
                    _ if memory.access.ty() != Ty::Int => self.register(stored),
                    ir::Op::Extend(extension, whole) if extension.size() >= memory.access.size() => self.integer(whole),
                    _ => self.integer(stored),
                };
                self.access(memory, Reg::ZERO, Some(stored));
            }
            ir::Op::CompareAndSwap(access, operands) => {
                self.set_registers((0..).map(|index| Reg::A0.plus(index)).zip(operands).collect());
                self.push(Op::CompareAndSwap(access), Reg::ZERO, &[]);
                self.push(Op::Move(ty), target, &[Reg::A0.plus(3)]);
            }
            ir::Op::Call { callee, ref arguments } => self.call(callee, arguments, following),
            ir::Op::IncomingArguments(offset) => self.push(Op::AddressOf(Place::Incoming(offset)), target, &[]),
            ir::Op::StackTop => self.push(Op::StackTop, target, &[]),
            ir::Op::SetStackTop(top) => {
                let top = self.register(top);
                self.push(Op::SetStackTop, Reg::ZERO, &[top]);
            }
        }
    }

    fn with_integer(&mut self, template: impl Into<Instruction>, target: Reg, left: Reg, right: Value) {
        let right = self.integer(right);
        self.emit(template, target, &[left, right]);
    }

    /// Keeps the low `width` bits of `source`, and shifts them left by `shift`.
    fn field(&mut self, target: Reg, source: Value, width: i64, shift: i64) {
        let source = self.integer(source);
        let high = self.step(template::immediate(Opcode::Slli, 64 - width), Ty::Int, &[source]);
        self.emit(template::immediate(Opcode::Srli, 64 - width - shift), target, &[high]);
    }

    fn binary(&mut self, op: BinaryOp, word: bool, [left, right]: [Value; 2], target: Reg) {
        let constant = self.function.as_constant(right);
        if let (BinaryOp::Shl, false, Some(shift @ 0..32), &ir::Op::Extend(Access::U32, narrow)) =
            (op, word, constant, &self.function[left].op)
        {
            return self.field(target, narrow, 32, shift);
        }
        let left = self.integer(left);
        match constant.and_then(|constant| template::binary_immediate(op, word, constant)) {
            Some(template) => self.emit(template, target, &[left]),
            None => self.with_integer(template::binary(op, word), target, left, right),
        }
    }

    fn extend(&mut self, access: Access, operand: Value, target: Reg) {
        let width = 8 * access.size() as i64;
        if matches!(access, Access::U16 | Access::U32) {
            return self.field(target, operand, width, 0);
        }
        let source = self.integer(operand);
        match access {
            Access::U8 => self.emit(template::immediate(Opcode::Andi, 0xff), target, &[source]),
            Access::I32 => self.emit(Opcode::Addiw, target, &[source]),
            _ => {
                let high = self.step(template::immediate(Opcode::Slli, 64 - width), Ty::Int, &[source]);
                self.emit(template::immediate(Opcode::Srai, 64 - width), target, &[high]);
            }
        }
    }

    fn compare(&mut self, test: Comparison, target: Reg) {
        let [left, right] = test.operands;
        let constant = self.function.as_constant(right).filter(|&constant| template::fits_immediate(constant));
        let left = self.integer(left);
        let (registers, immediate) = match test.condition {
            Condition::Eq | Condition::Ne => (Opcode::Xor, Opcode::Xori),
            Condition::Lt | Condition::Ge => (Opcode::Slt, Opcode::Slti),
            Condition::LtU | Condition::GeU => (Opcode::Sltu, Opcode::Sltiu),
        };
        let first = match constant {
            Some(0) if registers == Opcode::Xor => left,
            Some(constant) => self.step(template::immediate(immediate, constant), Ty::Int, &[left]),
            None => {
                let right = self.integer(right);
                self.step(registers, Ty::Int, &[left, right])
            }
        };
        match test.condition {
            Condition::Eq => self.emit(template::immediate(Opcode::Sltiu, 1), target, &[first]),
            Condition::Ne => self.emit(Opcode::Sltu, target, &[Reg::ZERO, first]),
            Condition::Lt | Condition::LtU => self.push(Op::Move(Ty::Int), target, &[first]),
            Condition::Ge | Condition::GeU => self.emit(template::immediate(Opcode::Xori, 1), target, &[first]),
        }
    }

    /// A load into `target`, or a store of `stored`.
    fn access(&mut self, memory: Memory, target: Reg, stored: Option<Reg>) {
        if let Some(slot) = self.function.slot_of(&memory) {
            let op = if stored.is_some() { Op::Store } else { Op::Load };
            return self.push(op(memory.access, Place::Slot(slot, memory.offset)), target, stored.as_slice());
        }
        let mut base = self.register(memory.base);
        let mut offset = memory.offset;
        if !template::fits_immediate(offset) {
            let distance = self.leaf(Leaf::Constant(std::mem::take(&mut offset)));
            base = self.step(Opcode::CIncOffset, Ty::Cap, &[base, distance]);
        }
        match stored {
            Some(stored) => self.emit(template::store(memory.access, offset), target, &[base, stored]),
            None => self.emit(template::load(memory.access, offset), target, &[base]),
        }
    }

    fn call(&mut self, callee: Value, arguments: &[(Location, Value)], following: &[Value]) {
        let mut in_registers = Vec::new();
        for &(location, value) in arguments {
            match location {
                Location::Register(register) => in_registers.push((register, value)),
                Location::Stack(offset, access) => {
                    let source = self.register(value);
                    self.push(Op::Store(access, Place::Outgoing(offset)), Reg::ZERO, &[source]);
                }
            }
        }
        let (symbol, pointer) = match self.function.as_leaf(callee) {
            Some(Leaf::Symbol(symbol)) => (Some(symbol), Reg::ZERO),
            _ => (None, self.register(callee)),
        };
        let arguments = self.set_registers(in_registers);
        let results = following.iter().map_while(|&value| {
            if let ir::Op::Result(register) = self.function[value].op { Some(register) } else { None }
        });
        self.push(Op::Call { callee: symbol, arguments, results: results.collect() }, Reg::ZERO, &[pointer]);
    }

    /// Sets the phis of `block` on each edge that leads to it. They all change at once, so order matters.
    fn phis(&mut self, block: BlockId) {
        let mut edges: FxHashMap<BlockId, Vec<Inst>> = FxHashMap::default();
        for &phi in &self.function[block].insts {
            let ir::Op::Phi(inputs) = &self.function[phi].op else { break };
            for &(from, value) in inputs.iter().filter(|input| input.1 != phi) {
                self.loc = self.function[from].loc;
                edges.entry(from).or_default().push(self.assignment(own_register(phi), value));
            }
        }
        for from in self.flow.predecessors(block) {
            let Some(mut pending) = edges.remove(from) else { continue };
            let edge = self.code.edge_block(from.index(), block.index());
            pending.sort_by_key(|inst| matches!(inst.op, Op::Leaf(_)));
            while !pending.is_empty() {
                let is_ready = |inst: &Inst| pending.iter().all(|other| other.sources[0] != inst.target);
                let inst = match pending.iter().position(is_ready) {
                    Some(ready) => pending.remove(ready),
                    None => {
                        // Only cycles are left. Break one by setting a source aside.
                        let saved = pending[0].sources[0];
                        let ty = saved.number().map_or(Ty::Cap, |number| self.code.virtuals[number].ty);
                        pending[0].sources[0] = self.code.add_virtual(ty, None);
                        Inst::new(Op::Move(ty), pending[0].sources[0], &[saved], pending[0].loc)
                    }
                };
                self.code.blocks[edge].insert_before_terminator(inst);
            }
        }
    }
}
