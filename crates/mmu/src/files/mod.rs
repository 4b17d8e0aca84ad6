//! Frames that are the host's own pages of a file.
//!
//! The top of physical memory is set aside for them. A [`FileView`] has the host map part of a file there, so the host
//! pages it in, and every other view, descriptor and process sees the same bytes. These frames never hold a tag.
//!
//! A page can be *lost* at any moment, to a truncation or a full disk. Whoever uses one therefore [borrows](Loan) it,
//! and asks afterwards whether it stayed. `host` explains how the host survives in between.

mod host;

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::{fmt, io};

use parking_lot::Mutex;

use self::host::{HostArea, Phase};
use crate::ram::Ram;
use crate::{Frame, FreeRanges, Memory, PAGE_SIZE};

/// Views start and end at multiples of this, in the file and in memory. No host has larger pages.
pub(crate) const GRAIN: u64 = 64 << 10;
/// Each view costs the host up to two mappings, and by default Linux allows a process 65,530.
const MOST_VIEWS: usize = 16_384;

/// The part of a machine's memory that shows files.
pub(crate) struct FileArea {
    host: HostArea,
    views: Mutex<Views>,
    /// Makes atomic operations on sixteen bytes exclude each other, when two views show those bytes in two frames.
    pub wide_atomics: Mutex<()>,
}

struct Views {
    /// Of physical addresses.
    free: FreeRanges,
    by_start: BTreeMap<u64, Weak<FileView>>,
}

/// The use of a file's frame, from a moment at which it showed the file.
#[derive(Clone, Copy)]
pub(crate) struct Loan {
    frame: Frame,
    phase: Phase,
}

impl FileArea {
    pub fn new(ram: Ram) -> Arc<Self> {
        let host = HostArea::new(ram);
        let views = Views { free: FreeRanges::new(host.room()), by_start: BTreeMap::new() };
        Arc::new(Self { host, views: views.into(), wide_atomics: Mutex::default() })
    }

    pub fn view_of(&self, frame: Frame) -> Option<Arc<FileView>> {
        let address = frame.at(0).0;
        let view = self.views.lock().by_start.range(..=address).next_back()?.1.upgrade()?;
        view.place.contains(&address).then_some(view)
    }

    /// Starts to use a frame, unless the file does not have its page now.
    pub fn borrow(&self, frame: Frame) -> Option<Loan> {
        let phase = self.host.restore(frame, |page| self.view_of(frame).is_some_and(|view| view.show(page).is_ok()))?;
        self.host.touch(frame);
        let loan = Loan { frame, phase };
        self.has_lasted(loan).then_some(loan)
    }

    /// Whether every access since the loan began has reached the file.
    pub fn has_lasted(&self, loan: Loan) -> bool {
        self.host.phase(loan.frame) == loan.phase
    }
}

/// Part of a host file, shown in frames. [`AddressSpace::map_file`](crate::AddressSpace::map_file) gives them to pages.
pub struct FileView {
    area: Arc<FileArea>,
    file: Mutex<Arc<File>>,
    /// Its physical addresses, and the offset in the file of the first.
    place: Range<u64>,
    offset: u64,
    is_writable: bool,
}

impl FileView {
    /// Shows at least `bytes` of `file`, which need not have them yet. Nothing is read.
    pub fn new(memory: &Memory, file: Arc<File>, bytes: Range<u64>, is_writable: bool) -> io::Result<Arc<Self>> {
        let area = memory.files.clone();
        area.host.prepare(&file, is_writable)?;
        let offset = bytes.start - bytes.start % GRAIN;
        let length = bytes.end.checked_next_multiple_of(GRAIN).filter(|end| *end > offset).map(|end| end - offset);
        let length = length.ok_or(io::ErrorKind::InvalidInput)?;

        let mut views = area.views.lock();
        let place = views.free.find(length, GRAIN).filter(|_| views.by_start.len() < MOST_VIEWS);
        let place = place.ok_or(io::ErrorKind::OutOfMemory)?;
        views.free.take(place.clone());
        let view = Arc::new(Self { area: area.clone(), file: file.into(), place, offset, is_writable });
        views.by_start.insert(view.place.start, Arc::downgrade(&view));
        drop(views);
        view.show(view.place.clone())?;
        Ok(view)
    }

    /// Shows the same bytes of another file from now on, even to harts that are running.
    pub fn move_to(&self, file: Arc<File>) -> io::Result<()> {
        self.area.host.prepare(&file, self.is_writable)?;
        *self.file.lock() = file;
        self.show(self.place.clone())
    }

    /// Whether it shows all of these bytes of the file.
    pub fn shows(&self, bytes: &Range<u64>) -> bool {
        self.offset <= bytes.start && bytes.end.saturating_sub(self.offset) <= self.place.end - self.place.start
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// The frame that shows the byte at `offset` in the file.
    pub(crate) fn frame_at(&self, offset: u64) -> Frame {
        Frame((self.place.start + (offset - self.offset)) / PAGE_SIZE)
    }

    fn show(&self, part: Range<u64>) -> io::Result<()> {
        let offset = self.offset + (part.start - self.place.start);
        self.area.host.show(part, &self.file.lock(), offset, self.is_writable)
    }
}

impl Drop for FileView {
    fn drop(&mut self) {
        // If the host refuses, the file stays mapped where no page leads, until the next view takes its place.
        let _ = self.area.host.blank(self.place.clone());
        let mut views = self.area.views.lock();
        views.by_start.remove(&self.place.start);
        views.free.give(self.place.clone());
    }
}

impl fmt::Debug for FileView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileView").field("place", &self.place).field("offset", &self.offset).finish_non_exhaustive()
    }
}
