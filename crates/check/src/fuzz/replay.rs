//! The file in which a failure is saved.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{FuzzError, Scenario};

/// A scenario with what is needed to run it again.
///
/// In version 1 of the format a schedule is only a seed. Version 2 adds its [decisions](Scenario::decisions).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Replay {
    version: u64,
    /// The strategy's name.
    pub strategy: String,
    /// The settings that it ran with, in the form of whoever saves the file.
    pub settings: Value,
    /// What went wrong, for people to read.
    pub violation: String,
    /// The scenario.
    pub scenario: Scenario,
}

impl Replay {
    /// The version of the format that is written. Earlier ones are read too.
    pub const VERSION: u64 = 2;

    /// A record of `failure`.
    pub fn new(strategy: impl Into<String>, settings: Value, failure: &super::Failure) -> Self {
        let (violation, scenario) = (failure.violation.to_string(), failure.scenario.clone());
        Self { version: Self::VERSION, strategy: strategy.into(), settings, violation, scenario }
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every field is plain data") + "\n"
    }

    /// Reads a file's text.
    ///
    /// # Errors
    /// If it is not the replay file of a scenario, or has a later version.
    pub fn from_json(text: &str) -> Result<Self, FuzzError> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
            program: Option<IgnoredAny>,
        }
        let malformed = |error: serde_json::Error| FuzzError::Malformed(error.to_string());
        match serde_json::from_str(text).map_err(malformed)? {
            Header { version: 1..=Self::VERSION, program: None } => serde_json::from_str(text).map_err(malformed),
            Header { version: 1..=Self::VERSION, program: Some(_) } => Err(FuzzError::ProgramReplay),
            Header { version, .. } => Err(FuzzError::Version(version)),
        }
    }
}
