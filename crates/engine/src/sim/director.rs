//! Schedules that decide every switch themselves, to find races or to repeat one.

use super::tasks::{SimTask, TaskId, Tasks};
use crate::Role;

/// Decides which task runs, and for how long. Cores and priorities are then ignored, and all tasks share one clock.
///
/// Its methods run inside the scheduler, so they must not call the [`Engine`](crate::Engine) or wake a task.
pub trait Director: Send {
    /// Picks a runnable task, or with `None` lets time pass until the next timer. If a timer is due already, that
    /// fires first and the director is asked again.
    fn choose(&mut self, scene: Scene<'_>) -> Option<TaskId>;

    /// The task that was picked last is about to run.
    fn turn_begins(&mut self, _task: TaskId) {}

    /// How many instructions the running hart may run before its next yield point: at least one.
    fn slice(&mut self) -> u64;

    /// Whether the running task's turn ends at the point that it has reached.
    fn switches_at(&mut self, point: Point, scene: Scene<'_>) -> bool;

    /// A task has stopped running.
    fn turn_ends(&mut self, task: TaskId, how: TurnEnd);

    /// A director that would decide as this one will, if there can be such.
    fn twin(&self) -> Option<Box<dyn Director>> {
        None
    }
}

/// A place where a task can be preempted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    /// A [yield point](crate::Engine::yield_point).
    Yield,
    /// A [race point](crate::Engine::race_point).
    Race,
}

/// Why a turn has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnEnd {
    /// The director ended it.
    Preempted,
    /// The task could go on, but [offers](crate::Engine::yield_now) to let others run.
    Yielded,
    /// The task waits, for what it told [`describe_wait`](crate::Engine::describe_wait).
    Blocked(Option<&'static str>),
    /// The task has ended.
    Finished,
}

/// What a director decides on.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub(super) tasks: &'a Tasks,
    /// The cycles until the next timer is due, if one is set.
    pub next_timer: Option<u64>,
}

impl<'a> Scene<'a> {
    /// Every task, the oldest first.
    pub fn tasks(self) -> impl Iterator<Item = TaskState<'a>> + Clone {
        let state = |(id, task): (_, &'a SimTask)| TaskState {
            id,
            name: &task.name,
            role: task.role,
            is_runnable: task.runnable,
        };
        self.tasks.iter().map(state)
    }

    /// The tasks that wait for a turn, the oldest first.
    pub fn runnable(self) -> impl Iterator<Item = TaskState<'a>> + Clone {
        self.tasks().filter(|task| task.is_runnable)
    }
}

/// One task of a [`Scene`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TaskState<'a> {
    /// What tells it from the others.
    pub id: TaskId,
    /// The name given to [`spawn`](crate::Engine::spawn). It is empty for the future of `block_on`.
    pub name: &'a str,
    /// Whose work it does.
    pub role: Role,
    /// Whether it waits for a turn.
    pub is_runnable: bool,
}
