//! The core's part in looking for bugs: bad buffers in system calls, and leaks at exit.

use std::sync::Arc;

use capsweep_cap::{Capability, Perms};
use capsweep_emu::Hart;
use capsweep_io::Errno;

use crate::report::{Leak, MemoryAccess, TagLoss};
use crate::runtime::faults::end_with;
use crate::runtime::process::{End, Process};
use crate::runtime::stop::StoppedProcess;
use crate::runtime::system::System;
use crate::runtime::thread::Thread;

/// Further groups of leaked blocks are dropped, so that a guest cannot fill memory with them.
const MOST_LEAKS: usize = 1 << 16;

/// The checks of one image, on a machine that looks for bugs.
pub trait BugChecks: Send + Sync {
    /// Prepares a hart that is about to run guest code.
    fn equip(&self, process: &Arc<Process>, hart: &mut Hart);

    /// The size that was asked for, if `pointer` is the whole of a live block from `malloc`.
    fn requested_size(&self, pointer: Capability) -> Option<u64>;

    /// A function has an object of `size` bytes in `slot`, whose address may outlive it. It uses the result instead.
    fn begin_object(&self, thread: &mut Thread, slot: Capability, size: u64, alignment: u64) -> Capability;

    /// A function returns. Its first object was in the slot at `first`.
    fn end_objects(&self, thread: &Thread, first: u64);

    /// Ends the objects of the frames that lay below `stack_pointer`, on the stack that the thread is using.
    fn abandon_frames(&self, thread: &Thread, stack_pointer: u64);

    /// Why `pointer`, which is in one of the thread's registers, has no tag.
    fn tag_loss(&self, thread: &Thread, pointer: Capability) -> Option<TagLoss>;

    /// The blocks that nothing reaches, now that the thread `exiting` is ending its process.
    fn leaks(&self, world: &mut StoppedProcess, exiting: u32) -> Vec<Leak>;
}

/// Memory that the host could not use for a thread.
#[derive(Clone, Copy)]
pub(crate) struct RefusedBuffer {
    pointer: Capability,
    access: MemoryAccess,
}

impl Process {
    /// Its checks, if the machine looks for bugs.
    #[inline]
    pub fn bug_checks(&self) -> Option<&dyn BugChecks> {
        self.diagnosis().checks()
    }
}

impl System {
    /// What the processes that have exited had leaked, if the machine looks for bugs.
    pub fn leaks(&self) -> Vec<Leak> {
        self.leaks.lock().clone()
    }
}

impl Thread {
    /// Whether it runs under its process's [`BugChecks`].
    #[inline]
    pub fn finds_bugs(&self) -> bool {
        self.hart().shadow().is_some()
    }

    /// Remembers the buffer, for the case that the call fails because of it.
    #[cold]
    pub(crate) fn refuse_buffer(&self, pointer: Capability, size: u64, perms: Perms) -> Errno {
        if self.finds_bugs() && !perms.is_empty() {
            let access = MemoryAccess::new(perms.contains(Perms::STORE), pointer.address(), size);
            *self.refused_buffer.lock() = Some(RefusedBuffer { pointer, access });
        }
        Errno::EFAULT
    }

    /// Ends the process if `call`, which is failing with `EFAULT`, was given a buffer that is a bug.
    #[cold]
    pub(crate) async fn stop_for_refused_buffer(&mut self, call: &str) {
        let Some(RefusedBuffer { pointer, access }) = self.refused_buffer.get_mut().take() else { return };
        // A lock may be freed while the thread that released it is still waking others.
        if self.is_confined() || call == "_umtx_op" {
            return;
        }
        if let Some(mut report) = self.process.clone().diagnosis().explain_buffer(self, pointer, access) {
            report.system_call = Some(call.into());
            end_with(self, report).await;
        }
    }

    /// Ends its process, as `exit` does.
    pub async fn exit_process(&mut self, status: i64) {
        let process = self.process.clone();
        let Some(checks) = process.bug_checks().filter(|_| self.finds_bugs()) else {
            return process.terminate(End::Exited(status));
        };
        let id = self.id;
        let look_for_leaks = async {
            let mut world = process.stop().await;
            if process.end().is_some() {
                return;
            }
            let found = checks.leaks(&mut world, id);
            let leak_status = process.system.options.leak_status.filter(|_| status == 0 && !found.is_empty());
            let mut leaks = process.system.leaks.lock();
            leaks.extend(found);
            leaks.truncate(MOST_LEAKS);
            drop(leaks);
            process.terminate(End::Exited(leak_status.map_or(status, i64::from)));
        };
        self.wait("the world to stop", look_for_leaks).await;
    }
}
