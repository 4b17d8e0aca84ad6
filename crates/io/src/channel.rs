//! One-way buffers inside the machine, and the pairs of them that make pipes and connected sockets.

mod moving;

use std::collections::VecDeque;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::net::{RecvFlags, Shutdown};

use crate::host::Wire;
use crate::watch::Bell;
use crate::{Direction, Errno, FileKind, Io, Object, OpenFile, OpenFlags, Ready, Stat, Watch};

const CAPACITY: usize = 64 << 10;
/// `PIPE_BUF`: a write of up to this many bytes is never split.
pub(crate) const ATOMIC_WRITE: usize = 4096;
const MAX_MESSAGES: usize = 1024;

#[derive(Default)]
struct Buffer {
    bytes: VecDeque<u8>,
    /// The length of each message, if the channel keeps them apart.
    messages: Option<VecDeque<usize>>,
    reader_gone: bool,
    writer_gone: bool,
    /// Whether the host holds the bytes, because a host program shares an end.
    has_moved: bool,
    /// Once it has moved: the host's end for each direction, until that is closed.
    wires: [Option<Arc<Wire>>; 2],
}

impl Buffer {
    fn wire(&self, direction: Direction) -> Option<&Wire> {
        self.wires[direction as usize].as_deref()
    }

    fn is_empty(&self) -> bool {
        self.messages.as_ref().map_or(self.bytes.is_empty(), VecDeque::is_empty)
    }

    fn room(&self) -> usize {
        let crowded = self.messages.as_ref().is_some_and(|messages| messages.len() >= MAX_MESSAGES);
        if crowded { 0 } else { CAPACITY.saturating_sub(self.bytes.len()) }
    }
}

#[derive(Default)]
pub(crate) struct Channel {
    buffer: Mutex<Buffer>,
    readable: Bell,
    writable: Bell,
}

impl Channel {
    fn new(keeps_messages: bool) -> Arc<Self> {
        let buffer = Buffer { messages: keeps_messages.then(VecDeque::new), ..Buffer::default() };
        Arc::new(Self { buffer: Mutex::new(buffer), ..Self::default() })
    }

    /// Copies out what is next, without removing it.
    pub fn peek(&self, target: &mut [u8]) -> Result<usize, Errno> {
        let buffer = self.buffer.lock();
        match buffer.wire(Direction::Read) {
            Some(wire) => Ok(rustix::net::recv(wire.fd(), target, RecvFlags::PEEK | RecvFlags::DONTWAIT)?.0),
            None => Self::copy_front(&buffer, target),
        }
    }

    fn copy_front(buffer: &Buffer, target: &mut [u8]) -> Result<usize, Errno> {
        if buffer.is_empty() && !target.is_empty() && !buffer.writer_gone && !buffer.reader_gone {
            return Err(Errno::EAGAIN);
        }
        let next = buffer.messages.as_ref().and_then(|messages| messages.front().copied());
        let length = next.unwrap_or(buffer.bytes.len()).min(target.len());
        let (front, back) = buffer.bytes.as_slices();
        front.chain(back).read_exact(&mut target[..length])?;
        Ok(length)
    }

    pub fn read(&self, target: &mut [u8]) -> Result<usize, Errno> {
        let mut buffer = self.buffer.lock();
        if let Some(wire) = buffer.wire(Direction::Read) {
            return wire.read(target);
        }
        let length = Self::copy_front(&buffer, target)?;
        // What does not fit of a message is lost.
        let consumed = buffer.messages.as_mut().and_then(VecDeque::pop_front).unwrap_or(length);
        buffer.bytes.drain(..consumed);
        drop(buffer);
        self.writable.ring();
        Ok(length)
    }

    pub fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        let mut buffer = self.buffer.lock();
        if let Some(wire) = buffer.wire(Direction::Write) {
            return wire.write(data);
        }
        if buffer.reader_gone || buffer.writer_gone {
            return Err(Errno::EPIPE);
        }
        let room = buffer.room();
        let length = match &mut buffer.messages {
            Some(_) if data.len() > CAPACITY => return Err(Errno::EMSGSIZE),
            // A message may overfill the buffer, so that one which `poll` let through is never refused.
            Some(messages) if room >= ATOMIC_WRITE => {
                messages.push_back(data.len());
                data.len()
            }
            None if room >= data.len().min(ATOMIC_WRITE) => data.len().min(room),
            _ => return Err(Errno::EAGAIN),
        };
        buffer.bytes.extend(&data[..length]);
        drop(buffer);
        self.readable.ring();
        Ok(length)
    }

    pub fn poll(&self, direction: Direction) -> Option<Ready> {
        let buffer = self.buffer.lock();
        if let Some(wire) = buffer.wire(direction) {
            return wire.poll(direction);
        }
        let ended = buffer.reader_gone || buffer.writer_gone;
        let (possible, amount) = match direction {
            Direction::Read => (!buffer.is_empty(), buffer.bytes.len()),
            Direction::Write => (buffer.room() >= ATOMIC_WRITE, buffer.room()),
        };
        (possible || ended).then_some(Ready { amount: amount as u64, ended })
    }

    pub fn subscribe(&self, direction: Direction, watch: &mut Watch) {
        watch.listen(self.bell(direction));
        if let Some(wire) = self.buffer.lock().wire(direction) {
            wire.subscribe(direction, watch);
        }
    }

    pub fn changes(&self, direction: Direction) -> u64 {
        self.bell(direction).rings() + self.buffer.lock().wire(direction).map_or(0, |wire| wire.changes(direction))
    }

    fn bell(&self, direction: Direction) -> &Bell {
        match direction {
            Direction::Read => &self.readable,
            Direction::Write => &self.writable,
        }
    }

    /// Closes the end that moves data in `direction`, for any host program that shares it too.
    pub fn shut_down(&self, direction: Direction) {
        if let Some(wire) = self.buffer.lock().wire(direction) {
            shut_down_wire(wire, direction);
        }
        self.close(direction);
    }

    /// Lets go of the end that moves data in `direction`.
    fn close(&self, direction: Direction) {
        let mut buffer = self.buffer.lock();
        match direction {
            Direction::Read => buffer.reader_gone = true,
            Direction::Write => buffer.writer_gone = true,
        }
        buffer.wires[direction as usize] = None;
        drop(buffer);
        self.wake_all();
    }

    fn wake_all(&self) {
        self.readable.ring();
        self.writable.ring();
    }
}

fn shut_down_wire(wire: &Wire, direction: Direction) {
    let how = if direction == Direction::Read { Shutdown::Read } else { Shutdown::Write };
    // It fails only if the other end has gone.
    let _ = rustix::net::shutdown(wire.fd(), how);
}

/// One end of a pair of channels. Dropping it closes its side of both.
pub(crate) struct Duplex {
    pub incoming: Arc<Channel>,
    pub outgoing: Arc<Channel>,
}

impl Duplex {
    pub fn pair(keeps_messages: bool) -> (Self, Self) {
        let there = Channel::new(keeps_messages);
        let back = Channel::new(keeps_messages);
        let far = Self { incoming: there.clone(), outgoing: back.clone() };
        (Self { incoming: back, outgoing: there }, far)
    }

    pub fn channel(&self, direction: Direction) -> &Channel {
        if direction == Direction::Read { &self.incoming } else { &self.outgoing }
    }
}

impl Drop for Duplex {
    fn drop(&mut self) {
        self.incoming.close(Direction::Read);
        self.outgoing.close(Direction::Write);
    }
}

struct PipeEnd {
    duplex: Duplex,
    is_writable: bool,
    /// The one way in which it works on the host, whose pipes have only that.
    usual: Direction,
}

impl PipeEnd {
    fn open(duplex: Duplex, usual: Direction, access: OpenFlags) -> Arc<OpenFile> {
        OpenFile::new(Self { duplex, is_writable: access.contains(OpenFlags::WRITE), usual }, access)
    }
}

impl Object for PipeEnd {
    fn stat(&self) -> Result<Stat, Errno> {
        Ok(Stat::anonymous(FileKind::Pipe))
    }

    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        self.duplex.incoming.read(buffer)
    }

    fn look_ahead(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        self.duplex.incoming.peek(buffer)
    }

    fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        self.duplex.outgoing.write(data)
    }

    fn poll(&self, direction: Direction) -> Option<Ready> {
        // The way back closes with the machine's last descriptor for the other end, which says nothing of the host's.
        if direction != self.usual && self.duplex.channel(self.usual).buffer.lock().has_moved {
            return None;
        }
        let is_possible = direction == Direction::Read || self.is_writable;
        self.duplex.channel(direction).poll(direction).filter(|ready| is_possible || ready.ended)
    }

    fn subscribe(&self, direction: Direction, watch: &mut Watch) {
        self.duplex.channel(direction).subscribe(direction, watch);
    }

    fn changes(&self, direction: Direction) -> u64 {
        self.duplex.channel(direction).changes(direction)
    }

    fn share_with_host(&self, io: &Io) -> Result<Option<OwnedFd>, Errno> {
        self.duplex.channel(self.usual).share_as_pipe(self.usual, io)
    }
}

/// Makes a pipe as Linux does, and returns its reading and writing ends.
pub fn pipe() -> (Arc<OpenFile>, Arc<OpenFile>) {
    let (reader, writer) = Duplex::pair(false);
    (PipeEnd::open(reader, Direction::Read, OpenFlags::READ), PipeEnd::open(writer, Direction::Write, OpenFlags::WRITE))
}

/// Makes a pipe as FreeBSD does: what is written to either end is read from the other.
pub fn two_way_pipe() -> (Arc<OpenFile>, Arc<OpenFile>) {
    let (first, second) = Duplex::pair(false);
    (
        PipeEnd::open(first, Direction::Read, OpenFlags::READ_WRITE),
        PipeEnd::open(second, Direction::Write, OpenFlags::READ_WRITE),
    )
}
