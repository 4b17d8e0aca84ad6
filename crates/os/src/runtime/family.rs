//! Which process is whose child, and how the children ended that nobody has waited for yet.

use std::collections::{BTreeMap, BTreeSet};

use capsweep_io::Errno;
use parking_lot::Mutex;

use crate::runtime::process::{End, Process};
use crate::runtime::thread::Thread;
use crate::signals::{ActionFlags, Handler, Origin, Signal, SignalInfo};

/// The id that a process without a parent is told, as if `init` had adopted it.
pub(crate) const INIT: u32 = 1;

/// The children of all the processes of a machine.
#[derive(Default)]
pub(crate) struct Families(Mutex<Tree>);

#[derive(Default)]
struct Tree {
    /// By child.
    parents: BTreeMap<u32, u32>,
    /// By parent.
    children: BTreeMap<u32, Children>,
}

#[derive(Default)]
struct Children {
    running: BTreeSet<u32>,
    ended: BTreeMap<u32, Ended>,
}

/// What a parent learns by waiting for a child.
pub struct Ended {
    pub end: End,
    /// The processor time of the child, and of the children that it waited for.
    pub cpu_ticks: u64,
}

impl Families {
    pub(crate) fn add(&self, parent: u32, child: u32) {
        let mut tree = self.0.lock();
        tree.parents.insert(child, parent);
        tree.children.entry(parent).or_default().running.insert(child);
    }

    /// How many children there are, running or not yet waited for.
    pub(crate) fn len(&self) -> usize {
        self.0.lock().parents.len()
    }

    pub(crate) fn contains(&self, process: u32) -> bool {
        self.0.lock().parents.contains_key(&process)
    }

    pub(crate) fn parent_of(&self, process: u32) -> u32 {
        self.0.lock().parents.get(&process).copied().unwrap_or(INIT)
    }

    /// Tells the parent that the last thread of `process` has gone, and disowns its children.
    pub(crate) fn process_finished(&self, process: &Process) {
        let Some(end) = process.end() else { return };
        let child = process.id;
        let Tree { parents, children } = &mut *self.0.lock();
        let orphans = children.remove(&child).unwrap_or_default();
        orphans.running.iter().chain(orphans.ended.keys()).for_each(|orphan| _ = parents.remove(orphan));

        let Some(parent) = parents.get(&child).and_then(|&parent| process.system.process(parent)) else { return };
        let siblings = children.entry(parent.id).or_default();
        if !siblings.running.remove(&child) {
            return;
        }
        let action = parent.signals.action(Signal::CHLD);
        if matches!(action.handler, Handler::Ignore) || action.flags.contains(ActionFlags::NO_CHILD_WAIT) {
            parents.remove(&child);
        } else {
            let cpu_ticks = process.lasting.cpu_time.ticks() + process.lasting.children_cpu_time.ticks();
            siblings.ended.insert(child, Ended { end: end.clone(), cpu_ticks });
        }
        let origin = match *end {
            End::Exited(status) => Origin::ChildExited { child, status: status as u8 },
            End::Killed(by, _) => Origin::ChildKilled { child, by },
        };
        // Only real-time signals can find the queue full.
        let _ = parent.signals.send(None, SignalInfo::new(Signal::CHLD, origin));
        parent.lasting.child_finished.notify_all();
    }

    /// Takes an ended child of `parent`: the `wanted` one, or with `None` any. `None` if they are all still running.
    pub(crate) fn try_reap(&self, parent: u32, wanted: Option<u32>) -> Option<Result<(u32, Ended), Errno>> {
        let Tree { parents, children } = &mut *self.0.lock();
        let Children { running, ended } = children.entry(parent).or_default();
        let (found, is_running) = match wanted {
            Some(id) => (ended.remove_entry(&id), running.contains(&id)),
            None => (ended.pop_first(), !running.is_empty()),
        };
        let Some((id, end)) = found else { return (!is_running).then_some(Err(Errno::ECHILD)) };
        parents.remove(&id);
        Some(Ok((id, end)))
    }

    /// The same, waiting for one to end.
    pub(crate) async fn reap(&self, parent: &Process, wanted: Option<u32>) -> Result<(u32, Ended), Errno> {
        parent.lasting.child_finished.wait_for(|| self.try_reap(parent.id, wanted)).await
    }
}

impl Thread {
    /// Takes an ended child: the `wanted` one, or with `None` any. Unless it `waits`, there may be none yet.
    pub async fn reap(&mut self, wanted: Option<u32>, waits: bool) -> Result<Option<(u32, Ended)>, Errno> {
        let parent = self.process.clone();
        let families = &parent.system.families;
        let (child, ended) = match families.try_reap(parent.id, wanted) {
            Some(result) => result?,
            None if waits => self.block("a child to end", families.reap(&parent, wanted)).await??,
            None => return Ok(None),
        };
        parent.lasting.children_cpu_time.add(ended.cpu_ticks);
        Ok(Some((child, ended)))
    }
}
