//! Compartments share the process's heap. Each may hold only so much of it, and may free only its own blocks.

use std::collections::BTreeMap;

use capsweep_alloc_shim::{BadFree, Request};
use capsweep_cap::{Capability, Perms};
use capsweep_io::Errno;
use capsweep_os::{FaultReport, Process, Thread, Warden};
use rustc_hash::FxHashMap;

use crate::Compartments;
use crate::switcher::TrustedStack;

/// Compartments are known here by their object types.
#[derive(Clone, Default)]
pub(crate) struct Quotas {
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

/// The warden of every process that has made a compartment.
pub(crate) struct Keeper;

fn with_quotas<T>(process: &Process, work: impl FnOnce(&mut Quotas) -> T) -> T {
    work(&mut process.attachment::<Compartments>().quotas.lock())
}

impl Warden for Keeper {
    /// Takes the block's footprint from the running compartment's quota.
    fn charge(&self, thread: &mut Thread, request: Request) -> Result<Request, Errno> {
        let Some(owner) = thread.attachment::<TrustedStack>().callee() else { return Ok(request) };
        let footprint = thread.process().heap().footprint(request).ok_or(Errno::ENOMEM)?;
        with_quotas(thread.process(), |quotas| quotas.take(owner, footprint)).ok_or(Errno::ENOMEM)?;
        // The last owner's data must not reach a compartment, even under a strategy that does not clear it.
        Ok(request.zeroed())
    }

    fn settle(
        &self,
        thread: &mut Thread,
        request: Request,
        block: Result<Capability, Errno>,
    ) -> Result<Capability, Errno> {
        let Some(owner) = thread.attachment::<TrustedStack>().callee() else { return block };
        let footprint = thread.process().heap().footprint(request).ok_or(Errno::ENOMEM)?;
        with_quotas(thread.process(), |quotas| {
            let pointer = block.inspect_err(|_| quotas.refund(owner, footprint))?;
            quotas.blocks.insert(pointer.base(), Holding { owner, pointer, footprint });
            Ok(pointer.and_perms(!Perms::STORE_LOCAL))
        })
    }

    fn check_owner(&self, thread: &mut Thread, pointer: Capability) -> Result<(), BadFree> {
        let (process, hart, trusted) = thread.parts_with::<TrustedStack>();
        process.heap().usable_size(pointer, hart.mmu_mut().port())?;
        let owner = with_quotas(process, |quotas| quotas.blocks.get(&pointer.base()).map(|holding| holding.owner));
        if owner == trusted.callee() { Ok(()) } else { Err(BadFree::Foreign) }
    }

    fn unwind(&self, thread: &mut Thread, explain: &dyn Fn(&mut Thread) -> FaultReport) {
        crate::switcher::unwind(thread, explain);
    }

    fn freeing(&self, process: &Process, pointer: Capability) {
        with_quotas(process, |quotas| {
            if let Some(holding) = quotas.blocks.remove(&pointer.base()) {
                quotas.refund(holding.owner, holding.footprint);
            }
        });
    }

    /// The room was paid for when the block was allocated.
    fn grown(&self, process: &Process, pointer: Capability) {
        with_quotas(process, |quotas| {
            _ = quotas.blocks.entry(pointer.base()).and_modify(|holding| holding.pointer = pointer)
        });
    }
}
