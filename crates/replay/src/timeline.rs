//! The log with its checkpoints, and moving the replica along it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use capsweep_mmu::{AddressSpace, Memory};
use capsweep_os::Watchpoints;

use crate::Limit;
use crate::log::{Log, Stretch};
use crate::replica::{Checkpoint, Hardware, Lookout, Replica};

/// The instructions between checkpoints near the replica. Further away they are thinned out.
const INTERVAL: u64 = 1 << 22;
/// A move leaves a checkpoint about this far before its goal, because more steps back often follow.
const RUN_UP: u64 = 1 << 16;
pub(crate) const MOST_LOG_BYTES: usize = 1 << 30;
/// What checkpoints may take, beside the first and the nearest.
const MOST_CHECKPOINT_BYTES: u64 = 1 << 30;

pub(crate) struct Timeline {
    pub log: Log,
    pub replica: Replica,
    /// Why the log starts later than the recording did.
    pub cut: Option<Limit>,
    /// By position. The first is at the start of the log.
    checkpoints: BTreeMap<u64, Checkpoint>,
    hardware: Hardware,
    /// The machine's memory.
    original: Arc<Memory>,
}

impl Timeline {
    pub fn new(original: Arc<Memory>, hardware: Hardware) -> Result<Self, Limit> {
        // The replica, the first checkpoint and the nearest may each have a whole copy.
        let room = original.limit() * 3 + MOST_CHECKPOINT_BYTES;
        let memory = Memory::new(original.target(), room, None).map_err(|_| Limit::Memory)?;
        let empty = Checkpoint { position: 0, space: AddressSpace::new(memory)?, contexts: BTreeMap::new() };
        let replica = Replica::at(&empty, hardware)?;
        Ok(Self { log: Log::default(), replica, cut: None, checkpoints: [(0, empty)].into(), hardware, original })
    }

    /// An empty one, in the place of this one that has failed.
    pub fn afresh(&self, cause: Limit) -> Result<Self, Limit> {
        Ok(Self { cut: Some(cause), ..Self::new(self.original.clone(), self.hardware)? })
    }

    /// Adds a stretch. The replica is kept less than an interval behind.
    pub fn push(&mut self, stretch: Stretch) -> Result<(), Limit> {
        self.log.push(stretch);
        let is_full = self.log.bytes() > MOST_LOG_BYTES;
        if is_full || self.log.end() - self.replica.position() >= INTERVAL / 2 {
            self.seek(self.log.end())?;
        }
        if is_full { self.drop_oldest() } else { Ok(()) }
    }

    fn drop_oldest(&mut self) -> Result<(), Limit> {
        self.checkpoints.insert(self.replica.position(), self.replica.checkpoint()?);
        while self.log.bytes() > MOST_LOG_BYTES / 4 * 3 {
            self.checkpoints.pop_first();
            self.log.forget_before(self.checkpoint_at_or_before(self.log.start()));
        }
        self.cut = Some(Limit::LogFull);
        Ok(())
    }

    /// The position of the latest checkpoint that is not after `position`, or else of the first.
    pub fn checkpoint_at_or_before(&self, position: u64) -> u64 {
        let earlier = self.checkpoints.range(..=position).next_back();
        earlier.or(self.checkpoints.first_key_value()).map_or(0, |(&position, _)| position)
    }

    /// Moves the replica to `goal`.
    pub fn seek(&mut self, goal: u64) -> Result<(), Limit> {
        let nearest = self.checkpoint_at_or_before(goal);
        if !(nearest..=goal).contains(&self.replica.position()) {
            self.replica = Replica::at(&self.checkpoints[&nearest], self.hardware)?;
        }
        let nothing = &mut Lookout {
            breakpoints: &BTreeSet::new(),
            watchpoints: Watchpoints::default(),
            stops_at: &mut |_| false,
            has_stopped: false,
        };
        self.advance(goal, nothing, &|| false)
    }

    /// Runs the replica on to `goal`, unless `lookout` stops or it `is_interrupted`. Short of the end of the log, it is
    /// left inside a stretch.
    pub fn advance(
        &mut self,
        goal: u64,
        lookout: &mut Lookout<'_>,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Result<(), Limit> {
        self.replica.arm(lookout, true);
        let mut previous_thread = None;
        loop {
            let position = self.replica.position();
            if self.replica.running().is_none() {
                self.leave_checkpoint_if_due(goal)?;
            }
            let Some(stretch) = self.log.from(position).next() else { break };
            let has_changed = self.replica.running().is_none() && self.replica.enter(stretch)?;
            if let Some(thread) = previous_thread.filter(|_| has_changed) {
                lookout.look_for_changes(self.replica.space(), position - 1, thread);
            }
            if position >= goal || lookout.has_stopped || is_interrupted() {
                break;
            }
            self.replica.run(stretch, goal, lookout)?;
            previous_thread = Some(stretch.thread);
        }
        self.replica.arm(lookout, false);
        Ok(())
    }

    fn leave_checkpoint_if_due(&mut self, goal: u64) -> Result<(), Limit> {
        let position = self.replica.position();
        let is_run_up = goal < self.log.end() && goal - position <= RUN_UP;
        let spacing = if is_run_up { 2 * RUN_UP } else { INTERVAL };
        if position - self.checkpoint_at_or_before(position) >= spacing {
            self.checkpoints.insert(position, self.replica.checkpoint()?);
            self.thin_out(position);
        }
        Ok(())
    }

    /// Leaves gaps that grow with their distance from `here`, so that the cost of a move is in proportion to its length.
    fn thin_out(&mut self, here: u64) {
        let mut kept: Vec<_> = self.checkpoints.keys().copied().collect();
        let mut index = 1;
        while let Some(&[before, middle, after]) = kept.get(index - 1..index + 2) {
            let distance = before.saturating_sub(here).max(here.saturating_sub(after));
            if after - before <= distance {
                self.checkpoints.remove(&middle);
                kept.remove(index);
            } else {
                index += 1;
            }
        }
        kept.remove(0);
        kept.retain(|&position| position != here);
        kept.sort_by_key(|position| position.abs_diff(here));
        let most_bytes = 3 * self.original.resident_bytes() + MOST_CHECKPOINT_BYTES;
        while self.replica.space().memory().resident_bytes() > most_bytes
            && let Some(furthest) = kept.pop()
        {
            self.checkpoints.remove(&furthest);
        }
    }
}
