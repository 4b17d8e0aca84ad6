//! Machine code before it is encoded. Registers may still be virtual, and may be assigned more than once.

use capsweep_isa::Instruction;

use super::whereabouts::{Origins, Whereabouts};
use crate::diagnostic::Loc;
use crate::ir::{Access, Condition, Debug, Leaf, Slot, SlotId, Ty};
use crate::object::SymbolId;
use crate::register::Reg;

/// A set of physical registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| Reg(rest.trailing_zeros()));
            rest &= rest.wrapping_sub(1);
            lowest
        })
    }

    pub fn contains(self, register: Reg) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    pub fn insert(&mut self, register: Reg) {
        self.0 |= 1 << register.0;
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(registers: I) -> RegSet {
        RegSet(registers.into_iter().fold(0, |set, register| set | 1 << register.0))
    }
}

/// Somewhere in or just above the stack frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Slot(SlotId, i64),
    Incoming(i64),
    Outgoing(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// An instruction that lacks only its registers.
    Template(Instruction),
    Move(Ty),
    /// A move whose two sides must be allocated separately.
    Split(Ty),
    Leaf(Leaf),
    Load(Access, Place),
    Store(Access, Place),
    AddressOf(Place),
    StackTop,
    SetStackTop,
    /// Calls the symbol, or else the first source.
    Call {
        callee: Option<SymbolId>,
        arguments: RegSet,
        results: RegSet,
    },
    /// Takes its operands in a0 to a2, and gives its result in a3.
    CompareAndSwap(Access),
    /// Makes the stack frame.
    Prologue,
    // Each block ends with one of these.
    Jump,
    Branch(Condition),
    Table,
    Indirect,
    Return(RegSet),
    Trap,
}

/// Unused register fields hold [`Reg::ZERO`].
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub target: Reg,
    pub sources: [Reg; 3],
    pub loc: Loc,
    /// An index into [`Code::whereabouts`].
    pub whereabouts: u32,
}

impl Inst {
    pub fn new(op: Op, target: Reg, sources: &[Reg], loc: Loc) -> Inst {
        Inst {
            op,
            target,
            sources: std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Reg::ZERO)),
            loc,
            whereabouts: 0,
        }
    }

    /// The physical registers that are read and written without being named.
    fn implicit(&self) -> (RegSet, RegSet) {
        match self.op {
            Op::Call { arguments, results, .. } => (arguments, results),
            Op::CompareAndSwap(_) => {
                ((0..3).map(|index| Reg::A0.plus(index)).collect(), RegSet::from_iter([Reg::A0.plus(3)]))
            }
            Op::Return(results) => (results, RegSet::default()),
            _ => Default::default(),
        }
    }

    pub fn reads(&self) -> impl Iterator<Item = Reg> + use<> {
        self.sources.into_iter().filter(|&register| register != Reg::ZERO).chain(self.implicit().0.iter())
    }

    pub fn writes(&self) -> impl Iterator<Item = Reg> + use<> {
        Some(self.target).filter(|&register| register != Reg::ZERO).into_iter().chain(self.implicit().1.iter())
    }

    pub fn rename(&mut self, mut new_name: impl FnMut(Reg) -> Reg) {
        self.sources = self.sources.map(&mut new_name);
        self.target = new_name(self.target);
    }

    pub fn is_move(&self) -> bool {
        matches!(self.op, Op::Move(_) | Op::Split(_))
    }

    pub fn is_call(&self) -> bool {
        matches!(self.op, Op::Call { .. })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub successors: Vec<usize>,
    pub frequency: f32,
    /// The label whose address leads here.
    pub label: Option<SymbolId>,
}

impl Block {
    pub fn terminator(&self) -> &Inst {
        self.insts.last().expect("a block ends with a terminator")
    }

    pub fn insert_before_terminator(&mut self, inst: Inst) {
        self.insts.insert(self.insts.len() - 1, inst);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Virtual {
    pub ty: Ty,
    /// Its only value, which can be made again instead of being saved.
    pub leaf: Option<Leaf>,
}

/// A function. Its first block is the entry.
pub struct Code {
    pub blocks: Vec<Block>,
    pub virtuals: Vec<Virtual>,
    pub slots: Vec<Slot>,
    pub loc: Loc,
    pub debug: Debug,
    pub origins: Origins,
    /// Filled in by allocation, if any variable is outside the frame.
    pub whereabouts: Vec<Whereabouts>,
}

impl Reg {
    /// The index of a virtual register among the virtual ones.
    pub fn number(self) -> Option<usize> {
        self.index().checked_sub(Reg::PHYSICAL_COUNT)
    }

    pub fn numbered(number: usize) -> Reg {
        Reg((Reg::PHYSICAL_COUNT + number) as u32)
    }
}

impl Code {
    pub fn add_virtual(&mut self, ty: Ty, leaf: Option<Leaf>) -> Reg {
        self.virtuals.push(Virtual { ty, leaf });
        Reg::numbered(self.virtuals.len() - 1)
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// Whether the stack pointer moves after the prologue, so that the frame needs a pointer of its own.
    pub fn has_dynamic_stack(&self) -> bool {
        self.insts().any(|inst| matches!(inst.op, Op::StackTop | Op::SetStackTop))
    }

    /// Gives a block that runs on the way from `from` to `to` and at no other time; `from` itself, if it will do.
    pub fn edge_block(&mut self, from: usize, to: usize) -> usize {
        let Inst { op, loc, .. } = *self.blocks[from].terminator();
        if op == Op::Jump {
            return from;
        }
        let new = self.blocks.len();
        let frequency = (self.blocks[from].frequency / 2.0).min(self.blocks[to].frequency);
        let label = self.blocks[to].label.take();
        self.blocks.push(Block {
            insts: vec![Inst::new(Op::Jump, Reg::ZERO, &[], loc)],
            successors: vec![to],
            frequency,
            label,
        });
        self.blocks[from].successors.iter_mut().filter(|next| **next == to).for_each(|next| *next = new);
        new
    }

    /// The blocks that can be reached from those that satisfy `is_start`, themselves included.
    pub fn reachable_from(&self, is_start: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.blocks.len()];
        let mut pending: Vec<usize> = (0..self.blocks.len()).filter(|&block| is_start(block)).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                pending.extend(&self.blocks[block].successors);
            }
        }
        reached
    }
}
