//! Going back, and showing gdb the past in the place of the machine.

use std::convert::Infallible;
use std::sync::Arc;

use capsweep_emu::Registers;
use capsweep_mmu::AddressSpace;
use capsweep_os::{Halt, StoppedProcess, WatchCause, WatchHit, Watchpoint};
use capsweep_replay::{Arrival, Cause, History, Hit, Stops};
use gdbstub::common::{Signal as GdbSignal, Tid};
use gdbstub::target::ext::base::reverse_exec::{ReplayLogPosition, ReverseCont, ReverseStep};

use crate::target::{Plan, Session};
use crate::{Report, StopReason};

/// What a session knows of its process's past.
#[derive(Default)]
pub(crate) struct Past {
    /// `None` if the process had ended when gdb came.
    history: Option<Arc<History>>,
    /// The fault or the signal that the machine is halted at.
    pending: Option<Halt>,
    /// Whether gdb has gone back from there, and so has forgotten it.
    is_unanswered: bool,
}

impl Past {
    pub(crate) fn record(stopped: Option<StoppedProcess>) -> Self {
        Self { history: stopped.map(|mut stopped| History::record(&mut stopped)), ..Self::default() }
    }
}

impl ReverseCont<Tid> for Session {
    fn reverse_cont(&mut self) -> Result<(), Infallible> {
        self.plan = Plan { is_backwards: true, ..Plan::default() };
        Ok(())
    }
}

impl ReverseStep<Tid> for Session {
    /// The request names no thread unless gdb locks the scheduler. The one that gdb has last asked about is meant.
    fn reverse_step(&mut self, _: Tid) -> Result<(), Infallible> {
        self.current = self.selected.unwrap_or(self.current);
        self.plan = Plan { is_backwards: true, only: Some(self.current), stepping: Some(self.current) };
        Ok(())
    }
}

/// What gdb sees.
impl Session {
    fn history_in_past(&self) -> Option<&History> {
        self.past.history.as_deref().filter(|history| history.is_in_past())
    }

    pub(crate) fn is_in_past(&self) -> bool {
        self.history_in_past().is_some()
    }

    pub(crate) fn space(&self) -> Arc<AddressSpace> {
        self.history_in_past().and_then(History::space).unwrap_or_else(|| self.process.space().clone())
    }

    pub(crate) fn threads(&self) -> Vec<u32> {
        self.history_in_past().and_then(History::threads).unwrap_or_else(|| self.process.signals().thread_ids())
    }

    pub(crate) fn registers_of(&self, thread: u32) -> Option<Registers> {
        match self.history_in_past() {
            Some(history) => history.registers(thread),
            None => self.with_hart(thread, |hart| hart.registers()),
        }
    }
}

/// Moving.
impl Session {
    /// Follows the plan through the past. `None` if it leads to the present, and the machine is to go on with it.
    pub(crate) fn travel(&mut self, is_interrupted: &dyn Fn() -> bool) -> Option<Report> {
        let Plan { only, stepping, is_backwards } = self.plan;
        self.selected = None;
        let history = self.past.history.clone()?;
        // A step back ends where it does, whatever breakpoints are there.
        let breakpoints =
            if is_backwards && stepping.is_some() { Default::default() } else { self.process.breakpoints() };
        let stops = Stops { breakpoints: &breakpoints, watchpoints: &self.watchpoints, only, stepping, is_interrupted };
        let arrival = if is_backwards { history.go_back(stops) } else { history.go_forward(stops) };
        self.past.is_unanswered |= is_backwards;
        if history.is_in_past() {
            self.fault = None;
        } else if let Some(Halt::Fault(report)) = &self.past.pending {
            self.fault = Some(report.clone());
        }
        Some(match arrival {
            Arrival::Present => return None,
            Arrival::Hit(hit) => self.explain_past_hit(hit),
            Arrival::Stepped => (self.signalled(GdbSignal::SIGTRAP), None),
            Arrival::Interrupted => (self.signalled(GdbSignal::SIGINT), None),
            Arrival::Start(limit) => {
                self.current = history.running().filter(|_| stepping.is_none()).unwrap_or(self.current);
                let reason = StopReason::ReplayLog { tid: Some(self.live_tid()), pos: ReplayLogPosition::Begin };
                (reason, limit.map(|limit| limit.to_string()))
            }
        })
    }

    fn explain_past_hit(&mut self, hit: Hit) -> Report {
        self.current = hit.thread;
        let tid = self.live_tid();
        let (watchpoint, cause) = match hit.cause {
            Cause::Breakpoint => return (StopReason::SwBreak(tid), None),
            Cause::Access(watchpoint) => (watchpoint, WatchCause::NextInstruction),
            Cause::Store(watchpoint, pc) => (watchpoint, WatchCause::Store(pc)),
            Cause::Host(watchpoint) => return self.explain_past_change(watchpoint, tid),
        };
        self.explain_hit(WatchHit { thread: hit.thread, watchpoint, cause }, tid)
    }

    /// The log does not say who made a change. The thread that ran last need have had no part in it.
    fn explain_past_change(&self, watchpoint: Watchpoint, tid: Tid) -> Report {
        let (reason, of_tag) =
            self.explain_hit(WatchHit { thread: self.current, watchpoint, cause: WatchCause::Host }, tid);
        let what = if of_tag.is_some() { "the tag" } else { "the memory" };
        let address = watchpoint.address();
        (reason, Some(format!("{what} at {address:#x} was changed here by a call or the revoker, and not by a store")))
    }

    fn signalled(&mut self, signal: GdbSignal) -> StopReason {
        StopReason::SignalWithThread { tid: self.live_tid(), signal }
    }

    fn live_tid(&mut self) -> Tid {
        Tid::new(self.live_thread() as usize).unwrap_or(Tid::MIN)
    }

    /// Remembers why the machine has halted.
    pub(crate) fn note_halt(&mut self, halt: Option<&Halt>) {
        self.past.pending = halt.filter(|halt| matches!(halt, Halt::Fault(_) | Halt::Signal { .. })).cloned();
    }

    /// The fault or signal that gdb went back from. It has to hear of that again before the machine goes on.
    pub(crate) fn take_unanswered(&mut self) -> Option<Halt> {
        std::mem::take(&mut self.past.is_unanswered).then(|| self.past.pending.take())?
    }
}
