//! TCP sockets on the host's loopback interface.

use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustix::net::{self, AddressFamily, RecvFlags, SocketAddrAny, SocketType, sockopt};

use super::{Address, Domain, Socket, SocketKind, Switches};
use crate::host::{Reactor, Readiness};
use crate::{Direction, Errno, FileKind, Io, Object, OpenFile, OpenFlags, Ready, Stat, Watch};

const BACKLOG: i32 = 1024;

pub(crate) struct HostSocket {
    fd: OwnedFd,
    domain: Domain,
    listening: AtomicBool,
    dialled: AtomicBool,
    readiness: Readiness,
    reactor: Arc<Reactor>,
    switches: Mutex<Switches>,
}

impl HostSocket {
    pub fn new(domain: Domain, reactor: Arc<Reactor>) -> Result<Self, Errno> {
        let family = if domain == Domain::Inet6 { AddressFamily::INET6 } else { AddressFamily::INET };
        Self::adopt(net::socket(family, SocketType::STREAM, None)?, domain, false, reactor)
    }

    fn adopt(fd: OwnedFd, domain: Domain, connected: bool, reactor: Arc<Reactor>) -> Result<Self, Errno> {
        rustix::io::fcntl_setfd(&fd, rustix::io::FdFlags::CLOEXEC)?;
        rustix::io::ioctl_fionbio(&fd, true)?;
        // With these two, a socket behaves as it does in a repeatable run: no delay, and no port left in TIME_WAIT.
        sockopt::set_tcp_nodelay(&fd, true)?;
        sockopt::set_socket_reuseaddr(&fd, true)?;
        let readiness = Readiness::new(reactor.clone());
        Ok(Self {
            fd,
            domain,
            listening: false.into(),
            dialled: connected.into(),
            readiness,
            reactor,
            switches: Mutex::default(),
        })
    }

    /// The host reports a fresh socket as hung up, which tokio would remember for good: it is not watched until then.
    fn is_open(&self) -> bool {
        self.is_listening() || self.dialled.load(Ordering::Relaxed)
    }

    fn confine(&self, address: &Address, refusal: Errno) -> Result<SocketAddr, Errno> {
        match self.domain.confine(address, refusal)? {
            Address::Internet(address) => Ok(address),
            Address::Unix(_) => Err(Errno::EAFNOSUPPORT),
        }
    }
}

fn internet(address: SocketAddrAny) -> Result<Address, Errno> {
    Ok(Address::Internet(address.try_into()?))
}

impl Socket for HostSocket {
    fn kind(&self) -> SocketKind {
        SocketKind::Stream
    }

    fn switches(&self) -> &Mutex<Switches> {
        &self.switches
    }

    fn bind(&self, address: &Address) -> Result<(), Errno> {
        sockopt::set_socket_reuseport(&self.fd, self.switches.lock().contains(Switches::REUSE_PORT))?;
        Ok(net::bind(&self.fd, &self.confine(address, Errno::EADDRNOTAVAIL)?)?)
    }

    fn listen(&self) -> Result<(), Errno> {
        // Left to itself, the host would bind it to every interface.
        let address = self.local_address()?;
        if !matches!(address, Address::Internet(address) if address.ip().is_loopback()) {
            self.bind(&self.domain.unbound())?;
        }
        net::listen(&self.fd, BACKLOG)?;
        self.listening.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn is_listening(&self) -> bool {
        self.listening.load(Ordering::Relaxed)
    }

    fn accept(&self) -> Result<Arc<OpenFile>, Errno> {
        let socket = Self::adopt(net::accept(&self.fd)?, self.domain, true, self.reactor.clone())?;
        Ok(OpenFile::new(socket, OpenFlags::READ_WRITE))
    }

    fn connect(&self, address: &Address) -> Result<(), Errno> {
        let outcome = net::connect(&self.fd, &self.confine(address, Errno::ENETUNREACH)?);
        self.dialled.store(true, Ordering::Relaxed);
        Ok(outcome?)
    }

    fn peek(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        Ok(net::recv(&self.fd, buffer, RecvFlags::PEEK)?.0)
    }

    fn shutdown(&self, how: Shutdown) -> Result<(), Errno> {
        let how = match how {
            Shutdown::Read => net::Shutdown::Read,
            Shutdown::Write => net::Shutdown::Write,
            Shutdown::Both => net::Shutdown::Both,
        };
        Ok(net::shutdown(&self.fd, how)?)
    }

    fn local_address(&self) -> Result<Address, Errno> {
        internet(net::getsockname(&self.fd)?)
    }

    fn peer_address(&self) -> Result<Address, Errno> {
        internet(net::getpeername(&self.fd)?.ok_or(Errno::ENOTCONN)?)
    }

    fn take_error(&self) -> Option<Errno> {
        sockopt::socket_error(&self.fd).flatten().err().map(Errno::from)
    }
}

impl Object for HostSocket {
    fn stat(&self) -> Result<Stat, Errno> {
        Ok(Stat::anonymous(FileKind::Socket))
    }

    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        Ok(rustix::io::read(&self.fd, buffer)?)
    }

    fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        Ok(rustix::io::write(&self.fd, data)?)
    }

    fn poll(&self, direction: Direction) -> Option<Ready> {
        let ready = Readiness::poll(self.fd.as_fd(), direction)?;
        Some(if self.is_listening() { Ready { amount: 1, ended: false } } else { ready })
    }

    fn subscribe(&self, direction: Direction, watch: &mut Watch) {
        if self.is_open() {
            self.readiness.subscribe(self.fd.as_fd(), direction, watch);
        }
    }

    fn changes(&self, direction: Direction) -> u64 {
        if self.is_open() { self.readiness.changes(self.fd.as_fd(), direction) } else { 0 }
    }

    fn share_with_host(&self, _: &Io) -> Result<Option<OwnedFd>, Errno> {
        Ok(Some(self.fd.try_clone()?))
    }

    fn as_socket(&self) -> Option<&dyn Socket> {
        Some(self)
    }
}
