//! A run's pauses, sweeps and faults, in the JSON trace format that Perfetto opens.

use capsweep_revoke::{Span, SpanKind};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Report;

/// Each kind of span, with the name of its track and of its slices.
const TRACKS: [(SpanKind, &str, &str); 4] = [
    (SpanKind::Pause, "pauses", "pause"),
    (SpanKind::Sweep, "sweeps", "sweep"),
    (SpanKind::LoadFault, "load faults", "load fault"),
    (SpanKind::Stall, "stalled allocations", "stall"),
];

/// What happened when. Serialise it as JSON, and open that in Perfetto or `chrome://tracing`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    trace_events: Vec<Value>,
    display_time_unit: &'static str,
    #[serde(skip)]
    tracks: usize,
}

/// One stretch on a track.
struct Slice {
    name: String,
    start: u64,
    end: u64,
    details: Value,
}

impl Timeline {
    pub(crate) fn new(report: &Report, spans: &[Span]) -> Self {
        let title = format!("{} under {}", report.program, report.strategy);
        let trace_events = vec![json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": title}})];
        let mut timeline = Self { trace_events, display_time_unit: "ns", tracks: 0 };

        let epochs = (1..).zip(&report.epochs).map(|(number, epoch)| {
            let details = json!({"pages_swept": epoch.pages_swept, "bytes_released": epoch.bytes_released});
            Slice { name: format!("epoch {number}"), start: epoch.start, end: epoch.end, details }
        });
        timeline.add_track(report, "epochs", epochs.collect());
        let releases = report.epochs.iter().filter_map(|epoch| {
            let end = epoch.end + epoch.release?;
            Some(Slice { name: "release".into(), start: epoch.end, end, details: json!({}) })
        });
        timeline.add_track(report, "releases of quarantine", releases.collect());
        for (kind, track, name) in TRACKS {
            let slice = |span: &Span| Slice { name: name.into(), start: span.start, end: span.end, details: json!({}) };
            timeline.add_track(report, track, spans.iter().filter(|span| span.kind == kind).map(slice).collect());
        }
        timeline.trace_events.extend(report.heap_samples.iter().flatten().map(|sample| {
            let bytes = json!({"allocated": sample.allocated, "quarantined": sample.quarantined});
            json!({"ph": "C", "name": "heap", "pid": 1, "ts": report.seconds(sample.time) * 1e6, "args": bytes})
        }));
        timeline
    }

    /// Slices on one track may not overlap, so those of several threads spill onto further tracks of the same name.
    fn add_track(&mut self, report: &Report, name: &str, mut slices: Vec<Slice>) {
        slices.sort_by_key(|slice| slice.start);
        let nanosecond = report.ticks_per_second.div_ceil(1_000_000_000);
        let mut free_from = Vec::new();
        for Slice { name, start, end, details } in slices {
            let lane = free_from.iter().position(|free| *free <= start).unwrap_or(free_from.len());
            free_from.resize(free_from.len().max(lane + 1), 0);
            // Perfetto would nest two slices of no length that begin in the same nanosecond.
            free_from[lane] = end.max(start + nanosecond);
            let [ts, dur] = [start, end.saturating_sub(start)].map(|ticks| report.seconds(ticks) * 1e6);
            let tid = self.tracks + lane + 1;
            self.trace_events
                .push(json!({"ph": "X", "name": name, "pid": 1, "tid": tid, "ts": ts, "dur": dur, "args": details}));
        }
        for _ in free_from {
            self.tracks += 1;
            let label = json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": self.tracks, "args": {"name": name}});
            self.trace_events.push(label);
        }
    }
}
