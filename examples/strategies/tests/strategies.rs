//! Holds the example strategies to their promises, and the tutorial to their sources.

use capsweep::fuzz::Fuzzer;
use capsweep::{Bug, Check, Invariant, Machine, Program, Settings, Size, Stop};
use capsweep_example_strategies::{MarkUs, NeverReuse, Remembered, Sieve, registry};

fn run(source: &str, strategy: &str) -> (Stop, Machine) {
    let program = Program::from_c(source).unwrap();
    let mut settings = Settings::default();
    settings.strategy = Some(strategy.into());
    settings.check = Check::Promised;
    settings.memory = Size(64 << 20);
    let mut machine = Machine::builder(&program).registry(&registry()).settings(settings).build().unwrap();
    (machine.run(), machine)
}

#[test]
fn the_fuzzer_passes_them_all() {
    let fuzzers = [
        Fuzzer::new(&Sieve::default()),
        Fuzzer::new(&NeverReuse::default()),
        Fuzzer::new(&MarkUs::default()),
        Fuzzer::new(&Remembered::default()),
    ];
    for fuzzer in fuzzers {
        let summary = fuzzer.cases(500).run().unwrap();
        assert!(summary.failure.is_none(), "{}", summary.failure.unwrap());
        assert!(summary.activity.capabilities_revoked > 0);
    }
}

#[test]
fn the_fuzzer_catches_a_sieve_that_forgets_the_roots() {
    let failure = Fuzzer::new(&Sieve { forget_roots: true }).cases(100).run().unwrap().failure.unwrap();
    assert_eq!(failure.violation.invariant, Invariant::NoStaleAtReuse);
}

#[test]
fn those_that_revoke_can_be_chosen_by_name_and_stop_a_use_after_free() {
    for name in ["sieve", "remembered"] {
        let (stop, _) = run(include_str!("../../../guest/use_after_free.c"), name);
        assert_eq!(stop.fault().map(|fault| &fault.bug), Some(&Bug::UseAfterFree), "{name}: {stop}");
    }
}

#[test]
fn a_registered_strategy_s_settings_reach_the_report() {
    let (_, machine) = run("int main(void) {}", "sieve");
    assert!(format!("{:?}", machine.report().settings).contains("forget_roots"));
}

#[test]
fn mark_us_keeps_what_a_dangling_pointer_reaches_and_reuses_the_rest() {
    let (stop, machine) = run(include_str!("marking.c"), "mark-us");
    assert_eq!(stop, Stop::Exited(0), "{}", String::from_utf8_lossy(&machine.stderr()));
    assert_eq!(machine.report().revocation.capabilities_revoked, 0);
}

#[test]
fn never_reuse_frees_more_than_the_machine_has_and_unmaps_it() {
    let source = "#include <stdlib.h>
        int main(void) {
            char *first = malloc(4000), *last = first;
            for (int i = 0; i < 32000; i++) {
                char *next = malloc(4000);
                if (next <= last) return 1;
                free(last);
                last = next;
            }
            return *(volatile char *)first;
        }";
    let (stop, machine) = run(source, "never-reuse");
    assert_eq!(stop.fault().map(|fault| &fault.bug), Some(&Bug::UseAfterFree), "{stop}");
    assert_eq!(machine.report().revocation.epochs, 0);
}

#[test]
fn the_tutorial_shows_the_real_sources_and_they_are_short() {
    let tutorial = include_str!("../../../docs/writing-a-strategy.md");
    let sources =
        [include_str!("../src/sieve.rs"), include_str!("../src/never_reuse.rs"), include_str!("../src/mark_us.rs")];
    assert!(sources[..2].iter().all(|source| tutorial.contains(source)));
    assert!(sources.iter().all(|source| source.lines().count() < 100));
}
