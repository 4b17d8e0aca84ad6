//! Where images may go, and capabilities to ranges of addresses.

use std::ops::Range;

use capsweep_cap::{Capability, Perms, Target};
use capsweep_mmu::PAGE_SIZE;

/// Where images and mappings at fixed addresses may go. The heap lies above.
pub const LOW_MEMORY: Range<u64> = PAGE_SIZE..0x20_0000_0000;

/// Whether `range` lies in [`LOW_MEMORY`].
pub fn is_low(range: &Range<u64>) -> bool {
    LOW_MEMORY.start <= range.start && range.end <= LOW_MEMORY.end
}

/// The pages that hold the `length` bytes at `address`, unless they wrap round.
pub fn pages_of(address: u64, length: u64) -> Option<Range<u64>> {
    Some(address - address % PAGE_SIZE..address.checked_add(length)?.checked_next_multiple_of(PAGE_SIZE)?)
}

/// A capability to `range`, rounded outwards if it has to be, and pointing at its start. If it may load capabilities,
/// it loads them unchanged.
pub fn capability(target: Target, range: &Range<u64>, perms: Perms) -> Capability {
    Capability::root(target)
        .with_address(range.start)
        .with_bounds(range.end - range.start)
        .and_perms(perms | Perms::TRANSITIVE)
}

/// The same, for pure-capability code to run under.
pub fn code_capability(target: Target, range: &Range<u64>) -> Capability {
    capability(target, range, Perms::CODE).with_capability_mode(true)
}
