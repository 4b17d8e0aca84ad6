//! `cheri_revoke` and `cheri_revoke_get_shadow`, through which an allocator of the guest's own drives the revoker.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use bitflags::bitflags;
use capsweep_cap::{Capability, Perms};
use capsweep_engine::Role;
use capsweep_io::Errno;
use capsweep_link::capability;
use capsweep_mmu::{Addr, GRANULE_SIZE};
use capsweep_os::{Attachment, Place, Pointer, Process, SnapshotError, Thread};
use capsweep_revoke::{Epoch, Tally, layout};
use parking_lot::Mutex;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const INFO_SIZE: u64 = 32;

bitflags! {
    #[derive(Clone, Copy)]
    struct Flags: u32 {
        const LAST_PASS = 0x1;
        const IGNORE_START = 0x4;
        const ASYNCHRONOUS = 0x20;
        const TAKE_STATISTICS = 0x1000;
    }
}

/// What `cheri_revoke` remembers between calls.
#[derive(Default)]
struct GuestRevocation {
    /// The last epoch for which a background sweep was started.
    swept_in_background: AtomicU64,
    /// The counts when the guest last took them.
    taken: Mutex<Tally>,
}

impl Attachment for GuestRevocation {
    fn pass_to_twin(&self, twin: &Arc<Process>) -> Result<(), SnapshotError> {
        let swept_in_background = self.swept_in_background.load(SeqCst).into();
        twin.attach(Self { swept_in_background, taken: Mutex::new(*self.taken.lock()) });
        Ok(())
    }
}

/// `struct cheri_revoke_stats`, of which the revoker keeps four counts.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct RevokeStats {
    cycles: [u32; 12],
    pages_scanned: u32,
    other_pages: [u32; 2],
    fault_visits: u32,
    skipped_pages: [u32; 3],
    capabilities_found: u32,
    capabilities_found_revoked: u32,
    capabilities_cleared: u32,
    spare: [u32; 2],
}
const _: () = assert!(size_of::<RevokeStats>() == 96);

pub(crate) async fn revoke(thread: &mut Thread, flags: u32, start: u64, to: Option<Pointer>) -> Result<(), Errno> {
    let process = thread.process().clone();
    let flags = Flags::from_bits_truncate(flags);
    if !process.revoker().profile().runs_epochs {
        return Err(Errno::ENOSYS);
    }
    if flags.contains(Flags::LAST_PASS | Flags::ASYNCHRONOUS) {
        return Err(Errno::EINVAL);
    }
    let now = process.revoker().epoch();
    if flags.contains(Flags::IGNORE_START) || !clears(now, start) {
        thread.wait("a revocation", advance(&process, now, flags)).await;
    }
    let statistics = take_statistics(&process, flags.contains(Flags::TAKE_STATISTICS));
    if let Some(to) = to {
        let now = process.revoker().epoch().0;
        let epochs = [now, now & !1];
        thread.write(to, &epochs)?;
        thread.write(to.at(thread, size_of_val(&epochs)), &statistics)?;
    }
    Ok(())
}

/// The guest's epochs have 61 bits, and wrap.
fn clears(now: Epoch, then: u64) -> bool {
    (now.0.wrapping_sub(then.wrapping_add(2 + (then & 1))) << 3).cast_signed() >= 0
}

async fn advance(process: &Arc<Process>, now: Epoch, flags: Flags) {
    let revoker = process.revoker();
    let closed = Epoch((now.0 | 1) + 1);
    let is_asynchronous = flags.contains(Flags::ASYNCHRONOUS);
    if flags.contains(Flags::LAST_PASS) || is_asynchronous && revoker.is_swept() {
        return revoker.run_until(closed, process.clone()).await;
    }
    if !now.is_open() {
        revoker.open(process.clone()).await;
    }
    // As in CheriBSD, the background task only sweeps. A later call closes the epoch.
    let open = revoker.epoch();
    if is_asynchronous
        && open.is_open()
        && process.attachment::<GuestRevocation>().swept_in_background.fetch_max(open.0, SeqCst) < open.0
    {
        let owner = process.clone();
        process.engine().spawn("revoker", Role::Revoker, async move { owner.revoker().sweep(owner.clone()).await });
    }
}

fn take_statistics(process: &Process, resets: bool) -> RevokeStats {
    let state = process.attachment::<GuestRevocation>();
    let mut taken = state.taken.lock();
    let now = process.revoker().statistics().lock().tally;
    let statistics = RevokeStats {
        pages_scanned: (now.pages_swept - taken.pages_swept) as u32,
        fault_visits: (now.load_faults - taken.load_faults) as u32,
        capabilities_found: (now.capabilities_tested - taken.capabilities_tested) as u32,
        capabilities_cleared: (now.capabilities_revoked - taken.capabilities_revoked) as u32,
        ..RevokeStats::default()
    };
    if resets {
        *taken = now;
    }
    statistics
}

pub(crate) async fn get_shadow(thread: &mut Thread, flags: u64, arena: Capability, to: Pointer) -> Result<(), Errno> {
    const MEMORY: u64 = 0;
    const OBJECT_TYPES: u64 = 1;
    const INFO: u64 = 3;
    const ALL_MEMORY: u64 = 7;
    const SPACE_BITS: u64 = 7;
    if !thread.process().revoker().profile().runs_epochs {
        return Err(Errno::ENOSYS);
    }
    let data = Perms::LOAD | Perms::STORE;
    let (shadow, perms) = match flags & SPACE_BITS {
        MEMORY => (bits_for(arena, Perms::VMEM, GRANULE_SIZE, &layout::BITMAP)?, arena.perms() & data),
        OBJECT_TYPES => (bits_for(arena, Perms::VMEM | Perms::SEAL | Perms::UNSEAL, 1, &layout::TYPE_BITMAP)?, data),
        INFO => {
            let (process, hart) = thread.parts();
            process.revoker().publish(hart.mmu_mut().port()).map_err(|_| Errno::ENOMEM)?;
            (layout::INFO.0..layout::INFO.0 + INFO_SIZE, Perms::LOAD | Perms::LOAD_CAP)
        }
        ALL_MEMORY => (layout::BITMAP.start.0..layout::BITMAP.end.0, data),
        _ => return Err(Errno::EINVAL),
    };
    let result = capability(thread.process().space().target(), &shadow, perms | Perms::GLOBAL);
    // Rounded bounds would reach the bits of the arena's neighbours.
    if result.base() != shadow.start || result.top() != shadow.end.into() {
        return Err(Errno::EINVAL);
    }
    thread.write_pointer(to, result)
}

/// The bytes of `bitmap` that stand for `arena`, at `unit` to a bit.
fn bits_for(arena: Capability, needed: Perms, unit: u64, bitmap: &Range<Addr>) -> Result<Range<u64>, Errno> {
    if !arena.is_tagged() || arena.is_sealed() {
        return Err(Errno::EINVAL);
    }
    if !arena.permits(needed) {
        return Err(Errno::EPERM);
    }
    let byte = |address: u64| address.is_multiple_of(8 * unit).then(|| bitmap.start.0 + address / (8 * unit));
    let bytes = byte(arena.base()).zip(u64::try_from(arena.top()).ok().and_then(byte));
    bytes.filter(|&(_, end)| end <= bitmap.end.0).map(|(start, end)| start..end).ok_or(Errno::EINVAL)
}
