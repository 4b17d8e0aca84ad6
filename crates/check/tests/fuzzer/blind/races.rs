//! Concurrent collectors that are right unless a thread runs at the wrong moment.

use std::collections::BTreeSet;
use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_mmu::{Addr, Guard, Hooks, Page, Port, Pte};
use capsweep_revoke::parts::{Collector, Part, Terms};
use capsweep_revoke::strategies::{Cornucopia, Reloaded};
use capsweep_revoke::{Assist, Guide, Pass, Plan, Sweeper, Visit, async_trait, bitmap, is_revocable, layout};
use parking_lot::Mutex;

/// Reloaded with a pause for the roots, and another for the flip. A dangling pointer that is loaded between them
/// survives.
#[derive(Clone, Default)]
pub struct ScansBeforeItFlips(Reloaded);

impl Part for ScansBeforeItFlips {
    fn terms(&self) -> Terms {
        self.0.terms()
    }
}

#[async_trait]
impl Collector for ScansBeforeItFlips {
    async fn open(&self, pass: &mut Pass) {
        let mut world = pass.stop_the_world().await;
        pass.scan_roots(&mut world);
        drop(world);
        pass.race_point().await;
        pass.stop_the_world().await.flip_generation();
    }

    async fn sweep(&self, pass: &mut Pass) {
        self.0.sweep(pass).await;
    }

    async fn close(&self, pass: &mut Pass) {
        self.0.close(pass).await;
    }

    async fn on_load_fault(&self, sweeper: &mut Sweeper, page: Page) {
        self.0.on_load_fault(sweeper, page).await;
    }
}

/// Reloaded that never reads a page twice in an epoch. A load that faults on a page which the background sweep has
/// picked, and not yet read, gets a dangling pointer.
#[derive(Default)]
pub struct FaultsTrustTheSweep {
    reloaded: Reloaded,
    picked: Arc<Picked>,
}

#[derive(Default)]
struct Picked(Mutex<BTreeSet<Page>>);

impl Guide for Picked {
    fn choose(&self, page: Page, _pte: Pte, _sweeper: &mut Sweeper) -> Visit {
        if self.0.lock().insert(page) { Visit::Read } else { Visit::Skip }
    }
}

impl Clone for FaultsTrustTheSweep {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Part for FaultsTrustTheSweep {
    fn terms(&self) -> Terms {
        self.reloaded.terms()
    }
}

#[async_trait]
impl Collector for FaultsTrustTheSweep {
    async fn open(&self, pass: &mut Pass) {
        self.picked.0.lock().clear();
        self.reloaded.open(pass).await;
    }

    async fn sweep(&self, pass: &mut Pass) {
        pass.sweep_guided(Plan::stale_pages(), self.picked.clone()).await;
    }

    async fn close(&self, pass: &mut Pass) {
        self.reloaded.close(pass).await;
    }

    async fn on_load_fault(&self, sweeper: &mut Sweeper, page: Page) {
        sweeper.sweep_page_guided(page, Plan::stale_pages(), &*self.picked).await;
    }
}

/// Cornucopia, but for one flaw. Each says what program it fails.
#[derive(Clone, Copy)]
pub enum BrokenCornucopia {
    /// A dangling pointer that is stored to a page between its sweep and the clearing of its dirty bit survives.
    ClearsDirtyBitsAfterReading,
    /// A dangling pointer that is stored to a clean page between the listing and the pause survives.
    ListsDirtyPagesBeforeStopping,
}

impl Part for BrokenCornucopia {
    fn terms(&self) -> Terms {
        Cornucopia::default().terms()
    }
}

#[async_trait]
impl Collector for BrokenCornucopia {
    async fn sweep(&self, pass: &mut Pass) {
        match self {
            Self::ClearsDirtyBitsAfterReading => {
                for (page, _) in pass.pages(layout::ALL).into_iter().filter(|(_, pte)| pte.may_hold_tags()) {
                    pass.sweep_page(page, Plan::all_pages().then(|pte, _| Some(pte.without_capability_dirty()))).await;
                    pass.shoot_down().await;
                }
            }
            Self::ListsDirtyPagesBeforeStopping => Cornucopia::default().sweep(pass).await,
        }
    }

    async fn close(&self, pass: &mut Pass) {
        match self {
            Self::ClearsDirtyBitsAfterReading => Cornucopia::default().close(pass).await,
            Self::ListsDirtyPagesBeforeStopping => {
                let pages = pass.pages(layout::ALL);
                pass.race_point().await;
                let mut world = pass.stop_the_world().await;
                pass.scan_roots(&mut world);
                for (page, _) in pages.into_iter().filter(|(_, pte)| pte.is_capability_dirty()) {
                    pass.sweep_page(page, Plan::redirtied_pages()).await;
                }
            }
        }
    }
}

/// A load filter that is on during epochs, but comes on just after the pause. A dangling pointer that is loaded in
/// between survives.
#[derive(Clone, Copy)]
pub struct FiltersAfterResuming;

/// A word that is not zero while the filter is on.
const FILTERING: Addr = layout::STRATEGY_TABLES.start;

impl Guard for FiltersAfterResuming {
    fn hooks(&self) -> Hooks {
        Hooks::LOADS
    }

    fn keeps_tag(&self, loaded: Capability, memory: &mut Port) -> bool {
        memory.peek(FILTERING) == 0 || !is_revocable(loaded) || !bitmap::is_painted_for_filter(loaded.base(), memory)
    }
}

impl Part for FiltersAfterResuming {
    fn terms(&self) -> Terms {
        Terms::of_sweep("a filter during epochs").needing(&[Assist::LoadFilter])
    }
}

#[async_trait]
impl Collector for FiltersAfterResuming {
    fn barrier(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(*self))
    }

    async fn open(&self, pass: &mut Pass) {
        let mut world = pass.stop_the_world().await;
        pass.scan_roots(&mut world);
        drop(world);
        pass.race_point().await;
        pass.memory().update(FILTERING, |_| 1).expect("there is memory for one word");
    }

    async fn sweep(&self, pass: &mut Pass) {
        pass.sweep(Plan::all_pages()).await;
    }

    async fn close(&self, pass: &mut Pass) {
        pass.shoot_down().await;
        pass.memory().update(FILTERING, |_| 0).expect("the word has been written before");
    }
}
