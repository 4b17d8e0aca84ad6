//! Works out from a trap what the program did wrong.

use capsweep_cap::Capability;
use capsweep_emu::{Cause, Reg, Trap};
use capsweep_link::LOW_MEMORY;
use capsweep_mmu::{Addr, FaultKind, PAGE_SIZE};
use capsweep_os::{Bug, FaultReport, Frame, HeapObject, Process, STACK, Signal, Thread};
use capsweep_revoke::{bitmap, layout};

use crate::Detective;
use crate::access::faulting_access;
use crate::backtrace::walk;
use crate::history::Life;

const MOST_FRAMES: usize = 64;

pub(crate) fn of_trap(detective: &Detective, thread: &mut Thread, signal: Signal, trap: Trap) -> FaultReport {
    let pcc = thread.hart().pcc();
    let instruction = thread.hart_mut().instruction().ok();
    let capability = match trap {
        Trap::Capability(fault) => Some((fault.register, fault.capability)),
        _ if !thread.pointers().has_capabilities() => None,
        _ => instruction.and_then(|instruction| thread.hart().authority(instruction)),
    };
    let pointer = capability.map_or(Capability::NULL, |(_, pointer)| pointer);
    let checks = detective.checks.as_ref();
    let tag_loss = checks.zip(capability).and_then(|(checks, (place, _))| checks.loss_in(thread, place, pointer));
    let (bug, tag_loss) = match classify(detective, thread, trap, pointer) {
        // A note is certain, where the history only suggests.
        Bug::InvalidPointer | Bug::UseAfterFree | Bug::UseAfterUnmap if tag_loss.is_some() => {
            (Bug::InvalidPointer, tag_loss)
        }
        other => (other, None),
    };
    let object = detective.remembered_object(thread.process(), pointer, bug == Bug::UseAfterFree);
    let mut report = report(thread, signal, bug, pcc.address());
    report.trap = Some(trap);
    report.instruction =
        instruction.map(|instruction| instruction.display(pcc.address(), pcc.target(), pcc.mode()).to_string());
    report.capability = capability;
    report.access = instruction.and_then(|instruction| faulting_access(thread.hart(), instruction, trap));
    report.object = object;
    report.tag_loss = tag_loss;
    checks.inspect(|checks| checks.describe_object(&mut report, thread.process(), pointer));
    report
}

pub(crate) fn report(thread: &Thread, signal: Signal, bug: Bug, pc: u64) -> FaultReport {
    let images = thread.process().link_map();
    let backtrace = Frame::up_to_main(&images, walk(&images, thread.hart(), pc).take(MOST_FRAMES));
    FaultReport::new(bug, signal, thread.process().id(), thread.id(), backtrace)
}

fn classify(detective: &Detective, thread: &mut Thread, trap: Trap, pointer: Capability) -> Bug {
    let stack = thread.hart().reg(Reg::SP);
    match trap {
        Trap::Capability(fault) => match fault.cause {
            Cause::Length | Cause::Tag if stack.metadata() != 0 && stack.address() < stack.base() => Bug::StackOverflow,
            Cause::Length if pointer.bounds() == stack.bounds() && fault.address < stack.base() => Bug::StackOverflow,
            Cause::Length => Bug::OutOfBounds,
            Cause::StoreCapability if is_shared(thread, fault.address) => Bug::SharedPointer,
            Cause::Tag => why_untagged(detective, thread, pointer),
            _ => Bug::Other,
        },
        Trap::Memory(fault) => match fault.kind {
            FaultKind::CapabilityStore if is_shared(thread, fault.addr.0) => Bug::SharedPointer,
            FaultKind::Refused if detective.checks.iter().any(|checks| checks.has_ended(fault.addr.0)) => {
                Bug::UseAfterReturn
            }
            FaultKind::Refused if is_unwritten(thread, fault.addr) => Bug::UninitialisedRead,
            FaultKind::Refused => Bug::UseAfterFree,
            FaultKind::Unmapped if fault.addr.0 < PAGE_SIZE => Bug::NullPointer,
            FaultKind::Unmapped
                if (stack.address()..STACK.start).contains(&fault.addr.0) && stack.address() > LOW_MEMORY.end =>
            {
                Bug::StackOverflow
            }
            FaultKind::Unmapped if thread.process().mappings().is_quarantined(fault.addr.0) => Bug::UseAfterUnmap,
            FaultKind::Unmapped if layout::HEAP.contains(&fault.addr) => Bug::UseAfterFree,
            _ => Bug::Other,
        },
        _ => Bug::Other,
    }
}

fn is_shared(thread: &Thread, address: u64) -> bool {
    thread.process().mappings().shared_place(address).is_some()
}

fn is_unwritten(thread: &mut Thread, addr: Addr) -> bool {
    let (process, hart) = thread.parts();
    process.revoker().strategy().heap().is_unwritten(addr, hart.mmu_mut().port())
}

/// Revocation clears only the tag, so the bounds still say what the pointer was for.
pub(crate) fn why_untagged(detective: &Detective, thread: &mut Thread, pointer: Capability) -> Bug {
    let (process, hart) = thread.parts();
    let base = pointer.base();
    if pointer.metadata() == 0 {
        return if pointer.address() < PAGE_SIZE { Bug::NullPointer } else { Bug::InvalidPointer };
    }
    if let Some(name) = process.link_map().missing_import_at(base) {
        return Bug::MissingImport(name.into());
    }
    let has_swept = process.revoker().epoch().pass() > 0;
    let is_forgotten = has_swept && layout::HEAP.contains(&Addr(base)) && !detective.history.lock().is_complete();
    if is_forgotten
        || detective.revoked_life(process, pointer).is_some()
        || bitmap::is_painted(base, hart.mmu_mut().port())
    {
        return Bug::UseAfterFree;
    }
    if process.mappings().was_stripped_by_fork(pointer) {
        return Bug::SharedPointer;
    }
    let is_unmapped = LOW_MEMORY.contains(&base) && !process.mappings().is_reserved(&(base..base + 1));
    if has_swept && is_unmapped && !pointer.perms().is_empty() { Bug::UseAfterUnmap } else { Bug::InvalidPointer }
}

impl Detective {
    /// The latest object whose `free` can be why `pointer` has no tag. Without a load filter, that takes an epoch.
    fn revoked_life(&self, process: &Process, pointer: Capability) -> Option<Life> {
        let profile = process.revoker().profile();
        let epoch = if process.revoker().load_filter().is_some() { u64::MAX } else { process.revoker().epoch().pass() };
        self.history.lock().find(pointer, profile.format(), Some(epoch))
    }

    /// What is remembered of the latest heap object that `pointer` could be to, or of the latest that `was_freed`.
    pub(crate) fn remembered_object(
        &self,
        process: &Process,
        pointer: Capability,
        was_freed: bool,
    ) -> Option<HeapObject> {
        let latest =
            || self.history.lock().find(pointer, process.revoker().profile().format(), was_freed.then_some(u64::MAX));
        let life = (was_freed && !pointer.is_tagged())
            .then(|| self.revoked_life(process, pointer))
            .flatten()
            .or_else(latest)?;
        let frames = |site: &[u64]| Frame::up_to_main(&process.link_map(), site.iter().copied());
        let next_epoch = life.freed.as_ref().map(|(_, begun)| begun + 1);
        let mut object = HeapObject::new(life.base, life.size, frames(&life.allocated));
        object.freed = life.freed.as_ref().map(|(site, _)| frames(site));
        object.revoked_by =
            next_epoch.filter(|&epoch| !pointer.is_tagged() && epoch <= process.revoker().epoch().pass());
        object.namesakes = life.namesakes;
        Some(object)
    }
}
