//! Poison in freed memory, after PoisonCap.
//!
//! The hardware marks poison with a special capability in each granule, which no program's data can imitate. Here a
//! poisoned granule holds zeros, and two bits beside its tag say what it is. Writing the zeros is charged as writing
//! the poison, and the two bits are free, because they stand for what those stores would have written.

use std::collections::BTreeMap;
use std::sync::Arc;

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{Access, Addr, Attempt, Guard, Hooks, Lookup, MemoryFault, Port};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::{clear_leftovers, is_in_clear_block};
use crate::parts::{HeapPolicy, Part, Quarantine, Terms};
use crate::{Assist, Block, Disposal, GranuleTable, Invariant, Shortage, layout};

const TABLE: GranuleTable = GranuleTable::new(layout::STRATEGY_TABLES.start, 2);

/// Ordinary memory.
const PLAIN: u64 = 0;
/// Poison that stops every capability but an allocator's.
const FREED: u64 = 1;
/// Poison that stops only the capabilities that lie within the block that a nested allocator took back.
const NESTED: u64 = 2;
/// Poison from an earlier life, which the new owner has not overwritten yet.
const UNWRITTEN: u64 = 3;

/// `free` fills a block with poison, which stops any access. A sweep judges a capability by its target, with no
/// bitmap. The next owner reads old poison as zeros, so nothing is cleared at reuse.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Poisoning {
    /// Whether reading a granule of a block from `malloc` traps until the program has written to that granule.
    pub trap_unwritten: bool,
    #[serde(skip)]
    nested: NestedPoison,
}

/// The blocks that nested allocators have poisoned, by their starts. The hardware keeps these bounds in the poison.
#[derive(Debug, Default)]
struct NestedPoison(Arc<RwLock<BTreeMap<Addr, Block>>>);

impl Clone for NestedPoison {
    fn clone(&self) -> Self {
        Self(Arc::new(RwLock::new(self.0.read().clone())))
    }
}

impl NestedPoison {
    fn encloses(&self, capability: Capability) -> bool {
        let blocks = self.0.read();
        let nearest = blocks.range(..=Addr(capability.base())).next_back();
        nearest.is_some_and(|(_, block)| capability.base() < block.end().0 && capability.top() <= block.end().0.into())
    }
}

fn state_at(addr: Addr, memory: &mut Port) -> u64 {
    TABLE.get(addr, |word| memory.look_up(word, Lookup::WithLine))
}

fn set_state(block: Block, state: u64, memory: &mut Port) -> Result<(), MemoryFault> {
    let states = TABLE.repeat(state);
    let mut words = TABLE.words(block.start, block.size);
    words.try_for_each(|(word, mask)| memory.update_side_data(word, |old| old & !mask | states & mask).map(drop))
}

fn poison(block: Block, state: u64, memory: &mut Port) -> Result<Disposal, MemoryFault> {
    set_state(block, state, memory)?;
    memory.fill(block.start, block.size, 0)?;
    Ok(Disposal::Quarantine)
}

struct PoisonCheck {
    traps_unwritten: bool,
    nested: NestedPoison,
}

impl Guard for PoisonCheck {
    fn hooks(&self) -> Hooks {
        Hooks::ACCESSES
    }

    fn can_vouch(&self) -> bool {
        !self.traps_unwritten
    }

    /// Without pools, only whole heap blocks are poisoned.
    fn vouches_for(&self, capability: Capability, memory: &mut Port) -> bool {
        is_in_clear_block(capability, |base| state_at(base, memory) == PLAIN)
    }

    #[inline]
    fn permits(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        let mut words = TABLE.words(attempt.addr, attempt.len);
        words.all(|(word, mask)| memory.look_up(word, Lookup::WithLine) & mask == TABLE.repeat(PLAIN))
            || self.permits_over_poison(attempt, memory)
    }
}

impl PoisonCheck {
    #[cold]
    fn permits_over_poison(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        let size = capsweep_mmu::GRANULE_SIZE;
        let granules = (attempt.addr.align_down(size).0..attempt.addr.0 + attempt.len).step_by(size as usize);
        granules.map(Addr).all(|start| match state_at(start, memory) {
            FREED => attempt.authority.permits(Perms::VMEM),
            NESTED => !self.nested.encloses(attempt.authority),
            UNWRITTEN => attempt.access == Access::Write && mark_written(start, memory),
            _ => true,
        })
    }
}

/// Another thread may be freeing the block, and its poison must stand.
fn mark_written(granule: Addr, memory: &mut Port) -> bool {
    let overwrite = |old: u64, mask: u64| if old & mask == TABLE.repeat(UNWRITTEN) & mask { old & !mask } else { old };
    TABLE.words(granule, 1).all(|(word, mask)| memory.update_side_data(word, |old| overwrite(old, mask)).is_ok())
}

impl Part for Poisoning {
    fn terms(&self) -> Terms {
        let mut terms = Terms::of_safe_heap("poison")
            .promising(&[Invariant::NoUseAfterFree])
            .needing(&[Assist::AccessCheck, Assist::SideData]);
        // The checker would take a refused read of a live block for a false revocation.
        terms.promises.retain(|&promise| !(self.trap_unwritten && promise == Invariant::NoFalseRevocation));
        terms
    }
}

impl HeapPolicy for Poisoning {
    fn clear(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        clear_leftovers(block, memory)
    }

    fn on_unwritten(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        if self.trap_unwritten { set_state(block, UNWRITTEN, memory) } else { Ok(()) }
    }

    fn is_unwritten(&self, addr: Addr, memory: &mut Port) -> bool {
        state_at(addr, memory) == UNWRITTEN
    }

    fn on_free(&self, block: Block, _capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        poison(block, FREED, memory)
    }

    #[inline]
    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        let base = Addr(capability.base());
        // A sweep has to fetch the target's line to see the poison.
        memory.peek(base);
        match state_at(base, memory) {
            FREED => true,
            NESTED => self.nested.encloses(capability),
            // An allocator that knows nothing of poison still paints the bitmap.
            _ => !layout::HEAP.contains(&base) && Quarantine.is_dead(capability, memory),
        }
    }

    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        set_state(block, PLAIN, memory)
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(PoisonCheck {
            traps_unwritten: self.trap_unwritten,
            nested: NestedPoison(self.nested.0.clone()),
        }))
    }

    fn is_prompt(&self) -> bool {
        true
    }

    fn nested(&self) -> Option<&dyn HeapPolicy> {
        Some(&self.nested)
    }
}

impl Part for NestedPoison {
    fn terms(&self) -> Terms {
        Terms::of_safe_heap("nested poison")
    }
}

impl HeapPolicy for NestedPoison {
    fn on_allocate(&self, block: Block, memory: &mut Port) -> Result<u32, Shortage> {
        set_state(block, PLAIN, memory)?;
        Ok(0)
    }

    fn on_free(&self, block: Block, _capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        self.0.write().insert(block.start, block);
        poison(block, NESTED, memory)
    }

    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        self.0.write().remove(&block.start);
        set_state(block, PLAIN, memory)
    }
}
