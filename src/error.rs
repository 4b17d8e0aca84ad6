//! What can go wrong on the host's side. What a guest does wrong is a [`Stop`].

use std::io;
use std::path::PathBuf;

use capsweep_alloc_shim::BadFree;
use capsweep_link::LoadError;
use capsweep_os::{CallError, SnapshotError, StartError};

use crate::{SettingsError, Stop, ThreadId};

/// Why capsweep could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// Why not.
        source: io::Error,
    },
    /// A program is not one that runs here.
    #[error("{name}: {source}")]
    Load {
        /// The program's name.
        name: String,
        /// Why not.
        source: LoadError,
    },
    /// C source cannot be compiled or linked.
    #[error(transparent)]
    Compile(#[from] crate::cc::Error),
    /// The settings make no sense.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The machine cannot be made.
    #[error(transparent)]
    Start(#[from] StartError),
    /// The program has no symbol of this name.
    #[error("the program has no symbol `{0}`")]
    NoSuchSymbol(String),
    /// The program has no code of this name.
    #[error("the program has no function `{0}`")]
    NoSuchFunction(String),
    /// The thread has ended, or never was.
    #[error("there is no thread {0}")]
    NoSuchThread(ThreadId),
    /// Guest memory cannot be reached.
    #[error(transparent)]
    Memory(#[from] capsweep_mmu::MemoryFault),
    /// A pointer does not authorise the access: it may have been revoked.
    #[error("the pointer does not authorise the access")]
    BadPointer,
    /// A pointer cannot be freed.
    #[error(transparent)]
    BadFree(#[from] BadFree),
    /// The guest's heap has no room.
    #[error("the guest is out of memory")]
    OutOfMemory,
    /// The guest's `malloc` is not capsweep's.
    #[error("the guest does not use capsweep's heap")]
    NoHeap,
    /// A guest function cannot be called.
    #[error(transparent)]
    Call(#[from] CallError),
    /// A snapshot cannot be taken here, or a machine cannot be made from one.
    #[error("cannot copy the machine: {0}")]
    Snapshot(#[from] SnapshotError),
    /// The machine stopped before it had done what was asked.
    #[error("{0}")]
    Stopped(Stop),
}
