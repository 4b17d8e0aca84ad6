//! Capability formats: a target's own, and two extensions of it that carry a label.

use capsweep_isa::{Target, by_target};

use crate::{Capability, Perms};

/// The capability format of a machine.
///
/// A label is a number that stays with a capability however it is moved or narrowed; 0 means none. Every method of
/// [`Capability`] understands labelled capabilities, so the format is needed only to read or assign a label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// No labels: the target as published, whichever that is.
    #[default]
    IsaV9,
    /// PICASSO's: a 21-bit colour in the type field, one reserved bit and two software permissions.
    ///
    /// The other reserved bit tells colours from seals, as a threshold on the widened type field that is fixed at
    /// 2^21. A capability cannot have both, so sealing a coloured one clears its tag.
    Coloured,
    /// An 8-bit memory version in two software permissions and the top of the type field.
    ///
    /// A versioned capability can be a sentry, or be sealed with a type below 4092.
    Versioned,
}

impl Format {
    /// The width of a label.
    pub const fn label_bits(self) -> u32 {
        match self {
            Self::IsaV9 => 0,
            Self::Coloured => 21,
            Self::Versioned => 8,
        }
    }

    /// Whether `target` has this format.
    #[inline]
    pub const fn fits(self, target: Target) -> bool {
        self.label_bits() == 0 || by_target!(target, LABEL_MARKS) != 0
    }

    /// The label of `cap`, or 0.
    #[inline]
    pub const fn label(self, cap: Capability) -> u32 {
        by_target!(cap.target(), label(cap.metadata(), self))
    }

    /// Replaces the label of `cap`, or removes it if `label` is 0, without asking for authority.
    ///
    /// The result is untagged if `cap` is sealed or the label does not fit.
    #[inline]
    #[must_use]
    pub const fn with_label(self, cap: Capability, label: u32) -> Capability {
        if cap.is_sealed() || label >> self.label_bits() != 0 || !self.fits(cap.target()) {
            return cap.without_tag();
        }
        cap.with_metadata(by_target!(cap.target(), with_label(cap.metadata(), self, label)))
    }

    /// `ccsettype`: as [`with_label`](Self::with_label), for a guest. Only a capability with VMEM keeps its tag.
    #[must_use]
    pub const fn assign_label(self, cap: Capability, label: u64) -> Capability {
        self.with_label(cap, label as u32).tagged_if(cap.permits(Perms::VMEM) && label <= u32::MAX as u64)
    }

    /// `cap` as a hart with this format reads it. Without labels the bits that mark one mean nothing, and only untagged
    /// patterns can have them.
    #[inline]
    #[must_use]
    pub const fn read(self, cap: Capability) -> Capability {
        match self {
            Self::IsaV9 => cap.with_reserved_bits_of(Capability::NULL),
            _ => cap,
        }
    }
}
