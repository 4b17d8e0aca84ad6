//! Everything that one machine can reach.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use capsweep_engine::Engine;
use rustix::fs::OFlags;

use crate::device::{Bytes, Device, Writer};
use crate::host::{HostStream, Reactor, Wire};
use crate::net::{HostSocket, LocalSocket, Names};
use crate::{Domain, Errno, FileSystem, GrantError, Input, IoConfig, OpenFile, OpenFlags, Output, Refusal, SocketKind};

/// A machine's folders, standard streams and network. Clones share them.
///
/// Making one touches the host only to open the granted folders. The temporary folder and the thread that watches
/// host descriptors come into being on first use, and go when the last clone does, unless the folder has
/// [files to keep](FileSystem::kept_files).
#[derive(Clone, Debug)]
pub struct Io(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    config: IoConfig,
    files: FileSystem,
    names: Arc<Names>,
    /// `None` in a repeatable run.
    reactor: Option<Arc<Reactor>>,
    /// For what is shared with a host program. No run repeats once it has started one.
    reactor_in_any_run: Arc<Reactor>,
}

impl Io {
    /// Opens the granted folders.
    pub fn new(engine: Engine, config: IoConfig) -> Result<Self, GrantError> {
        let fixed_time = (!engine.is_parallel()).then(|| engine.wall_clock());
        Self::assemble(engine, config, fixed_time, Names::default())
    }

    /// One that gives files the same times and sockets the same ports, and has none of either yet.
    pub(crate) fn blank_twin(&self, engine: Engine, config: IoConfig) -> Result<Self, GrantError> {
        Self::assemble(engine, config, self.files().fixed_time(), self.0.names.unbound_twin())
    }

    fn assemble(
        engine: Engine,
        config: IoConfig,
        fixed_time: Option<Duration>,
        names: Names,
    ) -> Result<Self, GrantError> {
        let reactor_in_any_run = Arc::<Reactor>::default();
        let reactor = engine.is_parallel().then(|| reactor_in_any_run.clone());
        let files = FileSystem::new(engine, &config, fixed_time, reactor.clone())?;
        Ok(Self(Arc::new(Shared { config, files, names: Arc::new(names), reactor, reactor_in_any_run })))
    }

    /// The files that the guest sees.
    pub fn files(&self) -> &FileSystem {
        &self.0.files
    }

    /// Something that the guest was refused and that the user could grant. Each kind is returned once.
    pub fn take_refusal(&self) -> Option<Refusal> {
        self.files().refusals().take()
    }

    /// Makes a socket. Internet sockets are the host's when tasks run in parallel, and otherwise reach only the
    /// machine's own processes, which keeps the run repeatable.
    pub fn socket(&self, domain: Domain, kind: SocketKind) -> Result<Arc<OpenFile>, Errno> {
        if domain != Domain::Unix && !self.0.config.network {
            self.files().refusals().note(Refusal::Network, || true);
            return Err(Errno::EACCES);
        }
        if kind != SocketKind::Stream {
            return Err(Errno::EPROTONOSUPPORT);
        }
        Ok(match &self.0.reactor {
            Some(reactor) if domain != Domain::Unix => {
                OpenFile::new(HostSocket::new(domain, reactor.clone())?, OpenFlags::READ_WRITE)
            }
            _ => OpenFile::new(LocalSocket::new(domain, self.0.names.clone()), OpenFlags::READ_WRITE),
        })
    }

    pub(crate) fn allows_host_programs(&self) -> bool {
        self.0.config.host_programs && !self.0.config.scratch
    }

    /// One end of a host pipe or socket, whose other end a host program may hold.
    pub(crate) fn wire(&self, fd: OwnedFd) -> Arc<Wire> {
        Arc::new(HostStream::new(fd, Some(self.0.reactor_in_any_run.clone())))
    }

    /// Makes an open file of one of the host's descriptors.
    pub fn adopt(&self, fd: OwnedFd) -> Result<Arc<OpenFile>, Errno> {
        let flags = match rustix::fs::fcntl_getfl(&fd)? & OFlags::RWMODE {
            OFlags::RDONLY => OpenFlags::READ,
            OFlags::WRONLY => OpenFlags::WRITE,
            _ => OpenFlags::READ_WRITE,
        };
        Ok(OpenFile::new(HostStream::new(fd, self.0.reactor.clone()), flags))
    }

    pub(crate) fn standard_streams(&self) -> [Arc<OpenFile>; 3] {
        let IoConfig { stdin, stdout, stderr, .. } = &self.0.config;
        let input = match stdin.clone() {
            Input::Empty => OpenFile::new(Device::Null, OpenFlags::READ),
            Input::Inherit => self.inherit(rustix::stdio::stdin(), OpenFlags::READ),
            Input::Bytes(bytes) => OpenFile::new(Bytes::new(|| bytes), OpenFlags::READ),
            Input::Deferred(supply) => OpenFile::new(Bytes::new(move || supply()), OpenFlags::READ),
        };
        [input, self.output(stdout, rustix::stdio::stdout()), self.output(stderr, rustix::stdio::stderr())]
    }

    fn output(&self, output: &Output, inherited: BorrowedFd<'static>) -> Arc<OpenFile> {
        match output {
            Output::Discard => OpenFile::new(Device::Null, OpenFlags::WRITE),
            Output::Inherit => self.inherit(inherited, OpenFlags::WRITE),
            Output::Capture(captured) => OpenFile::new(captured.clone(), OpenFlags::WRITE),
            Output::Writer(writer) => OpenFile::new(Writer(writer.clone()), OpenFlags::WRITE),
        }
    }

    pub(crate) fn inherit(&self, fd: BorrowedFd<'static>, flags: OpenFlags) -> Arc<OpenFile> {
        OpenFile::new(HostStream::new(fd, self.0.reactor.clone()), flags)
    }
}
