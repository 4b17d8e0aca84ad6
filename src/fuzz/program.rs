//! Running a whole program under many hostile schedules.

use std::fmt;

use capsweep_check::schedule::{Decision, Recording, Rig};
use capsweep_engine::Random;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Check, EngineKind, Error, MachineBuilder, Stop};

/// A hostile run is taken to be stuck after so many times the calm run's instructions, and this many more.
const STUCK_FACTOR: u64 = 100;
const STUCK_MARGIN: u64 = 50_000_000;
/// How many runs each host thread makes between reports of progress.
const BATCH: u64 = 4;

/// Looks for a schedule under which a program faults, deadlocks, hangs or exits with another status than 0.
///
/// Each run has the checker on, and its changes to files go to a private copy. The first has a calm schedule.
///
/// ```
/// use capsweep::fuzz::ProgramFuzzer;
/// use capsweep::{Machine, Program};
///
/// let program = Program::from_c("int main(void) { return 0; }")?;
/// let summary = ProgramFuzzer::new(|| Machine::builder(&program)).runs(5).run()?;
/// if let Some(failure) = summary.failure {
///     panic!("{failure}");
/// }
/// # Ok::<(), capsweep::Error>(())
/// ```
pub struct ProgramFuzzer<'a> {
    machine: Box<dyn Fn() -> MachineBuilder + Send + Sync + 'a>,
    runs: u64,
    seed: u64,
    finds_bugs: bool,
}

/// One run's schedule. It can be stored, and [run again](ProgramFuzzer::check).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ProgramSchedule {
    /// Decides the guest's random bytes, the forced epochs, and what happens once `decisions` have run out.
    pub seed: u64,
    /// Whether threads only take fair turns, and no epoch is forced.
    pub calm: bool,
    /// When the run is taken to be stuck, unless the settings have a limit.
    pub max_instructions: Option<u64>,
    /// Who runs, and how far.
    pub decisions: Vec<Decision>,
}

/// What a search found. It does not depend on the number of host threads.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ProgramSummary {
    /// How many runs passed, or passed before the first that failed.
    pub passed: u64,
    /// The instructions of those runs.
    pub instructions: u64,
    /// The epochs that they completed.
    pub epochs: u64,
    /// The first failure.
    pub failure: Option<ProgramFailure>,
}

/// A run that did not exit with status 0. It displays as its stop.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProgramFailure {
    /// How it ended.
    pub stop: Stop,
    /// What it wrote to standard output, if that is captured.
    pub stdout: Vec<u8>,
    /// The same for standard error.
    pub stderr: Vec<u8>,
    /// What leads there.
    pub schedule: ProgramSchedule,
}

impl fmt::Display for ProgramFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stop.fmt(f)
    }
}

impl<'a> ProgramFuzzer<'a> {
    /// How many runs it makes unless told otherwise.
    pub const DEFAULT_RUNS: u64 = 1000;

    /// A fuzzer that calls `machine` for each run. It replaces the engine, the seed and `find_bugs` in the settings.
    pub fn new(machine: impl Fn() -> MachineBuilder + Send + Sync + 'a) -> Self {
        Self { machine: Box::new(machine), runs: Self::DEFAULT_RUNS, seed: 0, finds_bugs: true }
    }

    /// Sets the number of runs.
    #[must_use]
    pub fn runs(self, runs: u64) -> Self {
        Self { runs, ..self }
    }

    /// Sets the seed. Different seeds give unrelated schedules.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets [`find_bugs`](crate::Settings::find_bugs), which stops a use-after-free at once. By default it is on.
    #[must_use]
    pub fn finding_bugs(self, finds_bugs: bool) -> Self {
        Self { finds_bugs, ..self }
    }

    /// Makes the runs on rayon's current thread pool, until one fails or all have passed.
    ///
    /// # Errors
    /// If a machine cannot be built.
    pub fn run(&self) -> Result<ProgramSummary, Error> {
        self.run_with_progress(|_| {})
    }

    /// The same, and calls `progress` from time to time with the number that have passed.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_with_progress(&self, mut progress: impl FnMut(u64)) -> Result<ProgramSummary, Error> {
        let first_seed = Random::new(self.seed).bits();
        let mut summary = ProgramSummary::default();
        let mut max_instructions = None;
        while summary.passed < self.runs {
            let calm = summary.passed == 0;
            let batch = if calm { 1 } else { BATCH * rayon::current_num_threads() as u64 };
            let runs = summary.passed..self.runs.min(summary.passed.saturating_add(batch));
            let schedule = |run: u64| {
                // Programs that read JSON numbers as doubles keep 53 bits.
                let seed = first_seed.wrapping_add(run) & u64::from(u32::MAX);
                ProgramSchedule { seed, calm, max_instructions, decisions: Vec::new() }
            };
            let outcomes: Vec<_> = runs.into_par_iter().map(|run| self.run_once(&schedule(run), None)).collect();
            for outcome in outcomes {
                let outcome = outcome?;
                if let Some(failure) = outcome.failure {
                    summary.failure = Some(self.with_decisions(failure)?);
                    return Ok(summary);
                }
                summary.passed += 1;
                summary.instructions += outcome.instructions;
                summary.epochs += outcome.epochs;
            }
            max_instructions.get_or_insert(summary.instructions.saturating_mul(STUCK_FACTOR) + STUCK_MARGIN);
            progress(summary.passed);
        }
        Ok(summary)
    }

    /// Runs the program under one schedule, and gives its failure if it fails.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn check(&self, schedule: &ProgramSchedule) -> Result<Option<ProgramFailure>, Error> {
        Ok(self.run_once(schedule, None)?.failure)
    }

    /// Records what the failure's seed decides. The seed alone is kept if following that does not end the same way.
    fn with_decisions(&self, failure: ProgramFailure) -> Result<ProgramFailure, Error> {
        let recording = Recording::default();
        self.run_once(&failure.schedule, Some(&recording))?;
        let followed = self.check(&ProgramSchedule { decisions: recording.decisions(), ..failure.schedule.clone() })?;
        Ok(followed.filter(|again| again.stop.exit_status() == failure.stop.exit_status()).unwrap_or(failure))
    }

    fn run_once(&self, schedule: &ProgramSchedule, recording: Option<&Recording>) -> Result<ProgramSummary, Error> {
        let builder = (self.machine)().io(|io| io.scratch = true).configure(|settings| {
            settings.engine = EngineKind::Sim;
            settings.seed = schedule.seed;
            settings.find_bugs = self.finds_bugs;
            settings.max_instructions = settings.max_instructions.or(schedule.max_instructions);
            if settings.check == Check::Off {
                settings.check = Check::Promised;
            }
        });
        let mut machine = builder.build_rigged(Some(&|frequency| {
            let rig = if schedule.calm { Rig::calm(schedule.seed) } else { Rig::hostile(schedule.seed, frequency) };
            let rig = if schedule.decisions.is_empty() { rig } else { rig.following(&schedule.decisions) };
            recording.into_iter().fold(rig, Rig::recorded)
        }))?;
        let stop = machine.run();
        let report = machine.report();
        let failure = (!stop.is_success()).then(|| ProgramFailure {
            stop,
            stdout: machine.stdout(),
            stderr: machine.stderr(),
            schedule: schedule.clone(),
        });
        let passed = failure.is_none().into();
        Ok(ProgramSummary { passed, instructions: report.instructions, epochs: report.revocation.epochs, failure })
    }
}
