//! Moving channels into host pipes and sockets, when a host program is first given one of their ends.
//!
//! From then on the machine's processes use the host's ends too. Copying data across instead would take from a guest
//! what the host program never asks for.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::{Buffer, Channel, Duplex, shut_down_wire};
use crate::host::Wire;
use crate::{Direction, Errno, Io};

impl Buffer {
    /// Writes what it holds to the host's `writer`, which nobody reads yet.
    fn copy_to(&mut self, writer: &Wire) -> Result<(), Errno> {
        let mut writer = std::fs::File::from(writer.fd().try_clone_to_owned()?);
        rustix::io::ioctl_fionbio(&writer, true)?;
        writer.write_all(self.bytes.make_contiguous())?;
        Ok(rustix::io::ioctl_fionbio(&writer, false)?)
    }

    fn move_to(&mut self, reader: &Arc<Wire>, writer: &Arc<Wire>) {
        self.bytes.clear();
        self.has_moved = true;
        self.wires = [(!self.reader_gone).then(|| reader.clone()), (!self.writer_gone).then(|| writer.clone())];
    }
}

fn duplicate(wire: Option<&Wire>) -> Result<Option<OwnedFd>, Errno> {
    Ok(wire.map(|wire| wire.fd().try_clone_to_owned()).transpose()?)
}

impl Channel {
    pub(super) fn share_as_pipe(&self, direction: Direction, io: &Io) -> Result<Option<OwnedFd>, Errno> {
        let mut buffer = self.buffer.lock();
        if !buffer.has_moved {
            let (reader, writer) = std::io::pipe()?;
            let (reader, writer) = (io.wire(reader.into()), io.wire(writer.into()));
            buffer.copy_to(&writer)?;
            buffer.move_to(&reader, &writer);
        }
        let shared = duplicate(buffer.wire(direction));
        drop(buffer);
        self.wake_all();
        shared
    }
}

impl Duplex {
    pub fn share_as_socket(&self, io: &Io) -> Result<Option<OwnedFd>, Errno> {
        // The other end may be doing the same, so both lock in one order.
        let (mut incoming, mut outgoing) = if Arc::as_ptr(&self.incoming) < Arc::as_ptr(&self.outgoing) {
            (self.incoming.buffer.lock(), self.outgoing.buffer.lock())
        } else {
            let outgoing = self.outgoing.buffer.lock();
            (self.incoming.buffer.lock(), outgoing)
        };
        if incoming.has_moved {
            return duplicate(incoming.wire(Direction::Read).or(outgoing.wire(Direction::Write)));
        }
        let (near, far) = UnixStream::pair()?;
        let (near, far) = (io.wire(near.into()), io.wire(far.into()));
        incoming.copy_to(&far)?;
        outgoing.copy_to(&near)?;
        for (buffer, reader, writer) in [(&mut incoming, &near, &far), (&mut outgoing, &far, &near)] {
            buffer.move_to(reader, writer);
            if buffer.reader_gone {
                shut_down_wire(reader, Direction::Read);
            }
            if buffer.writer_gone {
                shut_down_wire(writer, Direction::Write);
            }
        }
        drop((incoming, outgoing));
        self.incoming.wake_all();
        self.outgoing.wake_all();
        duplicate(Some(&near))
    }
}
