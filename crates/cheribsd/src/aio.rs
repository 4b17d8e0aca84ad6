//! Asynchronous I/O. A request that need not wait is done at once; a helper thread finishes the others, in order.
//!
//! The control block, the buffer and the notification's value lie in the hoard until the guest takes the result.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;
use std::sync::{Arc, OnceLock};

use capsweep_cap::Capability;
use capsweep_engine::{Condition, Engine, Role};
use capsweep_io::{Descriptor, Direction, Errno, Fd, Filter, Kqueue, Object, OpenFile, Source, Trigger, Watch};
use capsweep_os::{Attachment, Hoarded, Origin, Place, Pointer, Process, Slot, SnapshotError, Thread};
use capsweep_posix::buffers::Buffers;
use capsweep_posix::notification::{Notification, read_event};
use capsweep_posix::time::Precision;
use capsweep_posix::transfer::{Manner, Transfer};
use futures_lite::FutureExt;
use parking_lot::Mutex;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::CheriBsd;
use crate::kqueue::{Queue, Registration};

/// FreeBSD's `vfs.aio.max_aio_queue_per_proc`.
const MOST_REQUESTS: usize = 256;
const AIO_CANCELED: u64 = 1;
const AIO_NOTCANCELED: u64 = 2;
const AIO_ALLDONE: u64 = 3;

/// The start of a `struct aiocb`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Aiocb {
    fd: Fd,
    padding: u32,
    offset: i64,
    buffer: Slot,
    length: u64,
}

/// Where its `struct sigevent` is.
const EVENT_OFFSET: usize = 112;

/// How the guest is told that a request has finished.
enum Completion {
    Notify(Notification),
    Kevent { queue: Arc<OpenFile>, value: Hoarded },
}

impl Completion {
    async fn read(thread: &mut Thread, from: Capability) -> Result<Self, Errno> {
        const SIGEV_KEVENT: u32 = 3;
        let (header, value) = read_event::<CheriBsd>(thread, from).await?;
        if header.kind != SIGEV_KEVENT {
            return Notification::new::<CheriBsd>(thread.process(), header, value).map(Self::Notify);
        }
        let queue = thread.descriptors().get(header.number as Fd)?;
        queue.downcast::<Queue>().ok_or(Errno::EBADF)?;
        Ok(Self::Kevent { queue, value })
    }

    /// Tells of a finished asynchronous request. The event is lost if its queue is full.
    fn complete(&self, process: &Process, control_block: &Hoarded) {
        if let Self::Notify(notification) = self {
            notification.signal(process, Origin::AsyncIo);
        }
        if let Self::Kevent { queue, value } = self
            && let Some(queue) = queue.downcast::<Queue>()
        {
            let ident = control_block.get().address();
            let once = Trigger { once: true, ..Trigger::default() };
            let registration = Registration::new(control_block.clone(), value.clone());
            let _ = queue.add(ident, Filter::Aio, Source::Posted, once, registration);
            let _ = queue.post(ident, Filter::Aio);
        }
    }
}

/// The requests of a process. A child starts with none.
#[derive(Default)]
struct AioRequests {
    state: Mutex<State>,
    changed: Condition,
}

impl Attachment for AioRequests {
    fn pass_to_twin(&self, _: &Arc<Process>) -> Result<(), SnapshotError> {
        if self.state.lock().requests.is_empty() { Ok(()) } else { Err(SnapshotError::Unfinished("aio".into())) }
    }

    /// Drops every request, with the files that they hold open.
    fn close(&self) {
        *self.state.lock() = State::default();
    }
}

#[derive(Default)]
struct State {
    requests: BTreeMap<Serial, Request>,
    next_serial: Serial,
    /// The address of each request's control block.
    addresses: BTreeSet<(u64, Serial)>,
    finished: BTreeSet<Serial>,
    lanes: BTreeMap<LaneKey, Lane>,
    /// Tells which lanes can move again.
    watcher: OnceLock<Kqueue<LaneKey>>,
    has_helper: bool,
}

/// Numbers the requests in the order of their submission.
type Serial = u64;

/// An open file's address, and a direction.
type LaneKey = (usize, Direction);

/// The pending requests that move data one way through one file.
struct Lane {
    /// Its name in the watcher.
    ident: u64,
    descriptor: Arc<Descriptor>,
    pending: BTreeSet<Serial>,
}

fn lane_key(file: &Arc<OpenFile>, transfer: &Transfer) -> LaneKey {
    (Arc::as_ptr(file).addr(), transfer.direction())
}

struct Request {
    control_block: Hoarded,
    fd: Fd,
    notification: Completion,
    progress: Progress,
}

enum Progress {
    Pending(Arc<OpenFile>, Transfer),
    Finished(Result<u64, Errno>),
}

impl Request {
    /// The tag counts, so that a request whose block was revoked is not taken for a new one at the same address.
    fn is_named_by(&self, pointer: Capability) -> bool {
        let own = self.control_block.get();
        (own.address(), own.is_tagged()) == (pointer.address(), pointer.is_tagged())
    }

    fn result(&self) -> Option<Result<u64, Errno>> {
        if let Progress::Finished(result) = self.progress { Some(result) } else { None }
    }
}

impl State {
    fn watcher(&self, engine: &Engine) -> &Kqueue<LaneKey> {
        self.watcher.get_or_init(|| Kqueue::new(engine.clone()))
    }

    fn named_by(&self, pointer: Capability) -> impl Iterator<Item = Serial> {
        let address = pointer.address();
        let serials = self.addresses.range((address, 0)..=(address, Serial::MAX)).map(|(_, serial)| *serial);
        serials.filter(move |serial| self.requests[serial].is_named_by(pointer))
    }

    fn find(&self, pointer: Capability) -> Result<Serial, Errno> {
        self.named_by(pointer).next().ok_or(Errno::EINVAL)
    }

    fn result(&self, pointer: Capability) -> Result<Option<Result<u64, Errno>>, Errno> {
        Ok(self.requests[&self.find(pointer)?].result())
    }

    /// Adds a request, and does it if it is first in its lane and need not wait.
    fn add(&mut self, thread: &mut Thread, request: Request) {
        let serial = self.next_serial;
        self.next_serial += 1;
        self.addresses.insert((request.control_block.get().address(), serial));
        match self.requests.entry(serial).or_insert(request).progress {
            Progress::Finished(result) => self.finish(thread.process(), serial, result),
            Progress::Pending(ref file, ref transfer) => {
                let key = lane_key(file, transfer);
                let new =
                    || Lane { ident: serial, descriptor: Descriptor::new(file.clone()), pending: BTreeSet::new() };
                let lane = self.lanes.entry(key).or_insert_with(new);
                lane.pending.insert(serial);
                if lane.pending.len() == 1 {
                    self.advance(thread, key);
                }
            }
        }
    }

    /// Takes a lane's requests as far as they go without waiting, and watches its file if any are left.
    fn advance(&mut self, thread: &mut Thread, key: LaneKey) {
        while let Some(&serial) = self.lanes.get(&key).and_then(|lane| lane.pending.first())
            && let Some(Request { progress: Progress::Pending(file, transfer), .. }) = self.requests.get_mut(&serial)
        {
            let mut steps = std::iter::repeat_with(|| transfer.step(thread, file));
            let outcome = steps.find(|step| !matches!(step, Ok(false) | Err(Errno::EINTR))).unwrap_or(Ok(true));
            let result = transfer.result(outcome.map(drop));
            if outcome == Err(Errno::EAGAIN) && transfer.would_wait() && self.watch(thread.engine(), key).is_ok() {
                return;
            }
            self.finish(thread.process(), serial, result);
        }
    }

    fn watch(&self, engine: &Engine, key @ (_, direction): LaneKey) -> Result<(), Errno> {
        let lane = &self.lanes[&key];
        let source = Source::descriptor(&lane.descriptor, direction);
        self.watcher(engine).add(lane.ident, Filter::Descriptor(direction), source, Trigger::default(), key)
    }

    fn finish(&mut self, process: &Process, serial: Serial, result: Result<u64, Errno>) {
        let Some(request) = self.requests.get_mut(&serial) else { return };
        let before = std::mem::replace(&mut request.progress, Progress::Finished(result));
        request.notification.complete(process, &request.control_block);
        self.finished.insert(serial);
        let Progress::Pending(file, transfer) = before else { return };
        let key = lane_key(&file, &transfer);
        let Some(lane) = self.lanes.get_mut(&key) else { return };
        lane.pending.remove(&serial);
        if lane.pending.is_empty()
            && let Some(lane) = self.lanes.remove(&key)
        {
            // A lane that never had to wait is not being watched.
            let _ = self.watcher(process.engine()).delete(lane.ident, Filter::Descriptor(transfer.direction()));
        }
    }

    /// Removes a request, if it has finished.
    fn take_finished(&mut self, serial: Serial) -> Option<Request> {
        let request = self.requests.remove(&self.finished.take(&serial)?)?;
        self.addresses.remove(&(request.control_block.get().address(), serial));
        Some(request)
    }

    fn take_oldest_finished(&mut self) -> Option<Request> {
        self.take_finished(*self.finished.first()?)
    }

    /// A block that is used again gives up its old result. One that was revoked does so when room is short.
    fn make_room_for(&mut self, block: Capability) -> Result<(), Errno> {
        let mut forgotten: Vec<_> = self.named_by(block).collect();
        if self.requests.len() >= MOST_REQUESTS {
            forgotten
                .extend(self.finished.iter().filter(|serial| !self.requests[serial].control_block.get().is_tagged()));
        }
        forgotten.into_iter().for_each(|serial| _ = self.take_finished(serial));
        if self.requests.len() < MOST_REQUESTS { Ok(()) } else { Err(Errno::EAGAIN) }
    }
}

async fn help(process: Arc<Process>) {
    let AioRequests { state, changed } = &*process.attachment::<AioRequests>();
    let engine = process.engine();
    let mut thread = Thread::helper(&process).await;
    while process.end().is_none() {
        let mut watch = Watch::default();
        let goes_on = {
            let mut state = state.lock();
            for key in state.watcher(engine).collect(MOST_REQUESTS, |event| *event.user) {
                state.advance(&mut thread, key);
            }
            state.watcher(engine).subscribe(Direction::Read, &mut watch);
            state.has_helper = !state.lanes.is_empty();
            state.has_helper
        };
        changed.notify_all();
        let cancelled = changed.wait_until(|| state.lock().lanes.is_empty());
        if !goes_on || thread.block("a descriptor, for aio", watch.wait(engine).or(cancelled)).await.is_err() {
            return;
        }
    }
}

/// Queues the request in a control block: a transfer, or with `None` a flush.
async fn submit(thread: &mut Thread, block: Capability, direction: Option<Direction>) -> Result<(), Errno> {
    let process = thread.process().clone();
    let aio = process.attachment::<AioRequests>();
    let Aiocb { fd, offset, length, .. } = thread.read(block)?;
    let file = process.descriptors().get(fd)?;
    let notification = Completion::read(thread, block.at(thread, EVENT_OFFSET)).await?;
    let progress = match direction {
        None => Progress::Finished(file.sync().map(|()| 0)),
        Some(direction) => {
            file.object_for(direction)?;
            let buffer = thread.read_pointer(block.at(thread, offset_of!(Aiocb, buffer))).await?;
            let buffers = Buffers::one(thread, buffer, length)?;
            let manner = match file.seek(std::io::SeekFrom::Current(0)) {
                Ok(_) => Manner::at(offset.try_into().map_err(|_| Errno::EINVAL)?),
                Err(_) => Manner::default(),
            };
            Progress::Pending(file, Transfer::new(direction, buffers, manner))
        }
    };

    let mut state = aio.state.lock();
    state.make_room_for(block)?;
    state.add(thread, Request { control_block: process.hoard().keep(block), fd, notification, progress });
    let needs_helper = !state.lanes.is_empty() && !std::mem::replace(&mut state.has_helper, true);
    drop(state);
    aio.changed.notify_all();
    if needs_helper {
        thread.share_memory();
        process.engine().spawn("aio", Role::Application, help(process.clone()));
    }
    Ok(())
}

pub(crate) async fn read(thread: &mut Thread, block: Capability) -> Result<(), Errno> {
    submit(thread, block, Some(Direction::Read)).await
}

pub(crate) async fn write(thread: &mut Thread, block: Capability) -> Result<(), Errno> {
    submit(thread, block, Some(Direction::Write)).await
}

pub(crate) async fn fsync(thread: &mut Thread, _operation: i32, block: Capability) -> Result<(), Errno> {
    submit(thread, block, None).await
}

pub(crate) async fn error(thread: &mut Thread, block: Capability) -> Result<u32, Errno> {
    let aio = thread.process().attachment::<AioRequests>();
    let state = aio.state.lock();
    let result = state.result(block)?.unwrap_or(Err(Errno::EINPROGRESS));
    Ok(result.err().map_or(0, Errno::freebsd))
}

pub(crate) async fn take_result(thread: &mut Thread, block: Capability) -> Result<u64, Errno> {
    let aio = thread.process().attachment::<AioRequests>();
    let mut state = aio.state.lock();
    let serial = state.find(block)?;
    state.take_finished(serial).and_then(|request| request.result()).ok_or(Errno::EINVAL)?
}

pub(crate) async fn cancel(thread: &mut Thread, fd: Fd, block: Option<Pointer>) -> Result<u64, Errno> {
    thread.descriptors().get(fd)?;
    let aio = thread.process().attachment::<AioRequests>();
    let process = thread.process();
    let mut state = aio.state.lock();
    let serials: Vec<_> = match block {
        Some(block) => state.named_by(block.get(thread)).collect(),
        None => state.requests.keys().copied().collect(),
    };
    let mut answer = AIO_ALLDONE;
    for serial in serials {
        let request = &state.requests[&serial];
        match &request.progress {
            _ if request.fd != fd => {}
            Progress::Finished(_) => {}
            Progress::Pending(_, transfer) if transfer.has_begun() => answer = AIO_NOTCANCELED,
            Progress::Pending(..) => {
                state.finish(process, serial, Err(Errno::ECANCELED));
                answer = if answer == AIO_ALLDONE { AIO_CANCELED } else { answer };
            }
        }
    }
    drop(state);
    aio.changed.notify_all();
    Ok(answer)
}

/// Waits until `is_done` holds, or fails with `EAGAIN` at the deadline.
async fn wait_until(thread: &mut Thread, deadline: u64, is_done: impl Fn(&State) -> bool + Sync) -> Result<(), Errno> {
    let process = thread.process().clone();
    let aio = process.attachment::<AioRequests>();
    let done = async {
        aio.changed.wait_until(|| is_done(&aio.state.lock())).await;
        Ok(())
    };
    let late = async {
        process.engine().sleep_until(deadline).await;
        Err(Errno::EAGAIN)
    };
    thread.block("an aio request", done.or(late)).await?
}

pub(crate) async fn suspend(
    thread: &mut Thread,
    list: Pointer,
    count: i32,
    timeout: Option<Pointer>,
) -> Result<(), Errno> {
    let count = usize::try_from(count).ok().filter(|count| *count <= MOST_REQUESTS).ok_or(Errno::EINVAL)?;
    let deadline = Precision::Nanoseconds.timeout(thread, timeout)?;
    let mut blocks = Vec::new();
    for index in 0..count {
        let block = thread.read_pointer(list.at(thread, index * size_of::<Slot>())).await?;
        blocks.extend((block.address() != 0).then(|| thread.process().hoard().keep(block)));
    }
    let is_done = |state: &State, block: &Hoarded| state.result(block.get()) != Ok(None);
    wait_until(thread, deadline, |state| blocks.is_empty() || blocks.iter().any(|block| is_done(state, block))).await?;
    Ok(())
}

pub(crate) async fn waitcomplete(thread: &mut Thread, to: Pointer, timeout: Option<Pointer>) -> Result<u64, Errno> {
    let deadline = Precision::Nanoseconds.timeout(thread, timeout)?;
    let aio = thread.process().attachment::<AioRequests>();
    thread.write_pointer(to, Capability::NULL)?;
    loop {
        let finished = aio.state.lock().take_oldest_finished();
        if let Some(Request { control_block, progress: Progress::Finished(result), .. }) = finished {
            thread.write_pointer(to, control_block.get())?;
            return result;
        }
        wait_until(thread, deadline, |state| !state.finished.is_empty()).await?;
    }
}
