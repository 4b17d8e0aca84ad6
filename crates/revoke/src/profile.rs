//! What a strategy says about itself.

use std::fmt;

use capsweep_cap::{Format, Target};
use serde::{Deserialize, Serialize};

use crate::parts::{self, Service, Terms};
use crate::{SettingError, Strategy};

/// A property that a strategy may promise, and that the checker and the fuzzer hold it to.
///
/// Each speaks of capabilities that can reach memory: tagged, not empty, with a memory permission, and without VMEM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Invariant {
    /// When memory, address space or a colour is reused, no usable capability from its earlier life is left.
    NoStaleAtReuse,
    /// A new block, with its padding, holds no tag and nothing but zeros.
    FreshMemory,
    /// A capability to a live object is never revoked.
    NoFalseRevocation,
    /// Memory is released only after an epoch that began after it was painted has ended.
    EpochOrder,
    /// While an epoch is open, no register holds a capability that was in quarantine when it began.
    LoadBarrier,
    /// When an epoch ends, every page that permits capability stores has the current generation, in every TLB too.
    GenerationsSettle,
    /// A page that sweeps skip as capability-clean holds no tag.
    CleanPages,
    /// No access through a freed pointer succeeds. With [`Assist::LoadFilter`], it covers only the freeing thread
    /// and pointers that are loaded after the `free`.
    NoUseAfterFree,
    /// Every epoch ends, and no thread waits on the revoker for ever.
    Progress,
}

impl Invariant {
    /// All of them.
    pub const ALL: &[Self] = &[
        Self::NoStaleAtReuse,
        Self::FreshMemory,
        Self::NoFalseRevocation,
        Self::EpochOrder,
        Self::LoadBarrier,
        Self::GenerationsSettle,
        Self::CleanPages,
        Self::NoUseAfterFree,
        Self::Progress,
    ];

    /// What any strategy that sweeps before it reuses should promise.
    pub const SWEEPING: &[Self] = &[
        Self::NoStaleAtReuse,
        Self::FreshMemory,
        Self::NoFalseRevocation,
        Self::EpochOrder,
        Self::CleanPages,
        Self::Progress,
    ];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::NoStaleAtReuse => "no-stale-at-reuse",
            Self::FreshMemory => "fresh-memory",
            Self::NoFalseRevocation => "no-false-revocation",
            Self::EpochOrder => "epoch-order",
            Self::LoadBarrier => "load-barrier",
            Self::GenerationsSettle => "generations-settle",
            Self::CleanPages => "clean-pages",
            Self::NoUseAfterFree => "no-use-after-free",
            Self::Progress => "progress",
        }
    }
}

impl fmt::Display for Invariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Hardware that a strategy relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Assist {
    /// Page-table entries record capability stores.
    DirtyTracking,
    /// Capability loads fault on pages of another generation.
    LoadGenerations,
    /// Capability loads drop the tags of dead capabilities.
    LoadFilter,
    /// Every load and store is checked.
    AccessCheck,
    /// Capabilities carry a label, in this format.
    Labels(Format),
    /// Each granule has data beside its tag.
    SideData,
    /// Each access also reads a part of its block that lies outside the bounds.
    InlineData,
    /// Every capability store is reported.
    StoreBarrier,
    /// The record of capability stores can be cleared while the page holds capabilities, to learn of further ones.
    RedirtyTracking,
    /// A page can trap capability loads in both generations.
    TrappingPages,
}

impl Assist {
    /// Whether a machine of `target` can have it. Guards are additions to any target, but bits have to be there.
    pub fn is_available_on(self, target: Target) -> bool {
        match self {
            Self::Labels(format) => format.fits(target),
            Self::RedirtyTracking => capsweep_mmu::has_dirty_bit(target),
            Self::TrappingPages => capsweep_mmu::has_trapping_pages(target),
            _ => true,
        }
    }
}

impl fmt::Display for Assist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DirtyTracking => "capability-dirty bits",
            Self::LoadGenerations => "load generations",
            Self::LoadFilter => "a load filter",
            Self::AccessCheck => "a check on every access",
            Self::Labels(_) => "spare capability bits",
            Self::SideData => "data for each granule",
            Self::InlineData => "a second read in each block",
            Self::StoreBarrier => "a store barrier",
            Self::RedirtyTracking => "a dirty bit apart from the load permission",
            Self::TrappingPages => "pages that always trap capability loads",
        })
    }
}

/// A strategy's name, and what it promises, needs and costs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// What `--strategy` calls it.
    pub name: &'static str,
    /// How it works, in a line.
    pub summary: &'static str,
    /// Where its overhead comes from, in a few words.
    pub cost: &'static str,
    /// The invariants that it keeps.
    pub promises: Vec<Invariant>,
    /// The hardware that it relies on.
    pub needs: Vec<Assist>,
    /// False if it has no use for epochs, so that none is ever run.
    pub runs_epochs: bool,
    /// Why its parts cannot be safe together.
    pub(crate) conflict: Option<SettingError>,
}

impl Profile {
    /// A profile that promises and needs nothing yet.
    pub fn new(name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, cost: "", promises: Vec::new(), needs: Vec::new(), runs_epochs: true, conflict: None }
    }

    /// Adds what the parts of `strategy` promise and need. A machine refuses it if they cannot be safe together.
    #[must_use]
    pub fn made_of(mut self, strategy: &impl Strategy) -> Self {
        let terms = parts::of(strategy).map(|part| part.terms());
        self.conflict = Terms::conflict(&terms);
        self.runs_epochs = terms.iter().any(|part| part.provides.contains(&Service::Sweep));
        terms.iter().rev().fold(self, |profile, part| profile.promising(&part.promises).needing(&part.needs))
    }

    /// Adds promises.
    #[must_use]
    pub fn promising(mut self, invariants: &[Invariant]) -> Self {
        self.promises.extend(invariants);
        self.promises.sort();
        self.promises.dedup();
        self
    }

    /// Adds hardware assists.
    #[must_use]
    pub fn needing(mut self, assists: &[Assist]) -> Self {
        self.needs.extend(assists);
        self
    }

    /// Says where the overhead comes from.
    #[must_use]
    pub fn costing(self, cost: &'static str) -> Self {
        Self { cost, ..self }
    }

    /// Whether it promises `invariant`.
    pub fn promises(&self, invariant: Invariant) -> bool {
        self.promises.contains(&invariant)
    }

    /// The first thing that it needs and `target` lacks.
    pub fn lacks_on(&self, target: Target) -> Option<Assist> {
        self.needs.iter().copied().find(|assist| !assist.is_available_on(target))
    }

    /// The capability format of a machine that runs it.
    pub fn format(&self) -> Format {
        let format = |assist: &Assist| if let Assist::Labels(format) = assist { Some(*format) } else { None };
        self.needs.iter().find_map(format).unwrap_or_default()
    }
}
