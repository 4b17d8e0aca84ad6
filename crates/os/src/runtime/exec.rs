//! Replacing a process's program, by another guest or by one of the host's.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;

use capsweep_elf::Image;
use capsweep_engine::Role;
use capsweep_io::{Errno, HostCommand, HostProgram};
use capsweep_link::{LoadError, Program};

use crate::runtime::image::Blueprint;
use crate::runtime::process::End;
use crate::runtime::system::StartError;
use crate::runtime::thread::Thread;
use crate::signals::{Handler, Signal, SignalInfo, SignalSet};

/// Why a file that a guest executes is no program.
pub type ExecError = Box<dyn std::error::Error + Send + Sync>;

/// Makes a program of the ELF file that a thread executes, given its path and its bytes.
pub type ProgramReader = Arc<dyn Fn(&Thread, &Path, Arc<[u8]>) -> Result<Program, ExecError> + Send + Sync>;

pub(crate) fn read_static_program(_: &Thread, _: &Path, bytes: Arc<[u8]>) -> Result<Program, ExecError> {
    Ok(Program::new(Image::parse(bytes)?, None)?)
}

impl Thread {
    /// Has the process run the ELF file `bytes`, which came from `path`.
    pub fn execute(
        &mut self,
        path: &Path,
        bytes: Arc<[u8]>,
        arguments: Vec<Vec<u8>>,
        environment: Vec<Vec<u8>>,
    ) -> Result<(), Errno> {
        let system = self.process.system.clone();
        let refuse = |cause: &dyn std::fmt::Display| {
            system.warn(format!("cannot execute {path:?}: {cause}"));
            Errno::ENOEXEC
        };
        let program = (system.options.read_program)(self, path, bytes).map_err(|cause| refuse(&cause))?;
        let program = program.at(system.io.files().canonical(path).unwrap_or_else(|_| path.into()));
        let target = self.process.space().target();
        if program.target() != target {
            return Err(refuse(&format_args!("it was built for {}, and this machine is {target}", program.target())));
        }
        let blueprint = Blueprint { arguments, environment, ..self.blueprint(program) };
        self.replace_image(blueprint).map_err(|error| match error {
            StartError::Load(LoadError::ArgumentsTooLong) => Errno::E2BIG,
            StartError::Load(LoadError::OutOfMemory) => Errno::ENOMEM,
            other => refuse(&other),
        })
    }

    /// Gives the process a new image, and ends all its threads. If that fails, nothing has changed.
    ///
    /// The process keeps its id, its family, its processor time, the descriptors that are not close-on-exec, this
    /// thread's mask, and the signals that it ignores or that wait. From then on [`System::process`](crate::System::process)
    /// gives a new [`Process`](crate::Process), and the old one shows the old image.
    pub fn replace_image(&mut self, blueprint: Blueprint) -> Result<(), StartError> {
        if let Some(first) = self.make_successor(blueprint)? {
            first.descriptors().close_for_exec();
            first.spawn();
        }
        Ok(())
    }

    /// Has the process stand for one of the host's programs: it passes signals on, and ends as that does.
    pub fn execute_on_host(
        &mut self,
        path: &Path,
        arguments: &[Vec<u8>],
        environment: &[Vec<u8>],
    ) -> Result<(), Errno> {
        let is_ignored = |signal: &Signal| matches!(self.process.signals.action(*signal).handler, Handler::Ignore);
        let ignored: Vec<_> = Signal::all_named().filter(is_ignored).filter_map(Signal::host_number).collect();
        let command = HostCommand { path, arguments, environment, ignored_signals: &ignored };
        let program = self.descriptors().start_host_program(&command)?;

        // A new image that never runs is rid of the old one's threads, handlers and memory.
        let idle = self.blueprint(self.process.program().clone());
        let Some(stand_in) = self.make_successor(idle).map_err(|_| Errno::ENOMEM)? else { return Ok(()) };
        stand_in.descriptors().close_all();
        let engine = self.engine().clone();
        // The program's own children may outlive it, and still use the guest's pipes.
        if !engine.is_parallel() {
            let engine = engine.clone();
            self.engine().spawn(
                "host programs",
                Role::Host,
                async move { engine.external(std::future::pending()).await },
            );
        }
        engine.spawn("host program", Role::Host, stand_in.stand_for(program));
        Ok(())
    }

    fn blueprint(&self, program: Program) -> Blueprint {
        Blueprint {
            program,
            strategy: self.process.system.fresh_strategy.replicate(),
            arguments: Vec::new(),
            environment: Vec::new(),
            monitors: self.process.image.monitors.iter().map(|monitor| monitor.clone().for_new_image()).collect(),
        }
    }

    /// Replaces the image, and returns its first thread unspawned. `None` if another thread has ended this one first.
    fn make_successor(&mut self, blueprint: Blueprint) -> Result<Option<Thread>, StartError> {
        let old = self.process.clone();
        let _alone = old.lasting.replacing.lock();
        if old.end().is_some() {
            return Ok(None);
        }
        let blocked = self.signals().blocked();
        let first = old.system.load(blueprint, old.id, old.signals.without_handlers(), blocked, old.lasting.clone())?;
        let new = &first.process;
        if !old.give_way() {
            old.end().into_iter().for_each(|end| new.terminate(end.clone()));
        }
        while let Some(SignalInfo { signal, origin, .. }) = self.signals().take(!SignalSet::EMPTY) {
            // It has just left a queue of the same size.
            let _ = new.signals.send(None, SignalInfo::new(signal, origin));
        }
        let attachments = old.image.attachments.lock().clone();
        attachments.iter().for_each(|state| state.pass_on(new));
        let mut past_heaps = old.system.past_heaps.lock();
        *past_heaps = past_heaps.merged(old.heap().statistics());
        drop(past_heaps);
        self.share_memory();
        Ok(Some(first))
    }

    async fn stand_for(mut self, program: HostProgram) {
        self.resume().await;
        self.signals().set_blocked(SignalSet::EMPTY);
        while self.block("a host program", program.ended()).await.is_err() {
            if self.process.end().is_some() {
                return;
            }
            while let Some(info) = self.signals().take(!SignalSet::EMPTY) {
                info.signal.host_number().into_iter().for_each(|number| program.signal(number));
            }
        }
        let status = program.status().ok();
        self.process.terminate(match status.and_then(|status| status.code()) {
            Some(code) => End::Exited(code.into()),
            None => {
                End::Killed(status.and_then(|status| Signal::from_host(status.signal()?)).unwrap_or(Signal::KILL), None)
            }
        });
    }
}
