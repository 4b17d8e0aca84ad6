//! Forking, clocks, limits, and what else a process may ask about itself.

use capsweep_cap::Capability;
use capsweep_io::Errno;
use capsweep_os::{Personality, Pointer, Return, STACK, Thread};
use capsweep_posix::clocks::Clock;
use capsweep_posix::information::write_processors;
use capsweep_posix::{Numbers, ProcessAbi, TimeAbi};

use crate::CheriBsd;

impl TimeAbi for CheriBsd {
    const CLOCKS: Numbers<Clock> = Numbers(&[
        (0, Clock::Calendar),
        (1, Clock::ProcessCpu),
        (2, Clock::ProcessCpu),
        (4, Clock::Uptime),
        (5, Clock::Uptime),
        (7, Clock::Uptime),
        (8, Clock::Uptime),
        (9, Clock::Calendar),
        (10, Clock::Calendar),
        (11, Clock::Uptime),
        (12, Clock::Uptime),
        (13, Clock::Calendar),
        (14, Clock::ThreadCpu),
        (15, Clock::ProcessCpu),
    ]);
}

impl ProcessAbi for CheriBsd {
    const RLIMIT_NOFILE: u32 = 8;
    const RLIM_INFINITY: u64 = i64::MAX as u64;
    const STACK_LIMIT: u64 = STACK.end - STACK.start;
}

/// The second result says whether this is the child.
pub(crate) async fn fork(thread: &mut Thread) -> Result<Return, Errno> {
    let in_child = Ok([0, 1].map(Capability::from_int));
    let child = thread.fork(|hart| CheriBsd.complete(hart, in_child)).await?;
    let id = child.id();
    child.spawn();
    Ok(Return::Pair(id.into(), 0))
}

pub(crate) async fn is_set_id(_: &mut Thread) -> Result<u32, Errno> {
    Ok(0)
}

pub(crate) async fn affinity(
    thread: &mut Thread,
    _level: i32,
    _which: i32,
    _id: i64,
    size: u64,
    to: Pointer,
) -> Result<(), Errno> {
    write_processors(thread, size, to).map(drop)
}
