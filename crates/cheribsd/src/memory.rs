//! CheriBSD's `mmap` and its relatives. The authority to change a mapping is a capability with VMEM that covers it.

use std::ops::Range;

use bitflags::bitflags;
use capsweep_cap::{Capability, Perms};
use capsweep_io::{Errno, Fd};
use capsweep_link::{capability, pages_of};
use capsweep_mmu::{Addr, PAGE_SIZE, Protection};
use capsweep_os::{Inheritance, Mappings, Pointer, Request, Thread};
use capsweep_posix::memory::{file_request, is_file_offset, synchronise};

const CAPABILITY_ACCESS: Perms = Perms::LOAD_CAP.union(Perms::STORE_CAP).union(Perms::STORE_LOCAL);
/// In the protection argument: the result is not to carry capabilities.
const NO_CAPABILITIES: u32 = 0x10;
const MAXIMUM_SHIFT: u32 = 16;
const ALIGNMENT_SHIFT: u32 = 24;
const SUPERPAGE_ALIGNMENT: u64 = 2 << 20;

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

/// The protection in an argument, and the maximum if it names one.
fn protections(bits: u32) -> Result<(Protection, Option<Protection>), Errno> {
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

pub(crate) async fn mmap(
    thread: &mut Thread,
    hint: Capability,
    size: u64,
    protection: u32,
    flags: u32,
    fd: Fd,
    offset: u64,
) -> Result<Capability, Errno> {
    let flags = Flags::from_bits_retain(flags);
    let is_bad_hint = !hint.is_tagged() && hint.metadata() != 0;
    let is_misplaced = flags.contains(Flags::FIXED) && !hint.address().is_multiple_of(PAGE_SIZE);
    if is_bad_hint || is_misplaced || size == 0 || flags.contains(Flags::LOW_ADDRESS) {
        return Err(Errno::EINVAL);
    }
    let length = size.checked_next_multiple_of(PAGE_SIZE).ok_or(Errno::ENOMEM)?;
    let request = request(thread, protection, flags, fd, offset)?;
    if hint.is_tagged() {
        return remap(&mut thread.process().mappings(), hint, length, flags, &request).map(|()| hint);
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
    let process = thread.process().clone();
    let mut room = reserve(&mut process.mappings());
    if room.is_none() && !flags.contains(Flags::FIXED) && process.mappings().has_quarantine() {
        thread.wait("a revocation", process.revoke_now()).await;
        room = reserve(&mut process.mappings());
    }
    let mut perms = (Perms::USER - perms_for(Protection::all())) | perms_for(request.maximum);
    if !request.holds_tags() || protection & NO_CAPABILITIES != 0 {
        perms -= CAPABILITY_ACCESS;
    }
    let result = capability(thread.process().space().target(), &room.ok_or(Errno::ENOMEM)??, perms);
    Ok(result.with_capability_mode(perms.contains(Perms::EXECUTE)))
}

fn request(thread: &Thread, protection: u32, flags: Flags, descriptor: Fd, offset: u64) -> Result<Request, Errno> {
    let (protection, maximum) = protections(protection)?;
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
        file: if is_anonymous { None } else { file_request(thread, descriptor, offset, false)? },
    })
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

/// The pages that hold `size` bytes at `pointer`. The capability has to cover them whole, with `perms`.
fn authorised_pages(pointer: Capability, size: u64, perms: Perms) -> Result<Range<u64>, Errno> {
    let pages = pages_of(pointer.address(), size).filter(|pages| !pages.is_empty()).ok_or(Errno::EINVAL)?;
    let is_usable = pointer.is_tagged() && !pointer.is_sealed() && pointer.permits(perms);
    if is_usable && pointer.covers(pages.start, pages.end - pages.start) { Ok(pages) } else { Err(Errno::EPROT) }
}

pub(crate) async fn munmap(thread: &mut Thread, pointer: Capability, size: u64) -> Result<(), Errno> {
    let pages = authorised_pages(pointer, size, Perms::VMEM)?;
    let process = thread.process();
    let mut mappings = process.mappings();
    if !mappings.is_reserved(&pages) {
        return Err(Errno::EINVAL);
    }
    process.unmap(&mut mappings, pages);
    Ok(())
}

pub(crate) async fn mprotect(
    thread: &mut Thread,
    pointer: Capability,
    size: u64,
    protection: u32,
) -> Result<(), Errno> {
    let pages = authorised_pages(pointer, size, Perms::VMEM)?;
    let (protection, maximum) = protections(protection)?;
    let mut mappings = thread.process().mappings();
    mappings.protect(pages.clone(), protection)?;
    maximum.map_or(Ok(()), |maximum| mappings.lower_maximum(pages, maximum))
}

pub(crate) async fn madvise(thread: &mut Thread, pointer: Capability, size: u64, advice: u32) -> Result<(), Errno> {
    const FREE: u32 = 5;
    const LAST_ADVICE: u32 = 10;
    match advice {
        FREE => thread.process().mappings().discard(authorised_pages(pointer, size, Perms::VMEM)?)?,
        0..=LAST_ADVICE => _ = authorised_pages(pointer, size, Perms::empty())?,
        _ => return Err(Errno::EINVAL),
    }
    Ok(())
}

pub(crate) async fn minherit(thread: &mut Thread, pointer: Capability, size: u64, how: u32) -> Result<(), Errno> {
    const SHARE: u32 = 0;
    const COPY: u32 = 1;
    const NONE: u32 = 2;
    const ZERO: u32 = 3;
    let pages = authorised_pages(pointer, size, Perms::VMEM)?;
    let mut mappings = thread.process().mappings();
    let inheritance = match (how, mappings.shares_any(&pages)) {
        (SHARE, true) | (COPY, false) => Inheritance::Contents,
        (NONE, _) => Inheritance::Nothing,
        (ZERO, false) => Inheritance::Zeros,
        // Whether a mapping is shared is settled when it is made.
        (SHARE..=ZERO, _) => return Err(Errno::ENOTSUP),
        _ => return Err(Errno::EINVAL),
    };
    mappings.set_inheritance(pages, inheritance)
}

pub(crate) async fn msync(thread: &mut Thread, pointer: Capability, size: u64, flags: i32) -> Result<(), Errno> {
    const ASYNCHRONOUS: i32 = 1;
    thread.check(pointer, size, Perms::empty()).map_err(|_| Errno::EPROT)?;
    let pages = pages_of(pointer.address(), size.max(1)).ok_or(Errno::EINVAL)?;
    synchronise(thread, pages, flags & ASYNCHRONOUS == 0).await
}

pub(crate) async fn mincore(thread: &mut Thread, pointer: Capability, size: u64, to: Pointer) -> Result<(), Errno> {
    const RESIDENT: u8 = 0x1;
    const MAY_HOLD_CAPABILITIES: u8 = 0x80;
    let pages = authorised_pages(pointer, size, Perms::empty())?;
    thread.check(to, (pages.end - pages.start) / PAGE_SIZE, Perms::STORE)?;
    let state = |address| match thread.process().space().entry(Addr(address).page()) {
        Some(entry) if entry.get().may_hold_tags() => RESIDENT | MAY_HOLD_CAPABILITIES,
        Some(_) => RESIDENT,
        None => 0,
    };
    let states: Vec<_> = pages.step_by(PAGE_SIZE as usize).map(state).collect();
    thread.write_bytes(to, &states)
}
