//! The checker's own record of allocations.

use std::collections::BTreeMap;
use std::fmt;

use capsweep_mmu::{Addr, HartId};
use capsweep_revoke::{Block, Disposal, Epoch};

use super::small::SmallObjects;

/// Who hands out an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Source {
    Heap,
    Pool,
}

/// Finds an object. Objects with different labels may lie at the same address, and a pool may lie in a heap block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub source: Source,
    pub label: u32,
    pub address: u64,
}

impl Key {
    fn is_like(self, other: Self) -> bool {
        self.source == other.source && self.label == other.label
    }

    fn is_plain(self) -> bool {
        self.source == Source::Heap && self.label == 0
    }
}

/// One life of a block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Object {
    pub key: Key,
    pub size: u64,
    /// Its place among the process's allocations, from 1.
    pub number: u64,
    pub death: Option<Death>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Death {
    /// The hart that freed it, unless that was in the parent process or through a pool.
    pub by: Option<HartId>,
    /// The epoch counter before the strategy was told.
    pub began: Epoch,
    /// The counter once `free` had done its work. Until then another thread may fairly use the object.
    pub ended: Option<Epoch>,
    /// What became of it, once `free` has done its work.
    pub disposal: Option<Disposal>,
}

impl Death {
    pub fn is_quarantined(self) -> bool {
        self.disposal.is_some_and(Disposal::is_quarantine)
    }
}

impl Object {
    pub fn end(&self) -> u64 {
        self.key.address + self.size
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.key.source == Source::Pool { "pool object" } else { "object" };
        write!(f, "{noun} {} ({} bytes at {}", self.number, self.size, Addr(self.key.address))?;
        if self.key.label != 0 {
            write!(f, ", label {}", self.key.label)?;
        }
        match self.death {
            None => write!(f, ", live)"),
            Some(death) => write!(f, ", freed {})", When(death.began)),
        }
    }
}

/// A value of the epoch counter, in words.
pub(super) struct When(pub Epoch);

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.pass() {
            0 => write!(f, "before the first epoch"),
            pass if self.0.is_open() => write!(f, "during epoch {pass}"),
            pass => write!(f, "after epoch {pass}"),
        }
    }
}

/// The live objects, and the freed ones that a capability may still point to.
#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    small: SmallObjects,
    /// Those that are large, have a label, or come from a pool.
    others: BTreeMap<Key, Object>,
    allocations: u64,
}

impl Ledger {
    pub(super) fn len(&self) -> usize {
        self.small.len() + self.others.len()
    }

    /// The object that holds `key`'s address under its label.
    pub(super) fn find(&self, key: Key) -> Option<&Object> {
        let small = key.is_plain().then(|| self.small.find(key.address)).flatten();
        small.or_else(|| {
            let (_, object) = self.others.range(..=key).next_back()?;
            (object.key.is_like(key) && key.address < object.end()).then_some(object)
        })
    }

    pub(super) fn get_mut(&mut self, key: Key) -> Option<&mut Object> {
        let small = key.is_plain().then(|| self.small.get_mut(key.address)).flatten();
        small.or_else(|| self.others.get_mut(&key))
    }

    /// The objects from `source` with `label` that overlap `block`.
    pub(super) fn overlapping(&self, source: Source, label: u32, block: Block) -> impl Iterator<Item = &Object> {
        let start = block.start.0;
        let end = Key { source, label, address: block.end().0 };
        let last_small = end.is_plain().then(|| self.small.last_in(start..end.address)).flatten();
        let before = move |later: &&Object| self.small.last_in(start..later.key.address);
        let below = self.others.range(..end).rev().map(|(_, object)| object);
        let others = below.take_while(move |object| object.key.is_like(end) && object.end() > start);
        std::iter::successors(last_small, before).chain(others)
    }

    /// The object must not overlap another with its source and label.
    pub(super) fn insert(&mut self, key: Key, size: u64) -> Object {
        self.allocations += 1;
        let object = Object { key, size, number: self.allocations, death: None };
        if key.is_plain() && SmallObjects::suits(key.address, size) {
            self.small.insert(object);
        } else {
            self.others.insert(key, object);
        }
        object
    }

    pub(super) fn remove(&mut self, key: Key) -> Option<Object> {
        let small = key.is_plain().then(|| self.small.remove(key.address)).flatten();
        small.or_else(|| self.others.remove(&key))
    }

    /// A child process numbers its harts afresh.
    pub(super) fn forget_harts(&mut self) {
        let objects = self.small.iter_mut().chain(self.others.values_mut());
        objects.filter_map(|object| object.death.as_mut()).for_each(|death| death.by = None);
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(&Object) -> bool) {
        self.small.retain(&mut keep);
        self.others.retain(|_, object| keep(object));
    }
}
