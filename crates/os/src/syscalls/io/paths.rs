//! Calls on paths. A handler with the parameter `FROM` serves both the old call and its `at` form.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use capsweep_io::{Errno, FileKind, FileSystem, Follow, OpenFlags, Stat, TimeChange};

use super::abi::{BLOCK_SIZE, Precision, Record, keep_owner};
use super::descriptors::{descriptor, done};
use super::locks;
use crate::identity::{GROUP_ID, USER_ID};
use crate::{Return, Thread};

/// A path takes one argument.
pub(super) const PLAIN: u32 = 1;
/// A path takes two arguments, of which the first is a folder's descriptor.
pub(super) const AT: u32 = 2;

const AT_FDCWD: i32 = -100;

impl Thread {
    pub(super) fn files(&self) -> &FileSystem {
        self.process.descriptors.io().files()
    }

    fn path_text(&mut self, index: u32) -> Result<Vec<u8>, Errno> {
        self.read_string(self.pointer(index), self.by_abi(1024, 4096))
    }

    /// The absolute path whose arguments begin at `index`.
    fn path<const FROM: u32>(&mut self, index: u32) -> Result<PathBuf, Errno> {
        let text = self.path_text(index + FROM - 1)?;
        let base = Some(self.int(index)).filter(|fd| FROM == AT && *fd != AT_FDCWD);
        self.process.descriptors.locate(base, &text)
    }

    /// What `AT_SYMLINK_NOFOLLOW` in an argument says.
    fn follow(&self, index: u32) -> Follow {
        if self.has_flag(index, 0x200, 0x100) { Follow::No } else { Follow::Yes }
    }

    /// The status of the file that the first two arguments name, given the flags in the `flags`th.
    fn stat_at(&mut self, flags: u32) -> Result<Stat, Errno> {
        // AT_EMPTY_PATH
        if self.has_flag(flags, 0x4000, 0x1000) && (self.optional(1).is_none() || self.path_text(1)?.is_empty()) {
            return match self.int(0) {
                AT_FDCWD => self.files().stat(&self.process.descriptors.working_directory(), Follow::Yes),
                _ => self.file(0)?.stat(),
            };
        }
        let path = self.path::<AT>(0)?;
        self.files().stat(&path, self.follow(flags))
    }

    /// Stores a path and its NUL through the `index`th argument, whose size is the next, and returns their length.
    fn return_path(&mut self, index: u32, path: &Path, too_long: Errno) -> Result<u64, Errno> {
        let text = [path.as_os_str().as_bytes(), &[0]].concat();
        if text.len() as u64 > self.argument(index + 1) {
            return Err(too_long);
        }
        self.write_bytes(self.pointer(index), &text).map(|()| text.len() as u64)
    }

    /// The two times of `utimes` or `utimensat`.
    fn time_changes(&mut self, index: u32, precision: Precision) -> Result<[TimeChange; 2], Errno> {
        let Some(pointer) = self.optional(index) else { return Ok([TimeChange::Now; 2]) };
        let (times, (now, omit)) =
            (Record::<32>(self.read_array(pointer)?), self.by_abi((-1, -2), (0x3fff_ffff, 0x3fff_fffe)));
        let change = |offset| match i64::from_le_bytes(times.field(offset + 8)) {
            fraction if fraction == now => Ok(TimeChange::Now),
            fraction if fraction == omit => Ok(TimeChange::Keep),
            _ => precision.decode(times.field(offset)).map(TimeChange::To),
        };
        Ok([change(0)?, change(16)?])
    }
}

pub(super) async fn open<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    let path = thread.path::<FROM>(0)?;
    let flags = thread.open_flags(FROM);
    let lock = locks::asked_of_open(thread, FROM);
    // A file is emptied only once its lock is held.
    let postponed = if lock.is_some() { flags & OpenFlags::TRUNCATE } else { OpenFlags::empty() };
    let file = thread.process.descriptors.open(&path, flags - postponed, thread.argument(FROM + 1) as u32)?;
    if let Some(kind) = lock {
        locks::set_whole_lock(thread, &file, kind, !flags.contains(OpenFlags::NONBLOCK)).await?;
    }
    if !postponed.is_empty() && flags.contains(OpenFlags::WRITE) {
        file.truncate(0)?;
    }
    thread.process.descriptors.insert(file, thread.has_close_on_exec(FROM)).map(descriptor)
}

pub(super) async fn fstatat(thread: &mut Thread) -> Result<Return, Errno> {
    let stat = thread.stat_at(3)?;
    thread.write_stat(thread.pointer(2), &stat).map(done)
}

pub(super) async fn statx(thread: &mut Thread) -> Result<Return, Errno> {
    const BASIC_STATS: u32 = 0x7ff;
    let stat = thread.stat_at(2)?;
    let record = Record::<256>::zeroed().with(0, BASIC_STATS.to_le_bytes()).with(4, BLOCK_SIZE.to_le_bytes());
    let record = record.with(16, (stat.links as u32).to_le_bytes()).with(20, USER_ID.to_le_bytes());
    let record = record.with(24, GROUP_ID.to_le_bytes()).with(28, (stat.mode() as u16).to_le_bytes());
    let record = record.with(32, stat.inode.to_le_bytes()).with(40, stat.size.to_le_bytes());
    let record = record.with(48, stat.size.div_ceil(512).to_le_bytes()).with_time(64, stat.accessed);
    let record = record.with_time(96, stat.modified).with_time(112, stat.modified).with(140, 1u32.to_le_bytes());
    thread.write_bytes(thread.pointer(4), &record.0).map(done)
}

pub(super) async fn access<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    let (path, wanted) = (thread.path::<FROM>(0)?, thread.argument(FROM) as u32);
    // The guest's user owns every file.
    let allowed = thread.files().stat(&path, Follow::Yes)?.permissions >> 6 & 7;
    match wanted {
        8.. => Err(Errno::EINVAL),
        _ if wanted & !allowed != 0 => Err(Errno::EACCES),
        _ => Ok(Return::ZERO),
    }
}

pub(super) async fn mkdir<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    let path = thread.path::<FROM>(0)?;
    thread.files().create_folder(&path, thread.process.descriptors.masked(thread.argument(FROM) as u32)).map(done)
}

pub(super) async fn rmdir(thread: &mut Thread) -> Result<Return, Errno> {
    let path = thread.path::<PLAIN>(0)?;
    thread.files().remove_folder(&path).map(done)
}

pub(super) async fn unlink<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    let path = thread.path::<FROM>(0)?;
    // AT_REMOVEDIR
    if FROM == AT && thread.has_flag(2, 0x800, 0x200) {
        return thread.files().remove_folder(&path).map(done);
    }
    match thread.files().remove_file(&path) {
        Err(Errno::EISDIR) => Err(thread.by_abi(Errno::EPERM, Errno::EISDIR)),
        outcome => outcome.map(done),
    }
}

pub(super) async fn rename<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    let (from, to) = (thread.path::<FROM>(0)?, thread.path::<FROM>(FROM)?);
    thread.files().rename(&from, &to).map(done)
}

pub(super) async fn renameat2(thread: &mut Thread) -> Result<Return, Errno> {
    if thread.int(4) == 0 { rename::<AT>(thread).await } else { Err(Errno::EINVAL) }
}

pub(super) async fn link<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    const AT_SYMLINK_FOLLOW: u64 = 0x400;
    let (from, to) = (thread.path::<FROM>(0)?, thread.path::<FROM>(FROM)?);
    let follow = if FROM == PLAIN || thread.argument(4) & AT_SYMLINK_FOLLOW != 0 { Follow::Yes } else { Follow::No };
    thread.files().link(&from, follow, &to).map(done)
}

pub(super) async fn symlink<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    let (target, path) = (thread.path_text(0)?, thread.path::<FROM>(1)?);
    thread.files().symlink(Path::new(OsStr::from_bytes(&target)), &path).map(done)
}

pub(super) async fn readlink<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    let path = thread.path::<FROM>(0)?;
    let target = thread.files().read_link(&path)?;
    let text = target.as_os_str().as_bytes();
    let text = &text[..text.len().min(thread.argument(FROM + 1) as usize)];
    thread.write_bytes(thread.pointer(FROM), text).map(|()| Return::Int(text.len() as u64))
}

pub(super) async fn realpathat(thread: &mut Thread) -> Result<Return, Errno> {
    let path = thread.path::<AT>(0)?;
    let canonical = thread.files().canonical(&path)?;
    thread.return_path(2, &canonical, Errno::ENAMETOOLONG).map(|_| Return::ZERO)
}

pub(super) async fn chmod<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    let path = thread.path::<FROM>(0)?;
    // Linux's `fchmodat` has no flags.
    let follow = if FROM == AT && thread.process.is_pure_capability() { thread.follow(3) } else { Follow::Yes };
    if thread.files().stat(&path, follow)?.kind == FileKind::Symlink {
        return Err(Errno::ENOTSUP);
    }
    thread.files().set_permissions(&path, thread.argument(FROM) as u32).map(done)
}

pub(super) async fn chown<const FROM: u32>(thread: &mut Thread) -> Result<Return, Errno> {
    let path = thread.path::<FROM>(0)?;
    thread.files().stat(&path, Follow::No)?;
    keep_owner(thread.int(FROM), thread.int(FROM + 1)).map(done)
}

pub(super) async fn truncate(thread: &mut Thread) -> Result<Return, Errno> {
    let (path, length) = (thread.path::<PLAIN>(0)?, thread.file_offset(1)?);
    thread.files().open(&path, OpenFlags::WRITE, 0)?.truncate(length).map(done)
}

pub(super) async fn utimes(thread: &mut Thread) -> Result<Return, Errno> {
    let (path, times) = (thread.path::<PLAIN>(0)?, thread.time_changes(1, Precision::Microseconds)?);
    thread.files().set_times(&path, Follow::Yes, times).map(done)
}

pub(super) async fn utimensat(thread: &mut Thread) -> Result<Return, Errno> {
    let times = thread.time_changes(2, Precision::Nanoseconds)?;
    // This is how Linux does `futimens`.
    if thread.optional(1).is_none() && !thread.process.is_pure_capability() {
        return thread.files().set_open_times(&*thread.file(0)?, times).map(done);
    }
    let path = thread.path::<AT>(0)?;
    thread.files().set_times(&path, thread.follow(3), times).map(done)
}

pub(super) async fn futimens(thread: &mut Thread) -> Result<Return, Errno> {
    let times = thread.time_changes(1, Precision::Nanoseconds)?;
    thread.files().set_open_times(&*thread.file(0)?, times).map(done)
}

pub(super) async fn chdir(thread: &mut Thread) -> Result<Return, Errno> {
    let path = thread.path::<PLAIN>(0)?;
    thread.process.descriptors.change_directory(&path).map(done)
}

pub(super) async fn fchdir(thread: &mut Thread) -> Result<Return, Errno> {
    let table = &thread.process.descriptors;
    table.change_directory(&table.locate(Some(thread.int(0)), b".")?).map(done)
}

pub(super) async fn getcwd(thread: &mut Thread) -> Result<Return, Errno> {
    let length = thread.return_path(0, &thread.process.descriptors.working_directory(), Errno::ERANGE)?;
    Ok(Return::Int(thread.by_abi(0, length)))
}

pub(super) async fn umask(thread: &mut Thread) -> Result<Return, Errno> {
    Ok(Return::Int(thread.process.descriptors.replace_umask(thread.argument(0) as u32).into()))
}
