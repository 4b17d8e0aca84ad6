//! Reading the time, and sleeping. Under `sim` every clock is modelled.

use std::time::Duration;

use capsweep_io::Errno;
use capsweep_os::{Argument, Pointer, Raw, Thread};

use crate::TimeAbi;
use crate::time::{Precision, Time, deadline_after};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Calendar,
    Uptime,
    /// The time for which the process's threads have run, all together.
    ProcessCpu,
    ThreadCpu,
}

impl<A: TimeAbi> Argument<A> for Clock {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        A::CLOCKS.decode(raw.bits()).ok_or(Errno::EINVAL)
    }
}

/// Whether a time is a reading of a clock or a length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Relative,
    Absolute,
}

impl<A> Argument<A> for Timing {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        const TIMER_ABSTIME: u32 = 1;
        Ok(if raw.bits() & TIMER_ABSTIME == 0 { Self::Relative } else { Self::Absolute })
    }
}

impl Clock {
    /// Refuses a clock that one cannot wait for.
    pub(crate) fn check_can_wait(self) -> Result<(), Errno> {
        if matches!(self, Self::Calendar | Self::Uptime) { Ok(()) } else { Err(Errno::ENOTSUP) }
    }

    pub fn read(self, thread: &Thread) -> Duration {
        let engine = thread.engine();
        match self {
            Self::Calendar => engine.wall_clock(),
            Self::Uptime => engine.to_duration(engine.now()),
            Self::ProcessCpu => thread.cpu().process_time(),
            Self::ThreadCpu => thread.cpu().thread_time(),
        }
    }

    pub(crate) fn deadline(self, thread: &Thread, timing: Timing, time: Duration) -> u64 {
        match timing {
            Timing::Relative => deadline_after(thread, time),
            Timing::Absolute => deadline_after(thread, time.saturating_sub(self.read(thread))),
        }
    }
}

pub async fn clock_gettime(thread: &mut Thread, clock: Clock, to: Pointer) -> Result<(), Errno> {
    let time = clock.read(thread);
    thread.write(to, &Time::from(time))
}

pub async fn clock_getres(thread: &mut Thread, _clock: Clock, to: Option<Pointer>) -> Result<(), Errno> {
    let tick = thread.engine().to_duration(1).max(Duration::from_nanos(1));
    thread.write_if_asked(to, &Time::from(tick))
}

pub async fn gettimeofday(thread: &mut Thread, time: Option<Pointer>, zone: Option<Pointer>) -> Result<(), Errno> {
    thread.write_if_asked(time, &Precision::Microseconds.encode(thread.engine().wall_clock()))?;
    thread.write_if_asked(zone, &0_u64)
}

pub async fn nanosleep(thread: &mut Thread, time: Pointer, left: Option<Pointer>) -> Result<(), Errno> {
    clock_nanosleep(thread, Clock::Uptime, Timing::Relative, time, left).await
}

/// If a signal cuts a relative sleep short, the time that is `left` is stored.
pub async fn clock_nanosleep(
    thread: &mut Thread,
    clock: Clock,
    timing: Timing,
    time: Pointer,
    left: Option<Pointer>,
) -> Result<(), Errno> {
    clock.check_can_wait()?;
    let time = Precision::Nanoseconds.read(thread, time)?;
    let deadline = clock.deadline(thread, timing, time);
    let outcome = thread.block("the end of a sleep", thread.engine().sleep_until(deadline)).await;
    if outcome.is_err() && timing == Timing::Relative {
        let remainder = thread.engine().to_duration(deadline.saturating_sub(thread.engine().now()));
        thread.write_if_asked(left, &Time::from(remainder))?;
    }
    outcome
}
