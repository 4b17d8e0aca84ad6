//! Which blocks exist, and the state of each. None of it is in guest memory, so no guest can corrupt it.

use std::collections::BTreeMap;
use std::sync::Arc;

use capsweep_mmu::{Addr, AddressSpace, Event, PAGE_SIZE, Port};
use capsweep_revoke::{Block, layout};

use crate::classes::{self, Class};
use crate::extents::{Extents, Taken};
use crate::request::Shape;

/// A freed block of this size or more gives its memory back.
const DISCARD_FROM: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Free,
    /// Allocated, with bounds of this length.
    Live(u64),
    Quarantined,
}

/// A slab block's state in two bytes: a live block's length, or a mark, or a link in the slab's free list.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Slot(u16);

impl Slot {
    const FREE: u16 = 0x8000;
    const QUARANTINED: Self = Self(0x7fff);

    fn state(self) -> State {
        match self {
            Self::QUARANTINED => State::Quarantined,
            Self(bits) if bits & Self::FREE != 0 => State::Free,
            Self(length) => State::Live(length.into()),
        }
    }
}

#[derive(Clone)]
struct Slab {
    start: Addr,
    class: Class,
    slots: Box<[Slot]>,
    /// The head of the free list, or `slots.len()` when the slab is full.
    first_free: u16,
    /// Slots that are live or in quarantine.
    used: u16,
    quarantined: u16,
    /// Slots that are never used again.
    retired: u16,
    /// Whether a capability from an earlier life may still expect its blocks to lie as they do.
    is_pinned: bool,
    /// The slots from here up lie in memory that has never been handed out.
    first_unused: u16,
    /// Its place in its class's list of slabs with room.
    position: u32,
}

impl Slab {
    fn is_full(&self) -> bool {
        usize::from(self.first_free) == self.slots.len()
    }

    fn block(&self, slot: usize) -> Block {
        Block { start: self.start + slot as u64 * self.class.size(), size: self.class.size() }
    }

    fn extent(&self) -> Block {
        Block { start: self.start, size: self.class.slab_size() }
    }
}

/// A block, and where its state is kept.
#[derive(Clone, Copy)]
pub struct Found {
    pub block: Block,
    pub state: State,
    slot: Option<(usize, usize)>,
}

#[derive(Clone)]
pub struct Heap {
    extents: Extents,
    slabs: Vec<Slab>,
    unused_slabs: Vec<usize>,
    /// For each heap page, one more than the index of its slab, or 0.
    slab_of_page: Vec<u32>,
    /// For each class, its slabs with room. The last was freed into most recently, and is allocated from first.
    with_room: [Vec<usize>; classes::COUNT],
    large: BTreeMap<Addr, (u64, State)>,
    /// Pinned slabs that have become empty, and so have to go to quarantine.
    pub empty_pinned: Vec<Block>,
    space: Arc<AddressSpace>,
}

fn page_index(addr: Addr) -> usize {
    ((addr - layout::HEAP.start) / PAGE_SIZE) as usize
}

impl Heap {
    pub fn new(limit: Option<u64>, space: Arc<AddressSpace>) -> Self {
        Self {
            extents: Extents::new(limit),
            slabs: Vec::new(),
            unused_slabs: Vec::new(),
            slab_of_page: Vec::new(),
            with_room: std::array::from_fn(|_| Vec::new()),
            large: BTreeMap::new(),
            empty_pinned: Vec::new(),
            space,
        }
    }

    /// The same heap, in a child's address space.
    pub fn move_to(&mut self, space: Arc<AddressSpace>) {
        self.space = space;
    }

    #[inline]
    pub fn allocate(&mut self, shape: Shape) -> Option<Taken> {
        let Some(class) = shape.class() else {
            let taken = self.take_extent(shape.whole_pages(), shape.alignment.max(PAGE_SIZE))?;
            self.large.insert(taken.block.start, (taken.block.size, State::Live(shape.length)));
            return Some(taken);
        };
        let index = match self.with_room[class.index()].last() {
            Some(&index) => index,
            None => self.add_slab(class)?,
        };
        let slab = &mut self.slabs[index];
        let slot = usize::from(slab.first_free);
        slab.first_free = std::mem::replace(&mut slab.slots[slot], Slot(shape.length as u16)).0 & !Slot::FREE;
        slab.used += 1;
        if slab.is_full() {
            self.with_room[class.index()].pop();
        }
        let was_used = slot < usize::from(slab.first_unused);
        slab.first_unused += u16::from(!was_used);
        Some(Taken { block: slab.block(slot), was_used })
    }

    /// Gives a live block that has pages of its own longer bounds, if they fit, and says whether they did.
    pub fn lengthen(&mut self, found: Found, shape: Shape) -> bool {
        let Block { start, size } = found.block;
        let fits = found.slot.is_none() && shape.room <= size && start.0.is_multiple_of(shape.alignment);
        if fits {
            self.large.insert(start, (size, State::Live(shape.length)));
        }
        fits
    }

    fn take_extent(&mut self, size: u64, alignment: u64) -> Option<Taken> {
        self.extents.take(size, alignment, &self.space).or_else(|| {
            let empty: Vec<_> = self.with_room.iter().flatten().copied().filter(|&i| self.slabs[i].used == 0).collect();
            empty.into_iter().for_each(|index| self.remove_slab(index));
            self.extents.take(size, alignment, &self.space)
        })
    }

    #[cold]
    fn add_slab(&mut self, class: Class) -> Option<usize> {
        let taken = self.take_extent(class.slab_size(), PAGE_SIZE)?;
        let count = (class.slab_size() / class.size()) as u16;
        let slab = Slab {
            start: taken.block.start,
            class,
            slots: (1..=count).map(|next| Slot(Slot::FREE | next)).collect(),
            first_free: 0,
            used: 0,
            quarantined: 0,
            retired: 0,
            is_pinned: false,
            first_unused: if taken.was_used { count } else { 0 },
            position: 0,
        };
        let index = self.unused_slabs.pop().unwrap_or(self.slabs.len());
        self.assign_pages(slab.extent(), index as u32 + 1);
        match self.slabs.get_mut(index) {
            Some(unused) => *unused = slab,
            None => self.slabs.push(slab),
        }
        self.list(index);
        Some(index)
    }

    fn remove_slab(&mut self, index: usize) {
        self.unlist(index);
        let extent = self.forget_slab(index);
        if self.slabs[index].is_pinned {
            self.large.insert(extent.start, (extent.size, State::Quarantined));
            self.empty_pinned.push(extent);
        } else {
            self.extents.give(extent);
        }
    }

    fn forget_slab(&mut self, index: usize) -> Block {
        let extent = self.slabs[index].extent();
        self.slabs[index].slots = Box::default();
        self.assign_pages(extent, 0);
        self.unused_slabs.push(index);
        extent
    }

    fn assign_pages(&mut self, extent: Block, slab: u32) {
        let pages = page_index(extent.start)..page_index(extent.end());
        self.slab_of_page.resize(self.slab_of_page.len().max(pages.end), 0);
        self.slab_of_page[pages].fill(slab);
    }

    fn list(&mut self, index: usize) {
        let list = &mut self.with_room[self.slabs[index].class.index()];
        self.slabs[index].position = list.len() as u32;
        list.push(index);
    }

    fn unlist(&mut self, index: usize) {
        let (list, position) = (&mut self.with_room[self.slabs[index].class.index()], self.slabs[index].position);
        list.swap_remove(position as usize);
        if let Some(&moved) = list.get(position as usize) {
            self.slabs[moved].position = position;
        }
    }

    /// The block that holds `addr`.
    #[inline]
    pub fn find(&self, addr: Addr) -> Option<Found> {
        let Some(index) = self.slab_of_page.get(page_index(addr)).and_then(|slab| (*slab as usize).checked_sub(1))
        else {
            let (&start, &(size, state)) = self.large.range(..=addr).next_back()?;
            return (addr - start < size).then_some(Found { block: Block { start, size }, state, slot: None });
        };
        let slab = &self.slabs[index];
        let slot = ((addr - slab.start) as u32 / slab.class.size() as u32) as usize;
        Some(Found { block: slab.block(slot), state: slab.slots.get(slot)?.state(), slot: Some((index, slot)) })
    }

    /// Puts a live block in quarantine. Returns the pages that this leaves wholly quarantined, if any.
    #[inline]
    pub fn quarantine(&mut self, found: Found) -> Option<Block> {
        let Some((index, slot)) = found.slot else {
            self.large.insert(found.block.start, (found.block.size, State::Quarantined));
            return Some(found.block);
        };
        let slab = &mut self.slabs[index];
        slab.slots[slot] = Slot::QUARANTINED;
        slab.quarantined += 1;
        (usize::from(slab.quarantined) == slab.slots.len()).then(|| slab.extent())
    }

    /// Keeps a block's slab from being cut differently before an epoch, and says whether it has a slab.
    pub fn pin(&mut self, found: Found) -> bool {
        found.slot.map(|(index, _)| self.slabs[index].is_pinned = true).is_some()
    }

    /// Takes a live block out of use for good, and unmaps the pages that this leaves without any other.
    pub fn retire(&mut self, found: Found, memory: &mut Port) {
        let pages = if let Some((index, slot)) = found.slot {
            let slab = &mut self.slabs[index];
            slab.slots[slot] = Slot::QUARANTINED;
            slab.retired += 1;
            if usize::from(slab.retired) < slab.slots.len() {
                return;
            }
            self.forget_slab(index)
        } else {
            self.large.remove(&found.block.start);
            found.block
        };
        memory.log(Event::Syscall);
        // They are whole pages of the heap, which is all that `unmap` asks.
        let _ = self.space.unmap(pages.range());
    }

    /// Gives whole pages back to the OS, for the price of a system call, and says whether it took them.
    pub fn return_pages(&self, pages: Block, memory: &mut Port) -> bool {
        memory.log(Event::Syscall);
        self.space.discard(pages.range()).is_ok()
    }

    /// Makes a live or quarantined block available.
    #[inline]
    pub fn release(&mut self, found: Found, memory: &mut Port) {
        let Some((index, slot)) = found.slot else {
            self.large.remove(&found.block.start);
            if found.block.size >= DISCARD_FROM {
                self.return_pages(found.block, memory);
            }
            return self.extents.give(found.block);
        };
        let slab = &mut self.slabs[index];
        let (was_full, class) = (slab.is_full(), slab.class);
        slab.slots[slot] = Slot(Slot::FREE | slab.first_free);
        slab.first_free = slot as u16;
        slab.used -= 1;
        slab.quarantined -= u16::from(found.state == State::Quarantined);
        let previous = self.with_room[class.index()].last().copied();
        if previous != Some(index) {
            if !was_full {
                self.unlist(index);
            }
            self.list(index);
            // Only the first choice of a class stays when it is empty.
            if let Some(previous) = previous.filter(|&previous| self.slabs[previous].used == 0) {
                self.remove_slab(previous);
            }
        }
    }
}
