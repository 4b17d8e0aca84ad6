//! The reduced search against the unreduced one.

use std::collections::BTreeSet;

use capsweep_revoke::strategies::{Cheriot, Cornucopia, Reloaded};

use super::*;
use crate::scenario::Step::{Allocate, Flush, Free, Load, Spawn, Store};
use crate::scenario::{Owner, Place, Pointer, Step};

const P: Pointer = Pointer(0);
const GLOBAL: Place = Place::Global(0, 0);

/// The timeline of each schedule that the search runs, and how many it runs.
fn timelines(verifier: &Verifier, scenario: &Scenario) -> (BTreeSet<Vec<String>>, usize) {
    let mut timelines = BTreeSet::new();
    let mut schedules = 0;
    let mut pending = vec![(Vec::new(), verifier.preemptions)];
    while let Some((schedule, budget)) = pending.pop() {
        let (rig, trace) = rig_for(&schedule);
        let mut timeline = verifier.fuzzer.timeline_under(scenario, rig).unwrap();
        // A scan tells of each register, and an instruction that copies a pointer to another is a private step.
        timeline.dedup();
        timelines.insert(timeline);
        schedules += 1;
        for branch in verifier.branches(&trace, &schedule, budget).unwrap() {
            pending.push(([&schedule[..], &[branch]].concat(), budget - u32::from(branch.preempts)));
        }
    }
    (timelines, schedules)
}

fn assert_reduction_loses_nothing(strategy: &dyn Strategy, preemptions: u32, steps: &[Step]) {
    let opening = [Allocate(P, Owner(0), 16), Store(GLOBAL, P), Free(Owner(0))];
    let scenario = Scenario::new([&opening, steps].concat());
    let search = |reduces| timelines(&Verifier::new(strategy).preemptions(preemptions).reducing(reduces), &scenario);
    let (reduced, few) = search(true);
    let (unreduced, many) = search(false);
    println!("{} timelines, from {few} schedules and from {many}", unreduced.len());
    assert_eq!(reduced.symmetric_difference(&unreduced).next(), None);
    assert!(unreduced.len() > 2 && few < many);
}

#[test]
fn the_reduction_keeps_every_timeline_of_one_preemption() {
    let beside_a_flush = [Spawn(vec![Load(P, GLOBAL), Store(Place::Global(1, 0), P)]), Flush];
    let beside_the_revoker = [Allocate(Pointer(1), Owner(0), 16), Spawn(vec![Load(P, GLOBAL)])];
    assert_reduction_loses_nothing(&Cornucopia::default(), 1, &beside_a_flush);
    assert_reduction_loses_nothing(&Cheriot::default(), 1, &beside_a_flush);
    assert_reduction_loses_nothing(&Reloaded::default(), 1, &beside_the_revoker);
}

#[test]
fn the_reduction_keeps_every_timeline_of_two_preemptions() {
    let danger = vec![Load(P, GLOBAL), Store(Place::Global(1, 0), P)];
    assert_reduction_loses_nothing(&Reloaded::default(), 2, &[Spawn(danger), Flush]);
}
