//! Linux's `brk`, `mmap` and their relatives.

use std::ops::Range;

use bitflags::bitflags;
use capsweep_io::Errno;
use capsweep_mmu::{PAGE_SIZE, Protection};

use super::memory::{file_request, is_file_offset, synchronise};
use super::{Call, Return, calls};
use crate::Thread;
use crate::mappings::{Destination, Inheritance, Request, is_low, pages_of};

pub(super) const LINUX: &[Call] = calls! {
    214 brk => brk,
    215 munmap => munmap,
    216 mremap => mremap,
    222 mmap => mmap,
    226 mprotect => mprotect,
    227 msync => msync,
    233 madvise => madvise,
    259 riscv_flush_icache => flush_instruction_cache,
};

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

/// The pages that the first two arguments name.
fn pages(thread: &Thread) -> Result<Range<u64>, Errno> {
    let pages = pages_of(thread.argument(0), thread.argument(1));
    pages.filter(|pages| pages.start == thread.argument(0) && !pages.is_empty()).ok_or(Errno::EINVAL)
}

fn protection(thread: &Thread) -> Protection {
    Protection::from_bits_truncate(thread.argument(2) as u8)
}

async fn brk(thread: &mut Thread) -> Result<Return, Errno> {
    Ok(Return::Int(thread.process.mappings.lock().move_break(thread.argument(0))))
}

async fn mmap(thread: &mut Thread) -> Result<Return, Errno> {
    let (flags, offset) = (Flags::from_bits_retain(thread.argument(3) as u32), thread.argument(5));
    if thread.argument(1) == 0 || !flags.intersects(Flags::SHARED | Flags::PRIVATE) || !is_file_offset(offset) {
        return Err(Errno::EINVAL);
    }
    let length = thread.argument(1).checked_next_multiple_of(PAGE_SIZE).ok_or(Errno::ENOMEM)?;
    let request = Request {
        is_shared: flags.contains(Flags::SHARED),
        is_stack: flags.intersects(Flags::STACK | Flags::NO_RESERVE),
        file: if flags.contains(Flags::ANONYMOUS) { None } else { file_request(thread)? },
        ..Request::private(protection(thread))
    };
    let mut mappings = thread.process.mappings.lock();
    if flags.intersects(Flags::FIXED | Flags::FIXED_IF_FREE) {
        let room = Some(pages(thread)?).filter(is_low).ok_or(Errno::ENOMEM)?;
        if flags.contains(Flags::FIXED_IF_FREE) && mappings.overlaps(&room) {
            return Err(Errno::EEXIST);
        }
        return mappings.map_over(room.clone(), &request).map(|()| Return::Int(room.start));
    }
    let room = mappings.find_room(thread.argument(0), length, PAGE_SIZE).ok_or(Errno::ENOMEM)?;
    mappings.map_new(room.clone(), length, &request).map(|()| Return::Int(room.start))
}

async fn munmap(thread: &mut Thread) -> Result<Return, Errno> {
    thread.process.mappings.lock().unmap(pages(thread)?);
    Ok(Return::ZERO)
}

async fn mremap(thread: &mut Thread) -> Result<Return, Errno> {
    const MAY_MOVE: i32 = 1;
    const MOVE_TO: i32 = MAY_MOVE | 2;
    let old = Some(pages(thread)?).filter(is_low).ok_or(Errno::EFAULT)?;
    let length = thread.argument(2).checked_next_multiple_of(PAGE_SIZE).filter(|length| *length != 0);
    let length = length.ok_or(Errno::EINVAL)?;
    let start = thread.argument(4);
    let is_place = |new: Range<u64>| new.start == start && is_low(&new) && (new.end <= old.start || old.end <= start);
    let destination = match thread.int(3) {
        0 => Destination::Unmoved,
        MAY_MOVE => Destination::Anywhere,
        MOVE_TO if pages_of(start, length).is_some_and(is_place) => Destination::At(start),
        _ => return Err(Errno::EINVAL),
    };
    thread.process.mappings.lock().resize(old, length, destination).map(Return::Int)
}

async fn mprotect(thread: &mut Thread) -> Result<Return, Errno> {
    if thread.argument(1) != 0 {
        thread.process.mappings.lock().protect(pages(thread)?, protection(thread))?;
    }
    Ok(Return::ZERO)
}

async fn msync(thread: &mut Thread) -> Result<Return, Errno> {
    const SYNCHRONOUS: i32 = 4;
    if thread.argument(1) == 0 {
        return Ok(Return::ZERO);
    }
    synchronise(thread, pages(thread)?, thread.int(2) & SYNCHRONOUS != 0).await
}

async fn madvise(thread: &mut Thread) -> Result<Return, Errno> {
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
    if thread.argument(1) == 0 {
        return Ok(Return::ZERO);
    }
    let pages = pages(thread)?;
    let mut mappings = thread.process.mappings.lock();
    match thread.int(2) {
        DO_NOT_NEED | FREE => mappings.discard(pages),
        DO_NOT_FORK => mappings.set_inheritance(pages, Inheritance::Nothing),
        WIPE_ON_FORK if !mappings.shares_any(&pages) => mappings.set_inheritance(pages, Inheritance::Zeros),
        DO_FORK | KEEP_ON_FORK => mappings.set_inheritance(pages, Inheritance::Contents),
        // These change how fast a program runs, and nothing that it can see.
        NORMAL..=WILL_NEED | MERGEABLE..=DO_DUMP | COLD..=POPULATE_WRITE => Ok(()),
        _ => Err(Errno::EINVAL),
    }
    .map(|()| Return::ZERO)
}

async fn flush_instruction_cache(thread: &mut Thread) -> Result<Return, Errno> {
    thread.process.space().invalidate_code();
    Ok(Return::ZERO)
}
