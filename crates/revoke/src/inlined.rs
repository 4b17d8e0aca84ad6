//! What the machine does with a strategy on its hot paths, compiled once for each strategy.

use capsweep_mmu::{PinnedFrame, Port, TagMask};

use crate::parts::Pressure;
use crate::{Block, Demand, Layout, Strategy, is_revocable};

/// Every strategy that is [`Clone`] has this. Here the compiler knows the strategy's parts, so their hooks are
/// inlined, and one that a part leaves alone costs nothing.
pub trait Inlined {
    /// A boxed clone.
    fn replicate(&self) -> Box<dyn Strategy>;

    /// Whether an epoch is due, and the layout for a request of `size` bytes.
    fn before_allocation(&self, size: u64, pressure: Pressure) -> (Demand, Layout);

    /// The dead capabilities among `tags`.
    fn find_dead(&self, frame: &PinnedFrame<'_>, tags: TagMask, memory: &mut Port) -> TagMask;

    /// Those of `blocks` that stay in quarantine for another epoch.
    fn find_kept(&self, blocks: &mut dyn Iterator<Item = Block>, memory: &mut Port) -> Vec<Block>;
}

impl<S: Strategy + Clone> Inlined for S {
    fn replicate(&self) -> Box<dyn Strategy> {
        Box::new(self.clone())
    }

    fn before_allocation(&self, size: u64, mut pressure: Pressure) -> (Demand, Layout) {
        pressure.labels = self.heap().labels();
        (self.demand(self.trigger().demand(&pressure)), self.heap().layout(size))
    }

    fn find_dead(&self, frame: &PinnedFrame<'_>, tags: TagMask, memory: &mut Port) -> TagMask {
        frame.select(
            tags,
            #[inline(always)]
            |capability| is_revocable(capability) && self.is_dead(capability, memory),
        )
    }

    fn find_kept(&self, blocks: &mut dyn Iterator<Item = Block>, memory: &mut Port) -> Vec<Block> {
        blocks.filter(|&block| self.heap().keeps(block, memory)).collect()
    }
}
