//! Why a well-formed program cannot be started.

use std::ops::Range;

use capsweep_elf::ElfError;
use capsweep_mmu::{FaultKind, MemoryFault};

/// Why a program cannot be started. Each message is one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The file is not one that runs here.
    #[error(transparent)]
    Elf(#[from] ElfError),
    /// The program wants addresses that are taken, or beyond those that programs get.
    #[error("the program wants the addresses {:#x}..{:#x}, which are not available", .0.start, .0.end)]
    Address(Range<u64>),
    /// The program names shared libraries that were not supplied.
    #[error("the program needs {}, and the only shared library here is the C library", .0.join(", "))]
    MissingLibraries(Vec<String>),
    /// The program is dynamically linked, and no usable C library was supplied.
    #[error("the program is dynamically linked, and there is no C library to bind it to")]
    NoLibrary,
    /// The program brings its own allocator, which cannot do what a setting asks.
    #[error("{0} cannot apply to a static CheriBSD executable, which brings its own allocator")]
    OwnAllocator(String),
    /// The program does not fit in the memory limit.
    #[error("the program does not fit in the memory limit")]
    OutOfMemory,
    /// The arguments and the environment are too large.
    #[error("the arguments and the environment are too long")]
    ArgumentsTooLong,
    /// An argument or a variable cannot be a C string.
    #[error("an argument or environment variable contains a NUL byte")]
    NulInArgument,
}

impl From<MemoryFault> for LoadError {
    fn from(fault: MemoryFault) -> Self {
        match fault.kind {
            FaultKind::OutOfMemory => Self::OutOfMemory,
            _ => ElfError::Inconsistent(format!("relocating it needs a {fault}")).into(),
        }
    }
}
