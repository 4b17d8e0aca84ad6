//! A process's epochs: who may start one, its three steps, and who is told when it ends.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use capsweep_engine::{Condition, Engine, Lock, LockGuard, Role};
use capsweep_mmu::{
    AddressSpace, Guard, Hooks, LoadGate, MapError, Mapping, MemoryFault, Page, Port, Protection, Sharing,
};
use parking_lot::Mutex;
use tracing::Instrument;

use crate::pool::Pool;
use crate::unmapped::{FilterWithUnmapped, SharedUnmapped, Unmapped};
use crate::{
    Auditor, Epoch, EpochRecord, Pass, Profile, SpanKind, Statistics, Strategy, Sweeper, Tally, World, layout,
};

/// How far the epoch has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Closed,
    Opened,
    Swept,
}

/// Runs a strategy's epochs for one process.
///
/// The methods that take a [`World`] may stop it, so a guest thread must count as stopped while it awaits them.
pub struct Revoker {
    strategy: Box<dyn Strategy>,
    profile: Profile,
    space: Arc<AddressSpace>,
    engine: Engine,
    statistics: Arc<Mutex<Statistics>>,
    pub(crate) pool: Arc<Pool>,
    /// Held for the length of a step.
    phase: Lock<Phase>,
    epoch: AtomicU64,
    /// The last epoch whose memory has been released.
    completed: AtomicU64,
    /// The epoch that the background task works towards.
    requested: AtomicU64,
    has_task: AtomicBool,
    retired: AtomicBool,
    faults_in_flight: AtomicU64,
    changed: Condition,
    current: Mutex<Current>,
    unmapped: Arc<SharedUnmapped>,
    guards: Vec<Arc<dyn Guard>>,
    load_filter: Option<Arc<dyn Guard>>,
    auditors: Mutex<Vec<Arc<dyn Auditor>>>,
}

/// What belongs to the epoch that is open.
#[derive(Clone, Default)]
struct Current {
    record: EpochRecord,
    tag_free: Vec<Page>,
}

/// Keeps a revoker from starting its next step.
pub struct BetweenPhases<'a> {
    revoker: &'a Revoker,
    phase: LockGuard<'a, Phase>,
}

impl BetweenPhases<'_> {
    /// The revoker of a child process, at the same point of the same epoch. `space` is the child's.
    pub fn fork(&self, space: Arc<AddressSpace>) -> Arc<Revoker> {
        let parent = self.revoker;
        let child = Revoker {
            phase: Lock::new(*self.phase),
            pool: parent.pool.clone(),
            epoch: parent.epoch().0.into(),
            completed: parent.completed().0.into(),
            requested: parent.completed().0.into(),
            current: Mutex::new(parent.current.lock().clone()),
            ..Revoker::assemble(parent.strategy.replicate(), space, parent.engine.clone(), parent.statistics.clone())
        };
        child.unmapped.set(parent.unmapped.get());
        Arc::new(child)
    }

    /// The revoker of a twin machine, which has no [background task](Revoker::has_task) yet.
    pub fn twin(&self, space: Arc<AddressSpace>, engine: Engine, statistics: Arc<Mutex<Statistics>>) -> Arc<Revoker> {
        let original = self.revoker;
        let twin = Revoker {
            phase: Lock::new(*self.phase),
            epoch: original.epoch().0.into(),
            completed: original.completed().0.into(),
            requested: original.requested.load(SeqCst).into(),
            current: Mutex::new(original.current.lock().clone()),
            ..Revoker::assemble(original.strategy.replicate(), space, engine, statistics)
        };
        twin.unmapped.set(original.unmapped.get());
        Arc::new(twin)
    }
}

impl Revoker {
    /// Maps the tables into `space` and installs the strategy's guards. Make it before any hart.
    pub fn new(
        strategy: Box<dyn Strategy>,
        space: Arc<AddressSpace>,
        engine: Engine,
        statistics: Arc<Mutex<Statistics>>,
    ) -> Result<Arc<Self>, MapError> {
        space.map(layout::TABLES, Mapping::new(Protection::READ_WRITE, Sharing::Metadata).uncounted())?;
        Ok(Arc::new(Self::assemble(strategy, space, engine, statistics)))
    }

    fn assemble(
        strategy: Box<dyn Strategy>,
        space: Arc<AddressSpace>,
        engine: Engine,
        statistics: Arc<Mutex<Statistics>>,
    ) -> Self {
        let unmapped = Arc::<SharedUnmapped>::default();
        let mut guards = Vec::new();
        let mut load_filter = None;
        for mut guard in [strategy.guard(), strategy.collector().barrier()].into_iter().flatten() {
            if guard.hooks().contains(Hooks::LOADS) {
                guard = Arc::new(FilterWithUnmapped { filter: guard, unmapped: unmapped.clone() });
                load_filter.get_or_insert_with(|| guard.clone());
            }
            space.add_guard(guard.clone());
            guards.push(guard);
        }
        Self {
            profile: strategy.profile(),
            unmapped,
            guards,
            load_filter,
            auditors: Mutex::default(),
            strategy,
            space,
            engine,
            statistics,
            pool: Arc::default(),
            phase: Lock::new(Phase::Closed),
            epoch: 0.into(),
            completed: 0.into(),
            requested: 0.into(),
            has_task: false.into(),
            retired: false.into(),
            faults_in_flight: 0.into(),
            changed: Condition::new(),
            current: Mutex::default(),
        }
    }

    /// Adds an auditor. The revoker of a child process starts without any.
    pub fn add_auditor(&self, auditor: Arc<dyn Auditor>) {
        self.auditors.lock().push(auditor);
    }

    /// The strategy.
    #[inline]
    pub fn strategy(&self) -> &dyn Strategy {
        &*self.strategy
    }

    /// The strategy's profile.
    #[inline]
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The strategy's guards, as harts have them.
    pub fn guards(&self) -> &[Arc<dyn Guard>] {
        &self.guards
    }

    /// The strategy's load filter, if it has one, with the OS's test for unmapped ranges added.
    #[inline]
    pub fn load_filter(&self) -> Option<&Arc<dyn Guard>> {
        self.load_filter.as_ref()
    }

    /// The process's address space.
    #[inline]
    pub fn space(&self) -> &Arc<AddressSpace> {
        &self.space
    }

    /// The machine's engine.
    #[inline]
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The machine's statistics.
    pub fn statistics(&self) -> &Mutex<Statistics> {
        &self.statistics
    }

    /// The epoch counter. Read it after painting, to label what was painted.
    #[inline]
    pub fn epoch(&self) -> Epoch {
        Epoch(self.epoch.load(SeqCst))
    }

    /// The last epoch that has closed and released its memory.
    #[inline]
    pub fn completed(&self) -> Epoch {
        Epoch(self.completed.load(SeqCst))
    }

    /// Whether the background task has an epoch to start or finish.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.requested.load(SeqCst) > self.completed().0
    }

    /// Whether the background task has been started.
    pub fn has_task(&self) -> bool {
        self.has_task.load(SeqCst)
    }

    /// A port for a sweeper, which may be on another host thread than the harts.
    pub(crate) fn background_port(&self) -> Port {
        let space = self.space.clone();
        if self.engine.is_parallel() { Port::beside_harts(space) } else { Port::new(space) }
    }

    pub(crate) fn unmapped_ranges(&self) -> Unmapped {
        self.unmapped.get()
    }

    pub(crate) fn absorb(&self, tally: Tally, tag_free: &mut Vec<Page>) {
        self.statistics.lock().tally += tally;
        let mut current = self.current.lock();
        current.record.pages_swept += tally.pages_swept;
        current.tag_free.append(tag_free);
    }

    pub(crate) fn record_pause(&self, requested: u64) {
        let now = self.engine.now();
        self.statistics.lock().record_span(SpanKind::Pause, requested, now);
        self.current.lock().record.stopped += now.saturating_sub(requested);
    }

    /// Writes the guest's view of the counters, at [`layout::INFO`].
    pub fn publish(&self, memory: &mut Port) -> Result<(), MemoryFault> {
        let words = [layout::BITMAP.start.0, layout::TYPE_BITMAP.start.0, self.epoch().0, self.epoch().0 & !1];
        // Every word only grows, so of two racing writers the later view stands.
        (0..)
            .step_by(8)
            .zip(words)
            .try_for_each(|(at, new)| memory.update(layout::INFO + at, |old| old.max(new)).map(drop))
    }

    fn step_counter(&self, memory: &mut Port) -> Epoch {
        let epoch = Epoch(self.epoch.fetch_add(1, SeqCst) + 1);
        // It fails only for want of memory, when no guest has asked for the page.
        let _ = self.publish(memory);
        epoch
    }
}

/// The steps of an epoch.
impl Revoker {
    /// Opens an epoch, unless one is open.
    pub async fn open(self: &Arc<Self>, world: Arc<dyn World>) {
        let mut phase = self.phase.lock().await;
        if *phase == Phase::Closed {
            self.step(&mut phase, &world).await;
        }
    }

    /// Sweeps, if an epoch is open and has not been swept.
    pub async fn sweep(self: &Arc<Self>, world: Arc<dyn World>) {
        let mut phase = self.phase.lock().await;
        if *phase == Phase::Opened {
            self.step(&mut phase, &world).await;
        }
    }

    /// Whether the open epoch only has to be closed. It is false while any step is under way.
    pub fn is_swept(&self) -> bool {
        self.phase.try_lock().is_some_and(|phase| *phase == Phase::Swept)
    }

    /// Takes steps on the calling task until `target` is [completed](Self::completed).
    pub async fn run_until(self: &Arc<Self>, target: Epoch, world: Arc<dyn World>) {
        while self.completed() < target && !self.retired.load(SeqCst) {
            let mut phase = self.phase.lock().await;
            if self.completed() < target {
                self.step(&mut phase, &world).await;
            }
            drop(phase);
            // A `fork` may be waiting for this gap.
            self.engine.race_point().await;
        }
    }

    /// Has the background task run epochs until `target` is completed.
    pub fn request(self: &Arc<Self>, target: Epoch, world: Arc<dyn World>) {
        self.requested.fetch_max(target.0, SeqCst);
        if self.has_task.swap(true, SeqCst) {
            return self.changed.notify_all();
        }
        let revoker = self.clone();
        self.engine.spawn("revoker", Role::Revoker, async move {
            while !revoker.retired.load(SeqCst) {
                revoker.run_until(Epoch(revoker.requested.load(SeqCst)), world.clone()).await;
                let work = revoker.changed.wait_until(|| revoker.is_busy() || revoker.retired.load(SeqCst));
                revoker.engine.describe_wait("the next epoch", work).await;
            }
        });
    }

    /// Waits until the background task has done what it has been asked so far.
    pub async fn catch_up(&self) {
        let target = Epoch(self.requested.load(SeqCst));
        self.changed.wait_until(|| self.completed() >= target || self.retired.load(SeqCst)).await;
    }

    /// Waits for the step that is under way, and holds off the next.
    pub async fn between_phases(&self) -> BetweenPhases<'_> {
        BetweenPhases { revoker: self, phase: self.phase.lock().await }
    }

    /// Holds off the next step, unless one is under way.
    pub fn try_between_phases(&self) -> Option<BetweenPhases<'_>> {
        Some(BetweenPhases { revoker: self, phase: self.phase.try_lock()? })
    }

    /// The process has ended: no further step is taken, and the background task ends.
    pub fn retire(&self) {
        self.retired.store(true, SeqCst);
        self.changed.notify_all();
    }

    async fn step(self: &Arc<Self>, phase: &mut Phase, world: &Arc<dyn World>) {
        let number = self.epoch().pass() + u64::from(*phase == Phase::Closed);
        let span = tracing::debug_span!(parent: world.span(), "epoch", number);
        self.advance(phase, world).instrument(span.clone()).await;
        tracing::debug!(parent: &span, "{phase:?}");
    }

    async fn advance(self: &Arc<Self>, phase: &mut Phase, world: &Arc<dyn World>) {
        let start = self.engine.now();
        if *phase == Phase::Closed {
            let memory = &mut self.background_port();
            self.unmapped.set(Unmapped::new(world.begin_epoch(Epoch(self.epoch().0 + 1), memory).await));
            memory.flush();
            let record = EpochRecord { start, ..EpochRecord::default() };
            *self.current.lock() = Current { record, tag_free: Vec::new() };
        }
        let mut pass = Pass::new(Sweeper::new(self.clone(), world.clone()));
        match *phase {
            Phase::Closed => {
                pass.prepare(self.strategy.heap());
                self.step_counter(&mut pass.port);
                self.space.withdraw_vouching();
                self.strategy.open(&mut pass).await;
            }
            Phase::Opened => self.strategy.sweep(&mut pass).await,
            Phase::Swept => {
                self.strategy.close(&mut pass).await;
                // A load that read its tag before the sweep must reach the filter before its block is released.
                if self.load_filter.is_some() {
                    pass.shoot_down().await;
                }
            }
        }
        pass.report();
        self.current.lock().record.concurrent += self.engine.now().saturating_sub(start);
        *phase = match *phase {
            Phase::Closed => {
                world.epoch_opened(self.epoch()).await;
                Phase::Opened
            }
            Phase::Opened => Phase::Swept,
            Phase::Swept => {
                self.finish(&mut pass.port, world).await;
                Phase::Closed
            }
        };
    }

    async fn finish(&self, memory: &mut Port, world: &Arc<dyn World>) {
        // A late load fault must not take this epoch's verdicts to memory that has been reused.
        self.unmapped.set(Unmapped::default());
        self.changed.wait_until(|| self.faults_in_flight.load(SeqCst) == 0).await;
        let auditors = self.auditors.lock().clone();
        for auditor in auditors {
            auditor.epoch_closing().await;
        }
        let Current { mut record, tag_free } = std::mem::take(&mut *self.current.lock());
        self.space.mark_clean(&tag_free);
        let epoch = self.step_counter(memory);
        record.end = self.engine.now();
        record.concurrent = record.concurrent.saturating_sub(record.stopped);
        memory.flush();
        record.bytes_released = world.end_epoch(epoch, memory).await;
        self.strategy.after_epoch(memory);
        memory.flush();
        record.release = self.engine.now().saturating_sub(record.end);
        self.statistics.lock().record_epoch(record);
        self.completed.store(epoch.0, SeqCst);
        self.changed.notify_all();
    }

    /// Handles a load-barrier fault at `page`, on a guest thread that counts as running. The thread then drops its
    /// translation of the page and tries the load again.
    pub async fn load_fault(self: &Arc<Self>, page: Page, world: Arc<dyn World>) {
        let start = self.engine.now();
        self.faults_in_flight.fetch_add(1, SeqCst);
        let mut sweeper = Sweeper::new(self.clone(), world);
        sweeper.tally.load_faults = 1;
        let current = LoadGate::Generation(self.space.generation());
        // If the page has been swept already, only the hart's TLB was stale.
        if self.space.entry(page).is_some_and(|entry| entry.get().load_gate() != current) {
            self.strategy.on_load_fault(&mut sweeper, page).await;
        }
        sweeper.report();
        let end = self.engine.now();
        self.current.lock().record.fault_time += end.saturating_sub(start);
        self.statistics.lock().record_span(SpanKind::LoadFault, start, end);
        if self.faults_in_flight.fetch_sub(1, SeqCst) == 1 {
            self.changed.notify_all();
        }
    }
}
