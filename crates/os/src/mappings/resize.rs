//! The program break, and growing and moving mappings. Only guests without capabilities do these.

use std::ops::Range;

use capsweep_io::Errno;
use capsweep_link::LOW_MEMORY;
use capsweep_mmu::{Addr, PAGE_SIZE, Protection};

use super::errno;
use crate::mappings::{Area, Mappings, Request, Shared, addresses};

/// Where a mapping may go if it is to change its size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Unmoved,
    Anywhere,
    /// In the place of whatever is at this address.
    At(u64),
}

impl Mappings {
    pub fn start_data_segment(&mut self, address: u64) {
        self.data_segment = address..address;
    }

    /// Moves the break to `wanted` if it can, and returns where it is.
    pub fn move_break(&mut self, wanted: u64) -> u64 {
        if (self.data_segment.start..LOW_MEMORY.end).contains(&wanted) {
            let [old, new] = [self.data_segment.end, wanted].map(|end| end.next_multiple_of(PAGE_SIZE));
            if new < old {
                self.unmap(new..old);
            }
            let request = Request::private(Protection::READ_WRITE);
            if new <= old
                || self.room_at(old, new - old).is_some_and(|room| self.map_new(room, new - old, &request).is_ok())
            {
                self.data_segment.end = wanted;
            }
        }
        self.data_segment.end
    }

    /// Gives the mapping at `old` a new length, and returns where it starts. Its pages move without being copied.
    pub fn resize(&mut self, old: Range<u64>, length: u64, destination: Destination) -> Result<u64, Errno> {
        let kept = old.start..old.end.min(old.start.saturating_add(length));
        if !self.covers(&kept) {
            return Err(Errno::EFAULT);
        }
        let growth = length - (kept.end - kept.start);
        let start = match destination {
            Destination::At(start) => {
                self.unmap(start..start + length);
                start
            }
            _ if growth == 0 || self.room_at(old.end, growth).is_some() => old.start,
            Destination::Anywhere => self.find_room_to_grow(length).ok_or(Errno::ENOMEM)?,
            Destination::Unmoved => return Err(Errno::ENOMEM),
        };
        let tail = start + length - growth..start + length;
        if growth > 0 {
            self.map_continuation(&kept, tail.clone())?;
        }
        if start != old.start {
            self.relocate(kept.clone(), start).inspect_err(|_| self.unmap_any(tail))?;
        }
        self.unmap_any(kept.end..old.end);
        Ok(start)
    }

    fn unmap_any(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.unmap(range);
        }
    }

    /// A mapping that has grown will grow again. So it goes well above its lower neighbour, which may be another such,
    /// and moves only when it has doubled.
    fn find_room_to_grow(&self, length: u64) -> Option<u64> {
        let spacious = self.find_room(0, length.checked_mul(4)?, PAGE_SIZE).map(|room| room.start + 2 * length);
        spacious.or_else(|| Some(self.find_room(0, length, PAGE_SIZE)?.start))
    }

    /// Maps the free range `tail` as what would follow the last page of `old`.
    fn map_continuation(&mut self, old: &Range<u64>, tail: Range<u64>) -> Result<(), Errno> {
        let last_page = old.end - PAGE_SIZE;
        let mut area = self.areas.get(&last_page).ok_or(Errno::EFAULT)?.clone();
        let mapping = self.space.regions(Addr(last_page).page().range()).pop().ok_or(Errno::EFAULT)?.mapping;
        // Shared anonymous memory has the size that it was made with.
        if matches!(area.shared, Some(Shared::Anonymous { .. })) {
            return Err(Errno::ENOMEM);
        }
        area.shift(tail.start.wrapping_sub(old.end));
        let continued = area.file.map(|file| file.continued(self.space.memory(), &tail, old.end - old.start));
        self.install(tail.clone(), mapping, Area { file: continued.transpose()?, ..area })?;
        self.reservations.reserve(tail);
        Ok(())
    }

    fn relocate(&mut self, old: Range<u64>, start: u64) -> Result<(), Errno> {
        self.space.relocate(addresses(&old), Addr(start)).map_err(errno)?;
        let distance = start.wrapping_sub(old.start);
        for (part, mut area) in self.parts(&old) {
            area.shift(distance);
            self.areas.insert(part.start.wrapping_add(distance)..part.end.wrapping_add(distance), area);
        }
        self.reservations.reserve(start..old.end.wrapping_add(distance));
        self.areas.remove(old.clone());
        self.reservations.release(old);
        Ok(())
    }
}
