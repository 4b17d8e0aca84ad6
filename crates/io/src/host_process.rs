//! What the host process was started with, and the host's numbers for signals.

use std::fs;
use std::os::fd::{OwnedFd, RawFd};

use filedescriptor::FileDescriptor;
use nix::sys::signal::Signal;
use rustix::fs::OFlags;

use crate::fs::FIRST_UMASK;

/// The host's number for the signal called `name`, such as `SIGTERM`.
pub fn signal_number(name: &str) -> Option<i32> {
    name.parse::<Signal>().ok().map(|signal| signal as i32)
}

/// A number in a file of `name: value` lines under `/proc`.
fn field(path: &str, name: &str, radix: u32) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    u64::from_str_radix(value.trim(), radix).ok()
}

/// The file creation mask. The call that tells it would change it for a moment, for every thread.
pub fn umask() -> u32 {
    field("/proc/self/status", "Umask", 8).map_or(FIRST_UMASK, |mask| mask as u32)
}

/// The numbers of the signals that are ignored, but for `SIGPIPE`, which every Rust program ignores.
pub fn ignored_signals() -> Vec<i32> {
    let mask = field("/proc/self/status", "SigIgn", 16).unwrap_or(0);
    let numbers = Signal::iterator().filter(|&signal| signal != Signal::SIGPIPE).map(|signal| signal as i32);
    numbers.filter(|number| mask >> (number - 1) & 1 != 0).collect()
}

/// Takes the descriptors beyond the standard streams that `exec` would keep. Rust opens none of that kind.
pub fn take_inherited_descriptors() -> Vec<(RawFd, OwnedFd)> {
    let is_inherited = |number: &RawFd| {
        let flags = field(&format!("/proc/self/fdinfo/{number}"), "flags", 8);
        *number > rustix::stdio::raw_stderr() && flags.is_some_and(|flags| flags as u32 & OFlags::CLOEXEC.bits() == 0)
    };
    let take = |number: RawFd| {
        let copy = FileDescriptor::dup(&number).ok()?.as_file().ok()?;
        nix::unistd::close(number).ok()?;
        Some((number, copy.into()))
    };
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.into_iter().filter(is_inherited).filter_map(take).collect()
}
