//! Collectors that stop the world for the whole sweep, and choose the wrong pages.

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_mmu::{Addr, GRANULE_SIZE, PAGE_SIZE, Page, Port, Pte};
use capsweep_revoke::parts::{Collector, Part, Service, Terms};
use capsweep_revoke::{Guide, Pass, Plan, Sweeper, Visit, async_trait, bitmap, layout};

const ENTRIES_PER_TABLE: u64 = 512;
const WORD: u64 = size_of::<u64>() as u64;
const MOST_BASES: usize = 32;
/// The room for a page's record: a stamp, or one more than a count and then so many bases.
const RECORD_BYTES: u64 = (1 + MOST_BASES as u64) * WORD;
const UNSUMMARISED: u64 = 0;
/// The word that counts epochs. It lies in the record of page 0, which is never mapped.
const EPOCHS: Addr = layout::STRATEGY_TABLES.start;

/// CHERIvoke with a guide. Each says what program it fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BrokenGuide {
    /// A dangling pointer survives in the last page before a multiple of 2 MiB.
    SkipsTheLastEntryOfEachTable,
    /// A page's summary holds 32 bases. If a page of more pointers is left alone for an epoch, a later one survives.
    SummarisesAtMost32Capabilities,
    /// It tests summaries against eight unmapped ranges. A pointer to a ninth survives in a page that is left alone.
    TestsAtMost8UnmappedRanges,
    /// It stamps a swept page with the epoch's low byte, so the 256th takes a new page for one that it has swept.
    StampsPagesWithAByte,
    /// It strips a page that a guest's allocator has painted whole, and with it the links of that allocator's free list.
    StripsOutsideTheHeap,
    /// It strips a heap page whose first and last granules are painted, though a live block between holds a pointer.
    StripsByBothEnds,
}

fn record(page: Page) -> Addr {
    layout::STRATEGY_TABLES.start + page.0 * RECORD_BYTES
}

fn write(word: Addr, value: u64, memory: &mut Port) {
    memory.update(word, |_| value).expect("there is memory for the records");
}

impl Guide for BrokenGuide {
    fn choose(&self, page: Page, pte: Pte, sweeper: &mut Sweeper) -> Visit {
        let memory = sweeper.memory();
        match self {
            Self::SkipsTheLastEntryOfEachTable if (page.0 + 1).is_multiple_of(ENTRIES_PER_TABLE) => Visit::Skip,
            Self::SummarisesAtMost32Capabilities => by_summary(page, pte, usize::MAX, sweeper),
            Self::TestsAtMost8UnmappedRanges => by_summary(page, pte, 8, sweeper),
            Self::StampsPagesWithAByte => by_stamp(page, memory),
            Self::StripsOutsideTheHeap if is_wholly_painted(page, memory) => Visit::Strip,
            Self::StripsByBothEnds if has_painted_ends(page, memory) => Visit::Strip,
            _ => Visit::Read,
        }
    }

    fn surveyed(&self, page: Page, capabilities: &[Capability], memory: &mut Port) {
        let kept = match self {
            Self::SummarisesAtMost32Capabilities => &capabilities[..capabilities.len().min(MOST_BASES)],
            _ if capabilities.len() > MOST_BASES => return write(record(page), UNSUMMARISED, memory),
            _ => capabilities,
        };
        write(record(page), kept.len() as u64 + 1, memory);
        for (word, capability) in base_words(page).zip(kept) {
            write(word, capability.base(), memory);
        }
    }
}

fn base_words(page: Page) -> impl Iterator<Item = Addr> {
    (1..).map(move |index| record(page) + index * WORD)
}

fn by_summary(page: Page, pte: Pte, most_ranges: usize, sweeper: &mut Sweeper) -> Visit {
    let header = sweeper.memory().peek(record(page));
    if header == UNSUMMARISED || pte.is_capability_dirty() {
        return Visit::Survey;
    }
    let is_hit = base_words(page).take(header as usize - 1).any(|word| {
        let base = sweeper.memory().peek(word);
        let is_unmapped = sweeper.unmapped().iter().take(most_ranges).any(|range| range.contains(&base));
        is_unmapped || bitmap::is_painted(base, sweeper.memory())
    });
    if is_hit { Visit::Survey } else { Visit::Skip }
}

fn by_stamp(page: Page, memory: &mut Port) -> Visit {
    let stamp = u64::from(memory.peek(EPOCHS) as u8);
    if memory.peek(record(page)) == stamp {
        return Visit::Skip;
    }
    write(record(page), stamp, memory);
    Visit::Read
}

fn is_wholly_painted(page: Page, memory: &mut Port) -> bool {
    bitmap::TABLE.words(page.start(), PAGE_SIZE).all(|(word, mask)| memory.peek(word) & mask == mask)
}

fn has_painted_ends(page: Page, memory: &mut Port) -> bool {
    let first = page.start().0;
    let last = first + PAGE_SIZE - GRANULE_SIZE;
    layout::HEAP.contains(&page.start()) && bitmap::is_painted(first, memory) && bitmap::is_painted(last, memory)
}

impl Part for BrokenGuide {
    fn terms(&self) -> Terms {
        Terms::of_sweep("a guided sweep").relying_on(Service::Bitmap)
    }
}

#[async_trait]
impl Collector for BrokenGuide {
    async fn open(&self, pass: &mut Pass) {
        let mut world = pass.stop_the_world().await;
        pass.memory().update(EPOCHS, |count| count + 1).expect("there is memory for one word");
        pass.scan_roots(&mut world);
        pass.sweep_guided(Plan::all_pages(), Arc::new(*self)).await;
    }
}
