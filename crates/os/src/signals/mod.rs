//! Signals: sending them, and running their handlers.

mod cheribsd;
mod frame;
pub(crate) mod linux;
mod receivers;
mod signal;
mod state;

use capsweep_cap::Capability;
use capsweep_emu::{Cause, Trap};
use capsweep_io::Errno;
use capsweep_mmu::FaultKind;

pub(crate) use self::frame::{StackState, resume_context, save_context, write_info};
pub use self::signal::Signal;
pub(crate) use self::signal::SignalSet;
use self::state::FaultInfo;
pub(crate) use self::state::{Action, ActionFlags, AlternateStack, Handler, SendError};
pub(crate) use self::state::{Origin, SignalInfo, Signals, ThreadSignals};
use crate::fault::{self, Bug};
use crate::{End, Return, Thread, syscalls};

/// The size of `ecall`.
const CALL_SIZE: u64 = 4;

/// Acts on one pending signal.
pub(crate) async fn deliver(thread: &mut Thread) {
    if let Some((info, action)) = take(thread)
        && is_let_through(thread, &info, &action).await
    {
        act(thread, &info, &action).await;
    }
}

/// Ends a system call that a signal has cut short. If it `may_restart` and the handler asks for that, or no handler
/// runs, it will be made again; otherwise it fails with `EINTR`.
pub(crate) async fn interrupt_call(thread: &mut Thread, may_restart: bool) {
    let next = take(thread);
    if let Some((info, action)) = &next
        && !is_let_through(thread, info, action).await
    {
        return repeat_call(thread);
    }
    if may_restart && next.as_ref().is_none_or(|(_, action)| action.flags.contains(ActionFlags::RESTART)) {
        repeat_call(thread);
    } else {
        syscalls::complete(thread, Err::<Return, _>(Errno::EINTR));
    }
    if let Some((info, action)) = next {
        act(thread, &info, &action).await;
    }
}

/// Moves the pc back to the `ecall` that the thread has just made.
pub(crate) fn repeat_call(thread: &mut Thread) {
    let hart = thread.hart_mut();
    hart.set_pc(hart.pc().wrapping_sub(CALL_SIZE));
}

/// The next signal that is neither blocked nor ignored.
fn take(thread: &mut Thread) -> Option<(SignalInfo, Action)> {
    loop {
        let unblocked = !thread.signals().blocked();
        let info = thread.signals().take(unblocked)?;
        let action = thread.process.signals.action(info.signal);
        if matches!(action.handler, Handler::Function(_)) && thread.defer_signal(info.signal) {
            // It has just left the queue, so there is room.
            let _ = thread.process.signals.send(Some(thread.id), info);
        } else if !action.ignores(info.signal) {
            return Some((info, action));
        }
    }
}

/// Whether no debugger withholds the signal. It is shown a fatal `abort` later, as a fault with its report.
async fn is_let_through(thread: &mut Thread, info: &SignalInfo, action: &Action) -> bool {
    let is_abort = info.signal == Signal::ABRT && matches!(action.handler, Handler::Default);
    is_abort || thread.debugger_passes(info.signal).await
}

async fn act(thread: &mut Thread, info: &SignalInfo, action: &Action) {
    match action.handler {
        Handler::Function(_) => {
            if frame::enter_handler(thread, info, action).is_err() {
                bad_frame(thread).await;
            }
        }
        _ if info.signal == Signal::ABRT => fault::kill(thread, Signal::ABRT, Bug::Abort).await,
        _ => thread.process.terminate(End::Killed(info.signal, None)),
    }
}

/// Ends a process whose signal frame cannot be written or read back.
pub(crate) async fn bad_frame(thread: &mut Thread) {
    let signal = thread.by_abi(Signal::ILL, Signal::SEGV);
    fault::kill(thread, signal, Bug::BadSignalFrame).await;
}

/// Turns a trap that cannot be mended into a signal. Unless a handler can take it now, it ends the process.
pub(crate) async fn on_trap(thread: &mut Thread, trap: Trap) {
    let is_cheribsd = thread.process.is_pure_capability();
    let (signal, code) = signal_for(trap, is_cheribsd);
    if fault::show_debugger(thread, signal, trap).await.is_break() {
        return;
    }
    let pcc = thread.hart().pcc();
    let (address, register) = match trap {
        Trap::Capability(fault) => (pcc, fault.register.index() as u32),
        Trap::Memory(fault) if signal != Signal::PROT => (Capability::from_int(fault.addr.0), 0),
        Trap::Misaligned { address, .. } => (Capability::from_int(address), 0),
        _ => (pcc, 0),
    };
    let info = SignalInfo::new(
        signal,
        Origin::Fault(FaultInfo { code, address, trap: trap.cause(pcc.target()) as u32, register }),
    );
    let action = thread.process.signals.action(signal);
    if thread.signals().blocked().contains(signal) || frame::enter_handler(thread, &info, &action).is_err() {
        fault::kill_for_trap(thread, signal, trap);
    }
}

/// The signal for a trap, and its `si_code`.
fn signal_for(trap: Trap, is_cheribsd: bool) -> (Signal, u32) {
    const TAG: u32 = 2;
    match trap {
        Trap::Capability(_) if !is_cheribsd => (Signal::SEGV, 1),
        Trap::Capability(fault) => match fault.cause {
            Cause::Length => (Signal::PROT, 1),
            Cause::Tag => (Signal::PROT, TAG),
            Cause::Seal => (Signal::PROT, 3),
            Cause::Type => (Signal::PROT, 4),
            Cause::StoreLocal => (Signal::PROT, 8),
            Cause::Invoke => (Signal::PROT, 9),
            Cause::SystemRegisters => (Signal::PROT, 11),
            _ => (Signal::PROT, 5),
        },
        Trap::Memory(fault) => match fault.kind {
            // A check on each access stops what a sweep would have untagged, so programs are told the same.
            FaultKind::Refused => (Signal::PROT, TAG),
            FaultKind::Misaligned => (Signal::BUS, 1),
            // FreeBSD's BUS_OBJERR, and Linux's BUS_ADRERR.
            FaultKind::LostPage => (Signal::BUS, if is_cheribsd { 3 } else { 2 }),
            FaultKind::OutOfMemory => (Signal::KILL, 0),
            FaultKind::Unmapped => (Signal::SEGV, 1),
            _ => (Signal::SEGV, 2),
        },
        Trap::Misaligned { .. } => (Signal::BUS, 1),
        Trap::Illegal => (Signal::ILL, if is_cheribsd { 4 } else { 1 }),
        Trap::Ebreak => (Signal::TRAP, 1),
    }
}

/// What goes into PCC for the OS to enter `function`.
pub(crate) fn entry_point(function: Capability) -> Capability {
    if function.is_sentry() { function.unsealed() } else { function }
}
