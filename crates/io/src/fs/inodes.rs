//! The identity and the times of files, as the guest sees them.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use cap_std::fs::{FileTypeExt, Metadata, MetadataExt};
use parking_lot::Mutex;

use crate::{FileKind, Stat};

/// Numbers files in the order in which the guest meets them, because the host's numbers differ from run to run.
#[derive(Debug)]
pub(super) struct Inodes {
    /// In a repeatable run: the time of every folder, and of every file that the guest has written.
    pub fixed_time: Option<Duration>,
    known: Mutex<Known>,
}

#[derive(Debug, Default)]
struct Known {
    by_host_identity: HashMap<Identity, Inode>,
    count: u64,
}

#[derive(Clone, Copy, Debug)]
struct Inode {
    number: u64,
    has_fixed_time: bool,
    /// What to add to the host's count of the names of a scratch copy.
    uncounted_links: i64,
}

/// What tells one of the host's files from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.device, self.inode)
    }
}

/// What the guest has just done to a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Looked,
    Created,
    Wrote,
    SetTimes,
}

impl Inodes {
    /// The number of the folders that lead to the granted ones.
    pub const ABOVE: u64 = 1;

    pub fn new(fixed_time: Option<Duration>) -> Self {
        Self { fixed_time, known: Mutex::new(Known { count: Self::ABOVE, ..Known::default() }) }
    }

    pub fn stat(&self, metadata: &Metadata, last_use: Use) -> Stat {
        let inode = self.inode(metadata, last_use);
        let time = |seconds: i64, nanoseconds: i64| Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        let modified = time(metadata.mtime(), metadata.mtime_nsec());
        let (accessed, modified) = match self.fixed_time {
            Some(fixed) if inode.has_fixed_time => (fixed, fixed),
            Some(_) => (modified, modified),
            None => (time(metadata.atime(), metadata.atime_nsec()), modified),
        };
        let (kind, permissions) = (kind(metadata), metadata.mode() & 0o7777);
        Stat {
            kind,
            permissions,
            inode: inode.number,
            links: metadata.nlink().saturating_add_signed(inode.uncounted_links),
            size: metadata.len(),
            accessed,
            modified,
        }
    }

    /// Makes a scratch copy the same file as its original, and changes the count of its names by `links`.
    pub fn note_copy(&self, original: &Metadata, copy: &Metadata, links: i64) {
        let mut inode = self.inode(original, Use::Looked);
        let known = &mut self.known.lock().by_host_identity;
        if let Some(earlier) = known.get(&Identity::of(copy)).filter(|earlier| earlier.number == inode.number) {
            inode = *earlier;
        }
        inode.uncounted_links += links;
        known.insert(Identity::of(copy), inode);
    }

    /// Knows what `original` does, with each of the `copies` in the place of the file that it was made of.
    pub fn take_over(&self, original: &Self, copies: &[(Identity, Identity)]) {
        let original = original.known.lock();
        let mut by_host_identity = original.by_host_identity.clone();
        let moved: Vec<_> = copies.iter().map(|(from, to)| (*to, by_host_identity.remove(from))).collect();
        for (copy, inode) in moved {
            // The host may have given the copy the number of a file that was deleted.
            by_host_identity.remove(&copy);
            by_host_identity.extend(inode.map(|inode| (copy, inode)));
        }
        *self.known.lock() = Known { by_host_identity, count: original.count };
    }

    fn inode(&self, metadata: &Metadata, last_use: Use) -> Inode {
        let Known { by_host_identity, count } = &mut *self.known.lock();
        let identity = Identity::of(metadata);
        // Whether the host reuses the number of a deleted file is a matter of chance.
        if last_use == Use::Created {
            by_host_identity.remove(&identity);
        }
        let inode = by_host_identity.entry(identity).or_insert_with(|| {
            *count += 1;
            Inode { number: *count, has_fixed_time: !metadata.is_file(), uncounted_links: 0 }
        });
        if last_use != Use::Looked {
            inode.has_fixed_time = last_use != Use::SetTimes;
        }
        *inode
    }
}

fn kind(metadata: &Metadata) -> FileKind {
    match metadata.file_type() {
        kind if kind.is_file() => FileKind::Regular,
        kind if kind.is_dir() => FileKind::Directory,
        kind if kind.is_symlink() => FileKind::Symlink,
        kind if kind.is_fifo() => FileKind::Pipe,
        kind if kind.is_socket() => FileKind::Socket,
        _ => FileKind::Device,
    }
}
