//! The order in which images start and finish, and when a library is no longer needed.

use std::collections::BTreeSet;

use super::{LinkMap, ModuleId};
use crate::error::LoadError;
use crate::module::Module;

/// How many unloaded libraries are remembered for fault reports.
const MOST_UNLOADED: usize = 64;

impl LinkMap {
    /// The next image whose initialisers must run before `root` is ready. Each comes after all that it needs.
    pub fn next_to_start(&mut self, root: ModuleId) -> Option<ModuleId> {
        let mut seen: BTreeSet<_> = self.started.iter().copied().collect();
        let mut next = [ModuleId::C_LIBRARY, root].into_iter().find(|&id| seen.insert(id))?;
        // An image that is already on the way down is part of a circle, which is cut there.
        while let Some(&needed) = self.loaded.get(&next)?.needed.iter().rev().find(|&&id| seen.insert(id)) {
            next = needed;
        }
        self.started.push(next);
        Some(next)
    }

    /// The next image whose finalisers must run: at exit any, with the executable first, and otherwise one that is unused.
    pub fn next_to_finish(&mut self, is_exiting: bool) -> Option<ModuleId> {
        let position = if is_exiting {
            let executable = self.started.iter().position(|&id| id == ModuleId::EXECUTABLE);
            executable.or(self.started.len().checked_sub(1))
        } else {
            let in_use = self.in_use();
            self.started.iter().rposition(|id| !in_use.contains(id))
        };
        Some(self.started.remove(position?))
    }

    /// Undoes one `dlopen`.
    pub fn close(&mut self, id: ModuleId) -> Result<(), LoadError> {
        if id == ModuleId::EXECUTABLE {
            return Ok(());
        }
        if !self.is_open(id) {
            return Err(LoadError::BadHandle);
        }
        self.entry(id).opens -= 1;
        Ok(())
    }

    /// Forgets the libraries that are no longer in use, and gives them to be unmapped.
    pub fn remove_unused(&mut self) -> Vec<Module> {
        let in_use = self.in_use();
        let is_kept = |id: &ModuleId| in_use.contains(id);
        let unused = self.loaded.extract_if(.., |id, _| !is_kept(id));
        let unused: Vec<_> = unused.map(|(_, loaded)| loaded.module).collect();
        self.global.retain(is_kept);
        self.started.retain(is_kept);
        self.unbound.calls.retain(|(id, _)| is_kept(id));
        for loaded in self.loaded.values_mut() {
            loaded.group.retain(is_kept);
            loaded.parent = loaded.parent.map(|parent| if is_kept(&parent) { parent } else { ModuleId::EXECUTABLE });
        }
        self.remember(unused.iter().cloned());
        unused
    }

    fn remember(&mut self, unloaded: impl IntoIterator<Item = Module>) {
        self.unloaded.extend(unloaded);
        self.unloaded.drain(..self.unloaded.len().saturating_sub(MOST_UNLOADED));
    }

    /// Notes where a compartment's image is.
    pub fn add_compartment(&mut self, module: Module) {
        self.compartments.push(module);
    }

    /// Notes that the compartment whose image is in `room` has gone.
    pub fn remove_compartment(&mut self, room: &std::ops::Range<u64>) {
        let gone = self.compartments.extract_if(.., |module| room.contains(&module.reservation().start));
        let gone: Vec<_> = gone.collect();
        self.remember(gone);
    }

    pub(super) fn is_open(&self, id: ModuleId) -> bool {
        self.loaded.get(&id).is_some_and(|loaded| loaded.opens > 0)
    }

    /// The images that are open or permanent, and all that those need or are bound to.
    fn in_use(&self) -> BTreeSet<ModuleId> {
        let roots = self.iter().filter(|(_, loaded)| loaded.opens > 0 || loaded.is_permanent);
        let mut pending: Vec<_> = roots.map(|(id, _)| id).collect();
        let mut in_use = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if in_use.insert(id) {
                pending.extend(self.loaded[&id].needed.iter().chain(&self.loaded[&id].used));
            }
        }
        in_use
    }
}
