//! The sweep workers that all the processes of a machine share.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use capsweep_engine::Condition;

/// Counts the workers that are sweeping, in any process.
#[derive(Default)]
pub(crate) struct Pool {
    busy: AtomicU32,
    freed: Condition,
}

/// One of the pool's workers, until this is dropped.
pub(crate) struct Turn<'a>(&'a Pool);

impl Pool {
    /// Waits until fewer than `size` workers are busy.
    pub async fn take_turn(&self, size: u32) -> Turn<'_> {
        let take = |busy| (busy < size).then_some(busy + 1);
        self.freed.wait_until(|| self.busy.fetch_update(SeqCst, SeqCst, take).is_ok()).await;
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.busy.fetch_sub(1, SeqCst);
        self.0.freed.notify_all();
    }
}
