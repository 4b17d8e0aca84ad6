//! The images of one process, and how they depend on each other.

mod binding;
mod lifetime;
mod search;
mod thread_area;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::path::PathBuf;

use capsweep_elf::{Dynamic, RelocationKind, Symbol};

use self::binding::Unbound;
pub use self::binding::{Found, Scope};
pub use self::thread_area::ThreadArea;
use crate::error::LoadError;
use crate::host::Host;
use crate::module::Module;
use crate::program::Program;

/// Names an image of a process. The numbers rise in the order of loading, and none is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleId(pub u64);

impl ModuleId {
    /// The executable.
    pub const EXECUTABLE: Self = Self(1);
    /// capsweep's C library.
    pub const C_LIBRARY: Self = Self(2);
}

/// What `dlopen` is asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenMode {
    /// A function that no image defines is an error only when it is called.
    pub is_lazy: bool,
    /// Libraries that are loaded later see its symbols.
    pub is_global: bool,
    /// It is never unloaded.
    pub is_permanent: bool,
    /// It prefers its own symbols, and those of what it needs, to the global ones.
    pub binds_deeply: bool,
}

/// An image that is in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The image and its place.
    pub module: Module,
    /// Where it was found.
    pub path: PathBuf,
    /// The offset of its thread-local variables from the thread pointer.
    pub thread_offset: u64,
    /// Its path without symbolic links, which tells whether a file is loaded already.
    real_path: Option<PathBuf>,
    /// What it has been asked for as.
    names: BTreeSet<Box<OsStr>>,
    /// The image that first asked for it.
    parent: Option<ModuleId>,
    needed: Vec<ModuleId>,
    /// The images that its symbols are bound to.
    used: BTreeSet<ModuleId>,
    /// The library that `dlopen` was asked for when this was loaded, and all that that needs.
    group: Vec<ModuleId>,
    binds_deeply: bool,
    /// How many calls of `dlopen` have yet to be undone.
    opens: u64,
    is_permanent: bool,
}

impl Loaded {
    fn new(module: Module, path: PathBuf, real_path: Option<PathBuf>, parent: Option<ModuleId>) -> Self {
        let dynamic = module.image().dynamic();
        Self {
            names: dynamic.iter().flat_map(|dynamic| &dynamic.name).map(|name| OsStr::new(&**name).into()).collect(),
            is_permanent: dynamic.is_some_and(|dynamic| dynamic.is_permanent),
            module,
            path,
            thread_offset: 0,
            real_path,
            parent,
            needed: Vec::new(),
            used: BTreeSet::new(),
            group: Vec::new(),
            binds_deeply: false,
            opens: 0,
        }
    }

    fn dynamic(&self) -> Option<&Dynamic> {
        self.module.image().dynamic()
    }
}

/// The executable of a process, and the libraries that it has loaded.
///
/// An operation that fails leaves the map half changed, so it is made on a clone.
#[derive(Clone, Debug)]
pub struct LinkMap {
    loaded: BTreeMap<ModuleId, Loaded>,
    /// The images whose symbols all can see, in the order in which they are searched.
    global: Vec<ModuleId>,
    /// Those whose initialisers have been run and whose finalisers have not, in that order.
    started: Vec<ModuleId>,
    /// The latest libraries to be unloaded, which the history of the heap may still name.
    unloaded: VecDeque<Module>,
    /// The images of compartments, which are not linked with anything, but have symbols for fault reports.
    compartments: Vec<Module>,
    unbound: Unbound,
    thread_area: ThreadArea,
    /// From `LD_LIBRARY_PATH`.
    library_path: Vec<PathBuf>,
    last_id: ModuleId,
    /// Libraries go ever higher while there is room, so that an old address does not name a new library.
    next_address: u64,
}

impl LinkMap {
    /// The map of a process in which nothing is loaded yet but the program's own modules.
    pub fn new(program: &Program) -> Self {
        let real_path = program.path().map(PathBuf::from);
        let path = real_path.clone().unwrap_or_else(|| "the program".into());
        let executable = Loaded::new(program.executable().clone(), path, real_path, None);
        let c_library = program.c_library().map(|module| Loaded::new(module.clone(), "libc.so.7".into(), None, None));
        let modules = std::iter::once(executable).chain(c_library);
        Self {
            loaded: [ModuleId::EXECUTABLE, ModuleId::C_LIBRARY].into_iter().zip(modules).collect(),
            global: Vec::new(),
            started: Vec::new(),
            unloaded: VecDeque::new(),
            compartments: Vec::new(),
            unbound: Unbound::default(),
            thread_area: ThreadArea::default(),
            library_path: Vec::new(),
            last_id: ModuleId::C_LIBRARY,
            next_address: program.modules().map(|module| module.reservation().end).max().unwrap_or(0),
        }
    }

    /// Loads all that a dynamic executable needs, and binds it. `library_path` is the value of `LD_LIBRARY_PATH`.
    pub fn start(&mut self, library_path: &OsStr, host: &mut dyn Host) -> Result<(), LoadError> {
        self.library_path = search::folders(library_path, self.origin(ModuleId::EXECUTABLE));
        self.load_needs_from(ModuleId::EXECUTABLE, host)?;
        self.global = self.with_needs(ModuleId::EXECUTABLE);
        self.loaded.values_mut().for_each(|loaded| loaded.is_permanent = true);
        self.lay_out_thread_area()?;
        // Many programs import more than capsweep's C library has, and never use it.
        self.ids_from(ModuleId::EXECUTABLE).into_iter().try_for_each(|id| self.bind(id, |_| true, host))
    }

    /// Loads a library for `dlopen`, with all that it needs, unless it is loaded.
    pub fn open(
        &mut self,
        name: &OsStr,
        mode: OpenMode,
        caller: ModuleId,
        host: &mut dyn Host,
    ) -> Result<ModuleId, LoadError> {
        let first_new = ModuleId(self.last_id.0 + 1);
        let id = self.find_or_load(name, caller, host)?;
        self.load_needs_from(first_new, host)?;
        let group = self.with_needs(id);
        let new = self.ids_from(first_new);
        for &id in &new {
            self.add_to_thread_area(id)?;
            self.entry(id).group.clone_from(&group);
            self.entry(id).binds_deeply = mode.binds_deeply;
        }
        for &id in &new {
            let is_lazy = mode.is_lazy && !self.loaded[&id].dynamic().is_some_and(|dynamic| dynamic.binds_now);
            self.bind(id, |kind| is_lazy && kind == RelocationKind::Callee, host)?;
        }
        if mode.is_global {
            let joining: Vec<_> = group.into_iter().filter(|id| !self.global.contains(id)).collect();
            self.global.extend(joining);
            self.bind_waiting_calls(host);
        }
        self.entry(id).opens += 1;
        self.entry(id).is_permanent |= mode.is_permanent;
        Ok(id)
    }

    /// Whether the executable is dynamically linked.
    pub fn is_dynamic(&self) -> bool {
        self.loaded.contains_key(&ModuleId::C_LIBRARY)
    }

    /// The images, in the order of loading.
    pub fn iter(&self) -> impl Iterator<Item = (ModuleId, &Loaded)> {
        self.loaded.iter().map(|(&id, loaded)| (id, loaded))
    }

    /// An image, if it is still loaded.
    pub fn get(&self, id: ModuleId) -> Option<&Loaded> {
        self.loaded.get(&id)
    }

    /// The executable.
    pub fn executable(&self) -> &Module {
        &self.loaded[&ModuleId::EXECUTABLE].module
    }

    /// The image that is loaded at `address`.
    pub fn loaded_at(&self, address: u64) -> Option<(ModuleId, &Loaded)> {
        self.iter().find(|(_, loaded)| loaded.module.file_address(address).is_some())
    }

    /// The module that is or was loaded at `address`, and what its file calls that address.
    pub fn module_at(&self, address: u64) -> Option<(&Module, u64)> {
        let loaded = self.loaded.values().map(|loaded| &loaded.module);
        let mut modules = loaded.chain(&self.compartments).chain(self.unloaded.iter().rev());
        modules.find_map(|module| Some((module, module.file_address(address)?)))
    }

    /// The symbol of this name, exported or not, and the address at which it is loaded.
    pub fn symbol(&self, name: &str) -> Option<(&Symbol, u64)> {
        self.loaded.values().find_map(|loaded| loaded.module.symbol(name))
    }

    fn entry(&mut self, id: ModuleId) -> &mut Loaded {
        self.loaded.get_mut(&id).expect("the map names only what is loaded")
    }

    fn ids_from(&self, first: ModuleId) -> Vec<ModuleId> {
        self.loaded.range(first..).map(|(&id, _)| id).collect()
    }

    /// An image and all that it needs, breadth first. The C library comes last, since it stands in for several.
    fn with_needs(&self, root: ModuleId) -> Vec<ModuleId> {
        let mut seen = BTreeSet::from([root, ModuleId::C_LIBRARY]);
        let mut order = vec![root];
        let mut visited = 0;
        while let Some(id) = order.get(visited) {
            order.extend(self.loaded[id].needed.iter().filter(|&&needed| seen.insert(needed)));
            visited += 1;
        }
        order.extend((root != ModuleId::C_LIBRARY).then_some(ModuleId::C_LIBRARY));
        order
    }

    /// Says which image an error is about, unless it is the executable.
    fn blame(&self, id: ModuleId, error: LoadError) -> LoadError {
        if id == ModuleId::EXECUTABLE { error } else { error.in_library(&self.loaded[&id].path) }
    }
}
