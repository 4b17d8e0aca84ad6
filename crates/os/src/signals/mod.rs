//! Signals, what a process wants done with them, and which wait for whom.

mod receivers;
mod signal;
mod state;

pub use self::signal::{DefaultAction, Signal, SignalSet};
pub use self::state::{
    Action, ActionFlags, AlternateStack, FaultInfo, Handler, IgnoredSignalSink, Origin, SendError, SignalInfo, Signals,
    ThreadSignals,
};
