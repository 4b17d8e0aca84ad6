//! Loading and unloading libraries while a process runs.

use std::ops::Range;
use std::sync::Arc;

use capsweep_link::{Host, LinkMap, LoadError};

use crate::libraries::Site;
use crate::mappings::Mappings;
use crate::runtime::process::Process;

impl Process {
    /// Its executable and libraries, as they are now.
    pub fn link_map(&self) -> Arc<LinkMap> {
        self.image.link_map.lock().clone()
    }

    /// The same without waiting, since whoever loads a library holds the lock during shootdowns.
    pub fn link_map_unless_locked(&self) -> Option<Arc<LinkMap>> {
        self.image.link_map.try_lock().map(|current| current.clone())
    }

    /// Changes its link map in a way that touches no file or memory.
    pub fn update_link_map<T>(&self, change: impl FnOnce(&mut LinkMap) -> T) -> T {
        change(Arc::make_mut(&mut self.image.link_map.lock()))
    }

    /// Loads libraries. If that fails, nothing has changed.
    pub fn link<T>(
        self: &Arc<Self>,
        load: impl FnOnce(&mut LinkMap, &mut dyn Host) -> Result<T, LoadError>,
    ) -> Result<T, LoadError> {
        let mut current = self.image.link_map.lock();
        let mut changed = LinkMap::clone(&current);
        let mut mappings = self.mappings();
        let mut site = Site {
            space: self.space(),
            mappings: &mut mappings,
            files: self.system.io.files(),
            descriptors: self.descriptors(),
            mapped: Vec::new(),
        };
        let result = load(&mut changed, &mut site);
        match result {
            Ok(_) => {
                *current = Arc::new(changed);
                if !site.mapped.is_empty() {
                    self.show_libraries();
                }
            }
            Err(_) => site.mapped.into_iter().for_each(|module| self.unmap(&mut mappings, module.reservation())),
        }
        result
    }

    /// Unmaps the libraries that are no longer in use. Pointers into them are revoked as those to any mapping are.
    pub fn unload_unused(self: &Arc<Self>) {
        for module in self.update_link_map(LinkMap::remove_unused) {
            self.unmap(&mut self.mappings(), module.reservation());
            self.show_libraries();
        }
    }

    /// Unmaps `pages` from its own `mappings`, and sees to it that their addresses come back.
    pub fn unmap(self: &Arc<Self>, mappings: &mut Mappings, pages: Range<u64>) {
        mappings.unmap(pages);
        if !self.revoker().profile().runs_epochs {
            mappings.begin_epoch();
            mappings.end_epoch();
        } else if mappings.wants_epoch() {
            self.revoker().request(self.revoker().epoch().cleared_at(), self.clone());
        }
    }
}
