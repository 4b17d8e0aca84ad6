//! CheriBSD's `_umtx_op`: sleeping on words, and the kernel's half of mutexes, conditions, rwlocks and semaphores.

use std::mem::offset_of;

use capsweep_cap::Capability;
use capsweep_io::Errno;
use capsweep_os::{ANY_CLASS, Place, Pointer, Queues, Slot, Thread, Word};
use capsweep_posix::TimeAbi;
use capsweep_posix::clocks::Clock;
use capsweep_posix::time::{Since, Time, read_deadline};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::CheriBsd;

/// In a mutex's owner and a semaphore's count: threads may be asleep on it.
const CONTESTED: u32 = 1 << 31;
const WRITE_OWNER: u32 = 1 << 31;
const WRITE_WAITERS: u32 = 1 << 30;
const READ_WAITERS: u32 = 1 << 29;
const READERS: u32 = READ_WAITERS - 1;
const PREFER_READERS: u32 = 2;

/// The `UMTX_OP_*` numbers.
mod op {
    pub const WAIT: u32 = 2;
    pub const WAKE: u32 = 3;
    pub const MUTEX_TRYLOCK: u32 = 4;
    pub const MUTEX_LOCK: u32 = 5;
    pub const MUTEX_UNLOCK: u32 = 6;
    pub const CV_WAIT: u32 = 8;
    pub const CV_SIGNAL: u32 = 9;
    pub const CV_BROADCAST: u32 = 10;
    pub const WAIT_UINT: u32 = 11;
    pub const RW_RDLOCK: u32 = 12;
    pub const RW_WRLOCK: u32 = 13;
    pub const RW_UNLOCK: u32 = 14;
    pub const WAIT_UINT_PRIVATE: u32 = 15;
    pub const WAKE_PRIVATE: u32 = 16;
    pub const MUTEX_WAIT: u32 = 17;
    pub const NWAKE_PRIVATE: u32 = 21;
    pub const MUTEX_WAKE2: u32 = 22;
    pub const SEM2_WAIT: u32 = 23;
    pub const SEM2_WAKE: u32 = 24;
}

/// What follows the `timespec` in a `struct _umtx_time`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct TimeOptions {
    flags: u32,
    clock: u32,
}

/// The start of a `struct ucond`.
#[repr(C)]
struct Ucond {
    has_waiters: u32,
    flags: u32,
    clock: u32,
}

/// The start of a `struct urwlock`.
#[repr(C)]
struct Urwlock {
    state: u32,
    flags: u32,
}

/// The arguments of an operation.
#[derive(Clone, Copy)]
struct Operands {
    object: Pointer,
    value: u64,
    /// The size of the timeout; for a condition, its mutex.
    extra: Pointer,
    timeout: Option<Pointer>,
}

pub(crate) async fn umtx_op(
    thread: &mut Thread,
    object: Pointer,
    operation: u32,
    value: u64,
    extra: Pointer,
    timeout: Option<Pointer>,
) -> Result<(), Errno> {
    let call = Operands { object, value, extra, timeout };
    match operation {
        op::WAIT => wait(thread, call, false, |thread, word| Ok(thread.read_u64(word)? == value)).await,
        op::WAIT_UINT | op::WAIT_UINT_PRIVATE => {
            let is_private = operation == op::WAIT_UINT_PRIVATE;
            wait(thread, call, is_private, |thread, word| Ok(thread.read_u32(word)? == value as u32)).await
        }
        op::WAKE | op::WAKE_PRIVATE => {
            let word = thread.futex_word(object, operation == op::WAKE_PRIVATE)?;
            thread.wake(word, value as u32 as usize);
            Ok(())
        }
        op::NWAKE_PRIVATE => wake_each(thread, object, value as u32).await,
        op::MUTEX_TRYLOCK => try_lock_mutex(thread, object),
        op::MUTEX_LOCK => acquire(thread, call, CONTESTED, taken_by(thread)).await,
        op::MUTEX_UNLOCK => unlock_mutex(thread, object),
        op::MUTEX_WAIT => wait(thread, call, false, |thread, word| contest(thread, word, |owner| owner != 0)).await,
        op::MUTEX_WAKE2 => wake_mutex(thread, object),
        op::CV_WAIT => wait_for_condition(thread, call).await,
        op::CV_SIGNAL => signal(thread, object, 1, |_| 0),
        op::CV_BROADCAST => signal(thread, object, usize::MAX, |_| 0),
        op::RW_RDLOCK => lock_for_reading(thread, call).await,
        op::RW_WRLOCK => lock_for_writing(thread, call).await,
        op::RW_UNLOCK => unlock_rwlock(thread, object),
        op::SEM2_WAIT => wait(thread, call, false, |thread, word| contest(thread, word, |count| count == 0)).await,
        op::SEM2_WAKE => signal(thread, object, 1, |count| count & !CONTESTED),
        _ => Err(Errno::EINVAL),
    }
}

fn start_of_clock(id: u32) -> Since {
    if CheriBsd::CLOCKS.decode(id) == Some(Clock::Calendar) { Since::CalendarStart } else { Since::Boot }
}

/// The timeout is a `timespec`, which options follow if it is longer than that.
fn deadline(thread: &mut Thread, call: Operands) -> Result<u64, Errno> {
    const ABSOLUTE: u32 = 1;
    let has_options = call.extra.get(thread).address() > size_of::<Time>() as u64;
    let options = match call.timeout.filter(|_| has_options) {
        Some(timeout) => thread.read(timeout.at(thread, size_of::<Time>()))?,
        None => TimeOptions::default(),
    };
    let since = if options.flags & ABSOLUTE != 0 { start_of_clock(options.clock) } else { Since::Now };
    read_deadline(thread, call.timeout, since)
}

/// Sleeps on the object if `should_sleep`, and says whether it did.
async fn sleep_if(
    thread: &mut Thread,
    object: Pointer,
    is_private: bool,
    class: u32,
    deadline: u64,
    should_sleep: impl FnOnce(&mut Thread, Capability) -> Result<bool, Errno>,
) -> Result<bool, Errno> {
    let word = thread.futex_word(object, is_private)?;
    match thread.queue_if(word, class, |thread| should_sleep(thread, word.pointer))? {
        Some(sleeper) => thread.sleep_in_queue(&sleeper, deadline).await.map(|()| true),
        None => Ok(false),
    }
}

async fn wait(
    thread: &mut Thread,
    call: Operands,
    is_private: bool,
    should_sleep: impl FnOnce(&mut Thread, Capability) -> Result<bool, Errno>,
) -> Result<(), Errno> {
    let deadline = deadline(thread, call)?;
    sleep_if(thread, call.object, is_private, ANY_CLASS, deadline, should_sleep).await.map(drop)
}

/// Marks the word as contested if the rest of it `is_busy`, and says whether it is.
fn contest(thread: &mut Thread, word: Capability, is_busy: impl Fn(u32) -> bool) -> Result<bool, Errno> {
    let old = thread.update_u32(word, |old| is_busy(old & !CONTESTED).then_some(old | CONTESTED))?;
    Ok(is_busy(old & !CONTESTED))
}

/// Replaces the lock word with what `take` makes of it. While that is `None`, sets the `waiting` bit and sleeps,
/// with that bit as its class.
async fn acquire(
    thread: &mut Thread,
    call: Operands,
    waiting: u32,
    take: impl Fn(u32) -> Option<u32> + Sync,
) -> Result<(), Errno> {
    let deadline = deadline(thread, call)?;
    let is_refused = |thread: &mut Thread, word| {
        Ok(take(thread.update_u32(word, |old| take(old).or(Some(old | waiting)))?).is_none())
    };
    while sleep_if(thread, call.object, false, waiting, deadline, is_refused).await? {}
    Ok(())
}

async fn wake_each(thread: &mut Thread, words: Pointer, count: u32) -> Result<(), Errno> {
    for index in 0..count as usize {
        let pointer = thread.read_pointer(words.at(thread, index * size_of::<Slot>())).await?;
        let word = thread.futex_word(pointer, true)?;
        thread.wake(word, usize::MAX);
    }
    Ok(())
}

fn taken_by(thread: &Thread) -> impl Fn(u32) -> Option<u32> + use<> {
    let id = thread.id();
    move |owner| (owner & !CONTESTED == 0).then_some(owner | id)
}

fn try_lock_mutex(thread: &mut Thread, object: Pointer) -> Result<(), Errno> {
    let take = taken_by(thread);
    take(thread.update_u32(object, &take)?).map(drop).ok_or(Errno::EBUSY)
}

fn with_word(
    thread: &mut Thread,
    pointer: Pointer,
    step: impl FnOnce(&mut Thread, &mut Queues, Word) -> Result<(), Errno>,
) -> Result<(), Errno> {
    let word = thread.futex_word(pointer, false)?;
    thread.with_queues(|thread, queues| step(thread, queues, word))
}

fn unlock_mutex(thread: &mut Thread, mutex: Pointer) -> Result<(), Errno> {
    with_word(thread, mutex, |thread, queues, word| {
        let id = thread.id();
        let released = if queues.has_more_than(1, word.key, ANY_CLASS) { CONTESTED } else { 0 };
        if thread.update_u32(mutex, |owner| (owner & !CONTESTED == id).then_some(released))? & !CONTESTED != id {
            return Err(Errno::EPERM);
        }
        queues.wake(word.key, ANY_CLASS, 1);
        Ok(())
    })
}

/// The thread library has released a contested mutex itself, and another thread may have taken it since.
fn wake_mutex(thread: &mut Thread, object: Pointer) -> Result<(), Errno> {
    with_word(thread, object, |thread, queues, word| {
        let stays_contested = |owner| queues.has_more_than(usize::from(owner & !CONTESTED == 0), word.key, ANY_CLASS);
        if thread.update_u32(word.pointer, |owner| stays_contested(owner).then_some(owner | CONTESTED))? & !CONTESTED
            == 0
        {
            queues.wake(word.key, ANY_CLASS, 1);
        }
        Ok(())
    })
}

async fn wait_for_condition(thread: &mut Thread, call: Operands) -> Result<(), Errno> {
    const ABSOLUTE: u64 = 2;
    const OWN_CLOCK: u64 = 4;
    let word = thread.futex_word(call.object, false)?;
    let flags = call.value;
    let clock_id =
        if flags & OWN_CLOCK != 0 { thread.read_u32(word.pointer.at(thread, offset_of!(Ucond, clock)))? } else { 0 };
    let deadline =
        read_deadline(thread, call.timeout, if flags & ABSOLUTE != 0 { start_of_clock(clock_id) } else { Since::Now })?;
    let Some(sleeper) = thread.queue_if(word, ANY_CLASS, |thread| thread.write_u32(word.pointer, 1).map(|()| true))?
    else {
        return Ok(());
    };
    if let Err(error) = unlock_mutex(thread, call.extra) {
        thread.with_queues(|_, queues| queues.leave(&sleeper));
        return Err(error);
    }
    thread.sleep_in_queue(&sleeper, deadline).await
}

/// Wakes up to `limit` threads. If none is left asleep, the word becomes its `quiet` form.
fn signal(thread: &mut Thread, object: Pointer, limit: usize, quiet: impl Fn(u32) -> u32) -> Result<(), Errno> {
    with_word(thread, object, |thread, queues, word| {
        if !queues.has_more_than(limit, word.key, ANY_CLASS) {
            thread.update_u32(word.pointer, |old| Some(quiet(old)))?;
        }
        queues.wake(word.key, ANY_CLASS, limit);
        Ok(())
    })
}

async fn lock_for_reading(thread: &mut Thread, call: Operands) -> Result<(), Errno> {
    let flags = call.value as u32 | thread.read_u32(call.object.at(thread, offset_of!(Urwlock, flags)))?;
    let obstacles = if flags & PREFER_READERS != 0 { WRITE_OWNER } else { WRITE_OWNER | WRITE_WAITERS };
    acquire(thread, call, READ_WAITERS, |state| {
        (state & obstacles == 0 && state & READERS != READERS).then(|| state + 1)
    })
    .await
}

async fn lock_for_writing(thread: &mut Thread, call: Operands) -> Result<(), Errno> {
    acquire(thread, call, WRITE_WAITERS, |state| (state & (WRITE_OWNER | READERS) == 0).then_some(state | WRITE_OWNER))
        .await
}

/// The last holder wakes one writer, or else every reader. The lock stays marked for those that sleep on.
fn unlock_rwlock(thread: &mut Thread, object: Pointer) -> Result<(), Errno> {
    let prefers_readers = thread.read_u32(object.at(thread, offset_of!(Urwlock, flags)))? & PREFER_READERS != 0;
    with_word(thread, object, |thread, queues, word| {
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
