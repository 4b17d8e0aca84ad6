//! What a guest's pointers are, whichever operating system it calls.

use capsweep_cap::Capability;
use capsweep_emu::Hart;
use zerocopy::{FromBytes, Immutable, IntoBytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointerModel {
    /// Capabilities, which are checked on every use.
    Capabilities,
    /// Plain addresses, which the kernel gives unlimited authority.
    Addresses,
}

impl PointerModel {
    #[inline]
    pub fn has_capabilities(self) -> bool {
        self == Self::Capabilities
    }

    /// The size of a pointer in the guest's memory.
    pub fn size(self) -> u64 {
        if self.has_capabilities() { Capability::BYTES } else { size_of::<u64>() as u64 }
    }

    /// The authority that a guest's value has as a pointer.
    #[inline]
    pub fn as_pointer(self, value: Capability) -> Capability {
        if self.has_capabilities() { value } else { Capability::root(value.target()).with_address(value.address()) }
    }

    /// A pointer as the guest holds it.
    pub fn as_held(self, pointer: Capability) -> Capability {
        if self.has_capabilities() { pointer } else { Capability::from_int(pointer.address()) }
    }

    pub(crate) fn jump(self, hart: &mut Hart, function: Capability) {
        if self.has_capabilities() { hart.set_pcc(entry_point(function)) } else { hart.set_pc(function.address()) }
    }
}

/// What goes into PCC for the OS to enter `function`.
pub fn entry_point(function: Capability) -> Capability {
    if function.is_sentry() { function.unsealed() } else { function }
}

/// The room that a capability takes in a guest's structure.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Slot([u8; Capability::BYTES as usize]);

/// A guest's structure: a type that is exactly its bytes.
pub trait Layout: FromBytes + IntoBytes + Immutable {}

impl<T: FromBytes + IntoBytes + Immutable> Layout for T {}
