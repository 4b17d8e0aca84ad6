//! The settings `machine` and `policy`, which give other settings their defaults.

use std::collections::BTreeSet;

use capsweep_model::MachineKind;
use capsweep_revoke::parts::PolicyKind;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Settings, tree};

/// The keys that have been set by name. A preset leaves them alone, whether it comes before them or after.
#[derive(Clone, Debug, Default)]
pub(super) struct Chosen(BTreeSet<String>);

/// Settings with the same values are equal, however they came by them.
impl PartialEq for Chosen {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Chosen {
    pub(super) fn with(&self, key: String) -> Self {
        Self(self.0.iter().cloned().chain([key]).collect())
    }

    /// Moves the values in the table `name` from one preset to another, but for those that have been changed.
    fn follow<T: Serialize + DeserializeOwned>(&self, name: &str, table: &mut T, from: &T, to: &T) {
        let [mut values, from, to] = [table, from, to].map(tree::tree_of);
        let leaves = tree::leaves("", &values).into_iter().zip(tree::leaves("", &from)).zip(tree::leaves("", &to));
        for (((key, value), (_, old)), (_, new)) in leaves {
            if value == old && !self.0.contains(&format!("{name}.{key}")) {
                tree::insert(&mut values, &key, new);
            }
        }
        *table = serde_json::from_value(values).expect("each value comes from a table of this type");
    }
}

impl Settings {
    /// The real machine that `sim` and `model` take their defaults from.
    pub fn machine(&self) -> MachineKind {
        self.machine
    }

    /// Chooses the machine. What has been changed in `sim` and `model` stays.
    pub fn set_machine(&mut self, machine: MachineKind) {
        let old = std::mem::replace(&mut self.machine, machine);
        if old != machine {
            self.chosen.follow("sim", &mut self.sim, &old.sim(), &machine.sim());
            self.chosen.follow("model", &mut self.model, &old.model(), &machine.model());
        }
    }

    /// Whose allocator the heap imitates.
    pub fn policy(&self) -> PolicyKind {
        self.policy
    }

    /// Chooses the policy. CheriBSD's switches `clear_on_reuse` off, unless that has been [set](Self::set).
    pub fn set_policy(&mut self, policy: PolicyKind) {
        let clears = |policy| policy != PolicyKind::CheriBsd;
        let old = std::mem::replace(&mut self.policy, policy);
        if self.clear_on_reuse == clears(old) && !self.chosen.0.contains("clear_on_reuse") {
            self.clear_on_reuse = clears(policy);
        }
    }
}
