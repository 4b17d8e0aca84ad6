//! What is recorded for the report while the guest runs: its region of interest, its requests and its heap.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_engine::Role;
use hdrhistogram::Histogram;
use parking_lot::Mutex;

use crate::runtime::system::System;

/// Latencies are kept to this many decimal digits.
const DIGITS: u8 = 3;
/// The heap is sampled in between half this many and this many equal stretches of time.
const MOST_STRETCHES: usize = 256;
/// The first stretches are 2 to this power ticks long.
const FIRST_STRETCH_BITS: u32 = 14;

/// What a part of a run took. Times are in the engine's ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Elapsed time.
    pub elapsed: u64,
    /// The CPU time of application threads.
    pub application: u64,
    /// The CPU time of revokers.
    pub revoker: u64,
    /// Instructions, counted up to each thread's last slice.
    pub instructions: u64,
    /// Bus transactions, if there is a cost model.
    pub bus_transactions: Option<u64>,
}

impl Usage {
    /// Adds what was used between two readings.
    fn plus(self, from: Self, to: Self) -> Self {
        let add = |field: fn(Self) -> u64| field(self) + field(to).saturating_sub(field(from));
        Self {
            elapsed: add(|usage| usage.elapsed),
            application: add(|usage| usage.application),
            revoker: add(|usage| usage.revoker),
            instructions: add(|usage| usage.instructions),
            bus_transactions: to.bus_transactions.map(|_| add(|usage| usage.bus_transactions.unwrap_or(0))),
        }
    }
}

/// The heaps of all processes at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapSample {
    /// When, in the engine's ticks.
    pub time: u64,
    /// Live bytes.
    pub allocated: u64,
    /// Bytes in quarantine.
    pub quarantined: u64,
}

/// The lowest and the highest sample of each stretch of time, so that thinning them out loses no peak.
#[derive(Clone)]
struct HeapHistory {
    stretch_bits: u32,
    extremes: Vec<[HeapSample; 2]>,
}

impl HeapHistory {
    fn add(&mut self, sample: HeapSample) {
        let size = |s: &HeapSample| s.allocated + s.quarantined;
        let stretch = |s: &HeapSample| s.time >> self.stretch_bits;
        match self.extremes.last_mut() {
            // Threads' clocks differ a little, so a sample may come late.
            Some([low, high]) if stretch(&sample) <= stretch(low).max(stretch(high)) => {
                *low = std::cmp::min_by_key(*low, sample, size);
                *high = std::cmp::max_by_key(*high, sample, size);
            }
            _ => self.extremes.push([sample; 2]),
        }
    }

    fn record(&mut self, sample: HeapSample) {
        self.add(sample);
        while self.extremes.len() > MOST_STRETCHES {
            self.stretch_bits += 1;
            std::mem::take(&mut self.extremes).into_iter().flatten().for_each(|sample| self.add(sample));
        }
    }
}

#[derive(Clone, Default)]
struct Marks {
    /// What the regions that have ended took. `None` until one begins.
    region: Option<Usage>,
    /// The reading when the outermost open region began, and how many are open.
    open: Option<(Usage, u64)>,
    latencies: Option<Histogram<u64>>,
}

pub(crate) struct Recording {
    marks: Mutex<Marks>,
    heap: Mutex<HeapHistory>,
    next_sample: AtomicU64,
}

impl Default for Recording {
    fn default() -> Self {
        let heap = HeapHistory { stretch_bits: FIRST_STRETCH_BITS, extremes: Vec::new() };
        Self { marks: Mutex::default(), heap: Mutex::new(heap), next_sample: 0.into() }
    }
}

impl Recording {
    pub(crate) fn twin(&self) -> Self {
        Self {
            marks: Mutex::new(self.marks.lock().clone()),
            heap: Mutex::new(self.heap.lock().clone()),
            next_sample: self.next_sample.load(Relaxed).into(),
        }
    }
}

impl System {
    fn usage(&self) -> Usage {
        Usage {
            elapsed: self.engine.now(),
            application: self.engine.cpu_time(Role::Application),
            revoker: self.engine.cpu_time(Role::Revoker),
            instructions: self.instructions(),
            bus_transactions: self.memory.observer().and_then(|observer| observer.bus_transactions()),
        }
    }

    pub fn begin_region(&self) {
        if let Some(observer) = self.memory.observer().filter(|observer| observer.is_fast_forwarding()) {
            observer.stop_fast_forwarding();
            self.warn(format!(
                "the region of interest began after {} instructions, before the end of `model.fast_forward`, so it \
                 starts with cold caches",
                self.instructions()
            ));
        }
        let mut marks = self.recording.marks.lock();
        // Requests before the first region were the warm-up.
        if marks.region.is_none() {
            (marks.region, marks.latencies) = (Some(Usage::default()), None);
        }
        marks.open.get_or_insert_with(|| (self.usage(), 0)).1 += 1;
    }

    pub fn end_region(&self) {
        let mut marks = self.recording.marks.lock();
        match marks.open.take() {
            Some((start, 1)) => marks.region = marks.region.map(|region| region.plus(start, self.usage())),
            open => marks.open = open.map(|(start, depth)| (start, depth - 1)),
        }
    }

    /// What the guest's regions of interest took, all together. One that is still open counts up to now.
    pub fn region(&self) -> Option<Usage> {
        let marks = self.recording.marks.lock();
        marks.region.map(|ended| marks.open.map_or(ended, |(start, _)| ended.plus(start, self.usage())))
    }

    pub fn record_request(&self, latency: u64) {
        let mut marks = self.recording.marks.lock();
        if marks.region.is_none() || marks.open.is_some() {
            let latencies = marks.latencies.get_or_insert_with(|| Histogram::new(DIGITS).expect("it allows 3 digits"));
            // It grows to fit whatever is below 2^63.
            latencies.record(latency.min(i64::MAX as u64 / 2)).expect("the latency is in range");
        }
    }

    /// Pairs of a latency, to three digits, and how many marked requests took that long, in rising order. If the
    /// guest marks regions, only the requests that ended inside them count.
    pub fn latencies(&self) -> Vec<(u64, u64)> {
        let marks = self.recording.marks.lock();
        let buckets = marks.latencies.iter().flat_map(Histogram::iter_recorded);
        buckets.map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value())).collect()
    }

    /// Samples the heap if the last sample is old enough.
    #[inline]
    pub fn sample_heap_if_due(&self) {
        if self.engine.now() >= self.recording.next_sample.load(Relaxed) {
            self.sample_heap();
        }
    }

    pub fn sample_heap(&self) {
        let time = self.engine.now();
        let heap = self.heap_statistics();
        let mut history = self.recording.heap.lock();
        history.record(HeapSample { time, allocated: heap.allocated, quarantined: heap.quarantined });
        self.recording.next_sample.store(time.saturating_add(1 << (history.stretch_bits - 1)), Relaxed);
    }

    /// The heap over time, in at most 512 samples.
    pub fn heap_samples(&self) -> Vec<HeapSample> {
        let mut samples = self.recording.heap.lock().extremes.concat();
        samples.sort_by_key(|sample| sample.time);
        samples.dedup();
        samples
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_peak_and_spreads_the_rest_evenly() {
        let mut history = HeapHistory { stretch_bits: 0, extremes: Vec::new() };
        for time in 0..100_000 {
            history.record(HeapSample { time, allocated: time % 7, quarantined: if time == 12_345 { 99 } else { 0 } });
        }
        let samples = history.extremes.concat();
        assert!(samples.len() <= 2 * MOST_STRETCHES);
        assert!(samples.iter().any(|sample| sample.quarantined == 99));
        let early = samples.iter().filter(|sample| sample.time < 50_000).count();
        assert!(early.abs_diff(samples.len() / 2) <= 2, "{early} of {}", samples.len());
    }
}
