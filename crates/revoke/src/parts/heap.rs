//! The part that sits in `malloc` and `free`.

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_mmu::{Addr, Guard, MemoryFault, Port};

use super::Part;
use crate::{Block, Disposal, Epoch, Layout, Place, Shortage, bitmap};

/// Decides what happens to a block, from `malloc` to its release. The methods are in the order of a block's life.
///
/// The defaults paint a freed block in the shadow bitmap, and quarantine it until an epoch has passed.
pub trait HeapPolicy: Part {
    /// Pads, places and bounds a block for a request of `size` bytes.
    #[inline]
    fn layout(&self, size: u64) -> Layout {
        Layout::new(size)
    }

    /// Removes the last owner's data and tags from a block that is used again. `block` leaves out the trailer.
    fn clear(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        memory.fill(block.start, block.size, 0)
    }

    /// Whether [`clear`](Self::clear) leaves zeros for less than the price of writing them, so that `calloc` uses it.
    fn clears_cheaply(&self) -> bool {
        false
    }

    /// Prepares a block that is about to be handed out, and gives the label for its capability, or 0 for none.
    fn on_allocate(&self, _block: Block, _memory: &mut Port) -> Result<u32, Shortage> {
        Ok(0)
    }

    /// Follows [`on_allocate`](Self::on_allocate) unless the program asked for zeros, as `calloc` does.
    fn on_unwritten(&self, _block: Block, _memory: &mut Port) -> Result<(), MemoryFault> {
        Ok(())
    }

    /// Whether the guard refuses to read `addr` because nothing has been written there. `realloc` then skips the
    /// granule, and a fault report says so.
    fn is_unwritten(&self, _addr: Addr, _memory: &mut Port) -> bool {
        false
    }

    /// Whether `capability` comes from an earlier life of a block that is allocated again. It catches double frees
    /// where memory is reused without a sweep.
    fn is_outdated(&self, _capability: Capability, _memory: &mut Port) -> bool {
        false
    }

    /// Takes a block that the program has freed through `capability`, and says what becomes of it.
    fn on_free(&self, block: Block, _capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        bitmap::paint(block, memory).map(|()| Disposal::Quarantine)
    }

    /// Runs just before an epoch opens.
    fn before_epoch(&self, _memory: &mut Port) {}

    /// Whether `capability`, which [`is_revocable`](crate::is_revocable), points to something that has been freed.
    /// It may be asked more than once, and about a value that a racing store has torn.
    #[inline]
    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        bitmap::is_painted(capability.base(), memory)
    }

    /// Whether to revoke a dead capability that a sweep has found at `place`. A policy that spares one must
    /// [keep](Self::keeps) its block.
    fn revokes(&self, _dead: Capability, _place: Place, _memory: &mut Port) -> bool {
        true
    }

    /// Whether the blocks that entered quarantine at `freed` may leave it `now`.
    fn may_release(&self, freed: Epoch, now: Epoch) -> bool {
        now.clears(freed)
    }

    /// Whether one of those blocks stays all the same. It is asked again after a later epoch.
    #[inline]
    fn keeps(&self, _block: Block, _memory: &mut Port) -> bool {
        false
    }

    /// Undoes [`on_free`](Self::on_free) for a block that leaves quarantine. After an error the block stays there,
    /// and a later epoch tries again.
    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        bitmap::unpaint(block, memory)
    }

    /// Runs when an epoch has closed and no sweep of it is left, to release what the policy itself holds back.
    fn after_epoch(&self, _memory: &mut Port) {}

    /// Its hardware, such as a check on every access or a filter on capability loads, for the harts of this process.
    /// `free` passes its caller's pointers to the block through the filter.
    fn guard(&self) -> Option<Arc<dyn Guard>> {
        None
    }

    /// Whether its hardware stops a use after `free` at once. If not, `find_bugs` runs an epoch in every `free`.
    fn is_prompt(&self) -> bool {
        false
    }

    /// Its supply of labels, if all blocks draw on one. The trigger sees it.
    #[inline]
    fn labels(&self) -> Option<Labels> {
        None
    }

    /// The policy for blocks that a guest's allocator cuts from a block from `malloc`. The allocator's own pointer
    /// has no VMEM there, and must survive. `None` refuses them.
    fn nested(&self) -> Option<&dyn HeapPolicy> {
        None
    }
}

/// How many labels a heap policy has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Labels {
    /// All of them.
    pub total: u32,
    /// Those that it can hand out now.
    pub free: u32,
    /// Those that an epoch would make free.
    pub retired: u32,
}

impl Labels {
    /// Whether an epoch would win back more than one label in 256. Without this test, a heap whose labels are nearly
    /// all live would be swept for each `free`.
    pub fn is_worth_a_sweep(self) -> bool {
        self.retired > self.total / 256
    }
}
