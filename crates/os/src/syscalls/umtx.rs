//! CheriBSD's `_umtx_op`: sleeping on words, and the kernel's half of mutexes, conditions, rwlocks and semaphores.

use capsweep_cap::Capability;
use capsweep_io::Errno;

use super::futex::{Clock, read_deadline};
use super::{Call, Return, calls};
use crate::Thread;
use crate::futex::{ANY_CLASS, Queues, Word};

/// In a mutex's owner and a semaphore's count: threads may be asleep on it.
const CONTESTED: u32 = 1 << 31;
const WRITE_OWNER: u32 = 1 << 31;
const WRITE_WAITERS: u32 = 1 << 30;
const READ_WAITERS: u32 = 1 << 29;
const READERS: u32 = READ_WAITERS - 1;
const PREFER_READERS: u32 = 2;
const TIMESPEC_SIZE: u64 = 16;

pub(super) const CHERIBSD: &[Call] = calls! {
    454 _umtx_op => umtx_op,
};

async fn umtx_op(thread: &mut Thread) -> Result<Return, Errno> {
    let value = thread.argument(2);
    let done = match thread.argument(1) as u32 {
        2 => wait(thread, false, |thread, word| Ok(thread.read_u64(word)? == value)).await,
        operation @ (3 | 16) => {
            let word = thread.futex_word(thread.pointer(0), operation == 16)?;
            thread.wake(word, value as u32 as usize);
            Ok(())
        }
        4 => try_lock_mutex(thread),
        5 => lock_mutex(thread).await,
        6 => unlock_mutex(thread, thread.pointer(0)),
        8 => wait_for_condition(thread).await,
        9 => signal(thread, 1, |_| 0),
        10 => signal(thread, usize::MAX, |_| 0),
        operation @ (11 | 15) => {
            wait(thread, operation == 15, |thread, word| Ok(thread.read_u32(word)? == value as u32)).await
        }
        12 => lock_for_reading(thread).await,
        13 => lock_for_writing(thread).await,
        14 => unlock_rwlock(thread),
        17 => wait(thread, false, |thread, word| contest(thread, word, |owner| owner != 0)).await,
        21 => wake_each(thread, value as u32).await,
        22 => wake_mutex(thread),
        23 => wait(thread, false, |thread, word| contest(thread, word, |count| count == 0)).await,
        24 => signal(thread, 1, |count| count & !CONTESTED),
        _ => Err(Errno::EINVAL),
    };
    done.map(|()| Return::ZERO)
}

fn clock(id: u32) -> Clock {
    if matches!(id, 0 | 9 | 10 | 13) { Clock::Wall } else { Clock::Monotonic }
}

/// The last two arguments are the size and address of a `timespec`, or of one followed by flags and a clock.
fn deadline(thread: &mut Thread) -> Result<u64, Errno> {
    let timeout = thread.optional(4);
    let options = match timeout.filter(|_| thread.argument(3) > TIMESPEC_SIZE) {
        Some(timeout) => thread.read_u64(timeout.offset_by(TIMESPEC_SIZE as i64))?,
        None => 0,
    };
    read_deadline(thread, timeout, if options & 1 != 0 { clock((options >> 32) as u32) } else { Clock::FromNow })
}

/// Sleeps on the object if `should_sleep`, and says whether it did.
async fn sleep_if(
    thread: &mut Thread,
    is_private: bool,
    class: u32,
    deadline: u64,
    should_sleep: impl FnOnce(&mut Thread, Capability) -> Result<bool, Errno>,
) -> Result<bool, Errno> {
    let word = thread.futex_word(thread.pointer(0), is_private)?;
    match thread.queue_if(word, class, |thread| should_sleep(thread, word.pointer))? {
        Some(sleeper) => thread.sleep_in_queue(&sleeper, deadline).await.map(|()| true),
        None => Ok(false),
    }
}

async fn wait(
    thread: &mut Thread,
    is_private: bool,
    should_sleep: impl FnOnce(&mut Thread, Capability) -> Result<bool, Errno>,
) -> Result<(), Errno> {
    let deadline = deadline(thread)?;
    sleep_if(thread, is_private, ANY_CLASS, deadline, should_sleep).await.map(drop)
}

/// Marks the word as contested if the rest of it `is_busy`, and says whether it is.
fn contest(thread: &mut Thread, word: Capability, is_busy: impl Fn(u32) -> bool) -> Result<bool, Errno> {
    let old = thread.update_u32(word, |old| is_busy(old & !CONTESTED).then_some(old | CONTESTED))?;
    Ok(is_busy(old & !CONTESTED))
}

/// Replaces the lock word with what `take` makes of it. While that is `None`, sets the `waiting` bit and sleeps,
/// with that bit as its class.
async fn acquire(thread: &mut Thread, waiting: u32, take: impl Fn(u32) -> Option<u32> + Sync) -> Result<(), Errno> {
    let deadline = deadline(thread)?;
    let is_refused = |thread: &mut Thread, word| {
        Ok(take(thread.update_u32(word, |old| take(old).or(Some(old | waiting)))?).is_none())
    };
    while sleep_if(thread, false, waiting, deadline, is_refused).await? {}
    Ok(())
}

async fn wake_each(thread: &mut Thread, count: u32) -> Result<(), Errno> {
    for index in 0..i64::from(count) {
        let pointer = thread.read_pointer(thread.pointer(0).offset_by(index * Capability::BYTES as i64)).await?;
        let word = thread.futex_word(pointer, true)?;
        thread.wake(word, usize::MAX);
    }
    Ok(())
}

fn taken_by(thread: &Thread) -> impl Fn(u32) -> Option<u32> + use<> {
    let id = thread.id;
    move |owner| (owner & !CONTESTED == 0).then_some(owner | id)
}

fn try_lock_mutex(thread: &mut Thread) -> Result<(), Errno> {
    let take = taken_by(thread);
    take(thread.update_u32(thread.pointer(0), &take)?).map(drop).ok_or(Errno::EBUSY)
}

async fn lock_mutex(thread: &mut Thread) -> Result<(), Errno> {
    acquire(thread, CONTESTED, taken_by(thread)).await
}

fn with_word(
    thread: &mut Thread,
    pointer: Capability,
    step: impl FnOnce(&mut Thread, &mut Queues, Word) -> Result<(), Errno>,
) -> Result<(), Errno> {
    let word = thread.futex_word(pointer, false)?;
    thread.with_queues(|thread, queues| step(thread, queues, word))
}

fn unlock_mutex(thread: &mut Thread, mutex: Capability) -> Result<(), Errno> {
    with_word(thread, mutex, |thread, queues, word| {
        let id = thread.id;
        let released = if queues.has_more_than(1, word.key, ANY_CLASS) { CONTESTED } else { 0 };
        if thread.update_u32(mutex, |owner| (owner & !CONTESTED == id).then_some(released))? & !CONTESTED != id {
            return Err(Errno::EPERM);
        }
        queues.wake(word.key, ANY_CLASS, 1);
        Ok(())
    })
}

/// The thread library has released a contested mutex itself, and another thread may have taken it since.
fn wake_mutex(thread: &mut Thread) -> Result<(), Errno> {
    with_word(thread, thread.pointer(0), |thread, queues, word| {
        let stays_contested = |owner| queues.has_more_than(usize::from(owner & !CONTESTED == 0), word.key, ANY_CLASS);
        if thread.update_u32(word.pointer, |owner| stays_contested(owner).then_some(owner | CONTESTED))? & !CONTESTED
            == 0
        {
            queues.wake(word.key, ANY_CLASS, 1);
        }
        Ok(())
    })
}

async fn wait_for_condition(thread: &mut Thread) -> Result<(), Errno> {
    const ABSOLUTE: u64 = 2;
    const OWN_CLOCK: u64 = 4;
    let (word, flags) = (thread.futex_word(thread.pointer(0), false)?, thread.argument(2));
    let clock_id = if flags & OWN_CLOCK != 0 { thread.read_u32(word.pointer.offset_by(8))? } else { 0 };
    let deadline = read_deadline(
        thread,
        thread.optional(4),
        if flags & ABSOLUTE != 0 { clock(clock_id) } else { Clock::FromNow },
    )?;
    let Some(sleeper) = thread.queue_if(word, ANY_CLASS, |thread| thread.write_u32(word.pointer, 1).map(|()| true))?
    else {
        return Ok(());
    };
    if let Err(error) = unlock_mutex(thread, thread.pointer(3)) {
        thread.with_queues(|_, queues| queues.leave(&sleeper));
        return Err(error);
    }
    thread.sleep_in_queue(&sleeper, deadline).await
}

/// Wakes up to `limit` threads. If none is left asleep, the word becomes its `quiet` form.
fn signal(thread: &mut Thread, limit: usize, quiet: impl Fn(u32) -> u32) -> Result<(), Errno> {
    with_word(thread, thread.pointer(0), |thread, queues, word| {
        if !queues.has_more_than(limit, word.key, ANY_CLASS) {
            thread.update_u32(word.pointer, |old| Some(quiet(old)))?;
        }
        queues.wake(word.key, ANY_CLASS, limit);
        Ok(())
    })
}

async fn lock_for_reading(thread: &mut Thread) -> Result<(), Errno> {
    let flags = thread.argument(2) as u32 | thread.read_u32(thread.pointer(0).offset_by(4))?;
    let obstacles = if flags & PREFER_READERS != 0 { WRITE_OWNER } else { WRITE_OWNER | WRITE_WAITERS };
    acquire(thread, READ_WAITERS, |state| (state & obstacles == 0 && state & READERS != READERS).then(|| state + 1))
        .await
}

async fn lock_for_writing(thread: &mut Thread) -> Result<(), Errno> {
    acquire(thread, WRITE_WAITERS, |state| (state & (WRITE_OWNER | READERS) == 0).then_some(state | WRITE_OWNER)).await
}

/// The last holder wakes one writer, or else every reader. The lock stays marked for those that sleep on.
fn unlock_rwlock(thread: &mut Thread) -> Result<(), Errno> {
    let prefers_readers = thread.read_u32(thread.pointer(0).offset_by(4))? & PREFER_READERS != 0;
    with_word(thread, thread.pointer(0), |thread, queues, word| {
        let mark = |class, woken| if queues.has_more_than(woken, word.key, class) { class } else { 0 };
        let readers = mark(READ_WAITERS, 0);
        let writers = mark(WRITE_WAITERS, 0);
        let (class, limit, marks) = if writers == 0 || prefers_readers && readers != 0 {
            (READ_WAITERS, usize::MAX, writers)
        } else {
            (WRITE_WAITERS, 1, readers | mark(WRITE_WAITERS, 1))
        };
        let is_held = |state| state & (WRITE_OWNER | READERS) != 0;
        let is_shared = |state| state & READERS > 1;
        let release = |state| is_held(state).then(|| if is_shared(state) { state - 1 } else { marks });
        let old = thread.update_u32(word.pointer, release)?;
        if !is_held(old) {
            return Err(Errno::EPERM);
        }
        if !is_shared(old) {
            queues.wake(word.key, class, limit);
        }
        Ok(())
    })
}
