//! `flock`, and the locks of `fcntl` and `open`.

use std::io::SeekFrom;
use std::ops::Range;
use std::sync::Arc;

use capsweep_io::{Direction, Errno, Fd, Lock, LockStyle, OpenFile, Watch};
use capsweep_os::{Place, Pointer, Thread};

use crate::FileAbi;
use crate::descriptors::Whence;

/// What `F_GETLK` gives as the process of a lock that has none.
const NO_PROCESS: i32 = -1;

/// Whom a lock belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// Children do not inherit it, and closing any descriptor for the file drops it.
    Process,
    /// `dup` and `fork` share it, and it goes with the last descriptor.
    OpenFile,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LockKind {
    Shared,
    Exclusive,
    Unlocked,
}

/// The fields of a `struct flock`.
#[derive(Clone, Copy)]
pub struct LockRecord {
    pub kind: u16,
    pub whence: u16,
    pub start: i64,
    pub length: i64,
    pub pid: i32,
}

impl LockRecord {
    fn of<A: FileAbi>(lock: &Lock) -> Self {
        let is_to_the_end = lock.range.end == Lock::WHOLE_FILE.end;
        Self {
            kind: kind_number::<A>(if lock.exclusive { LockKind::Exclusive } else { LockKind::Shared }),
            whence: 0,
            start: lock.range.start as i64,
            length: if is_to_the_end { 0 } else { (lock.range.end - lock.range.start) as i64 },
            pid: lock.pid.unwrap_or(NO_PROCESS),
        }
    }

    fn range(&self, file: &OpenFile) -> Result<Range<u64>, Errno> {
        let origin = match Whence::NUMBERS.decode(self.whence.into()).ok_or(Errno::EINVAL)? {
            Whence::Start => 0,
            Whence::Current => file.seek(SeekFrom::Current(0))?,
            Whence::End => file.stat()?.size,
        };
        let start = origin.checked_add_signed(self.start).ok_or(Errno::EINVAL)?;
        if !Lock::WHOLE_FILE.contains(&start) {
            return Err(Errno::EOVERFLOW);
        }
        let range = match self.length {
            0 => start..Lock::WHOLE_FILE.end,
            length @ ..0 => start.checked_add_signed(length).ok_or(Errno::EINVAL)?..start,
            length => start..start + length.cast_unsigned(),
        };
        if range.end <= Lock::WHOLE_FILE.end { Ok(range) } else { Err(Errno::EOVERFLOW) }
    }
}

fn kind_number<A: FileAbi>(kind: LockKind) -> u16 {
    A::LOCK_KINDS.encode(kind).expect("a personality numbers every kind of lock")
}

/// What a `struct flock` asks for.
fn record_lock<A: FileAbi>(
    thread: &mut Thread,
    file: &OpenFile,
    from: Pointer,
    holder: Holder,
) -> Result<(LockKind, Lock), Errno> {
    let record: LockRecord = thread.read::<A::Flock>(from)?.into();
    let kind = A::LOCK_KINDS.decode(record.kind).ok_or(Errno::EINVAL)?;
    let range = record.range(file)?;
    let (owner, pid) = match holder {
        Holder::Process => (thread.descriptors().lock_owner(), Some(thread.process().id() as i32)),
        Holder::OpenFile => (thread.files().backing(file)?.lock_owner, None),
    };
    Ok((kind, Lock { owner, pid, style: LockStyle::Record, range, exclusive: kind == LockKind::Exclusive }))
}

pub(crate) fn get_record_lock<A: FileAbi>(
    thread: &mut Thread,
    file: &OpenFile,
    record: Pointer,
    holder: Holder,
) -> Result<(), Errno> {
    let (kind, wanted) = record_lock::<A>(thread, file, record, holder)?;
    if kind == LockKind::Unlocked {
        return Err(Errno::EINVAL);
    }
    match thread.files().conflicting_lock(file, &wanted, A::LOCK_RULES)? {
        Some(held) => thread.write(record, &A::Flock::from(LockRecord::of::<A>(&held))),
        None => thread.write(record.at(thread, A::LOCK_KIND_OFFSET), &kind_number::<A>(LockKind::Unlocked)),
    }
}

pub(crate) async fn set_record_lock<A: FileAbi>(
    thread: &mut Thread,
    fd: Fd,
    file: &Arc<OpenFile>,
    record: Pointer,
    holder: Holder,
    waits: bool,
) -> Result<(), Errno> {
    let (kind, lock) = record_lock::<A>(thread, file, record, holder)?;
    match kind {
        LockKind::Shared => file.object_for(Direction::Read)?,
        LockKind::Exclusive => file.object_for(Direction::Write)?,
        LockKind::Unlocked => return thread.files().unlock(file, &lock),
    };
    acquire::<A>(thread, file, lock.clone(), waits).await?;
    // If another thread has closed the descriptor meanwhile, nothing else would ever drop the lock.
    if holder == Holder::Process && !thread.descriptors().get(fd).is_ok_and(|now| Arc::ptr_eq(&now, file)) {
        thread.files().unlock(file, &lock)?;
        return Err(Errno::EBADF);
    }
    Ok(())
}

pub(crate) async fn set_whole_lock<A: FileAbi>(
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
        acquire::<A>(thread, file, lock, waits).await
    }
}

async fn acquire<A: FileAbi>(thread: &mut Thread, file: &OpenFile, wanted: Lock, waits: bool) -> Result<(), Errno> {
    let files = thread.files().clone();
    let engine = thread.engine().clone();
    let request = files.request_lock(file, wanted, A::LOCK_RULES)?;
    loop {
        let mut watch = Watch::default();
        match request.attempt(waits.then_some(&mut watch)) {
            Err(Errno::EAGAIN) if waits => thread.block("a file lock", watch.wait(&engine)).await?,
            outcome => return outcome,
        }
    }
}

pub async fn flock<A: FileAbi>(thread: &mut Thread, fd: Fd, operation: i32) -> Result<(), Errno> {
    const LOCK_SH: i32 = 1;
    const LOCK_EX: i32 = 2;
    const LOCK_NB: i32 = 4;
    const LOCK_UN: i32 = 8;
    let kind = match operation & !LOCK_NB {
        LOCK_SH => LockKind::Shared,
        LOCK_EX => LockKind::Exclusive,
        LOCK_UN => LockKind::Unlocked,
        _ => return Err(Errno::EINVAL),
    };
    let file = thread.descriptors().get(fd)?;
    let waits = operation & LOCK_NB == 0;
    set_whole_lock::<A>(thread, &file, kind, waits).await
}
