//! Calls on descriptors, other than reading and writing.

use std::io::SeekFrom;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use capsweep_cap::Perms;
use capsweep_io::{Descriptors, Direction, Entry, Errno, Fd, OpenFile, OpenFlags};
use capsweep_os::{Argument, Place, Pointer, Raw, Thread};

use crate::identity::{GROUP_ID, USER_ID};
use crate::locks::{Holder, LockKind, get_record_lock, set_record_lock};
use crate::transfer::file_offset;
use crate::{FileAbi, Numbers};

/// The most bytes of folder entries that one call returns.
const MOST_ENTRY_BYTES: u64 = 64 << 10;
const ACCESS_MODE_BITS: u32 = 3;
const ACCESS_MODES: Numbers<OpenFlags> =
    Numbers(&[(0, OpenFlags::READ), (1, OpenFlags::WRITE), (2, OpenFlags::READ_WRITE)]);

/// The flags of `open`, and of the calls that borrow them.
#[derive(Clone, Copy)]
pub struct OpenMode {
    pub(crate) flags: OpenFlags,
    pub(crate) close_on_exec: bool,
    pub(crate) lock: Option<LockKind>,
}

impl OpenMode {
    fn from_bits<A: FileAbi>(bits: u32) -> Self {
        let access = ACCESS_MODES.decode(bits & ACCESS_MODE_BITS).unwrap_or(OpenFlags::empty());
        Self {
            flags: access | A::OPEN_FLAGS.decode(bits),
            close_on_exec: bits & A::O_CLOEXEC != 0,
            lock: A::OPEN_LOCKS.iter().find(|(bit, _)| bits & bit != 0).map(|(_, kind)| *kind),
        }
    }
}

impl<A: FileAbi> Argument<A> for OpenMode {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        Ok(Self::from_bits::<A>(raw.bits()))
    }

    fn show(raw: Raw<'_>) -> String {
        format!("{:#x}", raw.bits())
    }
}

pub async fn close(thread: &mut Thread, fd: Fd) -> Result<(), Errno> {
    thread.descriptors().close(fd)
}

pub async fn close_range(thread: &mut Thread, first: u32, last: u32, flags: u32) -> Result<(), Errno> {
    const CLOSE_RANGE_CLOEXEC: u32 = 4;
    if first > last {
        return Err(Errno::EINVAL);
    }
    let table = thread.descriptors();
    let only_marks = flags & CLOSE_RANGE_CLOEXEC != 0;
    for fd in (first..=last.min(Descriptors::LIMIT as u32)).map(|fd| fd as Fd) {
        // Numbers that are not open are skipped.
        let _ = if only_marks { table.set_close_on_exec(fd, true) } else { table.close(fd) };
    }
    Ok(())
}

pub async fn dup(thread: &mut Thread, fd: Fd) -> Result<Fd, Errno> {
    thread.descriptors().duplicate(fd, 0, false)
}

pub async fn dup2(thread: &mut Thread, fd: Fd, target: Fd) -> Result<Fd, Errno> {
    thread.descriptors().duplicate_to(fd, target, false).map(|()| target)
}

pub async fn dup3(thread: &mut Thread, fd: Fd, target: Fd, how: OpenMode) -> Result<Fd, Errno> {
    if fd == target {
        return Err(Errno::EINVAL);
    }
    thread.descriptors().duplicate_to(fd, target, how.close_on_exec).map(|()| target)
}

pub async fn pipe2<A: FileAbi>(thread: &mut Thread, to: Pointer, how: OpenMode) -> Result<(), Errno> {
    return_pair(thread, to, A::pipe(), how.flags.contains(OpenFlags::NONBLOCK), how.close_on_exec)
}

/// Gives two files descriptors, and stores those.
pub(crate) fn return_pair(
    thread: &mut Thread,
    to: Pointer,
    files: (Arc<OpenFile>, Arc<OpenFile>),
    nonblocking: bool,
    close_on_exec: bool,
) -> Result<(), Errno> {
    files.0.set_nonblocking(nonblocking);
    files.1.set_nonblocking(nonblocking);
    let pair = thread.descriptors().insert_pair(files, close_on_exec)?;
    let stored = thread.write(to, &pair);
    if stored.is_err() {
        pair.into_iter().try_for_each(|fd| thread.descriptors().close(fd))?;
    }
    stored
}

/// What an offset in a file counts from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whence {
    Start,
    Current,
    End,
}

impl Whence {
    pub(crate) const NUMBERS: Numbers<Self> = Numbers(&[(0, Self::Start), (1, Self::Current), (2, Self::End)]);
}

impl<A> Argument<A> for Whence {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        Self::NUMBERS.decode(raw.bits()).ok_or(Errno::EINVAL)
    }
}

pub async fn lseek(_: &mut Thread, file: Arc<OpenFile>, offset: i64, whence: Whence) -> Result<u64, Errno> {
    file.seek(match whence {
        Whence::Start => SeekFrom::Start(file_offset(offset)?),
        Whence::Current => SeekFrom::Current(offset),
        Whence::End => SeekFrom::End(offset),
    })
}

pub async fn fstat<A: FileAbi>(thread: &mut Thread, file: Arc<OpenFile>, to: Pointer) -> Result<(), Errno> {
    thread.write(to, &A::Stat::from(&file.stat()?))
}

pub async fn ftruncate(_: &mut Thread, file: Arc<OpenFile>, length: i64) -> Result<(), Errno> {
    file.truncate(file_offset(length)?)
}

pub async fn fsync(thread: &mut Thread, file: Arc<OpenFile>) -> Result<(), Errno> {
    // The host may take milliseconds, which no pause should wait for.
    thread.wait("the disk", async { file.sync() }).await
}

pub async fn fchmod(thread: &mut Thread, file: Arc<OpenFile>, mode: u32) -> Result<(), Errno> {
    thread.files().set_open_permissions(&file, mode)
}

pub async fn fchown(_: &mut Thread, _file: Arc<OpenFile>, user: i32, group: i32) -> Result<(), Errno> {
    keep_owner(user, group)
}

/// What `chown` does on a machine with one user: nothing, or `EPERM`.
pub fn keep_owner(user: i32, group: i32) -> Result<(), Errno> {
    let keeps = |wanted: i32, own: u32| wanted == -1 || wanted as u32 == own;
    if keeps(user, USER_ID) && keeps(group, GROUP_ID) { Ok(()) } else { Err(Errno::EPERM) }
}

/// What a `struct dirent` says before its name.
pub struct EntryHeader {
    pub inode: u64,
    /// The position of the next entry.
    pub next: u64,
    /// That of the whole record.
    pub size: u16,
    pub kind: u8,
    pub name_length: u16,
}

/// Reads a folder's entries, and stores the `position` of the first.
pub async fn getdents<A: FileAbi>(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    to: Pointer,
    room: u64,
    position: Option<Pointer>,
) -> Result<usize, Errno> {
    let room = room.min(MOST_ENTRY_BYTES);
    thread.check(to, room, Perms::STORE)?;
    let start = file.seek(SeekFrom::Current(0)).map_err(|_| Errno::ENOTDIR)?;
    let mut records = Vec::new();
    let mut is_full = false;
    file.read_entries(|entry, next| {
        let record = encode_entry::<A>(entry, next);
        is_full = records.len() + record.len() > room as usize;
        if !is_full {
            records.extend(record);
        }
        !is_full
    })?;
    if is_full && records.is_empty() {
        return Err(Errno::EINVAL);
    }
    thread.write_bytes(to, &records)?;
    thread.write_if_asked(position, &start)?;
    Ok(records.len())
}

fn encode_entry<A: FileAbi>(entry: &Entry, next: u64) -> Vec<u8> {
    let name = entry.name.as_bytes();
    let size = (size_of::<A::Dirent>() + name.len() + 1).next_multiple_of(align_of::<u64>());
    let header = EntryHeader {
        inode: entry.inode,
        next,
        size: size as u16,
        kind: entry.kind.number(),
        name_length: name.len() as u16,
    };
    let mut record = [zerocopy::IntoBytes::as_bytes(&A::Dirent::from(header)), name].concat();
    record.resize(size, 0);
    record
}

/// A request of `ioctl`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    BytesWaiting,
    SetNonblocking,
    SetCloseOnExec(bool),
    /// This is how `isatty` asks.
    TerminalModes,
    TerminalSize,
}

pub async fn ioctl<A: FileAbi>(thread: &mut Thread, fd: Fd, request: u32, data: Pointer) -> Result<(), Errno> {
    let file = thread.descriptors().get(fd)?;
    match A::IOCTL_REQUESTS.decode(request).ok_or(Errno::ENOTTY)? {
        Control::BytesWaiting => {
            let waiting = file.poll(Direction::Read).map_or(0, |ready| ready.amount);
            thread.write(data, &i32::try_from(waiting).unwrap_or(i32::MAX))
        }
        Control::SetNonblocking => thread.read_u32(data).map(|on| file.set_nonblocking(on != 0)),
        Control::SetCloseOnExec(on) => thread.descriptors().set_close_on_exec(fd, on),
        Control::TerminalModes => thread.write_bytes(data, &A::termios(&file).ok_or(Errno::ENOTTY)?),
        Control::TerminalSize => {
            let (rows, columns) = file.object().terminal_size().ok_or(Errno::ENOTTY)?;
            thread.write(data, &[rows, columns, 0, 0])
        }
    }
}

/// A command of `fcntl`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Duplicate { close_on_exec: bool },
    DuplicateTo { close_on_exec: bool },
    GetDescriptorFlags,
    SetDescriptorFlags,
    GetFlags,
    SetFlags,
    GetLock(Holder),
    SetLock { holder: Holder, waits: bool },
    IsUnionStack,
}

/// The last argument is a number or a pointer, as the command has it.
pub async fn fcntl<A: FileAbi>(thread: &mut Thread, fd: Fd, command: u32, argument: Pointer) -> Result<i32, Errno> {
    const FD_CLOEXEC: i32 = 1;
    let table = thread.descriptors();
    let file = table.get(fd)?;
    let value = argument.get(thread).address() as i32;
    match A::FCNTL_COMMANDS.decode(command).ok_or(Errno::EINVAL)? {
        Command::Duplicate { close_on_exec } => return table.duplicate(fd, value, close_on_exec),
        Command::DuplicateTo { close_on_exec } => return table.duplicate_to(fd, value, close_on_exec).map(|()| value),
        Command::GetDescriptorFlags => return table.close_on_exec(fd).map(i32::from),
        Command::GetFlags => {
            let access = ACCESS_MODES.encode(file.flags() & OpenFlags::READ_WRITE).unwrap_or(ACCESS_MODE_BITS);
            return Ok((access | A::OPEN_FLAGS.encode(file.flags())) as i32);
        }
        Command::SetDescriptorFlags => table.set_close_on_exec(fd, value & FD_CLOEXEC != 0)?,
        Command::SetFlags => {
            let flags = A::OPEN_FLAGS.decode(value as u32);
            file.set_nonblocking(flags.contains(OpenFlags::NONBLOCK));
            file.set_append(flags.contains(OpenFlags::APPEND))?;
        }
        Command::GetLock(holder) => get_record_lock::<A>(thread, &file, argument, holder)?,
        Command::SetLock { holder, waits } => set_record_lock::<A>(thread, fd, &file, argument, holder, waits).await?,
        Command::IsUnionStack => {}
    }
    Ok(0)
}
