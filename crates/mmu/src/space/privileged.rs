//! Access for loaders and debuggers, which ignores protection, guards and the load barrier, and costs no modelled time.

use std::ops::Range;

use capsweep_cap::Capability;

use super::AddressSpace;
use crate::fault::check_alignment;
use crate::{Access, Addr, FaultKind, GRANULE_SIZE, MemoryFault, PageEntry, PinnedFrame};

impl AddressSpace {
    /// The frame to read at `addr`, or `None` for a page that is mapped but untouched.
    fn readable(&self, addr: Addr) -> Result<Option<PinnedFrame<'_>>, MemoryFault> {
        match self.entry(addr.page()).and_then(PageEntry::pin) {
            None if self.regions.lock().find(addr).is_none() => Err(FaultKind::Unmapped.at(addr, Access::Read)),
            frame => Ok(frame),
        }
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
                Some(pinned) => self.memory.read(pinned.frame().at(at.0), &mut buffer[part]),
                None => buffer[part].fill(0),
            }
        }
        Ok(())
    }

    /// Writes bytes, and clears the tags over them.
    pub fn write(&self, addr: Addr, bytes: &[u8]) -> Result<(), MemoryFault> {
        for (at, part) in addr.pieces(bytes.len()) {
            let (entry, pinned) = self.writable(at)?;
            self.memory.write(pinned.frame().at(at.0), &bytes[part]);
            if entry.get().allows(Access::Execute) {
                self.invalidate_code();
            }
        }
        Ok(())
    }

    /// Reads a capability as it lies in memory. During an epoch it may be one that no hart could load.
    pub fn read_cap(&self, addr: Addr) -> Result<Capability, MemoryFault> {
        check_alignment(addr, GRANULE_SIZE, Access::Read)?;
        Ok(self.readable(addr)?.map_or(Capability::NULL, |pinned| self.memory.read_cap(pinned.frame().at(addr.0))))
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
                granule.read() != Capability::NULL
            };
            (start.0..end.0).step_by(GRANULE_SIZE as usize).map(Addr).find(is_used)
        })
    }

    /// Writes a capability.
    pub fn write_cap(&self, addr: Addr, capability: Capability) -> Result<(), MemoryFault> {
        check_alignment(addr, GRANULE_SIZE, Access::Write)?;
        let (entry, pinned) = self.writable(addr)?;
        let dirty = || entry.rewrite(|pte| pte.permits_tags().then(|| pte.dirtied()));
        if capability.is_tagged() && dirty().is_none() {
            return Err(FaultKind::CapabilityStore.at(addr, Access::Write));
        }
        self.memory.write_cap(pinned.frame().at(addr.0), capability);
        if capability.is_tagged() {
            // No shootdown waits for this writer, so a revoker may have cleared the bit in between.
            dirty();
        }
        Ok(())
    }
}
