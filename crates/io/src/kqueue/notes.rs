//! The entries of a queue, and which of them are worth looking at.
//!
//! A call looks only at *suspects*: the entries that may have fired. One that turns out not to have is put to sleep,
//! until its descriptor changes, its time comes or it is posted. So idle entries cost nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use parking_lot::Mutex;

use super::{Filter, Source, Trigger};
use crate::watch::Bell;
use crate::{Errno, Ready, Watch};

const NEVER: u64 = u64::MAX;

type Key = (u64, Filter);

pub struct Note<U> {
    source: Source,
    pub trigger: Trigger,
    pub enabled: bool,
    pub posts: u64,
    /// The descriptor's count of changes when an edge was last reported.
    reported: Option<u64>,
    /// Its place among the suspects, if it is one.
    turn: Option<u64>,
    /// What wakes a descriptor's entry.
    watch: Watch,
    pub user: U,
}

/// Why an entry fires.
#[derive(Clone, Copy)]
pub struct Firing {
    pub ready: Ready,
    /// The descriptor's count of changes.
    changes: u64,
}

impl<U> Note<U> {
    pub fn new(source: Source, trigger: Trigger, posts: u64, user: U) -> Self {
        Self { source, trigger, enabled: true, posts, reported: None, turn: None, watch: Watch::default(), user }
    }

    pub fn is_orphan(&self) -> bool {
        matches!(&self.source, Source::Descriptor(descriptor, _) if descriptor.strong_count() == 0)
    }

    fn poll(&self, now: u64) -> Option<Firing> {
        let count = |amount| Firing { ready: Ready { amount, ended: false }, changes: 0 };
        match self.source {
            _ if !self.enabled => None,
            Source::Descriptor(ref descriptor, direction) => {
                let descriptor = descriptor.upgrade()?;
                let object = descriptor.file().object();
                let changes = if self.trigger.edge { object.changes(direction) } else { 0 };
                let is_news = !self.trigger.edge || self.reported != Some(changes);
                Some(Firing { ready: is_news.then(|| object.poll(direction))??, changes })
            }
            Source::Timer { due, period } => {
                let late = now.checked_sub(due)?;
                Some(count(1 + period.and_then(|period| late.checked_div(period)).unwrap_or(0)))
            }
            Source::Posted => (self.posts > 0).then(|| count(self.posts)),
        }
    }

    pub fn acknowledge(&mut self, Firing { ready, changes }: Firing) {
        self.reported = Some(changes);
        self.enabled = !self.trigger.dispatch;
        if self.trigger.edge {
            self.posts = 0;
        }
        if let Source::Timer { due, period } = &mut self.source {
            *due = period.map_or(NEVER, |period| due.saturating_add(period.saturating_mul(ready.amount)));
        }
    }
}

/// How sleeping entries and waiting threads hear of a change. Descriptors ring it without the queue's lock.
#[derive(Default)]
pub struct Inbox {
    woken: Mutex<BTreeSet<Key>>,
    pub changed: Bell,
}

/// Wakes one entry.
struct Alarm {
    key: Key,
    inbox: Arc<Inbox>,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.inbox.woken.lock().insert(self.key);
        self.inbox.changed.ring();
    }
}

pub struct Notes<U> {
    by_key: BTreeMap<Key, Note<U>>,
    /// By their turns. One that is reported goes to the back, so that none starves.
    suspects: BTreeMap<u64, Key>,
    next_turn: u64,
    /// The sleeping timers, by when they are due.
    timers: BTreeSet<(u64, Key)>,
    inbox: Arc<Inbox>,
}

impl<U> Notes<U> {
    pub fn new(inbox: Arc<Inbox>) -> Self {
        Self { by_key: BTreeMap::new(), suspects: BTreeMap::new(), next_turn: 0, timers: BTreeSet::new(), inbox }
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// When the first sleeping timer is due.
    pub fn next_due(&self) -> Option<u64> {
        self.timers.first().map(|&(due, _)| due)
    }

    /// Adds an entry whose key is not in use.
    pub fn insert(&mut self, key: Key, note: Note<U>) {
        self.by_key.insert(key, note);
        self.suspect(key);
    }

    pub fn live(&mut self, key: Key) -> Result<&mut Note<U>, Errno> {
        self.by_key.get_mut(&key).filter(|note| !note.is_orphan()).ok_or(Errno::ENOENT)
    }

    pub fn remove(&mut self, key: Key) -> Option<Note<U>> {
        self.unlist(key);
        self.by_key.remove(&key)
    }

    /// Takes an entry from among the suspects and the sleeping timers.
    pub fn unlist(&mut self, key: Key) {
        let Some(note) = self.by_key.get_mut(&key) else { return };
        if let Some(turn) = note.turn.take() {
            self.suspects.remove(&turn);
        }
        if let Source::Timer { due, .. } = note.source {
            self.timers.remove(&(due, key));
        }
    }

    pub fn suspect(&mut self, key: Key) {
        let Some(note) = self.by_key.get_mut(&key).filter(|note| note.turn.is_none()) else { return };
        note.turn = Some(self.next_turn);
        self.suspects.insert(self.next_turn, key);
        self.next_turn += 1;
    }

    /// Makes suspects of the entries that have been woken, and returns the turn at which a round of them ends.
    pub fn begin_round(&mut self, now: u64) -> u64 {
        let woken = std::mem::take(&mut *self.inbox.woken.lock());
        woken.into_iter().for_each(|key| self.suspect(key));
        while let Some(&(due, key)) = self.timers.first()
            && due <= now
        {
            self.timers.pop_first();
            self.suspect(key);
        }
        self.next_turn
    }

    /// The first suspect of a round that has fired. Those before it are put to sleep.
    pub fn next_fired(&mut self, round_end: u64, now: u64) -> Option<(Key, Firing)> {
        loop {
            let key = *self.suspects.range(..round_end).next()?.1;
            if let Some(firing) = self.by_key[&key].poll(now).or_else(|| self.put_to_sleep(key, now)) {
                return Some((key, firing));
            }
        }
    }

    /// Arranges for a suspect to be woken. If it fires meanwhile, it stays a suspect.
    fn put_to_sleep(&mut self, key: Key, now: u64) -> Option<Firing> {
        let note = self.by_key.get_mut(&key)?;
        let mut can_be_woken = true;
        if let Source::Descriptor(descriptor, direction) = &note.source {
            let Some(descriptor) = descriptor.upgrade() else {
                self.remove(key);
                return None;
            };
            // The last subscription's news is read before it is dropped.
            let _ = note.watch.poll_change(&mut Context::from_waker(Waker::noop()));
            note.watch = Watch::default();
            if note.enabled {
                descriptor.file().object().subscribe(*direction, &mut note.watch);
                can_be_woken = !note.watch.is_deaf();
                let alarm = Waker::from(Arc::new(Alarm { key, inbox: self.inbox.clone() }));
                if note.watch.poll_change(&mut Context::from_waker(&alarm)).is_ready() {
                    alarm.wake();
                }
            }
        }
        if let Some(firing) = note.poll(now) {
            return Some(firing);
        }
        let due = match note.source {
            Source::Timer { due, .. } if note.enabled && due != NEVER => Some(due),
            _ => None,
        };
        self.unlist(key);
        self.timers.extend(due.map(|due| (due, key)));
        if !can_be_woken {
            self.suspect(key);
        }
        None
    }

    pub fn any_fired(&mut self, now: u64) -> bool {
        let round_end = self.begin_round(now);
        self.next_fired(round_end, now).is_some()
    }
}
