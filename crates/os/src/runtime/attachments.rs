//! The state that higher crates keep with a process or a thread, found by its type.

use std::any::Any;
use std::sync::Arc;

use crate::runtime::process::Process;

/// State that lasts as long as a process's image.
pub trait Attachment: Any + Send + Sync {
    /// What a child of `fork` gets. With `None` it starts afresh.
    fn fork(&self) -> Option<Arc<dyn Attachment>> {
        None
    }

    /// A new image has taken this one's place, and has not run yet.
    fn pass_on(&self, _successor: &Arc<Process>) {}

    /// The image's last thread has gone.
    fn close(&self) {}
}

impl Process {
    /// Adds state of a type that it does not have yet.
    pub fn attach(&self, state: impl Attachment) {
        self.image.attachments.lock().push(Arc::new(state));
    }

    /// Its state of type `T`, which is made on first use.
    pub fn attachment<T: Attachment + Default>(&self) -> Arc<T> {
        let mut all = self.image.attachments.lock();
        let found = all.iter().find_map(|state| (state.clone() as Arc<dyn Any + Send + Sync>).downcast().ok());
        found.unwrap_or_else(|| {
            let new = Arc::<T>::default();
            all.push(new.clone());
            new
        })
    }
}

#[derive(Default)]
pub(crate) struct ThreadAttachments(Vec<Box<dyn Any + Send + Sync>>);

impl ThreadAttachments {
    pub(crate) fn get<T: Any + Send + Sync + Default>(&mut self) -> &mut T {
        if !self.0.iter().any(|state| state.is::<T>()) {
            self.0.push(Box::new(T::default()));
        }
        self.0.iter_mut().find_map(|state| state.downcast_mut()).expect("it has just been added")
    }
}
