//! Numbering the places where tags are lost.

use std::sync::{Arc, Weak};

use capsweep_elf::FrameState;
use capsweep_emu::{Position, Sites};
use capsweep_link::LinkMap;
use capsweep_os::Process;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::backtrace::caller;

/// The C library is never deeper than this.
const MOST_FRAMES: usize = 8;
/// Further places are not kept.
const MOST_SITES: usize = 1 << 18;

/// The file that the code at `address` came from, if it is one of the C library's.
pub(super) fn library_file(images: &LinkMap, address: u64) -> Option<String> {
    let (module, in_file) = images.module_at(address)?;
    module.image().source_line(in_file)?.file.strip_prefix("libc/src/").map(str::to_owned)
}

/// Each place is a list of addresses, innermost first.
#[derive(Clone, Default)]
pub(super) struct LossSites {
    numbers: FxHashMap<Vec<u64>, u32>,
    is_in_library: FxHashMap<u64, bool>,
}

impl LossSites {
    pub(super) fn addresses(&self, site: u32) -> Vec<u64> {
        self.numbers.iter().find(|&(_, &number)| number == site).map(|(place, _)| place.clone()).unwrap_or_default()
    }

    fn number(&mut self, place: Vec<u64>) -> u32 {
        let next = self.numbers.len();
        if next == MOST_SITES {
            return self.numbers.get(&place).copied().unwrap_or(u32::MAX);
        }
        *self.numbers.entry(place).or_insert(next as u32)
    }

    fn is_in_library(&mut self, images: &LinkMap, address: u64) -> bool {
        *self.is_in_library.entry(address).or_insert_with(|| library_file(images, address).is_some())
    }
}

/// Serves one hart.
pub(super) struct Numberer {
    sites: Arc<Mutex<LossSites>>,
    process: Weak<Process>,
    /// The latest that could be had without waiting.
    images: Mutex<Arc<LinkMap>>,
}

impl Numberer {
    pub(super) fn new(sites: Arc<Mutex<LossSites>>, process: &Arc<Process>) -> Self {
        Self { sites, process: Arc::downgrade(process), images: Mutex::new(process.link_map()) }
    }
}

impl Sites for Numberer {
    /// Ordinary code overwrites dead pointers all the time, so the stack is read only to get out of the C library.
    fn number(&self, position: Position, read: &mut dyn FnMut(u64) -> Option<u64>) -> u32 {
        let mut images = self.images.lock();
        if let Some(current) = self.process.upgrade().and_then(|process| process.link_map_unless_locked()) {
            *images = current;
        }
        let mut sites = self.sites.lock();
        let Position { pc, stack, frame, link } = position;
        let mut state = FrameState { pc, stack, frame, link: Some(link) };
        let mut place = vec![pc];
        while place.len() < MOST_FRAMES {
            let may_read = sites.is_in_library(&images, state.pc);
            let Some(outer) = caller(&images, &state, |address| if may_read { read(address) } else { None }) else {
                break;
            };
            state = outer;
            place.push(outer.pc);
        }
        sites.number(place)
    }
}
