//! Register allocation by priority.
//!
//! Registers joined by moves are merged where their lifetimes allow. Then each, busiest first, takes the cheapest of a
//! free register, a register that is saved around the calls that it outlives, or the stack. The measure is instructions
//! executed, so the price of saving a callee-saved register and of making a constant again are both counted.

use std::mem::take;
use std::ops::Range;

use super::liveness::{Lifetime, POSITIONS_PER_INSTRUCTION, lifetimes};
use super::machine::{Code, Inst, Op, Place, RegSet, Virtual};
use super::whereabouts::{Holder, Tracker};
use crate::ir::{Leaf, Slot, SlotId, Ty};
use crate::register::Reg;
use crate::template;

/// In order of preference: temporaries, arguments from the last, then saved registers. The last three temporaries of each file are kept back for spilt values and large offsets.
const INTEGER_REGISTERS: [u32; 24] =
    [5, 6, 7, 28, 17, 16, 15, 14, 13, 12, 11, 10, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 8];
const FLOAT_REGISTERS: [u32; 29] = [
    32, 33, 34, 35, 36, 37, 38, 39, 60, 49, 48, 47, 46, 45, 44, 43, 42, 40, 41, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59,
];
const INTEGER_SCRATCH: [Reg; 2] = [Reg::T5, Reg::T6];
const FLOAT_SCRATCH: [Reg; 3] = [Reg(61), Reg(62), Reg(63)];

/// The price of the first use of a callee-saved register.
const SAVE_AND_RESTORE: f32 = 2.0;
/// Many loops go round only once, so a constant has to promise this many times that price.
const LEAF_RELUCTANCE: f32 = 4.0;
/// What one that has been paid for costs: just enough to lose a tie with a register that needs no saving.
const ALREADY_SAVED: f32 = 1e-7;
/// A move to or from the stack is the load or store itself. It is not quite free, so that ties go to a register.
const MOVE_DISCOUNT: f32 = 0.9;

/// Virtual registers that have been merged, and will share a home.
#[derive(Default)]
struct Web {
    lifetime: Lifetime,
    /// How often it is read and written.
    reads: f32,
    writes: f32,
    /// The registers that it is moved to or from, and how often.
    partners: Vec<(Reg, f32)>,
    register: Option<Reg>,
    slot: Option<SlotId>,
    /// The slot is stored to at each write, rather than before each call.
    is_written_through: bool,
}

/// The positions at which a physical register is taken.
#[derive(Clone)]
struct Occupancy(Vec<u64>);

impl Occupancy {
    fn words(range: &Range<u32>) -> impl Iterator<Item = (usize, u64)> + use<> {
        let Range { start, end } = *range;
        (start / u64::BITS..end.div_ceil(u64::BITS)).map(move |word| {
            let low = start.saturating_sub(u64::BITS * word);
            let high = (end - u64::BITS * word).min(u64::BITS);
            (word as usize, u64::MAX >> (u64::BITS - high) & u64::MAX << low)
        })
    }

    fn is_free(&self, lifetime: &Lifetime) -> bool {
        lifetime.0.iter().all(|range| Self::words(range).all(|(word, mask)| self.0[word] & mask == 0))
    }

    fn take(&mut self, lifetime: &Lifetime) {
        lifetime.0.iter().flat_map(Self::words).for_each(|(word, mask)| self.0[word] |= mask);
    }
}

struct Call {
    position: u32,
    /// The total frequency of the calls before it.
    earlier: f64,
    /// The webs that live across it in registers that it destroys.
    preserved: Vec<usize>,
}

struct Allocator<'a> {
    code: &'a mut Code,
    webs: Vec<Web>,
    occupancy: Vec<Occupancy>,
    /// Ends with an entry that is no call.
    calls: Vec<Call>,
    /// The callee-saved registers that have been paid for.
    saved: RegSet,
    /// The web that each virtual register has been merged into.
    leaders: Vec<usize>,
}

pub fn allocate(code: &mut Code) {
    let tracker = Tracker::new(code);
    let mut lifetimes = lifetimes(code);
    let webs = lifetimes.drain(Reg::PHYSICAL_COUNT..).map(|lifetime| Web { lifetime, ..Web::default() }).collect();
    let positions = POSITIONS_PER_INSTRUCTION * code.insts().count() as u32;
    let mut occupancy = vec![Occupancy(vec![0; positions.div_ceil(u64::BITS) as usize]); Reg::PHYSICAL_COUNT];
    occupancy.iter_mut().zip(&lifetimes).for_each(|(occupancy, lifetime)| occupancy.take(lifetime));
    if code.has_dynamic_stack() {
        occupancy[Reg::FP.index()].0.fill(u64::MAX);
    }
    let mut allocator =
        Allocator { code, webs, occupancy, calls: Vec::new(), saved: RegSet::default(), leaders: Vec::new() };
    allocator.merge_moves();
    allocator.measure();
    let mut order: Vec<(f32, usize)> =
        (0..allocator.webs.len()).filter_map(|number| Some((allocator.priority(number)?, number))).collect();
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    order.into_iter().for_each(|(_, number)| allocator.assign(number));
    allocator.rewrite(tracker);
}

/// How many instructions it takes to make a leaf.
fn cost_of(leaf: Leaf) -> f32 {
    match leaf {
        Leaf::Constant(value) => template::load_constant(Reg::T6, value).len() as f32,
        // An upper and a lower part, or an address and its bounds.
        _ => 2.0,
    }
}

fn count_uses(webs: &mut [Web], inst: &Inst, frequency: f32) {
    for number in inst.sources.into_iter().filter_map(Reg::number) {
        webs[number].reads += frequency;
    }
    if let Some(number) = inst.target.number() {
        webs[number].writes += frequency;
    }
    if inst.is_move() {
        for (one, other) in [(inst.target, inst.sources[0]), (inst.sources[0], inst.target)] {
            if let Some(number) = one.number() {
                webs[number].partners.push((other, frequency));
            }
        }
    }
}

impl Allocator<'_> {
    fn merge_moves(&mut self) {
        let mut moves = Vec::new();
        for block in &self.code.blocks {
            let copies = block.insts.iter().filter(|inst| matches!(inst.op, Op::Move(_)));
            moves.extend(
                copies.filter_map(|inst| Some((block.frequency, inst.target.number()?, inst.sources[0].number()?))),
            );
        }
        moves.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut leaders: Vec<usize> = (0..self.webs.len()).collect();
        let find = |leaders: &mut [usize], mut number: usize| {
            while leaders[number] != number {
                leaders[number] = leaders[leaders[number]];
                number = leaders[number];
            }
            number
        };
        for (_, target, source) in moves {
            let kept = find(&mut leaders, target);
            let merged = find(&mut leaders, source);
            if kept != merged && !self.webs[kept].lifetime.overlaps(&self.webs[merged].lifetime) {
                let lifetime = take(&mut self.webs[merged].lifetime);
                self.webs[kept].lifetime.absorb(lifetime);
                leaders[merged] = kept;
                if self.code.virtuals[merged].ty == Ty::Cap {
                    self.code.virtuals[kept].ty = Ty::Cap;
                }
            }
        }
        for inst in self.code.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            inst.rename(|register| {
                register.number().map_or(register, |number| Reg::numbered(find(&mut leaders, number)))
            });
        }
        self.leaders = (0..leaders.len()).map(|number| find(&mut leaders, number)).collect();
    }

    /// Counts each web's uses, and lists the calls.
    fn measure(&mut self) {
        let mut position = 0;
        let mut earlier = 0.0;
        for block in &self.code.blocks {
            for inst in &block.insts {
                if !inst.is_move() || inst.target != inst.sources[0] {
                    count_uses(&mut self.webs, inst, block.frequency);
                }
                if inst.is_call() {
                    self.calls.push(Call { position, earlier, preserved: Vec::new() });
                    earlier += f64::from(block.frequency);
                }
                position += POSITIONS_PER_INSTRUCTION;
            }
        }
        self.calls.push(Call { position, earlier, preserved: Vec::new() });
    }

    /// What it would cost to leave a web without a register.
    fn spill_cost(&self, number: usize) -> f32 {
        let web = &self.webs[number];
        match self.code.virtuals[number].leaf {
            Some(leaf) => (web.reads - web.writes) * cost_of(leaf),
            None => web.reads + web.writes,
        }
    }

    fn priority(&self, number: usize) -> Option<f32> {
        let length = self.webs[number].lifetime.length();
        (length > 0).then(|| self.spill_cost(number) / (length as f32).sqrt())
    }

    /// The indices of the calls that happen during each part of a lifetime.
    fn calls_during(&self, lifetime: &Lifetime) -> Vec<Range<usize>> {
        let first_from = |position| self.calls.partition_point(|call| call.position < position);
        lifetime
            .0
            .iter()
            .map(|range| first_from(range.start)..first_from(range.end - 1))
            .filter(|calls| !calls.is_empty())
            .collect()
    }

    /// The free register that costs least, unless the stack is cheaper. The web outlives calls at `call_frequency`.
    fn cheapest_register(&self, number: usize, call_frequency: f32) -> Option<Reg> {
        let web = &self.webs[number];
        let Virtual { ty, leaf } = self.code.virtuals[number];
        let around_calls = match leaf {
            Some(leaf) => call_frequency * cost_of(leaf),
            None => call_frequency + call_frequency.min(web.writes),
        };
        let mut moves_spared = [0.0; Reg::PHYSICAL_COUNT];
        for &(partner, frequency) in &web.partners {
            if let Some(register) = self.physical(partner) {
                moves_spared[register.index()] += frequency;
            }
        }
        let moves: f32 = web.partners.iter().map(|&(_, frequency)| frequency).sum();
        let mut least = self.spill_cost(number) - MOVE_DISCOUNT * moves;
        let mut cheapest = None;
        let candidates = if ty.is_float() { &FLOAT_REGISTERS[..] } else { &INTEGER_REGISTERS[..] };
        for register in candidates.iter().copied().map(Reg) {
            let price = match register.is_callee_saved() {
                false => around_calls,
                true if self.saved.contains(register) => ALREADY_SAVED,
                true if leaf.is_some() => LEAF_RELUCTANCE * SAVE_AND_RESTORE,
                true => SAVE_AND_RESTORE,
            };
            let cost = price - moves_spared[register.index()];
            if cost < least && self.occupancy[register.index()].is_free(&web.lifetime) {
                least = cost;
                cheapest = Some(register);
            }
        }
        cheapest
    }

    fn assign(&mut self, number: usize) {
        let Virtual { ty, leaf } = self.code.virtuals[number];
        let calls = self.calls_during(&self.webs[number].lifetime);
        let frequency_of = |calls: &Range<usize>| self.calls[calls.end].earlier - self.calls[calls.start].earlier;
        let call_frequency = calls.iter().map(frequency_of).sum::<f64>() as f32;
        let home = self.cheapest_register(number, call_frequency);
        let web = &mut self.webs[number];
        if let Some(register) = home {
            self.occupancy[register.index()].take(&web.lifetime);
            self.saved.insert(register);
        }
        let is_destroyed = home.is_some_and(|register| !register.is_callee_saved()) && !calls.is_empty();
        if is_destroyed {
            calls.into_iter().flatten().for_each(|call| self.calls[call].preserved.push(number));
        }
        if leaf.is_none() && (is_destroyed || home.is_none()) {
            let size = ty.access().size();
            web.slot = Some(SlotId(self.code.slots.len() as u32));
            self.code.slots.push(Slot::new(size, size));
        }
        web.register = home;
        web.is_written_through = home.is_none() || web.writes < call_frequency;
    }

    fn reload(&self, number: usize, register: Reg, like: &Inst) -> Inst {
        let Virtual { ty, leaf } = self.code.virtuals[number];
        let op = leaf.map(Op::Leaf).or(self.webs[number].slot.map(|slot| Op::Load(ty.access(), Place::Slot(slot, 0))));
        Inst::new(
            op.expect("a web that is not a leaf has a slot if it ever leaves its register"),
            register,
            &[],
            like.loc,
        )
    }

    /// A store to the web's slot, if it has one and that is written at this kind of occasion.
    fn save(&self, number: usize, register: Reg, at_write: bool, like: &Inst) -> Option<Inst> {
        let slot = self.webs[number].slot.filter(|_| self.webs[number].is_written_through == at_write)?;
        Some(Inst::new(
            Op::Store(self.code.virtuals[number].ty.access(), Place::Slot(slot, 0)),
            Reg::ZERO,
            &[register],
            like.loc,
        ))
    }

    fn physical(&self, register: Reg) -> Option<Reg> {
        register.number().map_or(Some(register), |number| self.webs[number].register)
    }

    /// Where a virtual register, by its name before merging, is whenever it is live.
    fn homes(&self, register: Reg) -> [Option<Holder>; 2] {
        let Some(web) = register.number().map(|number| &self.webs[self.leaders[number]]) else { return [None; 2] };
        [web.register.map(Holder::Register), web.slot.filter(|_| web.is_written_through).map(Holder::Slot)]
    }

    fn rewrite(&mut self, mut tracker: Option<Tracker>) {
        let mut calls = take(&mut self.calls).into_iter();
        for block in 0..self.code.blocks.len() {
            let mut output = Vec::new();
            if let Some(tracker) = &mut tracker {
                tracker.enter(self.code, block, |register| self.homes(register));
            }
            for (position, inst) in take(&mut self.code.blocks[block].insts).into_iter().enumerate() {
                let first = output.len();
                let preserved = if inst.is_call() {
                    calls.next().map(|call| call.preserved).unwrap_or_default()
                } else {
                    Vec::new()
                };
                let homes = || preserved.iter().filter_map(|&number| Some((number, self.webs[number].register?)));
                output.extend(homes().filter_map(|(number, register)| self.save(number, register, false, &inst)));
                self.rewrite_instruction(inst, &mut output);
                output.extend(homes().map(|(number, register)| self.reload(number, register, &inst)));
                if let Some(tracker) = &mut tracker {
                    tracker.follow(self.code, (block, position), &mut output[first..], |register| self.homes(register));
                }
            }
            self.code.blocks[block].insts = output;
        }
        self.code.whereabouts = tracker.map(|tracker| tracker.found).unwrap_or_default();
    }

    fn rewrite_instruction(&self, mut inst: Inst, output: &mut Vec<Inst>) {
        let is_move = inst.is_move();
        let written = inst.target.number();
        let home = self.physical(inst.target);
        let is_remade = home.is_none() && written.is_some_and(|number| self.code.virtuals[number].leaf.is_some());
        if is_remade || (is_move && inst.target == inst.sources[0]) {
            return;
        }
        let mut integers = INTEGER_SCRATCH.into_iter();
        let mut floats = FLOAT_SCRATCH.into_iter();
        for index in 0..inst.sources.len() {
            let Some(number) = inst.sources[index].number() else { continue };
            inst.sources[index] = self.webs[number].register.unwrap_or_else(|| {
                let scratch = if self.code.virtuals[number].ty.is_float() { floats.next() } else { integers.next() };
                let register =
                    home.filter(|_| is_move).or(scratch).expect("no instruction reads more than two integers");
                output.push(self.reload(number, register, &inst));
                register
            });
        }
        inst.target = match home {
            Some(register) => register,
            None if is_move => inst.sources[0],
            None if written.is_some_and(|number| self.code.virtuals[number].ty.is_float()) => FLOAT_SCRATCH[0],
            None => INTEGER_SCRATCH[0],
        };
        if !is_move || inst.target != inst.sources[0] {
            output.push(inst);
        }
        output.extend(written.and_then(|number| self.save(number, inst.target, true, &inst)));
    }
}
