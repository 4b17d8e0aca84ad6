//! `capsweep fuzz`.

mod program;

use std::path::{Path, PathBuf};
use std::time::Instant;

use capsweep::fuzz::{self, Activity, FuzzError, Replay, Scenario};
use capsweep::{Registry, Settings};
use indicatif::HumanCount;
use serde_json::Value;

use self::program::ProgramReplay;
use crate::failure::Failure;
use crate::options::assignment;
use crate::print;
use crate::search::{FOUND_A_FAILURE, SearchFlags, changed_settings};

const DEFAULT_SCENARIOS: u64 = 10_000;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").args(["program", "replay"]))]
pub(crate) struct Arguments {
    /// An ELF file or a C file to run under hostile schedules, in the place of random scenarios
    program: Option<PathBuf>,
    /// The program's arguments; put -- before any that start with a hyphen
    #[arg(value_name = "ARGS")]
    arguments: Vec<String>,
    /// The strategy; with --replay, another than the file names [default: reloaded, or for a program picasso]
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// How many scenarios, or runs of the program [default: 10000, or for a program 1000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: Option<u64>,
    /// Decides the scenarios and the schedules [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run a saved failure again
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cases", "seed", "output", "config"])]
    replay: Option<PathBuf>,
    /// Let the program read this folder, besides the working directory; what it writes goes to a copy
    #[arg(long = "dir", value_name = "PATH", requires = "subject")]
    dirs: Vec<PathBuf>,
    /// Set one of the program's environment variables
    #[arg(long, value_name = "K=V", value_parser = assignment, requires = "subject")]
    env: Vec<(String, String)>,
    #[command(flatten)]
    flags: SearchFlags,
}

impl Arguments {
    fn settings_over(&self, defaults: Settings) -> Result<Settings, Failure> {
        let mut settings = self.flags.settings_over(defaults)?;
        settings.strategy = self.strategy.clone().or(settings.strategy);
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.dirs.extend(self.dirs.iter().cloned());
        settings.env.extend(self.env.iter().cloned());
        Ok(settings)
    }
}

pub(crate) fn run(arguments: &Arguments, registry: &Registry) -> Result<u8, Failure> {
    match (&arguments.replay, &arguments.program) {
        (Some(path), _) => replay(path, arguments, registry),
        (None, Some(path)) => program::search(path, arguments, registry),
        (None, None) => search(arguments, registry),
    }
}

fn search(arguments: &Arguments, registry: &Registry) -> Result<u8, Failure> {
    let flags = &arguments.flags;
    let settings = arguments.settings_over(Settings::default())?;
    let name = settings.strategy_name();
    let seed = settings.seed;
    let cases = arguments.cases.unwrap_or(DEFAULT_SCENARIOS);
    let fuzzer = fuzz::from_settings(&settings, registry)?.cases(cases);
    let saver = flags.saver([])?;

    let bar = flags.progress_bar(cases, "scenarios, {eta} left");
    let start = Instant::now();
    let summary = flags.pool()?.install(|| fuzzer.run_with_progress(|passed| bar.set_position(passed)));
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
    let report = format!("{name} failed scenario {} of seed {seed}\n\n{failure}\n", HumanCount(summary.passed + 1));
    let replay = Replay::new(name, changed_settings(&settings), &failure);
    saver.report_and_save(&report, &replay.to_json(), &format!("{name}-{seed}"), "")
}

fn replay(path: &Path, arguments: &Arguments, registry: &Registry) -> Result<u8, Failure> {
    let unusable = |error: &dyn std::fmt::Display| Failure::Usage(format!("{}: {error}", path.display()));
    let saved_settings = |strategy: &str, saved: &Value| {
        let saved = Some(saved.clone()).filter(|saved| !saved.is_null());
        let settings = saved.map_or(Ok(Settings::default()), serde_json::from_value);
        let mut settings = settings.map_err(|error| unusable(&error))?;
        settings.strategy = Some(strategy.into());
        Ok::<_, Failure>(settings)
    };
    let text = capsweep_outputs::read_text(path).map_err(|error| Failure::read(path, error))?;
    match Replay::from_json(&text) {
        Ok(replay) => {
            let settings = arguments.settings_over(saved_settings(&replay.strategy, &replay.settings)?)?;
            replay_scenario(&replay.scenario, &settings, registry)
        }
        Err(FuzzError::ProgramReplay) => {
            let replay = serde_json::from_str::<ProgramReplay>(&text);
            let replay = replay.map_err(|error| unusable(&FuzzError::Malformed(error.to_string())))?;
            program::replay(&replay, saved_settings(&replay.strategy, &replay.settings)?, arguments, registry)
        }
        Err(error) => Err(unusable(&error)),
    }
}

fn replay_scenario(scenario: &Scenario, settings: &Settings, registry: &Registry) -> Result<u8, Failure> {
    let name = settings.strategy_name();
    match fuzz::from_settings(settings, registry)?.check(scenario)? {
        None => print(format!("{name} passed the scenario\n")),
        Some(failure) => {
            print(format!("{name} failed the scenario\n\n{failure}\n"))?;
            Ok(FOUND_A_FAILURE)
        }
    }
}
