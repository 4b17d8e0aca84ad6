//! The [titles](crate::title) of an address space, and the policy for moving them.
//!
//! Most pages are only ever used by one hart, which then needs no locks however many others there are. Taking a page
//! from a hart waits for its section to end, so a page that keeps moving becomes everybody's. So does a whole *estate*
//! of pages in which many have moved, which bounds the waits of a program that hands large arrays between its threads.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use crate::shootdown::Mailbox;
use crate::title::{Holder, Tenure, Title};
use crate::{ADDRESS_LIMIT, HartId, PAGE_SIZE, Page};

const PAGES_IN_ESTATE: usize = 512;
const ESTATES_IN_DISTRICT: usize = 512;
const DISTRICTS: usize = (ADDRESS_LIMIT.0 / PAGE_SIZE) as usize / PAGES_IN_ESTATE / ESTATES_IN_DISTRICT;
/// How often a page may be taken from a hart that still exists.
const MOST_MOVES_OF_PAGE: u8 = 4;
const MOST_MOVES_IN_ESTATE: u32 = 64;

type District = [OnceLock<Box<Estate>>; ESTATES_IN_DISTRICT];

struct Estate {
    titles: [Title; PAGES_IN_ESTATE],
    /// Its lock is held through every change of a title.
    moves: Mutex<Moves>,
}

struct Moves {
    by_page: [u8; PAGES_IN_ESTATE],
    total: u32,
}

impl Estate {
    fn vacant() -> Box<Self> {
        let moves = Moves { by_page: [0; _], total: 0 };
        Box::new(Self { titles: std::array::from_fn(|_| Title::default()), moves: moves.into() })
    }
}

/// They matter only once memory is [shared](crate::Memory::share).
#[derive(Default)]
pub(crate) struct Titles {
    districts: OnceLock<Box<[OnceLock<Box<District>>; DISTRICTS]>>,
    harts: Mutex<BTreeMap<HartId, Weak<Mailbox>>>,
    /// Stands for every page, once it is everybody's.
    blanket: Title,
}

fn unmade<T, const N: usize>() -> Box<[OnceLock<T>; N]> {
    Box::new([const { OnceLock::new() }; N])
}

impl Titles {
    pub fn add_hart(&self, hart: HartId, mailbox: &Arc<Mailbox>) {
        self.harts.lock().insert(hart, Arc::downgrade(mailbox));
    }

    pub fn remove_hart(&self, hart: HartId) {
        self.harts.lock().remove(&hart);
    }

    /// Gives every page to everybody, so that no write ever waits for a section. It is too late once there are harts.
    pub fn abolish(&self) {
        if self.harts.lock().is_empty() {
            self.blanket.settle(Holder::Everybody);
        }
    }

    /// The estate of `page`, which lies in the address space, and its place there.
    #[inline]
    fn locate(&self, page: Page) -> (&Estate, usize) {
        let estate = page.0 as usize / PAGES_IN_ESTATE;
        let district = self.districts.get_or_init(unmade)[estate / ESTATES_IN_DISTRICT % DISTRICTS].get_or_init(unmade);
        (district[estate % ESTATES_IN_DISTRICT].get_or_init(Estate::vacant), page.0 as usize % PAGES_IN_ESTATE)
    }

    #[inline]
    pub fn of(&self, page: Page) -> &Title {
        if self.blanket.holder() == Holder::Everybody {
            return &self.blanket;
        }
        let (estate, index) = self.locate(page);
        &estate.titles[index]
    }

    /// Runs `write` on behalf of a hart that is between sections, while that hart or everybody has `page`.
    #[inline]
    pub fn write_as<R>(&self, hart: HartId, mailbox: &Mailbox, page: Page, write: impl FnOnce() -> R) -> R {
        loop {
            // The mail stays for the hart's next use of its TLB.
            mailbox.presence.enter();
            if self.of(page).claim(hart) != Tenure::None {
                let result = write();
                mailbox.presence.leave();
                return result;
            }
            mailbox.presence.leave();
            self.transfer(page, Holder::Hart(hart), || ());
        }
    }

    /// Gives `page` to `next` or to everybody, and on the way runs `between` while no hart has it to itself. It waits
    /// for a section, so it must not be called inside one.
    pub fn transfer<R>(&self, page: Page, next: Holder, between: impl FnOnce() -> R) -> R {
        if self.of(page).holder() == Holder::Everybody {
            return between();
        }
        let (estate, index) = self.locate(page);
        let title = &estate.titles[index];
        let mut moves = estate.moves.lock();
        if moves.total == MOST_MOVES_IN_ESTATE {
            moves.total += 1;
            self.open_up(estate, Page(page.0 - index as u64));
        }
        if title.holder() == Holder::Everybody {
            drop(moves);
            return between();
        }
        if let Some(mailbox) = self.mailbox_of(title.suspend()) {
            mailbox.withdraw(page.range());
            moves.by_page[index] += 1;
            moves.total += 1;
        }
        let result = between();
        title.settle(if moves.by_page[index] < MOST_MOVES_OF_PAGE { next } else { Holder::Everybody });
        result
    }

    /// Gives every page of an estate to everybody.
    #[cold]
    fn open_up(&self, estate: &Estate, first: Page) {
        let closed: Vec<_> = estate.titles.iter().filter(|title| title.holder() != Holder::Everybody).collect();
        let mut holders = Vec::new();
        for holder in closed.iter().map(|title| title.suspend()) {
            if !holders.contains(&holder) {
                holders.push(holder);
            }
        }
        for mailbox in holders.into_iter().filter_map(|holder| self.mailbox_of(holder)) {
            mailbox.withdraw(first.start()..Page(first.0 + PAGES_IN_ESTATE as u64).start());
        }
        closed.into_iter().for_each(|title| title.settle(Holder::Everybody));
    }

    fn mailbox_of(&self, holder: Holder) -> Option<Arc<Mailbox>> {
        let Holder::Hart(hart) = holder else { return None };
        self.harts.lock().get(&hart)?.upgrade()
    }
}
