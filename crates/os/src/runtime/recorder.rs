//! Telling a recorder what a process's harts do, so that a debugger can go back.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_emu::{Hart, Outcome};
use parking_lot::Mutex;

use crate::runtime::process::Process;
use crate::runtime::thread::Thread;

/// Follows the harts of one process under `sim`. Their memory has [a journal](capsweep_mmu::Journal) of its own.
pub trait Recorder: Send + Sync {
    /// A thread is about to run instructions. Nothing else runs until [`after_run`](Self::after_run).
    fn before_run(&self, thread: u32, hart: &mut Hart);

    fn after_run(&self, thread: u32, hart: &Hart, outcome: Outcome);

    /// A thread is new, or something other than its instructions may have changed its registers.
    fn hart_changed(&self, thread: u32, hart: &Hart);

    fn thread_ended(&self, thread: u32);
}

/// Holds a recorder. Without one, asking costs a load.
#[derive(Default)]
pub(crate) struct RecorderSlot {
    is_filled: AtomicBool,
    recorder: Mutex<Option<Arc<dyn Recorder>>>,
}

impl RecorderSlot {
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Arc<dyn Recorder>> {
        if self.is_filled.load(Relaxed) { self.recorder.lock().clone() } else { None }
    }

    /// Tells of `hart`, unless it is a helper's.
    #[inline]
    pub(crate) fn hart_changed(&self, thread: u32, hart: &Hart) {
        if let Some(recorder) = self.get().filter(|_| thread < Thread::FIRST_HELPER) {
            recorder.hart_changed(thread, hart);
        }
    }
}

impl Process {
    /// Replaces its recorder, while the machine is halted.
    pub fn set_recorder(&self, recorder: Option<Arc<dyn Recorder>>) {
        self.recorder.is_filled.store(recorder.is_some(), Relaxed);
        *self.recorder.recorder.lock() = recorder;
    }
}

impl Thread {
    #[cold]
    pub(crate) fn run_recorded(&mut self, recorder: &dyn Recorder, budget: u64) -> Outcome {
        recorder.before_run(self.id, self.hart_mut());
        let outcome = self.run_unrecorded(budget);
        recorder.after_run(self.id, self.hart(), outcome);
        outcome
    }
}
