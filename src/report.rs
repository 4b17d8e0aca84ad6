//! What a run measured. It serialises to the JSON of `capsweep run --report`.
//!
//! Times are in [`Report::time_unit`], and what was not measured is `None`.

mod fault;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::fault::{
    Fault, FaultAccess, FaultCapability, FaultFrame, FaultObject, FaultStackObject, FaultTagLoss, Leak,
};
use crate::sim::Counters;
use crate::{EngineKind, Invariant, Settings};

/// The measurements of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format: 1.
    pub schema: u32,
    /// The program's name.
    pub program: String,
    /// The strategy's name.
    pub strategy: String,
    /// The engine.
    pub engine: EngineKind,
    /// The seed.
    pub seed: u64,
    /// Every setting that applied.
    pub settings: Settings,
    /// How the guest ended.
    pub exit: Exit,
    /// The kind of the last [`Stop`](crate::Stop), in kebab case.
    pub stop: Option<String>,
    /// The report of the fault that killed the guest, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// With `find_bugs`, the blocks that its processes left unreachable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaks: Vec<Leak>,
    /// Instructions that all harts ran.
    pub instructions: u64,
    /// How long the host took.
    pub host_seconds: f64,
    /// The unit of all other times.
    pub time_unit: TimeUnit,
    /// How many of that unit make a second.
    pub ticks_per_second: u64,
    /// The time from start to end.
    pub elapsed: u64,
    /// The time for which cores were busy.
    pub cpu: Cpu,
    /// Cache-line transfers on the memory bus. Only `sim` counts them.
    pub bus_transactions: Option<u64>,
    /// The most guest memory that was resident, with page tables and the revoker's tables.
    pub peak_rss_bytes: u64,
    /// What `malloc` and `free` did.
    pub heap: Heap,
    /// What the revoker did.
    pub revocation: Revocation,
    /// Stops of the world, from the request until the last hart may go on.
    pub pauses: Pauses,
    /// Allocations that waited for the revoker.
    pub stalls: Stalls,
    /// The first 131,072 completed epochs.
    pub epochs: Vec<Epoch>,
    /// What the guest's regions of interest took, if it marked any.
    pub region: Option<Region>,
    /// The latencies of its requests, if it marked any.
    pub requests: Option<Requests>,
    /// The heap over time: the lowest and highest sample of up to 256 equal stretches. `None` if it is the guest's own.
    pub heap_samples: Option<Vec<HeapSample>>,
    /// What the checker found.
    pub violations: Vec<Violation>,
    /// The strategy's own counters, for the first process.
    pub counters: BTreeMap<String, u64>,
    /// The cost model's counters. Only `sim` has them.
    pub model: Option<Counters>,
    /// What capsweep warned of.
    pub warnings: Vec<String>,
}

impl Report {
    /// One of its times, in seconds.
    pub fn seconds(&self, time: u64) -> f64 {
        time as f64 / self.ticks_per_second.max(1) as f64
    }
}

/// How a guest ended. One that capsweep had to stop counts as killed by signal 9; one that may run on has neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exit {
    /// Its whole status, not just the low byte.
    pub code: Option<i64>,
    /// The signal that killed it, by CheriBSD's number.
    pub signal: Option<u32>,
}

/// The unit of a report's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TimeUnit {
    /// Host nanoseconds.
    Ns,
    /// Modelled cycles.
    Cycles,
}

/// Busy time, by whose work it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cpu {
    /// Guest threads, with their system calls, their load faults and the epochs that they run themselves.
    pub application: u64,
    /// The background revoker and its workers.
    pub revoker: u64,
}

/// The heap's counts, in which sizes include padding. All are `None` if the guest's allocator is its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Heap {
    /// Blocks handed out.
    pub allocations: Option<u64>,
    /// Blocks taken back.
    pub frees: Option<u64>,
    /// Their size.
    pub bytes_freed: Option<u64>,
    /// The most bytes that were live at once.
    pub peak_allocated: Option<u64>,
    /// The most bytes that were in quarantine at once.
    pub peak_quarantine: Option<u64>,
}

/// The revoker's counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Revocation {
    /// Completed passes.
    pub epochs: u64,
    /// Pages whose contents were read, including those read again.
    pub pages_swept: u64,
    /// Pages that were read again in the same epoch.
    pub pages_reswept: u64,
    /// Tagged capabilities that sweeps and root scans judged.
    pub capabilities_tested: u64,
    /// Tags that they cleared.
    pub capabilities_revoked: u64,
    /// Capability loads that met the load barrier.
    pub load_faults: u64,
    /// Faults on the first capability store to a clean page, which only Zcheripte has. Older reports lack these three.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store_faults: Option<u64>,
    /// Changes to the capability bits of page-table entries, by the revoker, the OS and the harts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry_updates: Option<u64>,
    /// Shootdowns, for revocation or for any other reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shootdowns: Option<u64>,
}

/// The lengths of the pauses. Percentiles are by nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pauses {
    /// How many there were.
    pub count: u64,
    /// The shortest. The first release's reports have neither this nor the quartiles.
    pub min: Option<u64>,
    /// The lower quartile.
    pub p25: Option<u64>,
    /// The median.
    pub p50: Option<u64>,
    /// The upper quartile.
    pub p75: Option<u64>,
    /// The 99th percentile.
    pub p99: Option<u64>,
    /// The longest.
    pub max: Option<u64>,
    /// Their sum.
    pub total: u64,
}

impl Pauses {
    pub(crate) fn of(mut lengths: Vec<u64>) -> Self {
        lengths.sort_unstable();
        let percentile = |percent: usize| lengths.get((lengths.len() * percent).div_ceil(100).checked_sub(1)?).copied();
        let [p25, p50, p75, p99, max] = [25, 50, 75, 99, 100].map(percentile);
        let min = lengths.first().copied();
        Self { count: lengths.len() as u64, min, p25, p50, p75, p99, max, total: lengths.iter().sum() }
    }
}

/// Allocations that waited for the revoker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stalls {
    /// How many there were.
    pub count: u64,
    /// How long they waited in all.
    pub total: u64,
}

/// One completed epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Epoch {
    /// When it opened.
    pub start: u64,
    /// When it closed.
    pub end: u64,
    /// How long the world was stopped.
    pub stopped: u64,
    /// How long it ran beside the program.
    pub concurrent: u64,
    /// How long it took, after it closed, to release quarantine. The first release's reports do not say.
    pub release: Option<u64>,
    /// How long guest threads spent in load faults.
    pub fault_time: u64,
    /// Pages whose contents were read.
    pub pages_swept: u64,
    /// Bytes that left quarantine.
    pub bytes_released: u64,
}

/// What the stretches between `capsweep_region_begin` and `capsweep_region_end` took, all together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Region {
    /// Instructions that all harts ran.
    pub instructions: u64,
    /// Their length.
    pub elapsed: u64,
    /// The time for which cores were busy.
    pub cpu: Cpu,
    /// Cache-line transfers on the memory bus. Only `sim` counts them.
    pub bus_transactions: Option<u64>,
}

/// The times from `capsweep_request_begin` to `capsweep_request_end`, to three digits. Percentiles are by nearest
/// rank. If the guest marks regions, only the requests that end inside them count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Requests {
    /// How many there were.
    pub count: u64,
    /// The median.
    pub p50: u64,
    /// The 90th percentile.
    pub p90: u64,
    /// The 99th.
    pub p99: u64,
    /// The 99.9th.
    pub p999: u64,
    /// The longest.
    pub max: u64,
    /// Pairs of a latency and how many requests took that long or up to 2% less, in rising order.
    pub histogram: Vec<(u64, u64)>,
}

impl Requests {
    /// From pairs of a latency and its count, in rising order.
    pub(crate) fn of(latencies: &[(u64, u64)]) -> Option<Self> {
        let count: u64 = latencies.iter().map(|(_, count)| count).sum();
        let percentile = |per_mille: u64| {
            let (rank, mut seen) = ((count * per_mille).div_ceil(1000), 0);
            let reaches_rank = |(_, count): &&(u64, u64)| {
                seen += count;
                seen >= rank
            };
            latencies.iter().find(reaches_rank).map(|(latency, _)| *latency)
        };
        // Latencies fall together when their first seven bits agree.
        let bucket = |latency: u64| latency | u64::MAX.unbounded_shr(latency.leading_zeros() + 7);
        let sum_up = |group: &[(u64, u64)]| group.iter().fold((0, 0), |(_, sum), (latency, n)| (*latency, sum + n));
        let histogram = latencies.chunk_by(|a, b| bucket(a.0) == bucket(b.0)).map(sum_up).collect();
        let [p50, p90, p99, p999, max] = [500, 900, 990, 999, 1000].map(percentile);
        Some(Self { count, p50: p50?, p90: p90?, p99: p99?, p999: p999?, max: max?, histogram })
    }
}

/// The heap at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeapSample {
    /// When.
    pub time: u64,
    /// Live bytes.
    pub allocated: u64,
    /// Bytes in quarantine.
    pub quarantined: u64,
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    /// The promise.
    pub invariant: Invariant,
    /// The object, where the capability is, and the epoch.
    pub detail: String,
}
