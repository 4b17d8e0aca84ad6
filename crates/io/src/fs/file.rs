//! Open files and folders.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use cap_std::fs::Metadata;
use parking_lot::Mutex;
use rustix::fs::OFlags;

use super::inodes::Use;
use super::{FileSystem, Follow, HeldFolder, HostFile};
use crate::{Direction, Errno, FileKind, Io, Object, Ready, Stat};

pub(crate) struct RegularFile {
    pub(super) host: Arc<HostFile>,
    pub(super) inode: u64,
    pub(super) files: FileSystem,
}

impl RegularFile {
    pub fn truncate(&self, length: u64) -> Result<(), Errno> {
        Ok(self.host.with(|file| file.set_len(length))?)
    }

    pub fn sync(&self) -> Result<(), Errno> {
        Ok(self.host.sync()?)
    }
}

impl Object for RegularFile {
    fn stat(&self) -> Result<Stat, Errno> {
        Ok(self.files.0.inodes.stat(&self.host.with(Metadata::from_file)?, Use::Looked))
    }

    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        Ok(self.host.with(|mut file| file.read(buffer))?)
    }

    fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        Ok(self.host.with(|mut file| file.write(data))?)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, Errno> {
        Ok(self.host.with(|file| file.read_at(buffer, offset))?)
    }

    fn write_at(&self, data: &[u8], offset: u64) -> Result<usize, Errno> {
        Ok(self.host.with(|file| file.write_at(data, offset))?)
    }

    fn seek(&self, to: SeekFrom) -> Result<u64, Errno> {
        Ok(self.host.with(|mut file| file.seek(to))?)
    }

    fn share_with_host(&self, _: &Io) -> Result<Option<OwnedFd>, Errno> {
        Ok(Some(self.host.with(File::try_clone)?.into()))
    }

    fn set_append(&self, append: bool) -> Result<(), Errno> {
        let flags = if append { OFlags::APPEND } else { OFlags::empty() };
        Ok(self.host.with(|file| rustix::fs::fcntl_setfl(file, flags))?)
    }

    fn poll(&self, direction: Direction) -> Option<Ready> {
        let unread = || {
            self.host.with(|mut file| Some(file.metadata().ok()?.len().saturating_sub(file.stream_position().ok()?)))
        };
        Some(Ready { amount: if direction == Direction::Read { unread().unwrap_or(0) } else { 0 }, ended: false })
    }
}

/// One name in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The name.
    pub name: OsString,
    /// The type of the file.
    pub kind: FileKind,
    /// Its [`Stat::inode`].
    pub inode: u64,
}

pub(crate) struct Directory {
    folder: HeldFolder,
    files: FileSystem,
    /// The entries as they were when the guest began to read them, and how many it has had.
    listing: Mutex<(Option<Vec<Entry>>, usize)>,
}

impl Directory {
    pub(super) fn new(path: PathBuf, files: FileSystem) -> Self {
        Self { folder: files.0.held.hold(path), files, listing: Mutex::default() }
    }

    /// The same folder of `files`, at the same place in the same listing.
    pub fn twin(&self, files: &FileSystem) -> Self {
        Self { listing: Mutex::new(self.listing.lock().clone()), ..Self::new(self.path(), files.clone()) }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path()
    }

    pub fn sync(&self) -> Result<(), Errno> {
        Ok(self.files.open_host_folder(&self.path())?.sync_all()?)
    }

    pub fn read_entries(&self, mut take: impl FnMut(&Entry, u64) -> bool) -> Result<(), Errno> {
        let (entries, position) = &mut *self.listing.lock();
        let entries = match entries {
            Some(entries) => entries,
            None => entries.insert(self.files.list(&self.path())?),
        };
        while entries.get(*position).is_some_and(|entry| take(entry, *position as u64 + 1)) {
            *position += 1;
        }
        Ok(())
    }
}

impl Object for Directory {
    fn stat(&self) -> Result<Stat, Errno> {
        self.files.stat(&self.path(), Follow::No)
    }

    fn share_with_host(&self, _: &Io) -> Result<Option<OwnedFd>, Errno> {
        Ok(self.files.open_host_folder(&self.path()).ok().map(OwnedFd::from))
    }

    fn read(&self, _buffer: &mut [u8]) -> Result<usize, Errno> {
        Err(Errno::EISDIR)
    }

    fn read_at(&self, _buffer: &mut [u8], _offset: u64) -> Result<usize, Errno> {
        Err(Errno::EISDIR)
    }

    fn seek(&self, to: SeekFrom) -> Result<u64, Errno> {
        let mut listing = self.listing.lock();
        match to {
            SeekFrom::Start(0) => *listing = (None, 0),
            SeekFrom::Start(position) => listing.1 = position as usize,
            SeekFrom::Current(0) => {}
            _ => return Err(Errno::EINVAL),
        }
        Ok(listing.1 as u64)
    }
}
