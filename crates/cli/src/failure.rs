//! Why the command could not do its job, in one line.

use std::io;
use std::path::{Path, PathBuf};

use capsweep::SettingsError;
use clap::error::ErrorKind;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Library(#[from] capsweep::Error),
    #[error(transparent)]
    Compare(#[from] capsweep_compare::Error),
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error("{}: {source}", path.display())]
    SettingsFile { path: PathBuf, source: SettingsError },
    #[error(transparent)]
    Fuzz(#[from] capsweep::fuzz::FuzzError),
    #[error(transparent)]
    Output(#[from] capsweep_outputs::Error),
    #[error("cannot talk to gdb: {0}")]
    Debugger(io::Error),
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
}

impl Failure {
    pub(crate) fn read(path: impl AsRef<Path>, source: io::Error) -> Self {
        Self::Read { path: path.as_ref().into(), source }
    }

    pub(crate) fn write(path: impl AsRef<Path>, source: io::Error) -> Self {
        Self::Write { path: path.as_ref().into(), source }
    }
}

/// Prints help or the version, or folds clap's complaint and its tips into one line.
pub(crate) fn from_clap(error: &clap::Error) -> Result<u8, Failure> {
    let text = error.render().to_string();
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => crate::print(text),
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => Err(Failure::Usage(text.trim_end().into())),
        _ => {
            let is_boilerplate = |line: &&str| line.starts_with("Usage:") || line.starts_with("For more information");
            let lines: Vec<_> = text.lines().take_while(|line| !is_boilerplate(line)).map(str::trim).collect();
            let line = lines.join(" ").replace("  tip:", ";").replace(" tip:", ";");
            Err(Failure::Usage(line.trim().trim_start_matches("error: ").into()))
        }
    }
}
