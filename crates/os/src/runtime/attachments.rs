//! The state that higher crates keep with a process or a thread, found by its type.

use std::any::Any;
use std::sync::Arc;

use crate::runtime::process::Process;
use crate::runtime::twin::SnapshotError;

/// State that lasts as long as a process's image.
pub trait Attachment: Any + Send + Sync {
    /// What a child of `fork` gets. With `None` it starts afresh.
    fn fork(&self) -> Option<Arc<dyn Attachment>> {
        None
    }

    /// Gives the same state to `twin`, the copy of its process in a snapshot, and spawns its tasks again there.
    fn pass_to_twin(&self, twin: &Arc<Process>) -> Result<(), SnapshotError>;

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

/// State that lasts as long as a thread.
pub trait ThreadAttachment: Any + Send + Sync {
    /// The same state, for the thread's copy in `twin`. The thread is between two instructions, and not confined.
    fn twin(&self, twin: &Arc<Process>) -> Box<dyn ThreadAttachment>;
}

#[derive(Default)]
pub(crate) struct ThreadAttachments(Vec<Box<dyn ThreadAttachment>>);

impl ThreadAttachments {
    pub(crate) fn get<T: ThreadAttachment + Default>(&mut self) -> &mut T {
        if !self.0.iter().any(|state| (&**state as &dyn Any).is::<T>()) {
            self.0.push(Box::new(T::default()));
        }
        self.0
            .iter_mut()
            .find_map(|state| (&mut **state as &mut dyn Any).downcast_mut())
            .expect("it has just been added")
    }

    pub(crate) fn twin(&self, twin: &Arc<Process>) -> Self {
        Self(self.0.iter().map(|state| state.twin(twin)).collect())
    }
}
