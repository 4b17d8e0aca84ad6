//! The memory system: private caches kept coherent by snooping, TLBs, prefetchers, a shared cache, and the tag cache
//! before DRAM.
//!
//! Addresses here are line numbers. Every access returns its latency, of which the core may hide some.

use std::ops::Range;

use capsweep_mmu::{GRANULE_SIZE, PAGE_SIZE};

use crate::cache::{Cache, Entry, State};
use crate::config::LINE;
use crate::dram::Dram;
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

/// Where a line that the private caches lack comes from.
#[derive(Clone, Copy)]
enum Source {
    Peer,
    SharedCache,
    Dram,
}

impl Source {
    fn nearest(in_peer: bool, in_l3: bool) -> Self {
        match (in_peer, in_l3) {
            (_, true) => Self::SharedCache,
            (true, false) => Self::Peer,
            (false, false) => Self::Dram,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Core {
    pub l1i: Cache,
    pub l1d: Cache,
    l2: Cache,
    tlb: Cache,
    pub table_buffer: Cache,
    /// The line that each stream will want next, most recently used first.
    streams: Box<[u64]>,
}

#[derive(Clone)]
pub(crate) struct Hierarchy {
    pub config: ModelConfig,
    pub counters: Counters,
    /// Only those that have run something, so that idle cores cost no snoops.
    pub cores: Vec<Core>,
    /// The clock of the task whose events are being charged.
    pub now: u64,
    /// It holds what the second levels evict, and gives a line up when it supplies it.
    l3: Option<Cache>,
    tag_cache: Cache,
    dram: Dram,
    /// The longest that a transfer of the current access has waited for DRAM's bandwidth.
    queueing: u64,
}

impl Hierarchy {
    pub(crate) fn new(config: ModelConfig) -> Self {
        Self {
            counters: Counters::default(),
            cores: Vec::new(),
            now: 0,
            l3: (config.l3.entries > 0).then(|| config.l3.build()),
            tag_cache: config.tag_cache.build(),
            dram: Dram::new(config.dram_line_cycles),
            queueing: 0,
            config,
        }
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
        let source = Source::nearest(in_peer, self.state_in_l3(line).is_some());
        self.translate(core, line) + self.transfer(core, line, source)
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
        } else if self.state_in_l3(line) == Some(State::Modified) {
            self.counters.l3_hits += 1;
            self.config.l3_latency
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
        let caches = self.cores.iter().map(|core| &core.l2).chain(&self.l3);
        let lines: Vec<_> = caches.flat_map(Cache::modified).collect();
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
            if self.take_from_l3(line) == Some(State::Modified) {
                self.write_back(line);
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
        let in_l3 = self.take_from_l3(line);
        let source = Source::nearest(in_peer, in_l3.is_some());
        let (state, stall) = match intent {
            Intent::Read if in_peer => (State::Shared, self.transfer(core, line, source)),
            Intent::Read if in_l3 == Some(State::Modified) => (State::Modified, self.transfer(core, line, source)),
            Intent::Read => (State::Exclusive, self.transfer(core, line, source)),
            Intent::Write => (State::Modified, self.transfer(core, line, source)),
            Intent::Overwrite => (State::Modified, self.config.streamed_latency),
        };
        if let Some(evicted) = self.cores[core].l2.insert(Entry::new(line, state)) {
            self.cores[core].l1d.remove(evicted.key());
            self.spill(evicted);
        }
        stall
    }

    /// Moves a line that a second level has evicted to the shared cache, or else to DRAM.
    fn spill(&mut self, evicted: Entry) {
        let leaving = match &mut self.l3 {
            // Another core has evicted its copy of a shared line already.
            Some(l3) if evicted.state() == State::Shared && l3.contains(evicted.key()) => None,
            Some(l3) => l3.insert(evicted),
            None => Some(evicted),
        };
        if let Some(modified) = leaving.filter(|entry| entry.state() == State::Modified) {
            self.write_back(modified.key());
        }
    }

    fn state_in_l3(&mut self, line: u64) -> Option<State> {
        self.l3.as_mut()?.peek(line).map(|entry| entry.state())
    }

    fn take_from_l3(&mut self, line: u64) -> Option<State> {
        self.l3.as_mut()?.remove(line).map(Entry::state)
    }

    fn use_dram(&mut self) {
        self.queueing = self.queueing.max(self.dram.book(self.now));
    }

    /// The wait for bandwidth since the last call. No core can hide that.
    pub(crate) fn take_queueing(&mut self) -> u64 {
        std::mem::take(&mut self.queueing)
    }

    /// Makes a line that the core has modified, and its only copy.
    fn take_ownership(&mut self, core: usize, line: u64) -> u64 {
        let Some(entry) = self.cores[core].l2.peek(line) else { return 0 };
        let was_shared = std::mem::replace(entry, Entry::new(line, State::Modified)).state() == State::Shared;
        if !was_shared {
            return 0;
        }
        self.take_from_l3(line);
        if self.invalidate_peers(core, line) { self.config.peer_latency } else { 0 }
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

    fn transfer(&mut self, core: usize, line: u64, source: Source) -> u64 {
        let latency = match source {
            Source::Peer => {
                self.counters.peer_transfers += 1;
                self.config.peer_latency
            }
            Source::SharedCache => {
                self.counters.l3_hits += 1;
                self.config.l3_latency
            }
            Source::Dram => {
                self.counters.dram_reads += 1;
                self.use_dram();
                self.config.dram_latency + self.tag_table(line, State::Shared)
            }
        };
        self.unless_prefetched(core, line, latency)
    }

    /// Write-backs are buffered, so they cost bandwidth and no latency.
    fn write_back(&mut self, line: u64) {
        self.counters.dram_writes += 1;
        self.use_dram();
        self.tag_table(line, State::Modified);
    }

    fn tag_table(&mut self, line: u64, state: State) -> u64 {
        let key = line / LINES_PER_TAG_LINE;
        if let Some(entry) = self.tag_cache.touch(key) {
            *entry = Entry::new(key, state.max(entry.state()));
            return 0;
        }
        self.counters.tag_reads += 1;
        self.use_dram();
        if self.tag_cache.insert(Entry::new(key, state)).is_some_and(|evicted| evicted.state() == State::Modified) {
            self.counters.tag_writes += 1;
            self.use_dram();
        }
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
