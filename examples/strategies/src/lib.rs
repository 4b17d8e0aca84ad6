//! Strategies from outside capsweep. `docs/writing-a-strategy.md` builds the first two.
//!
//! ```no_run
//! # use capsweep_example_strategies::Sieve;
//! fn main() -> std::process::ExitCode {
//!     capsweep_cli::main(&capsweep::Registry::default().with::<Sieve>())
//! }
//! ```

mod mark_us;
mod never_reuse;
mod remembered;
mod sieve;

pub use mark_us::MarkUs;
pub use never_reuse::NeverReuse;
pub use remembered::Remembered;
pub use sieve::Sieve;

/// The built-in strategies, and these.
pub fn registry() -> capsweep::Registry {
    capsweep::Registry::default().with::<Sieve>().with::<NeverReuse>().with::<MarkUs>().with::<Remembered>()
}
