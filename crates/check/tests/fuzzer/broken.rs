//! The broken revokers that were written beside the fuzzer.

use capsweep_mmu::Access;
use capsweep_revoke::Invariant::*;
use capsweep_revoke::RootKind;
use capsweep_revoke::strategies::{
    Cheriot, Cherivoke, CollectorKind, Cornucopia, Custom, HeapKind, InlineId, NoRevocation, PaintSync, Picasso,
    Poison, Reloaded, Targeted, Versioned,
};

use crate::catching::{cases_to_catch, caught};
use crate::flaws::{Broken, Flaw};
use crate::limits::{Limit, Limited};

caught! {
    no_register_scan: Broken::new(Reloaded::default(), Flaw::Skips(RootKind::Registers)) => LoadBarrier | NoStaleAtReuse;
    no_hoard_scan: Broken::new(Reloaded::default(), Flaw::Skips(RootKind::Hoard)) => NoStaleAtReuse | LoadBarrier;
    no_trusted_stack_scan: Broken::new(Reloaded::default(), Flaw::Skips(RootKind::TrustedStacks)) => NoStaleAtReuse | LoadBarrier;
    release_an_epoch_early: Broken::new(Reloaded::default(), Flaw::ReleasesAnEpochEarly) => EpochOrder;
    generation_before_sweep: Broken::new(Reloaded::default(), Flaw::SettlesPagesBeforeSweeping) => LoadBarrier | NoStaleAtReuse;
    no_shootdown_at_close: Broken::new(Reloaded::default(), Flaw::NoShootdown) => GenerationsSettle;
    new_thread_in_old_generation: Broken::new(Reloaded::default(), Flaw::NewThreadsInOldGeneration) => LoadBarrier | GenerationsSettle;
    clean_pages_left_behind: Broken::new(Reloaded::default(), Flaw::LeavesCleanPagesBehind) => GenerationsSettle;
    faults_do_not_sweep: Broken::new(Reloaded::default(), Flaw::FaultsDoNotSweep) => LoadBarrier | NoStaleAtReuse;
    epoch_never_ends: Broken::new(Reloaded::default(), Flaw::NeverFinishes) => Progress;
    reused_blocks_not_cleared: Broken::new(Reloaded::default(), Flaw::NeverClears) => FreshMemory;
    cleared_at_free_and_not_at_reuse: Broken::new(Reloaded::default(), Flaw::ClearsOnlyAtFree) => FreshMemory;
    only_the_first_granule_cleared: Broken::new(Reloaded::default(), Flaw::ClearsOnlyTheFirstGranule) => FreshMemory;

    no_second_pass: Broken::new(Cornucopia::default(), Flaw::NoSecondPass) => NoStaleAtReuse;
    dirty_bits_without_shootdown: Broken::new(Cornucopia::default(), Flaw::ClearsDirtyBitsWithoutShootdown) => NoStaleAtReuse;
    tag_cleared_over_newer_store: Broken::new(Cornucopia::default(), Flaw::ClearsTagsWithoutLookingAgain) => NoFalseRevocation;

    address_instead_of_base: Broken::new(Cherivoke::default(), Flaw::TestsTheAddress) => NoStaleAtReuse | NoFalseRevocation;
    read_only_pages_skipped: Broken::new(Cherivoke::default(), Flaw::SkipsReadOnlyPages) => NoStaleAtReuse;
    sealed_capabilities_skipped: Broken::new(Cherivoke::default(), Flaw::SkipsSealed) => NoStaleAtReuse;
    world_resumes_before_sweep: Broken::new(Cherivoke::default(), Flaw::ResumesBeforeSweeping) => NoStaleAtReuse;
    shared_frames_not_copied: Broken::new(Cherivoke::default(), Flaw::RevokesInSharedFrames) => NoFalseRevocation;

    cheriot_without_root_scan: Broken::new(Cheriot::default(), Flaw::TrustsTheFilterForRegisters) => NoStaleAtReuse;
    cheriot_filter_tests_address: Broken::new(Cheriot::default(), Flaw::FiltersByAddress) => NoUseAfterFree | NoFalseRevocation;

    picasso_checks_only_stores: Broken::new(Picasso::default(), Flaw::ChecksOnly(Access::Write)) => NoUseAfterFree;
    picasso_vouches_for_freed_blocks: Broken::new(Picasso::default(), Flaw::VouchesForFreedBlocks) => NoUseAfterFree;
    picasso_vouches_for_moved_pointers: Broken::new(Picasso::default(), Flaw::VouchesForMovedPointers) => NoUseAfterFree;
    picasso_frees_through_stale_pointers: Broken::new(Picasso::default(), Flaw::FreesThroughOutdatedPointers) => NoFalseRevocation;
    picasso_reclaims_before_sweep: Broken::new(Picasso::default(), Flaw::ReclaimsColoursBeforeSweeping) => NoStaleAtReuse | NoUseAfterFree | LoadBarrier | EpochOrder;

    versioned_checks_only_loads: Broken::new(Versioned::default(), Flaw::ChecksOnly(Access::Read)) => NoUseAfterFree;
    versions_wrap_around: Broken::new(Versioned::default(), Flaw::VersionsWrapAround) => NoStaleAtReuse | EpochOrder;

    poison_checks_only_loads: Broken::new(Poison::default(), Flaw::ChecksOnly(Access::Read)) => NoUseAfterFree;
    poison_in_the_first_granule_only: Broken::new(Poison::default(), Flaw::PoisonsOnlyTheFirstGranule) => NoUseAfterFree | NoStaleAtReuse | LoadBarrier;

    inline_id_checks_only_stores: Broken::new(InlineId::default(), Flaw::ChecksOnly(Access::Write)) => NoUseAfterFree;
    ids_lost_when_a_slab_is_recut: Broken::new(InlineId::default(), Flaw::LetsSlabsBeRecut) => NoStaleAtReuse | EpochOrder | NoUseAfterFree;
    ids_wrap_around: Broken::new(InlineId::default(), Flaw::IdsWrapAround) => NoStaleAtReuse | EpochOrder;

    targeted_trusts_outdated_summaries: Broken::new(Targeted::default(), Flaw::ForgetsWhichPagesChanged) => NoStaleAtReuse | LoadBarrier;
    targeted_surveys_one_page_twice_at_once: Broken::new(Targeted::default(), Flaw::SurveysOnePageTwiceAtOnce) => NoStaleAtReuse | LoadBarrier;
    targeted_tests_the_bitmap_for_colours: Broken::new(colours_with_summaries(), Flaw::SummarisesForColours) => NoStaleAtReuse | LoadBarrier;

    paints_16_mib: Limited::new(Limit::PaintsAtMost(16 << 20)) => NoStaleAtReuse;
    paints_one_bitmap_word: Limited::new(Limit::PaintsUpToBoundary(1 << 10)) => NoStaleAtReuse;
    unpaints_256_kib: Limited::new(Limit::UnpaintsAtMost(256 << 10)) => NoFalseRevocation;
    clears_32_kib: Limited::new(Limit::ClearsAtMost(32 << 10)) => FreshMemory;
    revokes_255_in_a_page: Limited::new(Limit::RevokesInAPage(255)) => NoStaleAtReuse;
    revokes_32_in_roots: Limited::new(Limit::RevokesInRoots(32)) => NoStaleAtReuse;
    paints_256_blocks: Limited::new(Limit::PaintsBlocks(256)) => NoStaleAtReuse;
    sweeps_256_pages: Limited::new(Limit::SweepsPages(256)) => NoStaleAtReuse;
    misses_a_page_table: Limited::new(Limit::MissesThePageAfterAGapOf(1 << 30)) => NoStaleAtReuse;
    counts_epochs_in_a_byte: Limited::new(Limit::CountsEpochsIn(8)) => NoStaleAtReuse;
    sweeps_only_after_free: Limited::new(Limit::SweepsOnlyAfterFree) => NoStaleAtReuse;
    pool_blocks_unpainted: Limited::new(Limit::LeavesPoolBlocksUnpainted) => NoStaleAtReuse;
    pool_blocks_reused_at_once: Limited::new(Limit::ReusesPoolBlocksAtOnce) => NoStaleAtReuse;
    pool_blocks_uncleared: Limited::new(Limit::LeavesPoolBlocksUncleared) => FreshMemory;
}

fn colours_with_summaries() -> Custom {
    let mut strategy = Custom::default();
    strategy.heap = HeapKind::Colours;
    strategy.collector = CollectorKind::Targeted;
    strategy
}

#[test]
fn strategies_that_never_sweep_fail_within_100_scenarios() {
    for seed in 0..5 {
        cases_to_catch(&NoRevocation::default(), seed, 100, &[NoStaleAtReuse]);
        cases_to_catch(&PaintSync::default(), seed, 100, &[NoStaleAtReuse]);
    }
}
