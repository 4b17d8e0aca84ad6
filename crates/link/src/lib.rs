//! Places images in the address space, and binds their symbols. It touches no memory.

mod addresses;
mod error;
mod linker;
mod module;
mod program;

pub use self::addresses::{LOW_MEMORY, capability, code_capability, is_low, pages_of};
pub use self::error::LoadError;
pub use self::linker::{Linkage, constant, own_capabilities};
pub use self::module::Module;
pub use self::program::{Library, Program};
