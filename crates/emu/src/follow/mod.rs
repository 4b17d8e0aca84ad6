//! Following pointers, for a hart that looks for bugs.
//!
//! When a tag is lost, the register or the granule gets a *note* of how and where. Notes travel with the values, so
//! the one that arrives at a fault is that pointer's own. A [`Shadow`] keeps those of memory, with the bytes that a
//! capability covers and its object does not.
//!
//! Other harts never come here. This one has a test in the handler of each load and store, and leaves to the
//! reference interpreter those that have anything to do with a note.

mod note;
mod plain;
mod rules;
mod shadow;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::note::HowLost;
pub(crate) use self::note::Note;
pub use self::shadow::{Barrier, Shadow};

/// Where a hart is, with the registers from which its callers can be found.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// The instruction.
    pub pc: u64,
    /// The stack pointer.
    pub stack: u64,
    /// The frame pointer.
    pub frame: u64,
    /// The link register.
    pub link: u64,
}

/// Numbers the places where tags are lost.
pub trait Sites: Send + Sync {
    /// The number of `position`. `read` gives words of the stack. It is called inside a section, so it must not wait.
    ///
    /// An answer that took no reading is used again for the same pc and link register.
    fn number(&self, position: Position, read: &mut dyn FnMut(u64) -> Option<u64>) -> u32;
}

/// What a following hart has.
#[derive(Clone)]
pub(crate) struct Trail {
    pub(crate) shadow: Arc<Shadow>,
    sites: Arc<dyn Sites>,
    /// By pc and link register.
    known_sites: FxHashMap<(u64, u64), u32>,
}

impl Trail {
    pub(crate) fn new(shadow: Arc<Shadow>, sites: Arc<dyn Sites>) -> Self {
        Self { shadow, sites, known_sites: FxHashMap::default() }
    }
}
