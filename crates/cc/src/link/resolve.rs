//! Decides which definition each name has, and which sections the program needs.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::choose::{Chosen, SharedLibrary};
use super::exports::DynamicSymbols;
use super::groups::{self, Group};
use super::{DYNAMIC_ENTRY, Product, REPLACEABLE, STATIC_ENTRY, Settings};
use crate::object::{Binding, Hook, Object, Relocation, Section, Stage, Symbol, SymbolId, Visibility};
use crate::{Error, LinkOptions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionId {
    pub object: usize,
    pub index: u32,
}

/// A part of the image that the linker makes, and that programs can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    Image,
    Relocations,
    Constructors,
    Destructors,
    /// An index into [`Program::groups`].
    Group(usize),
}

/// The names of the start and the end of each area that every image has.
const AREAS: [(Area, &str, &str); 4] = [
    (Area::Image, "__ehdr_start", "_end"),
    (Area::Relocations, "__start___cap_relocs", "__stop___cap_relocs"),
    (Area::Constructors, "__init_array_start", "__init_array_end"),
    (Area::Destructors, "__fini_array_start", "__fini_array_end"),
];

/// What a symbol refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    Section(SectionId, u32),
    Start(Area),
    End(Area),
    /// What the loader finds. An index into [`Program::dynamic`].
    Dynamic(usize),
    /// An undefined weak symbol.
    Null,
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub referent: Referent,
    /// Whether it is the program's and not the library's.
    is_own: bool,
    pub binding: Binding,
    pub visibility: Visibility,
}

impl Definition {
    /// The greater wins.
    fn strength(&self) -> (bool, Binding) {
        (self.is_own, self.binding)
    }
}

/// What `--wrap` makes of the names that an object uses and does not define.
pub struct Renames(FxHashMap<String, String>);

impl Renames {
    pub fn new(wrapped: &BTreeSet<String>) -> Self {
        let both = |name: &String| [(name.clone(), format!("__wrap_{name}")), (format!("__real_{name}"), name.clone())];
        Self(wrapped.iter().flat_map(both).collect())
    }

    pub fn of<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }
}

pub struct Program<'a> {
    pub settings: &'a Settings,
    pub objects: Vec<&'a Object>,
    /// How many of the objects are the program's. The library's follow.
    pub own_count: usize,
    /// Whether the loader has a part in linking it.
    pub is_dynamic: bool,
    pub libraries: &'a [&'a SharedLibrary],
    pub has_c_library: bool,
    pub dynamic: DynamicSymbols<'a>,
    /// The needed sections, in order.
    pub sections: Vec<SectionId>,
    pub entry: Referent,
    /// Constructors and destructors, in order of priority.
    pub hooks: Vec<(Hook, Referent)>,
    pub groups: Vec<Group<'a>>,
    /// The names that the linker defines, for the starts and ends of areas.
    pub edges: Vec<(&'a str, Referent)>,
    pub definitions: FxHashMap<&'a str, Definition>,
    group_indices: FxHashMap<&'a str, usize>,
    renames: &'a Renames,
    /// The library's definitions that the program's have displaced for the program alone.
    shadowed: FxHashMap<&'a str, Referent>,
}

impl<'a> Program<'a> {
    pub fn resolve(
        chosen: &'a Chosen<'a>,
        c_library: &'a [Object],
        options: &'a LinkOptions,
        renames: &'a Renames,
        is_dynamic: bool,
    ) -> Result<Program<'a>, Error> {
        let starts = |object: &Object| object.exports().any(|symbol| symbol.name == DYNAMIC_ENTRY);
        let mut objects = chosen.objects.clone();
        objects.extend(c_library.iter().filter(|object| !is_dynamic || starts(object)));
        let groups = groups::gather(&objects)?;
        let mut program = Program {
            settings: &options.settings,
            objects,
            own_count: chosen.objects.len(),
            is_dynamic,
            libraries: &chosen.libraries,
            has_c_library: !c_library.is_empty(),
            dynamic: DynamicSymbols::default(),
            group_indices: groups.iter().enumerate().map(|(index, group)| (group.name, index)).collect(),
            groups,
            edges: Vec::new(),
            sections: Vec::new(),
            entry: Referent::Null,
            hooks: Vec::new(),
            definitions: FxHashMap::default(),
            renames,
            shadowed: FxHashMap::default(),
        };
        program.define_all()?;
        if is_dynamic {
            program.note_providers(c_library);
            program.export()?;
        }
        if !program.is_library() {
            program.entry = program.find_entry(&options.entry)?;
        }
        program.hooks = program.find_hooks();
        program.keep_reachable(program.roots(options)?)?;
        program.check_libraries()?;
        Ok(program)
    }

    pub fn is_library(&self) -> bool {
        self.settings.product == Product::Library
    }

    /// Whether the C library's definition of `name` is linked in.
    pub fn uses_from_c_library(&self, name: &str) -> bool {
        let definition = self.definitions.get(name).filter(|definition| !definition.is_own);
        definition
            .is_some_and(|found| matches!(found.referent, Referent::Section(id, _) if self.sections.contains(&id)))
    }

    fn define_all(&mut self) -> Result<(), Error> {
        self.edges = self.find_edges();
        for &(name, referent) in &self.edges {
            let edge = Definition { referent, is_own: false, binding: Binding::Local, visibility: Visibility::Hidden };
            self.definitions.insert(name, edge);
        }
        (0..self.objects.len()).try_for_each(|object| self.define_exports(object, object < self.own_count))?;
        // A declaration can hide what another file defines.
        for symbol in self.objects[..self.own_count].iter().flat_map(|object| object.imports()) {
            if let Some(definition) = self.definitions.get_mut(self.renames.of(&symbol.name)) {
                definition.visibility = definition.visibility.max(symbol.visibility);
            }
        }
        Ok(())
    }

    fn find_entry(&self, name: &str) -> Result<Referent, Error> {
        let instead = (name == STATIC_ENTRY).then_some(DYNAMIC_ENTRY);
        let definition = self.definitions.get(name).or_else(|| self.definitions.get(instead?));
        definition.map(|found| found.referent).ok_or_else(|| Error::Link(format!("'{name}' is not defined")))
    }

    fn find_hooks(&self) -> Vec<(Hook, Referent)> {
        let mut hooks = Vec::new();
        for (index, object) in self.objects.iter().enumerate() {
            hooks.extend(object.hooks.iter().filter_map(|&hook| Some((hook, self.definition(index, hook.function)?))));
        }
        hooks.sort_by_key(|(hook, _)| (hook.stage != Stage::Early, hook.priority));
        hooks
    }

    /// What is kept even if nothing refers to it.
    fn roots(&self, options: &LinkOptions) -> Result<Vec<Referent>, Error> {
        let mut roots = vec![self.entry];
        for name in &options.keep {
            match self.definitions.get(name.as_str()) {
                Some(definition) => roots.push(definition.referent),
                None if self.dynamic.is_provided(name) => {}
                None => return Err(Error::Link(format!("'{name}' is not defined"))),
            }
        }
        roots.extend(self.hooks.iter().map(|hook| hook.1));
        roots.extend(self.retained_sections());
        roots.extend(self.dynamic.all.iter().filter_map(|symbol| symbol.definition));
        let kept_globals = self.definitions.values().filter(|definition| options.keep_globals && definition.is_own);
        roots.extend(kept_globals.map(|definition| definition.referent));
        // Imports are numbered as they are met, which must not depend on the order of a hash table.
        roots.sort_by_key(|root| if let Referent::Section(id, _) = root { Some(*id) } else { None });
        Ok(roots)
    }

    /// The edges of the areas that every image has, and those of groups that an object asks for.
    fn find_edges(&self) -> Vec<(&'a str, Referent)> {
        let mut edges = Vec::new();
        for (area, start, end) in AREAS {
            edges.extend([(start, Referent::Start(area)), (end, Referent::End(area))]);
        }
        let group = |name| self.group_indices.get(name).copied().map(Area::Group);
        let mut seen = FxHashSet::default();
        for symbol in self.objects[..self.own_count].iter().flat_map(|object| &object.symbols) {
            let name = symbol.name.as_str();
            let start = name.strip_prefix("__start_").and_then(group).map(Referent::Start);
            let stop = name.strip_prefix("__stop_").and_then(group).map(Referent::End);
            if let Some(edge) = start.or(stop)
                && symbol.definition.is_none()
                && seen.insert(name)
            {
                edges.push((name, edge));
            }
        }
        edges
    }

    fn retained_sections(&self) -> impl Iterator<Item = Referent> {
        self.objects.iter().enumerate().flat_map(|(object, contents)| {
            let retained = (0..).zip(&contents.sections).filter(|(_, section)| section.is_retained());
            retained.map(move |(index, _)| Referent::Section(SectionId { object, index }, 0))
        })
    }

    fn define_exports(&mut self, object: usize, is_own: bool) -> Result<(), Error> {
        for symbol in self.objects[object].exports() {
            let Some((index, offset)) = symbol.definition else { continue };
            let id = SectionId { object, index };
            let Symbol { binding, visibility, .. } = *symbol;
            let new = Definition { referent: Referent::Section(id, offset), is_own, binding, visibility };
            let mut old = match self.definitions.entry(&symbol.name) {
                Entry::Occupied(old) => old,
                Entry::Vacant(vacant) => {
                    vacant.insert(new);
                    continue;
                }
            };
            let size = |id: SectionId| self.objects[id.object].sections[id.index as usize].size;
            match old.get().referent {
                _ if new.strength() > old.get().strength() => _ = old.insert(new),
                _ if !is_own && old.get().is_own && !REPLACEABLE.contains(&&*symbol.name) => {
                    self.shadowed.insert(&symbol.name, new.referent);
                }
                _ if new.strength() < old.get().strength() => {}
                Referent::Section(other, _) if binding == Binding::Global && !self.settings.allows_duplicates => {
                    let first = self.objects[other.object].name();
                    let second = self.objects[object].name();
                    return Err(Error::Link(format!("'{}' is defined in both {first} and {second}", symbol.name)));
                }
                Referent::Section(other, _) if binding == Binding::Tentative && size(id) > size(other) => {
                    _ = old.insert(new)
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn keep_reachable(&mut self, mut pending: Vec<Referent>) -> Result<(), Error> {
        let mut kept = FxHashSet::default();
        let mut missing = Vec::new();
        while let Some(referent) = pending.pop() {
            let Referent::Section(id, _) = referent else { continue };
            if !kept.insert(id) {
                continue;
            }
            for relocation in &self.section(id).relocations {
                self.import_if_needed(id.object, relocation);
                match self.referent(id.object, relocation.symbol) {
                    Some(referent) => pending.push(referent),
                    None => missing.push((self.name(id.object, relocation.symbol), id, relocation.offset)),
                }
            }
        }
        missing.sort();
        missing.dedup_by_key(|reference| reference.0);
        let describe = |&(name, id, offset): &(&str, SectionId, u32)| {
            let object = self.objects[id.object];
            match self.section(id).lines.iter().rfind(|line| line.0 <= offset) {
                _ if id.object >= self.own_count => format!("error: the program does not define '{name}'"),
                Some((_, loc)) => {
                    format!("{}:{}: error: undefined reference to '{name}'", object.files[loc.file as usize], loc.line)
                }
                None => format!("{}: error: undefined reference to '{name}'", object.name()),
            }
        };
        if !missing.is_empty() {
            return Err(Error::Undefined(missing.iter().map(describe).collect::<Vec<_>>().join("\n")));
        }
        self.sections = kept.into_iter().collect();
        self.sections.sort();
        Ok(())
    }

    /// Leaves the symbol of a relocation to the loader, if nothing here defines it and that is allowed.
    fn import_if_needed(&mut self, object: usize, relocation: &Relocation) {
        let symbol = &self.objects[object].symbols[relocation.symbol.index()];
        let name = self.name(object, relocation.symbol);
        if !self.is_dynamic || symbol.binding == Binding::Local || self.definitions.contains_key(name) {
            return;
        }
        let is_weak = symbol.binding == Binding::Weak;
        let may_be_absent = is_weak || (self.is_library() && !self.settings.forbids_undefined);
        if self.dynamic.is_provided(name) || (may_be_absent && symbol.visibility == Visibility::Default) {
            self.dynamic.import(name, is_weak, relocation.kind.is_thread_local());
        }
    }

    pub fn section(&self, id: SectionId) -> &'a Section {
        &self.objects[id.object].sections[id.index as usize]
    }

    /// The index of the group that a section belongs to.
    pub fn group_of(&self, id: SectionId) -> Option<usize> {
        self.section(id).group.as_deref().map(|name| self.group_indices[name])
    }

    /// The name by which a symbol of an object is looked up.
    pub fn name(&self, object: usize, symbol: SymbolId) -> &'a str {
        let symbol = &self.objects[object].symbols[symbol.index()];
        let is_renamed = symbol.definition.is_none() && (object < self.own_count || symbol.name == "main");
        if is_renamed { self.renames.of(&symbol.name) } else { &symbol.name }
    }

    /// What a symbol of an object refers to, unless it is undefined.
    pub fn referent(&self, object: usize, symbol: SymbolId) -> Option<Referent> {
        let is_global = self.objects[object].symbols[symbol.index()].binding != Binding::Local;
        let dynamic = is_global.then(|| self.dynamic.referent(self.name(object, symbol))).flatten();
        dynamic.or_else(|| self.definition(object, symbol))
    }

    /// The same, if no other image had a say.
    pub fn definition(&self, object: usize, id: SymbolId) -> Option<Referent> {
        let symbol = &self.objects[object].symbols[id.index()];
        let name = self.name(object, id);
        match symbol.binding {
            Binding::Local => {
                symbol.definition.map(|(index, offset)| Referent::Section(SectionId { object, index }, offset))
            }
            _ if object >= self.own_count && self.shadowed.contains_key(name) => self.shadowed.get(name).copied(),
            binding => self
                .definitions
                .get(name)
                .map(|found| found.referent)
                .or((binding == Binding::Weak).then_some(Referent::Null)),
        }
    }
}
