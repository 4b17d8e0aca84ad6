//! A machine, and running it.

mod background;
mod calls;
mod gdb;
mod inspect;
mod measure;
mod snapshot;

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use capsweep_check::progress_violation;
use capsweep_model::Model;
use capsweep_os::{End, Halt, Process, System};

pub use self::calls::{Pointer, Returned, Syscall, Value};
pub use self::inspect::ThreadId;
pub use self::snapshot::Snapshot;
use crate::{Captured, Check, Deadlock, Error, Leak, MachineBuilder, Program, Settings, Signal, Stop};

/// One guest, with its memory, its threads and its revoker. Dropping it ends and frees them all.
///
/// The guest runs only inside the `run` and `call` methods. Between them it can be inspected and changed.
pub struct Machine {
    program: Program,
    settings: Settings,
    system: Arc<System>,
    model: Option<Arc<Model>>,
    /// Standard output, then standard error.
    captured: [Captured; 2],
    last_stop: Option<Stop>,
    /// The engine's clock at the last stop.
    elapsed: u64,
    host_time: Duration,
}

/// Stops a machine from another thread, with [`Stop::Cancelled`]. If it is not running, its next run stops at once.
#[derive(Clone, Debug)]
pub struct Canceller(Weak<System>);

impl Canceller {
    /// Asks the machine to stop, and returns without waiting.
    pub fn cancel(&self) {
        if let Some(system) = self.0.upgrade() {
            system.halt(Halt::Cancelled);
        }
    }

    /// Whether the machine still exists.
    pub fn is_live(&self) -> bool {
        self.0.strong_count() > 0
    }
}

/// Sends a machine signals from another thread.
#[derive(Clone, Debug)]
pub struct Signaller(Weak<System>);

impl Signaller {
    /// Sends `signal` to the first process. If that neither handles nor ignores it, or if it is one that terminals
    /// send, the other processes get it too.
    pub fn send(&self, signal: Signal) {
        if let Some(system) = self.0.upgrade() {
            system.pass_on(signal);
        }
    }
}

/// How one stretch of running ended, and how long it took.
type Stretch = (Result<Halt, Deadlock>, Duration);

impl Machine {
    /// Starts making a machine that runs `program`.
    pub fn builder(program: &Program) -> MachineBuilder {
        MachineBuilder::new(program)
    }

    /// A machine that runs `program` with the default settings.
    pub fn new(program: &Program) -> Result<Self, Error> {
        Self::builder(program).build()
    }

    pub(crate) fn assemble(
        program: Program,
        settings: Settings,
        system: Arc<System>,
        model: Option<Arc<Model>>,
        captured: [Captured; 2],
    ) -> Self {
        Self { program, settings, system, model, captured, last_stop: None, elapsed: 0, host_time: Duration::ZERO }
    }

    /// Runs until something stops it. Once a stop [is final](Stop::is_final), every run returns that again.
    pub fn run(&mut self) -> Stop {
        self.run_for(u64::MAX)
    }

    /// The same, but for at most this many instructions, over all threads.
    pub fn run_for(&mut self, instructions: u64) -> Stop {
        if let Some(stop) = self.final_stop() {
            return stop;
        }
        let stretch = drive(&self.system, self.limit(instructions), None);
        self.conclude(stretch)
    }

    /// A handle with which another thread can stop this machine.
    pub fn canceller(&self) -> Canceller {
        Canceller(Arc::downgrade(&self.system))
    }

    /// A handle with which another thread can send the guest signals.
    pub fn signaller(&self) -> Signaller {
        Signaller(Arc::downgrade(&self.system))
    }

    /// Ends the guest, with all its processes, as if `signal` had killed it, unless it has ended.
    pub fn kill(&mut self, signal: Signal) -> Stop {
        if let Some(stop) = self.final_stop() {
            return stop;
        }
        let is_cut_short = !self.system.has_ended();
        self.system.kill(signal);
        match self.conclude((Ok(Halt::Ended), Duration::ZERO)) {
            // The first process had exited, but its status must not vouch for the others.
            Stop::Exited(_) if is_cut_short => self.last_stop.insert(Stop::Killed(signal)).clone(),
            stop => stop,
        }
    }

    /// What `capsweep run` would exit with after the last stop. A signal has the number that the guest's own operating
    /// system gives it.
    pub fn exit_status(&self) -> Option<u8> {
        Some(self.last_stop.as_ref()?.exit_status_with(|signal| self.program.signal_number(signal)))
    }

    /// What it runs.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The settings that it runs with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What the guest has written to standard output, if that is captured.
    pub fn stdout(&self) -> Vec<u8> {
        self.captured[0].bytes()
    }

    /// What the guest has written to standard error, if that is captured.
    pub fn stderr(&self) -> Vec<u8> {
        self.captured[1].bytes()
    }

    /// Standard output as text, with anything that is not UTF-8 replaced.
    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout()).into_owned()
    }

    /// The host folder with what the guest has left in its private `/tmp`, if it has left anything.
    ///
    /// Such a folder outlives the machine, and is yours to remove. An empty one goes with the machine.
    pub fn kept_files(&self) -> Option<&Path> {
        self.system.io().files().kept_files()
    }

    /// With [`find_bugs`](Settings::find_bugs), the blocks that each process left unreachable when it exited, grouped by
    /// where they were allocated. A process's largest group comes first.
    pub fn leaks(&self) -> Vec<Leak> {
        self.system.leaks()
    }

    /// How many instructions it has run.
    pub fn instructions(&self) -> u64 {
        self.system.instructions()
    }

    /// The first process, with the image that it has now.
    fn process(&self) -> Arc<Process> {
        self.system.first_process()
    }

    fn final_stop(&self) -> Option<Stop> {
        self.last_stop.clone().filter(Stop::is_final)
    }

    fn limit(&self, budget: u64) -> u64 {
        self.instructions().saturating_add(budget).min(self.settings.max_instructions.unwrap_or(u64::MAX))
    }

    fn account(&mut self, took: Duration) {
        self.host_time += took;
        self.elapsed = self.system.engine().now();
    }

    fn conclude(&mut self, (halt, took): Stretch) -> Stop {
        self.account(took);
        let at_limit = self.settings.max_instructions.is_some_and(|limit| self.instructions() >= limit);
        let is_over = self.system.has_ended() || self.abandons_orphans(&halt);
        let stop = match (halt, self.process().end().filter(|_| is_over)) {
            (Ok(Halt::Violated(violation)), _) => Stop::Violated(violation),
            (_, Some(End::Exited(status))) => Stop::Exited(*status),
            (_, Some(End::Killed(_, Some(report)))) => Stop::Faulted(report.clone()),
            (_, Some(End::Killed(signal, None))) => Stop::Killed(*signal),
            (Err(deadlock), _) => {
                let violation = progress_violation(&deadlock).filter(|_| self.settings.check != Check::Off);
                violation.map_or(Stop::Deadlocked(deadlock), Stop::Violated)
            }
            (Ok(Halt::BudgetSpent), _) if at_limit => Stop::InstructionLimit,
            (Ok(Halt::BudgetSpent), _) => Stop::BudgetSpent,
            (Ok(Halt::Breakpoint { thread, .. }), _) => Stop::Breakpoint(ThreadId(thread)),
            (Ok(_), None) => Stop::Cancelled,
        };
        if stop.is_final() {
            self.system.stop_for_good();
        }
        self.last_stop.insert(stop).clone()
    }

    /// Whether the first process has ended and the others only wait for each other, so that none will do any more.
    fn abandons_orphans(&self, halt: &Result<Halt, Deadlock>) -> bool {
        let Err(deadlock) = halt else { return false };
        let abandons =
            self.process().end().is_some() && !deadlock.out_of_steps && progress_violation(deadlock).is_none();
        if abandons {
            self.system.warn(format!("the other processes can never go on, and were ended: {deadlock}"));
        }
        abandons
    }

    /// Does some of the OS's work while the guest is halted.
    fn block_on<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        match self.final_stop() {
            Some(stop) => Err(Error::Stopped(stop)),
            None => self.system.engine().block_on(work).map_err(|deadlock| Error::Stopped(Stop::Deadlocked(deadlock))),
        }
    }
}

/// Lets the guest, or one of its threads, run until the machine halts.
fn drive(system: &System, limit: u64, thread: Option<u32>) -> Stretch {
    let started = Instant::now();
    system.resume(limit, thread);
    let wait = || system.engine().block_on(system.halted());
    // A cancellation from another host thread can look like a deadlock for a moment.
    let halt = wait().or_else(|deadlock| if system.is_halting() { wait() } else { Err(deadlock) });
    (halt, started.elapsed())
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.system.shut_down();
    }
}

impl std::fmt::Debug for Machine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut out = f.debug_struct("Machine");
        out.field("program", &self.program.name()).field("last_stop", &self.last_stop).finish_non_exhaustive()
    }
}
