//! The `malloc` family, which the C library hands to the shim.

use capsweep_alloc_shim::{BadFree, PoolError, Request};
use capsweep_cap::{Capability, Perms};
use capsweep_emu::isa::Reg;
use capsweep_host_calls::{CALLOC, FREE, MALLOC, REALLOC};
use capsweep_io::Errno;
use capsweep_mmu::{Addr, FaultKind, GRANULE_SIZE, MemoryFault, PAGE_SIZE, Port, Routine};
use capsweep_os::{
    BlockSource, MOST_DRAINS, Place, Pointer, Process, Return, Thread, bad_free, is_null, reload_through_filter,
};

/// Serves the `ecall` if it is an allocation or a `free` that need not wait, and says whether it did.
#[inline]
pub(crate) fn serve_at_once(thread: &mut Thread) -> bool {
    let [first, second] = [Reg::A0, Reg::A1].map(|register| thread.hart().int(register));
    // Under `sim` these two end the thread's turn, as stored schedules expect.
    let keeps_turn = || thread.engine().is_parallel();
    let result = match thread.hart().int(Reg::T0) {
        MALLOC => allocate_at_once(thread, Request::new(first)),
        CALLOC if keeps_turn() => {
            first.checked_mul(second).and_then(|size| allocate_at_once(thread, Request::new(size).zeroed()))
        }
        REALLOC if keeps_turn() && is_null(thread.hart().reg(Reg::A0)) => {
            allocate_at_once(thread, Request::new(second))
        }
        FREE if !thread.process().heap().policy().revoke_on_free => {
            thread.try_free(thread.hart().reg(Reg::A0)).ok().map(|()| Return::Int(0))
        }
        _ => None,
    };
    result.map(|result| thread.complete(Ok(result))).is_some()
}

#[inline]
fn allocate_at_once(thread: &mut Thread, request: Request) -> Option<Return> {
    if thread.is_confined() { None } else { thread.try_allocate(request).ok().flatten().map(Return::Pointer) }
}

pub(crate) async fn malloc(thread: &mut Thread, size: u64) -> Result<Return, Errno> {
    thread.allocate(Request::new(size)).await.map(Return::Pointer)
}

pub(crate) async fn aligned_alloc(thread: &mut Thread, alignment: u64, size: u64) -> Result<Return, Errno> {
    let alignment = Some(alignment).filter(|alignment| alignment.is_power_of_two()).ok_or(Errno::EINVAL)?;
    thread.allocate(Request::new(size).aligned(alignment)).await.map(Return::Pointer)
}

pub(crate) async fn calloc(thread: &mut Thread, count: u64, size: u64) -> Result<Return, Errno> {
    let size = count.checked_mul(size).ok_or(Errno::ENOMEM)?;
    thread.allocate(Request::new(size).zeroed()).await.map(Return::Pointer)
}

pub(crate) async fn free(thread: &mut Thread, block: Pointer) -> Result<Return, Errno> {
    if let Err(error) = thread.try_free(block.get(thread)) {
        return abort(thread, block, error).await;
    }
    revoke_if_asked(thread, block).await;
    Ok(Return::Int(0))
}

pub(crate) async fn realloc(thread: &mut Thread, block: Pointer, size: u64) -> Result<Return, Errno> {
    if is_null(block.get(thread)) {
        return thread.allocate(Request::new(size)).await.map(Return::Pointer);
    }
    let old_size = match size_of_block(thread, block) {
        Ok(old_size) => old_size,
        Err(error) => return abort(thread, block, error).await,
    };
    let policy = *thread.process().heap().policy();
    if !policy.realloc_always_moves && (old_size / 2..=old_size).contains(&size) {
        return Ok(Return::Pointer(block.get(thread)));
    }
    let may_grow = size > old_size && policy.grows_blocks_in_place();
    if may_grow && let Some(grown) = grow_in_place(thread, block, size) {
        return Ok(Return::Pointer(grown));
    }
    let exact = Request::new(size);
    let roomy = if may_grow { exact.growing_from(old_size) } else { exact };
    let new = match thread.allocate(roomy).await {
        Err(_) if roomy != exact => thread.allocate(exact).await?,
        result => result?,
    };
    // The world may have stopped, so the old pointer is read again.
    let old = block.get(thread);
    let copied = copy(thread, old, new, size.min(old_size)).await;
    if let Err(error) = thread.try_free(if copied.is_ok() { old } else { new }) {
        return abort(thread, block, error).await;
    }
    let new = thread.process().hoard().keep(new);
    revoke_if_asked(thread, block).await;
    copied.map(|()| Return::Pointer(new.get()))
}

fn grow_in_place(thread: &mut Thread, block: Pointer, size: u64) -> Option<Capability> {
    // A block that moves comes back with these permissions, and one that stays must not do worse.
    let expected = Perms::GLOBAL | Perms::LOAD | Perms::STORE | Perms::LOAD_CAP | Perms::STORE_CAP;
    let old = block.get(thread);
    let transitive = Capability::root(old.target()).perms() & Perms::TRANSITIVE;
    let old = Some(old).filter(|old| old.permits(expected | transitive))?;
    let (process, hart) = thread.parts();
    let grown = process.heap().grow_in_place(old, size, hart.mmu_mut().port())?;
    if let Some(warden) = process.warden() {
        warden.grown(process, grown);
    }
    process.diagnosis().allocated(process, hart, grown, BlockSource::Heap { size });
    Some(grown)
}

/// Copies `len` bytes, and the tags of whole granules, through the load barrier.
async fn copy(thread: &mut Thread, from: Capability, to: Capability, len: u64) -> Result<(), Errno> {
    let source = thread.check(from, len, Perms::LOAD)?;
    let target = Addr(to.address());
    let whole = len - len % GRANULE_SIZE;
    thread.hart().shadow().inspect(|shadow| shadow.copy_notes(source.0..source.0 + len, target.0));
    let revoker = thread.process().revoker().clone();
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
        let granules = (end - done).div_ceil(GRANULE_SIZE) as u32;
        let copy_page = thread.access_capabilities(|mmu| {
            mmu.space().note_written(target + done, end - done);
            while done < end {
                let granule = mmu.load_cap::<true>(source + done, || from);
                let copied = granule
                    .and_then(|granule| mmu.store_cap::<true>(target + done, granule.loaded_through(from), || to));
                unless_unwritten(copied, mmu.port())?;
                done += GRANULE_SIZE;
            }
            mmu.port().log_routine(Routine::ReallocCopy, granules);
            Ok(())
        });
        copy_page.await?;
    }
    // What follows these bytes in their granule must not end up in the new block's padding.
    let rest = &mut [0; GRANULE_SIZE as usize][..(len - whole) as usize];
    let copy_rest = thread.access_capabilities(|mmu| {
        mmu.space().note_written(target + whole, len - whole);
        let copied = mmu.read(source + whole, rest, from).and_then(|()| mmu.write(target + whole, rest, to));
        unless_unwritten(copied, mmu.port())
    });
    copy_rest.await
}

pub(crate) async fn usable_size(thread: &mut Thread, block: Pointer) -> Result<Return, Errno> {
    Ok(Return::Int(size_of_block(thread, block).unwrap_or(0)))
}

fn size_of_block(thread: &mut Thread, block: Pointer) -> Result<u64, BadFree> {
    let pointer = block.get(thread);
    thread.check_owner(pointer)?;
    let (process, hart) = thread.parts();
    let length = process.heap().usable_size(pointer, hart.mmu_mut().port())?;
    Ok(process.bug_checks().and_then(|checks| checks.requested_size(pointer)).unwrap_or(length))
}

pub(crate) async fn force_flush(thread: &mut Thread) -> Result<Return, Errno> {
    let process = thread.process().clone();
    thread.wait("a revocation", process.revoke_now()).await;
    Ok(Return::Int(0))
}

pub(crate) async fn hand_out_from_pool(thread: &mut Thread, block: Pointer, size: u64) -> Result<Return, Errno> {
    refuse_compartments(thread)?;
    for _ in 0..MOST_DRAINS {
        let arena = block.get(thread);
        let (process, hart) = thread.parts();
        let is_global = process.link_map().module_at(arena.address()).is_some();
        match process.heap().pools().hand_out(arena, size, is_global, hart.mmu_mut().port()) {
            Ok(block) => {
                process.diagnosis().allocated(process, hart, block, BlockSource::Pool { size });
                return Ok(Return::Pointer(block));
            }
            Err(PoolError::NeedsEpoch(epoch)) => {
                let process = process.clone();
                process.revoker().request(epoch, process.clone());
                thread.wait("the revoker", process.revoker().catch_up()).await;
            }
            Err(error) => return Err(refuse_pool(process, "hand out", error)),
        }
    }
    Err(Errno::ENOMEM)
}

pub(crate) async fn take_back_into_pool(thread: &mut Thread, block: Pointer) -> Result<Return, Errno> {
    refuse_compartments(thread)?;
    let pointer = block.get(thread);
    let (process, hart) = thread.parts();
    let taken = process.heap().pools().take_back(pointer, hart.mmu_mut().port());
    if taken == Err(PoolError::NotHandedOut) && process.bug_checks().is_some() {
        let object = process.diagnosis().heap_object(process, pointer, false);
        let error = match object.is_some_and(|object| object.freed.is_some()) {
            true => BadFree::Double,
            false if pointer.is_tagged() => BadFree::NotFromPool,
            false => BadFree::Untagged,
        };
        return abort(thread, block, error).await;
    }
    let freed = taken.map_err(|error| refuse_pool(process, "take back", error))?;
    let epochs_begun = process.revoker().epoch().pass();
    process.diagnosis().freed(process, hart, pointer, epochs_begun);
    reload_through_filter(process, hart, freed);
    revoke_if_asked(thread, block).await;
    Ok(Return::Int(0))
}

/// A callee could otherwise condemn a part of what it was lent, for long after its call.
fn refuse_compartments(thread: &Thread) -> Result<(), Errno> {
    if thread.is_confined() { Err(Errno::EPERM) } else { Ok(()) }
}

fn refuse_pool(process: &Process, action: &str, error: PoolError) -> Errno {
    process.system().warn(format!("a pool could not {action} a block: {error}"));
    match error {
        PoolError::Nested => Errno::ENOTSUP,
        PoolError::OutOfMemory | PoolError::NeedsEpoch(_) => Errno::ENOMEM,
        PoolError::BadPlace | PoolError::Overlap | PoolError::NotHandedOut => Errno::EINVAL,
    }
}

async fn revoke_if_asked(thread: &mut Thread, block: Pointer) {
    if thread.process().heap().policy().revoke_on_free && !is_null(block.get(thread)) {
        let process = thread.process().clone();
        thread.wait("a revocation", process.revoke_now()).await;
    }
}

async fn abort(thread: &mut Thread, block: Pointer, error: BadFree) -> Result<Return, Errno> {
    bad_free(thread, block.get(thread), error).await;
    Ok(Return::Untouched)
}
