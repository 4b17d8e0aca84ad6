//! `siginfo_t` and `ucontext_t`. They are copied as granules, so that their capabilities keep their tags.

use std::mem::offset_of;

use capsweep_cap::Capability;
use capsweep_emu::{Reg, Registers};
use capsweep_io::Errno;
use capsweep_os::{
    FrameLayout, Origin, Place, Pointer, Return, Signal, SignalInfo, SignalSet, Slot, Thread, entry_point,
};
use capsweep_posix::identity::USER_ID;
use capsweep_posix::signals::{CLD_EXITED, CLD_KILLED};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::signals::StackRecord;

/// The registers of `mcontext_t`, in its order: `cra` to `ctp`, then the temporaries, the saved and the arguments.
const SAVED: [u32; 31] =
    [1, 2, 3, 4, 5, 6, 7, 28, 29, 30, 31, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 10, 11, 12, 13, 14, 15, 16, 17];

const FLOATS_ARE_VALID: u64 = 1;

pub(crate) const LAYOUT: FrameLayout = FrameLayout {
    info_size: size_of::<Siginfo>() as u64,
    context_size: size_of::<Ucontext>() as u64,
    signal_if_unusable: Signal::ILL,
};

/// Which granule of a structure a field begins at.
macro_rules! granule {
    ($structure:ty, $field:ident) => {
        offset_of!($structure, $field) / size_of::<Slot>()
    };
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Siginfo {
    signal: u32,
    errno: u32,
    code: u32,
    process: u32,
    user: u32,
    status: u32,
    padding: [u32; 2],
    address: Slot,
    value: Slot,
    reason: [u32; 2],
    spare: [u32; 10],
}
const _: () = assert!(size_of::<Siginfo>() == 112);

#[repr(C)]
struct Ucontext {
    mask: Slot,
    general: [Slot; SAVED.len()],
    pcc: Slot,
    ddc: Slot,
    status: Slot,
    floats: [Slot; 32],
    float_status: Slot,
    flags: Slot,
    machine_spare: [Slot; 4],
    link: Slot,
    stack: StackRecord,
    spare: [Slot; 2],
}
const _: () = assert!(size_of::<Ucontext>() == 1248);

const CONTEXT_GRANULES: usize = size_of::<Ucontext>() / size_of::<Slot>();

fn untagged(bits: u128) -> Capability {
    Capability::from_parts(false, (bits >> u64::BITS) as u64, bits as u64)
}

pub(crate) fn write_info(thread: &mut Thread, to: Capability, info: &SignalInfo) -> Result<(), Errno> {
    const SI_USER: u32 = 0x1_0001;
    const SI_QUEUE: u32 = 0x1_0002;
    const SI_TIMER: u32 = 0x1_0003;
    const SI_ASYNCIO: u32 = 0x1_0004;
    const SI_KERNEL: u32 = 0x1_0006;
    const SI_LWP: u32 = 0x1_0007;
    let base = Siginfo { signal: info.signal.number(), user: USER_ID, ..Siginfo::default() };
    let record = match info.origin {
        Origin::Kill { sender } => Siginfo { code: SI_USER, process: sender, ..base },
        Origin::Queue { sender } => Siginfo { code: SI_QUEUE, process: sender, ..base },
        Origin::Timer { id, overrun } => Siginfo { code: SI_TIMER, reason: [id, overrun], ..base },
        Origin::AsyncIo => Siginfo { code: SI_ASYNCIO, ..base },
        Origin::Kernel => Siginfo { code: SI_KERNEL, ..base },
        Origin::ThreadKill { sender } => Siginfo { code: SI_LWP, process: sender, ..base },
        Origin::ChildExited { child, status } => {
            Siginfo { code: CLD_EXITED, process: child, status: status.into(), ..base }
        }
        Origin::ChildKilled { child, by } => Siginfo { code: CLD_KILLED, process: child, status: by.number(), ..base },
        Origin::Fault(fault) => Siginfo { code: fault.code, reason: [fault.trap, fault.register], ..base },
    };
    let (slots, _) = record.as_bytes().as_chunks();
    let mut granules: Vec<_> = slots.iter().map(|slot| untagged(u128::from_le_bytes(*slot))).collect();
    if let Origin::Fault(fault) = info.origin {
        granules[granule!(Siginfo, address)] = fault.address;
    }
    if let Some(value) = &info.value {
        granules[granule!(Siginfo, value)] = value.get();
    }
    thread.write_granules(to, &granules)
}

pub(crate) fn save_context(thread: &mut Thread, to: Capability, blocked: SignalSet) -> Result<(), Errno> {
    let context = context_of(thread, blocked);
    thread.write_granules(to, &context)
}

fn context_of(thread: &mut Thread, blocked: SignalSet) -> [Capability; CONTEXT_GRANULES] {
    let registers = thread.hart().registers();
    let mut context = [Capability::NULL; CONTEXT_GRANULES];
    let mut put = |first: usize, granules: &[Capability]| context[first..][..granules.len()].copy_from_slice(granules);
    put(granule!(Ucontext, mask), &[untagged(blocked.0)]);
    put(granule!(Ucontext, general), &SAVED.map(|number| registers.x[number as usize]));
    put(granule!(Ucontext, pcc), &[registers.pcc]);
    put(granule!(Ucontext, ddc), &[registers.ddc]);
    put(granule!(Ucontext, floats), &registers.f.map(Capability::from_int));
    put(granule!(Ucontext, float_status), &[Capability::from_int(registers.fcsr.into())]);
    put(granule!(Ucontext, flags), &[Capability::from_int(FLOATS_ARE_VALID)]);
    put(granule!(Ucontext, stack), &StackRecord::granules(&thread.alternate_stack()));
    context
}

/// The registers come through the load barrier. The thread pointer stays as it is.
async fn read_context(thread: &mut Thread, from: Pointer) -> Result<(Registers, SignalSet), Errno> {
    let mut registers = thread.hart().registers();
    let context: [_; CONTEXT_GRANULES] = thread.read_granules(from.get(thread)).await?;
    for (&number, &value) in SAVED.iter().zip(&context[granule!(Ucontext, general)..]) {
        if Reg::new(number) != Reg::TP {
            registers.x[number as usize] = value;
        }
    }
    registers.pcc = entry_point(context[granule!(Ucontext, pcc)]);
    registers.ddc = context[granule!(Ucontext, ddc)];
    if context[granule!(Ucontext, flags)].address() & FLOATS_ARE_VALID != 0 {
        registers.f = std::array::from_fn(|number| context[granule!(Ucontext, floats) + number].address());
        registers.fcsr = context[granule!(Ucontext, float_status)].address() as u32;
    }
    let mask = context[granule!(Ucontext, mask)];
    Ok((registers, SignalSet(u128::from(mask.metadata()) << u64::BITS | u128::from(mask.address()))))
}

/// Saves the registers as they will be when this call has succeeded. The link and the stack are the caller's to set.
pub(crate) async fn get_context(thread: &mut Thread, to: Capability) -> Result<(), Errno> {
    let blocked = thread.signals().blocked();
    thread.complete(Ok(Return::Int(0)));
    let context = context_of(thread, blocked);
    thread.write_granules(to, &context[..granule!(Ucontext, link)])
}

pub(crate) async fn set_context(thread: &mut Thread, from: Pointer) -> Result<Return, Errno> {
    let context = read_context(thread, from).await;
    thread.resume_context(context).await
}
