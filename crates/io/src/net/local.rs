//! Sockets whose both ends are inside the machine.

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, Shutdown, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::{Address, Domain, Socket, SocketKind, Switches};
use crate::channel::Duplex;
use crate::watch::Bell;
use crate::{Direction, Errno, FileKind, Io, Object, OpenFile, OpenFlags, Ready, Stat, Watch};

const BACKLOG: usize = 1024;
const EPHEMERAL_PORTS: std::ops::RangeInclusive<u16> = 49152..=u16::MAX;

/// The names that a machine's sockets are bound to.
#[derive(Debug, Default)]
pub(crate) struct Names(Mutex<Table>);

#[derive(Debug, Default)]
struct Table {
    bindings: BTreeMap<Address, Holders>,
    /// Names that are no longer in use are cleared out when the table has grown to this size.
    tidy_at: usize,
    /// Ephemeral ports are handed out in turn.
    last_port: Option<u16>,
}

/// The sockets that have one name: only one, unless all of them share it.
#[derive(Debug, Default)]
struct Holders {
    bindings: VecDeque<Weak<Binding>>,
    is_shared: bool,
}

impl Holders {
    fn are_gone(&self) -> bool {
        self.bindings.iter().all(|binding| binding.strong_count() == 0)
    }

    /// Those that listen take connections in turn.
    fn next_listener(&mut self) -> Option<Arc<Binding>> {
        for _ in 0..self.bindings.len() {
            let Some(binding) = self.bindings.pop_front()?.upgrade() else { continue };
            self.bindings.push_back(Arc::downgrade(&binding));
            if binding.backlog.lock().is_some() {
                return Some(binding);
            }
        }
        None
    }
}

impl Table {
    fn is_free(&self, address: &Address) -> bool {
        self.bindings.get(address).is_none_or(Holders::are_gone)
    }

    fn free_port(&mut self, ip: IpAddr) -> Option<Address> {
        let address = |port| Address::Internet(SocketAddr::new(ip, port));
        let later = self.last_port.into_iter().flat_map(|last| (last..=*EPHEMERAL_PORTS.end()).skip(1));
        self.last_port = later.chain(EPHEMERAL_PORTS).find(|port| self.is_free(&address(*port)));
        self.last_port.map(address)
    }
}

impl Names {
    /// A table without names that hands out the same ports next.
    pub fn unbound_twin(&self) -> Self {
        Self(Mutex::new(Table { last_port: self.0.lock().last_port, ..Table::default() }))
    }

    fn bind(&self, address: Address, shares: bool) -> Result<Arc<Binding>, Errno> {
        let mut table = self.0.lock();
        if table.bindings.len() >= table.tidy_at {
            table.bindings.retain(|_, holders| !holders.are_gone());
            table.tidy_at = 2 * table.bindings.len();
        }
        let address = match address {
            Address::Internet(any) if any.port() == 0 => table.free_port(any.ip()),
            address => Some(address),
        };
        let binding = Arc::new(Binding::new(address.ok_or(Errno::EADDRINUSE)?));
        let holders = table.bindings.entry(binding.address.clone()).or_default();
        holders.bindings.retain(|holder| holder.strong_count() > 0);
        let may_join = shares && holders.is_shared;
        if !holders.bindings.is_empty() && !may_join {
            return Err(Errno::EADDRINUSE);
        }
        holders.is_shared = shares;
        holders.bindings.push_back(Arc::downgrade(&binding));
        Ok(binding)
    }

    fn listener(&self, address: &Address) -> Option<Arc<Binding>> {
        self.0.lock().bindings.get_mut(address)?.next_listener()
    }
}

/// A name, which is taken for as long as this lives.
#[derive(Debug)]
struct Binding {
    address: Address,
    /// The connections that wait to be accepted, once the socket listens.
    backlog: Mutex<Option<VecDeque<Arc<OpenFile>>>>,
    arrived: Bell,
}

impl Binding {
    fn new(address: Address) -> Self {
        Self { address, backlog: Mutex::default(), arrived: Bell::default() }
    }
}

struct Connection {
    duplex: Duplex,
    peer: Address,
}

impl Connection {
    /// Both ends of a connection between the sockets named `first` and `second`.
    fn pair(kind: SocketKind, first: Address, second: Address) -> (Self, Self) {
        let (near, far) = Duplex::pair(kind != SocketKind::Stream);
        (Self { duplex: near, peer: second }, Self { duplex: far, peer: first })
    }
}

pub(crate) struct LocalSocket {
    domain: Domain,
    kind: SocketKind,
    names: Arc<Names>,
    binding: OnceLock<Arc<Binding>>,
    connection: OnceLock<Connection>,
    /// Rung when the socket starts to listen or is connected, and so has other bells to subscribe to.
    opened: Bell,
    switches: Mutex<Switches>,
}

impl LocalSocket {
    pub fn new(domain: Domain, names: Arc<Names>) -> Self {
        Self {
            domain,
            kind: SocketKind::Stream,
            names,
            binding: OnceLock::new(),
            connection: OnceLock::new(),
            opened: Bell::default(),
            switches: Mutex::default(),
        }
    }

    fn connected(domain: Domain, kind: SocketKind, address: Address, connection: Connection) -> Arc<OpenFile> {
        let (binding, connection) = (Arc::new(Binding::new(address)).into(), connection.into());
        let socket = Self { kind, binding, connection, ..Self::new(domain, Arc::default()) };
        OpenFile::new(socket, OpenFlags::READ_WRITE)
    }

    fn connection(&self) -> Result<&Connection, Errno> {
        self.connection.get().ok_or(Errno::ENOTCONN)
    }

    /// An Internet socket gets a port when it first needs one.
    fn bind_if_needed(&self) -> Result<(), Errno> {
        if self.domain == Domain::Unix || self.binding.get().is_some() {
            return Ok(());
        }
        self.bind(&self.domain.unbound())
    }

    fn bell_while_unconnected(&self) -> &Bell {
        self.binding.get().map_or(&self.opened, |binding| &binding.arrived)
    }
}

impl Socket for LocalSocket {
    fn kind(&self) -> SocketKind {
        self.kind
    }

    fn switches(&self) -> &Mutex<Switches> {
        &self.switches
    }

    fn bind(&self, address: &Address) -> Result<(), Errno> {
        let shares = self.domain != Domain::Unix && self.switches.lock().contains(Switches::REUSE_PORT);
        let binding = self.names.bind(self.domain.confine(address, Errno::EADDRNOTAVAIL)?, shares)?;
        self.binding.set(binding).map_err(|_| Errno::EINVAL)
    }

    fn listen(&self) -> Result<(), Errno> {
        if self.connection.get().is_some() {
            return Err(Errno::EINVAL);
        }
        self.bind_if_needed()?;
        self.binding.get().ok_or(Errno::EDESTADDRREQ)?.backlog.lock().get_or_insert_default();
        self.opened.ring();
        Ok(())
    }

    fn is_listening(&self) -> bool {
        self.binding.get().is_some_and(|binding| binding.backlog.lock().is_some())
    }

    fn accept(&self) -> Result<Arc<OpenFile>, Errno> {
        let binding = self.binding.get().ok_or(Errno::EINVAL)?;
        binding.backlog.lock().as_mut().ok_or(Errno::EINVAL)?.pop_front().ok_or(Errno::EAGAIN)
    }

    fn connect(&self, address: &Address) -> Result<(), Errno> {
        if self.connection.get().is_some() || self.is_listening() {
            return Err(Errno::EISCONN);
        }
        let address = self.domain.confine(address, Errno::ENETUNREACH)?;
        let listener = self.names.listener(&address).ok_or(Errno::ECONNREFUSED)?;
        self.bind_if_needed()?;
        let (near, far) = Connection::pair(self.kind, self.local_address()?, address.clone());
        {
            let mut backlog = listener.backlog.lock();
            let backlog = backlog.as_mut().filter(|backlog| backlog.len() < BACKLOG).ok_or(Errno::ECONNREFUSED)?;
            self.connection.set(near).map_err(|_| Errno::EISCONN)?;
            backlog.push_back(Self::connected(self.domain, self.kind, address, far));
        }
        listener.arrived.ring();
        self.opened.ring();
        Ok(())
    }

    fn peek(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        self.connection()?.duplex.incoming.peek(buffer)
    }

    fn shutdown(&self, how: Shutdown) -> Result<(), Errno> {
        let connection = self.connection()?;
        if how != Shutdown::Write {
            connection.duplex.incoming.shut_down(Direction::Read);
        }
        if how != Shutdown::Read {
            connection.duplex.outgoing.shut_down(Direction::Write);
        }
        Ok(())
    }

    fn local_address(&self) -> Result<Address, Errno> {
        Ok(self.binding.get().map_or_else(|| self.domain.unbound(), |binding| binding.address.clone()))
    }

    fn peer_address(&self) -> Result<Address, Errno> {
        Ok(self.connection()?.peer.clone())
    }
}

impl Object for LocalSocket {
    fn stat(&self) -> Result<Stat, Errno> {
        Ok(Stat::anonymous(FileKind::Socket))
    }

    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        self.connection()?.duplex.incoming.read(buffer)
    }

    fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        self.connection()?.duplex.outgoing.write(data)
    }

    fn poll(&self, direction: Direction) -> Option<Ready> {
        if let Some(connection) = self.connection.get() {
            return connection.duplex.channel(direction).poll(direction);
        }
        let waiting = self.binding.get()?.backlog.lock().as_ref()?.len() as u64;
        (direction == Direction::Read && waiting > 0).then_some(Ready { amount: waiting, ended: false })
    }

    fn subscribe(&self, direction: Direction, watch: &mut Watch) {
        if self.connection.get().is_none() {
            watch.listen(&self.opened);
        }
        match self.connection.get() {
            Some(connection) => connection.duplex.channel(direction).subscribe(direction, watch),
            None => watch.listen(self.bell_while_unconnected()),
        }
    }

    fn changes(&self, direction: Direction) -> u64 {
        match self.connection.get() {
            Some(connection) => connection.duplex.channel(direction).changes(direction),
            None => self.bell_while_unconnected().rings(),
        }
    }

    fn share_with_host(&self, io: &Io) -> Result<Option<OwnedFd>, Errno> {
        let connection = self.connection.get().filter(|_| self.kind == SocketKind::Stream);
        connection.map_or(Ok(None), |connection| connection.duplex.share_as_socket(io))
    }

    fn as_socket(&self) -> Option<&dyn Socket> {
        Some(self)
    }
}

/// Makes two sockets that are connected to each other.
pub fn socket_pair(kind: SocketKind) -> (Arc<OpenFile>, Arc<OpenFile>) {
    let unnamed = || Domain::Unix.unbound();
    let (first, second) = Connection::pair(kind, unnamed(), unnamed());
    let socket = |connection| LocalSocket::connected(Domain::Unix, kind, unnamed(), connection);
    (socket(first), socket(second))
}
