//! Object IDs that lie beside the data, after CHERI-D.

use std::sync::Arc;

use capsweep_cap::{Capability, Format};
use capsweep_mmu::{Addr, Attempt, Event, GRANULE_SIZE, Guard, Hooks, Lookup, MemoryFault, PAGE_SIZE, Port, Routine};
use serde::{Deserialize, Serialize};

use super::{NO_LABEL, avoids_paint, meets_paint};
use crate::parts::{HeapPolicy, Part, Quarantine, Terms};
use crate::{Assist, Block, Disposal, Invariant, Layout, SettingError, Shortage, layout};

/// It has the widest label, which here holds an ID and where to find its match.
const FORMAT: Format = Format::Coloured;
const ID_BITS: u32 = u8::BITS;
/// The ID of a block whose IDs are used up. No capability has it.
const SPENT: u8 = 0;
/// A larger block has no ID.
const LARGEST_BLOCK: u64 = PAGE_SIZE;
const CACHE_LINE: u64 = 64;

/// The last byte of a small block holds an ID, outside the bounds. A capability carries the ID and where it lies, and
/// every access matches the two. `free` steps the ID, and the block goes to quarantine only when its IDs are used up.
///
/// A block of more than a page is painted and quarantined, and accesses to it are checked against the bitmap.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct InlineIds {
    /// The width of an ID. One value is reserved, so eight bits give a block 255 lives.
    pub id_bits: u32,
}

impl Default for InlineIds {
    fn default() -> Self {
        Self { id_bits: ID_BITS }
    }
}

/// What a capability expects to find, and where.
#[derive(Clone, Copy)]
struct Expectation {
    id: u8,
    place: Addr,
}

impl Expectation {
    /// The label names the ID's granule by its place in a page.
    fn label(self) -> u32 {
        let granule = self.place.0 % LARGEST_BLOCK / GRANULE_SIZE;
        (granule as u32) << ID_BITS | u32::from(self.id)
    }

    /// However the bounds were narrowed, the ID's granule is the first such one from the base on.
    #[inline]
    fn of(capability: Capability) -> Option<Self> {
        let label = Some(FORMAT.label(capability)).filter(|&label| label != NO_LABEL)?;
        let base = Addr(capability.base());
        let offset = u64::from(label >> ID_BITS) * GRANULE_SIZE + (GRANULE_SIZE - 1);
        Some(Self { id: label as u8, place: base + offset.wrapping_sub(base.0) % LARGEST_BLOCK })
    }

    #[inline]
    fn is_met(self, read: impl FnOnce(Addr) -> u64) -> bool {
        id_in(read(self.place)) == self.id
    }
}

/// The ID is a granule's last byte, and so the top byte of its word.
fn id_in(word: u64) -> u8 {
    (word >> (u64::BITS - ID_BITS)) as u8
}

fn last_byte(block: Block) -> Addr {
    block.start + (block.size - 1)
}

struct IdCheck;

impl Guard for IdCheck {
    fn hooks(&self) -> Hooks {
        Hooks::ACCESSES
    }

    fn can_vouch(&self) -> bool {
        true
    }

    fn vouches_for(&self, capability: Capability, memory: &mut Port) -> bool {
        match Expectation::of(capability) {
            Some(expected) => expected.is_met(|place| memory.peek(place)),
            None => avoids_paint(capability, memory),
        }
    }

    fn permits(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        let Some(expected) = Expectation::of(attempt.authority) else { return !meets_paint(attempt, memory) };
        let is_in_line = expected.place.align_down(CACHE_LINE) == attempt.addr.align_down(CACHE_LINE);
        expected.is_met(|place| memory.look_up(place, if is_in_line { Lookup::WithLine } else { Lookup::Buffered }))
    }
}

impl Part for InlineIds {
    fn terms(&self) -> Terms {
        Terms::of_safe_heap("inline IDs").promising(&[Invariant::NoUseAfterFree]).needing(&[
            Assist::AccessCheck,
            Assist::Labels(FORMAT),
            Assist::InlineData,
        ])
    }

    fn validate(&self) -> Result<(), SettingError> {
        SettingError::check("id_bits", self.id_bits, 1..=ID_BITS)
    }
}

impl HeapPolicy for InlineIds {
    #[inline]
    fn layout(&self, size: u64) -> Layout {
        Layout::new(size).with_trailer((size <= LARGEST_BLOCK).into())
    }

    fn on_allocate(&self, block: Block, memory: &mut Port) -> Result<u32, Shortage> {
        // A block from a guest's own allocator has no trailer.
        if block.size > LARGEST_BLOCK || !layout::HEAP.contains(&block.start) {
            return Ok(NO_LABEL);
        }
        memory.log_routine(Routine::InlineId, 1);
        let place = last_byte(block);
        // In a new slab the byte is zero or old data. No capability expects anything there, so any ID will do.
        let found = id_in(memory.peek(place));
        let id = if found != SPENT && self.fits(found.into()) { found } else { 1 };
        // The store also clears a tag that old data may have.
        memory.fill(place, 1, id.into())?;
        Ok(Expectation { id, place }.label())
    }

    fn is_outdated(&self, capability: Capability, memory: &mut Port) -> bool {
        Expectation::of(capability).is_some_and(|expected| !expected.is_met(|place| memory.peek(place)))
    }

    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        let Some(expected) = Expectation::of(capability) else { return Quarantine.on_free(block, capability, memory) };
        memory.log_routine(Routine::InlineId, 1);
        let next = u64::from(expected.id) + 1;
        let (id, disposal) =
            if self.fits(next) { (next, Disposal::ReuseWhole) } else { (SPENT.into(), Disposal::QuarantineIntact) };
        memory.fill(expected.place, 1, id)?;
        memory.log(Event::Fence);
        Ok(disposal)
    }

    #[inline]
    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        match Expectation::of(capability) {
            Some(expected) => !expected.is_met(|place| memory.peek(place)),
            None => Quarantine.is_dead(capability, memory),
        }
    }

    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        let was_painted = block.size > LARGEST_BLOCK || !layout::HEAP.contains(&block.start);
        if was_painted { Quarantine.on_release(block, memory) } else { Ok(()) }
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(IdCheck))
    }

    fn is_prompt(&self) -> bool {
        true
    }
}

impl InlineIds {
    /// The same with at most three IDs, for [`Strategy::miniature`](crate::Strategy::miniature).
    #[must_use]
    pub fn miniature(&self) -> Self {
        Self { id_bits: self.id_bits.min(2) }
    }

    fn fits(&self, id: u64) -> bool {
        id < 1 << self.id_bits
    }
}
