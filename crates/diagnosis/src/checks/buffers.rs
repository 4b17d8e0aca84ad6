//! Telling a bug from a system call that is merely refused.

use capsweep_cap::Capability;
use capsweep_emu::{Barrier, CapabilityRegister};
use capsweep_mmu::Addr;
use capsweep_os::{Bug, BugChecks, FaultReport, MemoryAccess, Signal, Thread};
use capsweep_revoke::layout;

use super::{Checks, holders};
use crate::{Detective, classify};

/// `None` for what programs pass on purpose, to see `EFAULT`: a null pointer, a plain integer, a protected page.
pub(crate) fn explain_buffer(
    detective: &Detective,
    checks: &Checks,
    thread: &mut Thread,
    pointer: Capability,
    access: MemoryAccess,
) -> Option<FaultReport> {
    let tag_loss = checks.tag_loss(thread, pointer);
    let is_outside = pointer.is_tagged() && !pointer.covers(access.address, access.size);
    let bug = match checks.shadow.barrier(access.address, access.size) {
        _ if !pointer.is_tagged() && pointer.metadata() == 0 => return None,
        _ if tag_loss.is_some() => Bug::InvalidPointer,
        _ if !pointer.is_tagged() => classify::why_untagged(detective, thread, pointer),
        _ if is_outside => Bug::OutOfBounds,
        _ if is_freed(detective, thread, pointer) => Bug::UseAfterFree,
        Some(Barrier::Padding) => Bug::OutOfBounds,
        Some(Barrier::Ended) => Bug::UseAfterReturn,
        None if thread.process().mappings().is_quarantined(access.address) => Bug::UseAfterUnmap,
        None => return None,
    };
    let was_freed = bug == Bug::UseAfterFree;
    let mut report = classify::report(thread, Signal::PROT, bug, thread.hart().pc().wrapping_sub(1));
    let holder = holders(thread.hart(), pointer).next();
    report.capability = holder.map(|register| (CapabilityRegister::General(register), pointer));
    report.object = detective.remembered_object(thread.process(), pointer, was_freed);
    report.tag_loss = tag_loss;
    report.access = Some(access);
    checks.describe_object(&mut report, thread.process(), pointer);
    Some(report)
}

fn is_freed(detective: &Detective, thread: &mut Thread, pointer: Capability) -> bool {
    let (process, hart) = thread.parts();
    let base = Addr(pointer.base());
    hart.mmu_mut().is_retired(pointer)
        || layout::HEAP.contains(&base) && !process.heap().block_at(base).is_some_and(|(_, is_live)| is_live)
        || detective.remembered_object(process, pointer, false).is_some_and(|object| object.freed.is_some())
}
