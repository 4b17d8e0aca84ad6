//! Changing a file's permissions and times.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cap_std::fs::{Metadata, MetadataExt, Permissions, PermissionsExt};
use rustix::fs::{AtFlags, Mode, Timespec, Timestamps, UTIME_OMIT};

use super::folder::{Needs, or_dot};
use super::inodes::Use;
use super::{Directory, FileSystem, Follow, RegularFile};
use crate::{Errno, OpenFile};

/// The set-user-id and set-group-id bits.
const SET_ID: u32 = 0o6000;
/// Those, the sticky bit, and the nine for access.
const ALL_PERMISSIONS: u32 = 0o7777;
/// The file creation mask that a guest starts with.
pub(crate) const FIRST_UMASK: u32 = 0o022;

/// What to do with one of a file's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeChange {
    /// Leave it.
    Keep,
    /// Set it to the guest's present.
    Now,
    /// Set it to this long after the Unix epoch.
    To(Duration),
}

impl FileSystem {
    /// Sets the permission bits of a file or folder. Adding a set-id bit gives `EPERM`.
    pub fn set_permissions(&self, path: &Path, permissions: u32) -> Result<(), Errno> {
        let resolved = self.resolve(path, Follow::Yes)?;
        let metadata = self.existing(&resolved)?;
        let mut permissions = vetted(permissions, &metadata)?;
        if metadata.is_dir() {
            permissions = self.inside(&resolved)?.0.folder_permissions(permissions);
        }
        let (dir, inner) = self.changing(&resolved, Needs::Contents)?;
        Ok(dir.set_permissions(inner, Permissions::from_mode(permissions))?)
    }

    /// As [`set_permissions`](Self::set_permissions), for an open file.
    pub fn set_open_permissions(&self, file: &OpenFile, permissions: u32) -> Result<(), Errno> {
        if let Some(directory) = file.downcast::<Directory>() {
            return self.set_permissions(&directory.path(), permissions);
        }
        let host = changeable(file)?;
        let permissions = vetted(permissions, &Metadata::from_file(&host)?)?;
        Ok(rustix::fs::fchmod(host, Mode::from_bits_truncate(permissions as _))?)
    }

    /// The host's own mask has cut down what was just made. That stands, unless the guest has lowered its mask.
    pub(super) fn undo_host_umask(&self, resolved: &Path, permissions: u32) -> Result<(), Errno> {
        if permissions & FIRST_UMASK == 0 {
            return Ok(());
        }
        let inherited = self.metadata(resolved)?.mode() & SET_ID;
        self.set_permissions(resolved, permissions & !SET_ID | inherited)
    }

    /// Sets when a file was last read and last written.
    pub fn set_times(&self, path: &Path, follow: Follow, times: [TimeChange; 2]) -> Result<(), Errno> {
        let resolved = self.resolve(path, follow)?;
        let (dir, inner) = self.changing(&resolved, Needs::Contents)?;
        // cap-std finds the folder, and one name that is not followed cannot lead out of it.
        let parent = dir.open_dir(inner.parent().map_or(inner, or_dot))?;
        let name = inner.file_name().unwrap_or(".".as_ref());
        rustix::fs::utimensat(parent, name, &self.timestamps(times)?, AtFlags::SYMLINK_NOFOLLOW)?;
        self.note_times(&self.metadata(&resolved)?, times);
        Ok(())
    }

    /// As [`set_times`](Self::set_times), for an open file.
    pub fn set_open_times(&self, file: &OpenFile, times: [TimeChange; 2]) -> Result<(), Errno> {
        if let Some(directory) = file.downcast::<Directory>() {
            return self.set_times(&directory.path(), Follow::Yes, times);
        }
        let host = changeable(file)?;
        rustix::fs::futimens(&host, &self.timestamps(times)?)?;
        self.note_times(&Metadata::from_file(&host)?, times);
        Ok(())
    }

    fn timestamps(&self, [accessed, modified]: [TimeChange; 2]) -> Result<Timestamps, Errno> {
        let timespec = |change| match change {
            TimeChange::Keep => Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT }),
            TimeChange::Now => self.0.engine.wall_clock().try_into().map_err(|_| Errno::EINVAL),
            TimeChange::To(time) => time.try_into().map_err(|_| Errno::EINVAL),
        };
        Ok(Timestamps { last_access: timespec(accessed)?, last_modification: timespec(modified)? })
    }

    fn note_times(&self, metadata: &Metadata, [_, modified]: [TimeChange; 2]) {
        if modified != TimeChange::Keep {
            self.0.inodes.stat(metadata, Use::SetTimes);
        }
    }
}

/// A set-id file would let whoever runs it act as the user, outside the sandbox.
fn vetted(permissions: u32, file: &Metadata) -> Result<u32, Errno> {
    if permissions & SET_ID & !file.mode() == 0 { Ok(permissions & ALL_PERMISSIONS) } else { Err(Errno::EPERM) }
}

/// The host's file, unless it is an original that a scratch folder has to leave alone.
fn changeable(file: &OpenFile) -> Result<Arc<File>, Errno> {
    let host = &file.downcast::<RegularFile>().ok_or(Errno::EINVAL)?.host;
    if host.is_original() { Err(Errno::EROFS) } else { Ok(host.current()) }
}
