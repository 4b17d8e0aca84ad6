//! The trait that a revocation design implements.

use std::sync::Arc;

use async_trait::async_trait;
use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{Guard, MemoryFault, Page, Port};

use crate::parts::{self, Collector, HeapPolicy, NoSweep, PolicyRule, Quarantine, Trigger};
use crate::{Block, Demand, Disposal, Epoch, Inlined, Pass, Profile, SettingError, SettingValues, Shortage, Sweeper};

/// A way of revoking dangling pointers.
///
/// A strategy names its three [`parts`]: a [heap policy](Self::heap), a [trigger](Self::trigger) and a
/// [collector](Self::collector). The methods after those each ask one of the parts, so a strategy overrides one only to
/// change a single step, or when its design is too small to be worth a part of its own.
///
/// A strategy must be [`Clone`]: each machine starts with a clone, and so do a snapshot and the child of a `fork`.
/// Mark an `impl` that has `async` methods with [`macro@async_trait`].
#[async_trait]
pub trait Strategy: Inlined + Send + Sync + 'static {
    /// Its name, and what it promises and needs. [`Profile::made_of`] takes the last two from the parts.
    fn profile(&self) -> Profile;

    /// What `malloc` and `free` do, and which capabilities are dead. The default paints and quarantines.
    fn heap(&self) -> &dyn HeapPolicy {
        &Quarantine
    }

    /// When an epoch starts. The default is the rule that the setting `policy` names.
    fn trigger(&self) -> &dyn Trigger {
        &PolicyRule
    }

    /// What an epoch does. The default does nothing.
    fn collector(&self) -> &dyn Collector {
        &NoSweep
    }

    /// Its settings, for the report. See [`settings_of`](crate::settings_of).
    fn settings(&self) -> SettingValues {
        SettingValues::Null
    }

    /// A version whose supply of labels, or the like, runs out within a few allocations. The fuzzer's scenarios are
    /// short, so it runs most of them on this.
    fn miniature(&self) -> Option<Box<dyn Strategy>> {
        None
    }

    /// Rejects settings that make no sense, before a machine starts.
    fn validate(&self) -> Result<(), SettingError> {
        parts::of(self).into_iter().try_for_each(|part| part.validate())
    }

    /// Its own counters, for the report.
    fn counters(&self) -> Vec<(&'static str, u64)> {
        parts::of(self).into_iter().flat_map(|part| part.counters()).collect()
    }

    /// See [`Collector::open`].
    async fn open(&self, pass: &mut Pass) {
        // The machine has done this already, unless another strategy runs this one's steps as its own.
        pass.prepare(self.heap());
        self.collector().open(pass).await;
    }

    /// See [`Collector::sweep`].
    async fn sweep(&self, pass: &mut Pass) {
        self.collector().sweep(pass).await;
    }

    /// See [`Collector::close`].
    async fn close(&self, pass: &mut Pass) {
        self.collector().close(pass).await;
    }

    /// See [`Collector::on_load_fault`].
    async fn on_load_fault(&self, sweeper: &mut Sweeper, page: Page) {
        self.collector().on_load_fault(sweeper, page).await;
    }

    /// See [`HeapPolicy::guard`].
    fn guard(&self) -> Option<Arc<dyn Guard>> {
        self.heap().guard()
    }

    /// See [`HeapPolicy::clear`].
    fn clear(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        self.heap().clear(block, memory)
    }

    /// See [`HeapPolicy::on_allocate`].
    fn on_allocate(&self, block: Block, memory: &mut Port) -> Result<u32, Shortage> {
        self.heap().on_allocate(block, memory)
    }

    /// See [`HeapPolicy::is_outdated`].
    fn is_outdated(&self, capability: Capability, memory: &mut Port) -> bool {
        self.heap().is_outdated(capability, memory)
    }

    /// See [`HeapPolicy::on_free`].
    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        self.heap().on_free(block, capability, memory)
    }

    /// See [`HeapPolicy::is_dead`].
    #[inline]
    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        self.heap().is_dead(capability, memory)
    }

    /// See [`HeapPolicy::may_release`].
    fn may_release(&self, freed: Epoch, now: Epoch) -> bool {
        self.heap().may_release(freed, now)
    }

    /// See [`HeapPolicy::on_release`].
    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        self.heap().on_release(block, memory)
    }

    /// See [`HeapPolicy::after_epoch`].
    fn after_epoch(&self, memory: &mut Port) {
        self.heap().after_epoch(memory);
    }

    /// Has the last word on whether an epoch is due, given what the [trigger](Self::trigger) says.
    fn demand(&self, by_trigger: Demand) -> Demand {
        by_trigger
    }
}

impl dyn Strategy {
    /// Refuses parts that cannot be safe together, and settings that make no sense.
    pub fn check(&self) -> Result<(), SettingError> {
        self.profile().conflict.map_or_else(|| self.validate(), Err)
    }
}

/// Whether a strategy gets to judge `capability`: it is tagged, reaches memory, and is not an allocator's (VMEM).
#[inline(always)]
pub fn is_revocable(capability: Capability) -> bool {
    capability.is_tagged() && capability.permits_any(Perms::MEMORY) && !capability.permits(Perms::VMEM)
}
