//! The numbers and structures of sockets.

use capsweep_io::Switches;
use capsweep_posix::sockets::{AddressHeader, IPPROTO_IPV6, IPPROTO_TCP, MessageFlags, SocketFlags, SocketOption};
use capsweep_posix::{FlagBits, Numbers, SocketAbi};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Linux;

const SOL_SOCKET: i32 = 1;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Sockaddr {
    family: u16,
}

impl From<AddressHeader> for Sockaddr {
    fn from(header: AddressHeader) -> Self {
        Self { family: header.family.into() }
    }
}

impl From<Sockaddr> for AddressHeader {
    fn from(address: Sockaddr) -> Self {
        Self { length: 0, family: address.family as u8 }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct MessageTail {
    control_length: u64,
    flags: u32,
}

impl From<u32> for MessageTail {
    fn from(flags: u32) -> Self {
        Self { flags, ..Self::default() }
    }
}

impl SocketAbi for Linux {
    type AddressHeader = Sockaddr;
    type MessageTail = MessageTail;

    const AF_INET6: u8 = 10;
    const SOCKET_FLAGS: FlagBits<SocketFlags> =
        FlagBits(&[(SocketFlags::NONBLOCK, 0x800), (SocketFlags::CLOSE_ON_EXEC, 0x8_0000)]);
    const MESSAGE_FLAGS: FlagBits<MessageFlags> = FlagBits(&[
        (MessageFlags::OUT_OF_BAND, 0x1),
        (MessageFlags::PEEK, 0x2),
        (MessageFlags::TRUNCATED, 0x20),
        (MessageFlags::DONT_WAIT, 0x40),
        (MessageFlags::WAIT_FOR_ALL, 0x100),
        (MessageFlags::ERROR_QUEUE, 0x2000),
        (MessageFlags::NO_SIGNAL, 0x4000),
    ]);
    const SOCKET_OPTIONS: Numbers<SocketOption, (i32, i32)> = Numbers(&[
        ((IPPROTO_TCP, 1), SocketOption::Switch(Switches::NO_DELAY)),
        ((IPPROTO_IPV6, 26), SocketOption::OnlyVersion6),
        ((SOL_SOCKET, 2), SocketOption::Switch(Switches::REUSE_ADDRESS)),
        ((SOL_SOCKET, 3), SocketOption::Kind),
        ((SOL_SOCKET, 4), SocketOption::Error),
        ((SOL_SOCKET, 7), SocketOption::BufferSize),
        ((SOL_SOCKET, 8), SocketOption::BufferSize),
        ((SOL_SOCKET, 9), SocketOption::Switch(Switches::KEEP_ALIVE)),
        ((SOL_SOCKET, 15), SocketOption::Switch(Switches::REUSE_PORT)),
        ((SOL_SOCKET, 30), SocketOption::Listening),
    ]);
}
