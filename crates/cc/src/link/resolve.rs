//! Decides which definition each name has, and which sections the program needs.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Inputs;
use super::groups::{self, Group};
use crate::object::{Binding, Hook, Object, Section, Stage, SymbolId};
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

/// The names whose definition in a program serves the library too. C leaves others, such as `write`, free for programs
/// to give their own meaning, so the library keeps to its own.
#[rustfmt::skip]
const REPLACEABLE: &[&str] = &[
    "malloc", "calloc", "realloc", "free", "aligned_alloc", "malloc_usable_size",
    "malloc_revoke_quarantine_force_flush", "environ", "optarg", "optind", "opterr", "optopt", "optreset", "__progname",
];

/// What a symbol refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    Section(SectionId, u32),
    Start(Area),
    End(Area),
    /// An undefined weak symbol.
    Null,
}

#[derive(Clone, Copy)]
struct Definition {
    referent: Referent,
    /// Whether it is the program's and not the library's, and its binding. The greater wins.
    strength: (bool, Binding),
}

impl Definition {
    fn is_own(&self) -> bool {
        self.strength.0
    }
}

pub struct Program<'a> {
    pub objects: Vec<&'a Object>,
    /// The needed sections, in order.
    pub sections: Vec<SectionId>,
    pub entry: Referent,
    /// Constructors and destructors, in order of priority.
    pub hooks: Vec<(Hook, Referent)>,
    pub groups: Vec<Group<'a>>,
    /// The names that the linker defines, for the starts and ends of areas.
    pub edges: Vec<(&'a str, Referent)>,
    group_indices: FxHashMap<&'a str, usize>,
    definitions: FxHashMap<&'a str, Definition>,
    /// How many of the objects are the program's. The library's follow.
    own_count: usize,
    /// The library's definitions that the program's have displaced for the program alone.
    shadowed: FxHashMap<&'a str, Referent>,
}

fn exports(object: &Object) -> impl Iterator<Item = &crate::object::Symbol> {
    object.symbols.iter().filter(|symbol| symbol.binding != Binding::Local && symbol.definition.is_some())
}

/// The objects, and then the archive members that they need.
fn with_needed_members<'a>(inputs: &Inputs<'a>, roots: impl Iterator<Item = &'a str>) -> Vec<&'a Object> {
    let mut chosen: Vec<&Object> = inputs.objects.iter().collect();
    let imports = |object: &'a Object| {
        object
            .symbols
            .iter()
            .filter(|symbol| symbol.binding == Binding::Global && symbol.definition.is_none())
            .map(|symbol| &*symbol.name)
    };
    let mut providers: FxHashMap<&str, &Object> = FxHashMap::default();
    inputs
        .members
        .iter()
        .rev()
        .for_each(|member| providers.extend(exports(member).map(|symbol| (&*symbol.name, member))));
    inputs.objects.iter().flat_map(exports).for_each(|symbol| _ = providers.remove(&*symbol.name));
    let mut wanted: Vec<&str> = inputs.objects.iter().flat_map(imports).chain(roots).collect();
    while let Some(name) = wanted.pop() {
        if let Some(member) = providers.remove(name) {
            exports(member).for_each(|symbol| _ = providers.remove(&*symbol.name));
            wanted.extend(imports(member));
            chosen.push(member);
        }
    }
    chosen
}

impl<'a> Program<'a> {
    pub fn resolve(inputs: &Inputs<'a>, options: &'a LinkOptions, exports_all: bool) -> Result<Program<'a>, Error> {
        let named_roots = || options.keep.iter().chain([&options.entry]).map(String::as_str);
        let mut objects = with_needed_members(inputs, named_roots().chain(["main"]));
        let own_count = objects.len();
        objects.extend(inputs.library);
        let groups = groups::gather(&objects)?;
        let mut program = Program {
            objects,
            group_indices: groups.iter().enumerate().map(|(index, group)| (group.name, index)).collect(),
            groups,
            edges: Vec::new(),
            sections: Vec::new(),
            entry: Referent::Null,
            hooks: Vec::new(),
            definitions: FxHashMap::default(),
            own_count,
            shadowed: FxHashMap::default(),
        };
        program.edges = program.find_edges();
        let absent_main = exports_all.then_some(("main", Referent::Null));
        for (name, referent) in program.edges.iter().copied().chain(absent_main) {
            program.definitions.insert(name, Definition { referent, strength: (false, Binding::Local) });
        }
        (0..program.objects.len()).try_for_each(|object| program.define_exports(object, object < own_count))?;

        let mut roots = Vec::new();
        for name in named_roots() {
            let definition =
                program.definitions.get(name).ok_or_else(|| Error::Link(format!("'{name}' is not defined")))?;
            roots.push(definition.referent);
        }
        program.entry = roots[roots.len() - 1];
        for (index, object) in program.objects.iter().enumerate() {
            let hooks: Vec<_> =
                object.hooks.iter().filter_map(|&hook| Some((hook, program.referent(index, hook.function)?))).collect();
            program.hooks.extend(hooks);
        }
        program.hooks.sort_by_key(|(hook, _)| (hook.stage != Stage::Early, hook.priority));
        roots.extend(program.hooks.iter().map(|hook| hook.1));
        roots.extend(program.retained_sections());
        let is_exported = |definition: &&Definition| exports_all || (options.keep_globals && definition.is_own());
        roots.extend(program.definitions.values().filter(is_exported).map(|definition| definition.referent));
        program.keep_reachable(roots)?;
        Ok(program)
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
        for symbol in exports(self.objects[object]) {
            let Some((index, offset)) = symbol.definition else { continue };
            let id = SectionId { object, index };
            let new = Definition { referent: Referent::Section(id, offset), strength: (is_own, symbol.binding) };
            let mut old = match self.definitions.entry(&symbol.name) {
                Entry::Occupied(old) => old,
                Entry::Vacant(vacant) => vacant.insert_entry(Definition { strength: (false, Binding::Local), ..new }),
            };
            let size = |id: SectionId| self.objects[id.object].sections[id.index as usize].size;
            match old.get().referent {
                _ if new.strength > old.get().strength => _ = old.insert(new),
                _ if !is_own && old.get().is_own() && !REPLACEABLE.contains(&&*symbol.name) => {
                    self.shadowed.insert(&symbol.name, new.referent);
                }
                _ if new.strength < old.get().strength => {}
                Referent::Section(other, _) if symbol.binding == Binding::Global => {
                    let first = self.objects[other.object].name();
                    let second = self.objects[object].name();
                    return Err(Error::Link(format!("'{}' is defined in both {first} and {second}", symbol.name)));
                }
                Referent::Section(other, _) if symbol.binding == Binding::Tentative && size(id) > size(other) => {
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
                let symbol = &self.objects[id.object].symbols[relocation.symbol.index()];
                match self.referent(id.object, relocation.symbol) {
                    Some(referent) => pending.push(referent),
                    None => missing.push((&symbol.name, id, relocation.offset)),
                }
            }
        }
        missing.sort();
        missing.dedup_by_key(|reference| reference.0);
        let describe = |&(name, id, offset): &(&String, SectionId, u32)| {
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

    pub fn section(&self, id: SectionId) -> &'a Section {
        &self.objects[id.object].sections[id.index as usize]
    }

    /// The index of the group that a section belongs to.
    pub fn group_of(&self, id: SectionId) -> Option<usize> {
        self.section(id).group.as_deref().map(|name| self.group_indices[name])
    }

    /// What a symbol of an object refers to, unless it is undefined.
    pub fn referent(&self, object: usize, symbol: SymbolId) -> Option<Referent> {
        let symbol = &self.objects[object].symbols[symbol.index()];
        match symbol.binding {
            Binding::Local => {
                symbol.definition.map(|(index, offset)| Referent::Section(SectionId { object, index }, offset))
            }
            _ if object >= self.own_count && self.shadowed.contains_key(&*symbol.name) => {
                self.shadowed.get(&*symbol.name).copied()
            }
            binding => self
                .definitions
                .get(&*symbol.name)
                .map(|found| found.referent)
                .or((binding == Binding::Weak).then_some(Referent::Null)),
        }
    }
}
