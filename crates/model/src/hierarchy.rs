//! The memory system: private caches kept coherent by snooping, TLBs, prefetchers, and the tag cache before DRAM.
//!
//! Addresses here are line numbers. Every access returns the cycles for which it stalls its core.

use std::ops::Range;

use capsweep_mmu::{GRANULE_SIZE, PAGE_SIZE};

use crate::cache::{Cache, Entry, State};
use crate::config::LINE;
use crate::{Counters, ModelConfig};

pub(crate) const LINES_PER_PAGE: u64 = PAGE_SIZE / LINE;
/// A line of the tag table has a bit for each granule of this many lines.
const LINES_PER_TAG_LINE: u64 = 8 * GRANULE_SIZE;
/// Page tables are modelled as one array of leaf entries, beyond all real frames.
const PAGE_TABLE_LINE: u64 = 1 << 48;
/// Every core is a peer of this one.
const NO_CORE: usize = usize::MAX;
const ENTRIES_PER_LINE: u64 = LINE / 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    Read,
    Write,
    /// A write of the whole line, which need not fetch it.
    Overwrite,
}

pub(crate) struct Core {
    pub l1i: Cache,
    pub l1d: Cache,
    l2: Cache,
    tlb: Cache,
    pub table_buffer: Cache,
    /// The line that each stream will want next, most recently used first.
    streams: Box<[u64]>,
}

pub(crate) struct Hierarchy {
    pub config: ModelConfig,
    pub counters: Counters,
    /// Only those that have run something, so that idle cores cost no snoops.
    pub cores: Vec<Core>,
    tag_cache: Cache,
}

impl Hierarchy {
    pub(crate) fn new(config: ModelConfig) -> Self {
        Self { counters: Counters::default(), cores: Vec::new(), tag_cache: config.tag_cache.build(), config }
    }

    pub(crate) fn power_up(&mut self, core: usize) {
        while self.cores.len() <= core {
            self.cores.push(Core {
                l1i: self.config.l1i.build(),
                l1d: self.config.l1d.build(),
                l2: self.config.l2.build(),
                tlb: self.config.tlb.build(),
                table_buffer: self.config.table_buffer.build(),
                streams: vec![u64::MAX; self.config.prefetch_streams as usize].into(),
            });
        }
    }

    pub(crate) fn fetch(&mut self, core: usize, line: u64) -> u64 {
        if self.cores[core].l1i.hit_or_insert(line) {
            return 0;
        }
        self.counters.l1i_misses += 1;
        self.translate(core, line) + self.second_level(core, line, Intent::Read)
    }

    /// The data cache marks a line modified once the second level owns it, so that later writes need not ask.
    pub(crate) fn access(&mut self, core: usize, line: u64, intent: Intent) -> u64 {
        let state = if intent == Intent::Read { State::Shared } else { State::Modified };
        match self.cores[core].l1d.touch(line) {
            Some(entry) if entry.state() >= state => 0,
            Some(entry) => {
                *entry = Entry::new(line, state);
                self.take_ownership(core, line)
            }
            None => {
                self.counters.l1d_misses += 1;
                let stall = self.translate(core, line) + self.second_level(core, line, intent);
                self.cores[core].l1d.insert(Entry::new(line, state));
                stall
            }
        }
    }

    /// Reads a line and leaves every core's caches as they were.
    pub(crate) fn read_non_temporal(&mut self, core: usize, line: u64) -> u64 {
        if let Some(stall) = self.find_locally(core, line) {
            return stall;
        }
        let in_peer = self.cores.iter_mut().any(|peer| peer.l2.peek(line).is_some());
        self.translate(core, line) + self.transfer(core, line, in_peer)
    }

    /// Reads a line's tags without its data.
    pub(crate) fn read_tags(&mut self, core: usize, line: u64) -> u64 {
        if let Some(stall) = self.find_locally(core, line) {
            return stall;
        }
        let is_modified = |peer: &mut Core| peer.l2.peek(line).is_some_and(|entry| entry.state() == State::Modified);
        let stall = if self.cores.iter_mut().any(is_modified) {
            self.counters.peer_transfers += 1;
            self.config.peer_latency
        } else {
            self.config.tag_cache_latency + self.tag_table(line, State::Shared)
        };
        self.translate(core, line) + self.unless_prefetched(core, line, stall)
    }

    /// Reads the tags around a line from the tag table, whatever the caches hold.
    pub(crate) fn read_stale_tags(&mut self, line: u64) -> u64 {
        self.config.tag_cache_latency + self.tag_table(line, State::Shared)
    }

    /// Brings the tag table up to date with every modified line, and counts those lines.
    pub(crate) fn write_back_tags(&mut self) -> u64 {
        let lines: Vec<_> = self.cores.iter().flat_map(|core| core.l2.modified()).collect();
        lines.iter().for_each(|&line| _ = self.tag_table(line, State::Modified));
        lines.len() as u64
    }

    /// Clears the tags of `lines` in the tag table. A line that is in a cache has to leave it first.
    pub(crate) fn clear_tags(&mut self, lines: Range<u64>) -> u64 {
        let mut stall = self.config.tag_cache_latency;
        for line in lines {
            // Sharing writes a modified line back.
            if self.share(line) {
                self.invalidate_peers(NO_CORE, line);
                stall += self.config.streamed_latency;
            }
            stall += self.tag_table(line, State::Modified);
        }
        stall
    }

    pub(crate) fn empty_tlbs(&mut self) {
        self.cores.iter_mut().for_each(|core| core.tlb.clear());
    }

    fn find_locally(&mut self, core: usize, line: u64) -> Option<u64> {
        let own = &mut self.cores[core];
        own.l1d.peek(line).map(|_| 0).or_else(|| own.l2.peek(line).map(|_| self.config.l2_latency))
    }

    /// Only accesses that miss in the first level come here, which keeps hits cheap to model.
    fn translate(&mut self, core: usize, line: u64) -> u64 {
        let frame = line / LINES_PER_PAGE;
        if self.cores[core].tlb.hit_or_insert(frame) {
            return 0;
        }
        self.counters.tlb_misses += 1;
        self.config.tlb_miss + self.second_level(core, PAGE_TABLE_LINE + frame / ENTRIES_PER_LINE, Intent::Read)
    }

    fn second_level(&mut self, core: usize, line: u64, intent: Intent) -> u64 {
        if self.cores[core].l2.touch(line).is_some() {
            return self.config.l2_latency + if intent == Intent::Read { 0 } else { self.take_ownership(core, line) };
        }
        let in_peer = if intent == Intent::Read { self.share(line) } else { self.invalidate_peers(core, line) };
        let (state, stall) = match intent {
            Intent::Read if in_peer => (State::Shared, self.transfer(core, line, in_peer)),
            Intent::Read => (State::Exclusive, self.transfer(core, line, in_peer)),
            Intent::Write => (State::Modified, self.transfer(core, line, in_peer)),
            Intent::Overwrite => (State::Modified, self.config.streamed_latency),
        };
        if let Some(evicted) = self.cores[core].l2.insert(Entry::new(line, state)) {
            self.cores[core].l1d.remove(evicted.key());
            if evicted.state() == State::Modified {
                self.write_back(evicted.key());
            }
        }
        stall
    }

    /// Makes a line that the core has modified, and its only copy.
    fn take_ownership(&mut self, core: usize, line: u64) -> u64 {
        let Some(entry) = self.cores[core].l2.peek(line) else { return 0 };
        let was_shared = std::mem::replace(entry, Entry::new(line, State::Modified)).state() == State::Shared;
        if was_shared && self.invalidate_peers(core, line) { self.config.peer_latency } else { 0 }
    }

    /// Makes every copy of `line` shared and clean, and says whether there is one.
    fn share(&mut self, line: u64) -> bool {
        let mut strongest = None;
        for peer in &mut self.cores {
            let Some(entry) = peer.l2.peek(line) else { continue };
            strongest = strongest.max(Some(entry.state()));
            *entry = Entry::new(line, State::Shared);
            if let Some(entry) = peer.l1d.peek(line) {
                *entry = Entry::new(line, State::Shared);
            }
        }
        if strongest == Some(State::Modified) {
            self.write_back(line);
        }
        strongest.is_some()
    }

    /// Removes every other core's copy of `line`, and says whether there was one.
    fn invalidate_peers(&mut self, core: usize, line: u64) -> bool {
        let before = self.counters.invalidations;
        for (_, peer) in self.cores.iter_mut().enumerate().filter(|&(index, _)| index != core) {
            if peer.l2.remove(line).is_some() {
                peer.l1d.remove(line);
                self.counters.invalidations += 1;
            }
        }
        self.counters.invalidations > before
    }

    fn transfer(&mut self, core: usize, line: u64, from_peer: bool) -> u64 {
        let latency = if from_peer {
            self.counters.peer_transfers += 1;
            self.config.peer_latency
        } else {
            self.counters.dram_reads += 1;
            self.config.dram_latency + self.tag_table(line, State::Shared)
        };
        self.unless_prefetched(core, line, latency)
    }

    /// Write-backs are buffered, so they cost traffic and no time.
    fn write_back(&mut self, line: u64) {
        self.counters.dram_writes += 1;
        self.tag_table(line, State::Modified);
    }

    fn tag_table(&mut self, line: u64, state: State) -> u64 {
        let key = line / LINES_PER_TAG_LINE;
        if let Some(entry) = self.tag_cache.touch(key) {
            *entry = Entry::new(key, state.max(entry.state()));
            return 0;
        }
        self.counters.tag_reads += 1;
        let evicted = self.tag_cache.insert(Entry::new(key, state));
        self.counters.tag_writes += u64::from(evicted.is_some_and(|entry| entry.state() == State::Modified));
        self.config.tag_miss_latency
    }

    /// A miss that continues a stream costs only throughput. Streams end with their page, as physical ones must.
    fn unless_prefetched(&mut self, core: usize, line: u64, latency: u64) -> u64 {
        let streams = &mut self.cores[core].streams;
        let Some(oldest) = streams.len().checked_sub(1) else { return latency };
        let continued = streams.iter().position(|&next| next == line);
        streams[..=continued.unwrap_or(oldest)].rotate_right(1);
        streams[0] = if (line + 1).is_multiple_of(LINES_PER_PAGE) { u64::MAX } else { line + 1 };
        if continued.is_some() { latency.min(self.config.streamed_latency) } else { latency }
    }
}
