//! The table of a simulation's tasks.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::task::Waker;

use crate::task::BoxedFuture;
use crate::{Role, Task};

/// A task of a simulation. Ids are never reused, so a late wake cannot reach the wrong task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(u64);

/// What a spawned task polls. The future of `block_on` stays with its caller.
pub(super) struct Body {
    pub future: BoxedFuture,
    pub waker: Waker,
    pub handle: Task,
}

/// Tasks that are pinned to the same cores, and have the same priority.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    Application,
    Child,
    Revoker,
}

impl Group {
    pub(super) const ALL: [Self; 3] = [Self::Application, Self::Child, Self::Revoker];

    pub(crate) fn of(role: Role) -> Self {
        if role == Role::Revoker { Self::Revoker } else { Self::Application }
    }
}

pub(super) struct SimTask {
    pub name: String,
    pub role: Role,
    pub group: Group,
    /// Absent while it is being polled.
    pub body: Option<Body>,
    pub clock: u64,
    pub runnable: bool,
    pub waiting_for: Option<&'static str>,
    /// The core that it occupies.
    pub core: Option<usize>,
    /// The core that it last occupied, whose caches are warm.
    pub home: Option<usize>,
}

#[derive(Default)]
pub(super) struct Tasks {
    live: BTreeMap<TaskId, SimTask>,
    spawned: u64,
}

impl Tasks {
    pub(super) fn add(&mut self, name: String, role: Role, group: Group, clock: u64) -> TaskId {
        self.spawned += 1;
        let id = TaskId(self.spawned);
        let task =
            SimTask { name, role, group, body: None, clock, runnable: true, waiting_for: None, core: None, home: None };
        self.live.insert(id, task);
        id
    }

    /// The same tasks, without their bodies.
    pub(super) fn vacated(&self) -> Self {
        let vacate = |(&id, task): (_, &SimTask)| (id, SimTask { name: task.name.clone(), body: None, ..*task });
        Self { live: self.live.iter().map(vacate).collect(), spawned: self.spawned }
    }

    pub(super) fn remove(&mut self, id: TaskId) -> Option<SimTask> {
        self.live.remove(&id)
    }

    pub(super) fn get_mut(&mut self, id: TaskId) -> Option<&mut SimTask> {
        self.live.get_mut(&id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (TaskId, &SimTask)> + Clone {
        self.live.iter().map(|(&id, task)| (id, task))
    }
}

impl Index<TaskId> for Tasks {
    type Output = SimTask;

    fn index(&self, id: TaskId) -> &SimTask {
        &self.live[&id]
    }
}

impl IndexMut<TaskId> for Tasks {
    fn index_mut(&mut self, id: TaskId) -> &mut SimTask {
        self.get_mut(id).expect("the task is live")
    }
}
