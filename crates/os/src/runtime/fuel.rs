//! The instruction budget, which all harts draw on and none can overdraw.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

#[derive(Default)]
pub(crate) struct Fuel {
    limit: AtomicU64,
    /// What has been retired, and what running harts may still retire.
    granted: AtomicU64,
    retired: AtomicU64,
}

impl Fuel {
    pub(crate) fn twin(&self) -> Self {
        let copy = |count: &AtomicU64| count.load(SeqCst).into();
        Self { limit: copy(&self.limit), granted: copy(&self.granted), retired: copy(&self.retired) }
    }

    pub(crate) fn retired(&self) -> u64 {
        self.retired.load(SeqCst)
    }

    pub(crate) fn set_limit(&self, limit: u64) {
        self.limit.store(limit, SeqCst);
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.retired() >= self.limit.load(SeqCst)
    }

    /// Takes up to `wanted` instructions.
    pub(crate) fn take(&self, wanted: u64) -> u64 {
        let limit = self.limit.load(SeqCst);
        let share = |granted| wanted.min(limit.saturating_sub(granted));
        let (Ok(before) | Err(before)) = self.granted.fetch_update(SeqCst, SeqCst, |was| Some(was + share(was)));
        share(before)
    }

    pub(crate) fn settle(&self, taken: u64, retired: u64) {
        self.retired.fetch_add(retired, SeqCst);
        if retired < taken {
            self.granted.fetch_sub(taken - retired, SeqCst);
        }
    }
}
