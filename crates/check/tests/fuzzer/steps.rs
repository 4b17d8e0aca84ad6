//! Each step really puts a capability where it says. A scenario skips faulting instructions and ignores most errors,
//! so a step that did nothing would otherwise go unnoticed.

use capsweep_check::scenario::Step::*;
use capsweep_check::scenario::{self, Arena, Hoard, Owner, Place, Plot, Pointer, Rights, Step};
use capsweep_check::{Fuzzer, Scenario};
use capsweep_revoke::strategies::{Cheriot, Cherivoke, Poison, Reloaded};
use capsweep_revoke::{RootKind, Strategy};

use crate::flaws::{Broken, Flaw};
use crate::limits::{Limit, Limited};

const P: Pointer = Pointer(0);
const Q: Pointer = Pointer(1);
const OWNER: Owner = Owner(0);
const MAP: scenario::Map = scenario::Map(0);

/// Allocates an object, runs `steps`, frees it, and returns the violation's text if there is one.
fn violation(strategy: &dyn Strategy, steps: &[Step]) -> Option<String> {
    let scenario = Scenario::new([&[Allocate(P, OWNER, 32)], steps, &[Free(OWNER), Flush]].concat());
    assert!(Fuzzer::new(&Reloaded::default()).check(&scenario).unwrap().is_none(), "{scenario}");
    Fuzzer::new(strategy).check(&scenario).unwrap().map(|failure| failure.violation.detail)
}

#[track_caller]
fn assert_found(strategy: &dyn Strategy, steps: &[Step], place: &str) {
    let detail = violation(strategy, steps).unwrap_or_default();
    assert!(detail.contains(place), "{steps:?} should leave a capability in {place}: {detail:?}");
}

fn skipping(kind: RootKind) -> Broken {
    Broken::new(Reloaded::default(), Flaw::Skips(kind))
}

#[test]
fn every_hoard_takes_a_pointer() {
    assert_eq!(violation(&skipping(RootKind::Hoard), &[]), None);
    for hoard in [Hoard::SignalStack, Hoard::Kevent, Hoard::Timer, Hoard::Aio] {
        assert_found(&skipping(RootKind::Hoard), &[Keep(hoard, P)], "the OS's hoard");
    }
}

#[test]
fn a_pointer_comes_back_from_wherever_it_was_put() {
    let via_memory = [
        Place::Global(2, 255),
        Place::Stack(7),
        Place::Mapped(MAP, 3),
        Place::Through(P, 1),
        Place::Inside(OWNER, 255),
        Place::Far(u32::MAX, 255),
    ]
    .into_iter()
    .flat_map(|place| [Load(Q, place), Swap(Q, place)].map(|back| vec![Map(MAP), Store(place, P), back]));
    let via_hoards = [Hoard::SignalStack, Hoard::Kevent, Hoard::Timer, Hoard::Aio]
        .map(|hoard| vec![Keep(hoard, P), Send, Sleep(60_000), Fetch(Q, hoard)]);
    for mut steps in via_memory.chain(via_hoards).chain([vec![Copy(Q, P)], vec![Borrow(Q, OWNER)]]) {
        steps.push(Forget(P));
        assert_found(&skipping(RootKind::Registers), &steps, "cs3 of thread");
    }
}

#[test]
fn sealing_and_unsealing_work() {
    let blind = Broken::new(Cherivoke::default(), Flaw::SkipsSealed);
    assert_found(&blind, &[Seal(P)], "cs2 of thread");
    assert_found(&blind, &[SealEntry(P)], "cs2 of thread");
    assert_eq!(violation(&blind, &[Seal(P), Unseal(P)]), None);
    assert_found(&skipping(RootKind::Registers), &[Seal(P), Unseal(P)], "cs2 of thread");
}

#[test]
fn protection_and_scribbling_work() {
    let blind = Broken::new(Cherivoke::default(), Flaw::SkipsReadOnlyPages);
    let (place, read_only) = (Place::Mapped(MAP, 0), Protect(MAP, Rights::Read));
    assert_found(&blind, &[Map(MAP), Store(place, P), read_only.clone()], "memory at");
    assert_eq!(violation(&blind, &[Map(MAP), Store(place, P), Scribble(place, 9), read_only.clone()]), None);
    // The store faults, and is skipped.
    assert_eq!(violation(&blind, &[Map(MAP), read_only, Store(place, P)]), None);
}

#[test]
fn a_blocked_thread_keeps_its_pointers_and_a_child_inherits_them() {
    let blind = skipping(RootKind::Registers);
    assert_found(&blind, &[Spawn(vec![Receive(P)]), Forget(P), Sleep(60_000)], "of thread 101");
    assert_found(&blind, &[Fork(vec![Free(OWNER)]), Forget(P), Sleep(60_000)], "process 101");
}

#[test]
fn the_os_takes_a_hoarded_pointer_through_the_load_filter() {
    let steps = vec![Allocate(P, OWNER, 16), Keep(Hoard::Aio, P), Free(OWNER), Send, Keep(Hoard::Aio, Q)];
    let failure = Fuzzer::new(&Cheriot::default()).check(&Scenario::new(steps)).unwrap();
    assert!(failure.is_none(), "{}", failure.unwrap());
}

#[test]
fn capabilities_to_unmapped_pages_must_go_too() {
    assert_found(&skipping(RootKind::Registers), &[Forget(P), Map(MAP), BorrowMap(Q, MAP), Unmap(MAP)], "unmapped");
}

#[test]
fn every_plot_of_the_guests_own_arenas_must_be_revoked_to_its_last_granule() {
    let blind = Limited::new(Limit::IgnoresPaintOutsideTheHeap);
    for plot in (0..Plot::COUNT).map(Plot) {
        for (arena, words) in [(Arena::Painted, "the guest painted"), (Arena::Pool, "pool object")] {
            let steps = [HandOut(Q, arena, plot), Slice(Q, 255), TakeBack(arena, plot)];
            assert_eq!(violation(&blind, &steps[..2]), None);
            assert_found(&blind, &steps, words);
        }
    }
}

#[test]
fn paint_that_is_renewed_during_an_epoch_is_owed_only_by_the_next() {
    let cycle = [HandOut(Q, Arena::Painted, Plot(0)), TakeBack(Arena::Painted, Plot(0))];
    let steps = [&cycle[..], &[Flush, Revoke(scenario::Pass::Open)], &cycle, &[Revoke(scenario::Pass::Last)]].concat();
    assert_eq!(violation(&Cherivoke::default(), &steps), None);
}

#[test]
fn a_pool_in_a_heap_block_is_checked_too() {
    let steps = [Forget(P), HandOut(Q, Arena::Nested, Plot(1)), TakeBack(Arena::Nested, Plot(1)), Use(Q)];
    assert_eq!(violation(&Poison::default(), &steps), None);
    assert_found(&Broken::new(Poison::default(), Flaw::Skips(RootKind::Registers)), &steps, "pool object");
}

#[test]
fn bulk_steps_do_as_much_as_they_say() {
    let at_limit = |limit: fn(u32) -> Limit, reached: u32, steps: &[Step]| {
        assert_eq!(violation(&Limited::new(limit(reached)), steps), None, "{steps:?}");
        assert_found(&Limited::new(limit(reached - 1)), steps, "is released");
    };
    at_limit(Limit::RevokesInAPage, 200, &[Spread(Place::Far(3, 0), P, 200, 1)]);
    at_limit(Limit::RevokesInAPage, 6, &[Spread(Place::Global(2, 250), P, 200, 1)]);
    at_limit(Limit::PaintsBlocks, 1 + 30, &[AllocateCrowd(100, 16), FreeCrowd(5, 30, 3)]);
    // With so much that is live, no allocation starts an epoch.
    let ballast = Allocate(Q, Owner(1), 1 << 20);
    at_limit(Limit::PaintsBlocks, 1 + 2 * 3 * 4, &[ballast, Repeat(2, vec![Repeat(3, vec![Churn(4, 16)])])]);
}
