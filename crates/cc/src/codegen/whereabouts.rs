//! Follows values through registers and spill slots while they are allocated, to say where each variable is.
//!
//! A value is known to be in its home while it is live, and after that wherever a copy has not been overwritten.

use rustc_hash::FxHashMap;

use super::liveness::live_in;
use super::machine::{Code, Inst, Op, Place};
use crate::ir::debug::{Held, Part};
use crate::ir::{self, Leaf, Location, SlotId, Value};
use crate::register::Reg;

/// Something that holds a value, or that is the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Register(Reg),
    Slot(SlotId),
    Leaf(Leaf),
}

/// Where the parts of variables are just before an instruction, in order. A part may be in several places.
pub type Whereabouts = Vec<(Part, Holder)>;

/// A value and one of its places.
type Fact = (Value, Holder);

/// How a function's virtual registers stand to its values. The first of them are numbered as those are.
#[derive(Default)]
pub struct Origins {
    /// Has an entry for each value, unless no variable needs following.
    is_phi: Vec<bool>,
    arguments: Vec<Fact>,
    /// The old name of each register that has been split.
    pub old_names: FxHashMap<Reg, Reg>,
}

impl Origins {
    pub fn of(function: &ir::Function) -> Origins {
        if function.debug.variables.iter().all(|variable| variable.promoted.is_empty()) {
            return Origins::default();
        }
        let argument = |(inst, index): (&ir::Inst, u32)| match inst.op {
            ir::Op::Parameter(Location::Register(register)) => Some((Value(index), Holder::Register(register))),
            _ => None,
        };
        Origins {
            is_phi: function.insts.iter().map(|inst| matches!(inst.op, ir::Op::Phi(_))).collect(),
            arguments: function.insts.iter().zip(0..).filter_map(argument).collect(),
            old_names: FxHashMap::default(),
        }
    }

    fn value_in(&self, register: Reg) -> Option<Value> {
        let number = self.old_names.get(&register).unwrap_or(&register).number()?;
        (number < self.is_phi.len()).then_some(Value(number as u32))
    }
}

pub struct Tracker {
    /// The virtual registers that are live on entry to each block, and that each instruction writes, before merging.
    live: Vec<Vec<Reg>>,
    targets: Vec<Vec<Reg>>,
    predecessors: Vec<Vec<usize>>,
    /// What holds at the end of each block that has been followed.
    at_ends: Vec<Vec<Fact>>,
    facts: Vec<Fact>,
    /// The slots before it can be written through pointers.
    first_spill_slot: usize,
    /// The first is empty.
    pub found: Vec<Whereabouts>,
}

impl Tracker {
    /// `None` if no variable is outside the frame.
    pub fn new(code: &Code) -> Option<Tracker> {
        if code.origins.is_phi.is_empty() {
            return None;
        }
        let mut predecessors = vec![Vec::new(); code.blocks.len()];
        for (index, block) in code.blocks.iter().enumerate() {
            block.successors.iter().for_each(|&next| predecessors[next].push(index));
        }
        Some(Tracker {
            live: live_in(code),
            targets: code.blocks.iter().map(|block| block.insts.iter().map(|inst| inst.target).collect()).collect(),
            predecessors,
            at_ends: Vec::new(),
            facts: code.origins.arguments.clone(),
            first_spill_slot: code.slots.len(),
            found: vec![Vec::new()],
        })
    }

    /// Starts each block, in order. `homes` says where a virtual register is whenever it is live.
    pub fn enter(&mut self, code: &Code, block: usize, homes: impl Fn(Reg) -> [Option<Holder>; 2]) {
        if block > 0 {
            self.at_ends.push(std::mem::take(&mut self.facts));
            let mut ends =
                self.predecessors[block].iter().map(|&from| self.at_ends.get(from).map_or(&[][..], Vec::as_slice));
            self.facts = ends.next().unwrap_or_default().to_vec();
            ends.for_each(|other| self.facts.retain(|fact| other.contains(fact)));
        }
        for index in 0..self.live[block].len() {
            let register = self.live[block][index];
            if let Some(value) = code.origins.value_in(register) {
                homes(register).into_iter().flatten().for_each(|home| self.add((value, home)));
            }
        }
    }

    /// Marks the instructions that have taken the place of the one at `position` in `block`.
    pub fn follow(
        &mut self,
        code: &Code,
        (block, position): (usize, usize),
        insts: &mut [Inst],
        homes: impl Fn(Reg) -> [Option<Holder>; 2],
    ) {
        for inst in insts {
            inst.whereabouts = self.note(code, inst);
            self.run(inst);
        }
        let target = self.targets[block][position];
        let is_new_name = code.origins.old_names.contains_key(&target);
        let Some(value) = code.origins.value_in(target) else { return };
        if code.origins.is_phi[value.index()] {
            // A variable that names the phi means its old value until the phi's own block starts.
            self.facts.retain(|fact| fact.0 != value);
        } else {
            if !is_new_name && !code.origins.arguments.iter().any(|argument| argument.0 == value) {
                self.facts.retain(|fact| fact.0 != value);
            }
            homes(target).into_iter().flatten().for_each(|home| self.add((value, home)));
        }
    }

    fn add(&mut self, fact: Fact) {
        if !self.facts.contains(&fact) {
            self.facts.push(fact);
        }
    }

    fn note(&mut self, code: &Code, inst: &Inst) -> u32 {
        let mut here = Whereabouts::new();
        for binding in &code.debug.states[inst.loc.state as usize] {
            match binding.held {
                Held::Leaf(leaf) => here.push((binding.part, Holder::Leaf(leaf))),
                Held::Value(value) => {
                    let places = self.facts.iter().filter(|fact| fact.0 == value && !is_scratch(fact.1));
                    here.extend(places.map(|fact| (binding.part, fact.1)));
                }
            }
        }
        here.sort_by_key(|place| place.0);
        if self.found.last() != Some(&here) {
            self.found.push(here);
        }
        self.found.len() as u32 - 1
    }

    fn run(&mut self, inst: &Inst) {
        let (target, source) = (Holder::Register(inst.target), Holder::Register(inst.sources[0]));
        let copy = match inst.op {
            Op::Move(_) | Op::Split(_) => Some((source, target)),
            Op::Load(_, Place::Slot(slot, 0)) => Some((Holder::Slot(slot), target)),
            Op::Store(_, Place::Slot(slot, 0)) if slot.index() >= self.first_spill_slot => {
                Some((source, Holder::Slot(slot)))
            }
            _ => None,
        };
        // A move of an integer drops a capability's metadata, but a debugger reads only the address.
        let copied = |(from, to)| self.facts.iter().filter(move |fact| fact.1 == from).map(move |fact| (fact.0, to));
        let copies: Vec<Fact> = copy.into_iter().flat_map(copied).collect();
        self.facts.retain(|fact| outlasts(fact.1, inst) && copy.is_none_or(|(_, to)| fact.1 != to));
        self.facts.extend(copies);
    }
}

/// The assembler uses these without saying so.
fn is_scratch(holder: Holder) -> bool {
    matches!(holder, Holder::Register(Reg::T4 | Reg::T5 | Reg::T6))
}

/// Whether `holder` keeps its value all through `inst`.
pub fn outlasts(holder: Holder, inst: &Inst) -> bool {
    match (holder, inst.op) {
        (Holder::Leaf(Leaf::Slot(_)) | Holder::Slot(_) | Holder::Register(_), Op::Return(_)) => false,
        (Holder::Register(register), Op::Call { .. }) => register.is_callee_saved(),
        (Holder::Register(register), _) => inst.writes().all(|written| written != register),
        _ => true,
    }
}
