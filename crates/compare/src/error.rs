//! Why a comparison could not be made. What a guest does wrong is a row of the table, not an error.

use std::io;
use std::path::{Path, PathBuf};

/// Why a comparison could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum Error {
    #[error(transparent)]
    Machine(#[from] capsweep::Error),
    #[error(transparent)]
    Settings(#[from] capsweep::SettingsError),
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("{} is not a suite: {cause}", path.display())]
    Suite { path: PathBuf, cause: String },
    #[error("{} is not the JSON of `capsweep compare`: {cause}", path.display())]
    Results { path: PathBuf, cause: String },
    #[error("there are no {0}")]
    Empty(&'static str),
    #[error("two {kind} are called `{name}`")]
    Duplicate { kind: &'static str, name: String },
    #[error("`{0}` is the default baseline's name; give the variant another")]
    BaselineName(String),
    #[error("`{name}` cannot be the baseline, because it did not run; these did: {}", known.join(", "))]
    UnknownBaseline { name: String, known: Vec<String> },
    #[error("expected KEY=A,B,C, not `{0}`")]
    Axis(String),
    #[error("`{key}` cannot be varied; use {instead}")]
    Unvariable { key: String, instead: &'static str },
    #[error("the plan has more than {0} runs")]
    TooManyRuns(usize),
    #[error("expected K/N with K from 1 to N, not `{0}`")]
    Shard(String),
    #[error(
        "cannot tell which shard this Slurm task is: its array does not count up from 0 or 1, and is not part of one \
         that ran the same comparison in this folder; give --shard K/N"
    )]
    Slurm,
    #[error("{} is not the record of a Slurm job array: {cause}; delete it, or give --shard K/N", path.display())]
    ArrayRecord { path: PathBuf, cause: String },
    #[error("the files come from different comparisons: the build of capsweep, a program or a setting differs")]
    ForeignShard,
    #[error("{missing} of {planned} runs are missing; are all the shards there?")]
    MissingRuns { missing: usize, planned: usize },
    #[error("cannot start the threads that run the programs: {0}")]
    Threads(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Read { path: path.to_owned(), source }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Write { path: path.to_owned(), source }
    }
}
