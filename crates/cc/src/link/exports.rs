//! The symbols that the loader deals with: what an image offers to others, and what it takes from them.

use capsweep_elf::SymbolKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::resolve::{Program, Referent};
use super::script::{Patterns, Script};
use super::{C_LIBRARY_NAME, Product};
use crate::Error;
use crate::object::{Binding, Object, SectionKind, Visibility};

/// The loader provides this thread-local variable of FreeBSD's `<ctype.h>`.
const THREAD_LOCALE: &str = "_ThreadRuneLocale";

/// Which of a library's own definitions it uses, even if another image has the same names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Symbolic {
    #[default]
    None,
    Functions,
    All,
}

#[derive(Clone, Debug, Default)]
pub struct ExportRules {
    pub script: Script,
    /// Whether each name that the script lists must be defined.
    pub checks_script: bool,
    pub symbolic: Symbolic,
    /// An executable exports these. In a library, `symbolic` does not apply to them.
    pub listed: Patterns,
    /// Whether an executable exports all that a library would.
    pub exports_all: bool,
}

pub struct DynamicSymbol<'a> {
    pub name: &'a str,
    /// The image's own.
    pub definition: Option<Referent>,
    /// `Label` if that is not known.
    pub kind: SymbolKind,
    pub is_weak: bool,
    /// Whether the image's own references leave the loader to find it.
    pub is_preemptible: bool,
}

/// The dynamic symbols of an image.
#[derive(Default)]
pub struct DynamicSymbols<'a> {
    pub all: Vec<DynamicSymbol<'a>>,
    indices: FxHashMap<&'a str, usize>,
    /// What the shared libraries define, the C library among them.
    provided: FxHashMap<&'a str, SymbolKind>,
}

impl<'a> DynamicSymbols<'a> {
    /// What stands for `name` in the image, if that is for the loader to say.
    pub fn referent(&self, name: &str) -> Option<Referent> {
        self.indices.get(name).filter(|&&index| self.all[index].is_preemptible).map(|&index| Referent::Dynamic(index))
    }

    pub fn is_provided(&self, name: &str) -> bool {
        self.provided.contains_key(name)
    }

    pub fn is_exported(&self, name: &str) -> bool {
        self.indices.get(name).is_some_and(|&index| self.all[index].definition.is_some())
    }

    /// Notes a reference to a name that the image does not define.
    pub fn import(&mut self, name: &'a str, is_weak: bool, is_thread_local: bool) {
        let guess = if is_thread_local { SymbolKind::ThreadLocal } else { SymbolKind::Label };
        let kind = self.provided.get(name).copied().unwrap_or(guess);
        let index = self.add(DynamicSymbol { name, definition: None, kind, is_weak, is_preemptible: true });
        self.all[index].is_weak &= is_weak;
    }

    fn add(&mut self, symbol: DynamicSymbol<'a>) -> usize {
        *self.indices.entry(symbol.name).or_insert_with(|| {
            self.all.push(symbol);
            self.all.len() - 1
        })
    }
}

fn symbol_kind(section: SectionKind) -> SymbolKind {
    match section {
        SectionKind::Code => SymbolKind::Function,
        SectionKind::ThreadLocal => SymbolKind::ThreadLocal,
        SectionKind::Constant | SectionKind::Variable => SymbolKind::Object,
    }
}

impl<'a> Program<'a> {
    /// Learns what the shared libraries define.
    pub(super) fn note_providers(&mut self, c_library: &'a [Object]) {
        for object in c_library {
            for symbol in object.exports() {
                let kind = symbol.definition.map(|(index, _)| symbol_kind(object.sections[index as usize].kind));
                self.dynamic.provided.extend(kind.map(|kind| (&*symbol.name, kind)));
            }
        }
        for library in self.libraries.iter().rev() {
            self.dynamic.provided.extend(library.dynamic().exports.iter().map(|symbol| (&*symbol.name, symbol.kind)));
        }
    }

    /// Decides which definitions other images see.
    pub(super) fn export(&mut self) -> Result<(), Error> {
        let rules = &self.settings.exports;
        let is_library = self.settings.product == Product::Library;
        let imports = self.libraries.iter().flat_map(|library| library.dynamic().imports());
        let wanted: FxHashSet<&str> = imports.map(|import| &*import.name).collect();
        let own_symbols = self.objects[..self.own_count].iter().flat_map(|&object| object.exports());
        for name in own_symbols.map(|symbol| symbol.name.as_str()) {
            let definition = self.definitions[name];
            let Referent::Section(id, _) = definition.referent else { continue };
            let is_listed = rules.listed.contains(name);
            // An executable's definition takes the place of a library's, so the library has to see it.
            let is_offered =
                is_library || rules.exports_all || is_listed || wanted.contains(name) || self.dynamic.is_provided(name);
            if !is_offered || definition.visibility == Visibility::Hidden || rules.script.makes_local(name) {
                continue;
            }
            let kind = symbol_kind(self.section(id).kind);
            let is_symbolic = match rules.symbolic {
                Symbolic::None => false,
                Symbolic::Functions => kind == SymbolKind::Function,
                Symbolic::All => true,
            };
            self.dynamic.add(DynamicSymbol {
                name,
                definition: Some(definition.referent),
                kind,
                is_weak: definition.binding == Binding::Weak,
                is_preemptible: is_library
                    && definition.visibility == Visibility::Default
                    && (is_listed || !is_symbolic),
            });
        }
        let mut promised = rules.script.global.exact.iter().filter(|_| rules.checks_script);
        match promised.find(|name| !self.definitions.contains_key(name.as_str())) {
            Some(name) => Err(Error::Link(format!("the version script lists '{name}', which is not defined"))),
            None => Ok(()),
        }
    }

    /// Refuses a shared library that wants what nothing defines, if all that it needs is here to be asked.
    pub(super) fn check_libraries(&self) -> Result<(), Error> {
        if self.settings.allows_undefined_in_libraries.unwrap_or(self.settings.product == Product::Library) {
            return Ok(());
        }
        let is_here = |name: &str| name == C_LIBRARY_NAME || self.libraries.iter().any(|library| library.name == name);
        let is_defined =
            |name| self.dynamic.is_exported(name) || self.dynamic.is_provided(name) || name == THREAD_LOCALE;
        let mut missing = Vec::new();
        for library in self.libraries {
            if library.dynamic().libraries.iter().all(|name| is_here(name)) {
                let undefined = library.demands().filter(|name| !is_defined(name));
                missing
                    .extend(undefined.map(|name| format!("{}: error: undefined reference to '{name}'", library.name)));
            }
        }
        missing.sort();
        missing.dedup();
        if missing.is_empty() { Ok(()) } else { Err(Error::Undefined(missing.join("\n"))) }
    }
}
