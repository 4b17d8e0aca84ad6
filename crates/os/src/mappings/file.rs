//! What a mapping shows, when it is not the process's own anonymous memory.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use capsweep_io::{Errno, FileKind, FileSystem, Follower, HostFile, OpenFile, OpenFlags};
use capsweep_mmu::{FileView, Memory, Protection};

/// A file that is to be mapped.
#[derive(Clone)]
pub struct FileRequest {
    host: Arc<HostFile>,
    inode: u64,
    /// Where in the file the first page is.
    offset: u64,
    is_writable: bool,
    /// A mapping may keep the file open, and with it a `flock`.
    _open: Option<Arc<OpenFile>>,
}

impl FileRequest {
    pub fn new(files: &FileSystem, file: Arc<OpenFile>, offset: u64, keeps_open: bool) -> Result<Self, Errno> {
        if !file.flags().contains(OpenFlags::READ) {
            return Err(Errno::EACCES);
        }
        if file.stat()?.kind != FileKind::Regular {
            return Err(Errno::ENODEV);
        }
        let backing = files.backing(&file)?;
        Ok(Self {
            host: backing.host.clone(),
            inode: backing.inode,
            offset,
            is_writable: file.flags().contains(OpenFlags::WRITE),
            _open: keeps_open.then(|| file.clone()),
        })
    }

    /// The most protection that a shared mapping of it may have.
    pub(crate) fn allowed(&self) -> Protection {
        if self.is_writable { Protection::all() } else { Protection::all() - Protection::WRITE }
    }
}

/// The file behind some pages.
#[derive(Clone)]
pub(crate) struct MappedFile {
    request: FileRequest,
    view: Arc<View>,
    is_shared: bool,
    /// An offset in the file less the address that shows it. It wraps.
    displacement: u64,
}

struct View(Arc<FileView>);

impl Follower for View {
    fn move_to(&self, copy: Arc<File>) -> io::Result<()> {
        self.0.move_to(copy)
    }
}

impl MappedFile {
    pub(crate) fn new(
        memory: &Memory,
        request: &FileRequest,
        range: &Range<u64>,
        is_shared: bool,
    ) -> Result<Self, Errno> {
        let end = request.offset.checked_add(range.end - range.start).filter(|end| end.cast_signed() >= 0);
        let bytes = request.offset..end.ok_or(Errno::EOVERFLOW)?;
        let show = |file| FileView::new(memory, file, bytes, is_shared && request.is_writable).map(View);
        let view = request.host.follow(show).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => Errno::ENOMEM,
            _ => error.into(),
        })?;
        Ok(Self { request: request.clone(), view, is_shared, displacement: request.offset.wrapping_sub(range.start) })
    }

    pub(crate) fn view(&self) -> Arc<FileView> {
        self.view.0.clone()
    }

    pub(crate) fn host(&self) -> &Arc<HostFile> {
        &self.request.host
    }

    pub(crate) fn inode(&self) -> u64 {
        self.request.inode
    }

    pub(crate) fn offset_at(&self, address: u64) -> u64 {
        address.wrapping_add(self.displacement)
    }

    /// Follows the mapping to an address that is `distance` higher, which wraps.
    pub(crate) fn shift(&mut self, distance: u64) {
        self.displacement = self.displacement.wrapping_sub(distance);
    }

    /// What continues the mapping over `tail`. A new view has `spare` bytes more, if they can be had.
    pub(crate) fn continued(&self, memory: &Memory, tail: &Range<u64>, spare: u64) -> Result<Self, Errno> {
        let offset = self.offset_at(tail.start);
        if self.view.0.shows(&(offset..self.offset_at(tail.end))) {
            return Ok(self.clone());
        }
        let request = FileRequest { offset, ..self.request.clone() };
        let up_to = |end| Self::new(memory, &request, &(tail.start..end), self.is_shared);
        up_to(tail.end + spare).or_else(|_| up_to(tail.end))
    }
}

impl PartialEq for MappedFile {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.view, &other.view) && self.displacement == other.displacement
    }
}

impl Eq for MappedFile {}
