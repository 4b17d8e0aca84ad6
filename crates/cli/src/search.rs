//! What `fuzz` and `verify` share: their flags, their host threads, and saving a failure.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use capsweep::{Settings, Target};
use capsweep_outputs::{Files, Output};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

use crate::failure::Failure;
use crate::interruption::Interruption;
use crate::options::{assignment, settings_from};
use crate::{print, say};

/// The exit status when a search has found a failure, as for a violation under `run --check`.
pub(crate) const FOUND_A_FAILURE: u8 = 123;

#[derive(clap::Args)]
pub(crate) struct SearchFlags {
    /// Where to save a failure [default: a name that ends in .replay.json]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many host threads to use, up to one for each core, which is the default
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Read settings from a TOML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Change one of them, such as reloaded.workers=2 or return_pages=true
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The version of CHERI to compile scenarios or C for: isav9, zcheri-0.9.3 or rvy [default: isav9]
    #[arg(long, value_name = "NAME")]
    target: Option<Target>,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
}

impl SearchFlags {
    pub(crate) fn settings_over(&self, defaults: Settings) -> Result<Settings, Failure> {
        let mut settings = settings_from(self.config.as_deref(), defaults)?;
        self.set.iter().try_for_each(|(key, value)| settings.set(key, value))?;
        settings.target = self.target.or(settings.target);
        Ok(settings)
    }

    pub(crate) fn pool(&self) -> Result<rayon::ThreadPool, Failure> {
        let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.unwrap_or(cores).min(cores).get()).build();
        pool.map_err(|error| Failure::Usage(format!("cannot start the host threads: {error}")))
    }

    /// It draws nothing unless standard error is a terminal. `label` is a template that follows the count.
    pub(crate) fn progress_bar(&self, length: u64, label: &str) -> ProgressBar {
        let style = ProgressStyle::with_template(&format!("{{wide_bar}} {{human_pos}}/{{human_len}} {label}"));
        let bar = if self.quiet { ProgressBar::hidden() } else { ProgressBar::new(length) };
        bar.with_style(style.expect("the template is valid"))
    }

    /// Refuses a bad `--output` before the search, such as one of the `inputs`.
    pub(crate) fn saver<'a>(&'a self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Saver, Failure> {
        let mut files = Files::default();
        inputs.into_iter().chain(self.config.as_deref()).try_for_each(|path| files.input(path))?;
        let named = self.output.as_ref().map(|path| files.output(path).map(|output| (path.clone(), output)));
        Ok(Saver { named: named.transpose()?, files })
    }
}

/// Where a failure will go.
pub(crate) struct Saver {
    files: Files,
    named: Option<(PathBuf, Output)>,
}

impl Saver {
    /// Prints `report`, saves `replay`, and gives the exit status. `advice` follows the command that runs it again.
    pub(crate) fn report_and_save(
        mut self,
        report: &str,
        replay: &str,
        stem: &str,
        advice: &str,
    ) -> Result<u8, Failure> {
        let interruption = Interruption::watch(|| {});
        print(report)?;
        let (path, output) = match self.named {
            Some((path, output)) => (path, Ok(output)),
            None => {
                let path = PathBuf::from(format!("{stem}.replay.json"));
                let output = self.files.output(&path);
                (path, output)
            }
        };
        match output.and_then(|output| output.write(replay)) {
            Ok(()) => say(format_args!("to run it again{advice}: capsweep fuzz --replay {}", path.display())),
            // The verdict stands, and the same command finds the failure again.
            Err(error) => say(format_args!("{error}")),
        }
        Ok(interruption.status().unwrap_or(FOUND_A_FAILURE))
    }
}

/// The top-level settings that differ from the defaults, which keeps a replay file short.
pub(crate) fn changed_settings(settings: &Settings) -> Value {
    let [mut own, defaults] = [settings, &Settings::default()].map(|all| serde_json::to_value(all).unwrap_or_default());
    if let Some(own) = own.as_object_mut() {
        own.retain(|key, value| key != "strategy" && defaults.get(key) != Some(value));
    }
    own
}
