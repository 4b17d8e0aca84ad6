//! Runs RV64 CHERI programs, and revokes their dangling pointers with a strategy of your choice.
//!
//! ```
//! use capsweep::{Bug, Machine, Program, strategies::Picasso};
//!
//! let program = Program::from_c(r#"
//!     #include <stdio.h>
//!     #include <stdlib.h>
//!     int main(void) { int *p = malloc(4); free(p); fputs("freed", stderr); return *p; }
//! "#)?;
//! let mut machine = Machine::builder(&program).strategy(Picasso::default()).build()?;
//! let stop = machine.run();
//!
//! assert_eq!(stop.fault().unwrap().bug, Bug::UseAfterFree);
//! assert_eq!(machine.stderr(), b"freed");
//! assert_eq!(machine.report().heap.frees, Some(1));
//! # Ok::<(), capsweep::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Load an ELF file, or compile C, once | [`Program`] |
//! | Choose the strategy, the engine, the input and what the guest may reach | [`MachineBuilder`], [`Settings`] |
//! | Run for a budget, cancel, await, inspect, or call into the guest | [`Machine`], [`Stop`] |
//! | Start many machines from one state | [`Snapshot`] |
//! | Read the measurements | [`Report`] |
//! | Write a strategy, and fuzz it | [`revoke`], [`fuzz`] |

mod builder;
mod error;
mod events;
pub mod fuzz;
mod listing;
mod machine;
mod program;
mod registry;
pub mod report;
mod settings;
mod stop;
mod timeline;
mod unconfined;

pub use builder::MachineBuilder;
pub use capsweep_alloc_shim::BadFree;
pub use capsweep_cap::{Bounds, Capability, ObjectType, Perms, Target, UnknownTarget};
#[doc(inline)]
pub use capsweep_cc as cc;
pub use capsweep_compartments::CompartmentSettings;
pub use capsweep_elf::SourceLine;
pub use capsweep_emu::isa::Mode as EncodingMode;
pub use capsweep_emu::{CapabilityFault, CapabilityRegister, Cause, HowLost, Purpose, Reg, Registers, Trap};
pub use capsweep_engine::{Deadlock, Role, StuckTask};
pub use capsweep_io::{Access, AccessLog, Captured, Errno, Input, IoConfig, Output};
pub use capsweep_os::{
    Bug, FaultReport, Frame, HeapObject, Leak, MemoryAccess, Signal, SnapshotError, StackObject, TagLoss, Violation,
};
pub use capsweep_revoke::{Invariant, strategies};
pub use error::Error;
pub use events::Event;
pub use listing::TraceFilter;
pub use machine::{Canceller, Machine, Pointer, Returned, Signaller, Snapshot, Syscall, ThreadId, Value};
pub use program::Program;
pub use registry::Registry;
pub use report::Report;
pub use settings::{Check, EngineKind, Settings, SettingsError, Size};
pub use stop::Stop;
pub use timeline::Timeline;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingGuide;

/// The settings of the `sim` engine and its cost model.
pub mod sim {
    pub use capsweep_engine::{Priority, Schedule, SimConfig};
    pub use capsweep_model::{CacheShape, ConfigError, Counters, Cycles, MachineKind, ModelConfig, Work};
}

/// All that is needed to write a strategy.
///
/// It is a module of its own so that its [`Strategy`](revoke::Strategy) does not meet proptest's.
pub mod revoke {
    pub use capsweep_cap::Format;
    pub use capsweep_mmu::{
        Access, Addr, Attempt, Event as Cost, FaultKind, Frame, GRANULE_SIZE, Generation, Guard, HartId, Hooks,
        LoadGate, Lookup, MemoryFault, PAGE_SIZE, Page, PhysAddr, Port, Pte, Routine, SweepMode,
    };
    pub use capsweep_revoke::{
        Assist, Block, Demand, Disposal, Epoch, GranuleTable, Guide, Invariant, Layout, Pass, Place, Plan, Profile,
        RootKind, SettingError, SettingValues, Shortage, Stopped, Strategy, SweepSettings, Sweeper, Visit, async_trait,
        bitmap, is_revocable, layout, parts, settings_of,
    };
}
