//! Sv39 page-table entries, with the capability bits of CHERI ISAv9.

use crate::{Access, Frame, Protection, Sharing};

const VALID: u64 = 1;
const READ: u64 = 1 << 1;
const WRITE: u64 = 1 << 2;
const EXECUTE: u64 = 1 << 3;
const USER_ACCESSED_DIRTY: u64 = 1 << 4 | 1 << 6 | 1 << 7;
const FRAME_SHIFT: u32 = 10;
const FRAME: u64 = ((1 << 44) - 1) << FRAME_SHIFT;
const CRG: u64 = 1 << 59;
const CRM: u64 = 1 << 60;
const CD: u64 = 1 << 61;
const CR: u64 = 1 << 62;
const CW: u64 = 1 << 63;

// The rest belong to software.
/// Set along with CD, and cleared only once the page is known to be tag-free.
const MAY_HOLD_TAGS: u64 = 1 << 8;
const COPY_ON_WRITE: u64 = 1 << 9;
/// The entry has a frame, even if it is not valid for any access.
const PRESENT: u64 = 1 << 54;
const METADATA: u64 = 1 << 55;
const SHARED: u64 = 1 << 56;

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
    /// The page cannot hold capabilities.
    Stripped,
    /// The load always faults.
    AlwaysTrap,
    /// The load faults unless the hart is in this generation.
    Generation(Generation),
}

/// A leaf page-table entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pte(pub(crate) u64);

impl Pte {
    pub(crate) fn leaf(frame: Frame, protection: Protection, sharing: Sharing, generation: Generation) -> Self {
        let pte = Self(PRESENT | USER_ACCESSED_DIRTY).with_frame(frame).with_protection(protection);
        match sharing {
            Sharing::Private => pte.with(CW, true).with_load_gate(LoadGate::Generation(generation)),
            Sharing::Shared => pte.with(SHARED, true),
            Sharing::Metadata => pte.with(METADATA, true),
        }
    }

    pub(crate) fn table(frame: Frame) -> Self {
        Self(VALID).with_frame(frame)
    }

    #[inline]
    fn has(self, bits: u64) -> bool {
        self.0 & bits == bits
    }

    fn with(self, bits: u64, on: bool) -> Self {
        Self(if on { self.0 | bits } else { self.0 & !bits })
    }

    /// The frame behind the page.
    #[inline]
    pub fn frame(self) -> Frame {
        Frame((self.0 & FRAME) >> FRAME_SHIFT)
    }

    pub(crate) fn with_frame(self, frame: Frame) -> Self {
        Self(self.0 & !FRAME | frame.0 << FRAME_SHIFT)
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

    /// Whether tagged capabilities may be stored (CW), once the page is writable.
    #[inline]
    pub fn permits_tags(self) -> bool {
        self.has(CW)
    }

    /// Whether a tagged capability has been stored since the bit was last cleared (CD).
    #[inline]
    pub fn is_capability_dirty(self) -> bool {
        self.has(CD)
    }

    /// Clears CD. Harts notice after a shootdown.
    #[must_use]
    pub fn without_capability_dirty(self) -> Self {
        self.with(CD, false)
    }

    pub(crate) fn dirtied(self) -> Self {
        self.with(CD | MAY_HOLD_TAGS, true)
    }

    /// False for a capability-clean page, whose contents a sweep may skip.
    #[inline]
    pub fn may_hold_tags(self) -> bool {
        self.has(MAY_HOLD_TAGS)
    }

    pub(crate) fn cleaned(self) -> Self {
        self.with(MAY_HOLD_TAGS, false)
    }

    /// What CR, CRM and CRG say.
    #[inline]
    pub fn load_gate(self) -> LoadGate {
        match (self.has(CR), self.has(CRM)) {
            (true, _) => LoadGate::Generation(Generation(self.has(CRG))),
            (false, true) => LoadGate::AlwaysTrap,
            (false, false) => LoadGate::Stripped,
        }
    }

    /// Sets CR, CRM and CRG.
    #[must_use]
    pub fn with_load_gate(self, gate: LoadGate) -> Self {
        let bits = match gate {
            LoadGate::Stripped => 0,
            LoadGate::AlwaysTrap => CRM,
            LoadGate::Generation(Generation(false)) => CR | CRM,
            LoadGate::Generation(Generation(true)) => CR | CRM | CRG,
        };
        Self(self.0 & !(CR | CRM | CRG) | bits)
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
        self.has(METADATA)
    }

    pub(crate) fn is_shared(self) -> bool {
        self.has(SHARED)
    }
}
