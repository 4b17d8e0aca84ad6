//! The system calls about signals.

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_emu::Reg;
use capsweep_io::Errno;

use super::futex::{Clock, read_deadline};
use super::lifecycle::Addressee;
use super::{Call, Return, calls, complete};
use crate::signals::{self, Action, ActionFlags, AlternateStack, Handler, Origin, SendError, SignalInfo, SignalSet};
use crate::signals::{StackState, linux};
use crate::{Process, Signal, Thread};

const SMALLEST_STACK: u64 = 2048;
/// Each flag of `sigaction`, with its value on Linux.
const LINUX_FLAGS: [(ActionFlags, u64); 7] = [
    (ActionFlags::NO_CHILD_STOP, 1),
    (ActionFlags::NO_CHILD_WAIT, 2),
    (ActionFlags::INFO, 4),
    (ActionFlags::ON_STACK, 0x0800_0000),
    (ActionFlags::RESTART, 0x1000_0000),
    (ActionFlags::NO_DEFER, 0x4000_0000),
    (ActionFlags::RESET, 0x8000_0000),
];

pub(super) const CHERIBSD: &[Call] = calls! {
    37 kill => kill,
    53 sigaltstack => alternate_stack,
    340 sigprocmask => mask,
    341 sigsuspend => suspend,
    343 sigpending => pending,
    345 sigtimedwait => wait_with_timeout,
    346 sigwaitinfo => wait_for_ever,
    416 sigaction => action,
    417 sigreturn => set_context,
    421 getcontext => get_context,
    422 setcontext => set_context,
    433 thr_kill => kill_thread,
    456 sigqueue => queue,
};

pub(super) const LINUX: &[Call] = calls! {
    129 kill => kill,
    130 tkill => kill_thread,
    131 tgkill => kill_thread_of_process,
    132 sigaltstack => alternate_stack,
    133 rt_sigsuspend => suspend,
    134 rt_sigaction => action,
    135 rt_sigprocmask => mask,
    136 rt_sigpending => pending,
    137 rt_sigtimedwait => wait_with_timeout,
    138 rt_sigqueueinfo => queue,
    139 rt_sigreturn => return_linux,
};

impl Thread {
    /// The signal that the guest means by `number`.
    pub(crate) fn signal(&self, number: u64) -> Result<Signal, Errno> {
        let translate = if self.process.is_pure_capability() { Signal::new } else { Signal::from_linux };
        translate(number as u32).ok_or(Errno::EINVAL)
    }

    pub(crate) fn read_signal_set(&mut self, from: Capability) -> Result<SignalSet, Errno> {
        match self.process.is_pure_capability() {
            true => self.read_array(from).map(|bytes| SignalSet(u128::from_le_bytes(bytes))),
            false => self.read_u64(from).map(SignalSet::from_linux),
        }
    }

    fn write_signal_set(&mut self, to: Capability, set: SignalSet) -> Result<(), Errno> {
        match self.process.is_pure_capability() {
            true => self.write_bytes(to, &set.0.to_le_bytes()),
            false => self.write_u64(to, set.to_linux()),
        }
    }
}

async fn action(thread: &mut Thread) -> Result<Return, Errno> {
    let signal = thread.signal(thread.argument(0))?;
    let old = thread.process.signals.action(signal);
    if let Some(from) = thread.optional(1) {
        let new = read_action(thread, from).await?;
        if !SignalSet::CATCHABLE.contains(signal) {
            return Err(Errno::EINVAL);
        }
        thread.process.signals.set_action(signal, new);
    }
    if let Some(to) = thread.optional(2) {
        write_action(thread, to, &old)?;
    }
    Ok(Return::ZERO)
}

async fn read_action(thread: &mut Thread, from: Capability) -> Result<Action, Errno> {
    let (handler, flags, mask) = if thread.process.is_pure_capability() {
        let flags = ActionFlags::from_bits_truncate(thread.read_u32(from.offset_by(16))?);
        (thread.read_pointer(from).await?, flags, thread.read_signal_set(from.offset_by(20))?)
    } else {
        let [handler, flags, mask] = thread.read_words(from)?;
        let flags = LINUX_FLAGS.iter().filter(|(_, bit)| flags & bit != 0).map(|&(flag, _)| flag).collect();
        (Capability::from_int(handler), flags, SignalSet::from_linux(mask))
    };
    let handler = match handler.address() {
        0 => Handler::Default,
        1 => Handler::Ignore,
        _ => Handler::Function(Arc::new(thread.process.hoard.keep(handler))),
    };
    Ok(Action { handler, flags, mask })
}

fn write_action(thread: &mut Thread, to: Capability, action: &Action) -> Result<(), Errno> {
    let handler = match &action.handler {
        Handler::Default => Capability::NULL,
        Handler::Ignore => Capability::from_int(1),
        Handler::Function(function) => function.get(),
    };
    if !thread.process.is_pure_capability() {
        let flags = LINUX_FLAGS.iter().filter(|&&(flag, _)| action.flags.contains(flag)).map(|(_, bit)| bit).sum();
        return thread.write_words(to, &[handler.address(), flags, action.mask.to_linux()]);
    }
    thread.write_pointer(to, handler)?;
    thread.write_u32(to.offset_by(16), action.flags.bits())?;
    thread.write_signal_set(to.offset_by(20), action.mask)
}

async fn mask(thread: &mut Thread) -> Result<Return, Errno> {
    let old = thread.signals().blocked();
    if let Some(from) = thread.optional(1) {
        let set = thread.read_signal_set(from)?;
        // CheriBSD numbers the three operations from 1, and Linux from 0.
        let blocked = match (thread.argument(0) as u32).wrapping_sub(thread.process.is_pure_capability().into()) {
            0 => old | set,
            1 => old & !set,
            2 => set,
            _ => return Err(Errno::EINVAL),
        };
        thread.signals().set_blocked(blocked);
    }
    if let Some(to) = thread.optional(2) {
        thread.write_signal_set(to, old)?;
    }
    Ok(Return::ZERO)
}

async fn pending(thread: &mut Thread) -> Result<Return, Errno> {
    let pending = thread.signals().pending() & thread.signals().blocked();
    thread.write_signal_set(thread.pointer(0), pending).map(|()| Return::ZERO)
}

async fn suspend(thread: &mut Thread) -> Result<Return, Errno> {
    let blocked = thread.read_signal_set(thread.pointer(0))?;
    thread.signals().set_blocked_during_call(blocked);
    thread.block("a signal", std::future::pending()).await
}

async fn wait_for_ever(thread: &mut Thread) -> Result<Return, Errno> {
    wait_until(thread, u64::MAX).await
}

async fn wait_with_timeout(thread: &mut Thread) -> Result<Return, Errno> {
    let deadline = read_deadline(thread, thread.optional(2), Clock::FromNow)?;
    wait_until(thread, deadline).await
}

async fn wait_until(thread: &mut Thread, deadline: u64) -> Result<Return, Errno> {
    let wanted = thread.read_signal_set(thread.pointer(0))? & SignalSet::CATCHABLE;
    thread.signals().set_awaited(wanted);
    let waited = thread.block("a signal", thread.engine().sleep_until(deadline)).await;
    let info = thread.signals().take(wanted);
    thread.signals().set_awaited(SignalSet::EMPTY);
    let info = info.ok_or(waited.err().unwrap_or(Errno::EAGAIN))?;
    if let Some(to) = thread.optional(1) {
        signals::write_info(thread, to, &info)?;
    }
    Ok(Return::Int(thread.signal_number(info.signal).into()))
}

async fn alternate_stack(thread: &mut Thread) -> Result<Return, Errno> {
    let old = StackState::of(thread);
    if let Some(from) = thread.optional(0) {
        let flags_at = thread.by_abi(24, 8);
        let (size, flags) = (thread.read_u64(from.offset_by(16))?, thread.read_u32(from.offset_by(flags_at))?);
        let base = thread.read_pointer(from).await?;
        thread.signals().alternate_stack = match flags {
            _ if old.is_in_use => return Err(Errno::EPERM),
            0 if size < SMALLEST_STACK => return Err(Errno::ENOMEM),
            0 => Some(AlternateStack { base: Arc::new(thread.process.hoard.keep(base)), size }),
            _ if flags == StackState::disabled_flag(thread) => None,
            _ => return Err(Errno::EINVAL),
        };
    }
    if let Some(to) = thread.optional(1) {
        old.write(thread, to)?;
    }
    Ok(Return::ZERO)
}

/// Saves the registers as they will be when this call has succeeded.
async fn get_context(thread: &mut Thread) -> Result<Return, Errno> {
    let (to, blocked) = (thread.pointer(0), thread.signals().blocked());
    complete(thread, Ok(Return::ZERO));
    signals::save_context(thread, to, blocked).map(|()| Return::ZERO)
}

async fn set_context(thread: &mut Thread) -> Result<Return, Errno> {
    let resumed = signals::resume_context(thread, thread.pointer(0)).await;
    // The code that handlers return to has nowhere to go with an error.
    if resumed.is_err() && crate::load::SIGNAL_RETURN.contains(&thread.hart().pc()) {
        signals::bad_frame(thread).await;
    }
    resumed.map(|()| Return::Untouched)
}

async fn return_linux(thread: &mut Thread) -> Result<Return, Errno> {
    let context = thread.hart().int(Reg::SP).wrapping_add(8 * linux::INFO_WORDS as u64);
    thread.hart_mut().set_int(Reg::A0, context);
    set_context(thread).await
}

/// Sends the signal in argument `index` to each target. Signal 0 only asks whether there is one.
fn send(
    thread: &Thread,
    index: u32,
    targets: &[(Arc<Process>, Option<u32>)],
    origin: Origin,
    value: Capability,
) -> Result<Return, Errno> {
    let signal = (thread.argument(index) as u32 != 0).then(|| thread.signal(thread.argument(index))).transpose()?;
    if targets.is_empty() {
        return Err(Errno::ESRCH);
    }
    for ((process, target), signal) in targets.iter().zip(std::iter::from_fn(|| signal)) {
        if signal.stops() && matches!(process.signals.action(signal).handler, Handler::Default) {
            process.system.warn(format!("{signal} would stop a process, and there is no job control: ENOSYS"));
            return Err(Errno::ENOSYS);
        }
        // A pointer means nothing in another address space, and that one's revoker could not judge it.
        let value = Some(process.hoard.keep(value.tagged_if(process.id == thread.process.id)));
        process.signals.send(*target, SignalInfo { signal, origin, value }).map_err(|error| match error {
            SendError::NoSuchThread => Errno::ESRCH,
            SendError::QueueFull => Errno::EAGAIN,
        })?;
    }
    Ok(Return::ZERO)
}

async fn kill(thread: &mut Thread) -> Result<Return, Errno> {
    let system = &thread.process.system;
    let sender = thread.process.id;
    let mut processes = match Addressee::of(thread.argument(0)) {
        Addressee::Process(id) => match system.process(id).filter(|process| process.end().is_none()) {
            // A child that has not been waited for still has its id.
            None if system.families.contains(id) => return Ok(Return::ZERO),
            process => process.into_iter().collect(),
        },
        Addressee::Group => system.processes(),
        Addressee::Others => system.processes().into_iter().filter(|process| process.id != sender).collect(),
        Addressee::Nobody => Vec::new(),
    };
    processes.retain(|process| process.end().is_none());
    let targets: Vec<_> = processes.into_iter().map(|process| (process, None)).collect();
    send(thread, 1, &targets, Origin::Kill { sender }, Capability::NULL)
}

async fn queue(thread: &mut Thread) -> Result<Return, Errno> {
    let value = match thread.process.is_pure_capability() {
        true => thread.pointer(2),
        false => Capability::from_int(thread.read_words::<4>(thread.pointer(2))?[3]),
    };
    let target = thread.process.system.process(thread.argument(0) as u32).map(|process| (process, None));
    send(thread, 1, target.as_slice(), Origin::Queue { sender: thread.process.id }, value)
}

/// Thread -1 stands for all the others.
async fn kill_thread(thread: &mut Thread) -> Result<Return, Errno> {
    let signals = &thread.process.signals;
    let ids: Vec<_> = match thread.argument(0) {
        u64::MAX => signals.thread_ids().into_iter().filter(|&id| id != thread.id).collect(),
        wanted => {
            let id = u32::try_from(wanted).map(|id| thread.thread_meant_by(id));
            id.into_iter().filter(|&id| signals.has_thread(id)).collect()
        }
    };
    let targets: Vec<_> = ids.into_iter().map(|id| (thread.process.clone(), Some(id))).collect();
    send(thread, 1, &targets, Origin::ThreadKill { sender: thread.process.id }, Capability::NULL)
}

async fn kill_thread_of_process(thread: &mut Thread) -> Result<Return, Errno> {
    let id = thread.thread_meant_by(thread.argument(1) as u32);
    let process =
        thread.process.system.process(thread.argument(0) as u32).filter(|process| process.signals.has_thread(id));
    let target = process.map(|process| (process, Some(id)));
    send(thread, 2, target.as_slice(), Origin::ThreadKill { sender: thread.process.id }, Capability::NULL)
}
