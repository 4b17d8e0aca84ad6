//! The scenarios that are explored unless the caller brings others.
//!
//! Each frees an object, and then has a thread do one dangerous thing while an epoch runs. None has more than two
//! threads. None forks: the free switches between two processes alone make thousands of schedules.

use crate::Scenario;
use crate::scenario::Step::{
    self, Allocate, BorrowMap, Fetch, Flush, Forget, Free, Keep, Load, Protect, Revoke, Spawn, Store, Swap, Unmap, Use,
};
use crate::scenario::{Hoard, Map, Owner, Pass, Place, Pointer, Rights};

const DEAD: Pointer = Pointer(0);
const LIVE: Pointer = Pointer(1);
const VICTIM: Owner = Owner(0);
const SURVIVOR: Owner = Owner(1);
const MAP: Map = Map(0);
/// A page that holds a live pointer, and that sweeps reach first.
const EARLY: Place = Place::Global(0, 0);
/// A page that holds the dead pointer.
const LATE: Place = Place::Global(1, 0);
const BESIDE_LATE: Place = Place::Global(1, 1);
/// A page that has never held a pointer.
const CLEAN: Place = Place::Global(2, 0);
const SIZE: u32 = 16;
/// More than any scenario frees, so that no allocation starts an epoch.
const NEVER: u64 = 1 << 20;

fn dangers() -> Vec<Vec<Step>> {
    vec![
        // Carries the pointer from ahead of the sweep to behind it.
        vec![Load(DEAD, LATE), Store(EARLY, DEAD), Store(LATE, LIVE), Forget(DEAD)],
        // Stores it from a register to a page that sweeps skip.
        vec![Store(CLEAN, DEAD)],
        // Puts a live pointer where the sweep has just seen the dead one.
        vec![Swap(LIVE, LATE), Load(LIVE, LATE), Use(LIVE)],
        // Frees and allocates during the epoch.
        vec![Free(SURVIVOR), Allocate(DEAD, VICTIM, SIZE), Use(LIVE)],
        // Hides the pointer in the OS.
        vec![Load(DEAD, LATE), Keep(Hoard::SignalStack, DEAD), Forget(DEAD), Fetch(DEAD, Hoard::SignalStack)],
    ]
}

fn after_a_free(steps: impl IntoIterator<Item = Step>) -> Scenario {
    let opening = [
        Allocate(DEAD, VICTIM, SIZE),
        Allocate(LIVE, SURVIVOR, SIZE),
        Store(EARLY, LIVE),
        Store(LATE, DEAD),
        Free(VICTIM),
    ];
    Scenario { min_quarantine: NEVER, miniature: true, ..Scenario::new(opening.into_iter().chain(steps).collect()) }
}

/// The first thread runs the epoch, beside a second one.
fn beside_a_flush(preparation: &[Step], danger: Vec<Step>) -> Scenario {
    after_a_free([preparation, &[Spawn(danger), Flush]].concat())
}

/// An allocation has a background task run the epoch, and the first thread goes on.
fn beside_the_revoker(danger: Step) -> Scenario {
    Scenario { min_quarantine: 0, ..after_a_free([Allocate(LIVE, VICTIM, SIZE), danger]) }
}

pub(super) fn standard() -> Vec<Scenario> {
    let mapped = Place::Mapped(MAP, 0);
    let mut scenarios: Vec<_> = dangers().into_iter().map(|danger| beside_a_flush(&[], danger)).collect();
    scenarios.extend([
        beside_a_flush(&[Step::Map(MAP)], vec![Store(mapped, DEAD), Protect(MAP, Rights::Read), Load(DEAD, mapped)]),
        beside_a_flush(&[Step::Map(MAP), BorrowMap(DEAD, MAP), Store(LATE, DEAD)], vec![Unmap(MAP), Load(DEAD, LATE)]),
        // The threads change places, so that the store goes through a TLB entry from before the epoch.
        after_a_free([Spawn(vec![Flush]), Store(EARLY, DEAD)]),
        // The epoch is left open, and two threads fault on one page.
        after_a_free([Revoke(Pass::Open), Spawn(vec![Load(DEAD, LATE)]), Load(DEAD, LATE)]),
        // A thread is born during the epoch.
        beside_the_revoker(Spawn(vec![Load(DEAD, LATE)])),
        // The OS starts a worker, which unlike a thread loads no pointer before it is born.
        after_a_free([Keep(Hoard::Aio, DEAD), Flush]),
        // The sweep runs in the background whatever the trigger says.
        after_a_free([Revoke(Pass::Async), Load(DEAD, LATE), Store(EARLY, DEAD)]),
        // That sweep and a load fault meet on a page that gains a pointer, which the next epoch has to revoke.
        after_a_free([
            Revoke(Pass::Async),
            Spawn(vec![Store(BESIDE_LATE, LIVE)]),
            Load(DEAD, LATE),
            Revoke(Pass::Last),
            Free(SURVIVOR),
        ]),
    ]);
    scenarios
}
