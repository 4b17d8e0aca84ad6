//! What a process and its threads do for an attached debugger.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::runtime::control::Halt;
use crate::runtime::process::Process;
use crate::runtime::thread::Thread;
use crate::runtime::watching::Watchpoints;
use crate::signals::{Origin, Signal, SignalInfo};

/// How long the other threads run before each step, as they do on real hardware while gdb goes to and fro.
const HEAD_START: Duration = Duration::from_micros(100);

/// What the debugger of a process has asked for.
#[derive(Default)]
pub(crate) struct Debugging {
    pub(crate) breakpoints: BTreeSet<u64>,
    pub(crate) watchpoints: Watchpoints,
    /// The threads that are stopped at a signal.
    held: BTreeMap<u32, Signal>,
    /// The signals that threads may take without stopping.
    passed: BTreeSet<(u32, Signal)>,
}

impl Process {
    /// Has `thread` take `signal` when it goes on, whether or not that is the one that it has stopped at.
    pub fn pass_signal(&self, thread: u32, signal: Signal) {
        if self.signals.action(signal).ignores(signal) {
            return;
        }
        let is_held = self.debugging.lock().as_mut().is_some_and(|debugging| {
            debugging.passed.insert((thread, signal));
            debugging.held.get(&thread) == Some(&signal)
        });
        if !is_held {
            // The thread may have ended.
            let _ = self.signals.send(Some(thread), SignalInfo::new(signal, Origin::Kernel));
        }
    }
}

impl Thread {
    /// Shows a debugger the signal that this thread is about to take, and says whether it still should.
    pub(crate) async fn debugger_passes(&mut self, signal: Signal) -> bool {
        let thread = self.id;
        match &mut *self.process.debugging.lock() {
            Some(debugging) if signal != Signal::KILL => {
                if debugging.passed.remove(&(thread, signal)) {
                    return true;
                }
                debugging.held.insert(thread, signal);
            }
            _ => return true,
        }
        self.process.system.halt(Halt::Signal { thread, signal });
        self.wait("the debugger", std::future::ready(())).await;
        self.process.debugging.lock().as_mut().is_none_or(|debugging| {
            debugging.held.remove(&thread);
            debugging.passed.remove(&(thread, signal))
        })
    }

    /// Lets the other threads get on, so that stepping through a loop that waits for one of them comes to an end.
    pub(crate) async fn give_head_start(&mut self) {
        let system = &self.process.system;
        if system.control.may_everybody_run() && system.threads.load(std::sync::atomic::Ordering::Acquire) > 1 {
            self.wait("the other threads", self.engine().sleep(HEAD_START)).await;
        }
    }
}

/// What a debugger does to a process.
impl Process {
    /// From now on faults and signals halt the machine.
    pub fn attach_debugger(&self) {
        *self.debugging.lock() = Some(Debugging::default());
        let system = self.system.clone();
        let first = self.id;
        // No thread is disturbed for an ignored signal, so the program behaves as it does without a debugger.
        self.signals.on_ignored(Some(Box::new(move |thread, signal| {
            system.halt(Halt::Signal { thread: thread.unwrap_or(first), signal });
        })));
    }

    /// Lets a debugger read the list of libraries again, before any of their code runs.
    pub(crate) fn show_libraries(&self) {
        if self.debugging.lock().is_some() {
            self.system.halt(Halt::Libraries);
        }
    }

    /// Returns the breakpoints that were left.
    pub fn detach_debugger(&self) -> BTreeSet<u64> {
        self.signals.on_ignored(None);
        self.system.forget_debugger();
        self.debugging.lock().take().unwrap_or_default().breakpoints
    }

    /// The addresses of the breakpoints.
    pub fn breakpoints(&self) -> BTreeSet<u64> {
        self.debugging.lock().as_ref().map(|debugging| debugging.breakpoints.clone()).unwrap_or_default()
    }

    /// Adds or removes a breakpoint for the threads to come, and says whether that was a change.
    pub fn note_breakpoint(&self, address: u64, is_set: bool) -> bool {
        let Some(Debugging { breakpoints, .. }) = &mut *self.debugging.lock() else { return false };
        if is_set { breakpoints.insert(address) } else { breakpoints.remove(&address) }
    }
}
