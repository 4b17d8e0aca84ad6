//! The model's parameters. `docs/model.md` gives the source of each default.

use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::cycles::PARTS;
use crate::{Cycles, Work};

/// Bytes in a cache line.
pub(crate) const LINE: u64 = 64;
const MOST_ENTRIES: u64 = 1 << 22;
const MOST_CYCLES: u64 = 1 << 24;
const MOST_SLOTS: u64 = 64;
pub(crate) const MOST_CORES: usize = 256;

/// The size of a set-associative array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CacheShape {
    /// Lines, translations or words in all.
    pub entries: u64,
    /// Entries in a set. The number of sets must be a power of two.
    pub ways: u64,
}

impl CacheShape {
    /// A cache of `kib` KiB in 64-byte lines.
    pub const fn kib(kib: u64, ways: u64) -> Self {
        Self { entries: kib * 1024 / LINE, ways }
    }

    fn is_valid(self) -> bool {
        let sets = self.entries.checked_div(self.ways).unwrap_or(0);
        sets.is_power_of_two() && sets * self.ways == self.entries && self.entries <= MOST_ENTRIES
    }

    pub(crate) fn build(self) -> Cache {
        Cache::new(self.entries, self.ways)
    }
}

/// Every parameter of the model. The default is Morello. Times are in cycles, on top of the instruction's own.
///
/// The number of cores, the clock rate and the scheduler's costs are in [`capsweep_engine::SimConfig`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelConfig {
    /// Cycles for an instruction that does not stall.
    pub instruction: Cycles,
    /// How many instructions a core runs past a load that misses.
    pub reorder_window: u64,
    /// How many load misses it can have in flight. With 1, none overlap.
    pub outstanding_loads: u64,
    /// How many store misses it can leave in flight without waiting.
    pub store_buffer: u64,
    /// The bytes that an access moves in a cycle. With 0, every access takes one.
    pub bus_bytes: u64,
    /// Each core's instruction cache.
    pub l1i: CacheShape,
    /// Each core's data cache.
    pub l1d: CacheShape,
    /// Each core's second-level cache, which includes its data cache.
    pub l2: CacheShape,
    /// The cache that all cores share, which holds what their second levels evict. With 0 entries there is none.
    pub l3: CacheShape,
    /// The cache of the tag table, at the memory controller. A line covers 8 KiB of memory.
    pub tag_cache: CacheShape,
    /// Each core's TLB.
    pub tlb: CacheShape,
    /// Each core's buffer of 128-bit table words, for strategies that check every access.
    pub table_buffer: CacheShape,
    /// Whether that buffer exists.
    pub use_table_buffer: bool,
    /// A hit in the second-level cache.
    pub l2_latency: u64,
    /// A hit in the shared cache.
    pub l3_latency: u64,
    /// A line from another core's cache, or taking a shared line away from it.
    pub peer_latency: u64,
    /// A line from DRAM.
    pub dram_latency: u64,
    /// How long DRAM is busy with each line, whichever core wants it. With 0, its bandwidth has no limit.
    pub dram_line_cycles: u64,
    /// A line that the prefetcher saw coming, or that is written whole: the bus's throughput, not its latency.
    pub streamed_latency: u64,
    /// Ascending streams that each core's prefetcher follows. 0 turns it off.
    pub prefetch_streams: u64,
    /// A hit in the tag cache, when tags are read without their data.
    pub tag_cache_latency: u64,
    /// What a miss in the tag cache adds.
    pub tag_miss_latency: u64,
    /// Whether reading a line's tags brings in its data too.
    pub tag_reads_fill_lines: bool,
    /// Whether capability-dirty bits are kept for each physical page, where clearing them needs no shootdown.
    pub physical_dirty_bits: bool,
    /// A page-table walk, apart from reading the leaf entry through the caches.
    pub tlb_miss: u64,
    /// A table read by a load filter or an access check, apart from its cache misses.
    pub lookup: u64,
    /// What the memory pipeline grows by on a core that checks accesses against a table.
    pub check_stage: u64,
    /// Instructions that a software sweep runs for each line whose tags it reads.
    pub sweep_line_instructions: u64,
    /// Instructions that it runs to load and test a capability.
    pub sweep_test_instructions: u64,
    /// Instructions that it runs to clear a tag atomically.
    pub sweep_revoke_instructions: u64,
    /// Entering and leaving the kernel for a fault.
    pub trap: u64,
    /// What a page fault adds to its trap: finding the mapping and a frame, and entering it in the table.
    pub page_fault: u64,
    /// Taking one page out of the table, and freeing its frame.
    pub unmap_page: u64,
    /// Entering and leaving the kernel for a system call.
    pub syscall: u64,
    /// Suspending a process's threads for a revoker, and letting them go on, apart from any interrupts.
    pub stop_process: u64,
    /// Interrupting other cores and waiting for their answers.
    pub interrupt_send: u64,
    /// What each of those cores loses.
    pub interrupt_receive: u64,
    /// Removing translations from all TLBs.
    pub shootdown_send: u64,
    /// What each other running core loses.
    pub shootdown_receive: u64,
    /// How many instructions run at the start of a program before the model follows its accesses.
    pub fast_forward: u64,
    /// The lengths of the routines that host code stands in for.
    pub work: Work,
}

impl Default for ModelConfig {
    fn default() -> Self {
        Self {
            instruction: Cycles::hundredths(50),
            reorder_window: 128,
            outstanding_loads: 8,
            store_buffer: 4,
            bus_bytes: 0,
            l1i: CacheShape::kib(64, 4),
            l1d: CacheShape::kib(64, 4),
            l2: CacheShape::kib(1024, 8),
            l3: CacheShape::kib(1024, 16),
            tag_cache: CacheShape::kib(128, 8),
            tlb: CacheShape { entries: 1280, ways: 5 },
            table_buffer: CacheShape { entries: 64, ways: 4 },
            use_table_buffer: true,
            l2_latency: 7,
            l3_latency: 50,
            peer_latency: 120,
            dram_latency: 250,
            dram_line_cycles: 4,
            streamed_latency: 20,
            prefetch_streams: 8,
            tag_cache_latency: 60,
            tag_miss_latency: 50,
            tag_reads_fill_lines: true,
            physical_dirty_bits: false,
            tlb_miss: 20,
            lookup: 1,
            check_stage: 0,
            sweep_line_instructions: 4,
            sweep_test_instructions: 12,
            sweep_revoke_instructions: 10,
            trap: 800,
            page_fault: 1_700,
            unmap_page: 300,
            syscall: 500,
            stop_process: 50_000,
            interrupt_send: 5_000,
            interrupt_receive: 2_000,
            shootdown_send: 500,
            shootdown_receive: 20,
            fast_forward: 0,
            work: Work::default(),
        }
    }
}

impl ModelConfig {
    /// Checks that a model can be built from these settings.
    ///
    /// # Errors
    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<(), ConfigError> {
        macro_rules! named {
            ($($field:ident),*) => { [$((stringify!($field), self.$field)),*] };
        }
        let l3 = named!(l3).into_iter().filter(|(_, shape)| shape.entries > 0);
        let mut shapes = named!(l1i, l1d, l2, tag_cache, tlb, table_buffer).into_iter().chain(l3);
        if let Some((setting, shape)) = shapes.find(|(_, shape)| !shape.is_valid()) {
            return Err(ConfigError::Shape { setting, shape });
        }
        #[rustfmt::skip]
        let costs = named!(
            reorder_window, l2_latency, l3_latency, peer_latency, dram_latency, dram_line_cycles, streamed_latency,
            tag_cache_latency, tag_miss_latency, tlb_miss, lookup, check_stage, sweep_line_instructions,
            sweep_test_instructions, sweep_revoke_instructions, trap, page_fault, unmap_page, syscall, stop_process,
            interrupt_send, interrupt_receive, shootdown_send, shootdown_receive
        );
        let costs = [("instruction", self.instruction.0.div_ceil(PARTS))].into_iter().chain(costs);
        let slots = named!(prefetch_streams, outstanding_loads, store_buffer).map(|slots| (slots, MOST_SLOTS));
        let mut limited = costs.map(|cost| (cost, MOST_CYCLES)).chain(slots);
        match limited.find(|&((_, value), most)| value > most) {
            Some(((setting, value), most)) => Err(ConfigError::TooLarge { setting, value, most }),
            None => Ok(()),
        }
    }
}

/// A setting that no model can be built from.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A cache cannot have this shape.
    #[error(
        "{setting} has {} entries in {} ways; entries must be ways times a power of two, and at most {MOST_ENTRIES}",
        shape.entries,
        shape.ways
    )]
    Shape {
        /// Which cache.
        setting: &'static str,
        /// What was asked for.
        shape: CacheShape,
    },
    /// A number is beyond its limit.
    #[error("{setting} is {value}, but may be at most {most}")]
    TooLarge {
        /// Which setting.
        setting: &'static str,
        /// What was asked for.
        value: u64,
        /// The limit.
        most: u64,
    },
}
