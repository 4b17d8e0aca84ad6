//! Remembering the capabilities that guards have [vouched for](crate::Guard::vouches_for), until that is withdrawn.
//!
//! An address space counts its withdrawals. A hart that made the only one since it last looked forgets just the freed
//! block, and any other hart forgets everything.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::GRANULE_SIZE;

/// The bases of all capabilities that can reach memory.
pub(crate) const EVERY_BASE: Range<u64> = 0..u64::MAX;
const ENTRIES: usize = 4096;

/// An address space's side of it. Harts read the count at each access, so it has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Withdrawals {
    count: AtomicU64,
    /// Spares each `free` the count where no guard vouches.
    is_needed: AtomicBool,
    has_ended: AtomicBool,
}

impl Withdrawals {
    pub fn start_counting(&self) {
        self.is_needed.store(true, Release);
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.count.load(Acquire)
    }

    /// Counts one, after the change that it announces. Gives the new count.
    #[inline]
    pub fn add(&self) -> Option<u64> {
        self.is_needed.load(Acquire).then(|| self.count.fetch_add(1, AcqRel) + 1)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Acquire)
    }

    pub fn end(&self) {
        if !self.has_ended() {
            self.has_ended.store(true, Release);
            self.add();
        }
    }

    /// Takes over what must outlast a `fork`.
    pub fn inherit(&self, original: &Self) {
        self.has_ended.store(original.has_ended(), Release);
    }

    pub fn twin(&self) -> Self {
        Self { has_ended: self.has_ended().into(), ..Self::default() }
    }
}

/// The withdrawal of one block.
#[derive(Clone, Default)]
pub(crate) struct Withdrawal {
    /// The address space's count, with this one.
    pub number: u64,
    pub block: Range<u64>,
}

/// The base and the metadata fix all of a capability but its address.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry {
    base: u64,
    metadata: u64,
}

/// Null's metadata stands for bounds that start at 0, so no capability matches either of these.
const UNUSED: Entry = Entry { base: u64::MAX, metadata: 0 };
const FORGOTTEN: Entry = Entry { base: u64::MAX - 1, metadata: 0 };

/// A hart's direct-mapped cache of them.
#[derive(Default)]
pub(crate) struct Vouched {
    /// Made on first use, since most harts have no guards.
    entries: Option<Box<[Entry; ENTRIES]>>,
    /// The entries that are not [`UNUSED`], so that emptying the cache costs no more than filling it did.
    used: Vec<u16>,
}

impl Vouched {
    #[inline(always)]
    fn index(base: u64) -> usize {
        // The higher bits keep large, aligned blocks apart.
        let granule = (base / GRANULE_SIZE) as usize;
        (granule ^ (granule / ENTRIES)) % ENTRIES
    }

    #[inline(always)]
    pub fn contains(&self, base: u64, metadata: u64) -> bool {
        self.entries.as_ref().is_some_and(|entries| entries[Self::index(base)] == Entry { base, metadata })
    }

    #[inline]
    pub fn insert(&mut self, base: u64, metadata: u64) {
        let index = Self::index(base);
        let entry = &mut self.entries.get_or_insert_with(unused_entries)[index];
        if *entry == UNUSED {
            self.used.push(index as u16);
        }
        *entry = Entry { base, metadata };
    }

    /// Forgets the capabilities that are based in `bases`, and perhaps others.
    #[inline]
    pub fn forget(&mut self, bases: &Range<u64>) {
        let Some(entries) = &mut self.entries else { return };
        let granules = bases.start / GRANULE_SIZE..bases.end.div_ceil(GRANULE_SIZE);
        if granules.end.saturating_sub(granules.start) > self.used.len() as u64 {
            self.used.drain(..).for_each(|index| entries[usize::from(index)] = UNUSED);
            return;
        }
        for granule in granules {
            let entry = &mut entries[Self::index(granule * GRANULE_SIZE)];
            if entry.base / GRANULE_SIZE == granule {
                *entry = FORGOTTEN;
            }
        }
    }
}

#[cold]
fn unused_entries() -> Box<[Entry; ENTRIES]> {
    vec![UNUSED; ENTRIES].try_into().unwrap_or_else(|_| unreachable!("the length is right"))
}
