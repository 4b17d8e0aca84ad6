//! What is mapped where, whether or not its pages have frames yet.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::{Access, Addr, FileView, Frame};

bitflags::bitflags! {
    /// What a mapping allows. The values are those of `mmap`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Protection: u8 {
        /// Loads.
        const READ = 1;
        /// Stores, and loads with them.
        const WRITE = 2;
        /// Instruction fetches.
        const EXECUTE = 4;
        /// Loads and stores.
        const READ_WRITE = 3;
    }
}

impl Protection {
    pub(crate) fn allows(self, access: Access) -> bool {
        self.intersects(match access {
            Access::Read => Self::READ_WRITE,
            Access::Write => Self::WRITE,
            Access::Execute => Self::EXECUTE,
        })
    }
}

/// Whether a mapping can hold tags, and what `fork` does with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sharing {
    /// Holds tags, and is copied on write.
    Private,
    /// Shared with children. It holds no tags, because no one process's revoker could judge them.
    Shared,
    /// Holds tags while only one process has it. [`AddressSpace::share_out`](crate::AddressSpace::share_out) makes it
    /// `Shared`.
    NotYetShared,
    /// A revoker's table. It holds no tags, is copied at once, and keeps its frames for good.
    Metadata,
}

/// The kind of a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mapping {
    /// What it allows.
    pub protection: Protection,
    /// Whether it holds tags, and what `fork` does with it.
    pub sharing: Sharing,
    /// Whether it counts against the memory limit while it is writable.
    pub counted: bool,
}

impl Mapping {
    /// A mapping that counts against the memory limit.
    pub const fn new(protection: Protection, sharing: Sharing) -> Self {
        Self { protection, sharing, counted: true }
    }

    /// Ordinary memory.
    pub const fn private(protection: Protection) -> Self {
        Self::new(protection, Sharing::Private)
    }

    /// The same, but free of the limit: for stacks and tables, which are mostly never touched.
    #[must_use]
    pub const fn uncounted(self) -> Self {
        Self { counted: false, ..self }
    }
}

/// A run of pages that are mapped alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// Its addresses.
    pub range: Range<Addr>,
    /// How they are mapped.
    pub mapping: Mapping,
    pub(crate) file: Option<FileWindow>,
}

/// Where a region's pages come from, if they do not start as zeros.
#[derive(Clone, Debug)]
pub(crate) struct FileWindow {
    pub view: Arc<FileView>,
    /// An offset in the file less the address that shows it. It wraps.
    pub displacement: u64,
}

impl FileWindow {
    pub fn frame_at(&self, addr: Addr) -> Frame {
        self.view.frame_at(addr.0.wrapping_add(self.displacement))
    }
}

impl PartialEq for FileWindow {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.view, &other.view) && self.displacement == other.displacement
    }
}

impl Eq for FileWindow {}

impl Region {
    /// Whether its pages start as a file's, and not as zeros.
    pub fn shows_file(&self) -> bool {
        self.file.is_some()
    }

    /// The same pages at addresses that are `distance` higher, which wraps.
    pub(crate) fn shifted(self, distance: u64) -> Self {
        let file = self.file.map(|file| FileWindow { displacement: file.displacement.wrapping_sub(distance), ..file });
        Self { range: self.range.start + distance..self.range.end + distance, file, ..self }
    }

    fn continues(&self, before: &Self) -> bool {
        before.range.end == self.range.start && before.mapping == self.mapping && before.file == self.file
    }

    pub(crate) fn commitment(&self) -> u64 {
        let counts = self.mapping.counted && self.mapping.protection.contains(Protection::WRITE);
        if counts { self.range.end - self.range.start } else { 0 }
    }
}

/// Disjoint regions, by start address.
#[derive(Clone, Default)]
pub(crate) struct Regions {
    by_start: BTreeMap<Addr, Region>,
    committed: u64,
}

impl Regions {
    pub fn committed(&self) -> u64 {
        self.committed
    }

    pub fn find(&self, addr: Addr) -> Option<&Region> {
        self.by_start.range(..=addr).next_back().map(|(_, region)| region).filter(|region| addr < region.range.end)
    }

    /// The parts of regions that lie in `range`.
    pub fn within(&self, range: &Range<Addr>) -> Vec<Region> {
        if range.is_empty() {
            return Vec::new();
        }
        let first = self.find(range.start).map_or(range.start, |region| region.range.start);
        let clip = |(_, region): (_, &Region)| Region {
            range: region.range.start.max(range.start)..region.range.end.min(range.end),
            ..region.clone()
        };
        self.by_start.range(first..range.end).map(clip).collect()
    }

    pub fn remove(&mut self, range: &Range<Addr>) {
        self.split_at(range.start);
        self.split_at(range.end);
        for region in self.within(range) {
            self.by_start.remove(&region.range.start);
            self.committed -= region.commitment();
        }
    }

    /// Adds a region where there is none.
    pub fn insert(&mut self, region: Region) {
        self.committed += region.commitment();
        match self.by_start.range_mut(..region.range.start).next_back() {
            Some((_, before)) if region.continues(before) => {
                before.range.end = region.range.end;
            }
            _ => drop(self.by_start.insert(region.range.start, region)),
        }
    }

    fn split_at(&mut self, addr: Addr) {
        if let Some((_, region)) = self.by_start.range_mut(..addr).next_back().filter(|(_, r)| addr < r.range.end) {
            let upper = Region { range: addr..region.range.end, ..region.clone() };
            region.range.end = addr;
            self.by_start.insert(addr, upper);
        }
    }
}
