//! Who holds which bytes of one file.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeSet;

use super::{Lock, LockOwner, LockRules, LockStyle, MOST_LOCKS, host};
use crate::Errno;
use crate::watch::Bell;

#[derive(Debug, Default)]
pub(super) struct FileLocks {
    holdings: BTreeMap<(LockStyle, LockOwner), Holding>,
    /// The host's open file that holds all the owners' record locks together.
    record_holder: Option<Arc<File>>,
    pub released: Bell,
}

/// One owner's locks of one style. Neighbours of one kind merge, as `F_GETLK` shows.
#[derive(Debug, Default)]
struct Holding {
    pid: Option<i32>,
    shared: RangeSet<u64>,
    exclusive: RangeSet<u64>,
    /// The host's open file that holds the `flock`.
    whole_holder: Option<Arc<File>>,
}

impl Holding {
    fn count(&self) -> usize {
        self.shared.len() + self.exclusive.len()
    }

    fn overlapping<'a>(&'a self, range: &'a Range<u64>) -> impl Iterator<Item = &'a Range<u64>> {
        self.shared.overlapping(range).chain(self.exclusive.overlapping(range))
    }

    fn remove(&mut self, range: &Range<u64>) {
        self.shared.remove(range.clone());
        self.exclusive.remove(range.clone());
    }
}

impl FileLocks {
    pub fn is_empty(&self) -> bool {
        self.holdings.is_empty()
    }

    pub fn record_holder(&self) -> Option<Arc<File>> {
        self.record_holder.clone()
    }

    /// Of each other owner, the first lock that stands in the way of `wanted`.
    pub fn conflicts(&self, wanted: &Lock, rules: LockRules) -> impl Iterator<Item = Lock> {
        self.holdings.iter().filter_map(move |(&(style, owner), holding)| {
            if owner == wanted.owner || (style != wanted.style && rules == LockRules::Linux) {
                return None;
            }
            let exclusive = holding.exclusive.overlapping(&wanted.range).next().map(|range| (range, true));
            let shared = holding.shared.overlapping(&wanted.range).next().map(|range| (range, false));
            let candidates = exclusive.into_iter().chain(shared.filter(|_| wanted.exclusive));
            let (range, exclusive) = candidates.min_by_key(|(range, _)| range.start)?;
            Some(Lock { owner, pid: holding.pid, style, range: range.clone(), exclusive })
        })
    }

    /// Refuses an unlock that would split a lock of a file that has too many.
    pub fn check_room(&self, unlocked: &Lock) -> Result<(), Errno> {
        let range = &unlocked.range;
        let is_split = |held: &Range<u64>| held.start < range.start && range.end < held.end;
        let holding = self.holdings.get(&(unlocked.style, unlocked.owner));
        let splits = holding.is_some_and(|holding| holding.overlapping(range).any(is_split));
        if splits && self.is_full() { Err(Errno::ENOLCK) } else { Ok(()) }
    }

    fn is_full(&self) -> bool {
        self.holdings.values().map(Holding::count).sum::<usize>() >= MOST_LOCKS
    }

    /// Takes a lock that nobody in the machine stands in the way of, and takes it on the `host`'s file too.
    pub fn lock(&mut self, wanted: &Lock, host: Option<Arc<File>>) -> Result<(), Errno> {
        if self.is_full() {
            return Err(Errno::ENOLCK);
        }
        let key = (wanted.style, wanted.owner);
        let mut whole_holder = None;
        match (host, wanted.style) {
            (None, _) => {}
            (Some(file), LockStyle::Record) => {
                let holder = self.record_holder.get_or_insert_with(|| host::record_holder(file));
                host::lock_record(holder, wanted)?;
            }
            (Some(file), LockStyle::Whole) => {
                host::lock_whole(&file, wanted.exclusive, self.holdings.contains_key(&key))?;
                whole_holder = Some(file);
            }
        }
        let holding = self.holdings.entry(key).or_default();
        let gives_way = !wanted.exclusive && holding.exclusive.overlaps(&wanted.range);
        holding.pid = wanted.pid;
        holding.whole_holder = whole_holder;
        holding.remove(&wanted.range);
        let kind = if wanted.exclusive { &mut holding.exclusive } else { &mut holding.shared };
        kind.insert(wanted.range.clone());
        if gives_way {
            self.released.ring();
        }
        Ok(())
    }

    pub fn unlock(&mut self, owner: LockOwner, style: LockStyle, range: &Range<u64>) {
        let Some(mut holding) = self.holdings.remove(&(style, owner)) else { return };
        if let Some(holder) = &holding.whole_holder {
            host::unlock_whole(holder);
        }
        if let Some(holder) = self.record_holder.as_ref().filter(|_| style == LockStyle::Record) {
            let others = self.holdings.iter().filter(|((style, _), _)| *style == LockStyle::Record);
            let kept: RangeSet<u64> = others.flat_map(|(_, other)| other.overlapping(range).cloned()).collect();
            kept.gaps(range).for_each(|freed| host::unlock_record(holder, &freed));
        }
        holding.remove(range);
        if holding.count() > 0 {
            self.holdings.insert((style, owner), holding);
        }
        self.released.ring();
    }
}
