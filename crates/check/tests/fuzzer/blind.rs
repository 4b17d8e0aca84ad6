//! Broken revokers that were written from the strategy interface alone, without sight of the scenario generator.

mod guides;
mod heaps;
pub mod races;

use capsweep_revoke::Invariant::*;
use capsweep_revoke::parts::{Collector, HeapPolicy, Quarantine};
use capsweep_revoke::strategies::Reloaded;
use capsweep_revoke::{Profile, Strategy};

use self::guides::BrokenGuide;
use self::heaps::{BrokenQuarantine, VersionsForEightHarts};
use self::races::{BrokenCornucopia, FaultsTrustTheSweep, FiltersAfterResuming, ScansBeforeItFlips};
use crate::catching::caught;

/// A strategy of a heap policy and a collector.
#[derive(Clone)]
struct Assembled<H, C> {
    heap: H,
    collector: C,
}

impl<H: HeapPolicy + Clone + 'static, C: Collector + Clone + 'static> Strategy for Assembled<H, C> {
    fn profile(&self) -> Profile {
        Profile::new("blind", "one of its parts is broken").made_of(self)
    }

    fn heap(&self) -> &dyn HeapPolicy {
        &self.heap
    }

    fn collector(&self) -> &dyn Collector {
        &self.collector
    }
}

fn with_heap(heap: impl HeapPolicy + Clone + 'static) -> impl Strategy {
    Assembled { heap, collector: Reloaded::default() }
}

pub fn with_collector(collector: impl Collector + Clone + 'static) -> impl Strategy {
    Assembled { heap: Quarantine, collector }
}

caught! {
    paints_at_most_64_kib: with_heap(BrokenQuarantine::PaintsAtMost64Kib) => NoStaleAtReuse | LoadBarrier;
    large_blocks_not_cleared: with_heap(BrokenQuarantine::LeavesLargeBlocksUncleared) => FreshMemory;
    unpaints_whole_words: with_heap(BrokenQuarantine::UnpaintsWholeWords) => NoStaleAtReuse | LoadBarrier;
    paints_one_bitmap_page: with_heap(BrokenQuarantine::PaintsOneBitmapPage) => NoStaleAtReuse | LoadBarrier;
    tests_only_the_first_4_gib: with_heap(BrokenQuarantine::TestsOnlyTheFirst4Gib) => NoStaleAtReuse | LoadBarrier;
    epochs_compared_as_bytes: with_heap(BrokenQuarantine::ComparesEpochsAsBytes) => EpochOrder;
    own_allocators_ignored: with_heap(BrokenQuarantine::TestsOnlyTheHeap) => NoStaleAtReuse | LoadBarrier;
    last_granule_unpainted: with_heap(BrokenQuarantine::LeavesTheLastGranuleUnpainted) => NoStaleAtReuse | LoadBarrier;
    versions_for_eight_harts: with_heap(VersionsForEightHarts::default()) => NoUseAfterFree;

    last_entry_of_each_table_skipped: with_collector(BrokenGuide::SkipsTheLastEntryOfEachTable) => NoStaleAtReuse;
    summaries_of_32_capabilities: with_collector(BrokenGuide::SummarisesAtMost32Capabilities) => NoStaleAtReuse;
    at_most_8_unmapped_ranges: with_collector(BrokenGuide::TestsAtMost8UnmappedRanges) => NoStaleAtReuse;
    pages_stamped_with_a_byte: with_collector(BrokenGuide::StampsPagesWithAByte) => NoStaleAtReuse;
    strips_outside_the_heap: with_collector(BrokenGuide::StripsOutsideTheHeap) => NoFalseRevocation;
    strips_by_both_ends: with_collector(BrokenGuide::StripsByBothEnds) => NoFalseRevocation;

    scans_before_it_flips: with_collector(ScansBeforeItFlips::default()) => LoadBarrier | NoStaleAtReuse;
    faults_trust_the_sweep: with_collector(FaultsTrustTheSweep::default()) => LoadBarrier | NoStaleAtReuse;
    dirty_bits_cleared_after_reading: with_collector(BrokenCornucopia::ClearsDirtyBitsAfterReading) => NoStaleAtReuse;
    dirty_pages_listed_before_stopping: with_collector(BrokenCornucopia::ListsDirtyPagesBeforeStopping) => NoStaleAtReuse;
    filters_after_resuming: with_collector(FiltersAfterResuming) => NoStaleAtReuse;
}
