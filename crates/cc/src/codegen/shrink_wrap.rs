//! Makes the stack frame only on the paths that need one, so that a function's quick exits stay quick.

use rustc_hash::FxHashMap;

use super::liveness::live_in;
use super::machine::{Block, Code, Inst, Op};
use crate::ir::Leaf;
use crate::register::Reg;

/// The longest returning block that is copied so that a quick exit need not share it.
const MAX_COPIED: usize = 8;
/// Each way into the framed part of a function has its own prologue.
const MAX_PROLOGUES: usize = 12;

fn needs_frame(inst: &Inst) -> bool {
    let uses_stack = matches!(
        inst.op,
        Op::Load(..) | Op::Store(..) | Op::AddressOf(_) | Op::StackTop | Op::SetStackTop | Op::Leaf(Leaf::Slot(_))
    );
    uses_stack || inst.is_call() || inst.target.is_callee_saved()
}

/// Which blocks run with a frame, and the edges that lead from the others into them.
struct Region {
    framed: Vec<bool>,
    entrances: Vec<(usize, usize)>,
}

impl Region {
    fn of(code: &Code) -> Region {
        let framed = code.reachable_from(|block| code.blocks[block].insts.iter().any(needs_frame));
        let bare = code.blocks.iter().enumerate().filter(|(index, _)| !framed[*index]);
        let mut entrances: Vec<_> = bare
            .flat_map(|(from, block)| block.successors.iter().map(move |&to| (from, to)))
            .filter(|edge| framed[edge.1])
            .collect();
        entrances.sort_unstable();
        entrances.dedup();
        Region { framed, entrances }
    }

    fn has_quick_exit(&self, code: &Code) -> bool {
        let returns = |block: &Block| matches!(block.terminator().op, Op::Return(_));
        self.entrances.len() <= MAX_PROLOGUES
            && code.blocks.iter().zip(&self.framed).any(|(block, framed)| !framed && returns(block))
    }
}

/// Before allocation: gives values new names as they enter the part that needs a frame. Otherwise one that outlives a
/// call there would take a callee-saved register from the start.
pub fn split_values(code: &mut Code) {
    for (from, to) in Region::of(code).entrances {
        let exit = &code.blocks[to];
        if exit.successors.is_empty()
            && exit.label.is_none()
            && exit.insts.len() <= MAX_COPIED
            && !exit.insts.iter().any(needs_frame)
        {
            let insts = exit.insts.clone();
            let edge = code.edge_block(from, to);
            code.blocks[edge].insts.pop();
            code.blocks[edge].insts.extend(insts);
            code.blocks[edge].successors.clear();
        }
    }
    let region = Region::of(code);
    if !region.has_quick_exit(code) {
        return;
    }
    let live = live_in(code);
    let mut names: FxHashMap<Reg, Reg> = FxHashMap::default();
    for &(from, to) in &region.entrances {
        let edge = code.edge_block(from, to);
        for &old in &live[to] {
            let Some(&value) = old.number().map(|number| &code.virtuals[number]) else { continue };
            let new = *names.entry(old).or_insert_with(|| code.add_virtual(value.ty, value.leaf));
            let loc = code.blocks[edge].terminator().loc;
            let inst = value.leaf.map_or(Inst::new(Op::Split(value.ty), new, &[old], loc), |leaf| {
                Inst::new(Op::Leaf(leaf), new, &[], loc)
            });
            code.blocks[edge].insert_before_terminator(inst);
        }
    }
    code.origins.old_names = names.iter().map(|(&old, &new)| (new, old)).collect();
    for (block, _) in code.blocks.iter_mut().zip(region.framed).filter(|(_, framed)| *framed) {
        block.insts.iter_mut().for_each(|inst| inst.rename(|old| names.get(&old).copied().unwrap_or(old)));
    }
}

/// After allocation: adds the prologues, and tells which blocks start with the frame made.
pub fn place_prologues(code: &mut Code) -> Vec<bool> {
    let region = Region::of(code);
    let prologue = Inst::new(Op::Prologue, Reg::ZERO, &[], code.loc);
    if region.has_quick_exit(code) {
        for (from, to) in region.entrances {
            let edge = code.edge_block(from, to);
            code.blocks[edge].insert_before_terminator(prologue);
        }
        let mut framed = region.framed;
        framed.resize(code.blocks.len(), false);
        return framed;
    }
    let has_frame = region.framed.contains(&true);
    if has_frame {
        code.blocks[0].insts.insert(0, prologue);
    }
    (0..code.blocks.len()).map(|block| has_frame && block != 0).collect()
}
