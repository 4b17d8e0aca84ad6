//! Replaces calls by the bodies of their callees.

use std::mem::take;

use super::follow::{Inlined, follow_inlining};
use crate::CompileOptions;
use crate::ir::{Block, BlockId, Function, Leaf, Location, Op, Terminator, Value};
use crate::object::{Binding, SymbolId};
use crate::unit::{Inlining, Unit};

/// Limits on a callee's size, in instructions.
const MAX_SMALL: usize = 14;
const MAX_SMALL_LEAF: usize = 30;
const MAX_REQUESTED: usize = 100;
const MAX_CALLED_ONCE: usize = 400;
/// A function stops taking in others when it has grown to this.
const MAX_CALLER: usize = 20_000;
/// Inlining a large frame into a recursive function could overflow the stack.
const MAX_FRAME: u64 = 512;

pub struct Candidates<'a> {
    pub unit: &'a Unit,
    /// Only functions that have been optimised are inlined, which also rules out recursion.
    pub is_finished: &'a [bool],
    pub mentions: &'a [u32],
    pub options: &'a CompileOptions,
}

impl Candidates<'_> {
    fn worth_inlining(&self, symbol: SymbolId, arguments: &[(Location, Value)]) -> Option<&Function> {
        let callee = self.unit.function(symbol).filter(|_| self.is_finished[symbol.index()])?;
        let entry = &self.unit[symbol];
        let ops = || callee.placed().map(|value| &callee[value].op);
        let limit = match entry.inlining {
            Inlining::Always => MAX_CALLER,
            Inlining::Never => return None,
            _ if self.options.inline && entry.binding == Binding::Local && self.mentions[symbol.index()] == 1 => {
                MAX_CALLED_ONCE
            }
            Inlining::Requested if self.options.optimise => MAX_REQUESTED,
            _ if !self.options.inline => return None,
            _ if ops().take(MAX_SMALL_LEAF).any(|op| matches!(op, Op::Call { .. })) => MAX_SMALL,
            _ => MAX_SMALL_LEAF,
        };
        let can_move = |op: &Op| match op {
            Op::Parameter(location) => arguments.iter().any(|argument| argument.0 == *location),
            Op::IncomingArguments(_) | Op::StackTop | Op::SetStackTop(_) => false,
            _ => true,
        };
        let fits = || {
            let mut frame = 0;
            callee.for_each_use(|value| {
                if let Some(Leaf::Slot(slot)) = callee.as_leaf(value) {
                    frame = frame.max(callee.slots[slot.index()].size);
                }
            });
            frame <= MAX_FRAME || entry.inlining == Inlining::Always
        };
        (size(callee) <= limit && !callee.is_reentered && callee.labels.is_empty() && ops().all(can_move) && fits())
            .then_some(callee)
    }
}

fn size(function: &Function) -> usize {
    function.blocks.iter().map(|block| block.insts.len() + 1).sum()
}

/// Returns whether anything was inlined.
pub fn inline_calls(function: &mut Function, candidates: &Candidates) -> bool {
    let original_size = size(function);
    let mut growth = 0;
    let mut pending: Vec<BlockId> = function.block_ids().collect();
    while let Some(block) = pending.pop().filter(|_| original_size + growth < MAX_CALLER && !function.is_reentered) {
        let candidate = |(position, &value): (usize, &Value)| {
            let Op::Call { callee, arguments } = &function[value].op else { return None };
            let Leaf::Symbol(symbol) = function.as_leaf(*callee)? else { return None };
            Some((position, symbol, candidates.worth_inlining(symbol, arguments)?))
        };
        if let Some((position, symbol, callee)) = function[block].insts.iter().enumerate().find_map(candidate) {
            growth += size(callee);
            pending.push(inline(function, block, position, &candidates.unit[symbol].name, callee));
        }
    }
    growth > 0
}

/// Splits `block` at the call at `position` and puts a copy of `callee` between. Returns the second half.
fn inline(function: &mut Function, block: BlockId, position: usize, name: &str, callee: &Function) -> BlockId {
    let mut rest = take(&mut function[block]);
    let before: Vec<Value> = rest.insts.drain(..position).collect();
    let call = rest.insts.remove(0);
    let Op::Call { arguments, .. } = function[call].op.clone() else { unreachable!("the caller found a call here") };
    let after = function.add_block();
    let first = function.blocks.len() as u32;
    let moved = |id: BlockId| BlockId(first + id.0);
    function[block] = Block {
        insts: before,
        terminator: Terminator::Jump,
        successors: vec![moved(BlockId::ENTRY)],
        loc: function[call].loc,
    };
    rest.successors.iter().for_each(|&next| function.rename_predecessor(next, block, after));

    let mut values = vec![Value::ZERO; callee.insts.len()];
    for value in callee.placed() {
        values[value.index()] = function.add(Op::Barrier, callee[value].ty, callee[value].loc);
    }
    callee.for_each_use(|value| match callee.as_leaf(value).filter(|_| values[value.index()] == Value::ZERO) {
        Some(Leaf::Slot(slot)) => values[value.index()] = function.add_slot(callee.slots[slot.index()]),
        Some(leaf) => values[value.index()] = function.leaf(leaf),
        None => {}
    });
    for value in callee.placed() {
        let mut op = callee[value].op.clone();
        op.operands_mut(|operand| *operand = values[operand.index()]);
        match &mut op {
            Op::Phi(inputs) => inputs.iter_mut().for_each(|input| input.0 = moved(input.0)),
            Op::Parameter(location) => {
                op = Op::Copy(
                    arguments
                        .iter()
                        .find(|argument| argument.0 == *location)
                        .map_or(Value::ZERO, |argument| argument.1),
                )
            }
            _ => {}
        }
        function[values[value.index()]].op = op;
    }
    let mut returns = Vec::new();
    for id in callee.block_ids() {
        let mut copy = callee[id].clone();
        copy.insts.iter_mut().for_each(|value| *value = values[value.index()]);
        copy.successors.iter_mut().for_each(|next| *next = moved(*next));
        copy.terminator.operands_mut(|operand| *operand = values[operand.index()]);
        if let Terminator::Return(results) = &mut copy.terminator {
            returns.push((moved(id), take(results)));
            (copy.terminator, copy.successors) = (Terminator::Jump, vec![after]);
        }
        function.blocks.push(copy);
    }
    let site = function[call].loc;
    let first_block = moved(BlockId::ENTRY);
    follow_inlining(function, &Inlined { name, callee, site, values: &values, arguments: &arguments, first_block });
    for &value in &rest.insts {
        let Op::Result(register) = function[value].op else { break };
        let returned = |results: &[(_, Value)]| {
            results.iter().find(|result| result.0 == register).map_or(Value::ZERO, |result| result.1)
        };
        function[value].op = Op::Phi(returns.iter().map(|(from, results)| (*from, returned(results))).collect());
    }
    function[after] = rest;
    after
}
