//! A program that is ready to be started any number of times.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use capsweep_cap::{Capability, Target};
use capsweep_elf::{Image, Kind, Symbol};

use crate::addresses::code_capability;
use crate::error::LoadError;
use crate::module::Module;
use crate::pointers::pointer_to;

/// Where the C library goes, unless the executable reaches further.
const C_LIBRARY_BASE: u64 = 0x2000_0000;
/// Where the C library takes over from the loader.
const C_LIBRARY_ENTRY: &str = "__rtld_start";

/// An executable with its place in memory and, if it is dynamically linked, the C library. Clones share them.
///
/// Its other libraries are found when a process starts, since they depend on the process's files and environment.
#[derive(Clone, Debug)]
pub struct Program {
    executable: Module,
    c_library: Option<Module>,
    first_instruction: Capability,
    path: Option<Arc<Path>>,
}

impl Program {
    /// Prepares an executable. It needs the C library only if its [`Image::dynamic`] is something.
    pub fn new(executable: Image, c_library: Option<Image>) -> Result<Self, LoadError> {
        let executable = Module::place(executable, 0)?;
        if executable.image().dynamic().is_none() {
            return Ok(Self { first_instruction: entry_of(&executable), executable, c_library: None, path: None });
        }
        let lowest = executable.reservation().end.max(C_LIBRARY_BASE);
        let library = Module::place(c_library.ok_or(LoadError::NoLibrary)?, lowest)?;
        let start = library.image().symbols().named(C_LIBRARY_ENTRY).ok_or(LoadError::NoLibrary)?;
        let first_instruction = pointer_to(&library, start, 0).unsealed();
        Ok(Self { executable, c_library: Some(library), first_instruction, path: None })
    }

    /// The same program, as the file at this absolute path. Its folder is what `$ORIGIN` stands for.
    #[must_use]
    pub fn at(self, path: PathBuf) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// Its file, if it has one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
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
        &self.executable
    }

    /// The C library, unless the executable is static.
    pub fn c_library(&self) -> Option<&Module> {
        self.c_library.as_ref()
    }

    /// The executable, and then the C library.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        std::iter::once(&self.executable).chain(&self.c_library)
    }

    /// The executable's entry point, as pure-capability code runs it.
    pub fn entry(&self) -> Capability {
        entry_of(&self.executable)
    }

    /// Where the first thread starts: in the C library if there is one, and else at the entry point.
    pub fn first_instruction(&self) -> Capability {
        self.first_instruction
    }

    /// The symbol of this name, and the address at which it is loaded.
    pub fn symbol(&self, name: &str) -> Option<(&Symbol, u64)> {
        self.modules().find_map(|module| module.symbol(name))
    }

    /// Whether it is a static executable from the CHERI SDK, whose `malloc` is its own and not capsweep's.
    pub fn has_own_allocator(&self) -> bool {
        self.kind() == Kind::CheriBsd && self.c_library.is_none() && self.executable.image().has_freebsd_notes()
    }
}

fn entry_of(executable: &Module) -> Capability {
    let image = executable.image();
    code_capability(image.target(), &executable.reservation()).with_address(executable.locate(image.entry()))
}
