use serde::{Deserialize, Serialize};

use super::Reloaded;
use crate::parts::{Collector, HeapPolicy, Poisoning};
use crate::{Profile, SettingValues, Strategy, settings_of};

/// After PoisonCap: poison in freed memory, collected by Reloaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Poison {
    /// Its heap policy.
    #[serde(flatten)]
    pub poisoning: Poisoning,
    /// Its collector.
    #[serde(flatten)]
    pub reloaded: Reloaded,
}

impl Strategy for Poison {
    fn profile(&self) -> Profile {
        Profile::new("poison", "freed memory is poisoned, and pointers to poison are revoked")
            .made_of(self)
            .costing("quarantine; filling freed blocks; a sweep that reads each pointer's target")
    }

    fn heap(&self) -> &dyn HeapPolicy {
        &self.poisoning
    }

    fn collector(&self) -> &dyn Collector {
        &self.reloaded
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }
}
