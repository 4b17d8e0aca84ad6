use capsweep_cap::Capability;
use capsweep_mmu::{MemoryFault, Port};
use serde::{Deserialize, Serialize};

use crate::{Block, Disposal, Invariant, Profile, Strategy};

/// The baseline: freed memory is reused at once and as it is, and dangling pointers stay valid.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NoRevocation {}

impl Strategy for NoRevocation {
    fn profile(&self) -> Profile {
        let mut profile = Profile::new("none", "reuses freed memory at once, and never revokes")
            .promising(&[Invariant::NoFalseRevocation, Invariant::Progress])
            .costing("nothing");
        profile.runs_epochs = false;
        profile
    }

    fn clear(&self, _block: Block, _memory: &mut Port) -> Result<(), MemoryFault> {
        Ok(())
    }

    fn on_free(&self, _block: Block, _capability: Capability, _memory: &mut Port) -> Result<Disposal, MemoryFault> {
        Ok(Disposal::Reuse)
    }
}
