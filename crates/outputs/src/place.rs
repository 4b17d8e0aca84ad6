//! Where a path leads.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Linux's limit on the symbolic links in one path.
const MAX_LINKS: usize = 40;

/// What all the names of one regular file have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    Existing { device: u64, inode: u64 },
    New { folder: Box<Identity>, name: OsString },
}

impl Identity {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self::Existing { device: metadata.dev(), inode: metadata.ino() }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Standard {
    Input,
    Output,
    Error,
}

impl Standard {
    pub(crate) const ALL: [Self; 3] = [Self::Input, Self::Output, Self::Error];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Input => "standard input",
            Self::Output => "standard output",
            Self::Error => "standard error",
        }
    }

    pub(crate) fn duplicate(self) -> io::Result<File> {
        let descriptor = match self {
            Self::Input => io::stdin().as_fd().try_clone_to_owned(),
            Self::Output => io::stdout().as_fd().try_clone_to_owned(),
            Self::Error => io::stderr().as_fd().try_clone_to_owned(),
        };
        descriptor.map(File::from)
    }
}

#[derive(Debug)]
pub(crate) enum Place {
    /// A regular file, which may not exist yet. The path is absolute and has no links in it.
    File { path: PathBuf, identity: Identity },
    /// One of this process's streams. Opening it again would lose its position, and fails for a socket.
    Standard(Standard),
    /// A device, a pipe, or another descriptor that the caller has opened for us.
    Stream,
}

impl Place {
    /// Follows links one at a time, since the last may dangle, and one on the way may stand for a descriptor.
    pub(crate) fn find(path: &Path) -> io::Result<Self> {
        let descriptors = fs::canonicalize("/dev/fd").ok();
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let names_a_folder = path.as_os_str().as_bytes().ends_with(b"/");
            let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), names_a_folder) else {
                return Err(ErrorKind::IsADirectory.into());
            };
            let folder = folder.canonicalize()?;
            let here = folder.join(name);
            if descriptors.as_ref() == Some(&folder) {
                return match name.as_bytes() {
                    b"1" => Ok(Self::Standard(Standard::Output)),
                    b"2" => Ok(Self::Standard(Standard::Error)),
                    _ => fs::metadata(here).map(|_| Self::Stream),
                };
            }
            match fs::symlink_metadata(&here) {
                Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(here)?),
                Ok(found) if found.is_file() => return Ok(Self::File { path: here, identity: Identity::of(&found) }),
                Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
                Ok(_) => return Ok(Self::Stream),
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    let folder = Box::new(Identity::of(&fs::metadata(folder)?));
                    return Ok(Self::File { path: here, identity: Identity::New { folder, name: name.into() } });
                }
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }
}
