//! Records a process under `sim`, and shows it as it was at any earlier instruction.
//!
//! The machine itself never goes back. A log has each stretch of instructions that a thread ran, with all that the OS,
//! the allocator and the revoker changed in between. A *replica*, which is a bare hart with a memory of its own, runs
//! the stretches again and is handed those changes. It has no OS, so it can repeat no output.
//!
//! The replica follows the machine while that runs, leaves checkpoints behind, and after each stretch must have the
//! registers that the thread had.

mod context;
mod history;
mod log;
mod recorder;
mod replica;
mod timeline;

pub use self::history::{Arrival, History, Stops};
pub use self::replica::{Cause, Hit};

/// Why the past cannot be shown, or why it begins where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// Under `threads` instructions have no order.
    #[error("going back needs `--engine sim`")]
    Engine,
    /// The log has no privileged state.
    #[error("a bare-metal program cannot go back")]
    BareMetal,
    /// There is no room for the replica.
    #[error("the host has no memory for the program's past")]
    Memory,
    /// The log was full.
    #[error("the earlier past has been dropped, to keep the log within {} MiB", timeline::MOST_LOG_BYTES >> 20)]
    LogFull,
    /// The replica did not do as the machine had.
    #[error(
        "the earlier past does not replay exactly, and has been dropped; the program may have changed its code without \
         a fence, or a mapped file may have changed under it"
    )]
    Diverged,
}

impl From<capsweep_mmu::MapError> for Limit {
    fn from(_: capsweep_mmu::MapError) -> Self {
        Self::Memory
    }
}
