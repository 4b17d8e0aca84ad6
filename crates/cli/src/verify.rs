//! `capsweep verify`.

use std::time::Instant;

use capsweep::fuzz::{self, Replay, Verdict, Verifier};
use capsweep::{Registry, Settings};
use indicatif::HumanCount;

use crate::failure::Failure;
use crate::print;
use crate::search::{SearchFlags, changed_settings};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The strategy to verify [default: reloaded]
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// The most times that a schedule switches away from a task that could go on
    #[arg(long, value_name = "N", default_value_t = Verifier::DEFAULT_PREEMPTIONS)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=8))]
    preemptions: u32,
    #[command(flatten)]
    flags: SearchFlags,
}

pub(crate) fn run(arguments: &Arguments, registry: &Registry) -> Result<u8, Failure> {
    let flags = &arguments.flags;
    let mut settings = flags.settings_over(Settings::default())?;
    settings.strategy = arguments.strategy.clone().or(settings.strategy);
    let name = settings.strategy_name();
    let verifier = fuzz::verifier_from_settings(&settings, registry)?.preemptions(arguments.preemptions);
    let saver = flags.saver([])?;

    let bar = flags.progress_bar(Verifier::standard_scenarios().len() as u64, "scenarios, {msg}");
    let show = |so_far: &Verdict| {
        bar.set_position(so_far.scenarios as u64);
        bar.set_message(format!("at most {}", count_of_preemptions(so_far)));
    };
    let start = Instant::now();
    let verdict = flags.pool()?.install(|| verifier.run_with_progress(show));
    bar.finish_and_clear();
    let verdict = verdict?;

    let bound = count_of_preemptions(&verdict);
    let Some(failure) = &verdict.failure else {
        return print(format!(
            "{name} passed every schedule of {} scenarios with at most {bound}: {} schedules in {:.1} s\n",
            verdict.scenarios,
            HumanCount(verdict.schedules),
            start.elapsed().as_secs_f64(),
        ));
    };
    let report = format!("{name} failed scenario {} with {bound}\n\n{failure}\n", verdict.scenarios);
    let replay = Replay::new(name, changed_settings(&settings), failure);
    saver.report_and_save(&report, &replay.to_json(), &format!("{name}-verify"), "")
}

fn count_of_preemptions(verdict: &Verdict) -> String {
    match verdict.preemptions {
        1 => "1 preemption".into(),
        count => format!("{count} preemptions"),
    }
}
