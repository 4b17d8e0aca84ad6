//! A set-associative array with least-recently-used replacement: the shape of every cache, TLB and buffer here.

/// A cached key and its coherence state, in one word so that a hit is one comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry(u64);

/// The MESI states. An invalid line has no entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Shared = 1,
    Exclusive = 2,
    Modified = 3,
}

impl Entry {
    const EMPTY: Self = Self(0);

    #[inline]
    pub(crate) fn new(key: u64, state: State) -> Self {
        Self(key << 2 | state as u64)
    }

    #[inline]
    pub(crate) fn key(self) -> u64 {
        self.0 >> 2
    }

    #[inline]
    pub(crate) fn state(self) -> State {
        match self.0 & 3 {
            3 => State::Modified,
            2 => State::Exclusive,
            _ => State::Shared,
        }
    }

    #[inline]
    fn holds(self, key: u64) -> bool {
        self.0.wrapping_sub(key << 2 | 1) < 3
    }
}

/// Each set is kept in order of use, most recent first.
#[derive(Clone, Debug)]
pub(crate) struct Cache {
    entries: Box<[Entry]>,
    ways: usize,
    set_mask: u64,
}

impl Cache {
    /// `entries / ways` must be a power of two.
    pub(crate) fn new(entries: u64, ways: u64) -> Self {
        Self { entries: vec![Entry::EMPTY; entries as usize].into(), ways: ways as usize, set_mask: entries / ways - 1 }
    }

    #[inline]
    fn set(&mut self, key: u64) -> &mut [Entry] {
        let first = (key & self.set_mask) as usize * self.ways;
        &mut self.entries[first..first + self.ways]
    }

    /// Whether `key` is the most recent of its set, and modified if `write`: the hit that changes nothing.
    #[inline]
    pub(crate) fn is_most_recent(&self, key: u64, write: bool) -> bool {
        let entry = self.entries[(key & self.set_mask) as usize * self.ways];
        // Or-ing in the state bits for a read avoids a branch that the host cannot predict.
        entry != Entry::EMPTY && (entry.0 | if write { 0 } else { 3 }) == Entry::new(key, State::Modified).0
    }

    pub(crate) fn contains(&self, key: u64) -> bool {
        let first = (key & self.set_mask) as usize * self.ways;
        self.entries[first..first + self.ways].iter().any(|entry| entry.holds(key))
    }

    /// Finds `key` without counting as a use.
    #[inline]
    pub(crate) fn peek(&mut self, key: u64) -> Option<&mut Entry> {
        self.set(key).iter_mut().find(|entry| entry.holds(key))
    }

    /// Finds `key` and makes it the most recent.
    #[inline]
    pub(crate) fn touch(&mut self, key: u64) -> Option<&mut Entry> {
        let set = self.set(key);
        let way = set.iter().position(|entry| entry.holds(key))?;
        for way in (0..way).rev() {
            set.swap(way, way + 1);
        }
        Some(&mut set[0])
    }

    /// Adds an entry that is absent, as the most recent, and returns the one that it evicts.
    #[inline]
    pub(crate) fn insert(&mut self, entry: Entry) -> Option<Entry> {
        let evicted = self.set(entry.key()).iter_mut().fold(entry, |carried, way| std::mem::replace(way, carried));
        (evicted != Entry::EMPTY).then_some(evicted)
    }

    /// Looks `key` up, adds it if it is absent, and says whether it was there.
    #[inline]
    pub(crate) fn hit_or_insert(&mut self, key: u64) -> bool {
        let hit = self.touch(key).is_some();
        if !hit {
            self.insert(Entry::new(key, State::Shared));
        }
        hit
    }

    pub(crate) fn remove(&mut self, key: u64) -> Option<Entry> {
        let set = self.set(key);
        let way = set.iter().position(|entry| entry.holds(key))?;
        let removed = std::mem::replace(&mut set[way], Entry::EMPTY);
        set[way..].rotate_left(1);
        Some(removed)
    }

    pub(crate) fn modified(&self) -> impl Iterator<Item = u64> {
        self.entries.iter().filter(|entry| entry.state() == State::Modified).map(|entry| entry.key())
    }

    pub(crate) fn clear(&mut self) {
        self.entries.fill(Entry::EMPTY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use capsweep_engine::Random;

    #[test]
    fn agrees_with_a_list_in_order_of_use() {
        let (sets, ways) = (4, 3);
        let mut cache = Cache::new(sets * ways, ways);
        let mut by_use: Vec<u64> = Vec::new();
        let mut random = Random::new(1);
        for _ in 0..5_000 {
            let key = random.below(24);
            let same_set = |other: &&u64| *other % sets == key % sets;
            let present = by_use.contains(&key);
            assert_eq!(cache.is_most_recent(key, false), by_use.iter().rfind(same_set) == Some(&key));
            by_use.retain(|&other| other != key);
            if random.one_in(5) {
                assert_eq!(cache.remove(key).is_some(), present);
                continue;
            }
            assert_eq!(cache.hit_or_insert(key), present);
            if by_use.iter().filter(same_set).count() == ways as usize {
                by_use.remove(by_use.iter().position(|other| same_set(&other)).unwrap());
            }
            by_use.push(key);
        }
    }
}
