//! Allocating and freeing for a thread.

use capsweep_alloc_shim::{Allocation, BadFree, Refusal, Request};
use capsweep_cap::Capability;
use capsweep_emu::Hart;
use capsweep_io::Errno;
use capsweep_revoke::{Block, SpanKind, is_revocable};

use crate::runtime::process::Process;
use crate::runtime::seams::BlockSource;
use crate::runtime::thread::Thread;

/// An allocation gives up after this many epochs whose gains other threads took, or that did not free enough.
pub const MOST_DRAINS: u32 = 64;

#[inline]
pub fn is_null(pointer: Capability) -> bool {
    pointer.address() == 0 && !pointer.is_tagged()
}

impl Thread {
    /// Allocates from the process's heap, waiting for the revoker where the policy or a shortage calls for it.
    pub async fn allocate(&mut self, request: Request) -> Result<Capability, Errno> {
        let warden = self.warden();
        let request = warden.map_or(Ok(request), |warden| warden.charge(self, request))?;
        let mut stalled_since = None;
        let mut drains = 0;
        let result = loop {
            if let Some(allocation) = self.held_back.take() {
                break Ok(self.hand_out_inspected(allocation).await);
            }
            match self.try_allocate(request) {
                Ok(Some(capability)) => break Ok(capability),
                Ok(None) => continue,
                Err(Refusal::RevokerIsBehind) => {}
                Err(Refusal::NeedsEpoch(epoch)) if drains < MOST_DRAINS => {
                    drains += 1;
                    self.process.revoker().request(epoch, self.process.clone());
                }
                Err(_) => break Err(Errno::ENOMEM),
            }
            stalled_since.get_or_insert(self.engine().now());
            let process = self.process.clone();
            self.wait("the revoker", process.revoker().catch_up()).await;
            if process.end().is_some() {
                break Err(Errno::ENOMEM);
            }
        };
        if let Some(start) = stalled_since {
            self.process.revoker().statistics().lock().record_span(SpanKind::Stall, start, self.engine().now());
        }
        warden.map_or(result, |warden| warden.settle(self, request, result))
    }

    /// `None` if the block has been held back for a monitor.
    #[inline]
    pub fn try_allocate(&mut self, request: Request) -> Result<Option<Capability>, Refusal> {
        let (process, hart) = self.parts();
        let allocation = process.heap().allocate(request, hart.mmu_mut().port())?;
        if process.image.monitors.iter().any(|monitor| monitor.wants_inspection(&allocation)) {
            self.held_back = Some(allocation);
            return Ok(None);
        }
        Ok(Some(self.hand_out(allocation)))
    }

    async fn hand_out_inspected(&mut self, allocation: Allocation) -> Capability {
        let process = self.process.clone();
        for monitor in &process.image.monitors {
            self.wait("a monitor", monitor.inspect(&process, &allocation)).await;
        }
        self.hand_out(allocation)
    }

    #[inline]
    fn hand_out(&mut self, allocation: Allocation) -> Capability {
        let (process, hart) = self.parts();
        process.image.monitors.iter().for_each(|monitor| monitor.allocated(process, hart.mmu().id(), &allocation));
        if let Some(epoch) = allocation.wanted_epoch {
            hart.mmu_mut().port().flush();
            process.revoker().request(epoch, process.clone());
        }
        process.diagnosis().allocated(
            process,
            hart,
            allocation.capability,
            BlockSource::Heap { size: allocation.size },
        );
        allocation.capability
    }

    /// Frees `pointer`, unless it is null. It never waits, so it ignores `revoke_on_free`.
    #[inline]
    pub fn try_free(&mut self, pointer: Capability) -> Result<(), BadFree> {
        if is_null(pointer) {
            return Ok(());
        }
        self.check_owner(pointer)?;
        self.free_for_anyone(pointer)
    }

    /// Refuses a block that a confined thread may not free.
    #[inline]
    pub fn check_owner(&mut self, pointer: Capability) -> Result<(), BadFree> {
        self.warden().map_or(Ok(()), |warden| warden.check_owner(self, pointer))
    }

    /// Frees `pointer`, whichever compartment the block belongs to.
    #[inline]
    pub fn free_for_anyone(&mut self, pointer: Capability) -> Result<(), BadFree> {
        let (process, hart) = self.parts();
        let by = hart.mmu().id();
        let announce = |block| {
            if let Some(warden) = process.warden() {
                warden.freeing(process, pointer);
            }
            process.image.monitors.iter().for_each(|monitor| monitor.freeing(process, by, pointer, block));
        };
        let freed = process.heap().free(pointer, hart.mmu_mut().port(), announce)?;
        if let Some(fault) = freed.failure {
            let cause = fault.kind;
            process.system.warn(format!("the strategy's `on_free` failed, so a block is never used again: {cause}"));
        }
        process.diagnosis().freed(process, hart, pointer, freed.epoch.pass());
        reload_through_filter(process, hart, freed.block);
        process.image.monitors.iter().for_each(|monitor| monitor.freed(process, by, pointer, &freed));
        Ok(())
    }
}

/// On CHERIoT the allocator is another compartment, so its caller gets its registers back through the load filter.
#[inline]
pub fn reload_through_filter(process: &Process, hart: &mut Hart, freed: Block) {
    let Some(filter) = process.revoker().load_filter() else { return };
    let bases = freed.start.0..freed.end().0;
    hart.filter_registers(bases, |held, memory| !is_revocable(held) || filter.keeps_tag(held, memory));
}
