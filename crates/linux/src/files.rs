//! The numbers and structures of descriptors, paths and locks.

use std::mem::offset_of;
use std::sync::Arc;

use capsweep_io::{Errno, Fd, LockRules, OpenFile, OpenFlags, Stat};
use capsweep_os::{Pointer, Thread};
use capsweep_posix::descriptors::{Command, Control, EntryHeader};
use capsweep_posix::identity::{GROUP_ID, USER_ID};
use capsweep_posix::locks::{Holder, LockKind, LockRecord};
use capsweep_posix::paths::{AtFlags, BLOCK_SIZE, DEVICE, PathName, SECTOR_SIZE, stat_at};
use capsweep_posix::readiness::{HangUps, Sets, select_until};
use capsweep_posix::signals::mask_during_call;
use capsweep_posix::time::{Precision, Time};
use capsweep_posix::{FileAbi, FlagBits, Numbers, paths};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Linux;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct StatRecord {
    device: u64,
    inode: u64,
    mode: u32,
    links: u32,
    user: u32,
    group: u32,
    special_device: u64,
    first_padding: u64,
    size: u64,
    block_size: u32,
    second_padding: u32,
    blocks: u64,
    accessed: Time,
    modified: Time,
    changed: Time,
    unused: u64,
}
const _: () = assert!(size_of::<StatRecord>() == 128);

impl From<&Stat> for StatRecord {
    fn from(stat: &Stat) -> Self {
        Self {
            device: DEVICE.into(),
            inode: stat.inode,
            mode: stat.mode(),
            links: stat.links as u32,
            user: USER_ID,
            group: GROUP_ID,
            size: stat.size,
            block_size: BLOCK_SIZE,
            blocks: stat.size.div_ceil(SECTOR_SIZE),
            accessed: stat.accessed.into(),
            modified: stat.modified.into(),
            changed: stat.modified.into(),
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Statx {
    mask: u32,
    block_size: u32,
    attributes: u64,
    links: u32,
    user: u32,
    group: u32,
    mode: u16,
    padding: u16,
    inode: u64,
    size: u64,
    blocks: u64,
    attributes_mask: u64,
    accessed: Time,
    born: Time,
    changed: Time,
    modified: Time,
    special_device: [u32; 2],
    device: [u32; 2],
    spare: [u64; 14],
}
const _: () = assert!(size_of::<Statx>() == 256);

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Flock {
    kind: u16,
    whence: u16,
    padding: u32,
    start: i64,
    length: i64,
    pid: i32,
}

impl From<LockRecord> for Flock {
    fn from(LockRecord { kind, whence, start, length, pid }: LockRecord) -> Self {
        Self { kind, whence, padding: 0, start, length, pid }
    }
}

impl From<Flock> for LockRecord {
    fn from(Flock { kind, whence, start, length, pid, .. }: Flock) -> Self {
        Self { kind, whence, start, length, pid }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Dirent {
    inode: u64,
    next: u64,
    size: u16,
    kind: u8,
}

impl From<EntryHeader> for Dirent {
    fn from(EntryHeader { inode, next, size, kind, .. }: EntryHeader) -> Self {
        Self { inode, next, size, kind }
    }
}

impl FileAbi for Linux {
    type Stat = StatRecord;
    type Flock = Flock;
    type Dirent = Dirent;

    const PATH_MAX: usize = 4096;
    const OPEN_FLAGS: FlagBits<OpenFlags> = FlagBits(&[
        (OpenFlags::CREATE, 0x40),
        (OpenFlags::EXCLUSIVE, 0x80),
        (OpenFlags::TRUNCATE, 0x200),
        (OpenFlags::APPEND, 0x400),
        (OpenFlags::NONBLOCK, 0x800),
        // `O_SYNC` includes this bit, which alone is `O_DSYNC`.
        (OpenFlags::SYNC, 0x1000),
        (OpenFlags::DIRECTORY, 0x1_0000),
        (OpenFlags::NO_FOLLOW, 0x2_0000),
    ]);
    const O_CLOEXEC: u32 = 0x8_0000;
    const OPEN_LOCKS: &[(u32, LockKind)] = &[];
    const AT_FLAGS: FlagBits<AtFlags> = FlagBits(&[
        (AtFlags::NO_FOLLOW, 0x100),
        (AtFlags::REMOVE_FOLDER, 0x200),
        (AtFlags::FOLLOW, 0x400),
        (AtFlags::EMPTY_PATH, 0x1000),
    ]);
    const UTIME_NOW: i64 = 0x3fff_ffff;
    const UTIME_OMIT: i64 = 0x3fff_fffe;
    const FCNTL_COMMANDS: Numbers<Command> = Numbers(&[
        (0, Command::Duplicate { close_on_exec: false }),
        (1, Command::GetDescriptorFlags),
        (2, Command::SetDescriptorFlags),
        (3, Command::GetFlags),
        (4, Command::SetFlags),
        (5, Command::GetLock(Holder::Process)),
        (6, Command::SetLock { holder: Holder::Process, waits: false }),
        (7, Command::SetLock { holder: Holder::Process, waits: true }),
        (36, Command::GetLock(Holder::OpenFile)),
        (37, Command::SetLock { holder: Holder::OpenFile, waits: false }),
        (38, Command::SetLock { holder: Holder::OpenFile, waits: true }),
        (1030, Command::Duplicate { close_on_exec: true }),
    ]);
    const IOCTL_REQUESTS: Numbers<Control> = Numbers(&[
        (0x5401, Control::TerminalModes),
        (0x5413, Control::TerminalSize),
        (0x541b, Control::BytesWaiting),
        (0x5421, Control::SetNonblocking),
        (0x5450, Control::SetCloseOnExec(false)),
        (0x5451, Control::SetCloseOnExec(true)),
    ]);
    const LOCK_KINDS: Numbers<LockKind, u16> =
        Numbers(&[(0, LockKind::Shared), (1, LockKind::Exclusive), (2, LockKind::Unlocked)]);
    const LOCK_KIND_OFFSET: usize = offset_of!(Flock, kind);
    const LOCK_RULES: LockRules = LockRules::Linux;
    const FOLDER_IS_NOT_A_FILE: Errno = Errno::EISDIR;
    const HANG_UPS: HangUps =
        HangUps { drained_pipe_is_readable: false, stays_writable: true, broken_pipe_is_error: true };

    fn termios(file: &OpenFile) -> Option<Vec<u8>> {
        file.object().terminal_modes().map(|modes| modes.linux())
    }

    fn pipe() -> (Arc<OpenFile>, Arc<OpenFile>) {
        capsweep_io::pipe()
    }
}

pub(crate) async fn statx(
    thread: &mut Thread,
    folder: Fd,
    path: PathName,
    flags: AtFlags,
    _mask: u32,
    to: Pointer,
) -> Result<(), Errno> {
    const BASIC_STATS: u32 = 0x7ff;
    let stat = StatRecord::from(&stat_at(thread, folder, path, flags)?);
    let record = Statx {
        mask: BASIC_STATS,
        block_size: stat.block_size,
        links: stat.links,
        user: stat.user,
        group: stat.group,
        mode: stat.mode as u16,
        inode: stat.inode,
        size: stat.size,
        blocks: stat.blocks,
        accessed: stat.accessed,
        changed: stat.changed,
        modified: stat.modified,
        device: [0, DEVICE],
        ..Statx::default()
    };
    thread.write(to, &record)
}

pub(crate) async fn renameat2(
    thread: &mut Thread,
    folder: Fd,
    from: PathName,
    to_folder: Fd,
    to: PathName,
    flags: u32,
) -> Result<(), Errno> {
    if flags == 0 { paths::rename(thread, folder, from, to_folder, to).await } else { Err(Errno::EINVAL) }
}

/// Without a path, this is `futimens`.
pub(crate) async fn utimensat(
    thread: &mut Thread,
    folder: Fd,
    path: PathName,
    times: Option<Pointer>,
    flags: AtFlags,
) -> Result<(), Errno> {
    if path.is_null(thread) {
        return paths::futimens::<Linux>(thread, folder, times).await;
    }
    paths::utimensat::<Linux>(thread, folder, path, times, flags).await
}

/// The last argument points to the mask's pointer and size.
pub(crate) async fn pselect(
    thread: &mut Thread,
    count: i32,
    sets: Sets,
    timeout: Option<Pointer>,
    mask: Option<Pointer>,
) -> Result<usize, Errno> {
    let deadline = Precision::Nanoseconds.timeout(thread, timeout)?;
    if let Some(pair) = mask {
        let mask = thread.read_pointer(pair).await?;
        mask_during_call::<Linux>(thread, Some(mask).filter(|mask| mask.address() != 0))?;
    }
    select_until(thread, count, sets, deadline).await
}
