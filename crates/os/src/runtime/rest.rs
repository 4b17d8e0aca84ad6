//! A thread is *at rest* while it waits between two instructions, outside any call.
//!
//! Its future then holds nothing that a new one would lack: the hart is at the gate, and the remainder is here. That is
//! what lets a snapshot copy it.

use std::sync::Arc;

use crate::cpu_time::CpuMeter;
use crate::runtime::attachments::ThreadAttachments;
use crate::runtime::process::Process;
use crate::runtime::thread::Thread;
use crate::runtime::twin::SnapshotError;
use crate::signals::AlternateStack;

/// What a thread leaves with its process while it is at rest.
pub(crate) struct Rest {
    attachments: ThreadAttachments,
    alternate_stack: Option<AlternateStack>,
    cpu: Arc<CpuMeter>,
    is_confined: bool,
}

impl Thread {
    /// A thread that runs a function for the host is never at rest, because the host waits for it.
    pub(crate) fn begin_rest(&mut self) {
        if self.call.is_none() {
            let rest = Rest {
                attachments: std::mem::take(&mut self.attachments),
                alternate_stack: self.signals().alternate_stack.clone(),
                cpu: self.cpu.clone(),
                is_confined: self.is_confined(),
            };
            self.process.resting.lock().insert(self.id, rest);
        }
    }

    pub(crate) fn end_rest(&mut self) {
        let rest = self.process.resting.lock().remove(&self.id);
        if let Some(rest) = rest {
            self.attachments = rest.attachments;
        }
    }
}

impl Process {
    pub(crate) fn check_at_rest(&self) -> Result<(), SnapshotError> {
        let resting = self.resting.lock();
        self.signals.thread_ids().into_iter().try_for_each(|thread| match resting.get(&thread) {
            None => Err(SnapshotError::InCall { thread }),
            Some(rest) if rest.is_confined => Err(SnapshotError::InCompartment { thread }),
            Some(_) => Ok(()),
        })
    }

    /// Spawns a copy of each resting thread in `twin`.
    pub(crate) fn pass_threads_to(&self, twin: &Arc<Process>) -> Result<(), SnapshotError> {
        for (&id, rest) in &*self.resting.lock() {
            let hart = self.gate.with_parked(id, |hart| hart.twin(hart.mmu().twin(twin.space().clone())));
            let mut hart = hart.ok_or(SnapshotError::InCall { thread: id })?;
            twin.connect_clock(&mut hart);
            let mut thread = Thread::new(twin, id, hart, self.signals.blocked_by(id));
            thread.attachments = rest.attachments.twin(twin);
            thread.signals().alternate_stack = rest
                .alternate_stack
                .as_ref()
                .map(|stack| AlternateStack { base: Arc::new(twin.hoard().adopt(&stack.base)), size: stack.size });
            thread.cpu.take_over(&rest.cpu);
            thread.spawn();
        }
        Ok(())
    }
}
