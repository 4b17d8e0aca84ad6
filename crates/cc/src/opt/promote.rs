//! Moves variables, and the members of small records, from stack slots into registers.

use capsweep_isa::action::Fpu;
use rustc_hash::FxHashMap;

use crate::ir::{Access, BlockId, Effect, Flow, Function, Leaf, Memory, Op, SlotId, Ty, Value};
use crate::template;

/// A part of a slot that is always loaded and stored whole.
pub struct Variable {
    pub access: Access,
    pub stored_in: Vec<BlockId>,
    /// Some block loads it before storing it, so its value has to be carried between blocks.
    crosses_blocks: bool,
}

#[derive(Default)]
pub struct Variables {
    pub list: Vec<Variable>,
    pub by_place: FxHashMap<(SlotId, i64), usize>,
}

impl Variables {
    pub fn accessed_by(&self, function: &Function, memory: &Memory) -> Option<usize> {
        self.by_place.get(&(function.slot_of(memory)?, memory.offset)).copied()
    }
}

/// If it `keeps_named` variables in memory, where a debugger always finds them, only temporaries move.
pub fn promote_slots(function: &mut Function, keeps_named: bool) {
    let variables = find_variables(function, keeps_named);
    if variables.list.is_empty() {
        return;
    }
    let flow = Flow::of(function);
    let phis = place_phis(function, &flow, &variables);
    super::follow::follow_promotion(function, &flow, &variables, &phis);
    rename(function, &flow, &variables, &phis);
    function.remove_copies();
    super::cleanup::remove_dead_code(function);
}

fn find_variables(function: &Function, keeps_named: bool) -> Variables {
    // A slot escapes if its address has any use but as the base of a plain access that stays inside it.
    let mut other_uses = function.use_counts();
    let mut accesses: Vec<Vec<(i64, Access)>> = vec![Vec::new(); function.slots.len()];
    for value in function.placed() {
        if let Op::Load(memory) | Op::Store(memory, _) = &function[value].op
            && let Some(slot) = function.slot_of(memory).filter(|_| !memory.volatile)
        {
            other_uses[memory.base.index()] -= 1;
            accesses[slot.index()].push((memory.offset, memory.access));
        }
    }
    for (inst, _) in function.insts.iter().zip(other_uses).filter(|(_, uses)| *uses > 0) {
        if let Op::Leaf(Leaf::Slot(slot)) = inst.op {
            accesses[slot.index()].clear();
        }
    }
    if keeps_named {
        let named = function.debug.variables.iter().filter_map(|variable| variable.slot);
        named.for_each(|slot| accesses[slot.index()].clear());
    }
    let mut variables = Variables::default();
    for (slot, mut parts) in accesses.into_iter().enumerate() {
        parts.sort_by_key(|&(offset, access)| (offset, access.size(), access.ty().is_float()));
        parts.dedup_by_key(|&mut (offset, access)| (offset, access.size(), access.ty().is_float()));
        let mut covered = 0;
        for (index, &(offset, access)) in parts.iter().enumerate() {
            let end = offset + access.size() as i64;
            if covered <= offset && parts.get(index + 1).is_none_or(|next| end <= next.0) {
                variables.by_place.insert((SlotId(slot as u32), offset), variables.list.len());
                variables.list.push(Variable { access, stored_in: Vec::new(), crosses_blocks: false });
            }
            covered = covered.max(end);
        }
    }
    for block in function.block_ids() {
        for &value in &function[block].insts {
            let (Op::Load(memory) | Op::Store(memory, _)) = &function[value].op else { continue };
            let Some(index) = variables.accessed_by(function, memory) else { continue };
            let variable = &mut variables.list[index];
            match function[value].op {
                _ if variable.stored_in.last() == Some(&block) => {}
                Op::Load(_) => variable.crosses_blocks = true,
                _ => variable.stored_in.push(block),
            }
        }
    }
    variables
}

/// For each block, the variables that need a phi there, and those phis.
fn place_phis(function: &mut Function, flow: &Flow, variables: &Variables) -> Vec<Vec<(usize, Value)>> {
    let frontiers = flow.dominance_frontiers();
    let mut phis: Vec<Vec<(usize, Value)>> = vec![Vec::new(); function.blocks.len()];
    for (index, variable) in variables.list.iter().enumerate().filter(|(_, variable)| variable.crosses_blocks) {
        let mut pending = variable.stored_in.clone();
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block.index()] {
                if phis[join.index()].last().is_none_or(|phi| phi.0 != index) {
                    phis[join.index()]
                        .push((index, function.add(Op::Phi(Vec::new()), variable.access.ty(), function[join].loc)));
                    pending.push(join);
                }
            }
        }
    }
    phis
}

fn rename(function: &mut Function, flow: &Flow, variables: &Variables, phis: &[Vec<(usize, Value)>]) {
    // A variable that was never stored reads as zero.
    let float_zeros = [Ty::F32, Ty::F64].map(|ty| {
        let template = template::float(Fpu::FromBits, ty == Ty::F64);
        function.add(Op::Machine { template, effect: Effect::Pure, operands: [Value::ZERO; 3] }, ty, function.loc)
    });
    let entry = &function[BlockId::ENTRY].insts;
    let after_parameters = entry.iter().take_while(|&&value| matches!(function[value].op, Op::Parameter(_))).count();
    function[BlockId::ENTRY].insts.splice(after_parameters..after_parameters, float_zeros);

    // The definitions of each variable, of which those that do not dominate the current block are stale.
    let mut definitions: Vec<Vec<(BlockId, Value)>> = vec![Vec::new(); variables.list.len()];
    let current = |definitions: &mut Vec<Vec<(BlockId, Value)>>, index: usize, block| {
        while definitions[index].pop_if(|definition| !flow.dominates(definition.0, block)).is_some() {}
        definitions[index].last().map(|definition| definition.1).unwrap_or(match variables.list[index].access {
            Access::F32 => float_zeros[0],
            Access::F64 => float_zeros[1],
            _ => Value::ZERO,
        })
    };
    for &block in &flow.preorder {
        phis[block.index()].iter().for_each(|&(index, phi)| definitions[index].push((block, phi)));
        for position in 0..function[block].insts.len() {
            let value = function[block].insts[position];
            let (Op::Load(memory) | Op::Store(memory, _)) = function[value].op else { continue };
            let Some(index) = variables.accessed_by(function, &memory) else { continue };
            let own = variables.list[index].access;
            let (source, wanted) = match function[value].op {
                Op::Store(_, stored) => {
                    definitions[index].push((block, value));
                    (stored, own)
                }
                _ => (current(&mut definitions, index, block), memory.access),
            };
            function[value].op = if memory.access == own { Op::Copy(source) } else { Op::Extend(wanted, source) };
            function[value].ty = own.ty();
        }
        for position in 0..function[block].successors.len() {
            for &(index, phi) in &phis[function[block].successors[position].index()] {
                let input = (block, current(&mut definitions, index, block));
                match &mut function[phi].op {
                    Op::Phi(inputs) if inputs.last() != Some(&input) => inputs.push(input),
                    _ => {}
                }
            }
        }
        function[block].insts.splice(0..0, phis[block.index()].iter().map(|phi| phi.1));
    }
}
