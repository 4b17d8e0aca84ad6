//! The static linker. It keeps only what the entry point can reach.

mod dwarf;
mod elf;
mod groups;
mod image;
mod resolve;

use crate::object::Object;
use crate::{Error, LinkOptions};

/// What to link.
pub struct Inputs<'a> {
    pub objects: &'a [Object],
    /// Members of archives, which count only if they define something that is needed.
    pub members: &'a [Object],
    /// The C library, whose definitions give way to all others.
    pub library: &'a [Object],
}

/// Links an executable. With `exports_all`, every global symbol is kept and `main` may be missing.
pub fn link(inputs: &Inputs, options: &LinkOptions, exports_all: bool) -> Result<Vec<u8>, Error> {
    let program = resolve::Program::resolve(inputs, options, exports_all)?;
    let image = image::Image::build(&program, options.base)?;
    elf::write(&program, &image)
}

/// A name as ELF and DWARF can hold it: up to its first zero byte.
fn c_string(name: &str) -> &[u8] {
    name.split('\0').next().unwrap_or_default().as_bytes()
}
