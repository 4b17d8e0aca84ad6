//! Gathering a machine's report.

use std::sync::atomic::Ordering::Relaxed;

use capsweep_engine::Role;
use capsweep_mmu::PagingCounts;
use capsweep_os::Usage;
use capsweep_revoke::{EpochRecord, Statistics};

use super::Machine;
use crate::report::{
    Cpu, Epoch, Exit, Fault, Heap, HeapSample, Leak, Pauses, Region, Report, Requests, Revocation, Stalls, TimeUnit,
    Violation,
};
use crate::{Program, Signal, Stop, Timeline};

impl Machine {
    /// What has been measured so far.
    pub fn report(&self) -> Report {
        let (engine, statistics) = (self.system.engine(), self.system.statistics().lock().clone());
        let model = self.model.as_ref().map(|model| model.counters());
        let counters = self.process().revoker().strategy().counters();
        Report {
            schema: 1,
            program: self.program.name().into(),
            strategy: self.settings.strategy_name().into(),
            engine: self.settings.engine,
            seed: self.settings.seed,
            settings: self.settings.clone(),
            exit: self.final_stop().map(|stop| exit(stop, &self.program)).unwrap_or_default(),
            stop: self.last_stop.as_ref().map(|stop| stop.name().into()),
            fault: self.last_stop.as_ref().and_then(Stop::fault).map(Fault::of),
            leaks: self.leaks().iter().map(Leak::of).collect(),
            instructions: self.instructions(),
            host_seconds: self.host_time.as_secs_f64(),
            time_unit: if engine.is_parallel() { TimeUnit::Ns } else { TimeUnit::Cycles },
            ticks_per_second: engine.ticks_per_second(),
            elapsed: self.elapsed,
            cpu: Cpu { application: engine.cpu_time(Role::Application), revoker: engine.cpu_time(Role::Revoker) },
            bus_transactions: model.as_ref().map(|counters| counters.bus_transactions()),
            peak_rss_bytes: self.system.memory().peak_resident_bytes(),
            heap: self.heap(),
            revocation: revocation(&statistics, self.system.memory().counts()),
            stalls: Stalls { count: statistics.stalls, total: statistics.stall_time },
            epochs: statistics.epochs.iter().map(epoch).collect(),
            pauses: Pauses::of(statistics.pauses),
            region: self.system.region().map(region),
            requests: Requests::of(&self.system.latencies()),
            heap_samples: self.program.uses_shim().then(|| self.heap_samples()),
            violations: self.last_stop.iter().filter_map(violation).collect(),
            counters: counters.into_iter().map(|(name, count)| (name.into(), count)).collect(),
            model,
            warnings: self.system.warnings(),
        }
    }

    /// The epochs and the heap over time. If the machine was built to
    /// [record them](crate::MachineBuilder::record_timeline), also the first 131,072 pauses, sweeps, faults and stalls.
    pub fn timeline(&self) -> Timeline {
        let report = self.report();
        Timeline::new(&report, self.system.statistics().lock().spans.as_deref().unwrap_or_default())
    }

    fn heap_samples(&self) -> Vec<HeapSample> {
        let (samples, heap) = (self.system.heap_samples().into_iter(), self.system.heap_statistics());
        let samples = samples.map(|s| HeapSample { time: s.time, allocated: s.allocated, quarantined: s.quarantined });
        let last = HeapSample { time: self.elapsed, allocated: heap.allocated, quarantined: heap.quarantined };
        samples.filter(|sample| sample.time < last.time).chain([last]).collect()
    }

    fn heap(&self) -> Heap {
        let heap = self.program.uses_shim().then(|| self.system.heap_statistics());
        Heap {
            allocations: heap.map(|heap| heap.allocations),
            frees: heap.map(|heap| heap.frees),
            bytes_freed: heap.map(|heap| heap.bytes_freed),
            peak_allocated: heap.map(|heap| heap.peak_allocated),
            peak_quarantine: heap.map(|heap| heap.peak_quarantine),
        }
    }
}

fn exit(stop: Stop, program: &Program) -> Exit {
    match stop {
        Stop::Exited(status) => Exit { code: Some(status), signal: None },
        other => Exit { code: None, signal: Some(program.signal_number(other.signal().unwrap_or(Signal::KILL))) },
    }
}

fn violation(stop: &Stop) -> Option<Violation> {
    let Stop::Violated(violation) = stop else { return None };
    Some(Violation { invariant: violation.invariant, detail: violation.detail.clone() })
}

fn revocation(statistics: &Statistics, paging: &PagingCounts) -> Revocation {
    let tally = statistics.tally;
    Revocation {
        epochs: statistics.completed,
        pages_swept: tally.pages_swept,
        pages_reswept: tally.pages_reswept,
        capabilities_tested: tally.capabilities_tested,
        capabilities_revoked: tally.capabilities_revoked,
        load_faults: tally.load_faults,
        store_faults: Some(paging.store_faults.load(Relaxed)),
        entry_updates: Some(tally.entry_updates + paging.entry_updates.load(Relaxed)),
        shootdowns: Some(paging.shootdowns.load(Relaxed)),
    }
}

fn region(usage: Usage) -> Region {
    let Usage { instructions, elapsed, application, revoker, bus_transactions, .. } = usage;
    Region { instructions, elapsed, cpu: Cpu { application, revoker }, bus_transactions }
}

fn epoch(record: &EpochRecord) -> Epoch {
    let EpochRecord { start, end, stopped, concurrent, release, fault_time, pages_swept, bytes_released, .. } = *record;
    Epoch { start, end, stopped, concurrent, release: Some(release), fault_time, pages_swept, bytes_released }
}
