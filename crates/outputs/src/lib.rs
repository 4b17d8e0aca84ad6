//! Writes a command's output files so that nothing of the user's is lost.
//!
//! A command names all its files to one [`Files`] before it starts work. An output that is an input or another output,
//! under any name, is refused then, and so is one that cannot be written. Nothing changes until an [`Output`] is
//! written, and a regular file then changes in one step. Inputs are read up to a limit, as any path may be `/dev/zero`.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let source = folder.path().join("main.c");
//! # std::fs::write(&source, "")?;
//! let mut files = capsweep_outputs::Files::default();
//! files.input(&source)?;
//! assert!(files.output(&source).is_err());
//! files.output(source.with_extension("o"))?.write("code")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod input;
mod output;
mod place;

use std::collections::HashMap;
use std::fmt;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

pub use crate::input::{read_at_most, read_text};
pub use crate::output::Output;
use crate::place::{Identity, Place, Standard};

/// Why an output is refused, or was not written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The output is a file that the command also uses for something else.
    #[error("writing {} would overwrite {other}", path.display())]
    Clash {
        /// The output, as it was named.
        path: PathBuf,
        /// What else the file is.
        other: Use,
    },
    /// The host refused.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The output, as it was named.
        path: PathBuf,
        /// The host's reason.
        source: io::Error,
    },
}

impl Error {
    fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write { path: path.into(), source }
    }
}

/// What a command does with a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Use {
    /// It reads the file under this name.
    Input(PathBuf),
    /// It writes the file under this name.
    Output(PathBuf),
    /// A standard stream is redirected to the file, or from it.
    Stream(&'static str),
}

impl fmt::Display for Use {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(path) => write!(f, "the input {}", path.display()),
            Self::Output(path) => write!(f, "the other output {}", path.display()),
            Self::Stream(name) => f.write_str(name),
        }
    }
}

/// The regular files that one command reads and writes. Those behind its standard streams count from the start.
#[derive(Debug)]
pub struct Files {
    uses: HashMap<Identity, Use>,
}

impl Default for Files {
    fn default() -> Self {
        let redirected = Standard::ALL.into_iter().filter_map(|stream| {
            let metadata = stream.duplicate().ok()?.metadata().ok().filter(Metadata::is_file)?;
            Some((Identity::of(&metadata), Use::Stream(stream.name())))
        });
        Self { uses: redirected.collect() }
    }
}

impl Files {
    /// Notes an input, before or after the outputs. One that is missing is left for its reader to report.
    pub fn input(&mut self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let Some(metadata) = fs::metadata(path).ok().filter(Metadata::is_file) else { return Ok(()) };
        let input = Use::Input(path.into());
        match self.uses.insert(Identity::of(&metadata), input.clone()) {
            Some(Use::Output(output)) => Err(Error::Clash { path: output, other: input }),
            _ => Ok(()),
        }
    }

    /// Claims an output and checks that it can be written, without changing it or leaving any file.
    pub fn output(&mut self, path: impl AsRef<Path>) -> Result<Output, Error> {
        let path = path.as_ref();
        let place = Place::find(path).map_err(Error::writing(path))?;
        if let Place::File { identity, .. } = &place {
            if let Some(other) = self.uses.get(identity) {
                return Err(Error::Clash { path: path.into(), other: other.clone() });
            }
            self.uses.insert(identity.clone(), Use::Output(path.into()));
        }
        Output::checked(path, place)
    }
}
