//! A block that is freed as [`ReuseWhole`](capsweep_revoke::Disposal::ReuseWhole) may not be cut differently before an
//! epoch. Its stale pointers are stopped by something that lies in it, which another cut would give to the program.

use std::collections::BTreeMap;

use capsweep_mmu::Addr;
use capsweep_revoke::{Block, Epoch};

/// Such blocks by their starts, each with the value of the counter when it was freed.
#[derive(Clone, Default)]
pub(super) struct WholeBlocks(BTreeMap<Addr, (Block, Epoch)>);

impl WholeBlocks {
    pub(super) fn insert(&mut self, block: Block, freed: Epoch) {
        self.0.insert(block.start, (block, freed));
    }

    /// Forgets the blocks that `new` overlaps. Gives one that it cuts differently with no whole epoch since its `free`.
    pub(super) fn reuse(&mut self, new: Block, now: Epoch) -> Option<Block> {
        let mut recut = None;
        while let Some((_, &(old, freed))) = self.0.range(..new.end()).next_back()
            && old.end() > new.start
        {
            self.0.remove(&old.start);
            recut = recut.or((old != new && !now.clears(freed)).then_some(old));
        }
        recut
    }
}
