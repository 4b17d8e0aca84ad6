//! Sv39 page-table entries, with a target's capability bits.

use capsweep_isa::{Target, by_target};

use crate::{Access, Frame, Mapping, Protection, Sharing};

const VALID: u64 = 1;
const READ: u64 = 1 << 1;
const WRITE: u64 = 1 << 2;
const EXECUTE: u64 = 1 << 3;
const USER_ACCESSED_DIRTY: u64 = 1 << 4 | 1 << 6 | 1 << 7;
const FRAME_SHIFT: u32 = 10;
const FRAME: u64 = ((1 << 44) - 1) << FRAME_SHIFT;

// The rest belong to software.
/// Set when the page becomes capability-dirty, and cleared only once the page is known to be tag-free.
const MAY_HOLD_TAGS: u64 = 1 << 8;
const COPY_ON_WRITE: u64 = 1 << 9;
/// The entry has a frame, even if it is not valid for any access.
const PRESENT: u64 = 1 << 54;

/// One of the two load generations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Generation(bool);

impl Generation {
    /// The other one.
    #[must_use]
    pub fn flipped(self) -> Self {
        Self(!self.0)
    }

    pub(crate) fn from_bit(bit: bool) -> Self {
        Self(bit)
    }
}

/// What happens when a tagged capability is loaded from a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadGate {
    /// The load gives no tag: the page cannot hold capabilities, or under Zcheripte holds none yet.
    Stripped,
    /// The load always faults. Only ISAv9 has such pages.
    AlwaysTrap,
    /// The load faults unless the hart is in this generation.
    Generation(Generation),
}

/// A leaf page-table entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pte {
    pub(crate) bits: u64,
    target: Target,
}

/// Whether `target` has a capability-dirty bit that can be cleared while the page holds capabilities.
#[inline]
pub const fn has_dirty_bit(target: Target) -> bool {
    by_target!(target, HAS_DIRTY_BIT)
}

/// Whether `target` has [`LoadGate::AlwaysTrap`].
#[inline]
pub const fn has_trapping_pages(target: Target) -> bool {
    by_target!(target, HAS_TRAPPING_PAGES)
}

/// Sets or clears `field`.
#[inline]
pub(crate) fn with(bits: u64, field: u64, on: bool) -> u64 {
    if on { bits | field } else { bits & !field }
}

impl Pte {
    #[inline(always)]
    pub(crate) const fn new(bits: u64, target: Target) -> Self {
        Self { bits, target }
    }

    pub(crate) fn leaf(frame: Frame, mapping: Mapping, generation: Generation, target: Target) -> Self {
        let pte =
            Self::new(PRESENT | USER_ACCESSED_DIRTY, target).with_frame(frame).with_protection(mapping.protection);
        match mapping.sharing {
            Sharing::Private | Sharing::NotYetShared => {
                Self::new(by_target!(target, permitting_tags(pte.bits)), target)
                    .with_load_gate(LoadGate::Generation(generation))
            }
            Sharing::Shared => pte.with(pte.shared_bit(), true),
            Sharing::Metadata => pte.with(pte.metadata_bit(), true),
        }
    }

    pub(crate) fn table(frame: Frame, target: Target) -> Self {
        Self::new(VALID, target).with_frame(frame)
    }

    #[inline]
    fn has(self, field: u64) -> bool {
        self.bits & field == field
    }

    fn with(self, field: u64, on: bool) -> Self {
        Self { bits: with(self.bits, field, on), ..self }
    }

    #[inline]
    fn metadata_bit(self) -> u64 {
        by_target!(self.target, SPARE[0])
    }

    fn shared_bit(self) -> u64 {
        by_target!(self.target, SPARE[1])
    }

    /// The frame behind the page.
    #[inline]
    pub fn frame(self) -> Frame {
        Frame((self.bits & FRAME) >> FRAME_SHIFT)
    }

    pub(crate) fn with_frame(self, frame: Frame) -> Self {
        Self { bits: self.bits & !FRAME | frame.0 << FRAME_SHIFT, ..self }
    }

    /// Whether the page has a frame.
    #[inline]
    pub fn is_present(self) -> bool {
        self.has(PRESENT)
    }

    /// Whether a hart may make this access without a page fault.
    #[inline]
    pub fn allows(self, access: Access) -> bool {
        match access {
            Access::Read => self.has(VALID | READ),
            Access::Write => self.has(VALID | WRITE),
            Access::Execute => self.has(VALID | EXECUTE),
        }
    }

    pub(crate) fn with_protection(self, protection: Protection) -> Self {
        let writable = protection.contains(Protection::WRITE);
        self.with(VALID, !protection.is_empty())
            .with(READ, writable || protection.contains(Protection::READ))
            .with(WRITE, writable && !self.is_copy_on_write())
            .with(EXECUTE, protection.contains(Protection::EXECUTE))
    }

    /// Whether tagged capabilities may be stored, once the page is writable.
    #[inline]
    pub fn permits_tags(self) -> bool {
        by_target!(self.target, permits_tags(self.bits))
    }

    /// Whether a tagged capability has been stored since this was last cleared.
    #[inline]
    pub fn is_capability_dirty(self) -> bool {
        by_target!(self.target, is_capability_dirty(self.bits))
    }

    /// Makes the page not capability-dirty. Harts notice after a shootdown.
    ///
    /// Under Zcheripte that would cost the page its tags, so there it stays dirty.
    #[must_use]
    pub fn without_capability_dirty(self) -> Self {
        if has_dirty_bit(self.target) { self.with_capability_dirty(false) } else { self }
    }

    /// Whether the OS has to step in before a tagged capability can be stored.
    #[inline]
    pub(crate) fn awaits_first_tag(self) -> bool {
        !has_dirty_bit(self.target) && self.permits_tags() && !self.is_capability_dirty()
    }

    pub(crate) fn with_stores_allowed(self, allowed: bool) -> Self {
        self.with(WRITE, allowed)
    }

    pub(crate) fn with_capability_dirty(self, dirty: bool) -> Self {
        Self { bits: by_target!(self.target, with_capability_dirty(self.bits, dirty)), ..self }
    }

    pub(crate) fn dirtied(self) -> Self {
        self.with_capability_dirty(true).with(MAY_HOLD_TAGS, true)
    }

    /// False for a capability-clean page, whose contents a sweep may skip.
    #[inline]
    pub fn may_hold_tags(self) -> bool {
        self.has(MAY_HOLD_TAGS)
    }

    pub(crate) fn cleaned(self) -> Self {
        self.with(MAY_HOLD_TAGS, false)
    }

    /// What happens when a tagged capability is loaded from the page.
    #[inline]
    pub fn load_gate(self) -> LoadGate {
        by_target!(self.target, load_gate(self.bits))
    }

    /// Changes that. Harts notice after a shootdown.
    ///
    /// # Panics
    /// If `gate` always traps and the target has no such pages. A strategy that says it needs them is never run there.
    #[must_use]
    pub fn with_load_gate(self, gate: LoadGate) -> Self {
        let exists = gate != LoadGate::AlwaysTrap || has_trapping_pages(self.target);
        assert!(exists, "this target has no pages that always trap; the strategy must need `Assist::TrappingPages`");
        Self { bits: by_target!(self.target, with_load_gate(self.bits, gate)), ..self }
    }

    /// Takes from `other` the parts that are a revoker's to decide. A page that permits no tags has none.
    #[inline]
    pub(crate) fn with_revocation_state_of(self, other: Self) -> Self {
        let gated = if self.permits_tags() { self.with_load_gate(other.load_gate()) } else { self };
        if other.is_capability_dirty() { gated } else { gated.without_capability_dirty() }
    }

    /// Whether another process may have the same frame, so that it must be copied before it changes.
    #[inline]
    pub fn is_copy_on_write(self) -> bool {
        self.has(COPY_ON_WRITE)
    }

    pub(crate) fn with_copy_on_write(self, on: bool) -> Self {
        self.with(COPY_ON_WRITE, on).with(WRITE, false)
    }

    #[inline]
    pub(crate) fn is_metadata(self) -> bool {
        self.has(self.metadata_bit())
    }

    pub(crate) fn is_shared(self) -> bool {
        self.has(self.shared_bit())
    }
}
