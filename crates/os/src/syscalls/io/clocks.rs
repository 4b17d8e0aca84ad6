//! Reading the time, and sleeping. Under `sim` every clock is modelled.

use std::time::Duration;

use capsweep_io::Errno;

use super::abi::Precision;
use super::descriptors::done;
use crate::{Return, Thread};

const TIMER_ABSTIME: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clock {
    Calendar,
    Uptime,
    /// The time for which the process's threads have run, all together.
    ProcessCpu,
    ThreadCpu,
}

impl Clock {
    /// The clock that an argument names.
    pub fn of(thread: &Thread, index: u32) -> Result<Self, Errno> {
        match (thread.int(index), thread.process.is_pure_capability()) {
            (0 | 9 | 10 | 13, true) | (0 | 5, false) => Ok(Self::Calendar),
            (4 | 5 | 7 | 8 | 11 | 12, true) | (1 | 4 | 6 | 7, false) => Ok(Self::Uptime),
            (1 | 2 | 15, true) | (2, false) => Ok(Self::ProcessCpu),
            (14, true) | (3, false) => Ok(Self::ThreadCpu),
            _ => Err(Errno::EINVAL),
        }
    }

    /// The clock that an argument names, if one can wait for it.
    pub fn for_waiting(thread: &Thread, index: u32) -> Result<Self, Errno> {
        Some(Self::of(thread, index)?)
            .filter(|clock| matches!(clock, Self::Calendar | Self::Uptime))
            .ok_or(Errno::ENOTSUP)
    }

    pub fn read(self, thread: &Thread) -> Duration {
        let engine = thread.engine();
        match self {
            Self::Calendar => engine.wall_clock(),
            Self::Uptime => engine.to_duration(engine.now()),
            Self::ProcessCpu => thread.cpu.process_time(),
            Self::ThreadCpu => thread.cpu.thread_time(),
        }
    }

    /// The deadline for `time`, which is absolute if the `flags`th argument says so.
    pub fn deadline(self, thread: &Thread, flags: u32, time: Duration) -> u64 {
        let is_absolute = thread.argument(flags) & TIMER_ABSTIME != 0;
        thread.deadline_after(if is_absolute { time.saturating_sub(self.read(thread)) } else { time })
    }
}

pub(super) async fn clock_gettime(thread: &mut Thread) -> Result<Return, Errno> {
    let time = Clock::of(thread, 0)?.read(thread);
    thread.write_bytes(thread.pointer(1), &Precision::Nanoseconds.encode(time)).map(done)
}

pub(super) async fn clock_getres(thread: &mut Thread) -> Result<Return, Errno> {
    Clock::of(thread, 0)?;
    let tick = Precision::Nanoseconds.encode(thread.engine().to_duration(1).max(Duration::from_nanos(1)));
    thread.optional(1).map_or(Ok(()), |pointer| thread.write_bytes(pointer, &tick)).map(done)
}

pub(super) async fn gettimeofday(thread: &mut Thread) -> Result<Return, Errno> {
    if let Some(time) = thread.optional(0) {
        thread.write_bytes(time, &Precision::Microseconds.encode(thread.engine().wall_clock()))?;
    }
    thread.optional(1).map_or(Ok(()), |zone| thread.write_u64(zone, 0)).map(done)
}

/// Linux's, which counts hundredths of a second.
pub(super) async fn times(thread: &mut Thread) -> Result<Return, Errno> {
    let children = thread.engine().to_duration(thread.process.children_cpu_time.ticks());
    let times = [Clock::ProcessCpu.read(thread), children, Clock::Uptime.read(thread)];
    let [own, children, elapsed] = times.map(|time| time.as_millis() as u64 / 10);
    if let Some(pointer) = thread.optional(0) {
        thread.write_bytes(pointer, [own, 0, children, 0].map(u64::to_le_bytes).as_flattened())?;
    }
    Ok(Return::Int(elapsed))
}

pub(super) async fn nanosleep(thread: &mut Thread) -> Result<Return, Errno> {
    let duration = thread.read_duration(thread.pointer(0), Precision::Nanoseconds)?;
    sleep(thread, thread.deadline_after(duration), Some(1)).await
}

pub(super) async fn clock_nanosleep(thread: &mut Thread) -> Result<Return, Errno> {
    let (clock, time) =
        (Clock::for_waiting(thread, 0)?, thread.read_duration(thread.pointer(2), Precision::Nanoseconds)?);
    let remainder = (thread.argument(1) & TIMER_ABSTIME == 0).then_some(3);
    sleep(thread, clock.deadline(thread, 1, time), remainder).await
}

/// Sleeps. If a signal comes first, the time that is left goes through the `remainder`th argument.
async fn sleep(thread: &mut Thread, deadline: u64, remainder: Option<u32>) -> Result<Return, Errno> {
    let outcome = thread.block("the end of a sleep", thread.engine().sleep_until(deadline)).await;
    if let (Err(_), Some(pointer)) = (outcome, remainder.and_then(|index| thread.optional(index))) {
        let left = thread.engine().to_duration(deadline.saturating_sub(thread.engine().now()));
        thread.write_bytes(pointer, &Precision::Nanoseconds.encode(left))?;
    }
    outcome.map(done)
}
