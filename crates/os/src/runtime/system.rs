//! One machine: its memory, its processes, and how it is started.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_alloc_shim::{HeapStatistics, Policy};
use capsweep_cap::Target;
use capsweep_engine::Engine;
use capsweep_io::{Descriptors, GrantError, Io, IoConfig};
use capsweep_link::{LoadError, Program};
use capsweep_mmu::{MapError, Memory, Observer};
use capsweep_revoke::{Assist, Statistics, Strategy};
use parking_lot::Mutex;

use crate::queues::Futexes;
use crate::report::{FaultReport, Leak};
use crate::runtime::control::Control;
use crate::runtime::dispatch::HostCall;
use crate::runtime::exec::{ProgramReader, read_static_program};
use crate::runtime::family::{Families, INIT};
use crate::runtime::fuel::Fuel;
use crate::runtime::image::Blueprint;
use crate::runtime::monitor::Monitor;
use crate::runtime::process::{Lasting, Process};
use crate::runtime::recording::Recording;
use crate::runtime::seams::Services;
use crate::runtime::trace::{TraceSink, Tracer};
use crate::signals::{SignalSet, Signals};

/// How many processors a guest is told of when the engine models none.
const HOST_PROCESSORS: usize = 4;
/// Further warnings are dropped, so that a guest cannot fill memory with them.
const MOST_WARNINGS: usize = 64;

/// Is given warnings.
pub type WarningSink = Arc<dyn Fn(&str) + Send + Sync>;

/// Is given the id of each process, other than the first, that a fault kills.
pub type ChildFaultSink = Arc<dyn Fn(u32, &FaultReport) + Send + Sync>;

/// How a machine numbers its processes. Threads are numbered from the same counter.
#[derive(Clone, Copy)]
pub struct ProcessIds {
    pub(crate) first: u32,
    pub(crate) parent_of_first: u32,
    second: u32,
}

impl Default for ProcessIds {
    fn default() -> Self {
        Self { first: 100, parent_of_first: INIT, second: 101 }
    }
}

impl ProcessIds {
    /// The first process has the host process's id. Programs name their files by their ids, so the others start where
    /// no host process is, and apart from those of other machines.
    pub fn of_the_host() -> Self {
        /// Linux's `PID_MAX_LIMIT`.
        const HOST_IDS: u32 = 1 << 22;
        const SPACING: u32 = 256;
        let first = std::process::id();
        let second = HOST_IDS + first % HOST_IDS * SPACING;
        Self { first, parent_of_first: std::os::unix::process::parent_id(), second }
    }
}

/// Everything about a machine but its program, engine and strategy.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The guest's arguments, its own name first.
    pub arguments: Vec<Vec<u8>>,
    /// Its environment, as `NAME=value`.
    pub environment: Vec<Vec<u8>>,
    /// What it may reach.
    pub io: IoConfig,
    /// The quarantine policy.
    pub policy: Policy,
    /// How much memory a process may map.
    pub memory_limit: u64,
    /// A memory that another machine has finished with, to use in the place of a new one. Its target, limit and observer
    /// must be this machine's.
    pub empty_memory: Option<Arc<Memory>>,
    /// Whether the statistics keep spans, for a timeline.
    pub records_spans: bool,
    /// The cost model.
    pub observer: Option<Arc<dyn Observer>>,
    /// Who watches the first process, and through [`Monitor::fork`] the others.
    pub monitors: Vec<Arc<dyn Monitor>>,
    /// System calls that the embedder serves, by number. They come before the built-in ones.
    pub host_calls: BTreeMap<u64, HostCall>,
    /// Is told of the instructions that run.
    pub tracer: Option<Tracer>,
    /// Is given a line for each system call.
    pub call_tracer: Option<TraceSink>,
    /// Is given each warning when it first comes up.
    pub on_warning: Option<WarningSink>,
    /// Is told of children's faults, which are otherwise warnings.
    pub on_child_fault: Option<ChildFaultSink>,
    /// What a process that has leaked exits with in the place of 0, if the machine looks for bugs.
    pub leak_status: Option<u8>,
    /// The numbers of its processes.
    pub ids: ProcessIds,
    /// Makes programs of the files that the guest executes.
    pub read_program: ProgramReader,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            arguments: Vec::new(),
            environment: Vec::new(),
            io: IoConfig::default(),
            policy: Policy::default(),
            memory_limit: 8 << 30,
            empty_memory: None,
            records_spans: false,
            observer: None,
            monitors: Vec::new(),
            host_calls: BTreeMap::new(),
            tracer: None,
            call_tracer: None,
            on_warning: None,
            on_child_fault: None,
            leak_status: None,
            ids: ProcessIds::default(),
            read_program: Arc::new(read_static_program),
        }
    }
}

/// Why a machine could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The host would not reserve address space for the guest's memory.
    #[error("cannot reserve host memory for the guest ({0}); try a smaller memory limit")]
    HostMemory(#[source] std::io::Error),
    /// A folder cannot be granted.
    #[error(transparent)]
    Grant(#[from] GrantError),
    /// The program cannot be loaded.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The strategy needs hardware that the program's target does not have.
    #[error("the strategy `{strategy}` needs {missing}, which the target {target} lacks")]
    #[non_exhaustive]
    Unsupported {
        /// The strategy's name.
        strategy: &'static str,
        /// What it needs.
        missing: Assist,
        /// The target.
        target: Target,
    },
}

impl From<MapError> for StartError {
    fn from(_: MapError) -> Self {
        Self::Load(LoadError::OutOfMemory)
    }
}

/// A machine. It starts halted; [`resume`](Self::resume) it, and [`shut it down`](Self::shut_down) in the end.
pub struct System {
    pub(crate) engine: Engine,
    pub(crate) services: Arc<dyn Services>,
    pub(crate) span: tracing::Span,
    pub(crate) memory: Arc<Memory>,
    pub(crate) statistics: Arc<Mutex<Statistics>>,
    pub(crate) options: Options,
    pub(crate) io: Io,
    pub(crate) futexes: Futexes,
    pub(crate) families: Families,
    /// How many threads run guest code, in all its processes.
    pub(crate) threads: AtomicU32,
    pub(crate) fuel: Fuel,
    pub(crate) control: Control,
    /// The processes that still have threads, and the first one.
    pub(crate) processes: Mutex<BTreeMap<u32, Arc<Process>>>,
    /// The ids of those that have not ended.
    pub(crate) living: Mutex<BTreeSet<u32>>,
    /// The heaps of those that have gone.
    pub(crate) past_heaps: Mutex<HeapStatistics>,
    pub(crate) recording: Recording,
    pub(crate) leaks: Mutex<Vec<Leak>>,
    /// The strategy before any use. Each new image gets a copy.
    pub(crate) fresh_strategy: Box<dyn Strategy>,
    pub(crate) next_id: AtomicU32,
    pub(crate) warnings: Mutex<Vec<String>>,
}

impl System {
    /// Loads `program` as the first process.
    pub fn new(
        program: Program,
        engine: Engine,
        strategy: Box<dyn Strategy>,
        mut options: Options,
        services: impl Services + 'static,
    ) -> Result<Arc<Self>, StartError> {
        let profile = strategy.profile();
        if let Some(missing) = profile.lacks_on(program.target()) {
            return Err(StartError::Unsupported { strategy: profile.name, missing, target: program.target() });
        }
        let new_memory = || Memory::new(program.target(), options.memory_limit, options.observer.clone());
        let memory = options.empty_memory.take().map_or_else(new_memory, Ok).map_err(StartError::HostMemory)?;
        let mut statistics = Statistics::default();
        statistics.spans = options.records_spans.then(Vec::new);
        let system = Arc::new(Self {
            io: Io::new(engine.clone(), options.io.clone())?,
            engine,
            services: Arc::new(services),
            span: tracing::debug_span!("machine"),
            memory,
            statistics: Arc::new(Mutex::new(statistics)),
            next_id: options.ids.second.into(),
            fresh_strategy: strategy.replicate(),
            options,
            futexes: Futexes::default(),
            families: Families::default(),
            threads: 0.into(),
            fuel: Fuel::default(),
            control: Control::default(),
            processes: Mutex::default(),
            living: Mutex::default(),
            past_heaps: Mutex::default(),
            recording: Recording::default(),
            leaks: Mutex::default(),
            warnings: Mutex::default(),
        });
        let Options { arguments, environment, monitors, .. } = system.options.clone();
        let blueprint = Blueprint { program, strategy, arguments, environment, monitors };
        let lasting = Lasting::new(Descriptors::new(&system.io));
        system.load(blueprint, system.first_id(), Signals::default(), SignalSet::EMPTY, lasting)?.spawn();
        Ok(system)
    }

    /// Its engine.
    #[inline]
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// What it was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Whether `id` is a child that is running or has not been waited for.
    pub fn has_child(&self, id: u32) -> bool {
        self.families.contains(id)
    }

    /// Its files, standard streams and network.
    pub fn io(&self) -> &Io {
        &self.io
    }

    /// Its physical memory.
    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// What its revokers have done.
    pub fn statistics(&self) -> &Mutex<Statistics> {
        &self.statistics
    }

    /// The heaps of all its processes: counts are added, and peaks are those of the largest.
    pub fn heap_statistics(&self) -> HeapStatistics {
        let processes = self.processes.lock();
        processes.values().fold(*self.past_heaps.lock(), |all, process| all.merged(process.heap().statistics()))
    }

    /// How many instructions its harts have run.
    pub fn instructions(&self) -> u64 {
        self.fuel.retired()
    }

    pub fn processors(&self) -> u32 {
        self.engine.cores().unwrap_or(HOST_PROCESSORS) as u32
    }

    /// The process that was loaded. Its end is the machine's, once the others have ended too.
    ///
    /// # Panics
    /// After [`shut_down`](Self::shut_down).
    pub fn first_process(&self) -> Arc<Process> {
        self.process(self.first_id()).expect("the first process stays until the machine is shut down")
    }

    /// A process that still has threads, or the first one.
    pub fn process(&self, id: u32) -> Option<Arc<Process>> {
        self.processes.lock().get(&id).cloned()
    }

    /// All such processes.
    pub fn processes(&self) -> Vec<Arc<Process>> {
        self.processes.lock().values().cloned().collect()
    }

    /// The first process's id, which is also that of the machine's one process group.
    pub fn first_id(&self) -> u32 {
        self.options.ids.first
    }

    pub fn next_id(&self) -> u32 {
        self.next_id.fetch_add(1, Relaxed)
    }

    pub fn add_process(&self, process: &Arc<Process>) {
        self.processes.lock().insert(process.id, process.clone());
        self.living.lock().insert(process.id);
    }

    /// Tells the user something, once.
    pub fn warn(&self, warning: String) {
        let mut warnings = self.warnings.lock();
        if warnings.len() < MOST_WARNINGS && !warnings.contains(&warning) {
            self.options.on_warning.iter().for_each(|tell| tell(&warning));
            warnings.push(warning);
        }
    }

    /// The warnings so far.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().clone()
    }

    /// Ends every task, and lets go of the processes, which refer back to the machine.
    pub fn shut_down(&self) {
        tracing::debug!(parent: &self.span, instructions = self.instructions(), "shut down");
        self.stop_for_good();
        self.processes().iter().for_each(|process| process.tear_down());
        self.processes.lock().clear();
    }
}
