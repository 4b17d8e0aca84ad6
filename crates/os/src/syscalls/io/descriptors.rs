//! Calls on descriptors, other than reading and writing.

use std::io::SeekFrom;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use capsweep_cap::Perms;
use capsweep_io::{Descriptors, Direction, Entry, Errno, Fd, OpenFile, OpenFlags, pipe, two_way_pipe};

use super::abi::{Record, keep_owner};
use super::locks::{self, Holder};
use crate::{Return, Thread};

/// The most bytes of folder entries that one call returns.
const MOST_ENTRY_BYTES: u64 = 64 << 10;

pub(super) fn descriptor(fd: Fd) -> Return {
    Return::Int(fd as u64)
}

pub(super) fn done((): ()) -> Return {
    Return::ZERO
}

pub(super) async fn close(thread: &mut Thread) -> Result<Return, Errno> {
    thread.process.descriptors.close(thread.int(0)).map(done)
}

pub(super) async fn close_range(thread: &mut Thread) -> Result<Return, Errno> {
    const CLOSE_RANGE_CLOEXEC: u64 = 4;
    let (first, last, table) = (thread.argument(0) as u32, thread.argument(1) as u32, &thread.process.descriptors);
    if first > last {
        return Err(Errno::EINVAL);
    }
    let only_marks = thread.argument(2) & CLOSE_RANGE_CLOEXEC != 0;
    for fd in (first..=last.min(Descriptors::LIMIT as u32)).map(|fd| fd as Fd) {
        // Numbers that are not open are skipped.
        let _ = if only_marks { table.set_close_on_exec(fd, true) } else { table.close(fd) };
    }
    Ok(Return::ZERO)
}

pub(super) async fn dup(thread: &mut Thread) -> Result<Return, Errno> {
    thread.process.descriptors.duplicate(thread.int(0), 0, false).map(descriptor)
}

pub(super) async fn dup2(thread: &mut Thread) -> Result<Return, Errno> {
    duplicate_to(thread, thread.int(1), false)
}

pub(super) async fn dup3(thread: &mut Thread) -> Result<Return, Errno> {
    if thread.int(0) == thread.int(1) {
        return Err(Errno::EINVAL);
    }
    duplicate_to(thread, thread.int(1), thread.has_close_on_exec(2))
}

fn duplicate_to(thread: &Thread, target: Fd, close_on_exec: bool) -> Result<Return, Errno> {
    thread.process.descriptors.duplicate_to(thread.int(0), target, close_on_exec).map(|()| descriptor(target))
}

pub(super) async fn pipe2(thread: &mut Thread) -> Result<Return, Errno> {
    let nonblocking = thread.open_flags(1).contains(OpenFlags::NONBLOCK);
    let ends = if thread.process.is_pure_capability() { two_way_pipe() } else { pipe() };
    return_pair(thread, 0, ends, nonblocking, thread.has_close_on_exec(1))
}

/// Gives two files descriptors, and stores those through the `index`th argument.
pub(super) fn return_pair(
    thread: &mut Thread,
    index: u32,
    files: (Arc<OpenFile>, Arc<OpenFile>),
    nonblocking: bool,
    close_on_exec: bool,
) -> Result<Return, Errno> {
    files.0.set_nonblocking(nonblocking);
    files.1.set_nonblocking(nonblocking);
    let pair = thread.process.descriptors.insert_pair(files, close_on_exec)?;
    let stored = thread.write_bytes(thread.pointer(index), pair.map(Fd::to_le_bytes).as_flattened());
    if stored.is_err() {
        pair.into_iter().try_for_each(|fd| thread.process.descriptors.close(fd))?;
    }
    stored.map(done)
}

pub(super) async fn lseek(thread: &mut Thread) -> Result<Return, Errno> {
    let file = thread.file(0)?;
    let to = match thread.int(2) {
        0 => SeekFrom::Start(thread.file_offset(1)?),
        1 => SeekFrom::Current(thread.argument(1) as i64),
        2 => SeekFrom::End(thread.argument(1) as i64),
        _ => return Err(Errno::EINVAL),
    };
    file.seek(to).map(Return::Int)
}

pub(super) async fn fstat(thread: &mut Thread) -> Result<Return, Errno> {
    let stat = thread.file(0)?.stat()?;
    thread.write_stat(thread.pointer(1), &stat).map(done)
}

pub(super) async fn ftruncate(thread: &mut Thread) -> Result<Return, Errno> {
    thread.file(0)?.truncate(thread.file_offset(1)?).map(done)
}

pub(super) async fn fsync(thread: &mut Thread) -> Result<Return, Errno> {
    let file = thread.file(0)?;
    // The host may take milliseconds, which no pause should wait for.
    thread.wait("the disk", async { file.sync() }).await.map(done)
}

pub(super) async fn fchmod(thread: &mut Thread) -> Result<Return, Errno> {
    thread.files().set_open_permissions(&*thread.file(0)?, thread.argument(1) as u32).map(done)
}

pub(super) async fn fchown(thread: &mut Thread) -> Result<Return, Errno> {
    thread.file(0)?;
    keep_owner(thread.int(1), thread.int(2)).map(done)
}

/// FreeBSD's `getdirentries` and Linux's `getdents64`.
pub(super) async fn getdents(thread: &mut Thread) -> Result<Return, Errno> {
    let (file, room) = (thread.file(0)?, thread.argument(2).min(MOST_ENTRY_BYTES));
    thread.check(thread.pointer(1), room, Perms::STORE)?;
    let start = file.seek(SeekFrom::Current(0)).map_err(|_| Errno::ENOTDIR)?;
    let (mut records, mut is_full) = (Vec::new(), false);
    file.read_entries(|entry, next| {
        let record = encode_entry(entry, next, thread.by_abi(24, 19));
        is_full = records.len() + record.len() > room as usize;
        if !is_full {
            records.extend(record);
        }
        !is_full
    })?;
    if is_full && records.is_empty() {
        return Err(Errno::EINVAL);
    }
    thread.write_bytes(thread.pointer(1), &records)?;
    if let Some(position) = thread.optional(3).filter(|_| thread.process.is_pure_capability()) {
        thread.write_u64(position, start)?;
    }
    Ok(Return::Int(records.len() as u64))
}

/// A `struct dirent`. Linux's is FreeBSD's with the name in the place of its length.
fn encode_entry(entry: &Entry, next: u64, name_offset: usize) -> Vec<u8> {
    let name = entry.name.as_bytes();
    let size = (name_offset + name.len() + 1).next_multiple_of(8);
    let header = Record::<24>::zeroed().with(0, entry.inode.to_le_bytes()).with(8, next.to_le_bytes());
    let header = header.with(16, (size as u16).to_le_bytes()).with(18, [entry.kind.number()]);
    let mut record = [&header.with(20, (name.len() as u16).to_le_bytes()).0[..name_offset], name].concat();
    record.resize(size, 0);
    record
}

pub(super) async fn ioctl(thread: &mut Thread) -> Result<Return, Errno> {
    let (file, data) = (thread.file(0)?, thread.pointer(2));
    let is = |freebsd: u32, linux: u32| thread.argument(1) as u32 == thread.by_abi(freebsd, linux);
    let terminal = || file.object().terminal_size().ok_or(Errno::ENOTTY);
    match () {
        // FIONREAD
        () if is(0x4004_667f, 0x541b) => {
            let waiting = file.poll(Direction::Read).map_or(0, |ready| ready.amount);
            thread.write_u32(data, waiting.min(i32::MAX as u64) as u32)
        }
        // FIONBIO
        () if is(0x8004_667e, 0x5421) => thread.read_u32(data).map(|on| file.set_nonblocking(on != 0)),
        // FIOCLEX and FIONCLEX
        () if is(0x2000_6601, 0x5451) => thread.process.descriptors.set_close_on_exec(thread.int(0), true),
        () if is(0x2000_6602, 0x5450) => thread.process.descriptors.set_close_on_exec(thread.int(0), false),
        // TIOCGETA or TCGETS, by which `isatty` asks.
        () if is(0x402c_7413, 0x5401) => {
            let modes = file.object().terminal_modes().ok_or(Errno::ENOTTY)?;
            thread.write_bytes(data, &thread.by_abi(modes.freebsd(), modes.linux()))
        }
        // TIOCGWINSZ
        () if is(0x4008_7468, 0x5413) => {
            let (rows, columns) = terminal()?;
            thread.write_bytes(data, [rows, columns, 0, 0].map(u16::to_le_bytes).as_flattened())
        }
        () => Err(Errno::ENOTTY),
    }
    .map(done)
}

#[derive(Clone, Copy)]
enum Command {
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

impl Command {
    fn decode(number: i32, is_freebsd: bool) -> Option<Self> {
        Some(match (number, is_freebsd) {
            (0, _) => Self::Duplicate { close_on_exec: false },
            (1, _) => Self::GetDescriptorFlags,
            (2, _) => Self::SetDescriptorFlags,
            (3, _) => Self::GetFlags,
            (4, _) => Self::SetFlags,
            (11, true) | (5, false) => Self::GetLock(Holder::Process),
            (12, true) | (6, false) => Self::SetLock { holder: Holder::Process, waits: false },
            (13, true) | (7, false) => Self::SetLock { holder: Holder::Process, waits: true },
            (36, false) => Self::GetLock(Holder::OpenFile),
            (37, false) => Self::SetLock { holder: Holder::OpenFile, waits: false },
            (38, false) => Self::SetLock { holder: Holder::OpenFile, waits: true },
            (17, true) | (1030, false) => Self::Duplicate { close_on_exec: true },
            (10 | 18, true) => Self::DuplicateTo { close_on_exec: number == 18 },
            (21, true) => Self::IsUnionStack,
            _ => return None,
        })
    }
}

pub(super) async fn fcntl(thread: &mut Thread) -> Result<Return, Errno> {
    let (fd, file, value, table) = (thread.int(0), thread.file(0)?, thread.int(2), &thread.process.descriptors);
    match Command::decode(thread.int(1), thread.process.is_pure_capability()).ok_or(Errno::EINVAL)? {
        Command::Duplicate { close_on_exec } => table.duplicate(fd, value, close_on_exec).map(descriptor),
        Command::DuplicateTo { close_on_exec } => duplicate_to(thread, value, close_on_exec),
        Command::GetDescriptorFlags => table.close_on_exec(fd).map(|on| Return::Int(on.into())),
        Command::SetDescriptorFlags => table.set_close_on_exec(fd, value & 1 != 0).map(done),
        Command::GetFlags => Ok(Return::Int(thread.encode_open_flags(file.flags()).into())),
        Command::SetFlags => {
            file.set_nonblocking(thread.open_flags(2).contains(OpenFlags::NONBLOCK));
            file.set_append(thread.open_flags(2).contains(OpenFlags::APPEND)).map(done)
        }
        Command::GetLock(holder) => locks::get_record_lock(thread, &file, holder).map(done),
        Command::SetLock { holder, waits } => locks::set_record_lock(thread, &file, holder, waits).await.map(done),
        Command::IsUnionStack => Ok(Return::ZERO),
    }
}
