//! Compartments share the process's heap. Each may hold only so much of it, and may free only its own blocks.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Acquire;

use capsweep_alloc_shim::{BadFree, Request};
use capsweep_cap::{Capability, Perms};
use capsweep_io::Errno;
use rustc_hash::FxHashMap;

use super::Compartments;
use crate::Thread;

/// Compartments are known here by their object types.
#[derive(Clone, Default)]
pub(super) struct Quotas {
    bytes_left: FxHashMap<u32, u64>,
    /// By base. Only live blocks are listed, so there is nothing here to revoke.
    blocks: BTreeMap<u64, Holding>,
}

/// A block that a compartment has allocated.
#[derive(Clone, Copy)]
struct Holding {
    owner: u32,
    pointer: Capability,
    /// What it takes from the quota.
    footprint: u64,
}

impl Quotas {
    pub fn open(&mut self, owner: u32, bytes: u64) {
        self.bytes_left.insert(owner, bytes);
    }

    /// Forgets a compartment, and returns the blocks that it held.
    pub fn close(&mut self, owner: u32) -> Vec<Capability> {
        self.bytes_left.remove(&owner);
        self.blocks.extract_if(.., |_, holding| holding.owner == owner).map(|(_, holding)| holding.pointer).collect()
    }

    fn take(&mut self, owner: u32, bytes: u64) -> Option<()> {
        let left = self.bytes_left.get_mut(&owner)?;
        *left = left.checked_sub(bytes)?;
        Some(())
    }

    fn refund(&mut self, owner: u32, bytes: u64) {
        self.bytes_left.entry(owner).and_modify(|left| *left += bytes);
    }
}

impl Compartments {
    /// A block is being freed, by its owner or by the main program.
    #[inline]
    pub(crate) fn forget_block(&self, pointer: Capability) {
        if self.has_had_any.load(Acquire) {
            let mut quotas = self.quotas.lock();
            if let Some(holding) = quotas.blocks.remove(&pointer.base()) {
                quotas.refund(holding.owner, holding.footprint);
            }
        }
    }

    /// A block has grown into room that was paid for when it was allocated.
    pub(crate) fn note_growth(&self, pointer: Capability) {
        self.quotas.lock().blocks.entry(pointer.base()).and_modify(|holding| holding.pointer = pointer);
    }
}

impl Thread {
    /// Takes a block's footprint from the quota of the running compartment, if any, and gives the request to make.
    pub(crate) fn charge_quota(&self, request: Request) -> Result<Request, Errno> {
        let Some(owner) = self.trusted_stack.callee() else { return Ok(request) };
        let footprint = self.process.heap.footprint(request).ok_or(Errno::ENOMEM)?;
        self.process.compartments.quotas.lock().take(owner, footprint).ok_or(Errno::ENOMEM)?;
        // The last owner's data must not reach a compartment, even under a strategy that does not clear it.
        Ok(request.zeroed())
    }

    /// Gives the outcome of the allocation that was [charged](Self::charge_quota) to the running compartment, if any.
    pub(crate) fn settle_quota(&self, request: Request, block: Result<Capability, Errno>) -> Result<Capability, Errno> {
        let Some(owner) = self.trusted_stack.callee() else { return block };
        let footprint = self.process.heap.footprint(request).ok_or(Errno::ENOMEM)?;
        let mut quotas = self.process.compartments.quotas.lock();
        let pointer = block.inspect_err(|_| quotas.refund(owner, footprint))?;
        quotas.blocks.insert(pointer.base(), Holding { owner, pointer, footprint });
        Ok(pointer.and_perms(!Perms::STORE_LOCAL))
    }

    /// Refuses a good pointer to a block that the running compartment, if any, did not allocate.
    #[inline]
    pub(crate) fn check_owner(&mut self, pointer: Capability) -> Result<(), BadFree> {
        let Some(callee) = self.trusted_stack.callee() else { return Ok(()) };
        let (process, hart) = self.parts();
        process.heap.usable_size(pointer, hart.mmu_mut().port())?;
        let owner = process.compartments.quotas.lock().blocks.get(&pointer.base()).map(|holding| holding.owner);
        if owner == Some(callee) { Ok(()) } else { Err(BadFree::Foreign) }
    }
}
