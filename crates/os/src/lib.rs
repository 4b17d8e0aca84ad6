//! The kernel's core: processes, threads, mappings, signals, hoards, and stopping the world.
//!
//! A [`System`] is one machine. Each of its threads is a task of the engine, which runs a hart and serves its traps.
//! The core knows no operating system's numbers or layouts: a [`Personality`] brings those.
//!
//! OS code counts as running: the world can stop only where a thread [blocks](Thread::block). So a capability is never
//! held in a local across that point. It stays in a register, behind a [`Pointer`], or goes into a [`Hoard`].

#![allow(missing_docs, reason = "only the kernel's other crates use it, and plain accessors need no comment")]

mod cpu_time;
mod gate;
mod hoard;
mod libraries;
mod load;
mod mappings;
mod pointers;
mod queues;
mod report;
mod runtime;
mod signals;

pub use self::cpu_time::{CpuMeter, CpuTime};
pub use self::hoard::{Hoard, Hoarded};
pub use self::load::{ARGUMENT_LIMIT, HARDWARE_CAPABILITIES, Launch, Loader, SIGNAL_RETURN, STACK, Start};
pub use self::mappings::{Destination, FileRequest, Inheritance, Mappings, Request, SharedPlace};
pub use self::pointers::{Layout, PointerModel, Slot, entry_point};
pub use self::queues::{ANY_CLASS, Key, Queues, Sleeper, Word};
pub use self::report::{Bug, FaultReport, Frame, HeapObject, Leak, MemoryAccess, StackObject, TagLoss};
pub use self::runtime::{
    Allowance, Argument, Arguments, Attachment, BlockSource, Blueprint, BugChecks, Call, CallError, CallHandler,
    CallNames, ChildFaultSink, Diagnosis, End, Ended, ExecError, FrameLayout, Halt, HeapSample, HostCall, Interface,
    MOST_DRAINS, Monitor, Options, Personality, Place, Pointer, Process, ProcessIds, ProgramReader, Raw, Recorder,
    Return, Services, SnapshotError, StackState, StartError, StoppedProcess, System, Thread, ThreadAttachment,
    TraceSink, Tracer, Usage, Violation, Warden, WarningSink, WatchCause, WatchHit, WatchKind, Watchpoint, Watchpoints,
    argument_register, bad_free, end_for_bug, is_null, reload_through_filter,
};
pub use self::signals::{
    Action, ActionFlags, AlternateStack, DefaultAction, FaultInfo, Handler, IgnoredSignalSink, Origin, SendError,
    Signal, SignalInfo, SignalSet, Signals, ThreadSignals,
};
