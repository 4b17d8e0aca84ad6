//! The schedule that looks for races in a whole program.
//!
//! A program runs millions of instructions, and a race may be open for ten of them, once. So the odds of a preemption
//! fall with the number of times that the task has run the same code: a line that runs once is tried about as often as
//! a hot loop. A task that is preempted goes to the back, and the others run for as long as they can.

use std::sync::Arc;

use capsweep_engine::{Director, Point, Random, Role, Scene, TaskId, TurnEnd};
use capsweep_mmu::{Event, Observer, PhysAddr};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Probe;

/// Code that a task runs for the first time is preempted at one yield point in this many.
const ODDS: [u64; 4] = [8, 32, 128, 512];
/// The yield points for which a task that could run is kept waiting. Without a limit, a spin lock would never be freed.
const PATIENCE: [u64; 4] = [1 << 7, 1 << 10, 1 << 13, 1 << 16];
const LONGEST_SLICE: u64 = 16;
/// The same when there is nothing to switch to yet. A `free` in the slice may still wake the revoker.
const LONGEST_LONE_SLICE: u64 = 256;
/// Revokers and system calls run no guest code. So many of their yield points count as one visit to a line.
const POINTS_PER_VISIT: u64 = 64;

/// Gives each instruction a cycle, and keeps the lines of code that the running task has entered.
#[derive(Default)]
pub(super) struct LineWatcher {
    pub probe: Arc<Probe>,
    lines: Mutex<Vec<PhysAddr>>,
}

impl Observer for LineWatcher {
    fn observe(&self, events: &[Event]) {
        self.probe.observe(events);
        let mut cycles = 0;
        let mut lines = self.lines.lock();
        for event in events {
            if let Event::Execute { addr, instructions, .. } = *event {
                cycles += u64::from(instructions);
                // Nobody takes them while stored decisions are followed.
                if lines.len() < LONGEST_LONE_SLICE as usize {
                    lines.push(addr);
                }
            }
        }
        if let Some(system) = self.probe.system() {
            system.engine().charge(cycles);
        }
    }
}

/// The next timer competes with the tasks. If it wins, they all stall until it is due.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Contender {
    Task(TaskId),
    Timer,
}

struct Standing {
    /// The highest runs.
    rank: i64,
    /// When it last ran, or could not have.
    waits_since: u64,
}

pub(super) struct Hostile {
    random: Random,
    watcher: Arc<LineWatcher>,
    /// `None` if nothing is preempted before another task has lost patience.
    odds: Option<u64>,
    patience: u64,
    /// The cycles for which tasks may still be stalled.
    stall_budget: u64,
    /// The yield points so far.
    now: u64,
    standings: FxHashMap<Contender, Standing>,
    visits: FxHashMap<(TaskId, Option<PhysAddr>), u64>,
    running: Option<TaskId>,
    youngest: Option<TaskId>,
    has_rival: bool,
}

impl Hostile {
    pub(super) fn new(mut random: Random, watcher: Arc<LineWatcher>, stall_budget: u64) -> Self {
        let odds = Some(random.pick(&ODDS));
        let patience = random.pick(&PATIENCE);
        Self { odds, patience, stall_budget, ..Self::calm(random, watcher) }
    }

    /// A schedule that only shares time fairly.
    pub(super) fn calm(random: Random, watcher: Arc<LineWatcher>) -> Self {
        Self {
            random,
            watcher,
            odds: None,
            patience: PATIENCE[1],
            stall_budget: 0,
            now: 0,
            standings: FxHashMap::default(),
            visits: FxHashMap::default(),
            running: None,
            youngest: None,
            has_rival: false,
        }
    }

    /// A rank above those that [`demote`](Self::demote) gives, and below that of whoever has lost patience.
    fn any_rank(random: &mut Random) -> i64 {
        i64::from(random.bits() as u32)
    }

    fn demote(&mut self, contender: Contender) {
        self.now += 1;
        self.standings.insert(contender, Standing { rank: -(self.now as i64), waits_since: self.now });
    }

    /// Who should run now.
    fn leader(&mut self, scene: Scene<'_>) -> Option<Contender> {
        let youngest = scene.tasks().last().map(|task| task.id).max(self.youngest);
        let has_newborn = std::mem::replace(&mut self.youngest, youngest) != youngest;
        // Otherwise a thread that has gone to the back would be overtaken by each thread that it starts.
        if has_newborn && self.odds.is_some() && self.random.one_in(2) {
            self.standings.clear();
        }
        let tasks = scene.tasks().map(|task| (Contender::Task(task.id), task.is_runnable));
        let may_stall = scene.next_timer.is_some_and(|wait| wait <= self.stall_budget);
        let running = self.running.map(Contender::Task);
        let mut leader = None;
        self.has_rival = false;
        for (contender, is_ready) in tasks.chain([(Contender::Timer, may_stall)]) {
            let newcomer = || Standing { rank: Self::any_rank(&mut self.random), waits_since: self.now };
            let standing = self.standings.entry(contender).or_insert_with(newcomer);
            let is_running = Some(contender) == running;
            if is_running || !is_ready {
                standing.waits_since = self.now;
            } else if self.now - standing.waits_since > self.patience {
                self.now += 1;
                *standing = Standing { rank: i64::from(u32::MAX) + self.now as i64, waits_since: self.now };
            }
            if is_running || is_ready {
                self.has_rival |= leader.is_some();
                leader = leader.filter(|&(rank, _)| rank >= standing.rank).or(Some((standing.rank, contender)));
            }
        }
        leader.map(|(_, contender)| contender)
    }

    /// Counts what `task` has just run, and says how often it has run the rarest of that.
    fn rarity(&mut self, task: TaskId) -> u64 {
        let mut visit = |line| {
            let visits = self.visits.entry((task, line)).or_default();
            *visits += 1;
            *visits
        };
        let rarest = self.watcher.lines.lock().drain(..).map(|line| visit(Some(line))).min();
        rarest.unwrap_or_else(|| visit(None).div_ceil(POINTS_PER_VISIT))
    }
}

impl Director for Hostile {
    fn choose(&mut self, scene: Scene<'_>) -> Option<TaskId> {
        if let Some(host) = scene.runnable().find(|task| task.role == Role::Host) {
            return Some(host.id);
        }
        scene.runnable().next()?;
        match self.leader(scene)? {
            Contender::Task(task) => Some(task),
            Contender::Timer => {
                self.stall_budget -= scene.next_timer.unwrap_or(0);
                self.demote(Contender::Timer);
                None
            }
        }
    }

    fn turn_begins(&mut self, task: TaskId) {
        self.running = Some(task);
    }

    fn slice(&mut self) -> u64 {
        let longest = if self.has_rival && self.odds.is_some() { LONGEST_SLICE } else { LONGEST_LONE_SLICE };
        1 + self.random.below(longest)
    }

    fn switches_at(&mut self, _point: Point, scene: Scene<'_>) -> bool {
        let Some(task) = self.running else { return false };
        self.now += 1;
        let rarity = self.rarity(task);
        if self.odds.is_some_and(|odds| self.random.one_in(odds * rarity)) {
            self.demote(Contender::Task(task));
        }
        self.leader(scene) != Some(Contender::Task(task))
    }

    fn turn_ends(&mut self, task: TaskId, how: TurnEnd) {
        self.running = None;
        self.now += 1;
        self.watcher.lines.lock().clear();
        match how {
            TurnEnd::Preempted => {}
            TurnEnd::Yielded => self.demote(Contender::Task(task)),
            // It gets a new rank.
            TurnEnd::Blocked(_) | TurnEnd::Finished => _ = self.standings.remove(&Contender::Task(task)),
        }
    }
}
