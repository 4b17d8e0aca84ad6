//! The handle that hides which engine is running.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use crate::sim::{Group, Sim};
use crate::task::BoxedFuture;
use crate::threads::Threads;
use crate::timers::TimerKey;
use crate::{Deadlock, Director, Role, SimConfig, Task};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// Where the calendar starts under `sim`: 2024-01-01 00:00 UTC.
const SIM_BOOT_TIME: Duration = Duration::from_secs(1_704_067_200);

/// A cheap handle to a scheduler, its clock and its source of randomness.
///
/// Tasks usually hold a clone, so call [`shutdown`](Self::shutdown) to free those that never finish.
#[derive(Clone)]
pub struct Engine(Kind);

#[derive(Clone)]
enum Kind {
    Threads(Arc<Threads>),
    Sim(Arc<Sim>),
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.is_parallel() { "Engine(threads)" } else { "Engine(sim)" })
    }
}

/// Tasks.
impl Engine {
    /// An engine that gives each task a host thread. A tick is a host nanosecond.
    pub fn threads() -> Self {
        Self(Kind::Threads(Arc::new(Threads::new())))
    }

    /// An engine that runs tasks on modelled cores, inside [`block_on`](Self::block_on). A tick is a cycle.
    pub fn sim(config: SimConfig) -> Self {
        Self(Kind::Sim(Arc::new(Sim::new(config, None))))
    }

    /// A `sim` engine whose schedule is `director`'s. Tasks take the same fine steps as under the adversarial one.
    pub fn directed(config: SimConfig, director: Box<dyn Director>) -> Self {
        Self(Kind::Sim(Arc::new(Sim::new(config, Some(director)))))
    }

    /// An engine with the same clocks, and under `sim` the same schedule to come. `None` if its director has no twin.
    ///
    /// Spawn each of its tasks again under the same name, as a future that starts where the original waits. Then call
    /// [`finish_twin`](Self::finish_twin).
    pub fn twin(&self) -> Option<Self> {
        Some(Self(match &self.0 {
            Kind::Threads(threads) => Kind::Threads(Arc::new(threads.twin())),
            Kind::Sim(sim) => Kind::Sim(Arc::new(sim.twin()?)),
        }))
    }

    /// Makes a [twin](Self::twin) ready to run.
    ///
    /// # Errors
    /// Under `sim`, the name of a task that has not been spawned again.
    pub fn finish_twin(&self) -> Result<(), String> {
        match &self.0 {
            Kind::Threads(_) => Ok(()),
            Kind::Sim(sim) => sim.finish_twin(),
        }
    }

    /// Starts a task. After [`shutdown`](Self::shutdown), the future is dropped instead.
    ///
    /// A task for which the host refuses a thread shares the one that is in [`block_on`](Self::block_on).
    pub fn spawn(
        &self,
        name: impl Into<String>,
        role: Role,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> Task {
        self.start(name.into(), role, Group::of(role), Box::pin(future))
    }

    /// The same for an application thread of a child process, which [`SimConfig::child_cores`] may pin.
    pub fn spawn_in_child(&self, name: impl Into<String>, future: impl Future<Output = ()> + Send + 'static) -> Task {
        self.start(name.into(), Role::Application, Group::Child, Box::pin(future))
    }

    fn start(&self, name: String, role: Role, group: Group, future: BoxedFuture) -> Task {
        let task = Task::default();
        match &self.0 {
            Kind::Threads(threads) => threads.spawn(name, role, future, task.clone()),
            Kind::Sim(sim) => sim.spawn(name, role, group, future, task.clone()),
        }
        task
    }

    /// False once the host has refused a thread, and until it has one to spare. Work that can be refused should be.
    pub fn has_room(&self) -> bool {
        match &self.0 {
            Kind::Threads(threads) => threads.has_room(),
            Kind::Sim(_) => true,
        }
    }

    /// Runs `future` on the calling thread until it returns. Under `sim`, the other tasks run only during this call,
    /// and a later call continues them.
    ///
    /// # Errors
    /// Under `sim`, if the future can never return. `threads` cannot tell, and waits.
    ///
    /// # Panics
    /// If a task panics, or if a task of a `sim` engine calls this.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T, Deadlock> {
        match &self.0 {
            Kind::Threads(threads) => Ok(threads.block_on(pin!(future))),
            Kind::Sim(sim) => sim.block_on(pin!(future)),
        }
    }

    /// Drops every task at its next wait or yield point, and joins the host threads.
    pub fn shutdown(&self) {
        match &self.0 {
            Kind::Threads(threads) => threads.shutdown(),
            Kind::Sim(sim) => sim.shutdown(),
        }
    }

    /// Whether tasks really run at the same time, so that shared memory needs locks.
    #[inline]
    pub fn is_parallel(&self) -> bool {
        matches!(self.0, Kind::Threads(_))
    }

    /// Awaits `future`, and has a [`Deadlock`] report say that the task waits for `why`. The innermost one wins.
    pub async fn describe_wait<T>(&self, why: &'static str, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        poll_fn(|context| {
            let poll = future.as_mut().poll(context);
            if let (Poll::Pending, Kind::Sim(sim)) = (&poll, &self.0) {
                sim.describe_wait(why);
            }
            poll
        })
        .await
    }

    /// Awaits a future that something outside the engine wakes, such as a host socket. Meanwhile `sim` waits for the
    /// host where it would report a deadlock. The run is then only as repeatable as that input.
    pub async fn external<T>(&self, future: impl Future<Output = T>) -> T {
        let _expected = match &self.0 {
            Kind::Threads(_) => None,
            Kind::Sim(sim) => Some(sim.expect_external_wake()),
        };
        future.await
    }
}

/// Yielding.
impl Engine {
    /// A place where `sim` may switch tasks. Under `threads` it costs two loads.
    #[inline]
    pub fn yield_point(&self) -> impl Future<Output = ()> + Send + use<> {
        Yield(match &self.0 {
            Kind::Threads(threads) => threads.should_yield(),
            Kind::Sim(sim) => sim.should_yield(),
        })
    }

    /// A yield point inside a narrow window, such as between testing a tag and clearing it. The adversarial schedule
    /// switches here far more often than elsewhere; nothing else ever does.
    #[inline]
    pub fn race_point(&self) -> impl Future<Output = ()> + Send + use<> {
        Yield(matches!(&self.0, Kind::Sim(sim) if sim.should_yield_in_race()))
    }

    /// Lets other tasks have the core, as `sched_yield` does.
    pub fn yield_now(&self) -> impl Future<Output = ()> + Send + use<> {
        match &self.0 {
            Kind::Threads(_) => std::thread::yield_now(),
            Kind::Sim(sim) => sim.end_quantum(),
        }
        Yield(true)
    }

    /// Whether to take the slow paths that yield between single memory operations: true under the adversarial schedule.
    #[inline]
    pub fn wants_fine_yields(&self) -> bool {
        matches!(&self.0, Kind::Sim(sim) if sim.is_adversarial())
    }

    /// How many instructions a hart should run before its next yield point. Ask again for every slice.
    #[inline]
    pub fn slice(&self) -> u64 {
        match &self.0 {
            Kind::Threads(_) => Threads::SLICE,
            Kind::Sim(sim) => sim.slice(),
        }
    }
}

/// Time and randomness.
impl Engine {
    /// Ticks since the engine was made. Under `sim` this is the running task's clock.
    #[inline]
    pub fn now(&self) -> u64 {
        match &self.0 {
            Kind::Threads(threads) => threads.now(),
            Kind::Sim(sim) => sim.now(),
        }
    }

    /// The rate of [`now`](Self::now).
    pub fn ticks_per_second(&self) -> u64 {
        match &self.0 {
            Kind::Threads(_) => NANOS_PER_SECOND,
            Kind::Sim(sim) => sim.frequency(),
        }
    }

    /// The length of `ticks`, rounded down to a nanosecond.
    pub fn to_duration(&self, ticks: u64) -> Duration {
        let rate = self.ticks_per_second();
        let nanos = u128::from(ticks % rate) * u128::from(NANOS_PER_SECOND) / u128::from(rate);
        Duration::new(ticks / rate, nanos as u32)
    }

    /// The ticks in `duration`, rounded up and saturating.
    pub fn to_ticks(&self, duration: Duration) -> u64 {
        let scaled = duration.as_nanos().saturating_mul(self.ticks_per_second().into());
        u64::try_from(scaled.div_ceil(NANOS_PER_SECOND.into())).unwrap_or(u64::MAX)
    }

    /// The time since the Unix epoch. Under `sim`, every run starts on 1 January 2024.
    pub fn wall_clock(&self) -> Duration {
        match &self.0 {
            Kind::Threads(_) => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            Kind::Sim(sim) => SIM_BOOT_TIME + self.to_duration(sim.now()),
        }
    }

    /// The ticks for which tasks of `role` have run. Under `threads`, a task other than the caller is counted up to
    /// its last wait, so the figure is exact after [`shutdown`](Self::shutdown).
    pub fn cpu_time(&self, role: Role) -> u64 {
        match &self.0 {
            Kind::Threads(threads) => threads.cpu_time(role),
            Kind::Sim(sim) => sim.cpu_time(role),
        }
    }

    /// A clock that advances only as the calling task runs. Readings can be compared only within one poll of it.
    pub fn running_clock(&self) -> u64 {
        match &self.0 {
            Kind::Threads(_) => Threads::running_clock(),
            Kind::Sim(sim) => sim.now(),
        }
    }

    /// Waits until [`now`](Self::now) is at least `deadline`. `u64::MAX` never comes.
    pub fn sleep_until(&self, deadline: u64) -> impl Future<Output = ()> + Send + Unpin + use<> {
        Sleep { engine: self.clone(), deadline, timer: None }
    }

    /// Waits for `duration`, counted from this call.
    pub fn sleep(&self, duration: Duration) -> impl Future<Output = ()> + Send + Unpin + use<> {
        self.sleep_until(self.now().saturating_add(self.to_ticks(duration)))
    }

    /// Overwrites `bytes`: from the seed under `sim`, unpredictably under `threads`.
    pub fn fill_random(&self, bytes: &mut [u8]) {
        match &self.0 {
            Kind::Threads(threads) => threads.fill_random(bytes),
            Kind::Sim(sim) => sim.fill_random(bytes),
        }
    }
}

/// For cost models.
impl Engine {
    /// Advances the running task's clock. Under `threads` it does nothing.
    #[inline]
    pub fn charge(&self, cycles: u64) {
        if let Kind::Sim(sim) = &self.0 {
            sim.charge(cycles);
        }
    }

    /// The modelled core that runs the current task. `None` under `threads`, and for roles that occupy no core.
    #[inline]
    pub fn current_core(&self) -> Option<usize> {
        match &self.0 {
            Kind::Threads(_) => None,
            Kind::Sim(sim) => sim.current_core(),
        }
    }

    /// The role of the running task. `None` under `threads`.
    pub fn current_role(&self) -> Option<Role> {
        match &self.0 {
            Kind::Threads(_) => None,
            Kind::Sim(sim) => Some(sim.current_role()),
        }
    }

    /// The number of modelled cores. `None` under `threads`.
    pub fn cores(&self) -> Option<usize> {
        match &self.0 {
            Kind::Threads(_) => None,
            Kind::Sim(sim) => Some(sim.cores()),
        }
    }

    /// Takes `cycles` from every other core that runs a task, as an inter-processor interrupt does, and returns how
    /// many such cores there are.
    pub fn interrupt_other_cores(&self, cycles: u64) -> usize {
        match &self.0 {
            Kind::Threads(_) => 0,
            Kind::Sim(sim) => sim.interrupt_other_cores(cycles),
        }
    }
}

/// Returns to the scheduler once if it holds true.
struct Yield(bool);

impl Future for Yield {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if !std::mem::take(&mut self.0) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

struct Sleep {
    engine: Engine,
    deadline: u64,
    timer: Option<TimerKey>,
}

impl Sleep {
    fn cancel(&mut self) {
        let Some(key) = self.timer.take() else { return };
        match &self.engine.0 {
            Kind::Threads(threads) => threads.cancel_timer(key),
            Kind::Sim(sim) => sim.cancel_timer(key),
        }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.cancel();
        if self.deadline == u64::MAX {
            return Poll::Pending;
        }
        if self.engine.now() >= self.deadline {
            return Poll::Ready(());
        }
        let waker = context.waker().clone();
        self.timer = Some(match &self.engine.0 {
            Kind::Threads(threads) => threads.set_timer(self.deadline, waker),
            Kind::Sim(sim) => sim.set_timer(self.deadline, waker),
        });
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        self.cancel();
    }
}
