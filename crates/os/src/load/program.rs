//! A program that is ready to be started any number of times.

use std::sync::Arc;

use capsweep_cap::Target;
use capsweep_elf::{Image, Kind, Symbol};

use super::linker::Linkage;
use super::{LoadError, Module};
use crate::Signal;

/// An executable with its place in memory and, if it is dynamically linked, its imports bound. Clones share it.
#[derive(Clone, Debug)]
pub struct Program(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    executable: Module,
    linkage: Option<Linkage>,
}

impl Program {
    /// Prepares an executable. It needs the C `library` only if its [`Image::dynamic`] is something.
    pub fn new(executable: Image, library: Option<Image>) -> Result<Self, LoadError> {
        let executable = Module::place(executable)?;
        let linkage = executable.image().dynamic().map(|dynamic| Linkage::new(&executable, dynamic, library));
        Ok(Self(Arc::new(Parts { linkage: linkage.transpose()?, executable })))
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
        &self.0.executable
    }

    /// The executable, and then the C library if that is separate.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        [self.executable()].into_iter().chain(self.linkage().map(|linkage| &linkage.library))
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
    pub(crate) fn missing_import_at(&self, address: u64) -> Option<&str> {
        self.linkage()?.missing_at(address)
    }

    /// Whether it is a static executable from the CHERI SDK, whose `malloc` is its own and not capsweep's.
    pub fn has_own_allocator(&self) -> bool {
        self.kind() == Kind::CheriBsd && self.linkage().is_none() && self.executable().image().has_freebsd_notes()
    }

    /// What the program calls `signal`.
    pub fn signal_number(&self, signal: Signal) -> u32 {
        signal.linux().filter(|_| self.kind() == Kind::Linux).unwrap_or(signal.number())
    }

    pub(crate) fn has_signal(&self, signal: Signal) -> bool {
        self.kind() != Kind::Linux || signal.linux().is_some()
    }

    pub(super) fn linkage(&self) -> Option<&Linkage> {
        self.0.linkage.as_ref()
    }
}
