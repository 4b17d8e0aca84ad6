//! Choosing a sweep's pages one by one, with a strategy's own state.

use capsweep_cap::Capability;
use capsweep_mmu::{Page, Port, Pte};

use crate::Sweeper;

/// Narrows a [`Plan`](crate::Plan). A plan sees only a page's entry; a guide also has its number, and any state.
pub trait Guide: Send + Sync {
    /// Decides about a page that the plan would read.
    fn choose(&self, page: Page, pte: Pte, sweeper: &mut Sweeper) -> Visit;

    /// Follows each choice of [`Visit::Survey`], with the capabilities that the sweep left in the page. They are all
    /// that it holds for as long as its capability-dirty bit stays clear.
    fn surveyed(&self, _page: Page, _capabilities: &[Capability], _memory: &mut Port) {}
}

/// What a sweep does with a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visit {
    /// It settles the page's entry without reading the page.
    Skip,
    /// It reads the page.
    Read,
    /// It clears the page's capability-dirty bit in every TLB, reads the page, and tells the guide what is there.
    Survey,
    /// It clears all the page's tags without reading it, which suits a page that holds only freed blocks. A page that
    /// another process still shares is read instead.
    Strip,
}
