//! Asynchronous I/O. A request that need not wait is done at once; a helper thread finishes the others, in order.
//!
//! The control block, the buffer and the notification's value lie in the hoard until the guest takes the result.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use capsweep_cap::Capability;
use capsweep_engine::{Condition, Engine, Role};
use capsweep_io::{Descriptor, Direction, Errno, Fd, Filter, Kqueue, Object, OpenFile, Source, Trigger, Watch};
use futures_lite::FutureExt;
use parking_lot::Mutex;

use super::abi::{Precision, Record};
use super::buffers::Buffers;
use super::notification::Notification;
use super::transfer::{Manner, Transfer};
use crate::{Hoarded, Process, Return, Thread};

/// FreeBSD's `vfs.aio.max_aio_queue_per_proc`.
const MOST_REQUESTS: usize = 256;
const AIO_CANCELED: u64 = 1;
const AIO_NOTCANCELED: u64 = 2;
const AIO_ALLDONE: u64 = 3;

/// The requests of a process. A child starts with none.
#[derive(Default)]
pub(crate) struct AioRequests {
    state: Mutex<State>,
    changed: Condition,
}

impl AioRequests {
    /// Drops every request, with the files that they hold open.
    pub(crate) fn clear(&self) {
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
    notification: Notification,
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
            Progress::Finished(result) => self.finish(&thread.process, serial, result),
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
            self.finish(&thread.process, serial, result);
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
    let AioRequests { state, changed } = &process.aio;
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

/// Queues the request in the `index`th argument: a transfer, or with `None` a flush.
async fn submit(thread: &mut Thread, index: u32, direction: Option<Direction>) -> Result<Return, Errno> {
    let (block, process) = (thread.pointer(index), thread.process.clone());
    let record = Record::<40>(thread.read_array(block)?);
    let (fd, offset) = (Fd::from_le_bytes(record.field(0)), i64::from_le_bytes(record.field(8)));
    let (file, notification) = (process.descriptors.get(fd)?, Notification::read(thread, block.offset_by(112)).await?);
    let progress = match direction {
        None => Progress::Finished(file.sync().map(|()| 0)),
        Some(direction) => {
            file.object_for(direction)?;
            let buffer = thread.read_pointer(block.offset_by(16)).await?;
            let buffers = Buffers::one(thread, buffer, u64::from_le_bytes(record.field(32)))?;
            let manner = match file.seek(std::io::SeekFrom::Current(0)) {
                Ok(_) => Manner::at(offset.try_into().map_err(|_| Errno::EINVAL)?),
                Err(_) => Manner::default(),
            };
            Progress::Pending(file, Transfer::new(direction, buffers, manner))
        }
    };

    let mut state = process.aio.state.lock();
    state.make_room_for(block)?;
    state.add(thread, Request { control_block: process.hoard.keep(block), fd, notification, progress });
    let needs_helper = !state.lanes.is_empty() && !std::mem::replace(&mut state.has_helper, true);
    drop(state);
    process.aio.changed.notify_all();
    if needs_helper {
        thread.share_memory();
        process.engine().spawn("aio", Role::Application, help(process.clone()));
    }
    Ok(Return::ZERO)
}

pub(super) async fn read(thread: &mut Thread) -> Result<Return, Errno> {
    submit(thread, 0, Some(Direction::Read)).await
}

pub(super) async fn write(thread: &mut Thread) -> Result<Return, Errno> {
    submit(thread, 0, Some(Direction::Write)).await
}

pub(super) async fn fsync(thread: &mut Thread) -> Result<Return, Errno> {
    submit(thread, 1, None).await
}

pub(super) async fn error(thread: &mut Thread) -> Result<Return, Errno> {
    let state = thread.process.aio.state.lock();
    let result = state.result(thread.pointer(0))?.unwrap_or(Err(Errno::EINPROGRESS));
    Ok(Return::Int(result.err().map_or(0, |errno| errno.freebsd().into())))
}

pub(super) async fn take_result(thread: &mut Thread) -> Result<Return, Errno> {
    let mut state = thread.process.aio.state.lock();
    let serial = state.find(thread.pointer(0))?;
    state.take_finished(serial).and_then(|request| request.result()).ok_or(Errno::EINVAL)?.map(Return::Int)
}

pub(super) async fn cancel(thread: &mut Thread) -> Result<Return, Errno> {
    thread.file(0)?;
    let process = &thread.process;
    let mut state = process.aio.state.lock();
    let serials: Vec<_> = match thread.optional(1) {
        Some(block) => state.named_by(block).collect(),
        None => state.requests.keys().copied().collect(),
    };
    let mut answer = AIO_ALLDONE;
    for serial in serials {
        let request = &state.requests[&serial];
        match &request.progress {
            _ if request.fd != thread.int(0) => {}
            Progress::Finished(_) => {}
            Progress::Pending(_, transfer) if transfer.has_begun() => answer = AIO_NOTCANCELED,
            Progress::Pending(..) => {
                state.finish(process, serial, Err(Errno::ECANCELED));
                answer = if answer == AIO_ALLDONE { AIO_CANCELED } else { answer };
            }
        }
    }
    drop(state);
    process.aio.changed.notify_all();
    Ok(Return::Int(answer))
}

/// Waits until `is_done` holds, or fails with `EAGAIN` at the deadline.
async fn wait_until(thread: &mut Thread, deadline: u64, is_done: impl Fn(&State) -> bool + Sync) -> Result<(), Errno> {
    let process = thread.process.clone();
    let done = async {
        process.aio.changed.wait_until(|| is_done(&process.aio.state.lock())).await;
        Ok(())
    };
    let late = async {
        process.engine().sleep_until(deadline).await;
        Err(Errno::EAGAIN)
    };
    thread.block("an aio request", done.or(late)).await?
}

pub(super) async fn suspend(thread: &mut Thread) -> Result<Return, Errno> {
    let count = usize::try_from(thread.int(1)).ok().filter(|count| *count <= MOST_REQUESTS).ok_or(Errno::EINVAL)?;
    let (deadline, mut blocks) = (thread.timeout(2, Precision::Nanoseconds)?, Vec::new());
    for index in 0..count as i64 {
        let block = thread.read_pointer(thread.pointer(0).offset_by(index * Capability::BYTES as i64)).await?;
        blocks.extend((block.address() != 0).then(|| thread.process.hoard.keep(block)));
    }
    let is_done = |state: &State, block: &Hoarded| state.result(block.get()) != Ok(None);
    wait_until(thread, deadline, |state| blocks.is_empty() || blocks.iter().any(|block| is_done(state, block))).await?;
    Ok(Return::ZERO)
}

pub(super) async fn waitcomplete(thread: &mut Thread) -> Result<Return, Errno> {
    let deadline = thread.timeout(1, Precision::Nanoseconds)?;
    thread.write_pointer(thread.pointer(0), Capability::NULL)?;
    loop {
        let finished = thread.process.aio.state.lock().take_oldest_finished();
        if let Some(Request { control_block, progress: Progress::Finished(result), .. }) = finished {
            thread.write_pointer(thread.pointer(0), control_block.get())?;
            return result.map(Return::Int);
        }
        wait_until(thread, deadline, |state| !state.finished.is_empty()).await?;
    }
}
