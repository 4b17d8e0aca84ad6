//! What `malloc` and its relatives ask for, and the block that it takes.

use capsweep_cap::{alignment_mask, representable_length};
use capsweep_mmu::{GRANULE_SIZE, PAGE_SIZE};
use capsweep_revoke::{Layout, layout};

use crate::classes::{self, Class, LARGEST_SMALL};

/// A request for a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub(crate) size: u64,
    /// The size that the block can grow to without moving.
    room: u64,
    alignment: u64,
    pub(crate) is_zeroed: bool,
}

/// A request, rounded up as the capability encoding needs.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// The length of the bounds. It is never 0: revocation goes by the base, which must lie inside the block.
    pub length: u64,
    /// The least size of the block, with the room to grow and the trailer.
    pub room: u64,
    pub trailer: u64,
    pub alignment: u64,
}

impl Request {
    /// What `malloc(size)` asks for.
    #[inline]
    pub fn new(size: u64) -> Self {
        Self { size, room: size, alignment: GRANULE_SIZE, is_zeroed: false }
    }

    /// Places the block at a multiple of `alignment`, a power of two.
    #[must_use]
    pub fn aligned(self, alignment: u64) -> Self {
        Self { alignment: alignment.max(GRANULE_SIZE), ..self }
    }

    /// Asks for zeros, whatever the strategy and the settings.
    #[must_use]
    pub fn zeroed(self) -> Self {
        Self { is_zeroed: true, ..self }
    }

    /// Leaves room to grow, if the block replaces a large one of `old_size` bytes. Each move then gains at least a
    /// half, so a block that grows in small steps is copied only about twice over in all.
    #[must_use]
    pub fn growing_from(self, old_size: u64) -> Self {
        let is_large_and_growing = old_size > LARGEST_SMALL && self.size > old_size;
        if is_large_and_growing {
            Self { room: self.size.max(old_size.saturating_add(old_size / 2)), ..self }
        } else {
            self
        }
    }

    /// Asks for the whole of its size class.
    pub(crate) fn rounded(self) -> Self {
        let size = classes::round_up(self.size).unwrap_or(self.size);
        Self { size, room: self.room.max(size), ..self }
    }

    /// How much of the heap the block keeps from others, or `None` if no heap could hold it.
    pub(crate) fn footprint(self) -> Option<u64> {
        let shape = self.shape(Layout::new(self.size))?;
        // No other block with this alignment can lie in the gap up to the next.
        Some(shape.class().map_or(shape.whole_pages().next_multiple_of(self.alignment), Class::size))
    }

    /// Combines the request with what the heap policy wants.
    #[inline]
    pub(crate) fn shape(self, layout: Layout) -> Option<Shape> {
        let largest = self.room.max(self.alignment).max(layout.length).max(layout.trailer).max(layout.alignment);
        if largest > layout::HEAP.end - layout::HEAP.start {
            return None;
        }
        let length = representable_length(self.size.max(layout.length).max(1));
        let longest = if self.room > length { representable_length(self.room) } else { length };
        let alignment = self.alignment.max(layout.alignment.next_power_of_two()).max(!alignment_mask(longest) + 1);
        Some(Shape { length, room: longest + layout.trailer, trailer: layout.trailer, alignment })
    }
}

impl Shape {
    /// Its size class, unless it needs pages of its own.
    #[inline]
    pub fn class(self) -> Option<Class> {
        Class::aligned(self.room, self.alignment)
    }

    pub fn whole_pages(self) -> u64 {
        self.room.next_multiple_of(PAGE_SIZE)
    }
}
