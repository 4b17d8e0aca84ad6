//! `struct sigevent`: how a timer or an asynchronous request tells the guest that it is due.

use capsweep_cap::Capability;
use capsweep_io::Errno;
use capsweep_os::{Hoarded, Origin, Place, Process, Signal, SignalInfo, Thread};

use crate::SignalAbi;

/// The integers of a `struct sigevent`.
#[derive(Clone, Copy)]
pub struct EventHeader {
    pub kind: u32,
    /// A signal's, for the kinds that send one.
    pub number: u32,
    pub thread: u32,
}

/// The kinds of event that every system has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    Nothing,
    SignalToProcess,
    SignalToThread,
}

/// Reads a `struct sigevent`, and hoards its value.
pub async fn read_event<A: SignalAbi>(thread: &mut Thread, from: Capability) -> Result<(EventHeader, Hoarded), Errno> {
    let header: EventHeader = thread.read::<A::Sigevent>(from)?.into();
    let value = thread.read_pointer(from.at(thread, A::EVENT_VALUE_OFFSET)).await?;
    Ok((header, thread.process().hoard().keep(thread.pointers().as_held(value))))
}

pub enum Notification {
    Nothing,
    Signal { signal: Signal, thread: Option<u32>, value: Option<Hoarded> },
}

impl Notification {
    pub fn new<A: SignalAbi>(process: &Process, header: EventHeader, value: Hoarded) -> Result<Self, Errno> {
        let thread = match A::EVENT_KINDS.decode(header.kind) {
            Some(EventKind::Nothing) => return Ok(Self::Nothing),
            Some(EventKind::SignalToProcess) => None,
            Some(EventKind::SignalToThread) if process.signals().has_thread(header.thread) => Some(header.thread),
            _ => return Err(Errno::EINVAL),
        };
        Ok(Self::Signal { signal: A::signal(header.number).ok_or(Errno::EINVAL)?, thread, value: Some(value) })
    }

    /// The same, in the copy of its process that a snapshot has.
    pub(crate) fn twin(&self, twin: &Process) -> Self {
        let Self::Signal { signal, thread, value } = self else { return Self::Nothing };
        Self::Signal { signal: *signal, thread: *thread, value: value.as_ref().map(|value| twin.hoard().adopt(value)) }
    }

    /// Sends the signal, if that is what was asked for. It is lost if its thread has gone or its queue is full.
    pub fn signal(&self, process: &Process, origin: Origin) {
        if let Self::Signal { signal, thread, value } = self {
            let _ = process.signals().send(*thread, SignalInfo { signal: *signal, origin, value: value.clone() });
        }
    }
}
