//! The guest's file system: the granted folders at their host paths, a private `/tmp`, and a few devices.

mod access;
mod attributes;
mod backing;
mod file;
mod folder;
mod held;
mod host_file;
mod inodes;
mod locks;
mod open;
mod refusal;
mod sandbox;
mod scratch;
mod twin;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, Metadata};
use capsweep_engine::Engine;

pub use access::{Access, AccessLog};
pub(crate) use attributes::FIRST_UMASK;
pub use attributes::TimeChange;
pub use backing::Backing;
pub(crate) use backing::redirected_file;
pub use file::Entry;
pub(crate) use file::{Directory, RegularFile};
use folder::{Folder, Needs, or_dot};
pub(crate) use held::HeldFolder;
use held::HeldFolders;
pub use host_file::{Follower, HostFile};
use inodes::{Inodes, Use};
use locks::Locks;
pub use locks::{Lock, LockOwner, LockRequest, LockRules, LockStyle};
pub use refusal::Refusal;
use refusal::Refusals;
pub use sandbox::{Follow, GrantError};
use sandbox::{Place, Sandbox, TEMPORARY};
pub(crate) use twin::FileCopier;

use crate::device::Device;
use crate::host::Reactor;
use crate::{Errno, FileKind, IoConfig, Stat};

/// What C libraries look for unasked. These earn no hint.
const PROBED: [&str; 9] = [
    "/dev",
    "/proc",
    "/sys",
    "/etc/localtime",
    "/etc/malloc.conf",
    "/usr/lib/locale",
    "/usr/lib/riscv64-linux-gnu/gconv",
    "/usr/share/locale",
    "/usr/share/zoneinfo",
];

/// A machine's files. Paths are absolute; [`Descriptors::locate`](crate::Descriptors::locate) makes them so.
#[derive(Clone, Debug)]
pub struct FileSystem(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    engine: Engine,
    sandbox: Sandbox,
    start: PathBuf,
    inodes: Arc<Inodes>,
    held: HeldFolders,
    locks: Locks,
    refusals: Refusals,
    reactor: Option<Arc<Reactor>>,
}

impl FileSystem {
    /// In a repeatable run, all that the guest writes has the `fixed_time`.
    pub(crate) fn new(
        engine: Engine,
        config: &IoConfig,
        fixed_time: Option<Duration>,
        reactor: Option<Arc<Reactor>>,
    ) -> Result<Self, GrantError> {
        let inodes = Arc::new(Inodes::new(fixed_time));
        let sandbox = Sandbox::new(config, &inodes)?;
        let start = match config.working_directory.as_ref().or(config.folders.first()) {
            Some(path) => path.canonicalize().map_err(|cause| GrantError::new(path, cause))?,
            None => TEMPORARY.into(),
        };
        let locks = Locks::new(!config.scratch);
        let refusals = Refusals::new(config.quiet);
        let held = HeldFolders::default();
        Ok(Self(Arc::new(Shared { engine, sandbox, start, inodes, held, locks, refusals, reactor })))
    }

    pub(crate) fn start(&self) -> HeldFolder {
        self.hold(self.0.start.clone())
    }

    pub(crate) fn hold(&self, folder: PathBuf) -> HeldFolder {
        self.0.held.hold(folder)
    }

    pub(crate) fn fixed_time(&self) -> Option<Duration> {
        self.0.inodes.fixed_time
    }

    /// The host folder behind the guest's private `/tmp`, if there is anything in it. It outlives the machine then.
    pub fn kept_files(&self) -> Option<&Path> {
        self.0.sandbox.kept_files()
    }

    pub(crate) fn refusals(&self) -> &Refusals {
        &self.0.refusals
    }

    /// Resolves a path. One that ends in a slash has to be a folder, if it exists.
    fn resolve(&self, path: &Path, follow: Follow) -> Result<PathBuf, Errno> {
        let bytes = path.as_os_str().as_bytes();
        if !bytes.ends_with(b"/") && !bytes.ends_with(b"/.") {
            return self.0.sandbox.resolve(path, follow);
        }
        let resolved = self.0.sandbox.resolve(path, Follow::Yes)?;
        match self.metadata(&resolved) {
            Ok(metadata) if !metadata.is_dir() => Err(Errno::ENOTDIR),
            _ => Ok(resolved),
        }
    }

    fn metadata(&self, resolved: &Path) -> Result<Metadata, Errno> {
        let Place::Inside(folder, inner) = self.0.sandbox.place(resolved) else { return Err(Errno::EACCES) };
        Ok(folder.reading(inner)?.symlink_metadata(or_dot(inner))?)
    }

    /// The folder that holds a resolved path, and the path within it.
    ///
    /// Nothing else exists for the guest, whatever the host has there, so that no error tells it of the host's files.
    fn inside<'a>(&'a self, resolved: &'a Path) -> Result<(&'a Folder, &'a Path), Errno> {
        let errno = match self.0.sandbox.place(resolved) {
            Place::Inside(folder, inner) => return Ok((folder, inner)),
            Place::Above => Errno::EACCES,
            Place::Outside => Errno::ENOENT,
        };
        self.advise(resolved, resolved);
        Err(errno)
    }

    /// The same, for a path that is to be made.
    fn inside_for_creating<'a>(&'a self, resolved: &'a Path) -> Result<(&'a Folder, &'a Path), Errno> {
        let parent = resolved.parent().unwrap_or(resolved);
        self.inside(resolved).map_err(|errno| {
            self.advise(resolved, parent);
            if matches!(self.0.sandbox.place(parent), Place::Above) { Errno::EACCES } else { errno }
        })
    }

    /// Tells the user how to grant a path, if the host has what the guest `needed`.
    fn advise(&self, resolved: &Path, needed: &Path) {
        if !PROBED.iter().any(|probed| resolved.starts_with(probed)) {
            self.0.refusals.note(Refusal::Path(resolved.to_owned()), || needed.exists());
        }
    }

    /// The metadata of a file that the guest expects to find.
    fn existing(&self, resolved: &Path) -> Result<Metadata, Errno> {
        self.inside(resolved)?;
        self.metadata(resolved).inspect_err(|_| {
            if self.0.sandbox.is_temporary(resolved) {
                self.advise(resolved, resolved);
            }
        })
    }

    fn changing<'a>(&'a self, resolved: &'a Path, needs: Needs) -> Result<(&'a Dir, &'a Path), Errno> {
        let (folder, inner) = self.inside(resolved)?;
        Ok((folder.changing(inner, needs)?, or_dot(inner)))
    }

    /// Resolves the name of something to be made, which must not exist.
    fn vacant(&self, path: &Path) -> Result<PathBuf, Errno> {
        let resolved = self.resolve(path, Follow::No)?;
        let taken = matches!(self.0.sandbox.place(&resolved), Place::Above) || self.metadata(&resolved).is_ok();
        if taken {
            return Err(Errno::EEXIST);
        }
        self.inside_for_creating(&resolved)?;
        Ok(resolved)
    }

    fn record(&self, resolved: &Path, last_use: Use) -> Result<Stat, Errno> {
        Ok(self.0.inodes.stat(&self.existing(resolved)?, last_use))
    }

    /// The status of a file.
    pub fn stat(&self, path: &Path, follow: Follow) -> Result<Stat, Errno> {
        let resolved = self.resolve(path, follow)?;
        if Device::named(&resolved, &self.0.engine).is_some() {
            return Ok(Stat::anonymous(FileKind::Device));
        }
        match self.0.sandbox.place(&resolved) {
            Place::Above => {
                Ok(Stat { permissions: 0o111, inode: Inodes::ABOVE, ..Stat::anonymous(FileKind::Directory) })
            }
            _ => self.record(&resolved, Use::Looked),
        }
    }

    /// The path of an existing file, without `.`, `..` or symbolic links.
    pub fn canonical(&self, path: &Path) -> Result<PathBuf, Errno> {
        self.stat(path, Follow::Yes)?;
        self.resolve(path, Follow::Yes)
    }

    /// Whether a path leads to where nothing is granted.
    pub fn is_outside(&self, path: &Path) -> bool {
        self.resolve(path, Follow::Yes).is_ok_and(|resolved| matches!(self.0.sandbox.place(&resolved), Place::Outside))
    }

    /// The path by which a host program knows what the guest calls `path`.
    pub(crate) fn host_path(&self, path: &Path) -> Result<PathBuf, Errno> {
        match self.0.sandbox.place(&self.resolve(path, Follow::Yes)?) {
            Place::Inside(Folder::Private(private), inner) => Ok(private.path()?.join(inner)),
            _ => Ok(path.into()),
        }
    }

    pub(crate) fn hold_folder(&self, path: &Path) -> Result<HeldFolder, Errno> {
        match self.stat(path, Follow::Yes)?.kind {
            FileKind::Directory => Ok(self.0.held.hold(self.resolve(path, Follow::Yes)?)),
            _ => Err(Errno::ENOTDIR),
        }
    }

    /// The entries of a folder, in the order of their names.
    fn list(&self, resolved: &Path) -> Result<Vec<Entry>, Errno> {
        let (folder, inner) = self.inside(resolved)?;
        self.0.sandbox.log(resolved, Access::Listing);
        let entry = |name, stat: Stat| Entry { name, kind: stat.kind, inode: stat.inode };
        let dots = [".", ".."].map(|dot| Some(entry(dot.into(), self.stat(&resolved.join(dot), Follow::No).ok()?)));
        let names = folder.list(inner)?.into_iter().map(|(name, dir)| {
            let metadata = dir.symlink_metadata(inner.join(&name)).ok()?;
            Some(entry(name, self.0.inodes.stat(&metadata, Use::Looked)))
        });
        Ok(dots.into_iter().chain(names).flatten().collect())
    }

    /// Makes a folder.
    pub fn create_folder(&self, path: &Path, permissions: u32) -> Result<(), Errno> {
        let resolved = self.vacant(path)?;
        let permissions = self.inside(&resolved)?.0.folder_permissions(permissions & 0o1777);
        let (dir, inner) = self.changing(&resolved, Needs::Name)?;
        dir.create_dir_with(inner, DirBuilder::new().mode(permissions))?;
        self.undo_host_umask(&resolved, permissions)?;
        self.record(&resolved, Use::Created).map(drop)
    }

    /// Resolves the name of something to be removed or renamed, which a granted folder itself cannot be.
    fn removable(&self, path: &Path) -> Result<(PathBuf, Metadata), Errno> {
        let resolved = self.resolve(path, Follow::No)?;
        if self.inside(&resolved)?.1.as_os_str().is_empty() {
            return Err(Errno::EBUSY);
        }
        let metadata = self.metadata(&resolved)?;
        Ok((resolved, metadata))
    }

    /// Removes an empty folder.
    pub fn remove_folder(&self, path: &Path) -> Result<(), Errno> {
        if path.as_os_str().as_bytes().ends_with(b"/.") {
            return Err(Errno::EINVAL);
        }
        let (resolved, _) = self.removable(path)?;
        self.0.sandbox.log(&resolved, Access::Listing);
        let (dir, inner) = self.changing(&resolved, Needs::Contents)?;
        Ok(dir.remove_dir(inner)?)
    }

    /// Removes a name of something other than a folder.
    pub fn remove_file(&self, path: &Path) -> Result<(), Errno> {
        let (resolved, metadata) = self.removable(path)?;
        if metadata.is_dir() {
            return Err(Errno::EISDIR);
        }
        let (dir, inner) = self.changing(&resolved, Needs::Name)?;
        Ok(dir.remove_file(inner)?)
    }

    /// Renames a file or folder.
    pub fn rename(&self, from: &Path, to: &Path) -> Result<(), Errno> {
        let (from, metadata) = self.removable(from)?;
        let to = self.resolve(to, Follow::No)?;
        self.inside_for_creating(&to)?;
        self.0.sandbox.log(&from, Access::Tree);
        self.0.sandbox.log(&to, Access::Listing);
        let (source, old_name) = self.changing(&from, Needs::Contents)?;
        let (target, new_name) = self.changing(&to, Needs::Contents)?;
        source.rename(old_name, target, new_name)?;
        if metadata.is_dir() {
            self.0.held.note_rename(&from, &to);
        }
        Ok(())
    }

    /// Gives a file another name.
    pub fn link(&self, from: &Path, follow: Follow, to: &Path) -> Result<(), Errno> {
        let (from, to) = (self.resolve(from, follow)?, self.vacant(to)?);
        let ((source, from), (target, to)) = (self.changing(&from, Needs::Contents)?, self.changing(&to, Needs::Name)?);
        Ok(source.hard_link(from, target, to)?)
    }

    /// Makes a symbolic link. Following it is subject to the grants, like any other path.
    pub fn symlink(&self, target: &Path, path: &Path) -> Result<(), Errno> {
        let resolved = self.vacant(path)?;
        let (dir, inner) = self.changing(&resolved, Needs::Name)?;
        dir.symlink_contents(target, inner)?;
        self.record(&resolved, Use::Created).map(drop)
    }

    /// The target of a symbolic link.
    pub fn read_link(&self, path: &Path) -> Result<PathBuf, Errno> {
        if self.stat(path, Follow::No)?.kind != FileKind::Symlink {
            return Err(Errno::EINVAL);
        }
        let resolved = self.resolve(path, Follow::No)?;
        let (folder, inner) = self.inside(&resolved)?;
        Ok(folder.reading(inner)?.read_link_contents(inner)?)
    }
}
