use serde::{Deserialize, Serialize};

use super::Reloaded;
use crate::parts::{Collector, HeapPolicy, Versions};
use crate::{Profile, SettingValues, Strategy, settings_of};

/// Memory versions, collected by Reloaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Versioned {
    /// Its heap policy.
    #[serde(flatten)]
    pub versions: Versions,
    /// Its collector.
    #[serde(flatten)]
    pub reloaded: Reloaded,
}

impl Strategy for Versioned {
    fn profile(&self) -> Profile {
        Profile::new("versioned", "a version on each pointer and granule; quarantine only when versions run out")
            .made_of(self)
            .costing("versions in memory; a fraction of Reloaded's sweeps")
    }

    fn heap(&self) -> &dyn HeapPolicy {
        &self.versions
    }

    fn collector(&self) -> &dyn Collector {
        &self.reloaded
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }

    fn miniature(&self) -> Option<Box<dyn Strategy>> {
        Some(Box::new(Self { versions: self.versions.miniature(), ..self.clone() }))
    }
}
