//! Turning events into cycles.

use std::ops::Range;

use capsweep_engine::Engine;
use capsweep_mmu::{Event, Frame, GRANULES_PER_PAGE, Lookup, Observer, PhysAddr, SweepMode};
use parking_lot::Mutex;

use crate::config::{LINE, MOST_CORES};
use crate::hierarchy::{Hierarchy, Intent, LINES_PER_PAGE};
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

struct State {
    memory: Hierarchy,
    /// For each core, the frame whose tags a non-temporal sweep read last. A real loop tests a line's capabilities
    /// while it has the line, so loading them does not fetch it again.
    streamed_frames: Vec<Option<Frame>>,
    /// Loads and stores of the first core that the background engine has not yet given way to.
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
            streamed_frames: vec![None; cores],
            busy_memory_cycles: 0,
            wanted_memory_cycles: 0,
        };
        Ok(Self { engine, state: Mutex::new(state) })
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

    fn observe(&self, events: &[Event]) {
        let own_core = self.engine.current_core();
        let core = own_core.unwrap_or(0);
        let state = &mut *self.state.lock();
        state.memory.power_up(core);
        let (mut instructions, mut accesses, mut stall) = (0, 0, 0);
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
                stall += state.cost(*event, core, &self.engine);
            }
        }
        if own_core == Some(0) {
            state.busy_memory_cycles += accesses;
        }
        self.engine.charge(instructions * state.memory.config.instruction + stall + state.background_cycles());
    }
}

impl State {
    /// The cycles of `event`, apart from a hart's own instructions and the background engine's memory cycles.
    #[inline(never)]
    fn cost(&mut self, event: Event, core: usize, engine: &Engine) -> u64 {
        let memory = &mut self.memory;
        match event {
            Event::Execute { addr, bytes, .. } => lines(addr, bytes).map(|line| memory.fetch(core, line)).sum(),
            Event::Load { addr, len } => lines(addr, len).map(|line| memory.access(core, line, Intent::Read)).sum(),
            Event::Store { addr, len } => {
                let whole = addr.0.div_ceil(LINE)..(addr.0 + u64::from(len)) / LINE;
                let intent = |line| if whole.contains(&line) { Intent::Overwrite } else { Intent::Write };
                lines(addr, len).map(|line| memory.access(core, line, intent(line))).sum()
            }
            Event::Lookup { addr, by } => self.look_up(core, addr, by),
            Event::Fence => {
                memory.cores[core].table_buffer.clear();
                0
            }
            Event::SweepTags { frame, mode } => self.sweep_tags(core, frame, mode),
            Event::SweepLoad { addr, mode } => self.sweep_load(core, addr, mode),
            Event::SweepStore { addr, mode } => {
                let (stall, instructions) =
                    (memory.access(core, addr.0 / LINE, Intent::Write), memory.config.sweep_revoke_instructions);
                stall + self.sweep_work(mode, instructions, 1)
            }
            Event::SweepStrip { frame, mode } => {
                let stall = memory.clear_tags(frame.0 * LINES_PER_PAGE..(frame.0 + 1) * LINES_PER_PAGE);
                let instructions = LINES_PER_PAGE * memory.config.sweep_line_instructions;
                stall + self.sweep_work(mode, instructions, LINES_PER_PAGE as usize)
            }
            Event::Work { instructions } => u64::from(instructions) * memory.config.instruction,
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
            Event::Interrupt { harts } if harts > 0 => {
                let interrupted = engine.interrupt_other_cores(memory.config.interrupt_receive);
                memory.counters.interrupts += interrupted as u64;
                if interrupted > 0 { memory.config.interrupt_send } else { 0 }
            }
            Event::WriteBackTags => memory.write_back_tags() * memory.config.instruction,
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

    fn look_up(&mut self, core: usize, addr: PhysAddr, by: Lookup) -> u64 {
        let memory = &mut self.memory;
        memory.counters.lookups += 1;
        if by == Lookup::WithLine {
            return 0;
        }
        let is_buffered = by == Lookup::Buffered && memory.config.use_table_buffer;
        if is_buffered && memory.cores[core].table_buffer.hit_or_insert(addr.0 / TABLE_WORD) {
            memory.counters.buffered_lookups += 1;
            return 0;
        }
        memory.config.lookup + memory.access(core, addr.0 / LINE, Intent::Read)
    }

    fn sweep_tags(&mut self, core: usize, frame: Frame, mode: SweepMode) -> u64 {
        let memory = &mut self.memory;
        if mode == SweepMode::StaleTags {
            // One read of the tag table gives the whole page's, a word at a time.
            let words = GRANULES_PER_PAGE as u64 / u64::from(u64::BITS);
            let instructions = words * memory.config.sweep_line_instructions;
            return memory.read_stale_tags(frame.0 * LINES_PER_PAGE) + self.sweep_work(mode, instructions, 0);
        }
        // The background engine loads every word, whatever the tags say.
        let fills = memory.config.tag_reads_fill_lines || mode == SweepMode::IdleCycles;
        let read = |line| match mode {
            _ if !fills => memory.read_tags(core, line),
            SweepMode::Cached => memory.access(core, line, Intent::Read),
            _ => memory.read_non_temporal(core, line),
        };
        let stall: u64 = (frame.0 * LINES_PER_PAGE..(frame.0 + 1) * LINES_PER_PAGE).map(read).sum();
        self.streamed_frames[core] = fills.then_some(frame);
        stall + self.sweep_work(mode, LINES_PER_PAGE * self.memory.config.sweep_line_instructions, GRANULES_PER_PAGE)
    }

    fn sweep_load(&mut self, core: usize, addr: PhysAddr, mode: SweepMode) -> u64 {
        let stall = match mode {
            SweepMode::Cached | SweepMode::StaleTags => self.memory.access(core, addr.0 / LINE, Intent::Read),
            _ if self.streamed_frames[core] == Some(addr.frame()) => 0,
            _ => self.memory.read_non_temporal(core, addr.0 / LINE),
        };
        stall + self.sweep_work(mode, self.memory.config.sweep_test_instructions, 0)
    }

    /// A step of a sweep takes `instructions` in software, or `memory_cycles` in the background engine.
    fn sweep_work(&mut self, mode: SweepMode, instructions: u64, memory_cycles: usize) -> u64 {
        if mode == SweepMode::IdleCycles {
            self.wanted_memory_cycles += memory_cycles as u64;
            return 0;
        }
        instructions * self.memory.config.instruction
    }

    /// The background engine shares the first core's load-store unit, and waits whenever the program uses it.
    fn background_cycles(&mut self) -> u64 {
        match std::mem::take(&mut self.wanted_memory_cycles) {
            0 => 0,
            wanted => wanted + std::mem::take(&mut self.busy_memory_cycles).min(wanted * MOST_YIELDED_CYCLES),
        }
    }
}

#[inline]
fn lines(addr: PhysAddr, len: u16) -> Range<u64> {
    addr.0 / LINE..(addr.0 + u64::from(len)).div_ceil(LINE)
}
