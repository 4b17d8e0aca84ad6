//! Loads and stores.

use std::marker::PhantomData;

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{Addr, MemoryFault, Word};

use super::dispatch::{Ip, Kind, Step, decode_result, second_try};
use super::followed::Followable;
use super::integer::{Code, Forward, NEITHER, action, first, produce};
use crate::cpu::Cpu;
use crate::file::Slot;
use crate::float::NAN_BOX;
use crate::isa::action::{Access, Action, Width};
use crate::reference::{perms_to_store, with_word};
use crate::targets::KnownTarget;
use crate::{Exit, Trap};

/// What stands between an access and memory, beyond the TLB: a set of the following.
pub(super) type Checks = u8;
/// Nothing, because translation has proved that the authority allows it.
pub(super) const OPEN: Checks = 0;
/// The authority.
pub(super) const BOUNDED: Checks = 1;
/// The locks of a page that other harts use too.
pub(super) const SHARED: Checks = 2;
pub(super) const BOUNDED_SHARED: Checks = BOUNDED | SHARED;
/// Another hart's `free`, which can withdraw what guards have vouched for in the middle of a chain.
const WITHDRAWALS: Checks = 8;
pub(super) const VOUCHED: Checks = BOUNDED | WITHDRAWALS;
pub(super) const VOUCHED_SHARED: Checks = VOUCHED | SHARED;
/// The authority, and all that the MMU can do: locks, guards and the event log.
pub(super) const WATCHED: Checks = BOUNDED | 4;

/// An access that wraps round the address space may pass this, but no page is there.
#[inline(always)]
fn authorise<const C: Checks>(cpu: &Cpu, by: Slot, needed: Perms, addr: Addr, size: u64) -> Result<(), Step> {
    let allowed = C & BOUNDED == 0 || cpu.file.rights(by).allows(needed) && cpu.file.covers(by, addr.0, size);
    let mmu_would_trap =
        C == WATCHED && (addr.0.checked_add(size).is_none() || size > 8 && !addr.0.is_multiple_of(size));
    let is_in_doubt = C & WITHDRAWALS != 0 && cpu.mmu.has_withdrawals();
    if allowed && !mmu_would_trap && !is_in_doubt { Ok(()) } else { Err(Step::Decline) }
}

#[inline(always)]
fn address<const F: Forward>(cpu: &Cpu, op: Ip, forwarded: u64) -> Addr {
    Addr(first::<F>(cpu, op, forwarded).wrapping_add(op.immediate()))
}

/// A load or a store of data.
pub(super) struct Transfer<const OP: Code, const F: Forward, const C: Checks>;

impl<const OP: Code, const F: Forward, const C: Checks> Kind for Transfer<OP, F, C> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        let Action::Memory(access, _) = (const { action(OP) }) else { return Step::Decline };
        let addr = address::<F>(cpu, op, forwarded);
        let done = match access {
            Access::Load(width) => Self::load(cpu, op, addr, width).map(|raw| produce(cpu, op, width.sign_extend(raw))),
            Access::LoadUnsigned(width) => Self::load(cpu, op, addr, width).map(|raw| produce(cpu, op, raw)),
            Access::LoadFloat(width) => Self::load(cpu, op, addr, width).map(|raw| {
                cpu.floats[op.float_destination()] = raw | if width == Width::W { NAN_BOX } else { 0 };
                Step::Next(forwarded)
            }),
            Access::Store(width) => Self::store(cpu, op, addr, width, cpu.file.int(op.rs2)).map(Step::Next),
            Access::StoreFloat(width) => {
                let value = cpu.floats[op.second_float()];
                Self::store(cpu, op, addr, width, value).map(|_| Step::Next(forwarded))
            }
            _ => Err(Step::Decline),
        };
        done.unwrap_or_else(|step| step)
    }
}

impl<const OP: Code, const F: Forward, const C: Checks> Transfer<OP, F, C> {
    /// What follows when the access is authorised but does not hit in the TLB.
    const MISS: Step = Step::Try(second_try::<Misaligned<OP>>);

    #[inline(always)]
    fn load(cpu: &mut Cpu, op: Ip, addr: Addr, width: Width) -> Result<u64, Step> {
        authorise::<C>(cpu, op.load_authority(), Perms::LOAD, addr, width.bytes())?;
        with_word!(width, T => match C {
            WATCHED => cpu.load_watched::<T>(op.load_authority(), addr).ok_or(Step::Fault),
            _ => cpu.mmu.try_load(addr).map(T::zero_extend).ok_or(Self::MISS),
        })
    }

    #[inline(always)]
    fn store(cpu: &mut Cpu, op: Ip, addr: Addr, width: Width, value: u64) -> Result<u64, Step> {
        authorise::<C>(cpu, op.store_authority(), Perms::STORE, addr, width.bytes())?;
        with_word!(width, T => match C {
            _ if addr.0 == cpu.tohost => Err(Step::Decline),
            WATCHED => cpu.store_watched(op.store_authority(), addr, T::truncate(value)).ok_or(Step::Fault),
            OPEN | BOUNDED => cpu.mmu.try_store::<T, false>(addr, T::truncate(value)).ok_or(Self::MISS),
            _ => cpu.mmu.try_store::<T, true>(addr, T::truncate(value)).ok_or(Self::MISS),
        })?;
        Ok(value)
    }
}

impl<const OP: Code, const F: Forward, const C: Checks> Followable for Transfer<OP, F, C> {
    #[inline(always)]
    fn leaves_no_trace(cpu: &Cpu, op: Ip) -> bool {
        let Action::Memory(access, _) = (const { action(OP) }) else { return false };
        let addr = address::<NEITHER>(cpu, op, 0);
        match access {
            Access::Load(width) | Access::LoadUnsigned(width) | Access::LoadFloat(width) => {
                cpu.is_plain_load(addr, width.bytes())
            }
            Access::Store(width) => cpu.file.note(op.rs2) == 0 && cpu.is_plain_store(addr, width.bytes()),
            Access::StoreFloat(width) => cpu.is_plain_store(addr, width.bytes()),
            _ => false,
        }
    }
}

/// `clc`. `DECODE` says that the result will probably be used, and not just stored, jumped to or dropped. `VOUCH`
/// says that guards must have vouched for it.
pub(super) struct LoadCap<T, const F: Forward, const C: Checks, const DECODE: bool, const VOUCH: bool>(PhantomData<T>);

impl<T: KnownTarget, const F: Forward, const C: Checks, const DECODE: bool, const VOUCH: bool> Kind
    for LoadCap<T, F, C, DECODE, VOUCH>
{
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        let addr = address::<F>(cpu, op, forwarded);
        if let Err(step) = authorise::<C>(cpu, op.load_authority(), T::LOADS_INTACT, addr, Capability::BYTES) {
            return step;
        }
        let loaded = match C {
            WATCHED => {
                return match cpu.load_cap_watched(op.load_authority(), addr, op.destination()) {
                    None => Step::Fault,
                    Some(address) if DECODE && cpu.file.rights(op.destination()).is_tagged() => {
                        Step::Finish(decode_result::<T>, address)
                    }
                    Some(address) => Step::Next(address),
                };
            }
            OPEN | BOUNDED => cpu.mmu.try_load_cap::<false>(addr),
            _ => cpu.mmu.try_load_cap::<true>(addr),
        };
        let Some(loaded) = loaded else { return Step::Decline };
        if VOUCH && loaded.is_tagged() {
            let loaded = loaded.in_target(T::TARGET);
            let bounds @ (base, _) = loaded.saturated_bounds();
            if !cpu.mmu.is_vouched(base, loaded.metadata()) || C & SHARED != 0 && cpu.mmu.has_withdrawals() {
                return Step::Try(second_try::<LoadUnfamiliarCap<T>>);
            }
            if DECODE {
                cpu.file.set_decoded(op.destination(), loaded, bounds);
            } else {
                cpu.file.set_undecoded(op.destination(), loaded);
            }
        } else if VOUCH || !DECODE {
            cpu.file.set_undecoded(op.destination(), loaded);
        } else if !cpu.file.set_if_cheap(op.destination(), loaded.in_target(T::TARGET)) {
            return Step::Finish(decode_result::<T>, loaded.address());
        }
        Step::Next(loaded.address())
    }
}

impl<T: KnownTarget, const F: Forward, const C: Checks, const DECODE: bool, const VOUCH: bool> Followable
    for LoadCap<T, F, C, DECODE, VOUCH>
{
    #[inline(always)]
    fn leaves_no_trace(cpu: &Cpu, op: Ip) -> bool {
        cpu.is_unmarked(address::<NEITHER>(cpu, op, 0))
    }
}

/// The second try at an authorised `clc`, which asks the guards about what it loads.
struct LoadUnfamiliarCap<T>(PhantomData<T>);

impl<T: KnownTarget> Kind for LoadUnfamiliarCap<T> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        let addr = address::<NEITHER>(cpu, op, forwarded);
        let loaded = cpu.mmu.try_load_cap::<false>(addr).or_else(|| cpu.mmu.try_load_cap::<true>(addr));
        match loaded.map(|loaded| loaded.in_target(T::TARGET)) {
            Some(loaded) if loaded.is_tagged() && cpu.vouch(loaded.metadata(), loaded.address()) => {
                cpu.file.set_decoded(op.destination(), loaded, loaded.saturated_bounds());
                Step::Next(loaded.address())
            }
            _ => Step::Decline,
        }
    }
}

/// `csc`, through an authority that may store any capability, to a page that has held one.
pub(super) struct StoreCap<T, const C: Checks>(PhantomData<T>);

impl<T: KnownTarget, const C: Checks> Kind for StoreCap<T, C> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        let addr = address::<NEITHER>(cpu, op, forwarded);
        let general = Step::Try(second_try::<StoreAnyCap<T, C>>);
        if !cpu.file.rights(op.store_authority()).includes(cpu.stores_any_capability) {
            return general;
        }
        if let Err(step) = authorise::<C>(cpu, op.store_authority(), Perms::empty(), addr, Capability::BYTES) {
            return step;
        }
        let value = cpu.file.get(op.rs2);
        let stored = match C {
            WATCHED => cpu.store_cap_watched(op.store_authority(), addr, op.rs2).ok_or(Step::Fault),
            BOUNDED => cpu.mmu.try_store_cap_if_dirty::<false>(addr, value).ok_or(general),
            _ => cpu.mmu.try_store_cap_if_dirty::<true>(addr, value).ok_or(general),
        };
        stored.err().unwrap_or(Step::Next(value.address()))
    }
}

impl<T: KnownTarget, const C: Checks> Followable for StoreCap<T, C> {
    #[inline(always)]
    fn leaves_no_trace(cpu: &Cpu, op: Ip) -> bool {
        let brings_no_note = cpu.file.note(op.rs2) == 0 && !cpu.stores_integer(op.rs1, op.rs2);
        brings_no_note && cpu.is_unmarked(address::<NEITHER>(cpu, op, 0))
    }
}

/// The second try at a `csc`, which looks at what is stored.
struct StoreAnyCap<T, const C: Checks>(PhantomData<T>);

impl<T: KnownTarget, const C: Checks> Kind for StoreAnyCap<T, C> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        let addr = address::<NEITHER>(cpu, op, forwarded);
        let value = cpu.file.get(op.rs2).in_target(T::TARGET);
        let needed = perms_to_store(value);
        if needed.contains(Perms::STORE_LOCAL) && !cpu.may_store_local_at(addr.0) {
            return Step::Decline;
        }
        let stored =
            authorise::<C>(cpu, op.store_authority(), needed, addr, Capability::BYTES).and_then(|()| match C {
                WATCHED => cpu.store_cap_watched(op.store_authority(), addr, op.rs2).ok_or(Step::Fault),
                BOUNDED => cpu.mmu.try_store_cap::<false>(addr, value).ok_or(Step::Decline),
                _ => cpu.mmu.try_store_cap::<true>(addr, value).ok_or(Step::Decline),
            });
        stored.err().unwrap_or(Step::Next(value.address()))
    }
}

/// The second try at a load or a store of data, as part of two aligned words. `memcpy` and `memcmp` make many.
struct Misaligned<const OP: Code>;

impl<const OP: Code> Kind for Misaligned<OP> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        Self::attempt(cpu, op, address::<NEITHER>(cpu, op, forwarded)).unwrap_or(Step::Decline)
    }
}

impl<const OP: Code> Misaligned<OP> {
    #[inline(always)]
    fn attempt(cpu: &mut Cpu, op: Ip, addr: Addr) -> Option<Step> {
        let Action::Memory(access @ (Access::Load(width) | Access::LoadUnsigned(width) | Access::Store(width)), _) =
            (const { action(OP) })
        else {
            return None;
        };
        let low = addr.align_down(8);
        let high = Addr(addr.0.wrapping_add(width.bytes() - 1)).align_down(8);
        let words = u128::from(cpu.mmu.try_load::<u64>(low)?) | u128::from(cpu.mmu.try_load::<u64>(high)?) << 64;
        let shift = addr.0 % 8 * 8;
        let mask = u64::MAX >> (64 - 8 * width.bytes());
        if access != Access::Store(width) {
            let raw = (words >> shift) as u64 & mask;
            return Some(produce(cpu, op, if access == Access::Load(width) { width.sign_extend(raw) } else { raw }));
        }
        // Writing back the neighbouring bytes takes a page that no other hart writes, and must not fail half-way.
        if low.page() != high.page() {
            return None;
        }
        let value = cpu.file.int(op.rs2);
        let words = words & !(u128::from(mask) << shift) | u128::from(value & mask) << shift;
        cpu.mmu.try_store::<u64, false>(high, (words >> 64) as u64)?;
        cpu.mmu.try_store::<u64, false>(low, words as u64)?;
        Some(Step::Next(value))
    }
}

/// These are calls, so that what they keep on the stack does not cost the handlers their tail calls.
impl Cpu {
    #[inline(always)]
    fn unless_refused<T>(&mut self, result: Result<T, MemoryFault>) -> Option<T> {
        result.map_err(|fault| self.exit = Some(Exit::Trap(Trap::Memory(fault)))).ok()
    }

    #[inline(never)]
    fn load_watched<T: Word>(&mut self, by: Slot, addr: Addr) -> Option<u64> {
        let result = self.mmu.load::<T, true>(addr, || self.file.get(by));
        self.unless_refused(result).map(T::zero_extend)
    }

    #[inline(never)]
    fn store_watched<T: Word>(&mut self, by: Slot, addr: Addr, value: T) -> Option<()> {
        let result = self.mmu.store::<T, true>(addr, value, || self.file.get(by));
        self.unless_refused(result)
    }

    #[inline(never)]
    fn load_cap_watched(&mut self, by: Slot, addr: Addr, to: Slot) -> Option<u64> {
        let result = self.mmu.load_cap::<true>(addr, || self.file.get(by));
        let loaded = self.unless_refused(result)?;
        self.file.set_undecoded(to, loaded);
        Some(loaded.address())
    }

    #[inline(never)]
    fn store_cap_watched(&mut self, by: Slot, addr: Addr, from: Slot) -> Option<()> {
        let result = self.mmu.store_cap::<true>(addr, self.file.get(from), || self.file.get(by));
        self.unless_refused(result)
    }
}
