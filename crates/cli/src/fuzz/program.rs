//! `capsweep fuzz PROGRAM`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use capsweep::fuzz::{ProgramFailure, ProgramFuzzer, ProgramSchedule, Replay};
use capsweep::{Input, Machine, Program, Registry, Settings};
use capsweep_compare::Stdin;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Arguments;
use crate::failure::Failure;
use crate::search::{FOUND_A_FAILURE, changed_settings};
use crate::{print, say};

/// How much of a failing run's output is shown.
const LAST_LINES: usize = 10;

/// The replay file of a program. It shares its version, and its first fields, with that of a scenario.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ProgramReplay {
    version: u64,
    pub strategy: String,
    pub settings: Value,
    violation: String,
    program: PathBuf,
    arguments: Vec<String>,
    schedule: ProgramSchedule,
}

/// A program, with all that its runs share.
struct Subject<'a> {
    program: Program,
    arguments: &'a [String],
    settings: Settings,
    registry: &'a Registry,
    working_directory: PathBuf,
    stdin: Stdin,
    has_read_stdin: Arc<AtomicBool>,
    warnings: Arc<Mutex<BTreeSet<String>>>,
}

impl<'a> Subject<'a> {
    fn open(
        path: &Path,
        arguments: &'a [String],
        mut settings: Settings,
        registry: &'a Registry,
    ) -> Result<Self, Failure> {
        // Before the compiler takes its time.
        registry.configure(&settings)?;
        let program = Program::open_under(path, &settings)?;
        // The default strategy depends on the target.
        settings.target = settings.target.or(Some(program.target()).filter(|&target| target != Default::default()));
        program.warnings().iter().for_each(|warning| say(format_args!("{warning}")));
        Ok(Self {
            program,
            arguments,
            settings,
            registry,
            working_directory: std::env::current_dir()
                .map_err(|error| Failure::read("the working directory", error))?,
            stdin: Stdin::inherited(),
            has_read_stdin: Arc::default(),
            warnings: Arc::default(),
        })
    }

    fn fuzzer(&self) -> ProgramFuzzer<'_> {
        let machine = || {
            let warnings = self.warnings.clone();
            let warn_once = move |warning: &str| {
                if warnings.lock().is_ok_and(|mut told| told.insert(warning.into())) {
                    say(format_args!("warning: {warning}"));
                }
            };
            Machine::builder(&self.program)
                .settings(self.settings.clone())
                .registry(self.registry)
                .args(self.arguments)
                .dir(&self.working_directory)
                .io(|io| io.stdin = self.input())
                .on_warning(warn_once)
        };
        ProgramFuzzer::new(machine).seed(self.settings.seed).finding_bugs(self.settings.find_bugs)
    }

    fn input(&self) -> Input {
        let stdin = self.stdin.clone();
        let has_read = self.has_read_stdin.clone();
        Input::Deferred(Arc::new(move || {
            has_read.store(true, Relaxed);
            stdin.bytes().unwrap_or_default()
        }))
    }

    /// Whether a run has read standard input. If that failed, no verdict can be trusted.
    fn used_stdin(&self) -> Result<bool, Failure> {
        Ok(self.has_read_stdin.load(Relaxed).then(|| self.stdin.bytes()).transpose()?.is_some())
    }
}

pub(super) fn search(path: &Path, arguments: &Arguments, registry: &Registry) -> Result<u8, Failure> {
    let flags = &arguments.flags;
    let mut defaults = Settings::default();
    defaults.find_bugs = true;
    let subject = Subject::open(path, &arguments.arguments, arguments.settings_over(defaults)?, registry)?;
    // An argument that names a file is most likely the guest's input.
    let sources = subject.program.sources().iter().map(PathBuf::as_path);
    let saver = flags.saver(sources.chain(subject.arguments.iter().map(Path::new)))?;

    let runs = arguments.cases.unwrap_or(ProgramFuzzer::DEFAULT_RUNS);
    let bar = flags.progress_bar(runs, "runs, {eta} left");
    let start = Instant::now();
    let summary =
        flags.pool()?.install(|| subject.fuzzer().runs(runs).run_with_progress(|runs| bar.set_position(runs)));
    bar.finish_and_clear();
    let summary = summary?;
    let used_stdin = subject.used_stdin()?;

    let name = subject.program.name();
    let strategy = subject.settings.strategy_name();
    let seed = subject.settings.seed;
    let Some(failure) = summary.failure else {
        return print(format!(
            "{name} passed {} runs of seed {seed} under {strategy} in {:.1} s\n{} instructions, {} epochs\n",
            HumanCount(summary.passed),
            start.elapsed().as_secs_f64(),
            HumanCount(summary.instructions),
            HumanCount(summary.epochs),
        ));
    };
    let run = HumanCount(summary.passed + 1);
    let aside = if failure.schedule.calm { ", whose schedule is calm" } else { "" };
    let report = format!("{name} failed run {run} of seed {seed} under {strategy}{aside}\n\n{}", describe(&failure));
    let replay = ProgramReplay {
        version: Replay::VERSION,
        strategy: strategy.into(),
        settings: changed_settings(&without_grants(subject.settings.clone())),
        violation: failure.to_string(),
        program: path.to_string_lossy().into_owned().into(),
        arguments: subject.arguments.to_vec(),
        schedule: failure.schedule,
    };
    let text = serde_json::to_string_pretty(&replay).expect("every field is plain data") + "\n";
    let has_grants = !subject.settings.dirs.is_empty() || subject.settings.net;
    let advice = match (used_stdin, has_grants) {
        (false, false) => "",
        (true, false) => ", with the same standard input",
        (false, true) => ", with the same folders and sockets granted",
        (true, true) => ", with the same standard input, and the same folders and sockets granted",
    };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    saver.report_and_save(&report, &text, &format!("{stem}-{seed}"), advice)
}

pub(super) fn replay(
    replay: &ProgramReplay,
    saved: Settings,
    arguments: &Arguments,
    registry: &Registry,
) -> Result<u8, Failure> {
    let settings = arguments.settings_over(without_grants(saved))?;
    let subject = Subject::open(&replay.program, &replay.arguments, settings, registry)?;
    let failure = subject.fuzzer().check(&replay.schedule)?;
    subject.used_stdin()?;
    let name = subject.program.name();
    let strategy = subject.settings.strategy_name();
    let Some(failure) = failure else { return print(format!("{name} passed the schedule under {strategy}\n")) };
    print(format!("{name} failed the schedule under {strategy}\n\n{}", describe(&failure)))?;
    Ok(FOUND_A_FAILURE)
}

/// A replay file may come from anyone, so it cannot grant a program anything.
fn without_grants(mut settings: Settings) -> Settings {
    settings.dirs.clear();
    settings.net = false;
    settings
}

fn describe(failure: &ProgramFailure) -> String {
    let mut text = String::new();
    for (stream, bytes) in [("standard output", &failure.stdout), ("standard error", &failure.stderr)] {
        let output = String::from_utf8_lossy(bytes);
        let mut last: Vec<_> = output.lines().rev().take(LAST_LINES).collect();
        last.reverse();
        if !last.is_empty() {
            _ = writeln!(text, "its {stream} ends:\n  {}\n", last.join("\n  "));
        }
    }
    format!("{text}{failure}\n")
}
