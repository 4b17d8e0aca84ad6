//! Sleeping on a word of guest memory.

use std::sync::Arc;

use capsweep_cap::Perms;
use capsweep_io::Errno;
use futures_lite::future;

use crate::queues::{ANY_CLASS, Key, Queues, Sleeper, Word};
use crate::runtime::arguments::Place;
use crate::runtime::thread::Thread;

impl Thread {
    /// Checks `pointer`. Unless the guest says that the word `is_private`, it may be in a shared mapping.
    pub fn futex_word(&self, pointer: impl Place, is_private: bool) -> Result<Word, Errno> {
        let pointer = pointer.get(self);
        let address = self.check(pointer, 4, Perms::empty())?.0;
        if !address.is_multiple_of(4) {
            return Err(Errno::EINVAL);
        }
        let shared = if is_private { None } else { self.process.mappings().shared_place(address) };
        let private = Key::Private { process: self.process.id, address, label: self.hart().format().label(pointer) };
        Ok(Word { pointer, key: shared.map_or(private, Key::Shared) })
    }

    /// Does `step` while no thread of the machine can be put to sleep or woken.
    pub fn with_queues<T>(&mut self, step: impl FnOnce(&mut Self, &mut Queues) -> T) -> T {
        let system = Arc::clone(&self.process.system);
        step(self, &mut system.futexes.0.lock())
    }

    /// Joins the queue of `word` if `should_sleep` says so, with no wake-up possible in between.
    pub fn queue_if(
        &mut self,
        word: Word,
        class: u32,
        should_sleep: impl FnOnce(&mut Self) -> Result<bool, Errno>,
    ) -> Result<Option<Arc<Sleeper>>, Errno> {
        self.with_queues(|thread, queues| {
            Ok(should_sleep(thread)?
                .then(|| queues.join(word.key, class, Some(thread.process.hoard().keep(word.pointer)))))
        })
    }

    /// Sleeps in a queue that it has joined, until it is woken, a signal comes, or the engine reaches `deadline`.
    pub async fn sleep_in_queue(&mut self, sleeper: &Sleeper, deadline: u64) -> Result<(), Errno> {
        let timeout = self.engine().sleep_until(deadline);
        let waited = self.block("a lock, a condition or another thread", future::or(sleeper.woken(), timeout)).await;
        if self.with_queues(|_, queues| queues.leave(sleeper)) { Ok(()) } else { waited.and(Err(Errno::ETIMEDOUT)) }
    }

    /// Wakes up to `limit` threads that sleep on `word`, and returns how many.
    pub fn wake(&mut self, word: Word, limit: usize) -> usize {
        self.with_queues(|_, queues| queues.wake(word.key, ANY_CLASS, limit))
    }
}
