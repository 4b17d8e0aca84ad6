use std::sync::Arc;

use capsweep::Capability;
use capsweep::revoke::parts::{Collector, Part, Terms};
use capsweep::revoke::{
    Addr, Assist, Guard, Guide, Hooks, Page, Pass, Plan, Port, Profile, Pte, Strategy, Sweeper, Visit, async_trait,
    layout,
};
use serde::{Deserialize, Serialize};

/// A remembered set. A store barrier notes the pages that have ever been given a pointer to the heap, and a sweep with
/// the world stopped reads only those, unless something outside the heap is condemned too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Remembered {}

/// A word for each page, which is not zero if the page is in the set.
fn entry(page: Page) -> Addr {
    layout::STRATEGY_TABLES.start + page.0 * 8
}

struct Set;

impl Guard for Set {
    fn hooks(&self) -> Hooks {
        Hooks::STORES
    }

    fn on_store(&self, stored: Capability, at: Addr, memory: &mut Port) {
        if layout::HEAP.contains(&Addr(stored.base())) {
            memory.update(entry(at.page()), |_| 1).expect("there is memory for the set");
        }
    }
}

impl Guide for Set {
    fn choose(&self, page: Page, _pte: Pte, sweeper: &mut Sweeper) -> Visit {
        if sweeper.memory().peek(entry(page)) == 0 { Visit::Skip } else { Visit::Read }
    }
}

impl Part for Remembered {
    fn terms(&self) -> Terms {
        Terms::of_sweep("a remembered set").needing(&[Assist::StoreBarrier])
    }
}

#[async_trait]
impl Collector for Remembered {
    fn barrier(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(Set))
    }

    async fn open(&self, pass: &mut Pass) {
        let mut world = pass.stop_the_world().await;
        pass.scan_roots(&mut world);
        if pass.unmapped().is_empty() && pass.painted().iter().all(|range| layout::HEAP.contains(&range.start)) {
            pass.sweep_guided(Plan::all_pages(), Arc::new(Set)).await;
        } else {
            pass.sweep(Plan::all_pages()).await;
        }
    }
}

impl Strategy for Remembered {
    fn profile(&self) -> Profile {
        Profile::new("remembered", "a stopped sweep of the pages that have held a pointer to the heap").made_of(self)
    }

    fn collector(&self) -> &dyn Collector {
        self
    }
}
