//! CheriBSD's `mmap` and its relatives. The authority to change a mapping is a capability with VMEM that covers it.

use std::ops::Range;

use bitflags::bitflags;
use capsweep_cap::{Capability, Perms};
use capsweep_io::Errno;
use capsweep_mmu::{Addr, PAGE_SIZE, Protection};

use super::{Call, Return, calls};
use crate::Thread;
use crate::load::capability;
use crate::mappings::{FileRequest, Inheritance, Mappings, Request, pages_of};

const CAPABILITY_ACCESS: Perms = Perms::LOAD_CAP.union(Perms::STORE_CAP).union(Perms::STORE_LOCAL);
/// In the protection argument: the result is not to carry capabilities.
const NO_CAPABILITIES: u32 = 0x10;
const MAXIMUM_SHIFT: u32 = 16;
const ALIGNMENT_SHIFT: u32 = 24;
const SUPERPAGE_ALIGNMENT: u64 = 2 << 20;

pub(super) const CHERIBSD: &[Call] = calls! {
    65 msync => msync,
    73 munmap => munmap,
    74 mprotect => mprotect,
    75 madvise => madvise,
    78 mincore => mincore,
    250 minherit => minherit,
    477 mmap => mmap,
};

bitflags! {
    #[derive(Clone, Copy)]
    struct Flags: u32 {
        const SHARED = 0x1;
        const PRIVATE = 0x2;
        const FIXED = 0x10;
        const STACK = 0x400;
        const ANONYMOUS = 0x1000;
        const GUARD = 0x2000;
        const EXCLUSIVE = 0x4000;
        const LOW_ADDRESS = 0x8_0000;
    }
}

/// The protection in argument `index`, and the maximum if it names one.
fn protections(thread: &Thread, index: u32) -> Result<(Protection, Option<Protection>), Errno> {
    let bits = thread.argument(index) as u32;
    let [protection, maximum] = [bits, bits >> MAXIMUM_SHIFT].map(|bits| Protection::from_bits_truncate(bits as u8));
    match maximum {
        _ if bits & !(0x1f << MAXIMUM_SHIFT | 0x1f) != 0 => Err(Errno::EINVAL),
        _ if maximum.is_empty() => Ok((protection, None)),
        _ if maximum.contains(protection) => Ok((protection, Some(maximum))),
        _ => Err(Errno::ENOTSUP),
    }
}

/// The permissions that make use of `protection`.
fn perms_for(protection: Protection) -> Perms {
    let mut perms = Perms::empty();
    perms.set(Perms::LOAD | Perms::LOAD_CAP, protection.contains(Protection::READ));
    perms.set(Perms::STORE | Perms::STORE_CAP | Perms::STORE_LOCAL, protection.contains(Protection::WRITE));
    perms.set(Perms::EXECUTE, protection.contains(Protection::EXECUTE));
    perms
}

async fn mmap(thread: &mut Thread) -> Result<Return, Errno> {
    let (hint, flags) = (thread.pointer(0), Flags::from_bits_retain(thread.argument(3) as u32));
    let is_bad_hint = !hint.is_tagged() && hint.metadata() != 0;
    let is_misplaced = flags.contains(Flags::FIXED) && !hint.address().is_multiple_of(PAGE_SIZE);
    if is_bad_hint || is_misplaced || thread.argument(1) == 0 || flags.contains(Flags::LOW_ADDRESS) {
        return Err(Errno::EINVAL);
    }
    let length = thread.argument(1).checked_next_multiple_of(PAGE_SIZE).ok_or(Errno::ENOMEM)?;
    let request = request(thread, flags)?;
    if hint.is_tagged() {
        return remap(&mut thread.process.mappings.lock(), hint, length, flags, &request)
            .map(|()| Return::Pointer(hint));
    }
    let alignment = match flags.bits() >> ALIGNMENT_SHIFT {
        0 => PAGE_SIZE,
        1 => SUPERPAGE_ALIGNMENT,
        shift @ 12..64 => 1 << shift,
        _ => return Err(Errno::EINVAL),
    };
    let reserve = |mappings: &mut Mappings| {
        let room = match flags.contains(Flags::FIXED) {
            true => mappings.room_at(hint.address(), length),
            false => mappings.find_room(hint.address(), length, alignment),
        };
        room.map(|room| mappings.map_new(room.clone(), length, &request).map(|()| room))
    };
    let process = thread.process.clone();
    let mut room = reserve(&mut process.mappings.lock());
    if room.is_none() && !flags.contains(Flags::FIXED) && process.mappings.lock().has_quarantine() {
        thread.wait("a revocation", process.revoke_now()).await;
        room = reserve(&mut process.mappings.lock());
    }
    let mut perms = (Perms::USER - perms_for(Protection::all())) | perms_for(request.maximum);
    if !request.holds_tags() || thread.argument(2) as u32 & NO_CAPABILITIES != 0 {
        perms -= CAPABILITY_ACCESS;
    }
    let result = capability(thread.process.space().target(), &room.ok_or(Errno::ENOMEM)??, perms);
    Ok(Return::Pointer(result.with_capability_mode(perms.contains(Perms::EXECUTE))))
}

fn request(thread: &Thread, flags: Flags) -> Result<Request, Errno> {
    let ((protection, maximum), descriptor, offset) =
        (protections(thread, 2)?, thread.argument(4) as i32, thread.argument(5));
    let is_anonymous = flags.intersects(Flags::ANONYMOUS | Flags::STACK | Flags::GUARD);
    let is_contradictory = flags.contains(Flags::SHARED | Flags::PRIVATE)
        || flags.contains(Flags::GUARD) && !protection.is_empty()
        || flags.contains(Flags::EXCLUSIVE) && !flags.contains(Flags::FIXED);
    let has_bad_file = if is_anonymous { descriptor != -1 || offset != 0 } else { !is_file_offset(offset) };
    if is_contradictory || has_bad_file {
        return Err(Errno::EINVAL);
    }
    Ok(Request {
        protection,
        maximum: maximum.unwrap_or(protection),
        is_shared: flags.contains(Flags::SHARED),
        is_stack: flags.contains(Flags::STACK),
        file: if is_anonymous { None } else { file_request(thread)? },
    })
}

/// The file that the last two arguments of `mmap` name, unless it stands for anonymous memory.
pub(super) fn file_request(thread: &Thread) -> Result<Option<FileRequest>, Errno> {
    let descriptors = &thread.process.descriptors;
    let file = descriptors.get(thread.int(4))?;
    if file.is_zeros() {
        return Ok(None);
    }
    let keeps_open = !thread.process.is_pure_capability();
    FileRequest::new(descriptors.io().files(), file, thread.argument(5), keeps_open).map(Some)
}

pub(super) fn is_file_offset(offset: u64) -> bool {
    offset.is_multiple_of(PAGE_SIZE) && offset.cast_signed() >= 0
}

/// Replaces pages of the reservation that `authority` is for.
fn remap(
    mappings: &mut Mappings,
    authority: Capability,
    length: u64,
    flags: Flags,
    request: &Request,
) -> Result<(), Errno> {
    let range = authority.address()..authority.address().saturating_add(length);
    let is_authorised = !authority.is_sealed()
        && authority.covers(range.start, length)
        && authority.permits(perms_for(request.maximum) - CAPABILITY_ACCESS);
    match () {
        () if !flags.contains(Flags::FIXED) => Err(Errno::EPROT),
        () if flags.contains(Flags::STACK) => Err(Errno::ENOMEM),
        () if !authority.permits(Perms::VMEM) => Err(Errno::EACCES),
        () if is_authorised && mappings.is_quarantined(range.start) => Err(Errno::ENOMEM),
        () if !is_authorised || !mappings.is_reserved(&range) => Err(Errno::EPROT),
        () if flags.contains(Flags::EXCLUSIVE) && mappings.overlaps(&range) => Err(Errno::ENOMEM),
        () => mappings.map(range, request),
    }
}

/// The pages that the first two arguments name. The capability has to cover them whole, with `perms`.
fn authorised_pages(thread: &Thread, perms: Perms) -> Result<Range<u64>, Errno> {
    let pointer = thread.pointer(0);
    let pages =
        pages_of(pointer.address(), thread.argument(1)).filter(|pages| !pages.is_empty()).ok_or(Errno::EINVAL)?;
    let is_usable = pointer.is_tagged() && !pointer.is_sealed() && pointer.permits(perms);
    if is_usable && pointer.covers(pages.start, pages.end - pages.start) { Ok(pages) } else { Err(Errno::EPROT) }
}

async fn munmap(thread: &mut Thread) -> Result<Return, Errno> {
    let (pages, process) = (authorised_pages(thread, Perms::VMEM)?, &thread.process);
    let mut mappings = process.mappings.lock();
    if !mappings.is_reserved(&pages) {
        return Err(Errno::EINVAL);
    }
    mappings.unmap(pages);
    if !process.revoker.profile().runs_epochs {
        mappings.begin_epoch();
        mappings.end_epoch();
    } else if mappings.wants_epoch() {
        process.revoker.request(process.revoker.epoch().cleared_at(), process.clone());
    }
    Ok(Return::ZERO)
}

async fn mprotect(thread: &mut Thread) -> Result<Return, Errno> {
    let (pages, (protection, maximum)) = (authorised_pages(thread, Perms::VMEM)?, protections(thread, 2)?);
    let mut mappings = thread.process.mappings.lock();
    mappings.protect(pages.clone(), protection)?;
    maximum.map_or(Ok(()), |maximum| mappings.lower_maximum(pages, maximum)).map(|()| Return::ZERO)
}

async fn madvise(thread: &mut Thread) -> Result<Return, Errno> {
    const FREE: u32 = 5;
    const LAST_ADVICE: u32 = 10;
    match thread.argument(2) as u32 {
        FREE => thread.process.mappings.lock().discard(authorised_pages(thread, Perms::VMEM)?)?,
        0..=LAST_ADVICE => _ = authorised_pages(thread, Perms::empty())?,
        _ => return Err(Errno::EINVAL),
    }
    Ok(Return::ZERO)
}

async fn minherit(thread: &mut Thread) -> Result<Return, Errno> {
    let pages = authorised_pages(thread, Perms::VMEM)?;
    let mut mappings = thread.process.mappings.lock();
    let inheritance = match (thread.argument(2) as u32, mappings.shares_any(&pages)) {
        (0, true) | (1, false) => Inheritance::Contents,
        (2, _) => Inheritance::Nothing,
        (3, false) => Inheritance::Zeros,
        // Whether a mapping is shared is settled when it is made.
        (0..=3, _) => return Err(Errno::ENOTSUP),
        _ => return Err(Errno::EINVAL),
    };
    mappings.set_inheritance(pages, inheritance).map(|()| Return::ZERO)
}

async fn msync(thread: &mut Thread) -> Result<Return, Errno> {
    const ASYNCHRONOUS: i32 = 1;
    let pointer = thread.pointer(0);
    thread.check(pointer, thread.argument(1), Perms::empty()).map_err(|_| Errno::EPROT)?;
    let pages = pages_of(pointer.address(), thread.argument(1).max(1)).ok_or(Errno::EINVAL)?;
    synchronise(thread, pages, thread.int(2) & ASYNCHRONOUS == 0).await
}

/// A shared mapping is its file, so all that is left to do is to wait for the disk.
pub(super) async fn synchronise(thread: &mut Thread, pages: Range<u64>, waits: bool) -> Result<Return, Errno> {
    let files = thread.process.mappings.lock().shared_files(&pages)?;
    if waits && !files.is_empty() {
        thread.wait("the disk", async { files.iter().try_for_each(|file| file.sync()) }).await?;
    }
    Ok(Return::ZERO)
}

async fn mincore(thread: &mut Thread) -> Result<Return, Errno> {
    const RESIDENT: u8 = 0x1;
    const MAY_HOLD_CAPABILITIES: u8 = 0x80;
    let pages = authorised_pages(thread, Perms::empty())?;
    let to = thread.pointer(2);
    thread.check(to, (pages.end - pages.start) / PAGE_SIZE, Perms::STORE)?;
    let state = |address| match thread.process.space().entry(Addr(address).page()) {
        Some(entry) if entry.get().may_hold_tags() => RESIDENT | MAY_HOLD_CAPABILITIES,
        Some(_) => RESIDENT,
        None => 0,
    };
    let states: Vec<_> = pages.step_by(PAGE_SIZE as usize).map(state).collect();
    thread.write_bytes(to, &states).map(|()| Return::ZERO)
}
