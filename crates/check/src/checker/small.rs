//! The ledger's small heap objects without a label. Most objects are, and each is found here in a few steps.

use std::collections::BTreeMap;
use std::ops::Range;

use capsweep_mmu::{GRANULE_SIZE, GRANULES_PER_PAGE, PAGE_SIZE};

use super::ledger::Object;

/// So an object reaches at most into the page after that in which it starts.
const LARGEST: u64 = PAGE_SIZE;
const PAGES_IN_GROUP: u64 = 64;
const WORD_BITS: usize = u64::BITS as usize;

/// The objects that start in one page.
#[derive(Clone, Debug)]
struct PageOfObjects {
    /// A bit for each granule at which one starts.
    starts: [u64; GRANULES_PER_PAGE / WORD_BITS],
    /// For each of those granules, its object's index.
    places: [u8; GRANULES_PER_PAGE],
    objects: Vec<Object>,
}

fn granule_of(address: u64) -> usize {
    (address % PAGE_SIZE / GRANULE_SIZE) as usize
}

impl PageOfObjects {
    fn empty() -> Box<Self> {
        Box::new(Self { starts: [0; _], places: [0; _], objects: Vec::new() })
    }

    fn place(&self, granule: usize) -> Option<usize> {
        (self.starts[granule / WORD_BITS] >> (granule % WORD_BITS) & 1 == 1).then(|| self.places[granule].into())
    }

    /// The last object that starts at or before `granule`.
    fn last_up_to(&self, granule: usize) -> Option<&Object> {
        let mut wanted = u64::MAX >> (WORD_BITS - 1 - granule % WORD_BITS);
        for word in (0..=granule / WORD_BITS).rev() {
            if let Some(bit) = (self.starts[word] & wanted).checked_ilog2() {
                return Some(&self.objects[usize::from(self.places[word * WORD_BITS + bit as usize])]);
            }
            wanted = u64::MAX;
        }
        None
    }

    fn insert(&mut self, object: Object) {
        let granule = granule_of(object.key.address);
        self.remove(granule);
        self.starts[granule / WORD_BITS] |= 1 << (granule % WORD_BITS);
        self.places[granule] = self.objects.len() as u8;
        self.objects.push(object);
    }

    fn remove(&mut self, granule: usize) -> Option<Object> {
        let place = self.place(granule)?;
        self.starts[granule / WORD_BITS] &= !(1 << (granule % WORD_BITS));
        let removed = self.objects.swap_remove(place);
        if let Some(moved) = self.objects.get(place) {
            self.places[granule_of(moved.key.address)] = place as u8;
        }
        Some(removed)
    }
}

type Group = [Option<Box<PageOfObjects>>; PAGES_IN_GROUP as usize];

/// Objects that do not overlap, by their addresses.
#[derive(Clone, Debug, Default)]
pub(super) struct SmallObjects {
    groups: BTreeMap<u64, Box<Group>>,
    len: usize,
}

impl SmallObjects {
    pub(super) fn suits(address: u64, size: u64) -> bool {
        address.is_multiple_of(GRANULE_SIZE) && size <= LARGEST
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    fn page(&self, number: u64) -> Option<&PageOfObjects> {
        self.groups.get(&(number / PAGES_IN_GROUP))?[(number % PAGES_IN_GROUP) as usize].as_deref()
    }

    /// The page in which an object could start at `address`.
    fn page_mut(&mut self, address: u64) -> Option<&mut PageOfObjects> {
        let number = address.is_multiple_of(GRANULE_SIZE).then_some(address / PAGE_SIZE)?;
        self.groups.get_mut(&(number / PAGES_IN_GROUP))?[(number % PAGES_IN_GROUP) as usize].as_deref_mut()
    }

    /// The last object that starts at or before `address`, if it is near enough to reach it.
    fn last_near(&self, address: u64) -> Option<&Object> {
        let number = address / PAGE_SIZE;
        let in_page = self.page(number).and_then(|page| page.last_up_to(granule_of(address)));
        in_page.or_else(|| self.page(number.checked_sub(1)?)?.last_up_to(GRANULES_PER_PAGE - 1))
    }

    /// The object that holds `address`.
    pub(super) fn find(&self, address: u64) -> Option<&Object> {
        self.last_near(address).filter(|object| address < object.end())
    }

    /// The last object that overlaps `range`.
    pub(super) fn last_in(&self, range: Range<u64>) -> Option<&Object> {
        let last = range.end.checked_sub(1)?;
        let further_back = || {
            let pages = (range.start / PAGE_SIZE).saturating_sub(1)..(last / PAGE_SIZE).saturating_sub(1);
            if pages.is_empty() {
                return None;
            }
            let groups = self.groups.range(pages.start / PAGES_IN_GROUP..=pages.end / PAGES_IN_GROUP);
            let mut lasts = groups.flat_map(|(_, group)| group.iter().flatten()).rev();
            lasts.find_map(|page| page.last_up_to(GRANULES_PER_PAGE - 1).filter(|object| object.key.address <= last))
        };
        self.last_near(last).or_else(further_back).filter(|object| object.end() > range.start)
    }

    pub(super) fn get_mut(&mut self, address: u64) -> Option<&mut Object> {
        let page = self.page_mut(address)?;
        let place = page.place(granule_of(address))?;
        Some(&mut page.objects[place])
    }

    /// Its address and size must [suit](Self::suits).
    pub(super) fn insert(&mut self, object: Object) {
        let number = object.key.address / PAGE_SIZE;
        let group = self.groups.entry(number / PAGES_IN_GROUP).or_insert_with(|| Box::new([const { None }; _]));
        let page = group[(number % PAGES_IN_GROUP) as usize].get_or_insert_with(PageOfObjects::empty);
        self.len -= page.objects.len();
        page.insert(object);
        self.len += page.objects.len();
    }

    pub(super) fn remove(&mut self, address: u64) -> Option<Object> {
        let removed = self.page_mut(address)?.remove(granule_of(address))?;
        self.len -= 1;
        Some(removed)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Object> {
        self.groups.values_mut().flat_map(|group| group.iter_mut().flatten()).flat_map(|page| &mut page.objects)
    }

    /// It also drops the pages that are left empty.
    pub(super) fn retain(&mut self, mut keep: impl FnMut(&Object) -> bool) {
        let unwanted: Vec<_> = self.iter_mut().filter(|object| !keep(object)).map(|object| object.key).collect();
        unwanted.into_iter().for_each(|key| _ = self.remove(key.address));
        self.groups.retain(|_, group| {
            group.iter_mut().for_each(|page| _ = page.take_if(|page| page.objects.is_empty()));
            group.iter().any(Option::is_some)
        });
    }
}

#[cfg(test)]
mod tests {
    use capsweep_engine::Random;

    use super::super::ledger::{Key, Source};
    use super::*;

    #[test]
    fn it_answers_as_a_plain_list_does() {
        const SPACE: u64 = 3 * PAGES_IN_GROUP * PAGE_SIZE;
        let mut random = Random::new(1);
        let mut small = SmallObjects::default();
        let mut list: Vec<Object> = Vec::new();
        let number_of = |object: Option<&Object>| object.map(|object| object.number);
        for number in 0..20_000 {
            // Some pages are crowded, and most are empty.
            let reach = random.pick(&[2 * PAGE_SIZE, 2 * PAGE_SIZE, SPACE]);
            let start = random.below(reach);
            let longest = random.pick(&[16, 100, PAGE_SIZE, SPACE]);
            let end = start + 1 + random.below(longest);
            let overlapping = list.iter().filter(|object| object.key.address < end && object.end() > start);
            let last = overlapping.max_by_key(|object| object.key.address).copied();
            assert_eq!(number_of(small.last_in(start..end)), number_of(last.as_ref()), "{start}..{end}");
            let holder = list.iter().find(|object| (object.key.address..object.end()).contains(&start));
            assert_eq!(number_of(small.find(start)), number_of(holder), "{start}");

            let address = start.next_multiple_of(GRANULE_SIZE);
            match last {
                Some(last) if random.one_in(8) => {
                    assert_eq!(number_of(small.remove(last.key.address).as_ref()), Some(last.number));
                    list.retain(|object| object.number != last.number);
                }
                None if address < end && SmallObjects::suits(address, end - address) => {
                    let key = Key { source: Source::Heap, label: 0, address };
                    list.push(Object { key, size: end - address, number, death: None });
                    small.insert(list[list.len() - 1]);
                    assert_eq!(small.get_mut(address).map(|object| object.number), Some(number));
                }
                _ if random.one_in(2000) => {
                    small.retain(|object| object.number % 3 == 0);
                    list.retain(|object| object.number % 3 == 0);
                }
                _ => {}
            }
            assert_eq!(small.len(), list.len());
        }
    }
}
