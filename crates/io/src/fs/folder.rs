//! The host storage behind one of the guest's folders. Every access goes through cap-std, which cannot leave it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::OnceLock;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirEntry};
use tempfile::TempDir;

use super::scratch::Scratch;
use crate::Errno;

/// A host folder of our own, made on first use. By default it is removed when dropped.
#[derive(Debug, Default)]
pub(super) struct Private {
    folder: OnceLock<Result<(Dir, TempDir), Errno>>,
    keeps_files: bool,
}

impl Private {
    /// One that is removed only if it holds nothing but empty files, such as locks.
    pub fn keeping_files() -> Self {
        Self { folder: OnceLock::new(), keeps_files: true }
    }

    pub fn dir(&self) -> Result<&Dir, Errno> {
        self.made().map(|(dir, _)| dir)
    }

    pub fn path(&self) -> Result<&Path, Errno> {
        self.made().map(|(_, folder)| folder.path())
    }

    /// Whether it has been used.
    pub fn exists(&self) -> bool {
        self.folder.get().is_some_and(Result::is_ok)
    }

    fn made(&self) -> Result<&(Dir, TempDir), Errno> {
        let create = || {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let folder = tempfile::Builder::new().prefix("capsweep-").permissions(private).tempdir()?;
            Ok((Dir::open_ambient_dir(folder.path(), ambient_authority())?, folder))
        };
        self.folder.get_or_init(create).as_ref().map_err(|errno| *errno)
    }

    /// Where it is on the host, if it holds anything that will be kept.
    pub fn kept(&self) -> Option<&Path> {
        let (dir, folder) = self.folder.get()?.as_ref().ok()?;
        let is_empty_file = |entry: io::Result<DirEntry>| {
            entry.and_then(|entry| entry.metadata()).is_ok_and(|file| file.is_file() && file.len() == 0)
        };
        let holds_no_data = dir.entries().is_ok_and(|mut entries| entries.all(is_empty_file));
        (self.keeps_files && !holds_no_data).then(|| folder.path())
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        if self.kept().is_some()
            && let Some(Ok((_, folder))) = self.folder.take()
        {
            let _ = folder.keep();
        }
    }
}

/// How much of a file a change needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Needs {
    Contents,
    /// It is about to be emptied.
    File,
    /// It is about to be made or removed.
    Name,
}

#[derive(Debug)]
pub(super) enum Folder {
    Direct(Dir),
    Private(Private),
    Scratch(Box<Scratch>),
}

/// cap-std's name for a path that may be the folder itself.
pub(super) fn or_dot(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

impl Folder {
    /// Where `path` is to be read.
    pub fn reading(&self, path: &Path) -> Result<&Dir, Errno> {
        match self {
            Self::Direct(dir) => Ok(dir),
            Self::Private(private) => private.dir(),
            Self::Scratch(scratch) => scratch.reading(path),
        }
    }

    /// Where `path` is to be created, changed or removed.
    pub fn changing(&self, path: &Path, needs: Needs) -> Result<&Dir, Errno> {
        match self {
            Self::Scratch(scratch) => scratch.changing(path, needs),
            _ => self.reading(path),
        }
    }

    /// The names in the folder `path`, in order, with where each is to be read.
    pub fn list(&self, path: &Path) -> Result<BTreeMap<OsString, &Dir>, Errno> {
        let dir = self.reading(path)?;
        let entries = dir.read_dir(or_dot(path))?.map(|entry| Ok((entry?.file_name(), dir)));
        let mut listing = entries.collect::<io::Result<_>>()?;
        if let Self::Scratch(scratch) = self {
            scratch.amend_listing(path, &mut listing)?;
        }
        Ok(listing)
    }

    /// The permission bits to give a folder. We must stay able to empty those that we may remove.
    pub fn folder_permissions(&self, wanted: u32) -> u32 {
        if matches!(self, Self::Direct(_)) { wanted } else { wanted | 0o700 }
    }
}
