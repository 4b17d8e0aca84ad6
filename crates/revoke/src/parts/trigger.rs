//! The part that starts epochs.

use serde::{Deserialize, Serialize};

use super::{Labels, Part, Terms};
use crate::SettingError;

/// Decides, at each allocation, whether an epoch is due.
///
/// Whatever it says, an allocation that would fail for want of memory or of a label waits for an epoch first.
pub trait Trigger: Part {
    /// What this allocation should do.
    fn demand(&self, pressure: &Pressure) -> Demand;
}

/// Whether an allocation should start an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Demand {
    /// No.
    None,
    /// Yes, unless one is under way.
    Start,
    /// Yes, and if one is under way, the allocation waits for it first.
    StartOrWait,
}

/// Whose allocator the heap imitates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PolicyKind {
    /// The one that the Reloaded paper describes.
    #[default]
    Paper,
    /// The one that CheriBSD ships.
    CheriBsd,
}

/// The state of a heap, and the user's limits. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pressure {
    /// What is live, plus what is in quarantine.
    pub heap: u64,
    /// What is in quarantine, and no epoch has been asked to clear.
    pub waiting: u64,
    /// The setting `min_quarantine`.
    pub min_quarantine: u64,
    /// The setting `quarantine_ratio`.
    pub quarantine_ratio: f64,
    /// The setting `policy`.
    pub policy: PolicyKind,
    /// The heap policy's supply of labels, if it has one.
    pub labels: Option<Labels>,
}

impl Pressure {
    /// Whether what is waiting is more than the user's share of the heap.
    #[inline]
    pub fn exceeds_ratio(&self) -> bool {
        self.waiting as f64 > self.heap as f64 * self.quarantine_ratio
    }
}

/// The Reloaded paper's rule. An epoch is due when quarantine exceeds both the floor and its share of the heap, and an
/// allocation waits if that happens again before the epoch ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct PaperRule;

impl Part for PaperRule {
    fn terms(&self) -> Terms {
        Terms::new("the paper's rule")
    }
}

impl Trigger for PaperRule {
    #[inline]
    fn demand(&self, pressure: &Pressure) -> Demand {
        let is_due = pressure.waiting > pressure.min_quarantine && pressure.exceeds_ratio();
        if is_due { Demand::StartOrWait } else { Demand::None }
    }
}

/// The rule of CheriBSD's `mrs` in its asynchronous mode. The floor applies to the whole heap, and nothing waits.
#[derive(Clone, Copy, Debug, Default)]
pub struct CheriBsdRule;

impl Part for CheriBsdRule {
    fn terms(&self) -> Terms {
        Terms::new("CheriBSD's rule")
    }
}

impl Trigger for CheriBsdRule {
    #[inline]
    fn demand(&self, pressure: &Pressure) -> Demand {
        let is_due = pressure.heap >= pressure.min_quarantine && pressure.exceeds_ratio();
        if is_due { Demand::Start } else { Demand::None }
    }
}

/// The [`PaperRule`] or the [`CheriBsdRule`], whichever the setting `policy` names.
#[derive(Clone, Copy, Debug, Default)]
pub struct PolicyRule;

impl Part for PolicyRule {
    fn terms(&self) -> Terms {
        Terms::new("the policy's rule")
    }
}

impl Trigger for PolicyRule {
    #[inline]
    fn demand(&self, pressure: &Pressure) -> Demand {
        match pressure.policy {
            PolicyKind::Paper => PaperRule.demand(pressure),
            PolicyKind::CheriBsd => CheriBsdRule.demand(pressure),
        }
    }
}

/// PICASSO's rule: an epoch is due when labels run low. Blocks that are in quarantine follow the [`PolicyRule`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LabelShortage {
    /// A sweep starts when less than this percentage of the labels is free.
    pub low_percent: u32,
}

impl Default for LabelShortage {
    fn default() -> Self {
        Self { low_percent: 1 }
    }
}

impl Part for LabelShortage {
    fn terms(&self) -> Terms {
        Terms::new("a shortage of labels")
    }

    fn validate(&self) -> Result<(), SettingError> {
        SettingError::check("low_percent", self.low_percent, 0..=100)
    }
}

impl Trigger for LabelShortage {
    #[inline]
    fn demand(&self, pressure: &Pressure) -> Demand {
        let is_low =
            |labels: Labels| u64::from(labels.free) * 100 < u64::from(labels.total) * u64::from(self.low_percent);
        let is_due = pressure.labels.is_some_and(|labels| is_low(labels) && labels.is_worth_a_sweep());
        PolicyRule.demand(pressure).max(if is_due { Demand::Start } else { Demand::None })
    }
}
