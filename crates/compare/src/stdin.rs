//! The standard input of a workload.

use std::fmt;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use crate::Error;

/// A pipe or a device may never end, and all of it is kept in memory.
const MOST_STREAM_BYTES: u64 = 256 << 20;

type Contents = io::Result<Arc<[u8]>>;
type Reader = Box<dyn FnOnce() -> Contents + Send>;

/// The standard input that every run of a workload gets. Clones share it.
#[derive(Clone)]
pub struct Stdin {
    name: PathBuf,
    contents: Arc<LazyLock<Contents, Reader>>,
}

impl Stdin {
    /// These bytes.
    pub fn from_bytes(bytes: impl Into<Arc<[u8]>>) -> Self {
        let bytes = bytes.into();
        Self::lazy(PathBuf::new(), || Ok(bytes))
    }

    /// All of the host process's own, which is read only if a guest asks for it.
    pub fn inherited() -> Self {
        Self::lazy("standard input".into(), || read_all(&io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    /// All of a file, which is likewise read only if a guest asks for it.
    pub(crate) fn from_file(path: PathBuf) -> Result<Self, Error> {
        let file = File::open(&path).map_err(Error::reading(&path))?;
        Ok(Self::lazy(path, move || read_all(&file)))
    }

    fn lazy(name: PathBuf, read: impl FnOnce() -> Contents + Send + 'static) -> Self {
        Self { name, contents: Arc::new(LazyLock::new(Box::new(read))) }
    }

    /// All of it, which is read at the first call.
    pub fn bytes(&self) -> Result<Arc<[u8]>, Error> {
        let copy = |error: &io::Error| Error::reading(&self.name)(io::Error::new(error.kind(), error.to_string()));
        LazyLock::force(&self.contents).as_ref().cloned().map_err(copy)
    }
}

fn read_all(file: &File) -> Contents {
    let limit = if file.metadata()?.is_file() { u64::MAX } else { MOST_STREAM_BYTES };
    let mut bytes = Vec::new();
    capsweep_outputs::read_at_most(file, limit, &mut bytes)?;
    Ok(bytes.into())
}

impl fmt::Debug for Stdin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stdin")
    }
}
