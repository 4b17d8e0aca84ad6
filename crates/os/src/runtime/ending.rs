//! How processes end, and the machine with the last of them.

use crate::runtime::control::Halt;
use crate::runtime::process::{End, Process};
use crate::runtime::system::System;
use crate::signals::{Handler, Origin, Signal, SignalInfo};

/// How many processes a message names.
const MOST_NAMED: usize = 8;

impl System {
    /// Whether every process has ended.
    pub fn has_ended(&self) -> bool {
        self.living.lock().is_empty()
    }

    /// Ends every process as if `signal` had killed it.
    pub fn kill(&self, signal: Signal) {
        // The first goes last, so that it leaves nothing to wait for.
        self.processes().iter().rev().for_each(|process| process.terminate(End::Killed(signal, None)));
    }

    /// Passes on a signal that the host process was sent. The terminal's signals reach every process. So does one that
    /// the first has no use for, since its sender expects the host process to end.
    pub fn pass_on(&self, signal: Signal) {
        let processes = self.processes();
        let Some(first) = processes.iter().find(|process| process.id == self.first_id()) else { return };
        let is_unhandled = matches!(first.signals.action(signal).handler, Handler::Default);
        let is_for_all = is_unhandled || first.end().is_some() || signal.comes_from_the_terminal();
        for process in processes.iter().filter(|process| is_for_all || process.id == first.id) {
            // Only real-time signals can find the queue full.
            let _ = process.signals.send(None, SignalInfo::new(signal, Origin::Kernel));
        }
    }

    /// Ends every task where it is. The processes can still be inspected.
    pub fn stop_for_good(&self) {
        self.living.lock().clear();
        self.engine.shutdown();
    }

    pub fn process_ended(&self, process: &Process, end: &End) {
        if let End::Killed(_, Some(report)) = end
            && process.id != self.first_id()
        {
            match &self.options.on_child_fault {
                Some(tell) => tell(process.id, report),
                None => self.warn(format!("child process {}: {report}", process.id)),
            }
        }
        let mut living = self.living.lock();
        living.remove(&process.id);
        let named: Vec<_> = living.iter().take(MOST_NAMED).map(u32::to_string).collect();
        let unnamed = living.len() - named.len();
        drop(living);
        if named.is_empty() {
            self.halt(Halt::Ended);
        } else if process.id == self.first_id() {
            self.warn(waiting_for(&named, unnamed, end));
            // A debugger has nothing left to look at, and a call from the host will never return.
            if process.debugging.lock().is_some() { self.halt(Halt::Interrupted) } else { self.let_everybody_run() }
        }
    }

    /// Runs once the last thread of `process` has gone.
    pub fn process_finished(&self, process: &Process) {
        let mut processes = self.processes.lock();
        if process.id != self.first_id() && processes.remove(&process.id).is_some() {
            let mut past = self.past_heaps.lock();
            *past = past.merged(process.heap().statistics());
        }
    }
}

fn waiting_for(named: &[String], unnamed: usize, first: &End) -> String {
    let noun = if named.len() == 1 { "process" } else { "processes" };
    let more = if unnamed > 0 { format!(" and {unnamed} more") } else { String::new() };
    let how = match first {
        End::Exited(status) => format!("has exited with status {status}"),
        End::Killed(signal, None) => format!("was killed by {signal}"),
        End::Killed(signal, Some(report)) => format!("was killed by {signal} ({})", report.bug),
    };
    format!("the first process {how}; waiting for {noun} {}{more}", named.join(", "))
}
