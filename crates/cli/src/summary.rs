//! The few lines that follow a run.

use std::time::Duration;

use capsweep::report::TimeUnit;
use capsweep::revoke::Profile;
use capsweep::{Invariant, Leak, Program, Report, Size};

pub(crate) fn lines(report: &Report, program: &Program, profile: &Profile) -> Vec<String> {
    let modelled = if report.time_unit == TimeUnit::Cycles { " of modelled time" } else { "" };
    let run = format!("{} in {}{modelled}", count(report.instructions, "instruction"), time(report, report.elapsed));
    let mut lines = vec![match report.exit.code {
        Some(code) => format!("exited with status {code} after {run}"),
        None => format!("ran {run}"),
    }];
    if !program.is_pure_capability() {
        lines.push("this is not a pure-capability CheriBSD program, so it had no temporal safety".into());
    } else if report.revocation.epochs > 0 {
        lines.push(format!("{}: {}", report.strategy, revocation(report)));
    } else {
        lines.extend(without_epochs(report, profile).map(|why| format!("{}: {why}", report.strategy)));
    }
    lines.extend(report.region.map(|region| format!("the region of interest took {}", time(report, region.elapsed))));
    lines.extend(report.requests.as_ref().map(|requests| {
        let [median, tail, longest] = [requests.p50, requests.p99, requests.max].map(|ticks| time(report, ticks));
        format!("{}: median {median}, 99th percentile {tail}, longest {longest}", count(requests.count, "request"))
    }));
    lines
}

/// The largest groups of leaked blocks, and a count of the rest.
pub(crate) fn leaks(leaks: &[Leak]) -> Vec<String> {
    const MOST_SHOWN: usize = 20;
    let (shown, rest) = leaks.split_at(leaks.len().min(MOST_SHOWN));
    let mut lines: Vec<_> = shown.iter().map(Leak::to_string).collect();
    lines.extend((!rest.is_empty()).then(|| {
        let bytes = count(rest.iter().map(|leak| leak.bytes).sum(), "more byte");
        format!("leak: {bytes} from {}, which --report lists", count(rest.len() as u64, "other place"))
    }));
    lines
}

fn revocation(report: &Report) -> String {
    let counts = report.revocation;
    let mut parts = vec![
        count(counts.epochs, "epoch"),
        format!("{} swept", count(counts.pages_swept, "page")),
        format!("{} revoked", count(counts.capabilities_revoked, "pointer")),
    ];
    parts.extend((counts.load_faults > 0).then(|| count(counts.load_faults, "load fault")));
    if let Some((median, longest)) = report.pauses.p50.zip(report.pauses.max) {
        parts.push(format!("median pause {} (longest {})", time(report, median), time(report, longest)));
    }
    parts.join(", ")
}

/// Explains why a use-after-free may have gone unnoticed.
fn without_epochs(report: &Report, profile: &Profile) -> Option<String> {
    if !profile.promises(Invariant::NoStaleAtReuse) {
        return Some("this strategy revokes nothing, so dangling pointers stayed usable".into());
    }
    if profile.promises(Invariant::NoUseAfterFree) {
        return Some("no epoch ran; this strategy stops a use-after-free without one".into());
    }
    let why = match report.heap.peak_quarantine {
        Some(0) => return Some("no epoch ran, and nothing was freed".into()),
        Some(peak) => format!(" (quarantine peaked at {})", Size(peak)),
        None => String::new(),
    };
    Some(format!("no epoch ran{why}, so freed pointers stayed usable; --revoke-on-free revokes them at once"))
}

fn time(report: &Report, ticks: u64) -> String {
    format!("{:.1?}", Duration::from_secs_f64(ticks as f64 / report.ticks_per_second as f64))
}

fn count(number: u64, noun: &str) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if number == 1 { "" } else { "s" })
}
