//! The list of targets, and the way from a target to the code that is particular to it.

pub(crate) mod isav9;

use std::fmt;

use serde::{Deserialize, Serialize};

/// A version of CHERI for RV64: a capability layout, instruction encodings, page-table bits and fault causes.
// Object files store a target as its place in this list, so new ones go at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    /// Cambridge's CHERI ISAv9.
    #[default]
    IsaV9,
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
        }
    };
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[Self::IsaV9];

    /// What the architecture string in an ELF file's attributes calls it.
    pub const fn extension(self) -> &'static str {
        by_target!(self, EXTENSION)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(by_target!(self, NAME))
    }
}
