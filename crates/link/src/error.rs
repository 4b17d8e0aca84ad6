//! Why a well-formed program cannot be started, or a library loaded.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use capsweep_cap::Target;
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
    /// A shared library is nowhere to be found.
    #[error("{} needs {}, {}", needed_by.escape_debug(), name.escape_debug(), Searched(searched))]
    MissingLibrary {
        /// The library.
        name: String,
        /// The image that wants it.
        needed_by: String,
        /// The folders that it was looked for in, unless its name is a path.
        searched: Option<Vec<PathBuf>>,
    },
    /// A shared library cannot be loaded.
    #[error("{}: {cause}", path.to_string_lossy().escape_debug())]
    Library {
        /// Its file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<LoadError>,
    },
    /// A library's file cannot be read, for this reason.
    #[error("{0}")]
    Unreadable(String),
    /// A library is for another version of CHERI than the program, which is for the second.
    #[error("built for {0}, and the program for {1}")]
    WrongTarget(Target, Target),
    /// No image defines a symbol that cannot wait.
    #[error("undefined symbol {}", .0.escape_debug())]
    Undefined(String),
    /// A symbol is thread-local for its user but not for its owner, or the other way round.
    #[error("{} is thread-local in some images but not in all", .0.escape_debug())]
    ThreadLocalMismatch(String),
    /// Thread-local variables do not fit in what each thread has for them.
    #[error("there is no room for thread-local variables of {size} bytes, aligned to {alignment}")]
    ThreadLocalRoom {
        /// Their size.
        size: u64,
        /// Their alignment.
        alignment: u64,
    },
    /// `dlsym` or `dlclose` was given what `dlopen` has not given, or has been given back.
    #[error("the handle is not that of an open library")]
    BadHandle,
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

impl LoadError {
    /// Says which library the error is about.
    pub fn in_library(self, path: &Path) -> Self {
        Self::Library { path: path.into(), cause: Box::new(self) }
    }
}

struct Searched<'a>(&'a Option<Vec<PathBuf>>);

impl fmt::Display for Searched<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_deref() {
            None => f.write_str("which does not exist"),
            Some([]) => f.write_str("but neither a run path nor LD_LIBRARY_PATH says where to look"),
            Some(folders) => write!(f, "which is in none of {folders:?}"),
        }
    }
}

impl From<MemoryFault> for LoadError {
    fn from(fault: MemoryFault) -> Self {
        match fault.kind {
            FaultKind::OutOfMemory => Self::OutOfMemory,
            _ => ElfError::Inconsistent(format!("relocating it needs a {fault}")).into(),
        }
    }
}
