//! Several `csc` or `clc` in a row to neighbouring granules, as functions save and restore registers with. They share
//! one check of the authority and one look at the TLB.

use std::marker::PhantomData;

use capsweep_cap::Capability;
use capsweep_mmu::Addr;

use super::dispatch::{Ip, Kind};
use super::integer::NEITHER;
use super::memory::{BOUNDED, LoadCap, StoreCap};
use crate::cpu::Cpu;
use crate::targets::KnownTarget;

/// The common case of so many ops of one kind.
pub(super) trait Run {
    const LENGTH: usize;
    /// What runs the first op alone in any other case.
    type One: Kind;

    /// Gives what the last op forwards, or changes nothing.
    fn run(cpu: &mut Cpu, first: Ip) -> Option<u64>;
}

pub(super) type Save<T> = StoreCap<T, BOUNDED>;
pub(super) type Restore<T> = LoadCap<T, NEITHER, BOUNDED, false, false>;

/// The place of an op's granule among those of its run. It is its own inverse.
#[inline(always)]
const fn place<const N: usize, const DOWNWARDS: bool>(op: usize) -> usize {
    if DOWNWARDS { N - 1 - op } else { op }
}

/// The lowest address of a run, if the bounds of its base register hold all of it.
#[inline(always)]
fn start<const N: usize, const DOWNWARDS: bool>(cpu: &Cpu, first: Ip) -> Option<Addr> {
    let start = cpu.file.int(first.rs1).wrapping_add(first.ahead(place::<N, DOWNWARDS>(0)).immediate());
    cpu.file.covers(first.rs1, start, N as u64 * Capability::BYTES).then_some(Addr(start))
}

pub(super) struct Saves<T, const N: usize, const DOWNWARDS: bool>(PhantomData<T>);

impl<T: KnownTarget, const N: usize, const DOWNWARDS: bool> Run for Saves<T, N, DOWNWARDS> {
    const LENGTH: usize = N;
    type One = Save<T>;

    #[inline(always)]
    fn run(cpu: &mut Cpu, first: Ip) -> Option<u64> {
        if !cpu.file.rights(first.rs1).includes(cpu.stores_any_capability) {
            return None;
        }
        let granules = cpu.mmu.try_granules_to_store::<N>(start::<N, DOWNWARDS>(cpu, first)?)?;
        for op in 0..N {
            granules.store(place::<N, DOWNWARDS>(op), cpu.file.get(first.ahead(op).rs2));
        }
        Some(cpu.file.int(first.ahead(N - 1).rs2))
    }
}

pub(super) struct Restores<T, const N: usize, const DOWNWARDS: bool>(PhantomData<T>);

impl<T: KnownTarget, const N: usize, const DOWNWARDS: bool> Run for Restores<T, N, DOWNWARDS> {
    const LENGTH: usize = N;
    type One = Restore<T>;

    #[inline(always)]
    fn run(cpu: &mut Cpu, first: Ip) -> Option<u64> {
        if !cpu.file.rights(first.rs1).allows(T::LOADS_INTACT) {
            return None;
        }
        let granules = cpu.mmu.try_granules_to_load::<N>(start::<N, DOWNWARDS>(cpu, first)?)?;
        let mut forwarded = 0;
        for op in 0..N {
            let loaded = granules.load(place::<N, DOWNWARDS>(op));
            cpu.file.set_undecoded(first.ahead(op).destination(), loaded);
            forwarded = loaded.address();
        }
        Some(forwarded)
    }
}
