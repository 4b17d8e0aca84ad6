//! `capsweep fuzz`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use capsweep::fuzz::{self, Activity, Replay};
use capsweep::{Registry, Settings, Stop};
use capsweep_outputs::Files;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde_json::Value;

use crate::failure::Failure;
use crate::interruption::Interruption;
use crate::options::{assignment, settings_from};
use crate::{print, say};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The strategy to test; with --replay, another than the file names [default: reloaded]
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// How many scenarios to run
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,
    /// Decides the scenarios and their schedules [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run a saved failure again
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cases", "seed", "output", "config"])]
    replay: Option<PathBuf>,
    /// Where to save a failure [default: STRATEGY-SEED.replay.json]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many host threads to use, up to one for each core, which is the default
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Read the strategy's and the quarantine's settings from a TOML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Change one of them, such as reloaded.workers=2 or return_pages=true
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
}

impl Arguments {
    fn apply_to(&self, mut settings: Settings) -> Result<Settings, Failure> {
        self.set.iter().try_for_each(|(key, value)| settings.set(key, value))?;
        settings.strategy = self.strategy.clone().or(settings.strategy);
        settings.seed = self.seed.unwrap_or(settings.seed);
        Ok(settings)
    }
}

pub(crate) fn run(arguments: &Arguments, registry: &Registry) -> Result<u8, Failure> {
    match &arguments.replay {
        Some(path) => replay(path, arguments, registry),
        None => search(arguments, registry),
    }
}

fn search(arguments: &Arguments, registry: &Registry) -> Result<u8, Failure> {
    let settings = arguments.apply_to(settings_from(arguments.config.as_deref(), Settings::default())?)?;
    let (name, seed) = (settings.strategy_name(), settings.seed);
    let fuzzer = fuzz::from_settings(&settings, registry)?.cases(arguments.cases);
    let mut files = Files::default();
    arguments.config.iter().try_for_each(|path| files.input(path))?;
    let named_output = arguments.output.as_ref().map(|path| files.output(path)).transpose()?;
    let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.unwrap_or(cores).min(cores).get()).build();
    let pool = pool.map_err(|error| Failure::Usage(format!("cannot start the host threads: {error}")))?;

    let (bar, start) = (progress_bar(arguments), Instant::now());
    let summary = pool.install(|| fuzzer.run_with_progress(|passed| bar.set_position(passed)));
    bar.finish_and_clear();
    let summary = summary?;

    let Some(failure) = summary.failure else {
        let Activity { epochs, capabilities_revoked, load_faults, .. } = summary.activity;
        let seconds = start.elapsed().as_secs_f64();
        let [passed, epochs, revoked, faults] =
            [summary.passed, epochs, capabilities_revoked, load_faults].map(HumanCount);
        return print(format!(
            "{name} passed {passed} scenarios of seed {seed} in {seconds:.1} s ({:.0} a second)\n\
             {epochs} epochs, {revoked} capabilities revoked, {faults} load faults\n{}",
            summary.passed as f64 / seconds,
            summary.reach,
        ));
    };
    let interruption = Interruption::watch(|| {});
    print(format!("{name} failed scenario {} of seed {seed}\n\n{failure}\n", HumanCount(summary.passed + 1)))?;
    let path = arguments.output.clone().unwrap_or_else(|| format!("{name}-{seed}.replay.json").into());
    let replay = Replay::new(name, changed_settings(&settings), &failure);
    match named_output.map_or_else(|| files.output(&path), Ok).and_then(|output| output.write(replay.to_json())) {
        Ok(()) => say(format_args!("to run it again: capsweep fuzz --replay {}", path.display())),
        // The verdict stands, and the same seed finds the failure again.
        Err(error) => say(format_args!("{error}")),
    }
    Ok(interruption.status().unwrap_or(Stop::Violated(failure.violation).exit_status()))
}

fn replay(path: &Path, arguments: &Arguments, registry: &Registry) -> Result<u8, Failure> {
    let unusable = |error: &dyn std::fmt::Display| Failure::Usage(format!("{}: {error}", path.display()));
    let text = capsweep_outputs::read_text(path).map_err(|error| Failure::read(path, error))?;
    let replay = Replay::from_json(&text).map_err(|error| unusable(&error))?;
    let saved = Some(replay.settings).filter(|saved| !saved.is_null());
    let mut saved = saved.map_or(Ok(Settings::default()), serde_json::from_value).map_err(|error| unusable(&error))?;
    saved.strategy = Some(replay.strategy);

    let settings = arguments.apply_to(saved)?;
    let name = settings.strategy_name();
    match fuzz::from_settings(&settings, registry)?.check(&replay.scenario)? {
        None => print(format!("{name} passed the scenario\n")),
        Some(failure) => {
            print(format!("{name} failed the scenario\n\n{failure}\n"))?;
            Ok(Stop::Violated(failure.violation).exit_status())
        }
    }
}

/// The top-level settings that differ from the defaults, which keeps a replay file short.
fn changed_settings(settings: &Settings) -> Value {
    let [mut own, defaults] = [settings, &Settings::default()].map(|all| serde_json::to_value(all).unwrap_or_default());
    if let Some(own) = own.as_object_mut() {
        own.retain(|key, value| key != "strategy" && defaults.get(key) != Some(value));
    }
    own
}

/// It draws nothing unless standard error is a terminal.
fn progress_bar(arguments: &Arguments) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} scenarios, {eta} left");
    let bar = if arguments.quiet { ProgressBar::hidden() } else { ProgressBar::new(arguments.cases) };
    bar.with_style(style.expect("the template is valid"))
}
