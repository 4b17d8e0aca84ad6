//! What linking needs from the process that it is done for.

use std::path::{Path, PathBuf};

use capsweep_cap::Capability;
use capsweep_elf::Image;

use crate::error::LoadError;
use crate::module::Module;

/// A process's files and memory.
pub trait Host {
    /// The absolute path, without symbolic links, of a file that the process can see.
    fn locate(&self, path: &Path) -> Option<PathBuf>;

    /// Reads the shared library at such a path.
    fn read(&self, path: &Path) -> Result<Image, LoadError>;

    /// Maps an image, at `hint` or above if there is room.
    fn map(&mut self, image: Image, hint: u64) -> Result<Module, LoadError>;

    /// Stores a capability, whatever the page's protection.
    fn write_capability(&mut self, address: u64, value: Capability) -> Result<(), LoadError>;

    /// Stores an integer likewise.
    fn write_word(&mut self, address: u64, value: u64) -> Result<(), LoadError>;
}
