//! The static linker. It keeps only what the entry point can reach.

mod dwarf;
mod elf;
mod groups;
mod image;
mod resolve;

use crate::object::Object;
use crate::{Error, LinkOptions, Target};

/// What to link.
pub struct Inputs<'a> {
    pub target: Target,
    pub objects: &'a [Object],
    /// Members of archives, which count only if they define something that is needed.
    pub members: &'a [Object],
    /// The C library, whose definitions give way to all others.
    pub library: &'a [Object],
}

/// The target of all these objects, which must be `wanted` if that is given.
pub fn common_target<'a>(
    mut objects: impl Iterator<Item = &'a Object>,
    wanted: Option<Target>,
) -> Result<Target, Error> {
    let target = wanted.or_else(|| objects.next().map(|first| first.target)).unwrap_or_default();
    let Some(other) = objects.find(|object| object.target != target) else { return Ok(target) };
    let name = other.files.first().map_or("an object", String::as_str);
    Err(Error::Link(format!("{name} was compiled for {}, but the program is for {target}", other.target)))
}

/// Links an executable. With `exports_all`, every global symbol is kept and `main` may be missing.
pub fn link(inputs: &Inputs, options: &LinkOptions, exports_all: bool) -> Result<Vec<u8>, Error> {
    let program = resolve::Program::resolve(inputs, options, exports_all)?;
    let image = image::Image::build(&program, options.base)?;
    elf::write(&program, &image, inputs.target)
}

/// A name as ELF and DWARF can hold it: up to its first zero byte.
fn c_string(name: &str) -> &[u8] {
    name.split('\0').next().unwrap_or_default().as_bytes()
}
