//! The numbers and structures of signals.

use std::mem::offset_of;

use capsweep_cap::Capability;
use capsweep_io::Errno;
use capsweep_os::{ActionFlags, Origin, Pointer, Signal, SignalSet, StackState, Thread};
use capsweep_posix::notification::{EventHeader, EventKind};
use capsweep_posix::signals::{ActionRecord, MaskChange, Sending, stack_flags};
use capsweep_posix::{FlagBits, Numbers, SignalAbi, signals};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Linux;
use crate::frames::InfoFields;

/// The signals that have names, from number 1 up. `SIGSTKFLT` and `SIGPWR` stand in the places of `EMT` and `INFO`.
#[rustfmt::skip]
const NAMED: [Signal; 31] = [
    Signal::HUP, Signal::INT, Signal::QUIT, Signal::ILL, Signal::TRAP, Signal::ABRT, Signal::BUS, Signal::FPE,
    Signal::KILL, Signal::USR1, Signal::SEGV, Signal::USR2, Signal::PIPE, Signal::ALRM, Signal::TERM, Signal::EMT,
    Signal::CHLD, Signal::CONT, Signal::STOP, Signal::TSTP, Signal::TTIN, Signal::TTOU, Signal::URG, Signal::XCPU,
    Signal::XFSZ, Signal::VTALRM, Signal::PROF, Signal::WINCH, Signal::IO, Signal::INFO, Signal::SYS,
];
const FIRST_REAL_TIME: u32 = 32;
const LAST: u32 = 64;

/// Linux's number, if Linux has this signal.
pub(crate) fn number_of(signal: Signal) -> Option<u32> {
    (1..=LAST).find(|&number| Linux::signal(number) == Some(signal))
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Sigset(u64);

fn members() -> impl Iterator<Item = (u64, Signal)> {
    (1..=LAST).filter_map(|number| Some((1 << (number - 1), Linux::signal(number)?)))
}

impl From<SignalSet> for Sigset {
    fn from(set: SignalSet) -> Self {
        Self(members().filter(|&(_, signal)| set.contains(signal)).map(|(bit, _)| bit).sum())
    }
}

impl From<Sigset> for SignalSet {
    fn from(set: Sigset) -> Self {
        members().filter(|(bit, _)| set.0 & bit != 0).map(|(_, signal)| signal).collect()
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Sigaction {
    handler: u64,
    flags: u64,
    mask: Sigset,
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Sigevent {
    value: u64,
    number: u32,
    kind: u32,
    thread: u32,
    rest: [u32; 4],
}

impl From<Sigevent> for EventHeader {
    fn from(event: Sigevent) -> Self {
        Self { kind: event.kind, number: event.number, thread: event.thread }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct StackRecord {
    base: u64,
    flags: u64,
    size: u64,
}

impl From<&StackState> for StackRecord {
    fn from(stack: &StackState) -> Self {
        Self { base: stack.base.address(), flags: stack_flags::<Linux>(stack), size: stack.size }
    }
}

impl SignalAbi for Linux {
    type Sigset = Sigset;
    type Sigevent = Sigevent;

    const ACTION_FLAGS: FlagBits<ActionFlags> = FlagBits(&[
        (ActionFlags::NO_CHILD_STOP, 0x1),
        (ActionFlags::NO_CHILD_WAIT, 0x2),
        (ActionFlags::INFO, 0x4),
        (ActionFlags::ON_STACK, 0x0800_0000),
        (ActionFlags::RESTART, 0x1000_0000),
        (ActionFlags::NO_DEFER, 0x4000_0000),
        (ActionFlags::RESET, 0x8000_0000),
    ]);
    const MASK_CHANGES: Numbers<MaskChange> =
        Numbers(&[(0, MaskChange::Block), (1, MaskChange::Unblock), (2, MaskChange::Replace)]);
    const EVENT_KINDS: Numbers<EventKind> =
        Numbers(&[(0, EventKind::SignalToProcess), (1, EventKind::Nothing), (4, EventKind::SignalToThread)]);
    const EVENT_VALUE_OFFSET: usize = offset_of!(Sigevent, value);
    const STACK_SIZE_OFFSET: usize = offset_of!(StackRecord, size);
    const STACK_FLAGS_OFFSET: usize = offset_of!(StackRecord, flags);
    const SS_DISABLE: u32 = 2;

    fn signal(number: u32) -> Option<Signal> {
        match number {
            FIRST_REAL_TIME..=LAST => Signal::real_time(number - FIRST_REAL_TIME),
            _ => NAMED.get(number.checked_sub(1)? as usize).copied(),
        }
    }

    async fn read_action(thread: &mut Thread, from: Capability) -> Result<ActionRecord, Errno> {
        let Sigaction { handler, flags, mask } = thread.read(from)?;
        Ok(ActionRecord { handler: Capability::from_int(handler), flags: flags as u32, mask: mask.into() })
    }

    fn write_action(thread: &mut Thread, to: Capability, action: ActionRecord) -> Result<(), Errno> {
        let ActionRecord { handler, flags, mask } = action;
        thread.write(to, &Sigaction { handler: handler.address(), flags: flags.into(), mask: mask.into() })
    }

    fn write_stack(thread: &mut Thread, to: Capability, stack: &StackState) -> Result<(), Errno> {
        thread.write(to, &StackRecord::from(stack))
    }
}

pub(crate) async fn queue(thread: &mut Thread, process: u32, signal: Sending, info: Pointer) -> Result<(), Errno> {
    let value = thread.read::<InfoFields>(info)?.value;
    signals::queue(thread, process, signal, Capability::from_int(value)).await
}

pub(crate) async fn kill_thread_of_process(
    thread: &mut Thread,
    process: u32,
    whom: u32,
    signal: Sending,
) -> Result<(), Errno> {
    let id = thread.thread_meant_by(whom);
    let process = thread.process().system().process(process).filter(|process| process.signals().has_thread(id));
    let target = process.map(|process| (process, Some(id)));
    let origin = Origin::ThreadKill { sender: thread.process().id() };
    signals::send(thread, signal, target.as_slice(), origin, Capability::NULL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_linux_number_survives_translation() {
        for number in 1..=64 {
            assert_eq!(Linux::signal(number).and_then(number_of), Some(number));
            assert_eq!(Sigset::from(SignalSet::from(Sigset(1 << (number - 1)))).0, 1 << (number - 1));
        }
        assert_eq!((Linux::signal(0), Linux::signal(65), number_of(Signal::PROT)), (None, None, None));
        assert_eq!(Linux::signal(17), Some(Signal::CHLD));
    }
}
