//! Sockets.

use std::net::{IpAddr, Shutdown, SocketAddr};
use std::sync::Arc;

use bitflags::bitflags;
use capsweep_cap::Capability;
use capsweep_io::{Address, Direction, Domain, Errno, Fd, OpenFile, OpenFlags, SocketKind, Switches, socket_pair};
use capsweep_os::{Argument, Layout, Place, Pointer, Raw, Thread};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::buffers::Buffers;
use crate::descriptors::return_pair;
use crate::transfer::{Manner, Transfer};
use crate::{Numbers, SocketAbi};

const AF_UNIX: u8 = 1;
const AF_INET: u8 = 2;
pub const IPPROTO_TCP: i32 = 6;
pub const IPPROTO_IPV6: i32 = 41;
/// The size of a `struct sockaddr_storage`.
const LONGEST_ADDRESS: usize = 128;
/// What `SO_SNDBUF` and `SO_RCVBUF` report.
const BUFFER_SIZE: u32 = 64 << 10;
const KINDS: Numbers<SocketKind> =
    Numbers(&[(1, SocketKind::Stream), (2, SocketKind::Datagram), (5, SocketKind::Packet)]);
/// The bits of a socket's type that are not flags.
const KIND_BITS: u32 = 0xf;

bitflags! {
    /// The `SOCK_*` flags.
    #[derive(Clone, Copy)]
    pub struct SocketFlags: u32 {
        const NONBLOCK = 1 << 0;
        const CLOSE_ON_EXEC = 1 << 1;
    }

    /// The `MSG_*` flags.
    #[derive(Clone, Copy)]
    pub struct MessageFlags: u32 {
        const PEEK = 1 << 0;
        const DONT_WAIT = 1 << 1;
        const WAIT_FOR_ALL = 1 << 2;
        const NO_SIGNAL = 1 << 3;
        const TRUNCATED = 1 << 4;
        const OUT_OF_BAND = 1 << 5;
        const ERROR_QUEUE = 1 << 6;
    }
}

impl<A: SocketAbi> Argument<A> for SocketFlags {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        Ok(A::SOCKET_FLAGS.decode(raw.bits()))
    }
}

impl<A: SocketAbi> Argument<A> for MessageFlags {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        Ok(A::MESSAGE_FLAGS.decode(raw.bits()))
    }
}

impl MessageFlags {
    fn manner(self, file: &OpenFile) -> Result<Manner, Errno> {
        let is_stream = file.socket()?.kind() == SocketKind::Stream;
        // Each of these would change what a call returns.
        if self.intersects(Self::OUT_OF_BAND | Self::TRUNCATED | Self::ERROR_QUEUE) {
            return Err(Errno::ENOTSUP);
        }
        Ok(Manner {
            offset: None,
            peek: self.contains(Self::PEEK),
            dont_wait: self.contains(Self::DONT_WAIT),
            wait_for_all: self.contains(Self::WAIT_FOR_ALL) && is_stream,
            no_signal: self.contains(Self::NO_SIGNAL),
        })
    }
}

/// What a `struct sockaddr` may begin with.
pub struct AddressHeader {
    pub length: u8,
    pub family: u8,
}

/// A `struct sockaddr_in` after its header.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Internet {
    port: [u8; 2],
    address: [u8; 4],
    zeros: [u8; 8],
}

/// A `struct sockaddr_in6` after its header, without the scope that may follow.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Internet6 {
    port: [u8; 2],
    flow: [u8; 4],
    address: [u8; 16],
}

fn domain<A: SocketAbi>(family: i32) -> Result<Domain, Errno> {
    match u8::try_from(family) {
        Ok(AF_UNIX) => Ok(Domain::Unix),
        Ok(AF_INET) => Ok(Domain::Inet),
        Ok(family) if family == A::AF_INET6 => Ok(Domain::Inet6),
        _ => Err(Errno::EAFNOSUPPORT),
    }
}

fn socket_kind(kind: u32) -> Result<SocketKind, Errno> {
    KINDS.decode(kind & KIND_BITS).ok_or(Errno::EPROTONOSUPPORT)
}

fn prefix<T: Layout>(bytes: &[u8]) -> Result<T, Errno> {
    T::read_from_prefix(bytes).map(|(value, _)| value).map_err(|_| Errno::EINVAL)
}

fn read_address<A: SocketAbi>(thread: &mut Thread, from: Pointer, length: u32) -> Result<Address, Errno> {
    let mut storage = [0; LONGEST_ADDRESS];
    thread.read_bytes(from, storage.get_mut(..length as usize).ok_or(Errno::EINVAL)?)?;
    let header: AddressHeader = prefix::<A::AddressHeader>(&storage)?.into();
    let body = storage.get(size_of::<A::AddressHeader>()..length as usize).unwrap_or_default();
    let internet = |ip: IpAddr, port| Address::Internet(SocketAddr::new(ip, u16::from_be_bytes(port)));
    match domain::<A>(header.family.into())? {
        Domain::Inet => prefix(body).map(|Internet { port, address, .. }| internet(address.into(), port)),
        Domain::Inet6 => prefix(body).map(|Internet6 { port, address, .. }| internet(address.into(), port)),
        Domain::Unix if body.is_empty() => Err(Errno::EINVAL),
        Domain::Unix => {
            // A name that begins with a NUL is an abstract one, and all its bytes count.
            let end = body.iter().position(|byte| *byte == 0).filter(|end| *end > 0).unwrap_or(body.len());
            Ok(Address::Unix(body[..end].to_vec()))
        }
        _ => Err(Errno::EAFNOSUPPORT),
    }
}

/// Stores as much of an address as the `socklen_t` at `length` has room for, and sets that to its whole size.
fn return_address<A: SocketAbi>(
    thread: &mut Thread,
    to: Pointer,
    length: Pointer,
    address: &Address,
) -> Result<(), Errno> {
    const NO_SCOPE: [u8; 4] = [0; 4];
    let (family, body) = match address {
        Address::Unix(path) if path.first().is_some_and(|first| *first != 0) => (AF_UNIX, [path, &[0][..]].concat()),
        Address::Unix(path) => (AF_UNIX, path.clone()),
        Address::Internet(address) => {
            let port = address.port().to_be_bytes();
            match address.ip() {
                IpAddr::V4(ip) => (AF_INET, Internet { port, address: ip.octets(), zeros: [0; 8] }.as_bytes().to_vec()),
                IpAddr::V6(ip) => {
                    let body = Internet6 { port, flow: [0; 4], address: ip.octets() };
                    (A::AF_INET6, [body.as_bytes(), &NO_SCOPE].concat())
                }
            }
        }
    };
    let size = size_of::<A::AddressHeader>() + body.len();
    let header = A::AddressHeader::from(AddressHeader { length: size as u8, family });
    let bytes = [header.as_bytes(), &body].concat();
    let room = thread.read_u32(length)? as usize;
    thread.write_bytes(to, &bytes[..size.min(room)])?;
    thread.write_u32(length, size as u32)
}

pub async fn socket<A: SocketAbi>(thread: &mut Thread, family: i32, kind: u32, protocol: i32) -> Result<Fd, Errno> {
    if !matches!(protocol, 0 | IPPROTO_TCP) {
        return Err(Errno::EPROTONOSUPPORT);
    }
    let flags = A::SOCKET_FLAGS.decode(kind);
    let file = thread.descriptors().io().socket(domain::<A>(family)?, socket_kind(kind)?)?;
    file.set_nonblocking(flags.contains(SocketFlags::NONBLOCK));
    thread.descriptors().insert(file, flags.contains(SocketFlags::CLOSE_ON_EXEC))
}

pub async fn socketpair<A: SocketAbi>(
    thread: &mut Thread,
    family: i32,
    kind: u32,
    _protocol: i32,
    to: Pointer,
) -> Result<(), Errno> {
    if domain::<A>(family)? != Domain::Unix {
        return Err(Errno::ENOTSUP);
    }
    let flags = A::SOCKET_FLAGS.decode(kind);
    let files = socket_pair(socket_kind(kind)?);
    return_pair(thread, to, files, flags.contains(SocketFlags::NONBLOCK), flags.contains(SocketFlags::CLOSE_ON_EXEC))
}

pub async fn bind<A: SocketAbi>(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    address: Pointer,
    length: u32,
) -> Result<(), Errno> {
    file.socket()?.bind(&read_address::<A>(thread, address, length)?)
}

pub async fn listen(_: &mut Thread, file: Arc<OpenFile>, _backlog: i32) -> Result<(), Errno> {
    file.socket()?.listen()
}

pub async fn connect<A: SocketAbi>(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    address: Pointer,
    length: u32,
) -> Result<(), Errno> {
    let address = read_address::<A>(thread, address, length)?;
    let engine = thread.engine().clone();
    let started = file.socket()?.connect(&address);
    if started != Err(Errno::EINPROGRESS) || file.is_nonblocking() {
        return started;
    }
    while file.poll(Direction::Write).is_none() {
        thread.block("a connection to be made", file.ready(Direction::Write, &engine)).await?;
    }
    file.socket()?.take_error().map_or(Ok(()), Err)
}

pub async fn accept4<A: SocketAbi>(
    thread: &mut Thread,
    listener: Arc<OpenFile>,
    to: Option<Pointer>,
    length: Pointer,
    flags: SocketFlags,
) -> Result<Fd, Errno> {
    let engine = thread.engine().clone();
    let connection = loop {
        let accepted = listener.socket()?.accept();
        if listener.is_nonblocking() || !matches!(accepted, Err(Errno::EAGAIN)) {
            break accepted?;
        }
        thread.block("a connection to accept", listener.ready(Direction::Read, &engine)).await?;
    };
    connection.set_nonblocking(flags.contains(SocketFlags::NONBLOCK));
    if let Some(to) = to {
        let peer = connection.socket()?.peer_address().map_err(|_| Errno::ECONNABORTED)?;
        return_address::<A>(thread, to, length, &peer)?;
    }
    thread.descriptors().insert(connection, flags.contains(SocketFlags::CLOSE_ON_EXEC))
}

pub async fn shutdown(_: &mut Thread, file: Arc<OpenFile>, how: u32) -> Result<(), Errno> {
    const WAYS: Numbers<Shutdown> = Numbers(&[(0, Shutdown::Read), (1, Shutdown::Write), (2, Shutdown::Both)]);
    file.socket()?.shutdown(WAYS.decode(how).ok_or(Errno::EINVAL)?)
}

pub async fn getsockname<A: SocketAbi>(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    to: Pointer,
    length: Pointer,
) -> Result<(), Errno> {
    return_address::<A>(thread, to, length, &file.socket()?.local_address()?)
}

pub async fn getpeername<A: SocketAbi>(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    to: Pointer,
    length: Pointer,
) -> Result<(), Errno> {
    return_address::<A>(thread, to, length, &file.socket()?.peer_address()?)
}

/// Every socket is connected before it carries data. A stream ignores an address, but a datagram would go astray.
fn refuse_destination(file: &OpenFile, address_length: u32) -> Result<(), Errno> {
    let is_datagram = file.socket()?.kind() == SocketKind::Datagram;
    if is_datagram && address_length != 0 { Err(Errno::EISCONN) } else { Ok(()) }
}

pub async fn sendto(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    buffer: Pointer,
    size: u64,
    flags: MessageFlags,
    to: Option<Pointer>,
    length: u32,
) -> Result<u64, Errno> {
    refuse_destination(&file, to.map_or(0, |_| length))?;
    let buffers = Buffers::one(thread, buffer, size)?;
    Transfer::new(Direction::Write, buffers, flags.manner(&file)?).run(thread, &file).await
}

pub async fn recvfrom(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    buffer: Pointer,
    size: u64,
    flags: MessageFlags,
    from: Option<Pointer>,
    length: Option<Pointer>,
) -> Result<u64, Errno> {
    let buffers = Buffers::one(thread, buffer, size)?;
    let received = Transfer::new(Direction::Read, buffers, flags.manner(&file)?).run(thread, &file).await?;
    // A connected socket names no sender.
    thread.write_if_asked(from.and(length), &0_u32)?;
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
    fn of(self, thread: &Thread, message: Pointer) -> Capability {
        message.at(thread, self as usize * thread.pointers().size() as usize)
    }
}

async fn message_buffers(thread: &mut Thread, message: Pointer) -> Result<Buffers, Errno> {
    let count = thread.read_u32(Header::VectorLength.of(thread, message))?;
    let vector = thread.read_pointer(Header::Vector.of(thread, message)).await?;
    Buffers::vector(thread, vector, count.into()).await
}

pub async fn sendmsg(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    message: Pointer,
    flags: MessageFlags,
) -> Result<u64, Errno> {
    if thread.read_u32(Header::ControlLength.of(thread, message))? != 0 {
        return Err(Errno::ENOTSUP);
    }
    refuse_destination(&file, thread.read_u32(Header::NameLength.of(thread, message))?)?;
    let buffers = message_buffers(thread, message).await?;
    Transfer::new(Direction::Write, buffers, flags.manner(&file)?).run(thread, &file).await
}

pub async fn recvmsg<A: SocketAbi>(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    message: Pointer,
    flags: MessageFlags,
) -> Result<u64, Errno> {
    let buffers = message_buffers(thread, message).await?;
    let mut transfer = Transfer::new(Direction::Read, buffers, flags.manner(&file)?);
    let received = transfer.run(thread, &file).await?;
    let outcome = if transfer.was_truncated() { MessageFlags::TRUNCATED } else { MessageFlags::empty() };
    let tail = A::MessageTail::from(A::MESSAGE_FLAGS.encode(outcome));
    thread.write_u32(Header::NameLength.of(thread, message), 0)?;
    thread.write(Header::ControlLength.of(thread, message), &tail).map(|()| received)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SocketOption {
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

pub async fn getsockopt<A: SocketAbi>(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    level: i32,
    name: i32,
    to: Pointer,
    length: Pointer,
) -> Result<(), Errno> {
    let socket = file.socket()?;
    let value = match A::SOCKET_OPTIONS.decode((level, name)).ok_or(Errno::ENOPROTOOPT)? {
        SocketOption::Error => socket.take_error().map_or(0, |errno| thread.personality().error_number(errno)),
        SocketOption::Kind => KINDS.encode(socket.kind()).unwrap_or(0),
        SocketOption::Listening => socket.is_listening().into(),
        SocketOption::NoSigpipe => file.flags().contains(OpenFlags::NO_SIGPIPE).into(),
        SocketOption::Switch(switch) => socket.switches().lock().contains(switch).into(),
        SocketOption::BufferSize => BUFFER_SIZE,
        SocketOption::OnlyVersion6 => 1,
    };
    let len = thread.read_u32(length)?.min(size_of::<u32>() as u32);
    thread.write_bytes(to, &value.to_le_bytes()[..len as usize])?;
    thread.write_u32(length, len)
}

pub async fn setsockopt<A: SocketAbi>(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    level: i32,
    name: i32,
    from: Pointer,
    length: i32,
) -> Result<(), Errno> {
    let socket = file.socket()?;
    let option = A::SOCKET_OPTIONS.decode((level, name)).ok_or(Errno::ENOPROTOOPT)?;
    if length < size_of::<u32>() as i32 {
        return Err(Errno::EINVAL);
    }
    match (option, thread.read_u32(from)?) {
        (SocketOption::NoSigpipe, value) => file.set_no_sigpipe(value != 0),
        (SocketOption::Switch(switch), value) => socket.switches().lock().set(switch, value != 0),
        (SocketOption::OnlyVersion6, 0) => return Err(Errno::ENOTSUP),
        (SocketOption::BufferSize | SocketOption::OnlyVersion6, _) => {}
        _ => return Err(Errno::ENOPROTOOPT),
    }
    Ok(())
}
