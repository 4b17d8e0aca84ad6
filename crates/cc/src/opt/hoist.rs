//! Moves computations that are the same on every trip out of loops.

use std::mem::take;

use crate::ir::{BlockId, Effect, Flow, Function};

/// In a loop that makes calls and is longer than this, a register is worth more than the instruction that it saves.
const MAX_LOOP_WITH_CALLS: usize = 60;

pub fn hoist_invariants(function: &mut Function) {
    let flow = Flow::of(function);
    let loops = flow.loops();
    let frequencies = flow.frequencies(function, &loops);
    let mut homes = vec![BlockId::ENTRY; function.insts.len()];
    let mut sizes = vec![(0, false); function.blocks.len()];
    for &block in &flow.order {
        let insts = &function[block].insts;
        insts.iter().for_each(|value| homes[value.index()] = block);
        let has_call = function.makes_call(block);
        for header in loops.around(block) {
            let (size, calls) = &mut sizes[header.index()];
            (*size, *calls) = (*size + insts.len(), *calls || has_call);
        }
    }
    for &block in &flow.order {
        for value in take(&mut function[block].insts) {
            let op = &function[value].op;
            let can_leave = |&header: &BlockId| {
                let (size, has_call) = sizes[header.index()];
                let mut is_invariant = op.effect() == Effect::Pure && (!has_call || size <= MAX_LOOP_WITH_CALLS);
                op.operands(|operand| is_invariant = is_invariant && !loops.contains(header, homes[operand.index()]));
                is_invariant
            };
            let outside = loops.around(block).take_while(can_leave).map(|header| flow.immediate_dominator(header));
            let home = outside.fold(block, |best, other| {
                if 1.5 * frequencies[other.index()] < frequencies[best.index()] { other } else { best }
            });
            homes[value.index()] = home;
            if home != block {
                // Its own line has not been reached there.
                function[value].loc = function[home].loc;
            }
            function[home].insts.push(value);
        }
    }
}
