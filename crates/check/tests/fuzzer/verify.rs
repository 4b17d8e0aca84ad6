//! The exhaustive search finds each race with no seed, and passes the safe strategies.

use capsweep_check::scenario::{Pass, Step};
use capsweep_check::{FuzzError, Fuzzer, Scenario, Verdict, Verifier};
use capsweep_mmu::Page;
use capsweep_revoke::Invariant::{self, *};
use capsweep_revoke::parts::Collector;
use capsweep_revoke::strategies::{
    Cheriot, Cherivoke, Cornucopia, InlineId, Picasso, Poison, Reloaded, Targeted, Versioned,
};
use capsweep_revoke::{Profile, Strategy, Sweeper, async_trait};

use crate::blind::races::{BrokenCornucopia, FaultsTrustTheSweep, FiltersAfterResuming, ScansBeforeItFlips};
use crate::blind::with_collector;
use crate::flaws::{Broken, Flaw};

fn assert_found(strategy: &dyn Strategy, scenarios: Vec<Scenario>, expected: &[Invariant]) -> Verdict {
    let verdict = Verifier::new(strategy).scenarios(scenarios).run().unwrap();
    let failure = verdict.failure.as_ref().expect("it is broken");
    println!("scenario {}, {} preemptions, {}", verdict.scenarios, verdict.preemptions, failure.violation.invariant);
    assert!(expected.contains(&failure.violation.invariant), "found for another reason:\n{failure}");
    let replayed = Fuzzer::new(strategy).check(&failure.scenario).unwrap().expect("its decisions lead there again");
    assert_eq!(replayed.to_string(), failure.to_string());
    verdict
}

/// Each row names a standard scenario that shows the flaw, and the fewest preemptions with which it does.
macro_rules! races {
    ($($name:ident: $strategy:expr, $scenario:literal, $preemptions:literal => $($invariant:ident)|+;)*) => {
        $(#[test]
        fn $name() {
            let scenario = Verifier::standard_scenarios().swap_remove($scenario - 1);
            assert_eq!(assert_found(&$strategy, vec![scenario], &[$($invariant),+]).preemptions, $preemptions);
        })*
    };
}

races! {
    generation_before_sweep: Broken::new(Reloaded::default(), Flaw::SettlesPagesBeforeSweeping), 1, 1 => LoadBarrier;
    new_thread_in_old_generation: Broken::new(Reloaded::default(), Flaw::NewThreadsInOldGeneration), 11, 1 => GenerationsSettle;
    faults_do_not_sweep: Broken::new(Reloaded::default(), Flaw::FaultsDoNotSweep), 9, 0 => LoadBarrier;
    no_shootdown_at_close: Broken::new(Reloaded::default(), Flaw::NoShootdown), 1, 0 => GenerationsSettle;
    release_an_epoch_early: Broken::new(Reloaded::default(), Flaw::ReleasesAnEpochEarly), 4, 1 => EpochOrder;
    epoch_never_ends: Broken::new(Reloaded::default(), Flaw::NeverFinishes), 1, 0 => Progress;
    no_second_pass: Broken::new(Cornucopia::default(), Flaw::NoSecondPass), 1, 1 => NoStaleAtReuse;
    dirty_bits_without_shootdown: Broken::new(Cornucopia::default(), Flaw::ClearsDirtyBitsWithoutShootdown), 8, 2 => NoStaleAtReuse;
    tag_cleared_over_newer_store: Broken::new(Cornucopia::default(), Flaw::ClearsTagsWithoutLookingAgain), 1, 1 => NoFalseRevocation;
    world_resumes_before_sweep: Broken::new(Cherivoke::default(), Flaw::ResumesBeforeSweeping), 1, 1 => NoStaleAtReuse;
    colours_reclaimed_before_sweep: Broken::new(Picasso::default(), Flaw::ReclaimsColoursBeforeSweeping), 1, 1 => NoStaleAtReuse | NoUseAfterFree | LoadBarrier | EpochOrder;
    one_page_surveyed_twice_at_once: Broken::new(Targeted::default(), Flaw::SurveysOnePageTwiceAtOnce), 13, 2 => NoStaleAtReuse;
    scans_before_it_flips: with_collector(ScansBeforeItFlips::default()), 1, 2 => LoadBarrier;
    faults_trust_the_sweep: with_collector(FaultsTrustTheSweep::default()), 1, 1 => LoadBarrier;
    dirty_bits_cleared_after_reading: with_collector(BrokenCornucopia::ClearsDirtyBitsAfterReading), 1, 1 => NoStaleAtReuse;
    dirty_pages_listed_before_stopping: with_collector(BrokenCornucopia::ListsDirtyPagesBeforeStopping), 2, 1 => NoStaleAtReuse;
    filters_after_resuming: with_collector(FiltersAfterResuming), 1, 2 => NoStaleAtReuse;
}

fn assert_passes(strategy: &dyn Strategy, preemptions: u32) {
    let verdict = Verifier::new(strategy).preemptions(preemptions).run().unwrap();
    if let Some(failure) = verdict.failure {
        panic!("{failure}");
    }
    println!("{} schedules", verdict.schedules);
    assert!(verdict.schedules > 10 * verdict.scenarios as u64);
}

macro_rules! safe {
    ($($name:ident: $strategy:ty;)*) => {
        $(#[test]
        fn $name() {
            assert_passes(&<$strategy>::default(), 1);
        })*

        mod at_length {
            use super::*;

            $(#[test]
            #[ignore = "together they take minutes"]
            fn $name() {
                assert_passes(&<$strategy>::default(), 2);
            })*
        }
    };
}

safe! {
    cherivoke: Cherivoke;
    cornucopia: Cornucopia;
    reloaded: Reloaded;
    cheriot: Cheriot;
    picasso: Picasso;
    versioned: Versioned;
    poison: Poison;
    inline_id: InlineId;
    targeted: Targeted;
}

/// Reloaded, but a thread that faults only tries its load again, until the background sweep has reached the page.
#[derive(Clone, Default)]
struct Patient(Reloaded);

#[async_trait]
impl Strategy for Patient {
    fn profile(&self) -> Profile {
        self.0.profile()
    }

    fn collector(&self) -> &dyn Collector {
        &self.0
    }

    async fn on_load_fault(&self, _sweeper: &mut Sweeper, _page: Page) {}
}

#[test]
fn a_thread_that_spins_on_a_fault_lets_the_sweep_go_on() {
    let scenario = Verifier::standard_scenarios().swap_remove(0);
    let verdict = Verifier::new(&Patient::default()).scenarios([scenario]).preemptions(1).run().unwrap();
    assert!(verdict.failure.is_none());
}

#[test]
fn two_threads_that_spin_do_not_starve_the_revoker() {
    let sweeps_in_background = |scenario: &Scenario| scenario.steps.contains(&Step::Revoke(Pass::Async));
    let mut scenario = Verifier::standard_scenarios().into_iter().find(sweeps_in_background).unwrap();
    let load = scenario.steps.iter().position(|step| matches!(step, Step::Load(..))).unwrap();
    scenario.steps.insert(load, Step::Spawn(vec![scenario.steps[load].clone()]));
    let verdict = Verifier::new(&Patient::default()).scenarios([scenario]).preemptions(1).run().unwrap();
    assert!(verdict.failure.is_none(), "{}", verdict.failure.unwrap());
}

#[test]
fn the_verdict_does_not_depend_on_the_host_threads() {
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let verdict = pool.install(|| Verifier::new(&with_collector(FaultsTrustTheSweep::default())).run().unwrap());
        (verdict.schedules, verdict.failure.unwrap().scenario)
    };
    assert_eq!(run(1), run(3));
}

#[test]
fn a_scenario_that_sleeps_is_refused() {
    let verifier = Verifier::new(&Reloaded::default()).scenarios([Scenario::new(vec![Step::Sleep(2000)])]);
    assert!(matches!(verifier.run(), Err(FuzzError::Timer)));
}
