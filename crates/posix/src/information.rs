//! What a process may ask about itself and its machine. No answer comes from the host.

use std::time::Duration;

use capsweep_cap::Perms;
use capsweep_engine::Role;
use capsweep_io::{Descriptors, Errno};
use capsweep_os::{Pointer, Thread};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::ProcessAbi;
use crate::identity::{GROUP_ID, USER_ID};
use crate::time::{Precision, Time};

/// A longer request for random bytes is cut short.
const MOST_RANDOM_BYTES: u64 = 1 << 20;

pub async fn process_id(thread: &mut Thread) -> Result<u32, Errno> {
    Ok(thread.process().id())
}

pub async fn parent_id(thread: &mut Thread) -> Result<u32, Errno> {
    Ok(thread.process().parent_id())
}

pub async fn user(_: &mut Thread) -> Result<u32, Errno> {
    Ok(USER_ID)
}

pub async fn group(_: &mut Thread) -> Result<u32, Errno> {
    Ok(GROUP_ID)
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Rusage {
    user: Time,
    system: Time,
    peak_kib: u64,
    counts: [u64; 13],
}
const _: () = assert!(size_of::<Rusage>() == 144);

impl Rusage {
    pub(crate) fn of(user: Duration, system: Duration) -> Self {
        let [user, system] = [user, system].map(|time| Precision::Microseconds.encode(time));
        Self { user, system, ..Self::default() }
    }
}

/// A process's system time is that of the machine's revokers, and its peak memory is the machine's.
pub async fn usage(thread: &mut Thread, whose: i32, to: Pointer) -> Result<(), Errno> {
    const CHILDREN: i32 = -1;
    const PROCESS: i32 = 0;
    const THREAD: i32 = 1;
    let engine = thread.engine();
    let times = match whose {
        CHILDREN => Rusage::of(thread.process().children_time(), Duration::ZERO),
        PROCESS => Rusage::of(thread.cpu().process_time(), engine.to_duration(engine.cpu_time(Role::Revoker))),
        THREAD => Rusage::of(thread.cpu().thread_time(), Duration::ZERO),
        _ => return Err(Errno::EINVAL),
    };
    let peak_kib = thread.process().system().memory().peak_resident_bytes() / 1024;
    thread.write(to, &Rusage { peak_kib, ..times })
}

#[derive(Clone, Copy, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Rlimit {
    soft: u64,
    hard: u64,
}

fn limit<A: ProcessAbi>(thread: &Thread, resource: u32) -> Result<Rlimit, Errno> {
    const RLIMIT_DATA: u32 = 2;
    const RLIMIT_STACK: u32 = 3;
    const RLIMIT_CORE: u32 = 4;
    const RESOURCES: u32 = 16;
    let value = match resource {
        RLIMIT_DATA => thread.process().system().memory().limit(),
        RLIMIT_STACK => A::STACK_LIMIT,
        RLIMIT_CORE => 0,
        _ if resource == A::RLIMIT_NOFILE => Descriptors::LIMIT as u64,
        0..RESOURCES => A::RLIM_INFINITY,
        _ => return Err(Errno::EINVAL),
    };
    Ok(Rlimit { soft: value, hard: value })
}

pub async fn get_limit<A: ProcessAbi>(thread: &mut Thread, resource: u32, to: Pointer) -> Result<(), Errno> {
    thread.write(to, &limit::<A>(thread, resource)?)
}

/// Limits are fixed, so only setting one to what it is succeeds.
pub async fn set_limit<A: ProcessAbi>(thread: &mut Thread, resource: u32, from: Pointer) -> Result<(), Errno> {
    if thread.read::<Rlimit>(from)? == limit::<A>(thread, resource)? { Ok(()) } else { Err(Errno::EPERM) }
}

pub async fn random(thread: &mut Thread, to: Pointer, length: u64) -> Result<u64, Errno> {
    let length = length.min(MOST_RANDOM_BYTES);
    thread.check(to, length, Perms::STORE)?;
    let mut bytes = vec![0; length as usize];
    thread.engine().fill_random(&mut bytes);
    thread.write_bytes(to, &bytes).map(|()| length)
}

/// Writes a set with every processor in it, and returns its size.
pub fn write_processors(thread: &mut Thread, size: u64, to: Pointer) -> Result<u64, Errno> {
    const LARGEST_SET: u64 = 1024;
    let processors = thread.process().system().processors();
    let mut set = vec![0_u8; size.min(LARGEST_SET) as usize];
    for processor in 0..processors as usize {
        *set.get_mut(processor / 8).ok_or(Errno::EINVAL)? |= 1 << (processor % 8);
    }
    thread.write_bytes(to, &set).map(|()| set.len() as u64)
}
