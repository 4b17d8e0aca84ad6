//! The system calls about signals.

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_emu::Trap;
use capsweep_io::Errno;
use capsweep_mmu::FaultKind;
use capsweep_os::{
    Action, AlternateStack, Argument, Handler, Origin, Place, Pointer, Process, Raw, SendError, Signal, SignalInfo,
    SignalSet, StackState, Thread,
};

use crate::SignalAbi;
use crate::lifecycle::Addressee;
use crate::time::{Since, read_deadline};

const SMALLEST_STACK: u64 = 2048;
/// The `si_code` of `SIGCHLD`.
pub const CLD_EXITED: u32 = 1;
pub const CLD_KILLED: u32 = 2;
const SIG_DFL: u64 = 0;
const SIG_IGN: u64 = 1;

/// The fields of a `struct sigaction`.
pub struct ActionRecord {
    pub handler: Capability,
    pub flags: u32,
    pub mask: SignalSet,
}

/// What `sigprocmask` does with its set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MaskChange {
    Block,
    Unblock,
    Replace,
}

/// The signal that a call is to send. With none, it only asks whether there is anyone to send it to.
#[derive(Clone, Copy)]
pub struct Sending(Option<Signal>);

impl<A: SignalAbi> Argument<A> for Sending {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        match raw.bits() {
            0 => Ok(Self(None)),
            number => A::signal(number).map(|signal| Self(Some(signal))).ok_or(Errno::EINVAL),
        }
    }

    fn show(raw: Raw<'_>) -> String {
        A::signal(raw.bits()).map_or_else(|| raw.bits().to_string(), |signal| signal.to_string())
    }
}

/// The signal for a trap and its `si_code`, where a personality has none of its own.
pub fn signal_for(trap: Trap) -> (Signal, u32) {
    const BUS_ADRALN: u32 = 1;
    const BUS_ADRERR: u32 = 2;
    const ILL_ILLOPC: u32 = 1;
    const SEGV_MAPERR: u32 = 1;
    const SEGV_ACCERR: u32 = 2;
    const TRAP_BRKPT: u32 = 1;
    match trap {
        Trap::Capability(_) => (Signal::SEGV, SEGV_MAPERR),
        Trap::Memory(fault) => match fault.kind {
            FaultKind::Misaligned => (Signal::BUS, BUS_ADRALN),
            FaultKind::LostPage => (Signal::BUS, BUS_ADRERR),
            FaultKind::OutOfMemory => (Signal::KILL, 0),
            FaultKind::Unmapped => (Signal::SEGV, SEGV_MAPERR),
            _ => (Signal::SEGV, SEGV_ACCERR),
        },
        Trap::Misaligned { .. } => (Signal::BUS, BUS_ADRALN),
        Trap::Illegal => (Signal::ILL, ILL_ILLOPC),
        Trap::Ebreak => (Signal::TRAP, TRAP_BRKPT),
    }
}

/// The `ss_flags` of a `stack_t`.
pub fn stack_flags<A: SignalAbi>(stack: &StackState) -> u64 {
    if stack.size == 0 { A::SS_DISABLE.into() } else { stack.is_in_use.into() }
}

pub fn read_set<A: SignalAbi>(thread: &mut Thread, from: impl Place) -> Result<SignalSet, Errno> {
    thread.read::<A::Sigset>(from).map(Into::into)
}

/// Replaces the thread's mask, if there is another, until the call has ended.
pub fn mask_during_call<A: SignalAbi>(thread: &mut Thread, mask: Option<impl Place>) -> Result<(), Errno> {
    if let Some(mask) = mask {
        let mask = read_set::<A>(thread, mask)?;
        thread.signals().set_blocked_during_call(mask);
    }
    Ok(())
}

pub async fn action<A: SignalAbi>(
    thread: &mut Thread,
    signal: Sending,
    new: Option<Pointer>,
    old: Option<Pointer>,
) -> Result<(), Errno> {
    let signal = signal.0.ok_or(Errno::EINVAL)?;
    let before = thread.process().signals().action(signal);
    if let Some(new) = new {
        let ActionRecord { handler, flags, mask } = A::read_action(thread, new.get(thread)).await?;
        if !SignalSet::CATCHABLE.contains(signal) {
            return Err(Errno::EINVAL);
        }
        let handler = match handler.address() {
            SIG_DFL => Handler::Default,
            SIG_IGN => Handler::Ignore,
            _ => Handler::Function(Arc::new(thread.process().hoard().keep(handler))),
        };
        thread.process().signals().set_action(signal, Action { handler, flags: A::ACTION_FLAGS.decode(flags), mask });
    }
    let Some(old) = old else { return Ok(()) };
    let handler = match &before.handler {
        Handler::Default => Capability::from_int(SIG_DFL),
        Handler::Ignore => Capability::from_int(SIG_IGN),
        Handler::Function(function) => function.get(),
    };
    let record = ActionRecord { handler, flags: A::ACTION_FLAGS.encode(before.flags), mask: before.mask };
    A::write_action(thread, old.get(thread), record)
}

pub async fn mask<A: SignalAbi>(
    thread: &mut Thread,
    how: u32,
    new: Option<Pointer>,
    old: Option<Pointer>,
) -> Result<(), Errno> {
    let before = thread.signals().blocked();
    if let Some(new) = new {
        let set = read_set::<A>(thread, new)?;
        thread.signals().set_blocked(match A::MASK_CHANGES.decode(how).ok_or(Errno::EINVAL)? {
            MaskChange::Block => before | set,
            MaskChange::Unblock => before & !set,
            MaskChange::Replace => set,
        });
    }
    thread.write_if_asked(old, &A::Sigset::from(before))
}

pub async fn pending<A: SignalAbi>(thread: &mut Thread, to: Pointer) -> Result<(), Errno> {
    let pending = thread.signals().pending() & thread.signals().blocked();
    thread.write(to, &A::Sigset::from(pending))
}

pub async fn suspend<A: SignalAbi>(thread: &mut Thread, mask: Pointer) -> Result<(), Errno> {
    mask_during_call::<A>(thread, Some(mask))?;
    thread.block("a signal", std::future::pending()).await
}

pub async fn wait<A: SignalAbi>(
    thread: &mut Thread,
    set: Pointer,
    to: Option<Pointer>,
    timeout: Option<Pointer>,
) -> Result<u32, Errno> {
    let deadline = read_deadline(thread, timeout, Since::Now)?;
    let wanted = read_set::<A>(thread, set)? & SignalSet::CATCHABLE;
    thread.signals().set_awaited(wanted);
    let waited = thread.block("a signal", thread.engine().sleep_until(deadline)).await;
    let info = thread.signals().take(wanted);
    thread.signals().set_awaited(SignalSet::EMPTY);
    let info = info.ok_or(waited.err().unwrap_or(Errno::EAGAIN))?;
    if let Some(to) = to {
        thread.personality().write_signal_info(thread, to.get(thread), &info)?;
    }
    Ok(thread.personality().told_number(info.signal))
}

pub async fn alternate_stack<A: SignalAbi>(
    thread: &mut Thread,
    new: Option<Pointer>,
    old: Option<Pointer>,
) -> Result<(), Errno> {
    let before = thread.alternate_stack();
    if let Some(new) = new {
        let size = thread.read_u64(new.at(thread, A::STACK_SIZE_OFFSET))?;
        let flags = thread.read_u32(new.at(thread, A::STACK_FLAGS_OFFSET))?;
        let base = thread.read_pointer(new).await?;
        thread.signals().alternate_stack = match flags {
            _ if before.is_in_use => return Err(Errno::EPERM),
            0 if size < SMALLEST_STACK => return Err(Errno::ENOMEM),
            0 => Some(AlternateStack { base: Arc::new(thread.process().hoard().keep(base)), size }),
            _ if flags == A::SS_DISABLE => None,
            _ => return Err(Errno::EINVAL),
        };
    }
    old.map_or(Ok(()), |old| A::write_stack(thread, old.get(thread), &before))
}

/// Sends a signal to each target: a process, or one of its threads.
pub fn send(
    thread: &Thread,
    Sending(signal): Sending,
    targets: &[(Arc<Process>, Option<u32>)],
    origin: Origin,
    value: Capability,
) -> Result<(), Errno> {
    if targets.is_empty() {
        return Err(Errno::ESRCH);
    }
    let Some(signal) = signal else { return Ok(()) };
    for (process, target) in targets {
        if signal.stops() && matches!(process.signals().action(signal).handler, Handler::Default) {
            process.system().warn(format!("{signal} would stop a process, and there is no job control: ENOSYS"));
            return Err(Errno::ENOSYS);
        }
        // A pointer means nothing in another address space, and that one's revoker could not judge it.
        let value = Some(process.hoard().keep(value.tagged_if(process.id() == thread.process().id())));
        process.signals().send(*target, SignalInfo { signal, origin, value }).map_err(|error| match error {
            SendError::NoSuchThread => Errno::ESRCH,
            SendError::QueueFull => Errno::EAGAIN,
        })?;
    }
    Ok(())
}

pub async fn kill(thread: &mut Thread, whom: Addressee, signal: Sending) -> Result<(), Errno> {
    let system = thread.process().system();
    let sender = thread.process().id();
    let mut processes = match whom {
        Addressee::Process(id) => match system.process(id).filter(|process| process.end().is_none()) {
            // A child that has not been waited for still has its id.
            None if system.has_child(id) => return Ok(()),
            process => process.into_iter().collect(),
        },
        Addressee::Group => system.processes(),
        Addressee::Others => system.processes().into_iter().filter(|process| process.id() != sender).collect(),
        Addressee::Nobody => Vec::new(),
    };
    processes.retain(|process| process.end().is_none());
    let targets: Vec<_> = processes.into_iter().map(|process| (process, None)).collect();
    send(thread, signal, &targets, Origin::Kill { sender }, Capability::NULL)
}

pub async fn queue(thread: &mut Thread, process: u32, signal: Sending, value: Capability) -> Result<(), Errno> {
    let target = thread.process().system().process(process).map(|process| (process, None));
    send(thread, signal, target.as_slice(), Origin::Queue { sender: thread.process().id() }, value)
}

/// Thread -1 stands for all the others.
pub async fn kill_thread(thread: &mut Thread, whom: i64, signal: Sending) -> Result<(), Errno> {
    let process = thread.process();
    let ids: Vec<_> = if whom == -1 {
        process.signals().thread_ids().into_iter().filter(|&id| id != thread.id()).collect()
    } else {
        let id = u32::try_from(whom).map(|id| thread.thread_meant_by(id));
        id.into_iter().filter(|&id| process.signals().has_thread(id)).collect()
    };
    let targets: Vec<_> = ids.into_iter().map(|id| (process.clone(), Some(id))).collect();
    send(thread, signal, &targets, Origin::ThreadKill { sender: process.id() }, Capability::NULL)
}
