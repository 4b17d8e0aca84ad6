//! The part that runs an epoch.

use std::sync::Arc;

use async_trait::async_trait;
use capsweep_mmu::{Guard, Page};

use super::{Part, Terms};
use crate::{Invariant, Pass, Sweeper};

/// Finds the dead capabilities, in the three steps of an epoch. The heap policy says which are dead.
///
/// Only a collector changes a page's load gate or clears its capability-dirty bit, with one exception: when an epoch
/// ends, a page that was swept and still holds no tag becomes capability-clean, and not dirty.
#[async_trait]
pub trait Collector: Part {
    /// The first step. Whatever was freed before it must be unreachable after [`close`](Self::close).
    async fn open(&self, _pass: &mut Pass) {}

    /// The second step, which a guest's `cheri_revoke` may put off for as long as it likes.
    async fn sweep(&self, _pass: &mut Pass) {}

    /// The last step.
    async fn close(&self, _pass: &mut Pass) {}

    /// Runs on a guest thread whose capability load met the load barrier at `page`. The load is then tried again.
    async fn on_load_fault(&self, _sweeper: &mut Sweeper, _page: Page) {}

    /// Its hardware, such as a store barrier, for the harts of this process.
    fn barrier(&self) -> Option<Arc<dyn Guard>> {
        None
    }
}

/// Epochs in which nothing happens.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoSweep;

impl Part for NoSweep {
    fn terms(&self) -> Terms {
        Terms::new("no sweep").promising(&[Invariant::Progress])
    }
}

impl Collector for NoSweep {}
