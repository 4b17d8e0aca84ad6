//! `kqueue` and `kevent`. An entry's identifier and user data lie in the hoard.

use std::time::Duration;

use capsweep_cap::{Capability, Perms};
use capsweep_io::{Direction, Errno, Event, Fd, Filter, Kqueue, Object, OpenFile, OpenFlags, Source, Trigger};

use super::abi::{Precision, Record};
use super::descriptors::descriptor;
use super::readiness::wait_for;
use crate::{Hoarded, Return, Thread};

pub(super) type Queue = Kqueue<Registration>;

const FILTERS: [(i16, Filter); 5] = [
    (-1, Filter::Descriptor(Direction::Read)),
    (-2, Filter::Descriptor(Direction::Write)),
    (-3, Filter::Aio),
    (-7, Filter::Timer),
    (-11, Filter::User),
];

const EV_ADD: u16 = 0x1;
const EV_DELETE: u16 = 0x2;
const EV_ENABLE: u16 = 0x4;
const EV_DISABLE: u16 = 0x8;
const EV_ONESHOT: u16 = 0x10;
const EV_CLEAR: u16 = 0x20;
const EV_RECEIPT: u16 = 0x40;
const EV_DISPATCH: u16 = 0x80;
const EV_KEEPUDATA: u16 = 0x200;
const EV_ERROR: u16 = 0x4000;
const EV_EOF: u16 = 0x8000;

const NOTE_LOWAT: u32 = 0x1;
const NOTE_TRIGGER: u32 = 0x0100_0000;
const NOTE_FFLAGSMASK: u32 = 0x00ff_ffff;
const NOTE_ABSTIME: u32 = 0x10;

/// A `struct kevent`.
#[derive(Clone, Copy)]
struct Kevent {
    ident: Capability,
    filter: i16,
    flags: u16,
    fflags: u32,
    data: i64,
    udata: Capability,
    extension: [u8; 32],
}

impl Kevent {
    const SIZE: u64 = 80;

    async fn read(thread: &mut Thread, at: Capability) -> Result<Self, Errno> {
        let record = Record::<80>(thread.read_array(at)?);
        Ok(Self {
            ident: thread.read_pointer(at).await?,
            filter: i16::from_le_bytes(record.field(16)),
            flags: u16::from_le_bytes(record.field(18)),
            fflags: u32::from_le_bytes(record.field(20)),
            data: i64::from_le_bytes(record.field(24)),
            udata: thread.read_pointer(at.offset_by(32)).await?,
            extension: record.field(48),
        })
    }

    /// Stores it as the `index`th of the call's results.
    fn report(&self, thread: &mut Thread, index: u64) -> Result<(), Errno> {
        let at = thread.pointer(3).offset_by((index * Self::SIZE) as i64);
        let record = Record::<80>::zeroed().with(16, self.filter.to_le_bytes()).with(18, self.flags.to_le_bytes());
        let record = record.with(20, self.fflags.to_le_bytes()).with(24, self.data.to_le_bytes());
        thread.write_bytes(at, &record.with(48, self.extension).0)?;
        thread.write_pointer(at, self.ident)?;
        thread.write_pointer(at.offset_by(32), self.udata)
    }

    fn fired(event: Event<'_, Registration>) -> Self {
        let Event { filter, trigger, ready, user, .. } = event;
        let flags = [
            (trigger.edge, EV_CLEAR),
            (trigger.once, EV_ONESHOT),
            (trigger.dispatch, EV_DISPATCH),
            (ready.ended, EV_EOF),
        ];
        Self {
            ident: user.ident.get(),
            filter: FILTERS.iter().find(|known| known.1 == filter).map_or(0, |known| known.0),
            flags: flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum(),
            fflags: user.fflags,
            data: if matches!(filter, Filter::User | Filter::Aio) { user.data } else { ready.amount as i64 },
            udata: user.udata.get(),
            extension: user.extension,
        }
    }

    fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    /// Makes the change that it asks for.
    fn apply(&self, thread: &Thread, queue: &Queue) -> Result<(), Errno> {
        let (ident, hoard) = (self.ident.address(), &thread.process.hoard);
        let filter = FILTERS.iter().find(|known| known.0 == self.filter).ok_or(Errno::EINVAL)?.1;
        let source = self.source(thread, filter)?;
        if self.has(EV_DELETE) {
            return queue.delete(ident, filter);
        }
        if self.has(EV_ADD) {
            if self.has(EV_KEEPUDATA) || filter == Filter::Aio {
                return Err(Errno::EINVAL);
            }
            let mut registration = Registration::new(hoard.keep(self.ident), hoard.keep(self.udata));
            registration.extension = self.extension;
            let edge = self.has(EV_CLEAR) || filter == Filter::Timer;
            let trigger = Trigger { edge, once: self.has(EV_ONESHOT), dispatch: self.has(EV_DISPATCH) };
            queue.add(ident, filter, source, trigger, registration)?;
        }
        queue.update(ident, filter, |registration| self.update(registration, filter))?;
        if self.has(EV_ENABLE | EV_DISABLE) {
            queue.enable(ident, filter, self.has(EV_ENABLE))?;
        }
        if filter == Filter::User && self.fflags & NOTE_TRIGGER != 0 {
            queue.post(ident, filter)?;
        }
        Ok(())
    }

    fn update(&self, registration: &mut Registration, filter: Filter) {
        if !self.has(EV_KEEPUDATA) {
            registration.udata.set(self.udata);
        }
        if filter == Filter::User {
            let (old, new) = (registration.fflags, self.fflags & NOTE_FFLAGSMASK);
            // NOTE_FFNOP, NOTE_FFAND, NOTE_FFOR and NOTE_FFCOPY
            registration.fflags = [old, old & new, old | new, new][self.fflags as usize >> 30];
            registration.data = self.data;
        }
    }

    fn source(&self, thread: &Thread, filter: Filter) -> Result<Source, Errno> {
        match filter {
            // A low-water mark would be ignored.
            Filter::Descriptor(_) if self.has(EV_ADD) && self.fflags & NOTE_LOWAT != 0 => Err(Errno::EINVAL),
            Filter::Descriptor(direction) => {
                let fd = Fd::try_from(self.ident.address()).map_err(|_| Errno::EBADF)?;
                Ok(Source::descriptor(&thread.process.descriptors.descriptor(fd)?, direction))
            }
            Filter::Timer if self.has(EV_ADD) => {
                let amount = u64::try_from(self.data).map_err(|_| Errno::EINVAL)?;
                let time = match self.fflags & !NOTE_ABSTIME {
                    0x1 => Duration::from_secs(amount),
                    0x0 | 0x2 => Duration::from_millis(amount),
                    0x4 => Duration::from_micros(amount),
                    0x8 => Duration::from_nanos(amount),
                    _ => return Err(Errno::EINVAL),
                };
                let engine = thread.engine();
                Ok(match self.fflags & NOTE_ABSTIME {
                    0 => Source::Timer { due: thread.deadline_after(time), period: Some(engine.to_ticks(time).max(1)) },
                    _ => Source::Timer {
                        due: thread.deadline_after(time.saturating_sub(engine.wall_clock())),
                        period: None,
                    },
                })
            }
            _ => Ok(Source::Posted),
        }
    }
}

/// What the guest gets back with an entry's events.
pub(super) struct Registration {
    ident: Hoarded,
    udata: Hoarded,
    fflags: u32,
    data: i64,
    extension: [u8; 32],
}

impl Registration {
    pub fn new(ident: Hoarded, udata: Hoarded) -> Self {
        Self { ident, udata, fflags: 0, data: 0, extension: [0; 32] }
    }
}

pub(super) async fn kqueue(thread: &mut Thread) -> Result<Return, Errno> {
    let queue = OpenFile::new(Queue::new(thread.engine().clone()), OpenFlags::READ_WRITE);
    thread.process.descriptors.insert_private(queue, false).map(descriptor)
}

pub(super) async fn kevent(thread: &mut Thread) -> Result<Return, Errno> {
    let file = thread.file(0)?;
    let queue = file.downcast::<Queue>().ok_or(Errno::EBADF)?;
    let [Ok(changes), Ok(room)] = [2, 4].map(|index| u64::try_from(thread.int(index))) else {
        return Err(Errno::EINVAL);
    };
    let deadline = thread.timeout(5, Precision::Nanoseconds)?;

    let mut receipts = 0;
    for index in 0..changes {
        let change = Kevent::read(thread, thread.pointer(1).offset_by((index * Kevent::SIZE) as i64)).await?;
        let outcome = change.apply(thread, queue);
        if receipts == room {
            outcome?;
        } else if outcome.is_err() || change.has(EV_RECEIPT) {
            let data = outcome.err().map_or(0, |errno| errno.freebsd().into());
            Kevent { flags: EV_ERROR, data, ..change }.report(thread, receipts)?;
            receipts += 1;
        }
    }
    if receipts > 0 || room == 0 {
        return Ok(Return::Int(receipts));
    }

    // An event is taken off the queue only once there is a place for it: the list may be revoked during the wait.
    let subscribe = |watch: &mut _| queue.subscribe(Direction::Read, watch);
    loop {
        thread.check(thread.pointer(3), Kevent::SIZE, Perms::STORE)?;
        let events = queue.collect(room as usize, Kevent::fired);
        if !events.is_empty() {
            (0..).zip(&events).try_for_each(|(index, event)| event.report(thread, index))?;
            return Ok(Return::Int(events.len() as u64));
        }
        if wait_for(thread, "an event, in kevent", deadline, subscribe, || queue.poll(Direction::Read)).await?.is_none()
        {
            return Ok(Return::ZERO);
        }
    }
}
