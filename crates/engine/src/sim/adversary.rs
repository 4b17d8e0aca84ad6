//! The schedule that looks for races.
//!
//! A uniformly random choice at every yield point keeps all tasks moving at the same speed, so it almost never holds
//! one inside a window while another does a hundred things. Here tasks run in bursts of very different lengths, and
//! have speeds that differ by orders of magnitude and change from time to time.

use std::collections::BTreeMap;

use super::{Director, Point, Scene, Streams, TaskId, TurnEnd};
use crate::Random;

const SPEEDS: [u64; 4] = [1, 8, 64, 64];
const LONGEST_BURSTS: [u64; 4] = [2, 8, 32, 256];
/// For how many turns of the others a task is held at a race point.
const HOLDS: [u64; 4] = [1, 1, 4, 24];
const LONGEST_SLICES: [u64; 3] = [2, 8, 32];

/// The director of [`Schedule::Adversarial`](crate::Schedule::Adversarial).
///
/// Stored seeds rely on the order in which it draws its random numbers.
#[derive(Clone)]
pub struct Adversary {
    random: Random,
    longest_burst: u64,
    longest_slice: u64,
    /// One race point in this many switches.
    race_odds: u64,
    /// The running task stopped at a race point, so another should run.
    racing: bool,
    /// How many more yield points the running task passes.
    burst: u64,
    /// The task that ran last, if it could go on.
    previous: Option<TaskId>,
    paces: BTreeMap<TaskId, Pace>,
}

#[derive(Clone, Default)]
struct Pace {
    /// The task's weight in the choice; 0 until drawn.
    speed: u64,
    /// The turns for which it is passed over, if anything else can run.
    held_for: u64,
}

impl Adversary {
    /// The schedule of [`SimConfig::adversarial(seed)`](crate::SimConfig::adversarial).
    pub fn new(seed: u64) -> Self {
        let mut random = Streams::of(seed).adversary;
        Self {
            longest_burst: random.pick(&LONGEST_BURSTS),
            longest_slice: random.pick(&LONGEST_SLICES),
            race_odds: random.pick(&[1, 2, 4, 16]),
            racing: false,
            burst: 0,
            previous: None,
            paces: BTreeMap::new(),
            random,
        }
    }
}

impl Director for Adversary {
    fn twin(&self) -> Option<Box<dyn Director>> {
        Some(Box::new(self.clone()))
    }

    fn choose(&mut self, scene: Scene<'_>) -> Option<TaskId> {
        let raced = self.previous.filter(|_| std::mem::take(&mut self.racing));
        for task in scene.tasks() {
            let pace = self.paces.entry(task.id).or_default();
            pace.held_for =
                if Some(task.id) == raced { self.random.pick(&HOLDS) } else { pace.held_for.saturating_sub(1) };
            if pace.speed == 0 || self.random.one_in(32) {
                pace.speed = self.random.pick(&SPEEDS);
            }
        }
        let runnable = scene.runnable().map(|task| (task.id, &self.paces[&task.id]));
        let all_are_held = runnable.clone().all(|(_, pace)| pace.held_for > 0);
        let mut candidates = runnable.filter(|(_, pace)| all_are_held || pace.held_for == 0);
        let (id, _) = candidates.nth(self.random.weighted(candidates.clone().map(|(_, pace)| pace.speed))?)?;
        let longest = if raced.is_some() { self.random.pick(&LONGEST_BURSTS) } else { self.longest_burst };
        self.burst = self.random.below(longest);
        Some(id)
    }

    fn slice(&mut self) -> u64 {
        1 + self.random.below(self.longest_slice)
    }

    fn switches_at(&mut self, point: Point, _scene: Scene<'_>) -> bool {
        match point {
            Point::Yield => {
                let left = self.burst;
                self.burst = left.saturating_sub(1);
                left == 0
            }
            Point::Race => {
                self.racing = self.random.one_in(self.race_odds);
                self.racing
            }
        }
    }

    fn turn_ends(&mut self, task: TaskId, how: TurnEnd) {
        self.previous = matches!(how, TurnEnd::Preempted | TurnEnd::Yielded).then_some(task);
        if how == TurnEnd::Finished {
            self.paces.remove(&task);
        }
    }
}
