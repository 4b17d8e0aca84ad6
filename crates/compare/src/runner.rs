//! Running a plan.

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use capsweep::{AccessLog, Canceller, EngineKind, Input, Machine, MachineBuilder, Output, Registry, Settings, Stop};
use rayon::iter::{ParallelBridge, ParallelIterator};
use sha2::{Digest, Sha256};

use crate::plan::Cell;
use crate::store::{Finished, Sources, hash, hash_file};
use crate::{Ending, Error, Plan, Position, Results, Run, Shard, Store};

/// How far a [`Runner`] has come. Runs that would be identical count once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The runs that are finished.
    pub done: usize,
    /// Those of them that came from the store.
    pub reused: usize,
    /// All runs.
    pub total: usize,
}

/// Stops a [`Runner`] from another thread. The runs that it has finished stay in its store.
#[derive(Clone, Debug, Default)]
pub struct Interrupter(Arc<Mutex<Running>>);

#[derive(Debug, Default)]
struct Running {
    is_interrupted: bool,
    machines: HashMap<usize, Canceller>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Interrupter {
    /// Stops the runs in progress, and keeps others from starting.
    pub fn interrupt(&self) {
        let mut running = lock(&self.0);
        running.is_interrupted = true;
        running.machines.values().for_each(Canceller::cancel);
    }

    fn run(&self, index: usize, machine: &mut Machine) -> Result<Stop, Error> {
        match &mut *lock(&self.0) {
            Running { is_interrupted: true, .. } => return Err(Error::Interrupted),
            Running { machines, .. } => machines.insert(index, machine.canceller()),
        };
        let stop = machine.run();
        lock(&self.0).machines.remove(&index);
        if stop.is_final() { Ok(stop) } else { Err(Error::Interrupted) }
    }
}

/// Runs plans.
#[derive(Clone)]
#[non_exhaustive]
pub struct Runner {
    /// The strategies.
    pub registry: Registry,
    /// Where finished runs are kept and looked for.
    pub store: Option<Store>,
    /// The part of the plan to run.
    pub shard: Shard,
    /// How many runs go at once, up to one for each host core. That is the default, unless any is timed by the host.
    pub jobs: Option<NonZero<usize>>,
    /// The folder that guests start in. It is granted, like the settings' `dirs`.
    pub working_directory: Option<PathBuf>,
    /// What stops it.
    pub interrupter: Interrupter,
}

impl Default for Runner {
    fn default() -> Self {
        let (registry, interrupter) = Default::default();
        Self { registry, store: None, shard: Shard::ALL, jobs: None, working_directory: None, interrupter }
    }
}

struct Job<'a> {
    index: usize,
    cell: &'a Cell<'a>,
    seed: u64,
    /// A hash of all that decides the run, apart from the files and the input that it turns out to read.
    key: String,
}

impl Runner {
    /// Runs `plan`.
    pub fn run(&self, plan: &Plan) -> Result<Results, Error> {
        self.run_with_progress(plan, |_| {})
    }

    /// Runs `plan`, and calls `report` at the start and after each run.
    pub fn run_with_progress(&self, plan: &Plan, report: impl Fn(Progress) + Sync) -> Result<Results, Error> {
        let cells = plan.cells()?;
        let all = self.jobs(&cells, plan.seeds)?;
        let jobs: Vec<_> = all.iter().filter(|job| self.shard.contains(job.index)).collect();
        let mut seen = HashSet::new();
        let distinct: Vec<_> = jobs.iter().filter(|job| seen.insert(self.store_key(job))).collect();

        let progress = Mutex::new(Progress { total: distinct.len(), ..Progress::default() });
        report(*lock(&progress));
        let finish = |job: &&&Job<'_>| {
            let key = self.store_key(job);
            let kept = self.store.as_ref().and_then(|store| store.get(&key, &job.cell.workload.stdin));
            let was_kept = kept.is_some();
            let finished = kept.map_or_else(|| self.execute(job), Ok)?;
            let mut progress = lock(&progress);
            (progress.done, progress.reused) = (progress.done + 1, progress.reused + usize::from(was_kept));
            report(*progress);
            Ok((key, finished))
        };
        let is_host_timed = cells.iter().any(|cell| cell.settings.engine != EngineKind::Sim);
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = self.jobs.map_or(if is_host_timed { 1 } else { cores }, NonZero::get).min(cores);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Threads(error.to_string()))?;
        let finished: HashMap<_, _> =
            pool.install(|| distinct.iter().par_bridge().map(finish).collect::<Result<_, Error>>())?;

        let run = |job: &&Job<'_>| {
            let Finished { ending, report } = finished[&self.store_key(job)].clone();
            Run { position: job.position(), ending, report }
        };
        Ok(Results::new(plan, identity(&all), all.len(), jobs.iter().map(run).collect()))
    }

    /// A hash of all that decides the runs of `plan`. It is the same for all its shards, on any machine.
    pub fn identify(&self, plan: &Plan) -> Result<String, Error> {
        Ok(identity(&self.jobs(&plan.cells()?, plan.seeds)?))
    }

    /// Lists every run. Each machine is built once here, so that a bad setting is found before anything runs.
    fn jobs<'a>(&self, cells: &'a [Cell<'a>], seeds: u32) -> Result<Vec<Job<'a>>, Error> {
        let executable = std::env::current_exe().map_err(Error::reading("capsweep's own executable".as_ref()))?;
        let capsweep = hash_file(&executable).map_err(Error::reading(&executable))?;
        let (mut jobs, mut programs) = (Vec::new(), HashMap::new());
        for cell in cells {
            let workload = cell.workload;
            let program = programs.entry(&workload.name).or_insert_with(|| hash([workload.program.bytes()]));
            // These are the settings that apply, without those of other strategies.
            let applied = self.builder(cell, cell.settings.clone()).build()?.settings().clone();
            let described =
                format!("{capsweep} {program} {:?} {:?} {applied:?}", workload.program.name(), workload.arguments);
            for seed in (0..seeds).map(|offset| cell.settings.seed.wrapping_add(offset.into())) {
                jobs.push(Job { index: jobs.len(), cell, seed, key: hash([&described, &seed.to_string()]) });
            }
        }
        Ok(jobs)
    }

    /// The job's key, with what may differ between the machines that run the shards of one plan.
    fn store_key(&self, job: &Job<'_>) -> String {
        let folders = self.working_directory.iter().chain(&job.cell.settings.dirs).map(|path| path.canonicalize().ok());
        // A workload's name stands for its standard input, which is not read until a guest wants it.
        hash([&job.key, &job.cell.workload.name, &format!("{:?}", folders.collect::<Vec<_>>())])
    }

    fn builder(&self, cell: &Cell<'_>, settings: Settings) -> MachineBuilder {
        let builder = Machine::builder(&cell.workload.program).settings(settings).registry(&self.registry);
        builder.args(&cell.workload.arguments).io(|io| {
            io.folders.extend(self.working_directory.clone());
            io.scratch = true;
            io.stderr = Output::Discard;
        })
    }

    fn execute(&self, job: &Job<'_>) -> Result<Finished, Error> {
        let (start, files, stdin) = (SystemTime::now(), AccessLog::default(), &job.cell.workload.stdin);
        let (output, used_stdin) = (Arc::new(Mutex::new(Sha256::new())), Arc::new(AtomicBool::new(false)));
        let supply = {
            let (stdin, used) = (stdin.clone(), used_stdin.clone());
            move || {
                used.store(true, Relaxed);
                // An error is reported once the run has ended.
                stdin.bytes().unwrap_or_default()
            }
        };
        let builder = self.builder(job.cell, job.cell.settings.clone()).configure(|settings| settings.seed = job.seed);
        let builder = builder.io(|io| {
            (io.stdin, io.stdout) = (Input::Deferred(Arc::new(supply)), Output::Writer(output.clone()));
            io.access_log = Some(files.clone());
        });
        let mut machine = builder.build()?;

        let ending = match self.interrupter.run(job.index, &mut machine)? {
            Stop::Exited(code) => Ending::Exited { code, output: format!("{:x}", lock(&output).finalize_reset()) },
            stop => {
                let text = stop.to_string();
                let kind = if stop.fault().is_some() { "faulted: " } else { "" };
                Ending::Failed(format!("{kind}{}", text.lines().next().unwrap_or_default().trim_end_matches(':')))
            }
        };
        let input = used_stdin.load(Relaxed).then(|| stdin.bytes()).transpose()?;
        let finished = Finished { ending, report: machine.report() };
        // With host sockets, the run may have depended on anything.
        let saw_network = machine.settings().net && machine.settings().engine != EngineKind::Sim;
        if let Some(store) = self.store.as_ref().filter(|_| !saw_network) {
            let sources = Sources { files, stdin: input.as_deref(), start };
            store.put(&self.store_key(job), &finished, &sources)?;
        }
        Ok(finished)
    }
}

fn identity(jobs: &[Job<'_>]) -> String {
    hash(jobs.iter().map(|job| format!("{} {:?}", job.key, job.position())))
}

impl Job<'_> {
    fn position(&self) -> Position {
        let Cell { workload, point, variant, .. } = self.cell;
        Position {
            index: self.index,
            workload: workload.name.clone(),
            arguments: workload.arguments.iter().map(|argument| argument.to_string_lossy().into()).collect(),
            point: point.clone(),
            variant: variant.clone(),
        }
    }
}
