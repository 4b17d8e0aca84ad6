//! Putting a machine together.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::Arc;

use capsweep_check::schedule::Rig;
use capsweep_check::{Checker, Coverage};
use capsweep_engine::Engine;
use capsweep_kernel::Kernel;
use capsweep_model::Model;
use capsweep_os::{Options, Return, System, TraceSink};
use capsweep_revoke::{Invariant, SettingValues, Strategy};

use crate::events::Relay;
use crate::{
    Captured, Check, EngineKind, Errno, Error, Event, FaultReport, Input, IoConfig, Machine, Output, Program, Registry,
    Settings, SettingsError, Syscall, TraceFilter, unconfined,
};

/// Frames that `find_bugs` keeps of each allocation and `free`.
const BACKTRACE_DEPTH: usize = 16;

/// Makes a [`Machine`]. By default the guest has no input, reaches no file and no socket, and its output is captured.
#[must_use]
pub struct MachineBuilder {
    program: Program,
    settings: Settings,
    registry: Option<Registry>,
    strategy: Option<Box<dyn Strategy>>,
    options: Options,
    trace: Option<(TraceFilter, TraceSink)>,
    stdout: Captured,
    stderr: Captured,
    is_unconfined: bool,
}

impl MachineBuilder {
    pub(crate) fn new(program: &Program) -> Self {
        let (stdout, stderr, mut options) = (Captured::default(), Captured::default(), Options::default());
        options.arguments.push(program.name().into());
        options.read_program = Arc::new(|_, path, bytes| Ok(Program::load(&path.to_string_lossy(), bytes)?.loaded));
        options.io.stdout = Output::Capture(stdout.clone());
        options.io.stderr = Output::Capture(stderr.clone());
        let (program, settings) = (program.clone(), Settings::default());
        Self {
            program,
            settings,
            registry: None,
            strategy: None,
            options,
            trace: None,
            stdout,
            stderr,
            is_unconfined: false,
        }
    }

    /// Replaces all the settings.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Changes some of the settings.
    pub fn configure(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Uses this strategy, whichever the settings name.
    pub fn strategy(self, strategy: impl Strategy) -> Self {
        Self { strategy: Some(Box::new(strategy)), ..self }
    }

    /// Looks the settings' strategy up in this registry.
    pub fn registry(self, registry: &Registry) -> Self {
        Self { registry: Some(registry.clone()), ..self }
    }

    /// Uses the `sim` engine, with this seed.
    pub fn sim(self, seed: u64) -> Self {
        self.configure(|settings| (settings.engine, settings.seed) = (EngineKind::Sim, seed))
    }

    /// Adds arguments, after the program's name.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.options.arguments.extend(arguments.into_iter().map(|text| text.as_ref().as_encoded_bytes().to_vec()));
        self
    }

    /// Gives the guest these bytes as its standard input.
    pub fn stdin(self, bytes: impl AsRef<[u8]>) -> Self {
        self.io(|io| io.stdin = Input::Bytes(bytes.as_ref().into()))
    }

    /// Gives the guest the host process's own standard streams.
    pub fn inherit_stdio(self) -> Self {
        self.io(|io| (io.stdin, io.stdout, io.stderr) = (Input::Inherit, Output::Inherit, Output::Inherit))
    }

    /// Has the guest stand for the host process, as a native build would. It gets the process's id, environment,
    /// working directory, file creation mask and ignored signals, and reaches every file, loopback and the host's
    /// programs. It also takes over the descriptors that the process inherited, so only one machine should ask.
    pub fn unconfined(self) -> Self {
        Self { is_unconfined: true, ..self.inherit_stdio() }
    }

    /// Lets the guest read and write a folder. It starts in the first that it is granted.
    pub fn dir(self, folder: impl Into<PathBuf>) -> Self {
        self.io(|io| io.folders.push(folder.into()))
    }

    /// Changes what the guest may reach, in detail. The settings' `dirs` and `net` are added to it.
    pub fn io(mut self, change: impl FnOnce(&mut IoConfig)) -> Self {
        change(&mut self.options.io);
        self
    }

    /// Serves the system call `number` from the host, in the place of any that capsweep has.
    ///
    /// A guest that `capsweep cc` compiles declares it as `long f(...) __attribute__((syscall(NUMBER)));`. Numbers
    /// from 0x20000 up are left to embedders.
    pub fn syscall(
        mut self,
        number: u64,
        serve: impl Fn(&mut Syscall<'_>) -> Result<u64, Errno> + Send + Sync + 'static,
    ) -> Self {
        self.options.host_calls.insert(number, Arc::new(move |thread| serve(&mut Syscall(thread)).map(Return::Int)));
        self
    }

    /// Has `observer` told of allocations, epochs and faults, on whichever host thread they happen.
    pub fn observe(mut self, observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.options.monitors.push(Arc::new(Relay { tell: observer, follows_forks: true }));
        self
    }

    /// Gives `sink` a line for each instruction that `filter` admits: the thread, its count of instructions, the pc,
    /// the function, the instruction and its effects.
    pub fn trace(self, filter: TraceFilter, sink: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { trace: Some((filter, Arc::new(sink))), ..self }
    }

    /// Gives `sink` a line for each system call when it returns: the thread, the call, its arguments and its result.
    pub fn trace_calls(mut self, sink: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.options.call_tracer = Some(Arc::new(sink));
        self
    }

    /// Has `tell` given each warning, such as of an unknown system call, when it first comes up.
    pub fn on_warning(mut self, tell: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.options.on_warning = Some(Arc::new(tell));
        self
    }

    /// Has `tell` given the id and the report of each child process that a fault kills, in the place of a warning.
    pub fn on_child_fault(mut self, tell: impl Fn(u32, &FaultReport) + Send + Sync + 'static) -> Self {
        self.options.on_child_fault = Some(Arc::new(tell));
        self
    }

    /// Keeps each pause, sweep, load fault and stall, for [`Machine::timeline`].
    pub fn record_timeline(mut self) -> Self {
        self.options.records_spans = true;
        self
    }

    /// Loads the program into a new machine, which has not run yet.
    pub fn build(self) -> Result<Machine, Error> {
        self.build_rigged(None)
    }

    /// `rig` is given the clock's frequency, and its schedule takes the place of the engine and the cost model.
    pub(crate) fn build_rigged(self, rig: Option<&dyn Fn(u64) -> Rig>) -> Result<Machine, Error> {
        let Self { program, mut settings, registry, strategy, mut options, trace, stdout, stderr, is_unconfined } =
            self;
        settings.validate()?;
        // The default strategy depends on it.
        settings.target = settings.target.or(Some(program.target()));
        let (strategy, fields) = match strategy {
            Some(strategy) => (strategy, SettingValues::Null),
            None => registry.unwrap_or_default().configure_and_describe(&settings)?,
        };
        let profile = strategy.profile();
        strategy.check().map_err(|error| SettingsError::bad_value(profile.name, error))?;

        if let Some(wanted) = settings.target.filter(|&wanted| wanted != program.target()) {
            let reason = format!("{} was built for {}, and not for {wanted}", program.name(), program.target());
            return Err(SettingsError::bad_value("target", reason).into());
        }

        // From here the settings say what really runs, for the report.
        settings.strategy = Some(profile.name.into());
        let own_settings = [strategy.settings(), fields]
            .into_iter()
            .find(|own| own.as_object().is_some_and(|table| !table.is_empty()));
        settings.tables.retain(|name, _| name == profile.name);
        settings.tables.extend(own_settings.map(|own| (profile.name.into(), own)));
        if settings.find_bugs && !strategy.heap().is_prompt() {
            if !profile.promises(Invariant::NoStaleAtReuse) && !profile.promises(Invariant::NoUseAfterFree) {
                let reason = format!("the strategy `{}` never stops a use-after-free", profile.name);
                return Err(SettingsError::bad_value("find_bugs", reason).into());
            }
            settings.revoke_on_free = true;
        }

        let (engine, model) = make_engine(&settings, rig, &mut options)?;
        options.tracer = trace.map(|(filter, sink)| filter.resolve(&program, sink)).transpose()?;
        options.policy = settings.heap_policy();
        options.leak_status = settings.leak_status;
        options.memory_limit = settings.memory.0;
        let history_depth = if settings.find_bugs { BACKTRACE_DEPTH } else { 1 };
        options.environment = settings.env.iter().map(|(name, value)| format!("{name}={value}").into()).collect();
        options.io.folders.extend(settings.dirs.iter().cloned());
        options.io.network |= settings.net;
        if is_unconfined {
            unconfined::open_up(&mut options, &settings);
        }
        match settings.check {
            Check::Off => {}
            Check::Promised => options.monitors.push(Checker::new(Coverage::Promised)),
            Check::All => options.monitors.push(Checker::new(Coverage::All)),
        }
        let kernel = Kernel { compartments: settings.compartments, history_depth, finds_bugs: settings.find_bugs };
        let system = System::new(program.loaded.clone(), engine, strategy, options, kernel)?;
        if is_unconfined {
            unconfined::hand_down(&system.first_process());
        }
        if settings.check == Check::Promised && profile.promises.is_empty() {
            system.warn(format!("the strategy `{}` promises nothing, so nothing is checked", profile.name));
        }
        if !settings.find_bugs && program.expects_bug_checks() {
            system.warn("the program was built with -fsanitize=address, but only --find-bugs makes the checks".into());
        }
        Ok(Machine::assemble(program, settings, system, model, [stdout, stderr]))
    }
}

fn make_engine(
    settings: &Settings,
    rig: Option<&dyn Fn(u64) -> Rig>,
    options: &mut Options,
) -> Result<(Engine, Option<Arc<Model>>), SettingsError> {
    if settings.engine == EngineKind::Threads {
        return Ok((Engine::threads(), None));
    }
    let mut config = settings.sim.clone();
    config.seed = settings.seed;
    if let Some(rig) = rig {
        return Ok((rig(config.frequency).install(config, options), None));
    }
    let engine = Engine::sim(config);
    let model =
        Model::new(&settings.model, engine.clone()).map_err(|error| SettingsError::bad_value("model", error))?;
    let model = Arc::new(model);
    options.observer = Some(model.clone());
    Ok((engine, Some(model)))
}
