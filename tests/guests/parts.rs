//! What the parts of a strategy can do: the newer heap policies, guests' own pools, and the settings for future work.

use std::sync::LazyLock;

use capsweep::revoke::parts::{HeapPolicy, Part, Terms};
use capsweep::revoke::{Layout, Profile, Strategy};
use capsweep::{Bug, EngineKind, Errno, Machine, Program, Report, Settings, Size, Stop};

use crate::harness::{SAFE_STRATEGIES, checked, on_both_engines, run, succeed};

static POOL: LazyLock<Program> = LazyLock::new(|| Program::from_c(include_str!("parts/pool.c")).unwrap());
static CHURN: LazyLock<Program> = LazyLock::new(|| Program::from_c(include_str!("revocation/churn.c")).unwrap());

fn bug(stop: &Stop) -> Option<&Bug> {
    stop.fault().map(|fault| &fault.bug)
}

fn with(strategy: &str, changes: &[(&str, &str)]) -> Settings {
    let mut settings = checked(strategy, EngineKind::Sim);
    settings.min_quarantine = Size(64 << 10);
    settings.quarantine_ratio = 0.0;
    changes.iter().for_each(|(key, value)| settings.set(key, value).unwrap());
    settings
}

fn churn(strategy: &str, changes: &[(&str, &str)], arguments: [&str; 3]) -> Report {
    succeed(&CHURN, with(strategy, changes), &arguments).report()
}

#[test]
fn a_mapped_pool_is_safe_under_every_safe_strategy() {
    for settings in on_both_engines(&SAFE_STRATEGIES) {
        let name = settings.strategy_name();
        succeed(&POOL, settings.clone(), &["mmap", "behave"]);
        let (stop, _) = run(&POOL, settings.clone(), &["mmap", "use after reuse"]);
        assert_eq!(bug(&stop), Some(&Bug::UseAfterFree), "{name}: {stop}");
    }
}

#[test]
fn colours_and_versions_protect_a_pool_at_once_and_spare_it_most_epochs() {
    let epochs =
        |strategy| succeed(&POOL, checked(strategy, EngineKind::Sim), &["mmap", "behave"]).report().revocation.epochs;
    // Two are the program's own flushes. The block has 41 lives, and versions run out after each 15.
    assert_eq!(["reloaded", "versioned", "picasso"].map(epochs), [42, 4, 2]);
    for settings in on_both_engines(&["picasso", "versioned", "poison", "cheriot"]) {
        assert_eq!(bug(&run(&POOL, settings, &["mmap", "use at once"]).0), Some(&Bug::UseAfterFree));
    }
}

#[test]
fn only_poison_serves_a_pool_inside_a_block_from_malloc() {
    for settings in on_both_engines(&["poison"]) {
        succeed(&POOL, settings.clone(), &["malloc", "behave"]);
        for how in ["use at once", "use after reuse"] {
            assert_eq!(bug(&run(&POOL, settings.clone(), &["malloc", how]).0), Some(&Bug::UseAfterFree), "{how}");
        }
    }
    let (stop, machine) = run(&POOL, checked("reloaded", EngineKind::Sim), &["malloc", "behave"]);
    assert_eq!(stop, Stop::Exited(Errno::ENOTSUP.freebsd().into()));
    assert!(machine.report().warnings[0].contains("mapped with mmap"));
}

#[test]
fn poison_can_trap_a_read_before_the_first_write() {
    let program = Program::from_c(include_str!("parts/unwritten.c")).unwrap();
    for mut settings in on_both_engines(&["poison"]) {
        succeed(&program, settings.clone(), &["unwritten"]);
        settings.set("poison.trap_unwritten", "true").unwrap();
        for how in ["written", "realloc", "calloc unwritten", "calloc realloc unwritten"] {
            succeed(&program, settings.clone(), &[how]);
        }
        for how in ["unwritten", "realloc unwritten"] {
            assert_eq!(bug(&run(&program, settings.clone(), &[how]).0), Some(&Bug::UninitialisedRead), "{how}");
        }
    }
}

#[test]
fn poison_pays_for_one_fill_where_reloaded_pays_for_one_clearing() {
    let [poison, reloaded] = ["poison", "reloaded"].map(|name| churn(name, &[], ["4", "2000", "4096"]).cpu.application);
    assert!(poison < reloaded + reloaded / 4, "{poison} against {reloaded}");
}

#[test]
fn an_inline_id_gives_a_block_255_lives_and_fits_in_its_padding() {
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        int main(int argc, char **argv) {
            char *first = malloc(atol(argv[1])), *block = first;
            int lives = 0;
            for (; block == first; lives++) {
                free(block);
                block = malloc(atol(argv[1]));
            }
            printf("%d lives, %ld bytes", lives, (long)(block - first));
        }"#;
    let program = Program::from_c(source).unwrap();
    let output = |size| succeed(&program, checked("inline-id", EngineKind::Sim), &[size]).stdout_text();
    assert_eq!(["24", "32"].map(output), ["255 lives, 32 bytes", "255 lives, 48 bytes"]);
}

#[test]
fn a_slab_with_inline_ids_is_swept_before_it_holds_blocks_of_another_size() {
    let source = "#include <stdlib.h>
        #include <string.h>
        static char *blocks[2000];
        int main(void) {
            for (int i = 0; i < 2000; i++) blocks[i] = malloc(100);
            for (int i = 0; i < 2000; i++) free(blocks[i]);
            /* Each byte looks like the first ID. */
            for (char *block; (block = malloc(20000));) memset(block, 1, 20000);
            return *(volatile char *)blocks[1000];
        }";
    let program = Program::from_c(source).unwrap();
    for mut settings in on_both_engines(&["inline-id"]) {
        settings.heap_limit = Some(Size(1 << 20));
        let (stop, machine) = run(&program, settings, &[]);
        assert_eq!(bug(&stop), Some(&Bug::UseAfterFree), "{stop}");
        assert!(machine.report().heap.peak_allocated > Some(900 << 10));
    }
}

#[test]
fn a_discarded_store_changes_nothing_and_a_load_still_traps() {
    let source = "#include <stdlib.h>
        int main(int argc, char **argv) {
            volatile long *old = malloc(32);
            free((void *)old);
            volatile long *new = malloc(32);
            if (new != old) return 1;
            old[0] = 1;
            ((void *volatile *)old)[1] = argv;
            return argc > 1 ? old[0] : new[0] != 0 || new[2] != 0;
        }";
    let program = Program::from_c(source).unwrap();
    for mut settings in on_both_engines(&["versioned"]) {
        settings.set("versioned.discard_stores", "true").unwrap();
        succeed(&program, settings.clone(), &[]);
        assert_eq!(bug(&run(&program, settings, &["load"]).0), Some(&Bug::UseAfterFree));
    }
}

#[test]
fn the_settings_for_reloaded_s_future_work_save_what_they_are_meant_to() {
    let work = ["20000", "20000", "256"];
    let plain = churn("reloaded", &[], work);
    assert!(churn("reloaded", &[("reloaded.hardware_sweep", "true")], work).cpu.revoker < plain.cpu.revoker);
    let sparse = [("model.tag_reads_fill_lines", "false")];
    let stale = [sparse[0], ("reloaded.stale_tags", "true")];
    assert!(churn("reloaded", &stale, work).cpu.revoker < churn("reloaded", &sparse, work).cpu.revoker);
    let shootdowns =
        |physical| churn("cornucopia", &[("model.physical_dirty_bits", physical)], work).model.unwrap().shootdowns;
    assert!(shootdowns("true") == 0 && shootdowns("false") > 0);
}

#[test]
fn processes_that_share_one_worker_take_turns_to_sweep() {
    let source = "#include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            for (int i = 0; i < 2000; i++) { void **block = malloc(4096); *block = block; }
            int child = fork();
            malloc_revoke_quarantine_force_flush();
            return child && wait(NULL) < 0;
        }";
    let program = Program::from_c(source).unwrap();
    let longest_sweep = |shared| {
        let report = succeed(&program, with("reloaded", &[("reloaded.shared_workers", shared)]), &[]).report();
        report.epochs.iter().map(|epoch| epoch.concurrent).max().unwrap()
    };
    let (apart, shared) = (longest_sweep("false"), longest_sweep("true"));
    assert!(2 * shared > 3 * apart, "{shared} against {apart}");
}

#[test]
fn cheribsd_s_trigger_never_makes_an_allocation_wait() {
    let stalls = |trigger| churn("custom", &[("custom.trigger", trigger)], ["20000", "20000", "1024"]).stalls.count;
    assert!(stalls("paper") > 0 && stalls("cheribsd") == 0);
}

#[test]
fn parts_that_cannot_be_safe_together_are_refused_with_the_reason() {
    let settings = with("custom", &[("custom.heap", "colours"), ("custom.collector", "targeted")]);
    let error = Machine::builder(&CHURN).settings(settings).build().err().unwrap().to_string();
    assert!(error.contains("`targeted` must be combined with a heap policy that paints"), "{error}");
}

/// Puts each block on a page of its own, with bounds of a whole number of cache lines.
#[derive(Clone)]
struct Spacious;

impl Part for Spacious {
    fn terms(&self) -> Terms {
        Terms::new("spacious")
    }
}

impl HeapPolicy for Spacious {
    fn layout(&self, size: u64) -> Layout {
        Layout::new(size.next_multiple_of(64)).aligned(4096).with_trailer(16)
    }
}

impl Strategy for Spacious {
    fn profile(&self) -> Profile {
        Profile::new("spacious", "").made_of(self)
    }

    fn heap(&self) -> &dyn HeapPolicy {
        self
    }
}

#[test]
fn a_heap_policy_can_pad_place_and_bound_a_block() {
    let source = r#"#include <cheriintrin.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
            char *a = malloc(10), *b = malloc(10), *c = malloc(8192), *d = malloc(8192);
            printf("%zu %ld %ld", cheri_length_get(a), (long)(b - a), (long)(d - c));
            free(a);
        }"#;
    let program = Program::from_c(source).unwrap();
    let mut machine = Machine::builder(&program).strategy(Spacious).build().unwrap();
    assert!(machine.run().is_success());
    assert_eq!(machine.stdout_text(), "64 4096 12288");
}
