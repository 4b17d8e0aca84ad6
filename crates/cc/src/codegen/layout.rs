//! Orders a function's blocks so that its busiest edges need no jump.

use super::machine::{Code, Op};

/// Ends the search through empty blocks, which may form a loop.
const MAX_SKIPPED: usize = 16;
/// A lone block of at most this many instructions is taken for one that was added on an edge.
const MAX_ON_EDGE: usize = 3;
/// Either side of a branch is free if the other falls through, so it has only this share of a jump's gain.
const BRANCH_GAIN: f32 = 0.7;

/// Sends each edge past the blocks that allocation has left with nothing but a jump.
pub fn skip_empty_blocks(code: &mut Code) {
    let onward = |block: usize| {
        let block = &code.blocks[block];
        (block.insts.len() == 1 && block.terminator().op == Op::Jump && block.label.is_none())
            .then(|| block.successors[0])
    };
    let destination = |block| std::iter::successors(Some(block), |&block| onward(block)).take(MAX_SKIPPED).last();
    let destinations: Vec<usize> = (0..code.blocks.len()).filter_map(destination).collect();
    code.blocks.iter_mut().flat_map(|block| &mut block.successors).for_each(|next| *next = destinations[*next]);
}

/// The reachable blocks, chained along the busiest edges first. Chains keep their order.
pub fn order(code: &Code) -> Vec<usize> {
    let count = code.blocks.len();
    let reachable = code.reachable_from(|block| block == 0);
    let mut edges = Vec::new();
    for (from, block) in code.blocks.iter().enumerate().filter(|(index, _)| reachable[*index]) {
        let gain = match block.terminator().op {
            Op::Jump => 1.0,
            Op::Branch(_) => BRANCH_GAIN,
            _ => continue,
        };
        edges.extend(
            block.successors.iter().map(|&to| (gain * block.frequency.min(code.blocks[to].frequency), from, to)),
        );
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut next = vec![None; count];
    let mut is_head = vec![true; count];
    // For the block at either end of a chain, the block at its other end.
    let mut far_end: Vec<usize> = (0..count).collect();
    for (_, from, to) in edges {
        if next[from].is_none() && is_head[to] && far_end[from] != to {
            let head = far_end[from];
            let tail = far_end[to];
            next[from] = Some(to);
            is_head[to] = false;
            far_end[head] = tail;
            far_end[tail] = head;
        }
    }
    let chain = |head: usize| std::iter::successors(Some(head), |&block| next[block]);
    let mut heads: Vec<usize> = (0..count).filter(|&block| reachable[block] && is_head[block]).collect();
    // Blocks that were added on edges have high numbers, and belong near where they lead.
    let nearby = |head: usize| {
        let is_on_edge = far_end[head] == head && code.blocks[head].insts.len() <= MAX_ON_EDGE;
        let successors = if is_on_edge { &code.blocks[head].successors[..] } else { &[] };
        chain(head).chain(successors.iter().copied()).min()
    };
    heads.sort_by_cached_key(|&head| (head != 0, nearby(head)));
    heads.into_iter().flat_map(chain).collect()
}
