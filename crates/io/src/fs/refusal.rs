//! Telling the user, once, what the guest was not allowed to reach.

use std::fmt;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

/// Something that the guest asked for and that the user could grant. It displays as a one-line hint.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// A path outside the granted folders.
    Path(PathBuf),
    /// An Internet socket.
    Network,
    /// One of the host's programs.
    HostProgram(PathBuf),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // The guest chose the path, so its control characters are escaped.
            Self::Path(path) => {
                let folder = if path.is_dir() { path } else { path.parent().unwrap_or(Path::new("/")) };
                write!(f, "{path:?} is outside the granted folders; to let the program reach it, add --dir {folder:?}")
            }
            Self::HostProgram(path) => {
                write!(f, "{path:?} is a host program; to let the program start it, unconfined, add --host-programs")
            }
            Self::Network => f.write_str("the program was refused a socket; to let it use loopback sockets, add --net"),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Refusals {
    log: Mutex<Log>,
    is_quiet: bool,
}

#[derive(Clone, Debug, Default)]
struct Log {
    /// The first of each kind.
    noted: Vec<Refusal>,
    taken: usize,
}

impl Refusals {
    pub fn new(is_quiet: bool) -> Self {
        Self { log: Mutex::default(), is_quiet }
    }

    /// Notes `refusal` if it is the first of its kind, and `would_help` says that a grant would have changed anything.
    pub fn note(&self, refusal: Refusal, would_help: impl FnOnce() -> bool) {
        let mut log = self.log.lock();
        let is_first = log.noted.iter().all(|noted| discriminant(noted) != discriminant(&refusal));
        if is_first && !self.is_quiet && would_help() {
            log.noted.push(refusal);
        }
    }

    /// Does not repeat what `original` has noted.
    pub fn take_over(&self, original: &Self) {
        *self.log.lock() = original.log.lock().clone();
    }

    pub fn take(&self) -> Option<Refusal> {
        let mut log = self.log.lock();
        let next = log.noted.get(log.taken)?.clone();
        log.taken += 1;
        Some(next)
    }
}
