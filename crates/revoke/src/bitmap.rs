//! The shadow bitmap, in which a set bit condemns the capabilities whose base lies in its granule.

use capsweep_mmu::{Addr, Lookup, MemoryFault, Port, Routine};

use crate::{Block, GranuleTable, layout};

/// Where each granule's bit lies.
pub const TABLE: GranuleTable = GranuleTable::new(layout::BITMAP.start, 1);

/// Whether the granule at `addr` is painted.
#[inline(always)]
pub fn is_painted(addr: u64, memory: &mut Port) -> bool {
    TABLE.get(Addr(addr), |word| memory.peek(word)) == 1
}

/// The same test, as a hardware load filter makes it.
#[inline(always)]
pub fn is_painted_for_filter(addr: u64, memory: &mut Port) -> bool {
    TABLE.get(Addr(addr), |word| memory.look_up(word, Lookup::Filter)) == 1
}

/// Sets the bits of `block`.
#[inline]
pub fn paint(block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
    update(block, memory, |word, mask| word | mask)
}

/// Clears the bits of `block`.
#[inline]
pub fn unpaint(block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
    update(block, memory, |word, mask| word & !mask)
}

#[inline(always)]
fn update(block: Block, memory: &mut Port, apply: impl Fn(u64, u64) -> u64) -> Result<(), MemoryFault> {
    for (word, mask) in TABLE.words(block.start, block.size) {
        memory.log_routine(Routine::PaintWord, 1);
        memory.update(word, |old| apply(old, mask))?;
    }
    Ok(())
}
