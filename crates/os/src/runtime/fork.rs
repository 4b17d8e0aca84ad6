//! Making threads and processes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use capsweep_emu::Hart;
use capsweep_io::Errno;
use capsweep_mmu::Mmu;
use capsweep_revoke::Epoch;

use crate::runtime::process::{Lasting, Process};
use crate::runtime::thread::Thread;
use crate::signals::AlternateStack;

/// Each may be a host thread, so a machine has no more than this.
const MOST_THREADS: u32 = 2048;

/// `fork` fails while this many children have not been waited for.
const MOST_CHILDREN: usize = 4096;

impl Thread {
    pub fn check_room_for_thread(&self) -> Result<(), Errno> {
        let has_room = self.process.system.threads.load(Acquire) < MOST_THREADS && self.engine().has_room();
        if has_room { Ok(()) } else { Err(Errno::EAGAIN) }
    }

    /// A thread of the same process with a copy of this one's registers, which has not been spawned yet.
    pub fn sibling(&mut self, id: u32, prepare: impl FnOnce(&mut Hart)) -> Thread {
        self.share_memory();
        let mut hart = self.hart().fork(Mmu::new(self.process.space().clone()));
        prepare(&mut hart);
        let blocked = self.signals().blocked();
        Thread::new(&self.process, id, hart, blocked)
    }

    pub fn is_last(&self) -> bool {
        self.process.threads.load(Acquire) == 1
    }

    /// Copies the process, and returns the only thread of the copy, which has not been spawned yet.
    ///
    /// It happens between two steps of an epoch with the world stopped. The child then has the same epoch open, over
    /// its own copies of the page table, the bitmap and the quarantine, and the two revokers never meet: whichever has
    /// a tag to clear on a shared frame first takes a copy.
    pub async fn fork(&mut self, prepare: impl FnOnce(&mut Hart) + Send) -> Result<Thread, Errno> {
        self.check_room_for_thread()?;
        if self.process.system.families.len() >= MOST_CHILDREN {
            return Err(Errno::EAGAIN);
        }
        self.share_memory();
        let parent = self.process.clone();
        let id = self.id;
        let blocked = self.signals().blocked();
        let alternate_stack = self.signals().alternate_stack.clone();
        let copy = async {
            let paused = parent.revoker().between_phases().await;
            let mut world = parent.stop().await;
            parent.mappings().share_out();
            let space = parent.space().fork().map_err(|_| Errno::ENOMEM)?;
            let mappings = parent.mappings().fork(space.clone())?;
            let image = parent.image.fork(paused.fork(space.clone()), mappings);
            let signals = parent.signals.fork(&image.hoard);
            let lasting = Lasting::new(parent.descriptors().fork());
            let child = Process::new(&parent.system, parent.system.next_id(), image, signals, lasting);
            parent.system.families.add(parent.id, child.id);
            let mut hart = world.hart(id).expect("a waiting thread's hart is at the gate").fork(Mmu::new(space));
            prepare(&mut hart);
            let mut first = Thread::new(&child, child.id, hart, blocked);
            first.signals().alternate_stack = alternate_stack
                .map(|stack| AlternateStack { base: Arc::new(child.hoard().keep(stack.base.get())), ..stack });
            if parent.revoker().is_busy() && child.revoker().epoch().is_open() {
                child.revoker().request(Epoch(child.revoker().epoch().0 + 1), child.clone());
            }
            Ok(first)
        };
        self.wait("a moment to fork", copy).await
    }
}
