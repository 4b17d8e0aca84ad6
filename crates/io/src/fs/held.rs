//! The folders that guests have open or work in, which stay the same folders when they are renamed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::host_file::push_weak;

/// The path that a folder has now. Clones share it.
#[derive(Clone, Debug)]
pub(crate) struct HeldFolder(Arc<Mutex<PathBuf>>);

impl HeldFolder {
    pub fn path(&self) -> PathBuf {
        self.0.lock().clone()
    }
}

#[derive(Debug, Default)]
pub(super) struct HeldFolders(Mutex<Vec<Weak<Mutex<PathBuf>>>>);

impl HeldFolders {
    pub fn hold(&self, path: PathBuf) -> HeldFolder {
        let held = Arc::new(Mutex::new(path));
        push_weak(&mut self.0.lock(), Arc::downgrade(&held));
        HeldFolder(held)
    }

    pub fn note_rename(&self, from: &Path, to: &Path) {
        for held in self.0.lock().iter().filter_map(Weak::upgrade) {
            let mut path = held.lock();
            if let Ok(below) = path.strip_prefix(from) {
                *path = to.components().chain(below.components()).collect();
            }
        }
    }
}
