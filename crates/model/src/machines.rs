//! The machines that the model can stand for. `docs/model.md` gives the source of each figure.

use capsweep_engine::SimConfig;
use serde::{Deserialize, Serialize};

use crate::{CacheShape, Cycles, ModelConfig, Work};

/// A real machine, as settings of the model and of the scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MachineKind {
    /// Arm's Morello board: four out-of-order cores at 2.5 GHz.
    #[default]
    Morello,
    /// CHERI-Toooba on an FPGA, as PICASSO's authors ran it: one out-of-order core at 25 MHz.
    Toooba,
    /// CHERIoT-Ibex: one small in-order core on SRAM, without caches or paging.
    Ibex,
}

impl MachineKind {
    /// Its cores and scheduler.
    pub fn sim(self) -> SimConfig {
        let mut config = SimConfig::default();
        match self {
            Self::Morello => {}
            Self::Toooba => {
                config.cores = 1;
                config.frequency = 25_000_000;
                config.quantum = config.frequency / 100;
            }
            Self::Ibex => {
                config.cores = 1;
                config.frequency = 20_000_000;
                config.quantum = config.frequency / 100;
                config.context_switch = 300;
            }
        }
        config.revoker_quantum = config.quantum;
        config
    }

    /// Its cost model.
    pub fn model(self) -> ModelConfig {
        match self {
            Self::Morello => ModelConfig::default(),
            Self::Toooba => toooba(),
            Self::Ibex => ibex(),
        }
    }
}

fn toooba() -> ModelConfig {
    let morello = ModelConfig::default();
    ModelConfig {
        instruction: Cycles::hundredths(144),
        reorder_window: 64,
        outstanding_loads: 4,
        store_buffer: 1,
        l1i: CacheShape::kib(32, 4),
        l1d: CacheShape::kib(32, 4),
        l2: CacheShape::kib(1024, 16),
        l3: CacheShape::kib(0, morello.l3.ways),
        tlb: CacheShape { entries: 32, ways: 32 },
        l2_latency: 9,
        dram_latency: 93,
        dram_line_cycles: 8,
        tlb_miss: 19,
        check_stage: 1,
        // RISC-V has no broadcast invalidation.
        shootdown_send: morello.interrupt_send,
        shootdown_receive: morello.interrupt_receive,
        ..morello
    }
}

fn ibex() -> ModelConfig {
    let morello = ModelConfig::default();
    ModelConfig {
        instruction: Cycles::hundredths(100),
        reorder_window: 0,
        outstanding_loads: 1,
        store_buffer: 0,
        bus_bytes: 4,
        l3: CacheShape::kib(0, morello.l3.ways),
        l2_latency: 0,
        peer_latency: 0,
        dram_latency: 0,
        dram_line_cycles: 0,
        streamed_latency: 0,
        prefetch_streams: 0,
        tag_cache_latency: 0,
        tag_miss_latency: 0,
        tlb_miss: 0,
        trap: 0,
        page_fault: 0,
        unmap_page: 0,
        syscall: 0,
        stop_process: 0,
        shootdown_send: 0,
        shootdown_receive: 0,
        work: Work {
            allocate: 660,
            free: 660,
            fill: 12,
            read_entry: 0,
            update_entry: 0,
            hold_page: 0,
            // Its capabilities are half as large, so a page has twice as many.
            rewrite_page: 2 * morello.work.rewrite_page,
            ..Work::default()
        },
        ..morello
    }
}
