//! Reads RV64 ELF programs and shared libraries, their symbols and their debug information.
//!
//! [`Image::parse`] checks a file once, so that a loader can trust what it is given: segments lie inside the file and
//! do not overlap, and the entry point is in one that is executable. Clones share the bytes. Debug information is
//! read on first use, and whatever is damaged in it is left out rather than refused.
//!
//! Addresses are those of the file. A loader that moves an image adds its own bias.

mod dynamic;
mod error;
mod exports;
mod identify;
mod image;
mod inlined;
pub mod launcher;
mod lines;
mod segments;
mod source;
mod symbols;
mod unwind;

pub use dynamic::{CapReloc, CapRelocKind, Dynamic, Relocation, RelocationKind};
pub use error::{ElfError, Foreign};
pub use exports::{Export, Exports};
pub use identify::{HEADER_SIZE, Kind, check_start};
pub use image::{Image, ProgramHeaders};
pub use lines::{SourceFrame, SourceLine};
pub use segments::{Segment, Tls};
pub use symbols::{Symbol, SymbolKind, Symbols};
pub use unwind::FrameState;
