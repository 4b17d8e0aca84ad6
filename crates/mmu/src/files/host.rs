//! The host's mappings of files, and surviving the `SIGBUS` with which it answers an access to a lost page.
//!
//! The handler cannot abandon the access, so it *patches* the page with one of zeros and lets the access finish. Each
//! page has a [`Phase`] that counts this, by which the accessor finds out. The next borrower puts the file back.
//!
//! A signal handler belongs to the whole process, so this is capsweep's only global state. It is installed when a file
//! is first mapped, and passes on every signal that is not about a machine's file area.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};
use std::{io, iter, mem, ptr};

use memmap2::MmapOptions;

use super::GRAIN;
use crate::ram::Ram;
use crate::sync::back_off;
use crate::{Frame, PAGE_SIZE, PhysAddr};

/// How far a host page has gone round the cycle below. It only ever goes up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Phase(u64);

const SHOWS_FILE: u64 = 0;
const PATCHED: u64 = 2;
/// The odd steps are those in between, during which one thread changes the host's mapping.
const STEPS: u64 = 4;

/// A machine's file area. It begins with the phase of each of its pages, and the rest is room for views.
pub(super) struct HostArea {
    ram: Ram,
    /// Its physical addresses. Their number is a power of two.
    place: Range<u64>,
    listing: OnceLock<&'static Listing>,
}

impl HostArea {
    pub fn new(ram: Ram) -> Self {
        Self { place: ram.file_area(), ram, listing: OnceLock::new() }
    }

    pub fn room(&self) -> Range<u64> {
        let phases = (self.place.end - self.place.start) / PAGE_SIZE * size_of::<AtomicU64>() as u64;
        self.place.start + phases.next_multiple_of(GRAIN)..self.place.end
    }

    fn pointer(&self, address: u64) -> *mut c_void {
        self.ram.words(PhysAddr(address).frame()).as_ptr().cast_mut().cast()
    }

    /// Gets ready to show `file`, if the host can map it at all.
    pub fn prepare(&self, file: &File, is_writable: bool) -> io::Result<()> {
        // A file system that refuses a fixed mapping would leave a hole in the area.
        let mut trial = MmapOptions::new();
        trial.len(1);
        drop(if is_writable { trial.map_raw(file) } else { trial.map_raw_read_only(file) }?);
        Handler::installed();
        let start = self.pointer(self.place.start).expose_provenance();
        self.listing.get_or_init(|| Listing::claim(start, self.place.end - self.place.start));
        Ok(())
    }

    pub fn show(&self, part: Range<u64>, file: &File, offset: u64, is_writable: bool) -> io::Result<()> {
        let protection = if is_writable { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_READ };
        let offset = offset.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
        let (start, length) = self.checked(part);
        // SAFETY: the range is in this area, which is only ever accessed atomically, and so may change at any time.
        // Pages are never given write access to a view that lacks it, and the handler covers those that are lost.
        let mapped = unsafe {
            libc::mmap(start, length, protection, libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd(), offset)
        };
        if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    pub fn blank(&self, part: Range<u64>) -> io::Result<()> {
        let (start, length) = self.checked(part);
        // SAFETY: the range is in this area.
        if unsafe { map_zeros(start, length) } { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    fn checked(&self, part: Range<u64>) -> (*mut c_void, usize) {
        assert!(self.room().start <= part.start && part.start < part.end && part.end <= self.place.end);
        (self.pointer(part.start), (part.end - part.start) as usize)
    }

    /// The physical addresses of the host's page that holds `frame`.
    fn host_page(frame: Frame) -> Range<u64> {
        let size = Handler::installed().page_size as u64;
        let start = frame.at(0).0 & !(size - 1);
        start..start + size
    }

    fn phase_word(&self, frame: Frame) -> &AtomicU64 {
        let offset = phase_offset((Self::host_page(frame).start - self.place.start) as usize);
        self.ram.cell(PhysAddr(self.place.start + offset as u64)).word()
    }

    /// The phase of a frame's page, after all earlier accesses.
    pub fn phase(&self, frame: Frame) -> Phase {
        fence(SeqCst);
        Phase(self.phase_word(frame).load(SeqCst))
    }

    /// A phase in which the frame shows its file. If it is patched, `show` puts the file back, or says that it cannot.
    pub fn restore(&self, frame: Frame, show: impl FnOnce(Range<u64>) -> bool) -> Option<Phase> {
        let word = self.phase_word(frame);
        let mut attempts = 0;
        loop {
            let phase = word.load(SeqCst);
            match phase % STEPS {
                SHOWS_FILE => return Some(Phase(phase)),
                PATCHED if word.compare_exchange(phase, phase + 1, SeqCst, SeqCst).is_ok() => {
                    let is_shown = show(Self::host_page(frame));
                    word.store(if is_shown { phase + 2 } else { phase + STEPS }, SeqCst);
                    return is_shown.then_some(Phase(phase + 2));
                }
                _ => back_off(&mut attempts),
            }
        }
    }

    /// Has the host page a frame in, or find that it is lost.
    pub fn touch(&self, frame: Frame) {
        std::hint::black_box(self.ram.cell(frame.at(0)).word().load(SeqCst));
    }
}

impl Drop for HostArea {
    fn drop(&mut self) {
        if let Some(listing) = self.listing.get() {
            listing.area.store(Listing::VACANT, SeqCst);
        }
    }
}

/// Where in an area the phase is kept of the page at `offset` in it.
fn phase_offset(offset: usize) -> usize {
    offset / PAGE_SIZE as usize * size_of::<AtomicU64>()
}

/// # Safety
/// The range is in a file area.
unsafe fn map_zeros(start: *mut c_void, length: usize) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE | libc::MAP_FIXED;
    // SAFETY: a file area is only ever accessed atomically, and so may change at any time.
    unsafe { libc::mmap(start, length, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) != libc::MAP_FAILED }
}

/// An entry in the list of file areas, which the handler reads without a lock. Entries are reused and never freed.
struct Listing {
    /// The area's host address, with the logarithm of its size in the low bits, so that they change as one.
    area: AtomicUsize,
    next: OnceLock<Box<Listing>>,
}

static LISTINGS: Listing = Listing::vacant();

impl Listing {
    const VACANT: usize = 0;

    const fn vacant() -> Self {
        Self { area: AtomicUsize::new(Self::VACANT), next: OnceLock::new() }
    }

    fn claim(start: usize, size: u64) -> &'static Self {
        let area = start | size.ilog2() as usize;
        let mut listing = &LISTINGS;
        while listing.area.compare_exchange(Self::VACANT, area, SeqCst, SeqCst).is_err() {
            listing = listing.next.get_or_init(|| Box::new(Self::vacant()));
        }
        listing
    }

    /// The start of the area that holds a host address.
    fn area_holding(address: usize) -> Option<usize> {
        iter::successors(Some(&LISTINGS), |listing| listing.next.get().map(Box::as_ref)).find_map(|listing| {
            let area = listing.area.load(SeqCst);
            let size_bits = area % PAGE_SIZE as usize;
            let start = area - size_bits;
            (area != Self::VACANT && address.wrapping_sub(start) >> size_bits == 0).then_some(start)
        })
    }
}

/// What the handler needs to know.
struct Handler {
    page_size: usize,
    previous: libc::sigaction,
}

static HANDLER: OnceLock<Handler> = OnceLock::new();

impl Handler {
    fn installed() -> &'static Self {
        // SAFETY: zeros are a valid `sigaction`, and `on_bus_error` has the signature that `SA_SIGINFO` asks for.
        HANDLER.get_or_init(|| unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = on_bus_error as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            let mut previous = mem::zeroed();
            libc::sigaction(libc::SIGBUS, &action, &mut previous);
            Self { page_size: libc::sysconf(libc::_SC_PAGESIZE) as usize, previous }
        })
    }

    /// Says whether an access to `address` can be tried again.
    fn patch(&self, address: usize) -> bool {
        let Some(area) = Listing::area_holding(address) else { return false };
        let page = address & !(self.page_size - 1);
        // SAFETY: the interrupted code was accessing this area, and so keeps it alive. Its phases are at its start.
        let word = unsafe { AtomicU64::from_ptr(ptr::with_exposed_provenance_mut(area + phase_offset(page - area))) };
        let begin = |phase: u64| (phase % STEPS == SHOWS_FILE).then_some(phase + 1);
        // Otherwise another thread is changing the page, or has patched it since the fault.
        let Ok(phase) = word.fetch_update(SeqCst, SeqCst, begin) else { return true };
        // SAFETY: the page is in the area.
        let is_patched = unsafe { map_zeros(ptr::with_exposed_provenance_mut(page), self.page_size) };
        word.store(phase + PATCHED, SeqCst);
        is_patched
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

    // It is being installed. A fault comes again.
    let Some(handler) = HANDLER.get() else { return };
    // SAFETY: the kernel passes a valid `siginfo_t`, which has an address if it is for a fault.
    let address = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr().addr()) };
    if address.is_some_and(|address| handler.patch(address)) {
        return;
    }
    let previous = &handler.previous;
    // SAFETY: this does with the previous action what the kernel would have done, and only by calls that a handler
    // may make. Its flags say which signature its function has.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_IGN if address.is_none() => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            function if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, WithInfo>(function)(signal, info, context);
            }
            function => mem::transmute::<usize, Plain>(function)(signal),
        }
    }
}
