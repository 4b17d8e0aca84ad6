//! `poll` and `select`.

use std::sync::Arc;
use std::time::Duration;

use capsweep_cap::Capability;
use capsweep_io::{Descriptors, Direction, Errno, Fd, OpenFile, Watch};

use super::abi::{Precision, Record};
use super::kqueue::Queue;
use crate::signals::SignalSet;
use crate::{Return, Thread};

/// `POLLIN` and `POLLRDNORM`.
const READABLE: u16 = 0x1 | 0x40;
/// `POLLOUT`, and Linux's `POLLWRNORM`.
const WRITABLE: u16 = 0x4 | 0x100;
const POLLERR: u16 = 0x8;
const POLLHUP: u16 = 0x10;
const POLLNVAL: u16 = 0x20;

/// Calls `scan` until it finds something, or the deadline passes. `subscribe` says what to wait for in between.
pub(super) async fn wait_for<T>(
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
    fn subscribe(&self, watch: &mut Watch) {
        let Some(Ok(file)) = &self.file else { return };
        // A hang-up is reported whatever was asked for. A queue has none.
        if self.events & READABLE != 0 || file.downcast::<Queue>().is_none() {
            file.object().subscribe(Direction::Read, watch);
        }
        if self.events & WRITABLE != 0 {
            file.object().subscribe(Direction::Write, watch);
        }
    }

    /// The `revents`.
    fn poll(&self, is_freebsd: bool) -> u16 {
        let file = match &self.file {
            None => return 0,
            Some(Err(_)) => return POLLNVAL,
            Some(Ok(file)) => file,
        };
        let (input, output) = (file.poll(Direction::Read), file.poll(Direction::Write));
        let hung_up = [input, output].iter().all(|ready| ready.is_some_and(|ready| ready.ended));
        let can = |direction| file.object_for(direction).is_ok();
        // At the end of a pipe Linux reports the hang-up alone, and a pipe without a reader as an error.
        let is_pipe_on_linux = !is_freebsd && file.socket().is_err();
        let drained = is_pipe_on_linux && input.is_some_and(|ready| ready.ended && ready.amount == 0);
        let mut possible = 0;
        if input.is_some() && can(Direction::Read) && !drained {
            possible |= READABLE;
        }
        if output.is_some() && can(Direction::Write) && !(hung_up && is_freebsd) {
            possible |= WRITABLE;
        }
        let trouble = if is_pipe_on_linux && !can(Direction::Read) { POLLERR } else { POLLHUP };
        possible & self.events | if hung_up { trouble } else { 0 }
    }
}

pub(super) async fn poll(thread: &mut Thread) -> Result<Return, Errno> {
    let milliseconds = u64::try_from(thread.int(2)).ok();
    poll_until(thread, milliseconds.map_or(u64::MAX, |time| thread.deadline_after(Duration::from_millis(time)))).await
}

pub(super) async fn ppoll(thread: &mut Thread) -> Result<Return, Errno> {
    let deadline = thread.timeout(2, Precision::Nanoseconds)?;
    mask_signals(thread, thread.optional(3))?;
    poll_until(thread, deadline).await
}

fn mask_signals(thread: &mut Thread, mask: Option<Capability>) -> Result<(), Errno> {
    let Some(mask) = mask else { return Ok(()) };
    let mask = match thread.process.is_pure_capability() {
        true => SignalSet(u128::from_le_bytes(thread.read_array(mask)?)),
        false => SignalSet::from_linux(thread.read_u64(mask)?),
    };
    thread.signals().set_blocked_during_call(mask);
    Ok(())
}

async fn poll_until(thread: &mut Thread, deadline: u64) -> Result<Return, Errno> {
    let count = Some(thread.argument(1) as u32 as usize).filter(|count| *count <= Descriptors::LIMIT);
    let mut entries = vec![[0; 8]; count.ok_or(Errno::EINVAL)?];
    thread.read_bytes(thread.pointer(0), entries.as_flattened_mut())?;
    let interest = |entry: &[u8; 8]| {
        let (fd, events) = (Fd::from_le_bytes(Record(*entry).field(0)), u16::from_le_bytes(Record(*entry).field(4)));
        Interest { file: (fd >= 0).then(|| thread.process.descriptors.get(fd)), events }
    };
    let interests: Vec<_> = entries.iter().map(interest).collect();

    let is_freebsd = thread.process.is_pure_capability();
    let scan = || {
        let results: Vec<_> = interests.iter().map(|interest| interest.poll(is_freebsd)).collect();
        results.iter().any(|events| *events != 0).then_some(results)
    };
    let subscribe = |watch: &mut Watch| interests.iter().for_each(|interest| interest.subscribe(watch));
    let results = wait_for(thread, "a descriptor, in poll", deadline, subscribe, scan).await?;
    let results = results.unwrap_or_else(|| vec![0; entries.len()]);
    for (index, events) in results.iter().enumerate() {
        thread.write_bytes(thread.pointer(0).offset_by(8 * index as i64 + 6), &events.to_le_bytes())?;
    }
    Ok(Return::Int(results.iter().filter(|events| **events != 0).count() as u64))
}

pub(super) async fn select(thread: &mut Thread) -> Result<Return, Errno> {
    let deadline = thread.timeout(4, Precision::Microseconds)?;
    select_until(thread, deadline).await
}

pub(super) async fn pselect(thread: &mut Thread) -> Result<Return, Errno> {
    let deadline = thread.timeout(4, Precision::Nanoseconds)?;
    let mask = match thread.optional(5) {
        // Linux passes a pointer to the mask's pointer and size.
        Some(pair) if !thread.process.is_pure_capability() => Some(thread.read_pointer(pair).await?),
        mask => mask,
    };
    mask_signals(thread, mask.filter(|mask| mask.address() != 0))?;
    select_until(thread, deadline).await
}

async fn select_until(thread: &mut Thread, deadline: u64) -> Result<Return, Errno> {
    let count = usize::try_from(thread.int(0)).map_err(|_| Errno::EINVAL)?.min(Descriptors::LIMIT);
    let empty_set = vec![0u8; count.next_multiple_of(64) / 8];
    let mut interests = Vec::new();
    for (index, direction) in [(1, Direction::Read), (2, Direction::Write)] {
        let Some(pointer) = thread.optional(index) else { continue };
        let mut set = empty_set.clone();
        thread.read_bytes(pointer, &mut set)?;
        for fd in (0..count).filter(|fd| set[fd / 8] >> (fd % 8) & 1 != 0) {
            interests.push((fd, direction, thread.process.descriptors.get(fd as Fd)?));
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
    let mut sets = [(); 3].map(|()| empty_set.clone());
    ready.iter().for_each(|(fd, direction)| sets[*direction as usize][fd / 8] |= 1 << (fd % 8));
    for (index, set) in (1..).zip(&sets) {
        thread.optional(index).map_or(Ok(()), |pointer| thread.write_bytes(pointer, set))?;
    }
    Ok(Return::Int(ready.len() as u64))
}
