//! A word beside each granule of a process's memory.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_mmu::{ADDRESS_LIMIT, GRANULE_SIZE, PAGE_SIZE};

use super::{HowLost, Note};

const GRANULES_PER_PAGE: usize = (PAGE_SIZE / GRANULE_SIZE) as usize;
const PAGES_PER_DIRECTORY: usize = 1 << 13;
const DIRECTORY_SPAN: u64 = PAGES_PER_DIRECTORY as u64 * PAGE_SIZE;
const DIRECTORIES: usize = ADDRESS_LIMIT.0.div_ceil(DIRECTORY_SPAN) as usize;

type Page = [AtomicU64; GRANULES_PER_PAGE];
type Directory = Box<[OnceLock<Box<Page>>; PAGES_PER_DIRECTORY]>;

/// Why bytes that a capability covers may not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// They lie past the end of an object whose bounds were rounded up.
    Padding,
    /// Their object has gone.
    Ended,
}

/// A granule's note, and in the second byte how many of its last bytes are padding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mark(u64);

impl Mark {
    pub(super) const NONE: Self = Self(0);
    const ENDED: u8 = u8::MAX;
    const BARRIER_BITS: u64 = (u8::MAX as u64) << u8::BITS;

    fn barring(bytes: u8) -> Self {
        Self(u64::from(bytes) << u8::BITS)
    }

    #[inline]
    pub(super) fn note(self) -> Option<Note> {
        Note::unpack(self.0)
    }

    /// Whether it has no barrier, and no note that loaded data would inherit.
    #[inline(always)]
    pub(super) fn is_hidden_from_loads(self) -> bool {
        self.0 as u16 <= HowLost::PLAIN_KINDS.into()
    }

    /// Whether it has no barrier, and stays as it is when plain data is stored over `bytes`.
    #[inline(always)]
    pub(super) fn outlasts_store(self, bytes: u16) -> bool {
        let pointers_bytes = (self.0 >> u16::BITS) as u16;
        self == Self::NONE || self.0 & Self::BARRIER_BITS == 0 && pointers_bytes != 0 && pointers_bytes & bytes == 0
    }

    fn with_note(self, note: Option<Note>) -> Self {
        Self(self.0 & Self::BARRIER_BITS | Note::pack(note))
    }

    /// What bars the byte at `address`, which lies in this granule.
    #[inline]
    pub(super) fn barrier(self, address: u64) -> Option<Barrier> {
        match (self.0 >> u8::BITS) as u8 {
            Self::ENDED => Some(Barrier::Ended),
            padding => (address % GRANULE_SIZE + u64::from(padding) >= GRANULE_SIZE).then_some(Barrier::Padding),
        }
    }
}

/// The notes and barriers of one process, which all its harts share. Only pages that have had any take memory.
pub struct Shadow(Box<[OnceLock<Directory>; DIRECTORIES]>);

fn empty<T, const N: usize>() -> Box<[OnceLock<T>; N]> {
    let entries: Box<[_]> = std::iter::repeat_with(OnceLock::new).take(N).collect();
    entries.try_into().unwrap_or_else(|_| unreachable!("the length is right"))
}

/// The indices of an address's directory, page and granule.
#[inline(always)]
fn indices(address: u64) -> [usize; 3] {
    [address / DIRECTORY_SPAN, address % DIRECTORY_SPAN / PAGE_SIZE, address % PAGE_SIZE / GRANULE_SIZE]
        .map(|index| index as usize)
}

fn granules(range: Range<u64>) -> impl Iterator<Item = u64> {
    let first = if range.is_empty() { range.end } else { range.start - range.start % GRANULE_SIZE };
    (first..range.end).step_by(GRANULE_SIZE as usize)
}

impl Default for Shadow {
    fn default() -> Self {
        Self(empty())
    }
}

impl Clone for Shadow {
    fn clone(&self) -> Self {
        let copy = Self::default();
        let directories = (0..).step_by(DIRECTORY_SPAN as usize).zip(self.0.iter());
        for (start, _) in directories.filter(|(_, directory)| directory.get().is_some()) {
            self.visit(start..start + DIRECTORY_SPAN, |address, mark| copy.set(address, mark));
        }
        copy
    }
}

impl Shadow {
    #[inline(always)]
    fn page(&self, address: u64) -> Option<&Page> {
        let [directory, page, _] = indices(address);
        self.0.get(directory)?.get()?.get(page)?.get().map(|page| &**page)
    }

    #[inline(always)]
    pub(super) fn get(&self, address: u64) -> Mark {
        let [.., granule] = indices(address);
        self.page(address).map_or(Mark::NONE, |page| Mark(page[granule].load(Relaxed)))
    }

    fn set(&self, address: u64, mark: Mark) {
        let [directory, page, granule] = indices(address);
        let Some(directory) = self.0.get(directory) else { return };
        let page = &directory.get_or_init(empty)[page];
        page.get_or_init(|| Box::new([const { AtomicU64::new(0) }; _]))[granule].store(mark.0, Relaxed);
    }

    pub(super) fn set_note(&self, address: u64, note: Option<Note>) {
        let old = self.get(address);
        if old.with_note(note) != old {
            self.set(address, old.with_note(note));
        }
    }

    /// Shows `visit` each granule of `range` that has a mark.
    fn visit(&self, range: Range<u64>, mut visit: impl FnMut(u64, Mark)) {
        for start in (range.start - range.start % PAGE_SIZE..range.end).step_by(PAGE_SIZE as usize) {
            let Some(page) = self.page(start) else { continue };
            for address in granules(range.start.max(start)..range.end.min(start + PAGE_SIZE)) {
                let [.., granule] = indices(address);
                let mark = Mark(page[granule].load(Relaxed));
                if mark != Mark::NONE {
                    visit(address, mark);
                }
            }
        }
    }

    /// Starts the life of an object of `size` bytes with these `bounds`. The rest of them is padding.
    pub fn begin(&self, bounds: Range<u64>, size: u64) {
        self.clear(bounds.clone());
        let end = bounds.start.saturating_add(size);
        for granule in granules(end..bounds.end) {
            self.set(granule, Mark::barring((granule + GRANULE_SIZE - end.max(granule)) as u8));
        }
    }

    /// Bars all of an object.
    pub fn end(&self, bounds: Range<u64>) {
        granules(bounds).for_each(|granule| self.set(granule, Mark::barring(Mark::ENDED)));
    }

    /// Removes the notes and the barriers of `range`.
    pub fn clear(&self, range: Range<u64>) {
        self.visit(range, |granule, _| self.set(granule, Mark::NONE));
    }

    /// Removes the notes of `range`, which the host has written.
    pub fn forget_notes(&self, range: Range<u64>) {
        self.visit(range, |granule, _| self.set_note(granule, None));
    }

    /// Copies notes, as the host has copied the granules.
    pub fn copy_notes(&self, from: Range<u64>, to: u64) {
        self.visit(from.clone(), |granule, mark| self.set_note(to + granule.saturating_sub(from.start), mark.note()));
    }

    /// What bars an access within an object's bounds. Barriers reach to the end of those, so its last byte tells.
    #[inline]
    pub fn barrier(&self, address: u64, size: u64) -> Option<Barrier> {
        let last = address.wrapping_add(size.checked_sub(1)?);
        self.get(last).barrier(last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_starts_at_the_exact_byte_and_goes_with_its_object() {
        const BASE: u64 = DIRECTORY_SPAN - PAGE_SIZE;
        const LENGTH: u64 = PAGE_SIZE + 48;
        let shadow = Shadow::default();
        for size in (LENGTH - 70..=LENGTH).chain([0, 1]) {
            shadow.begin(BASE..BASE + LENGTH, size);
            let copy = shadow.clone();
            for offset in 0..LENGTH {
                assert_eq!(copy.barrier(BASE + offset, 1), (offset >= size).then_some(Barrier::Padding));
            }
            shadow.end(BASE..BASE + LENGTH);
            assert_eq!(shadow.barrier(BASE, LENGTH), Some(Barrier::Ended));
        }
        assert_eq!(shadow.barrier(u64::MAX - 1, 2), None);
    }
}
