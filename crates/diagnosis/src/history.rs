//! A bounded log of allocations and frees. Adding to it is cheap, and only a fault searches it.

use std::collections::VecDeque;
use std::sync::Arc;

use capsweep_cap::{Capability, Format};
use capsweep_mmu::GRANULE_SIZE;
use rustc_hash::FxHashMap;

/// The log drops its oldest chunk when it is full. Children of `fork` share the chunks.
const CHUNK_EVENTS: usize = 4096;
/// A million events in 20 MiB: enough to outlast a quarantine of 8 MiB of the smallest objects.
const MOST_CHUNKS: usize = 256;
/// Further backtraces are not kept. At the greatest depth these take 10 MiB.
const MOST_SITES: usize = 1 << 15;
const NO_SITE: u32 = u32::MAX;

/// The recent allocations and frees of a process.
#[derive(Clone, Default)]
pub(crate) struct History {
    full: VecDeque<Arc<[Event]>>,
    filling: Vec<Event>,
    sites: FxHashMap<Arc<[u64]>, u32>,
    /// The numbers of the sites of one address again, which is all that an ordinary run records.
    shallow_sites: FxHashMap<u64, u32>,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Event {
    object: Object,
    site: u32,
    /// For a free, how many epochs had begun; for an allocation, [`Self::ALLOCATION`].
    epochs: u32,
}

impl Event {
    const ALLOCATION: u32 = u32::MAX;
}

/// What a capability shows of the object that it was made for.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
struct Object {
    /// The number of the first granule, with the colour or version above it.
    place: u64,
    /// Saturated.
    size: u32,
}

impl Object {
    const LABEL_SHIFT: u32 = 40;

    #[inline]
    fn of(pointer: Capability, format: Format) -> Self {
        let place = (pointer.base() / GRANULE_SIZE) | u64::from(format.label(pointer)) << Self::LABEL_SHIFT;
        Self { place, size: u32::try_from(pointer.length()).unwrap_or(u32::MAX) }
    }

    fn contains(self, part: Self) -> bool {
        let offset = part.place.checked_sub(self.place).map(|granules| granules.saturating_mul(GRANULE_SIZE));
        offset.is_some_and(|offset| offset.saturating_add(part.size.into()) <= self.size.into())
    }
}

/// What the log knows of one object. Sites are addresses, innermost first, and empty if they are forgotten.
pub(crate) struct Life {
    pub(crate) base: u64,
    pub(crate) size: u64,
    pub(crate) allocated: Vec<u64>,
    /// With the number of epochs that had begun by then.
    pub(crate) freed: Option<(Vec<u64>, u64)>,
    /// How many earlier objects a pointer to which would look the same.
    pub(crate) namesakes: usize,
}

impl History {
    #[inline]
    pub(crate) fn record_allocation(&mut self, pointer: Capability, format: Format, site: &[u64]) {
        self.record(Object::of(pointer, format), site, Event::ALLOCATION);
    }

    #[inline]
    pub(crate) fn record_free(&mut self, pointer: Capability, format: Format, site: &[u64], epochs_begun: u64) {
        self.record(Object::of(pointer, format), site, epochs_begun.min((Event::ALLOCATION - 1).into()) as u32);
    }

    #[inline]
    fn record(&mut self, object: Object, site: &[u64], epochs: u32) {
        let known = if let [address] = site { self.shallow_sites.get(address) } else { self.sites.get(site) };
        let site = known.copied().unwrap_or_else(|| self.add_site(site));
        self.filling.push(Event { object, site, epochs });
        if self.filling.len() == CHUNK_EVENTS {
            if self.full.len() == MOST_CHUNKS {
                self.full.pop_front();
            }
            self.full.push_back(self.filling.as_slice().into());
            self.filling.clear();
        }
    }

    #[cold]
    fn add_site(&mut self, site: &[u64]) -> u32 {
        let number = self.sites.len();
        if number == MOST_SITES {
            return NO_SITE;
        }
        self.sites.insert(site.into(), number as u32);
        if let &[address] = site {
            self.shallow_sites.insert(address, number as u32);
        }
        number as u32
    }

    /// Whether nothing has had to be dropped yet.
    pub(crate) fn is_complete(&self) -> bool {
        self.full.len() < MOST_CHUNKS
    }

    /// The latest object that `pointer` could be to: of all, or of those that were `freed_before` that epoch began.
    pub(crate) fn find(&self, pointer: Capability, format: Format, freed_before: Option<u64>) -> Option<Life> {
        let part = Object::of(pointer, format);
        let newest_first =
            || self.filling.iter().rev().chain(self.full.iter().rev().flat_map(|chunk| chunk.iter().rev()));
        let is_free = |event: &Event| event.epochs != Event::ALLOCATION;
        let is_candidate =
            |event: &Event| freed_before.is_none_or(|epoch| is_free(event) && u64::from(event.epochs) < epoch);
        // A pointer whose bounds were narrowed matches nothing exactly.
        let latest = (newest_first().position(|event| is_candidate(event) && event.object == part))
            .or_else(|| newest_first().position(|event| is_candidate(event) && event.object.contains(part)))?;
        let last = *newest_first().nth(latest)?;
        let mut allocations =
            newest_first().skip(latest).filter(|event| event.object == last.object && !is_free(event));
        Some(Life {
            base: (last.object.place % (1 << Object::LABEL_SHIFT)) * GRANULE_SIZE,
            size: if last.object == part { pointer.length() as u64 } else { last.object.size.into() },
            allocated: allocations.next().map(|event| self.site(event.site)).unwrap_or_default(),
            freed: is_free(&last).then(|| (self.site(last.site), last.epochs.into())),
            namesakes: allocations.count(),
        })
    }

    fn site(&self, wanted: u32) -> Vec<u64> {
        self.sites.iter().find(|&(_, &number)| number == wanted).map(|(site, _)| site.to_vec()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format::IsaV9;

    fn pointer(base: u64, size: u64) -> Capability {
        Capability::ROOT.with_address(base).with_bounds(size)
    }

    #[test]
    fn a_stale_pointer_finds_its_own_life_and_not_its_successor() {
        let mut history = History::default();
        let stale = pointer(0x1000, 48);
        history.record_allocation(stale, FORMAT, &[1]);
        history.record_free(stale, FORMAT, &[2, 3], 7);
        history.record_allocation(pointer(0x1000, 40), FORMAT, &[4]);
        history.record_free(pointer(0x1000, 40), FORMAT, &[5], 8);
        history.record_allocation(stale, FORMAT, &[6]);
        history.record_free(stale, FORMAT, &[7], 9);
        history.record_allocation(stale, FORMAT, &[6]);
        for seen in [stale, pointer(0x1020, 16)] {
            let life = history.find(seen.without_tag(), FORMAT, Some(9)).unwrap();
            assert_eq!(
                (life.base, life.size, life.allocated, life.freed),
                (0x1000, 48, vec![1], Some((vec![2, 3], 7)))
            );
        }
        let life = history.find(stale, FORMAT, None).unwrap();
        assert_eq!((life.allocated, life.freed, life.namesakes), (vec![6], None, 2));
        assert!(history.find(pointer(0x1030, 16), FORMAT, None).is_none());
    }

    #[test]
    fn old_events_and_surplus_sites_are_forgotten() {
        let mut history = History::default();
        let count = ((MOST_CHUNKS + 1) * CHUNK_EVENTS) as u64;
        for number in 0..count {
            history.record_allocation(pointer(number * 16, 16), FORMAT, &[number.min(2 * MOST_SITES as u64)]);
        }
        assert_eq!((history.full.len(), history.sites.len(), size_of::<Event>()), (MOST_CHUNKS, MOST_SITES, 20));
        assert!(history.find(pointer(0, 16), FORMAT, None).is_none());
        assert_eq!(
            history.find(pointer(CHUNK_EVENTS as u64 * 16, 16), FORMAT, None).unwrap().allocated,
            [CHUNK_EVENTS as u64]
        );
        assert!(history.find(pointer((count - 1) * 16, 16), FORMAT, None).unwrap().allocated.is_empty());
    }
}
