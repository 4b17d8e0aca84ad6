//! Holding a strategy to its promises, in random multi-threaded scenarios.
//!
//! ```
//! use capsweep::fuzz::Fuzzer;
//! # use capsweep::strategies::Cornucopia as MyStrategy;
//!
//! let summary = Fuzzer::new(&MyStrategy::default()).cases(20).run()?;
//! if let Some(failure) = summary.failure {
//!     panic!("{failure}");
//! }
//! # Ok::<(), capsweep::fuzz::FuzzError>(())
//! ```

mod program;

use std::sync::{Arc, mpsc};

pub use capsweep_check::schedule::Decision;
pub use capsweep_check::{
    Activity, Failure, FuzzError, Fuzzer, Reach, Replay, Scenario, Summary, Verdict, Verifier, scenario,
};

pub use self::program::{ProgramFailure, ProgramFuzzer, ProgramSchedule, ProgramSummary};
use crate::events::Relay;
use crate::{Event, Registry, Settings, SettingsError, Violation};

/// A verifier for the strategy, the target and the quarantine policy that `settings` choose.
pub fn verifier_from_settings(settings: &Settings, registry: &Registry) -> Result<Verifier, SettingsError> {
    settings.validate()?;
    Ok(Verifier::new(&*registry.configure(settings)?)
        .policy(settings.heap_policy())
        .target(settings.target.unwrap_or_default()))
}

/// A fuzzer for the strategy, the target, the quarantine policy and the seed that `settings` choose.
pub fn from_settings(settings: &Settings, registry: &Registry) -> Result<Fuzzer, SettingsError> {
    settings.validate()?;
    Ok(Fuzzer::new(&*registry.configure(settings)?)
        .policy(settings.heap_policy())
        .target(settings.target.unwrap_or_default())
        .seed(settings.seed))
}

/// What happened in one scenario.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace {
    /// The events of its first process, in order. A child has a heap and epochs of its own, and is left out.
    pub events: Vec<Event>,
    /// The invariant that ended it, if one was broken.
    pub violation: Option<Violation>,
}

/// Runs `scenario` as `fuzzer` would, so that a test can state properties of its own over the events.
pub fn trace(fuzzer: &Fuzzer, scenario: &Scenario) -> Result<Trace, FuzzError> {
    let (sender, events) = mpsc::channel();
    let relay = Relay { tell: move |event| _ = sender.send(event), follows_forks: false };
    let violation = fuzzer.watch(scenario, Arc::new(relay))?;
    Ok(Trace { events: events.try_iter().collect(), violation })
}
