//! Freed blocks that wait for an epoch, in a list for each value of the epoch counter.

use std::collections::{BTreeSet, VecDeque};

use capsweep_mmu::GRANULE_SIZE;
use capsweep_revoke::{Block, Epoch, layout};

/// A block in eight bytes: its offset in the heap and its size, both in granules.
#[derive(Clone, Copy, Debug)]
struct Packed(u32, u32);

impl Packed {
    #[inline]
    fn of(block: Block) -> Self {
        let offset = (block.start - layout::HEAP.start) / GRANULE_SIZE;
        Self(offset as u32, (block.size / GRANULE_SIZE - 1) as u32)
    }
}

/// The blocks that were freed at one value of the epoch counter.
#[derive(Clone, Debug)]
pub struct Batch {
    freed_at: Epoch,
    blocks: Vec<Packed>,
    bytes: u64,
    /// The bytes whose pages have gone back to the OS.
    returned: u64,
}

impl Batch {
    /// When its blocks were freed.
    pub fn freed_at(&self) -> Epoch {
        self.freed_at
    }

    /// The size of its blocks.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn remove(&mut self, blocks: &[Block]) {
        let offsets: BTreeSet<_> = blocks.iter().map(|&block| Packed::of(block).0).collect();
        self.blocks.retain(|packed| !offsets.contains(&packed.0));
        self.bytes -= blocks.iter().map(|block| block.size).sum::<u64>();
    }

    /// Its blocks, in the order in which they were freed.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        self.blocks.iter().map(|&Packed(offset, size)| Block {
            start: layout::HEAP.start + u64::from(offset) * GRANULE_SIZE,
            size: (u64::from(size) + 1) * GRANULE_SIZE,
        })
    }
}

#[derive(Clone, Default)]
pub struct Quarantine {
    batches: VecDeque<Batch>,
    /// Everything that has not been released, in batches here or on their way out.
    bytes: u64,
    returned: u64,
    /// What counts towards the next epoch: the second of the paper's two buffers.
    waiting: u64,
}

impl Quarantine {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The bytes that still occupy memory.
    #[inline]
    pub fn resident(&self) -> u64 {
        self.bytes.saturating_sub(self.returned)
    }

    #[inline]
    pub fn waiting(&self) -> u64 {
        self.waiting
    }

    /// Adds a block, whose arrival let `returned` bytes go back to the OS.
    #[inline]
    pub fn push(&mut self, block: Block, returned: u64, now: Epoch) {
        if self.batches.back().is_none_or(|batch| batch.freed_at != now) {
            self.batches.push_back(Batch { freed_at: now, blocks: Vec::new(), bytes: 0, returned: 0 });
        }
        let Some(batch) = self.batches.back_mut() else { return };
        batch.blocks.push(Packed::of(block));
        batch.bytes += block.size;
        batch.returned += returned;
        self.bytes += block.size;
        self.returned += returned;
        self.waiting = (self.waiting + block.size).saturating_sub(returned);
    }

    /// Puts back a block that was [taken](Self::take). It does not count towards the next epoch, which might keep it
    /// again, and so on for ever.
    pub fn put_back(&mut self, block: Block, now: Epoch) {
        let waiting = self.waiting;
        self.forget(block.size);
        self.push(block, 0, now);
        self.waiting = waiting;
    }

    /// An epoch has been asked for that will clear all that is here.
    pub fn swap_buffers(&mut self) {
        self.waiting = 0;
    }

    /// Takes the batches that `may_go`. They count as quarantine until they are [forgotten](Self::forget).
    pub fn take(&mut self, may_go: impl Fn(Epoch) -> bool) -> Vec<Batch> {
        let count = self.batches.iter().take_while(|batch| may_go(batch.freed_at)).count();
        let taken = self.batches.drain(..count).collect();
        let left = self.batches.iter().map(|batch| batch.bytes.saturating_sub(batch.returned)).sum();
        self.waiting = self.waiting.min(left);
        taken
    }

    pub fn forget(&mut self, bytes: u64) {
        self.bytes -= bytes;
    }

    pub fn forget_returned(&mut self, batch: &Batch) {
        self.returned -= batch.returned;
    }

    /// Counts everything here towards the next epoch, for a child process that has inherited no request.
    pub fn restart(&mut self) {
        self.waiting = self.resident();
    }
}
