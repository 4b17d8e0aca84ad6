//! Noting the states that a scenario takes a revoker through.
//!
//! A state is what can be seen from outside any strategy: what it is asked, what it does, and at which point of an
//! epoch. Numbers count by their order of magnitude. Like the narrator, a surveyor never waits.

use std::hash::{BuildHasher, Hash};
use std::mem::discriminant;
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use capsweep_alloc_shim::{Allocation, Batch, Freed, PoolWitness};
use capsweep_cap::Capability;
use capsweep_emu::Trap;
use capsweep_mmu::{Addr, Attempt, Denial, FaultKind, Guard, HartId, Hooks, Port, Witness};
use capsweep_os::{Monitor, Process};
use capsweep_revoke::{Block, Disposal, Epoch, Tally, async_trait, layout};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Reach;
use crate::scenario::{Marks, Step};

/// A hash of what was seen.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct State(u64);

/// What has been seen in all the processes of a scenario.
#[derive(Default)]
pub(super) struct Survey {
    pub states: FxHashSet<State>,
    pub reach: Reach,
    /// The sweepers' counts when the last epoch closed.
    tally: Tally,
}

impl Survey {
    pub fn monitor(this: &Arc<Mutex<Self>>, marks: Marks) -> Arc<dyn Monitor> {
        let phase = AtomicU8::new(Phase::Idle as u8);
        Arc::new(Surveyor { survey: this.clone(), marks: Arc::new(marks), phase, process: OnceLock::new() })
    }
}

enum Phase {
    Idle,
    Opening,
    Open,
}

struct Surveyor {
    survey: Arc<Mutex<Survey>>,
    marks: Arc<Marks>,
    phase: AtomicU8,
    process: OnceLock<Weak<Process>>,
}

impl Surveyor {
    fn note(&self, subject: &str, facts: impl Hash) {
        let state = State(FxBuildHasher.hash_one((subject, self.phase.load(Relaxed), facts)));
        self.survey.lock().states.insert(state);
    }

    fn count(&self, change: impl FnOnce(&mut Reach)) {
        change(&mut self.survey.lock().reach);
    }

    fn label(&self, capability: Capability) -> u64 {
        let process = self.process.get().and_then(Weak::upgrade);
        process.map_or(0, |process| process.revoker().profile().format().label(capability).into())
    }
}

/// The number of digits in base four.
fn magnitude(number: u64) -> u32 {
    (u64::BITS - number.leading_zeros()).div_ceil(2)
}

impl Guard for Surveyor {
    fn hooks(&self) -> Hooks {
        Hooks::ACCESSES
    }

    fn permits(&self, attempt: &Attempt, _memory: &mut Port) -> bool {
        let Some(step) = self.marks.step_at(attempt.addr) else { return true };
        let place = step.place().map(|place| discriminant(&place));
        self.note("step", (discriminant(step), place, attempt.hart.0 == 0));
        self.count(|reach| {
            reach.racing_steps += u64::from(self.phase.load(Relaxed) != Phase::Idle as u8);
            reach.hoarding_steps += u64::from(matches!(step, Step::Keep(..)));
            reach.most_threads = reach.most_threads.max(attempt.hart.0 + 1);
        });
        true
    }
}

impl Witness for Surveyor {
    fn denied(&self, capability: Capability, how: Denial) {
        let is_in_heap = layout::HEAP.contains(&Addr(capability.base()));
        let is_moved = capability.address() != capability.base();
        let shape = (is_in_heap, is_moved, capability.is_sealed(), self.label(capability) != 0);
        self.note("denial", (discriminant(&how), shape, magnitude(capability.length() as u64)));
        self.count(|reach| {
            reach.refusals += u64::from(matches!(how, Denial::Filtered | Denial::Refused));
            reach.revoked_in_roots += u64::from(how == Denial::Scanned);
            reach.revoked_outside_heap += u64::from(matches!(how, Denial::Scanned | Denial::Swept(_)) && !is_in_heap);
        });
    }
}

impl PoolWitness for Surveyor {
    fn handed_out(&self, pointer: Capability, block: Block) {
        self.note("hand-out", (magnitude(block.size), magnitude(self.label(pointer))));
    }

    fn taken_back(&self, _pointer: Capability, disposal: Disposal) {
        self.note("take-back", discriminant(&disposal));
        self.count(|reach| reach.pool_blocks += 1);
    }
}

#[async_trait]
impl Monitor for Surveyor {
    fn fork(self: Arc<Self>) -> Arc<dyn Monitor> {
        let phase = self.phase.load(Relaxed).into();
        Arc::new(Self { survey: self.survey.clone(), marks: self.marks.clone(), phase, process: OnceLock::new() })
    }

    fn attach(self: Arc<Self>, process: &Arc<Process>) {
        self.process.get_or_init(|| Arc::downgrade(process));
        process.heap().pools().add_witness(self.clone());
        process.space().add_guard(self.clone());
        process.space().add_witness(self);
    }

    fn allocated(&self, _process: &Process, _by: HartId, allocation: &Allocation) {
        self.note("allocation", (magnitude(self.label(allocation.capability)), allocation.wanted_epoch.is_some()));
    }

    fn freed(&self, _process: &Process, _by: HartId, _pointer: Capability, freed: &Freed) {
        let distance = freed.block.start - layout::HEAP.start;
        self.note("free", (discriminant(&freed.disposal), magnitude(freed.block.size)));
        self.note("distance", magnitude(distance));
        self.count(|reach| {
            reach.largest_block = reach.largest_block.max(freed.block.size);
            reach.farthest_block = reach.farthest_block.max(distance);
        });
    }

    fn trapped(&self, _process: &Process, _pc: u64, trap: Trap) {
        let kind = if let Trap::Memory(fault) = trap { Some(fault.kind) } else { None };
        self.note("trap", (discriminant(&trap), kind.as_ref().map(discriminant)));
        self.count(|reach| reach.faults += u64::from(kind != Some(FaultKind::LoadBarrier)));
    }

    async fn epoch_begins(&self, _process: &Arc<Process>, _epoch: Epoch, unmapped: &[Range<u64>]) {
        self.phase.store(Phase::Opening as u8, Relaxed);
        self.note("unmapped", magnitude(unmapped.len() as u64));
    }

    async fn epoch_opened(&self, _process: &Arc<Process>, _epoch: Epoch) {
        self.phase.store(Phase::Open as u8, Relaxed);
    }

    async fn epoch_closed(&self, process: &Arc<Process>, epoch: Epoch, released: &[Batch]) {
        let now = process.revoker().statistics().lock().tally;
        let before = std::mem::replace(&mut self.survey.lock().tally, now);
        let since = |count: fn(Tally) -> u64| magnitude(count(now) - count(before));
        let revoked = since(|tally| tally.capabilities_revoked);
        let blocks = released.iter().flat_map(Batch::blocks).count() as u64;
        self.note("sweep", (revoked, since(|tally| tally.pages_swept), since(|tally| tally.capabilities_tested)));
        self.note("races", (revoked, since(|tally| tally.load_faults), since(|tally| tally.pages_reswept)));
        self.note("release", (revoked, magnitude(blocks), magnitude(epoch.pass())));
        for (name, count) in process.revoker().strategy().counters() {
            self.note(name, magnitude(count));
        }
        self.count(|reach| {
            reach.most_epochs = reach.most_epochs.max(epoch.pass());
            reach.most_released = reach.most_released.max(blocks);
        });
        self.phase.store(Phase::Idle as u8, Relaxed);
    }
}
