//! Running signal handlers. A frame lies in guest memory with its tags, so sweeps see the interrupted registers.

use capsweep_cap::Capability;
use capsweep_emu::{Reg, Registers, Trap};
use capsweep_io::Errno;
use capsweep_link::code_capability;

use crate::load::SIGNAL_RETURN;
use crate::report::Bug;
use crate::runtime::dispatch::Return;
use crate::runtime::faults::{end_for_bug, kill_for_trap, show_debugger};
use crate::runtime::process::End;
use crate::runtime::seams::FrameLayout;
use crate::runtime::thread::Thread;
use crate::signals::{Action, ActionFlags, FaultInfo, Handler, Origin, Signal, SignalInfo, SignalSet};

/// A thread's alternate stack, as `sigaltstack` reports it.
pub struct StackState {
    pub base: Capability,
    pub size: u64,
    pub is_in_use: bool,
}

impl Thread {
    pub fn alternate_stack(&mut self) -> StackState {
        let stack = self.signals().alternate_stack.as_ref();
        let (base, size) = stack.map_or((Capability::NULL, 0), |stack| (stack.base.get(), stack.size));
        let depth = base.address().wrapping_add(size).wrapping_sub(self.hart().int(Reg::SP));
        StackState { base, size, is_in_use: depth < size }
    }

    /// Takes on the registers and the mask of a context, if that could be read.
    pub async fn resume_context(&mut self, context: Result<(Registers, SignalSet), Errno>) -> Result<Return, Errno> {
        // The code that handlers return to has nowhere to go with an error.
        if context.is_err() && SIGNAL_RETURN.contains(&self.hart().pc()) {
            bad_frame(self).await;
        }
        let (registers, blocked) = context?;
        self.hart_mut().set_registers(&registers);
        self.signals().set_blocked(blocked);
        Ok(Return::Untouched)
    }
}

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
        return thread.repeat_call();
    }
    if may_restart && next.as_ref().is_none_or(|(_, action)| action.flags.contains(ActionFlags::RESTART)) {
        thread.repeat_call();
    } else {
        thread.complete(Err(Errno::EINTR));
    }
    if let Some((info, action)) = next {
        act(thread, &info, &action).await;
    }
}

/// The next signal that is neither blocked nor ignored.
fn take(thread: &mut Thread) -> Option<(SignalInfo, Action)> {
    loop {
        let unblocked = !thread.signals().blocked();
        let info = thread.signals().take(unblocked)?;
        let action = thread.process.signals.action(info.signal);
        if matches!(action.handler, Handler::Function(_)) && thread.is_confined() {
            // A handler must not run on a callee's stack, so the signal waits for the main program.
            thread.signals().set_blocked(!unblocked | SignalSet::of(info.signal));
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
            if enter_handler(thread, info, action).is_err() {
                bad_frame(thread).await;
            }
        }
        _ if info.signal == Signal::ABRT => end_for_bug(thread, Signal::ABRT, Bug::Abort).await,
        _ => thread.process.terminate(End::Killed(info.signal, None)),
    }
}

/// Ends a process whose signal frame cannot be written or read back.
pub(crate) async fn bad_frame(thread: &mut Thread) {
    let signal = thread.personality().frame_layout().signal_if_unusable;
    end_for_bug(thread, signal, Bug::BadSignalFrame).await;
}

/// Turns a trap that cannot be mended into a signal. Unless a handler can take it now, it ends the process.
pub(crate) async fn on_trap(thread: &mut Thread, trap: Trap) {
    let (signal, code) = thread.personality().signal_for(trap);
    if show_debugger(thread, signal, trap).await.is_break() {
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
    if thread.signals().blocked().contains(signal) || enter_handler(thread, &info, &action).is_err() {
        kill_for_trap(thread, signal, trap);
    }
}

/// Pushes a frame and points the thread at the handler. If that fails, or there is none, the registers are unchanged.
fn enter_handler(thread: &mut Thread, info: &SignalInfo, action: &Action) -> Result<(), Errno> {
    let Handler::Function(handler) = &action.handler else { return Err(Errno::EINVAL) };
    let alternate = thread.alternate_stack();
    let personality = thread.personality();
    let model = thread.pointers();
    let top = model.as_pointer(
        match action.flags.contains(ActionFlags::ON_STACK) && alternate.size != 0 && !alternate.is_in_use {
            true => alternate.base.offset_by(alternate.size.cast_signed()),
            false => thread.hart().reg(Reg::SP),
        },
    );
    let FrameLayout { info_size, context_size, .. } = personality.frame_layout();
    let frame = top.with_address(top.address().wrapping_sub(info_size + context_size) & !(Capability::BYTES - 1));
    let context = frame.offset_by(info_size as i64);
    let blocked = thread.signals().blocked();
    let after_return = thread.signals().mask_to_restore.take().unwrap_or(blocked);
    personality.write_signal_info(thread, frame, info)?;
    personality.save_context(thread, context, after_return)?;

    let itself =
        if action.flags.contains(ActionFlags::NO_DEFER) { SignalSet::EMPTY } else { SignalSet::of(info.signal) };
    thread.signals().set_blocked(blocked | action.mask | itself);
    if action.flags.contains(ActionFlags::RESET) {
        thread.process.signals.set_action(info.signal, Action::default());
    }
    let number = personality.told_number(info.signal);
    let pointers = [
        (Reg::SP, frame),
        (Reg::A1, frame.with_bounds(info_size)),
        (Reg::A2, context.with_bounds(context_size)),
        (Reg::RA, code_capability(thread.process.space().target(), &SIGNAL_RETURN).into_sentry()),
    ];
    let hart = thread.hart_mut();
    hart.set_int(Reg::A0, number.into());
    hart.mmu_mut().clear_reservation();
    pointers.into_iter().for_each(|(register, pointer)| hart.set_reg(register, model.as_held(pointer)));
    model.jump(hart, handler.get());
    Ok(())
}
