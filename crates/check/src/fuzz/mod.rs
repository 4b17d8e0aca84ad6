//! Running many scenarios, and explaining the first that fails.

mod corpus;
pub(crate) mod directed;
mod reach;
mod replay;
mod shrink;
mod spares;
mod survey;
mod timeline;
mod trial;

use std::fmt;
use std::ops::AddAssign;
use std::sync::Arc;

use capsweep_alloc_shim::Policy;
use capsweep_cap::Target;
use capsweep_engine::Random;
use capsweep_os::{Monitor, StartError, Violation};
use capsweep_revoke::{SettingError, Strategy};
use parking_lot::Mutex;
use rayon::prelude::*;

use self::corpus::Corpus;
pub use self::reach::Reach;
pub use self::replay::Replay;
use self::spares::Spares;
use self::survey::Survey;
use self::timeline::Timeline;
use self::trial::Outcome;
use crate::Scenario;

const DEFAULT_CASES: u64 = 10_000;
/// A batch of scenarios runs in parallel, and the next learns from it. Its size must not depend on the host.
const SMALLEST_BATCH: u64 = 8;
const LARGEST_BATCH: u64 = 2048;

/// Holds one strategy to its promises, and to `no-stale-at-reuse` whether or not that is one of them.
pub struct Fuzzer {
    strategy: Box<dyn Strategy>,
    policy: Policy,
    target: Target,
    cases: u64,
    seed: u64,
    shrinks: bool,
    spares: Spares,
}

/// What a run of the fuzzer found. It does not depend on the number of host threads.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// How many scenarios passed, or passed before the first that failed.
    pub passed: u64,
    /// What those scenarios did.
    pub activity: Activity,
    /// How far they went.
    pub reach: Reach,
    /// The first failure, shrunk.
    pub failure: Option<Failure>,
}

/// Totals that show whether scenarios exercised the strategy at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// Guest instructions run.
    pub instructions: u64,
    /// Epochs completed.
    pub epochs: u64,
    /// Tags cleared.
    pub capabilities_revoked: u64,
    /// Faults at the load barrier.
    pub load_faults: u64,
}

impl AddAssign for Activity {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.epochs += other.epochs;
        self.capabilities_revoked += other.capabilities_revoked;
        self.load_faults += other.load_faults;
    }
}

/// A scenario in which a strategy breaks an invariant. It displays as a report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The scenario.
    pub scenario: Scenario,
    /// What went wrong.
    pub violation: Violation,
    /// What each thread and the revoker did until then, in order.
    pub timeline: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "scenario:\n{}\ntimeline:\n", self.scenario)?;
        self.timeline.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        write!(f, "\n{}", self.violation)
    }
}

/// Why the fuzzer could not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FuzzError {
    /// One of the strategy's settings is out of range.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// No machine could be made.
    #[error(transparent)]
    Start(#[from] StartError),
    /// The scenario has more than [`Scenario::MOST_STEPS`] steps.
    #[error("the scenario has {0} steps, but may have at most {most}", most = Scenario::MOST_STEPS)]
    TooLong(usize),
    /// The scenario's loops are beyond a limit.
    #[error("the scenario has {has} {what}, but may have at most {most}")]
    #[non_exhaustive]
    TooLarge {
        /// What is limited.
        what: &'static str,
        /// How many it has.
        has: u64,
        /// The limit.
        most: u64,
    },
    /// The text is not a replay file.
    #[error("not a replay file: {0}")]
    Malformed(String),
    /// The replay file has another version of the format.
    #[error("the replay file has version {0}, but this capsweep reads versions 1 to {ours}", ours = Replay::VERSION)]
    Version(u64),
    /// The replay file holds a program's schedule, which `capsweep fuzz --replay` runs.
    #[error("the replay file is of a program, and not of a scenario")]
    ProgramReplay,
    /// A scenario that was given to a [`Verifier`](crate::Verifier) waits for time to pass.
    #[error("the scenario sleeps or sets a timer, and an exhaustive search does not explore when that ends")]
    Timer,
}

impl Fuzzer {
    /// A fuzzer that will run 10,000 scenarios from seed 0, each with a fresh clone of `strategy`.
    pub fn new(strategy: &dyn Strategy) -> Self {
        Self {
            strategy: strategy.replicate(),
            policy: Policy::default(),
            target: Target::default(),
            cases: DEFAULT_CASES,
            seed: 0,
            shrinks: true,
            spares: Spares::default(),
        }
    }

    /// Sets the target that scenarios are compiled for, whose page-table bits the strategy then works with.
    #[must_use]
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Sets the number of scenarios.
    #[must_use]
    pub fn cases(self, cases: u64) -> Self {
        Self { cases, ..self }
    }

    /// Sets the seed. Different seeds give unrelated scenarios.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets whether a failure is shrunk, which may take some seconds. By default it is.
    #[must_use]
    pub fn shrinking(self, shrinks: bool) -> Self {
        Self { shrinks, ..self }
    }

    /// Sets the quarantine policy, apart from what each [`Scenario`] chooses.
    #[must_use]
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Runs scenarios on rayon's current thread pool, until one fails or all have passed.
    ///
    /// # Errors
    /// If the strategy's settings are invalid, or the host has no memory for a machine.
    pub fn run(&self) -> Result<Summary, FuzzError> {
        self.run_with_progress(|_| {})
    }

    /// The same, and calls `progress` from time to time with the number that have passed.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_with_progress(&self, mut progress: impl FnMut(u64)) -> Result<Summary, FuzzError> {
        let first = Random::new(self.seed).bits();
        let mut corpus = Corpus::default();
        let mut summary = Summary::default();
        while summary.passed < self.cases {
            // Batches start small, since a broken strategy usually fails soon.
            let batch = (summary.passed / 8).clamp(SMALLEST_BATCH, LARGEST_BATCH);
            let cases = summary.passed..self.cases.min(summary.passed.saturating_add(batch));
            let scenarios: Vec<_> = cases.map(|case| corpus.scenario(first.wrapping_add(case))).collect();
            let results: Vec<_> = scenarios.par_iter().with_max_len(1).map(|scenario| self.survey(scenario)).collect();
            for (scenario, result) in scenarios.into_iter().zip(results) {
                let (outcome, survey) = result?;
                if let Some(violation) = outcome.violation {
                    summary.failure = Some(self.minimise(scenario, violation)?);
                    return Ok(summary);
                }
                corpus.offer(scenario, survey.states);
                summary.passed += 1;
                summary.activity += outcome.activity;
                summary.reach.include(survey.reach);
                summary.reach.states = corpus.states();
                summary.reach.kept = corpus.len();
            }
            progress(summary.passed);
        }
        Ok(summary)
    }

    /// Runs one scenario as it is, and explains its failure if it fails.
    ///
    /// # Errors
    /// As for [`run`](Self::run), or if the scenario is too long.
    pub fn check(&self, scenario: &Scenario) -> Result<Option<Failure>, FuzzError> {
        let Some(violation) = self.trial(scenario, |_| None)?.violation else { return Ok(None) };
        self.explain(scenario.clone(), violation).map(Some)
    }

    /// Runs one scenario with `monitor` beside the checker, and gives its violation if it has one.
    #[doc(hidden)]
    pub fn watch(&self, scenario: &Scenario, monitor: Arc<dyn Monitor>) -> Result<Option<Violation>, FuzzError> {
        Ok(self.trial(scenario, |_| Some(monitor))?.violation)
    }

    fn survey(&self, scenario: &Scenario) -> Result<(Outcome, Survey), FuzzError> {
        let survey = Arc::new(Mutex::default());
        let outcome = self.trial(scenario, |marks| Some(Survey::monitor(&survey, marks)))?;
        Ok((outcome, std::mem::take(&mut *survey.lock())))
    }

    fn minimise(&self, scenario: Scenario, violation: Violation) -> Result<Failure, FuzzError> {
        let violation_in = |scenario: &Scenario| self.trial(scenario, |_| None).ok()?.violation;
        let fails_alike = |scenario: &_| violation_in(scenario).is_some_and(|new| new.invariant == violation.invariant);
        let smallest = if self.shrinks { shrink::shrink(scenario, fails_alike) } else { scenario };
        let smallest = self.pin(smallest)?;
        let violation = violation_in(&smallest).unwrap_or(violation);
        self.explain(smallest, violation)
    }

    fn explain(&self, scenario: Scenario, violation: Violation) -> Result<Failure, FuzzError> {
        let timeline = Timeline::default();
        self.trial(&scenario, |marks| Some(timeline.monitor(marks)))?;
        Ok(Failure { scenario, violation, timeline: timeline.lines() })
    }
}
