//! The parts of a strategy, and the built-in ones.
//!
//! | Part | Decides | Built in |
//! |---|---|---|
//! | [`HeapPolicy`] | A block's layout and label, what `free` does, which capabilities are dead, and which blocks leave quarantine | [`Quarantine`], [`FilteredQuarantine`], [`Colours`], [`Versions`], [`Poisoning`], [`InlineIds`], [`ImmediateReuse`] |
//! | [`Trigger`] | When an epoch starts, and who waits | [`PolicyRule`], [`PaperRule`], [`CheriBsdRule`], [`LabelShortage`] |
//! | [`Collector`] | The steps of an epoch, and which pages they read | [`NoSweep`], and the [strategies](crate::strategies) `Cherivoke`, `Cornucopia`, `Reloaded`, `Cheriot` and `Targeted` |
//!
//! A heap policy or a collector brings its own hardware, as a [`Guard`](capsweep_mmu::Guard).

mod collector;
mod heap;
mod heaps;
mod terms;
pub(crate) mod trigger;

pub use self::collector::{Collector, NoSweep};
pub use self::heap::{HeapPolicy, Labels};
pub use self::heaps::{Colours, FilteredQuarantine, ImmediateReuse, InlineIds, Poisoning, Quarantine, Versions};
pub use self::terms::{Part, Service, Terms};
pub use self::trigger::{CheriBsdRule, LabelShortage, PaperRule, PolicyKind, PolicyRule, Pressure, Trigger};
use crate::Strategy;

/// The three parts of `strategy`.
pub(crate) fn of<S: Strategy + ?Sized>(strategy: &S) -> [&dyn Part; 3] {
    [strategy.heap(), strategy.trigger(), strategy.collector()]
}
