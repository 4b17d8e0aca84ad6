//! Interval timers and POSIX timers. One task serves all those of a process, for as long as any is armed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use capsweep_cap::Capability;
use capsweep_engine::{Condition, Engine, Role};
use capsweep_io::Errno;
use capsweep_os::{Attachment, Origin, Place, Pointer, Process, Signal, SnapshotError, Thread};
use futures_lite::FutureExt;
use parking_lot::Mutex;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::SignalAbi;
use crate::clocks::{Clock, Timing};
use crate::notification::{Notification, read_event};
use crate::time::{NEVER, Precision, Time};

/// `TIMER_MAX`.
const MOST_TIMERS: u32 = 32;
/// The id of `ITIMER_REAL`, as in FreeBSD. The guest's own timers come after the three interval timers.
const REAL: u32 = 0;
const FIRST_POSIX: u32 = 3;
/// A timer signals no more often than this, and counts the expirations in between as overruns.
const SHORTEST_GAP: Duration = Duration::from_micros(50);

/// A `struct itimerspec` or a `struct itimerval`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Setting {
    interval: Time,
    value: Time,
}

/// The timers of a process. A child starts with none.
#[derive(Default)]
struct Timers {
    state: Mutex<State>,
    changed: Condition,
}

impl Attachment for Timers {
    fn pass_to_twin(&self, twin: &Arc<Process>) -> Result<(), SnapshotError> {
        let State { timers, has_task } = &*self.state.lock();
        let copy = |(&id, timer): (_, &Timer)| (id, Timer { notification: timer.notification.twin(twin), ..*timer });
        let state = State { timers: timers.iter().map(copy).collect(), has_task: *has_task };
        twin.attach(Self { state: Mutex::new(state), changed: Condition::new() });
        if *has_task {
            twin.engine().spawn("timers", Role::Host, serve(twin.clone()));
        }
        Ok(())
    }

    /// An alarm outlasts `exec`, and the guest's own timers do not.
    fn pass_on(&self, successor: &Arc<Process>) {
        let Some(alarm) = self.state.lock().timers.remove(&REAL) else { return };
        *successor.attachment::<Self>().state.lock() = State { timers: [(REAL, alarm)].into(), has_task: true };
        successor.engine().spawn("timers", Role::Host, serve(successor.clone()));
    }
}

#[derive(Default)]
struct State {
    timers: BTreeMap<u32, Timer>,
    has_task: bool,
}

impl State {
    fn next_signal(&self) -> u64 {
        self.timers.values().map(Timer::next_signal).min().unwrap_or(NEVER)
    }

    fn posix(&mut self, id: i32) -> Result<&mut Timer, Errno> {
        self.timers.get_mut(&(id as u32)).filter(|_| id as u32 >= FIRST_POSIX).ok_or(Errno::EINVAL)
    }

    fn real(&mut self, which: i32) -> Result<&mut Timer, Errno> {
        let alarm =
            || Timer::new(Clock::Uptime, Notification::Signal { signal: Signal::ALRM, thread: None, value: None });
        if which == 0 { Ok(self.timers.entry(REAL).or_insert_with(alarm)) } else { Err(Errno::EINVAL) }
    }
}

struct Timer {
    clock: Clock,
    notification: Notification,
    due: u64,
    /// 0 if it expires once.
    interval: u64,
    quiet_until: u64,
    overrun: u32,
}

impl Timer {
    fn new(clock: Clock, notification: Notification) -> Self {
        Self { clock, notification, due: NEVER, interval: 0, quiet_until: 0, overrun: 0 }
    }

    fn next_signal(&self) -> u64 {
        self.due.max(self.quiet_until)
    }

    fn expire(&mut self, id: u32, now: u64, process: &Process) {
        let missed = (now - self.due).checked_div(self.interval);
        self.due = missed.map_or(NEVER, |missed| self.due.saturating_add(self.interval.saturating_mul(missed + 1)));
        self.overrun = missed.unwrap_or(0).min(i32::MAX as u64) as u32;
        self.quiet_until = now.saturating_add(process.engine().to_ticks(SHORTEST_GAP));
        self.notification
            .signal(process, if id == REAL { Origin::Kernel } else { Origin::Timer { id, overrun: self.overrun } });
    }

    /// An armed timer never reads as zero.
    fn setting(&self, engine: &Engine, precision: Precision) -> Setting {
        let left = match self.due {
            NEVER => Duration::ZERO,
            due => engine.to_duration(due.saturating_sub(engine.now())).max(Duration::from_nanos(precision as u64)),
        };
        Setting { interval: precision.encode(engine.to_duration(self.interval)), value: precision.encode(left) }
    }
}

async fn serve(process: Arc<Process>) {
    let Timers { state, changed } = &*process.attachment::<Timers>();
    let engine = process.engine();
    loop {
        let next = {
            let mut state = state.lock();
            let now = engine.now();
            let due = state.timers.iter_mut().filter(|(_, timer)| timer.next_signal() <= now);
            due.for_each(|(id, timer)| timer.expire(*id, now, &process));
            state.has_task = state.next_signal() != NEVER && process.end().is_none();
            if !state.has_task {
                return;
            }
            state.next_signal()
        };
        let rearmed = changed.wait_until(|| state.lock().next_signal() != next);
        engine.sleep_until(next).or(rearmed).or(async { _ = process.ended().await }).await;
    }
}

/// Sets the timer that `find` picks, and returns its old setting.
fn set(
    thread: &mut Thread,
    new: Pointer,
    precision: Precision,
    timing: Timing,
    find: impl FnOnce(&mut State) -> Result<&mut Timer, Errno>,
) -> Result<Setting, Errno> {
    let setting: Setting = thread.read(new)?;
    let interval = precision.decode(setting.interval)?;
    let value = precision.decode(setting.value)?;
    let engine = thread.engine();
    let timers = thread.process().attachment::<Timers>();
    let mut state = timers.state.lock();
    let timer = find(&mut state)?;
    let old = timer.setting(engine, precision);
    timer.due = if value.is_zero() { NEVER } else { timer.clock.deadline(thread, timing, value) };
    timer.interval = engine.to_ticks(interval);
    let needs_task = !value.is_zero() && !std::mem::replace(&mut state.has_task, true);
    drop(state);
    timers.changed.notify_all();
    if needs_task {
        engine.spawn("timers", Role::Host, serve(thread.process().clone()));
    }
    Ok(old)
}

pub async fn setitimer(thread: &mut Thread, which: i32, new: Pointer, old: Option<Pointer>) -> Result<(), Errno> {
    let before = set(thread, new, Precision::Microseconds, Timing::Relative, |state| state.real(which))?;
    thread.write_if_asked(old, &before)
}

pub async fn getitimer(thread: &mut Thread, which: i32, to: Pointer) -> Result<(), Errno> {
    let timers = thread.process().attachment::<Timers>();
    let setting = timers.state.lock().real(which)?.setting(thread.engine(), Precision::Microseconds);
    thread.write(to, &setting)
}

pub async fn create<A: SignalAbi>(
    thread: &mut Thread,
    clock: Clock,
    event: Option<Pointer>,
    to: Pointer,
) -> Result<(), Errno> {
    clock.check_can_wait()?;
    let mut asked = None;
    if let Some(event) = event {
        let (header, value) = read_event::<A>(thread, event.get(thread)).await?;
        asked = Some(Notification::new::<A>(thread.process(), header, value)?);
    }
    let timers = thread.process().attachment::<Timers>();
    let mut state = timers.state.lock();
    let id = (FIRST_POSIX..MOST_TIMERS).find(|id| !state.timers.contains_key(id)).ok_or(Errno::EAGAIN)?;
    thread.write_u32(to, id)?;
    let value = Some(thread.process().hoard().keep(Capability::from_int(id.into())));
    let notification = asked.unwrap_or(Notification::Signal { signal: Signal::ALRM, thread: None, value });
    state.timers.insert(id, Timer::new(clock, notification));
    Ok(())
}

pub async fn delete(thread: &mut Thread, id: i32) -> Result<(), Errno> {
    let timers = thread.process().attachment::<Timers>();
    timers.state.lock().posix(id)?;
    timers.state.lock().timers.remove(&(id as u32));
    timers.changed.notify_all();
    Ok(())
}

pub async fn settime(
    thread: &mut Thread,
    id: i32,
    timing: Timing,
    new: Pointer,
    old: Option<Pointer>,
) -> Result<(), Errno> {
    let before = set(thread, new, Precision::Nanoseconds, timing, |state| state.posix(id))?;
    thread.write_if_asked(old, &before)
}

pub async fn gettime(thread: &mut Thread, id: i32, to: Pointer) -> Result<(), Errno> {
    let timers = thread.process().attachment::<Timers>();
    let setting = timers.state.lock().posix(id)?.setting(thread.engine(), Precision::Nanoseconds);
    thread.write(to, &setting)
}

pub async fn getoverrun(thread: &mut Thread, id: i32) -> Result<u32, Errno> {
    Ok(thread.process().attachment::<Timers>().state.lock().posix(id)?.overrun)
}
