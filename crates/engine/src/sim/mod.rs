//! The `sim` engine: one host thread polls every task, in an order that depends only on the seed.
//!
//! Each task has a clock, which the cost model advances. A task is polled until it waits, or until it reaches a yield
//! point after its *horizon*: the time at which another task or a timer is due. What a yield point reads is in
//! atomics, so passing one takes no lock.

mod adversary;
mod config;
mod cores;
mod director;
mod tasks;
mod twin;

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::{Condvar, Mutex, MutexGuard};

pub use self::adversary::Adversary;
pub use self::config::{Priority, Schedule, SimConfig};
use self::cores::Cores;
pub use self::director::{Director, Point, Scene, TaskState, TurnEnd};
pub(crate) use self::tasks::Group;
pub use self::tasks::TaskId;
use self::tasks::{Body, SimTask, Tasks};
use crate::task::BoxedFuture;
use crate::timers::{TimerKey, Timers};
use crate::{Deadlock, Random, Role, StuckTask, Task};

const NO_CORE: usize = usize::MAX;

pub(crate) struct Sim {
    config: SimConfig,
    /// The running task's clock.
    clock: AtomicU64,
    /// The running task yields once its clock reaches this.
    horizon: AtomicU64,
    clock_at_last_yield: AtomicU64,
    core: AtomicUsize,
    state: Mutex<State>,
    woken: Condvar,
}

struct State {
    tasks: Tasks,
    cores: Cores,
    /// Present under the adversarial schedule.
    director: Option<Box<dyn Director>>,
    timers: Timers,
    /// The task that is being polled.
    turn: Option<Turn>,
    cpu_time: [u64; Role::COUNT],
    /// Apart from the schedule's, so that the guest gets the same bytes however it is scheduled.
    guest_random: Random,
    slice_random: Random,
    external_waits: usize,
    /// The tasks of a twin that have not been given their futures yet.
    vacancies: Vec<TaskId>,
    stopped: bool,
}

impl State {
    fn add_task(&mut self, name: String, role: Role, group: Group, clock: u64) -> TaskId {
        let id = self.tasks.add(name, role, group, clock);
        self.cores.enqueue(id, &self.tasks[id]);
        id
    }

    fn remove_task(&mut self, id: TaskId) -> Option<SimTask> {
        let mut task = self.tasks.remove(id)?;
        self.cores.retire(id, &mut task);
        Some(task)
    }

    /// The director, if there is one, and what it sees at `now`.
    fn direction(&mut self, now: u64) -> Option<(&mut dyn Director, Scene<'_>)> {
        let director = self.director.as_deref_mut()?;
        let next_timer = self.timers.next_deadline().map(|deadline| deadline.saturating_sub(now));
        Some((director, Scene { tasks: &self.tasks, next_timer }))
    }
}

/// The independent random numbers that one seed stands for.
struct Streams {
    guest: Random,
    slices: Random,
    adversary: Random,
}

impl Streams {
    fn of(seed: u64) -> Self {
        let mut seeds = Random::new(seed);
        let mut stream = || Random::new(seeds.bits());
        Self { guest: stream(), slices: stream(), adversary: stream() }
    }
}

#[derive(Clone, Copy)]
struct Turn {
    task: TaskId,
    role: Role,
    started: u64,
    /// Whether the director has asked for its end.
    is_preempted: bool,
}

struct TaskWaker {
    sim: Weak<Sim>,
    task: TaskId,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if let Some(sim) = self.sim.upgrade() {
            sim.wake(self.task);
        }
    }
}

/// While it exists, a simulation with nothing to run waits for the host.
pub(crate) struct ExternalWait<'a>(&'a Sim);

impl Drop for ExternalWait<'_> {
    fn drop(&mut self) {
        self.0.state.lock().external_waits -= 1;
    }
}

/// The entry of `block_on`'s future in the task table, removed however the call ends.
struct MainTask<'a>(&'a Sim, TaskId);

impl Drop for MainTask<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.remove_task(self.1);
        // A turn is still open only if its task panicked, and then its future is gone.
        if let Some(turn) = state.turn.take() {
            state.remove_task(turn.task);
        }
    }
}

/// Running tasks.
impl Sim {
    /// A `director` takes the place of the configured schedule.
    pub(crate) fn new(mut config: SimConfig, director: Option<Box<dyn Director>>) -> Self {
        if director.is_some() {
            config.schedule = Schedule::Adversarial;
        }
        config.cores = config.cores.max(1);
        config.frequency = config.frequency.max(1);
        config.slice = config.slice.max(1);
        let streams = Streams::of(config.seed);
        let adversary =
            || (config.schedule == Schedule::Adversarial).then(|| Box::new(Adversary::new(config.seed)) as _);
        let state = State {
            tasks: Tasks::default(),
            cores: Cores::new(&config),
            guest_random: streams.guest,
            slice_random: streams.slices,
            director: director.or_else(adversary),
            timers: Timers::default(),
            turn: None,
            cpu_time: [0; Role::COUNT],
            external_waits: 0,
            vacancies: Vec::new(),
            stopped: false,
        };
        Self {
            config,
            clock: AtomicU64::new(0),
            horizon: AtomicU64::new(0),
            clock_at_last_yield: AtomicU64::new(0),
            core: AtomicUsize::new(NO_CORE),
            state: Mutex::new(state),
            woken: Condvar::new(),
        }
    }

    pub(crate) fn spawn(self: &Arc<Self>, name: String, role: Role, group: Group, future: BoxedFuture, handle: Task) {
        let mut state = self.state.lock();
        if !state.stopped {
            let id = state.take_vacancy(&name).unwrap_or_else(|| state.add_task(name, role, group, self.now()));
            state.tasks[id].body = Some(Body { future, waker: self.waker(id), handle });
            self.reconsider();
        }
    }

    pub(crate) fn block_on<T>(self: &Arc<Self>, mut future: Pin<&mut impl Future<Output = T>>) -> Result<T, Deadlock> {
        let main = {
            let mut state = self.state.lock();
            assert!(state.turn.is_none(), "a task of the sim engine called block_on");
            MainTask(self, state.add_task(String::new(), Role::Host, Group::Application, self.now()))
        };
        let waker = self.waker(main.1);
        for _ in 0..self.config.step_limit.unwrap_or(u64::MAX) {
            let Some((id, body)) = self.begin_turn() else { return Err(self.deadlock(main.1, false)) };
            match body {
                Some(body) => self.poll_spawned(id, body),
                None => {
                    let poll = future.as_mut().poll(&mut Context::from_waker(&waker));
                    self.end_turn(&mut self.state.lock(), poll.is_ready());
                    if let Poll::Ready(value) = poll {
                        return Ok(value);
                    }
                }
            }
        }
        Err(self.deadlock(main.1, true))
    }

    pub(crate) fn shutdown(&self) {
        let mut state = self.state.lock();
        state.stopped = true;
        let idle: Vec<_> = state.tasks.iter().filter(|(_, task)| task.body.is_some()).map(|(id, _)| id).collect();
        let removed: Vec<_> = idle.into_iter().filter_map(|id| state.remove_task(id)).collect();
        self.reconsider();
        // Dropping a future may wake a task or cancel a timer, which takes the lock.
        drop(state);
        drop(removed);
    }

    fn waker(self: &Arc<Self>, task: TaskId) -> Waker {
        Arc::new(TaskWaker { sim: Arc::downgrade(self), task }).into()
    }

    fn wake(&self, id: TaskId) {
        let state = &mut *self.state.lock();
        if let Some(task) = state.tasks.get_mut(id).filter(|task| !task.runnable) {
            task.runnable = true;
            task.clock = task.clock.max(self.now());
            // The running task's clock is still moving, so it is queued when its turn ends.
            if state.turn.is_none_or(|turn| turn.task != id) {
                state.cores.enqueue(id, task);
            }
            self.reconsider();
        }
    }

    /// Makes the scheduler choose again at the next yield point.
    fn reconsider(&self) {
        self.horizon.store(0, Relaxed);
        self.woken.notify_one();
    }

    /// Fires the timers that are due and makes the next task current. `None` if nothing can ever run.
    fn begin_turn(&self) -> Option<(TaskId, Option<Body>)> {
        let mut state = self.state.lock();
        loop {
            let chosen = self.choose(&mut state);
            let now = chosen.map_or(u64::MAX, |id| state.tasks[id].clock);
            if let Some((deadline, waker)) = state.timers.pop_due(now) {
                self.clock.store(if self.is_adversarial() { deadline.max(self.now()) } else { deadline }, Relaxed);
                MutexGuard::unlocked(&mut state, || waker.wake());
            } else if let Some(id) = chosen {
                self.horizon.fetch_min(state.timers.next_deadline().unwrap_or(u64::MAX), Relaxed);
                self.clock.store(now, Relaxed);
                self.clock_at_last_yield.store(now, Relaxed);
                state.turn = Some(Turn { task: id, role: state.tasks[id].role, started: now, is_preempted: false });
                if let Some(director) = &mut state.director {
                    director.turn_begins(id);
                }
                let State { tasks, cores, .. } = &mut *state;
                let task = &mut tasks[id];
                cores.dequeue(id, task);
                self.core.store(task.core.unwrap_or(NO_CORE), Relaxed);
                (task.runnable, task.waiting_for) = (false, None);
                return Some((id, task.body.take()));
            } else if state.external_waits > 0 {
                self.woken.wait(&mut state);
            } else {
                return None;
            }
        }
    }

    /// Picks the next task and sets how far it may run.
    fn choose(&self, state: &mut State) -> Option<TaskId> {
        if let Some((director, scene)) = state.direction(self.now()) {
            let id = director.choose(scene)?;
            // All tasks share one clock, so that the order of events is their order in time.
            state.tasks[id].clock = self.now();
            Some(id)
        } else {
            let (id, horizon) = state.cores.choose(&mut state.tasks, &mut state.cpu_time)?;
            // A task without rivals would keep one turn for ever, and so never reach the step limit.
            let evades_limit = horizon == u64::MAX && self.config.step_limit.is_some();
            self.horizon.store(if evades_limit { 0 } else { horizon }, Relaxed);
            Some(id)
        }
    }

    fn poll_spawned(&self, id: TaskId, mut body: Body) {
        let finished = body.future.as_mut().poll(&mut Context::from_waker(&body.waker)).is_ready();
        let mut state = self.state.lock();
        if finished || state.stopped {
            MutexGuard::unlocked(&mut state, || {
                drop(body.future);
                if finished {
                    body.handle.finish();
                }
            });
            state.tasks[id].runnable = false;
            self.end_turn(&mut state, true);
            state.remove_task(id);
        } else {
            state.tasks[id].body = Some(body);
            self.end_turn(&mut state, false);
        }
    }

    fn end_turn(&self, state: &mut State, is_finished: bool) {
        let Some(turn) = state.turn.take() else { return };
        let task = &mut state.tasks[turn.task];
        task.clock = self.now();
        state.cpu_time[turn.role as usize] += task.clock - turn.started;
        if let Some(director) = &mut state.director {
            let how = match task.runnable {
                _ if is_finished => TurnEnd::Finished,
                true if turn.is_preempted => TurnEnd::Preempted,
                true => TurnEnd::Yielded,
                false => TurnEnd::Blocked(task.waiting_for),
            };
            director.turn_ends(turn.task, how);
        }
        if task.runnable {
            state.cores.enqueue(turn.task, task);
        } else {
            state.cores.vacate(task);
        }
        self.core.store(NO_CORE, Relaxed);
    }

    fn deadlock(&self, main: TaskId, out_of_steps: bool) -> Deadlock {
        let state = self.state.lock();
        let tasks = state.tasks.iter().filter(|&(id, _)| id != main).map(|(_, task)| StuckTask {
            name: task.name.clone(),
            role: task.role,
            runnable: task.runnable,
            waiting_for: task.waiting_for,
        });
        Deadlock { at: self.now(), out_of_steps, tasks: tasks.collect() }
    }
}

/// What the running task asks for.
impl Sim {
    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    #[inline]
    pub(crate) fn charge(&self, cycles: u64) {
        self.clock.store(self.now().saturating_add(cycles), Relaxed);
    }

    #[inline]
    pub(crate) fn is_adversarial(&self) -> bool {
        self.config.schedule == Schedule::Adversarial
    }

    /// Time must pass in a loop that nothing charges for, or the loop would keep its turn for ever.
    fn tick_if_uncharged(&self) {
        if self.clock_at_last_yield.load(Relaxed) == self.now() {
            self.charge(1);
        }
        self.clock_at_last_yield.store(self.now(), Relaxed);
    }

    pub(crate) fn should_yield(&self) -> bool {
        self.tick_if_uncharged();
        if self.is_adversarial() {
            self.director_switches_at(Point::Yield)
        } else {
            self.now() >= self.horizon.load(Relaxed)
        }
    }

    pub(crate) fn should_yield_in_race(&self) -> bool {
        self.is_adversarial() && self.director_switches_at(Point::Race)
    }

    fn director_switches_at(&self, point: Point) -> bool {
        let mut state = self.state.lock();
        let switches = state.direction(self.now()).is_some_and(|(director, scene)| director.switches_at(point, scene));
        if let Some(turn) = &mut state.turn {
            turn.is_preempted = switches;
        }
        switches
    }

    pub(crate) fn end_quantum(&self) {
        self.tick_if_uncharged();
        if let Some(core) = self.current_core() {
            self.state.lock().cores.end_quantum(core);
        }
    }

    pub(crate) fn slice(&self) -> u64 {
        let mut state = self.state.lock();
        match &mut state.director {
            Some(director) => director.slice(),
            None => self.config.slice - state.slice_random.below(self.config.slice / 2),
        }
    }

    pub(crate) fn describe_wait(&self, why: &'static str) {
        let mut state = self.state.lock();
        if let Some(turn) = state.turn {
            state.tasks[turn.task].waiting_for.get_or_insert(why);
        }
    }

    pub(crate) fn expect_external_wake(&self) -> ExternalWait<'_> {
        self.state.lock().external_waits += 1;
        ExternalWait(self)
    }

    pub(crate) fn set_timer(&self, deadline: u64, waker: Waker) -> TimerKey {
        self.horizon.fetch_min(deadline, Relaxed);
        self.state.lock().timers.set(deadline, waker)
    }

    pub(crate) fn cancel_timer(&self, key: TimerKey) {
        self.state.lock().timers.cancel(key);
    }

    pub(crate) fn cpu_time(&self, role: Role) -> u64 {
        let state = self.state.lock();
        let this_turn = state.turn.filter(|turn| turn.role == role).map_or(0, |turn| self.now() - turn.started);
        state.cpu_time[role as usize] + this_turn
    }

    pub(crate) fn interrupt_other_cores(&self, cycles: u64) -> usize {
        let own = self.current_core();
        let state = &mut *self.state.lock();
        let mut interrupted = 0;
        for id in state.cores.owners() {
            let task = &mut state.tasks[id];
            if task.core == own {
                continue;
            }
            task.clock = task.clock.saturating_add(cycles);
            state.cpu_time[task.role as usize] += cycles;
            interrupted += 1;
        }
        interrupted
    }

    pub(crate) fn fill_random(&self, bytes: &mut [u8]) {
        self.state.lock().guest_random.fill(bytes);
    }

    #[inline]
    pub(crate) fn current_core(&self) -> Option<usize> {
        Some(self.core.load(Relaxed)).filter(|&core| core != NO_CORE)
    }

    pub(crate) fn current_role(&self) -> Role {
        self.state.lock().turn.map_or(Role::Host, |turn| turn.role)
    }

    pub(crate) fn cores(&self) -> usize {
        self.config.cores
    }

    pub(crate) fn frequency(&self) -> u64 {
        self.config.frequency
    }
}
