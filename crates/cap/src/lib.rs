//! CHERI capability values and their encodings.
//!
//! A [`Capability`] is a 128-bit capability with its tag. Operations never fail: as in the ISA, one that would widen
//! a capability's authority returns an untagged result.
//!
//! ```
//! use capsweep_cap::{Capability, Perms};
//!
//! let buffer = Capability::ROOT.with_address(0x1000).with_bounds(64).and_perms(Perms::DATA);
//! assert!(buffer.is_tagged() && buffer.covers(0x1038, 8));
//! assert!(!buffer.with_bounds(65).is_tagged());
//! ```
//!
//! A capability knows its [`Target`], and only that target's module knows where its fields lie. A [`Format`] extends
//! the layout with a label: a colour or a memory version.

#![forbid(unsafe_code)]

mod bounds;
mod capability;
mod format;
mod perms;
mod seal;
mod targets {
    pub(crate) mod isav9;
    pub(crate) mod rvy;
    mod standard;
    pub(crate) mod zcheri;
}

pub use bounds::{Bounds, REPRESENTABLE_MARGIN, alignment_mask, representable_length};
pub use capability::Capability;
pub use capsweep_isa::{Target, UnknownTarget};
pub use format::Format;
pub use perms::Perms;
pub use seal::ObjectType;
