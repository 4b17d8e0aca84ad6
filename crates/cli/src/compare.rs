//! `capsweep compare` and `capsweep merge`.

mod outputs;

use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use capsweep::revoke::Profile;
use capsweep::{Program, Registry};
use capsweep_compare::{
    ArrayTask, Assignment, Axis, BASELINE, Error, Plan, Results, Runner, Shard, Stdin, Store, Suite, Variant, Workload,
};
use capsweep_outputs::Files;
use indicatif::{ProgressBar, ProgressStyle};

use self::outputs::OutputFlags;
use crate::failure::Failure;
use crate::interruption::Interruption;
use crate::options::SettingFlags;
use crate::say;

/// The strategies of the Reloaded paper, with its baseline.
const DEFAULT_STRATEGIES: [&str; 5] = [BASELINE, "paint-sync", "cherivoke", "cornucopia", "reloaded"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// An ELF file, a C file, or a suite of them in a .toml file
    program: PathBuf,
    /// The guest's arguments; put -- before any that start with a hyphen
    #[arg(value_name = "ARGS")]
    arguments: Vec<OsString>,
    /// What to set against the baseline, or all [default: none,paint-sync,cherivoke,cornucopia,reloaded]
    #[arg(long, alias = "strategy", value_name = "A,B,...", value_delimiter = ',')]
    strategies: Vec<String>,
    /// The strategy, or the suite's variant, that the others are set against
    #[arg(long, value_name = "NAME", default_value = BASELINE)]
    baseline: String,
    /// Run each of these values of a setting; several make a grid
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Axis>,
    /// Repeat with this many seeds, counting up from --seed, and show intervals
    #[arg(long, value_name = "N", default_value = "1")]
    seeds: NonZero<u32>,
    /// Do not require each run to print what it prints under the baseline
    #[arg(long)]
    no_check_output: bool,
    /// Run only the Kth of N parts, for `capsweep merge` [default: from a Slurm job array]
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// How many runs go at once, up to one for each core [default: that many; 1 under --engine threads]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Keep finished runs here, and reuse them [default: ~/.cache/capsweep/runs]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neither keep nor reuse runs
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    #[command(flatten)]
    outputs: OutputFlags,
    #[command(flatten)]
    flags: SettingFlags,
}

#[derive(clap::Args)]
pub(crate) struct MergeArguments {
    /// What each shard wrote with --json
    #[arg(required = true, value_name = "FILES")]
    files: Vec<PathBuf>,
    /// The strategy or variant that the others are set against [default: the one that compare had]
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    #[command(flatten)]
    outputs: OutputFlags,
}

impl Arguments {
    /// Tells `files` of all that the plan reads.
    fn plan(&self, registry: &Registry, files: &mut Files) -> Result<Plan, Failure> {
        let mut plan = Plan::default();
        plan.settings = self.flags.settings_over(plan.settings)?;
        (plan.axes, plan.seeds, plan.check_output) = (self.vary.clone(), self.seeds.get(), !self.no_check_output);
        plan.baseline = self.baseline.trim().into();
        let target = plan.settings.target.unwrap_or_default();
        let mut suite_variants = Vec::new();
        if self.program.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            if !self.arguments.is_empty() {
                return Err(Failure::Usage("a suite takes no arguments; give each program its own `args`".into()));
            }
            let suite = Suite::open_for(&self.program, &Stdin::inherited(), target)?;
            suite.inputs.iter().try_for_each(|path| files.input(path))?;
            plan.workloads = suite.workloads;
            suite_variants = suite.variants;
        } else {
            let name = self.program.file_name().unwrap_or_default().to_string_lossy();
            let mut workload = Workload::new(name, Program::open_for(&self.program, target)?).args(&self.arguments);
            workload.stdin = Stdin::inherited();
            plan.workloads.push(workload);
        }
        // A strategy that was not asked for by name is left out where it cannot run.
        let runs_all =
            |profile: &&Profile| plan.workloads.iter().all(|one| profile.lacks_on(one.program.target()).is_none());
        let supported: Vec<_> = registry.profiles().filter(runs_all).map(|profile| profile.name).collect();
        for name in self.strategies.iter().map(|name| name.trim()) {
            let all = supported.iter().copied().filter(|_| name == "all");
            for variant in all.chain((name != "all").then_some(name)).map(Variant::of) {
                if !plan.variants.contains(&variant) {
                    plan.variants.push(variant);
                }
            }
        }
        plan.variants.extend(suite_variants);
        if plan.variants.is_empty() {
            plan.variants =
                DEFAULT_STRATEGIES.into_iter().filter(|name| supported.contains(name)).map(Variant::of).collect();
        }
        self.flags.config.iter().chain([&self.program]).try_for_each(|path| files.input(path))?;
        for workload in &plan.workloads {
            workload.program.sources().iter().try_for_each(|path| files.input(path))?;
            workload.arguments.iter().try_for_each(|argument| files.input(argument))?;
        }
        Ok(plan)
    }

    /// What this task of a Slurm job array has to run, unless `--shard` says.
    fn assignment(&self, runner: &Runner, plan: &Plan) -> Result<Option<Assignment>, Error> {
        if self.shard.is_some() {
            return Ok(None);
        }
        let task = ArrayTask::from_environment(|name| std::env::var(name).ok())?;
        task.map(|task| task.assign(&runner.identify(plan)?, Path::new("."))).transpose()
    }

    fn shard(&self, assignment: Option<&Assignment>) -> Result<Shard, Failure> {
        let shard = self.shard.or(assignment.map(Assignment::shard)).unwrap_or(Shard::ALL);
        if shard != Shard::ALL && !self.outputs.suit_a_shard() {
            let reason = "needs --json and can write nothing else; `capsweep merge` makes the tables and charts";
            return Err(Failure::Usage(format!("shard {shard} {reason}")));
        }
        Ok(shard)
    }

    fn store(&self) -> Result<Option<Store>, Failure> {
        if let Some(folder) = &self.cache {
            return Ok(Some(Store::open(folder)?));
        }
        let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let caches =
            folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache"))).filter(|_| !self.no_cache);
        let store = caches.map(|caches| Store::open(caches.join("capsweep/runs")));
        Ok(store.and_then(|store| store.inspect_err(|error| say(format_args!("runs will not be kept: {error}"))).ok()))
    }
}

/// Says if a task repeats one of an earlier array, and lets later ones repeat it.
fn take_up(assignment: &Assignment) {
    if let Some(record) = assignment.repeats().map(Path::display) {
        say(format_args!("running shard {} of an earlier array; delete {record} to split afresh", assignment.shard()));
    }
    if let Err(error) = assignment.record() {
        say(format_args!("tasks that are submitted again will need --shard: {error}"));
    }
}

pub(crate) fn compare(arguments: Arguments, registry: &Registry) -> Result<u8, Failure> {
    let mut runner = Runner::default();
    runner.registry = registry.clone();
    runner.jobs = arguments.jobs;
    let mut files = Files::default();
    let plan = arguments.plan(registry, &mut files)?;
    let assignment = arguments.assignment(&runner, &plan)?;
    runner.shard = arguments.shard(assignment.as_ref())?;
    let outputs = arguments.outputs.claim(files)?;
    assignment.iter().for_each(take_up);
    runner.store = arguments.store()?;
    runner.working_directory = Some(std::env::current_dir().map_err(|e| Failure::read("the working directory", e))?);

    let interrupter = runner.interrupter.clone();
    let interruption = Interruption::watch(move || interrupter.interrupt());
    let (bar, reused) = (progress_bar(arguments.outputs.quiet), AtomicUsize::new(0));
    let outcome = runner.run_with_progress(&plan, |progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        reused.store(progress.reused, Relaxed);
    });
    // Finishing the bar fills it.
    let done = bar.position();
    let total = bar.length().unwrap_or(0);
    let reused = reused.into_inner();
    bar.finish_and_clear();

    if let (Err(Error::Interrupted), Some(status)) = (&outcome, interruption.status()) {
        let hint = if runner.store.is_some() { "; the same command goes on from there" } else { "" };
        say(format_args!("interrupted after {done} of {total} runs{hint}"));
        return Ok(status);
    }
    if reused > 0 && !arguments.outputs.quiet {
        say(format_args!("reused {reused} of {total} runs; --no-cache runs them again"));
    }
    let status = outputs.write(&outcome?)?;
    Ok(interruption.status().unwrap_or(status))
}

/// It shows only on a terminal.
fn progress_bar(is_quiet: bool) -> ProgressBar {
    let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    if !bar.is_hidden() {
        bar.set_style(
            ProgressStyle::with_template("{bar:40} {pos}/{len} runs, {elapsed}").expect("the template is valid"),
        );
        bar.enable_steady_tick(Duration::from_millis(500));
    }
    bar
}

pub(crate) fn merge(arguments: &MergeArguments) -> Result<u8, Failure> {
    let shards = arguments.files.iter().map(|path| Results::read(path)).collect::<Result<Vec<_>, _>>()?;
    let mut results = Results::merge(shards)?;
    if let Some(baseline) = &arguments.baseline {
        results = results.against(baseline.trim())?;
    }
    let mut files = Files::default();
    arguments.files.iter().try_for_each(|path| files.input(path))?;
    let interruption = Interruption::watch(|| {});
    let status = arguments.outputs.claim(files)?.write(&results)?;
    Ok(interruption.status().unwrap_or(status))
}
