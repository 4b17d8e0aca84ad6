//! Removing translations from the TLBs of running harts.
//!
//! A hart uses its TLB only inside short sections, and reads its mail on the way in. So a shootdown posts to every
//! hart and waits only for those that are inside a section. Nothing in a section waits, so it cannot deadlock.
//!
//! A sleeping hart that is bound to empty its TLB needs no more mail. It leaves the roster until it has done so, which
//! keeps the cost of a shootdown apart from the number of threads that sleep.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::sync::back_off;
use crate::{ADDRESS_LIMIT, Addr};

/// A hart that sleeps through more shootdowns than this empties its TLB instead.
const MOST_RANGES: usize = 32;

/// The mailboxes of an address space's harts. Each holds a reference to it.
#[derive(Default)]
pub(crate) struct Roster(Mutex<Vec<Weak<Mailbox>>>);

impl Roster {
    /// A mailbox for a new hart.
    pub fn open_mailbox(self: &Arc<Self>) -> Arc<Mailbox> {
        let mailbox = Arc::new(Mailbox { roster: self.clone(), ..Mailbox::default() });
        self.list(&mailbox);
        mailbox
    }

    /// How many harts there are, listed or not.
    pub fn harts(self: &Arc<Self>) -> usize {
        Arc::strong_count(self) - 1
    }

    /// Posts `range` to every hart, and waits until none can use it.
    pub fn shoot_down(&self, range: &Range<Addr>) {
        let mut listed = self.0.lock();
        let mut mailboxes: Vec<_> = listed.drain(..).filter_map(|mailbox| mailbox.upgrade()).collect();
        mailboxes.retain(|mailbox| mailbox.post(range.clone()));
        listed.extend(mailboxes.iter().map(Arc::downgrade));
        drop(listed);
        mailboxes.iter().for_each(|mailbox| mailbox.await_delivery());
    }

    fn list(&self, mailbox: &Arc<Mailbox>) {
        let mut listed = self.0.lock();
        // Only when the list is full, and leaving room for as many again, so that each hart pays for a constant part.
        if listed.len() == listed.capacity() {
            listed.retain(|mailbox| mailbox.strong_count() > 0);
            let live = listed.len();
            listed.reserve(live);
        }
        listed.push(Arc::downgrade(mailbox));
    }
}

#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Mailbox {
    /// Odd inside a section.
    sections: AtomicU64,
    has_mail: AtomicBool,
    mail: Mutex<Mail>,
    roster: Arc<Roster>,
}

#[derive(Default)]
struct Mail {
    ranges: Vec<Range<Addr>>,
    is_unlisted: bool,
}

impl Mailbox {
    /// Starts a section, and says whether there is mail.
    #[inline]
    pub fn enter(&self) -> bool {
        self.sections.store(self.sections.load(Relaxed) | 1, SeqCst);
        self.has_mail.load(SeqCst)
    }

    #[inline]
    pub fn leave(&self) {
        self.sections.store((self.sections.load(Relaxed) | 1) + 1, Release);
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Acquire)
    }

    /// The ranges that [`collect`](Self::collect) would take.
    pub fn peek(&self) -> Vec<Range<Addr>> {
        self.mail.lock().ranges.clone()
    }

    /// Takes the ranges that the hart must remove before it next uses its TLB.
    pub fn collect(self: &Arc<Self>) -> Vec<Range<Addr>> {
        let mut mail = self.mail.lock();
        self.has_mail.store(false, SeqCst);
        let Mail { ranges, is_unlisted } = std::mem::take(&mut *mail);
        drop(mail);
        // Whatever shootdown misses the hart until now has changed the page table already, and the TLB is to be emptied.
        if is_unlisted {
            self.roster.list(self);
        }
        ranges
    }

    /// Says whether the mailbox stays on the roster.
    fn post(&self, range: Range<Addr>) -> bool {
        let mut mail = self.mail.lock();
        self.has_mail.store(true, SeqCst);
        if mail.ranges.len() < MOST_RANGES {
            mail.ranges.push(range);
        } else {
            mail.ranges[0] = Addr(0)..ADDRESS_LIMIT;
            mail.is_unlisted = self.sections.load(SeqCst) & 1 == 0;
        }
        !mail.is_unlisted
    }

    /// Waits until the hart can no longer use what was posted.
    fn await_delivery(&self) {
        let (section, mut attempts) = (self.sections.load(SeqCst), 0);
        while section & 1 == 1 && self.sections.load(Acquire) == section {
            back_off(&mut attempts);
        }
    }
}
