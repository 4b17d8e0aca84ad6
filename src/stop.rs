//! Why a run ends.

use std::fmt;
use std::sync::Arc;

use crate::{Deadlock, FaultReport, Signal, ThreadId, Violation};

/// Why a machine has stopped. Unless it [is final](Self::is_final), the machine can run on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The guest's last process has ended, and its first exited with this whole status.
    Exited(i64),
    /// The guest did something that killed it, such as using a revoked pointer.
    Faulted(Arc<FaultReport>),
    /// A signal that was sent to the guest killed it.
    Killed(Signal),
    /// The checker found an invariant violated.
    Violated(Violation),
    /// [`Settings::max_instructions`](crate::Settings::max_instructions) was reached.
    InstructionLimit,
    /// Every thread waits for another. Only the `sim` engine can tell.
    Deadlocked(Deadlock),
    /// The budget of [`Machine::run_for`](crate::Machine::run_for) is spent.
    BudgetSpent,
    /// A [`Canceller`](crate::Canceller) was used.
    Cancelled,
    /// A thread is at a breakpoint.
    Breakpoint(ThreadId),
}

impl Stop {
    /// Whether the guest exited with status 0.
    pub fn is_success(&self) -> bool {
        *self == Self::Exited(0)
    }

    /// Whether the run is over.
    pub fn is_final(&self) -> bool {
        !matches!(self, Self::BudgetSpent | Self::Cancelled | Self::Breakpoint(_))
    }

    /// The report, if the guest faulted.
    pub fn fault(&self) -> Option<&FaultReport> {
        if let Self::Faulted(report) = self { Some(report) } else { None }
    }

    /// The signal that killed the guest, if one did.
    pub fn signal(&self) -> Option<Signal> {
        match self {
            Self::Faulted(report) => Some(report.signal),
            Self::Killed(signal) => Some(*signal),
            _ => None,
        }
    }

    /// What `capsweep run` exits with for a CheriBSD guest. Linux numbers some signals otherwise, which
    /// [`Machine::exit_status`](crate::Machine::exit_status) allows for.
    pub fn exit_status(&self) -> u8 {
        self.exit_status_with(Signal::number)
    }

    pub(crate) fn exit_status_with(&self, number: impl Fn(Signal) -> u32) -> u8 {
        let killed_by = |signal| 128 + number(signal).min(127) as u8;
        match self {
            Self::Exited(status) => *status as u8,
            Self::Faulted(report) => killed_by(report.signal),
            Self::Killed(signal) => killed_by(*signal),
            Self::Violated(_) => 123,
            Self::InstructionLimit | Self::BudgetSpent => 124,
            Self::Deadlocked(_) => killed_by(Signal::KILL),
            Self::Cancelled => killed_by(Signal::INT),
            Self::Breakpoint(_) => killed_by(Signal::TRAP),
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Exited(_) => "exited",
            Self::Faulted(_) => "faulted",
            Self::Killed(_) => "killed",
            Self::Violated(_) => "violated",
            Self::InstructionLimit => "instruction-limit",
            Self::Deadlocked(_) => "deadlocked",
            Self::BudgetSpent => "budget-spent",
            Self::Cancelled => "cancelled",
            Self::Breakpoint(_) => "breakpoint",
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Faulted(report) => report.fmt(f),
            Self::Killed(signal) => write!(f, "killed by {signal}"),
            Self::Violated(violation) => write!(f, "invariant violated: {violation}"),
            Self::InstructionLimit => f.write_str("reached the instruction limit"),
            Self::Deadlocked(deadlock) => deadlock.fmt(f),
            Self::BudgetSpent => f.write_str("spent its budget"),
            Self::Cancelled => f.write_str("cancelled"),
            Self::Breakpoint(thread) => write!(f, "thread {thread} is at a breakpoint"),
        }
    }
}
