//! The blocks that a guest's allocator hands out and takes back through capsweep. They are objects like the heap's.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use capsweep_alloc_shim::PoolWitness;
use capsweep_cap::{Capability, Perms};
use capsweep_revoke::{Block, Disposal, Invariant};

use super::ledger::{Death, Ledger, Object, Source};
use super::{Checker, is_usable};

impl Checker {
    /// The pool object that `capability` comes from. The allocator's own pointer has VMEM, or wider bounds.
    #[inline]
    pub(super) fn pool_object<'a>(&self, ledger: &'a Ledger, capability: Capability) -> Option<&'a Object> {
        if !self.has_pools.load(Relaxed) || !is_usable(capability) || capability.permits(Perms::VMEM) {
            return None;
        }
        ledger.find(self.key_in(Source::Pool, capability)).filter(|object| capability.top() <= object.end().into())
    }

    /// The same, for a caller that does not hold the ledger's lock. It is taken only if there are pools.
    #[inline]
    pub(super) fn look_up_pooled(&self, capability: Capability) -> Option<Object> {
        self.has_pools.load(Relaxed).then(|| self.pool_object(&self.books.lock().ledger, capability).copied())?
    }

    /// A heap block is being freed. From now on the pointers into any pool inside it count as pointers to the block.
    pub(super) fn forget_pools_within(&self, ledger: &mut Ledger, arena: Block) {
        if self.has_pools.load(Relaxed) {
            let inside: Vec<_> = ledger.overlapping(Source::Pool, 0, arena).map(|object| object.key).collect();
            inside.into_iter().for_each(|key| _ = ledger.remove(key));
        }
    }
}

impl PoolWitness for Checker {
    fn handed_out(&self, pointer: Capability, block: Block) {
        let Some(process) = self.subject().process.upgrade() else { return };
        self.has_pools.store(true, SeqCst);
        let key = self.key_in(Source::Pool, pointer);
        let ledger = &mut self.books.lock().ledger;
        if let Some(old) = self.predecessors(ledger, key, block).next() {
            self.report(Invariant::NoStaleAtReuse, format!("{old} is reused, but no epoch has left it unreachable"));
        }
        self.admit(&process, ledger, key, block, 0);
    }

    fn taking_back(&self, pointer: Capability) {
        let Some(process) = self.subject().process.upgrade() else { return };
        if let Some(object) = self.books.lock().ledger.get_mut(self.key_in(Source::Pool, pointer)) {
            object.death = Some(Death { by: None, began: process.revoker().epoch(), ended: None, disposal: None });
        }
    }

    fn taken_back(&self, pointer: Capability, disposal: Disposal) {
        let Some(process) = self.subject().process.upgrade() else { return };
        let ledger = &mut self.books.lock().ledger;
        let object = ledger.get_mut(self.key_in(Source::Pool, pointer));
        if let Some(death) = object.and_then(|object| object.death.as_mut()) {
            death.ended = Some(process.revoker().epoch());
            death.disposal = Some(disposal);
        }
    }
}
