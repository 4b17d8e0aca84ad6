//! Finding every capability of a stopped process, with nothing that a strategy's sweep uses.

use std::fmt;

use capsweep_cap::Capability;
use capsweep_emu::isa::Reg;
use capsweep_mmu::{Addr, AddressSpace, GRANULE_SIZE};
use capsweep_os::StoppedProcess;
use capsweep_revoke::{RootKind, Roots};
use rustc_hash::FxHashMap;

use super::ledger::Key;
use super::{Books, Checker, is_usable};

/// Where a capability is.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Memory(Addr),
    Register { thread: u32, register: Reg },
    Special { thread: u32, name: &'static str },
    Hoard,
    TrustedStack,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(addr) => write!(f, "memory at {addr}"),
            Self::Register { thread, register } => write!(f, "{} of thread {thread}", register.capability_name()),
            Self::Special { thread, name } => write!(f, "{name} of thread {thread}"),
            Self::Hoard => write!(f, "the OS's hoard"),
            Self::TrustedStack => write!(f, "a trusted stack"),
        }
    }
}

/// A capability that has outlived its object.
pub(super) struct Stale(pub Capability, pub Place);

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} holds {}", self.1, self.0)
    }
}

#[derive(Default)]
pub(super) struct Findings {
    /// One capability for each freed object that has any.
    pub stale: FxHashMap<Key, Stale>,
    /// One into the address space that the open epoch has to clear.
    pub unmapped: Option<Stale>,
}

impl Checker {
    pub(super) fn scan(&self, books: &Books, world: &mut StoppedProcess) -> Findings {
        let mut findings = Findings::default();
        visit_all(world, |capability, place| {
            let freed = match self.pool_object(&books.ledger, capability) {
                Some(object) => object.death.map(|_| object.key),
                None => (self.key(capability).filter(|&key| !self.live.contains(key)))
                    .and_then(|key| self.look_up_freed(&books.ledger, key))
                    .map(|(object, _)| object.key),
            };
            if let Some(key) = freed {
                findings.stale.entry(key).or_insert(Stale(capability, place));
            }
            if books.is_unmapped(capability.base()) && is_usable(capability) {
                findings.unmapped.get_or_insert(Stale(capability, place));
            }
        });
        findings
    }
}

impl Books {
    pub(super) fn is_unmapped(&self, address: u64) -> bool {
        let next = self.unmapped.partition_point(|range| range.end <= address);
        self.unmapped.get(next).is_some_and(|range| range.contains(&address))
    }

    /// Forgets the freed objects that nothing points to, except those whose release has still to be checked.
    pub(super) fn prune(&mut self, findings: &Findings) {
        self.ledger.retain(|object| {
            object.death.is_none_or(|death| death.is_quarantined() || findings.stale.contains_key(&object.key))
        });
        self.survivors = self.ledger.len();
    }
}

pub(super) fn visit_all(world: &mut StoppedProcess, mut visit: impl FnMut(Capability, Place)) {
    visit_registers(world, &mut visit);
    world.visit(RootKind::Hoard, &mut |capability| visit(*capability, Place::Hoard));
    world.visit(RootKind::TrustedStacks, &mut |capability| visit(*capability, Place::TrustedStack));
    visit_memory(world.process().space(), visit);
}

pub(super) fn visit_registers(world: &mut StoppedProcess, mut visit: impl FnMut(Capability, Place)) {
    for (thread, hart) in world.harts() {
        Reg::all().for_each(|register| visit(hart.reg(register), Place::Register { thread, register }));
        visit(hart.pcc(), Place::Special { thread, name: "pcc" });
        visit(hart.ddc(), Place::Special { thread, name: "ddc" });
    }
}

/// Reads the tags of every page that has a frame, whatever its entry says about them.
fn visit_memory(space: &AddressSpace, mut visit: impl FnMut(Capability, Place)) {
    for entry in space.pages(AddressSpace::ALL) {
        let Some(pinned) = entry.pin() else { continue };
        for index in pinned.tags() {
            let place = Place::Memory(entry.page().start() + index as u64 * GRANULE_SIZE);
            visit(space.memory().read_cap(pinned.frame().granule(index)), place);
        }
    }
}
