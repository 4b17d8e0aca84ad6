//! What a process may ask about itself and its machine. No answer comes from the host.

use std::time::Duration;

use capsweep_cap::{Capability, Perms};
use capsweep_engine::Role;
use capsweep_io::{Descriptors, Errno};

use super::{Call, Return, calls};
use crate::Thread;
use crate::identity::{GROUP_ID, HOST_NAME, USER_ID};
use crate::load::STACK;

/// The size of `struct rusage`.
const USAGE_WORDS: usize = 18;
/// glibc gives each new thread a stack of this size, so it is the usual figure although the real stack is larger.
const LINUX_STACK_LIMIT: u64 = 8 << 20;
/// A longer request for random bytes is cut short.
const MOST_RANDOM_BYTES: u64 = 1 << 20;

pub(super) const CHERIBSD: &[Call] = calls! {
    20 getpid => process_id,
    24 getuid => user,
    25 geteuid => user,
    39 getppid => parent_id,
    43 getegid => group,
    47 getgid => group,
    117 getrusage => usage,
    194 getrlimit => get_limit,
    195 setrlimit => set_limit,
    253 issetugid => is_set_id,
    487 cpuset_getaffinity => affinity_cheribsd,
    563 getrandom => random,
};

pub(super) const LINUX: &[Call] = calls! {
    123 sched_getaffinity => affinity_linux,
    160 uname => uname,
    163 getrlimit => get_limit,
    164 setrlimit => set_limit,
    165 getrusage => usage,
    172 getpid => process_id,
    173 getppid => parent_id,
    174 getuid => user,
    175 geteuid => user,
    176 getgid => group,
    177 getegid => group,
    179 sysinfo => system_information,
    261 prlimit64 => exchange_limit,
    278 getrandom => random,
};

async fn process_id(thread: &mut Thread) -> Result<Return, Errno> {
    Ok(Return::Int(thread.process.id.into()))
}

async fn parent_id(thread: &mut Thread) -> Result<Return, Errno> {
    Ok(Return::Int(thread.process.system.families.parent_of(thread.process.id).into()))
}

async fn user(_: &mut Thread) -> Result<Return, Errno> {
    Ok(Return::Int(USER_ID.into()))
}

async fn group(_: &mut Thread) -> Result<Return, Errno> {
    Ok(Return::Int(GROUP_ID.into()))
}

async fn is_set_id(_: &mut Thread) -> Result<Return, Errno> {
    Ok(Return::ZERO)
}

/// A `struct rusage` that has only its times.
pub(super) fn usage_record(user: Duration, system: Duration) -> [u64; USAGE_WORDS] {
    let times = [user, system].map(|time| [time.as_secs(), time.subsec_micros().into()]);
    std::array::from_fn(|index| times.as_flattened().get(index).copied().unwrap_or(0))
}

/// A process's system time is that of the machine's revokers, and its peak memory is the machine's.
async fn usage(thread: &mut Thread) -> Result<Return, Errno> {
    const CHILDREN: i32 = -1;
    const PROCESS: i32 = 0;
    const THREAD: i32 = 1;
    const PEAK_KIB: usize = 4;
    let engine = thread.engine();
    let mut words = match thread.argument(0) as i32 {
        CHILDREN => usage_record(engine.to_duration(thread.process.children_cpu_time.ticks()), Duration::ZERO),
        PROCESS => usage_record(thread.cpu.process_time(), engine.to_duration(engine.cpu_time(Role::Revoker))),
        THREAD => usage_record(thread.cpu.thread_time(), Duration::ZERO),
        _ => return Err(Errno::EINVAL),
    };
    words[PEAK_KIB] = thread.process.system.memory().peak_resident_bytes() / 1024;
    thread.write_words(thread.pointer(1), &words).map(|()| Return::ZERO)
}

fn limit(thread: &Thread, resource: u64) -> Result<u64, Errno> {
    let is_cheribsd = thread.process.is_pure_capability();
    Ok(match (resource as u32, is_cheribsd) {
        (2, _) => thread.process.system.memory().limit(),
        (3, _) => {
            if is_cheribsd {
                STACK.end - STACK.start
            } else {
                LINUX_STACK_LIMIT
            }
        }
        (4, _) => 0,
        (8, true) | (7, false) => Descriptors::LIMIT as u64,
        (0..16, true) => i64::MAX as u64,
        (0..16, false) => u64::MAX,
        _ => return Err(Errno::EINVAL),
    })
}

/// Limits are fixed, so only setting one to what it is succeeds.
fn check_new_limit(thread: &mut Thread, resource: u64, from: Capability) -> Result<(), Errno> {
    if thread.read_words(from)? == [limit(thread, resource)?; 2] { Ok(()) } else { Err(Errno::EPERM) }
}

async fn get_limit(thread: &mut Thread) -> Result<Return, Errno> {
    thread.write_words(thread.pointer(1), &[limit(thread, thread.argument(0))?; 2]).map(|()| Return::ZERO)
}

async fn set_limit(thread: &mut Thread) -> Result<Return, Errno> {
    check_new_limit(thread, thread.argument(0), thread.pointer(1)).map(|()| Return::ZERO)
}

async fn exchange_limit(thread: &mut Thread) -> Result<Return, Errno> {
    let resource = thread.argument(1);
    if let Some(from) = thread.optional(2) {
        check_new_limit(thread, resource, from)?;
    }
    if let Some(to) = thread.optional(3) {
        thread.write_words(to, &[limit(thread, resource)?; 2])?;
    }
    Ok(Return::ZERO)
}

async fn random(thread: &mut Thread) -> Result<Return, Errno> {
    let (to, length) = (thread.pointer(0), thread.argument(1).min(MOST_RANDOM_BYTES));
    thread.check(to, length, Perms::STORE)?;
    let mut bytes = vec![0; length as usize];
    thread.engine().fill_random(&mut bytes);
    thread.write_bytes(to, &bytes).map(|()| Return::Int(length))
}

/// Writes a set with every processor in it, and returns its size.
fn write_processors(thread: &mut Thread, size: u64, to: Capability) -> Result<u64, Errno> {
    const LARGEST_SET: u64 = 1024;
    let processors = thread.process.system.processors();
    let mut set = vec![0_u8; size.min(LARGEST_SET) as usize];
    for processor in 0..processors as usize {
        *set.get_mut(processor / 8).ok_or(Errno::EINVAL)? |= 1 << (processor % 8);
    }
    thread.write_bytes(to, &set).map(|()| set.len() as u64)
}

async fn affinity_cheribsd(thread: &mut Thread) -> Result<Return, Errno> {
    write_processors(thread, thread.argument(3), thread.pointer(4)).map(|_| Return::ZERO)
}

async fn affinity_linux(thread: &mut Thread) -> Result<Return, Errno> {
    write_processors(thread, thread.argument(1), thread.pointer(2)).map(Return::Int)
}

async fn uname(thread: &mut Thread) -> Result<Return, Errno> {
    let fields = ["Linux", HOST_NAME, "6.1.0", "capsweep", "riscv64", ""].map(|field| format!("{field:\0<65}"));
    thread.write_bytes(thread.pointer(0), fields.concat().as_bytes()).map(|()| Return::ZERO)
}

async fn system_information(thread: &mut Thread) -> Result<Return, Errno> {
    let (system, engine) = (&thread.process.system, thread.engine());
    let (total, used) = (system.memory().limit(), system.memory().resident_bytes());
    let (uptime, processes) = (engine.to_duration(engine.now()).as_secs(), system.processes().len() as u64);
    let words = [uptime, 0, 0, 0, total, total.saturating_sub(used), 0, 0, 0, 0, processes, 0, 0, 1];
    thread.write_words(thread.pointer(0), &words).map(|()| Return::ZERO)
}
