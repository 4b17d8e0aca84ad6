//! The list of targets, and the way from a target to the code that is particular to it.

pub(crate) mod isav9;
pub(crate) mod rvy;
mod standard;
pub(crate) mod zcheri;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A version of CHERI for RV64: a capability layout, instruction encodings, page-table bits and fault causes.
// Object files store a target as its place in this list, so new ones go at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    /// Cambridge's CHERI ISAv9.
    #[default]
    #[serde(rename = "isav9")]
    IsaV9,
    /// Draft 0.9.3 of the standard extension, which the CHERI Alliance's toolchain emits.
    #[serde(rename = "zcheri-0.9.3")]
    Zcheri093,
    /// Draft 0.9.9 of the standard extension.
    #[serde(rename = "rvy")]
    Rvy,
}

/// Calls a function, or reads a constant, of the calling crate's module for a target: `crate::targets::NAME`.
///
/// Every target's module must therefore have the item, and the compiler names what a new one lacks. Where the target is
/// a constant, no test is left after inlining.
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "each crate has its own module for a target")]
macro_rules! by_target {
    ($target:expr, $($item:tt)+) => {
        match $target {
            $crate::Target::IsaV9 => crate::targets::isav9::$($item)+,
            $crate::Target::Zcheri093 => crate::targets::zcheri::$($item)+,
            $crate::Target::Rvy => crate::targets::rvy::$($item)+,
        }
    };
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[Self::IsaV9, Self::Zcheri093, Self::Rvy];

    /// What `--target` calls it.
    pub const fn name(self) -> &'static str {
        by_target!(self, NAME)
    }

    /// Whether capabilities can be sealed with types of software's choosing, and not only as sentries.
    pub const fn has_object_types(self) -> bool {
        by_target!(self, HAS_OBJECT_TYPES)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that no [`Target`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no target `{0}`; the targets are {all}", all = all_names())]
pub struct UnknownTarget(String);

fn all_names() -> String {
    Target::ALL.iter().map(|target| target.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Self, UnknownTarget> {
        Self::ALL.iter().copied().find(|target| target.name() == name).ok_or_else(|| UnknownTarget(name.into()))
    }
}
