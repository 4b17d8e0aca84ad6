//! The frame that a handler runs on. It lies in guest memory with its tags, so sweeps see the interrupted registers.

use capsweep_cap::Capability;
use capsweep_emu::Reg;
use capsweep_io::Errno;

use super::{Action, ActionFlags, Handler, SignalInfo, SignalSet, cheribsd, entry_point, linux};
use crate::Thread;
use crate::load::{SIGNAL_RETURN, code_capability};

/// A thread's alternate stack, as `sigaltstack` reports it.
pub(crate) struct StackState {
    base: Capability,
    size: u64,
    pub(crate) is_in_use: bool,
}

impl StackState {
    pub(crate) fn of(thread: &mut Thread) -> Self {
        let stack = thread.signals().alternate_stack.as_ref();
        let (base, size) = stack.map_or((Capability::NULL, 0), |stack| (stack.base.get(), stack.size));
        let depth = base.address().wrapping_add(size).wrapping_sub(thread.hart().int(Reg::SP));
        Self { base, size, is_in_use: depth < size }
    }

    /// The `SS_DISABLE` flag.
    pub(crate) fn disabled_flag(thread: &Thread) -> u32 {
        thread.by_abi(4, 2)
    }

    fn flags(&self, thread: &Thread) -> u64 {
        if self.size == 0 { Self::disabled_flag(thread).into() } else { self.is_in_use.into() }
    }

    fn as_granules(&self, thread: &Thread) -> [Capability; 2] {
        [self.base, Capability::from_parts(false, self.flags(thread), self.size)]
    }

    fn as_words(&self, thread: &Thread) -> [u64; 3] {
        [self.base.address(), self.flags(thread), self.size]
    }

    /// Writes it as a `stack_t`.
    pub(crate) fn write(&self, thread: &mut Thread, to: Capability) -> Result<(), Errno> {
        match thread.process.is_pure_capability() {
            true => thread.write_granules(to, &self.as_granules(thread)),
            false => thread.write_words(to, &self.as_words(thread)),
        }
    }
}

/// The sizes of `siginfo_t` and of the `ucontext_t` that follows it.
fn sizes(thread: &Thread) -> (u64, u64) {
    let (info, context) = match thread.process.is_pure_capability() {
        true => (cheribsd::INFO_GRANULES * 16, cheribsd::CONTEXT_GRANULES * 16),
        false => (linux::INFO_WORDS * 8, linux::CONTEXT_WORDS * 8),
    };
    (info as u64, context as u64)
}

/// Pushes a frame and points the thread at the handler. If that fails, or there is none, the registers are unchanged.
pub(super) fn enter_handler(thread: &mut Thread, info: &SignalInfo, action: &Action) -> Result<(), Errno> {
    let Handler::Function(handler) = &action.handler else { return Err(Errno::EINVAL) };
    let alternate = StackState::of(thread);
    let top = thread.as_pointer(
        match action.flags.contains(ActionFlags::ON_STACK) && alternate.size != 0 && !alternate.is_in_use {
            true => alternate.base.offset_by(alternate.size.cast_signed()),
            false => thread.hart().reg(Reg::SP),
        },
    );
    let (info_size, context_size) = sizes(thread);
    let frame = top.with_address(top.address().wrapping_sub(info_size + context_size) & !(Capability::BYTES - 1));
    let context = frame.offset_by(info_size as i64);
    let blocked = thread.signals().blocked();
    let after_return = thread.signals().mask_to_restore.take().unwrap_or(blocked);
    write_info(thread, frame, info)?;
    save_context(thread, context, after_return)?;

    let itself =
        if action.flags.contains(ActionFlags::NO_DEFER) { SignalSet::EMPTY } else { SignalSet::of(info.signal) };
    thread.signals().set_blocked(blocked | action.mask | itself);
    if action.flags.contains(ActionFlags::RESET) {
        thread.process.signals.set_action(info.signal, Action::default());
    }
    let number = thread.signal_number(info.signal);
    let pointers = [
        (Reg::SP, frame),
        (Reg::A1, frame.with_bounds(info_size)),
        (Reg::A2, context.with_bounds(context_size)),
        (Reg::RA, code_capability(thread.process.space().target(), &SIGNAL_RETURN).into_sentry()),
    ];
    let (process, hart) = thread.parts();
    hart.set_int(Reg::A0, number.into());
    hart.mmu_mut().clear_reservation();
    if process.is_pure_capability() {
        pointers.into_iter().for_each(|(register, pointer)| hart.set_reg(register, pointer));
        hart.set_pcc(entry_point(handler.get()));
    } else {
        pointers.into_iter().for_each(|(register, pointer)| hart.set_int(register, pointer.address()));
        hart.set_pc(handler.get().address());
    }
    Ok(())
}

/// Writes a `siginfo_t`.
pub(crate) fn write_info(thread: &mut Thread, to: Capability, info: &SignalInfo) -> Result<(), Errno> {
    match thread.process.is_pure_capability() {
        true => thread.write_granules(to, &cheribsd::encode_info(info)),
        false => thread.write_words(to, &linux::encode_info(info)),
    }
}

/// Writes the thread's registers as a `ucontext_t`.
pub(crate) fn save_context(thread: &mut Thread, to: Capability, blocked: SignalSet) -> Result<(), Errno> {
    let (registers, stack) = (thread.hart().registers(), StackState::of(thread));
    match thread.process.is_pure_capability() {
        true => thread.write_granules(to, &cheribsd::encode_context(&registers, blocked, stack.as_granules(thread))),
        false => thread.write_words(to, &linux::encode_context(&registers, blocked, stack.as_words(thread))),
    }
}

/// Gives the thread the registers and the mask of a `ucontext_t`. They come through the load barrier.
pub(crate) async fn resume_context(thread: &mut Thread, from: Capability) -> Result<(), Errno> {
    let mut registers = thread.hart().registers();
    let blocked = match thread.process.is_pure_capability() {
        true => cheribsd::decode_context(&thread.read_granules(from).await?, &mut registers),
        false => linux::decode_context(&thread.read_words(from)?, &mut registers),
    };
    thread.hart_mut().set_registers(&registers);
    thread.signals().set_blocked(blocked);
    Ok(())
}

impl Thread {
    /// What the guest calls `signal`.
    pub(crate) fn signal_number(&self, signal: super::Signal) -> u32 {
        self.process.program().signal_number(signal)
    }
}
