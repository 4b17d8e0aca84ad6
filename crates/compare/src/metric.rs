//! The figures that runs are compared by.

use capsweep::Report;

use crate::units;

/// A figure that is taken from each run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// Elapsed time, in seconds.
    Elapsed,
    /// The CPU time of the application and the revoker together, in seconds.
    Cpu,
    /// Bus transactions.
    Bus,
    /// Peak resident memory, in bytes.
    Memory,
    /// Completed epochs.
    Epochs,
    /// The median pause, in seconds.
    PauseMedian,
    /// The 99th percentile of pauses, in seconds.
    PauseP99,
    /// The longest pause, in seconds.
    PauseMax,
    /// The median latency of requests, in seconds.
    LatencyMedian,
    /// Its 99th percentile.
    LatencyP99,
    /// Its 99.9th percentile.
    LatencyP999,
    /// Instructions that the guest ran.
    Instructions,
}

impl Metric {
    /// Those that are shown as overheads against the baseline.
    pub const OVERHEADS: [Self; 4] = [Self::Elapsed, Self::Cpu, Self::Bus, Self::Memory];

    /// All of them.
    pub const ALL: [Self; 12] = [
        Self::Elapsed,
        Self::Cpu,
        Self::Bus,
        Self::Memory,
        Self::Epochs,
        Self::PauseMedian,
        Self::PauseP99,
        Self::PauseMax,
        Self::LatencyMedian,
        Self::LatencyP99,
        Self::LatencyP999,
        Self::Instructions,
    ];

    /// Its value in one run, if it was measured. Time, traffic and instructions are those of the region
    /// of interest, if there is one.
    pub fn of(self, run: &Report) -> Option<f64> {
        let time = |ticks| Some(run.seconds(ticks));
        let whole = (run.elapsed, run.cpu, run.bus_transactions);
        let (elapsed, cpu, bus) =
            run.region.map_or(whole, |region| (region.elapsed, region.cpu, region.bus_transactions));
        match self {
            Self::Elapsed => time(elapsed),
            Self::Cpu => time(cpu.application.saturating_add(cpu.revoker)),
            Self::Bus => Some(bus? as f64),
            Self::Memory => Some(run.peak_rss_bytes as f64),
            Self::Epochs => Some(run.revocation.epochs as f64),
            Self::PauseMedian => time(run.pauses.p50?),
            Self::PauseP99 => time(run.pauses.p99?),
            Self::PauseMax => time(run.pauses.max?),
            Self::LatencyMedian => time(run.requests.as_ref()?.p50),
            Self::LatencyP99 => time(run.requests.as_ref()?.p99),
            Self::LatencyP999 => time(run.requests.as_ref()?.p999),
            Self::Instructions => Some(run.region.map_or(run.instructions, |region| region.instructions) as f64),
        }
    }

    /// Whether twice the work costs twice as much of it.
    pub(crate) fn grows_with_work(self) -> bool {
        matches!(self, Self::Elapsed | Self::Cpu | Self::Bus)
    }

    /// One of its values, with a unit.
    pub(crate) fn show(self, value: f64) -> String {
        match self {
            Self::Bus | Self::Epochs | Self::Instructions => units::count(value),
            Self::Memory => units::size(value),
            _ => units::duration(value),
        }
    }

    /// What a sentence calls it.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Elapsed => "elapsed time",
            Self::Cpu => "CPU time",
            Self::Bus => "bus traffic",
            Self::Memory => "peak memory",
            _ => self.names().2,
        }
    }

    /// Its name in CSV headers and file names, its unit there, and its name in tables.
    pub(crate) fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Elapsed => ("elapsed", "_seconds", "elapsed"),
            Self::Cpu => ("cpu", "_seconds", "CPU"),
            Self::Bus => ("bus", "_transactions", "bus"),
            Self::Memory => ("memory", "_bytes", "memory"),
            Self::Epochs => ("epochs", "", "epochs"),
            Self::PauseMedian => ("pause_p50", "_seconds", "pause p50"),
            Self::PauseP99 => ("pause_p99", "_seconds", "pause p99"),
            Self::PauseMax => ("pause_max", "_seconds", "pause max"),
            Self::LatencyMedian => ("latency_p50", "_seconds", "latency p50"),
            Self::LatencyP99 => ("latency_p99", "_seconds", "latency p99"),
            Self::LatencyP999 => ("latency_p999", "_seconds", "latency p99.9"),
            Self::Instructions => ("instructions", "", "instructions"),
        }
    }
}
