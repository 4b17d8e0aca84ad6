//! Processes, threads and system calls for capsweep guests.
//!
//! A [`System`] is one machine. Each of its threads is a task of the engine, which runs a hart and serves its traps.
//!
//! OS code counts as running: the world can stop only where a thread [blocks](Thread::block). So a capability is never
//! held in a local across that point. It stays in a register, or goes into the process's [`Hoard`].

mod compartments;
mod cpu_time;
mod debug;
mod family;
mod fault;
mod futex;
mod gate;
mod hoard;
mod identity;
mod load;
mod mappings;
mod monitor;
mod process;
mod signals;
mod syscalls;
mod system;
mod thread;

pub use compartments::CompartmentSettings;
pub use debug::SessionEnd;
pub use fault::{Bug, FaultReport, Frame, HeapObject};
pub use gate::StoppedProcess;
pub use hoard::{Hoard, Hoarded};
pub use load::{LoadError, Module, Program};
pub use monitor::{Monitor, Violation};
pub use process::{End, Process};
pub use signals::Signal;
pub use syscalls::{HostCall, Return};
pub use system::{Halt, HeapSample, Options, StartError, System, Usage, WarningSink};
pub use thread::{CallError, Thread, TraceSink, Tracer};
