use serde::{Deserialize, Serialize};

use super::Reloaded;
use crate::parts::{Collector, Colours, HeapPolicy, LabelShortage, Trigger};
use crate::{Profile, SettingValues, Strategy, settings_of};

/// PICASSO: colours, collected by Reloaded when they run low.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Picasso {
    /// Its heap policy.
    #[serde(flatten)]
    pub colours: Colours,
    /// Its trigger.
    #[serde(flatten)]
    pub shortage: LabelShortage,
    /// Its collector.
    #[serde(flatten)]
    pub reloaded: Reloaded,
}

impl Strategy for Picasso {
    fn profile(&self) -> Profile {
        Profile::new("picasso", "a colour for each allocation, checked on every access; no quarantine")
            .made_of(self)
            .costing("a table read for each access; a sweep when colours run low")
    }

    fn heap(&self) -> &dyn HeapPolicy {
        &self.colours
    }

    fn trigger(&self) -> &dyn Trigger {
        &self.shortage
    }

    fn collector(&self) -> &dyn Collector {
        &self.reloaded
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }

    fn miniature(&self) -> Option<Box<dyn Strategy>> {
        let shortage = LabelShortage { low_percent: 30 };
        Some(Box::new(Self { colours: self.colours.miniature(), shortage, ..self.clone() }))
    }
}
