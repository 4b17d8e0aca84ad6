//! Keeps the description of variables true as they move into registers, and into other functions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::promote::Variables;
use crate::diagnostic::Loc;
use crate::ir::debug::{Binding, Held, Part, Variable};
use crate::ir::{BlockId, Flow, Function, Leaf, Op, SlotId, Value};
use crate::object::debug::{InlinedCall, Scope};

/// Records at each instruction what was last stored in the variables that are about to be promoted.
pub fn follow_promotion(function: &mut Function, flow: &Flow, promoted: &Variables, phis: &[Vec<(usize, Value)>]) {
    let parts = described_parts(function, promoted);
    if parts.is_empty() {
        return;
    }
    let joins = joins(flow, promoted, &parts);
    let mut at_ends: Vec<BTreeMap<Part, Value>> = vec![BTreeMap::new(); function.blocks.len()];
    for &block in &flow.preorder {
        let mut current = at_ends[flow.immediate_dominator(block).index()].clone();
        // Where stores meet without a phi, the program does not need the value, and nobody knows it.
        joins[block.index()].iter().for_each(|part| _ = current.remove(part));
        current.extend(phis[block.index()].iter().filter_map(|(index, phi)| Some((*parts.get(index)?, *phi))));
        let mut states = FxHashMap::default();
        for value in function[block].insts.clone() {
            function[value].loc.state = state_at(function, function[value].loc, &current, &mut states);
            if let Op::Store(memory, stored) = function[value].op
                && let Some(&part) = promoted.accessed_by(function, &memory).and_then(|index| parts.get(&index))
            {
                current.insert(part, stored);
                states.clear();
            }
        }
        function[block].loc.state = state_at(function, function[block].loc, &current, &mut states);
        at_ends[block.index()] = current;
    }
}

/// The promoted parts that belong to described variables, by their index. It notes that they have left their slots.
fn described_parts(function: &mut Function, promoted: &Variables) -> FxHashMap<usize, Part> {
    let variables = &mut function.debug.variables;
    let owners: FxHashMap<SlotId, u32> =
        variables.iter().zip(0..).filter_map(|(variable, index)| Some((variable.slot?, index))).collect();
    let mut parts = FxHashMap::default();
    for (&(slot, offset), &index) in &promoted.by_place {
        if let Some(&variable) = owners.get(&slot) {
            variables[variable as usize].promoted.push((offset as u64, promoted.list[index].access.size()));
            parts.insert(index, Part { variable, offset: offset as u64 });
        }
    }
    parts
}

/// For each block, the parts that different stores may have set on the ways to it.
fn joins(flow: &Flow, promoted: &Variables, parts: &FxHashMap<usize, Part>) -> Vec<Vec<Part>> {
    let frontiers = flow.dominance_frontiers();
    let mut joins: Vec<Vec<Part>> = vec![Vec::new(); frontiers.len()];
    for (&index, &part) in parts {
        let mut pending: Vec<BlockId> = promoted.list[index].stored_in.clone();
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block.index()] {
                if joins[join.index()].last() != Some(&part) {
                    joins[join.index()].push(part);
                    pending.push(join);
                }
            }
        }
    }
    joins
}

/// The state of `loc` with the `current` values added. `known` has the earlier answers for those values.
fn state_at(
    function: &mut Function,
    loc: Loc,
    current: &BTreeMap<Part, Value>,
    known: &mut FxHashMap<(u32, u32), u32>,
) -> u32 {
    *known.entry((loc.state, loc.scope)).or_insert_with(|| {
        let visible = current.iter().filter(|(part, _)| function.debug.is_visible(part.variable, loc.scope));
        let bindings: Vec<_> = visible.map(|(&part, &value)| Binding { part, held: Held::Value(value) }).collect();
        function.debug.extend_state(loc.state, bindings)
    })
}

/// Forgets the bindings that would read more than the low bytes of these loads, whose extension has changed.
pub fn forget_extensions(function: &mut Function, sizes: &FxHashMap<Value, u64>) {
    let debug = &mut function.debug;
    let is_true = |binding: &Binding| {
        let Held::Value(value) = binding.held else { return true };
        let parts = &debug.variables[binding.part.variable as usize].promoted;
        let size = parts.iter().find(|part| part.0 == binding.part.offset).map_or(u64::MAX, |part| part.1);
        sizes.get(&value).is_none_or(|&loaded| size <= loaded)
    };
    debug.states.iter_mut().for_each(|state| state.retain(is_true));
}

/// A callee whose body has been copied into a function.
pub struct Inlined<'a> {
    pub name: &'a str,
    pub callee: &'a Function,
    /// The position of the call.
    pub site: Loc,
    /// The copy of each of the callee's values, or zero.
    pub values: &'a [Value],
    pub arguments: &'a [(crate::ir::Location, Value)],
    pub first_block: BlockId,
}

/// Gives the copy of a callee its scopes and variables, inside the scope of the call.
pub fn follow_inlining(function: &mut Function, inlined: &Inlined) {
    let Inlined { name, callee, site, values, first_block, .. } = *inlined;
    let first_scope = function.debug.scopes.len() as u32;
    let first_variable = function.debug.variables.len() as u32;
    let moved = |scope: &Scope| Scope { parent: first_scope + scope.parent, call: scope.call.clone() };
    let call = InlinedCall { function: name.to_owned(), site };
    function.debug.scopes.push(Scope { parent: site.scope, call: Some(call) });
    function.debug.scopes.extend(callee.debug.scopes[1..].iter().map(moved));

    let slots = copied_slots(function, inlined);
    for variable in &callee.debug.variables {
        let mut copy = Variable { slot: variable.slot.and_then(|slot| slots.get(&slot).copied()), ..variable.clone() };
        copy.described.scope += first_scope;
        function.debug.variables.push(copy);
    }

    let copy_binding = |binding: &Binding| {
        let part = Part { variable: first_variable + binding.part.variable, ..binding.part };
        Some(Binding { part, held: inlined.copy_of(binding.held, &slots)? })
    };
    let mut states = FxHashMap::default();
    let mut relocate = |loc: &mut Loc| {
        let own = callee.debug.states[loc.state as usize].iter().filter_map(copy_binding);
        loc.state = *states.entry(loc.state).or_insert_with(|| function.debug.extend_state(site.state, own));
        loc.scope += first_scope;
    };
    callee.placed().for_each(|value| relocate(&mut function.insts[values[value.index()].index()].loc));
    function.blocks[first_block.index()..].iter_mut().for_each(|block| relocate(&mut block.loc));
}

fn copied_slots(function: &Function, inlined: &Inlined) -> FxHashMap<SlotId, SlotId> {
    let pairs = inlined.callee.insts.iter().zip(inlined.values);
    let slots = pairs.filter_map(|(inst, &copy)| match (&inst.op, function.as_leaf(copy)) {
        (Op::Leaf(Leaf::Slot(old)), Some(Leaf::Slot(new))) => Some((*old, new)),
        _ => None,
    });
    slots.collect()
}

impl Inlined<'_> {
    fn copy_of(&self, held: Held, slots: &FxHashMap<SlotId, SlotId>) -> Option<Held> {
        match self.callee.settled(held) {
            Held::Leaf(Leaf::Slot(slot)) => slots.get(&slot).map(|&slot| Held::Leaf(Leaf::Slot(slot))),
            Held::Value(value) => match self.callee[value].op {
                // The caller may have an argument that the callee never reads.
                Op::Parameter(location) => self.arguments.iter().find(|given| given.0 == location).map(|given| given.1),
                _ => Some(self.values[value.index()]).filter(|&copy| copy != Value::ZERO),
            }
            .map(Held::Value),
            leaf => Some(leaf),
        }
    }
}
