//! A translation unit between the front end and code generation: its symbols, and what defines each.

use capsweep_isa::Target;
use rustc_hash::FxHashMap;

use crate::ir;
use crate::object::{Binding, Hook, Section, SymbolId, Visibility, debug};

pub enum Definition {
    Function(Box<ir::Function>),
    Data(Section),
    Alias(SymbolId),
    /// A stub that makes a system call, and on failure passes the error number to a function.
    SystemCall {
        number: i64,
        on_error: Option<SymbolId>,
    },
}

/// When a function's calls may be replaced by its body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Inlining {
    #[default]
    Allowed,
    Requested,
    Always,
    Never,
}

pub struct Symbol {
    pub name: String,
    pub binding: Binding,
    /// What an attribute or a pragma asks for.
    pub visibility: Option<Visibility>,
    pub inlining: Inlining,
    pub definition: Option<Definition>,
    /// The name that a `section` attribute gave, unless that is one of the usual places.
    pub group: Option<String>,
    /// Whether it has the `used` attribute.
    pub is_used: bool,
    /// Whether an attribute exempts it from `-fsanitize=address`.
    pub is_unsanitised: bool,
    /// What an `aligned` attribute asks for.
    pub align: u64,
}

#[derive(Default)]
pub struct Unit {
    pub target: Target,
    pub symbols: Vec<Symbol>,
    pub hooks: Vec<Hook>,
    pub debug: debug::Unit,
    /// From `-fsanitize=address`.
    pub helps_find_bugs: bool,
    named: FxHashMap<String, SymbolId>,
}

impl Unit {
    pub fn new(options: &crate::CompileOptions) -> Self {
        Self { target: options.target, helps_find_bugs: options.helps_find_bugs, ..Self::default() }
    }

    /// Adds a symbol that only this unit can refer to.
    pub fn add_local(&mut self, name: &str) -> SymbolId {
        let symbol = Symbol {
            name: name.to_owned(),
            binding: Binding::Local,
            visibility: None,
            inlining: Inlining::default(),
            definition: None,
            group: None,
            is_used: false,
            is_unsanitised: false,
            align: 1,
        };
        self.symbols.push(symbol);
        SymbolId(self.symbols.len() as u32 - 1)
    }

    /// Finds or adds the symbol with linkage that is called `name`.
    pub fn named(&mut self, name: &str) -> SymbolId {
        self.named.get(name).copied().unwrap_or_else(|| {
            let id = self.add_local(name);
            self[id].binding = Binding::Global;
            self.named.insert(name.to_owned(), id);
            id
        })
    }

    /// Gives a visibility to the definitions that have not asked for one.
    pub fn default_to(&mut self, visibility: Visibility) {
        let defined = self.symbols.iter_mut().filter(|symbol| symbol.definition.is_some());
        defined.for_each(|symbol| _ = symbol.visibility.get_or_insert(visibility));
    }

    pub fn ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (0..self.symbols.len() as u32).map(SymbolId)
    }

    pub fn function(&self, id: SymbolId) -> Option<&ir::Function> {
        if let Some(Definition::Function(function)) = &self[id].definition { Some(function) } else { None }
    }

    /// The symbols that the definition of `id` mentions, once for each mention.
    pub fn references(&self, id: SymbolId) -> Vec<SymbolId> {
        match &self[id].definition {
            Some(Definition::Function(function)) => function.referenced_symbols(),
            Some(Definition::Data(section)) => section.relocations.iter().map(|relocation| relocation.symbol).collect(),
            Some(Definition::Alias(symbol) | Definition::SystemCall { on_error: Some(symbol), .. }) => vec![*symbol],
            _ => Vec::new(),
        }
    }

    /// The symbols that other units can reach, directly or not, each after those that it mentions (cycles apart).
    pub fn reachable(&self) -> Vec<SymbolId> {
        let is_exported =
            |symbol: &Symbol| symbol.binding != Binding::Local || symbol.is_used || symbol.group.is_some();
        let exported = self.ids().filter(|&id| is_exported(&self[id]) && self[id].definition.is_some());
        let roots: Vec<SymbolId> = exported.chain(self.hooks.iter().map(|hook| hook.function)).collect();
        let mut seen = vec![false; self.symbols.len()];
        let mut order = Vec::new();
        let mut stack = vec![(None, roots.into_iter())];
        while let Some((current, pending)) = stack.last_mut() {
            match pending.find(|next| !seen[next.index()]) {
                Some(next) => {
                    seen[next.index()] = true;
                    stack.push((Some(next), self.references(next).into_iter()));
                }
                None => {
                    order.extend(*current);
                    stack.pop();
                }
            }
        }
        order
    }
}

impl std::ops::Index<SymbolId> for Unit {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.index()]
    }
}

impl std::ops::IndexMut<SymbolId> for Unit {
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.symbols[id.index()]
    }
}
