//! The director that runs one schedule of the search, and notes where others branch from it.
//!
//! A schedule is a list of deviations from the default one, in which a task runs until it waits and the oldest runs
//! next. A *step* is what one task does from one place where the schedule could switch to the next.

use std::sync::Arc;

use capsweep_engine::{Director, Point, Role, Scene, TaskId, TurnEnd};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::schedule::{Probe, Reading};

/// What a thread waits for while the world is stopped.
const AT_THE_GATE: &str = "the world to go on";
/// Beyond this a task is taken to loop, and each step ends its turn, so that the engine's limit on turns is reached.
const MOST_STEPS: usize = 1 << 20;

/// A thread that has tried one load so often is spinning until another task acts, and is taken to offer its turn.
const MOST_RETRIES: u64 = 8;
/// After so many such offers in a row, with nothing else done between them, the run is given up as stuck.
const MOST_OFFERS: u32 = 32;

/// Another task than the default one takes a step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Deviation {
    pub step: usize,
    pub task: TaskId,
    /// Whether the last task could have gone on, and had not offered to stop.
    pub preempts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// One instruction that touches only the thread's registers. It commutes with every step of another task.
    Private,
    /// A thread that had been woken at the gate finds the world stopped again, and changes nothing.
    Nothing,
    /// Anything else. A strategy's code may keep state of its own, so none of its steps is taken to commute.
    Shared,
}

/// What one run has shown.
#[derive(Default)]
pub(super) struct Trace {
    /// The ways to deviate after the schedule's own last deviation.
    branches: Vec<Deviation>,
    effects: Vec<Effect>,
    /// Whether a timer was set.
    pub has_timer: bool,
}

impl Trace {
    /// The deviations that extend the schedule that was run.
    pub(super) fn all_branches(self) -> Vec<Deviation> {
        self.branches
    }

    /// The same, less those that lead only where another leads with no more preemptions.
    ///
    /// - Preempting a thread before a private step is like preempting it after that step.
    /// - If the default step does nothing, its task then waits, and every other can have the next step for free.
    /// - If the last deviation was to a step that does nothing, its siblings cover all that can follow it.
    pub(super) fn needed_branches(self, schedule: &[Deviation]) -> Vec<Deviation> {
        let effect = |deviation: &Deviation| self.effects.get(deviation.step).copied().unwrap_or(Effect::Shared);
        if schedule.last().is_some_and(|last| effect(last) == Effect::Nothing) {
            return Vec::new();
        }
        self.branches.iter().copied().filter(|branch| effect(branch) == Effect::Shared).collect()
    }
}

pub(super) struct Explorer {
    /// Those still to come, the next one last.
    deviations: Vec<Deviation>,
    trace: Arc<Mutex<Trace>>,
    probe: Arc<Probe>,
    step: Step,
    running: Option<TaskId>,
    /// Who has the next turn, if a preemption has decided that.
    successor: Option<TaskId>,
    /// The task that has just offered to let others run.
    yielder: Option<TaskId>,
    at_the_gate: FxHashSet<TaskId>,
    /// The traps since an instruction last retired. A system call that loads a pointer takes them too.
    retries: u64,
    offers: u32,
    /// The threads that made those offers. Going back to one is a preemption, or two could starve a third task for free.
    spinners: FxHashSet<TaskId>,
}

/// The step that is under way.
#[derive(Default)]
struct Step {
    number: usize,
    start: Reading,
    began_at_the_gate: bool,
    /// Whether it continues a turn, and does not begin one.
    is_continuation: bool,
}

impl Explorer {
    pub(super) fn new(schedule: &[Deviation], probe: Arc<Probe>, trace: Arc<Mutex<Trace>>) -> Self {
        Self {
            deviations: schedule.iter().rev().copied().collect(),
            trace,
            probe,
            step: Step::default(),
            running: None,
            successor: None,
            yielder: None,
            at_the_gate: FxHashSet::default(),
            retries: 0,
            offers: 0,
            spinners: FxHashSet::default(),
        }
    }

    fn end_step(&mut self, effect: Effect, now: Reading) {
        if self.step.number < MOST_STEPS {
            self.trace.lock().effects.push(effect);
        }
        self.retries += now.traps - self.step.start.traps;
        if now.instructions != self.step.start.instructions {
            self.retries = 0;
            self.forget_offers();
        }
        self.step = Step { number: self.step.number + 1, start: now, ..Step::default() };
    }

    fn forget_offers(&mut self) {
        self.offers = 0;
        self.spinners.clear();
    }

    /// The task that the schedule gives this step to, if it deviates here. Past its last deviation, notes the `others`.
    fn deviate(&mut self, others: impl Iterator<Item = (TaskId, bool)>) -> Option<TaskId> {
        let step = self.step.number;
        if self.deviations.is_empty() && step < MOST_STEPS {
            self.trace.lock().branches.extend(others.map(|(task, preempts)| Deviation { step, task, preempts }));
        }
        self.deviations.pop_if(|next| next.step == step).map(|deviation| deviation.task)
    }
}

/// The task that waits for the machine to halt does nothing that a scenario can see.
fn contenders(scene: Scene<'_>) -> impl Iterator<Item = TaskId> + Clone {
    scene.runnable().filter(|task| task.role != Role::Host).map(|task| task.id)
}

impl Director for Explorer {
    fn choose(&mut self, scene: Scene<'_>) -> Option<TaskId> {
        self.trace.lock().has_timer |= scene.next_timer.is_some();
        let is_runnable = |id: &TaskId| scene.runnable().any(|task| task.id == *id);
        let host = scene.runnable().find(|task| task.role == Role::Host).map(|task| task.id);
        if let Some(decided) = self.successor.take().filter(is_runnable).or(host) {
            return Some(decided);
        }
        if self.offers >= MOST_OFFERS {
            return None;
        }
        let yielder = self.yielder.take();
        let default = contenders(scene).min_by_key(|&id| (self.spinners.contains(&id), Some(id) <= yielder))?;
        let has_offered = |id| Some(id) == yielder || self.spinners.contains(&id);
        let others: Vec<_> = contenders(scene).filter(|&id| id != default).map(|id| (id, has_offered(id))).collect();
        Some(self.deviate(others.into_iter()).filter(is_runnable).unwrap_or(default))
    }

    fn turn_begins(&mut self, task: TaskId) {
        self.running = Some(task);
        self.step.began_at_the_gate = self.at_the_gate.remove(&task);
    }

    fn slice(&mut self) -> u64 {
        1
    }

    fn switches_at(&mut self, point: Point, scene: Scene<'_>) -> bool {
        let now = self.probe.read();
        let one_quiet_instruction = Reading { instructions: self.step.start.instructions + 1, ..self.step.start };
        let is_private = self.step.is_continuation && point == Point::Yield && now == one_quiet_instruction;
        self.end_step(if is_private { Effect::Private } else { Effect::Shared }, now);

        let running = self.running;
        if self.retries >= MOST_RETRIES {
            self.retries = 0;
            self.offers += 1;
            self.spinners.extend(running);
            self.yielder = running;
            return true;
        }
        self.successor = self.deviate(contenders(scene).filter(|&id| Some(id) != running).map(|id| (id, true)));
        if self.step.number >= MOST_STEPS {
            self.successor = running;
        }
        self.step.is_continuation = self.successor.is_none();
        self.successor.is_some()
    }

    fn turn_ends(&mut self, task: TaskId, how: TurnEnd) {
        if how == TurnEnd::Preempted {
            return;
        }
        self.forget_offers();
        let is_at_the_gate = how == TurnEnd::Blocked(Some(AT_THE_GATE));
        if is_at_the_gate {
            self.at_the_gate.insert(task);
        }
        self.yielder = (how == TurnEnd::Yielded).then_some(task);
        let now = self.probe.read();
        let did_nothing = is_at_the_gate && self.step.began_at_the_gate && now == self.step.start;
        self.end_step(if did_nothing { Effect::Nothing } else { Effect::Shared }, now);
    }
}
