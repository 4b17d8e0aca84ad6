//! The numbers and structures of descriptors, paths and locks.

use std::mem::offset_of;
use std::sync::Arc;

use capsweep_io::{Errno, LockRules, OpenFile, OpenFlags, Stat, two_way_pipe};
use capsweep_os::{Pointer, Thread};
use capsweep_posix::descriptors::{Command, Control, EntryHeader};
use capsweep_posix::identity::{GROUP_ID, USER_ID};
use capsweep_posix::locks::{Holder, LockKind, LockRecord};
use capsweep_posix::paths::{AtFlags, BLOCK_SIZE, DEVICE, SECTOR_SIZE};
use capsweep_posix::readiness::HangUps;
use capsweep_posix::time::Time;
use capsweep_posix::{FileAbi, FlagBits, Numbers};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::CheriBsd;
use crate::kqueue::Queue;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct StatRecord {
    device: u64,
    inode: u64,
    links: u64,
    mode: u16,
    bsd_flags: u16,
    user: u32,
    group: u32,
    padding: u32,
    special_device: u64,
    accessed: Time,
    modified: Time,
    changed: Time,
    born: Time,
    size: u64,
    blocks: u64,
    block_size: u32,
    flags: u32,
    generation: u64,
    spare: [u64; 10],
}
const _: () = assert!(size_of::<StatRecord>() == 224);

impl From<&Stat> for StatRecord {
    fn from(stat: &Stat) -> Self {
        Self {
            device: DEVICE.into(),
            inode: stat.inode,
            links: stat.links,
            mode: stat.mode() as u16,
            user: USER_ID,
            group: GROUP_ID,
            accessed: stat.accessed.into(),
            modified: stat.modified.into(),
            changed: stat.modified.into(),
            born: stat.modified.into(),
            size: stat.size,
            blocks: stat.size.div_ceil(SECTOR_SIZE),
            block_size: BLOCK_SIZE,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Flock {
    start: i64,
    length: i64,
    pid: i32,
    kind: u16,
    whence: u16,
    system: i32,
}

impl From<LockRecord> for Flock {
    fn from(LockRecord { kind, whence, start, length, pid }: LockRecord) -> Self {
        Self { start, length, pid, kind, whence, system: 0 }
    }
}

impl From<Flock> for LockRecord {
    fn from(Flock { start, length, pid, kind, whence, .. }: Flock) -> Self {
        Self { kind, whence, start, length, pid }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Dirent {
    inode: u64,
    next: u64,
    size: u16,
    kind: u8,
    first_padding: u8,
    name_length: u16,
    second_padding: u16,
}

impl From<EntryHeader> for Dirent {
    fn from(EntryHeader { inode, next, size, kind, name_length }: EntryHeader) -> Self {
        Self { inode, next, size, kind, name_length, ..Self::default() }
    }
}

impl FileAbi for CheriBsd {
    type Stat = StatRecord;
    type Flock = Flock;
    type Dirent = Dirent;

    const PATH_MAX: usize = 1024;
    const OPEN_FLAGS: FlagBits<OpenFlags> = FlagBits(&[
        (OpenFlags::NONBLOCK, 0x4),
        (OpenFlags::APPEND, 0x8),
        (OpenFlags::SYNC, 0x80),
        (OpenFlags::NO_FOLLOW, 0x100),
        (OpenFlags::CREATE, 0x200),
        (OpenFlags::TRUNCATE, 0x400),
        (OpenFlags::EXCLUSIVE, 0x800),
        (OpenFlags::DIRECTORY, 0x2_0000),
    ]);
    const O_CLOEXEC: u32 = 0x10_0000;
    const OPEN_LOCKS: &[(u32, LockKind)] = &[(0x20, LockKind::Exclusive), (0x10, LockKind::Shared)];
    const AT_FLAGS: FlagBits<AtFlags> = FlagBits(&[
        (AtFlags::NO_FOLLOW, 0x200),
        (AtFlags::FOLLOW, 0x400),
        (AtFlags::REMOVE_FOLDER, 0x800),
        (AtFlags::EMPTY_PATH, 0x4000),
    ]);
    const UTIME_NOW: i64 = -1;
    const UTIME_OMIT: i64 = -2;
    const FCNTL_COMMANDS: Numbers<Command> = Numbers(&[
        (0, Command::Duplicate { close_on_exec: false }),
        (1, Command::GetDescriptorFlags),
        (2, Command::SetDescriptorFlags),
        (3, Command::GetFlags),
        (4, Command::SetFlags),
        (10, Command::DuplicateTo { close_on_exec: false }),
        (11, Command::GetLock(Holder::Process)),
        (12, Command::SetLock { holder: Holder::Process, waits: false }),
        (13, Command::SetLock { holder: Holder::Process, waits: true }),
        (17, Command::Duplicate { close_on_exec: true }),
        (18, Command::DuplicateTo { close_on_exec: true }),
        (21, Command::IsUnionStack),
    ]);
    const IOCTL_REQUESTS: Numbers<Control> = Numbers(&[
        (0x4004_667f, Control::BytesWaiting),
        (0x8004_667e, Control::SetNonblocking),
        (0x2000_6601, Control::SetCloseOnExec(true)),
        (0x2000_6602, Control::SetCloseOnExec(false)),
        (0x402c_7413, Control::TerminalModes),
        (0x4008_7468, Control::TerminalSize),
    ]);
    const LOCK_KINDS: Numbers<LockKind, u16> =
        Numbers(&[(1, LockKind::Shared), (2, LockKind::Unlocked), (3, LockKind::Exclusive)]);
    const LOCK_KIND_OFFSET: usize = offset_of!(Flock, kind);
    const LOCK_RULES: LockRules = LockRules::FreeBsd;
    const FOLDER_IS_NOT_A_FILE: Errno = Errno::EPERM;
    const HANG_UPS: HangUps =
        HangUps { drained_pipe_is_readable: true, stays_writable: false, broken_pipe_is_error: false };

    fn termios(file: &OpenFile) -> Option<Vec<u8>> {
        file.object().terminal_modes().map(|modes| modes.freebsd())
    }

    fn pipe() -> (Arc<OpenFile>, Arc<OpenFile>) {
        two_way_pipe()
    }

    fn can_hang_up(file: &OpenFile) -> bool {
        file.downcast::<Queue>().is_none()
    }
}

pub(crate) async fn getcwd(thread: &mut Thread, to: Pointer, room: u64) -> Result<(), Errno> {
    capsweep_posix::paths::getcwd(thread, to, room).await.map(drop)
}
