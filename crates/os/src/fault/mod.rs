//! Explains why a guest was killed.

mod backtrace;
mod diagnosis;
mod history;
mod report;

use std::ops::ControlFlow;
use std::sync::Arc;

use capsweep_alloc_shim::BadFree;
use capsweep_cap::Capability;
use capsweep_emu::{CapabilityRegister, Reg, Trap};

pub use self::backtrace::Frame;
pub(crate) use self::backtrace::walk;
pub(crate) use self::history::History;
pub use self::report::{Bug, FaultReport, HeapObject};
use crate::{Halt, Signal, Thread};

/// Ends the process for a trap that no handler takes.
pub(crate) fn kill_for_trap(thread: &mut Thread, signal: Signal, trap: Trap) {
    let report = diagnosis::of_trap(thread, signal, trap);
    thread.die_of(Arc::new(report));
}

/// Ends the process for a bug that came to light in the call that the thread has just made.
pub(crate) async fn kill(thread: &mut Thread, signal: Signal, bug: Bug) {
    let report = diagnosis::of_call(thread, signal, bug);
    end_with(thread, report).await;
}

/// Aborts the process, which has given `pointer` to `free` or `realloc`.
pub(crate) async fn bad_free(thread: &mut Thread, pointer: Capability, error: BadFree) {
    let mut report = diagnosis::of_call(thread, Signal::ABRT, Bug::BadFree(error));
    report.capability = Some((CapabilityRegister::General(Reg::A0), pointer));
    report.object = thread.process.heap_object(pointer, matches!(error, BadFree::Double | BadFree::Revoked));
    end_with(thread, report).await;
}

async fn end_with(thread: &mut Thread, report: FaultReport) {
    let report = Arc::new(report);
    if is_debugged(thread) {
        halt(thread, report.clone()).await;
    }
    thread.die_of(report);
}

/// Lets a debugger look at a trap before it becomes a signal. Breaks if the debugger has changed the registers, so
/// that the thread should try again.
pub(crate) async fn show_debugger(thread: &mut Thread, signal: Signal, trap: Trap) -> ControlFlow<()> {
    if !is_debugged(thread) {
        return ControlFlow::Continue(());
    }
    let addresses = |thread: &Thread| (thread.hart().pc(), thread.hart().registers().x.map(Capability::address));
    let (before, report) = (addresses(thread), diagnosis::of_trap(thread, signal, trap));
    halt(thread, Arc::new(report)).await;
    if addresses(thread) == before { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

fn is_debugged(thread: &Thread) -> bool {
    thread.process.debugging.lock().is_some()
}

async fn halt(thread: &mut Thread, report: Arc<FaultReport>) {
    thread.process.system.halt(Halt::Fault(report));
    thread.wait("the debugger", std::future::ready(())).await;
}
