//! Cycles and traffic worked out on paper, for a plain machine unless a test says otherwise: Morello's private
//! caches, under cores that take a cycle for each instruction and wait for every miss.
//!
//! The figures: L2 7, peer 120, DRAM 250, streamed 20, tag miss 50, TLB miss 20. A line of page-table entries covers
//! 8 pages, and a line of the tag table 2.

use std::sync::Arc;

use capsweep_engine::{Condition, Engine, Role, SimConfig};
use capsweep_mmu::{Event, Frame, Lookup, Observer, PhysAddr, Routine, SweepMode};
use capsweep_model::{CacheShape, Cycles, Model, ModelConfig};
use parking_lot::Mutex;

/// A model with a task on each of two cores, and a device.
struct Bench {
    engine: Engine,
    model: Arc<Model>,
    orders: Arc<(Mutex<Option<Order>>, Condition)>,
}

struct Order {
    task: usize,
    events: Vec<Event>,
    cycles: Option<u64>,
}

const DEVICE: usize = 2;

impl Bench {
    fn new(change: impl FnOnce(&mut ModelConfig)) -> Self {
        let mut config = ModelConfig::default();
        config.instruction = Cycles::hundredths(100);
        config.outstanding_loads = 1;
        config.store_buffer = 0;
        config.l3.entries = 0;
        config.dram_line_cycles = 0;
        change(&mut config);
        let engine = Engine::sim(SimConfig::default());
        let model = Arc::new(Model::new(&config, engine.clone()).unwrap());
        let orders = Arc::new((Mutex::new(None::<Order>), Condition::new()));
        for (task, role) in [Role::Application, Role::Revoker, Role::Device].into_iter().enumerate() {
            let (own, model, orders) = (engine.clone(), model.clone(), orders.clone());
            let serve = move |order: &mut Order| {
                let start = own.now();
                model.observe(&order.events);
                order.cycles = Some(own.now() - start);
            };
            engine.spawn("core", role, async move {
                loop {
                    let is_mine = |order: &&mut Order| order.task == task && order.cycles.is_none();
                    orders.1.wait_for(|| orders.0.lock().as_mut().filter(is_mine).map(&serve)).await;
                    orders.1.notify_all();
                }
            });
        }
        Self { engine, model, orders }
    }

    /// The cycles and bus transactions that `events` cost `task`.
    fn run(&self, task: usize, events: impl IntoIterator<Item = Event>) -> (u64, u64) {
        let before = self.model.counters().bus_transactions();
        *self.orders.0.lock() = Some(Order { task, events: events.into_iter().collect(), cycles: None });
        self.orders.1.notify_all();
        let cycles = self.engine.block_on(self.orders.1.wait_for(|| self.orders.0.lock().as_ref()?.cycles)).unwrap();
        (cycles, self.model.counters().bus_transactions() - before)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        self.engine.shutdown();
    }
}

fn load(addr: u64) -> Event {
    Event::Load { addr: PhysAddr(addr), len: 8 }
}

fn store(addr: u64) -> Event {
    Event::Store { addr: PhysAddr(addr), len: 8 }
}

fn walk(bytes: u64, stride: usize) -> impl Iterator<Item = Event> {
    (0..bytes).step_by(stride).map(load)
}

fn sweep_full_pages(frames: std::ops::Range<u64>, mode: SweepMode) -> impl Iterator<Item = Event> {
    frames.map(Frame).flat_map(move |frame| {
        let loads = (0..256).map(move |index| Event::SweepLoad { addr: frame.granule(index), mode });
        [Event::SweepTags { frame, mode }].into_iter().chain(loads)
    })
}

/// Translating 8 cold pages: 8 walks, of which the first fetches the entries' line and its tags, and 7 hit in L2.
const EIGHT_WALKS: (u64, u64) = (8 * 20 + (250 + 50) + 7 * 7, 2);
/// Reading them in order: the first line of each page pays the latency, and every second page misses in the tag cache.
const EIGHT_STREAMED_PAGES: (u64, u64) = (8 * (250 + 63 * 20) + 4 * 50 + EIGHT_WALKS.0, 8 * 64 + 4 + EIGHT_WALKS.1);

#[test]
fn a_strided_walk_defeats_the_prefetcher_and_then_fits_in_l1() {
    let bench = Bench::new(|_| {});
    assert_eq!(bench.run(0, walk(32 << 10, 128)), (256 * 250 + 4 * 50 + EIGHT_WALKS.0, 256 + 4 + EIGHT_WALKS.1));
    assert_eq!(bench.run(0, walk(32 << 10, 128)), (0, 0));
}

#[test]
fn a_sequential_walk_is_streamed() {
    assert_eq!(Bench::new(|_| {}).run(0, walk(32 << 10, 8)), EIGHT_STREAMED_PAGES);
    let unaided = Bench::new(|config| config.prefetch_streams = 0);
    assert_eq!(unaided.run(0, walk(32 << 10, 8)).0, 512 * 250 + 4 * 50 + EIGHT_WALKS.0);
}

#[test]
fn a_cyclic_walk_misses_in_each_cache_that_it_outgrows() {
    let bench = Bench::new(|_| {});
    bench.run(0, walk(128 << 10, 64));
    assert_eq!(bench.run(0, walk(128 << 10, 64)), (2048 * 7, 0));
    bench.run(0, walk(2 << 20, 64));
    assert_eq!(bench.run(0, walk(2 << 20, 64)), (512 * (250 + 63 * 20), 32_768));
}

#[test]
fn a_sweep_of_full_pages() {
    let instructions = 8 * (64 * 4 + 256 * 12);
    for mode in [SweepMode::Cached, SweepMode::NonTemporal] {
        let cost = Bench::new(|_| {}).run(1, sweep_full_pages(0..8, mode));
        assert_eq!(cost, (EIGHT_STREAMED_PAGES.0 + instructions, EIGHT_STREAMED_PAGES.1), "{mode:?}");
    }
}

#[test]
fn only_a_cached_sweep_evicts_the_programs_data() {
    for (mode, refetched) in [(SweepMode::Cached, 512), (SweepMode::NonTemporal, 0)] {
        let bench = Bench::new(|_| {});
        bench.run(0, walk(32 << 10, 64));
        bench.run(0, sweep_full_pages(8..520, mode));
        assert_eq!(bench.run(0, walk(32 << 10, 64)).1, refetched, "{mode:?}");
    }
}

#[test]
fn tags_alone_come_from_the_tag_cache() {
    let bench = Bench::new(|config| config.tag_reads_fill_lines = false);
    let empty_pages = (0..8).map(|frame| Event::SweepTags { frame: Frame(frame), mode: SweepMode::Cached });
    let cycles = 8 * (60 + 63 * 20 + 64 * 4) + 4 * 50 + EIGHT_WALKS.0;
    assert_eq!(bench.run(0, empty_pages), (cycles, 4 + EIGHT_WALKS.1));
}

#[test]
fn a_line_that_two_cores_use_moves_between_them() {
    let bench = Bench::new(|_| {});
    bench.run(0, [store(0)]);
    bench.run(1, [load(1024)]);
    // The modified line is supplied and written back. Writing it again takes it away from the reader.
    assert_eq!(bench.run(1, [load(0)]), (120, 2));
    assert_eq!(bench.run(0, [load(0)]), (0, 0));
    assert_eq!(bench.run(0, [store(0), store(8)]), (120, 0));
    assert_eq!(bench.run(1, [store(0)]), (120, 1));
    assert_eq!(bench.model.counters().invalidations, 2);
}

#[test]
fn whole_lines_are_written_without_a_fetch_and_written_back_on_eviction() {
    let bench = Bench::new(|config| config.l2 = CacheShape { entries: 64, ways: 64 });
    let zero_page = |frame| [Event::Store { addr: Frame(frame).at(0), len: 4096 }];
    assert_eq!(bench.run(0, zero_page(0)), (20 + 250 + 50 + 64 * 20, 2));
    bench.run(0, zero_page(1));
    let counters = bench.model.counters();
    // Both reads are of page-table entries, which the first page evicted.
    assert_eq!((counters.dram_reads, counters.dram_writes), (2, 64));
}

#[test]
fn the_table_buffer_holds_64_words_until_a_fence() {
    let checks = |words: u64| (0..words).map(|word| Event::Lookup { addr: PhysAddr(word * 16), by: Lookup::Buffered });
    for (enabled, words, cycles) in [(true, 64, 0), (true, 80, 80), (false, 64, 64)] {
        let bench = Bench::new(|config| config.use_table_buffer = enabled);
        bench.run(0, checks(words));
        assert_eq!(bench.run(0, checks(words)), (cycles, 0));
        assert_eq!(bench.run(0, [Event::Fence].into_iter().chain(checks(words))), (words, 0));
    }
}

#[test]
fn a_load_filter_probes_through_the_cache() {
    let bench = Bench::new(|_| {});
    let probe = |addr| [Event::Lookup { addr: PhysAddr(addr), by: Lookup::Filter }];
    bench.run(0, [load(0)]);
    assert_eq!(bench.run(0, probe(8)), (1, 0));
    assert_eq!(bench.run(0, probe(512)), (1 + 250, 1));
}

#[test]
fn the_background_engine_tests_a_word_in_each_idle_cycle() {
    let bench = Bench::new(|_| {});
    let sweep = || bench.run(DEVICE, sweep_full_pages(0..1, SweepMode::IdleCycles));
    bench.run(0, walk(4096, 64));
    assert_eq!(sweep(), (256 + 64, 0));
    assert_eq!(sweep(), (256, 0));
    bench.run(0, walk(800, 8));
    assert_eq!(sweep(), (256 + 100, 0));
}

#[test]
fn instructions_and_kernel_entries_add_up() {
    let bench = Bench::new(|_| {});
    let block = Event::Execute { addr: PhysAddr(48), bytes: 40, instructions: 10 };
    assert_eq!(bench.run(0, [block]), (10 + (20 + 300) + 300 + 20, 5));
    assert_eq!(bench.run(0, [block, Event::Work { instructions: 5 }, Event::Trap, Event::Syscall]).0, 15 + 800 + 500);
    // After a flush, the next miss walks the table again.
    let flush = Event::Shootdown { harts: 1, everything: true };
    assert_eq!(bench.run(0, [flush, load(64)]).0, 500 + (20 + 7) + 7);
}

/// A machine on which the first page is translated and its tags are cached, so that a miss there takes 250 cycles.
fn warmed(change: impl FnOnce(&mut ModelConfig)) -> Bench {
    let bench = Bench::new(|config| {
        config.prefetch_streams = 0;
        change(config);
    });
    bench.run(0, [load_capability(4032)]);
    bench
}

fn load_capability(addr: u64) -> Event {
    Event::Load { addr: PhysAddr(addr), len: 16 }
}

#[test]
fn misses_on_data_overlap_and_a_chase_of_pointers_does_not() {
    let out_of_order = || warmed(|config| config.outstanding_loads = 4);
    assert_eq!(out_of_order().run(0, walk(8 * 64, 64)), (2 * 250, 8));
    assert_eq!(out_of_order().run(0, (0..8).map(|line| load_capability(line * 64))), (8 * 250, 8));
    for (instructions, misses_paid) in [(127, 1), (128, 2)] {
        let apart = [load(0), Event::Work { instructions }, load(64)];
        assert_eq!(out_of_order().run(0, apart).0, u64::from(instructions) + misses_paid * 250);
    }
}

#[test]
fn stores_wait_only_when_their_buffer_is_full() {
    let stores = |lines: u64| (0..lines).map(|line| store(line * 64));
    let buffered = || warmed(|config| config.store_buffer = 4);
    assert_eq!(buffered().run(0, stores(4)), (0, 4));
    assert_eq!(buffered().run(0, stores(9)), (2 * 250, 9));
    assert_eq!(warmed(|_| {}).run(0, stores(9)), (9 * 250, 9));
}

#[test]
fn overlapping_misses_queue_for_dram() {
    let bench = warmed(|config| {
        config.outstanding_loads = 64;
        config.dram_line_cycles = 100;
    });
    // With the four lines that warming took, the last of these is the 49th, and starts when 48 have had their turn.
    let start = 20 + 300 + 250 + 50;
    assert!(bench.run(0, walk(45 * 64, 64)).0 >= 48 * 100 - start);
}

#[test]
fn the_shared_cache_serves_any_core_with_what_one_has_evicted() {
    let bench = warmed(|config| {
        config.l1d = CacheShape { entries: 2, ways: 2 };
        config.l2 = CacheShape { entries: 4, ways: 4 };
        config.l3 = CacheShape { entries: 16, ways: 16 };
    });
    bench.run(1, [load(4032)]);
    bench.run(0, [store(0)].into_iter().chain((1..8).map(|line| load(line * 64))));
    assert_eq!(bench.run(1, [load(0)]), (50, 1));
    assert_eq!(bench.model.counters().dram_writes, 0);
    // The line is still modified, so it is written back once when it leaves for good.
    bench.run(1, (8..40).map(|line| load(line * 64)));
    assert_eq!(bench.model.counters().dram_writes, 1);
}

#[test]
fn a_core_that_checks_accesses_waits_longer_for_each_capability() {
    let bench = warmed(|config| config.check_stage = 1);
    let hits = [load_capability(4032), load(4032), store(4032), load_capability(4048)];
    assert_eq!(bench.run(0, hits).0, 0);
    bench.run(0, [Event::Lookup { addr: PhysAddr(0), by: Lookup::Buffered }]);
    assert_eq!(bench.run(0, hits).0, 2);
}

#[test]
fn a_narrow_bus_takes_a_cycle_for_each_word() {
    assert_eq!(warmed(|config| config.bus_bytes = 4).run(0, [load_capability(4032), store(4032)]).0, 3 + 1);
}

#[test]
fn routines_take_what_the_settings_say_and_no_fraction_of_a_cycle_is_lost() {
    let bench = Bench::new(|config| {
        config.instruction = Cycles::hundredths(25);
        config.work.allocate = 3;
    });
    let cycles = [(); 4].map(|()| bench.run(0, [Event::Routine { routine: Routine::Allocate, times: 3 }]).0);
    assert_eq!(cycles, [2, 2, 2, 3]);
}

#[test]
fn an_interrupt_costs_both_sides_if_another_core_is_running() {
    for (receivers, cycles) in [(0, (0, 0)), (2, (5_000, 2 * 2_000))] {
        let engine = Engine::sim(SimConfig::default());
        let model = Model::new(&ModelConfig::default(), engine.clone()).unwrap();
        let task =
            engine.spawn("sender", Role::Revoker, async move { model.observe(&[Event::Interrupt { harts: 2 }]) });
        for _ in 0..receivers {
            engine.spawn("receiver", Role::Application, async {});
        }
        engine.block_on(task.join()).unwrap();
        assert_eq!((engine.cpu_time(Role::Revoker), engine.cpu_time(Role::Application)), cycles);
    }
}

#[test]
fn bad_settings_are_named() {
    let error = |change: fn(&mut ModelConfig)| {
        let mut config = ModelConfig::default();
        change(&mut config);
        config.validate().unwrap_err().to_string()
    };
    assert!(error(|config| config.l2.ways = 0).starts_with("l2 has 16384 entries in 0 ways"));
    assert!(error(|config| config.tlb.entries = 1000).starts_with("tlb has 1000 entries in 5 ways"));
    assert!(error(|config| config.trap = u64::MAX).starts_with("trap is 18446744073709551615"));
}
