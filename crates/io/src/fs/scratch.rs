//! A granted folder whose changes go to a private copy.
//!
//! A path is copied before its first change, and from then on it and all below it are looked up in the copy alone. The
//! copy of a file *is* that file: it has its number, and its other names, descriptors and mappings all move over.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{File, FileTimes};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use cap_std::fs::{Dir, Metadata, MetadataExt};
use parking_lot::Mutex;
use rustix::fs::SeekFrom;

use super::HostFile;
use super::folder::{Needs, Private, or_dot};
use super::host_file::push_weak;
use super::inodes::{Identity, Inodes};
use crate::Errno;

#[derive(Debug)]
pub(super) struct Scratch {
    original: Dir,
    copy: Private,
    /// Holds a link to the copy of each file that has several names, so that the other names can find it.
    spare_links: Private,
    inodes: Arc<Inodes>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    copied: BTreeSet<PathBuf>,
    /// The originals that have a spare link.
    linked: HashSet<Identity>,
    /// Who has each original open.
    readers: HashMap<Identity, Vec<Weak<HostFile>>>,
    /// A name of each original that has been opened.
    opened_as: HashMap<Identity, PathBuf>,
}

impl State {
    fn is_copied(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.copied.contains(ancestor))
    }
}

impl Scratch {
    pub fn new(original: Dir, inodes: Arc<Inodes>) -> Self {
        Self { original, copy: Private::default(), spare_links: Private::default(), inodes, state: Mutex::default() }
    }

    pub fn reading(&self, path: &Path) -> Result<&Dir, Errno> {
        self.find(&mut self.state.lock(), path)
    }

    fn find(&self, state: &mut State, path: &Path) -> Result<&Dir, Errno> {
        if state.is_copied(path) {
            return self.copy.dir();
        }
        let has_moved = |metadata: Metadata| state.linked.contains(&Identity::of(&metadata));
        if !state.linked.is_empty() && self.original.symlink_metadata(or_dot(path)).is_ok_and(has_moved) {
            return self.copy_path(state, path, Needs::Contents);
        }
        Ok(&self.original)
    }

    pub fn changing(&self, path: &Path, needs: Needs) -> Result<&Dir, Errno> {
        let mut state = self.state.lock();
        if state.is_copied(path) { self.copy.dir() } else { self.copy_path(&mut state, path, needs) }
    }

    /// Opens a regular file for reading only. If that is the original, it will follow a later copy.
    pub fn open_reader(
        &self,
        path: &Path,
        open: impl FnOnce(&Dir) -> io::Result<File>,
    ) -> Result<Arc<HostFile>, Errno> {
        let mut state = self.state.lock();
        let file = open(self.find(&mut state, path)?)?;
        let identity = Identity::of(&Metadata::from_file(&file)?);
        let reader = HostFile::new(file, !state.is_copied(path));
        if reader.is_original() {
            state.opened_as.insert(identity, path.to_owned());
            push_weak(state.readers.entry(identity).or_default(), Arc::downgrade(&reader));
        }
        Ok(reader)
    }

    /// The folders that hold its changes.
    pub fn private_folders(&self) -> [&Private; 2] {
        [&self.copy, &self.spare_links]
    }

    /// Looks up what `original` does in the private folders, which have been copied from its own.
    pub fn take_over(&self, original: &Self) {
        let State { copied, linked, .. } = &*original.state.lock();
        *self.state.lock() = State { copied: copied.clone(), linked: linked.clone(), ..State::default() };
    }

    /// The path by which an original was opened.
    pub fn opened_as(&self, file: Identity) -> Option<PathBuf> {
        self.state.lock().opened_as.get(&file).cloned()
    }

    /// Turns the listing of an original folder into what the guest has made of it.
    pub fn amend_listing<'a>(&'a self, path: &Path, listing: &mut BTreeMap<OsString, &'a Dir>) -> Result<(), Errno> {
        let state = self.state.lock();
        if state.is_copied(path) {
            return Ok(());
        }
        let below = state.copied.range(path.to_owned()..).take_while(|below| below.starts_with(path));
        let children = below.filter(|child| child.parent() == Some(path));
        for (child, name) in children.filter_map(|child| Some((child, child.file_name()?))) {
            let copy = self.copy.dir()?;
            match copy.symlink_metadata(child) {
                Ok(_) => listing.insert(name.to_owned(), copy),
                Err(_) => listing.remove(name),
            };
        }
        Ok(())
    }

    fn copy_path(&self, state: &mut State, path: &Path, needs: Needs) -> Result<&Dir, Errno> {
        let copy = self.copy.dir()?;
        if let Some(parent) = path.parent().map(or_dot) {
            self.original.open_dir(parent)?;
            copy.create_dir_all(parent)?;
        }
        self.copy_tree(state, path, needs)?;
        state.copied.insert(path.to_owned());
        Ok(copy)
    }

    /// Copies whatever is at `path`, apart from what has been copied before.
    fn copy_tree(&self, state: &mut State, path: &Path, needs: Needs) -> Result<(), Errno> {
        let copy = self.copy.dir()?;
        let metadata = match self.original.symlink_metadata(or_dot(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            metadata => metadata?,
        };
        if metadata.is_file() {
            return self.copy_file(state, path, &metadata, needs);
        }
        if metadata.is_dir() {
            copy.create_dir_all(or_dot(path))?;
            for entry in self.original.read_dir(or_dot(path))? {
                let child = path.join(entry?.file_name());
                if !state.copied.contains(&child) {
                    self.copy_tree(state, &child, Needs::Contents)?;
                }
            }
        } else if metadata.is_symlink() {
            copy.symlink_contents(self.original.read_link_contents(path)?, path)?;
        } else {
            copy.create(path)?.set_permissions(metadata.permissions())?;
        }
        self.inodes.note_copy(&metadata, &copy.symlink_metadata(or_dot(path))?, 0);
        Ok(())
    }

    fn copy_file(&self, state: &mut State, path: &Path, original: &Metadata, needs: Needs) -> Result<(), Errno> {
        let copy = self.copy.dir()?;
        let identity = Identity::of(original);
        let has_other_names = original.nlink() > 1;
        if state.linked.contains(&identity) {
            self.spare_links.dir()?.hard_link(identity.to_string(), copy, path)?;
            self.inodes.note_copy(original, &copy.symlink_metadata(path)?, -1);
            return Ok(());
        }

        let readers: Vec<_> = state.readers.get(&identity).into_iter().flatten().filter_map(Weak::upgrade).collect();
        let outlives_name = has_other_names || !readers.is_empty();
        let file = copy.create(path)?.into_std();
        if needs == Needs::Contents || (needs == Needs::Name && outlives_name) {
            copy_contents(&self.original.open(path)?.into_std(), &file)?;
        }
        readers.iter().try_for_each(|reader| reader.move_to(copy.open(path)?.into_std()))?;
        state.readers.remove(&identity);
        file.set_times(FileTimes::new().set_modified(original.modified()?.into_std()))?;
        copy.set_permissions(path, original.permissions())?;

        let mut uncounted_links = 0;
        if has_other_names {
            copy.hard_link(path, self.spare_links.dir()?, identity.to_string())?;
            state.linked.insert(identity);
            // The host counts two: this name and the spare link.
            uncounted_links = original.nlink() as i64 - 2;
        }
        self.inodes.note_copy(original, &Metadata::from_file(&file)?, uncounted_links);
        Ok(())
    }
}

/// Copies a file's bytes, and leaves its holes as holes.
pub(super) fn copy_contents(from: &File, mut to: &File) -> io::Result<()> {
    to.set_len(from.metadata()?.len())?;
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(from, SeekFrom::Data(end)) {
            Err(rustix::io::Errno::NXIO) => return Ok(()),
            start => start?,
        };
        end = rustix::fs::seek(from, SeekFrom::Hole(start))?;
        rustix::fs::seek(from, SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(end - start), &mut to)?;
    }
}
