use std::collections::{BTreeMap, BTreeSet};

use capsweep::Capability;
use capsweep::revoke::parts::{Collector, HeapPolicy, Part, Quarantine, Terms};
use capsweep::revoke::{Addr, Block, Disposal, MemoryFault, Place, Port, Profile, Strategy};
use capsweep::strategies::Cherivoke;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// As MarkUs: nothing is revoked. A block leaves quarantine only when the program cannot reach it any more.
#[derive(Default, Serialize, Deserialize)]
pub struct MarkUs {
    #[serde(flatten)]
    collector: Cherivoke,
    #[serde(skip)]
    marks: Mutex<Marks>,
}

#[derive(Clone, Default)]
struct Marks {
    quarantined: BTreeMap<Addr, Block>,
    /// The blocks that were in quarantine when the epoch opened, and that the program has not been seen to reach.
    unmarked: BTreeSet<Block>,
    /// The blocks that each unmarked one points to.
    edges: BTreeMap<Block, Vec<Block>>,
}

impl Marks {
    fn block_at(&self, addr: Addr) -> Option<Block> {
        self.quarantined.range(..=addr).next_back().map(|(_, &block)| block).filter(|block| addr < block.end())
    }

    fn mark(&mut self, first: Block) {
        let mut reached = vec![first];
        while let Some(block) = reached.pop() {
            self.unmarked.remove(&block);
            reached.extend(self.edges.remove(&block).unwrap_or_default());
        }
    }
}

impl Clone for MarkUs {
    fn clone(&self) -> Self {
        Self { collector: self.collector.clone(), marks: Mutex::new(self.marks.lock().clone()) }
    }
}

impl Part for MarkUs {
    fn terms(&self) -> Terms {
        Terms::of_safe_heap("marking")
    }
}

impl HeapPolicy for MarkUs {
    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        self.marks.lock().quarantined.insert(block.start, block);
        Quarantine.on_free(block, capability, memory)
    }

    fn before_epoch(&self, _memory: &mut Port) {
        let marks = &mut *self.marks.lock();
        marks.unmarked = marks.quarantined.values().copied().collect();
        marks.edges.clear();
    }

    fn revokes(&self, dead: Capability, place: Place, _memory: &mut Port) -> bool {
        let mut marks = self.marks.lock();
        // What a guest's own allocator has painted is revoked as usual.
        let Some(target) = marks.block_at(Addr(dead.base())) else { return true };
        let source = if let Place::Memory(addr) = place { marks.block_at(addr) } else { None };
        match source.filter(|source| marks.unmarked.contains(source)) {
            Some(source) => marks.edges.entry(source).or_default().push(target),
            None => marks.mark(target),
        }
        false
    }

    /// A block that goes is zeroed now, so that the pointers in it are not taken for roots later.
    fn keeps(&self, block: Block, memory: &mut Port) -> bool {
        let is_garbage = self.marks.lock().unmarked.contains(&block) && memory.fill(block.start, block.size, 0).is_ok();
        !(is_garbage && self.marks.lock().quarantined.remove(&block.start).is_some())
    }
}

impl Strategy for MarkUs {
    fn profile(&self) -> Profile {
        Profile::new("mark-us", "a freed block is reused only when nothing points to it").made_of(self)
    }

    fn heap(&self) -> &dyn HeapPolicy {
        self
    }

    fn collector(&self) -> &dyn Collector {
        &self.collector
    }
}
