//! Narrating a run. The narrator never waits, so the schedule is the same with and without it.

use std::fmt::Display;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use capsweep_alloc_shim::{Allocation, Batch, Freed, PoolWitness};
use capsweep_cap::Capability;
use capsweep_mmu::{Attempt, Denial, Guard, HartId, Port, Witness};
use capsweep_os::{Monitor, Process};
use capsweep_revoke::{Block, Disposal, Epoch, async_trait};
use parking_lot::Mutex;

use crate::scenario::Marks;

/// A long timeline keeps this many lines of its start, and of its end.
const FIRST_LINES: usize = 50;
const LAST_LINES: usize = 250;
const MOST_BLOCKS_NAMED: usize = 12;

/// The lines told so far. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Timeline(Arc<Mutex<Vec<String>>>);

impl Timeline {
    pub(super) fn monitor(&self, marks: Marks) -> Arc<dyn Monitor> {
        Arc::new(Narrator { timeline: self.clone(), marks: Arc::new(marks), process: OnceLock::new() })
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines = self.0.lock().clone();
        let middle = FIRST_LINES..lines.len().saturating_sub(LAST_LINES);
        if middle.len() > 1 {
            let note = format!("({} lines are left out)", middle.len());
            lines.splice(middle, [note]);
        }
        lines
    }
}

struct Narrator {
    timeline: Timeline,
    marks: Arc<Marks>,
    process: OnceLock<Weak<Process>>,
}

impl Narrator {
    fn tell(&self, who: impl Display, what: impl Display) {
        // The revoker carries on for a moment after a violation.
        if let Some(process) = self.process.get().and_then(Weak::upgrade).filter(|it| !it.system().is_halting()) {
            let who = format!("{}/{who}", process.id());
            self.timeline.0.lock().push(format!("{who:<14}{what}"));
        }
    }

    fn tell_of_hart(&self, hart: HartId, what: impl Display) {
        self.tell(format_args!("hart {}", hart.0), what);
    }
}

impl Guard for Narrator {
    fn permits(&self, attempt: &Attempt, _memory: &mut Port) -> bool {
        if let Some(step) = self.marks.step_at(attempt.addr) {
            self.tell_of_hart(attempt.hart, step);
        }
        true
    }
}

impl Witness for Narrator {
    fn denied(&self, capability: Capability, how: Denial) {
        let what = match how {
            Denial::Scanned => "revokes in a register or hoard",
            Denial::Stripped(_) => "strips from its page",
            Denial::Filtered => "filters out",
            Denial::Refused => "refuses an access through",
            _ => "revokes in memory",
        };
        self.tell("revoker", format_args!("{what} {capability}"));
    }
}

impl PoolWitness for Narrator {
    fn handed_out(&self, pointer: Capability, _block: Block) {
        self.tell("pool", format_args!("  hands out {pointer}"));
    }

    fn taken_back(&self, pointer: Capability, disposal: Disposal) {
        self.tell("pool", format_args!("  takes back {:#x} {}", pointer.base(), fate(disposal)));
    }
}

fn fate(disposal: Disposal) -> &'static str {
    match disposal {
        Disposal::Reuse | Disposal::ReuseWhole => "for reuse",
        Disposal::Retire => "for good",
        _ => "into quarantine",
    }
}

#[async_trait]
impl Monitor for Narrator {
    fn fork(self: Arc<Self>) -> Arc<dyn Monitor> {
        Arc::new(Self { timeline: self.timeline.clone(), marks: self.marks.clone(), process: OnceLock::new() })
    }

    fn attach(self: Arc<Self>, process: &Arc<Process>) {
        self.process.get_or_init(|| Arc::downgrade(process));
        process.heap().pools().add_witness(self.clone());
        process.space().add_guard(self.clone());
        process.space().add_witness(self);
    }

    fn allocated(&self, _process: &Process, by: HartId, allocation: &Allocation) {
        self.tell_of_hart(by, format_args!("  gets {}", allocation.capability));
    }

    fn freed(&self, _process: &Process, by: HartId, _pointer: Capability, freed: &Freed) {
        self.tell_of_hart(by, format_args!("  frees {} {}", freed.block.start, fate(freed.disposal)));
    }

    async fn epoch_begins(&self, _process: &Arc<Process>, epoch: Epoch, _unmapped: &[Range<u64>]) {
        self.tell("revoker", format_args!("begins epoch {}", epoch.pass()));
    }

    async fn epoch_opened(&self, _process: &Arc<Process>, epoch: Epoch) {
        self.tell("revoker", format_args!("has opened epoch {}", epoch.pass()));
    }

    async fn epoch_closed(&self, _process: &Arc<Process>, epoch: Epoch, released: &[Batch]) {
        let blocks: Vec<_> = released.iter().flat_map(Batch::blocks).map(|block| block.start).collect();
        let what = match blocks.len() {
            ..=MOST_BLOCKS_NAMED => format!("{blocks:?}"),
            count => format!("{count} blocks"),
        };
        self.tell("revoker", format_args!("has closed epoch {}, to release {what}", epoch.pass()));
    }
}
