//! Locks on the host's files. None of these calls waits.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;

// Linux can tie a record lock to an open file, so that closing another one, or a second machine, leaves it alone.
#[cfg(not(target_os = "linux"))]
use nix::fcntl::FcntlArg::{F_GETLK as GET_LOCK, F_SETLK as SET_LOCK};
#[cfg(target_os = "linux")]
use nix::fcntl::FcntlArg::{F_OFD_GETLK as GET_LOCK, F_OFD_SETLK as SET_LOCK};
use nix::fcntl::fcntl;
use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, c_short, flock};
use rustix::fs::{FlockOperation, OFlags};

use super::{Lock, LockOwner, LockStyle};
use crate::Errno;

/// Stands for every process of the host's.
pub(super) const OWNER: LockOwner = LockOwner(0);

/// An open file that can hold both read and write locks on what `file` has open, if the host allows one.
pub(super) fn record_holder(file: Arc<File>) -> Arc<File> {
    if rustix::fs::fcntl_getfl(&file).is_ok_and(|flags| flags.contains(OFlags::RDWR)) {
        return file;
    }
    let reopened = File::options().read(true).write(true).open(format!("/proc/self/fd/{}", file.as_raw_fd()));
    reopened.map_or(file, Arc::new)
}

fn record(kind: c_short, range: &Range<u64>) -> flock {
    let length = if range.end == Lock::WHOLE_FILE.end { 0 } else { range.end - range.start };
    flock { l_type: kind, l_whence: SEEK_SET as _, l_start: range.start as _, l_len: length as _, l_pid: 0 }
}

fn record_for(lock: &Lock) -> flock {
    record(if lock.exclusive { F_WRLCK } else { F_RDLCK } as _, &lock.range)
}

fn errno(error: nix::Error) -> Errno {
    match error {
        nix::Error::EACCES => Errno::EAGAIN,
        // The holder could not be opened for this kind of lock, which is no fault of the guest's descriptor.
        nix::Error::EBADF => Errno::ENOLCK,
        other => std::io::Error::from(other).into(),
    }
}

pub(super) fn lock_record(holder: &File, wanted: &Lock) -> Result<(), Errno> {
    fcntl(holder, SET_LOCK(&record_for(wanted))).map(drop).map_err(errno)
}

pub(super) fn unlock_record(holder: &File, range: &Range<u64>) {
    // If the host has no room to split a lock, it keeps too much until the holder is closed.
    let _ = fcntl(holder, SET_LOCK(&record(F_UNLCK as _, range)));
}

/// A lock that stands in the way of `wanted`, other than those of `asker`.
pub(super) fn conflicting_record(asker: &File, wanted: &Lock) -> Result<Option<Lock>, Errno> {
    let mut found = record_for(wanted);
    fcntl(asker, GET_LOCK(&mut found)).map_err(errno)?;
    let start = found.l_start as u64;
    let end = if found.l_len == 0 { Lock::WHOLE_FILE.end } else { start + found.l_len as u64 };
    let exclusive = found.l_type == F_WRLCK as c_short;
    // The host's process ids mean nothing in the machine.
    let lock = Lock { owner: OWNER, pid: None, style: LockStyle::Record, range: start..end, exclusive };
    Ok((found.l_type != F_UNLCK as c_short).then_some(lock))
}

pub(super) fn lock_whole(file: &File, exclusive: bool, is_held: bool) -> Result<(), Errno> {
    let shared = FlockOperation::NonBlockingLockShared;
    let outcome = rustix::fs::flock(file, if exclusive { FlockOperation::NonBlockingLockExclusive } else { shared });
    // Linux drops a shared lock that it fails to make exclusive.
    if outcome.is_err() && is_held {
        rustix::fs::flock(file, shared)?;
    }
    Ok(outcome?)
}

pub(super) fn unlock_whole(file: &File) {
    // Nothing can go wrong with a descriptor that took the lock.
    let _ = rustix::fs::flock(file, FlockOperation::Unlock);
}
