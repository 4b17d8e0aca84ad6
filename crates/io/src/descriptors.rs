//! A process's descriptor table, working directory and file creation mask.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::fs::{Directory, FIRST_UMASK, HeldFolder};
use crate::{Errno, Follow, Io, LockOwner, OpenFile, OpenFlags, Stat};

/// A file descriptor's number.
pub type Fd = i32;

/// One entry of a table. It is dropped when the guest closes it, which is how a kqueue learns of that.
#[derive(Debug)]
pub struct Descriptor {
    file: Arc<OpenFile>,
}

impl Descriptor {
    /// An entry that is in no table yet.
    pub fn new(file: Arc<OpenFile>) -> Arc<Self> {
        Arc::new(Self { file })
    }

    /// What it refers to.
    pub fn file(&self) -> &Arc<OpenFile> {
        &self.file
    }
}

#[derive(Debug)]
struct Slot {
    descriptor: Arc<Descriptor>,
    close_on_exec: bool,
    inherited: bool,
}

impl Slot {
    fn new(file: Arc<OpenFile>, close_on_exec: bool) -> Self {
        Self { descriptor: Descriptor::new(file), close_on_exec, inherited: true }
    }

    fn survives_exec(&self) -> bool {
        self.inherited && !self.close_on_exec
    }
}

#[derive(Debug)]
struct State {
    slots: Vec<Option<Slot>>,
    /// The indices of the empty slots.
    vacant: BTreeSet<usize>,
    working_directory: HeldFolder,
    umask: u32,
}

impl State {
    fn slot(&mut self, fd: Fd) -> Result<&mut Slot, Errno> {
        usize::try_from(fd).ok().and_then(|index| self.slots.get_mut(index)?.as_mut()).ok_or(Errno::EBADF)
    }

    fn replace(&mut self, index: usize, slot: Slot) -> Option<Slot> {
        if self.slots.len() <= index {
            self.vacant.extend(self.slots.len()..index);
            self.slots.resize_with(index + 1, || None);
        }
        self.vacant.remove(&index);
        self.slots[index].replace(slot)
    }

    fn take(&mut self, index: usize) -> Option<Slot> {
        self.vacant.insert(index);
        self.slots[index].take()
    }

    fn insert(&mut self, lowest: usize, slot: Slot) -> Result<Fd, Errno> {
        let index = self.vacant.range(lowest..).next().copied().unwrap_or(self.slots.len().max(lowest));
        if index >= Descriptors::LIMIT {
            return Err(Errno::EMFILE);
        }
        self.replace(index, slot);
        Ok(index as Fd)
    }
}

/// The descriptors of one process.
#[derive(Debug)]
pub struct Descriptors {
    io: Io,
    owner: LockOwner,
    state: Mutex<State>,
}

impl Descriptors {
    /// How many descriptors a process may have.
    pub const LIMIT: usize = 1024;

    /// The table of a machine's first process, which holds the standard streams.
    pub fn new(io: &Io) -> Self {
        let slots = io.standard_streams().map(|file| Some(Slot::new(file, false))).into();
        Self::with_state(
            io,
            State { slots, vacant: BTreeSet::new(), working_directory: io.files().start(), umask: FIRST_UMASK },
        )
    }

    fn with_state(io: &Io, state: State) -> Self {
        Self { io: io.clone(), owner: io.files().new_lock_owner(), state: Mutex::new(state) }
    }

    /// The table of a child. It shares the open files, but not the queues or the record locks.
    pub fn fork(&self) -> Self {
        let state = self.state.lock();
        let copy = |slot: &Slot| slot.inherited.then(|| Slot::new(slot.descriptor.file.clone(), slot.close_on_exec));
        let slots: Vec<_> = state.slots.iter().map(|slot| slot.as_ref().and_then(copy)).collect();
        let vacant = (0..slots.len()).filter(|&index| slots[index].is_none()).collect();
        Self::with_state(
            &self.io,
            State { slots, vacant, working_directory: state.working_directory.clone(), ..*state },
        )
    }

    /// The same table in `io`, with what `replace` gives in the place of each file.
    pub(crate) fn with_files<E>(
        &self,
        io: &Io,
        mut replace: impl FnMut(Fd, &Arc<OpenFile>) -> Result<Arc<OpenFile>, E>,
    ) -> Result<Self, E> {
        let state = self.state.lock();
        let copy = |(fd, slot): (Fd, &Option<Slot>)| {
            let Some(slot) = slot else { return Ok(None) };
            Ok(Some(Slot { descriptor: Descriptor::new(replace(fd, &slot.descriptor.file)?), ..*slot }))
        };
        let slots = (0..).zip(&state.slots).map(copy).collect::<Result<_, E>>()?;
        let working_directory = io.files().hold(state.working_directory.path());
        Ok(Self::with_state(io, State { slots, vacant: state.vacant.clone(), working_directory, umask: state.umask }))
    }

    /// The machine's I/O.
    pub fn io(&self) -> &Io {
        &self.io
    }

    /// In whose name this process holds record locks.
    pub fn lock_owner(&self) -> LockOwner {
        self.owner
    }

    /// The file that `fd` refers to.
    pub fn get(&self, fd: Fd) -> Result<Arc<OpenFile>, Errno> {
        Ok(self.state.lock().slot(fd)?.descriptor.file.clone())
    }

    /// The entry for `fd`.
    pub fn descriptor(&self, fd: Fd) -> Result<Arc<Descriptor>, Errno> {
        Ok(self.state.lock().slot(fd)?.descriptor.clone())
    }

    /// Gives `file` the lowest free number.
    pub fn insert(&self, file: Arc<OpenFile>, close_on_exec: bool) -> Result<Fd, Errno> {
        self.state.lock().insert(0, Slot::new(file, close_on_exec))
    }

    /// As [`insert`](Self::insert), for a file that children do not inherit.
    pub fn insert_private(&self, file: Arc<OpenFile>, close_on_exec: bool) -> Result<Fd, Errno> {
        self.state.lock().insert(0, Slot { inherited: false, ..Slot::new(file, close_on_exec) })
    }

    /// Gives `file` the number `fd`, closing what was there.
    pub fn insert_at(&self, fd: Fd, file: Arc<OpenFile>) -> Result<(), Errno> {
        let closed = self.state.lock().replace(Self::index(fd).ok_or(Errno::EBADF)?, Slot::new(file, false));
        self.release(closed);
        Ok(())
    }

    /// Gives two files a number each, or neither.
    pub fn insert_pair(&self, files: (Arc<OpenFile>, Arc<OpenFile>), close_on_exec: bool) -> Result<[Fd; 2], Errno> {
        let mut state = self.state.lock();
        let first = state.insert(0, Slot::new(files.0, close_on_exec))?;
        let second = state.insert(0, Slot::new(files.1, close_on_exec));
        Ok([first, second.inspect_err(|_| _ = state.take(first as usize))?])
    }

    /// Copies `fd` to the lowest free number that is at least `lowest`.
    pub fn duplicate(&self, fd: Fd, lowest: Fd, close_on_exec: bool) -> Result<Fd, Errno> {
        let mut state = self.state.lock();
        let copy = Self::copy(state.slot(fd)?, close_on_exec);
        state.insert(Self::index(lowest).ok_or(Errno::EINVAL)?, copy)
    }

    /// Copies `fd` to `target`, closing what was there.
    pub fn duplicate_to(&self, fd: Fd, target: Fd, close_on_exec: bool) -> Result<(), Errno> {
        let mut state = self.state.lock();
        let copy = Self::copy(state.slot(fd)?, close_on_exec);
        if fd != target {
            let closed = state.replace(Self::index(target).ok_or(Errno::EBADF)?, copy);
            drop(state);
            self.release(closed);
        }
        Ok(())
    }

    fn copy(slot: &Slot, close_on_exec: bool) -> Slot {
        Slot { inherited: slot.inherited, ..Slot::new(slot.descriptor.file.clone(), close_on_exec) }
    }

    fn index(fd: Fd) -> Option<usize> {
        usize::try_from(fd).ok().filter(|index| *index < Self::LIMIT)
    }

    /// Closes `fd`.
    pub fn close(&self, fd: Fd) -> Result<(), Errno> {
        let mut state = self.state.lock();
        state.slot(fd)?;
        let closed = state.take(fd as usize);
        drop(state);
        self.release(closed);
        Ok(())
    }

    /// Closes everything, as a process does when it ends.
    pub fn close_all(&self) {
        let mut state = self.state.lock();
        state.vacant.clear();
        let slots = std::mem::take(&mut state.slots);
        drop(state);
        slots.into_iter().for_each(|slot| self.release(slot));
    }

    /// Closes what a new program does not inherit.
    pub fn close_for_exec(&self) {
        let mut state = self.state.lock();
        let goes = |index: &usize| state.slots[*index].as_ref().is_some_and(|slot| !slot.survives_exec());
        let indices: Vec<_> = (0..state.slots.len()).filter(goes).collect();
        let closed: Vec<_> = indices.into_iter().map(|index| state.take(index)).collect();
        drop(state);
        closed.into_iter().for_each(|slot| self.release(slot));
    }

    /// What a new program inherits.
    pub(crate) fn kept_by_exec(&self) -> Vec<(Fd, Arc<OpenFile>)> {
        let kept =
            |slot: &Option<Slot>| Some(slot.as_ref().filter(|slot| slot.survives_exec())?.descriptor.file.clone());
        (0..).zip(&self.state.lock().slots).filter_map(|(fd, slot)| Some((fd, kept(slot)?))).collect()
    }

    /// POSIX drops all of a process's record locks on a file when it closes any descriptor for it.
    fn release(&self, closed: Option<Slot>) {
        if let Some(slot) = closed {
            self.io.files().unlock_all(&slot.descriptor.file, self.owner);
        }
    }

    /// The `FD_CLOEXEC` flag.
    pub fn close_on_exec(&self, fd: Fd) -> Result<bool, Errno> {
        Ok(self.state.lock().slot(fd)?.close_on_exec)
    }

    /// Sets the `FD_CLOEXEC` flag.
    pub fn set_close_on_exec(&self, fd: Fd, on: bool) -> Result<(), Errno> {
        self.state.lock().slot(fd)?.close_on_exec = on;
        Ok(())
    }

    /// Makes `path` absolute, starting from the folder `base` or else from the working directory.
    pub fn locate(&self, base: Option<Fd>, path: &[u8]) -> Result<PathBuf, Errno> {
        let path = Path::new(OsStr::from_bytes(path));
        match base {
            _ if path.as_os_str().is_empty() => Err(Errno::ENOENT),
            _ if path.is_absolute() => Ok(path.to_owned()),
            Some(fd) => Ok(self.get(fd)?.downcast::<Directory>().ok_or(Errno::ENOTDIR)?.path().join(path)),
            None => Ok(self.state.lock().working_directory.path().join(path)),
        }
    }

    /// Opens an absolute path, which may also be a name for one of these descriptors, such as `/dev/stdout`.
    pub fn open(&self, path: &Path, flags: OpenFlags, permissions: u32) -> Result<Arc<OpenFile>, Errno> {
        match Self::named_by(path) {
            Some(fd) => self.get(fd),
            None => self.io.files().open(path, flags, self.masked(permissions)),
        }
    }

    /// The status of what [`open`](Self::open) would find.
    pub fn stat(&self, path: &Path, follow: Follow) -> Result<Stat, Errno> {
        match Self::named_by(path) {
            Some(fd) => self.get(fd)?.stat(),
            None => self.io.files().stat(path, follow),
        }
    }

    /// The descriptor that a path such as `/dev/stdout` stands for.
    pub fn named_by(path: &Path) -> Option<Fd> {
        match path.to_str()? {
            "/dev/stdin" => Some(0),
            "/dev/stdout" => Some(1),
            "/dev/stderr" => Some(2),
            name => name.strip_prefix("/dev/fd/")?.parse().ok(),
        }
    }

    /// The working directory.
    pub fn working_directory(&self) -> PathBuf {
        self.state.lock().working_directory.path()
    }

    /// Changes the working directory to an absolute path.
    pub fn change_directory(&self, path: &Path) -> Result<(), Errno> {
        let folder = self.io.files().hold_folder(path)?;
        self.state.lock().working_directory = folder;
        Ok(())
    }

    /// Sets the file creation mask and returns the old one.
    pub fn replace_umask(&self, umask: u32) -> u32 {
        std::mem::replace(&mut self.state.lock().umask, umask & 0o777)
    }

    pub(crate) fn umask(&self) -> u32 {
        self.state.lock().umask
    }

    /// `permissions` without the bits of the file creation mask.
    pub fn masked(&self, permissions: u32) -> u32 {
        permissions & !self.state.lock().umask
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        self.close_all();
    }
}
