//! The capability value, and the operations that move or narrow it.

use std::fmt;
use std::hash::{Hash, Hasher};

use capsweep_isa::{Mode, Target, by_target};

use crate::bounds::SMALL_LENGTH;
use crate::{Bounds, Format, ObjectType, Perms};

/// A 128-bit capability and its tag. Equality compares every bit, as `CSetEqualExact` does.
#[derive(Clone, Copy, Default, Eq)]
pub struct Capability {
    address: u64,
    metadata: u64,
    /// The tag, and above it the target, which says how to read `metadata`. Null and plain integers read alike on every
    /// target. Narrower fields would be written as bytes and copied as a word, which stalls the host's store buffer.
    state: u64,
}

const TAG: u64 = 1;
const TARGET_SHIFT: u32 = 1;

impl Capability {
    /// The null capability, which is all zeros in memory.
    pub const NULL: Self = Self::from_int(0);
    /// The [`root`](Self::root) of ISAv9.
    pub const ROOT: Self = Self::root(Target::IsaV9);
    /// The size and alignment of a capability in memory.
    pub const BYTES: u64 = 16;

    /// Every permission over the whole address space.
    #[inline]
    pub const fn root(target: Target) -> Self {
        Self::from_parts(true, by_target!(target, ROOT), 0).in_target(target)
    }

    /// From a tag and the two words as they lie in memory. It is ISAv9's, unless [`in_target`](Self::in_target) follows.
    #[inline]
    pub const fn from_parts(tag: bool, metadata: u64, address: u64) -> Self {
        Self { address, metadata, state: tag as u64 }
    }

    /// The same bits, read as a capability of `target`.
    #[inline(always)]
    #[must_use]
    pub const fn in_target(self, target: Target) -> Self {
        Self { state: self.state & TAG | (target as u64) << TARGET_SHIFT, ..self }
    }

    /// The target whose layout it has.
    #[inline(always)]
    pub const fn target(self) -> Target {
        match self.state >> TARGET_SHIFT {
            number if number == Target::IsaV9 as u64 => Target::IsaV9,
            number if number == Target::Zcheri093 as u64 => Target::Zcheri093,
            _ => Target::Rvy,
        }
    }

    /// A plain integer: null with this address.
    #[inline]
    pub const fn from_int(value: u64) -> Self {
        Self::from_parts(false, 0, value)
    }

    /// Whether it is valid.
    #[inline]
    pub const fn is_tagged(self) -> bool {
        self.state & TAG != 0
    }

    /// The upper word, as it lies in memory.
    #[inline]
    pub const fn metadata(self) -> u64 {
        self.metadata
    }

    /// The address, which is also its value as an integer.
    #[inline]
    pub const fn address(self) -> u64 {
        self.address
    }

    /// The base and the top together.
    #[inline(always)]
    pub const fn bounds(self) -> Bounds {
        by_target!(self.target(), bounds(self.metadata, self.address))
    }

    /// The base and the top of a tagged capability, with the top cut to 64 bits by saturation.
    #[inline(always)]
    pub const fn saturated_bounds(self) -> (u64, u64) {
        by_target!(self.target(), saturated_bounds(self.metadata, self.address))
    }

    /// The base and the length, if it is unsealed, has no label, and is under 4 KiB long. Most capabilities are, and
    /// for them this takes a third of the work of [`bounds`](Self::bounds) and [`is_sealed`](Self::is_sealed).
    #[inline(always)]
    pub const fn plain_small_bounds(self) -> Option<(u64, u64)> {
        by_target!(self.target(), plain_small_bounds(self.metadata, self.address))
    }

    /// The lowest address within bounds.
    #[inline]
    pub const fn base(self) -> u64 {
        by_target!(self.target(), base(self.metadata, self.address))
    }

    /// One past the highest address within bounds.
    #[inline]
    pub const fn top(self) -> u128 {
        self.bounds().top
    }

    /// `top - base`, modulo 2^65 for the untagged patterns whose top is below their base.
    #[inline]
    pub const fn length(self) -> u128 {
        let bounds = self.bounds();
        bounds.top.wrapping_sub(bounds.base as u128) & Bounds::TOP_MASK
    }

    /// `address - base`, wrapping.
    #[inline]
    pub const fn offset(self) -> u64 {
        self.address.wrapping_sub(self.base())
    }

    /// Whether the `length` bytes at `address` are within bounds.
    #[inline]
    pub const fn covers(self, address: u64, length: u64) -> bool {
        self.bounds().covers(address, length)
    }

    /// The permissions.
    #[inline(always)]
    pub const fn perms(self) -> Perms {
        by_target!(self.target(), perms(self.metadata))
    }

    /// The permissions, less those of the hardware if no instruction could have produced their combination.
    #[inline]
    pub const fn legal_perms(self) -> Perms {
        by_target!(self.target(), legal_perms(self.metadata))
    }

    /// Whether it has every one of `perms`.
    #[inline(always)]
    pub const fn permits(self, perms: Perms) -> bool {
        self.perms().contains(perms)
    }

    /// Whether it has at least one of `perms`.
    #[inline(always)]
    pub const fn permits_any(self, perms: Perms) -> bool {
        self.perms().intersects(perms)
    }

    /// Whether code that runs under it uses the capability encoding mode.
    #[inline]
    pub const fn is_capability_mode(self) -> bool {
        by_target!(self.target(), is_capability_mode(self.metadata))
    }

    /// The encoding mode of code that runs under it.
    #[inline]
    pub const fn mode(self) -> Mode {
        if self.is_capability_mode() { Mode::Capability } else { Mode::Integer }
    }

    /// Whether it carries a colour or a version. See [`Format`].
    #[inline]
    pub const fn is_labelled(self) -> bool {
        self.metadata & by_target!(self.target(), LABEL_MARKS) != 0
    }

    /// `CClearTag`.
    #[inline]
    #[must_use]
    pub const fn without_tag(self) -> Self {
        self.tagged_if(false)
    }

    /// Keeps the tag only if `condition` holds.
    #[inline]
    #[must_use]
    pub const fn tagged_if(self, condition: bool) -> Self {
        Self { state: self.state & (!TAG | condition as u64), ..self }
    }

    /// `CSetAddr`, with the precise representability check.
    #[inline]
    #[must_use]
    pub const fn with_address(self, address: u64) -> Self {
        let representable = by_target!(self.target(), may_move_to(self.metadata, self.address, address));
        Self { address, ..self }.tagged_if(representable && !self.is_sealed())
    }

    /// `CIncOffset`, with the fast representability check.
    #[inline]
    #[must_use]
    pub const fn offset_by(self, increment: i64) -> Self {
        let representable = by_target!(self.target(), may_move_by(self.metadata, self.address, increment));
        Self { address: self.address.wrapping_add_signed(increment), ..self }
            .tagged_if(representable && !self.is_sealed())
    }

    /// `CSetOffset`, with the fast representability check.
    #[inline]
    #[must_use]
    pub const fn with_offset(self, offset: u64) -> Self {
        self.offset_by(offset.wrapping_sub(self.offset()).cast_signed())
    }

    /// `CSetBounds`: `length` bytes from the address, rounded outwards to what can be represented.
    #[inline]
    #[must_use]
    pub const fn with_bounds(self, length: u64) -> Self {
        self.narrowed(length).0
    }

    /// `CSetBoundsExact`: as [`with_bounds`](Self::with_bounds), but untagged if rounding is needed.
    #[inline]
    #[must_use]
    pub const fn with_exact_bounds(self, length: u64) -> Self {
        let (narrowed, exact) = self.narrowed(length);
        narrowed.tagged_if(exact)
    }

    #[inline(always)]
    const fn narrowed(self, length: u64) -> (Self, bool) {
        let (metadata, exact) = by_target!(self.target(), with_bounds(self.metadata, self.address, length as u128));
        (self.changed_to(metadata).tagged_if(self.covers(self.address, length)), exact)
    }

    /// The metadata that [`with_bounds`](Self::with_bounds) gives, for callers that hold the bounds decoded and have
    /// made its checks already. `None` if the length is too large to be exact at every address.
    #[inline(always)]
    pub const fn metadata_with_small_bounds(self, length: u64) -> Option<u64> {
        if length >= SMALL_LENGTH {
            return None;
        }
        Some(by_target!(self.target(), with_bounds(self.metadata, self.address, length as u128)).0)
    }

    /// `CAndPerm`: keeps only these permissions, and of those only the ones that make sense together on its target.
    #[inline]
    #[must_use]
    pub const fn and_perms(self, perms: Perms) -> Self {
        let metadata = by_target!(self.target(), and_perms(self.metadata, perms));
        let breaks_seal = self.is_sealed() && !by_target!(self.target(), seal_allows(self.metadata, metadata));
        self.with_metadata(metadata).tagged_if(!breaks_seal)
    }

    /// `CSetFlags`: chooses the encoding mode of code that runs under it.
    #[inline]
    #[must_use]
    pub const fn with_capability_mode(self, enabled: bool) -> Self {
        self.changed_to(by_target!(self.target(), with_capability_mode(self.metadata, enabled)))
    }

    /// `CTestSubset`: whether the tags are equal and `other` has no bounds or permissions beyond these.
    pub const fn is_superset_of(self, other: Self) -> bool {
        self.is_tagged() == other.is_tagged() && self.spans(other)
    }

    /// Whether `other` has no bounds or permissions beyond these, whatever the tags.
    pub(crate) const fn spans(self, other: Self) -> bool {
        self.has_integrity()
            && other.has_integrity()
            && self.bounds().contains(other.bounds())
            && self.perms().contains(other.perms())
    }

    /// Whether it passes the standard extension's checks of its bounds, permissions and reserved bits, as every tagged
    /// capability does. ISAv9 has no such checks.
    #[inline]
    pub const fn has_integrity(self) -> bool {
        by_target!(self.target(), has_integrity(self.metadata))
    }

    /// What arrives in a register when it is loaded through `authority`.
    #[inline]
    #[must_use]
    pub const fn loaded_through(self, authority: Self) -> Self {
        if !self.is_tagged() || !authority.permits(Perms::LOAD_CAP) {
            return self.without_tag();
        }
        self.with_metadata(by_target!(authority.target(), as_loaded(self.metadata, authority.metadata)))
    }

    /// Takes the bits that mark a label from `other`, and loses the tag if that changes them.
    ///
    /// A target gives those bits no meaning but carries them through operations on untagged patterns. A hart without
    /// labels does the same by clearing them before an operation and restoring them after it.
    #[inline]
    #[must_use]
    pub const fn with_reserved_bits_of(self, other: Self) -> Self {
        let difference = (self.metadata ^ other.metadata) & by_target!(self.target(), LABEL_MARKS);
        Self { metadata: self.metadata ^ difference, ..self }.tagged_if(difference == 0)
    }

    /// With changed fields, which a sealed capability does not allow.
    #[inline(always)]
    const fn changed_to(self, metadata: u64) -> Self {
        self.with_metadata(metadata).tagged_if(!self.is_sealed())
    }

    #[inline(always)]
    pub(crate) const fn with_metadata(self, metadata: u64) -> Self {
        Self { metadata, ..self }
    }

    #[inline(always)]
    const fn bits(self) -> (u64, u64, u64) {
        (self.address, self.metadata, self.state & TAG)
    }
}

impl PartialEq for Capability {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Hash for Capability {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}

/// As CheriBSD's `%#p` prints it: `0x1010 [rwRW,0x1000-0x1040] (sealed)`, and the label if there is one.
impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.address)?;
        if !self.is_tagged() && self.metadata == 0 {
            return Ok(());
        }
        write!(f, " [{},{:#x}-{:#x}]", self.perms(), self.base(), self.top())?;
        let attributes = [
            (!self.is_tagged(), "invalid"),
            (self.is_sentry(), "sentry"),
            (self.is_sealed() && !self.is_sentry(), "sealed"),
            (self.is_capability_mode() && self.permits(Perms::EXECUTE), "capmode"),
        ];
        let mut separator = " (";
        for (_, name) in attributes.into_iter().filter(|&(present, _)| present) {
            write!(f, "{separator}{name}")?;
            separator = ",";
        }
        for (format, name) in [(Format::Coloured, "colour"), (Format::Versioned, "version")] {
            if let label @ 1.. = format.label(*self) {
                write!(f, "{separator}{name} {label}")?;
                separator = ",";
            }
        }
        if separator == "," { f.write_str(")") } else { Ok(()) }
    }
}

impl fmt::Debug for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:016x}:{self}", self.state & TAG, self.metadata)?;
        match self.object_type() {
            ObjectType::UNSEALED | ObjectType::SENTRY => Ok(()),
            other => write!(f, " type {}", other.as_register(self.target()).cast_signed()),
        }
    }
}
