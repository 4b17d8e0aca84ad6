use serde::{Deserialize, Serialize};

use super::Reloaded;
use crate::parts::{Collector, HeapPolicy, InlineIds};
use crate::{Profile, SettingValues, Strategy, settings_of};

/// After CHERI-D: object IDs that lie beside the data, collected by Reloaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct InlineId {
    /// Its heap policy.
    #[serde(flatten)]
    pub ids: InlineIds,
    /// Its collector.
    #[serde(flatten)]
    pub reloaded: Reloaded,
}

impl Strategy for InlineId {
    fn profile(&self) -> Profile {
        Profile::new("inline-id", "an ID at the end of each small block, matched on every access")
            .made_of(self)
            .costing("a byte of padding; an ID read for each access; a fraction of Reloaded's sweeps")
    }

    fn heap(&self) -> &dyn HeapPolicy {
        &self.ids
    }

    fn collector(&self) -> &dyn Collector {
        &self.reloaded
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }

    fn miniature(&self) -> Option<Box<dyn Strategy>> {
        Some(Box::new(Self { ids: self.ids.miniature(), ..self.clone() }))
    }
}
