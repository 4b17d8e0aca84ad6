//! Schedules as data: recording what a director decides, and following that again. And the schedules for programs.

mod decision;
mod hostile;
mod probe;
mod provoker;
mod script;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use capsweep_engine::{Director, Engine, Random, SimConfig};
use capsweep_mmu::Observer;
use capsweep_os::{Monitor, Options};

pub use self::decision::Decision;
use self::hostile::{Hostile, LineWatcher};
pub(crate) use self::probe::{Probe, Reading};
use self::provoker::Provoker;
pub use self::script::Recording;
use self::script::{Follower, Recorder};

/// For how long a hostile schedule may stall the running threads in all, so that sleeping ones overtake them.
const MOST_STALL_MILLISECONDS: u64 = 250;

/// A director, with what it needs to watch one machine.
pub struct Rig {
    director: Box<dyn Director>,
    probe: Arc<Probe>,
    observer: Arc<dyn Observer>,
    monitors: Vec<Arc<dyn Monitor>>,
}

impl Rig {
    pub(crate) fn new(director: impl Director + 'static, probe: Arc<Probe>) -> Self {
        Self { director: Box::new(director), observer: probe.clone(), monitors: vec![probe.clone()], probe }
    }

    /// A schedule for a program, under which threads take fair turns.
    pub fn calm(seed: u64) -> Self {
        let watcher = Arc::<LineWatcher>::default();
        Self::watching(Hostile::calm(Random::new(seed), watcher.clone()), watcher)
    }

    /// A schedule that looks for races in a program, and forces epochs. The machine has `frequency` cycles in a second.
    pub fn hostile(seed: u64, frequency: u64) -> Self {
        let mut random = Random::new(seed);
        let provoker = Provoker::new(Random::new(random.bits()));
        let watcher = Arc::<LineWatcher>::default();
        let stall_budget = frequency / 1000 * MOST_STALL_MILLISECONDS;
        let mut rig = Self::watching(Hostile::new(random, watcher.clone(), stall_budget), watcher);
        rig.monitors.push(Arc::new(provoker));
        rig
    }

    fn watching(director: Hostile, watcher: Arc<LineWatcher>) -> Self {
        Self { observer: watcher.clone(), ..Self::new(director, watcher.probe.clone()) }
    }

    /// Follows `decisions` first. The director takes over when they run out.
    #[must_use]
    pub fn following(self, decisions: &[Decision]) -> Self {
        Self { director: Box::new(Follower::new(decisions, self.director, self.probe.clone())), ..self }
    }

    /// Writes the decisions to `recording`.
    #[must_use]
    pub fn recorded(self, recording: &Recording) -> Self {
        Self { director: Box::new(Recorder::new(self.director, self.probe.clone(), recording)), ..self }
    }

    /// Joins a machine's options, where it takes the place of a cost model, and gives the engine for that machine.
    pub fn install(self, config: SimConfig, options: &mut Options) -> Engine {
        options.observer = Some(self.observer);
        options.monitors.extend(self.monitors);
        Engine::directed(config, self.director)
    }
}
