//! Opening files.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::folder::{Folder, Needs, or_dot};
use super::inodes::Use;
use super::{Directory, FileSystem, Follow, HostFile, RegularFile};
use crate::device::Device;
use crate::host::HostStream;
use crate::{Errno, FileKind, OpenFile, OpenFlags};

impl FileSystem {
    /// Opens a file, folder or device. A new file gets `permissions`.
    pub fn open(&self, path: &Path, flags: OpenFlags, permissions: u32) -> Result<Arc<OpenFile>, Errno> {
        let creates = flags.contains(OpenFlags::CREATE);
        let changes = creates || flags.contains(OpenFlags::WRITE);
        let resolved = match flags {
            _ if flags.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) => self.vacant(path)?,
            _ if flags.contains(OpenFlags::NO_FOLLOW) => self.resolve(path, Follow::No)?,
            _ => self.resolve(path, Follow::Yes)?,
        };
        if let Some(device) = Device::named(&resolved, &self.0.engine) {
            return Ok(OpenFile::new(device, flags));
        }
        let found = if creates { self.metadata(&resolved).ok() } else { Some(self.existing(&resolved)?) };
        match &found {
            Some(found) if found.is_symlink() => Err(Errno::ELOOP),
            Some(found) if found.is_dir() && changes => Err(Errno::EISDIR),
            Some(found) if found.is_dir() => Ok(OpenFile::new(Directory::new(resolved, self.clone()), flags)),
            _ if flags.contains(OpenFlags::DIRECTORY) => Err(Errno::ENOTDIR),
            _ => self.open_file(&resolved, found.is_none(), flags, permissions),
        }
    }

    fn open_file(
        &self,
        resolved: &Path,
        is_new: bool,
        flags: OpenFlags,
        permissions: u32,
    ) -> Result<Arc<OpenFile>, Errno> {
        let (folder, inner) = self.inside_for_creating(resolved)?;
        let options = host_options(flags, is_new, permissions);
        let open = |dir: &Dir| open_with_room(dir, inner, &options);
        let change = match flags {
            _ if is_new => Some((Needs::Name, Use::Created)),
            _ if flags.contains(OpenFlags::WRITE | OpenFlags::TRUNCATE) => Some((Needs::File, Use::Wrote)),
            _ if flags.contains(OpenFlags::WRITE) => Some((Needs::Contents, Use::Wrote)),
            _ => None,
        };
        let host = match (change, folder) {
            (Some((needs, _)), _) => HostFile::new(open(folder.changing(inner, needs)?)?, false),
            (None, Folder::Scratch(scratch)) => scratch.open_reader(inner, open)?,
            (None, _) => HostFile::new(open(folder.reading(inner)?)?, false),
        };

        if is_new {
            self.undo_host_umask(resolved, permissions)?;
        }
        let last_use = change.map_or(Use::Looked, |(_, last_use)| last_use);
        let stat = self.0.inodes.stat(&host.with(Metadata::from_file)?, last_use);
        if stat.kind != FileKind::Regular {
            return Ok(OpenFile::new(HostStream::new(host.current(), self.0.reactor.clone()), flags));
        }
        let file = OpenFile::new(RegularFile { host, inode: stat.inode, files: self.clone() }, flags);
        if flags.contains(OpenFlags::APPEND) {
            file.set_append(true)?;
        }
        Ok(file)
    }

    pub(super) fn open_host_folder(&self, resolved: &Path) -> Result<File, Errno> {
        let (folder, inner) = self.inside(resolved)?;
        Ok(open_with_room(folder.reading(inner)?, or_dot(inner), OpenOptions::new().read(true))?)
    }
}

fn host_options(flags: OpenFlags, is_new: bool, permissions: u32) -> OpenOptions {
    let writes = flags.contains(OpenFlags::WRITE);
    // Without this flag, opening a named pipe would hold up the whole machine.
    let mut host_flags = OFlags::NONBLOCK;
    host_flags.set(OFlags::SYNC, flags.contains(OpenFlags::SYNC));
    let mut options = OpenOptions::new();
    options
        .read(flags.contains(OpenFlags::READ) || !writes)
        .write(writes || is_new)
        .create(is_new)
        .create_new(flags.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE))
        .truncate(writes && flags.contains(OpenFlags::TRUNCATE))
        .mode(permissions & 0o777)
        .custom_flags(host_flags.bits() as i32);
    options
}

/// One host process keeps the descriptors of all the guest's, and one for each mapped file. So its soft limit, which
/// is often no more than one guest process may use, is raised when it is met.
fn open_with_room(dir: &Dir, path: &Path, options: &OpenOptions) -> io::Result<File> {
    let opened = dir.open_with(path, options).or_else(|error| {
        if rustix::io::Errno::from_io_error(&error) != Some(rustix::io::Errno::MFILE) {
            return Err(error);
        }
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).map_err(|_| error)?;
        dir.open_with(path, options)
    });
    Ok(opened?.into_std())
}
