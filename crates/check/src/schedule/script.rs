//! The directors that write decisions down, and that follow them.

use std::collections::VecDeque;
use std::sync::Arc;

use capsweep_engine::{Director, Point, Scene, TaskId, TurnEnd};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::decision::{Action, Decision, Position};
use super::probe::{Probe, Reading};

/// More would make a replay file too large to open.
const MOST_DECISIONS: usize = 200_000;
/// How many timers may fire early to wake a task whose turn it is.
const MOST_EARLY_TIMERS: u32 = 8;
/// Bounds a slice, whatever number a file holds.
const LONGEST_SLICE: u64 = 1 << 16;

/// Names the tasks, and knows how far each has come.
struct Tracker {
    probe: Arc<Probe>,
    last_reading: Reading,
    tasks: FxHashMap<TaskId, Tracked>,
    /// How many tasks have had each name.
    namesakes: FxHashMap<String, u64>,
    running: Option<TaskId>,
}

struct Tracked {
    name: String,
    position: Position,
}

impl Tracker {
    fn new(probe: Arc<Probe>) -> Self {
        Self {
            probe,
            last_reading: Reading::default(),
            tasks: FxHashMap::default(),
            namesakes: FxHashMap::default(),
            running: None,
        }
    }

    fn name_newcomers(&mut self, scene: Scene<'_>) {
        for task in scene.tasks() {
            self.tasks.entry(task.id).or_insert_with(|| {
                let name = if task.name.is_empty() { "host" } else { task.name };
                let count = self.namesakes.entry(name.into()).or_default();
                *count += 1;
                let name = if *count == 1 { name.into() } else { format!("{name} #{count}") };
                Tracked { name, position: Position::default() }
            });
        }
    }

    /// Credits the running task with what has happened since the last call, and with `points` more yield points.
    fn advance(&mut self, points: u64) -> Position {
        let now = self.probe.read();
        let before = std::mem::replace(&mut self.last_reading, now);
        let Some(task) = self.running.and_then(|id| self.tasks.get_mut(&id)) else { return Position::default() };
        let position = &mut task.position;
        if now.instructions != before.instructions || now.events != before.events {
            position.instructions += now.instructions - before.instructions;
            position.events += now.events - before.events;
            position.points = 0;
        }
        position.points += points;
        *position
    }
}

/// The decisions of one run. Clones share them.
#[derive(Clone, Default)]
pub struct Recording(Arc<Mutex<Vec<Decision>>>);

impl Recording {
    /// The decisions so far, or none if there are too many to store.
    pub fn decisions(&self) -> Vec<Decision> {
        let decisions = self.0.lock();
        if decisions.len() > MOST_DECISIONS { Vec::new() } else { decisions.clone() }
    }

    fn push(&self, action: Action) {
        let mut decisions = self.0.lock();
        // A task that was preempted, and picked again at once, has had one long turn.
        if let (Some(Decision(Action::Run { task: last, until })), Action::Run { task, .. }) =
            (decisions.last(), &action)
            && last == task
            && until.points != Position::OWN_END
        {
            decisions.pop();
        }
        if decisions.len() <= MOST_DECISIONS {
            decisions.push(Decision(action));
        }
    }
}

/// Does as another director says, and records it.
pub(super) struct Recorder {
    director: Box<dyn Director>,
    tracker: Tracker,
    recording: Recording,
}

impl Recorder {
    pub(super) fn new(director: Box<dyn Director>, probe: Arc<Probe>, recording: &Recording) -> Self {
        Self { director, tracker: Tracker::new(probe), recording: recording.clone() }
    }
}

impl Director for Recorder {
    fn choose(&mut self, scene: Scene<'_>) -> Option<TaskId> {
        self.tracker.name_newcomers(scene);
        let choice = self.director.choose(scene);
        if choice.is_none() && !must_fire_timer(scene) {
            self.recording.push(Action::FireTimer);
        }
        choice
    }

    fn turn_begins(&mut self, task: TaskId) {
        self.tracker.running = Some(task);
        self.director.turn_begins(task);
    }

    fn slice(&mut self) -> u64 {
        self.director.slice()
    }

    fn switches_at(&mut self, point: Point, scene: Scene<'_>) -> bool {
        self.tracker.advance(1);
        self.director.switches_at(point, scene)
    }

    fn turn_ends(&mut self, task: TaskId, how: TurnEnd) {
        let mut until = self.tracker.advance(0);
        if how != TurnEnd::Preempted {
            until.points = Position::OWN_END;
        }
        self.recording.push(Action::Run { task: self.tracker.tasks[&task].name.clone(), until });
        self.director.turn_ends(task, how);
    }
}

/// Whether the engine goes to its timers next, whatever a director wants.
fn must_fire_timer(scene: Scene<'_>) -> bool {
    scene.next_timer == Some(0) || scene.runnable().next().is_none()
}

/// Follows stored decisions. It leaves out those whose task cannot run or has come that far already, and since
/// positions count from a task's start, the later ones still mean the same.
pub(super) struct Follower {
    decisions: VecDeque<Decision>,
    tracker: Tracker,
    /// Where the turn ends, if a stored decision began it.
    goal: Option<Position>,
    early_timers: u32,
    successor: Box<dyn Director>,
}

impl Follower {
    pub(super) fn new(decisions: &[Decision], successor: Box<dyn Director>, probe: Arc<Probe>) -> Self {
        let decisions = decisions.iter().cloned().collect();
        Self { decisions, tracker: Tracker::new(probe), goal: None, early_timers: 0, successor }
    }

    fn next_decision(&mut self) {
        self.decisions.pop_front();
        self.early_timers = 0;
    }
}

impl Director for Follower {
    fn choose(&mut self, scene: Scene<'_>) -> Option<TaskId> {
        self.tracker.name_newcomers(scene);
        self.goal = None;
        if must_fire_timer(scene) {
            return None;
        }
        let has_timer = scene.next_timer.is_some();
        while let Some(Decision(action)) = self.decisions.front() {
            let Action::Run { task: name, until } = action else {
                self.next_decision();
                if has_timer {
                    return None;
                }
                continue;
            };
            let tracked = |id| &self.tracker.tasks[&id];
            match scene.tasks().find(|task| tracked(task.id).name == *name && tracked(task.id).position < *until) {
                Some(task) if task.is_runnable => {
                    self.goal = Some(*until);
                    self.next_decision();
                    return Some(task.id);
                }
                // Time passes at yield points too, so a sleep may now end later than it did.
                Some(_) if has_timer && self.early_timers < MOST_EARLY_TIMERS => {
                    self.early_timers += 1;
                    return None;
                }
                _ => self.next_decision(),
            }
        }
        self.successor.choose(scene)
    }

    fn turn_begins(&mut self, task: TaskId) {
        self.tracker.running = Some(task);
        if self.goal.is_none() {
            self.successor.turn_begins(task);
        }
    }

    fn slice(&mut self) -> u64 {
        let Some(goal) = self.goal else { return self.successor.slice() };
        goal.instructions.saturating_sub(self.tracker.advance(0).instructions).clamp(1, LONGEST_SLICE)
    }

    fn switches_at(&mut self, point: Point, scene: Scene<'_>) -> bool {
        let Some(goal) = self.goal else { return self.successor.switches_at(point, scene) };
        let position = self.tracker.advance(1);
        position >= goal || position.points >= Position::OWN_END
    }

    fn turn_ends(&mut self, task: TaskId, how: TurnEnd) {
        self.tracker.advance(0);
        if self.goal.is_none() {
            self.successor.turn_ends(task, how);
        }
    }
}
