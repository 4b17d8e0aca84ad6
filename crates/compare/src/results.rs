//! Finished runs, as `--json` stores them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;

use capsweep::Report;
use serde::{Deserialize, Serialize};

use crate::units::printable;
use crate::{BASELINE, Error, Plan};

const SCHEMA: u32 = 1;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Where a run stands in its comparison.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Position {
    /// Its number among all the runs of the plan, from 0.
    pub index: usize,
    /// The workload's name.
    pub workload: String,
    /// The program's arguments.
    pub arguments: Vec<String>,
    /// The value of each varied setting.
    pub point: Vec<(String, String)>,
    /// The variant's name.
    pub variant: String,
}

/// How a run ended, as far as comparing it with another goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The guest exited.
    Exited {
        /// Its exit status.
        code: i64,
        /// The SHA-256 hash of its standard output.
        output: String,
    },
    /// It faulted, deadlocked, broke an invariant or reached a limit.
    Failed(String),
}

/// One run: its report, with two more fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// Where it stands in its comparison.
    pub position: Position,
    /// How it ended.
    pub ending: Ending,
    /// What it measured.
    #[serde(flatten)]
    pub report: Report,
}

/// The runs of a plan, or of some of its shards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    schema: u32,
    /// A hash of all that decides the runs: the build of capsweep, the programs, their arguments and their settings.
    plan: String,
    /// How many runs the whole plan has.
    planned: usize,
    /// Whether each run's output has to be the baseline's.
    check_output: bool,
    /// The variant that the others are set against.
    #[serde(default = "default_baseline")]
    baseline: String,
    runs: Vec<Run>,
}

fn default_baseline() -> String {
    BASELINE.into()
}

impl Results {
    pub(crate) fn new(plan: &Plan, identity: String, planned: usize, runs: Vec<Run>) -> Self {
        let baseline = plan.baseline.clone();
        Self { schema: SCHEMA, plan: identity, planned, check_output: plan.check_output, baseline, runs }
    }

    /// The variant that the others are set against.
    pub fn baseline(&self) -> &str {
        &self.baseline
    }

    /// The same runs, set against another of their variants.
    pub fn against(self, baseline: &str) -> Result<Self, Error> {
        let variants: BTreeSet<_> = self.runs.iter().map(|run| run.position.variant.as_str()).collect();
        if !variants.contains(baseline) {
            let known = variants.into_iter().map(printable).collect();
            return Err(Error::UnknownBaseline { name: baseline.into(), known });
        }
        Ok(Self { baseline: baseline.into(), ..self })
    }

    /// The runs, in the order of the plan.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Whether every run of the plan is here.
    pub fn is_complete(&self) -> bool {
        self.runs.len() == self.planned
    }

    pub(crate) fn checks_output(&self) -> bool {
        self.check_output
    }

    /// The text of a results file.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every key is a string") + "\n"
    }

    /// Reads a results file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            schema: u32,
        }
        let invalid = |cause: String| Error::Results { path: path.to_owned(), cause };
        let unusable = |error: serde_json::Error| {
            if error.is_io() { Error::reading(path)(error.into()) } else { invalid(error.to_string()) }
        };
        // A file may be large and good, so it has no limit. It is read only for as long as it is JSON.
        let mut file = io::BufReader::new(File::open(path).map_err(Error::reading(path))?);
        if file.fill_buf().map_err(Error::reading(path))?.starts_with(BYTE_ORDER_MARK) {
            file.consume(BYTE_ORDER_MARK.len());
        }
        let mut file = Recorded { file, bytes: Vec::new() };
        match serde_json::from_reader(io::BufReader::new(&mut file)).map_err(unusable)? {
            Header { schema: SCHEMA } => serde_json::from_slice(&file.bytes).map_err(unusable),
            Header { schema } => Err(invalid(format!("its schema is {schema}, and this capsweep reads {SCHEMA}"))),
        }
    }

    /// Joins the shards of one plan, in any order, into what a single run of it would have given.
    pub fn merge(shards: impl IntoIterator<Item = Self>) -> Result<Self, Error> {
        let mut shards = shards.into_iter().peekable();
        let first = shards.peek().ok_or(Error::Empty("results files"))?;
        let mut merged =
            Self { plan: first.plan.clone(), baseline: first.baseline.clone(), runs: Vec::new(), ..*first };
        let mut runs = BTreeMap::new();
        for shard in shards {
            if (&shard.plan, shard.planned) != (&merged.plan, merged.planned) {
                return Err(Error::ForeignShard);
            }
            runs.extend(shard.runs.into_iter().map(|run| (run.position.index, run)));
        }
        merged.runs = runs.into_values().filter(|run| run.position.index < merged.planned).collect();
        if !merged.is_complete() {
            return Err(Error::MissingRuns { missing: merged.planned - merged.runs.len(), planned: merged.planned });
        }
        Ok(merged)
    }
}

/// Keeps what is read, since a pipe cannot be read twice.
struct Recorded<R> {
    file: R,
    bytes: Vec<u8>,
}

impl<R: Read> Read for Recorded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.bytes.extend(&buffer[..count]);
        Ok(count)
    }
}
