//! Object types, sealing, and rebuilding capabilities from their bits.

use capsweep_isa::{Target, by_target};

use crate::{Capability, Perms};

/// The type that a capability is sealed with, numbered as in ISAv9, which has the most. The highest are reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectType(pub(crate) u32);

impl ObjectType {
    const BITS: u32 = 18;
    pub(crate) const RESERVED: u32 = 4;

    /// Not sealed.
    pub const UNSEALED: Self = Self((1 << Self::BITS) - 1);
    /// A sealed entry point, which a jump unseals.
    pub const SENTRY: Self = Self(Self::UNSEALED.0 - 1);
    /// The highest type that software may seal with.
    pub const MAX: Self = Self(Self::UNSEALED.0 - Self::RESERVED);

    /// Its 18-bit number.
    #[inline]
    pub const fn field(self) -> u32 {
        self.0
    }

    /// Whether the architecture gives it a meaning of its own.
    #[inline]
    pub const fn is_reserved(self) -> bool {
        self.0 > Self::MAX.0
    }

    /// As the target's instructions report it.
    pub const fn as_register(self, target: Target) -> u64 {
        by_target!(target, type_as_register(self))
    }
}

impl Capability {
    /// The type it is sealed with. A coloured capability is unsealed.
    #[inline]
    pub const fn object_type(self) -> ObjectType {
        by_target!(self.target(), object_type(self.metadata()))
    }

    /// Whether it is sealed, as a sentry or with a type.
    #[inline(always)]
    pub const fn is_sealed(self) -> bool {
        by_target!(self.target(), is_sealed(self.metadata()))
    }

    /// Whether it is a sealed entry point.
    #[inline(always)]
    pub const fn is_sentry(self) -> bool {
        by_target!(self.target(), is_sentry(self.metadata()))
    }

    /// `CSealEntry`.
    #[inline]
    #[must_use]
    pub const fn into_sentry(self) -> Self {
        self.with_type(ObjectType::SENTRY).tagged_if(!self.is_sealed())
    }

    /// Removes any seal without asking for authority, as a jump to a sentry does.
    #[inline]
    #[must_use]
    pub const fn unsealed(self) -> Self {
        self.with_metadata(by_target!(self.target(), with_type(self.metadata(), ObjectType::UNSEALED)))
    }

    /// `CSeal`: seals with the type that is `key`'s address.
    #[must_use]
    pub const fn sealed_with(self, key: Self) -> Self {
        let allowed = key.is_key_for(Perms::SEAL) && key.address() <= ObjectType::MAX.0 as u64 && !self.is_sealed();
        self.with_type(ObjectType(key.address() as u32 & ObjectType::UNSEALED.0)).tagged_if(allowed)
    }

    /// `CCSeal`: as [`sealed_with`](Self::sealed_with), but unchanged if already sealed or if `key` names no type.
    #[must_use]
    pub const fn conditionally_sealed_with(self, key: Self) -> Self {
        let names_a_type = key.is_tagged() && key.covers(key.address(), 1) && key.address() != u64::MAX;
        if names_a_type && !self.is_sealed() { self.sealed_with(key) } else { self }
    }

    /// `CUnseal`. The result is global only if both operands are.
    #[must_use]
    pub const fn unsealed_with(self, key: Self) -> Self {
        let sealed = self.object_type();
        let allowed = key.is_key_for(Perms::UNSEAL) && !sealed.is_reserved() && key.address() == sealed.0 as u64;
        let kept = if key.permits(Perms::GLOBAL) { Perms::all() } else { Perms::GLOBAL.complement() };
        self.unsealed().and_perms(kept).tagged_if(allowed)
    }

    /// `YSUNSEAL`: unseals it, if `authority` could have been narrowed to it.
    #[must_use]
    pub const fn unsealed_by_superset(self, authority: Self) -> Self {
        let allowed = self.is_sealed() && authority.is_tagged() && !authority.is_sealed() && authority.spans(self);
        self.unsealed().tagged_if(allowed)
    }

    /// `CBuildCap`: gives `bits` a tag if this capability could have been narrowed to it. Only a sentry stays sealed.
    ///
    /// The labels must be equal, so that a label can be neither forged nor dropped.
    #[must_use]
    pub const fn rebuild(self, bits: Self) -> Self {
        let bits = bits.in_target(self.target());
        let label = by_target!(self.target(), label_field(self.metadata() | bits.metadata()));
        let allowed = self.is_tagged()
            && !self.is_sealed()
            && self.spans(bits)
            && (self.metadata() ^ bits.metadata()) & label == 0
            && by_target!(self.target(), may_be_built(bits.metadata(), bits.address()));
        let built = Self::from_parts(allowed, bits.metadata(), bits.address()).in_target(self.target());
        if bits.is_sentry() { built } else { built.unsealed() }
    }

    const fn is_key_for(self, perm: Perms) -> bool {
        self.is_tagged() && !self.is_sealed() && self.permits(perm) && self.covers(self.address(), 1)
    }

    /// Writes the type field. Where a label leaves no room for the type, the label stays and the tag goes.
    #[inline]
    const fn with_type(self, wanted: ObjectType) -> Self {
        let sealed = self.with_metadata(by_target!(self.target(), with_type(self.metadata(), wanted)));
        sealed.tagged_if(sealed.object_type().0 == wanted.0)
    }
}
