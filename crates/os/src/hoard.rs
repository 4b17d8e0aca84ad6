//! The one place where the OS keeps guest pointers, so that the root scan finds them all.

use std::fmt;
use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_mmu::{AddressSpace, Denial, Guard, Port};
use parking_lot::Mutex;

/// A set of capabilities that revocation visits. Clones share it.
#[derive(Clone, Default)]
pub struct Hoard(Arc<Mutex<Slots>>);

#[derive(Default)]
struct Slots {
    capabilities: Vec<Capability>,
    vacant: Vec<usize>,
    filter: Option<(Arc<dyn Guard>, Port, Arc<AddressSpace>)>,
}

impl Slots {
    fn insert(&mut self, capability: Capability) -> usize {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.capabilities.push(Capability::NULL);
            self.capabilities.len() - 1
        });
        self.capabilities[index] = capability;
        index
    }

    fn load(&mut self, index: usize) -> Capability {
        let capability = self.capabilities[index];
        let Some((guard, memory, space)) = self.filter.as_mut().filter(|_| capability.is_tagged()) else {
            return capability;
        };
        let keeps_tag = guard.keeps_tag(capability, memory);
        memory.flush();
        if !keeps_tag {
            space.report_denial(capability, Denial::Filtered);
        }
        capability.tagged_if(keeps_tag)
    }
}

impl Hoard {
    /// Keeps `capability` until the result is dropped.
    pub fn keep(&self, capability: Capability) -> Hoarded {
        Hoarded { hoard: self.clone(), index: self.0.lock().insert(capability) }
    }

    /// On real hardware a hoard is memory, so what is taken from it passes the load filter.
    pub fn filter_with(&self, guard: Arc<dyn Guard>, space: Arc<AddressSpace>) {
        self.0.lock().filter = Some((guard, Port::new(space.clone()), space));
    }

    /// Takes on the capabilities of `original`, in the same places. Those that nobody [adopts](Self::adopt) stay.
    pub(crate) fn take_over(&self, original: &Self) {
        let original = original.0.lock();
        let slots = &mut *self.0.lock();
        slots.capabilities.clone_from(&original.capabilities);
        slots.vacant.clone_from(&original.vacant);
        if let (Some((_, port, space)), Some((_, original_port, _))) = (&mut slots.filter, &original.filter) {
            *port = original_port.twin(space.clone());
        }
    }

    /// The twin of a capability in the hoard that this one has taken over. Each is adopted only once.
    pub fn adopt(&self, original: &Hoarded) -> Hoarded {
        Hoarded { hoard: self.clone(), index: original.index }
    }

    /// Shows `visit` every tagged capability, and keeps its changes.
    pub fn visit(&self, visit: impl FnMut(&mut Capability)) {
        self.0.lock().capabilities.iter_mut().filter(|capability| capability.is_tagged()).for_each(visit);
    }
}

/// A capability in a [`Hoard`].
pub struct Hoarded {
    hoard: Hoard,
    index: usize,
}

impl Hoarded {
    /// Its value, which has no tag if it has been revoked. Use it before the thread next blocks.
    pub fn get(&self) -> Capability {
        self.hoard.0.lock().load(self.index)
    }

    /// Replaces its value.
    pub fn set(&self, capability: Capability) {
        self.hoard.0.lock().capabilities[self.index] = capability;
    }
}

/// The copy is made in one step, so a task that does not count as running may make one: no scan can come between.
impl Clone for Hoarded {
    fn clone(&self) -> Self {
        let mut slots = self.hoard.0.lock();
        let capability = slots.capabilities[self.index];
        Self { hoard: self.hoard.clone(), index: slots.insert(capability) }
    }
}

impl Drop for Hoarded {
    fn drop(&mut self) {
        let mut slots = self.hoard.0.lock();
        slots.capabilities[self.index] = Capability::NULL;
        slots.vacant.push(self.index);
    }
}

impl fmt::Debug for Hoarded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}
