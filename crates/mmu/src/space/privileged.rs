//! Access for loaders and debuggers, which ignores protection, guards and the load barrier, and costs no modelled time.

use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::Capability;

use super::AddressSpace;
use crate::fault::check_alignment;
use crate::title::Holder;
use crate::{
    Access, Addr, FaultKind, Frame, GRANULE_SIZE, MemoryFault, PageEntry, PhysAddr, PinnedFrame, Port, has_dirty_bit,
};

impl AddressSpace {
    /// The frame to read at `addr`, or `None` for an untouched page of zeros.
    fn readable(&self, addr: Addr) -> Result<Option<PinnedFrame<'_>>, MemoryFault> {
        if let Some(pinned) = self.entry(addr.page()).and_then(PageEntry::pin) {
            return Ok(Some(pinned));
        }
        let regions = self.regions.lock();
        match regions.find(addr) {
            None => Err(FaultKind::Unmapped),
            Some(region) if region.file.is_none() => Ok(None),
            Some(_) => self.back(&regions, addr.page(), false).map(PageEntry::pin),
        }
        .map_err(|kind| kind.at(addr, Access::Read))
    }

    /// Runs `operation` on the place of `addr` in a frame.
    pub(crate) fn reach<T>(
        &self,
        pinned: &PinnedFrame<'_>,
        addr: Addr,
        access: Access,
        operation: impl FnOnce(PhysAddr) -> T,
    ) -> Result<T, MemoryFault> {
        let frame = pinned.frame();
        self.memory.access(frame, || operation(frame.at(addr.0))).map_err(|kind| kind.at(addr, access))
    }

    /// The same for a write, which no hart may meet without the locks.
    pub(crate) fn reach_to_write(
        &self,
        pinned: &PinnedFrame<'_>,
        addr: Addr,
        write: impl FnOnce(PhysAddr),
    ) -> Result<(), MemoryFault> {
        let write = || self.reach(pinned, addr, Access::Write, write);
        if self.memory.is_shared() { self.titles.transfer(addr.page(), Holder::Nobody, write) } else { write() }
    }

    pub(crate) fn writable(&self, addr: Addr) -> Result<(PageEntry<'_>, PinnedFrame<'_>), MemoryFault> {
        loop {
            let entry = self.make_exclusive(addr.page()).map_err(|kind| kind.at(addr, Access::Write))?;
            if let Some(frame) = entry.pin() {
                return Ok((entry, frame));
            }
        }
    }

    /// Reads bytes.
    pub fn read(&self, addr: Addr, buffer: &mut [u8]) -> Result<(), MemoryFault> {
        for (at, part) in addr.pieces(buffer.len()) {
            match self.readable(at)? {
                Some(pinned) => {
                    self.reach(&pinned, at, Access::Read, |place| self.memory.read(place, &mut buffer[part]))?
                }
                None => buffer[part].fill(0),
            }
        }
        Ok(())
    }

    /// Writes bytes, and clears the tags over them.
    pub fn write(&self, addr: Addr, bytes: &[u8]) -> Result<(), MemoryFault> {
        self.note_written(addr, bytes.len() as u64);
        for (at, part) in addr.pieces(bytes.len()) {
            let (entry, pinned) = self.writable(at)?;
            self.reach_to_write(&pinned, at, |place| self.memory.write(place, &bytes[part]))?;
            if entry.get().allows(Access::Execute) {
                self.invalidate_code();
            }
        }
        Ok(())
    }

    /// Reads a capability as it lies in memory. During an epoch it may be one that no hart could load. It may be torn if
    /// a hart is storing to it.
    pub fn read_cap(&self, addr: Addr) -> Result<Capability, MemoryFault> {
        check_alignment(addr, GRANULE_SIZE, Access::Read)?;
        let Some(pinned) = self.readable(addr)? else { return Ok(Capability::NULL) };
        self.reach(&pinned, addr, Access::Read, |place| self.memory.read_cap(place))
    }

    /// The first granule in `range` that has a tag or a byte that is not zero. Pages without a frame are skipped.
    pub fn first_used(&self, range: Range<Addr>) -> Option<Addr> {
        // A small block is looked at in every `malloc` of some strategies, so it is spared the walk and the pin.
        if range.end <= range.start.page().range().end {
            let entry = self.entry(range.start.page())?;
            let before = entry.get();
            if before.is_present() && !self.memory.ram.is_file(before.frame()) {
                let used = self.first_used_in(before.frame(), range.clone());
                if entry.get() == before {
                    return used;
                }
            }
        }
        self.pages(range.clone()).find_map(|entry| {
            let pinned = entry.pin()?;
            let page = entry.page().range();
            let search = || self.first_used_in(pinned.frame(), range.start.max(page.start)..range.end.min(page.end));
            self.memory.access(pinned.frame(), search).ok()?
        })
    }

    /// `range` lies in the page that has `frame`.
    #[inline]
    fn first_used_in(&self, frame: Frame, range: Range<Addr>) -> Option<Addr> {
        let is_used = |at: &Addr| {
            let capability = self.memory.ram.cell(frame.at(at.0)).granule().read();
            let bytes = u128::from(capability.metadata()) << u64::BITS | u128::from(capability.address());
            // The range may end inside the granule.
            let outside = 8 * GRANULE_SIZE.saturating_sub(range.end - *at);
            capability.is_tagged() || bytes << outside != 0
        };
        (range.start.align_down(GRANULE_SIZE).0..range.end.0).step_by(GRANULE_SIZE as usize).map(Addr).find(is_used)
    }

    /// Writes a capability.
    pub fn write_cap(self: &Arc<Self>, addr: Addr, capability: Capability) -> Result<(), MemoryFault> {
        check_alignment(addr, GRANULE_SIZE, Access::Write)?;
        let (entry, pinned) = self.writable(addr)?;
        // Without a dirty bit, only this lock keeps the page from being marked clean before the tag is there.
        let locked = (capability.is_tagged() && !has_dirty_bit(self.target())).then(|| self.regions.lock());
        if let Some(regions) = &locked {
            self.admit_tags_under(regions, addr.page());
        }
        let dirty = || entry.rewrite(|pte| pte.permits_tags().then(|| pte.dirtied()));
        if capability.is_tagged() && dirty().is_none() {
            return Err(FaultKind::CapabilityStore.at(addr, Access::Write));
        }
        self.reach_to_write(&pinned, addr, |place| self.memory.write_cap(place, capability))?;
        self.note_written(addr, GRANULE_SIZE);
        if capability.is_tagged() {
            // No shootdown waits for this writer, so a revoker may have cleared the bit in between.
            dirty();
            drop(locked);
            for barrier in &self.guards().barriers {
                barrier.on_store(capability, addr, &mut Port::new(self.clone()));
            }
        }
        Ok(())
    }
}
