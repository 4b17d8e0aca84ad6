//! Copying the private folders of a halted machine, with the files that it has open.

use std::collections::HashMap;
use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Metadata;
use rustix::fs::OFlags;
use tempfile::{NamedTempFile, TempPath};

use super::folder::{Folder, Private};
use super::inodes::Identity;
use super::scratch::copy_contents;
use super::{FileSystem, HostFile, RegularFile};
use crate::{Object, OpenFlags, TwinError};

/// Fills one file system, which is new, from another with the same grants.
pub(crate) struct FileCopier<'a> {
    from: &'a FileSystem,
    to: &'a FileSystem,
    /// By original: the host's path and identity of each copy.
    copies: HashMap<Identity, (PathBuf, Identity)>,
    /// The copies of open files that have no name. They lose theirs when all have been opened.
    nameless: Vec<TempPath>,
}

fn identity(metadata: fs::Metadata) -> Identity {
    Identity::of(&Metadata::from_just_metadata(metadata))
}

impl<'a> FileCopier<'a> {
    pub fn copy_folders(from: &'a FileSystem, to: &'a FileSystem) -> Result<Self, TwinError> {
        if from.0.locks.are_held() {
            return Err(TwinError::Lock);
        }
        let mut copier = Self { from, to, copies: HashMap::new(), nameless: Vec::new() };
        for ((path, original), (_, twin)) in from.0.sandbox.folders().zip(to.0.sandbox.folders()) {
            match (original, twin) {
                (Folder::Private(original), Folder::Private(twin)) => copier.copy_private(original, twin)?,
                (Folder::Scratch(original), Folder::Scratch(twin)) => {
                    let mut folders = original.private_folders().into_iter().zip(twin.private_folders());
                    folders.try_for_each(|(original, twin)| copier.copy_private(original, twin))?;
                    twin.take_over(original);
                }
                _ => return Err(TwinError::WritableFolder(path.to_owned())),
            }
        }
        Ok(copier)
    }

    /// Gives the copies their originals' numbers.
    pub fn finish(self) {
        let copies: Vec<_> = self.copies.iter().map(|(&original, &(_, copy))| (original, copy)).collect();
        self.to.0.inodes.take_over(&self.from.0.inodes, &copies);
        self.to.0.refusals.take_over(&self.from.0.refusals);
    }

    fn copy_private(&mut self, original: &Private, twin: &Private) -> Result<(), TwinError> {
        if !original.exists() {
            return Ok(());
        }
        // The guest chooses how deep its folders are, so this does not recurse.
        let mut pending = vec![(original.path()?.to_owned(), twin.path()?.to_owned())];
        while let Some((from, to)) = pending.pop() {
            for entry in fs::read_dir(&from)? {
                let entry = entry?;
                let copy = to.join(entry.file_name());
                if entry.file_type()?.is_dir() {
                    fs::create_dir(&copy)?;
                    pending.push((entry.path(), copy));
                } else {
                    self.copy_leaf(&entry.path(), copy)?;
                }
            }
            self.settle(fs::metadata(&from)?, &File::open(&to)?, to)?;
        }
        Ok(())
    }

    fn copy_leaf(&mut self, from: &Path, to: PathBuf) -> io::Result<()> {
        let metadata = fs::symlink_metadata(from)?;
        let original = identity(metadata.clone());
        if let Some((other_name, _)) = self.copies.get(&original) {
            return fs::hard_link(other_name, to);
        }
        if metadata.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(from)?, &to)?;
            let copy = identity(fs::symlink_metadata(&to)?);
            self.copies.insert(original, (to, copy));
            return Ok(());
        }
        if !metadata.is_file() {
            return Err(io::Error::other(format!("{} is not a file, a folder or a link", from.display())));
        }
        let copy = File::create_new(&to)?;
        copy_contents(&File::open(from)?, &copy)?;
        self.settle(metadata, &copy, to)
    }

    /// Gives a finished copy the times and permissions of its original, and remembers it.
    fn settle(&mut self, original: fs::Metadata, copy: &File, path: PathBuf) -> io::Result<()> {
        copy.set_times(FileTimes::new().set_accessed(original.accessed()?).set_modified(original.modified()?))?;
        copy.set_permissions(original.permissions())?;
        self.copies.insert(identity(original), (path, identity(copy.metadata()?)));
        Ok(())
    }

    /// Opens the copy of an open file, at the same position.
    pub fn reopen(&mut self, original: &RegularFile, flags: OpenFlags) -> Result<RegularFile, TwinError> {
        let file = original.host.current();
        let host = match original.host.is_original() {
            true => self.reopen_unchanged(&file)?,
            false => HostFile::new(open_despite_permissions(self.copy_of(&file)?, flags)?, false),
        };
        let position = (&*file).stream_position()?;
        host.with(|mut twin| twin.seek(SeekFrom::Start(position)))?;
        let twin = RegularFile { host, inode: original.inode, files: self.to.clone() };
        twin.set_append(flags.contains(OpenFlags::APPEND))?;
        Ok(twin)
    }

    /// Opens a file of a scratch folder that the guest has not changed, and that so needs no copy.
    fn reopen_unchanged(&self, file: &File) -> Result<Arc<HostFile>, TwinError> {
        let file = identity(file.metadata()?);
        for ((_, original), (_, twin)) in self.from.0.sandbox.folders().zip(self.to.0.sandbox.folders()) {
            if let (Folder::Scratch(original), Folder::Scratch(twin)) = (original, twin)
                && let Some(path) = original.opened_as(file)
            {
                return Ok(twin.open_reader(&path, |dir| Ok(dir.open(&path)?.into_std()))?);
            }
        }
        Err(io::Error::from(io::ErrorKind::NotFound).into())
    }

    /// The host's path for the copy of `file`, which is made now if the file has no name.
    fn copy_of(&mut self, file: &File) -> io::Result<&Path> {
        let metadata = file.metadata()?;
        let original = identity(metadata.clone());
        if !self.copies.contains_key(&original) {
            let (copy, path) = NamedTempFile::new()?.into_parts();
            copy_without_seeking(file, &copy)?;
            self.settle(metadata, &copy, path.to_path_buf())?;
            self.nameless.push(path);
        }
        Ok(&self.copies[&original].0)
    }
}

/// Copies a file whose position is the guest's. Stretches of zeros become holes.
fn copy_without_seeking(from: &File, to: &File) -> io::Result<()> {
    const STEP: usize = 64 << 10;
    let length = from.metadata()?.len();
    to.set_len(length)?;
    let mut buffer = vec![0; STEP];
    for offset in (0..length).step_by(STEP) {
        let part = &mut buffer[..(length - offset).min(STEP as u64) as usize];
        from.read_exact_at(part, offset)?;
        if part.iter().any(|&byte| byte != 0) {
            to.write_all_at(part, offset)?;
        }
    }
    Ok(())
}

/// A file stays open for writing when its permissions no longer allow that.
fn open_despite_permissions(path: &Path, flags: OpenFlags) -> io::Result<File> {
    const OWNER_READS_AND_WRITES: u32 = 0o600;
    let permissions = fs::metadata(path)?.permissions();
    fs::set_permissions(path, Permissions::from_mode(OWNER_READS_AND_WRITES))?;
    let host_flags = if flags.contains(OpenFlags::SYNC) { OFlags::SYNC } else { OFlags::empty() };
    let mut options = File::options();
    options.read(true).write(flags.contains(OpenFlags::WRITE)).custom_flags(host_flags.bits() as i32);
    let file = options.open(path)?;
    file.set_permissions(permissions)?;
    Ok(file)
}
