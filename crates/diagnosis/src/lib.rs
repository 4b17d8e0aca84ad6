//! Explains why a guest was killed, from its registers and the history of its heap.

mod access;
mod backtrace;
mod checks;
mod classify;
mod history;

use capsweep_cap::Capability;
use capsweep_emu::isa::Reg;
use capsweep_emu::{Hart, Trap};
use capsweep_os::{
    BlockSource, Bug, BugChecks, Diagnosis, FaultReport, HeapObject, MemoryAccess, Process, Signal, Thread,
};
use parking_lot::Mutex;

use crate::backtrace::walk;
use crate::checks::Checks;
use crate::history::History;

/// The diagnosis of one image.
pub struct Detective {
    history: Mutex<History>,
    /// How many frames of each allocation and `free` are kept. 0 keeps no history.
    depth: usize,
    /// Present if the machine looks for bugs.
    checks: Option<Checks>,
}

impl Detective {
    /// One that keeps `depth` frames of each allocation and `free`, and has [`BugChecks`] if it `finds_bugs`.
    pub fn new(depth: usize, finds_bugs: bool) -> Self {
        Self { history: Mutex::default(), depth, checks: finds_bugs.then(Checks::default) }
    }

    /// Gives `record` the call site of the heap function that the hart is in, as deep as the history is to be.
    #[inline]
    fn with_site(&self, process: &Process, hart: &Hart, record: impl FnOnce(&[u64])) {
        match self.depth {
            0 => {}
            // The stub is a leaf, so this is the address of its caller's call.
            1 => record(&[hart.int(Reg::RA).wrapping_sub(1)]),
            depth => {
                let images = process.link_map();
                let mut frames = Vec::with_capacity(depth);
                frames.extend(walk(&images, hart, hart.pc().wrapping_sub(1)).skip(1).take(depth));
                record(&frames);
            }
        }
    }
}

impl Diagnosis for Detective {
    fn fork(&self) -> Box<dyn Diagnosis> {
        Box::new(Self {
            history: Mutex::new(self.history.lock().clone()),
            depth: self.depth,
            checks: self.checks.clone(),
        })
    }

    fn checks(&self) -> Option<&dyn BugChecks> {
        self.checks.as_ref().map(|checks| checks as _)
    }

    fn allocated(&self, process: &Process, hart: &Hart, pointer: Capability, source: BlockSource) {
        self.with_site(process, hart, |site| {
            self.history.lock().record_allocation(pointer, hart.format(), site);
            self.checks.iter().for_each(|checks| checks.allocated(process.id(), pointer, source, site));
        });
    }

    fn freed(&self, process: &Process, hart: &Hart, pointer: Capability, epochs_begun: u64) {
        self.with_site(process, hart, |site| {
            let record = |pointer| self.history.lock().record_free(pointer, hart.format(), site, epochs_begun);
            if let Some(checks) = &self.checks {
                checks.freed(pointer).into_iter().for_each(record);
            }
            record(pointer);
        });
    }

    fn explain_trap(&self, thread: &mut Thread, signal: Signal, trap: Trap) -> FaultReport {
        classify::of_trap(self, thread, signal, trap)
    }

    fn explain_call(&self, thread: &Thread, signal: Signal, bug: Bug) -> FaultReport {
        classify::report(thread, signal, bug, thread.hart().pc().wrapping_sub(1))
    }

    fn explain_buffer(&self, thread: &mut Thread, pointer: Capability, access: MemoryAccess) -> Option<FaultReport> {
        checks::explain_buffer(self, self.checks.as_ref()?, thread, pointer, access)
    }

    fn heap_object(&self, process: &Process, pointer: Capability, was_freed: bool) -> Option<HeapObject> {
        self.remembered_object(process, pointer, was_freed)
    }
}
