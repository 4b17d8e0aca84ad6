//! Strategies that are sound up to some limit, or only for capsweep's own heap.

use std::collections::BTreeMap;
use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_mmu::{Addr, MemoryFault, PAGE_SIZE, Page, Port, Pte};
use capsweep_revoke::parts::{Collector, HeapPolicy, Part, Quarantine, Terms};
use capsweep_revoke::strategies::Cherivoke;
use capsweep_revoke::{
    Block, Disposal, Guide, Pass, Place, Plan, Profile, Strategy, Sweeper, Visit, async_trait, bitmap, layout,
};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// Paints only so many bytes of a block.
    PaintsAtMost(u64),
    /// Stops painting at the first multiple of this.
    PaintsUpToBoundary(u64),
    UnpaintsAtMost(u64),
    ClearsAtMost(u64),
    /// Revokes only so many capabilities in each page.
    RevokesInAPage(u32),
    RevokesInRoots(u32),
    /// Paints only so many blocks between epochs.
    PaintsBlocks(u32),
    SweepsPages(u32),
    /// Misses the page that follows a gap of about this many bytes.
    MissesThePageAfterAGapOf(u64),
    /// Counts epochs in this many bits, and sweeps no page while the count is zero.
    CountsEpochsIn(u32),
    IgnoresPaintOutsideTheHeap,
    /// Sweeps only if `free` or `munmap` has been called since the last epoch.
    SweepsOnlyAfterFree,
    LeavesPoolBlocksUnpainted,
    ReusesPoolBlocksAtOnce,
    LeavesPoolBlocksUncleared,
}

/// CHERIvoke, but for one limit.
pub struct Limited {
    limit: Limit,
    counts: Arc<Mutex<Counts>>,
}

#[derive(Clone, Default)]
struct Counts {
    epochs: u64,
    freed: u32,
    freed_before_epoch: u32,
    revoked_in_roots: u32,
    revoked_in_pages: BTreeMap<Page, u32>,
    pages: u32,
    last_page: Option<Page>,
}

impl Limited {
    pub fn new(limit: Limit) -> Self {
        Self { limit, counts: Arc::default() }
    }
}

impl Clone for Limited {
    fn clone(&self) -> Self {
        Self { limit: self.limit, counts: Arc::new(Mutex::new(self.counts.lock().clone())) }
    }
}

/// Adds one to `count`, and says whether it is still at most `most`.
fn is_within(count: &mut u32, most: u32) -> bool {
    *count += 1;
    *count <= most
}

fn is_pooled(block: Block) -> bool {
    !layout::HEAP.contains(&block.start)
}

impl Strategy for Limited {
    fn profile(&self) -> Profile {
        Cherivoke::default().profile()
    }

    fn heap(&self) -> &dyn HeapPolicy {
        self
    }

    fn collector(&self) -> &dyn Collector {
        self
    }
}

impl Part for Limited {
    fn terms(&self) -> Terms {
        Quarantine.terms()
    }
}

impl HeapPolicy for Limited {
    fn clear(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        let size = match self.limit {
            Limit::ClearsAtMost(most) => block.size.min(most),
            Limit::LeavesPoolBlocksUncleared if is_pooled(block) => 0,
            _ => block.size,
        };
        memory.fill(block.start, size, 0)
    }

    fn on_free(&self, block: Block, _capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        let counts = &mut *self.counts.lock();
        counts.freed += 1;
        let size = match self.limit {
            Limit::PaintsAtMost(most) => block.size.min(most),
            Limit::PaintsUpToBoundary(unit) => block.size.min(unit - block.start.0 % unit),
            Limit::PaintsBlocks(most) if counts.freed > most => 0,
            Limit::LeavesPoolBlocksUnpainted if is_pooled(block) => 0,
            Limit::ReusesPoolBlocksAtOnce if is_pooled(block) => return Ok(Disposal::Reuse),
            _ => block.size,
        };
        bitmap::paint(Block { size, ..block }, memory).map(|()| Disposal::Quarantine)
    }

    fn before_epoch(&self, _memory: &mut Port) {
        let counts = &mut *self.counts.lock();
        *counts = Counts { epochs: counts.epochs + 1, freed_before_epoch: counts.freed, ..Counts::default() };
    }

    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        let is_ignored =
            self.limit == Limit::IgnoresPaintOutsideTheHeap && !layout::HEAP.contains(&Addr(capability.base()));
        !is_ignored && Quarantine.is_dead(capability, memory)
    }

    fn revokes(&self, _dead: Capability, place: Place, _memory: &mut Port) -> bool {
        let counts = &mut *self.counts.lock();
        match (self.limit, place) {
            (Limit::RevokesInAPage(most), Place::Memory(addr)) => {
                is_within(counts.revoked_in_pages.entry(addr.page()).or_default(), most)
            }
            (Limit::RevokesInRoots(most), Place::Root(_)) => is_within(&mut counts.revoked_in_roots, most),
            _ => true,
        }
    }

    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        let size = if let Limit::UnpaintsAtMost(most) = self.limit { block.size.min(most) } else { block.size };
        bitmap::unpaint(Block { size, ..block }, memory)
    }
}

#[async_trait]
impl Collector for Limited {
    async fn open(&self, pass: &mut Pass) {
        let is_idle = self.counts.lock().freed_before_epoch == 0 && pass.unmapped().is_empty();
        if self.limit == Limit::SweepsOnlyAfterFree && is_idle && !has_heap_paint(pass) {
            return;
        }
        let mut world = pass.stop_the_world().await;
        pass.scan_roots(&mut world);
        pass.sweep_guided(Plan::all_pages(), Arc::new(Self { limit: self.limit, counts: self.counts.clone() })).await;
    }
}

fn has_heap_paint(pass: &mut Pass) -> bool {
    pass.painted().iter().any(|range| layout::HEAP.contains(&range.start))
}

impl Guide for Limited {
    fn choose(&self, page: Page, _pte: Pte, _sweeper: &mut Sweeper) -> Visit {
        let counts = &mut *self.counts.lock();
        let is_read = match self.limit {
            Limit::SweepsPages(most) => is_within(&mut counts.pages, most),
            Limit::CountsEpochsIn(bits) => !counts.epochs.is_multiple_of(1 << bits),
            Limit::MissesThePageAfterAGapOf(bytes) => {
                let gap = counts.last_page.replace(page).map_or(0, |last| page.0.saturating_sub(last.0) * PAGE_SIZE);
                !(bytes..2 * bytes).contains(&gap)
            }
            _ => true,
        };
        if is_read { Visit::Read } else { Visit::Skip }
    }
}
