//! The hart: two interpreters for RV64GC with CHERI. It knows no operating system.
//!
//! ```
//! use capsweep_cap::{Capability, Format};
//! use capsweep_emu::isa::{Assembler, Opcode, Reg, Target};
//! use capsweep_emu::{Cause, Exit, Hart, Trap};
//! use capsweep_mmu::{Addr, AddressSpace, Mapping, Memory, Mmu, Protection};
//!
//! let space = AddressSpace::new(Memory::new(Target::IsaV9, 1 << 20, None)?)?;
//! space.map(Addr(0x1000)..Addr(0x2000), Mapping::private(Protection::all()))?;
//! let mut code = Assembler::new();
//! code.i(Opcode::Ld, Reg::A1, Reg::A0, 8).i(Opcode::Ld, Reg::A1, Reg::A0, 16);
//! space.write(Addr(0x1000), &code.finish(Target::IsaV9)?)?;
//!
//! let mut hart = Hart::new(Mmu::new(space), Format::IsaV9);
//! hart.set_pcc(Capability::ROOT.with_address(0x1000).with_capability_mode(true));
//! hart.set_reg(Reg::A0, Capability::ROOT.with_address(0x1800).with_bounds(16));
//! let outcome = hart.run(100);
//! assert_eq!(outcome.retired, 1);
//! assert!(matches!(outcome.exit, Exit::Trap(Trap::Capability(fault)) if fault.cause == Cause::Length));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cpu;
mod fast;
mod file;
mod float;
mod follow;
mod hart;
mod reference;
mod targets;
mod trace;
mod trap;

pub use capsweep_isa as isa;
pub use follow::{Barrier, HowLost, Position, Shadow, Sites};
pub use hart::{Hart, Registers};
pub use isa::Reg;
pub use trace::{Effect, Traced};
pub use trap::{CapabilityFault, CapabilityRegister, Cause, Exit, Outcome, Purpose, Trap};
