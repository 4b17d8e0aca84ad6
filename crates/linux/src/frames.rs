//! `siginfo_t` and `ucontext_t`.

use capsweep_cap::Capability;
use capsweep_emu::{Reg, Registers};
use capsweep_io::Errno;
use capsweep_os::{FrameLayout, Origin, Place, Return, Signal, SignalInfo, SignalSet, Thread};
use capsweep_posix::identity::USER_ID;
use capsweep_posix::signals::{CLD_EXITED, CLD_KILLED};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::signals::{Sigset, StackRecord, number_of};

pub(crate) const LAYOUT: FrameLayout = FrameLayout {
    info_size: size_of::<Siginfo>() as u64,
    context_size: size_of::<Ucontext>() as u64,
    signal_if_unusable: Signal::SEGV,
};

/// The part of a `siginfo_t` that is ever filled in.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct InfoFields {
    signal: u32,
    errno: u32,
    code: i32,
    padding: u32,
    /// A process and its user, a timer and its overruns, or the halves of an address.
    source: [u32; 2],
    /// Or a child's status.
    pub value: u64,
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Siginfo {
    fields: InfoFields,
    spare: [u64; 12],
}
const _: () = assert!(size_of::<Siginfo>() == 128);

impl From<&SignalInfo> for Siginfo {
    fn from(info: &SignalInfo) -> Self {
        const SI_USER: i32 = 0;
        const SI_QUEUE: i32 = -1;
        const SI_TIMER: i32 = -2;
        const SI_ASYNCIO: i32 = -4;
        const SI_TKILL: i32 = -6;
        const SI_KERNEL: i32 = 0x80;
        let number = |signal| number_of(signal).unwrap_or(0);
        let given = info.value.as_ref().map_or(0, |value| value.get().address());
        let (code, source, value) = match info.origin {
            Origin::Kill { sender } => (SI_USER, [sender, USER_ID], 0),
            Origin::Queue { sender } => (SI_QUEUE, [sender, USER_ID], given),
            Origin::Timer { id, overrun } => (SI_TIMER, [id, overrun], given),
            Origin::AsyncIo => (SI_ASYNCIO, [0; 2], given),
            Origin::ThreadKill { sender } => (SI_TKILL, [sender, USER_ID], 0),
            Origin::Kernel => (SI_KERNEL, [0; 2], 0),
            Origin::ChildExited { child, status } => (CLD_EXITED as i32, [child, USER_ID], status.into()),
            Origin::ChildKilled { child, by } => (CLD_KILLED as i32, [child, USER_ID], number(by).into()),
            Origin::Fault(fault) => (fault.code as i32, zerocopy::transmute!(fault.address.address()), 0),
        };
        let fields = InfoFields { signal: number(info.signal), code, source, value, ..InfoFields::default() };
        Self { fields, ..Self::default() }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Ucontext {
    flags: u64,
    link: u64,
    stack: StackRecord,
    mask: Sigset,
    mask_spare: [u64; 16],
    /// The pc stands in the place of `x0`.
    general: [u64; 32],
    floats: [u64; 32],
    float_status: u64,
    /// What the larger registers of the Q extension would take.
    quad_spare: [u64; 32],
    reserved: u64,
}
const _: () = assert!(size_of::<Ucontext>() == 960);

impl Ucontext {
    pub(crate) fn of(thread: &mut Thread, blocked: SignalSet) -> Self {
        let registers = thread.hart().registers();
        let mut general = registers.x.map(Capability::address);
        general[0] = registers.pcc.address();
        Self {
            stack: StackRecord::from(&thread.alternate_stack()),
            mask: blocked.into(),
            general,
            floats: registers.f,
            float_status: registers.fcsr.into(),
            ..Self::default()
        }
    }

    fn over(&self, mut registers: Registers) -> Registers {
        registers.x[1..].copy_from_slice(&self.general.map(Capability::from_int)[1..]);
        registers.pcc = registers.pcc.with_address(self.general[0]);
        registers.f = self.floats;
        registers.fcsr = self.float_status as u32;
        registers
    }
}

/// The frame is at the stack pointer.
pub(crate) async fn sigreturn(thread: &mut Thread) -> Result<Return, Errno> {
    let frame = thread.pointers().as_pointer(thread.hart().reg(Reg::SP));
    let context = thread.read::<Ucontext>(frame.at(thread, size_of::<Siginfo>()));
    let context = context.map(|context| (context.over(thread.hart().registers()), context.mask.into()));
    thread.resume_context(context).await
}
