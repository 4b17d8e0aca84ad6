//! Reading and writing.

use capsweep_cap::Perms;
use capsweep_io::{Direction, Errno, Fd, OpenFile, OpenFlags, SocketKind};
use capsweep_os::{Origin, Place, Pointer, Signal, SignalInfo, Thread};

use crate::buffers::Buffers;

/// The most that moves in one step. It is larger than any message, and the world may stop between steps.
const STEP: usize = 256 << 10;

/// How a transfer differs from a plain `read` or `write`.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    pub offset: Option<u64>,
    pub peek: bool,
    pub dont_wait: bool,
    pub wait_for_all: bool,
    pub no_signal: bool,
}

impl Manner {
    pub fn at(offset: u64) -> Self {
        Self { offset: Some(offset), ..Self::default() }
    }
}

/// A transfer in progress, which can be taken up again after `EAGAIN`.
pub struct Transfer {
    direction: Direction,
    buffers: Buffers,
    manner: Manner,
    /// How many bytes have moved.
    done: usize,
    /// What has been copied from the guest and not yet written, and how much of that has.
    staged: (Vec<u8>, usize),
    was_truncated: bool,
}

impl Transfer {
    pub fn new(direction: Direction, buffers: Buffers, manner: Manner) -> Self {
        Self { direction, buffers, manner, done: 0, staged: Default::default(), was_truncated: false }
    }

    pub fn direction(&self) -> Direction {
        self.direction
    }

    pub fn has_begun(&self) -> bool {
        self.done > 0
    }

    /// Whether a message was longer than the buffers.
    pub fn was_truncated(&self) -> bool {
        self.was_truncated
    }

    /// Moves some bytes without waiting, and says whether the transfer is complete.
    pub fn step(&mut self, thread: &mut Thread, file: &OpenFile) -> Result<bool, Errno> {
        let object = file.object_for(self.direction)?;
        let wanted = (self.buffers.len() - self.done).min(STEP);
        let offset = self.manner.offset.map(|offset| offset.saturating_add(self.done as u64));
        if self.direction == Direction::Read {
            let room = self.room_to_read(thread)?;
            let wanted = wanted.min(room + 1);
            // One byte more shows whether a message was cut short.
            let reads_message = file.socket().is_ok_and(|socket| socket.kind() != SocketKind::Stream);
            let mut bytes = vec![0; wanted + usize::from(reads_message && wanted > 0)];
            let count = match offset {
                Some(offset) => object.read_at(&mut bytes, offset),
                None if self.manner.peek => file.socket()?.peek(&mut bytes),
                // What does not fit stays unread, where that can be arranged.
                None if wanted > room
                    && let Some(count) = object.look_ahead(&mut bytes).ok().filter(|&count| count > room) =>
                {
                    Ok(count)
                }
                None => object.read(&mut bytes),
            }?;
            self.was_truncated = count > wanted;
            let count = count.min(wanted);
            self.buffers.scatter(thread, self.done, &bytes[..count.min(room)])?;
            if count > room {
                // Earlier steps must not hide the error.
                self.done = 0;
                return Err(Errno::EFAULT);
            }
            self.done += count;
            let is_short = count == 0 || count < wanted && !self.manner.wait_for_all;
            return Ok(is_short || self.manner.peek || self.done == self.buffers.len());
        }

        let (bytes, written) = &mut self.staged;
        if *written == bytes.len() {
            self.buffers.check(thread, Perms::LOAD)?;
            (*bytes, *written) = (vec![0; wanted], 0);
            self.buffers.gather(thread, self.done, bytes)?;
        }
        let rest = &bytes[*written..];
        let count = offset.map_or_else(|| object.write(rest), |offset| object.write_at(rest, offset))?;
        *written += count;
        self.done += count;
        Ok(count == 0 || self.done == self.buffers.len())
    }

    /// How many more bytes the buffers can take. As on CheriBSD, one that is shorter than its length says fails only
    /// when data reaches its end, unless the machine looks for bugs.
    fn room_to_read(&self, thread: &Thread) -> Result<usize, Errno> {
        let room = match self.buffers.check(thread, Perms::STORE) {
            Ok(()) => self.buffers.len(),
            Err(errno) if thread.finds_bugs() => return Err(errno),
            Err(errno) => Some(self.buffers.room(thread)).filter(|&room| room > 0).ok_or(errno)?,
        };
        room.checked_sub(self.done).ok_or(Errno::EFAULT)
    }

    /// Whether a step that failed with `EAGAIN` should be tried again later. A read is content with what it has.
    pub fn would_wait(&self) -> bool {
        self.direction == Direction::Write || !self.has_begun() || self.manner.wait_for_all
    }

    /// The result, when the last step ended with `outcome`. Bytes that have moved hide an error.
    pub fn result(&self, outcome: Result<(), Errno>) -> Result<u64, Errno> {
        if self.has_begun() { Ok(self.done as u64) } else { outcome.map(|()| 0) }
    }

    /// Runs it to its end, as a system call.
    pub async fn run(&mut self, thread: &mut Thread, file: &OpenFile) -> Result<u64, Errno> {
        let engine = thread.engine().clone();
        let may_wait = !self.manner.dont_wait && !file.is_nonblocking();
        let why = if self.direction == Direction::Read { "something to read" } else { "room to write" };
        let outcome = loop {
            let waited = match self.step(thread, file) {
                Ok(true) => break Ok(()),
                Ok(false) | Err(Errno::EINTR) if thread.process().end().is_some() => Err(Errno::EINTR),
                Err(Errno::EINTR) => thread.block(why, std::future::ready(())).await,
                Ok(false) => thread.block(why, engine.yield_point()).await,
                Err(Errno::EAGAIN) if may_wait && self.would_wait() => {
                    thread.block(why, file.ready(self.direction, &engine)).await
                }
                Err(errno) => Err(errno),
            };
            if waited.is_err() {
                break waited;
            }
        };
        if outcome == Err(Errno::EPIPE) && !self.manner.no_signal && !file.flags().contains(OpenFlags::NO_SIGPIPE) {
            // The thread exists, and this signal is never queued twice, so it cannot be refused.
            let _ = thread.process().signals().send(Some(thread.id()), SignalInfo::new(Signal::PIPE, Origin::Kernel));
        }
        self.result(outcome)
    }
}

/// An `off_t` that may not be negative.
pub(crate) fn file_offset(offset: i64) -> Result<u64, Errno> {
    offset.try_into().map_err(|_| Errno::EINVAL)
}

async fn plain(
    thread: &mut Thread,
    fd: Fd,
    buffer: Pointer,
    length: u64,
    direction: Direction,
    manner: Manner,
) -> Result<u64, Errno> {
    let file = thread.descriptors().get(fd)?;
    let buffers = Buffers::one(thread, buffer, length)?;
    Transfer::new(direction, buffers, manner).run(thread, &file).await
}

async fn vectored(
    thread: &mut Thread,
    fd: Fd,
    vector: Pointer,
    count: i32,
    direction: Direction,
    manner: Manner,
) -> Result<u64, Errno> {
    let file = thread.descriptors().get(fd)?;
    let buffers = Buffers::vector(thread, vector.get(thread), count as u64).await?;
    Transfer::new(direction, buffers, manner).run(thread, &file).await
}

pub async fn read(thread: &mut Thread, fd: Fd, buffer: Pointer, length: u64) -> Result<u64, Errno> {
    plain(thread, fd, buffer, length, Direction::Read, Manner::default()).await
}

pub async fn write(thread: &mut Thread, fd: Fd, buffer: Pointer, length: u64) -> Result<u64, Errno> {
    plain(thread, fd, buffer, length, Direction::Write, Manner::default()).await
}

pub async fn pread(thread: &mut Thread, fd: Fd, buffer: Pointer, length: u64, offset: i64) -> Result<u64, Errno> {
    plain(thread, fd, buffer, length, Direction::Read, Manner::at(file_offset(offset)?)).await
}

pub async fn pwrite(thread: &mut Thread, fd: Fd, buffer: Pointer, length: u64, offset: i64) -> Result<u64, Errno> {
    plain(thread, fd, buffer, length, Direction::Write, Manner::at(file_offset(offset)?)).await
}

pub async fn readv(thread: &mut Thread, fd: Fd, vector: Pointer, count: i32) -> Result<u64, Errno> {
    vectored(thread, fd, vector, count, Direction::Read, Manner::default()).await
}

pub async fn writev(thread: &mut Thread, fd: Fd, vector: Pointer, count: i32) -> Result<u64, Errno> {
    vectored(thread, fd, vector, count, Direction::Write, Manner::default()).await
}

pub async fn preadv(thread: &mut Thread, fd: Fd, vector: Pointer, count: i32, offset: i64) -> Result<u64, Errno> {
    vectored(thread, fd, vector, count, Direction::Read, Manner::at(file_offset(offset)?)).await
}

pub async fn pwritev(thread: &mut Thread, fd: Fd, vector: Pointer, count: i32, offset: i64) -> Result<u64, Errno> {
    vectored(thread, fd, vector, count, Direction::Write, Manner::at(file_offset(offset)?)).await
}
