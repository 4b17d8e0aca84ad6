//! The numbers and structures of sockets.

use std::sync::Arc;

use capsweep_io::{Errno, Fd, OpenFile, Switches};
use capsweep_os::{Pointer, Thread};
use capsweep_posix::sockets::{
    AddressHeader, IPPROTO_IPV6, IPPROTO_TCP, MessageFlags, SocketFlags, SocketOption, accept4,
};
use capsweep_posix::{FlagBits, Numbers, SocketAbi};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::CheriBsd;

const SOL_SOCKET: i32 = 0xffff;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Sockaddr {
    length: u8,
    family: u8,
}

impl From<AddressHeader> for Sockaddr {
    fn from(AddressHeader { length, family }: AddressHeader) -> Self {
        Self { length, family }
    }
}

impl From<Sockaddr> for AddressHeader {
    fn from(Sockaddr { length, family }: Sockaddr) -> Self {
        Self { length, family }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct MessageTail {
    control_length: u32,
    flags: u32,
}

impl From<u32> for MessageTail {
    fn from(flags: u32) -> Self {
        Self { control_length: 0, flags }
    }
}

impl SocketAbi for CheriBsd {
    type AddressHeader = Sockaddr;
    type MessageTail = MessageTail;

    const AF_INET6: u8 = 28;
    const SOCKET_FLAGS: FlagBits<SocketFlags> =
        FlagBits(&[(SocketFlags::CLOSE_ON_EXEC, 0x1000_0000), (SocketFlags::NONBLOCK, 0x2000_0000)]);
    const MESSAGE_FLAGS: FlagBits<MessageFlags> = FlagBits(&[
        (MessageFlags::OUT_OF_BAND, 0x1),
        (MessageFlags::PEEK, 0x2),
        (MessageFlags::TRUNCATED, 0x10),
        (MessageFlags::WAIT_FOR_ALL, 0x40),
        (MessageFlags::DONT_WAIT, 0x80),
        (MessageFlags::NO_SIGNAL, 0x2_0000),
    ]);
    const SOCKET_OPTIONS: Numbers<SocketOption, (i32, i32)> = Numbers(&[
        ((IPPROTO_TCP, 1), SocketOption::Switch(Switches::NO_DELAY)),
        ((IPPROTO_IPV6, 27), SocketOption::OnlyVersion6),
        ((SOL_SOCKET, 0x2), SocketOption::Listening),
        ((SOL_SOCKET, 0x4), SocketOption::Switch(Switches::REUSE_ADDRESS)),
        ((SOL_SOCKET, 0x8), SocketOption::Switch(Switches::KEEP_ALIVE)),
        ((SOL_SOCKET, 0x200), SocketOption::Switch(Switches::REUSE_PORT)),
        ((SOL_SOCKET, 0x800), SocketOption::NoSigpipe),
        ((SOL_SOCKET, 0x1_0000), SocketOption::Switch(Switches::REUSE_PORT)),
        ((SOL_SOCKET, 0x1001), SocketOption::BufferSize),
        ((SOL_SOCKET, 0x1002), SocketOption::BufferSize),
        ((SOL_SOCKET, 0x1007), SocketOption::Error),
        ((SOL_SOCKET, 0x1008), SocketOption::Kind),
    ]);
}

/// A connection blocks if its listener does.
pub(crate) async fn accept(
    thread: &mut Thread,
    listener: Arc<OpenFile>,
    to: Option<Pointer>,
    length: Pointer,
) -> Result<Fd, Errno> {
    let flags = if listener.is_nonblocking() { SocketFlags::NONBLOCK } else { SocketFlags::empty() };
    accept4::<CheriBsd>(thread, listener, to, length, flags).await
}
