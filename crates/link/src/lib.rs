//! Finds a program's libraries, places them, and binds their symbols, in the place of CheriBSD's `rtld`.
//!
//! It reaches files and memory only through a [`Host`].

mod addresses;
mod error;
mod host;
mod map;
mod module;
mod pointers;
mod program;

pub use self::addresses::{LOW_MEMORY, capability, code_capability, is_low, pages_of};
pub use self::error::LoadError;
pub use self::host::Host;
pub use self::map::{Found, LinkMap, Loaded, ModuleId, OpenMode, Scope, ThreadArea};
pub use self::module::Module;
pub use self::pointers::{constant, own_capabilities, pointer_to};
pub use self::program::Program;
