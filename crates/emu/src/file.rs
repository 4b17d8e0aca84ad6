//! The general registers, with their bounds and rights kept decoded.

use std::ops::Range;

use capsweep_cap::{Capability, Perms, REPRESENTABLE_MARGIN};

use crate::isa::{Reg, Target};

/// A place in the register file: a general register, DDC, or one of two that are no registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub(crate) u8);

impl Slot {
    pub(crate) const DDC: Self = Self(32);
    /// Where writes to `x0` go, so that no write needs a test.
    pub(crate) const SINK: Self = Self(33);
    /// The last result of `auipcc` that was decoded, whose bounds the next one probably shares.
    pub(crate) const FROM_PCC: Self = Self(34);

    #[inline(always)]
    pub(crate) const fn destination(register: Reg) -> Self {
        if register.index() == 0 { Self::SINK } else { Self::source(register) }
    }

    #[inline(always)]
    pub(crate) const fn source(register: Reg) -> Self {
        Self(register.index() as u8)
    }

    #[inline(always)]
    const fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a register may be used for, in one word. Zero is a plain integer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rights(u32);

impl Rights {
    const TAGGED: u32 = 1;
    /// Tagged, unsealed and decoded. Only then are the permission bits set, and the bounds meaningful.
    const USABLE: u32 = 2;
    /// Untagged, with a note where its base would be. So a move carries the note along, and any other write drops it.
    const NOTED: u32 = 4;
    const PERMS_SHIFT: u32 = 8;
    /// The permissions that handlers test.
    const KEPT_PERMS: Perms = Perms::MEMORY.difference(Perms::INVOKE).union(Perms::TRANSITIVE);
    /// The metadata has been written. Otherwise it is null's.
    const METADATA: u32 = 1 << 31;

    /// What it takes to store a capability without a look at it.
    pub(crate) const STORE_ANY_CAPABILITY: Self =
        Self((Perms::STORE.bits() | Perms::STORE_CAP.bits() | Perms::STORE_LOCAL.bits()) << Self::PERMS_SHIFT);
    /// More than any register has.
    pub(crate) const UNOBTAINABLE: Self = Self(u32::MAX);

    #[inline(always)]
    fn undecoded(cap: Capability) -> Self {
        Self(Self::METADATA | u32::from(cap.is_tagged()))
    }

    #[inline(always)]
    fn usable(cap: Capability) -> Self {
        Self(
            Self::METADATA | Self::TAGGED | Self::USABLE | (cap.perms() & Self::KEPT_PERMS).bits() << Self::PERMS_SHIFT,
        )
    }

    #[inline(always)]
    pub(crate) fn is_tagged(self) -> bool {
        self.0 & Self::TAGGED != 0
    }

    #[inline(always)]
    pub(crate) fn is_usable(self) -> bool {
        self.0 & Self::USABLE != 0
    }

    /// Whether it is usable and has all of `perms`, which are permissions on memory.
    #[inline(always)]
    pub(crate) fn allows(self, perms: Perms) -> bool {
        self.includes(Self(perms.bits() << Self::PERMS_SHIFT))
    }

    #[inline(always)]
    pub(crate) fn includes(self, wanted: Self) -> bool {
        self.0 & wanted.0 == wanted.0
    }
}

/// More than any `u8` can index, so that no access needs a check. The excess keeps the arrays from lying a multiple of
/// 4 KiB apart, where the host would confuse loads from one with stores to another.
const SLOTS: usize = 256 + 40;

/// An array for each field, so that an integer instruction touches only addresses and rights.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct File {
    address: [u64; SLOTS],
    metadata: [u64; SLOTS],
    base: [u64; SLOTS],
    /// Too low for bounds that reach the end of the address space, which only makes the fast checks decline.
    top: [u64; SLOTS],
    rights: [Rights; SLOTS],
    /// The methods that handlers call take the target as an argument instead, because handlers know it as a constant.
    pub(crate) target: Target,
    /// Whether a general register must stay undecoded until guards have vouched for it.
    pub(crate) awaits_vouching: bool,
}

impl File {
    pub(crate) fn null(target: Target, awaits_vouching: bool) -> Self {
        Self {
            address: [0; _],
            metadata: [0; _],
            base: [0; _],
            top: [0; _],
            rights: [Rights(0); _],
            target,
            awaits_vouching,
        }
    }

    #[inline(always)]
    pub(crate) fn int(&self, slot: Slot) -> u64 {
        self.address[slot.index()]
    }

    #[inline(always)]
    pub(crate) fn set_int(&mut self, slot: Slot, value: u64) {
        self.address[slot.index()] = value;
        self.rights[slot.index()] = Rights(0);
    }

    #[inline(always)]
    pub(crate) fn rights(&self, slot: Slot) -> Rights {
        self.rights[slot.index()]
    }

    #[inline(always)]
    pub(crate) fn get(&self, slot: Slot) -> Capability {
        let rights = self.rights(slot);
        let metadata = std::hint::select_unpredictable(rights.0 & Rights::METADATA != 0, self.metadata(slot), 0);
        Capability::from_parts(rights.is_tagged(), metadata, self.int(slot)).in_target(self.target)
    }

    /// Whether an integer instruction wrote it.
    #[inline(always)]
    pub(crate) fn is_integer(&self, slot: Slot) -> bool {
        self.rights(slot).0 & Rights::METADATA == 0
    }

    /// Its packed note, or 0.
    #[inline(always)]
    pub(crate) fn note(&self, slot: Slot) -> u64 {
        if self.rights(slot).0 & Rights::NOTED == 0 { 0 } else { self.base[slot.index()] }
    }

    /// Gives a register a packed note, unless it has a tag.
    pub(crate) fn set_note(&mut self, slot: Slot, note: u64) {
        if !self.rights(slot).is_tagged() {
            self.rights[slot.index()].0 |= Rights::NOTED;
            self.base[slot.index()] = note;
        }
    }

    /// The metadata of a register that is known to be tagged.
    #[inline(always)]
    pub(crate) fn metadata(&self, slot: Slot) -> u64 {
        self.metadata[slot.index()]
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, slot: Slot, cap: Capability) {
        if self.awaits_vouching && slot != Slot::DDC {
            self.set_undecoded(slot, cap);
        } else if !self.set_if_cheap(slot, cap.in_target(self.target)) {
            self.decode(slot, self.target);
        }
    }

    /// Writes a capability, and decodes it if that is cheap. False if it is left to [`decode`](Self::decode).
    #[inline(always)]
    pub(crate) fn set_if_cheap(&mut self, slot: Slot, cap: Capability) -> bool {
        self.set_undecoded(slot, cap);
        match cap.plain_small_bounds() {
            _ if !cap.is_tagged() => {}
            Some((base, length)) => self.set_bounds(slot, cap, base, base.wrapping_add(length)),
            None => return false,
        }
        true
    }

    /// Writes a tagged capability whose bounds are known.
    #[inline(always)]
    pub(crate) fn set_decoded(&mut self, slot: Slot, cap: Capability, (base, top): (u64, u64)) {
        self.set_undecoded(slot, cap);
        if !cap.is_sealed() {
            self.set_bounds(slot, cap, base, top);
        }
    }

    /// Makes the usable registers that are based in `bases` undecoded, but for DDC.
    #[inline]
    pub(crate) fn undecode_within(&mut self, bases: Range<u64>) {
        let length = bases.end - bases.start;
        for slot in Reg::all().map(Slot::source).chain([Slot::FROM_PCC]) {
            if self.base[slot.index()].wrapping_sub(bases.start) <= length && self.rights(slot).is_usable() {
                self.rights[slot.index()] = Rights(Rights::METADATA | Rights::TAGGED);
            }
        }
    }

    /// Whether the register holds a tagged capability whose base is in `bases`.
    #[inline(always)]
    pub(crate) fn is_based_in(&self, slot: Slot, bases: &Range<u64>) -> bool {
        let rights = self.rights(slot);
        let base = || if rights.is_usable() { self.base[slot.index()] } else { self.get(slot).base() };
        rights.is_tagged() && bases.contains(&base())
    }

    /// Writes a capability whose bounds may never be wanted. It is not usable until it is decoded.
    #[inline(always)]
    pub(crate) fn set_undecoded(&mut self, slot: Slot, cap: Capability) {
        self.address[slot.index()] = cap.address();
        self.metadata[slot.index()] = cap.metadata();
        self.rights[slot.index()] = Rights::undecoded(cap);
    }

    /// Whether decoding might make the register usable.
    #[inline(always)]
    pub(crate) fn is_undecoded(&self, slot: Slot) -> bool {
        self.rights(slot).0 & (Rights::TAGGED | Rights::USABLE) == Rights::TAGGED
    }

    /// Decodes a tagged register, and says whether it is usable.
    #[inline(always)]
    pub(crate) fn decode(&mut self, slot: Slot, target: Target) -> bool {
        let cap = Capability::from_parts(true, self.metadata(slot), self.int(slot)).in_target(target);
        let (base, top) = match cap.plain_small_bounds() {
            Some((base, length)) => (base, base.wrapping_add(length)),
            None if cap.is_sealed() => return false,
            None => cap.saturated_bounds(),
        };
        self.set_bounds(slot, cap, base, top);
        true
    }

    #[inline(always)]
    fn set_bounds(&mut self, slot: Slot, cap: Capability, base: u64, top: u64) {
        self.base[slot.index()] = base;
        self.top[slot.index()] = top;
        self.rights[slot.index()] = Rights::usable(cap);
    }

    /// Whether the bounds of a usable register hold `size` bytes at `address`, provided that these do not wrap.
    #[inline(always)]
    pub(crate) fn covers(&self, slot: Slot, address: u64, size: u64) -> bool {
        address >= self.base[slot.index()] && address.wrapping_add(size) <= self.top[slot.index()]
    }

    /// Whether a register surely keeps its tag, or lack of one, and its bounds if its address becomes `address`.
    #[inline(always)]
    pub(crate) fn may_move(&self, slot: Slot, address: u64) -> bool {
        let rights = self.rights(slot);
        let base = self.base[slot.index()];
        let top = self.top[slot.index()];
        if rights.is_usable() && address >= base && address <= top {
            return true;
        }
        std::hint::cold_path();
        let distance = if address < base { base - address } else { address.wrapping_sub(top) };
        !rights.is_tagged() || rights.is_usable() && distance <= REPRESENTABLE_MARGIN
    }

    /// Copies a register with another address, which [`may_move`](Self::may_move) allows.
    #[inline(always)]
    pub(crate) fn set_moved(&mut self, to: Slot, from: Slot, address: u64) {
        let to = to.index();
        let from = from.index();
        self.metadata[to] = self.metadata[from];
        self.base[to] = self.base[from];
        self.top[to] = self.top[from];
        self.rights[to] = self.rights[from];
        self.address[to] = address;
    }

    /// `CSetBounds` of a register at `address`, if the result is small and tagged. Otherwise it changes nothing.
    #[inline(always)]
    pub(crate) fn try_narrow(&mut self, to: Slot, from: Slot, address: u64, length: u64, target: Target) -> bool {
        let rights = self.rights(from);
        let parent = Capability::from_parts(true, self.metadata(from), address).in_target(target);
        let Some(metadata) = parent.metadata_with_small_bounds(length) else { return false };
        let Some(top) = address.checked_add(length) else { return false };
        if !rights.is_usable() || !self.covers(from, address, length) {
            return false;
        }
        let to = to.index();
        self.address[to] = address;
        self.metadata[to] = metadata;
        self.rights[to] = rights;
        self.base[to] = address;
        self.top[to] = top;
        true
    }
}
