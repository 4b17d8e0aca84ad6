//! Clocks, limits, and what else a process may ask about itself and its machine.

use std::time::Duration;

use capsweep_io::Errno;
use capsweep_os::{Pointer, Thread};
use capsweep_posix::clocks::Clock;
use capsweep_posix::identity::HOST_NAME;
use capsweep_posix::information::{get_limit, set_limit, write_processors};
use capsweep_posix::{Numbers, ProcessAbi, TimeAbi};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Linux;

impl TimeAbi for Linux {
    const CLOCKS: Numbers<Clock> = Numbers(&[
        (0, Clock::Calendar),
        (1, Clock::Uptime),
        (2, Clock::ProcessCpu),
        (3, Clock::ThreadCpu),
        (4, Clock::Uptime),
        (5, Clock::Calendar),
        (6, Clock::Uptime),
        (7, Clock::Uptime),
    ]);
}

impl ProcessAbi for Linux {
    const RLIMIT_NOFILE: u32 = 7;
    const RLIM_INFINITY: u64 = u64::MAX;
    /// glibc gives each new thread a stack of this size, so it is the usual figure although the real stack is larger.
    const STACK_LIMIT: u64 = 8 << 20;
}

pub(crate) async fn exchange_limit(
    thread: &mut Thread,
    _process: u32,
    resource: u32,
    new: Option<Pointer>,
    old: Option<Pointer>,
) -> Result<(), Errno> {
    if let Some(new) = new {
        set_limit::<Linux>(thread, resource, new).await?;
    }
    if let Some(old) = old {
        get_limit::<Linux>(thread, resource, old).await?;
    }
    Ok(())
}

pub(crate) async fn affinity(thread: &mut Thread, _process: u32, size: u64, to: Pointer) -> Result<u64, Errno> {
    write_processors(thread, size, to)
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Tms {
    user: u64,
    system: u64,
    children_user: u64,
    children_system: u64,
}

pub(crate) async fn times(thread: &mut Thread, to: Option<Pointer>) -> Result<u64, Errno> {
    let hundredths = |time: Duration| time.as_millis() as u64 / 10;
    let used = Tms {
        user: hundredths(Clock::ProcessCpu.read(thread)),
        children_user: hundredths(thread.process().children_time()),
        ..Tms::default()
    };
    let elapsed = hundredths(Clock::Uptime.read(thread));
    thread.write_if_asked(to, &used).map(|()| elapsed)
}

pub(crate) async fn uname(thread: &mut Thread, to: Pointer) -> Result<(), Errno> {
    let fields = ["Linux", HOST_NAME, "6.1.0", "capsweep", "riscv64", ""].map(|field| format!("{field:\0<65}"));
    thread.write_bytes(to, fields.concat().as_bytes())
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Sysinfo {
    uptime: u64,
    loads: [u64; 3],
    total_memory: u64,
    free_memory: u64,
    other_memory: [u64; 4],
    processes: u64,
    high_memory: [u64; 2],
    memory_unit: u64,
}
const _: () = assert!(size_of::<Sysinfo>() == 112);

pub(crate) async fn system_information(thread: &mut Thread, to: Pointer) -> Result<(), Errno> {
    let system = thread.process().system();
    let memory = system.memory();
    let record = Sysinfo {
        uptime: Clock::Uptime.read(thread).as_secs(),
        total_memory: memory.limit(),
        free_memory: memory.limit().saturating_sub(memory.resident_bytes()),
        processes: system.processes().len() as u64,
        memory_unit: 1,
        ..Sysinfo::default()
    };
    thread.write(to, &record)
}
