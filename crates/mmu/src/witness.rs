//! Telling a checker whenever a capability is stopped from working.

use capsweep_cap::Capability;

use crate::{Addr, PhysAddr};

/// Sees every capability of an address space that is revoked, filtered or refused, whoever decided it.
///
/// It is off every fast path, so unlike a [`Guard`](crate::Guard) it does not slow the harts.
pub trait Witness: Send + Sync {
    /// `capability`, which was tagged, has just been denied. This may run inside a hart's section.
    fn denied(&self, capability: Capability, how: Denial);
}

/// How a capability was stopped from working.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Denial {
    /// Its tag was cleared in memory.
    Swept(PhysAddr),
    /// Its tag was cleared in a frame that another address space maps too.
    SweptShared(PhysAddr),
    /// Its tag was cleared at this address, unread, with all the others in the page.
    Stripped(Addr),
    /// Its tag was cleared in a register or a hoard.
    Scanned,
    /// A guard dropped its tag as it was loaded.
    Filtered,
    /// A guard refused an access through it.
    Refused,
}
