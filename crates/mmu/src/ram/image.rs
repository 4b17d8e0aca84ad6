//! A copy of physical memory in a file without a name, which the host maps copy-on-write.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use capsweep_isa::Target;

use super::Ram;
use crate::files::GRAIN;
use crate::{GRANULES_PER_PAGE, PAGE_SIZE};

/// The data, tags and states of a memory's first frames.
pub(crate) struct Image {
    file: File,
    frames: u64,
    target: Target,
    own_frames: u64,
    file_bytes: u64,
}

/// Whole host pages of a [`Ram`], and their place in an image.
struct Part {
    start: *mut u8,
    length: usize,
    offset: usize,
}

impl Ram {
    /// Where its first `frames` are. Rounding up stays inside each area, because the file area follows them.
    fn parts(&self, frames: u64) -> [Part; 3] {
        assert!(frames * PAGE_SIZE <= self.file_area);
        let mut end = 0;
        [(self.data, PAGE_SIZE as usize), (self.tags, GRANULES_PER_PAGE), (self.states, size_of::<u64>())].map(
            |(start, bytes_per_frame)| {
                let length = (frames.max(1) as usize * bytes_per_frame).next_multiple_of(GRAIN as usize);
                end += length;
                Part { start, length, offset: end - length }
            },
        )
    }
}

impl Image {
    /// Copies the first `frames` of a memory that nobody is writing.
    pub fn of(ram: &Ram, frames: u64) -> io::Result<Self> {
        let file = nameless_file()?;
        for Part { start, length, .. } in ram.parts(frames) {
            let mut done = 0;
            while done < length {
                // SAFETY: the bytes are in the mapping that `ram` keeps alive, and only the kernel reads them.
                match unsafe { libc::write(file.as_raw_fd(), start.wrapping_add(done).cast(), length - done) } {
                    0 => return Err(io::ErrorKind::WriteZero.into()),
                    ..0 => return Err(io::Error::last_os_error()),
                    written => done += written as usize,
                }
            }
        }
        let own_frames = ram.file_area / PAGE_SIZE;
        Ok(Self { file, frames, target: ram.target, own_frames, file_bytes: ram.size - ram.file_area })
    }

    /// A memory of the same size with the same contents. It gets a page of its own only when it writes to one.
    pub fn map(&self) -> io::Result<Ram> {
        let ram = Ram::new(self.target, self.own_frames, self.file_bytes)?;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_FIXED | libc::MAP_NORESERVE;
        for Part { start, length, offset } in ram.parts(self.frames) {
            // SAFETY: the pages are in the new mapping, which nothing refers to yet. The file has all of them, and
            // has no name by which anyone could shorten it.
            let mapped = unsafe {
                libc::mmap(start.cast(), length, protection, flags, self.file.as_raw_fd(), offset as libc::off_t)
            };
            if mapped == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(ram)
    }
}

#[cfg(target_os = "linux")]
fn nameless_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"capsweep-snapshot".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is open, and nothing else owns it.
    Ok(unsafe { std::os::fd::FromRawFd::from_raw_fd(descriptor) })
}

#[cfg(not(target_os = "linux"))]
fn nameless_file() -> io::Result<File> {
    tempfile::tempfile()
}
