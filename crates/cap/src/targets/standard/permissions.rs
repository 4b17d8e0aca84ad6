//! The standard extension's permissions: their field, their register form, and which of them make sense together.

use crate::Perms;

// The field of architectural permissions.
const CAPABILITIES: u8 = 1 << 0;
const WRITE: u8 = 1 << 1;
const READ: u8 = 1 << 2;
pub(super) const EXECUTE: u8 = 1 << 3;
const SYSTEM: u8 = 1 << 4;
const LOAD_MUTABLE: u8 = 1 << 5;
const LOAD_GLOBAL: u8 = 1 << 6;
const STORE_LOCAL: u8 = 1 << 7;

/// The bits of the field that stand for one permission each.
const SIMPLE: [(u8, Perms); 7] = [
    (WRITE, Perms::STORE),
    (READ, Perms::LOAD),
    (EXECUTE, Perms::EXECUTE),
    (SYSTEM, Perms::SYSTEM_REGS),
    (LOAD_MUTABLE, Perms::LOAD_MUTABLE),
    (LOAD_GLOBAL, Perms::LOAD_GLOBAL),
    (STORE_LOCAL, Perms::STORE_LOCAL),
];
const BOTH_WAYS: Perms = Perms::LOAD_CAP.union(Perms::STORE_CAP);

/// The four software permissions, in order from the lowest.
pub(super) const SOFTWARE: u64 = 0b1111;
pub(super) const SOFTWARE_IN_PERMS: u32 = Perms::SYSCALL.bits().ilog2();
const SOFTWARE_IN_REGISTER: u32 = 6;

/// Where a register has the others.
const IN_REGISTER: [(u32, Perms); 9] = [
    (0, Perms::STORE),
    (1, Perms::LOAD_MUTABLE),
    (2, Perms::LOAD_GLOBAL),
    (3, Perms::STORE_LOCAL),
    (4, Perms::GLOBAL),
    (5, BOTH_WAYS),
    (16, Perms::SYSTEM_REGS),
    (17, Perms::EXECUTE),
    (18, Perms::LOAD),
];

/// The meaning of each value of the field. It is a table because the interpreter decodes most capabilities that it loads.
static MEANINGS: [u16; 256] = {
    let mut meanings = [0; _];
    let mut field = 0;
    while field < meanings.len() {
        meanings[field] = work_out_meaning(field as u8).bits() as u16;
        field += 1;
    }
    meanings
};

const fn work_out_meaning(field: u8) -> Perms {
    let mut perms = match (field & CAPABILITIES != 0, field & READ != 0, field & WRITE != 0) {
        (false, ..) => Perms::empty(),
        (true, true, false) => Perms::LOAD_CAP,
        (true, false, true) => Perms::STORE_CAP,
        (true, ..) => BOTH_WAYS,
    };
    let mut rest = SIMPLE.as_slice();
    while let [(bit, perm), others @ ..] = rest {
        if field & *bit != 0 {
            perms = perms.union(*perm);
        }
        rest = others;
    }
    perms
}

#[inline(always)]
pub(super) const fn meaning(field: u8) -> Perms {
    Perms::from_bits_retain(MEANINGS[field as usize] as u32)
}

/// `field` with nothing that means more than `kept`.
#[inline]
pub(super) const fn keeping(field: u8, kept: Perms) -> u8 {
    let mut field = field;
    let mut rest = SIMPLE.as_slice();
    while let [(bit, perm), others @ ..] = rest {
        if !kept.contains(*perm) {
            field &= !*bit;
        }
        rest = others;
    }
    if kept.contains(meaning(field).intersection(BOTH_WAYS)) { field } else { field & !CAPABILITIES }
}

/// `field` without the permissions that lack another which they depend on.
#[inline]
pub(super) const fn pruned(field: u8, store_local_needs_write: bool) -> u8 {
    const fn unless(field: u8, needed: u8, dependent: u8) -> u8 {
        if field & needed == needed { field } else { field & !dependent }
    }
    let field = if field & (READ | WRITE) == 0 { field & !CAPABILITIES } else { field };
    let field = unless(field, CAPABILITIES | READ, LOAD_MUTABLE | LOAD_GLOBAL);
    let field = unless(field, if store_local_needs_write { CAPABILITIES | WRITE } else { CAPABILITIES }, STORE_LOCAL);
    unless(field, EXECUTE, SYSTEM)
}

#[inline]
pub(crate) const fn allocated_bits(perms: Perms) -> u64 {
    let mut register = (perms.bits() as u64 >> SOFTWARE_IN_PERMS & SOFTWARE) << SOFTWARE_IN_REGISTER;
    let mut rest = IN_REGISTER.as_slice();
    while let [(bit, perm), others @ ..] = rest {
        register |= (perms.intersects(*perm) as u64) << *bit;
        rest = others;
    }
    register
}

#[inline]
pub(crate) const fn perms_from_register(register: u64) -> Perms {
    let mut perms =
        Perms::from_bits_retain(((register >> SOFTWARE_IN_REGISTER & SOFTWARE) << SOFTWARE_IN_PERMS) as u32);
    let mut rest = IN_REGISTER.as_slice();
    while let [(bit, perm), others @ ..] = rest {
        if register >> *bit & 1 != 0 {
            perms = perms.union(*perm);
        }
        rest = others;
    }
    perms
}
