use capsweep::Capability;
use capsweep::revoke::parts::{Collector, HeapPolicy, Part, Service, Terms};
use capsweep::revoke::{Block, Disposal, MemoryFault, Port, Profile, Strategy};
use capsweep::strategies::Reloaded;
use serde::{Deserialize, Serialize};

/// As FFmalloc: no heap address is ever used twice, so a dangling pointer can never reach a new object. Pages are
/// unmapped once all their blocks are dead, and `malloc` fails when the heap's addresses are used up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NeverReuse {
    /// It runs only for what `munmap` or a guest's own allocator condemns.
    #[serde(flatten)]
    reloaded: Reloaded,
}

struct Retirement;

impl Part for Retirement {
    fn terms(&self) -> Terms {
        Terms::of_safe_heap("retirement").providing(Service::Bitmap)
    }
}

impl HeapPolicy for Retirement {
    fn on_free(&self, _block: Block, _capability: Capability, _memory: &mut Port) -> Result<Disposal, MemoryFault> {
        Ok(Disposal::Retire)
    }
}

impl Strategy for NeverReuse {
    fn profile(&self) -> Profile {
        Profile::new("never-reuse", "no heap address is used twice")
            .made_of(self)
            .costing("cold memory; pages that one live block keeps mapped")
    }

    fn heap(&self) -> &dyn HeapPolicy {
        &Retirement
    }

    fn collector(&self) -> &dyn Collector {
        &self.reloaded
    }
}
