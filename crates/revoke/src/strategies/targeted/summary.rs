//! A page's summary: a short list, in guest memory, of the places that its capabilities point to.

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{ADDRESS_LIMIT, Addr, GRANULE_SIZE, MemoryFault, Page, Port, Routine};

use crate::{Sweeper, bitmap, layout};

/// The room for one page's summary: a header word, and then its targets.
const SLOT_BYTES: u64 = 256;
const MOST_TARGETS: usize = SLOT_BYTES as usize / 8 - 1;
/// A target names granules that lie within this many bytes.
const WINDOW: u64 = u32::BITS as u64 * GRANULE_SIZE;

/// The granules of one window in which a capability is based.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    window: u32,
    granules: u32,
}

impl Target {
    fn of(base: u64) -> Self {
        Self { window: (base / WINDOW) as u32, granules: 1 << (base % WINDOW / GRANULE_SIZE) }
    }

    fn from_word(word: u64) -> Self {
        Self { window: (word >> u32::BITS) as u32, granules: word as u32 }
    }

    fn to_word(self) -> u64 {
        u64::from(self.window) << u32::BITS | u64::from(self.granules)
    }

    fn is_condemned(self, sweeper: &mut Sweeper) -> bool {
        let start = u64::from(self.window) * WINDOW;
        let unmapped = sweeper.unmapped();
        let next = unmapped.partition_point(|range| range.end <= start);
        if unmapped.get(next).is_some_and(|range| range.start < start + WINDOW) {
            return true;
        }
        let memory = sweeper.memory();
        memory.log_routine(Routine::SummaryTest, 1);
        let granules = |mask: u64| u64::from(self.granules) << mask.trailing_zeros();
        bitmap::TABLE.words(Addr(start), WINDOW).any(|(word, mask)| memory.peek(word) & granules(mask) != 0)
    }
}

/// The first word of a summary. All zeros stand for a page that has never been summarised.
#[derive(Clone, Copy)]
pub(super) struct Header {
    /// How many targets follow, if they are all that the page had when its capability-dirty bit was last cleared.
    pub targets: Option<u8>,
    /// How many epochs in a row the summary has been of no use.
    pub misses: u8,
}

impl Header {
    pub fn read(page: Page, memory: &mut Port) -> Self {
        let [targets, misses, ..] = memory.peek(slot(page)).to_le_bytes();
        Self { targets: targets.checked_sub(1), misses }
    }

    pub fn write(self, page: Page, memory: &mut Port) -> Result<(), MemoryFault> {
        let word = u16::from_le_bytes([self.targets.map_or(0, |count| count + 1), self.misses]);
        memory.update(slot(page), |_| word.into()).map(drop)
    }
}

fn slot(page: Page) -> Addr {
    layout::STRATEGY_TABLES.start + page.0 * SLOT_BYTES
}

fn target_words(page: Page) -> impl Iterator<Item = Addr> {
    (8..SLOT_BYTES).step_by(8).map(move |offset| slot(page) + offset)
}

/// Whether any of a page's `count` targets is painted or unmapped.
pub(super) fn meets_condemned(page: Page, count: u8, sweeper: &mut Sweeper) -> bool {
    target_words(page)
        .take(count.into())
        .any(|word| Target::from_word(sweeper.memory().peek(word)).is_condemned(sweeper))
}

/// Writes the targets of `capabilities` and counts them, unless there are too many.
pub(super) fn write_targets(page: Page, capabilities: &[Capability], memory: &mut Port) -> Option<u8> {
    memory.log_routine(Routine::SummaryAddition, capabilities.len() as u32);
    let reaching = capabilities.iter().filter(|capability| capability.permits_any(Perms::MEMORY));
    let bases = reaching.map(|capability| capability.base()).filter(|&base| base < ADDRESS_LIMIT.0);
    let mut targets: Vec<_> = bases.map(Target::of).collect();
    targets.sort_unstable();
    let merge = |same: &[Target]| Target { granules: same.iter().fold(0, |all, one| all | one.granules), ..same[0] };
    let merged: Vec<_> = targets.chunk_by(|a, b| a.window == b.window).map(merge).collect();
    if merged.len() > MOST_TARGETS {
        return None;
    }
    for (word, target) in target_words(page).zip(&merged) {
        memory.update(word, |_| target.to_word()).ok()?;
    }
    Some(merged.len() as u8)
}
