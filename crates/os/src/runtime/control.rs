//! Halting and resuming a machine, for whoever runs it.
//!
//! A halt keeps guest threads from running, but is not a stop of the world: revokers carry on, and the host can stop
//! a process to look at it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use capsweep_engine::Condition;
use parking_lot::Mutex;

use crate::report::FaultReport;
use crate::runtime::monitor::Violation;
use crate::runtime::system::System;
use crate::runtime::watching::{WatchCause, WatchHit};
use crate::signals::Signal;

const NOBODY: u32 = 0;
const EVERYBODY: u32 = u32::MAX;

/// Why a machine has halted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The last process has ended.
    Ended,
    /// The instruction limit has been reached.
    BudgetSpent,
    /// The host asked for it.
    Cancelled,
    /// A debugger asked for it.
    Interrupted,
    /// A thread is at a breakpoint.
    Breakpoint {
        /// Its process.
        process: u32,
        /// The thread.
        thread: u32,
    },
    /// A debugger's watchpoint has fired.
    Watchpoint(WatchHit),
    /// A thread of a process that is being debugged has faulted. It takes the signal when it is resumed.
    Fault(Arc<FaultReport>),
    /// A process that is being debugged has been sent a signal.
    Signal {
        /// The thread that is about to take it, or would have if the program did not ignore it.
        thread: u32,
        /// The signal.
        signal: Signal,
    },
    /// A process that is being debugged has loaded or unloaded libraries.
    Libraries,
    /// The thread that a debugger steps has run an instruction.
    Stepped,
    /// A function that the host called has returned or faulted.
    Returned,
    /// A monitor has found a promise broken.
    Violated(Violation),
}

#[derive(Default)]
pub(crate) struct Control {
    /// Who may run: nobody, everybody, or the thread with this id.
    may_run: AtomicU32,
    /// The thread that halts the machine after one instruction, or nobody.
    stepping: AtomicU32,
    reasons: Mutex<VecDeque<Halt>>,
    halted: Condition,
}

impl Control {
    /// That of a halted machine's twin. A cancellation is meant for the original alone.
    pub fn twin(&self) -> Self {
        let reasons = self.reasons.lock().iter().filter(|reason| **reason != Halt::Cancelled).cloned().collect();
        Self { reasons: Mutex::new(reasons), ..Self::default() }
    }

    #[inline]
    pub fn may_run(&self, thread: u32) -> bool {
        [EVERYBODY, thread].contains(&self.may_run.load(SeqCst))
    }

    pub fn may_everybody_run(&self) -> bool {
        self.may_run.load(SeqCst) == EVERYBODY
    }

    #[inline]
    pub fn is_stepping(&self, thread: u32) -> bool {
        self.stepping.load(SeqCst) == thread
    }

    pub fn has_watchpoint_fired(&self, thread: u32) -> bool {
        self.reasons.lock().iter().any(|reason| matches!(reason, Halt::Watchpoint(hit) if hit.thread == thread))
    }

    pub fn step(&self, thread: Option<u32>) {
        self.stepping.store(thread.unwrap_or(NOBODY), SeqCst);
    }
}

impl System {
    /// Lets guest threads run, or only `thread`, until the machine has retired `limit` instructions in all. Nothing
    /// runs while a reason to halt has not been [taken](Self::halted).
    pub fn resume(&self, limit: u64, thread: Option<u32>) {
        let mut reasons = self.control.reasons.lock();
        // These arise again if they still hold.
        reasons.retain(|reason| !matches!(reason, Halt::BudgetSpent | Halt::Interrupted | Halt::Breakpoint { .. }));
        reasons.retain(|reason| !matches!(reason, Halt::Watchpoint(hit) if hit.cause == WatchCause::NextInstruction));
        if reasons.is_empty() {
            self.fuel.set_limit(limit);
            self.control.may_run.store(thread.unwrap_or(EVERYBODY), SeqCst);
            drop(reasons);
            self.processes().iter().for_each(|process| process.gate.opened.notify_all());
            // Every thread may be blocked, and so not notice.
            if self.fuel.is_spent() {
                self.halt(Halt::BudgetSpent);
            }
        }
    }

    /// Has `thread` halt the machine after one instruction.
    pub fn step(&self, thread: Option<u32>) {
        self.control.step(thread);
    }

    /// Lets the other threads run too, if only one was let.
    pub(crate) fn let_everybody_run(&self) {
        let widen = |who| (who != NOBODY && who != EVERYBODY).then_some(EVERYBODY);
        if self.control.may_run.fetch_update(SeqCst, SeqCst, widen).is_ok() {
            self.processes().iter().for_each(|process| process.gate.opened.notify_all());
        }
    }

    /// Drops the reasons to halt that only a debugger cares for.
    pub fn forget_debugger(&self) {
        self.control.step(None);
        let is_debuggers = |reason: &Halt| {
            matches!(
                reason,
                Halt::Fault(_) | Halt::Signal { .. } | Halt::Stepped | Halt::Watchpoint(_) | Halt::Libraries
            )
        };
        self.control.reasons.lock().retain(|reason| !is_debuggers(reason));
    }

    /// Has every guest thread come to rest at its next checkpoint. It may be called from any host thread.
    pub fn halt(&self, reason: Halt) {
        let mut reasons = self.control.reasons.lock();
        self.control.may_run.store(NOBODY, SeqCst);
        match reason {
            _ if reasons.contains(&reason) => {}
            // What has happened for good comes before what merely interrupts.
            Halt::Violated(_) | Halt::Ended | Halt::Returned | Halt::Stepped => {
                let place =
                    reasons.iter().take_while(|earlier| matches!(earlier, Halt::Violated(_) | Halt::Ended)).count();
                reasons.insert(place, reason);
            }
            _ => reasons.push_back(reason),
        }
        drop(reasons);
        self.control.halted.notify_all();
    }

    /// Whether a reason to halt waits to be taken.
    pub fn is_halting(&self) -> bool {
        !self.control.reasons.lock().is_empty()
    }

    pub fn is_cancelled(&self) -> bool {
        self.control.reasons.lock().contains(&Halt::Cancelled)
    }

    /// Waits for a halt and for the threads to come to rest, and takes its reason.
    pub async fn halted(&self) -> Halt {
        loop {
            self.control.halted.wait_until(|| self.is_halting()).await;
            // A broken strategy may never let the world go on, and a machine that has ended need not.
            let is_over = |reason: &Halt| matches!(reason, Halt::Violated(_) | Halt::Ended);
            if !self.control.reasons.lock().iter().any(is_over) {
                for process in self.processes() {
                    process.stop().await;
                }
            }
            if let Some(reason) = self.control.reasons.lock().pop_front() {
                return reason;
            }
        }
    }
}
