//! What a part says about itself, from which a strategy's promises and needs follow.

use std::fmt;

use crate::{Assist, Invariant, SettingError};

/// What every part has.
pub trait Part: Send + Sync {
    /// What it promises and needs, and what it takes from the other parts.
    fn terms(&self) -> Terms;

    /// Rejects settings that make no sense, before a machine starts.
    fn validate(&self) -> Result<(), SettingError> {
        Ok(())
    }

    /// Its own counters, for the report.
    fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }
}

/// Something that one part does, and that another cannot be safe without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Service {
    /// An epoch finds every capability that was dead when it began.
    Sweep,
    /// A capability is dead only if its base is painted in the shadow bitmap.
    Bitmap,
    /// A dead capability cannot be loaded with its tag.
    LoadFilter,
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sweep => "a collector that sweeps",
            Self::Bitmap => "a heap policy that paints all that it condemns in the bitmap",
            Self::LoadFilter => "a heap policy with a load filter",
        })
    }
}

/// What a part promises and needs. Its promises hold if the other parts provide all that it relies on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Terms {
    /// What a message calls the part.
    pub name: &'static str,
    /// The invariants that it keeps.
    pub promises: Vec<Invariant>,
    /// The hardware that it uses.
    pub needs: Vec<Assist>,
    /// What it does for the other parts.
    pub provides: Vec<Service>,
    /// What another part must do for it.
    pub relies_on: Vec<Service>,
}

impl Terms {
    /// A part that promises and needs nothing yet.
    pub fn new(name: &'static str) -> Self {
        Self { name, promises: Vec::new(), needs: Vec::new(), provides: Vec::new(), relies_on: Vec::new() }
    }

    /// A heap policy that clears blocks, and reuses neither memory nor a label until a sweep has made that safe.
    pub fn of_safe_heap(name: &'static str) -> Self {
        use Invariant::{EpochOrder, FreshMemory, NoFalseRevocation, NoStaleAtReuse};
        Self::new(name)
            .promising(&[NoStaleAtReuse, FreshMemory, NoFalseRevocation, EpochOrder])
            .relying_on(Service::Sweep)
    }

    /// A collector that sweeps the roots and every page that is not capability-clean.
    pub fn of_sweep(name: &'static str) -> Self {
        let terms = Self::new(name).promising(&[Invariant::CleanPages, Invariant::Progress]);
        terms.needing(&[Assist::DirtyTracking]).providing(Service::Sweep)
    }

    /// Adds promises.
    #[must_use]
    pub fn promising(mut self, invariants: &[Invariant]) -> Self {
        self.promises.extend(invariants);
        self
    }

    /// Adds hardware assists.
    #[must_use]
    pub fn needing(mut self, assists: &[Assist]) -> Self {
        self.needs.extend(assists);
        self
    }

    /// Adds something that it does for the other parts.
    #[must_use]
    pub fn providing(mut self, service: Service) -> Self {
        self.provides.push(service);
        self
    }

    /// Adds something that another part must do for it.
    #[must_use]
    pub fn relying_on(mut self, service: Service) -> Self {
        self.relies_on.push(service);
        self
    }

    /// Why these parts cannot be safe together, if they cannot.
    pub(crate) fn conflict(parts: &[Self]) -> Option<SettingError> {
        let is_provided = |service| parts.iter().any(|part| part.provides.contains(service));
        parts.iter().find_map(|part| {
            let missing = part.relies_on.iter().find(|service| !is_provided(service))?;
            Some(SettingError::new(part.name, format!("combined with {missing}, or it cannot be safe")))
        })
    }
}
