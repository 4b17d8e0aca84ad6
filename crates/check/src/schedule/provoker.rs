//! Starting epochs that no trigger has asked for.

use std::sync::Arc;

use capsweep_alloc_shim::{Allocation, Freed};
use capsweep_cap::Capability;
use capsweep_engine::Random;
use capsweep_mmu::HartId;
use capsweep_os::{Monitor, Process};
use parking_lot::Mutex;

/// The odds at the first heap call are one in this many. They then fall, so that long runs do not get many more epochs.
const FIRST_ODDS: u64 = 8;
const EAGERNESS: [u64; 4] = [0, 1, 1, 4];

/// Has the background task run an epoch from inside some calls of `malloc` and `free`. Which calls depends only on the
/// seed and on their count, and so not on yield points.
pub(super) struct Provoker {
    eagerness: u64,
    dice: Mutex<Dice>,
}

struct Dice {
    random: Random,
    calls: u64,
}

impl Provoker {
    pub(super) fn new(mut random: Random) -> Self {
        Self { eagerness: random.pick(&EAGERNESS), dice: Mutex::new(Dice { random, calls: 0 }) }
    }

    fn provoke(&self, process: &Process) {
        let dice = &mut *self.dice.lock();
        let is_due = dice.random.below(FIRST_ODDS + dice.calls) < self.eagerness;
        dice.calls += 1;
        let revoker = process.revoker();
        if is_due
            && revoker.profile().runs_epochs
            && let Some(world) = process.system().process(process.id())
        {
            revoker.request(revoker.epoch().cleared_at(), world);
        }
    }
}

impl Monitor for Provoker {
    fn fork(self: Arc<Self>) -> Arc<dyn Monitor> {
        self
    }

    fn allocated(&self, process: &Process, _by: HartId, _allocation: &Allocation) {
        self.provoke(process);
    }

    fn freed(&self, process: &Process, _by: HartId, _pointer: Capability, _freed: &Freed) {
        self.provoke(process);
    }
}
