//! Two ways to break each example, which the fuzzer must catch.

use capsweep::fuzz::Fuzzer;
use capsweep::revoke::parts::{Collector, HeapPolicy, Part, Terms};
use capsweep::revoke::{Block, Disposal, MemoryFault, Pass, Place, Port, Profile, Strategy, async_trait};
use capsweep::{Capability, Invariant};
use capsweep_example_strategies::{MarkUs, NeverReuse};

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    ReleasesMarkedBlocks,
    IgnoresRegisters,
    ReusesSmallBlocks,
    SkipsTheRootScan,
}

/// `sound`, but for one flaw.
#[derive(Clone)]
struct Broken<S> {
    sound: S,
    flaw: Flaw,
}

#[async_trait]
impl<S: Strategy + Clone> Strategy for Broken<S> {
    fn profile(&self) -> Profile {
        self.sound.profile()
    }

    fn heap(&self) -> &dyn HeapPolicy {
        self
    }

    fn collector(&self) -> &dyn Collector {
        self.sound.collector()
    }

    async fn open(&self, pass: &mut Pass) {
        match self.flaw {
            Flaw::SkipsTheRootScan => pass.stop_the_world().await.flip_generation(),
            _ => self.sound.open(pass).await,
        }
    }
}

impl<S: Strategy> Part for Broken<S> {
    fn terms(&self) -> Terms {
        self.sound.heap().terms()
    }
}

impl<S: Strategy> HeapPolicy for Broken<S> {
    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        match self.flaw {
            Flaw::ReusesSmallBlocks if block.size <= 32 => Ok(Disposal::Reuse),
            _ => self.sound.on_free(block, capability, memory),
        }
    }

    fn before_epoch(&self, memory: &mut Port) {
        self.sound.heap().before_epoch(memory);
    }

    fn revokes(&self, dead: Capability, place: Place, memory: &mut Port) -> bool {
        let is_ignored = self.flaw == Flaw::IgnoresRegisters && matches!(place, Place::Root(_));
        !is_ignored && self.sound.heap().revokes(dead, place, memory)
    }

    fn keeps(&self, block: Block, memory: &mut Port) -> bool {
        self.sound.heap().keeps(block, memory) && self.flaw != Flaw::ReleasesMarkedBlocks
    }
}

fn assert_caught(sound: impl Strategy + Clone, flaw: Flaw) {
    let summary = Fuzzer::new(&Broken { sound, flaw }).cases(1_000).shrinking(false).run().unwrap();
    let invariant = summary.failure.expect("the fuzzer passed it").violation.invariant;
    assert!(
        matches!(invariant, Invariant::NoStaleAtReuse | Invariant::EpochOrder | Invariant::LoadBarrier),
        "{invariant}"
    );
}

#[test]
fn mark_us_must_keep_what_it_marks_and_mark_from_the_roots() {
    assert_caught(MarkUs::default(), Flaw::ReleasesMarkedBlocks);
    assert_caught(MarkUs::default(), Flaw::IgnoresRegisters);
}

#[test]
fn never_reuse_must_reuse_nothing_and_still_revoke_what_is_unmapped() {
    assert_caught(NeverReuse::default(), Flaw::ReusesSmallBlocks);
    assert_caught(NeverReuse::default(), Flaw::SkipsTheRootScan);
}
