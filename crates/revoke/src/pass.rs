//! The steps that an epoch is made of: stopping the world, scanning roots, and sweeping the address space.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_engine::Role;
use capsweep_mmu::{Addr, Denial, Event, Generation, Routine, SweepMode};

use crate::parts::HeapPolicy;
use crate::{Guide, Place, Plan, Revoker, RootKind, Roots, SpanKind, Sweeper, layout};

/// A sweep takes this many resident pages at a time.
const SHARE: usize = 64;

/// What a strategy runs the steps of an epoch with. It is also a [`Sweeper`].
pub struct Pass {
    sweeper: Sweeper,
    /// The address of the heap policy that has been told of this epoch.
    prepared: Option<usize>,
}

impl Deref for Pass {
    type Target = Sweeper;

    fn deref(&self) -> &Sweeper {
        &self.sweeper
    }
}

impl DerefMut for Pass {
    fn deref_mut(&mut self) -> &mut Sweeper {
        &mut self.sweeper
    }
}

impl Pass {
    pub(crate) fn new(sweeper: Sweeper) -> Self {
        Self { sweeper, prepared: None }
    }

    /// Runs a heap policy's [`before_epoch`](HeapPolicy::before_epoch), unless it has just run.
    pub(crate) fn prepare(&mut self, heap: &dyn HeapPolicy) {
        let address = std::ptr::from_ref(heap).addr();
        if self.prepared.replace(address) != Some(address) {
            heap.before_epoch(&mut self.port);
        }
    }

    /// Stops every thread of the process, until the token is dropped. Threads in system calls count as stopped.
    pub async fn stop_the_world(&mut self) -> Stopped {
        self.port.flush();
        let requested = self.engine().now();
        let mut roots = self.world.stop().await;
        self.port.log(Event::StopProcess);
        self.port.flush();
        // A store-conditional must not succeed on a value that was read before the pause.
        roots.visit_mmus(&mut |mmu| mmu.clear_reservation());
        Stopped { roots, requested, revoker: self.revoker.clone() }
    }

    /// Revokes the dead capabilities in all registers and hoards.
    pub fn scan_roots(&mut self, world: &mut Stopped) {
        RootKind::ALL.iter().for_each(|&kind| self.scan(kind, world));
    }

    /// Revokes the dead capabilities in one kind of root.
    pub fn scan(&mut self, kind: RootKind, world: &mut Stopped) {
        let (mut roots, mut tagged) = (0, 0);
        world.roots.visit(kind, &mut |capability| {
            roots += 1;
            if capability.is_tagged() {
                tagged += 1;
                self.tally.capabilities_tested += 1;
                if self.revokes(*capability, Place::Root(kind)) {
                    self.tally.capabilities_revoked += 1;
                    self.space().report_denial(*capability, Denial::Scanned);
                    *capability = capability.without_tag();
                }
            }
        });
        self.port.log_routine(Routine::Root, roots);
        self.port.log_routine(Routine::TaggedRoot, tagged);
        self.port.flush();
    }

    /// Applies `plan` to every resident page. It runs beside the program unless the caller holds a [`Stopped`].
    pub async fn sweep(&mut self, plan: Plan) {
        self.sweep_all(plan, None).await;
    }

    /// The same, but `guide` decides which of the plan's pages are read.
    pub async fn sweep_guided(&mut self, plan: Plan, guide: Arc<dyn Guide>) {
        self.sweep_all(plan, Some(guide)).await;
    }

    /// Applies `plan` to the resident pages in `range`, in address order, on this task alone.
    pub async fn sweep_range(&mut self, range: Range<Addr>, plan: &Plan) {
        self.sweep_alone(range, plan, None).await;
    }

    async fn sweep_all(&mut self, plan: Plan, guide: Option<Arc<dyn Guide>>) {
        let start = self.now();
        let role = if plan.mode == SweepMode::IdleCycles { Role::Device } else { Role::Revoker };
        if plan.workers <= 1 && !plan.shares_workers && role == Role::Revoker {
            self.sweep_alone(layout::TABLES.end..layout::ALL.end, &plan, guide.as_deref()).await;
            self.sweep_alone(layout::ALL.start..layout::TABLES.start, &plan, guide.as_deref()).await;
        } else {
            self.delegate(plan, guide, role).await;
        }
        self.port.flush();
        self.revoker.statistics().lock().record_span(SpanKind::Sweep, start, self.now());
    }

    async fn delegate(&mut self, plan: Plan, guide: Option<Arc<dyn Guide>>, role: Role) {
        self.port.flush();
        let pages = self.space().pages(layout::ALL).map(|entry| entry.page().start());
        let starts = pages.filter(|addr| !layout::TABLES.contains(addr)).step_by(SHARE).collect();
        let shares = Arc::new(Shares { starts, next: AtomicUsize::new(0), plan, guide });
        let spawn = |number| {
            let worker = Pass::new(Sweeper::new(self.revoker.clone(), self.world.clone()));
            self.engine().spawn(format!("sweep worker {number}"), role, worker.work_on(shares.clone()))
        };
        let workers: Vec<_> = (0..plan.workers.max(1)).map(spawn).collect();
        for worker in workers {
            worker.join().await;
        }
    }

    async fn work_on(mut self, shares: Arc<Shares>) {
        let pool = self.revoker.pool.clone();
        let plan = &shares.plan;
        loop {
            let turn = if plan.shares_workers { Some(pool.take_turn(plan.workers.max(1)).await) } else { None };
            let Some(range) = shares.take() else { break };
            self.sweep_alone(range, plan, shares.guide.as_deref()).await;
            if turn.is_some() {
                // Another process's sweep may be waiting for the worker.
                drop(turn);
                self.engine().yield_now().await;
            }
        }
        self.report();
    }

    async fn sweep_alone(&mut self, range: Range<Addr>, plan: &Plan, guide: Option<&dyn Guide>) {
        let space = self.space().clone();
        let engine = self.engine().clone();
        let mut entries = space.pages(range).peekable();
        let mut share = Vec::with_capacity(SHARE);
        let mut read_in_batch = 0;
        while entries.peek().is_some() {
            share.extend(entries.by_ref().take(SHARE).filter_map(|entry| self.choose(entry, plan, guide)));
            self.watch_stores(&share, plan).await;
            for page in share.drain(..) {
                self.read(page, plan).await;
                self.port.flush();
                read_in_batch += 1;
                if read_in_batch == plan.batch {
                    read_in_batch = 0;
                    engine.yield_now().await;
                }
                engine.yield_point().await;
            }
            self.port.flush();
            engine.yield_point().await;
        }
    }

    /// Clears every page's capability-dirty bit. Harts notice after a [shootdown](Self::shoot_down).
    pub async fn clear_dirty_bits(&mut self) {
        let plan =
            Plan::new(|_, _| false).then(|pte, _| pte.is_capability_dirty().then(|| pte.without_capability_dirty()));
        self.sweep_range(layout::ALL, &plan).await;
    }

    /// Empties every hart's TLB. It also waits out any access that a hart is in the middle of.
    pub async fn shoot_down(&mut self) {
        self.race_point().await;
        self.port.flush();
        self.space().shoot_down(layout::ALL);
    }
}

/// A sweep that several workers share.
struct Shares {
    starts: Vec<Addr>,
    next: AtomicUsize,
    plan: Plan,
    guide: Option<Arc<dyn Guide>>,
}

impl Shares {
    fn take(&self) -> Option<Range<Addr>> {
        let index = self.next.fetch_add(1, Relaxed);
        Some(*self.starts.get(index)?..self.starts.get(index + 1).copied().unwrap_or(layout::ALL.end))
    }
}

/// Proof that the world is stopped. Dropping it lets the threads go on.
pub struct Stopped {
    roots: Box<dyn Roots>,
    requested: u64,
    revoker: Arc<Revoker>,
}

impl Stopped {
    /// Puts every page behind the load barrier, by moving all harts, present and future, to the other generation.
    pub fn flip_generation(&mut self) {
        self.set_hart_generations(self.revoker.space().flip_generation());
    }

    /// Moves the harts that exist now to `generation`.
    pub fn set_hart_generations(&mut self, generation: Generation) {
        self.roots.visit_mmus(&mut |mmu| mmu.set_generation(generation));
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        self.revoker.record_pause(self.requested);
    }
}
