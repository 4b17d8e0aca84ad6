//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

/// Why a program could not be compiled or linked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The source is not valid C, or uses something that is not supported. The first fields describe its first error.
    #[error("{report}")]
    #[non_exhaustive]
    Source {
        /// The file, as it was named to the compiler or in an `#include`.
        file: String,
        /// The line, counted from one.
        line: u32,
        /// The column in bytes, counted from one.
        column: u32,
        /// What is wrong there.
        message: String,
        /// Every error and warning, each with its line of source.
        report: String,
    },
    /// The preprocessor refused the source. These are its words.
    #[error("{0}")]
    Preprocessor(String),
    /// The system's C compiler, which does the preprocessing, could not be started.
    #[error("cannot run `{program}` to preprocess C: {cause}; install a C compiler, or name one in CAPSWEEP_CPP")]
    NoPreprocessor {
        /// The command that was tried.
        program: String,
        /// Why it failed.
        cause: io::Error,
    },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// An output would overwrite another of the command's files, or could not be written.
    #[error(transparent)]
    Output(#[from] capsweep_outputs::Error),
    /// An input of the linker is not one of this compiler's objects.
    #[error("cannot link {name}: {reason}")]
    BadObject {
        /// The file.
        name: String,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// Symbols are used but not defined. There is a line for each.
    #[error("{0}")]
    Undefined(String),
    /// The objects cannot be made into one program.
    #[error("cannot link: {0}")]
    Link(String),
    /// The command line is wrong.
    #[error("{0}")]
    Usage(String),
    /// The host refused to start a thread.
    #[error("the compiler cannot start a thread: {0}")]
    NoThread(std::io::Error),
    /// The compiler has a bug.
    #[error("{0}: internal compiler error")]
    Internal(String),
}

impl Error {
    /// Whether the message starts with a position in the source, as a compiler's does.
    pub fn is_located(&self) -> bool {
        matches!(self, Error::Source { .. } | Error::Preprocessor(_) | Error::Undefined(_))
    }

    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::File { path: path.to_owned(), cause }
    }
}
