//! Removes what does nothing: unreachable blocks, unused values and needless jumps.

use std::mem::take;

use rustc_hash::FxHashMap;

use crate::ir::{BlockId, Effect, Flow, Function, Op, Terminator};

/// Also numbers the blocks in reverse postorder, and drops the phi inputs of edges that no longer exist.
pub fn remove_unreachable_blocks(function: &mut Function) {
    let order = function.reverse_postorder();
    let mut renumbered = vec![None; function.blocks.len()];
    order.iter().enumerate().for_each(|(index, block)| renumbered[block.index()] = Some(BlockId(index as u32)));
    function.blocks = order.iter().map(|&block| take(&mut function[block])).collect();
    let mut predecessors = vec![Vec::new(); order.len()];
    for block in function.block_ids() {
        for successor in &mut function[block].successors {
            *successor = renumbered[successor.index()].expect("a reachable block's successors are reachable");
            predecessors[successor.index()].push(block);
        }
    }
    for block in function.block_ids() {
        let still_precedes = |from: &BlockId| predecessors[block.index()].binary_search(from).is_ok();
        function.edit_phis(block, |inputs| {
            inputs.retain_mut(|(from, _)| {
                renumbered[from.index()].filter(still_precedes).map(|new| *from = new).is_some()
            })
        });
    }
}

pub fn remove_dead_code(function: &mut Function) {
    let is_needed = |op: &Op| match op {
        Op::Load(memory) => memory.volatile || function.slot_of(memory).is_none(),
        _ => op.effect() == Effect::Writes,
    };
    let mut pending: Vec<_> = function.placed().filter(|&value| is_needed(&function[value].op)).collect();
    function.blocks.iter().for_each(|block| block.terminator.operands(|operand| pending.push(*operand)));
    let mut is_live = vec![false; function.insts.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_live[value.index()], true) {
            function[value].op.operands(|operand| pending.push(*operand));
        }
    }
    function.blocks.iter_mut().for_each(|block| block.insts.retain(|value| is_live[value.index()]));
}

/// Skips empty blocks, and joins each block to a successor that has no other predecessor.
pub fn merge_blocks(function: &mut Function) {
    // Working backwards, each run of empty blocks is walked only once.
    for block in function.block_ids().rev() {
        if matches!(function[block].terminator, Terminator::Indirect(..)) {
            continue;
        }
        for index in 0..function[block].successors.len() {
            // Going only forwards keeps clear of empty loops.
            while let (next, [after]) =
                (function[block].successors[index], &function[function[block].successors[index]].successors[..])
                && function[next].insts.is_empty()
                && matches!(function[next].terminator, Terminator::Jump)
                && *after > next
                && !function.has_phis(*after)
            {
                function[block].successors[index] = *after;
            }
        }
    }
    let flow = Flow::of(function);
    for &block in &flow.order {
        while let (Terminator::Jump, &[next]) = (&function[block].terminator, &function[block].successors[..])
            && flow.predecessors(next).len() == 1
        {
            let mut tail = take(&mut function[next]);
            for &value in &tail.insts {
                if let Op::Phi(inputs) = &function[value].op {
                    function[value].op = Op::Copy(inputs[0].1);
                }
            }
            tail.successors.iter().for_each(|&after| function.rename_predecessor(after, next, block));
            let mut insts = take(&mut function[block].insts);
            insts.append(&mut tail.insts);
            function[block] = crate::ir::Block { insts, ..tail };
        }
    }
    remove_unreachable_blocks(function);
    function.remove_copies();
}

/// Lets a load do the extension that is its only use.
pub fn merge_extensions_into_loads(function: &mut Function) {
    let uses = function.use_counts();
    let mut changed = FxHashMap::default();
    function.settle_bindings();
    for value in function.placed().collect::<Vec<_>>() {
        if let Op::Extend(access, operand) = function[value].op
            && let Op::Load(memory) = &mut function[operand].op
            && memory.access.size() == access.size()
            && uses[operand.index()] == 1
        {
            memory.access = access;
            changed.insert(operand, access.size());
            function[value].op = Op::Copy(operand);
        }
    }
    super::follow::forget_extensions(function, &changed);
    function.remove_copies();
}
