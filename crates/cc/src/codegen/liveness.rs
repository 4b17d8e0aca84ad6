//! Where each register holds a value that will still be read.
//!
//! Instructions are numbered through the blocks in order. Instruction `n` reads at position `2n` and writes at `2n + 1`.

use std::ops::Range;

use super::machine::Code;
use crate::register::Reg;

pub const POSITIONS_PER_INSTRUCTION: u32 = 2;

/// Sorted ranges of positions that do not overlap.
#[derive(Clone, Debug, Default)]
pub struct Lifetime(pub Vec<Range<u32>>);

impl Lifetime {
    pub fn length(&self) -> u32 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn overlaps(&self, other: &Lifetime) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (&self.0, &other.0) } else { (&other.0, &self.0) };
        few.iter().any(|range| {
            many.get(many.partition_point(|other| other.end <= range.start))
                .is_some_and(|other| other.start < range.end)
        })
    }

    pub fn absorb(&mut self, mut other: Lifetime) {
        self.0.append(&mut other.0);
        self.0.sort_by_key(|range| range.start);
        self.0.dedup_by(|next, previous| (previous.end == next.start).then(|| previous.end = next.end).is_some());
    }
}

/// The virtual registers that are live on entry to each block.
pub fn live_in(code: &Code) -> Vec<Vec<Reg>> {
    let mut predecessors = vec![Vec::new(); code.blocks.len()];
    let mut read_in = vec![Vec::new(); code.virtuals.len()];
    let mut written_in = vec![Vec::new(); code.virtuals.len()];
    for (index, block) in code.blocks.iter().enumerate() {
        block.successors.iter().for_each(|&next| predecessors[next].push(index));
        for inst in &block.insts {
            for number in inst.sources.into_iter().filter_map(Reg::number) {
                if written_in[number].last() != Some(&index) {
                    read_in[number].push(index);
                }
            }
            if let Some(number) = inst.target.number() {
                written_in[number].push(index);
            }
        }
    }
    let mut live: Vec<Vec<Reg>> = vec![Vec::new(); code.blocks.len()];
    let mut writes = vec![usize::MAX; code.blocks.len()];
    for (number, mut pending) in read_in.into_iter().enumerate() {
        written_in[number].iter().for_each(|&block| writes[block] = number);
        while let Some(block) = pending.pop() {
            if live[block].last() != Some(&Reg::numbered(number)) {
                live[block].push(Reg::numbered(number));
                pending.extend(predecessors[block].iter().filter(|&&from| writes[from] != number));
            }
        }
    }
    live
}

/// The lifetime of every register, physical ones first.
pub fn lifetimes(code: &Code) -> Vec<Lifetime> {
    let live_in = live_in(code);
    let mut lifetimes = vec![Lifetime::default(); Reg::PHYSICAL_COUNT + code.virtuals.len()];
    let mut add = |register: Reg, range: Range<u32>| match lifetimes[register.index()].0.last_mut() {
        Some(later) if later.start == range.end => later.start = range.start,
        _ => lifetimes[register.index()].0.push(range),
    };
    // For each register that is live at the current position, where that stretch of its life ends.
    let mut ends: Vec<Option<u32>> = vec![None; Reg::PHYSICAL_COUNT + code.virtuals.len()];
    let mut position = POSITIONS_PER_INSTRUCTION * code.insts().count() as u32;
    for (index, block) in code.blocks.iter().enumerate().rev() {
        for register in block.successors.iter().flat_map(|&next| &live_in[next]) {
            ends[register.index()] = Some(position);
        }
        for inst in block.insts.iter().rev() {
            let after = position;
            position -= POSITIONS_PER_INSTRUCTION;
            let writing = position + 1;
            for register in inst.writes() {
                add(register, writing..ends[register.index()].take().unwrap_or(after));
            }
            for register in inst.reads() {
                ends[register.index()].get_or_insert(writing);
            }
        }
        let parameters = (0..if index == 0 { Reg::PHYSICAL_COUNT as u32 } else { 0 }).map(Reg);
        for register in live_in[index].iter().copied().chain(parameters) {
            if let Some(end) = ends[register.index()].take() {
                add(register, position..end);
            }
        }
    }
    lifetimes.iter_mut().for_each(|lifetime| lifetime.0.reverse());
    lifetimes
}
