//! Where each image's thread-local variables lie.
//!
//! Every block is at a fixed offset from the thread pointer, even if `dlopen` brings it. So code reaches any of them
//! without a call, and one object file suits an executable and a library alike.

use std::ops::Range;

use capsweep_mmu::PAGE_SIZE;

use super::{LinkMap, Loaded, ModuleId};
use crate::error::LoadError;

/// What each thread keeps for the libraries that `dlopen` may load. Pages that are never touched take no memory.
const ROOM_FOR_LATER: u64 = 1 << 20;
/// The most that the images which a process starts with may have, and be aligned to.
const MOST_AT_START: u64 = 1 << 32;

/// What each thread needs above its thread pointer.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ThreadArea {
    /// Its size.
    pub size: u64,
    /// What the thread pointer must be a multiple of.
    pub alignment: u64,
}

impl Loaded {
    fn thread_block(&self) -> Range<u64> {
        self.thread_offset..self.thread_offset + self.module.image().tls().map_or(0, |tls| tls.size)
    }
}

impl LinkMap {
    /// What each thread needs for thread-local variables.
    pub fn thread_area(&self) -> ThreadArea {
        self.thread_area
    }

    /// Places the blocks of the images that a process starts with. The executable's comes first, as its code assumes.
    pub(super) fn lay_out_thread_area(&mut self) -> Result<(), LoadError> {
        self.thread_area = ThreadArea { size: MOST_AT_START, alignment: MOST_AT_START };
        self.ids_from(ModuleId::EXECUTABLE).into_iter().try_for_each(|id| self.add_to_thread_area(id))?;
        let end = self.loaded.values().map(|loaded| loaded.thread_block().end).max().unwrap_or(0);
        let alignments = self.loaded.values().filter_map(|loaded| Some(loaded.module.image().tls()?.alignment));
        self.thread_area = ThreadArea { size: end + ROOM_FOR_LATER, alignment: alignments.fold(PAGE_SIZE, u64::max) };
        Ok(())
    }

    /// Gives an image the first gap that suits it among the blocks of earlier images.
    pub(super) fn add_to_thread_area(&mut self, id: ModuleId) -> Result<(), LoadError> {
        let Some(tls) = self.loaded[&id].module.image().tls() else { return Ok(()) };
        let (size, alignment) = (tls.size, tls.alignment.max(1));
        let no_room = || self.blame(id, LoadError::ThreadLocalRoom { size, alignment });
        if !alignment.is_power_of_two() || alignment > self.thread_area.alignment || size > self.thread_area.size {
            return Err(no_room());
        }
        let mut taken: Vec<_> = self.loaded.range(..id).map(|(_, loaded)| loaded.thread_block()).collect();
        taken.sort_by_key(|block| block.start);
        let mut start = 0;
        for block in taken {
            if start + size > block.start {
                start = start.max(block.end.next_multiple_of(alignment));
            }
        }
        if start + size > self.thread_area.size {
            return Err(no_room());
        }
        self.entry(id).thread_offset = start;
        Ok(())
    }
}
