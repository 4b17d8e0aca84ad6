//! The `threads` engine: a host thread for each task, and one for the timers while any is set.
//!
//! If the host refuses a thread, the one that waits in `block_on` does that thread's work.

use std::any::Any;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, JoinHandle, Thread, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::time::{ClockId, clock_gettime};

use crate::lodgers::{Lodger, Lodgers};
use crate::task::BoxedFuture;
use crate::timers::{TimerKey, Timers};
use crate::{Role, Task};

/// How long the timer thread waits for a new timer before it ends.
const TIMER_THREAD_LINGER: Duration = Duration::from_millis(200);

pub(crate) struct Threads {
    started: Instant,
    stopping: AtomicBool,
    workers: Mutex<HashMap<ThreadId, Worker>>,
    lodgers: Lodgers,
    cpu_time: [AtomicU64; Role::COUNT],
    /// The first panic of a task, until `block_on` passes it on.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    alarm: Mutex<Alarm>,
    alarm_changed: Condvar,
    entropy: RandomState,
    entropy_drawn: AtomicU64,
}

struct Worker {
    handle: JoinHandle<()>,
    meter: Arc<Meter>,
}

/// How much of one thread's CPU time is already in its role's total.
struct Meter {
    role: Role,
    counted: AtomicU64,
}

#[derive(Default)]
struct Alarm {
    timers: Timers,
    thread: Option<JoinHandle<()>>,
}

/// Wakes a parked thread. The flag keeps a wake that another user of `thread::park` would swallow.
struct Unparker {
    thread: Thread,
    woken: AtomicBool,
}

impl Unparker {
    fn for_this_thread() -> Arc<Self> {
        Arc::new(Self { thread: thread::current(), woken: AtomicBool::new(false) })
    }

    fn take_wake(&self) -> bool {
        self.woken.swap(false, Ordering::Acquire)
    }
}

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

impl Threads {
    /// Bounds how long a shootdown or a stop of the world waits for a hart.
    pub(crate) const SLICE: u64 = 8192;

    pub(crate) fn new() -> Self {
        Self {
            started: Instant::now(),
            stopping: AtomicBool::new(false),
            workers: Mutex::default(),
            lodgers: Lodgers::default(),
            cpu_time: Default::default(),
            panic: Mutex::default(),
            alarm: Mutex::default(),
            alarm_changed: Condvar::new(),
            entropy: RandomState::new(),
            entropy_drawn: AtomicU64::new(0),
        }
    }

    /// An engine without tasks whose clocks go on from this one's.
    pub(crate) fn twin(&self) -> Self {
        let cpu_time = self.cpu_time.each_ref().map(|ticks| ticks.load(Ordering::Relaxed).into());
        Self { started: self.started, cpu_time, ..Self::new() }
    }

    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn should_yield(&self) -> bool {
        self.is_stopping() || !self.lodgers.is_empty()
    }

    pub(crate) fn has_room(&self) -> bool {
        self.lodgers.is_empty() || thread::Builder::new().spawn(|| {}).is_ok_and(|probe| probe.join().is_ok())
    }

    pub(crate) fn now(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    pub(crate) fn spawn(self: &Arc<Self>, name: String, role: Role, future: BoxedFuture, task: Task) {
        let mut workers = self.workers.lock();
        if self.is_stopping() {
            return;
        }
        // Only when the table is full, and leaving room for as many again, so that each spawn pays for a constant part.
        if workers.len() == workers.capacity() {
            workers.retain(|_, worker| !worker.handle.is_finished());
            let running = workers.len();
            workers.reserve(running);
        }
        let meter = Arc::new(Meter { role, counted: AtomicU64::new(0) });
        // A thread that is refused drops its closure, so the future is sent only once it has started.
        let (sender, receiver) = mpsc::sync_channel::<(BoxedFuture, Task)>(1);
        let body = {
            let this = self.clone();
            let meter = meter.clone();
            move || {
                let Ok((future, task)) = receiver.recv() else { return };
                let outcome = catch_unwind(AssertUnwindSafe(|| this.run_task(future, &meter)));
                this.count_cpu_time(&meter);
                match outcome {
                    Ok(Poll::Ready(())) => task.finish(),
                    Ok(Poll::Pending) => {}
                    Err(payload) => {
                        this.panic.lock().get_or_insert(payload);
                        this.lodgers.ring();
                    }
                }
            }
        };
        let Ok(handle) = thread::Builder::new().name(name.replace('\0', " ")).spawn(body) else {
            return self.lodgers.admit(Lodger { role, future, task });
        };
        sender.send((future, task)).expect("the thread waits for its task");
        workers.insert(handle.thread().id(), Worker { handle, meter });
    }

    /// Returns `Pending` if the engine stopped first.
    fn run_task(&self, mut future: BoxedFuture, meter: &Meter) -> Poll<()> {
        let unparker = Unparker::for_this_thread();
        let waker = Waker::from(unparker.clone());
        while !self.is_stopping() {
            if future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
                return Poll::Ready(());
            }
            self.count_cpu_time(meter);
            while !unparker.take_wake() && !self.is_stopping() {
                thread::park();
            }
        }
        Poll::Pending
    }

    pub(crate) fn block_on<T>(&self, mut future: Pin<&mut impl Future<Output = T>>) -> T {
        let unparker = Unparker::for_this_thread();
        let waker = Waker::from(unparker.clone());
        let mut context = Context::from_waker(&waker);
        loop {
            let mut bell = self.lodgers.listen();
            let _ = Pin::new(&mut bell).poll(&mut context);
            if let Some(payload) = self.panic.lock().take() {
                resume_unwind(payload);
            }
            if let Poll::Ready(value) = future.as_mut().poll(&mut context) {
                return value;
            }
            self.run_lodgers();
            while !unparker.take_wake() {
                match self.fire_unattended_timers() {
                    Some(wait) => thread::park_timeout(wait),
                    None => thread::park(),
                }
            }
        }
    }

    fn run_lodgers(&self) {
        if self.lodgers.is_empty() {
            return;
        }
        // A lodger that is always ready would otherwise keep the timers waiting.
        self.fire_unattended_timers();
        let mut began = Self::running_clock();
        self.lodgers.give_turns(|role| {
            let ended = Self::running_clock();
            self.cpu_time[role as usize].fetch_add(ended - began, Ordering::Relaxed);
            began = ended;
        });
        if self.is_stopping() {
            self.lodgers.evict();
        }
    }

    pub(crate) fn shutdown(&self) {
        let workers = {
            let mut workers = self.workers.lock();
            self.stopping.store(true, Ordering::Release);
            std::mem::take(&mut *workers)
        };
        self.lodgers.evict();
        let timer_thread = self.alarm.lock().thread.take();
        self.alarm_changed.notify_all();
        let handles: Vec<_> = workers.into_values().map(|worker| worker.handle).chain(timer_thread).collect();
        handles.iter().for_each(|handle| handle.thread().unpark());
        for handle in handles.into_iter().filter(|handle| handle.thread().id() != thread::current().id()) {
            // A task's panic has been caught and recorded already.
            let _ = handle.join();
        }
    }

    pub(crate) fn running_clock() -> u64 {
        let time = clock_gettime(ClockId::ThreadCPUTime);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as u64
    }

    /// Must run on the thread that `meter` measures.
    fn count_cpu_time(&self, meter: &Meter) {
        let total = Self::running_clock();
        let fresh = total.saturating_sub(meter.counted.swap(total, Ordering::Relaxed));
        self.cpu_time[meter.role as usize].fetch_add(fresh, Ordering::Relaxed);
    }

    pub(crate) fn cpu_time(&self, role: Role) -> u64 {
        if let Some(worker) = self.workers.lock().get(&thread::current().id()) {
            self.count_cpu_time(&worker.meter);
        }
        self.cpu_time[role as usize].load(Ordering::Relaxed)
    }

    pub(crate) fn set_timer(self: &Arc<Self>, deadline: u64, waker: Waker) -> TimerKey {
        let mut alarm = self.alarm.lock();
        if alarm.timers.next_deadline().is_none_or(|next| deadline < next) {
            self.alarm_changed.notify_all();
        }
        if alarm.thread.is_none() {
            let this = self.clone();
            match thread::Builder::new().spawn(move || this.run_timers()) {
                Ok(thread) => alarm.thread = Some(thread),
                Err(_) => self.lodgers.ring(),
            }
        }
        alarm.timers.set(deadline, waker)
    }

    pub(crate) fn cancel_timer(&self, key: TimerKey) {
        self.alarm.lock().timers.cancel(key);
    }

    /// Stands in for the timer thread if there is none, and says how long it is until the next timer.
    fn fire_unattended_timers(&self) -> Option<Duration> {
        let mut alarm = self.alarm.lock();
        if alarm.thread.is_some() {
            return None;
        }
        let now = self.now();
        while let Some((_, waker)) = alarm.timers.pop_due(now) {
            MutexGuard::unlocked(&mut alarm, || waker.wake());
        }
        alarm.timers.next_deadline().map(|due| Duration::from_nanos(due - now))
    }

    fn run_timers(&self) {
        let mut alarm = self.alarm.lock();
        while !self.is_stopping() {
            let now = self.now();
            if let Some((_, waker)) = alarm.timers.pop_due(now) {
                MutexGuard::unlocked(&mut alarm, || waker.wake());
                continue;
            }
            let wait = alarm.timers.next_deadline().map_or(TIMER_THREAD_LINGER, |due| Duration::from_nanos(due - now));
            let timed_out = self.alarm_changed.wait_for(&mut alarm, wait).timed_out();
            if timed_out && alarm.timers.next_deadline().is_none() {
                alarm.thread = None;
                return;
            }
        }
    }

    /// A counter hashed under a key that the host's random source chose.
    pub(crate) fn fill_random(&self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(8) {
            let word = self.entropy.hash_one(self.entropy_drawn.fetch_add(1, Ordering::Relaxed));
            chunk.copy_from_slice(&word.to_le_bytes()[..chunk.len()]);
        }
    }
}
