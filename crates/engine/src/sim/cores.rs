//! The timed schedule: who occupies which core, and whose clock is furthest behind.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::tasks::{Group, SimTask, TaskId, Tasks};
use super::{Priority, Schedule, SimConfig};
use crate::Role;

#[derive(Clone, Default)]
struct Core {
    owner: Option<TaskId>,
    previous_owner: Option<TaskId>,
    idle_since: u64,
    quantum_ends: u64,
    /// How many tasks call it home.
    residents: usize,
}

/// Runnable tasks, the one whose clock is furthest behind first. A task's clock stands still while it is in one.
type Queue = BTreeSet<(u64, TaskId)>;

#[derive(Clone)]
pub(super) struct Cores {
    cores: Vec<Core>,
    /// The tasks that wait for a core, by [`Group`].
    waiting: [Queue; 3],
    /// For each group, whether it may use each core.
    may_use: [Vec<bool>; 3],
    /// The tasks that need none, and wait only for their turn.
    coreless: Queue,
    config: SimConfig,
}

impl Cores {
    pub(super) fn new(config: &SimConfig) -> Self {
        let cores = vec![Core::default(); config.cores];
        let may_use = Group::ALL.map(|group| {
            let pins = match group {
                Group::Revoker => &config.revoker_cores,
                Group::Child if !config.child_cores.is_empty() => &config.child_cores,
                Group::Child | Group::Application => &config.application_cores,
            };
            (0..config.cores).map(|core| pins.is_empty() || pins.contains(&core)).collect()
        });
        Self { cores, waiting: Default::default(), may_use, coreless: Queue::new(), config: config.clone() }
    }

    /// Hands out cores, then picks the task whose clock is furthest behind. Returns it with the time at which the
    /// choice must be made again.
    pub(super) fn choose(&mut self, tasks: &mut Tasks, cpu_time: &mut [u64]) -> Option<(TaskId, u64)> {
        while let Some((id, core)) = self.next_placement(tasks) {
            self.place(tasks, id, core, cpu_time);
        }
        // Of the coreless tasks, only the first can be chosen, and only the second can then overtake it.
        let running = self.owners().map(|id| (tasks[id].clock, id)).chain(self.coreless.iter().take(2).copied());
        let (_, id) = running.clone().min()?;
        let overtaken =
            running.filter(|&(_, other)| other != id).map(|(clock, _)| clock.saturating_add(self.config.skew));
        let displaced = self.first_waiters().filter_map(|waiter| self.displaces_at(&tasks[waiter], &tasks[id]));
        Some((id, overtaken.chain(displaced).min().unwrap_or(u64::MAX)))
    }

    /// Has a runnable task wait for a core or for its turn, unless it has a core.
    pub(super) fn enqueue(&mut self, id: TaskId, task: &SimTask) {
        if task.core.is_none() && self.config.schedule == Schedule::Timed {
            self.queue_for(task).insert((task.clock, id));
        }
    }

    pub(super) fn dequeue(&mut self, id: TaskId, task: &SimTask) {
        self.queue_for(task).remove(&(task.clock, id));
    }

    /// Forgets a task that has ended.
    pub(super) fn retire(&mut self, id: TaskId, task: &mut SimTask) {
        self.dequeue(id, task);
        self.vacate(task);
        self.move_home(task, None);
    }

    /// The tasks that occupy a core.
    pub(super) fn owners(&self) -> impl Iterator<Item = TaskId> + Clone {
        self.cores.iter().filter_map(|core| core.owner)
    }

    /// Takes `task` off its core, if it has one.
    pub(super) fn vacate(&mut self, task: &mut SimTask) {
        if let Some(index) = task.core.take() {
            let core = &mut self.cores[index];
            core.previous_owner = core.owner.take();
            core.idle_since = task.clock;
        }
    }

    pub(super) fn end_quantum(&mut self, core: usize) {
        self.cores[core].quantum_ends = 0;
    }

    fn queue_for(&mut self, task: &SimTask) -> &mut Queue {
        if task.role.needs_core() { &mut self.waiting[task.group as usize] } else { &mut self.coreless }
    }

    /// The first waiter of each group. None behind it can have a core any sooner.
    fn first_waiters(&self) -> impl Iterator<Item = TaskId> {
        self.waiting.iter().filter_map(Queue::first).map(|&(_, id)| id)
    }

    fn move_home(&mut self, task: &mut SimTask, home: Option<usize>) {
        if let Some(old) = std::mem::replace(&mut task.home, home) {
            self.cores[old].residents -= 1;
        }
        if let Some(new) = home {
            self.cores[new].residents += 1;
        }
    }

    fn priority(&self, task: &SimTask) -> Priority {
        if task.role == Role::Revoker { self.config.revoker_priority } else { Priority::Normal }
    }

    /// When `waiter` may take the core of `owner`, by the owner's clock.
    fn displaces_at(&self, waiter: &SimTask, owner: &SimTask) -> Option<u64> {
        let core = &self.cores[owner.core.filter(|&core| self.may_use[waiter.group as usize][core])?];
        match self.priority(waiter).cmp(&self.priority(owner)) {
            std::cmp::Ordering::Greater => Some(waiter.clock),
            std::cmp::Ordering::Equal => Some(waiter.clock.max(core.quantum_ends)),
            std::cmp::Ordering::Less => None,
        }
    }

    /// The most deserving queued task that can have a core now, and that core.
    fn next_placement(&self, tasks: &Tasks) -> Option<(TaskId, usize)> {
        let placements = self.first_waiters().filter_map(|id| {
            let core = self.idle_core_for(&tasks[id]).or_else(|| self.core_to_seize(&tasks[id], tasks))?;
            Some((id, core))
        });
        placements.min_by_key(|&(id, _)| (Reverse(self.priority(&tasks[id])), tasks[id].clock, id))
    }

    /// Prefers the task's own warm core, then the one that fewest others call home.
    fn idle_core_for(&self, task: &SimTask) -> Option<usize> {
        let is_idle = |index: &usize| self.cores[*index].owner.is_none() && self.may_use[task.group as usize][*index];
        let residents = |index: &usize| self.cores[*index].residents;
        task.home.filter(is_idle).or_else(|| (0..self.cores.len()).filter(is_idle).min_by_key(residents))
    }

    fn core_to_seize(&self, waiter: &SimTask, tasks: &Tasks) -> Option<usize> {
        let owners = self.owners().map(|id| &tasks[id]);
        let due = owners.filter(|owner| self.displaces_at(waiter, owner).is_some_and(|at| at <= owner.clock));
        due.min_by_key(|owner| (self.priority(owner), owner.clock))?.core
    }

    fn place(&mut self, tasks: &mut Tasks, id: TaskId, index: usize, cpu_time: &mut [u64]) {
        if let Some(owner) = self.cores[index].owner {
            self.vacate(&mut tasks[owner]);
            self.enqueue(owner, &tasks[owner]);
        }
        let task = &mut tasks[id];
        self.dequeue(id, task);
        self.move_home(task, Some(index));
        let core = &mut self.cores[index];
        let switch = if core.previous_owner.is_some_and(|other| other != id) { self.config.context_switch } else { 0 };
        let quantum = if task.role == Role::Revoker { self.config.revoker_quantum } else { self.config.quantum };
        task.clock = task.clock.max(core.idle_since).saturating_add(switch);
        cpu_time[task.role as usize] += switch;
        task.core = Some(index);
        core.owner = Some(id);
        core.quantum_ends = task.clock.saturating_add(quantum.max(1));
    }
}
