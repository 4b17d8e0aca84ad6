//! `kqueue` and `kevent`. An entry's identifier and user data lie in the hoard.

use std::mem::offset_of;
use std::sync::Arc;
use std::time::Duration;

use capsweep_cap::{Capability, Perms};
use capsweep_io::{Direction, Errno, Event, Fd, Filter, Kqueue, Object, OpenFile, OpenFlags, Source, Trigger};
use capsweep_os::{Hoarded, Place, Pointer, Slot, Thread};
use capsweep_posix::Numbers;
use capsweep_posix::readiness::wait_for;
use capsweep_posix::time::{Precision, deadline_after};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(crate) type Queue = Kqueue<Registration>;

const FILTERS: Numbers<Filter, i16> = Numbers(&[
    (-1, Filter::Descriptor(Direction::Read)),
    (-2, Filter::Descriptor(Direction::Write)),
    (-3, Filter::Aio),
    (-7, Filter::Timer),
    (-11, Filter::User),
]);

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

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct KeventRecord {
    ident: Slot,
    filter: i16,
    flags: u16,
    fflags: u32,
    data: i64,
    udata: Slot,
    extension: [u8; 32],
}
const _: () = assert!(size_of::<KeventRecord>() == 80);

/// A `struct kevent`, with its capabilities.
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
    const SIZE: usize = size_of::<KeventRecord>();

    async fn read(thread: &mut Thread, from: Capability) -> Result<Self, Errno> {
        let KeventRecord { filter, flags, fflags, data, extension, .. } = thread.read(from)?;
        let ident = thread.read_pointer(from).await?;
        let udata = thread.read_pointer(from.at(thread, offset_of!(KeventRecord, udata))).await?;
        Ok(Self { ident, filter, flags, fflags, data, udata, extension })
    }

    /// Stores it as the `index`th of the call's results.
    fn report(&self, thread: &mut Thread, results: Pointer, index: usize) -> Result<(), Errno> {
        let Self { ident, filter, flags, fflags, data, udata, extension } = *self;
        let to = results.at(thread, index * Self::SIZE);
        thread.write(to, &KeventRecord { filter, flags, fflags, data, extension, ..KeventRecord::default() })?;
        thread.write_pointer(to, ident)?;
        thread.write_pointer(to.at(thread, offset_of!(KeventRecord, udata)), udata)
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
            filter: FILTERS.encode(filter).unwrap_or(0),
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
        let ident = self.ident.address();
        let hoard = thread.process().hoard();
        let filter = FILTERS.decode(self.filter).ok_or(Errno::EINVAL)?;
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
            let old = registration.fflags;
            let new = self.fflags & NOTE_FFLAGSMASK;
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
                Ok(Source::descriptor(&thread.descriptors().descriptor(fd)?, direction))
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
                    0 => {
                        Source::Timer { due: deadline_after(thread, time), period: Some(engine.to_ticks(time).max(1)) }
                    }
                    _ => Source::Timer {
                        due: deadline_after(thread, time.saturating_sub(engine.wall_clock())),
                        period: None,
                    },
                })
            }
            _ => Ok(Source::Posted),
        }
    }
}

/// What the guest gets back with an entry's events.
pub(crate) struct Registration {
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

pub(crate) async fn kqueue(thread: &mut Thread) -> Result<Fd, Errno> {
    let queue = OpenFile::new(Queue::new(thread.engine().clone()), OpenFlags::READ_WRITE);
    thread.descriptors().insert_private(queue, false)
}

pub(crate) async fn kevent(
    thread: &mut Thread,
    file: Arc<OpenFile>,
    changes: Pointer,
    count: i32,
    results: Pointer,
    room: i32,
    timeout: Option<Pointer>,
) -> Result<usize, Errno> {
    let queue = file.downcast::<Queue>().ok_or(Errno::EBADF)?;
    let count = usize::try_from(count).map_err(|_| Errno::EINVAL)?;
    let room = usize::try_from(room).map_err(|_| Errno::EINVAL)?;
    let deadline = Precision::Nanoseconds.timeout(thread, timeout)?;

    let mut receipts = 0;
    for index in 0..count {
        let change = Kevent::read(thread, changes.at(thread, index * Kevent::SIZE)).await?;
        let outcome = change.apply(thread, queue);
        if receipts == room {
            outcome?;
        } else if outcome.is_err() || change.has(EV_RECEIPT) {
            let data = outcome.err().map_or(0, |errno| errno.freebsd().into());
            Kevent { flags: EV_ERROR, data, ..change }.report(thread, results, receipts)?;
            receipts += 1;
        }
    }
    if receipts > 0 || room == 0 {
        return Ok(receipts);
    }

    // An event is taken off the queue only once there is a place for it: the list may be revoked during the wait.
    let subscribe = |watch: &mut _| queue.subscribe(Direction::Read, watch);
    loop {
        thread.check(results, Kevent::SIZE as u64, Perms::STORE)?;
        let events = queue.collect(room, Kevent::fired);
        if !events.is_empty() {
            (0..).zip(&events).try_for_each(|(index, event)| event.report(thread, results, index))?;
            return Ok(events.len());
        }
        if wait_for(thread, "an event, in kevent", deadline, subscribe, || queue.poll(Direction::Read)).await?.is_none()
        {
            return Ok(0);
        }
    }
}
