//! Physical memory: frames, who holds them, and bulk access to their data and tags.

mod frozen;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};

use capsweep_cap::Capability;
use capsweep_isa::Target;
use parking_lot::Mutex;

pub use self::frozen::FrozenMemory;
use crate::files::{FileArea, FileView};
use crate::ram::{LOCK_SPAN, Ram};
use crate::sync::back_off;
use crate::vector::nonzero_bytes;
use crate::{AddressSpace, Denial, FaultKind, Frame, GRANULE_SIZE, GRANULES_PER_PAGE, Observer, PAGE_SIZE, PhysAddr};

/// A frame's state word counts mappings in its low half and pins in its high half. It is free when both are zero.
const MAPPED: u64 = 1;
const PINNED: u64 = 1 << 32;
/// Room beyond the limit, for what is not counted against it: page tables, stacks, bitmaps and copies after a fork.
const HEADROOM: u64 = 256 << 20;
/// No guest can map more than its address space.
const LARGEST_LIMIT: u64 = crate::ADDRESS_LIMIT.0;
/// How much of files a machine can map at once: the first of these that the host has address space for.
const FILE_AREAS: [u64; 3] = [64 << 30, 2 << 30, 64 << 20];

/// One machine's tagged physical memory.
pub struct Memory {
    pub(crate) ram: Ram,
    pub(crate) files: Arc<FileArea>,
    limit: u64,
    pool: Mutex<Pool>,
    shared: AtomicBool,
    /// Bit `n` is set while a sweeper uses claim `n + 2`.
    claims: AtomicU64,
    observer: Option<Arc<dyn Observer>>,
    pub(crate) counts: PagingCounts,
}

/// What the page tables of a machine have cost so far, beyond a sweep's own changes to them.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct PagingCounts {
    /// Changes to entries that made pages capability-dirty or clean.
    pub entry_updates: AtomicU64,
    /// Faults on the first capability store to a clean page.
    pub store_faults: AtomicU64,
    /// Shootdowns, for any reason.
    pub shootdowns: AtomicU64,
}

#[derive(Clone, Default)]
struct Pool {
    /// Frames from here up have never been used. A frame is recycled before one is taken, so this is also the peak.
    untouched: u64,
    recycled: Vec<Frame>,
}

impl Memory {
    /// Reserves host address space for a guest that may map `limit` bytes. Only what it touches costs host memory.
    pub fn new(target: Target, limit: u64, observer: Option<Arc<dyn Observer>>) -> io::Result<Arc<Self>> {
        let limit = limit.min(LARGEST_LIMIT);
        let reserve = |file_bytes| Ram::new(target, (limit + limit / 4 + HEADROOM) / PAGE_SIZE, file_bytes);
        let [largest, smaller @ ..] = FILE_AREAS;
        let ram = smaller.into_iter().fold(reserve(largest), |ram, size| ram.or_else(|_| reserve(size)))?;
        let files = FileArea::new(ram.clone());
        Ok(Arc::new(Self {
            ram,
            files,
            limit,
            pool: Mutex::default(),
            shared: false.into(),
            claims: 0.into(),
            observer,
            counts: PagingCounts::default(),
        }))
    }

    /// What its page tables have cost.
    pub fn counts(&self) -> &PagingCounts {
        &self.counts
    }

    /// The target whose capabilities and page-table entries it holds.
    #[inline]
    pub fn target(&self) -> Target {
        self.ram.target
    }

    /// The most that one address space may commit.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// Who is told of accesses.
    pub fn observer(&self) -> Option<&Arc<dyn Observer>> {
        self.observer.as_ref()
    }

    /// From now on a hart does without locks only on the pages that it has to itself. The only writer so far calls this,
    /// between two sections of its [`Mmu`], before it starts a second one on another host thread.
    ///
    /// [`Mmu`]: crate::Mmu
    pub fn share(&self) {
        self.shared.store(true, Release);
    }

    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.shared.load(Acquire)
    }

    /// Bytes in use now. The pages of files are the host's, and do not count.
    pub fn resident_bytes(&self) -> u64 {
        let pool = self.pool.lock();
        (pool.untouched - pool.recycled.len() as u64) * PAGE_SIZE
    }

    /// The most bytes that were in use at once.
    pub fn peak_resident_bytes(&self) -> u64 {
        self.pool.lock().untouched * PAGE_SIZE
    }

    /// Takes a zeroed, tag-free frame.
    pub(crate) fn allocate(&self) -> Option<Frame> {
        let mut pool = self.pool.lock();
        let frame = if let Some(frame) = pool.recycled.pop() {
            drop(pool);
            self.ram.words(frame).iter().for_each(|word| word.store(0, Relaxed));
            self.tags(frame).for_each(|index| self.ram.cell(frame.granule(index)).granule().clear_tag());
            frame
        } else if !self.ram.is_file(Frame(pool.untouched)) {
            pool.untouched += 1;
            Frame(pool.untouched - 1)
        } else {
            return None;
        };
        self.ram.state(frame).store(MAPPED, Release);
        Some(frame)
    }

    /// Copies a frame that nobody is writing, with its tags.
    pub(crate) fn duplicate(&self, original: Frame) -> Option<Frame> {
        let copy = self.allocate()?;
        for (from, to) in self.ram.words(original).iter().zip(self.ram.words(copy)) {
            to.store(from.load(Relaxed), Relaxed);
        }
        for index in self.tags(original) {
            self.ram.cell(copy.granule(index)).granule().tag.store(1, Relaxed);
        }
        Some(copy)
    }

    /// Runs an access to a frame, unless that shows a file which lacks the page or loses it meanwhile.
    pub(crate) fn access<T>(&self, frame: Frame, access: impl FnOnce() -> T) -> Result<T, FaultKind> {
        if !self.ram.is_file(frame) {
            return Ok(access());
        }
        let loan = self.files.borrow(frame).ok_or(FaultKind::LostPage)?;
        let result = access();
        if self.files.has_lasted(loan) { Ok(result) } else { Err(FaultKind::LostPage) }
    }

    /// Counts another mapping of a frame. Those of files are not counted, since they last as long as their view.
    pub(crate) fn retain(&self, frame: Frame) {
        if !self.ram.is_file(frame) {
            self.ram.state(frame).fetch_add(MAPPED, AcqRel);
        }
    }

    pub(crate) fn release(&self, frame: Frame) {
        if !self.ram.is_file(frame) {
            self.let_go(frame, MAPPED);
        }
    }

    pub(crate) fn is_mapped_once(&self, frame: Frame) -> bool {
        self.ram.state(frame).load(Acquire) % PINNED == MAPPED
    }

    /// Keeps a frame from being recycled, unless it is unmapped already.
    pub(crate) fn pin(&self, frame: Frame) -> Option<PinnedFrame<'_>> {
        if self.ram.is_file(frame) {
            return Some(PinnedFrame { memory: self, frame, view: Some(self.files.view_of(frame)?) });
        }
        let pin = |state| (state % PINNED != 0).then_some(state + PINNED);
        self.ram.state(frame).fetch_update(AcqRel, Acquire, pin).ok()?;
        Some(PinnedFrame { memory: self, frame, view: None })
    }

    fn let_go(&self, frame: Frame, hold: u64) {
        if self.ram.state(frame).fetch_sub(hold, AcqRel) == hold {
            self.pool.lock().recycled.push(frame);
        }
    }

    /// Which granules of `frame` are tagged.
    #[inline]
    pub fn tags(&self, frame: Frame) -> TagMask {
        let (groups, _) = self.ram.tags(frame).as_chunks();
        let mask = TagMask(std::array::from_fn(|index| nonzero_bytes(&groups[index])));
        fence(Acquire);
        mask
    }

    /// The first granule of `frame` from `start` on that is tagged, or the number of its granules.
    #[inline]
    pub(crate) fn next_tag(&self, frame: Frame, start: usize) -> usize {
        const GROUP: usize = u64::BITS as usize;
        let (groups, _) = self.ram.tags(frame).as_chunks::<GROUP>();
        let mut wanted = u64::MAX << (start % GROUP);
        for (number, group) in groups.iter().enumerate().skip(start / GROUP) {
            if let bits @ 1.. = nonzero_bytes(group) & wanted {
                return number * GROUP + bits.trailing_zeros() as usize;
            }
            wanted = u64::MAX;
        }
        GRANULES_PER_PAGE
    }

    /// Reads a capability. It may be torn if a hart that has the page to itself is storing to it.
    pub fn read_cap(&self, addr: PhysAddr) -> Capability {
        self.ram.cell(addr).granule().read_validated()
    }

    pub(crate) fn write_cap(&self, addr: PhysAddr, capability: Capability) {
        let granule = self.ram.cell(addr).granule();
        granule.locked(|| granule.write(capability));
    }

    /// Reads bytes that lie in one frame.
    pub(crate) fn read(&self, addr: PhysAddr, buffer: &mut [u8]) {
        let cell = |index: usize| self.ram.cell(PhysAddr(addr.0 + index as u64));
        let head = (addr.0.wrapping_neg() as usize % 8).min(buffer.len());
        let tail = head + (buffer.len() - head) / 8 * 8;
        for index in (0..head).chain(tail..buffer.len()) {
            buffer[index] = cell(index).load();
        }
        for index in (head..tail).step_by(8) {
            buffer[index..index + 8].copy_from_slice(&cell(index).load::<u64>().to_le_bytes());
        }
    }

    /// Writes bytes that lie in one frame, and clears the tags over them.
    pub(crate) fn write(&self, addr: PhysAddr, bytes: &[u8]) {
        let (shared, end) = (self.is_shared(), addr.0 + bytes.len() as u64);
        let mut start = addr.0;
        while start < end {
            let stop = end.min((start / LOCK_SPAN + 1) * LOCK_SPAN);
            let write = || self.write_span(start, &bytes[(start - addr.0) as usize..(stop - addr.0) as usize]);
            if shared {
                self.ram.cell(PhysAddr(start)).granule().locked(write)
            } else {
                write()
            }
            start = stop;
        }
    }

    /// Fills bytes that lie in one frame with a repeating word, and clears the tags over them.
    pub(crate) fn fill(&self, addr: PhysAddr, len: usize, word: u64) {
        if let Some(bytes) = word.to_le_bytes().get(..len) {
            return self.write(addr, bytes);
        }
        let end = addr.0 + len as u64;
        if !(addr.0 | end).is_multiple_of(GRANULE_SIZE) {
            let pattern = [word.to_le_bytes(); LOCK_SPAN as usize / 8];
            for start in (addr.0..end).step_by(LOCK_SPAN as usize) {
                self.write(PhysAddr(start), &pattern.as_flattened()[..LOCK_SPAN.min(end - start) as usize]);
            }
            return;
        }
        // Every reused block comes this way.
        let shared = self.is_shared();
        let mut start = addr.0;
        while start < end {
            let stop = end.min((start / LOCK_SPAN + 1) * LOCK_SPAN);
            let fill = || {
                for at in (start..stop).step_by(GRANULE_SIZE as usize) {
                    let granule = self.ram.cell(PhysAddr(at)).granule();
                    granule.words.iter().for_each(|half| half.store(word, Relaxed));
                    granule.clear_tag();
                }
            };
            if shared {
                self.ram.cell(PhysAddr(start)).granule().locked(fill)
            } else {
                fill()
            }
            start = stop;
        }
    }

    fn write_span(&self, mut addr: u64, mut bytes: &[u8]) {
        while let Some(&byte) = bytes.first() {
            let cell = self.ram.cell(PhysAddr(addr));
            let written = match bytes.first_chunk() {
                Some(&word) if addr.is_multiple_of(8) => {
                    cell.store(u64::from_le_bytes(word));
                    8
                }
                _ => {
                    cell.store(byte);
                    1
                }
            };
            (addr, bytes) = (addr + written as u64, &bytes[written..]);
            if bytes.is_empty() || addr.is_multiple_of(GRANULE_SIZE) {
                cell.granule().clear_tag();
            }
        }
    }

    pub(crate) fn claim<'a>(&'a self, witnessed: Option<&'a AddressSpace>) -> Claim<'a> {
        let mut attempts = 0;
        loop {
            let take_lowest = |taken: u64| taken.checked_add(1).map(|next| taken | next);
            if let Ok(taken) = self.claims.fetch_update(Acquire, Relaxed, take_lowest) {
                return Claim { memory: self, witnessed, slot: taken.trailing_ones() as u8 };
            }
            back_off(&mut attempts);
        }
    }
}

/// A sweeper's right to clear tags without locking.
pub struct Claim<'a> {
    memory: &'a Memory,
    /// The address space, if it has witnesses to tell.
    witnessed: Option<&'a AddressSpace>,
    slot: u8,
}

impl Claim<'_> {
    /// Clears the tag at `addr` if what is there now `is_dead`, and says whether it did. A racing store always wins.
    #[inline]
    pub fn revoke_if(&mut self, addr: PhysAddr, is_dead: impl FnOnce(Capability) -> bool) -> bool {
        let mut judged = Capability::NULL;
        let revoked = self.memory.ram.cell(addr).granule().revoke_if(self.slot + 2, |capability| {
            judged = capability;
            is_dead(capability)
        });
        if let Some(space) = self.witnessed.filter(|_| revoked) {
            let is_shared = self.memory.ram.state(addr.frame()).load(Acquire) % PINNED > MAPPED;
            space.report_denial(judged, if is_shared { Denial::SweptShared(addr) } else { Denial::Swept(addr) });
        }
        revoked
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.memory.claims.fetch_and(!(1 << self.slot), Release);
    }
}

/// A frame that will not be recycled while this exists, even if its page is unmapped.
pub struct PinnedFrame<'a> {
    memory: &'a Memory,
    frame: Frame,
    /// What holds the frame, if it shows a file.
    view: Option<Arc<FileView>>,
}

impl PinnedFrame<'_> {
    /// The frame.
    #[inline]
    pub fn frame(&self) -> Frame {
        self.frame
    }

    /// Which granules are tagged.
    #[inline]
    pub fn tags(&self) -> TagMask {
        self.memory.tags(self.frame)
    }

    /// Clears every tag, and tells no witness: like overwriting the frame, it judges no capability.
    pub fn strip(&self) {
        let mut claim = self.memory.claim(None);
        self.tags().for_each(|index| _ = claim.revoke_if(self.frame.granule(index), |_| true));
    }

    /// The granules in `tags` whose contents pass `test`. It takes no lock, so a value that is being stored may be
    /// seen torn: confirm with [`Claim::revoke_if`].
    #[inline]
    pub fn select(&self, tags: TagMask, test: impl FnMut(Capability) -> bool) -> TagMask {
        // The usual target has a loop of its own, in which the layout is a constant.
        match self.memory.target() {
            usual if usual == Target::default() => self.select_in(Target::default(), tags, test),
            other => self.select_in(other, tags, test),
        }
    }

    #[inline(always)]
    fn select_in(&self, target: Target, tags: TagMask, mut test: impl FnMut(Capability) -> bool) -> TagMask {
        let (granules, _) = self.memory.ram.words(self.frame).as_chunks::<2>();
        let mut selected = TagMask::default();
        for ((granules, mut bits), selected) in granules.chunks_exact(64).zip(tags.0).zip(&mut selected.0) {
            while bits != 0 {
                let index = bits.trailing_zeros() as usize % 64;
                let [address, metadata] = &granules[index];
                let capability = Capability::from_parts(true, metadata.load(Relaxed), address.load(Relaxed));
                if test(capability.in_target(target)) {
                    std::hint::cold_path();
                    *selected |= 1 << index;
                }
                bits &= bits - 1;
            }
        }
        selected
    }
}

impl Drop for PinnedFrame<'_> {
    fn drop(&mut self) {
        if self.view.is_none() {
            self.memory.let_go(self.frame, PINNED);
        }
    }
}

/// A set of the granules in a page. It iterates over their indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TagMask([u64; GRANULES_PER_PAGE / 64]);

impl TagMask {
    /// The set of one granule.
    pub fn only(index: usize) -> Self {
        let mut mask = Self::default();
        mask.0[index % GRANULES_PER_PAGE / 64] = 1 << (index % 64);
        mask
    }

    /// Whether the set is empty.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0 == [0; 4]
    }

    /// The number of granules in the set.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

impl Iterator for TagMask {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let (index, word) = self.0.iter_mut().enumerate().find(|(_, word)| **word != 0)?;
        let bit = word.trailing_zeros() as usize;
        *word &= *word - 1;
        Some(index * 64 + bit)
    }
}
