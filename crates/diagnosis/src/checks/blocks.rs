//! Every live block, with the size that was asked for and the place that asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_os::BlockSource;
use rustc_hash::FxHashSet;

use super::{Checks, span};

#[derive(Clone)]
pub(super) struct LiveBlock {
    /// As it was handed out. It is only compared with, so there is nothing here to revoke.
    pub(super) pointer: Capability,
    pub(super) size: u64,
    pub(super) site: Arc<[u64]>,
    /// A child of `fork` does not answer for what its parent allocated.
    pub(super) process: u32,
}

/// Blocks that do not overlap, by their bases.
pub(super) type ByBase = BTreeMap<u64, LiveBlock>;

#[derive(Clone, Default)]
pub(super) struct Blocks {
    pub(super) heap: ByBase,
    pub(super) pools: ByBase,
    sites: FxHashSet<Arc<[u64]>>,
}

fn whole(blocks: &ByBase, pointer: Capability) -> Option<&LiveBlock> {
    // The program may have taken permissions away.
    let is_same = |block: &&LiveBlock| block.pointer.and_perms(pointer.perms()) == pointer.with_address(pointer.base());
    blocks.get(&pointer.base()).filter(is_same)
}

impl Blocks {
    pub(super) fn requested_size(&self, pointer: Capability) -> Option<u64> {
        whole(&self.heap, pointer).map(|block| block.size)
    }

    fn shared(&mut self, site: &[u64]) -> Arc<[u64]> {
        self.sites.get(site).cloned().unwrap_or_else(|| {
            let new = Arc::<[u64]>::from(site);
            self.sites.insert(new.clone());
            new
        })
    }
}

impl Checks {
    pub(crate) fn allocated(&self, process: u32, pointer: Capability, source: BlockSource, site: &[u64]) {
        let blocks = &mut *self.blocks.lock();
        let site = blocks.shared(site);
        match source {
            BlockSource::Heap { size } => {
                self.shadow.begin(span(pointer), size);
                blocks.heap.insert(pointer.base(), LiveBlock { pointer, size, site, process })
            }
            BlockSource::Pool { size } => {
                blocks.pools.insert(pointer.base(), LiveBlock { pointer, size, site, process })
            }
        };
    }

    /// Gives the blocks of any pool inside it, which go with it. Another thread may have the same memory already.
    pub(crate) fn freed(&self, pointer: Capability) -> Vec<Capability> {
        let blocks = &mut *self.blocks.lock();
        let bounds = span(pointer);
        if whole(&blocks.pools, pointer).is_some() {
            blocks.pools.remove(&bounds.start);
        } else if let Some(size) = blocks.requested_size(pointer) {
            blocks.heap.remove(&bounds.start);
            self.shadow.clear(bounds.start + size..bounds.end);
            return blocks.pools.extract_if(bounds, |_, _| true).map(|(_, block)| block.pointer).collect();
        }
        Vec::new()
    }
}
