//! What a process and each of its threads want done with signals.

use std::collections::BTreeMap;
use std::sync::Arc;

use bitflags::bitflags;
use capsweep_cap::Capability;
use parking_lot::Mutex;

use super::receivers::Target;
use crate::hoard::{Hoard, Hoarded};
use crate::signals::receivers::{Bell, Receivers};
use crate::signals::signal::{DefaultAction, Signal, SignalSet};

/// Is told of each signal that is dropped because the program ignores it.
pub type IgnoredSignalSink = Box<dyn Fn(Target, Signal) + Send>;

/// A signal on its way to a handler.
pub struct SignalInfo {
    pub signal: Signal,
    pub origin: Origin,
    /// The guest's `sigval`.
    pub value: Option<Hoarded>,
}

/// Why a signal was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The operating system's own doing, such as `SIGPIPE` and `alarm`.
    Kernel,
    Kill {
        sender: u32,
    },
    ThreadKill {
        sender: u32,
    },
    Queue {
        sender: u32,
    },
    Timer {
        id: u32,
        overrun: u32,
    },
    AsyncIo,
    Fault(FaultInfo),
    ChildExited {
        child: u32,
        status: u8,
    },
    ChildKilled {
        child: u32,
        by: Signal,
    },
}

/// What a handler is told of a trap. It is delivered at once, so its capability needs no hoard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultInfo {
    pub code: u32,
    pub address: Capability,
    pub trap: u32,
    pub register: u32,
}

impl SignalInfo {
    pub fn new(signal: Signal, origin: Origin) -> Self {
        Self { signal, origin, value: None }
    }
}

bitflags! {
    /// The options of `sigaction`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ActionFlags: u32 {
        const ON_STACK = 0x1;
        const RESTART = 0x2;
        const RESET = 0x4;
        const NO_CHILD_STOP = 0x8;
        const NO_DEFER = 0x10;
        const NO_CHILD_WAIT = 0x20;
        const INFO = 0x40;
    }
}

/// What the program wants done with a signal.
#[derive(Clone, Default)]
pub struct Action {
    pub handler: Handler,
    pub flags: ActionFlags,
    /// Blocked while the handler runs.
    pub mask: SignalSet,
}

#[derive(Clone, Default)]
pub enum Handler {
    #[default]
    Default,
    Ignore,
    Function(Arc<Hoarded>),
}

impl Action {
    pub fn ignores(&self, signal: Signal) -> bool {
        match self.handler {
            Handler::Default => signal.default_action() == DefaultAction::Ignore,
            Handler::Ignore => true,
            Handler::Function(_) => false,
        }
    }
}

/// Where handlers that ask for it run.
#[derive(Clone)]
pub struct AlternateStack {
    pub base: Arc<Hoarded>,
    pub size: u64,
}

/// The signals of a process.
#[derive(Default)]
pub struct Signals(Mutex<State>);

#[derive(Default)]
struct State {
    actions: BTreeMap<Signal, Action>,
    receivers: Receivers,
    on_ignored: Option<IgnoredSignalSink>,
}

/// A thread's own part of the signal state. Dropping it passes the process's signals on to other threads.
pub struct ThreadSignals {
    process: Arc<Signals>,
    id: u32,
    bell: Arc<Bell>,
    pub alternate_stack: Option<AlternateStack>,
    /// The mask to go back to after the next handler, where a call such as `sigsuspend` has replaced it.
    pub mask_to_restore: Option<SignalSet>,
}

/// A signal could not be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendError {
    NoSuchThread,
    QueueFull,
}

impl Signals {
    /// Makes a thread able to take signals.
    pub fn attach(self: &Arc<Self>, id: u32, blocked: SignalSet) -> ThreadSignals {
        let bell = self.0.lock().receivers.add(id, blocked);
        ThreadSignals { process: Arc::clone(self), id, bell, alternate_stack: None, mask_to_restore: None }
    }

    /// The state that a child starts with: the same actions, and nothing pending.
    pub fn fork(&self, hoard: &Hoard) -> Self {
        let mut actions = self.0.lock().actions.clone();
        for action in actions.values_mut() {
            if let Handler::Function(function) = &mut action.handler {
                *function = Arc::new(hoard.keep(function.get()));
            }
        }
        Self(Mutex::new(State { actions, ..State::default() }))
    }

    /// Takes on the actions of `original`, and the signals that wait there. The threads must be here already.
    pub(crate) fn take_over(&self, original: &Self, hoard: &Hoard) {
        let original = original.0.lock();
        let state = &mut *self.0.lock();
        state.actions = original.actions.clone();
        for action in state.actions.values_mut() {
            if let Handler::Function(function) = &mut action.handler {
                *function = Arc::new(hoard.adopt(function));
            }
        }
        for (target, info) in original.receivers.queued() {
            let value = info.value.as_ref().map(|value| hoard.adopt(value));
            // The original's queue had room for it.
            let _ = state.receivers.push(target, SignalInfo { value, ..*info });
        }
    }

    pub(crate) fn blocked_by(&self, thread: u32) -> SignalSet {
        self.0.lock().receivers.masks(thread).unwrap_or_default().blocked
    }

    /// The state that a new image starts with: only what was ignored still is.
    pub(crate) fn without_handlers(&self) -> Self {
        let mut actions = self.0.lock().actions.clone();
        actions.retain(|_, action| matches!(action.handler, Handler::Ignore));
        Self(Mutex::new(State { actions, ..State::default() }))
    }

    pub fn action(&self, signal: Signal) -> Action {
        self.0.lock().actions.get(&signal).cloned().unwrap_or_default()
    }

    pub fn set_action(&self, signal: Signal, action: Action) {
        let mut state = self.0.lock();
        if action.ignores(signal) {
            state.receivers.discard(signal);
        }
        state.actions.insert(signal, action);
    }

    pub fn on_ignored(&self, sink: Option<IgnoredSignalSink>) {
        self.0.lock().on_ignored = sink;
    }

    pub fn has_thread(&self, id: u32) -> bool {
        self.0.lock().receivers.masks(id).is_some()
    }

    pub fn thread_ids(&self) -> Vec<u32> {
        self.0.lock().receivers.ids().collect()
    }

    /// Sends a signal to one thread, or with `None` to whichever does not block it.
    pub fn send(&self, thread: Target, info: SignalInfo) -> Result<(), SendError> {
        let mut state = self.0.lock();
        let is_ignored = state.actions.get(&info.signal).unwrap_or(&Action::default()).ignores(info.signal);
        if state.receivers.holds(thread, info.signal)? || !is_ignored {
            return state.receivers.push(thread, info);
        }
        state.on_ignored.iter().for_each(|tell| tell(thread, info.signal));
        Ok(())
    }
}

impl ThreadSignals {
    /// Whether there is a signal to deliver. It costs one load.
    pub fn is_pending(&self) -> bool {
        self.bell.is_ringing()
    }

    /// Waits until there is a signal to deliver.
    pub fn arrival(&self) -> impl Future<Output = ()> + Send + use<> {
        let bell = Arc::clone(&self.bell);
        async move { bell.rings().await }
    }

    pub fn blocked(&self) -> SignalSet {
        self.process.blocked_by(self.id)
    }

    pub fn set_blocked(&self, blocked: SignalSet) {
        self.process.0.lock().receivers.change_masks(self.id, |masks| masks.blocked = blocked & SignalSet::CATCHABLE);
    }

    /// Blocks `blocked` instead until the current system call has ended and any handler has been set up.
    pub fn set_blocked_during_call(&mut self, blocked: SignalSet) {
        self.mask_to_restore = Some(self.mask_to_restore.unwrap_or_else(|| self.blocked()));
        self.set_blocked(blocked);
    }

    /// Undoes [`set_blocked_during_call`](Self::set_blocked_during_call), if no handler has taken that on.
    pub fn end_call(&mut self) {
        if let Some(blocked) = self.mask_to_restore.take() {
            self.set_blocked(blocked);
        }
    }

    /// Makes `awaited` count as arrivals even though they are blocked.
    pub fn set_awaited(&self, awaited: SignalSet) {
        self.process.0.lock().receivers.change_masks(self.id, |masks| masks.awaited = awaited & SignalSet::CATCHABLE);
    }

    /// The signals that wait for this thread or its process.
    pub fn pending(&self) -> SignalSet {
        let receivers = &self.process.0.lock().receivers;
        receivers.waiting(None).chain(receivers.waiting(Some(self.id))).collect()
    }

    /// Takes the pending signal of `wanted` that has the lowest number, the thread's own first.
    pub fn take(&self, wanted: SignalSet) -> Option<SignalInfo> {
        self.process.0.lock().receivers.take(self.id, wanted)
    }
}

impl Drop for ThreadSignals {
    fn drop(&mut self) {
        self.process.0.lock().receivers.remove(self.id);
    }
}
