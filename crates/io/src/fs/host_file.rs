//! The host's file behind an open file, which a scratch folder may have to exchange for a copy.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

/// Something that shows a [`HostFile`]'s bytes without reading them, and so has to be told of a copy.
pub trait Follower: Send + Sync {
    /// Shows `copy` from now on.
    fn move_to(&self, copy: Arc<File>) -> io::Result<()>;
}

/// One open file description of the host's.
#[derive(Debug)]
pub struct HostFile(RwLock<State>);

#[derive(Debug)]
struct State {
    file: Arc<File>,
    /// Whether it lies in a scratch folder and has not been copied.
    is_original: bool,
    followers: Vec<Weak<dyn Follower>>,
}

impl HostFile {
    pub(super) fn new(file: File, is_original: bool) -> Arc<Self> {
        Arc::new(Self(RwLock::new(State { file: Arc::new(file), is_original, followers: Vec::new() })))
    }

    /// Uses the file, which is not exchanged meanwhile.
    pub(super) fn with<T>(&self, operation: impl FnOnce(&File) -> T) -> T {
        operation(&self.0.read().file)
    }

    pub(super) fn current(&self) -> Arc<File> {
        self.0.read().file.clone()
    }

    pub(super) fn is_original(&self) -> bool {
        self.0.read().is_original
    }

    /// Waits for the host to put the file on disk.
    pub fn sync(&self) -> io::Result<()> {
        self.current().sync_all()
    }

    /// Makes a follower from the file as it is now.
    pub fn follow<T: Follower + 'static, E>(&self, make: impl FnOnce(Arc<File>) -> Result<T, E>) -> Result<Arc<T>, E> {
        let mut state = self.0.write();
        let follower = Arc::new(make(state.file.clone())?);
        if state.is_original {
            push_weak(&mut state.followers, Arc::downgrade(&follower) as _);
        }
        Ok(follower)
    }

    /// Goes on in `copy`, at the same position.
    pub(super) fn move_to(&self, mut copy: File) -> io::Result<()> {
        let mut state = self.0.write();
        copy.seek(SeekFrom::Start((&*state.file).stream_position()?))?;
        state.file = Arc::new(copy);
        state.is_original = false;
        let followers = std::mem::take(&mut state.followers);
        followers.iter().filter_map(Weak::upgrade).try_for_each(|follower| follower.move_to(state.file.clone()))
    }
}

/// Adds to a list, from which the dead are dropped whenever it would have to grow.
pub(super) fn push_weak<T: ?Sized>(list: &mut Vec<Weak<T>>, item: Weak<T>) {
    if list.len() == list.capacity() {
        list.retain(|item| item.strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(item);
}
