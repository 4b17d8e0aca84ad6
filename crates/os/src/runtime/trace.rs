//! Telling the host of each instruction that a thread runs.

use std::ops::Range;
use std::sync::Arc;

use capsweep_emu::{Exit, Outcome, Trap};
use capsweep_mmu::{FaultKind, MemoryFault};

use crate::runtime::thread::Thread;

/// Which instructions to trace, and where to.
#[derive(Clone)]
pub struct Tracer {
    /// Only instructions at these addresses; all if there are none.
    pub addresses: Vec<Range<u64>>,
    /// Only these, counting each thread's instructions from 0.
    pub instructions: Range<u64>,
    /// Is given a line for each.
    pub sink: TraceSink,
}

/// Takes the lines of a trace.
pub type TraceSink = Arc<dyn Fn(&str) + Send + Sync>;

impl Thread {
    /// Runs the hart, for a debugger's watchpoints if there are any.
    #[inline]
    pub(crate) fn run_hart(&mut self, budget: u64) -> Outcome {
        if self.hart().mmu().has_triggers() { self.run_watched(budget) } else { self.run_unwatched(budget) }
    }

    /// Runs the hart, for the recorder if there is one.
    #[inline]
    pub(crate) fn run_unwatched(&mut self, budget: u64) -> Outcome {
        match self.process.recorder.get() {
            Some(recorder) => self.run_recorded(&*recorder, budget),
            None => self.run_unrecorded(budget),
        }
    }

    /// Runs the hart, through the tracer if there is one.
    #[inline]
    pub(crate) fn run_unrecorded(&mut self, budget: u64) -> Outcome {
        if self.process.system.options.tracer.is_some() { self.run_traced(budget) } else { self.hart_mut().run(budget) }
    }

    #[cold]
    fn run_traced(&mut self, budget: u64) -> Outcome {
        let id = self.id;
        let (process, hart) = self.parts();
        let Some(tracer) = &process.system.options.tracer else { return hart.run(budget) };
        let first = hart.retired();
        let end = hart.retired().saturating_add(budget);
        let mut exit = Exit::BudgetSpent;
        while exit == Exit::BudgetSpent && hart.retired() < end {
            let count = hart.retired();
            let pc = hart.pc();
            let wanted = &tracer.instructions;
            exit = if !wanted.contains(&count) {
                hart.run(if count < wanted.start { wanted.start.min(end) } else { end } - count).exit
            } else if !tracer.addresses.is_empty() && !tracer.addresses.iter().any(|range| range.contains(&pc)) {
                hart.run_reference(1).exit
            } else {
                let (outcome, traced) = hart.run_traced();
                // Demand paging and watchpoints are not the program's doing, and the instruction is tried again.
                let is_paging = |fault: MemoryFault| {
                    matches!(fault.kind, FaultKind::Page | FaultKind::FirstCapability | FaultKind::Trigger)
                        && !process.space().regions(fault.addr.page().range()).is_empty()
                };
                let is_retried = matches!(outcome.exit, Exit::Trap(Trap::Memory(fault)) if is_paging(fault));
                if let Some(traced) = traced.filter(|_| !is_retried) {
                    let place = process.link_map().module_at(pc).and_then(|(module, address)| {
                        let symbol = module.image().symbols().covering(address)?;
                        Some(format!("{}+{:#x}", symbol.name, address - symbol.address))
                    });
                    (tracer.sink)(&format!("{id} {count:>9} {pc:>8x} {:<24} {traced}", place.unwrap_or_default()));
                }
                outcome.exit
            };
        }
        Outcome { retired: hart.retired() - first, exit }
    }
}
