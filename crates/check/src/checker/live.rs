//! A cache that answers "is this object live?" without a lock, for the checks on every access.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use capsweep_mmu::ADDRESS_LIMIT;

use super::ledger::Key;

const INDEX_BITS: u32 = 13;

/// Holds only the keys of live heap objects. Writers hold the ledger's lock.
pub(super) struct LiveCache(Box<[AtomicU64]>);

impl LiveCache {
    pub(super) fn new() -> Self {
        Self((0..1 << INDEX_BITS).map(|_| AtomicU64::new(0)).collect())
    }

    /// The slot for `key`, and what it holds if `key` is there. A heap address is never 0.
    #[inline]
    fn slot(&self, key: Key) -> (&AtomicU64, u64) {
        let word = u64::from(key.label) * ADDRESS_LIMIT.0 + key.address;
        (&self.0[(word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - INDEX_BITS)) as usize], word)
    }

    #[inline]
    pub(super) fn contains(&self, key: Key) -> bool {
        let (slot, word) = self.slot(key);
        slot.load(Acquire) == word
    }

    pub(super) fn insert(&self, key: Key) {
        let (slot, word) = self.slot(key);
        slot.store(word, Release);
    }

    pub(super) fn remove(&self, key: Key) {
        self.slot(key).0.store(0, Release);
    }
}
