//! Queues of threads that sleep on a word of guest memory, behind `futex` and `_umtx_op`.

use std::collections::BTreeMap;
use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_engine::Condition;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::hoard::Hoarded;
use crate::mappings::SharedPlace;

/// Names a word in a way that holds across processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// A word of one process's own memory. The pointer's colour or version tells one owner of it from the next.
    Private { process: u32, address: u64, label: u32 },
    /// A word of a shared mapping, wherever each process has it.
    Shared(SharedPlace),
    /// No word, but a thread that sleeps until it is woken by name.
    Thread(u32),
}

/// Matches every sleeper, whatever class it gave.
pub const ANY_CLASS: u32 = u32::MAX;

/// The queues of a process and of all that it forks.
#[derive(Default)]
pub(crate) struct Futexes(pub Mutex<Queues>);

/// While this is held nobody is put to sleep or woken, so testing a word and sleeping on it are one step.
#[derive(Default)]
pub struct Queues {
    /// Each queue is in the order of its tickets.
    sleepers: FxHashMap<Key, BTreeMap<u64, Arc<Sleeper>>>,
    tickets_issued: u64,
    /// The threads that were woken by name while they were awake.
    pub early_wakes: FxHashSet<u32>,
}

/// A thread's place in a queue.
pub struct Sleeper {
    /// Its queue and its ticket, until it is woken or leaves.
    place: Mutex<Option<(Key, u64)>>,
    /// A set of bits; only a waker that has one of them wakes this thread.
    class: u32,
    /// The pointer through which the thread tested the word.
    pointer: Option<Hoarded>,
    changed: Condition,
}

impl Queues {
    /// Joins the back of a queue. Call [`leave`](Self::leave) however the sleep ends.
    pub fn join(&mut self, key: Key, class: u32, pointer: Option<Hoarded>) -> Arc<Sleeper> {
        let sleeper = Arc::new(Sleeper { place: Mutex::default(), class, pointer, changed: Condition::new() });
        self.append(key, &sleeper);
        sleeper
    }

    /// Gives up a place, and says whether its thread had been woken. A wake-up that races a timeout is thus not lost.
    pub fn leave(&mut self, sleeper: &Sleeper) -> bool {
        let Some(place) = sleeper.place.lock().take() else { return true };
        self.vacate(place);
        false
    }

    /// Wakes up to `limit` threads, and returns how many.
    pub fn wake(&mut self, key: Key, class: u32, limit: usize) -> usize {
        let woken: Vec<_> = self.queue(key).filter(|sleeper| sleeper.answers_to(class)).take(limit).cloned().collect();
        for sleeper in &woken {
            self.leave(sleeper);
            sleeper.changed.notify_all();
        }
        woken.len()
    }

    /// Moves up to `limit` threads to another queue, and returns how many.
    pub fn requeue(&mut self, from: Key, to: Key, limit: usize) -> usize {
        let moved: Vec<_> = self.queue(from).take(limit).cloned().collect();
        moved.iter().for_each(|sleeper| self.append(to, sleeper));
        moved.len()
    }

    /// Whether [`wake`](Self::wake) could wake more than `count` threads.
    pub fn has_more_than(&self, count: usize, key: Key, class: u32) -> bool {
        self.queue(key).filter(|sleeper| sleeper.answers_to(class)).nth(count).is_some()
    }

    fn queue(&self, key: Key) -> impl Iterator<Item = &Arc<Sleeper>> {
        self.sleepers.get(&key).into_iter().flat_map(BTreeMap::values)
    }

    /// Puts `sleeper` at the back of a queue, and takes it out of any other.
    fn append(&mut self, key: Key, sleeper: &Arc<Sleeper>) {
        self.tickets_issued += 1;
        self.sleepers.entry(key).or_default().insert(self.tickets_issued, sleeper.clone());
        if let Some(old) = sleeper.place.lock().replace((key, self.tickets_issued)) {
            self.vacate(old);
        }
    }

    fn vacate(&mut self, (key, ticket): (Key, u64)) {
        let Some(queue) = self.sleepers.get_mut(&key) else { return };
        queue.remove(&ticket);
        if queue.is_empty() {
            self.sleepers.remove(&key);
        }
    }
}

impl Sleeper {
    pub(crate) async fn woken(&self) {
        self.changed.wait_until(|| self.place.lock().is_none()).await;
    }

    /// A thread whose word was freed and revoked must not take wake-ups that are meant for the address's next owner.
    fn answers_to(&self, class: u32) -> bool {
        self.class & class != 0 && self.pointer.as_ref().is_none_or(|pointer| pointer.get().is_tagged())
    }
}

/// A word that threads may sleep on. It holds a capability, so it must not be used after the thread has blocked.
#[derive(Clone, Copy)]
pub struct Word {
    pub pointer: Capability,
    pub key: Key,
}
