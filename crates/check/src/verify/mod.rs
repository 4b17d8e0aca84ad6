//! Running every schedule of a few small scenarios, up to a bound on preemptions.

mod explorer;
mod scenarios;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use capsweep_alloc_shim::Policy;
use capsweep_cap::Target;
use capsweep_os::Violation;
use capsweep_revoke::{Invariant, Strategy};
use parking_lot::Mutex;
use rayon::prelude::*;

use self::explorer::{Deviation, Explorer, Trace};
use crate::schedule::{Probe, Recording, Rig};
use crate::{Failure, FuzzError, Fuzzer, Scenario};

/// Holds one strategy to what a [`Fuzzer`] does, under every schedule that preempts at most so many times.
///
/// A preemption is a switch away from a task that could go on. Switches at which a task waits or ends are free, and
/// every choice at them is explored. The strategy must be deterministic.
pub struct Verifier {
    fuzzer: Fuzzer,
    scenarios: Vec<Scenario>,
    preemptions: u32,
    reduces: bool,
}

/// What a search found. It does not depend on the number of host threads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// The bound that was explored, or the fewest preemptions with which a scenario fails.
    pub preemptions: u32,
    /// How many scenarios were explored to that bound.
    pub scenarios: usize,
    /// How many of their schedules were run.
    pub schedules: u64,
    /// The first scenario that fails with so few preemptions, under the schedule with the shortest timeline.
    pub failure: Option<Failure>,
}

/// What the schedules below one came to.
#[derive(Default)]
struct Findings {
    schedules: u64,
    shortest: Option<Counterexample>,
}

struct Counterexample {
    schedule: Vec<Deviation>,
    violation: Violation,
    timeline: Vec<String>,
}

impl Findings {
    fn merged(self, later: Self) -> Self {
        let shortest = self.shortest.into_iter().chain(later.shortest).min_by_key(|found| found.timeline.len());
        Self { schedules: self.schedules + later.schedules, shortest }
    }
}

impl Verifier {
    /// The bound unless another is set.
    pub const DEFAULT_PREEMPTIONS: u32 = 2;

    /// A search of the [standard scenarios](Self::standard_scenarios), each run with a fresh clone of `strategy`.
    pub fn new(strategy: &dyn Strategy) -> Self {
        Self {
            fuzzer: Fuzzer::new(strategy),
            scenarios: Self::standard_scenarios(),
            preemptions: Self::DEFAULT_PREEMPTIONS,
            reduces: true,
        }
    }

    /// Scenarios of two threads, in which one does a dangerous thing with a freed pointer while an epoch runs.
    pub fn standard_scenarios() -> Vec<Scenario> {
        scenarios::standard()
    }

    /// Explores these scenarios instead. Their own schedules are ignored, and none may sleep or set a timer.
    #[must_use]
    pub fn scenarios(self, scenarios: impl IntoIterator<Item = Scenario>) -> Self {
        Self { scenarios: scenarios.into_iter().collect(), ..self }
    }

    /// Sets the bound. Each further preemption multiplies the time by some tens.
    #[must_use]
    pub fn preemptions(self, preemptions: u32) -> Self {
        Self { preemptions, ..self }
    }

    /// Sets whether schedules that only reorder independent steps are left out. By default they are.
    #[must_use]
    pub fn reducing(self, reduces: bool) -> Self {
        Self { reduces, ..self }
    }

    /// Sets the quarantine policy, apart from what each [`Scenario`] chooses.
    #[must_use]
    pub fn policy(self, policy: Policy) -> Self {
        Self { fuzzer: self.fuzzer.policy(policy), ..self }
    }

    /// Sets the target that scenarios are compiled for.
    #[must_use]
    pub fn target(self, target: Target) -> Self {
        Self { fuzzer: self.fuzzer.target(target), ..self }
    }

    /// Explores on rayon's current thread pool: every scenario with no preemption, then with one, and so on.
    ///
    /// # Errors
    /// If the strategy's settings are invalid, a scenario is too long or uses a timer, or the host has no memory.
    pub fn run(&self) -> Result<Verdict, FuzzError> {
        self.run_with_progress(|_| {})
    }

    /// The same, and calls `progress` after each scenario with the verdict so far at the present bound.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_with_progress(&self, mut progress: impl FnMut(&Verdict)) -> Result<Verdict, FuzzError> {
        let mut preemptions = 0;
        loop {
            let mut verdict = Verdict { preemptions, scenarios: 0, schedules: 0, failure: None };
            for scenario in &self.scenarios {
                let findings = self.explore(scenario, &[], preemptions)?;
                verdict.scenarios += 1;
                verdict.schedules += findings.schedules;
                if let Some(counterexample) = findings.shortest {
                    verdict.failure = Some(self.explain(scenario, counterexample)?);
                    return Ok(verdict);
                }
                progress(&verdict);
            }
            if preemptions == self.preemptions {
                return Ok(verdict);
            }
            preemptions += 1;
        }
    }

    /// Runs `schedule`, and all that extend it with at most `budget` more preemptions.
    fn explore(&self, scenario: &Scenario, schedule: &[Deviation], budget: u32) -> Result<Findings, FuzzError> {
        let (rig, trace) = rig_for(schedule);
        let violation = self.fuzzer.violation_under(scenario, rig)?;
        let mut branches = self.branches(&trace, schedule, budget)?;
        let mut findings = Findings { schedules: 1, shortest: None };
        if let Some(violation) = violation {
            if violation.invariant == Invariant::Progress {
                // A run that loops has no end of branches.
                branches.clear();
            }
            let timeline = self.fuzzer.timeline_under(scenario, rig_for(schedule).0)?;
            findings.shortest = Some(Counterexample { schedule: schedule.to_vec(), violation, timeline });
        }
        let explore = |branch: Deviation| {
            self.explore(scenario, &[schedule, &[branch]].concat(), budget - u32::from(branch.preempts))
        };
        let below = branches.into_par_iter().map(explore).try_reduce(Findings::default, |a, b| Ok(a.merged(b)))?;
        Ok(findings.merged(below))
    }

    fn branches(&self, trace: &Mutex<Trace>, schedule: &[Deviation], budget: u32) -> Result<Vec<Deviation>, FuzzError> {
        let trace = std::mem::take(&mut *trace.lock());
        if trace.has_timer {
            return Err(FuzzError::Timer);
        }
        let mut branches = if self.reduces { trace.needed_branches(schedule) } else { trace.all_branches() };
        branches.retain(|branch| budget > 0 || !branch.preempts);
        Ok(branches)
    }

    fn explain(&self, scenario: &Scenario, found: Counterexample) -> Result<Failure, FuzzError> {
        let recording = Recording::default();
        self.fuzzer.violation_under(scenario, rig_for(&found.schedule).0.recorded(&recording))?;
        let scenario = Scenario { decisions: recording.decisions(), ..scenario.clone() };
        // The report is that of a replay, whose clock may read otherwise.
        let replayed = self.fuzzer.check(&scenario)?;
        Ok(replayed.unwrap_or(Failure { scenario, violation: found.violation, timeline: found.timeline }))
    }
}

fn rig_for(schedule: &[Deviation]) -> (Rig, Arc<Mutex<Trace>>) {
    let probe = Arc::<Probe>::default();
    let trace = Arc::<Mutex<Trace>>::default();
    (Rig::new(Explorer::new(schedule, probe.clone(), trace.clone()), probe), trace)
}
