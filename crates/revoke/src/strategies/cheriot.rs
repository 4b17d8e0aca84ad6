use capsweep_mmu::SweepMode;
use serde::{Deserialize, Serialize};

use crate::parts::{Collector, FilteredQuarantine, HeapPolicy, Part, Service, Terms};
use crate::{Pass, Plan, Profile, SettingError, SettingValues, Strategy, async_trait, settings_of};

/// CHERIoT: every capability load consults the bitmap, so a freed pointer cannot get back into a register. Memory
/// keeps its dead capabilities until a sweep, which needs no barrier, lets the block be reused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cheriot {
    /// What sweeps.
    pub revoker: CheriotRevoker,
    /// How many pages the software revoker sweeps before it lets the program have the core.
    pub batch_pages: u32,
    /// Whether sweeps use what this machine has and CHERIoT lacks, to skip clean pages and untagged granules.
    pub skip_clean: bool,
}

/// CHERIoT's two revokers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CheriotRevoker {
    /// A loop on a core, in batches.
    Software,
    /// An engine that uses the memory cycles that the cores leave idle.
    Background,
}

impl Default for Cheriot {
    fn default() -> Self {
        Self { revoker: CheriotRevoker::Background, batch_pages: 16, skip_clean: true }
    }
}

impl Strategy for Cheriot {
    fn profile(&self) -> Profile {
        Profile::new("cheriot", "a filter drops freed pointers' tags as they are loaded")
            .made_of(self)
            .costing("quarantine; a sweep; zeroing; a bitmap read for each capability load")
    }

    fn heap(&self) -> &dyn HeapPolicy {
        &FilteredQuarantine
    }

    fn collector(&self) -> &dyn Collector {
        self
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }
}

impl Part for Cheriot {
    fn terms(&self) -> Terms {
        // Without a filter, the program could carry a dead capability to a page that has been swept.
        Terms::of_sweep("the collector `cheriot`").relying_on(Service::LoadFilter)
    }

    fn validate(&self) -> Result<(), SettingError> {
        SettingError::check("batch_pages", self.batch_pages, 1..=u32::MAX)
    }
}

#[async_trait]
impl Collector for Cheriot {
    async fn open(&self, pass: &mut Pass) {
        // Other harts may have loaded a pointer before it was freed.
        let mut world = pass.stop_the_world().await;
        pass.scan_roots(&mut world);
    }

    async fn sweep(&self, pass: &mut Pass) {
        let mut plan = if self.skip_clean { Plan::all_pages() } else { Plan::new(|pte, _| pte.permits_tags()) };
        match self.revoker {
            CheriotRevoker::Software => {
                plan.batch = self.batch_pages;
                plan.rewrites = !self.skip_clean;
            }
            CheriotRevoker::Background => plan.mode = SweepMode::IdleCycles,
        }
        pass.sweep(plan).await;
    }
}
