//! What a function remembers of its source: scopes, variables, and the values that those have at each instruction.
//!
//! None of this is an instruction or a use of a value, so it cannot change the code. Each instruction's position names
//! a whole *state* of the variables, and so stays true when other instructions and blocks are removed.

use super::{Function, Leaf, SlotId, Value};
use crate::object::debug::{self, Scope, TypeId};

/// When a function's states hold this many bindings, its further variables count as optimised out.
const MOST_BINDINGS: usize = 1 << 22;

#[derive(Clone, Debug)]
pub struct Debug {
    pub scopes: Vec<Scope>,
    pub variables: Vec<Variable>,
    pub result: Option<TypeId>,
    /// The first is empty.
    pub states: Vec<Vec<Binding>>,
    binding_count: usize,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub described: debug::Variable,
    /// How many bytes a debugger reads.
    pub size: u64,
    pub slot: Option<SlotId>,
    /// The offset and size of each part that has left the slot.
    pub promoted: Vec<(u64, u64)>,
}

/// The promoted part of a variable that starts at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub variable: u32,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub part: Part,
    pub held: Held,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    Value(Value),
    /// The function need not have a value for it.
    Leaf(Leaf),
}

impl Default for Debug {
    fn default() -> Self {
        let scopes = vec![Scope::default()];
        Debug { scopes, variables: Vec::new(), result: None, states: vec![Vec::new()], binding_count: 0 }
    }
}

impl Debug {
    /// Gives the index of a state that has the bindings of the state `base`, and `more`.
    pub fn extend_state(&mut self, base: u32, more: impl IntoIterator<Item = Binding>) -> u32 {
        if self.binding_count >= MOST_BINDINGS {
            return base;
        }
        let mut state: Vec<Binding> = more.into_iter().collect();
        if state.is_empty() {
            return base;
        }
        state.extend(&self.states[base as usize]);
        self.binding_count += state.len();
        self.states.push(state);
        self.states.len() as u32 - 1
    }

    /// Whether code in `scope` can see the variable.
    pub fn is_visible(&self, variable: u32, mut scope: u32) -> bool {
        let own = self.variables[variable as usize].described.scope;
        while scope > own {
            scope = self.scopes[scope as usize].parent;
        }
        scope == own
    }
}

impl Function {
    /// What `held` has come to stand for.
    pub fn settled(&self, held: Held) -> Held {
        let Held::Value(value) = held else { return held };
        let value = self.resolve(value);
        self.as_leaf(value).map_or(Held::Value(value), Held::Leaf)
    }

    /// Makes every binding name what it has come to stand for.
    pub fn settle_bindings(&mut self) {
        let mut states = std::mem::take(&mut self.debug.states);
        states.iter_mut().flatten().for_each(|binding| binding.held = self.settled(binding.held));
        self.debug.states = states;
    }
}
