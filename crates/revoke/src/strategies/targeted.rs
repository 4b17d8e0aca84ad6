mod guide;
mod summary;

use std::sync::Arc;

use capsweep_mmu::Page;
use serde::{Deserialize, Serialize};

use self::guide::{State, TargetedGuide};
use super::Reloaded;
use crate::parts::{Collector, Part, Service, Terms};
use crate::{Assist, Pass, Plan, Profile, SettingError, SettingValues, Strategy, Sweeper, async_trait, settings_of};

/// Reloaded, but a sweep leaves a summary of where each page's capabilities point. Until a capability is next stored
/// to the page, an epoch tests the summary against the bitmap, and reads the page only if it may hold a dead one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Targeted {
    /// Its load barrier, and how it reads a page.
    #[serde(flatten)]
    pub reloaded: Reloaded,
    /// Whether a heap page that is wholly in quarantine has its tags cleared, unread.
    pub strip_condemned: bool,
    /// Whether a page that keeps changing is summarised less and less often.
    pub back_off: bool,
    #[serde(skip)]
    state: Arc<State>,
}

impl Default for Targeted {
    fn default() -> Self {
        Self { reloaded: Reloaded::default(), strip_condemned: true, back_off: true, state: Arc::default() }
    }
}

impl Clone for Targeted {
    fn clone(&self) -> Self {
        // The summaries themselves are in guest memory, which `fork` copies.
        Self { reloaded: self.reloaded.clone(), state: Arc::new(self.state.copy()), ..*self }
    }
}

impl Targeted {
    fn guide(&self) -> TargetedGuide {
        TargetedGuide { strip_condemned: self.strip_condemned, back_off: self.back_off, state: self.state.clone() }
    }
}

impl Strategy for Targeted {
    fn profile(&self) -> Profile {
        Profile::new("targeted", "Reloaded, but it reads only the pages that may point into what is condemned")
            .made_of(self)
            .costing("quarantine; load faults; summaries; a sweep of the pages that changed or point to freed blocks")
    }

    fn collector(&self) -> &dyn Collector {
        self
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }
}

impl Part for Targeted {
    fn terms(&self) -> Terms {
        let mut terms = self.reloaded.terms().relying_on(Service::Bitmap).needing(&[Assist::RedirtyTracking]);
        terms.name = "the collector `targeted`";
        terms
    }

    fn validate(&self) -> Result<(), SettingError> {
        Part::validate(&self.reloaded)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.state.counters()
    }
}

#[async_trait]
impl Collector for Targeted {
    async fn open(&self, pass: &mut Pass) {
        Collector::open(&self.reloaded, pass).await;
    }

    async fn sweep(&self, pass: &mut Pass) {
        pass.sweep_guided(self.reloaded.background_plan(), Arc::new(self.guide())).await;
    }

    async fn close(&self, pass: &mut Pass) {
        Collector::close(&self.reloaded, pass).await;
    }

    async fn on_load_fault(&self, sweeper: &mut Sweeper, page: Page) {
        for page in self.reloaded.pages_for_fault(page) {
            sweeper.sweep_page_guided(page, Plan::stale_pages(), &self.guide()).await;
        }
    }
}
