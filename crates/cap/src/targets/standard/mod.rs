//! What the drafts of the standard extension lay out alike: the bounds, the seal and the level. Each says where it has
//! the other fields, in a [`Layout`].

pub(super) mod bounds;
pub(super) mod permissions;

use self::permissions::{EXECUTE, SOFTWARE, SOFTWARE_IN_PERMS};
use crate::{Format, ObjectType, Perms};

const SEALED: u64 = 1 << 27;
const GLOBAL_SHIFT: u32 = 43;
pub(super) const GLOBAL: u64 = 1 << GLOBAL_SHIFT;

/// Where a draft keeps the fields that have moved, and the one rule about permissions that has changed.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) software_shift: u32,
    pub(super) perms_shift: u32,
    /// The bit that is set for integer mode.
    pub(super) integer_mode: u64,
    pub(super) store_local_needs_write: bool,
}

impl Layout {
    pub(super) const fn root(self) -> u64 {
        SOFTWARE << self.software_shift | self.perms_field() | self.integer_mode | GLOBAL
    }

    const fn perms_field(self) -> u64 {
        (u8::MAX as u64) << self.perms_shift
    }

    #[inline(always)]
    const fn field(self, metadata: u64) -> u8 {
        (metadata >> self.perms_shift) as u8
    }

    /// Writes as much of `field` as is legal. Only code has a mode.
    #[inline]
    const fn with_field(self, metadata: u64, field: u8) -> u64 {
        let field = permissions::pruned(field, self.store_local_needs_write);
        let mode = if field & EXECUTE == 0 { self.integer_mode } else { 0 };
        metadata & !self.perms_field() & !mode | (field as u64) << self.perms_shift
    }

    #[inline]
    const fn has_legal_perms(self, metadata: u64) -> bool {
        self.with_field(metadata, self.field(metadata)) == metadata
    }

    /// An illegal combination stands for no architectural permission.
    #[inline]
    pub(super) const fn legalised(self, metadata: u64) -> u64 {
        if self.has_legal_perms(metadata) { metadata } else { self.with_field(metadata, 0) }
    }

    #[inline(always)]
    pub(super) const fn perms(self, metadata: u64) -> Perms {
        let software = (metadata >> self.software_shift & SOFTWARE) << SOFTWARE_IN_PERMS;
        let global = (metadata >> GLOBAL_SHIFT & 1) * Perms::GLOBAL.bits() as u64;
        permissions::meaning(self.field(metadata)).union(Perms::from_bits_retain((software | global) as u32))
    }

    #[inline]
    pub(super) const fn and_perms(self, metadata: u64, kept: Perms) -> u64 {
        let metadata = self.legalised(metadata);
        let lost_software = !kept.bits() as u64 >> SOFTWARE_IN_PERMS & SOFTWARE;
        let lost = lost_software << self.software_shift | if kept.contains(Perms::GLOBAL) { 0 } else { GLOBAL };
        self.with_field(metadata & !lost, permissions::keeping(self.field(metadata), kept))
    }

    #[inline]
    pub(super) const fn has_integrity(self, metadata: u64) -> bool {
        let reserved = !(self.root() | SEALED | bounds::BOUNDS);
        metadata & reserved == 0 && self.has_legal_perms(metadata) && !bounds::is_malformed(metadata)
    }

    #[inline]
    pub(super) const fn with_capability_mode(self, metadata: u64, enabled: bool) -> u64 {
        if self.field(self.legalised(metadata)) & EXECUTE == 0 {
            metadata
        } else if enabled {
            metadata & !self.integer_mode
        } else {
            metadata | self.integer_mode
        }
    }

    /// Takes away what `authority` may not pass on. Without `LOAD_GLOBAL`, the level is cut to `highest_level`. A seal
    /// protects all but the level.
    #[inline]
    pub(super) const fn as_loaded(self, metadata: u64, authority: u64, highest_level: u64) -> u64 {
        let lacking = Perms::TRANSITIVE.difference(self.perms(authority));
        if lacking.is_empty() {
            return metadata;
        }
        let lowered =
            if lacking.contains(Perms::LOAD_GLOBAL) { metadata & (!GLOBAL | highest_level) } else { metadata };
        let lost = if lacking.contains(Perms::LOAD_MUTABLE) { lacking.union(Perms::STORE) } else { lacking };
        if is_sealed(metadata) { lowered } else { self.and_perms(lowered, lost.complement()) }
    }
}

/// Gives a draft's module the items that follow from its `LAYOUT`, and those that the drafts share.
macro_rules! laid_out_as {
    ($layout:ident) => {
        pub(crate) use $crate::targets::standard::bounds::{
            base, bounds, may_be_built, may_move_by, may_move_to, plain_small_bounds, saturated_bounds, with_bounds,
        };
        pub(crate) use $crate::targets::standard::permissions::perms_from_register;
        pub(crate) use $crate::targets::standard::{
            LABEL_MARKS, is_sealed, is_sealed as is_sentry, label, label_field, object_type, type_as_register,
            with_label, with_type,
        };

        pub(crate) const ROOT: u64 = $layout.root();

        #[inline(always)]
        pub(crate) const fn perms(metadata: u64) -> $crate::Perms {
            $layout.perms(metadata)
        }

        #[inline]
        pub(crate) const fn legal_perms(metadata: u64) -> $crate::Perms {
            $layout.perms($layout.legalised(metadata))
        }

        pub(crate) const fn and_perms(metadata: u64, kept: $crate::Perms) -> u64 {
            $layout.and_perms(metadata, kept)
        }

        pub(crate) const fn has_integrity(metadata: u64) -> bool {
            $layout.has_integrity(metadata)
        }

        #[inline]
        pub(crate) const fn is_capability_mode(metadata: u64) -> bool {
            metadata & $layout.integer_mode == 0
        }

        pub(crate) const fn with_capability_mode(metadata: u64, enabled: bool) -> u64 {
            $layout.with_capability_mode(metadata, enabled)
        }
    };
}
pub(super) use laid_out_as;

/// Every sealed capability is a sentry.
#[inline(always)]
pub(crate) const fn is_sealed(metadata: u64) -> bool {
    metadata & SEALED != 0
}

#[inline]
pub(crate) const fn object_type(metadata: u64) -> ObjectType {
    if is_sealed(metadata) { ObjectType::SENTRY } else { ObjectType::UNSEALED }
}

#[inline]
pub(crate) const fn with_type(metadata: u64, object_type: ObjectType) -> u64 {
    if object_type.field() == ObjectType::UNSEALED.field() { metadata & !SEALED } else { metadata | SEALED }
}

#[inline]
pub(crate) const fn type_as_register(object_type: ObjectType) -> u64 {
    (object_type.field() != ObjectType::UNSEALED.field()) as u64
}

/// The reserved bits must be zero, so there is no room for a label.
pub(crate) const LABEL_MARKS: u64 = 0;

#[inline(always)]
pub(crate) const fn label_field(_metadata: u64) -> u64 {
    0
}

#[inline(always)]
pub(crate) const fn label(_metadata: u64, _format: Format) -> u32 {
    0
}

#[inline(always)]
pub(crate) const fn with_label(metadata: u64, _format: Format, _label: u32) -> u64 {
    metadata
}
