//! What has been recorded.
//!
//! Instructions are numbered in the order in which they ran, over all threads. At *position* `n`, instruction `n` is
//! about to run, and all that the host did before it has been done.

use std::collections::VecDeque;

use capsweep_mmu::{Change, Contents, Verdict};

use crate::context::Edit;

/// Instructions that one thread ran with nothing in between.
pub(crate) struct Stretch {
    pub start: u64,
    /// At least one.
    pub length: u32,
    pub thread: u32,
    pub ends_in_call: bool,
    /// Of the thread's registers at the end.
    pub digest: u64,
    pub events: Box<[Event]>,
}

/// Something that happened before a stretch, or that its instructions met.
pub(crate) enum Event {
    Memory(Change),
    /// The first that names a thread makes it.
    Context(u32, Edit),
    ThreadEnded(u32),
    CodeChanged,
    Volatile(Contents),
    Verdict(Verdict),
    ClockRead(u64),
}

impl Stretch {
    pub fn end(&self) -> u64 {
        self.start + u64::from(self.length)
    }

    fn footprint(&self) -> usize {
        let beyond = |event: &Event| match event {
            Event::Memory(Change::Written(contents)) | Event::Volatile(contents) => contents.footprint(),
            _ => 0,
        };
        size_of::<Self>() + size_of_val(&*self.events) + self.events.iter().map(beyond).sum::<usize>()
    }
}

#[derive(Default)]
pub(crate) struct Log {
    stretches: VecDeque<Stretch>,
    end: u64,
    bytes: usize,
}

impl Log {
    /// The earliest position.
    pub fn start(&self) -> u64 {
        self.stretches.front().map_or(self.end, |first| first.start)
    }

    /// The position of the machine.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, stretch: Stretch) {
        self.end = stretch.end();
        self.bytes += stretch.footprint();
        self.stretches.push_back(stretch);
    }

    /// Drops the stretches that end by `position`.
    pub fn forget_before(&mut self, position: u64) {
        let count = self.count_before(position);
        self.bytes -= self.stretches.drain(..count).map(|stretch| stretch.footprint()).sum::<usize>();
    }

    /// The stretch with instruction `position`, and those after it.
    pub fn from(&self, position: u64) -> impl Iterator<Item = &Stretch> {
        self.stretches.range(self.count_before(position)..)
    }

    /// The stretches with an instruction before `position`, the latest first.
    pub fn before(&self, position: u64) -> impl Iterator<Item = &Stretch> {
        self.stretches.range(..self.stretches.partition_point(|stretch| stretch.start < position)).rev()
    }

    fn count_before(&self, position: u64) -> usize {
        self.stretches.partition_point(|stretch| stretch.end() <= position)
    }
}
