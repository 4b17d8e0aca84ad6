//! What `dup` and `fork` share: an object, and the way in which it was opened.

use std::any::Any;
use std::fmt;
use std::io::SeekFrom;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, OnceLock};

use capsweep_engine::Engine;

use crate::device::Device;
use crate::fs::{Backing, Directory, RegularFile};
use crate::{Direction, Entry, Errno, Object, Ready, Socket, Stat, Watch};

bitflags::bitflags! {
    /// How to open a file.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct OpenFlags: u16 {
        /// For reading.
        const READ = 1;
        /// For writing.
        const WRITE = 1 << 1;
        /// Writes go to the end.
        const APPEND = 1 << 2;
        /// The guest wants `EAGAIN` in the place of a wait.
        const NONBLOCK = 1 << 3;
        /// Create it if it is missing.
        const CREATE = 1 << 4;
        /// With `CREATE`: fail if it exists.
        const EXCLUSIVE = 1 << 5;
        /// Empty it.
        const TRUNCATE = 1 << 6;
        /// Fail unless it is a folder.
        const DIRECTORY = 1 << 7;
        /// Fail if it is a symbolic link.
        const NO_FOLLOW = 1 << 8;
        /// The guest wants `EPIPE` without a signal.
        const NO_SIGPIPE = 1 << 9;
        /// A write returns once it is on the disk.
        const SYNC = 1 << 10;
        /// For reading and writing.
        const READ_WRITE = Self::READ.bits() | Self::WRITE.bits();
    }
}

/// An open file description.
pub struct OpenFile {
    object: Box<dyn Object>,
    flags: AtomicU16,
    pub(crate) backing: OnceLock<Backing>,
}

impl OpenFile {
    /// Opens `object` for the access that `flags` name.
    pub fn new(object: impl Object, flags: OpenFlags) -> Arc<Self> {
        let lasting = OpenFlags::READ_WRITE | OpenFlags::APPEND | OpenFlags::NONBLOCK | OpenFlags::SYNC;
        Arc::new(Self {
            object: Box::new(object),
            flags: AtomicU16::new((flags & lasting).bits()),
            backing: OnceLock::new(),
        })
    }

    /// The access mode, `APPEND`, `NONBLOCK`, `SYNC` and `NO_SIGPIPE`.
    pub fn flags(&self) -> OpenFlags {
        OpenFlags::from_bits_retain(self.flags.load(Ordering::Relaxed))
    }

    /// Whether the guest wants `EAGAIN` in the place of a wait.
    pub fn is_nonblocking(&self) -> bool {
        self.flags().contains(OpenFlags::NONBLOCK)
    }

    /// Sets or clears `NONBLOCK`.
    pub fn set_nonblocking(&self, on: bool) {
        self.set_flag(OpenFlags::NONBLOCK, on);
    }

    /// Sets or clears `NO_SIGPIPE`.
    pub fn set_no_sigpipe(&self, on: bool) {
        self.set_flag(OpenFlags::NO_SIGPIPE, on);
    }

    /// Sets or clears `APPEND`.
    pub fn set_append(&self, on: bool) -> Result<(), Errno> {
        self.object.set_append(on)?;
        self.set_flag(OpenFlags::APPEND, on);
        Ok(())
    }

    fn set_flag(&self, flag: OpenFlags, on: bool) {
        if on {
            self.flags.fetch_or(flag.bits(), Ordering::Relaxed);
        } else {
            self.flags.fetch_and(!flag.bits(), Ordering::Relaxed);
        }
    }

    /// The object, if the file was opened for `direction`.
    pub fn object_for(&self, direction: Direction) -> Result<&dyn Object, Errno> {
        let needed = match direction {
            Direction::Read => OpenFlags::READ,
            Direction::Write => OpenFlags::WRITE,
        };
        if self.flags().contains(needed) { Ok(self.object()) } else { Err(Errno::EBADF) }
    }

    /// The object, whatever the access mode.
    pub fn object(&self) -> &dyn Object {
        &*self.object
    }

    /// The object, if it is a `T`.
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        (self.object() as &dyn Any).downcast_ref()
    }

    /// Whether it is `/dev/zero`, which maps as anonymous memory.
    pub fn is_zeros(&self) -> bool {
        matches!(self.downcast(), Some(Device::Zero))
    }

    /// The socket, or `ENOTSOCK`.
    pub fn socket(&self) -> Result<&dyn Socket, Errno> {
        self.object.as_socket().ok_or(Errno::ENOTSOCK)
    }

    /// Reads at the current position. Zero means the end.
    pub fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        self.object_for(Direction::Read)?.read(buffer)
    }

    /// Writes as much as fits at the current position.
    pub fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        self.object_for(Direction::Write)?.write(data)
    }

    /// Reads at `offset`. A regular file fills the buffer unless it ends first.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, Errno> {
        self.object_for(Direction::Read)?.read_at(buffer, offset)
    }

    /// Writes at `offset`.
    pub fn write_at(&self, data: &[u8], offset: u64) -> Result<usize, Errno> {
        self.object_for(Direction::Write)?.write_at(data, offset)
    }

    /// Moves the position and returns it.
    pub fn seek(&self, to: SeekFrom) -> Result<u64, Errno> {
        self.object.seek(to)
    }

    /// Its status.
    pub fn stat(&self) -> Result<Stat, Errno> {
        self.object.stat()
    }

    /// Whether an operation would return at once.
    pub fn poll(&self, direction: Direction) -> Option<Ready> {
        self.object.poll(direction)
    }

    /// Waits until an operation may return at once. Another thread can still get there first.
    pub async fn ready(&self, direction: Direction, engine: &Engine) {
        let mut watch = Watch::default();
        self.object.subscribe(direction, &mut watch);
        if self.poll(direction).is_none() {
            watch.wait(engine).await;
        }
    }

    /// Cuts or extends a regular file.
    pub fn truncate(&self, length: u64) -> Result<(), Errno> {
        self.object_for(Direction::Write).map_err(|_| Errno::EINVAL)?;
        self.downcast::<RegularFile>().ok_or(Errno::EINVAL)?.truncate(length)
    }

    /// Waits for the host to put a regular file or a folder on disk.
    pub fn sync(&self) -> Result<(), Errno> {
        match (self.downcast::<RegularFile>(), self.downcast::<Directory>()) {
            (Some(file), _) => file.sync(),
            (_, Some(directory)) => directory.sync(),
            _ => Ok(rustix::fs::fsync(self.object.host_descriptor().ok_or(Errno::EINVAL)?)?),
        }
    }

    /// Offers a folder's entries to `take`, with the position after each, until it declines one or none is left.
    pub fn read_entries(&self, take: impl FnMut(&Entry, u64) -> bool) -> Result<(), Errno> {
        self.downcast::<Directory>().ok_or(Errno::ENOTDIR)?.read_entries(take)
    }
}

impl fmt::Debug for OpenFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenFile").field("flags", &self.flags()).finish_non_exhaustive()
    }
}
