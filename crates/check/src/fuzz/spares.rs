//! Memories that scenarios have finished with. A new one costs the host a page fault for each page that it touches.

use std::sync::Arc;

use capsweep_cap::Target;
use capsweep_mmu::Memory;
use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct Spares(Mutex<Vec<Arc<Memory>>>);

impl Spares {
    /// An empty memory for `target` with this limit, if there is one.
    pub fn take(&self, target: Target, limit: u64) -> Option<Arc<Memory>> {
        let mut spares = self.0.lock();
        let index = spares.iter().rposition(|memory| memory.target() == target && memory.limit() == limit)?;
        Some(spares.remove(index))
    }

    /// Keeps `memory`, unless something of its machine is left or it has an observer.
    pub fn offer(&self, memory: Arc<Memory>) {
        if Arc::strong_count(&memory) == 1 && memory.resident_bytes() == 0 && memory.observer().is_none() {
            self.0.lock().push(memory);
        }
    }
}
