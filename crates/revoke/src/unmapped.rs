//! The OS's own test: capabilities into address space that has been unmapped are dead, even with VMEM.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{Addr, Attempt, Guard, Hooks, Port};
use parking_lot::RwLock;

/// The ranges that one epoch has to clear, in address order.
#[derive(Clone, Default)]
pub(crate) struct Unmapped(Arc<[Range<u64>]>);

impl Unmapped {
    pub(crate) fn new(ranges: Vec<Range<u64>>) -> Self {
        Self(ranges.into())
    }

    pub(crate) fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn condemns(&self, capability: Capability) -> bool {
        let holds =
            |base| self.0.get(self.0.partition_point(|range| range.end <= base)).is_some_and(|r| r.start <= base);
        !self.is_empty() && capability.is_tagged() && capability.permits_any(Perms::MEMORY) && holds(capability.base())
    }
}

/// The open epoch's ranges, where sweepers and harts can see them.
#[derive(Default)]
pub(crate) struct SharedUnmapped {
    /// Spares a load filter the lock, in the many epochs that have no ranges.
    has_any: AtomicBool,
    ranges: RwLock<Unmapped>,
}

impl SharedUnmapped {
    pub(crate) fn get(&self) -> Unmapped {
        self.ranges.read().clone()
    }

    fn condemns(&self, capability: Capability) -> bool {
        self.has_any.load(Acquire) && self.ranges.read().condemns(capability)
    }

    pub(crate) fn set(&self, ranges: Unmapped) {
        let has_any = !ranges.is_empty();
        *self.ranges.write() = ranges;
        self.has_any.store(has_any, Release);
    }
}

/// Adds the test to a strategy's load filter, which would otherwise let the program carry these past the sweep.
pub(crate) struct FilterWithUnmapped {
    pub(crate) filter: Arc<dyn Guard>,
    pub(crate) unmapped: Arc<SharedUnmapped>,
}

impl Guard for FilterWithUnmapped {
    fn hooks(&self) -> Hooks {
        self.filter.hooks()
    }

    fn discards_stores(&self) -> bool {
        self.filter.discards_stores()
    }

    fn on_store(&self, stored: Capability, at: Addr, memory: &mut Port) {
        self.filter.on_store(stored, at, memory);
    }

    fn permits(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        self.filter.permits(attempt, memory)
    }

    fn keeps_tag(&self, loaded: Capability, memory: &mut Port) -> bool {
        !self.unmapped.condemns(loaded) && self.filter.keeps_tag(loaded, memory)
    }

    fn can_vouch(&self) -> bool {
        self.filter.can_vouch()
    }

    /// The ranges grow only as an epoch opens.
    fn vouches_for(&self, capability: Capability, memory: &mut Port) -> bool {
        !self.unmapped.condemns(capability) && self.filter.vouches_for(capability, memory)
    }
}
