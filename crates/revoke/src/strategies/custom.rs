use serde::{Deserialize, Serialize};

use super::{Cheriot, Cherivoke, Cornucopia, Reloaded, Targeted};
use crate::parts::{
    CheriBsdRule, Collector, Colours, FilteredQuarantine, HeapPolicy, InlineIds, LabelShortage, PaperRule, Poisoning,
    PolicyRule, Quarantine, Trigger, Versions,
};
use crate::{Profile, SettingValues, Strategy, settings_of};

/// Any of the built-in heap policies, triggers and collectors together, chosen by settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Custom {
    /// Which heap policy.
    pub heap: HeapKind,
    /// Which trigger.
    pub trigger: TriggerKind,
    /// Which collector.
    pub collector: CollectorKind,
    #[serde(flatten)]
    colours: Colours,
    #[serde(flatten)]
    versions: Versions,
    #[serde(flatten)]
    poisoning: Poisoning,
    #[serde(flatten)]
    ids: InlineIds,
    #[serde(flatten)]
    shortage: LabelShortage,
    cherivoke: Cherivoke,
    cornucopia: Cornucopia,
    reloaded: Reloaded,
    cheriot: Cheriot,
    targeted: Targeted,
}

/// The built-in heap policies that are safe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HeapKind {
    /// [`Quarantine`].
    #[default]
    Quarantine,
    /// [`FilteredQuarantine`].
    Filtered,
    /// [`Colours`].
    Colours,
    /// [`Versions`].
    Versions,
    /// [`Poisoning`].
    Poison,
    /// [`InlineIds`].
    InlineIds,
}

/// The built-in triggers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TriggerKind {
    /// [`PolicyRule`].
    #[default]
    Policy,
    /// [`PaperRule`].
    Paper,
    /// [`CheriBsdRule`].
    CheriBsd,
    /// [`LabelShortage`].
    Labels,
}

/// The built-in collectors that sweep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CollectorKind {
    /// [`Cherivoke`].
    Cherivoke,
    /// [`Cornucopia`].
    Cornucopia,
    /// [`Reloaded`].
    #[default]
    Reloaded,
    /// [`Cheriot`].
    Cheriot,
    /// [`Targeted`].
    Targeted,
}

impl Strategy for Custom {
    fn profile(&self) -> Profile {
        Profile::new("custom", "any heap policy, trigger and collector together; it promises what its parts do")
            .made_of(self)
            .costing("what its parts cost")
    }

    fn heap(&self) -> &dyn HeapPolicy {
        match self.heap {
            HeapKind::Quarantine => &Quarantine,
            HeapKind::Filtered => &FilteredQuarantine,
            HeapKind::Colours => &self.colours,
            HeapKind::Versions => &self.versions,
            HeapKind::Poison => &self.poisoning,
            HeapKind::InlineIds => &self.ids,
        }
    }

    fn trigger(&self) -> &dyn Trigger {
        match self.trigger {
            TriggerKind::Policy => &PolicyRule,
            TriggerKind::Paper => &PaperRule,
            TriggerKind::CheriBsd => &CheriBsdRule,
            TriggerKind::Labels => &self.shortage,
        }
    }

    fn collector(&self) -> &dyn Collector {
        match self.collector {
            CollectorKind::Cherivoke => &self.cherivoke,
            CollectorKind::Cornucopia => &self.cornucopia,
            CollectorKind::Reloaded => &self.reloaded,
            CollectorKind::Cheriot => &self.cheriot,
            CollectorKind::Targeted => &self.targeted,
        }
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }

    fn miniature(&self) -> Option<Box<dyn Strategy>> {
        let colours = self.colours.miniature();
        Some(Box::new(Self { colours, versions: self.versions.miniature(), ids: self.ids.miniature(), ..self.clone() }))
    }
}
