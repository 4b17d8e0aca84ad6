//! The sealed pair by which guests name a compartment.
//!
//! On ISAv9 it is the compartment's code and data, sealed with a type that no guest has a key for. The standard
//! extension has only sentries, which anyone can make and jump to. There the pair is two sealed tokens without
//! permissions, whose bounds lie beyond the address space and so beyond every capability that a guest could narrow.

use capsweep_cap::{Capability, Perms, Target};
use capsweep_mmu::ADDRESS_LIMIT;

/// Where the tokens start. Each compartment has two bytes.
const TOKENS: u64 = 2 * ADDRESS_LIMIT.0;

pub(crate) fn make(number: u32, code: Capability, data: Capability) -> [Capability; 2] {
    let target = code.target();
    if !target.has_object_types() {
        return tokens(number, target);
    }
    let key = Capability::root(target).with_address(number.into());
    [code.sealed_with(key), data.sealed_with(key)]
}

/// The number that this pair was made with, if it is one.
pub(crate) fn number_of(code: Capability, data: Capability) -> Option<u32> {
    if !code.is_tagged() || !data.is_tagged() {
        return None;
    }
    if code.target().has_object_types() {
        let is_pair =
            code.object_type() == data.object_type() && code.permits(Perms::EXECUTE) && !data.permits(Perms::EXECUTE);
        return is_pair.then_some(code.object_type().field());
    }
    let number = u32::try_from(code.base().checked_sub(TOKENS)? / 2).ok()?;
    // A token that was loaded through a lent pointer has become local, so only the bounds are compared.
    let is_pair = [code, data].map(Capability::bounds) == tokens(number, code.target()).map(Capability::bounds);
    is_pair.then_some(number)
}

fn tokens(number: u32, target: Target) -> [Capability; 2] {
    let first = TOKENS + 2 * u64::from(number);
    [first, first + 1].map(|address| {
        Capability::root(target).with_address(address).with_bounds(1).and_perms(Perms::GLOBAL).into_sentry()
    })
}
