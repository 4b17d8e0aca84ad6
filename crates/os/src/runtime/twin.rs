//! Making a *twin* of a halted machine: another that shares no state with it, and would go on in the same way.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_engine::{Deadlock, Engine};
use capsweep_io::{Descriptors, TwinError};
use capsweep_mmu::Memory;
use capsweep_revoke::BetweenPhases;
use parking_lot::Mutex;

use crate::hoard::Hoard;
use crate::queues::Futexes;
use crate::runtime::family::Families;
use crate::runtime::image::ProcessImage;
use crate::runtime::process::{Lasting, Process};
use crate::runtime::system::{Options, System};
use crate::signals::Signals;

/// Why a machine cannot be copied as it is now.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// A thread is in the middle of a system call, a call to the heap, or a call from the host.
    #[error("thread {thread} is in the middle of a call")]
    InCall {
        /// Its id.
        thread: u32,
    },
    /// A thread is running a compartment.
    #[error("thread {thread} is inside a compartment")]
    InCompartment {
        /// Its id.
        thread: u32,
    },
    /// There is a child process that runs, or has not been waited for.
    #[error("the guest has a child process")]
    Children,
    /// Something is going on in the background, such as an asynchronous read.
    #[error("the task `{0}` has not finished")]
    Unfinished(String),
    /// A file is mapped.
    #[error("the guest has mapped a file")]
    MappedFile,
    /// A lock is held on a file.
    #[error("the guest holds a lock on a file")]
    LockedFile,
    /// This descriptor is a pipe, a socket, a queue or one of the host's own.
    #[error("descriptor {0} is a pipe, a socket, a queue or one of the host's own")]
    Descriptor(i32),
    /// This descriptor reads the host's standard input, which only one machine could have.
    #[error("descriptor {0} reads the host's standard input; give the guest its input as bytes")]
    HostInput(i32),
    /// The guest can change this folder of the host's, where other machines would see it.
    #[error("every machine would write to the folder {}; set `scratch`, so that each has its own", .0.display())]
    WritableFolder(PathBuf),
    /// A clone of this strategy has other counters than the strategy itself.
    #[error("a clone of the strategy `{0}` loses its counters, so its `Clone` does not copy all its state")]
    Strategy(&'static str),
    /// The schedule is a fuzzer's.
    #[error("the schedule cannot be copied")]
    Schedule,
    /// The host could not copy the guest's memory or its files.
    #[error("the host failed: {0}")]
    Host(#[source] io::Error),
}

impl From<TwinError> for SnapshotError {
    fn from(error: TwinError) -> Self {
        match error {
            TwinError::WritableFolder(path) => Self::WritableFolder(path),
            TwinError::HostInput(fd) => Self::HostInput(fd),
            TwinError::Descriptor(fd) => Self::Descriptor(fd),
            TwinError::Lock => Self::LockedFile,
            TwinError::Host(cause) => Self::Host(cause),
        }
    }
}

impl System {
    /// Lets the first process's revoker finish what it has been asked for, while the guest stays halted.
    pub fn finish_epochs(&self) -> Result<(), Deadlock> {
        let revoker = self.first_process().revoker().clone();
        // Under `sim` even an empty wait takes a turn, which shows in the schedule.
        if !revoker.is_busy() && revoker.try_between_phases().is_some() {
            return Ok(());
        }
        self.engine.block_on(async {
            revoker.catch_up().await;
            revoker.between_phases().await;
        })
    }

    /// A twin of this machine, which is halted and has [finished its epochs](Self::finish_epochs).
    ///
    /// `equip` is given the twin's engine and options, while nothing can change the original. It gives the twin an
    /// observer of its own, and returns a copy of the memory.
    pub fn twin(
        &self,
        equip: impl FnOnce(&Engine, &mut Options) -> io::Result<Arc<Memory>>,
    ) -> Result<Arc<Self>, SnapshotError> {
        let process = self.first_process();
        if self.families.len() > 0 || self.processes.lock().len() > 1 {
            return Err(SnapshotError::Children);
        }
        process.check_at_rest()?;
        let paused = process.revoker().try_between_phases().ok_or(SnapshotError::Unfinished("revoker".into()))?;
        let engine = self.engine.twin().ok_or(SnapshotError::Schedule)?;
        let mut options = self.options.clone();
        let memory = equip(&engine, &mut options).map_err(SnapshotError::Host)?;
        let descriptors = process.descriptors().twin(&engine, &mut options.io)?;
        let twin = Arc::new(Self {
            io: descriptors.io().clone(),
            engine,
            services: self.services.clone(),
            span: tracing::debug_span!("machine"),
            memory,
            statistics: Arc::new(Mutex::new(self.statistics.lock().clone())),
            next_id: self.next_id.load(Relaxed).into(),
            fresh_strategy: self.fresh_strategy.replicate(),
            options,
            futexes: Futexes::default(),
            families: Families::default(),
            threads: 0.into(),
            fuel: self.fuel.twin(),
            control: self.control.twin(),
            processes: Mutex::default(),
            living: Mutex::default(),
            past_heaps: Mutex::new(*self.past_heaps.lock()),
            recording: self.recording.twin(),
            leaks: Mutex::new(self.leaks()),
            warnings: Mutex::new(self.warnings()),
        });
        process
            .copy_into(&twin, &paused, descriptors)
            .and_then(|()| twin.engine.finish_twin().map_err(SnapshotError::Unfinished))
            .inspect_err(|_| twin.shut_down())?;
        Ok(twin)
    }
}

impl Process {
    fn copy_into(
        &self,
        system: &Arc<System>,
        paused: &BetweenPhases<'_>,
        descriptors: Descriptors,
    ) -> Result<(), SnapshotError> {
        let lasting = Lasting::new(descriptors);
        lasting.cpu_time.add(self.lasting.cpu_time.ticks());
        lasting.children_cpu_time.add(self.lasting.children_cpu_time.ticks());
        let twin = Process::new(system, self.id, self.image.twin(system, paused)?, Signals::default(), lasting);
        twin.hoard().take_over(self.hoard());
        twin.trusted_stacks().take_over(self.trusted_stacks());
        self.pass_threads_to(&twin)?;
        twin.signals.take_over(&self.signals, twin.hoard());
        if self.revoker().has_task() {
            twin.revoker().request(twin.revoker().completed(), twin.clone());
        }
        let attachments = self.image.attachments.lock().clone();
        attachments.iter().try_for_each(|state| state.pass_to_twin(&twin))
    }
}

impl ProcessImage {
    /// Its hoards and attachments are left empty.
    fn twin(&self, system: &System, paused: &BetweenPhases<'_>) -> Result<Self, SnapshotError> {
        let space = self.revoker.space().twin(system.memory.clone()).ok_or(SnapshotError::MappedFile)?;
        let revoker = paused.twin(space.clone(), system.engine.clone(), system.statistics.clone());
        if revoker.strategy().counters() != self.revoker.strategy().counters() {
            return Err(SnapshotError::Strategy(revoker.profile().name));
        }
        Ok(Self {
            program: self.program.clone(),
            link_map: Mutex::new(self.link_map.lock().clone()),
            interface: self.interface,
            pointers: self.pointers,
            heap: self.heap.twin(revoker.clone()),
            revoker,
            mappings: Mutex::new(self.mappings.lock().twin(space)),
            hoard: Hoard::default(),
            trusted_stacks: Hoard::default(),
            diagnosis: self.diagnosis.fork(),
            monitors: self.monitors.iter().map(|monitor| monitor.clone().twin()).collect(),
            warden: self.warden.clone(),
            attachments: Mutex::default(),
            call_stack: Mutex::new(self.call_stack.lock().clone()),
        })
    }
}
