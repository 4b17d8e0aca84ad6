//! Calls on paths. Each takes the folder that its path starts from, so it serves both an old call and its `at` form.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bitflags::bitflags;
use capsweep_io::{Errno, Fd, FileKind, Follow, OpenFlags, Stat, TimeChange};
use capsweep_os::{Argument, Place, Pointer, Raw, Thread};

use crate::FileAbi;
use crate::descriptors::{OpenMode, keep_owner};
use crate::locks::set_whole_lock;
use crate::time::{Precision, Time};
use crate::transfer::file_offset;

/// `AT_FDCWD`, which stands for the working directory in the place of a folder's descriptor.
pub const CWD: Fd = -100;
/// The `st_blksize` of every file.
pub const BLOCK_SIZE: u32 = 4096;
/// What `st_blocks` counts.
pub const SECTOR_SIZE: u64 = 512;
/// The `st_dev` of every file.
pub const DEVICE: u32 = 1;

bitflags! {
    /// The `AT_*` flags.
    #[derive(Clone, Copy)]
    pub struct AtFlags: u32 {
        const NO_FOLLOW = 1 << 0;
        const FOLLOW = 1 << 1;
        const REMOVE_FOLDER = 1 << 2;
        const EMPTY_PATH = 1 << 3;
    }
}

impl AtFlags {
    fn follow(self) -> Follow {
        if self.contains(Self::NO_FOLLOW) { Follow::No } else { Follow::Yes }
    }
}

impl<A: FileAbi> Argument<A> for AtFlags {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        Ok(A::AT_FLAGS.decode(raw.bits()))
    }
}

/// A path that has not been read from the guest yet.
#[derive(Clone, Copy)]
pub struct PathName {
    pointer: Pointer,
    limit: usize,
}

impl<A: FileAbi> Argument<A> for PathName {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        Ok(Self { pointer: raw.pointer(), limit: A::PATH_MAX })
    }

    fn show(raw: Raw<'_>) -> String {
        raw.show_string(A::PATH_MAX)
    }
}

impl PathName {
    pub fn is_null(self, thread: &Thread) -> bool {
        self.pointer.get(thread).address() == 0
    }

    pub(crate) fn text(self, thread: &mut Thread) -> Result<Vec<u8>, Errno> {
        thread.read_string(self.pointer, self.limit)
    }

    /// The absolute path that it names from `folder`.
    fn locate(self, thread: &mut Thread, folder: Fd) -> Result<PathBuf, Errno> {
        let text = self.text(thread)?;
        thread.descriptors().locate((folder != CWD).then_some(folder), &text)
    }
}

/// Stores a path and its NUL, and returns their length.
fn return_path(thread: &mut Thread, to: Pointer, room: u64, path: &Path, too_long: Errno) -> Result<usize, Errno> {
    let text = [path.as_os_str().as_bytes(), &[0]].concat();
    if text.len() as u64 > room {
        return Err(too_long);
    }
    thread.write_bytes(to, &text).map(|()| text.len())
}

/// The two times of `utimes` or `utimensat`.
fn time_changes<A: FileAbi>(
    thread: &mut Thread,
    from: Option<Pointer>,
    precision: Precision,
) -> Result<[TimeChange; 2], Errno> {
    let Some(from) = from else { return Ok([TimeChange::Now; 2]) };
    let [accessed, modified] = thread.read(from)?;
    let change = |time: Time| match time.fraction {
        fraction if fraction == A::UTIME_NOW => Ok(TimeChange::Now),
        fraction if fraction == A::UTIME_OMIT => Ok(TimeChange::Keep),
        _ => precision.decode(time).map(TimeChange::To),
    };
    Ok([change(accessed)?, change(modified)?])
}

pub async fn open<A: FileAbi>(
    thread: &mut Thread,
    folder: Fd,
    path: PathName,
    how: OpenMode,
    mode: u32,
) -> Result<Fd, Errno> {
    let path = path.locate(thread, folder)?;
    let OpenMode { flags, close_on_exec, lock } = how;
    // A file is emptied only once its lock is held.
    let postponed = if lock.is_some() { flags & OpenFlags::TRUNCATE } else { OpenFlags::empty() };
    let file = thread.descriptors().open(&path, flags - postponed, mode)?;
    if let Some(kind) = lock {
        set_whole_lock::<A>(thread, &file, kind, !flags.contains(OpenFlags::NONBLOCK)).await?;
    }
    if !postponed.is_empty() && flags.contains(OpenFlags::WRITE) {
        file.truncate(0)?;
    }
    thread.descriptors().insert(file, close_on_exec)
}

/// The status of a file.
pub fn stat_at(thread: &mut Thread, folder: Fd, path: PathName, flags: AtFlags) -> Result<Stat, Errno> {
    if flags.contains(AtFlags::EMPTY_PATH) && (path.is_null(thread) || path.text(thread)?.is_empty()) {
        return match folder {
            CWD => thread.files().stat(&thread.descriptors().working_directory(), Follow::Yes),
            fd => thread.descriptors().get(fd)?.stat(),
        };
    }
    let path = path.locate(thread, folder)?;
    thread.descriptors().stat(&path, flags.follow())
}

pub async fn fstatat<A: FileAbi>(
    thread: &mut Thread,
    folder: Fd,
    path: PathName,
    to: Pointer,
    flags: AtFlags,
) -> Result<(), Errno> {
    let stat = stat_at(thread, folder, path, flags)?;
    thread.write(to, &A::Stat::from(&stat))
}

pub async fn access(thread: &mut Thread, folder: Fd, path: PathName, wanted: u32) -> Result<(), Errno> {
    const ALL_ACCESS: u32 = 0o7;
    const OWNER_SHIFT: u32 = 6;
    let path = path.locate(thread, folder)?;
    // The guest's user owns every file.
    let allowed = thread.descriptors().stat(&path, Follow::Yes)?.permissions >> OWNER_SHIFT;
    if wanted > ALL_ACCESS {
        return Err(Errno::EINVAL);
    }
    if wanted & !allowed == 0 { Ok(()) } else { Err(Errno::EACCES) }
}

pub async fn mkdir(thread: &mut Thread, folder: Fd, path: PathName, mode: u32) -> Result<(), Errno> {
    let path = path.locate(thread, folder)?;
    thread.files().create_folder(&path, thread.descriptors().masked(mode))
}

pub async fn unlink<A: FileAbi>(thread: &mut Thread, folder: Fd, path: PathName, flags: AtFlags) -> Result<(), Errno> {
    let path = path.locate(thread, folder)?;
    if flags.contains(AtFlags::REMOVE_FOLDER) {
        return thread.files().remove_folder(&path);
    }
    match thread.files().remove_file(&path) {
        Err(Errno::EISDIR) => Err(A::FOLDER_IS_NOT_A_FILE),
        outcome => outcome,
    }
}

pub async fn rename(thread: &mut Thread, folder: Fd, from: PathName, to_folder: Fd, to: PathName) -> Result<(), Errno> {
    let from = from.locate(thread, folder)?;
    let to = to.locate(thread, to_folder)?;
    thread.files().rename(&from, &to)
}

pub async fn link(
    thread: &mut Thread,
    folder: Fd,
    from: PathName,
    to_folder: Fd,
    to: PathName,
    flags: AtFlags,
) -> Result<(), Errno> {
    let from = from.locate(thread, folder)?;
    let to = to.locate(thread, to_folder)?;
    let follow = if flags.contains(AtFlags::FOLLOW) { Follow::Yes } else { Follow::No };
    thread.files().link(&from, follow, &to)
}

pub async fn symlink(thread: &mut Thread, target: PathName, folder: Fd, path: PathName) -> Result<(), Errno> {
    let target = target.text(thread)?;
    let path = path.locate(thread, folder)?;
    thread.files().symlink(Path::new(OsStr::from_bytes(&target)), &path)
}

pub async fn readlink(thread: &mut Thread, folder: Fd, path: PathName, to: Pointer, room: u64) -> Result<usize, Errno> {
    let path = path.locate(thread, folder)?;
    let target = thread.files().read_link(&path)?;
    let text = target.as_os_str().as_bytes();
    let text = &text[..text.len().min(room as usize)];
    thread.write_bytes(to, text).map(|()| text.len())
}

pub async fn realpathat(thread: &mut Thread, folder: Fd, path: PathName, to: Pointer, room: u64) -> Result<(), Errno> {
    let path = path.locate(thread, folder)?;
    let canonical = thread.files().canonical(&path)?;
    return_path(thread, to, room, &canonical, Errno::ENAMETOOLONG).map(drop)
}

pub async fn chmod(thread: &mut Thread, folder: Fd, path: PathName, mode: u32, flags: AtFlags) -> Result<(), Errno> {
    let path = path.locate(thread, folder)?;
    if thread.files().stat(&path, flags.follow())?.kind == FileKind::Symlink {
        return Err(Errno::ENOTSUP);
    }
    thread.files().set_permissions(&path, mode)
}

pub async fn chown(
    thread: &mut Thread,
    folder: Fd,
    path: PathName,
    user: i32,
    group: i32,
    flags: AtFlags,
) -> Result<(), Errno> {
    let path = path.locate(thread, folder)?;
    thread.files().stat(&path, flags.follow())?;
    keep_owner(user, group)
}

pub async fn truncate(thread: &mut Thread, path: PathName, length: i64) -> Result<(), Errno> {
    let path = path.locate(thread, CWD)?;
    let length = file_offset(length)?;
    thread.files().open(&path, OpenFlags::WRITE, 0)?.truncate(length)
}

pub async fn utimes<A: FileAbi>(thread: &mut Thread, path: PathName, times: Option<Pointer>) -> Result<(), Errno> {
    let path = path.locate(thread, CWD)?;
    let times = time_changes::<A>(thread, times, Precision::Microseconds)?;
    thread.files().set_times(&path, Follow::Yes, times)
}

pub async fn utimensat<A: FileAbi>(
    thread: &mut Thread,
    folder: Fd,
    path: PathName,
    times: Option<Pointer>,
    flags: AtFlags,
) -> Result<(), Errno> {
    let times = time_changes::<A>(thread, times, Precision::Nanoseconds)?;
    let path = path.locate(thread, folder)?;
    thread.files().set_times(&path, flags.follow(), times)
}

pub async fn futimens<A: FileAbi>(thread: &mut Thread, fd: Fd, times: Option<Pointer>) -> Result<(), Errno> {
    let times = time_changes::<A>(thread, times, Precision::Nanoseconds)?;
    let file = thread.descriptors().get(fd)?;
    thread.files().set_open_times(&file, times)
}

pub async fn chdir(thread: &mut Thread, path: PathName) -> Result<(), Errno> {
    let path = path.locate(thread, CWD)?;
    thread.descriptors().change_directory(&path)
}

pub async fn fchdir(thread: &mut Thread, fd: Fd) -> Result<(), Errno> {
    let table = thread.descriptors();
    table.change_directory(&table.locate(Some(fd), b".")?)
}

/// Returns the length, with the NUL.
pub async fn getcwd(thread: &mut Thread, to: Pointer, room: u64) -> Result<usize, Errno> {
    return_path(thread, to, room, &thread.descriptors().working_directory(), Errno::ERANGE)
}

pub async fn umask(thread: &mut Thread, mask: u32) -> Result<u32, Errno> {
    Ok(thread.descriptors().replace_umask(mask))
}
