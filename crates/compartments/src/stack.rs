//! The stack that a thread's callees share. Each gets the part below its caller's stack pointer, all zeros.

use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::{Capability, Perms, Target, alignment_mask};
use capsweep_io::Errno;
use capsweep_link::capability;
use capsweep_mmu::{Addr, GRANULE_SIZE, PAGE_SIZE, Port, Protection, Routine};
use capsweep_os::{Process, Request};

use crate::CompartmentSettings;

/// The room that one call's saved registers take.
pub(crate) const FRAME_BYTES: u64 = 512;
/// A stack's size is a multiple of this, which is the whole of a small CHERIoT thread's.
const SIZE_STEP: u64 = 1024;

pub(crate) struct Stack {
    process: Arc<Process>,
    /// The stack, and above it the place where the cost model sees the trusted stack. No capability covers that.
    room: Range<u64>,
    size: u64,
    has_high_water_mark: bool,
}

impl Stack {
    pub fn map(process: &Arc<Process>, settings: CompartmentSettings, memory: &mut Port) -> Result<Self, Errno> {
        let size = u64::from(settings.stack_bytes.max(1)).next_multiple_of(SIZE_STEP);
        let length = (size + u64::from(settings.max_depth) * FRAME_BYTES).next_multiple_of(PAGE_SIZE);
        let mut mappings = process.mappings();
        let room = mappings.find_room(0, length, PAGE_SIZE).ok_or(Errno::ENOMEM)?;
        mappings.map_new(room.clone(), length, &Request::private(Protection::READ_WRITE))?;
        if !settings.high_water_mark {
            // Zeroing skips pages that were never touched, which is a high-water mark of sorts.
            memory.fill(Addr(room.start), size, 1).map_err(|_| Errno::ENOMEM)?;
        }
        Ok(Self { process: process.clone(), room, size, has_high_water_mark: settings.high_water_mark })
    }

    /// The same stack, which the copy of its process in a snapshot has mapped already.
    pub fn twin(&self, twin: &Arc<Process>) -> Self {
        Self { process: twin.clone(), room: self.room.clone(), ..*self }
    }

    pub fn top(&self) -> u64 {
        self.room.start + self.size
    }

    /// The most of the stack below `limit` that a capability can cover exactly.
    pub fn below(&self, limit: u64) -> Range<u64> {
        let length = limit.saturating_sub(self.room.start) / GRANULE_SIZE * GRANULE_SIZE;
        self.room.start..self.room.start + (length & alignment_mask(length))
    }

    /// Where the call at `depth` would save its registers.
    pub fn frame_address(&self, depth: usize) -> Addr {
        Addr(self.top() + depth as u64 * FRAME_BYTES)
    }

    /// Zeroes `part`, and clears its tags.
    pub fn zero(&self, part: &Range<u64>, memory: &mut Port) -> Result<(), Errno> {
        let start = if self.has_high_water_mark { high_water_mark(memory, part) } else { part.start };
        memory.fill_by(Routine::ZeroStack, Addr(start), part.end - start, 0).map_err(|_| Errno::ENOMEM)
    }
}

/// A local stack pointer for `part`.
pub(crate) fn pointer_to(target: Target, part: &Range<u64>) -> Capability {
    capability(target, part, Perms::DATA - Perms::GLOBAL - Perms::INVOKE).with_address(part.end)
}

/// The lowest granule of `part` that is not zero. Hardware tracks this on every store; looking for it afterwards keeps
/// that work out of the interpreter.
fn high_water_mark(memory: &Port, part: &Range<u64>) -> u64 {
    memory.first_used(Addr(part.start)..Addr(part.end)).map_or(part.end, |lowest| lowest.0)
}

impl Drop for Stack {
    fn drop(&mut self) {
        self.process.mappings().unmap(self.room.clone());
    }
}
