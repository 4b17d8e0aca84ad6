//! Every heap policy with every collector and trigger is either safe, or refused with the reason.

use capsweep_check::Fuzzer;
use capsweep_revoke::strategies::{CollectorKind, Custom, HeapKind, TriggerKind};

const HEAPS: [HeapKind; 6] = [
    HeapKind::Quarantine,
    HeapKind::Filtered,
    HeapKind::Colours,
    HeapKind::Versions,
    HeapKind::Poison,
    HeapKind::InlineIds,
];
const COLLECTORS: [CollectorKind; 5] = [
    CollectorKind::Cherivoke,
    CollectorKind::Cornucopia,
    CollectorKind::Reloaded,
    CollectorKind::Cheriot,
    CollectorKind::Targeted,
];
const TRIGGERS: [TriggerKind; 3] = [TriggerKind::Paper, TriggerKind::CheriBsd, TriggerKind::Labels];

/// A word of the reason why the two cannot be safe together.
fn missing(heap: HeapKind, collector: CollectorKind) -> Option<&'static str> {
    match (heap, collector) {
        (HeapKind::Filtered, _) | (HeapKind::Quarantine, CollectorKind::Targeted) => None,
        (_, CollectorKind::Cheriot) => Some("load filter"),
        (_, CollectorKind::Targeted) => Some("bitmap"),
        _ => None,
    }
}

fn try_all(cases: u64) {
    let pairs = HEAPS.into_iter().flat_map(|heap| COLLECTORS.map(|collector| (heap, collector)));
    let triples = pairs.flat_map(|(heap, collector)| TRIGGERS.map(|trigger| (heap, collector, trigger)));
    for (seed, (heap, collector, trigger)) in (0..).zip(triples) {
        let mut strategy = Custom::default();
        strategy.heap = heap;
        strategy.collector = collector;
        strategy.trigger = trigger;
        let name = format!("{heap:?} with {collector:?} and {trigger:?}");
        match (Fuzzer::new(&strategy).seed(seed).cases(cases).run(), missing(heap, collector)) {
            (Ok(summary), None) => assert!(summary.failure.is_none(), "{name}:\n{}", summary.failure.unwrap()),
            (Err(error), Some(reason)) => assert!(error.to_string().contains(reason), "{name}: {error}"),
            (Ok(_), Some(_)) => panic!("{name} was not refused"),
            (Err(error), None) => panic!("{name} was refused: {error}"),
        }
    }
}

#[test]
fn each_is_safe_or_refused() {
    try_all(30);
}

#[test]
#[ignore = "takes minutes"]
fn each_is_safe_or_refused_at_length() {
    try_all(2_000);
}
