//! For each page, a short list of the places that its capabilities point to.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{ADDRESS_LIMIT, Addr, Event, GRANULE_SIZE, Page, Port, Pte};
use parking_lot::Mutex;

use crate::{Guide, Sweeper, Visit, bitmap, layout};

/// The room for one page's summary: a header word, and then its targets.
const SLOT_BYTES: u64 = 256;
const MOST_TARGETS: usize = SLOT_BYTES as usize / 8 - 1;
/// A target names granules that lie within this many bytes.
const WINDOW: u64 = 32 * GRANULE_SIZE;
/// Instructions to load a target, and test it against the bitmap.
const WORK_PER_TEST: u32 = 8;
/// Instructions to add one capability to a summary, through a small hash table.
const WORK_PER_ADDITION: u32 = 10;

/// The granules of one window in which a capability is based: a window's number, above a bit for each of them.
#[derive(Clone, Copy)]
struct Target(u64);

impl Target {
    fn of(base: Addr) -> Self {
        Self(base.0 / WINDOW << u32::BITS | 1 << (base.0 % WINDOW / GRANULE_SIZE))
    }

    fn window(self) -> Addr {
        Addr((self.0 >> u32::BITS) * WINDOW)
    }

    fn is_condemned(self, sweeper: &mut Sweeper) -> bool {
        let window = self.window();
        let unmapped = sweeper.unmapped();
        let next = unmapped.partition_point(|range| range.end <= window.0);
        if unmapped.get(next).is_some_and(|range| range.start < window.0 + WINDOW) {
            return true;
        }
        let memory = sweeper.memory();
        memory.log(Event::Work { instructions: WORK_PER_TEST });
        let granules = u64::from(self.0 as u32);
        bitmap::TABLE
            .words(window, WINDOW)
            .any(|(word, mask)| memory.peek(word) & granules << mask.trailing_zeros() != 0)
    }
}

#[derive(Debug, Default)]
pub(super) struct Summaries {
    /// The pages whose summaries a sweeper is using. It stands for the page locks that every sweep is charged for.
    busy: Mutex<BTreeSet<Page>>,
    pages_skipped: AtomicU64,
    pages_changed: AtomicU64,
    pages_hit: AtomicU64,
    pages_crowded: AtomicU64,
}

fn slot(page: Page) -> Addr {
    layout::STRATEGY_TABLES.start + page.0 * SLOT_BYTES
}

impl Guide for Summaries {
    fn choose(&self, page: Page, pte: Pte, sweeper: &mut Sweeper) -> Visit {
        if !self.busy.lock().insert(page) {
            return Visit::Read;
        }
        let header = sweeper.memory().peek(slot(page));
        let (visit, counter) = if pte.is_capability_dirty() {
            (Visit::Survey, &self.pages_changed)
        } else if header == 0 {
            (Visit::Survey, &self.pages_crowded)
        } else if (1..header).any(|index| Target(sweeper.memory().peek(slot(page) + index * 8)).is_condemned(sweeper)) {
            (Visit::Survey, &self.pages_hit)
        } else {
            self.busy.lock().remove(&page);
            (Visit::Skip, &self.pages_skipped)
        };
        counter.fetch_add(1, Relaxed);
        visit
    }

    fn surveyed(&self, page: Page, capabilities: &[Capability], memory: &mut Port) {
        memory.log(Event::Work { instructions: WORK_PER_ADDITION * capabilities.len() as u32 });
        let reaching = capabilities.iter().filter(|capability| capability.permits_any(Perms::MEMORY));
        let bases = reaching.map(|capability| Addr(capability.base())).filter(|&base| base < ADDRESS_LIMIT);
        let mut targets: Vec<_> = bases.map(Target::of).collect();
        targets.sort_unstable_by_key(|target| target.0);
        targets.dedup_by(|later, earlier| {
            let is_same = later.window() == earlier.window();
            earlier.0 |= if is_same { later.0 } else { 0 };
            is_same
        });
        let header = if targets.len() <= MOST_TARGETS { targets.len() as u64 + 1 } else { 0 };
        let _ = memory.update(slot(page), |_| header);
        for (index, target) in (1..header).zip(targets) {
            let _ = memory.update(slot(page) + index * 8, |_| target.0);
        }
        self.busy.lock().remove(&page);
    }
}

impl Summaries {
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("pages_skipped", self.pages_skipped.load(Relaxed)),
            ("pages_changed", self.pages_changed.load(Relaxed)),
            ("pages_hit", self.pages_hit.load(Relaxed)),
            ("pages_crowded", self.pages_crowded.load(Relaxed)),
        ]
    }
}
