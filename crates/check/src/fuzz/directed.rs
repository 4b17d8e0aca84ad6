//! Running a scenario under another schedule than that of its seed.

use std::sync::Arc;

use capsweep_engine::Adversary;
use capsweep_os::Violation;

use super::{FuzzError, Fuzzer, Timeline};
use crate::Scenario;
use crate::schedule::{Recording, Rig};

impl Fuzzer {
    /// Stores in `scenario` what its seed decides under this strategy, so that it runs the same way after yield points
    /// have changed. It keeps only its seed if following those decisions gives another verdict, as a timer can cause.
    ///
    /// # Errors
    /// As for [`check`](Self::check).
    pub fn pin(&self, scenario: Scenario) -> Result<Scenario, FuzzError> {
        let recording = Recording::default();
        self.violation_under(&scenario, own_rig(&scenario).recorded(&recording))?;
        let pinned = Scenario { decisions: recording.decisions(), ..scenario.clone() };
        let verdict =
            |scenario| self.trial(scenario, |_| None).map(|outcome| outcome.violation.map(|broken| broken.invariant));
        Ok(if verdict(&pinned)? == verdict(&scenario)? { pinned } else { scenario })
    }

    pub(crate) fn violation_under(&self, scenario: &Scenario, rig: Rig) -> Result<Option<Violation>, FuzzError> {
        Ok(self.rigged_trial(scenario, Some(rig), |_| None)?.violation)
    }

    pub(crate) fn timeline_under(&self, scenario: &Scenario, rig: Rig) -> Result<Vec<String>, FuzzError> {
        let timeline = Timeline::default();
        self.rigged_trial(scenario, Some(rig), |marks| Some(timeline.monitor(marks)))?;
        Ok(timeline.lines())
    }
}

/// The scenario's decisions, and then its seed.
pub(crate) fn own_rig(scenario: &Scenario) -> Rig {
    let rig = Rig::new(Adversary::new(scenario.schedule), Arc::default());
    if scenario.decisions.is_empty() { rig } else { rig.following(&scenario.decisions) }
}
