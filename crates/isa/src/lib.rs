//! The instruction set: RV64GC, with the capability instructions of each [`Target`].
//!
//! One table (`table.rs`) says what each instruction takes and does, and a target says how it spells those that are not
//! standard. The decoder, the disassembler, both interpreters, the compiler and the fuzzer are driven by it.
//!
//! ```
//! use capsweep_isa::{Instruction, Mode, Opcode, Reg, Target, decode};
//!
//! let word = Instruction::i(Opcode::Lc, Reg::A0, Reg::SP, 32).encode(Target::IsaV9)?;
//! let decoded = decode(word, Target::IsaV9, Mode::Capability).expect("it was just encoded");
//! assert_eq!(decoded.display(0x1000, Target::IsaV9, Mode::Capability).to_string(), "clc ca0, 32(csp)");
//! # Ok::<(), capsweep_isa::EncodeError>(())
//! ```

pub mod action;
mod assembler;
pub mod attributes;
mod compressed;
pub mod csr;
mod disassemble;
mod encoding;
mod instruction;
mod operand;
mod register;
mod table;
mod targets;

pub use assembler::{Assembler, Label};
pub use instruction::{EncodeError, Instruction, Mode, decode, instruction_length};
pub use operand::{Operand, low_part};
pub use register::Reg;
pub use table::Opcode;
pub use targets::{Target, UnknownTarget};
