//! Hardware assists that sit in the path of every access.

use std::sync::Arc;

use capsweep_cap::Capability;

use crate::{Access, Addr, Port};

/// Tells the harts of an address space apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HartId(pub u64);

/// An access that has passed the capability checks and translation, and has not yet happened.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// Who makes it.
    pub hart: HartId,
    /// The capability that authorises it.
    pub authority: Capability,
    /// The first byte.
    pub addr: Addr,
    /// How many bytes. They lie in one page.
    pub len: u64,
    /// Whether it reads or writes.
    pub access: Access,
}

bitflags::bitflags! {
    /// The methods of a [`Guard`] that a hart calls.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Hooks: u8 {
        /// [`Guard::permits`] and [`Guard::has_retired`].
        const ACCESSES = 1;
        /// [`Guard::keeps_tag`].
        const LOADS = 1 << 1;
        /// [`Guard::on_store`].
        const STORES = 1 << 2;
    }
}

/// A strategy's hardware: a check on every access, a filter on capability loads, a barrier on capability stores, or
/// several of them. System calls are subject to it too.
///
/// Harts of an address space without guards run code that does not look for them.
pub trait Guard: Send + Sync {
    /// The methods that it implements. The others are never called, and so cost nothing.
    fn hooks(&self) -> Hooks {
        Hooks::all()
    }

    /// Whether the access may go ahead. If not, it faults.
    fn permits(&self, _attempt: &Attempt, _memory: &mut Port) -> bool {
        true
    }

    /// Whether a tagged capability can never pass [`permits`](Self::permits) again. A program that asks for the tag of
    /// such a one is told that it has none.
    fn has_retired(&self, _capability: Capability, _memory: &mut Port) -> bool {
        false
    }

    /// Whether a hart's plain store that it does not permit is dropped without a fault. An atomic operation or a
    /// system call still faults.
    fn discards_stores(&self) -> bool {
        false
    }

    /// Whether a tagged capability keeps its tag on the way from memory to a register.
    fn keeps_tag(&self, _loaded: Capability, _memory: &mut Port) -> bool {
        true
    }

    /// Follows each store of a tagged capability, by a hart, the loader or a debugger. The world cannot stop between a
    /// hart's store and this.
    fn on_store(&self, _stored: Capability, _at: Addr, _memory: &mut Port) {}

    /// Whether it implements [`vouches_for`](Self::vouches_for). If not, it is asked about every access and load.
    fn can_vouch(&self) -> bool {
        false
    }

    /// Whether [`permits`](Self::permits) and [`keeps_tag`](Self::keeps_tag) would say yes, and change nothing, for a
    /// tagged capability and for all that can be derived from it. That must stay so until the heap block that holds
    /// its base is freed or an epoch opens, because harts may skip both methods until then.
    ///
    /// No is always safe, but makes each use of that capability slow. It is never asked under the cost model, nor once
    /// the program has used a pool or the shadow bitmap.
    fn vouches_for(&self, _capability: Capability, _memory: &mut Port) -> bool {
        false
    }
}

/// An address space's guards, sorted by what they watch.
#[derive(Clone, Default)]
pub(crate) struct Guards {
    pub checks: Vec<Arc<dyn Guard>>,
    pub filters: Vec<Arc<dyn Guard>>,
    pub barriers: Vec<Arc<dyn Guard>>,
    /// The checks and the filters together.
    pub judges: Vec<Arc<dyn Guard>>,
    pub hooks: Hooks,
    pub discards_stores: bool,
}

impl Guards {
    pub fn add(&mut self, guard: &Arc<dyn Guard>) {
        self.discards_stores |= guard.discards_stores();
        self.hooks |= guard.hooks();
        let lists = [
            (Hooks::ACCESSES, &mut self.checks),
            (Hooks::LOADS, &mut self.filters),
            (Hooks::STORES, &mut self.barriers),
            (Hooks::ACCESSES | Hooks::LOADS, &mut self.judges),
        ];
        for (_, list) in lists.into_iter().filter(|&(hook, _)| guard.hooks().intersects(hook)) {
            list.push(guard.clone());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.hooks.is_empty()
    }

    pub fn can_vouch(&self) -> bool {
        !self.is_empty() && self.judges.iter().all(|guard| guard.can_vouch())
    }
}
