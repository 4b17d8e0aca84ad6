use serde::{Deserialize, Serialize};

use crate::parts::{Collector, Part, Terms};
use crate::{Pass, Plan, Profile, SettingError, SettingValues, Strategy, SweepSettings, async_trait, settings_of};

/// CHERIvoke: stop the world, and sweep the roots and every page that may hold a capability.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cherivoke {
    /// Who sweeps, and how.
    #[serde(flatten)]
    pub sweep: SweepSettings,
}

impl Strategy for Cherivoke {
    fn profile(&self) -> Profile {
        Profile::new("cherivoke", "one sweep with the world stopped")
            .made_of(self)
            .costing("quarantine; a pause that grows with the heap")
    }

    fn collector(&self) -> &dyn Collector {
        self
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }
}

impl Part for Cherivoke {
    fn terms(&self) -> Terms {
        Terms::of_sweep("the collector `cherivoke`")
    }

    fn validate(&self) -> Result<(), SettingError> {
        self.sweep.validate()
    }
}

#[async_trait]
impl Collector for Cherivoke {
    async fn open(&self, pass: &mut Pass) {
        let mut world = pass.stop_the_world().await;
        pass.scan_roots(&mut world);
        pass.sweep(Plan::all_pages().using(self.sweep)).await;
    }
}
