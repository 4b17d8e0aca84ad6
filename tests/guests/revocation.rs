//! What each strategy does to dangling pointers, and when.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use capsweep::revoke::{Block, MemoryFault, Port, Profile, Strategy, bitmap};
use capsweep::{Bug, Check, EngineKind, Errno, Invariant, Machine, Program, Report, Settings, Signal, Size, Stop};

use crate::harness::{ALL_STRATEGIES, SAFE_STRATEGIES, SWEEPING_STRATEGIES, checked, on_both_engines, run, succeed};

static HIDDEN: LazyLock<Program> = LazyLock::new(|| Program::from_c(include_str!("revocation/hidden.c")).unwrap());
static CHURN: LazyLock<Program> = LazyLock::new(|| Program::from_c(include_str!("revocation/churn.c")).unwrap());
static FRESH: LazyLock<Program> = LazyLock::new(|| Program::from_c(include_str!("revocation/fresh.c")).unwrap());
static MISUSE: LazyLock<Program> = LazyLock::new(|| Program::from_c(include_str!("revocation/misuse.c")).unwrap());

const PROMPT_STRATEGIES: [&str; 5] = ["cheriot", "picasso", "versioned", "poison", "inline-id"];

fn eager(mut settings: Settings) -> Settings {
    settings.min_quarantine = Size(64 << 10);
    settings.quarantine_ratio = 0.0;
    settings
}

fn churn(strategy: &str, changes: &[(&str, &str)], arguments: [&str; 3]) -> Report {
    let mut settings = eager(checked(strategy, EngineKind::Sim));
    changes.iter().for_each(|(key, value)| settings.set(key, value).unwrap());
    succeed(&CHURN, settings, &arguments).report()
}

#[test]
fn a_hidden_pointer_has_lost_its_tag_when_its_address_is_reused() {
    for mut settings in on_both_engines(&SWEEPING_STRATEGIES) {
        // The guest is the judge here, and the checker's pauses would calm the races.
        settings.check = Check::Off;
        let machine = succeed(&HIDDEN, eager(settings), &[]);
        assert_eq!(machine.stdout_text(), "0 of 19 survive\n", "{}", String::from_utf8_lossy(&machine.stderr()));
    }
}

#[test]
fn without_a_sweep_it_survives_everywhere_and_the_checker_can_tell() {
    for mut settings in on_both_engines(&["none", "paint-sync"]) {
        assert_eq!(succeed(&HIDDEN, eager(settings.clone()), &[]).stdout_text(), "19 of 19 survive\n");
        settings.check = Check::All;
        let (stop, machine) = run(&HIDDEN, eager(settings), &[]);
        assert_eq!((stop.exit_status(), machine.report().violations[0].invariant), (123, Invariant::NoStaleAtReuse));
    }
}

#[test]
fn only_the_prompt_strategies_stop_a_use_before_any_epoch() {
    for settings in on_both_engines(&ALL_STRATEGIES) {
        let name = settings.strategy_name();
        for how in ["read", "write", "reallocated read", "reallocated write"] {
            let (stop, machine) = run(&MISUSE, settings.clone(), &[how]);
            let expected = PROMPT_STRATEGIES.contains(&name).then_some((&Bug::UseAfterFree, Signal::PROT));
            assert_eq!(stop.fault().map(|fault| (&fault.bug, fault.signal)), expected, "{name}, {how}: {stop}");
            assert_eq!(machine.report().revocation.epochs, 0);
        }
        let errno = if PROMPT_STRATEGIES.contains(&name) { Errno::EFAULT.freebsd() } else { 0 };
        assert_eq!(run(&MISUSE, settings.clone(), &["syscall"]).0, Stop::Exited(errno.into()), "{name}");
    }
}

#[test]
fn revoking_on_free_stops_it_under_every_safe_strategy() {
    for mut settings in on_both_engines(&SAFE_STRATEGIES) {
        settings.revoke_on_free = true;
        let (stop, _) = run(&MISUSE, settings, &["read"]);
        let object = stop.fault().and_then(|fault| fault.object.as_ref()).unwrap_or_else(|| panic!("{stop}"));
        assert_eq!((object.size, object.revoked_by), (64, Some(1)));
    }
}

#[test]
fn a_double_free_aborts_even_where_the_block_has_a_new_owner() {
    for settings in on_both_engines(&SAFE_STRATEGIES) {
        for how in ["free", "reallocated free"] {
            let (stop, _) = run(&MISUSE, settings.clone(), &[how]);
            assert!(stop.exit_status() == 134 && stop.to_string().contains("double free"), "{how}: {stop}");
        }
    }
}

#[test]
fn each_strategy_does_its_own_kind_of_work() {
    let [paint_sync, cherivoke, cornucopia, reloaded] =
        ["paint-sync", "cherivoke", "cornucopia", "reloaded"].map(|name| churn(name, &[], ["20000", "20000", "64"]));
    assert!(paint_sync.revocation.epochs > 0);
    assert_eq!((paint_sync.revocation.pages_swept, paint_sync.pauses.count), (0, 0));
    assert!(cherivoke.epochs.iter().all(|epoch| epoch.stopped > 100 * epoch.concurrent));
    assert!(cornucopia.revocation.pages_reswept > 0 && cornucopia.revocation.load_faults == 0);
    assert!(reloaded.revocation.pages_reswept == 0 && reloaded.revocation.load_faults > 0);
    assert!(reloaded.pauses.p50 < cornucopia.pauses.p50 && cornucopia.pauses.p50 < cherivoke.pauses.p50);
}

#[test]
fn quarantine_is_drained_before_malloc_fails() {
    for strategy in SAFE_STRATEGIES {
        let mut settings = checked(strategy, EngineKind::Threads);
        settings.heap_limit = Some(Size(256 << 10));
        assert_eq!(succeed(&CHURN, settings.clone(), &["2", "200", "65536"]).stdout_text(), "");
        assert_eq!(succeed(&CHURN, settings, &["9", "0", "65536"]).stdout_text(), "out of memory with 3 blocks\n");
    }
}

#[test]
fn picasso_recycles_its_colours_and_quarantines_when_all_are_live() {
    for mut settings in on_both_engines(&["picasso"]) {
        settings.set("picasso.colour_bits", "6").unwrap();
        let machine = succeed(&CHURN, settings.clone(), &["40", "1000", "64"]);
        let report = machine.report();
        assert_eq!((machine.stdout_text().as_str(), report.heap.peak_quarantine), ("", Some(0)));
        assert!(report.revocation.epochs >= 1000 / 63 && report.counters["colours_used"] == 63);

        let machine = succeed(&CHURN, eager(settings), &["200", "3000", "64"]);
        assert_eq!(machine.stdout_text(), "");
        assert!(machine.report().heap.peak_quarantine > Some(0));
    }
}

#[test]
fn four_version_bits_make_epochs_about_fifteen_times_rarer() {
    let epochs = |strategy| churn(strategy, &[], ["16", "60000", "256"]).revocation.epochs;
    let (reloaded, versioned) = (epochs("reloaded"), epochs("versioned"));
    assert!((14 * versioned..=17 * versioned).contains(&reloaded), "{reloaded} against {versioned}");
}

#[test]
fn the_optional_settings_do_what_they_are_for() {
    let work = ["20000", "20000", "64"];
    let sweep_time = |report: &Report| report.epochs.iter().map(|epoch| epoch.concurrent).max();
    let plain = churn("reloaded", &[], work);
    assert!(sweep_time(&churn("reloaded", &[("reloaded.workers", "3")], work)) < sweep_time(&plain));
    let run_ahead = churn("reloaded", &[("reloaded.run_ahead", "16")], work);
    assert!(run_ahead.revocation.load_faults < plain.revocation.load_faults / 2);
    assert_eq!(churn("reloaded", &[("return_pages", "true")], ["4", "100", "65536"]).revocation.epochs, 0);
    let [software, background] =
        ["software", "background"].map(|revoker| churn("cheriot", &[("cheriot.revoker", revoker)], work).cpu.revoker);
    assert!(background < software);
}

#[test]
fn the_same_seed_gives_the_same_report() {
    let report = |seed| {
        let mut settings = eager(checked("reloaded", EngineKind::Sim));
        settings.seed = seed;
        let mut report = succeed(&HIDDEN, settings, &[]).report();
        report.host_seconds = 0.0;
        report
    };
    assert_eq!(report(1), report(1));
    assert_ne!(report(1).elapsed, report(2).elapsed);
}

#[test]
fn picasso_stops_a_use_after_free_of_a_block_that_has_no_colour() {
    let program = Program::from_c(
        "#include <stdlib.h>
         int main(void) {
             volatile char *last;
             for (int i = 0; i < 10; i++) *(last = malloc(8)) = 1;
             free((char *)last);
             return *last;
         }",
    );
    for mut settings in on_both_engines(&["picasso"]) {
        settings.set("picasso.colour_bits", "2").unwrap();
        let (stop, _) = run(program.as_ref().unwrap(), settings, &[]);
        assert_eq!(stop.fault().map(|fault| &fault.bug), Some(&Bug::UseAfterFree), "{stop}");
    }
}

#[test]
fn a_safe_strategy_hands_out_nothing_of_the_last_owner_s() {
    for settings in on_both_engines(&SAFE_STRATEGIES) {
        assert_eq!(succeed(&FRESH, settings, &[]).stdout_text(), "clean\n");
    }
    assert_eq!(succeed(&FRESH, checked("none", EngineKind::Sim), &[]).stdout_text(), "dirty\n");
}

#[test]
fn clearing_costs_time_and_can_be_switched_off_to_measure_that() {
    let mut settings = checked("reloaded", EngineKind::Sim);
    settings.clear_on_reuse = false;
    assert_eq!(succeed(&FRESH, settings, &[]).stdout_text(), "dirty\n");
    let time = |clears| churn("picasso", &[("clear_on_reuse", clears)], ["4", "1000", "4096"]).elapsed;
    assert!(time("true") > 2 * time("false"));
}

#[test]
fn a_block_that_grows_in_small_steps_seldom_moves_and_keeps_exact_bounds() {
    let program = Program::from_c(include_str!("revocation/growing.c")).unwrap();
    for settings in on_both_engines(&["none", "reloaded", "picasso", "versioned"]) {
        // Sixteen steps lead to the largest size class, and fourteen gains of a half from there to 4 MiB.
        let moves: u32 = succeed(&program, settings, &[]).stdout_text().parse().unwrap();
        assert!(moves <= 32, "{moves}");
    }
}

/// Fails to release the first block that it is asked to.
#[derive(Clone, Default)]
struct Stumbling(Arc<AtomicBool>);

impl Strategy for Stumbling {
    fn profile(&self) -> Profile {
        Profile::new("stumbling", "fails once")
    }

    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        if !self.0.swap(true, Ordering::Relaxed) {
            memory.update(block.start, |word| word)?;
        }
        bitmap::unpaint(block, memory)
    }
}

#[test]
fn a_block_that_fails_to_be_released_is_reported_and_tried_again() {
    let mut settings = Settings::default();
    settings.heap_limit = Some(Size(100 << 10));
    let builder = Machine::builder(&CHURN).settings(settings).strategy(Stumbling::default());
    let mut machine = builder.args(["1", "10", "65536"]).build().unwrap();
    assert!(machine.run().is_success());
    assert_eq!(machine.stdout_text(), "");
    let warnings = machine.report().warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("`on_release` failed")), "{warnings:?}");
}
