//! Turning events into cycles.

use std::ops::Range;

use capsweep_engine::Engine;
use capsweep_mmu::{Event, Frame, GRANULE_SIZE, GRANULES_PER_PAGE, Lookup, Observer, PhysAddr, SweepMode};
use parking_lot::Mutex;

use crate::config::{LINE, MOST_CORES};
use crate::cycles::PARTS;
use crate::hierarchy::{Hierarchy, Intent, LINES_PER_PAGE};
use crate::pipeline::Pipeline;
use crate::{ConfigError, Counters, ModelConfig};

/// Bytes in a word of the table buffer.
const TABLE_WORD: u64 = 16;
/// A background engine gives way for at most this many cycles for each that it uses.
const MOST_YIELDED_CYCLES: u64 = 4;

/// The cost model of one machine. Give it to [`Memory::new`](capsweep_mmu::Memory::new) as the observer.
pub struct Model {
    engine: Engine,
    state: Mutex<State>,
}

#[derive(Clone)]
struct State {
    memory: Hierarchy,
    pipelines: Vec<Pipeline>,
    /// The core that the current batch of events ran on.
    core: usize,
    /// The parts of a cycle that instructions have taken, and that no task has been charged for yet.
    spare_parts: u64,
    /// How many more instructions are fast-forwarded.
    to_skip: u64,
    /// Whether the cores check accesses against a table, which shows when they first do.
    has_check_stage: bool,
    /// For each core, the frame whose tags a non-temporal sweep read last. A real loop tests a line's capabilities
    /// while it has the line, so loading them does not fetch it again.
    streamed_frames: Vec<Option<Frame>>,
    /// Memory cycles of the first core that the background engine has not yet given way to.
    busy_memory_cycles: u64,
    /// Memory cycles that the background engine needs for the current batch of events.
    wanted_memory_cycles: u64,
}

impl Model {
    /// A model with cold caches that charges the tasks of `engine`. Tasks that occupy no core use the first core's
    /// caches.
    ///
    /// # Errors
    /// If a setting, or the engine's number of cores, is out of range.
    pub fn new(config: &ModelConfig, engine: Engine) -> Result<Self, ConfigError> {
        config.validate()?;
        let cores = engine.cores().unwrap_or(1);
        if cores > MOST_CORES {
            return Err(ConfigError::TooLarge { setting: "cores", value: cores as u64, most: MOST_CORES as u64 });
        }
        let state = State {
            memory: Hierarchy::new(config.clone()),
            pipelines: (0..cores).map(|_| Pipeline::new(config)).collect(),
            core: 0,
            spare_parts: 0,
            to_skip: config.fast_forward,
            has_check_stage: false,
            streamed_frames: vec![None; cores],
            busy_memory_cycles: 0,
            wanted_memory_cycles: 0,
        };
        Ok(Self { engine, state: Mutex::new(state) })
    }

    /// A model with the same caches and counts that charges the tasks of `engine`.
    pub fn twin(&self, engine: Engine) -> Self {
        Self { engine, state: Mutex::new(self.state.lock().clone()) }
    }

    /// What has been counted so far.
    pub fn counters(&self) -> Counters {
        self.state.lock().memory.counters
    }
}

impl Observer for Model {
    fn bus_transactions(&self) -> Option<u64> {
        Some(self.counters().bus_transactions())
    }

    fn is_fast_forwarding(&self) -> bool {
        self.state.lock().to_skip > 0
    }

    fn stop_fast_forwarding(&self) {
        self.state.lock().to_skip = 0;
    }

    fn observe(&self, events: &[Event]) {
        let own_core = self.engine.current_core();
        let core = own_core.unwrap_or(0);
        let start = self.engine.now();
        let state = &mut *self.state.lock();
        state.core = core;
        state.memory.now = start;
        state.memory.power_up(core);
        let (mut instructions, mut accesses) = (0, 0);
        for event in events {
            // Nearly every event is a hit on the most recent line of its set, which changes nothing.
            let caches = &state.memory.cores[core];
            let is_plain_hit = match *event {
                Event::Load { addr, len } | Event::Store { addr, len } => {
                    accesses += 1;
                    let write = matches!(event, Event::Store { .. });
                    addr.0 % LINE + u64::from(len) <= LINE && caches.l1d.is_most_recent(addr.0 / LINE, write)
                }
                Event::Execute { addr, bytes, instructions: count } => {
                    instructions += u64::from(count);
                    lines(addr, bytes).all(|line| caches.l1i.is_most_recent(line, false))
                }
                _ => false,
            };
            if !is_plain_hit {
                state.charge(std::mem::take(&mut instructions), *event, &self.engine);
            }
        }
        state.run(instructions);
        let further_beats = state.further_beats(events);
        if own_core == Some(0) {
            state.busy_memory_cycles += accesses + further_beats;
        }
        let cycles = state.memory.now - start + further_beats + state.check_stage_cycles(events);
        self.engine.charge(cycles + state.background_cycles());
    }
}

/// Passing time.
impl State {
    #[inline]
    fn stall(&mut self, cycles: u64) {
        let queueing = self.memory.take_queueing();
        self.memory.now = self.memory.now.saturating_add(cycles).saturating_add(queueing);
    }

    #[inline]
    fn run(&mut self, instructions: u64) {
        self.pipelines[self.core].instructions += instructions;
        let parts = instructions.saturating_mul(self.memory.config.instruction.0).saturating_add(self.spare_parts);
        self.spare_parts = parts % PARTS;
        self.stall(parts / PARTS);
    }

    #[inline]
    fn load(&mut self, line: u64, is_capability: bool) {
        if let latency @ 1.. = self.memory.access(self.core, line, Intent::Read) {
            let stall = self.pipelines[self.core].load_miss(latency, is_capability, &self.memory.config);
            self.stall(stall);
        }
    }

    #[inline]
    fn store(&mut self, line: u64, intent: Intent) {
        match self.memory.access(self.core, line, intent) {
            0 => {}
            // This latency is a throughput already, which a buffer cannot raise.
            latency if intent == Intent::Overwrite => self.stall(latency),
            latency => {
                let stall = self.pipelines[self.core].store_miss(latency, self.memory.now);
                self.stall(stall);
            }
        }
    }

    /// The cycles after the first in which a narrow bus moves the bytes of each access.
    fn further_beats(&self, events: &[Event]) -> u64 {
        let beats = |event: &Event| match *event {
            Event::Load { len, .. } | Event::Store { len, .. } => self.beats(len.into()).saturating_sub(1),
            _ => 0,
        };
        if self.memory.config.bus_bytes == 0 { 0 } else { events.iter().map(beats).sum() }
    }

    fn beats(&self, bytes: u64) -> u64 {
        match self.memory.config.bus_bytes {
            0 => 1,
            width => bytes.div_ceil(width),
        }
    }

    /// A longer memory pipeline delays every access, but a core waits only for the loads that others depend on. As
    /// with misses, those are taken to be the loads of capabilities.
    fn check_stage_cycles(&self, events: &[Event]) -> u64 {
        let stage = self.memory.config.check_stage;
        if !self.has_check_stage || stage == 0 {
            return 0;
        }
        let is_waited_for = |event: &&Event| matches!(event, Event::Load { len, .. } if is_capability(*len));
        stage * events.iter().filter(is_waited_for).count() as u64
    }

    /// The background engine shares the first core's load-store unit, and waits whenever the program uses it.
    fn background_cycles(&mut self) -> u64 {
        match std::mem::take(&mut self.wanted_memory_cycles) {
            0 => 0,
            wanted => wanted + std::mem::take(&mut self.busy_memory_cycles).min(wanted * MOST_YIELDED_CYCLES),
        }
    }
}

/// The price of each event.
impl State {
    /// Passes the time of the `instructions` up to `event`, and then its own.
    #[inline(never)]
    fn charge(&mut self, instructions: u64, event: Event, engine: &Engine) {
        self.run(instructions);
        match event {
            Event::Execute { addr, bytes, .. } => {
                for line in lines(addr, bytes) {
                    let stall = self.memory.fetch(self.core, line);
                    self.stall(stall);
                }
            }
            // The lines of a bulk copy do not overlap, because the prefetcher already prices them by throughput.
            Event::Load { addr, len } => {
                lines(addr, len).for_each(|line| self.load(line, u64::from(len) >= GRANULE_SIZE));
            }
            Event::Store { addr, len } => {
                let whole = addr.0.div_ceil(LINE)..(addr.0 + u64::from(len)) / LINE;
                let intent = |line| if whole.contains(&line) { Intent::Overwrite } else { Intent::Write };
                lines(addr, len).for_each(|line| self.store(line, intent(line)));
            }
            Event::Lookup { addr, by } => self.look_up(addr, by),
            Event::Fence => self.memory.cores[self.core].table_buffer.clear(),
            Event::SweepTags { frame, mode } => self.sweep_tags(frame, mode),
            Event::SweepLoad { addr, mode } => self.sweep_load(addr, mode),
            Event::SweepStore { addr, mode } => {
                // It is atomic, so it does not wait in the store buffer.
                let stall = self.memory.access(self.core, addr.0 / LINE, Intent::Write);
                self.stall(stall);
                self.sweep_work(mode, self.memory.config.sweep_revoke_instructions, 1);
            }
            Event::SweepStrip { frame, mode } => {
                let stall = self.memory.clear_tags(lines_of(frame));
                self.stall(stall);
                self.sweep_work(mode, LINES_PER_PAGE * self.memory.config.sweep_line_instructions, LINES_PER_PAGE);
            }
            Event::WriteBackTags => {
                let lines = self.memory.write_back_tags();
                self.run(lines);
            }
            Event::Work { instructions } => self.run(instructions.into()),
            Event::Routine { routine, times } => {
                self.run(self.memory.config.work.instructions(routine) * u64::from(times));
            }
            Event::FastForwarded { instructions } => {
                self.to_skip = self.to_skip.saturating_sub(instructions);
                self.memory.counters.fast_forwarded += instructions;
                self.run(instructions);
            }
            _ => {
                let cycles = self.kernel_cycles(event, engine);
                self.stall(cycles);
            }
        }
    }

    fn kernel_cycles(&mut self, event: Event, engine: &Engine) -> u64 {
        let memory = &mut self.memory;
        match event {
            Event::Trap => {
                memory.counters.traps += 1;
                memory.config.trap
            }
            Event::PageFault => {
                memory.counters.traps += 1;
                memory.config.trap + memory.config.page_fault
            }
            Event::Unmap { pages } => u64::from(pages) * memory.config.unmap_page,
            Event::Syscall => {
                memory.counters.syscalls += 1;
                memory.config.syscall
            }
            Event::StopProcess => memory.config.stop_process,
            Event::Interrupt { harts } if harts > 0 => {
                let interrupted = engine.interrupt_other_cores(memory.config.interrupt_receive);
                memory.counters.interrupts += interrupted as u64;
                if interrupted > 0 { memory.config.interrupt_send } else { 0 }
            }
            Event::DirtyBitsCleared { .. } if memory.config.physical_dirty_bits => 0,
            Event::Shootdown { everything, .. } | Event::DirtyBitsCleared { everything } => {
                memory.counters.shootdowns += 1;
                if everything {
                    memory.empty_tlbs();
                }
                engine.interrupt_other_cores(memory.config.shootdown_receive);
                memory.config.shootdown_send
            }
            _ => 0,
        }
    }

    fn look_up(&mut self, addr: PhysAddr, by: Lookup) {
        let memory = &mut self.memory;
        memory.counters.lookups += 1;
        if by == Lookup::WithLine {
            return;
        }
        self.has_check_stage |= by == Lookup::Buffered;
        let is_buffered = by == Lookup::Buffered && memory.config.use_table_buffer;
        if is_buffered && memory.cores[self.core].table_buffer.hit_or_insert(addr.0 / TABLE_WORD) {
            memory.counters.buffered_lookups += 1;
            return;
        }
        self.stall(self.memory.config.lookup);
        self.load(addr.0 / LINE, false);
    }

    fn sweep_tags(&mut self, frame: Frame, mode: SweepMode) {
        let line_instructions = self.memory.config.sweep_line_instructions;
        if mode == SweepMode::StaleTags {
            // One read of the tag table gives the whole page's, a word at a time.
            let stall = self.memory.read_stale_tags(lines_of(frame).start);
            self.stall(stall);
            let words = GRANULES_PER_PAGE as u64 / u64::from(u64::BITS);
            return self.sweep_work(mode, words * line_instructions, 0);
        }
        // The background engine loads every word, whatever the tags say.
        let fills = self.memory.config.tag_reads_fill_lines || mode == SweepMode::IdleCycles;
        for line in lines_of(frame) {
            let stall = match mode {
                _ if !fills => self.memory.read_tags(self.core, line),
                SweepMode::Cached => self.memory.access(self.core, line, Intent::Read),
                _ => self.memory.read_non_temporal(self.core, line),
            };
            self.stall(stall);
        }
        self.streamed_frames[self.core] = fills.then_some(frame);
        let beats = GRANULES_PER_PAGE as u64 * self.beats(GRANULE_SIZE);
        self.sweep_work(mode, LINES_PER_PAGE * line_instructions, beats);
    }

    fn sweep_load(&mut self, addr: PhysAddr, mode: SweepMode) {
        let stall = match mode {
            SweepMode::Cached | SweepMode::StaleTags => self.memory.access(self.core, addr.0 / LINE, Intent::Read),
            _ if self.streamed_frames[self.core] == Some(addr.frame()) => 0,
            _ => self.memory.read_non_temporal(self.core, addr.0 / LINE),
        };
        self.stall(stall);
        self.sweep_work(mode, self.memory.config.sweep_test_instructions, 0);
    }

    /// A step of a sweep takes `instructions` in software, or `memory_cycles` in the background engine.
    fn sweep_work(&mut self, mode: SweepMode, instructions: u64, memory_cycles: u64) {
        if mode == SweepMode::IdleCycles {
            self.wanted_memory_cycles += memory_cycles;
        } else {
            self.run(instructions);
        }
    }
}

fn is_capability(len: u16) -> bool {
    u64::from(len) == GRANULE_SIZE
}

#[inline]
fn lines(addr: PhysAddr, len: u16) -> Range<u64> {
    addr.0 / LINE..(addr.0 + u64::from(len)).div_ceil(LINE)
}

fn lines_of(frame: Frame) -> Range<u64> {
    frame.0 * LINES_PER_PAGE..(frame.0 + 1) * LINES_PER_PAGE
}
