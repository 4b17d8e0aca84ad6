//! What a hart does differently on each target.
//!
//! The reference interpreter asks a target's module through `by_target!`. The fast one is compiled once for each target,
//! so that its handlers never ask.

pub(crate) mod isav9;
pub(crate) mod rvy;
mod standard;
pub(crate) mod zcheri;

use capsweep_cap::Perms;

use crate::isa::Target;

/// A target as a type parameter.
pub(crate) trait KnownTarget: 'static {
    const TARGET: Target;
    /// Through an authority with these permissions, a capability is loaded just as it was stored.
    const LOADS_INTACT: Perms;
}
