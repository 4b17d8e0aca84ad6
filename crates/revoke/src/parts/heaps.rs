//! The built-in heap policies. Each uses only what this crate makes public.

mod colours;
mod filtered;
mod inline_ids;
mod plain;
mod poisoning;
mod versions;

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{Addr, Attempt, MemoryFault, Port};

pub use self::colours::Colours;
pub use self::filtered::FilteredQuarantine;
pub use self::inline_ids::InlineIds;
pub use self::plain::{ImmediateReuse, Quarantine};
pub use self::poisoning::Poisoning;
pub use self::versions::Versions;
use crate::{Block, bitmap, layout};

/// The label of a capability that is not checked against one.
const NO_LABEL: u32 = 0;

/// Whether an access without a label reaches a heap block that is in quarantine.
#[inline]
fn meets_paint(attempt: &Attempt, memory: &mut Port) -> bool {
    layout::HEAP.contains(&attempt.addr) && bitmap::is_painted_for_filter(attempt.addr.0, memory)
}

/// Whether no access through `capability` [meets paint](meets_paint) until its block is freed.
#[inline]
fn avoids_paint(capability: Capability, memory: &mut Port) -> bool {
    is_in_clear_block(capability, |base| !bitmap::is_painted(base.0, memory))
}

/// Whether `capability` lies outside the heap, or in a block whose state at its base `is_clear`.
#[inline]
fn is_in_clear_block(capability: Capability, is_clear: impl FnOnce(Addr) -> bool) -> bool {
    let base = Addr(capability.base());
    if layout::HEAP.contains(&base) {
        // Only an allocator's capability spans several blocks.
        !capability.permits(Perms::VMEM) && is_clear(base)
    } else {
        base >= layout::HEAP.end || capability.top() <= layout::HEAP.start.0.into()
    }
}

/// Clears a block that `free` has zeroed already. Only another hart's store, in flight at the time or through a
/// register, can have changed it since.
fn clear_leftovers(block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
    memory.first_used(block.range()).map_or(Ok(()), |start| memory.fill(start, block.end() - start, 0))
}

#[cfg(test)]
mod tests {
    use capsweep_cap::Target;

    use super::*;

    const SIZE: u64 = 64;

    fn pointer_at(base: Addr) -> Capability {
        Capability::root(Target::IsaV9).with_address(base.0).with_exact_bounds(SIZE)
    }

    #[test]
    fn a_pointer_outside_the_heap_is_clear_unless_it_reaches_in() {
        let is_clear = |base| is_in_clear_block(pointer_at(base), |_| false);
        assert!(is_clear(Addr(layout::HEAP.start.0 - SIZE)));
        assert!(!is_clear(Addr(layout::HEAP.start.0 - SIZE + 1)));
        assert!(is_clear(layout::HEAP.end));
    }

    #[test]
    fn a_pointer_in_the_heap_is_as_clear_as_its_block_unless_it_is_an_allocators() {
        let allocators = pointer_at(layout::HEAP.start);
        let blocks = allocators.and_perms(Perms::MEMORY);
        assert!(is_in_clear_block(blocks, |base| base == layout::HEAP.start));
        assert!(!is_in_clear_block(blocks, |_| false));
        assert!(!is_in_clear_block(allocators, |_| true));
    }
}
