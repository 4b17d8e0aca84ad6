use serde::{Deserialize, Serialize};

use crate::parts::{Collector, Part, Terms};
use crate::{
    Assist, Pass, Plan, Profile, SettingError, SettingValues, Strategy, SweepSettings, async_trait, settings_of,
};

/// Cornucopia: sweep while the program runs, then stop it and sweep the roots and the pages that it has stored
/// capabilities to meanwhile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cornucopia {
    /// Who sweeps, and how.
    #[serde(flatten)]
    pub sweep: SweepSettings,
    /// Further concurrent passes over the re-dirtied pages, in the hope of leaving fewer for the pause.
    pub extra_passes: u32,
}

impl Strategy for Cornucopia {
    fn profile(&self) -> Profile {
        Profile::new("cornucopia", "a concurrent sweep, then a stopped sweep of the re-dirtied pages")
            .made_of(self)
            .costing("quarantine; a sweep; a pause that grows with the program's stores")
    }

    fn collector(&self) -> &dyn Collector {
        self
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }
}

impl Part for Cornucopia {
    fn terms(&self) -> Terms {
        Terms::of_sweep("the collector `cornucopia`").needing(&[Assist::RedirtyTracking])
    }

    fn validate(&self) -> Result<(), SettingError> {
        self.sweep.validate()?;
        SettingError::check("extra_passes", self.extra_passes, 0..=16)
    }
}

#[async_trait]
impl Collector for Cornucopia {
    async fn sweep(&self, pass: &mut Pass) {
        pass.sweep(Plan::all_pages().watching_stores().using(self.sweep)).await;
        for _ in 0..self.extra_passes {
            pass.sweep(Plan::redirtied_pages().watching_stores().using(self.sweep)).await;
        }
    }

    async fn close(&self, pass: &mut Pass) {
        let mut world = pass.stop_the_world().await;
        pass.scan_roots(&mut world);
        pass.sweep(Plan::redirtied_pages().using(self.sweep)).await;
    }
}
