//! Which pages the targeted sweep reads.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_cap::Capability;
use capsweep_mmu::{PAGE_SIZE, Page, Port, Pte};
use parking_lot::Mutex;

use super::summary::{self, Header};
use crate::{Guide, Sweeper, Visit, bitmap, layout};

/// What became of a page that may hold capabilities.
#[derive(Clone, Copy)]
enum Fate {
    /// Its summary showed that it holds no dead one.
    Skipped,
    /// It is wholly in quarantine.
    Stripped,
    /// Its summary points into what is condemned.
    Hit,
    /// It has no summary that still holds.
    Unsummarised,
}

const COUNTERS: [&str; 4] = ["pages_skipped", "pages_stripped", "pages_hit", "pages_unsummarised"];

/// What the sweepers of one process share.
#[derive(Debug, Default)]
pub(super) struct State {
    /// The pages whose summaries a sweeper is using. It stands for the page locks that every sweep is charged for.
    busy: Mutex<BTreeSet<Page>>,
    fates: [AtomicU64; COUNTERS.len()],
}

impl State {
    /// The same counts, with no page in use.
    pub fn copy(&self) -> Self {
        Self { busy: Mutex::default(), fates: self.fates.each_ref().map(|count| count.load(Relaxed).into()) }
    }

    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        COUNTERS.into_iter().zip(self.fates.iter().map(|count| count.load(Relaxed))).collect()
    }
}

pub(super) struct TargetedGuide {
    pub strip_condemned: bool,
    pub back_off: bool,
    pub state: Arc<State>,
}

impl Guide for TargetedGuide {
    fn choose(&self, page: Page, pte: Pte, sweeper: &mut Sweeper) -> Visit {
        // The other sweeper may have cleared the dirty bit, and not yet written the summary that goes with that.
        if !self.state.busy.lock().insert(page) {
            return Visit::Read;
        }
        let (fate, visit) = self.judge(page, pte, sweeper);
        self.state.fates[fate as usize].fetch_add(1, Relaxed);
        if visit != Visit::Survey {
            self.state.busy.lock().remove(&page);
        }
        visit
    }

    fn surveyed(&self, page: Page, capabilities: &[Capability], memory: &mut Port) {
        let targets = summary::write_targets(page, capabilities, memory);
        // It has been written before, so there is memory for it.
        let _ = Header { targets, ..Header::read(page, memory) }.write(page, memory);
        self.state.busy.lock().remove(&page);
    }
}

impl TargetedGuide {
    fn judge(&self, page: Page, pte: Pte, sweeper: &mut Sweeper) -> (Fate, Visit) {
        if self.strip_condemned && is_wholly_condemned(page, sweeper.memory()) {
            return (Fate::Stripped, Visit::Strip);
        }
        let header = Header::read(page, sweeper.memory());
        let fate = match header.targets.filter(|_| !pte.is_capability_dirty()) {
            None => Fate::Unsummarised,
            Some(count) if summary::meets_condemned(page, count, sweeper) => Fate::Hit,
            Some(_) => {
                if header.misses > 0 {
                    let _ = Header { misses: 0, ..header }.write(page, sweeper.memory());
                }
                return (Fate::Skipped, Visit::Skip);
            }
        };
        // The count wraps, so even a page that has changed for long gets another try.
        let misses = header.misses.wrapping_add(1);
        let is_forgotten = Header { targets: None, misses }.write(page, sweeper.memory()).is_ok();
        let is_worth_a_summary = !self.back_off || misses.is_power_of_two();
        (fate, if is_forgotten && is_worth_a_summary { Visit::Survey } else { Visit::Read })
    }
}

/// Elsewhere an allocator of the guest's own may still keep pointers in what it has painted.
fn is_wholly_condemned(page: Page, memory: &mut Port) -> bool {
    let mut words = bitmap::TABLE.words(page.start(), PAGE_SIZE);
    layout::HEAP.contains(&page.start()) && words.all(|(word, mask)| memory.peek(word) & mask == mask)
}
