//! Model-checks the tag protocol and the titles to pages, by compiling their source against loom's atomics.

#[path = "../src/granule.rs"]
mod granule;
#[path = "../src/presence.rs"]
#[allow(dead_code)]
mod presence;
#[path = "../src/title.rs"]
mod title;

mod sync {
    use std::sync::atomic::Ordering;

    pub use loom::sync::atomic::fence;

    /// loom takes `SeqCst` accesses for `AcqRel` ones, and orders only fences totally. So they get fences here.
    fn ordered<T>(ordering: Ordering, access: impl FnOnce() -> T) -> T {
        let fence_if_total = || (ordering == Ordering::SeqCst).then(|| fence(ordering));
        fence_if_total();
        let result = access();
        fence_if_total();
        result
    }

    macro_rules! with_total_order {
        ($name:ident, $value:ty) => {
            #[derive(Default)]
            pub struct $name(pub loom::sync::atomic::$name);

            #[allow(dead_code)]
            impl $name {
                pub fn new(value: $value) -> Self {
                    Self(value.into())
                }

                pub fn load(&self, ordering: Ordering) -> $value {
                    ordered(ordering, || self.0.load(ordering))
                }

                pub fn store(&self, value: $value, ordering: Ordering) {
                    match ordering {
                        Ordering::SeqCst => _ = self.swap(value, ordering),
                        _ => self.0.store(value, ordering),
                    }
                }

                pub fn swap(&self, value: $value, ordering: Ordering) -> $value {
                    ordered(ordering, || self.0.swap(value, ordering))
                }

                pub fn compare_exchange(
                    &self,
                    old: $value,
                    new: $value,
                    success: Ordering,
                    failure: Ordering,
                ) -> Result<$value, $value> {
                    ordered(success, || self.0.compare_exchange(old, new, success, failure))
                }
            }
        };
    }
    with_total_order!(AtomicU64, u64);
    with_total_order!(AtomicBool, bool);

    /// loom 0.7 reports false failures when a plain store races a compare-and-swap, so stores are modelled as swaps.
    pub struct AtomicU8(pub loom::sync::atomic::AtomicU8);

    impl AtomicU8 {
        pub fn store(&self, value: u8, ordering: Ordering) {
            self.0.swap(value, ordering);
        }
    }

    impl std::ops::Deref for AtomicU8 {
        type Target = loom::sync::atomic::AtomicU8;

        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }

    pub fn back_off(_attempts: &mut u32) {
        loom::thread::yield_now();
    }
}

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_cap::Capability;
use capsweep_mmu::HartId;
use granule::Granule;
use loom::thread::JoinHandle;
use presence::Presence;
use sync::{AtomicU8, AtomicU64};
use title::{Holder, Tenure, Title};

// Their halves all differ, so a torn value is neither.
const DEAD: Capability = Capability::ROOT.with_address(0x1000).with_bounds(16);
const LIVE: Capability = Capability::ROOT.with_address(0x2000).with_bounds(32);

struct Cell {
    words: [AtomicU64; 2],
    tag: AtomicU8,
    sequence: AtomicU64,
}

impl Cell {
    fn holding(capability: Capability) -> Arc<Self> {
        let words = [capability.address(), capability.metadata()].map(AtomicU64::new);
        Arc::new(Self { words, tag: AtomicU8(1.into()), sequence: AtomicU64::new(0) })
    }

    fn granule(&self) -> Granule<'_> {
        Granule { words: &self.words, tag: &self.tag, sequence: &self.sequence, target: LIVE.target() }
    }

    fn race<T: 'static>(self: &Arc<Self>, act: impl FnOnce(Granule<'_>) -> T + 'static) -> JoinHandle<T> {
        let cell = self.clone();
        loom::thread::spawn(move || act(cell.granule()))
    }
}

/// Takes even torn values for dead, which is the worst that a strategy could do.
fn sweep(granule: Granule<'_>, claim: u8) -> bool {
    granule.revoke_if(claim, |capability| capability != LIVE)
}

fn store_data(granule: Granule<'_>) {
    granule.words[0].store(7, Relaxed);
    granule.clear_tag();
}

fn check(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}

#[test]
fn a_sweeper_never_undoes_a_lone_harts_store() {
    check(|| {
        let cell = Cell::holding(DEAD);
        let sweeper = cell.race(|granule| sweep(granule, 2));
        cell.granule().write(LIVE);
        assert_eq!(cell.granule().read(), LIVE);
        sweeper.join().unwrap();
        assert_eq!(cell.granule().read(), LIVE);
    });
}

#[test]
fn a_sweeper_never_restores_a_tag_that_a_data_store_cleared() {
    check(|| {
        let cell = Cell::holding(LIVE);
        let sweeper = cell.race(|granule| granule.revoke_if(2, |_| false));
        store_data(cell.granule());
        assert!(!cell.granule().read().is_tagged());
        sweeper.join().unwrap();
        assert!(!cell.granule().read().is_tagged());
    });
}

#[test]
fn a_claimed_capability_still_loads_with_its_tag() {
    check(|| {
        let cell = Cell::holding(LIVE);
        let sweeper = cell.race(|granule| sweep(granule, 2));
        assert_eq!(cell.granule().read(), LIVE);
        assert!(!sweeper.join().unwrap());
    });
}

#[test]
fn each_of_two_sweepers_leaves_the_tag_clear_and_only_one_counts_it() {
    check(|| {
        let cell = Cell::holding(DEAD);
        let other = cell.race(|granule| sweep(granule, 2));
        let revoked = sweep(cell.granule(), 3);
        assert!(!cell.granule().read().is_tagged());
        assert_ne!(other.join().unwrap(), revoked);
    });
}

#[test]
fn a_tagged_load_is_never_torn_by_a_locked_store() {
    for store in [store_data, |granule: Granule<'_>| granule.write(LIVE)] {
        check(move || {
            let cell = Cell::holding(DEAD);
            let writer = cell.race(move |granule| granule.locked(|| store(granule)));
            let loaded = cell.granule().read_validated();
            assert!(!loaded.is_tagged() || [DEAD, LIVE].contains(&loaded), "forged {loaded}");
            writer.join().unwrap();
        });
    }
}

#[test]
fn two_harts_and_a_sweeper_leave_one_of_the_stores() {
    check(|| {
        let cell = Cell::holding(DEAD);
        let sweeper = cell.race(|granule| sweep(granule, 2));
        let writer = cell.race(|granule| granule.locked(|| store_data(granule)));
        // As a hart does: the fast path tries once, and the slow path waits.
        let (granule, store) = (cell.granule(), || cell.granule().write(LIVE));
        granule.try_locked(store).unwrap_or_else(|| granule.locked(store));
        writer.join().unwrap();
        sweeper.join().unwrap();
        let outcome = cell.granule().read_validated();
        assert!([LIVE, Capability::from_parts(false, LIVE.metadata(), 7)].contains(&outcome), "{outcome}");
    });
}

#[test]
#[should_panic(expected = "forged")]
fn without_the_lock_the_model_finds_a_forgery() {
    check(|| {
        let cell = Cell::holding(DEAD);
        let writer = cell.race(store_data);
        let loaded = cell.granule().read_validated();
        writer.join().unwrap();
        assert!(!loaded.is_tagged() || loaded == DEAD, "forged {loaded}");
    });
}

const FIRST: HartId = HartId(0);
const SECOND: HartId = HartId(1);

/// A page of one granule, and the hart that used it first.
struct Page {
    cell: Arc<Cell>,
    title: Title,
    first: Presence,
}

/// The first hart stores in two sections, without locks while it believes that the page is its own. Meanwhile the second
/// takes the page for `next`, and loads.
fn hand_over(next: Holder, waits: bool) {
    check(move || {
        let page = Arc::new(Page { cell: Cell::holding(DEAD), title: Title::default(), first: Presence::default() });
        let shared = page.clone();
        let first = loom::thread::spawn(move || {
            let granule = shared.cell.granule();
            let mut in_tlb = Tenure::None;
            for store in [|granule: Granule<'_>| granule.write(LIVE), store_data] {
                if shared.first.enter() || in_tlb == Tenure::None {
                    in_tlb = shared.title.claim(FIRST);
                }
                match in_tlb {
                    Tenure::Sole => store(granule),
                    Tenure::Common => granule.locked(|| store(granule)),
                    Tenure::None => {}
                }
                shared.first.leave();
            }
        });

        if page.title.suspend() == Holder::Hart(FIRST) {
            page.first.set_has_mail(true);
            if waits {
                page.first.await_leaving();
            }
        }
        page.title.settle(next);
        let granule = page.cell.granule();
        let loaded = if page.title.tenure(SECOND) == Tenure::Sole { granule.read() } else { granule.read_validated() };
        first.join().unwrap();
        assert!(!loaded.is_tagged() || [DEAD, LIVE].contains(&loaded), "forged {loaded}");
    });
}

#[test]
fn a_hart_that_takes_a_page_never_meets_the_last_holders_stores() {
    hand_over(Holder::Hart(SECOND), true);
}

#[test]
fn once_a_page_is_everybodys_the_last_holder_locks() {
    hand_over(Holder::Everybody, true);
}

#[test]
#[should_panic(expected = "forged")]
fn without_the_wait_for_the_last_holder_the_model_finds_a_forgery() {
    hand_over(Holder::Hart(SECOND), false);
}
