//! What the model counts.

use serde::{Deserialize, Serialize};

/// Totals over all cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counters {
    /// Misses in instruction caches.
    pub l1i_misses: u64,
    /// Misses in data caches.
    pub l1d_misses: u64,
    /// Misses in TLBs.
    pub tlb_misses: u64,
    /// Lines that the shared cache supplied.
    pub l3_hits: u64,
    /// Lines read from DRAM, which are the misses in the last level of cache.
    pub dram_reads: u64,
    /// Lines written back to DRAM.
    pub dram_writes: u64,
    /// Lines that one core's cache supplied to another.
    pub peer_transfers: u64,
    /// Copies that a write removed from other cores' caches.
    pub invalidations: u64,
    /// Lines of the tag table read from DRAM.
    pub tag_reads: u64,
    /// Lines of the tag table written back to DRAM.
    pub tag_writes: u64,
    /// Table reads by load filters and access checks.
    pub lookups: u64,
    /// Those of them that the table buffer answered.
    pub buffered_lookups: u64,
    /// Faults taken.
    pub traps: u64,
    /// System calls made.
    pub syscalls: u64,
    /// Inter-processor interrupts received.
    pub interrupts: u64,
    /// TLB shootdowns.
    pub shootdowns: u64,
    /// Instructions that were fast-forwarded.
    pub fast_forwarded: u64,
}

impl Counters {
    /// Lines moved outside the cores' private caches: from the shared cache, to and from DRAM, tag table included, and
    /// between cores.
    pub fn bus_transactions(&self) -> u64 {
        self.l3_hits + self.dram_reads + self.dram_writes + self.peer_transfers + self.tag_reads + self.tag_writes
    }
}
