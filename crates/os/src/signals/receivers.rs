//! The signals that wait, and which thread is to take each.
//!
//! No step here visits every thread: threads are grouped by their masks, of which a program has few.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use capsweep_engine::Condition;

use crate::signals::signal::{Signal, SignalSet};
use crate::signals::state::{SendError, SignalInfo};

/// The most signals of one number that may wait for one target; only real-time ones can get there.
const QUEUE_LIMIT: usize = 1024;

/// A thread, or with `None` the whole process.
pub(crate) type Target = Option<u32>;

/// Which signals a thread wants.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Masks {
    pub(crate) blocked: SignalSet,
    /// What the thread is waiting for in `sigwait`.
    pub(crate) awaited: SignalSet,
}

/// Rings for as long as there is a signal for a thread to take.
#[derive(Default)]
pub(crate) struct Bell {
    ringing: AtomicBool,
    changed: Condition,
}

impl Bell {
    #[inline]
    pub(crate) fn is_ringing(&self) -> bool {
        self.ringing.load(Ordering::Acquire)
    }

    pub(crate) async fn rings(&self) {
        self.changed.wait_until(|| self.is_ringing()).await;
    }

    fn set(&self, rings: bool) {
        if !self.ringing.swap(rings, Ordering::AcqRel) && rings {
            self.changed.notify_all();
        }
    }
}

struct Receiver {
    masks: Masks,
    bell: Arc<Bell>,
}

#[derive(Default)]
pub(crate) struct Receivers {
    threads: BTreeMap<u32, Receiver>,
    /// No group is empty.
    groups: BTreeMap<Masks, BTreeSet<u32>>,
    /// No queue is empty.
    queues: BTreeMap<(Target, Signal), VecDeque<SignalInfo>>,
    /// The threads that have been chosen to take the process's signals, so that the rest sleep on.
    chosen: BTreeSet<u32>,
}

impl Receivers {
    pub(crate) fn add(&mut self, id: u32, blocked: SignalSet) -> Arc<Bell> {
        let bell = Arc::<Bell>::default();
        self.threads.insert(id, Receiver { masks: Masks::default(), bell: bell.clone() });
        self.change_masks(id, |masks| masks.blocked = blocked);
        bell
    }

    pub(crate) fn remove(&mut self, id: u32) {
        self.leave_group(id);
        self.threads.remove(&id);
        while let Some(signal) = self.first_waiting(Some(id), !SignalSet::EMPTY) {
            self.queues.remove(&(Some(id), signal));
        }
        self.ring(None);
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = u32> {
        self.threads.keys().copied()
    }

    pub(crate) fn masks(&self, id: u32) -> Option<Masks> {
        self.threads.get(&id).map(|thread| thread.masks)
    }

    pub(crate) fn change_masks(&mut self, id: u32, change: impl FnOnce(&mut Masks)) {
        self.leave_group(id);
        if let Some(thread) = self.threads.get_mut(&id) {
            change(&mut thread.masks);
            self.groups.entry(thread.masks).or_default().insert(id);
        }
        self.ring(Some(id));
    }

    /// Whether `signal` has to wait even if it is ignored, because `sigwait` may take it.
    pub(crate) fn holds(&self, target: Target, signal: Signal) -> Result<bool, SendError> {
        let Some(id) = target else {
            let mut all = self.groups.keys();
            return Ok(all.clone().any(|masks| masks.awaited.contains(signal))
                || all.all(|masks| masks.blocked.contains(signal)));
        };
        let masks = self.masks(id).ok_or(SendError::NoSuchThread)?;
        Ok((masks.blocked | masks.awaited).contains(signal))
    }

    pub(crate) fn push(&mut self, target: Target, info: SignalInfo) -> Result<(), SendError> {
        let queue = self.queues.entry((target, info.signal)).or_default();
        if queue.len() >= QUEUE_LIMIT {
            return Err(SendError::QueueFull);
        }
        if info.signal.is_real_time() || queue.is_empty() {
            queue.push_back(info);
            self.ring(target);
        }
        Ok(())
    }

    /// Takes the signal of `wanted` that has the lowest number, the thread's own first.
    pub(crate) fn take(&mut self, id: u32, wanted: SignalSet) -> Option<SignalInfo> {
        let key =
            [Some(id), None].into_iter().find_map(|target| Some((target, self.first_waiting(target, wanted)?)))?;
        let mut queue = self.queues.remove(&key)?;
        let info = queue.pop_front();
        if !queue.is_empty() {
            self.queues.insert(key, queue);
        }
        self.ring(Some(id));
        info
    }

    /// Every signal that waits, each queue from its front.
    pub(crate) fn queued(&self) -> impl Iterator<Item = (Target, &SignalInfo)> {
        self.queues.iter().flat_map(|(&(target, _), queue)| queue.iter().map(move |info| (target, info)))
    }

    /// Drops `signal` wherever it waits.
    pub(crate) fn discard(&mut self, signal: Signal) {
        let keys: Vec<_> = self.queues.keys().filter(|(_, waiting)| *waiting == signal).copied().collect();
        for key @ (target, _) in keys {
            self.queues.remove(&key);
            self.ring(target);
        }
    }

    /// The signals that wait for `target` itself, from the lowest number up.
    pub(crate) fn waiting(&self, target: Target) -> impl Iterator<Item = Signal> {
        let keys = self.queues.range((target, Signal::HUP)..).map(|(key, _)| *key);
        keys.take_while(move |(owner, _)| *owner == target).map(|(_, signal)| signal)
    }

    fn first_waiting(&self, target: Target, wanted: SignalSet) -> Option<Signal> {
        self.waiting(target).find(|&signal| wanted.contains(signal))
    }

    fn leave_group(&mut self, id: u32) {
        let Some(masks) = self.masks(id) else { return };
        let group = self.groups.entry(masks).or_default();
        group.remove(&id);
        if group.is_empty() {
            self.groups.remove(&masks);
        }
    }

    /// The oldest thread that waits for `signal`, or else the oldest that does not block it.
    fn taker(&self, signal: Signal) -> Option<u32> {
        let oldest = |suits: &dyn Fn(&Masks) -> bool| {
            self.groups.iter().filter(|(masks, _)| suits(masks)).filter_map(|(_, ids)| ids.first()).min().copied()
        };
        oldest(&|masks| masks.awaited.contains(signal)).or_else(|| oldest(&|masks| !masks.blocked.contains(signal)))
    }

    /// Chooses the takers again, and sets every bell that this or a change to `changed` may bear on.
    fn ring(&mut self, changed: Target) {
        let chosen = self.waiting(None).filter_map(|signal| self.taker(signal)).collect();
        let mut affected = std::mem::replace(&mut self.chosen, chosen);
        affected.extend(self.chosen.iter().copied().chain(changed));
        for id in affected {
            let Some(Receiver { masks, bell }) = self.threads.get(&id) else { continue };
            let has_own = self.first_waiting(Some(id), !masks.blocked | masks.awaited).is_some();
            bell.set(has_own || self.chosen.contains(&id));
        }
    }
}
