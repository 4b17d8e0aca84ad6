//! Linux's `brk`, `mmap` and their relatives.

use std::ops::Range;

use bitflags::bitflags;
use capsweep_cap::Capability;
use capsweep_io::{Errno, Fd};
use capsweep_link::{is_low, pages_of};
use capsweep_mmu::{PAGE_SIZE, Protection};
use capsweep_os::{Argument, Destination, Inheritance, Raw, Request, Return, Thread};
use capsweep_posix::memory::{file_request, is_file_offset, synchronise};

use crate::Linux;

bitflags! {
    #[derive(Clone, Copy)]
    struct Flags: u32 {
        const SHARED = 0x1;
        const PRIVATE = 0x2;
        const FIXED = 0x10;
        const ANONYMOUS = 0x20;
        const NO_RESERVE = 0x4000;
        const STACK = 0x2_0000;
        const FIXED_IF_FREE = 0x10_0000;
    }
}

/// The pages that hold `size` bytes from the start of one.
fn pages(address: u64, size: u64) -> Result<Range<u64>, Errno> {
    let pages = pages_of(address, size);
    pages.filter(|pages| pages.start == address && !pages.is_empty()).ok_or(Errno::EINVAL)
}

fn protection(bits: u32) -> Protection {
    Protection::from_bits_truncate(bits as u8)
}

pub(crate) async fn brk(thread: &mut Thread, Location(address): Location) -> Result<Location, Errno> {
    Ok(Location(thread.process().mappings().move_break(address)))
}

pub(crate) async fn mmap(
    thread: &mut Thread,
    Location(address): Location,
    size: u64,
    access: u32,
    flags: u32,
    fd: Fd,
    offset: u64,
) -> Result<Location, Errno> {
    let flags = Flags::from_bits_retain(flags);
    if size == 0 || !flags.intersects(Flags::SHARED | Flags::PRIVATE) || !is_file_offset(offset) {
        return Err(Errno::EINVAL);
    }
    let length = size.checked_next_multiple_of(PAGE_SIZE).ok_or(Errno::ENOMEM)?;
    let request = Request {
        is_shared: flags.contains(Flags::SHARED),
        is_stack: flags.intersects(Flags::STACK | Flags::NO_RESERVE),
        // A mapping keeps its file open, and with it a `flock`.
        file: if flags.contains(Flags::ANONYMOUS) { None } else { file_request(thread, fd, offset, true)? },
        ..Request::private(protection(access))
    };
    let mut mappings = thread.process().mappings();
    if flags.intersects(Flags::FIXED | Flags::FIXED_IF_FREE) {
        let room = Some(pages(address, size)?).filter(is_low).ok_or(Errno::ENOMEM)?;
        if flags.contains(Flags::FIXED_IF_FREE) && mappings.overlaps(&room) {
            return Err(Errno::EEXIST);
        }
        return mappings.map_over(room.clone(), &request).map(|()| Location(room.start));
    }
    let room = mappings.find_room(address, length, PAGE_SIZE).ok_or(Errno::ENOMEM)?;
    mappings.map_new(room.clone(), length, &request).map(|()| Location(room.start))
}

pub(crate) async fn munmap(thread: &mut Thread, Location(address): Location, size: u64) -> Result<(), Errno> {
    thread.process().mappings().unmap(pages(address, size)?);
    Ok(())
}

pub(crate) async fn mremap(
    thread: &mut Thread,
    Location(address): Location,
    size: u64,
    new_size: u64,
    flags: i32,
    Location(start): Location,
) -> Result<Location, Errno> {
    const MAY_MOVE: i32 = 1;
    const MOVE_TO: i32 = MAY_MOVE | 2;
    let old = Some(pages(address, size)?).filter(is_low).ok_or(Errno::EFAULT)?;
    let length = new_size.checked_next_multiple_of(PAGE_SIZE).filter(|length| *length != 0);
    let length = length.ok_or(Errno::EINVAL)?;
    let is_place = |new: Range<u64>| new.start == start && is_low(&new) && (new.end <= old.start || old.end <= start);
    let destination = match flags {
        0 => Destination::Unmoved,
        MAY_MOVE => Destination::Anywhere,
        MOVE_TO if pages_of(start, length).is_some_and(is_place) => Destination::At(start),
        _ => return Err(Errno::EINVAL),
    };
    thread.process().mappings().resize(old, length, destination).map(Location)
}

pub(crate) async fn mprotect(
    thread: &mut Thread,
    Location(address): Location,
    size: u64,
    access: u32,
) -> Result<(), Errno> {
    if size != 0 {
        thread.process().mappings().protect(pages(address, size)?, protection(access))?;
    }
    Ok(())
}

pub(crate) async fn msync(
    thread: &mut Thread,
    Location(address): Location,
    size: u64,
    flags: i32,
) -> Result<(), Errno> {
    const SYNCHRONOUS: i32 = 4;
    if size == 0 {
        return Ok(());
    }
    synchronise(thread, pages(address, size)?, flags & SYNCHRONOUS != 0).await
}

pub(crate) async fn madvise(
    thread: &mut Thread,
    Location(address): Location,
    size: u64,
    advice: i32,
) -> Result<(), Errno> {
    const NORMAL: i32 = 0;
    const WILL_NEED: i32 = 3;
    const DO_NOT_NEED: i32 = 4;
    const FREE: i32 = 8;
    const DO_NOT_FORK: i32 = 10;
    const DO_FORK: i32 = 11;
    const MERGEABLE: i32 = 12;
    const DO_DUMP: i32 = 17;
    const WIPE_ON_FORK: i32 = 18;
    const KEEP_ON_FORK: i32 = 19;
    const COLD: i32 = 20;
    const POPULATE_WRITE: i32 = 23;
    if size == 0 {
        return Ok(());
    }
    let pages = pages(address, size)?;
    let mut mappings = thread.process().mappings();
    match advice {
        DO_NOT_NEED | FREE => mappings.discard(pages),
        DO_NOT_FORK => mappings.set_inheritance(pages, Inheritance::Nothing),
        WIPE_ON_FORK if !mappings.shares_any(&pages) => mappings.set_inheritance(pages, Inheritance::Zeros),
        DO_FORK | KEEP_ON_FORK => mappings.set_inheritance(pages, Inheritance::Contents),
        // These change how fast a program runs, and nothing that it can see.
        NORMAL..=WILL_NEED | MERGEABLE..=DO_DUMP | COLD..=POPULATE_WRITE => Ok(()),
        _ => Err(Errno::EINVAL),
    }
}

pub(crate) async fn flush_instruction_cache(thread: &mut Thread) -> Result<(), Errno> {
    thread.process().space().invalidate_code();
    Ok(())
}

/// An address that a call does not reach through.
pub(crate) struct Location(u64);

impl Argument<Linux> for Location {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        Ok(Self(raw.word()))
    }

    fn show(raw: Raw<'_>) -> String {
        raw.show_pointer()
    }
}

impl From<Location> for Return {
    fn from(Location(address): Location) -> Self {
        Self::Pointer(Capability::from_int(address))
    }
}
