//! Executables that run directly.

use super::arguments::{Arguments, Input, Stage};
use crate::link::Product;

/// CMake learns the system's binary format from the first bytes of the program that it builds from this file, and never
/// runs it. Unless that is ELF, it cannot build shared libraries with Ninja.
const CMAKE_IDENTIFICATION: &str = "CMakeCCompilerId.c";

/// Puts the header that `--launcher` asks for before the executable, if one is among the `products`.
pub fn prepend(arguments: &Arguments, products: &mut [Vec<u8>]) {
    let is_identification =
        matches!(&arguments.inputs[..], [Input::Source(path, _), ..] if path.ends_with(CMAKE_IDENTIFICATION));
    if let (Some(command), Stage::Link, [executable]) = (&arguments.launcher, arguments.stage, products)
        && arguments.link.settings.product != Product::Library
        && !is_identification
    {
        executable.splice(..0, capsweep_elf::launcher::header(command));
    }
}
