//! The processor time that guest threads and processes have used.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use capsweep_engine::Engine;

/// A busy thread adds to its process's total after this many slices, because reading the host's clock is a system call.
const SLICES_PER_READING: u64 = 64;

/// A sum of processor time, in the engine's ticks.
#[derive(Default)]
pub struct CpuTime(AtomicU64);

impl CpuTime {
    pub fn ticks(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn add(&self, ticks: u64) {
        self.0.fetch_add(ticks, Relaxed);
    }
}

/// Measures one thread. Only the thread's own task may use it.
pub struct CpuMeter {
    engine: Engine,
    thread: CpuTime,
    process: Arc<CpuTime>,
    last_reading: AtomicU64,
    slices: AtomicU64,
}

impl CpuMeter {
    pub fn new(engine: &Engine, process: &Arc<CpuTime>) -> Arc<Self> {
        Arc::new(Self {
            engine: engine.clone(),
            thread: CpuTime::default(),
            process: process.clone(),
            last_reading: 0.into(),
            slices: 0.into(),
        })
    }

    /// Goes on from the counts of the thread that its own is a copy of.
    pub(crate) fn take_over(&self, original: &Self) {
        self.thread.add(original.thread.ticks());
        self.slices.store(original.slices.load(Relaxed), Relaxed);
    }

    /// Runs the thread's task, and counts the time for which it is polled.
    pub async fn measure(self: Arc<Self>, task: impl Future<Output = ()>) {
        let mut task = pin!(task);
        poll_fn(|context| {
            self.last_reading.store(self.engine.running_clock(), Relaxed);
            let poll = task.as_mut().poll(context);
            self.settle();
            poll
        })
        .await;
    }

    #[inline]
    pub fn end_slice(&self) {
        let slices = self.slices.load(Relaxed) + 1;
        self.slices.store(slices, Relaxed);
        if slices.is_multiple_of(SLICES_PER_READING) {
            self.settle();
        }
    }

    /// Brings the totals up to date.
    pub fn settle(&self) {
        let reading = self.engine.running_clock();
        let fresh = reading.saturating_sub(self.last_reading.swap(reading, Relaxed));
        self.thread.add(fresh);
        self.process.add(fresh);
    }

    pub fn thread_time(&self) -> Duration {
        self.settle();
        self.engine.to_duration(self.thread.ticks())
    }

    pub fn process_time(&self) -> Duration {
        self.settle();
        self.engine.to_duration(self.process.ticks())
    }
}
