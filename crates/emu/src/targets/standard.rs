//! What the drafts of the standard extension do alike.

use capsweep_cap::{Capability, Perms};

use crate::Trap;
use crate::cpu::Cpu;
use crate::reference::{CsrAccess, perms_to_store};

pub(super) const LOADS_INTACT: Perms = Perms::LOAD.union(Perms::LOAD_CAP).union(Perms::TRANSITIVE);
pub(crate) const ZERO_NAMES_DDC: bool = false;

/// A capability that may not be stored loses its tag, and does not trap.
pub(crate) fn store_through(authority: Capability, value: Capability) -> (Perms, Capability) {
    (Perms::STORE, value.tagged_if(authority.permits(perms_to_store(value))))
}

pub(crate) fn access_csr(cpu: &mut Cpu, access: CsrAccess) -> Option<Result<(), Trap>> {
    cpu.access_cheri_csr(access)
}
