//! Sockets.

use std::net::{IpAddr, Shutdown, SocketAddr};

use capsweep_cap::Capability;
use capsweep_io::{Address, Direction, Domain, Errno, OpenFile, OpenFlags, SocketKind, Switches, socket_pair};

use super::abi::Record;
use super::buffers::Buffers;
use super::descriptors::{descriptor, done, return_pair};
use super::transfer::{Manner, Transfer};
use crate::{Return, Thread};

const AF_UNIX: u8 = 1;
const AF_INET: u8 = 2;
const IPPROTO_TCP: i32 = 6;
const IPPROTO_IPV6: i32 = 41;
/// The size of a `struct sockaddr_storage`.
const LONGEST_ADDRESS: usize = 128;
/// What `SO_SNDBUF` and `SO_RCVBUF` report.
const BUFFER_SIZE: u32 = 64 << 10;
const KINDS: [(SocketKind, u32); 3] = [(SocketKind::Stream, 1), (SocketKind::Datagram, 2), (SocketKind::Packet, 5)];

impl Thread {
    fn af_inet6(&self) -> u8 {
        self.by_abi(28, 10)
    }

    fn domain(&self, family: i32) -> Result<Domain, Errno> {
        match u8::try_from(family) {
            Ok(AF_UNIX) => Ok(Domain::Unix),
            Ok(AF_INET) => Ok(Domain::Inet),
            Ok(family) if family == self.af_inet6() => Ok(Domain::Inet6),
            _ => Err(Errno::EAFNOSUPPORT),
        }
    }

    fn socket_kind(&self, index: u32) -> Result<SocketKind, Errno> {
        let number = self.argument(index) as u32 & 0xf;
        KINDS.iter().find(|kind| kind.1 == number).map(|kind| kind.0).ok_or(Errno::EPROTONOSUPPORT)
    }

    /// Whether an argument has `SOCK_NONBLOCK`, and whether it has `SOCK_CLOEXEC`.
    fn socket_flags(&self, index: u32) -> (bool, bool) {
        (self.has_flag(index, 0x2000_0000, 0x800), self.has_flag(index, 0x1000_0000, 0x8_0000))
    }

    /// The `MSG_*` flags in an argument.
    fn message_flags(&self, index: u32, file: &OpenFile) -> Result<Manner, Errno> {
        let is_stream = file.socket()?.kind() == SocketKind::Stream;
        // MSG_OOB, MSG_TRUNC and Linux's MSG_ERRQUEUE would each change what a call returns.
        if self.has_flag(index, 0x1 | 0x10, 0x1 | 0x20 | 0x2000) {
            return Err(Errno::ENOTSUP);
        }
        Ok(Manner {
            offset: None,
            peek: self.has_flag(index, 0x2, 0x2),
            dont_wait: self.has_flag(index, 0x80, 0x40),
            wait_for_all: self.has_flag(index, 0x40, 0x100) && is_stream,
            no_signal: self.has_flag(index, 0x2_0000, 0x4000),
        })
    }

    /// The `struct sockaddr` in the second and third arguments.
    fn address_argument(&mut self) -> Result<Address, Errno> {
        let (mut record, len) = (Record::<LONGEST_ADDRESS>::zeroed(), self.argument(2) as u32 as usize);
        self.read_bytes(self.pointer(1), record.0.get_mut(..len).ok_or(Errno::EINVAL)?)?;
        let port = u16::from_be_bytes(record.field(2));
        // FreeBSD starts with a byte of length, and Linux with a family of two bytes.
        match (self.domain(record.0[self.by_abi(1, 0)].into())?, len) {
            (Domain::Inet, 16..) => Ok(Address::Internet(SocketAddr::new(record.field::<4>(4).into(), port))),
            (Domain::Inet6, 24..) => Ok(Address::Internet(SocketAddr::new(record.field::<16>(8).into(), port))),
            (Domain::Unix, 3..) => {
                // A name that begins with a NUL is one of Linux's abstract ones, and all its bytes count.
                let path = &record.0[2..len];
                let end = path.iter().position(|byte| *byte == 0).filter(|end| *end > 0).unwrap_or(path.len());
                Ok(Address::Unix(path[..end].to_vec()))
            }
            _ => Err(Errno::EINVAL),
        }
    }

    /// Stores as much of an address as the `socklen_t` at `length` has room for, and sets that to its whole size.
    fn return_address(&mut self, pointer: Capability, length: Capability, address: &Address) -> Result<(), Errno> {
        let (family, body) = match address {
            Address::Unix(path) if path.first().is_some_and(|first| *first != 0) => {
                (AF_UNIX, [path, &[0][..]].concat())
            }
            Address::Unix(path) => (AF_UNIX, path.clone()),
            Address::Internet(address) => {
                let port = &address.port().to_be_bytes()[..];
                match address.ip() {
                    IpAddr::V4(ip) => (AF_INET, [port, &ip.octets(), &[0; 8]].concat()),
                    IpAddr::V6(ip) => (self.af_inet6(), [port, &[0; 4], &ip.octets(), &[0; 4]].concat()),
                }
            }
        };
        let bytes = [&self.by_abi([body.len() as u8 + 2, family], [family, 0])[..], &body].concat();
        let room = self.read_u32(length)? as usize;
        self.write_bytes(pointer, &bytes[..bytes.len().min(room)])?;
        self.write_u32(length, bytes.len() as u32)
    }
}

pub(super) async fn socket(thread: &mut Thread) -> Result<Return, Errno> {
    let (table, (nonblocking, close_on_exec)) = (&thread.process.descriptors, thread.socket_flags(1));
    if !matches!(thread.int(2), 0 | IPPROTO_TCP) {
        return Err(Errno::EPROTONOSUPPORT);
    }
    let file = table.io().socket(thread.domain(thread.int(0))?, thread.socket_kind(1)?)?;
    file.set_nonblocking(nonblocking);
    table.insert(file, close_on_exec).map(descriptor)
}

pub(super) async fn socketpair(thread: &mut Thread) -> Result<Return, Errno> {
    if thread.domain(thread.int(0))? != Domain::Unix {
        return Err(Errno::ENOTSUP);
    }
    let (files, (nonblocking, close_on_exec)) = (socket_pair(thread.socket_kind(1)?), thread.socket_flags(1));
    return_pair(thread, 3, files, nonblocking, close_on_exec)
}

pub(super) async fn bind(thread: &mut Thread) -> Result<Return, Errno> {
    thread.file(0)?.socket()?.bind(&thread.address_argument()?).map(done)
}

pub(super) async fn listen(thread: &mut Thread) -> Result<Return, Errno> {
    thread.file(0)?.socket()?.listen().map(done)
}

pub(super) async fn connect(thread: &mut Thread) -> Result<Return, Errno> {
    let (file, address, engine) = (thread.file(0)?, thread.address_argument()?, thread.engine().clone());
    let started = file.socket()?.connect(&address);
    if started != Err(Errno::EINPROGRESS) || file.is_nonblocking() {
        return started.map(done);
    }
    while file.poll(Direction::Write).is_none() {
        thread.block("a connection to be made", file.ready(Direction::Write, &engine)).await?;
    }
    file.socket()?.take_error().map_or(Ok(Return::ZERO), Err)
}

pub(super) async fn accept(thread: &mut Thread) -> Result<Return, Errno> {
    // FreeBSD's connections inherit this from the listener.
    let nonblocking = thread.process.is_pure_capability() && thread.file(0)?.is_nonblocking();
    accept_with(thread, (nonblocking, false)).await
}

pub(super) async fn accept4(thread: &mut Thread) -> Result<Return, Errno> {
    accept_with(thread, thread.socket_flags(3)).await
}

async fn accept_with(thread: &mut Thread, (nonblocking, close_on_exec): (bool, bool)) -> Result<Return, Errno> {
    let (listener, engine) = (thread.file(0)?, thread.engine().clone());
    let connection = loop {
        let accepted = listener.socket()?.accept();
        if listener.is_nonblocking() || !matches!(accepted, Err(Errno::EAGAIN)) {
            break accepted?;
        }
        thread.block("a connection to accept", listener.ready(Direction::Read, &engine)).await?;
    };
    connection.set_nonblocking(nonblocking);
    if let Some(pointer) = thread.optional(1) {
        let peer = connection.socket()?.peer_address().map_err(|_| Errno::ECONNABORTED)?;
        thread.return_address(pointer, thread.pointer(2), &peer)?;
    }
    thread.process.descriptors.insert(connection, close_on_exec).map(descriptor)
}

pub(super) async fn shutdown(thread: &mut Thread) -> Result<Return, Errno> {
    let how = [Shutdown::Read, Shutdown::Write, Shutdown::Both].get(thread.int(1) as usize).copied();
    thread.file(0)?.socket()?.shutdown(how.ok_or(Errno::EINVAL)?).map(done)
}

pub(super) async fn getsockname(thread: &mut Thread) -> Result<Return, Errno> {
    let address = thread.file(0)?.socket()?.local_address()?;
    thread.return_address(thread.pointer(1), thread.pointer(2), &address).map(done)
}

pub(super) async fn getpeername(thread: &mut Thread) -> Result<Return, Errno> {
    let address = thread.file(0)?.socket()?.peer_address()?;
    thread.return_address(thread.pointer(1), thread.pointer(2), &address).map(done)
}

async fn exchange(thread: &mut Thread, direction: Direction, buffers: Buffers, flags: u32) -> Result<Return, Errno> {
    let file = thread.file(0)?;
    Transfer::new(direction, buffers, thread.message_flags(flags, &file)?).run(thread, &file).await
}

/// Every socket is connected before it carries data. A stream ignores an address, but a datagram would go astray.
fn refuse_destination(thread: &Thread, address_length: u32) -> Result<(), Errno> {
    let is_datagram = thread.file(0)?.socket()?.kind() == SocketKind::Datagram;
    if is_datagram && address_length != 0 { Err(Errno::EISCONN) } else { Ok(()) }
}

pub(super) async fn sendto(thread: &mut Thread) -> Result<Return, Errno> {
    refuse_destination(thread, thread.optional(4).map_or(0, |_| thread.argument(5) as u32))?;
    exchange(thread, Direction::Write, Buffers::one(thread, thread.pointer(1), thread.argument(2))?, 3).await
}

pub(super) async fn recvfrom(thread: &mut Thread) -> Result<Return, Errno> {
    let buffers = Buffers::one(thread, thread.pointer(1), thread.argument(2))?;
    let received = exchange(thread, Direction::Read, buffers, 3).await?;
    // A connected socket names no sender.
    if let (Some(_), Some(length)) = (thread.optional(4), thread.optional(5)) {
        thread.write_u32(length, 0)?;
    }
    Ok(received)
}

/// The fields of a `struct msghdr`, each of which begins a pointer's length after the last.
#[derive(Clone, Copy)]
enum Header {
    NameLength = 1,
    Vector = 2,
    VectorLength = 3,
    ControlLength = 5,
}

impl Header {
    fn pointer(self, thread: &Thread) -> Capability {
        thread.pointer(1).offset_by(self as i64 * thread.pointer_size() as i64)
    }

    async fn buffers(thread: &mut Thread) -> Result<Buffers, Errno> {
        let count = thread.read_u32(Self::VectorLength.pointer(thread))?;
        let vector = thread.read_pointer(Self::Vector.pointer(thread)).await?;
        Buffers::vector(thread, vector, count.into()).await
    }
}

pub(super) async fn sendmsg(thread: &mut Thread) -> Result<Return, Errno> {
    if thread.read_u32(Header::ControlLength.pointer(thread))? != 0 {
        return Err(Errno::ENOTSUP);
    }
    let address_length = thread.read_u32(Header::NameLength.pointer(thread))?;
    refuse_destination(thread, address_length)?;
    let buffers = Header::buffers(thread).await?;
    exchange(thread, Direction::Write, buffers, 2).await
}

pub(super) async fn recvmsg(thread: &mut Thread) -> Result<Return, Errno> {
    let buffers = Header::buffers(thread).await?;
    let file = thread.file(0)?;
    let mut transfer = Transfer::new(Direction::Read, buffers, thread.message_flags(2, &file)?);
    let received = transfer.run(thread, &file).await?;
    let flags: u32 = if transfer.was_truncated() { thread.by_abi(0x10, 0x20) } else { 0 };
    thread.write_u32(Header::NameLength.pointer(thread), 0)?;
    // The control data's length, and the flags after it, of which only MSG_TRUNC is ever set.
    let length_size = thread.by_abi(size_of::<u32>(), size_of::<u64>());
    let fields = [&[0; size_of::<u64>()][..length_size], &flags.to_le_bytes()].concat();
    thread.write_bytes(Header::ControlLength.pointer(thread), &fields).map(|()| received)
}

#[derive(Clone, Copy)]
enum SocketOption {
    Error,
    Kind,
    Listening,
    NoSigpipe,
    Switch(Switches),
    /// Setting it is a hint, and reading it tells the real size.
    BufferSize,
    /// It is always on.
    OnlyVersion6,
}

impl SocketOption {
    fn of(thread: &Thread) -> Result<Self, Errno> {
        let is_socket_level = thread.int(1) == thread.by_abi(0xffff, 1);
        Ok(match (thread.int(1), thread.int(2), thread.process.is_pure_capability()) {
            (IPPROTO_TCP, 1, _) => Self::Switch(Switches::NO_DELAY),
            (IPPROTO_IPV6, 27, true) | (IPPROTO_IPV6, 26, false) => Self::OnlyVersion6,
            _ if !is_socket_level => return Err(Errno::ENOPROTOOPT),
            (_, 0x1007, true) | (_, 4, false) => Self::Error,
            (_, 0x1008, true) | (_, 3, false) => Self::Kind,
            (_, 0x2, true) | (_, 30, false) => Self::Listening,
            (_, 0x800, true) => Self::NoSigpipe,
            (_, 0x4, true) | (_, 2, false) => Self::Switch(Switches::REUSE_ADDRESS),
            (_, 0x8, true) | (_, 9, false) => Self::Switch(Switches::KEEP_ALIVE),
            (_, 0x200, true) | (_, 15, false) => Self::Switch(Switches::REUSE_PORT),
            (_, 0x1001 | 0x1002, true) | (_, 7 | 8, false) => Self::BufferSize,
            _ => return Err(Errno::ENOPROTOOPT),
        })
    }
}

pub(super) async fn getsockopt(thread: &mut Thread) -> Result<Return, Errno> {
    let file = thread.file(0)?;
    let socket = file.socket()?;
    let value = match SocketOption::of(thread)? {
        SocketOption::Error => socket.take_error().map_or(0, |errno| thread.by_abi(errno.freebsd(), errno.linux())),
        SocketOption::Kind => KINDS.iter().find(|kind| kind.0 == socket.kind()).map_or(0, |kind| kind.1),
        SocketOption::Listening => socket.is_listening().into(),
        SocketOption::NoSigpipe => file.flags().contains(OpenFlags::NO_SIGPIPE).into(),
        SocketOption::Switch(switch) => socket.switches().lock().contains(switch).into(),
        SocketOption::BufferSize => BUFFER_SIZE,
        SocketOption::OnlyVersion6 => 1,
    };
    let len = thread.read_u32(thread.pointer(4))?.min(4);
    thread.write_bytes(thread.pointer(3), &value.to_le_bytes()[..len as usize])?;
    thread.write_u32(thread.pointer(4), len).map(done)
}

pub(super) async fn setsockopt(thread: &mut Thread) -> Result<Return, Errno> {
    let file = thread.file(0)?;
    let socket = file.socket()?;
    let option = SocketOption::of(thread)?;
    if thread.int(4) < 4 {
        return Err(Errno::EINVAL);
    }
    match (option, thread.read_u32(thread.pointer(3))?) {
        (SocketOption::NoSigpipe, value) => file.set_no_sigpipe(value != 0),
        (SocketOption::Switch(switch), value) => socket.switches().lock().set(switch, value != 0),
        (SocketOption::OnlyVersion6, 0) => return Err(Errno::ENOTSUP),
        (SocketOption::BufferSize | SocketOption::OnlyVersion6, _) => {}
        _ => return Err(Errno::ENOPROTOOPT),
    }
    Ok(Return::ZERO)
}
