//! Each broken revoker must be caught within 2,000 scenarios, for a reason that fits its flaw.
//!
//! The ignored tests print the table in `docs/fuzzing.md`.

use capsweep_check::Fuzzer;
use capsweep_mmu::Access;
use capsweep_revoke::Invariant::{self, *};
use capsweep_revoke::strategies::{
    Cheriot, Cherivoke, CollectorKind, Cornucopia, Custom, HeapKind, InlineId, NoRevocation, PaintSync, Picasso,
    Poison, Reloaded, Targeted, Versioned,
};
use capsweep_revoke::{RootKind, Strategy};

use crate::flaws::{Broken, Flaw};

const MOST_CASES: u64 = 2_000;
/// The seeds that the ignored tests try.
const SEEDS: u64 = 20;

/// How many scenarios it takes to catch `strategy`.
fn cases_to_catch(strategy: &dyn Strategy, seed: u64, most: u64, expected: &[Invariant]) -> u64 {
    let summary = Fuzzer::new(strategy).seed(seed).cases(most).shrinking(false).run().unwrap();
    let failure = summary.failure.unwrap_or_else(|| panic!("seed {seed}: not caught in {most} scenarios"));
    assert!(expected.contains(&failure.violation.invariant), "seed {seed}: caught for another reason:\n{failure}");
    summary.passed + 1
}

fn print_row(name: &str, strategy: &dyn Strategy, expected: &[Invariant]) {
    let mut cases: Vec<_> = (0..SEEDS).map(|seed| cases_to_catch(strategy, seed, 20 * MOST_CASES, expected)).collect();
    cases.sort_unstable();
    println!("| {name} | {} | {} |", cases[cases.len() / 2], cases[cases.len() - 1]);
}

macro_rules! caught {
    ($($name:ident: $sound:expr, $flaw:expr => $($invariant:ident)|+;)*) => {
        $(#[test]
        fn $name() {
            cases_to_catch(&Broken::new($sound, $flaw), 0, MOST_CASES, &[$($invariant),+]);
        })*

        mod over_many_seeds {
            use super::*;

            $(#[test]
            #[ignore = "together they take minutes"]
            fn $name() {
                print_row(stringify!($name), &Broken::new($sound, $flaw), &[$($invariant),+]);
            })*
        }
    };
}

caught! {
    no_register_scan: Reloaded::default(), Flaw::Skips(RootKind::Registers) => LoadBarrier | NoStaleAtReuse;
    no_hoard_scan: Reloaded::default(), Flaw::Skips(RootKind::Hoard) => NoStaleAtReuse | LoadBarrier;
    no_trusted_stack_scan: Reloaded::default(), Flaw::Skips(RootKind::TrustedStacks) => NoStaleAtReuse | LoadBarrier;
    release_an_epoch_early: Reloaded::default(), Flaw::ReleasesAnEpochEarly => EpochOrder;
    generation_before_sweep: Reloaded::default(), Flaw::SettlesPagesBeforeSweeping => LoadBarrier | NoStaleAtReuse;
    no_shootdown_at_close: Reloaded::default(), Flaw::NoShootdown => GenerationsSettle;
    new_thread_in_old_generation: Reloaded::default(), Flaw::NewThreadsInOldGeneration => LoadBarrier | GenerationsSettle;
    clean_pages_left_behind: Reloaded::default(), Flaw::LeavesCleanPagesBehind => GenerationsSettle;
    faults_do_not_sweep: Reloaded::default(), Flaw::FaultsDoNotSweep => LoadBarrier | NoStaleAtReuse;
    epoch_never_ends: Reloaded::default(), Flaw::NeverFinishes => Progress;
    reused_blocks_not_cleared: Reloaded::default(), Flaw::NeverClears => FreshMemory;
    cleared_at_free_and_not_at_reuse: Reloaded::default(), Flaw::ClearsOnlyAtFree => FreshMemory;
    only_the_first_granule_cleared: Reloaded::default(), Flaw::ClearsOnlyTheFirstGranule => FreshMemory;

    no_second_pass: Cornucopia::default(), Flaw::NoSecondPass => NoStaleAtReuse;
    dirty_bits_without_shootdown: Cornucopia::default(), Flaw::ClearsDirtyBitsWithoutShootdown => NoStaleAtReuse;
    tag_cleared_over_newer_store: Cornucopia::default(), Flaw::ClearsTagsWithoutLookingAgain => NoFalseRevocation;

    address_instead_of_base: Cherivoke::default(), Flaw::TestsTheAddress => NoStaleAtReuse | NoFalseRevocation;
    read_only_pages_skipped: Cherivoke::default(), Flaw::SkipsReadOnlyPages => NoStaleAtReuse;
    sealed_capabilities_skipped: Cherivoke::default(), Flaw::SkipsSealed => NoStaleAtReuse;
    world_resumes_before_sweep: Cherivoke::default(), Flaw::ResumesBeforeSweeping => NoStaleAtReuse;
    shared_frames_not_copied: Cherivoke::default(), Flaw::RevokesInSharedFrames => NoFalseRevocation;

    cheriot_without_root_scan: Cheriot::default(), Flaw::TrustsTheFilterForRegisters => NoStaleAtReuse;
    cheriot_filter_tests_address: Cheriot::default(), Flaw::FiltersByAddress => NoUseAfterFree | NoFalseRevocation;

    picasso_checks_only_stores: Picasso::default(), Flaw::ChecksOnly(Access::Write) => NoUseAfterFree;
    picasso_reclaims_before_sweep: Picasso::default(), Flaw::ReclaimsColoursBeforeSweeping => NoStaleAtReuse | NoUseAfterFree | LoadBarrier | EpochOrder;

    versioned_checks_only_loads: Versioned::default(), Flaw::ChecksOnly(Access::Read) => NoUseAfterFree;
    versions_wrap_around: Versioned::default(), Flaw::VersionsWrapAround => NoStaleAtReuse | EpochOrder;

    poison_checks_only_loads: Poison::default(), Flaw::ChecksOnly(Access::Read) => NoUseAfterFree;
    poison_in_the_first_granule_only: Poison::default(), Flaw::PoisonsOnlyTheFirstGranule => NoUseAfterFree | NoStaleAtReuse | LoadBarrier;

    inline_id_checks_only_stores: InlineId::default(), Flaw::ChecksOnly(Access::Write) => NoUseAfterFree;
    ids_wrap_around: InlineId::default(), Flaw::IdsWrapAround => NoStaleAtReuse | EpochOrder;

    targeted_trusts_outdated_summaries: Targeted::default(), Flaw::ForgetsWhichPagesChanged => NoStaleAtReuse | LoadBarrier;
    targeted_tests_the_bitmap_for_colours: colours_with_summaries(), Flaw::SummarisesForColours => NoStaleAtReuse | LoadBarrier;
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
