//! Ending a process for a fault, with a report.

use std::ops::ControlFlow;
use std::sync::Arc;

use capsweep_alloc_shim::BadFree;
use capsweep_cap::Capability;
use capsweep_emu::{CapabilityRegister, Reg, Trap};

use crate::report::{Bug, FaultReport};
use crate::runtime::control::Halt;
use crate::runtime::thread::Thread;
use crate::signals::Signal;

/// Ends the process for a trap that no handler takes.
pub(crate) fn kill_for_trap(thread: &mut Thread, signal: Signal, trap: Trap) {
    let report = thread.process.clone().diagnosis().explain_trap(thread, signal, trap);
    thread.die_of(Arc::new(report));
}

/// Ends the process for a bug that came to light in the call that the thread has just made.
pub async fn end_for_bug(thread: &mut Thread, signal: Signal, bug: Bug) {
    let report = thread.process.diagnosis().explain_call(thread, signal, bug);
    end_with(thread, report).await;
}

/// Aborts the process, or a compartment's call, which has given `pointer` to `free` or `realloc`.
pub async fn bad_free(thread: &mut Thread, pointer: Capability, error: BadFree) {
    match thread.warden() {
        Some(warden) => warden.unwind(thread, &|thread| explain_bad_free(thread, pointer, error)),
        None => end_with(thread, explain_bad_free(thread, pointer, error)).await,
    }
}

fn explain_bad_free(thread: &Thread, pointer: Capability, error: BadFree) -> FaultReport {
    let tag_loss = thread.process.bug_checks().and_then(|checks| checks.tag_loss(thread, pointer));
    // Without a note, a heap pointer that has no tag is taken for a revoked one.
    let error = if tag_loss.is_some() { BadFree::Untagged } else { error };
    let mut report = thread.process.diagnosis().explain_call(thread, Signal::ABRT, Bug::BadFree(error));
    report.capability = Some((CapabilityRegister::General(Reg::A0), pointer));
    report.tag_loss = tag_loss;
    report.object = thread.process.diagnosis().heap_object(
        &thread.process,
        pointer,
        matches!(error, BadFree::Double | BadFree::Revoked),
    );
    report
}

pub(crate) async fn end_with(thread: &mut Thread, report: FaultReport) {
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
    let before = addresses(thread);
    let report = thread.process.clone().diagnosis().explain_trap(thread, signal, trap);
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
