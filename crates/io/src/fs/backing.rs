//! What locks and mappings need of an open file: its identity, and a host file to stand on.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use cap_std::fs::Metadata;

use super::inodes::Use;
use super::{Directory, FileSystem, HostFile, LockOwner, RegularFile};
use crate::{Errno, FileKind, OpenFile};

/// How much of an input in memory is copied to a file at a time.
const SPILL_STEP: usize = 64 << 10;

/// The host's side of an open file. It is made when the file is first locked or mapped, and its locks go with it.
#[derive(Debug)]
pub struct Backing {
    /// Its [`Stat::inode`](crate::Stat::inode).
    pub inode: u64,
    /// The host's file.
    pub host: Arc<HostFile>,
    /// In whose name the open file itself holds locks, however many descriptors and processes share it.
    pub lock_owner: LockOwner,
    files: FileSystem,
}

impl Drop for Backing {
    fn drop(&mut self) {
        self.files.0.locks.release(self.inode, self.lock_owner);
    }
}

impl FileSystem {
    /// The host's side of a regular file or a folder. Anything else gives `EINVAL`.
    pub fn backing<'a>(&self, file: &'a OpenFile) -> Result<&'a Backing, Errno> {
        if let Some(backing) = file.backing.get() {
            return Ok(backing);
        }
        let host = match (file.downcast::<RegularFile>(), file.downcast::<Directory>()) {
            (Some(regular), _) => regular.host.clone(),
            (_, Some(directory)) => HostFile::new(self.open_host_folder(&directory.path())?, false),
            _ => HostFile::new(redirected_file(file)?, false),
        };
        let inode = self.0.inodes.stat(&host.with(Metadata::from_file)?, Use::Looked).inode;
        Ok(file.backing.get_or_init(|| Backing { inode, host, lock_owner: self.new_lock_owner(), files: self.clone() }))
    }
}

/// The file behind a standard stream. Input that is only in memory gets one.
pub(crate) fn redirected_file(stream: &OpenFile) -> Result<File, Errno> {
    if stream.stat()?.kind != FileKind::Regular {
        return Err(Errno::EINVAL);
    }
    if let Some(descriptor) = stream.object().host_descriptor() {
        return Ok(descriptor.try_clone_to_owned()?.into());
    }
    let mut spilled = tempfile::tempfile()?;
    let mut buffer = vec![0; SPILL_STEP];
    let mut offset = 0;
    while let count @ 1.. = stream.read_at(&mut buffer, offset)? {
        spilled.write_all(&buffer[..count])?;
        offset += count as u64;
    }
    Ok(spilled)
}
