//! `poll` and `select`.

use std::mem::offset_of;
use std::sync::Arc;
use std::time::Duration;

use capsweep_io::{Descriptors, Direction, Errno, Fd, OpenFile, Watch};
use capsweep_os::{Place, Pointer, Thread};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::signals::mask_during_call;
use crate::time::{NEVER, Precision, deadline_after};
use crate::{FileAbi, SignalAbi};

/// `POLLIN` and `POLLRDNORM`.
const READABLE: u16 = 0x1 | 0x40;
/// `POLLOUT`, and Linux's `POLLWRNORM`.
const WRITABLE: u16 = 0x4 | 0x100;
const POLLERR: u16 = 0x8;
const POLLHUP: u16 = 0x10;
const POLLNVAL: u16 = 0x20;

/// What `poll` says of a file whose other end has gone.
pub struct HangUps {
    /// Whether a pipe that has nothing left counts as readable too.
    pub drained_pipe_is_readable: bool,
    /// Whether the file counts as writable too.
    pub stays_writable: bool,
    /// Whether a pipe without a reader has an error, and not a hang-up.
    pub broken_pipe_is_error: bool,
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct PollFd {
    fd: Fd,
    events: u16,
    revents: u16,
}

/// Calls `scan` until it finds something, or the deadline passes. `subscribe` says what to wait for in between.
pub async fn wait_for<T>(
    thread: &mut Thread,
    why: &'static str,
    deadline: u64,
    subscribe: impl Fn(&mut Watch),
    mut scan: impl FnMut() -> Option<T>,
) -> Result<Option<T>, Errno> {
    let engine = thread.engine().clone();
    loop {
        let found = scan();
        if found.is_some() || engine.now() >= deadline {
            return Ok(found);
        }
        let mut watch = Watch::default();
        watch.until(deadline);
        subscribe(&mut watch);
        if let Some(found) = scan() {
            return Ok(Some(found));
        }
        thread.block(why, watch.wait(&engine)).await?;
    }
}

/// One `struct pollfd`.
struct Interest {
    /// `None` if the descriptor is negative.
    file: Option<Result<Arc<OpenFile>, Errno>>,
    events: u16,
}

impl Interest {
    fn subscribe<A: FileAbi>(&self, watch: &mut Watch) {
        let Some(Ok(file)) = &self.file else { return };
        // A hang-up is reported whatever was asked for.
        if self.events & READABLE != 0 || A::can_hang_up(file) {
            file.object().subscribe(Direction::Read, watch);
        }
        if self.events & WRITABLE != 0 {
            file.object().subscribe(Direction::Write, watch);
        }
    }

    /// The `revents`.
    fn poll(&self, hang_ups: &HangUps) -> u16 {
        let file = match &self.file {
            None => return 0,
            Some(Err(_)) => return POLLNVAL,
            Some(Ok(file)) => file,
        };
        let input = file.poll(Direction::Read);
        let output = file.poll(Direction::Write);
        let hung_up = [input, output].iter().all(|ready| ready.is_some_and(|ready| ready.ended));
        let can = |direction| file.object_for(direction).is_ok();
        let is_pipe = file.socket().is_err();
        let drained = is_pipe && input.is_some_and(|ready| ready.ended && ready.amount == 0);
        let mut possible = 0;
        if input.is_some() && can(Direction::Read) && (!drained || hang_ups.drained_pipe_is_readable) {
            possible |= READABLE;
        }
        if output.is_some() && can(Direction::Write) && (!hung_up || hang_ups.stays_writable) {
            possible |= WRITABLE;
        }
        let is_error = is_pipe && !can(Direction::Read) && hang_ups.broken_pipe_is_error;
        let trouble = if is_error { POLLERR } else { POLLHUP };
        possible & self.events | if hung_up { trouble } else { 0 }
    }
}

pub async fn poll<A: FileAbi>(
    thread: &mut Thread,
    list: Pointer,
    count: u32,
    milliseconds: i32,
) -> Result<usize, Errno> {
    let timeout = u64::try_from(milliseconds).map(Duration::from_millis);
    let deadline = timeout.map_or(NEVER, |timeout| deadline_after(thread, timeout));
    poll_until::<A>(thread, list, count as usize, deadline).await
}

pub async fn ppoll<A: FileAbi + SignalAbi>(
    thread: &mut Thread,
    list: Pointer,
    count: u32,
    timeout: Option<Pointer>,
    mask: Option<Pointer>,
) -> Result<usize, Errno> {
    let deadline = Precision::Nanoseconds.timeout(thread, timeout)?;
    mask_during_call::<A>(thread, mask)?;
    poll_until::<A>(thread, list, count as usize, deadline).await
}

async fn poll_until<A: FileAbi>(
    thread: &mut Thread,
    list: Pointer,
    count: usize,
    deadline: u64,
) -> Result<usize, Errno> {
    if count > Descriptors::LIMIT {
        return Err(Errno::EINVAL);
    }
    let mut entries = vec![PollFd::default(); count];
    thread.read_bytes(list, entries.as_mut_bytes())?;
    let interest = |entry: &PollFd| Interest {
        file: (entry.fd >= 0).then(|| thread.descriptors().get(entry.fd)),
        events: entry.events,
    };
    let interests: Vec<_> = entries.iter().map(interest).collect();

    let scan = || {
        let results: Vec<_> = interests.iter().map(|interest| interest.poll(&A::HANG_UPS)).collect();
        results.iter().any(|events| *events != 0).then_some(results)
    };
    let subscribe = |watch: &mut Watch| interests.iter().for_each(|interest| interest.subscribe::<A>(watch));
    let results = wait_for(thread, "a descriptor, in poll", deadline, subscribe, scan).await?;
    let results = results.unwrap_or_else(|| vec![0; count]);
    for (index, events) in results.iter().enumerate() {
        thread.write(list.at(thread, index * size_of::<PollFd>() + offset_of!(PollFd, revents)), events)?;
    }
    Ok(results.iter().filter(|events| **events != 0).count())
}

/// The sets of `select`: for reading, for writing, and for exceptional conditions.
pub type Sets = [Option<Pointer>; 3];

pub async fn select(thread: &mut Thread, count: i32, sets: Sets, timeout: Option<Pointer>) -> Result<usize, Errno> {
    let deadline = Precision::Microseconds.timeout(thread, timeout)?;
    select_until(thread, count, sets, deadline).await
}

pub async fn pselect<A: SignalAbi>(
    thread: &mut Thread,
    count: i32,
    sets: Sets,
    timeout: Option<Pointer>,
    mask: Option<Pointer>,
) -> Result<usize, Errno> {
    let deadline = Precision::Nanoseconds.timeout(thread, timeout)?;
    mask_during_call::<A>(thread, mask)?;
    select_until(thread, count, sets, deadline).await
}

pub async fn select_until(thread: &mut Thread, count: i32, sets: Sets, deadline: u64) -> Result<usize, Errno> {
    let count = usize::try_from(count).map_err(|_| Errno::EINVAL)?.min(Descriptors::LIMIT);
    let empty_set = vec![0u8; count.next_multiple_of(64) / 8];
    let mut interests = Vec::new();
    for (pointer, direction) in sets.into_iter().zip([Direction::Read, Direction::Write]) {
        let Some(pointer) = pointer else { continue };
        let mut set = empty_set.clone();
        thread.read_bytes(pointer, &mut set)?;
        for fd in (0..count).filter(|fd| set[fd / 8] >> (fd % 8) & 1 != 0) {
            interests.push((fd, direction, thread.descriptors().get(fd as Fd)?));
        }
    }

    let scan = || {
        let ready = interests.iter().filter(|(_, direction, file)| file.poll(*direction).is_some());
        Some(ready.map(|(fd, direction, _)| (*fd, *direction)).collect::<Vec<_>>()).filter(|ready| !ready.is_empty())
    };
    let subscribe =
        |watch: &mut Watch| interests.iter().for_each(|(_, way, file)| file.object().subscribe(*way, watch));
    let ready = wait_for(thread, "a descriptor, in select", deadline, subscribe, scan).await?.unwrap_or_default();
    // Nothing here ever has an exceptional condition, so the third set comes back empty.
    let mut answers = [(); 3].map(|()| empty_set.clone());
    ready.iter().for_each(|(fd, direction)| answers[*direction as usize][fd / 8] |= 1 << (fd % 8));
    for (pointer, answer) in sets.into_iter().zip(&answers) {
        thread.write_if_asked(pointer, answer.as_slice())?;
    }
    Ok(ready.len())
}
