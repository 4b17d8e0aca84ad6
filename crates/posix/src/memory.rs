//! What the calls that map files have in common.

use std::ops::Range;

use capsweep_io::{Errno, Fd};
use capsweep_mmu::PAGE_SIZE;
use capsweep_os::{FileRequest, Thread};

/// The file that `mmap` is to map, unless it stands for anonymous memory. The mapping may keep it open.
pub fn file_request(thread: &Thread, fd: Fd, offset: u64, keeps_open: bool) -> Result<Option<FileRequest>, Errno> {
    let file = thread.descriptors().get(fd)?;
    if file.is_zeros() {
        return Ok(None);
    }
    FileRequest::new(thread.files(), file, offset, keeps_open).map(Some)
}

pub fn is_file_offset(offset: u64) -> bool {
    offset.is_multiple_of(PAGE_SIZE) && offset.cast_signed() >= 0
}

/// A shared mapping is its file, so all that is left to do is to wait for the disk.
pub async fn synchronise(thread: &mut Thread, pages: Range<u64>, waits: bool) -> Result<(), Errno> {
    let files = thread.process().mappings().shared_files(&pages)?;
    if waits && !files.is_empty() {
        thread.wait("the disk", async { files.iter().try_for_each(|file| file.sync()) }).await?;
    }
    Ok(())
}
