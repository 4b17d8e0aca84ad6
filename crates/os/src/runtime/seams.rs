//! What the core needs from the crates above it.

use capsweep_alloc_shim::{BadFree, Request};
use capsweep_cap::Capability;
use capsweep_emu::{Hart, Trap};
use capsweep_io::Errno;
use capsweep_link::{LoadError, Program};

use crate::load::{Launch, Loader, Start};
use crate::pointers::PointerModel;
use crate::report::{Bug, FaultReport, HeapObject, MemoryAccess};
use crate::runtime::checks::BugChecks;
use crate::runtime::dispatch::Call;
use crate::runtime::process::Process;
use crate::runtime::thread::Thread;
use crate::signals::{Signal, SignalInfo, SignalSet};

/// What a machine gives to each program that it loads.
pub trait Services: Send + Sync {
    fn interface(&self, program: &Program) -> &'static Interface;

    fn diagnosis(&self) -> Box<dyn Diagnosis>;

    /// Adds attachments to a process that has just been loaded.
    fn equip(&self, process: &Process);
}

/// All that a program can call.
pub struct Interface {
    pub personality: &'static dyn Personality,
    pub tables: &'static [&'static [Call]],
    /// Serves the `ecall` if that needs no waiting and no trap, and says whether it did.
    pub serve_at_once: fn(&mut Thread) -> bool,
}

/// An operating system, as its guests see it.
pub trait Personality: Sync {
    fn pointers(&self) -> PointerModel;

    /// Loads a program, with its arguments and its stack.
    fn start(&self, loader: Loader, program: &Program, launch: &Launch) -> Result<Start, LoadError>;

    /// The number of the call that `hart` has made.
    fn call_number(&self, hart: &Hart) -> u64;

    /// The name of a call, whether or not it is served.
    fn call_name(&self, number: u64) -> Option<&'static str>;

    /// Whether C libraries try this call first and do well without, so that its absence needs no warning.
    fn is_optional(&self, _number: u64) -> bool {
        false
    }

    /// Puts a call's two results, or its error, in the registers.
    fn complete(&self, hart: &mut Hart, result: Result<[Capability; 2], Errno>);

    fn error_number(&self, errno: Errno) -> u32;

    /// The number of `signal`, if this system has it.
    fn signal_number(&self, signal: Signal) -> Option<u32>;

    /// The number that is told of `signal` in any case.
    fn told_number(&self, signal: Signal) -> u32 {
        self.signal_number(signal).unwrap_or(signal.number())
    }

    /// The signal for a trap, and its `si_code`.
    fn signal_for(&self, trap: Trap) -> (Signal, u32);

    fn frame_layout(&self) -> FrameLayout;

    /// Writes a `siginfo_t`.
    fn write_signal_info(&self, thread: &mut Thread, to: Capability, info: &SignalInfo) -> Result<(), Errno>;

    /// Writes the thread's registers as a `ucontext_t`.
    fn save_context(&self, thread: &mut Thread, to: Capability, blocked: SignalSet) -> Result<(), Errno>;
}

/// A handler's frame is a `siginfo_t` and then a `ucontext_t`.
pub struct FrameLayout {
    pub info_size: u64,
    pub context_size: u64,
    /// What ends a process whose frame cannot be written or read back.
    pub signal_if_unusable: Signal,
}

/// Who handed a block out, and the size that was asked for.
#[derive(Clone, Copy)]
pub enum BlockSource {
    Heap { size: u64 },
    Pool { size: u64 },
}

/// Follows one image's heap, and explains its faults.
pub trait Diagnosis: Send + Sync {
    fn fork(&self) -> Box<dyn Diagnosis>;

    /// Its checks, if the machine looks for bugs.
    fn checks(&self) -> Option<&dyn BugChecks>;

    fn allocated(&self, process: &Process, hart: &Hart, pointer: Capability, source: BlockSource);

    fn freed(&self, process: &Process, hart: &Hart, pointer: Capability, epochs_begun: u64);

    fn explain_trap(&self, thread: &mut Thread, signal: Signal, trap: Trap) -> FaultReport;

    /// A report of the call that the thread has just made.
    fn explain_call(&self, thread: &Thread, signal: Signal, bug: Bug) -> FaultReport;

    /// A report of a buffer that the call could not use, if the machine looks for bugs and this is one.
    fn explain_buffer(&self, thread: &mut Thread, pointer: Capability, access: MemoryAccess) -> Option<FaultReport>;

    /// What is remembered of the latest heap object that `pointer` could be to, or of the latest that `was_freed`.
    fn heap_object(&self, process: &Process, pointer: Capability, was_freed: bool) -> Option<HeapObject>;
}

/// Answers for the code that a thread runs while it is [confined](Thread::set_confined).
pub trait Warden: Sync {
    /// The request to make for a confined thread.
    fn charge(&self, thread: &mut Thread, request: Request) -> Result<Request, Errno>;

    /// What the thread gets of the outcome of that request.
    fn settle(
        &self,
        thread: &mut Thread,
        request: Request,
        block: Result<Capability, Errno>,
    ) -> Result<Capability, Errno>;

    /// Refuses a block that a confined thread may not free.
    fn check_owner(&self, thread: &mut Thread, pointer: Capability) -> Result<(), BadFree>;

    /// Ends a confined thread's call because of a fault. `explain` makes its report, which takes time.
    fn unwind(&self, thread: &mut Thread, explain: &dyn Fn(&mut Thread) -> FaultReport);

    /// Any thread is freeing a block.
    fn freeing(&self, process: &Process, pointer: Capability);

    /// A block has grown where it is.
    fn grown(&self, process: &Process, pointer: Capability);
}
