use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_mmu::{Guard, MemoryFault, Port, SweepMode};
use serde::{Deserialize, Serialize};

use crate::{
    Assist, Block, Disposal, Invariant, Pass, Plan, Profile, SettingError, Strategy, async_trait, bitmap, is_revocable,
    settings_of,
};

/// CHERIoT: every capability load consults the bitmap, so a freed pointer cannot get back into a register. Memory
/// keeps its dead capabilities until a sweep, which needs no barrier, lets the block be reused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cheriot {
    /// What sweeps.
    pub revoker: CheriotRevoker,
    /// How many pages the software revoker sweeps before it lets the program have the core.
    pub batch_pages: u32,
    /// Whether sweeps use what this machine has and CHERIoT lacks, to skip clean pages and untagged granules.
    pub skip_clean: bool,
}

/// CHERIoT's two revokers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CheriotRevoker {
    /// A loop on a core, in batches.
    Software,
    /// An engine that uses the memory cycles that the cores leave idle.
    Background,
}

impl Default for Cheriot {
    fn default() -> Self {
        Self { revoker: CheriotRevoker::Background, batch_pages: 16, skip_clean: true }
    }
}

struct LoadFilter;

impl Guard for LoadFilter {
    fn keeps_tag(&self, loaded: Capability, memory: &mut Port) -> bool {
        !(is_revocable(loaded) && bitmap::is_painted_for_filter(loaded.base(), memory))
    }
}

#[async_trait]
impl Strategy for Cheriot {
    fn profile(&self) -> Profile {
        Profile::new("cheriot", "a filter drops freed pointers' tags as they are loaded")
            .promising(Invariant::SWEEPING)
            .promising(&[Invariant::NoUseAfterFree])
            .needing(&[Assist::DirtyTracking, Assist::LoadFilter])
            .costing("quarantine; a sweep; zeroing; a bitmap read for each capability load")
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(LoadFilter))
    }

    fn on_free(&self, block: Block, _capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        bitmap::paint(block, memory)?;
        memory.fill(block.start, block.size, 0)?;
        Ok(Disposal::Quarantine)
    }

    /// `free` has zeroed it, which is enough on CHERIoT's one core. Here another hart may have written to it since.
    fn clear(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        memory.first_used(block.range()).map_or(Ok(()), |start| memory.fill(start, block.end() - start, 0))
    }

    async fn open(&self, pass: &mut Pass) {
        // Other harts may have loaded a pointer before it was freed.
        let mut world = pass.stop_the_world().await;
        pass.scan_roots(&mut world);
    }

    async fn sweep(&self, pass: &mut Pass) {
        let mut plan = if self.skip_clean { Plan::all_pages() } else { Plan::new(|pte, _| pte.permits_tags()) };
        match self.revoker {
            CheriotRevoker::Software => (plan.batch, plan.rewrites) = (self.batch_pages, !self.skip_clean),
            CheriotRevoker::Background => plan.mode = SweepMode::IdleCycles,
        }
        pass.sweep(plan).await;
    }

    async fn close(&self, pass: &mut Pass) {
        // A load that read its tag before the sweep must reach the filter before the bitmap is cleared.
        pass.shoot_down().await;
    }

    fn validate(&self) -> Result<(), SettingError> {
        SettingError::check("batch_pages", self.batch_pages, 1..=u32::MAX)
    }

    fn settings(&self) -> serde_json::Value {
        settings_of(self)
    }
}
