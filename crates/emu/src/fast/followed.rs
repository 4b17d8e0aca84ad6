//! Loads and stores on a hart that [follows pointers](crate::follow). Their handlers decline whatever may concern a
//! note or a barrier.

use std::marker::PhantomData;

use super::dispatch::{Ip, Kind, Step};
use super::runs::Run;
use crate::cpu::Cpu;

/// A kind of load or store.
pub(super) trait Followable: Kind {
    /// Whether the op surely meets no barrier and changes no note.
    fn leaves_no_trace(cpu: &Cpu, op: Ip) -> bool;
}

/// A kind, or a run of them, behind that test.
pub(super) struct Followed<K>(PhantomData<K>);

impl<K: Followable> Kind for Followed<K> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        if K::leaves_no_trace(cpu, op) { K::run(cpu, op, forwarded) } else { Step::Decline }
    }
}

impl<R: Run<One: Followable>> Run for Followed<R> {
    const LENGTH: usize = R::LENGTH;
    type One = Followed<R::One>;

    #[inline(always)]
    fn run(cpu: &mut Cpu, first: Ip) -> Option<u64> {
        for op in 0..R::LENGTH {
            R::One::leaves_no_trace(cpu, first.ahead(op)).then_some(())?;
        }
        R::run(cpu, first)
    }
}
