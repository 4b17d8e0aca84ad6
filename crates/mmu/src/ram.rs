//! The host mapping behind physical memory, seen only as atomics.
//!
//! Guests race accesses of different widths on the same bytes. Rust's memory model leaves that undefined, but x86-64
//! and AArch64 define it, and relaxed atomics compile to exactly the loads and stores that they define. Tags and
//! locks are each accessed at one width only.
#![allow(unsafe_code)]

mod image;

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use capsweep_isa::Target;
use memmap2::{MmapMut, MmapOptions};

pub(crate) use self::image::Image;
use crate::files::GRAIN;
use crate::granule::Granule;
use crate::{Frame, GRANULE_SIZE, GRANULES_PER_PAGE, PAGE_SIZE, PhysAddr};

/// Bytes that share a sequence lock.
pub(crate) const LOCK_SPAN: u64 = 256;
/// Bytes at the start of the data, and of the tags, that are kept in the host's small pages.
#[cfg(target_os = "linux")]
const SMALL_GUEST: usize = 4 << 20;
const WORDS_PER_PAGE: usize = PAGE_SIZE as usize / 8;

/// An unsigned integer that a hart can load or store.
pub trait Word: Copy + sealed::Atomic {
    /// Its size in bytes.
    const SIZE: u64;
    /// Keeps the low bits of `value`.
    fn truncate(value: u64) -> Self;
    /// Widens with zeros.
    fn zero_extend(self) -> u64;
}

mod sealed {
    pub trait Atomic: Sized {
        /// # Safety
        /// `host` is aligned for `Self`, and points into memory that is only accessed atomically.
        unsafe fn load(host: *mut u8) -> Self;
        /// # Safety
        /// As for `load`.
        unsafe fn store(self, host: *mut u8);
        /// # Safety
        /// As for `load`.
        unsafe fn update(host: *mut u8, change: impl FnMut(Self) -> Option<Self>) -> Self;
    }
}

macro_rules! words {
    ($($word:ty: $atomic:ty),*) => {$(
        impl Word for $word {
            const SIZE: u64 = size_of::<$word>() as u64;
            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as $word
            }
            #[inline(always)]
            fn zero_extend(self) -> u64 {
                self.into()
            }
        }

        impl sealed::Atomic for $word {
            #[inline(always)]
            unsafe fn load(host: *mut u8) -> Self {
                // SAFETY: the caller's promise is what `from_ptr` requires.
                unsafe { <$atomic>::from_ptr(host.cast()) }.load(Relaxed)
            }
            #[inline(always)]
            unsafe fn store(self, host: *mut u8) {
                // SAFETY: the caller's promise is what `from_ptr` requires.
                unsafe { <$atomic>::from_ptr(host.cast()) }.store(self, Relaxed)
            }
            unsafe fn update(host: *mut u8, change: impl FnMut(Self) -> Option<Self>) -> Self {
                // SAFETY: the caller's promise is what `from_ptr` requires.
                let (Ok(old) | Err(old)) = unsafe { <$atomic>::from_ptr(host.cast()) }.fetch_update(SeqCst, SeqCst, change);
                old
            }
        }
    )*};
}
words!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

const _: () = assert!(cfg!(target_endian = "little"), "guest memory is kept in the host's byte order");

/// Data, tags, locks and a state word for each frame, in one lazily backed mapping. Clones share it.
#[derive(Clone)]
pub(crate) struct Ram {
    pub target: Target,
    data: *mut u8,
    tags: *mut u8,
    /// The tags and the locks, displaced so that a host address indexes them.
    tags_by_host: *mut u8,
    locks_by_host: *mut u8,
    states: *mut u8,
    size: u64,
    /// Where the frames that show files begin.
    file_area: u64,
    _mapping: std::sync::Arc<MmapMut>,
}

// SAFETY: the pointers lead into the mapping that `_mapping` keeps alive, and every access through them is atomic.
unsafe impl Send for Ram {}
// SAFETY: as for `Send`.
unsafe impl Sync for Ram {}

impl Ram {
    /// Room for at least `own_frames`, and above them for `file_bytes` of files, which is a power of two.
    pub fn new(target: Target, own_frames: u64, file_bytes: u64) -> io::Result<Self> {
        let file_area = (own_frames * PAGE_SIZE).next_multiple_of(GRAIN);
        let size = file_area + file_bytes;
        let frames = size / PAGE_SIZE;
        let tags = size as usize;
        let locks = tags + (size / GRANULE_SIZE) as usize;
        let states = (locks + (size / LOCK_SPAN * 8) as usize).next_multiple_of(GRAIN as usize);
        let mut mapping = MmapOptions::new().len(states + frames as usize * 8).no_reserve_swap().map_anon()?;
        // Frames are handed out in order, so huge pages waste little, and they spare the host most of its page faults
        // and TLB misses. The advice may be refused. Small guests stay below it, and so start quickly.
        #[cfg(target_os = "linux")]
        for (start, length) in [(0, file_area), (tags, file_area / GRANULE_SIZE)] {
            let end = start + length as usize;
            let start = start + SMALL_GUEST;
            let _ = mapping.advise_range(memmap2::Advice::HugePage, start.min(end), end.saturating_sub(start));
        }
        let data = mapping.as_mut_ptr();
        let [tags, locks, states] = [tags, locks, states].map(|offset| data.wrapping_add(offset));
        let tags_by_host = tags.wrapping_sub(data.addr() / GRANULE_SIZE as usize);
        let locks_by_host = locks.wrapping_sub(data.addr() / LOCK_SPAN as usize * 8);
        Ok(Self { target, data, tags, tags_by_host, locks_by_host, states, size, file_area, _mapping: mapping.into() })
    }

    /// The physical addresses that are set aside for files.
    pub fn file_area(&self) -> Range<u64> {
        self.file_area..self.size
    }

    #[inline]
    pub fn is_file(&self, frame: Frame) -> bool {
        frame.at(0).0 >= self.file_area
    }

    pub fn frames(&self) -> u64 {
        self.size / PAGE_SIZE
    }

    #[inline(always)]
    pub fn cell(&self, addr: PhysAddr) -> Cell<'_> {
        assert!(addr.0 < self.size, "a physical address from another machine");
        Cell { ram: self, host: self.data.addr() + addr.0 as usize }
    }

    /// The host address of physical address 0, which is page-aligned.
    pub fn origin(&self) -> u64 {
        self.data.addr() as u64
    }

    /// # Safety
    /// `host` is the origin plus an address in a frame of this memory, and a multiple of `alignment`.
    #[inline(always)]
    pub unsafe fn cell_unchecked(&self, host: u64, alignment: u64) -> Cell<'_> {
        // SAFETY: the caller promises it. It spares each access the rounding in `Cell::host`.
        unsafe { std::hint::assert_unchecked(host & (alignment - 1) == 0) };
        Cell { ram: self, host: host as usize }
    }

    #[inline]
    pub fn words(&self, frame: Frame) -> &[AtomicU64; WORDS_PER_PAGE] {
        let offset = self.cell(frame.at(0)).offset();
        // SAFETY: `cell` checked that the frame is in the data area, which is page-aligned.
        unsafe { &*self.data.add(offset).cast() }
    }

    /// A frame's tag bytes.
    #[inline]
    pub fn tags(&self, frame: Frame) -> &[AtomicU8; GRANULES_PER_PAGE] {
        let offset = self.cell(frame.at(0)).offset() / GRANULE_SIZE as usize;
        // SAFETY: the frame exists, so its tags do.
        unsafe { &*self.tags.add(offset).cast() }
    }

    #[inline]
    pub fn state(&self, frame: Frame) -> &AtomicU64 {
        let index = self.cell(frame.at(0)).offset() / PAGE_SIZE as usize;
        // SAFETY: the frame exists, so its aligned state word does.
        unsafe { &*self.states.add(index * 8).cast() }
    }
}

/// A place in physical memory that is known to exist.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    ram: &'a Ram,
    host: usize,
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn addr(self) -> PhysAddr {
        PhysAddr(self.offset() as u64)
    }

    #[inline(always)]
    fn offset(self) -> usize {
        self.host - self.ram.data.addr()
    }

    /// The aligned `T` that holds this place.
    #[inline(always)]
    fn host<T: Word>(self) -> *mut u8 {
        self.ram.data.with_addr(self.host & !(T::SIZE as usize - 1))
    }

    #[inline(always)]
    pub fn load<T: Word>(self) -> T {
        // SAFETY: `host` is aligned, and in the same frame as this cell.
        unsafe { T::load(self.host::<T>()) }
    }

    /// Writes data alone: the caller deals with the tag.
    #[inline(always)]
    pub fn store<T: Word>(self, value: T) {
        // SAFETY: `host` is aligned, and in the same frame as this cell.
        unsafe { value.store(self.host::<T>()) }
    }

    /// Changes data alone, in one step of the host's. Returns the old value.
    pub fn update<T: Word>(self, change: impl FnMut(T) -> Option<T>) -> T {
        // SAFETY: `host` is aligned, and in the same frame as this cell.
        unsafe { T::update(self.host::<T>(), change) }
    }

    #[inline(always)]
    pub fn word(self) -> &'a AtomicU64 {
        // SAFETY: `host` is aligned, and in the same frame as this cell.
        unsafe { AtomicU64::from_ptr(self.host::<u64>().cast()) }
    }

    #[inline(always)]
    pub fn granule(self) -> Granule<'a> {
        let (index, ram) = (self.host / GRANULE_SIZE as usize, self.ram);
        // SAFETY: every byte of the data area has a granule, a tag and a lock, each aligned for its type.
        unsafe {
            Granule {
                words: &*ram.data.with_addr(index * GRANULE_SIZE as usize).cast(),
                tag: &*ram.tags_by_host.wrapping_add(index).cast(),
                sequence: &*ram.locks_by_host.wrapping_add(self.host / LOCK_SPAN as usize * 8).cast(),
                target: ram.target,
            }
        }
    }
}
