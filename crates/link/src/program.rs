//! A program that is ready to be started any number of times.

use std::sync::Arc;

use capsweep_cap::Target;
use capsweep_elf::{Image, Kind, Symbol};

use crate::error::LoadError;
use crate::linker::{Linkage, check_needs};
use crate::module::Module;

/// An executable with its place in memory and, if it is dynamically linked, its imports bound. Clones share it.
#[derive(Clone, Debug)]
pub struct Program(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    /// The executable, and then its libraries.
    modules: Vec<Module>,
    linkage: Option<Linkage>,
}

/// A shared library.
pub struct Library {
    /// What images that need it call it.
    pub name: String,
    /// Its file.
    pub image: Image,
}

impl Program {
    /// Prepares an executable. It needs `libraries` only if its [`Image::dynamic`] is something. Symbols are looked up
    /// in their order, and the C library has to be among them.
    pub fn new(executable: Image, libraries: Vec<Library>) -> Result<Self, LoadError> {
        let mut modules = vec![Module::place(executable, 0)?];
        if modules[0].image().dynamic().is_none() {
            return Ok(Self(Arc::new(Parts { modules, linkage: None })));
        }
        check_needs(modules[0].image(), &libraries)?;
        for library in libraries {
            let above = modules.iter().map(|module| module.reservation().end).max().unwrap_or(0);
            modules.push(Module::place(library.image, above)?);
        }
        let linkage = Some(Linkage::new(&modules)?);
        Ok(Self(Arc::new(Parts { modules, linkage })))
    }

    /// The interface that it expects.
    pub fn kind(&self) -> Kind {
        self.executable().image().kind()
    }

    /// The version of CHERI that it runs on.
    pub fn target(&self) -> Target {
        self.executable().image().target()
    }

    /// The executable.
    pub fn executable(&self) -> &Module {
        &self.0.modules[0]
    }

    /// The executable, and then its libraries.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.0.modules.iter()
    }

    /// The module that is loaded at `address`, and what its file calls that address.
    pub fn module_at(&self, address: u64) -> Option<(&Module, u64)> {
        self.modules().find_map(|module| Some((module, module.file_address(address)?)))
    }

    /// The symbol of this name, and the address at which it is loaded.
    pub fn symbol(&self, name: &str) -> Option<(&Symbol, u64)> {
        self.modules()
            .find_map(|module| module.image().symbols().named(name).map(|found| (found, module.locate(found.address))))
    }

    /// The names that the executable imports and the C library lacks.
    pub fn missing_imports(&self) -> &[Box<str>] {
        self.linkage().map_or(&[], |linkage| &linkage.missing)
    }

    /// The missing import that `address` stands in for.
    pub fn missing_import_at(&self, address: u64) -> Option<&str> {
        self.linkage()?.missing_at(address)
    }

    /// Whether it is a static executable from the CHERI SDK, whose `malloc` is its own and not capsweep's.
    pub fn has_own_allocator(&self) -> bool {
        self.kind() == Kind::CheriBsd && self.linkage().is_none() && self.executable().image().has_freebsd_notes()
    }

    /// How its images are bound, unless it is static.
    pub fn linkage(&self) -> Option<&Linkage> {
        self.0.linkage.as_ref()
    }
}
