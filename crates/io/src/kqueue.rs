//! Event queues with the semantics of FreeBSD's kqueue.
//!
//! A call looks only at *suspects*: the entries that may have fired. One that turns out not to have is put to sleep,
//! until its descriptor changes, its time comes or it is posted. So idle entries cost nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::task::{Context, Wake, Waker};

use capsweep_engine::Engine;
use parking_lot::Mutex;

use crate::watch::Bell;
use crate::{Descriptor, Direction, Errno, FileKind, Object, Ready, Stat, Watch};

/// Bounds the host memory that a guest can tie up in one queue.
const MAX_NOTES: usize = 1 << 16;
const NEVER: u64 = u64::MAX;

/// The kind of an event. With an identifier it names one entry of a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Filter {
    /// A descriptor is ready.
    Descriptor(Direction),
    /// A timer has expired.
    Timer,
    /// The guest has triggered it.
    User,
    /// An asynchronous request is complete.
    Aio,
}

/// What makes an entry fire.
#[derive(Debug)]
#[non_exhaustive]
pub enum Source {
    /// A descriptor's readiness. The entry goes when the descriptor is closed.
    Descriptor(Weak<Descriptor>, Direction),
    /// The clock, in the engine's ticks.
    Timer {
        /// When it next expires.
        due: u64,
        /// How long after that it expires again.
        period: Option<u64>,
    },
    /// Calls of [`Kqueue::post`].
    Posted,
}

impl Source {
    /// The readiness of `descriptor` for `direction`.
    pub fn descriptor(descriptor: &Arc<Descriptor>, direction: Direction) -> Self {
        Self::Descriptor(Arc::downgrade(descriptor), direction)
    }
}

/// What happens to an entry once it has been reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trigger {
    /// `EV_CLEAR`: it is not reported again until something new happens.
    pub edge: bool,
    /// `EV_ONESHOT`: it is deleted.
    pub once: bool,
    /// `EV_DISPATCH`: it is disabled.
    pub dispatch: bool,
}

/// An entry that has fired.
#[derive(Debug)]
#[non_exhaustive]
pub struct Event<'a, U> {
    /// Its kind.
    pub filter: Filter,
    /// How it was registered.
    pub trigger: Trigger,
    /// A descriptor's readiness, or as `amount` the expirations or posts since the last report.
    pub ready: Ready,
    /// What was registered with it.
    pub user: &'a U,
}

type Key = (u64, Filter);

struct Note<U> {
    source: Source,
    trigger: Trigger,
    enabled: bool,
    posts: u64,
    /// The descriptor's count of changes when an edge was last reported.
    reported: Option<u64>,
    /// Its place among the suspects, if it is one.
    turn: Option<u64>,
    /// What wakes a descriptor's entry.
    watch: Watch,
    user: U,
}

/// Why an entry fires.
#[derive(Clone, Copy)]
struct Firing {
    ready: Ready,
    /// The descriptor's count of changes.
    changes: u64,
}

impl<U> Note<U> {
    fn is_orphan(&self) -> bool {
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

    fn acknowledge(&mut self, Firing { ready, changes }: Firing) {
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
struct Inbox {
    woken: Mutex<BTreeSet<Key>>,
    changed: Bell,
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

struct Notes<U> {
    by_key: BTreeMap<Key, Note<U>>,
    /// By their turns. One that is reported goes to the back, so that none starves.
    suspects: BTreeMap<u64, Key>,
    next_turn: u64,
    /// The sleeping timers, by when they are due.
    timers: BTreeSet<(u64, Key)>,
    inbox: Arc<Inbox>,
}

impl<U> Notes<U> {
    fn live(&mut self, key: Key) -> Result<&mut Note<U>, Errno> {
        self.by_key.get_mut(&key).filter(|note| !note.is_orphan()).ok_or(Errno::ENOENT)
    }

    fn remove(&mut self, key: Key) -> Option<Note<U>> {
        self.unlist(key);
        self.by_key.remove(&key)
    }

    /// Takes an entry from among the suspects and the sleeping timers.
    fn unlist(&mut self, key: Key) {
        let Some(note) = self.by_key.get_mut(&key) else { return };
        if let Some(turn) = note.turn.take() {
            self.suspects.remove(&turn);
        }
        if let Source::Timer { due, .. } = note.source {
            self.timers.remove(&(due, key));
        }
    }

    fn suspect(&mut self, key: Key) {
        let Some(note) = self.by_key.get_mut(&key).filter(|note| note.turn.is_none()) else { return };
        note.turn = Some(self.next_turn);
        self.suspects.insert(self.next_turn, key);
        self.next_turn += 1;
    }

    /// Makes suspects of the entries that have been woken, and returns the turn at which a round of them ends.
    fn begin_round(&mut self, now: u64) -> u64 {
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
    fn next_fired(&mut self, round_end: u64, now: u64) -> Option<(Key, Firing)> {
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

    fn any_fired(&mut self, now: u64) -> bool {
        let round_end = self.begin_round(now);
        self.next_fired(round_end, now).is_some()
    }
}

/// A queue whose entries each carry a `U`. The OS puts hoarded capabilities there.
pub struct Kqueue<U> {
    engine: Engine,
    notes: Mutex<Notes<U>>,
    inbox: Arc<Inbox>,
}

impl<U: Send + 'static> Kqueue<U> {
    /// An empty queue.
    pub fn new(engine: Engine) -> Self {
        let inbox = Arc::<Inbox>::default();
        let notes = Notes {
            by_key: BTreeMap::new(),
            suspects: BTreeMap::new(),
            next_turn: 0,
            timers: BTreeSet::new(),
            inbox: inbox.clone(),
        };
        Self { engine, notes: Mutex::new(notes), inbox }
    }

    /// Adds an entry, in the place of any with the same identifier and filter.
    pub fn add(&self, ident: u64, filter: Filter, source: Source, trigger: Trigger, user: U) -> Result<(), Errno> {
        // Queues that watched each other would poll each other for ever.
        if let Source::Descriptor(descriptor, _) = &source
            && descriptor.upgrade().is_some_and(|descriptor| descriptor.file().downcast::<Self>().is_some())
        {
            return Err(Errno::EINVAL);
        }
        let key = (ident, filter);
        let mut notes = self.notes.lock();
        let posts = notes.remove(key).map_or(0, |old| old.posts);
        if notes.by_key.len() >= MAX_NOTES {
            return Err(Errno::ENOMEM);
        }
        let note =
            Note { source, trigger, enabled: true, posts, reported: None, turn: None, watch: Watch::default(), user };
        notes.by_key.insert(key, note);
        notes.suspect(key);
        drop(notes);
        self.inbox.changed.ring();
        Ok(())
    }

    /// Deletes an entry.
    pub fn delete(&self, ident: u64, filter: Filter) -> Result<(), Errno> {
        let removed = self.notes.lock().remove((ident, filter));
        removed.filter(|note| !note.is_orphan()).map(drop).ok_or(Errno::ENOENT)
    }

    /// Lets an entry be reported, or stops that.
    pub fn enable(&self, ident: u64, filter: Filter, enabled: bool) -> Result<(), Errno> {
        self.change(ident, filter, |note| note.enabled = enabled)
    }

    /// Fires an entry whose source is [`Source::Posted`].
    pub fn post(&self, ident: u64, filter: Filter) -> Result<(), Errno> {
        self.change(ident, filter, |note| note.posts += 1)
    }

    /// Changes what an entry carries.
    pub fn update(&self, ident: u64, filter: Filter, update: impl FnOnce(&mut U)) -> Result<(), Errno> {
        update(&mut self.notes.lock().live((ident, filter))?.user);
        Ok(())
    }

    fn change(&self, ident: u64, filter: Filter, change: impl FnOnce(&mut Note<U>)) -> Result<(), Errno> {
        let mut notes = self.notes.lock();
        change(notes.live((ident, filter))?);
        notes.suspect((ident, filter));
        drop(notes);
        self.inbox.changed.ring();
        Ok(())
    }

    /// Reports up to `limit` entries that have fired.
    pub fn collect<T>(&self, limit: usize, mut report: impl FnMut(Event<'_, U>) -> T) -> Vec<T> {
        let now = self.engine.now();
        let mut notes = self.notes.lock();
        let round_end = notes.begin_round(now);
        let mut reports = Vec::new();
        while reports.len() < limit
            && let Some((key, firing)) = notes.next_fired(round_end, now)
        {
            notes.unlist(key);
            let Some(note) = notes.by_key.get_mut(&key) else { continue };
            reports.push(report(Event { filter: key.1, trigger: note.trigger, ready: firing.ready, user: &note.user }));
            note.acknowledge(firing);
            if note.trigger.once {
                notes.remove(key);
            } else {
                notes.suspect(key);
            }
        }
        reports
    }
}

impl<U: Send + 'static> Object for Kqueue<U> {
    fn stat(&self) -> Result<Stat, Errno> {
        Ok(Stat::anonymous(FileKind::Pipe))
    }

    fn poll(&self, direction: Direction) -> Option<Ready> {
        let is_ready = direction == Direction::Read && self.notes.lock().any_fired(self.engine.now());
        is_ready.then_some(Ready { amount: 1, ended: false })
    }

    fn subscribe(&self, direction: Direction, watch: &mut Watch) {
        if direction != Direction::Read {
            return;
        }
        watch.listen(&self.inbox.changed);
        let now = self.engine.now();
        let mut notes = self.notes.lock();
        // Only when nothing has fired is every timer asleep, and so in the list.
        if notes.any_fired(now) {
            watch.until(now);
        } else if let Some(&(due, _)) = notes.timers.first() {
            watch.until(due);
        }
    }
}
