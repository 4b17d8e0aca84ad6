//! The things that a descriptor can refer to.

use std::any::Any;
use std::io::SeekFrom;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use crate::{Errno, Io, Socket, Watch};

/// One of the two ways in which data can move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    /// Towards the guest.
    Read,
    /// Away from the guest.
    Write,
}

/// Why an operation would not have to wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ready {
    /// The bytes that can be read, the room for writing, or the connections that wait.
    pub amount: u64,
    /// Whether the other end has gone.
    pub ended: bool,
}

/// The type of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// An ordinary file.
    Regular,
    /// A folder.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A pipe, named or not.
    Pipe,
    /// A socket.
    Socket,
    /// A terminal or another device.
    Device,
}

impl FileKind {
    /// The `DT_*` number, on which FreeBSD and Linux agree. Shifted left by 12 it is the `S_IF*` number.
    pub const fn number(self) -> u8 {
        match self {
            Self::Pipe => 1,
            Self::Device => 2,
            Self::Directory => 4,
            Self::Regular => 8,
            Self::Symlink => 10,
            Self::Socket => 12,
        }
    }
}

/// What `stat` tells of a file. Times count from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stat {
    /// Its type.
    pub kind: FileKind,
    /// Its permission bits.
    pub permissions: u32,
    /// A number that no other file of this machine has, or 0 for what is not in a folder.
    pub inode: u64,
    /// How many names it has.
    pub links: u64,
    /// Its length in bytes.
    pub size: u64,
    /// When it was last read.
    pub accessed: Duration,
    /// When it was last written.
    pub modified: Duration,
}

impl Stat {
    /// The status of something that is in no folder.
    pub const fn anonymous(kind: FileKind) -> Self {
        let never = Duration::ZERO;
        Self { kind, permissions: 0o666, inode: 0, links: 1, size: 0, accessed: never, modified: never }
    }

    /// `st_mode`: the type and the permission bits.
    pub const fn mode(&self) -> u32 {
        (self.kind.number() as u32) << 12 | self.permissions
    }
}

/// A file, pipe, socket, device or queue. No method waits: one that would fails with [`Errno::EAGAIN`].
///
/// [`Errno::EINTR`] is not for the guest: it means that the caller should try again at once.
pub trait Object: Any + Send + Sync {
    /// Its status.
    fn stat(&self) -> Result<Stat, Errno>;

    /// Reads at the current position. Zero means the end.
    fn read(&self, _buffer: &mut [u8]) -> Result<usize, Errno> {
        Err(Errno::ENOTSUP)
    }

    /// Reads without consuming, if that can be done.
    fn look_ahead(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        match self.as_socket() {
            Some(socket) => socket.peek(buffer),
            None => self.read_at(buffer, self.seek(SeekFrom::Current(0))?),
        }
    }

    /// Writes as much as fits at the current position.
    fn write(&self, _data: &[u8]) -> Result<usize, Errno> {
        Err(Errno::ENOTSUP)
    }

    /// Reads at `offset`, leaving the position alone.
    fn read_at(&self, _buffer: &mut [u8], _offset: u64) -> Result<usize, Errno> {
        Err(Errno::ESPIPE)
    }

    /// Writes at `offset`, leaving the position alone.
    fn write_at(&self, _data: &[u8], _offset: u64) -> Result<usize, Errno> {
        Err(Errno::ESPIPE)
    }

    /// Moves the position and returns it.
    fn seek(&self, _to: SeekFrom) -> Result<u64, Errno> {
        Err(Errno::ESPIPE)
    }

    /// Makes every later write go to the end, or stops doing so.
    fn set_append(&self, _append: bool) -> Result<(), Errno> {
        Ok(())
    }

    /// Whether an operation would return at once.
    fn poll(&self, _direction: Direction) -> Option<Ready> {
        Some(Ready::default())
    }

    /// Makes `watch` end when the answer of [`poll`](Self::poll) may have changed.
    fn subscribe(&self, _direction: Direction, _watch: &mut Watch) {}

    /// A count that goes up whenever a subscriber would be woken, for edge-triggered events.
    fn changes(&self, _direction: Direction) -> u64 {
        0
    }

    /// The modes of the terminal, if this is one.
    fn terminal_modes(&self) -> Option<crate::TerminalModes> {
        None
    }

    /// The rows and columns of the terminal, if this is one.
    fn terminal_size(&self) -> Option<(u16, u16)> {
        None
    }

    /// The host's descriptor, if this is an inherited stream or a named pipe.
    fn host_descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// A descriptor through which a host program shares it, if there can be one.
    fn share_with_host(&self, _io: &Io) -> Result<Option<OwnedFd>, Errno> {
        Ok(self.host_descriptor().map(|fd| fd.try_clone_to_owned()).transpose()?)
    }

    /// The socket, if this is one.
    fn as_socket(&self) -> Option<&dyn Socket> {
        None
    }
}
