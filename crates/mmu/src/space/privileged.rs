//! Access for loaders and debuggers, which ignores protection, guards and the load barrier, and costs no modelled time.

use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::Capability;

use super::AddressSpace;
use crate::fault::check_alignment;
use crate::{
    Access, Addr, FaultKind, GRANULE_SIZE, MemoryFault, PageEntry, PhysAddr, PinnedFrame, Port, has_dirty_bit,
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
    fn reach<T>(
        &self,
        pinned: &PinnedFrame<'_>,
        addr: Addr,
        access: Access,
        operation: impl FnOnce(PhysAddr) -> T,
    ) -> Result<T, MemoryFault> {
        let frame = pinned.frame();
        self.memory.access(frame, || operation(frame.at(addr.0))).map_err(|kind| kind.at(addr, access))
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
            self.reach(&pinned, at, Access::Write, |place| self.memory.write(place, &bytes[part]))?;
            if entry.get().allows(Access::Execute) {
                self.invalidate_code();
            }
        }
        Ok(())
    }

    /// Reads a capability as it lies in memory. During an epoch it may be one that no hart could load.
    pub fn read_cap(&self, addr: Addr) -> Result<Capability, MemoryFault> {
        check_alignment(addr, GRANULE_SIZE, Access::Read)?;
        let Some(pinned) = self.readable(addr)? else { return Ok(Capability::NULL) };
        self.reach(&pinned, addr, Access::Read, |place| self.memory.read_cap(place))
    }

    /// The first granule in `range` that has a tag or a byte that is not zero. Pages without a frame are skipped.
    pub fn first_used(&self, range: Range<Addr>) -> Option<Addr> {
        self.pages(range.clone()).find_map(|entry| {
            let pinned = entry.pin()?;
            let page = entry.page().range();
            let start = range.start.max(page.start).align_down(GRANULE_SIZE);
            let end = range.end.min(page.end);
            let is_used = |at: &Addr| {
                let granule = self.memory.ram.cell(pinned.frame().at(at.0)).granule();
                let capability = granule.read();
                let bytes = u128::from(capability.metadata()) << u64::BITS | u128::from(capability.address());
                // The range may end inside the granule.
                let outside = 8 * GRANULE_SIZE.saturating_sub(end - *at);
                capability.is_tagged() || bytes << outside != 0
            };
            let search = || (start.0..end.0).step_by(GRANULE_SIZE as usize).map(Addr).find(is_used);
            self.memory.access(pinned.frame(), search).ok()?
        })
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
        self.reach(&pinned, addr, Access::Write, |place| self.memory.write_cap(place, capability))?;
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
