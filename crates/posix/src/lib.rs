//! What the calls that CheriBSD and Linux have in common mean, on typed arguments.
//!
//! Only numbers and layouts on which the two agree are written here. A personality gives the rest by implementing
//! [`FileAbi`], [`SocketAbi`], [`SignalAbi`], [`TimeAbi`] and [`ProcessAbi`].

#![allow(missing_docs, reason = "a call is named after its manual page, and a field or a flag after C's")]

mod abi;
pub mod buffers;
pub mod clocks;
pub mod descriptors;
pub mod exec;
pub mod identity;
pub mod information;
pub mod lifecycle;
pub mod locks;
pub mod memory;
pub mod notification;
pub mod paths;
pub mod readiness;
pub mod signals;
pub mod sockets;
pub mod time;
pub mod timers;
pub mod transfer;

pub use self::abi::{FileAbi, FlagBits, Numbers, ProcessAbi, SignalAbi, SocketAbi, TimeAbi};
