//! Stopping a process's world.

use std::collections::BTreeMap;
use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_emu::Hart;
use capsweep_mmu::{Event, Mmu};
use capsweep_revoke::{RootKind, Roots};

use crate::runtime::process::Process;

/// A process none of whose threads runs. Dropping it lets them go on.
pub struct StoppedProcess {
    process: Arc<Process>,
    harts: BTreeMap<u32, Box<Hart>>,
}

impl Process {
    /// Waits until none of the process's threads runs. A thread of its own must do this while it is blocked.
    pub async fn stop(self: &Arc<Self>) -> StoppedProcess {
        let gate = &self.gate;
        let running = gate.quieter.wait_for(|| gate.try_shut()).await;
        // Made now, so that the gate opens again if this future is dropped.
        let mut stopped = StoppedProcess { process: self.clone(), harts: BTreeMap::new() };
        if let Some(observer) = self.space().memory().observer().filter(|_| running > 0) {
            observer.observe(&[Event::Interrupt { harts: running.try_into().unwrap_or(u16::MAX) }]);
        }
        let take_harts = || gate.try_take_harts();
        stopped.harts = self.engine().describe_wait("the world to stop", gate.quieter.wait_for(take_harts)).await;
        stopped
    }
}

impl StoppedProcess {
    /// The process.
    pub fn process(&self) -> &Arc<Process> {
        &self.process
    }

    /// The harts, by thread id. Those from [`Thread::FIRST_HELPER`](crate::Thread::FIRST_HELPER) up run no guest code.
    pub fn harts(&mut self) -> impl Iterator<Item = (u32, &mut Hart)> {
        self.harts.iter_mut().map(|(&thread, hart)| (thread, &mut **hart))
    }

    /// The hart of one thread.
    pub fn hart(&mut self, thread: u32) -> Option<&mut Hart> {
        self.harts.get_mut(&thread).map(|hart| &mut **hart)
    }
}

impl Roots for StoppedProcess {
    fn visit(&mut self, kind: RootKind, visit: &mut dyn FnMut(&mut Capability)) {
        match kind {
            RootKind::Registers => self.harts().for_each(|(_, hart)| hart.visit_capabilities(&mut *visit)),
            RootKind::TrustedStacks => self.process.trusted_stacks().visit(visit),
            _ => self.process.hoard().visit(visit),
        }
    }

    fn visit_mmus(&mut self, visit: &mut dyn FnMut(&mut Mmu)) {
        self.harts().for_each(|(_, hart)| visit(hart.mmu_mut()));
    }
}

impl Drop for StoppedProcess {
    fn drop(&mut self) {
        self.harts.iter().for_each(|(&thread, hart)| self.process.recorder.hart_changed(thread, hart));
        self.process.gate.open(&mut self.harts);
    }
}
