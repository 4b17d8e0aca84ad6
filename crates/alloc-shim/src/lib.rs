//! The guest's heap, and the quarantine policy in front of it.
//!
//! It stands where CheriBSD has `mrs` and `snmalloc`, but as host code: the guest's `malloc` family traps into a
//! [`Shim`]. Nothing here waits. Where an allocation needs the revoker, the shim says so and the OS does the waiting.

mod classes;
mod extents;
mod heap;
mod outcome;
mod policy;
mod pools;
mod quarantine;
mod request;
mod shim;
mod statistics;

pub use outcome::{Allocation, BadFree, Freed, Refusal, Released};
pub use policy::Policy;
pub use pools::{PoolError, PoolWitness, Pools};
pub use quarantine::Batch;
pub use request::Request;
pub use shim::Shim;
pub use statistics::HeapStatistics;
