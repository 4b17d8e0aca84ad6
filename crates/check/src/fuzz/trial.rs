//! Running one scenario on a machine of its own.

use std::sync::Arc;

use capsweep_elf::Image;
use capsweep_engine::{Engine, SimConfig};
use capsweep_os::{End, Halt, Monitor, Options, StartError, System, Violation};
use capsweep_revoke::Invariant;

use super::directed::own_rig;
use super::{Activity, FuzzError, Fuzzer};
use crate::scenario::{Marks, Program};
use crate::schedule::Rig;
use crate::{Checker, Coverage, Scenario};

/// A scenario that needs more scheduler turns or instructions than this for each step is taken to be stuck.
const MOST_PER_STEP: u64 = 5_000;

pub(super) struct Outcome {
    pub violation: Option<Violation>,
    pub activity: Activity,
}

/// Shuts a machine down even if its strategy panics.
struct Machine(Arc<System>);

impl Drop for Machine {
    fn drop(&mut self) {
        self.0.shut_down();
    }
}

impl Fuzzer {
    /// `watcher` may make a monitor, which must not wait.
    pub(super) fn trial(
        &self,
        scenario: &Scenario,
        watcher: impl FnOnce(Marks) -> Option<Arc<dyn Monitor>>,
    ) -> Result<Outcome, FuzzError> {
        // Following decisions takes an observer, which a seed alone can do without.
        self.rigged_trial(scenario, (!scenario.decisions.is_empty()).then(|| own_rig(scenario)), watcher)
    }

    pub(super) fn rigged_trial(
        &self,
        scenario: &Scenario,
        rig: Option<Rig>,
        watcher: impl FnOnce(Marks) -> Option<Arc<dyn Monitor>>,
    ) -> Result<Outcome, FuzzError> {
        let machine = self.boot(scenario, rig, watcher)?;
        let system = &machine.0;
        system.resume(limit(scenario), None);
        let violation = match system.engine().block_on(system.halted()) {
            Ok(Halt::Violated(violation)) => Some(violation),
            Ok(Halt::BudgetSpent) => Some(Violation::new(Invariant::Progress, "the scenario runs for ever")),
            Ok(_) => system.first_process().end().and_then(premature_end).or_else(|| idle_flush(system)),
            // A scenario's threads never wait for each other in a circle.
            Err(deadlock) => Some(Violation::new(Invariant::Progress, deadlock.to_string())),
        };
        let statistics = system.statistics().lock();
        let activity = Activity {
            instructions: system.instructions(),
            epochs: statistics.completed,
            capabilities_revoked: statistics.tally.capabilities_revoked,
            load_faults: statistics.tally.load_faults,
        };
        drop(statistics);
        let memory = system.memory().clone();
        drop(machine);
        self.spares.offer(memory);
        Ok(Outcome { violation, activity })
    }

    fn boot(
        &self,
        scenario: &Scenario,
        rig: Option<Rig>,
        watcher: impl FnOnce(Marks) -> Option<Arc<dyn Monitor>>,
    ) -> Result<Machine, FuzzError> {
        self.strategy.check()?;
        scenario.check_size()?;
        let mut config = SimConfig::adversarial(scenario.schedule);
        config.step_limit = Some(limit(scenario));

        let Program { executable, marks } = Program::compile(scenario, self.target);
        let mut options = Options::default();
        options.memory_limit = scenario.memory_limit();
        options.policy = self.policy;
        options.policy.min_quarantine = scenario.min_quarantine;
        if scenario.eager {
            options.policy.quarantine_ratio = 0.0;
        }
        options.policy.revoke_on_free |= scenario.revoke_on_free;
        options.monitors.extend(watcher(marks));
        options.monitors.push(Checker::new(Coverage::All));

        let image = Image::parse(executable).expect("a scenario compiles to a valid executable");
        let program = capsweep_link::Program::new(image, None).map_err(StartError::from)?;
        let miniature = self.strategy.miniature().filter(|_| scenario.miniature);
        let strategy = miniature.unwrap_or_else(|| self.strategy.replicate());
        let engine = match rig {
            Some(rig) => rig.install(config, &mut options),
            None => {
                // Only an observer could tell which frames a scenario gets.
                options.empty_memory = self.spares.take(self.target, options.memory_limit);
                Engine::sim(config)
            }
        };
        Ok(Machine(System::new(program, engine, strategy, options, capsweep_kernel::Kernel::default())?))
    }
}

fn limit(scenario: &Scenario) -> u64 {
    MOST_PER_STEP * (2 + scenario.work())
}

/// Every scenario ends with a flush, and a revoker that never runs would break no other invariant.
fn idle_flush(system: &System) -> Option<Violation> {
    let is_idle =
        system.statistics().lock().completed == 0 && system.first_process().heap().statistics().quarantined > 0;
    is_idle.then(|| Violation::new(Invariant::Progress, "quarantine was flushed, but no epoch has run"))
}

/// A scenario's first process frees only live objects and survives its faults, so it fails only if it loses a pointer that it needs.
fn premature_end(end: &End) -> Option<Violation> {
    let what = match end {
        End::Exited(0) => return None,
        End::Exited(_) => "a system call or a child process failed".to_owned(),
        End::Killed(_, Some(report)) => format!("it was killed: {report}"),
        End::Killed(signal, None) => format!("it was killed by {signal}"),
    };
    Some(Violation::new(Invariant::NoFalseRevocation, format!("the scenario is a correct program, but {what}")))
}
