//! The numbers and structures of signals.

use std::mem::offset_of;

use capsweep_cap::Capability;
use capsweep_emu::{Cause, Trap};
use capsweep_io::Errno;
use capsweep_mmu::FaultKind;
use capsweep_os::{ActionFlags, Place, Signal, SignalSet, Slot, StackState, Thread};
use capsweep_posix::notification::{EventHeader, EventKind};
use capsweep_posix::signals::{ActionRecord, MaskChange, read_set, signal_for, stack_flags};
use capsweep_posix::{FlagBits, Numbers, SignalAbi};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::CheriBsd;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Sigset([u8; 16]);

impl From<SignalSet> for Sigset {
    fn from(set: SignalSet) -> Self {
        Self(set.0.to_le_bytes())
    }
}

impl From<Sigset> for SignalSet {
    fn from(set: Sigset) -> Self {
        Self(u128::from_le_bytes(set.0))
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Sigaction {
    handler: Slot,
    flags: u32,
    mask: Sigset,
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Sigevent {
    kind: u32,
    number: u32,
    padding: [u32; 2],
    value: Slot,
    thread: u32,
}

impl From<Sigevent> for EventHeader {
    fn from(Sigevent { kind, number, thread, .. }: Sigevent) -> Self {
        Self { kind, number, thread }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct StackRecord {
    base: Slot,
    size: u64,
    flags: u64,
}

impl StackRecord {
    pub(crate) fn granules(stack: &StackState) -> [Capability; 2] {
        [stack.base, Capability::from_parts(false, stack_flags::<CheriBsd>(stack), stack.size)]
    }
}

impl SignalAbi for CheriBsd {
    type Sigset = Sigset;
    type Sigevent = Sigevent;

    const ACTION_FLAGS: FlagBits<ActionFlags> = FlagBits(&[
        (ActionFlags::ON_STACK, 0x1),
        (ActionFlags::RESTART, 0x2),
        (ActionFlags::RESET, 0x4),
        (ActionFlags::NO_CHILD_STOP, 0x8),
        (ActionFlags::NO_DEFER, 0x10),
        (ActionFlags::NO_CHILD_WAIT, 0x20),
        (ActionFlags::INFO, 0x40),
    ]);
    const MASK_CHANGES: Numbers<MaskChange> =
        Numbers(&[(1, MaskChange::Block), (2, MaskChange::Unblock), (3, MaskChange::Replace)]);
    const EVENT_KINDS: Numbers<EventKind> =
        Numbers(&[(0, EventKind::Nothing), (1, EventKind::SignalToProcess), (4, EventKind::SignalToThread)]);
    const EVENT_VALUE_OFFSET: usize = offset_of!(Sigevent, value);
    const STACK_SIZE_OFFSET: usize = offset_of!(StackRecord, size);
    const STACK_FLAGS_OFFSET: usize = offset_of!(StackRecord, flags);
    const SS_DISABLE: u32 = 4;

    fn signal(number: u32) -> Option<Signal> {
        Signal::new(number)
    }

    async fn read_action(thread: &mut Thread, from: Capability) -> Result<ActionRecord, Errno> {
        Ok(ActionRecord {
            flags: thread.read(from.at(thread, offset_of!(Sigaction, flags)))?,
            handler: thread.read_pointer(from).await?,
            mask: read_set::<Self>(thread, from.at(thread, offset_of!(Sigaction, mask)))?,
        })
    }

    fn write_action(thread: &mut Thread, to: Capability, action: ActionRecord) -> Result<(), Errno> {
        thread.write_pointer(to, action.handler)?;
        thread.write(to.at(thread, offset_of!(Sigaction, flags)), &action.flags)?;
        thread.write(to.at(thread, offset_of!(Sigaction, mask)), &Sigset::from(action.mask))
    }

    fn write_stack(thread: &mut Thread, to: Capability, stack: &StackState) -> Result<(), Errno> {
        thread.write_granules(to, &StackRecord::granules(stack))
    }
}

/// The signal for a trap, and its `si_code`.
pub(crate) fn trap_signal(trap: Trap) -> (Signal, u32) {
    const BUS_OBJERR: u32 = 3;
    const ILL_ILLTRP: u32 = 4;
    match trap {
        Trap::Capability(fault) => (Signal::PROT, protection_code(fault.cause)),
        // A check on each access stops what a sweep would have untagged, so programs are told the same.
        Trap::Memory(fault) if fault.kind == FaultKind::Refused => (Signal::PROT, protection_code(Cause::Tag)),
        Trap::Memory(fault) if fault.kind == FaultKind::LostPage => (Signal::BUS, BUS_OBJERR),
        Trap::Illegal => (Signal::ILL, ILL_ILLTRP),
        _ => signal_for(trap),
    }
}

/// One of the `PROT_CHERI_*` codes.
fn protection_code(cause: Cause) -> u32 {
    const PERMISSION: u32 = 5;
    match cause {
        Cause::Length => 1,
        Cause::Tag => 2,
        Cause::Seal => 3,
        Cause::Type => 4,
        Cause::StoreLocal => 8,
        Cause::Invoke => 9,
        Cause::SystemRegisters => 11,
        _ => PERMISSION,
    }
}
