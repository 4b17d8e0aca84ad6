//! Event queues with the semantics of FreeBSD's kqueue.

mod notes;

use std::sync::{Arc, Weak};

use capsweep_engine::Engine;
use parking_lot::Mutex;

use self::notes::{Inbox, Note, Notes};
use crate::{Descriptor, Direction, Errno, FileKind, Object, Ready, Stat, Watch};

/// Bounds the host memory that a guest can tie up in one queue.
const MAX_NOTES: usize = 1 << 16;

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
        let notes = Notes::new(inbox.clone());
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
        if notes.len() >= MAX_NOTES {
            return Err(Errno::ENOMEM);
        }
        notes.insert(key, Note::new(source, trigger, posts, user));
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
            let Ok(note) = notes.live(key) else { continue };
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
        } else if let Some(due) = notes.next_due() {
            watch.until(due);
        }
    }
}
