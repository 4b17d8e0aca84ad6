//! Starting many machines from one state.

use std::io;
use std::sync::Arc;

use capsweep_mmu::{FrozenMemory, Memory, Observer};
use parking_lot::Mutex;

use super::Machine;
use crate::{Captured, Error, Output, Stop};

/// A machine as it was at one moment. Clones share it, and any host thread can start machines from it.
#[derive(Clone)]
pub struct Snapshot(Arc<Saved>);

struct Saved {
    /// A machine that never runs.
    pattern: Mutex<Machine>,
    memory: FrozenMemory,
    /// The original's setting. The pattern's own files are always dropped with it.
    is_scratch: bool,
}

impl Machine {
    /// Saves the machine's whole state. An epoch that is under way finishes first, while the guest stays where it is.
    ///
    /// # Errors
    /// [`Error::Snapshot`] if a thread is in the middle of a call, or the guest has something that cannot be copied,
    /// such as a socket or a child process. The machine can then run on, and be asked again.
    pub fn snapshot(&mut self) -> Result<Snapshot, Error> {
        if let Some(stop) = self.final_stop() {
            return Err(Error::Stopped(stop));
        }
        self.system.finish_epochs().map_err(|deadlock| Error::Stopped(Stop::Deadlocked(deadlock)))?;
        let mut frozen = None;
        let pattern = self.twin(true, |observer| frozen.insert(self.system.memory().freeze()?).thaw(observer))?;
        Ok(Snapshot(Arc::new(Saved {
            pattern: Mutex::new(pattern),
            memory: frozen.expect("a twin has been given its memory"),
            is_scratch: self.system.options().io.scratch,
        })))
    }

    fn twin(
        &self,
        is_scratch: bool,
        copy_memory: impl FnOnce(Option<Arc<dyn Observer>>) -> io::Result<Arc<Memory>>,
    ) -> Result<Self, Error> {
        let mut model = None;
        let system = self.system.twin(|engine, options| {
            model = self.model.as_ref().map(|model| Arc::new(model.twin(engine.clone())));
            options.observer = model.clone().map(|model| model as _);
            options.io.scratch = is_scratch;
            copy_memory(options.observer.clone())
        })?;
        let io = &system.options().io;
        let captured = [&io.stdout, &io.stderr].map(|output| match output {
            Output::Capture(captured) => captured.clone(),
            _ => Captured::default(),
        });
        Ok(Self {
            program: self.program.clone(),
            settings: self.settings.clone(),
            system,
            model,
            captured,
            last_stop: self.last_stop.clone(),
            elapsed: self.elapsed,
            host_time: self.host_time,
        })
    }
}

impl Snapshot {
    /// A new machine in the saved state. It shares the snapshot's memory until it writes to a page, and has its own
    /// copy of all else. Under `sim` it goes on exactly as the original does.
    ///
    /// # Errors
    /// If the host has no room for it.
    pub fn machine(&self) -> Result<Machine, Error> {
        let Saved { pattern, memory, is_scratch } = &*self.0;
        pattern.lock().twin(*is_scratch, |observer| memory.thaw(observer))
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Snapshot").field(&*self.0.pattern.lock()).finish()
    }
}
