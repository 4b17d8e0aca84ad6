//! The cycle, cache and bus model behind the `sim` engine.
//!
//! A [`Model`] observes what harts, sweeps and allocators touch, runs it through the caches of the core that did it,
//! and charges the cycles to the running task. It does not know which strategy is running.
//!
//! ```
//! use capsweep_engine::{Engine, SimConfig};
//! use capsweep_mmu::{Event, Observer, PhysAddr};
//! use capsweep_model::{Model, ModelConfig};
//!
//! let engine = Engine::sim(SimConfig::default());
//! let model = Model::new(&ModelConfig::default(), engine.clone())?;
//! let load = Event::Load { addr: PhysAddr(0x8000), len: 8 };
//! model.observe(&[load]);
//! let cold = engine.now();
//! model.observe(&[load]);
//! assert!(cold > 0 && engine.now() == cold, "the second load hits");
//! # Ok::<(), capsweep_model::ConfigError>(())
//! ```

mod cache;
mod config;
mod counters;
mod cycles;
mod dram;
mod hierarchy;
mod machines;
mod model;
mod pipeline;
mod work;

pub use config::{CacheShape, ConfigError, ModelConfig};
pub use counters::Counters;
pub use cycles::Cycles;
pub use machines::MachineKind;
pub use model::Model;
pub use work::Work;
