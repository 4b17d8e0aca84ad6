//! What the embedder lets a guest reach.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{AccessLog, Errno, Object, Stat};

/// What a machine may reach. The default is nothing but a private temporary folder.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IoConfig {
    /// The host folders that the guest may read and write. It knows them by their host paths.
    pub folders: Vec<PathBuf>,
    /// Where the guest starts. The default is the first of `folders`, or else the temporary folder.
    pub working_directory: Option<PathBuf>,
    /// Whether changes to `folders` go to a private copy, which is dropped with the machine, as `/tmp` then is.
    pub scratch: bool,
    /// Where to note what the guest looks at in `folders`.
    pub access_log: Option<AccessLog>,
    /// Whether the guest may use loopback sockets.
    pub network: bool,
    /// Whether the guest may start the host's programs, which no grant confines. With `scratch` it may not.
    pub host_programs: bool,
    /// Whether to leave out the warnings that say how to grant what the guest was refused.
    pub quiet: bool,
    /// Standard input.
    pub stdin: Input,
    /// Standard output.
    pub stdout: Output,
    /// Standard error.
    pub stderr: Output,
}

/// Where a guest's standard input comes from.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Input {
    /// It is at its end at once.
    #[default]
    Empty,
    /// The host process's own.
    Inherit,
    /// These bytes.
    Bytes(Arc<[u8]>),
    /// The bytes that a function gives. It is called when the guest first uses its input, if ever.
    Deferred(Arc<dyn Fn() -> Arc<[u8]> + Send + Sync>),
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "Empty",
            Self::Inherit => "Inherit",
            Self::Bytes(_) => "Bytes",
            Self::Deferred(_) => "Deferred",
        })
    }
}

/// Where a guest's standard output or standard error goes.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Output {
    /// Nowhere.
    #[default]
    Discard,
    /// To the host process's own.
    Inherit,
    /// Into memory.
    Capture(Captured),
    /// To a writer, whose errors reach the guest.
    Writer(Arc<std::sync::Mutex<dyn Write + Send>>),
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Discard => "Discard",
            Self::Inherit => "Inherit",
            Self::Capture(_) => "Capture",
            Self::Writer(_) => "Writer",
        })
    }
}

/// A buffer that collects a guest's output. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Captured(Arc<Mutex<Vec<u8>>>);

impl Captured {
    /// Past this many bytes the guest finds the disk full, so that it cannot exhaust the host's memory.
    pub const LIMIT: usize = 1 << 30;

    /// A copy of what has been written.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.lock().clone()
    }

    /// Another buffer with the same bytes.
    pub(crate) fn twin(&self) -> Self {
        Self(Arc::new(Mutex::new(self.bytes())))
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Removes and returns what has been written.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock())
    }
}

impl Object for Captured {
    fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        let mut bytes = self.0.lock();
        if bytes.len() + data.len() > Self::LIMIT {
            return Err(Errno::ENOSPC);
        }
        bytes.extend_from_slice(data);
        Ok(data.len())
    }

    fn stat(&self) -> Result<Stat, Errno> {
        Ok(Stat::anonymous(crate::FileKind::Pipe))
    }
}
