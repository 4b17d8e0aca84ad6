//! CHERIoT's heap.

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_mmu::{Guard, Hooks, MemoryFault, Port};

use super::clear_leftovers;
use crate::parts::{HeapPolicy, Part, Service, Terms};
use crate::{Assist, Block, Disposal, Invariant, bitmap, is_revocable};

/// `free` paints and zeroes a block. Every capability load consults the bitmap, so a freed pointer cannot get back
/// into a register.
#[derive(Clone, Copy, Debug, Default)]
pub struct FilteredQuarantine;

struct LoadFilter;

impl Guard for LoadFilter {
    fn hooks(&self) -> Hooks {
        Hooks::LOADS
    }

    fn can_vouch(&self) -> bool {
        true
    }

    fn vouches_for(&self, capability: Capability, memory: &mut Port) -> bool {
        self.keeps_tag(capability, memory)
    }

    fn keeps_tag(&self, loaded: Capability, memory: &mut Port) -> bool {
        !(is_revocable(loaded) && bitmap::is_painted_for_filter(loaded.base(), memory))
    }
}

impl Part for FilteredQuarantine {
    fn terms(&self) -> Terms {
        Terms::of_safe_heap("a filtered quarantine")
            .promising(&[Invariant::NoUseAfterFree])
            .needing(&[Assist::LoadFilter])
            .providing(Service::Bitmap)
            .providing(Service::LoadFilter)
    }
}

impl HeapPolicy for FilteredQuarantine {
    fn clear(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        clear_leftovers(block, memory)
    }

    fn clears_cheaply(&self) -> bool {
        true
    }

    fn on_free(&self, block: Block, _capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        bitmap::paint(block, memory)?;
        memory.fill(block.start, block.size, 0)?;
        Ok(Disposal::Quarantine)
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(LoadFilter))
    }

    fn is_prompt(&self) -> bool {
        true
    }
}
