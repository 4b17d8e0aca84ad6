//! How much of a miss a core waits for.

use crate::ModelConfig;

/// Load misses that are in flight together.
#[derive(Clone, Copy, Default)]
struct Overlap {
    /// How many more may join.
    room: u64,
    /// The count of instructions at which the reorder buffer is full.
    window_ends: u64,
    /// The longest of their latencies, which the core has waited for.
    waited: u64,
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    /// The instructions that the core has run.
    pub instructions: u64,
    overlap: Overlap,
    /// When each entry of the store buffer is free again.
    stores_end: Box<[u64]>,
}

impl Pipeline {
    pub(crate) fn new(config: &ModelConfig) -> Self {
        let stores_end = vec![0; config.store_buffer as usize].into();
        Self { instructions: 0, overlap: Overlap::default(), stores_end }
    }

    /// The stall for a load that misses. Events do not say which load depends on which, but a pointer is a
    /// capability. So every load is taken to wait for an earlier miss on a capability, and for no other.
    pub(crate) fn load_miss(&mut self, latency: u64, is_capability: bool, config: &ModelConfig) -> u64 {
        let overlap = &mut self.overlap;
        if overlap.room == 0 || self.instructions >= overlap.window_ends {
            let window_ends = self.instructions + config.reorder_window;
            *overlap = Overlap { room: config.outstanding_loads, window_ends, waited: 0 };
        }
        let stall = latency.saturating_sub(overlap.waited);
        overlap.waited += stall;
        overlap.room = if is_capability { 0 } else { overlap.room.saturating_sub(1) };
        stall
    }

    /// The stall for a store that misses at `now`: the wait for an entry of the store buffer.
    pub(crate) fn store_miss(&mut self, latency: u64, now: u64) -> u64 {
        let Some(entry) = self.stores_end.iter_mut().min() else { return latency };
        let stall = entry.saturating_sub(now);
        *entry = now.saturating_add(stall).saturating_add(latency);
        stall
    }
}
