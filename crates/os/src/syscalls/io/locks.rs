//! `flock`, and the locks of `fcntl` and `open`.

use std::io::SeekFrom;
use std::ops::Range;
use std::sync::Arc;

use capsweep_io::{Direction, Errno, Lock, LockRules, LockStyle, OpenFile, Watch};

use super::abi::Record;
use super::descriptors::done;
use crate::{Return, Thread};

/// What `F_GETLK` gives as the process of a lock that has none.
const NO_PROCESS: i32 = -1;

/// Whom a lock belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    /// Children do not inherit it, and closing any descriptor for the file drops it.
    Process,
    /// `dup` and `fork` share it, and it goes with the last descriptor.
    OpenFile,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LockKind {
    Shared,
    Exclusive,
    Unlocked,
}

/// The offsets of the fields of a `struct flock`, and the `l_type` of each [`LockKind`].
struct FlockLayout {
    kind: usize,
    whence: usize,
    start: usize,
    length: usize,
    pid: usize,
    numbers: [u16; 3],
}

type Flock = Record<28>;

impl FlockLayout {
    const FREEBSD: Self = Self { start: 0, length: 8, pid: 16, kind: 20, whence: 22, numbers: [1, 3, 2] };
    const LINUX: Self = Self { kind: 0, whence: 2, start: 8, length: 16, pid: 24, numbers: [0, 1, 2] };

    fn of(thread: &Thread) -> Self {
        thread.by_abi(Self::FREEBSD, Self::LINUX)
    }

    fn number(&self, kind: LockKind) -> [u8; 2] {
        self.numbers[kind as usize].to_le_bytes()
    }

    fn decode(&self, record: &Flock, file: &OpenFile) -> Result<(LockKind, Range<u64>), Errno> {
        let kinds = [LockKind::Shared, LockKind::Exclusive, LockKind::Unlocked];
        let kind = kinds.into_iter().find(|kind| self.number(*kind) == record.field(self.kind)).ok_or(Errno::EINVAL)?;
        let origin = match u16::from_le_bytes(record.field(self.whence)) {
            0 => 0,
            1 => file.seek(SeekFrom::Current(0))?,
            2 => file.stat()?.size,
            _ => return Err(Errno::EINVAL),
        };
        let start = origin.checked_add_signed(i64::from_le_bytes(record.field(self.start))).ok_or(Errno::EINVAL)?;
        if !Lock::WHOLE_FILE.contains(&start) {
            return Err(Errno::EOVERFLOW);
        }
        let range = match i64::from_le_bytes(record.field(self.length)) {
            0 => start..Lock::WHOLE_FILE.end,
            length @ ..0 => start.checked_add_signed(length).ok_or(Errno::EINVAL)?..start,
            length => start..start + length.cast_unsigned(),
        };
        if range.end <= Lock::WHOLE_FILE.end { Ok((kind, range)) } else { Err(Errno::EOVERFLOW) }
    }

    fn encode(&self, lock: &Lock) -> Flock {
        let length = if lock.range.end == Lock::WHOLE_FILE.end { 0 } else { lock.range.end - lock.range.start };
        Flock::zeroed()
            .with(self.kind, self.number(if lock.exclusive { LockKind::Exclusive } else { LockKind::Shared }))
            .with(self.pid, lock.pid.unwrap_or(NO_PROCESS).to_le_bytes())
            .with(self.start, lock.range.start.to_le_bytes())
            .with(self.length, length.to_le_bytes())
    }
}

fn rules(thread: &Thread) -> LockRules {
    thread.by_abi(LockRules::FreeBsd, LockRules::Linux)
}

/// What the `struct flock` in the third argument asks for.
fn record_lock(thread: &mut Thread, file: &OpenFile, holder: Holder) -> Result<(LockKind, Lock), Errno> {
    let record = Record(thread.read_array(thread.pointer(2))?);
    let (kind, range) = FlockLayout::of(thread).decode(&record, file)?;
    let (owner, pid) = match holder {
        Holder::Process => (thread.process.descriptors.lock_owner(), Some(thread.process.id as i32)),
        Holder::OpenFile => (thread.files().backing(file)?.lock_owner, None),
    };
    Ok((kind, Lock { owner, pid, style: LockStyle::Record, range, exclusive: kind == LockKind::Exclusive }))
}

pub(super) fn get_record_lock(thread: &mut Thread, file: &OpenFile, holder: Holder) -> Result<(), Errno> {
    let (kind, wanted) = record_lock(thread, file, holder)?;
    if kind == LockKind::Unlocked {
        return Err(Errno::EINVAL);
    }
    let layout = FlockLayout::of(thread);
    let pointer = thread.pointer(2);
    match thread.files().conflicting_lock(file, &wanted, rules(thread))? {
        Some(held) => thread.write_bytes(pointer, &layout.encode(&held).0),
        None => thread.write_bytes(pointer.offset_by(layout.kind as i64), &layout.number(LockKind::Unlocked)),
    }
}

pub(super) async fn set_record_lock(
    thread: &mut Thread,
    file: &Arc<OpenFile>,
    holder: Holder,
    waits: bool,
) -> Result<(), Errno> {
    let (kind, lock) = record_lock(thread, file, holder)?;
    match kind {
        LockKind::Shared => file.object_for(Direction::Read)?,
        LockKind::Exclusive => file.object_for(Direction::Write)?,
        LockKind::Unlocked => return thread.files().unlock(file, &lock),
    };
    acquire(thread, file, lock.clone(), waits).await?;
    // If another thread has closed the descriptor meanwhile, nothing else would ever drop the lock.
    if holder == Holder::Process && !thread.file(0).is_ok_and(|now| Arc::ptr_eq(&now, file)) {
        thread.files().unlock(file, &lock)?;
        return Err(Errno::EBADF);
    }
    Ok(())
}

pub(super) async fn set_whole_lock(
    thread: &mut Thread,
    file: &OpenFile,
    kind: LockKind,
    waits: bool,
) -> Result<(), Errno> {
    let owner = thread.files().backing(file)?.lock_owner;
    let exclusive = kind == LockKind::Exclusive;
    let lock = Lock { owner, pid: None, style: LockStyle::Whole, range: Lock::WHOLE_FILE, exclusive };
    if kind == LockKind::Unlocked {
        thread.files().unlock(file, &lock)
    } else {
        acquire(thread, file, lock, waits).await
    }
}

async fn acquire(thread: &mut Thread, file: &OpenFile, wanted: Lock, waits: bool) -> Result<(), Errno> {
    let files = thread.files().clone();
    let engine = thread.engine().clone();
    let request = files.request_lock(file, wanted, rules(thread))?;
    loop {
        let mut watch = Watch::default();
        match request.attempt(waits.then_some(&mut watch)) {
            Err(Errno::EAGAIN) if waits => thread.block("a file lock", watch.wait(&engine)).await?,
            outcome => return outcome,
        }
    }
}

/// The lock that FreeBSD's flags for `open`, in the `index`th argument, ask for.
pub(super) fn asked_of_open(thread: &Thread, index: u32) -> Option<LockKind> {
    const O_SHLOCK: u64 = 0x10;
    const O_EXLOCK: u64 = 0x20;
    let kinds = [(O_EXLOCK, LockKind::Exclusive), (O_SHLOCK, LockKind::Shared)];
    kinds.into_iter().find_map(|(flag, kind)| thread.has_flag(index, flag, 0).then_some(kind))
}

pub(super) async fn flock(thread: &mut Thread) -> Result<Return, Errno> {
    const LOCK_SH: i32 = 1;
    const LOCK_EX: i32 = 2;
    const LOCK_NB: i32 = 4;
    const LOCK_UN: i32 = 8;
    let kind = match thread.int(1) & !LOCK_NB {
        LOCK_SH => LockKind::Shared,
        LOCK_EX => LockKind::Exclusive,
        LOCK_UN => LockKind::Unlocked,
        _ => return Err(Errno::EINVAL),
    };
    let file = thread.file(0)?;
    let waits = thread.int(1) & LOCK_NB == 0;
    set_whole_lock(thread, &file, kind, waits).await.map(done)
}
