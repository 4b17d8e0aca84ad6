//! Host descriptors that can make a guest wait: inherited standard streams, named pipes and sockets.

use std::collections::VecDeque;
use std::io::{Read, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::FileType;
use tokio::io::unix::AsyncFd;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::channel::ATOMIC_WRITE;
use crate::watch::Bell;
use crate::{Direction, Errno, FileKind, Object, Ready, Stat, Watch};

/// How long a repeatable run waits for input before it looks whether it has been asked to stop.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// A tokio runtime that watches host descriptors. Its thread starts when a guest first waits for one.
#[derive(Debug, Default)]
pub(crate) struct Reactor(OnceLock<Result<Running, Errno>>);

#[derive(Debug)]
struct Running {
    handle: Handle,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl Reactor {
    fn handle(&self) -> Result<&Handle, Errno> {
        let start = || {
            let runtime = Builder::new_current_thread().enable_io().build()?;
            let (stop, stopped) = oneshot::channel();
            let handle = runtime.handle().clone();
            let run = move || drop(runtime.block_on(stopped));
            Ok(Running { handle, stop, thread: std::thread::Builder::new().name("capsweep-io".into()).spawn(run)? })
        };
        self.0.get_or_init(start).as_ref().map(|running| &running.handle).map_err(|errno| *errno)
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        if let Some(Ok(Running { stop, thread, .. })) = self.0.take() {
            drop(stop);
            // A panic there has been printed already, and there is nothing else to clean up.
            let _ = thread.join();
        }
    }
}

/// The readiness of one host descriptor. The level comes from `poll`; tokio only says when to look again.
pub(crate) struct Readiness {
    /// A duplicate, so that the registration cannot outlive what it names.
    registration: OnceLock<Result<AsyncFd<OwnedFd>, Errno>>,
    bells: [Arc<Bell>; 2],
    /// Whether each direction has had its last edge.
    closed: [AtomicBool; 2],
    reactor: Arc<Reactor>,
}

impl Readiness {
    pub fn new(reactor: Arc<Reactor>) -> Self {
        Self { registration: OnceLock::new(), bells: Default::default(), closed: Default::default(), reactor }
    }

    pub fn poll(fd: BorrowedFd<'_>, direction: Direction) -> Option<Ready> {
        let wanted = if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT };
        let mut request = [PollFd::new(&fd, wanted)];
        // An error counts as ready: the operation that follows reports it.
        if rustix::event::poll(&mut request, Some(&Timespec::default())) == Ok(0) {
            return None;
        }
        let broken = request[0].revents().intersects(PollFlags::HUP | PollFlags::ERR);
        Some(match (direction, rustix::io::ioctl_fionread(fd)) {
            (Direction::Read, Ok(amount)) => Ready { amount, ended: broken || amount == 0 },
            (Direction::Read, Err(_)) => Ready { amount: 1, ended: broken },
            (Direction::Write, _) => Ready { amount: ATOMIC_WRITE as u64, ended: broken },
        })
    }

    pub fn subscribe(&self, fd: BorrowedFd<'_>, direction: Direction, watch: &mut Watch) {
        watch.listen(&self.bells[direction as usize]);
        self.arm(fd, direction);
    }

    pub fn changes(&self, fd: BorrowedFd<'_>, direction: Direction) -> u64 {
        self.arm(fd, direction);
        self.bells[direction as usize].rings()
    }

    /// Has tokio ring the bell at the next edge, and rings it for any edge that came while nobody was asking.
    fn arm(&self, fd: BorrowedFd<'_>, direction: Direction) {
        let register = || {
            let _runtime = self.reactor.handle()?.enter();
            #[allow(deprecated, reason = "it is unsound only for types that do not own their descriptor")]
            Ok(AsyncFd::new(fd.try_clone_to_owned()?)?)
        };
        // Files cannot be registered, and never need to be.
        let Ok(registration) = self.registration.get_or_init(register) else { return };
        let bell = &self.bells[direction as usize];
        let waker = Waker::from(bell.clone());
        let context = &mut Context::from_waker(&waker);
        while let Poll::Ready(Ok(mut edge)) = match direction {
            Direction::Read => registration.poll_read_ready(context),
            Direction::Write => registration.poll_write_ready(context),
        } {
            let closed = edge.ready().is_read_closed() || edge.ready().is_write_closed();
            if closed && self.closed[direction as usize].swap(true, Ordering::Relaxed) {
                break;
            }
            bell.ring();
            edge.clear_ready();
        }
    }
}

/// One end of a pipe or socket pair that has moved to the host.
pub(crate) type Wire = HostStream<OwnedFd>;

/// A standard stream of the host process, or a named pipe or device in a granted folder.
pub(crate) struct HostStream<F> {
    fd: F,
    /// `None` in a repeatable run, where the whole machine waits for the host and so never sees its timing.
    readiness: Option<Readiness>,
    kind: OnceLock<FileKind>,
    /// In a repeatable run: what has been read beyond the line that the guest was given.
    ahead: Mutex<VecDeque<u8>>,
    /// Held from finding room until using it.
    writing: Mutex<()>,
}

impl HostStream<BorrowedFd<'static>> {
    pub fn standard_stream(&self) -> BorrowedFd<'static> {
        self.fd
    }
}

impl<F: AsFd> HostStream<F> {
    pub fn new(fd: F, reactor: Option<Arc<Reactor>>) -> Self {
        let readiness = reactor.map(Readiness::new);
        Self { fd, readiness, kind: OnceLock::new(), ahead: Mutex::default(), writing: Mutex::default() }
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }

    fn kind(&self) -> FileKind {
        *self.kind.get_or_init(|| match rustix::fs::fstat(&self.fd).map(|stat| FileType::from_raw_mode(stat.st_mode)) {
            Ok(FileType::RegularFile) => FileKind::Regular,
            Ok(FileType::Fifo | FileType::Socket) => FileKind::Pipe,
            _ => FileKind::Device,
        })
    }

    fn can_wait(&self) -> bool {
        self.readiness.is_some() && self.kind() != FileKind::Regular
    }

    /// Runs `operation`, waiting on the host if someone else has made the descriptor non-blocking.
    fn blocking(
        &self,
        wanted: PollFlags,
        mut operation: impl FnMut() -> rustix::io::Result<usize>,
    ) -> Result<usize, Errno> {
        loop {
            match operation() {
                Err(rustix::io::Errno::AGAIN) => drop(rustix::event::poll(&mut [PollFd::new(&self.fd, wanted)], None)),
                Err(rustix::io::Errno::INTR) => {}
                done => return Ok(done?),
            }
        }
    }

    /// Reads up to the end of a line, so that the result does not depend on how the host's pipe cut the data up.
    fn read_line(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        let mut ahead = self.ahead.lock();
        let length = loop {
            if let Some(newline) = ahead.iter().take(buffer.len()).position(|byte| *byte == b'\n') {
                break newline + 1;
            }
            if ahead.len() >= buffer.len() {
                break buffer.len();
            }
            if rustix::event::poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], Some(&PATIENCE))? == 0 {
                return Err(Errno::EINTR);
            }
            match self.blocking(PollFlags::IN, || rustix::io::read(&self.fd, &mut *buffer))? {
                0 => break ahead.len(),
                count => ahead.extend(&buffer[..count]),
            }
        };
        ahead.read_exact(&mut buffer[..length])?;
        Ok(length)
    }
}

impl<F: AsFd + Send + Sync + 'static> Object for HostStream<F> {
    fn stat(&self) -> Result<Stat, Errno> {
        let size = if self.kind() == FileKind::Regular { rustix::fs::fstat(&self.fd)?.st_size as u64 } else { 0 };
        Ok(Stat { size, ..Stat::anonymous(self.kind()) })
    }

    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        if self.readiness.is_none() && self.kind() != FileKind::Regular {
            return self.read_line(buffer);
        }
        // The descriptor is shared with other host processes, so it is not ours to make non-blocking.
        let _one_reader = self.ahead.lock();
        self.poll(Direction::Read).ok_or(Errno::EAGAIN)?;
        Ok(rustix::io::read(&self.fd, buffer)?)
    }

    fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        if self.can_wait() {
            let _one_writer = self.writing.lock();
            self.poll(Direction::Write).ok_or(Errno::EAGAIN)?;
            return Ok(rustix::io::write(&self.fd, &data[..data.len().min(ATOMIC_WRITE)])?);
        }
        let mut written = 0;
        while written < data.len() {
            match self.blocking(PollFlags::OUT, || rustix::io::write(&self.fd, &data[written..])) {
                Err(errno) if written == 0 => return Err(errno),
                Ok(0) | Err(_) => break,
                Ok(count) => written += count,
            }
        }
        Ok(written)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, Errno> {
        Ok(rustix::io::pread(&self.fd, buffer, offset)?)
    }

    fn write_at(&self, data: &[u8], offset: u64) -> Result<usize, Errno> {
        Ok(rustix::io::pwrite(&self.fd, data, offset)?)
    }

    fn seek(&self, to: SeekFrom) -> Result<u64, Errno> {
        let to = match to {
            SeekFrom::Start(offset) => rustix::fs::SeekFrom::Start(offset),
            SeekFrom::End(offset) => rustix::fs::SeekFrom::End(offset),
            SeekFrom::Current(offset) => rustix::fs::SeekFrom::Current(offset),
        };
        Ok(rustix::fs::seek(&self.fd, to)?)
    }

    fn poll(&self, direction: Direction) -> Option<Ready> {
        if self.can_wait() { Readiness::poll(self.fd.as_fd(), direction) } else { Some(Ready::default()) }
    }

    fn subscribe(&self, direction: Direction, watch: &mut Watch) {
        if let Some(readiness) = &self.readiness {
            readiness.subscribe(self.fd.as_fd(), direction, watch);
        }
    }

    fn changes(&self, direction: Direction) -> u64 {
        self.readiness.as_ref().map_or(0, |readiness| readiness.changes(self.fd.as_fd(), direction))
    }

    fn host_descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.fd.as_fd())
    }

    fn terminal_modes(&self) -> Option<crate::TerminalModes> {
        rustix::termios::tcgetattr(&self.fd).ok().map(crate::TerminalModes)
    }

    fn terminal_size(&self) -> Option<(u16, u16)> {
        rustix::termios::tcgetwinsize(&self.fd).ok().map(|size| (size.ws_row, size.ws_col))
    }
}
