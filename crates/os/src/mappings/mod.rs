//! The memory that a guest maps for itself: its images, its stack, and what `mmap` and `brk` give it.
//!
//! The heap and the revoker's tables are not listed here, so no system call can change them.

mod file;
mod reservations;
mod resize;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::{Capability, alignment_mask, representable_length};
use capsweep_io::{Errno, HostFile};
use capsweep_link::{LOW_MEMORY, is_low};
use capsweep_mmu::{Addr, AddressSpace, MapError, Mapping, PAGE_SIZE, Protection, Sharing};
use rangemap::RangeMap;

use crate::mappings::file::MappedFile;
use crate::mappings::reservations::Reservations;

pub use self::file::FileRequest;
pub use self::resize::Destination;

/// Where mappings go that have no address of their own.
const CHOSEN: Range<u64> = 0x4000_0000..LOW_MEMORY.end;
/// Quarantined addresses cost no memory but their page tables, which this keeps to 16 MiB.
const MOST_WAITING: u64 = 8 << 30;

/// What a process has mapped and reserved.
pub struct Mappings {
    space: Arc<AddressSpace>,
    areas: RangeMap<u64, Area>,
    reservations: Reservations,
    /// Without capabilities there is nothing to pad for, and nothing that quarantine would protect.
    has_capabilities: bool,
    /// From the end of the image to the program break.
    data_segment: Range<u64>,
    /// The upper halves of the capabilities that lay in shared memory when `fork` handed it on.
    stripped_by_fork: Arc<BTreeSet<u64>>,
}

/// What the address space does not record about a run of pages.
#[derive(Clone, PartialEq, Eq)]
struct Area {
    maximum: Protection,
    inheritance: Inheritance,
    shared: Option<Shared>,
    file: Option<MappedFile>,
}

impl Area {
    /// Follows its pages to addresses that are `distance` higher, which wraps.
    fn shift(&mut self, distance: u64) {
        if let Some(Shared::Anonymous { start, .. }) = &mut self.shared {
            *start = start.wrapping_add(distance);
        }
        self.file.iter_mut().for_each(|file| file.shift(distance));
    }
}

/// What a shared mapping shares.
#[derive(Clone, PartialEq, Eq)]
enum Shared {
    /// Memory that `fork` hands on, and the address at which this process has its first page.
    Anonymous {
        identity: Identity,
        start: u64,
    },
    File,
}

/// Equal only to its clones.
#[derive(Clone, Default, Eq)]
struct Identity(Arc<()>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Names a byte of a shared mapping alike in every process, and through every mapping of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SharedPlace {
    Anonymous { identity: usize, offset: u64 },
    File { inode: u64, offset: u64 },
}

/// What a child of `fork` finds in a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inheritance {
    /// A copy, or the same memory if the mapping is shared.
    Contents,
    Zeros,
    Nothing,
}

/// What to map.
#[derive(Clone)]
pub struct Request {
    pub protection: Protection,
    /// The most that `mprotect` may grant.
    pub maximum: Protection,
    pub is_shared: bool,
    /// Stacks are mostly never touched, so they do not count against the memory limit.
    pub is_stack: bool,
    pub file: Option<FileRequest>,
}

impl Request {
    /// Zero-filled memory of the process's own.
    pub fn private(protection: Protection) -> Self {
        Self { protection, maximum: Protection::all(), is_shared: false, is_stack: false, file: None }
    }

    /// A file, which other processes and later runs can read, is beyond the reach of this process's revoker.
    pub fn holds_tags(&self) -> bool {
        !self.is_shared || self.file.is_none()
    }

    /// The most protection that the mapping can have, unless it cannot even have what is asked for.
    fn checked_maximum(&self) -> Result<Protection, Errno> {
        let file = self.file.as_ref().filter(|_| self.is_shared);
        let maximum = self.maximum & file.map_or(Protection::all(), FileRequest::allowed);
        if maximum.contains(self.protection) { Ok(maximum) } else { Err(Errno::EACCES) }
    }

    fn mapping(&self) -> Mapping {
        let sharing = match (self.is_shared, &self.file) {
            (false, _) => Sharing::Private,
            (true, None) => Sharing::NotYetShared,
            (true, Some(_)) => Sharing::Shared,
        };
        let mapping = Mapping::new(self.protection, sharing);
        let is_on_disk = self.is_shared && self.file.is_some();
        if self.is_stack || is_on_disk { mapping.uncounted() } else { mapping }
    }
}

/// Reserving.
impl Mappings {
    pub fn new(space: Arc<AddressSpace>, has_capabilities: bool) -> Self {
        Self {
            space,
            areas: RangeMap::new(),
            reservations: Reservations::new(CHOSEN),
            has_capabilities,
            data_segment: 0..0,
            stripped_by_fork: Arc::default(),
        }
    }

    /// Finds room for `length` bytes, padded so that a capability can cover exactly that room.
    ///
    /// It is at `hint` if that is free. `length` is whole pages, and `alignment` a power of two.
    pub fn find_room(&self, hint: u64, length: u64, alignment: u64) -> Option<Range<u64>> {
        let (length, natural) = self.padded(length)?;
        let alignment = alignment.max(natural);
        let above_hint = (hint != 0 && hint < LOW_MEMORY.end).then(|| hint.max(LOW_MEMORY.start)..LOW_MEMORY.end);
        let hinted = above_hint.and_then(|area| self.reservations.find_near(&area, length, alignment));
        hinted.or_else(|| self.reservations.find(length, alignment))
    }

    /// The padded room for `length` bytes at `start`, if it is free.
    pub fn room_at(&self, start: u64, length: u64) -> Option<Range<u64>> {
        let (length, alignment) = self.padded(length)?;
        let room = start..start.checked_add(length)?;
        (start.is_multiple_of(alignment) && is_low(&room) && self.reservations.is_free(&room)).then_some(room)
    }

    fn padded(&self, length: u64) -> Option<(u64, u64)> {
        (length <= LOW_MEMORY.end).then(|| match self.has_capabilities {
            true => (representable_length(length), (!alignment_mask(length) + 1).max(PAGE_SIZE)),
            false => (length, PAGE_SIZE),
        })
    }

    /// Reserves `room` if it is free, and says whether it was.
    pub fn reserve(&mut self, room: Range<u64>) -> bool {
        let is_free = self.reservations.is_free(&room);
        if is_free {
            self.reservations.reserve(room);
        }
        is_free
    }

    /// Whether one live reservation holds all of `range`.
    pub fn is_reserved(&self, range: &Range<u64>) -> bool {
        self.reservations.holding(range).is_some()
    }

    /// Whether `address` was unmapped, and waits for its capabilities to be revoked.
    pub fn is_quarantined(&self, address: u64) -> bool {
        self.reservations.is_quarantined(address)
    }

    /// Whether so many addresses wait for an epoch that one should start, although the heap has not asked for it.
    pub fn wants_epoch(&self) -> bool {
        self.reservations.waiting() > MOST_WAITING
    }

    /// Whether an epoch would free any addresses.
    pub fn has_quarantine(&self) -> bool {
        self.reservations.has_quarantine()
    }

    /// The ranges, in order, in which no capability may be based once the epoch that now begins has ended. Having
    /// VMEM is no exemption from this.
    pub fn begin_epoch(&mut self) -> Vec<Range<u64>> {
        self.reservations.begin_epoch()
    }

    /// Frees for reuse what [`begin_epoch`](Self::begin_epoch) returned, and returns it again.
    pub fn end_epoch(&mut self) -> Vec<Range<u64>> {
        self.reservations.end_epoch()
    }
}

/// Mapping. Every range is whole pages, and not empty.
impl Mappings {
    /// Maps `length` bytes at the start of free `room`, and reserves all of it. The rest is a guard.
    pub fn map_new(&mut self, room: Range<u64>, length: u64, request: &Request) -> Result<(), Errno> {
        self.map(room.start..room.start + length, request)?;
        self.reservations.reserve(room);
        Ok(())
    }

    /// Maps `range`, which is reserved, in the place of whatever was there.
    pub fn map(&mut self, range: Range<u64>, request: &Request) -> Result<(), Errno> {
        let maximum = request.checked_maximum()?;
        let show = |file| MappedFile::new(self.space.memory(), file, &range, request.is_shared);
        let file = request.file.as_ref().map(show).transpose()?;
        let shared = request.is_shared.then(|| match file {
            Some(_) => Shared::File,
            None => Shared::Anonymous { identity: Identity::default(), start: range.start },
        });
        self.install(range, request.mapping(), Area { maximum, inheritance: Inheritance::Contents, shared, file })
    }

    /// Maps `range` in the place of whatever was there, reserved or not, and leaves that if it fails.
    pub fn map_over(&mut self, range: Range<u64>, request: &Request) -> Result<(), Errno> {
        self.map(range.clone(), request)?;
        self.reservations.release(range.clone());
        self.reservations.reserve(range);
        Ok(())
    }

    fn install(&mut self, range: Range<u64>, mapping: Mapping, area: Area) -> Result<(), Errno> {
        match &area.file {
            Some(file) => self.space.map_file(addresses(&range), mapping, file.view(), file.offset_at(range.start)),
            None => self.space.map(addresses(&range), mapping),
        }
        .map_err(errno)?;
        self.areas.insert(range, area);
        Ok(())
    }

    /// Unmaps whatever is in `range`. A reservation whose last page goes is quarantined.
    pub fn unmap(&mut self, range: Range<u64>) {
        self.parts(&range).iter().for_each(|(part, _)| self.remove_pages(part));
        self.areas.remove(range.clone());
        if !self.has_capabilities {
            self.reservations.release(range);
        } else if let Some(emptied) = self.reservations.holding(&range).filter(|whole| !self.areas.overlaps(whole)) {
            self.reservations.retire(emptied);
        }
    }

    fn remove_pages(&self, range: &Range<u64>) {
        self.space.unmap(addresses(range)).expect("what was mapped is a valid range");
    }

    pub fn protect(&mut self, range: Range<u64>, protection: Protection) -> Result<(), Errno> {
        if self.whole_parts(&range)?.iter().any(|(_, area)| !area.maximum.contains(protection)) {
            return Err(Errno::EACCES);
        }
        self.space.protect(addresses(&range), protection).map_err(errno)
    }

    /// Lowers the most that [`protect`](Self::protect) may grant.
    pub fn lower_maximum(&mut self, range: Range<u64>, maximum: Protection) -> Result<(), Errno> {
        self.change(&range, |area| area.maximum &= maximum)
    }

    pub fn set_inheritance(&mut self, range: Range<u64>, inheritance: Inheritance) -> Result<(), Errno> {
        self.change(&range, |area| area.inheritance = inheritance)
    }

    fn change(&mut self, range: &Range<u64>, change: impl Fn(&mut Area)) -> Result<(), Errno> {
        for (part, mut area) in self.whole_parts(range)? {
            change(&mut area);
            self.areas.insert(part, area);
        }
        Ok(())
    }

    /// Gives back the frames of the private pages in `range`, which then read as zeros, or as their file.
    pub fn discard(&self, range: Range<u64>) -> Result<(), Errno> {
        self.whole_parts(&range)?;
        let regions = self.space.regions(addresses(&range)).into_iter();
        let mut private = regions.filter(|region| region.mapping.sharing == Sharing::Private);
        private.try_for_each(|region| self.space.discard(region.range)).map_err(errno)
    }

    /// Makes private pages anonymous zeros, even if they showed a file.
    fn wipe(&mut self, range: &Range<u64>, area: &Area) -> Result<(), Errno> {
        self.space.regions(addresses(range)).into_iter().try_for_each(|region| {
            self.install(region.range.start.0..region.range.end.0, region.mapping, Area { file: None, ..area.clone() })
        })
    }

    /// The files that are mapped as shared in `range`, all of which must be mapped.
    pub fn shared_files(&self, range: &Range<u64>) -> Result<Vec<Arc<HostFile>>, Errno> {
        let shared = self.whole_parts(range)?.into_iter().filter(|(_, area)| area.shared.is_some());
        Ok(shared.filter_map(|(_, area)| Some(area.file?.host().clone())).collect())
    }

    /// Lets go of the open files, and so of their locks, when the process ends. Its memory can still be inspected.
    pub fn close_files(&mut self) {
        let files: Vec<_> = self.areas.iter().filter(|(_, area)| area.file.is_some()).collect();
        let closed = |(range, area): (&Range<u64>, &Area)| (range.clone(), Area { file: None, ..area.clone() });
        self.areas.extend(files.into_iter().map(closed).collect::<Vec<_>>());
    }

    /// Whether any page of `range` is mapped.
    pub fn overlaps(&self, range: &Range<u64>) -> bool {
        self.areas.overlaps(range)
    }

    /// Whether every page of `range` is mapped.
    pub fn covers(&self, range: &Range<u64>) -> bool {
        self.areas.gaps(range).next().is_none()
    }

    /// What `address` shows, if it is in a shared mapping.
    pub fn shared_place(&self, address: u64) -> Option<SharedPlace> {
        let area = self.areas.get(&address)?;
        match area.shared.as_ref()? {
            Shared::Anonymous { identity, start } => {
                let identity = Arc::as_ptr(&identity.0).addr();
                Some(SharedPlace::Anonymous { identity, offset: address.wrapping_sub(*start) })
            }
            Shared::File => area
                .file
                .as_ref()
                .map(|file| SharedPlace::File { inode: file.inode(), offset: file.offset_at(address) }),
        }
    }

    /// Readies shared memory for a second process, which neither's revoker could answer for. The world must be stopped.
    pub(crate) fn share_out(&mut self) {
        let stripped = self.space.share_out();
        if !stripped.is_empty() {
            Arc::make_mut(&mut self.stripped_by_fork).extend(stripped.iter().map(|pointer| pointer.metadata()));
        }
    }

    /// Whether `fork` took the tag from a pointer like this one, because it lay in shared memory.
    pub fn was_stripped_by_fork(&self, pointer: Capability) -> bool {
        self.stripped_by_fork.contains(&pointer.metadata())
    }

    /// Whether any page of `range` is in a shared mapping.
    pub fn shares_any(&self, range: &Range<u64>) -> bool {
        self.areas.overlapping(range).any(|(_, area)| area.shared.is_some())
    }

    fn parts(&self, range: &Range<u64>) -> Vec<(Range<u64>, Area)> {
        let clip = |part: &Range<u64>| part.start.max(range.start)..part.end.min(range.end);
        self.areas.overlapping(range).map(|(part, area)| (clip(part), area.clone())).collect()
    }

    fn whole_parts(&self, range: &Range<u64>) -> Result<Vec<(Range<u64>, Area)>, Errno> {
        if self.covers(range) { Ok(self.parts(range)) } else { Err(Errno::ENOMEM) }
    }

    /// The mappings of a child, whose `space` has just been forked from this one's.
    pub fn fork(&self, space: Arc<AddressSpace>) -> Result<Self, Errno> {
        let mut child = self.twin(space);
        for (range, area) in self.areas.iter() {
            match area.inheritance {
                Inheritance::Contents => {}
                Inheritance::Zeros => child.wipe(range, area)?,
                Inheritance::Nothing => child.unmap(range.clone()),
            }
        }
        Ok(child)
    }

    /// The same records, for a copy of the address space.
    pub(crate) fn twin(&self, space: Arc<AddressSpace>) -> Self {
        Self {
            space,
            areas: self.areas.clone(),
            reservations: self.reservations.clone(),
            data_segment: self.data_segment.clone(),
            stripped_by_fork: self.stripped_by_fork.clone(),
            ..*self
        }
    }
}

pub fn addresses(range: &Range<u64>) -> Range<Addr> {
    Addr(range.start)..Addr(range.end)
}

fn errno(error: MapError) -> Errno {
    if error == MapError::BadRange { Errno::EINVAL } else { Errno::ENOMEM }
}
