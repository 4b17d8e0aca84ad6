//! Times as guests write them, and the deadlines that they set. A deadline is a tick of the engine.

use std::time::Duration;

use capsweep_io::Errno;
use capsweep_os::{Place, Pointer, Thread};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The deadline that never comes.
pub const NEVER: u64 = u64::MAX;
const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

/// A `struct timespec` or a `struct timeval`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Time {
    pub seconds: i64,
    pub fraction: i64,
}

impl From<Duration> for Time {
    fn from(time: Duration) -> Self {
        Precision::Nanoseconds.encode(time)
    }
}

/// Tells `struct timespec` from `struct timeval`.
#[derive(Clone, Copy)]
pub enum Precision {
    Nanoseconds = 1,
    Microseconds = 1000,
}

impl Precision {
    pub fn encode(self, time: Duration) -> Time {
        Time {
            seconds: time.as_secs().try_into().unwrap_or(i64::MAX),
            fraction: i64::from(time.subsec_nanos()) / self as i64,
        }
    }

    pub fn decode(self, time: Time) -> Result<Duration, Errno> {
        if time.seconds < 0 || !(0..NANOSECONDS_PER_SECOND / self as i64).contains(&time.fraction) {
            return Err(Errno::EINVAL);
        }
        Ok(Duration::new(time.seconds as u64, time.fraction as u32 * self as u32))
    }

    pub fn read(self, thread: &mut Thread, from: impl Place) -> Result<Duration, Errno> {
        self.decode(thread.read(from)?)
    }

    /// The deadline that an optional timeout sets.
    pub fn timeout(self, thread: &mut Thread, from: Option<Pointer>) -> Result<u64, Errno> {
        let Some(from) = from else { return Ok(NEVER) };
        let duration = self.read(thread, from)?;
        Ok(deadline_after(thread, duration))
    }
}

/// When a wait of `duration` that starts now will end.
pub fn deadline_after(thread: &Thread, duration: Duration) -> u64 {
    let engine = thread.engine();
    engine.now().saturating_add(engine.to_ticks(duration))
}

/// What a `timespec` counts from.
#[derive(Clone, Copy)]
pub enum Since {
    Now,
    Boot,
    CalendarStart,
}

/// The deadline at which an optional `timespec` runs out.
pub fn read_deadline(thread: &mut Thread, from: Option<Pointer>, since: Since) -> Result<u64, Errno> {
    let Some(from) = from else { return Ok(NEVER) };
    let time = Precision::Nanoseconds.read(thread, from)?;
    Ok(match since {
        Since::Now => deadline_after(thread, time),
        Since::Boot => thread.engine().to_ticks(time),
        Since::CalendarStart => deadline_after(thread, time.saturating_sub(thread.engine().wall_clock())),
    })
}
