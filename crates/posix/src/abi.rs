//! The numbers, layouts and habits in which operating systems differ.

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_io::{Errno, LockRules, OpenFile, OpenFlags, Stat};
use capsweep_os::{ActionFlags, Layout, Signal, SignalSet, StackState, Thread};

use crate::clocks::Clock;
use crate::descriptors::{Command, Control, EntryHeader};
use crate::locks::{LockKind, LockRecord};
use crate::notification::{EventHeader, EventKind};
use crate::paths::AtFlags;
use crate::readiness::HangUps;
use crate::signals::{ActionRecord, MaskChange};
use crate::sockets::{AddressHeader, MessageFlags, SocketFlags, SocketOption};

/// The bits that a guest gives to each of a set of flags.
pub struct FlagBits<F: 'static>(pub &'static [(F, u32)]);

impl<F: bitflags::Flags + Copy> FlagBits<F> {
    /// Bits that are not listed are ignored.
    pub fn decode(&self, bits: u32) -> F {
        let given = self.0.iter().filter(|(_, own)| bits & own != 0);
        given.fold(F::empty(), |flags, (flag, _)| flags.union(*flag))
    }

    pub fn encode(&self, flags: F) -> u32 {
        let set = self.0.iter().filter(|(flag, _)| flags.contains(*flag));
        set.fold(0, |bits, (_, own)| bits | own)
    }
}

/// The number that a guest gives to each of some values.
pub struct Numbers<T: 'static, N: 'static = u32>(pub &'static [(N, T)]);

impl<T: Copy + PartialEq, N: Copy + PartialEq> Numbers<T, N> {
    pub fn decode(&self, number: N) -> Option<T> {
        self.0.iter().find(|(own, _)| *own == number).map(|(_, value)| *value)
    }

    pub fn encode(&self, value: T) -> Option<N> {
        self.0.iter().find(|(_, own)| *own == value).map(|(number, _)| *number)
    }
}

/// Descriptors, paths and locks.
pub trait FileAbi {
    /// `struct stat`.
    type Stat: Layout + for<'a> From<&'a Stat>;
    /// `struct flock`.
    type Flock: Layout + From<LockRecord> + Into<LockRecord>;
    /// `struct dirent`, up to its name.
    type Dirent: Layout + From<EntryHeader>;

    const PATH_MAX: usize;
    const OPEN_FLAGS: FlagBits<OpenFlags>;
    const O_CLOEXEC: u32;
    /// The flags with which `open` takes a lock. The first that is given counts.
    const OPEN_LOCKS: &[(u32, LockKind)];
    const AT_FLAGS: FlagBits<AtFlags>;
    const UTIME_NOW: i64;
    const UTIME_OMIT: i64;
    const FCNTL_COMMANDS: Numbers<Command>;
    const IOCTL_REQUESTS: Numbers<Control>;
    const LOCK_KINDS: Numbers<LockKind, u16>;
    /// Where `l_type` is in a `struct flock`.
    const LOCK_KIND_OFFSET: usize;
    const LOCK_RULES: LockRules;
    /// What `unlink` says of a folder.
    const FOLDER_IS_NOT_A_FILE: Errno;
    const HANG_UPS: HangUps;

    /// The `struct termios` of `file`, if it is a terminal.
    fn termios(file: &OpenFile) -> Option<Vec<u8>>;

    /// The two ends of a new pipe.
    fn pipe() -> (Arc<OpenFile>, Arc<OpenFile>);

    /// Whether `poll` has to watch `file` for a hang-up.
    fn can_hang_up(_file: &OpenFile) -> bool {
        true
    }
}

/// Sockets.
pub trait SocketAbi {
    /// The two bytes with which a `struct sockaddr` begins.
    type AddressHeader: Layout + From<AddressHeader> + Into<AddressHeader>;
    /// The end of a `struct msghdr`, from the length of its control data on, with these flags.
    type MessageTail: Layout + From<u32>;

    const AF_INET6: u8;
    const SOCKET_FLAGS: FlagBits<SocketFlags>;
    const MESSAGE_FLAGS: FlagBits<MessageFlags>;
    /// By level and name.
    const SOCKET_OPTIONS: Numbers<SocketOption, (i32, i32)>;
}

/// Signals.
pub trait SignalAbi {
    /// `sigset_t`.
    type Sigset: Layout + From<SignalSet> + Into<SignalSet>;
    /// The start of a `struct sigevent`.
    type Sigevent: Layout + Into<EventHeader>;

    const ACTION_FLAGS: FlagBits<ActionFlags>;
    const MASK_CHANGES: Numbers<MaskChange>;
    const EVENT_KINDS: Numbers<EventKind>;
    /// Where `sigev_value` is in a `struct sigevent`.
    const EVENT_VALUE_OFFSET: usize;
    /// Where `ss_size` is in a `stack_t`.
    const STACK_SIZE_OFFSET: usize;
    /// Where `ss_flags` is.
    const STACK_FLAGS_OFFSET: usize;
    const SS_DISABLE: u32;

    /// The signal that the guest means by `number`.
    fn signal(number: u32) -> Option<Signal>;

    fn read_action(thread: &mut Thread, from: Capability) -> impl Future<Output = Result<ActionRecord, Errno>> + Send;

    fn write_action(thread: &mut Thread, to: Capability, action: ActionRecord) -> Result<(), Errno>;

    /// Writes a `stack_t`.
    fn write_stack(thread: &mut Thread, to: Capability, stack: &StackState) -> Result<(), Errno>;
}

/// Clocks.
pub trait TimeAbi {
    const CLOCKS: Numbers<Clock>;
}

/// Resource limits.
pub trait ProcessAbi {
    const RLIMIT_NOFILE: u32;
    const RLIM_INFINITY: u64;
    /// The limit on the stack that a guest is told of.
    const STACK_LIMIT: u64;
}
