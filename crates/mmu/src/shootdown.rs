//! Removing translations from the TLBs of running harts.
//!
//! A hart uses its TLB only inside short sections, and reads its mail on the way in. So a shootdown posts to every
//! hart and waits only for those that are inside a section. Nothing in a section waits, so it cannot deadlock.
//!
//! A sleeping hart that is bound to empty its TLB needs no more mail. It leaves the roster until it has done so, which
//! keeps the cost of a shootdown apart from the number of threads that sleep.

use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::presence::Presence;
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
        mailboxes.iter().for_each(|mailbox| mailbox.presence.await_leaving());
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
    pub presence: Presence,
    mail: Mutex<Mail>,
    roster: Arc<Roster>,
}

#[derive(Default)]
struct Mail {
    ranges: Vec<Range<Addr>>,
    is_unlisted: bool,
}

impl Mail {
    /// Says whether the hart will now empty its TLB.
    fn add(&mut self, range: Range<Addr>) -> bool {
        let is_full = self.ranges.len() == MOST_RANGES;
        if is_full {
            self.ranges[0] = Addr(0)..ADDRESS_LIMIT;
        } else {
            self.ranges.push(range);
        }
        is_full
    }
}

impl Mailbox {
    /// The ranges that [`collect`](Self::collect) would take.
    pub fn peek(&self) -> Vec<Range<Addr>> {
        self.mail.lock().ranges.clone()
    }

    /// Takes the ranges that the hart must remove before it next uses its TLB.
    pub fn collect(self: &Arc<Self>) -> Vec<Range<Addr>> {
        let mut mail = self.mail.lock();
        self.presence.set_has_mail(false);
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
        self.presence.set_has_mail(true);
        if mail.add(range) {
            mail.is_unlisted = !self.presence.is_in_section();
        }
        !mail.is_unlisted
    }

    /// Posts `range` to this hart alone, listed or not, and waits until it cannot use it.
    pub fn withdraw(&self, range: Range<Addr>) {
        let mut mail = self.mail.lock();
        self.presence.set_has_mail(true);
        mail.add(range);
        drop(mail);
        self.presence.await_leaving();
    }
}
