//! The two heap policies that need no hardware.

use capsweep_cap::Capability;
use capsweep_mmu::{MemoryFault, Port};

use crate::parts::{HeapPolicy, Part, Service, Terms};
use crate::{Block, Disposal, Invariant};

/// `free` paints a block in the shadow bitmap, and it waits for an epoch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quarantine;

impl Part for Quarantine {
    fn terms(&self) -> Terms {
        Terms::of_safe_heap("quarantine").providing(Service::Bitmap)
    }
}

impl HeapPolicy for Quarantine {}

/// Freed memory is reused at once and as it is, so dangling pointers stay valid.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImmediateReuse;

impl Part for ImmediateReuse {
    fn terms(&self) -> Terms {
        Terms::new("immediate reuse").promising(&[Invariant::NoFalseRevocation]).providing(Service::Bitmap)
    }
}

impl HeapPolicy for ImmediateReuse {
    fn clear(&self, _block: Block, _memory: &mut Port) -> Result<(), MemoryFault> {
        Ok(())
    }

    fn on_free(&self, _block: Block, _capability: Capability, _memory: &mut Port) -> Result<Disposal, MemoryFault> {
        Ok(Disposal::Reuse)
    }

    fn nested(&self) -> Option<&dyn HeapPolicy> {
        Some(self)
    }
}
