//! Source positions, and the messages that point at them.

mod excerpt;
mod warning;

use serde::{Deserialize, Serialize};

pub use self::excerpt::{Excerpts, Origin};
pub use self::warning::{Severities, Warning};

/// A line of a source file. `file` indexes the translation unit's list of file names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loc {
    pub file: u32,
    pub line: u32,
    /// The token's place in the preprocessed text, from which a message works out its column.
    #[serde(skip)]
    pub offset: u32,
    /// For an instruction, the index of its scope in its function's [`Debug`](crate::ir::Debug).
    #[serde(skip)]
    pub scope: u32,
    /// For an instruction, the index of the state of the variables just before it.
    #[serde(skip)]
    pub state: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warning,
    Error,
    /// An error after which the rest of the file is not read.
    Fatal,
    /// An error that only follows from an earlier one, and is not shown.
    Consequence,
}

/// An error or warning whose file name has not been looked up yet.
#[derive(Debug)]
pub struct Diagnostic {
    pub loc: Loc,
    pub severity: Severity,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Box<Diagnostic>>;

impl Loc {
    #[cold]
    pub fn error(self, message: impl Into<String>) -> Box<Diagnostic> {
        self.diagnose(Severity::Error, message)
    }

    #[cold]
    pub fn diagnose(self, severity: Severity, message: impl Into<String>) -> Box<Diagnostic> {
        Box::new(Diagnostic { loc: self, severity, message: message.into() })
    }

    pub fn is_on_the_line_of(self, other: Loc) -> bool {
        (self.file, self.line) == (other.file, other.line)
    }
}

/// Returns an error at a position, with a formatted message.
macro_rules! bail {
    ($loc:expr, $($message:tt)+) => {
        return Err($loc.error(format!($($message)+)))
    };
}
pub(crate) use bail;
