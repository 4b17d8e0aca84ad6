//! Sockets. None reaches further than the host's loopback interface.

mod host;
mod local;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use host::HostSocket;
pub use local::socket_pair;
pub(crate) use local::{LocalSocket, Names};

use crate::{Errno, OpenFile};

/// A family of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// `AF_UNIX`. Its names are private to the machine and appear in no folder.
    Unix,
    /// `AF_INET`.
    Inet,
    /// `AF_INET6`.
    Inet6,
}

impl Domain {
    /// The address of a socket that has not been bound.
    fn unbound(self) -> Address {
        match self {
            Self::Unix => Address::Unix(Vec::new()),
            Self::Inet => Address::Internet((Ipv4Addr::UNSPECIFIED, 0).into()),
            Self::Inet6 => Address::Internet((Ipv6Addr::UNSPECIFIED, 0).into()),
        }
    }

    /// Makes "any address" mean the loopback address, and refuses all other addresses with `refusal`.
    fn confine(self, address: &Address, refusal: Errno) -> Result<Address, Errno> {
        let (loopback, address): (IpAddr, _) = match (self, address) {
            (Self::Unix, Address::Unix(_)) => return Ok(address.clone()),
            (Self::Inet, Address::Internet(address)) if address.is_ipv4() => (Ipv4Addr::LOCALHOST.into(), address),
            (Self::Inet6, Address::Internet(address)) if address.is_ipv6() => (Ipv6Addr::LOCALHOST.into(), address),
            _ => return Err(Errno::EAFNOSUPPORT),
        };
        match address.ip() {
            ip if ip.is_unspecified() => Ok(Address::Internet((loopback, address.port()).into())),
            ip if ip.is_loopback() => Ok(Address::Internet((ip, address.port()).into())),
            _ => Err(refusal),
        }
    }
}

/// Whether a socket keeps messages apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SocketKind {
    /// `SOCK_STREAM`.
    Stream,
    /// `SOCK_DGRAM`, for socket pairs only.
    Datagram,
    /// `SOCK_SEQPACKET`, for socket pairs only.
    Packet,
}

/// The name of a socket.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    /// A path, which is empty if the socket has no name.
    Unix(Vec<u8>),
    /// An IP address and a port.
    Internet(SocketAddr),
}

bitflags::bitflags! {
    /// Options that are on or off. Most can make no difference to a socket that stays on one host.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Switches: u8 {
        /// `SO_REUSEADDR`. No port is ever left waiting.
        const REUSE_ADDRESS = 1;
        /// `SO_REUSEPORT`. Sockets that all set it before `bind` may share a port.
        const REUSE_PORT = 1 << 1;
        /// `SO_KEEPALIVE`. No peer vanishes without a word.
        const KEEP_ALIVE = 1 << 2;
        /// `TCP_NODELAY`. Nothing is ever held back.
        const NO_DELAY = 1 << 3;
    }
}

/// What a socket can do beyond reading and writing. No method waits.
pub trait Socket {
    /// Whether it keeps messages apart.
    fn kind(&self) -> SocketKind;
    /// The options that have been set.
    fn switches(&self) -> &Mutex<Switches>;
    /// Gives it a name. Port 0 picks a free port.
    fn bind(&self, address: &Address) -> Result<(), Errno>;
    /// Starts accepting connections.
    fn listen(&self) -> Result<(), Errno>;
    /// Whether it accepts connections.
    fn is_listening(&self) -> bool;
    /// Takes a connection that is waiting.
    fn accept(&self) -> Result<Arc<OpenFile>, Errno>;
    /// Connects. After `EINPROGRESS`, wait until it is writable and then call [`take_error`](Self::take_error).
    fn connect(&self, address: &Address) -> Result<(), Errno>;
    /// Reads without consuming.
    fn peek(&self, buffer: &mut [u8]) -> Result<usize, Errno>;
    /// Closes one direction or both.
    fn shutdown(&self, how: Shutdown) -> Result<(), Errno>;
    /// Its own name.
    fn local_address(&self) -> Result<Address, Errno>;
    /// The name of the other end.
    fn peer_address(&self) -> Result<Address, Errno>;
    /// `SO_ERROR`.
    fn take_error(&self) -> Option<Errno> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_pass() {
        let internet = |text: &str| Address::Internet(text.parse().unwrap());
        let confine = |domain: Domain, text| domain.confine(&internet(text), Errno::ENETUNREACH);
        assert_eq!(confine(Domain::Inet, "0.0.0.0:80"), Ok(internet("127.0.0.1:80")));
        assert_eq!(confine(Domain::Inet, "127.0.0.9:80"), Ok(internet("127.0.0.9:80")));
        assert_eq!(confine(Domain::Inet6, "[::]:80"), Ok(internet("[::1]:80")));
        assert_eq!(confine(Domain::Inet, "192.0.2.1:80"), Err(Errno::ENETUNREACH));
        assert_eq!(confine(Domain::Inet6, "[::ffff:192.0.2.1]:80"), Err(Errno::ENETUNREACH));
        assert_eq!(confine(Domain::Inet6, "127.0.0.1:80"), Err(Errno::EAFNOSUPPORT));
    }
}
