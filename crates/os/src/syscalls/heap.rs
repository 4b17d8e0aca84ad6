//! The `malloc` family, which the C library hands to the shim.

use capsweep_alloc_shim::{Allocation, BadFree, PoolError, Refusal, Request};
use capsweep_cap::{Capability, Perms};
use capsweep_emu::Hart;
use capsweep_emu::isa::Reg;
use capsweep_io::Errno;
use capsweep_mmu::{Addr, Event, FaultKind, GRANULE_SIZE, MemoryFault, PAGE_SIZE, Port};
use capsweep_revoke::{Block, SpanKind, is_revocable};

use super::{Call, Return, calls, complete};
use crate::{Process, Thread, fault};

const MALLOC: u64 = 0x10000;
const FREE: u64 = 0x10001;
/// An allocation gives up after this many epochs whose gains other threads took, or that did not free enough.
const MOST_DRAINS: u32 = 64;

pub(super) const CALLS: &[Call] = calls! {
    0x10000 malloc => malloc,
    0x10001 free => free,
    0x10002 calloc => calloc,
    0x10003 realloc => realloc,
    0x10004 aligned_alloc => aligned_alloc,
    0x10005 malloc_usable_size => usable_size,
    0x10006 malloc_revoke_quarantine_force_flush => force_flush,
    0x10007 capsweep_pool_hand_out => hand_out_from_pool,
    0x10008 capsweep_pool_take_back => take_back_into_pool,
};

/// Serves the `ecall` if it is a `malloc` or a `free` that need not wait, and says whether it did.
#[inline]
pub(crate) fn serve_at_once(thread: &mut Thread) -> bool {
    let result = match thread.hart().int(Reg::T0) {
        _ if !thread.process.is_pure_capability() => None,
        MALLOC if thread.trusted_stack.callee().is_none() => {
            thread.try_allocate(Request::new(thread.argument(0))).ok().flatten().map(Return::Pointer)
        }
        FREE if !thread.process.heap.policy().revoke_on_free => {
            thread.try_free(thread.pointer(0)).ok().map(|()| Return::ZERO)
        }
        _ => None,
    };
    result.map(|result| complete(thread, Ok(result))).is_some()
}

async fn malloc(thread: &mut Thread) -> Result<Return, Errno> {
    thread.allocate(Request::new(thread.argument(0))).await.map(Return::Pointer)
}

async fn aligned_alloc(thread: &mut Thread) -> Result<Return, Errno> {
    let alignment = Some(thread.argument(0)).filter(|alignment| alignment.is_power_of_two()).ok_or(Errno::EINVAL)?;
    thread.allocate(Request::new(thread.argument(1)).aligned(alignment)).await.map(Return::Pointer)
}

async fn calloc(thread: &mut Thread) -> Result<Return, Errno> {
    let size = thread.argument(0).checked_mul(thread.argument(1)).ok_or(Errno::ENOMEM)?;
    thread.allocate(Request::new(size).zeroed()).await.map(Return::Pointer)
}

async fn free(thread: &mut Thread) -> Result<Return, Errno> {
    if let Err(error) = thread.try_free(thread.pointer(0)) {
        return abort(thread, error).await;
    }
    revoke_if_asked(thread).await;
    Ok(Return::ZERO)
}

async fn realloc(thread: &mut Thread) -> Result<Return, Errno> {
    let size = thread.argument(1);
    if is_null(thread.pointer(0)) {
        return thread.allocate(Request::new(size)).await.map(Return::Pointer);
    }
    let old_size = match size_of_first_argument(thread) {
        Ok(old_size) => old_size,
        Err(error) => return abort(thread, error).await,
    };
    let policy = *thread.process.heap.policy();
    if !policy.realloc_always_moves && (old_size / 2..=old_size).contains(&size) {
        return Ok(Return::Pointer(thread.pointer(0)));
    }
    let may_grow = size > old_size && !policy.realloc_always_moves && !policy.revoke_on_free;
    if may_grow && let Some(grown) = grow_in_place(thread, size) {
        return Ok(Return::Pointer(grown));
    }
    let exact = Request::new(size);
    let roomy = if may_grow { exact.growing_from(old_size) } else { exact };
    let new = match thread.allocate(roomy).await {
        Err(_) if roomy != exact => thread.allocate(exact).await?,
        result => result?,
    };
    // The world may have stopped, so the old pointer is read again.
    let old = thread.pointer(0);
    let copied = copy(thread, old, new, size.min(old_size)).await;
    if let Err(error) = thread.try_free(if copied.is_ok() { old } else { new }) {
        return abort(thread, error).await;
    }
    let new = thread.process.hoard.keep(new);
    revoke_if_asked(thread).await;
    copied.map(|()| Return::Pointer(new.get()))
}

fn grow_in_place(thread: &mut Thread, size: u64) -> Option<Capability> {
    // A block that moves comes back with these permissions, and one that stays must not do worse.
    let expected = Perms::GLOBAL | Perms::LOAD | Perms::STORE | Perms::LOAD_CAP | Perms::STORE_CAP;
    let old = Some(thread.pointer(0)).filter(|old| old.permits(expected))?;
    let (process, hart) = thread.parts();
    let grown = process.heap.grow_in_place(old, size, hart.mmu_mut().port())?;
    process.compartments.note_growth(grown);
    with_site(process, hart, |site| process.history.lock().record_allocation(grown, hart.format(), site));
    Some(grown)
}

/// Copies `len` bytes, and the tags of whole granules, through the load barrier.
async fn copy(thread: &mut Thread, from: Capability, to: Capability, len: u64) -> Result<(), Errno> {
    let source = thread.check(from, len, Perms::LOAD)?;
    let target = Addr(to.address());
    let keeps_tags = from.permits(Perms::LOAD_CAP);
    let whole = len - len % GRANULE_SIZE;
    let revoker = thread.process.revoker.clone();
    // What the program has never written stays so in the new block.
    let unless_unwritten = |copied: Result<(), MemoryFault>, memory: &mut Port| match copied {
        Err(fault)
            if fault.kind == FaultKind::Refused && revoker.strategy().heap().is_unwritten(fault.addr, memory) =>
        {
            Ok(())
        }
        other => other,
    };
    let mut done = 0;
    while done < whole {
        let end = whole.min(done + PAGE_SIZE);
        let instructions = 4 * (end - done).div_ceil(GRANULE_SIZE) as u32;
        let copy_page = thread.access_capabilities(|mmu| {
            while done < end {
                let granule = mmu.load_cap::<true>(source + done, || from);
                let copied = granule
                    .and_then(|granule| mmu.store_cap::<true>(target + done, granule.tagged_if(keeps_tags), || to));
                unless_unwritten(copied, mmu.port())?;
                done += GRANULE_SIZE;
            }
            mmu.port().log(Event::Work { instructions });
            Ok(())
        });
        copy_page.await?;
    }
    // What follows these bytes in their granule must not end up in the new block's padding.
    let rest = &mut [0; GRANULE_SIZE as usize][..(len - whole) as usize];
    let copy_rest = thread.access_capabilities(|mmu| {
        let copied = mmu.read(source + whole, rest, from).and_then(|()| mmu.write(target + whole, rest, to));
        unless_unwritten(copied, mmu.port())
    });
    copy_rest.await
}

async fn usable_size(thread: &mut Thread) -> Result<Return, Errno> {
    Ok(Return::Int(size_of_first_argument(thread).unwrap_or(0)))
}

fn size_of_first_argument(thread: &mut Thread) -> Result<u64, BadFree> {
    let pointer = thread.pointer(0);
    thread.check_owner(pointer)?;
    let (process, hart) = thread.parts();
    process.heap.usable_size(pointer, hart.mmu_mut().port())
}

async fn force_flush(thread: &mut Thread) -> Result<Return, Errno> {
    let process = thread.process.clone();
    thread.wait("a revocation", process.revoke_now()).await;
    Ok(Return::ZERO)
}

async fn hand_out_from_pool(thread: &mut Thread) -> Result<Return, Errno> {
    refuse_compartments(thread)?;
    for _ in 0..MOST_DRAINS {
        let arena = thread.pointer(0);
        let size = thread.argument(1);
        let (process, hart) = thread.parts();
        match process.heap.pools().hand_out(arena, size, hart.mmu_mut().port()) {
            Ok(block) => {
                with_site(process, hart, |site| process.history.lock().record_allocation(block, hart.format(), site));
                return Ok(Return::Pointer(block));
            }
            Err(PoolError::NeedsEpoch(epoch)) => {
                let process = process.clone();
                process.revoker.request(epoch, process.clone());
                thread.wait("the revoker", process.revoker.catch_up()).await;
            }
            Err(error) => return Err(refuse_pool(process, "hand out", error)),
        }
    }
    Err(Errno::ENOMEM)
}

async fn take_back_into_pool(thread: &mut Thread) -> Result<Return, Errno> {
    refuse_compartments(thread)?;
    let pointer = thread.pointer(0);
    let (process, hart) = thread.parts();
    let taken = process.heap.pools().take_back(pointer, hart.mmu_mut().port());
    let block = taken.map_err(|error| refuse_pool(process, "take back", error))?;
    let epochs_begun = process.revoker.epoch().pass();
    with_site(process, hart, |site| process.history.lock().record_free(pointer, hart.format(), site, epochs_begun));
    reload_through_filter(process, hart, block);
    revoke_if_asked(thread).await;
    Ok(Return::ZERO)
}

/// A callee could otherwise condemn a part of what it was lent, for long after its call.
fn refuse_compartments(thread: &Thread) -> Result<(), Errno> {
    thread.trusted_stack.callee().map_or(Ok(()), |_| Err(Errno::EPERM))
}

fn refuse_pool(process: &Process, action: &str, error: PoolError) -> Errno {
    process.system.warn(format!("a pool could not {action} a block: {error}"));
    match error {
        PoolError::Nested => Errno::ENOTSUP,
        PoolError::OutOfMemory | PoolError::NeedsEpoch(_) => Errno::ENOMEM,
        PoolError::BadPlace | PoolError::Overlap | PoolError::NotHandedOut => Errno::EINVAL,
    }
}

async fn revoke_if_asked(thread: &mut Thread) {
    if thread.process.heap.policy().revoke_on_free && !is_null(thread.pointer(0)) {
        let process = thread.process.clone();
        thread.wait("a revocation", process.revoke_now()).await;
    }
}

async fn abort(thread: &mut Thread, error: BadFree) -> Result<Return, Errno> {
    if !thread.unwind_compartment(error) {
        fault::bad_free(thread, thread.pointer(0), error).await;
    }
    Ok(Return::Untouched)
}

fn is_null(pointer: Capability) -> bool {
    pointer.address() == 0 && !pointer.is_tagged()
}

impl Thread {
    /// Allocates from the process's heap, waiting for the revoker where the policy or a shortage calls for it.
    pub async fn allocate(&mut self, request: Request) -> Result<Capability, Errno> {
        let request = self.charge_quota(request)?;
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
                    self.process.revoker.request(epoch, self.process.clone());
                }
                Err(_) => break Err(Errno::ENOMEM),
            }
            stalled_since.get_or_insert(self.engine().now());
            let process = self.process.clone();
            self.wait("the revoker", process.revoker.catch_up()).await;
            if process.end().is_some() {
                break Err(Errno::ENOMEM);
            }
        };
        if let Some(start) = stalled_since {
            self.process.revoker.statistics().lock().record_span(SpanKind::Stall, start, self.engine().now());
        }
        self.settle_quota(request, result)
    }

    /// `None` if the block has been held back for a monitor.
    #[inline]
    fn try_allocate(&mut self, request: Request) -> Result<Option<Capability>, Refusal> {
        let (process, hart) = self.parts();
        let allocation = process.heap.allocate(request, hart.mmu_mut().port())?;
        if process.monitors.iter().any(|monitor| monitor.wants_inspection(&allocation)) {
            self.held_back = Some(allocation);
            return Ok(None);
        }
        Ok(Some(self.hand_out(allocation)))
    }

    async fn hand_out_inspected(&mut self, allocation: Allocation) -> Capability {
        let process = self.process.clone();
        for monitor in &process.monitors {
            self.wait("a monitor", monitor.inspect(&process, &allocation)).await;
        }
        self.hand_out(allocation)
    }

    #[inline]
    fn hand_out(&mut self, allocation: Allocation) -> Capability {
        let (process, hart) = self.parts();
        process.monitors.iter().for_each(|monitor| monitor.allocated(process, hart.mmu().id(), &allocation));
        if let Some(epoch) = allocation.wanted_epoch {
            hart.mmu_mut().port().flush();
            process.revoker.request(epoch, process.clone());
        }
        with_site(process, hart, |site| {
            process.history.lock().record_allocation(allocation.capability, hart.format(), site);
        });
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

    /// The same, whichever compartment the block belongs to.
    #[inline]
    pub(crate) fn free_for_anyone(&mut self, pointer: Capability) -> Result<(), BadFree> {
        let (process, hart) = self.parts();
        let by = hart.mmu().id();
        let announce = |block| {
            process.compartments.forget_block(pointer);
            process.monitors.iter().for_each(|monitor| monitor.freeing(process, by, pointer, block));
        };
        let freed = process.heap.free(pointer, hart.mmu_mut().port(), announce)?;
        if let Some(fault) = freed.failure {
            let cause = fault.kind;
            process.system.warn(format!("the strategy's `on_free` failed, so a block is never used again: {cause}"));
        }
        with_site(process, hart, |site| {
            process.history.lock().record_free(pointer, hart.format(), site, freed.epoch.pass());
        });
        reload_through_filter(process, hart, freed.block);
        process.monitors.iter().for_each(|monitor| monitor.freed(process, by, pointer, &freed));
        Ok(())
    }
}

/// On CHERIoT the allocator is another compartment, so its caller gets its registers back through the load filter.
#[inline]
fn reload_through_filter(process: &Process, hart: &mut Hart, freed: Block) {
    let Some(filter) = process.revoker.load_filter() else { return };
    let mut into_block = Vec::new();
    hart.visit_capabilities(|held| {
        if is_revocable(*held) && freed.range().contains(&Addr(held.base())) {
            into_block.push(*held);
        }
    });
    into_block.retain(|&held| !filter.keeps_tag(held, hart.mmu_mut().port()));
    hart.visit_capabilities(|held| *held = held.tagged_if(!into_block.contains(held)));
}

/// Gives `record` the call site of the heap function that the hart is in, as deep as the history is to be.
#[inline]
fn with_site(process: &Process, hart: &Hart, record: impl FnOnce(&[u64])) {
    match process.system.options.history_depth {
        0 => {}
        // The stub is a leaf, so this is the address of its caller's call.
        1 => record(&[hart.int(Reg::RA).wrapping_sub(1)]),
        depth => {
            let frames = fault::walk(process.program(), hart, hart.pc().wrapping_sub(1));
            record(&frames.skip(1).take(depth).collect::<Vec<_>>());
        }
    }
}
