//! Permissions.

use std::fmt;

use capsweep_isa::{Target, by_target};

bitflags::bitflags! {
    /// A set of permissions. Each has the same meaning on every target that has it, and those of ISAv9 have the numbers
    /// that its `CGetPerm` gives them.
    ///
    /// The standard extension has nothing for sealing, invoking or the compartment identifier. It has one bit for both
    /// `LOAD_CAP` and `STORE_CAP`, so a capability that may both load and store loses them together.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Perms: u32 {
        /// May be stored through a capability that lacks `STORE_LOCAL`.
        const GLOBAL = 1 << 0;
        /// Fetch instructions.
        const EXECUTE = 1 << 1;
        /// Load data.
        const LOAD = 1 << 2;
        /// Store data.
        const STORE = 1 << 3;
        /// Load capabilities with their tags.
        const LOAD_CAP = 1 << 4;
        /// Store tagged capabilities.
        const STORE_CAP = 1 << 5;
        /// Store tagged capabilities that lack `GLOBAL`.
        const STORE_LOCAL = 1 << 6;
        /// Seal with the types that the bounds cover.
        const SEAL = 1 << 7;
        /// Be an operand of `CInvoke`.
        const INVOKE = 1 << 8;
        /// Unseal the types that the bounds cover.
        const UNSEAL = 1 << 9;
        /// Reach privileged registers, when in PCC.
        const SYSTEM_REGS = 1 << 10;
        /// Set the compartment identifier.
        const SET_CID = 1 << 11;
        /// Load capabilities without taking away their `STORE` and this. ISAv9 has no such permission, and needs none.
        const LOAD_MUTABLE = 1 << 12;
        /// Load capabilities without taking away their `GLOBAL` and this. ISAv9 has no such permission, and needs none.
        const LOAD_GLOBAL = 1 << 13;
        /// CheriBSD: make system calls, when in PCC.
        const SYSCALL = 1 << 15;
        /// CheriBSD: change the mappings that the bounds cover. Holders are exempt from revocation.
        const VMEM = 1 << 16;
        /// A software permission that CheriBSD does not use. Labelled capabilities lack it.
        const SOFTWARE_2 = 1 << 17;
        /// A software permission that CheriBSD does not use. Labelled capabilities lack it.
        const SOFTWARE_3 = 1 << 18;
    }
}

impl Perms {
    /// What CheriBSD gives to every pointer.
    const ANY_POINTER: Self = Self::GLOBAL
        .union(Self::LOAD)
        .union(Self::LOAD_CAP)
        .union(Self::INVOKE)
        .union(Self::SYSCALL)
        .union(Self::SOFTWARE_2)
        .union(Self::SOFTWARE_3);
    const STORES: Self = Self::STORE.union(Self::STORE_CAP).union(Self::STORE_LOCAL);

    /// What a pointer needs on the standard extension, besides [`CODE`](Self::CODE) or [`DATA`](Self::DATA), for the
    /// capabilities that are loaded through it to arrive unchanged.
    pub const TRANSITIVE: Self = Self::LOAD_MUTABLE.union(Self::LOAD_GLOBAL);
    /// What CheriBSD gives to code pointers.
    pub const CODE: Self = Self::ANY_POINTER.union(Self::EXECUTE);
    /// What CheriBSD gives to data pointers.
    pub const DATA: Self = Self::ANY_POINTER.union(Self::STORES);
    /// What CheriBSD gives to the root of a user address space.
    pub const USER: Self = Self::CODE.union(Self::DATA).union(Self::VMEM);
    /// The permissions that reach memory. Revocation ignores capabilities that have none of them.
    pub const MEMORY: Self =
        Self::STORES.union(Self::LOAD).union(Self::LOAD_CAP).union(Self::EXECUTE).union(Self::INVOKE);

    /// As the target's instructions report them.
    #[inline]
    pub const fn as_register(self, target: Target) -> u64 {
        by_target!(target, perms_as_register(self))
    }

    /// As the target's instructions take them.
    #[inline]
    pub const fn from_register(register: u64, target: Target) -> Self {
        by_target!(target, perms_from_register(register))
    }
}

/// The letters of CheriBSD's `%#p`: `rwx` for data, `RW` for capabilities.
impl fmt::Display for Perms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        [(Self::LOAD, "r"), (Self::STORE, "w"), (Self::EXECUTE, "x"), (Self::LOAD_CAP, "R"), (Self::STORE_CAP, "W")]
            .into_iter()
            .filter(|&(perm, _)| self.contains(perm))
            .try_for_each(|(_, letter)| f.write_str(letter))
    }
}
