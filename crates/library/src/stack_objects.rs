//! The calls that `-fsanitize=address` adds to a function. Unless the machine looks for bugs, they change nothing.

use capsweep_emu::isa::Reg;
use capsweep_host_calls::{STACK_BEGIN, STACK_END, STACK_UNWOUND};
use capsweep_os::{Return, Thread};

/// Serves the `ecall` if it is one of these, and says whether it did.
pub(crate) fn serve_at_once(thread: &mut Thread) -> bool {
    let number = thread.hart().int(Reg::T0);
    if !matches!(number, STACK_BEGIN | STACK_END | STACK_UNWOUND) {
        return false;
    }
    let mut object = thread.hart().reg(Reg::A0);
    // A compartment's stack is wiped between calls, and its objects must not be reached from outside it.
    if thread.finds_bugs() && !thread.is_confined() {
        let process = thread.process().clone();
        match (process.bug_checks(), number) {
            (None, _) => {}
            (Some(checks), STACK_BEGIN) => {
                object = checks.begin_object(thread, object, thread.argument(1), thread.argument(2));
            }
            (Some(checks), STACK_END) => checks.end_objects(thread, object.address()),
            (Some(checks), _) => checks.abandon_frames(thread, thread.hart().int(Reg::SP)),
        }
    }
    thread.complete(Ok(Return::Pointer(object)));
    true
}
