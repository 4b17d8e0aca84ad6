//! The invariant checker, and a fuzzer that holds revocation strategies to their promises.
//!
//! A [`Checker`] watches a running process. It keeps its own record of allocations and scans all memory, registers and
//! hoards itself, trusting neither the bitmap nor the dirty bits. A [`Fuzzer`] runs random multi-threaded
//! [`Scenario`]s under it, on a schedule that looks for races, and shrinks the first that fails.
//!
//! ```
//! use capsweep_check::Fuzzer;
//! use capsweep_revoke::Invariant;
//! use capsweep_revoke::strategies::{PaintSync, Reloaded};
//!
//! assert!(Fuzzer::new(&Reloaded::default()).cases(20).run()?.failure.is_none());
//!
//! let failure = Fuzzer::new(&PaintSync::default()).run()?.failure.expect("it never sweeps");
//! assert_eq!(failure.violation.invariant, Invariant::NoStaleAtReuse);
//! println!("{failure}");
//! # Ok::<(), capsweep_check::FuzzError>(())
//! ```

mod checker;
mod fuzz;
pub mod scenario;
pub mod schedule;
mod verify;

pub use checker::{Checker, Coverage, progress_violation};
pub use fuzz::{Activity, Failure, FuzzError, Fuzzer, Reach, Replay, Summary};
pub use scenario::Scenario;
pub use verify::{Verdict, Verifier};
