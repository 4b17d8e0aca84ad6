//! The trait that a revocation design implements.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{Addr, Guard, MemoryFault, Page, PinnedFrame, Port, TagMask};
use serde::Serialize;

use crate::{Epoch, Pass, Profile, Sweeper, bitmap};

/// A way of revoking dangling pointers.
///
/// The defaults quarantine freed blocks and paint them in the shadow bitmap, so most strategies supply only a profile
/// and the steps of an epoch. A strategy must be [`Clone`]: each machine starts with a clone, and so does the child
/// of a `fork`. Mark the `impl` with [`macro@async_trait`].
#[async_trait]
pub trait Strategy: Replicate + Send + Sync + 'static {
    /// Its name, and what it promises and needs.
    fn profile(&self) -> Profile;

    /// The first step of an epoch. Whatever was freed before it must be unreachable after [`close`](Self::close).
    async fn open(&self, _pass: &mut Pass) {}

    /// The second step, which a guest's `cheri_revoke` may put off for as long as it likes.
    async fn sweep(&self, _pass: &mut Pass) {}

    /// The last step.
    async fn close(&self, _pass: &mut Pass) {}

    /// Runs on a guest thread whose capability load met the load barrier at `page`. The load is then tried again.
    async fn on_load_fault(&self, _sweeper: &mut Sweeper, _page: Page) {}

    /// Whether a sweep should revoke `capability`, which [`is_revocable`].
    #[inline]
    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        bitmap::is_painted(capability.base(), memory)
    }

    /// A check on every access or a filter on capability loads, for the harts of this process.
    fn guard(&self) -> Option<Arc<dyn Guard>> {
        None
    }

    /// Removes the last owner's data and tags from a block that is about to be used again.
    fn clear(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        memory.fill(block.start, block.size, 0)
    }

    /// Prepares a block that `malloc` is about to return, and gives the label for its capability, or 0 for none.
    fn on_allocate(&self, _block: Block, _memory: &mut Port) -> Result<u32, Shortage> {
        Ok(0)
    }

    /// Whether `capability` comes from an earlier life of a block that is allocated again. It catches double frees
    /// where memory is reused without a sweep.
    fn is_outdated(&self, _capability: Capability, _memory: &mut Port) -> bool {
        false
    }

    /// Takes a block that the program has freed through `capability`, and says what becomes of it.
    fn on_free(&self, block: Block, _capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        bitmap::paint(block, memory).map(|()| Disposal::Quarantine)
    }

    /// Whether blocks that entered quarantine at `freed` may leave it `now`.
    fn may_release(&self, freed: Epoch, now: Epoch) -> bool {
        now.clears(freed)
    }

    /// Undoes [`on_free`](Self::on_free) for a block that leaves quarantine. After an error the block stays there,
    /// and a later epoch tries again.
    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        bitmap::unpaint(block, memory)
    }

    /// Runs when an epoch has closed and no sweep of it is left, to release what the strategy itself holds back.
    fn after_epoch(&self, _memory: &mut Port) {}

    /// Decides, at each allocation, whether an epoch is due. `by_quarantine` is what the quarantine policy says.
    fn demand(&self, by_quarantine: Demand) -> Demand {
        by_quarantine
    }

    /// A version whose supply of labels, or the like, runs out within a few allocations. The fuzzer's scenarios are
    /// short, so it runs most of them on this.
    fn miniature(&self) -> Option<Box<dyn Strategy>> {
        None
    }

    /// Rejects settings that make no sense, before a machine starts.
    fn validate(&self) -> Result<(), SettingError> {
        Ok(())
    }

    /// Its settings, for the report. See [`settings_of`].
    fn settings(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// Its own counters, for the report.
    fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// The dead capabilities among `tags`. It is here so that [`is_dead`](Self::is_dead) is inlined into the loop;
    /// there is no reason to replace it.
    fn find_dead(&self, frame: &PinnedFrame<'_>, tags: TagMask, memory: &mut Port) -> TagMask {
        frame.select(tags, |capability| is_revocable(capability) && self.is_dead(capability, memory))
    }
}

/// Clones a boxed strategy. Every strategy that is [`Clone`] has it.
pub trait Replicate {
    /// A boxed clone.
    fn replicate(&self) -> Box<dyn Strategy>;
}

impl<S: Strategy + Clone> Replicate for S {
    fn replicate(&self) -> Box<dyn Strategy> {
        Box::new(self.clone())
    }
}

/// Whether a strategy gets to judge `capability`: it is tagged, reaches memory, and is not an allocator's (VMEM).
#[inline(always)]
pub fn is_revocable(capability: Capability) -> bool {
    capability.is_tagged() && capability.permits_any(Perms::MEMORY) && !capability.permits(Perms::VMEM)
}

/// A value for [`Strategy::settings`].
pub fn settings_of(settings: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(settings).unwrap_or_default()
}

/// A heap block with its padding: a whole number of granules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block {
    /// Its first byte.
    pub start: Addr,
    /// Its size in bytes.
    pub size: u64,
}

impl Block {
    /// The address after its last byte.
    pub fn end(self) -> Addr {
        self.start + self.size
    }

    /// Its addresses.
    pub fn range(self) -> Range<Addr> {
        self.start..self.end()
    }
}

/// What becomes of a freed block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disposal {
    /// It may be allocated again at once.
    Reuse,
    /// It waits for an epoch. Its pages may be given back to the OS meanwhile.
    Quarantine,
    /// It waits for an epoch, and keeps what the strategy wrote into it.
    QuarantineIntact,
}

/// Whether an allocation should start an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Demand {
    /// No.
    None,
    /// Yes, unless one is under way.
    Start,
    /// Yes, and if one is under way, the allocation waits for it first.
    StartOrWait,
}

/// Why a strategy cannot take another allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortage {
    /// An epoch would end it, so the allocation waits for one.
    UntilNextEpoch,
    /// Nothing would, so `malloc` fails.
    Lasting,
}

impl From<MemoryFault> for Shortage {
    fn from(_: MemoryFault) -> Self {
        Self::Lasting
    }
}

/// A strategy's setting is out of range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} must be {expected}")]
pub struct SettingError {
    name: &'static str,
    expected: String,
}

impl SettingError {
    /// An error that reads "`name` must be `expected`".
    pub fn new(name: &'static str, expected: impl Into<String>) -> Self {
        Self { name, expected: expected.into() }
    }

    /// Checks that the setting `name` lies in `range`.
    pub fn check(name: &'static str, value: u32, range: std::ops::RangeInclusive<u32>) -> Result<(), Self> {
        let expected = || format!("from {} to {}, not {value}", range.start(), range.end());
        if range.contains(&value) { Ok(()) } else { Err(Self::new(name, expected())) }
    }
}
