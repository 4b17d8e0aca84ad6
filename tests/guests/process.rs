//! The operating system as programs see it. The C programs beside these tests check their own results.

mod dynamic;
mod endings;
mod faults;
mod gdb;
mod linux;
mod reverse;
mod variables;

use capsweep::cc::{CompileOptions, Compiler};
use capsweep::{Check, EngineKind, Machine, Program, Settings, Size};

use crate::harness::{ALL_STRATEGIES, SAFE_STRATEGIES, SWEEPING_STRATEGIES, checked, on_both_engines, run, succeed};

fn source(file: &str) -> String {
    format!("{}/tests/guests/process/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn compile(file: &str) -> Program {
    Program::open(source(file)).unwrap_or_else(|error| panic!("{error}"))
}

/// The options of `-O0` and of `-O2`.
fn both_levels() -> [CompileOptions; 2] {
    [false, true].map(|optimises| {
        let mut options = CompileOptions::default();
        (options.optimise, options.inline) = (optimises, optimises);
        options
    })
}

fn compile_with(file: &str, options: &CompileOptions) -> Program {
    let executable = Compiler::new().unwrap().build_files(&[source(file)], options);
    Program::from_elf(executable.unwrap_or_else(|error| panic!("{error}"))).unwrap()
}

/// Runs each case that `file` lists under each of `all_settings`.
fn run_cases(file: &str, all_settings: Vec<Settings>) {
    let (program, folder) = (compile(file), tempfile::tempdir().unwrap());
    let cases = succeed(&program, Settings::default(), &[]).stdout_text();
    assert!(!cases.is_empty());
    for mut settings in all_settings {
        settings.dirs = vec![folder.path().into()];
        cases.lines().for_each(|case| drop(succeed(&program, settings.clone(), &[case])));
    }
}

#[test]
fn mappings() {
    run_cases("mappings.c", on_both_engines(&SWEEPING_STRATEGIES));
}

#[test]
fn signals() {
    run_cases("signals.c", on_both_engines(&["cornucopia", "reloaded", "picasso"]));
}

#[test]
fn fork_and_wait() {
    run_cases("fork.c", on_both_engines(&SAFE_STRATEGIES));
}

#[test]
fn thread_library_calls() {
    run_cases("umtx.c", on_both_engines(&["reloaded"]));
}

#[test]
fn crowds_of_threads() {
    run_cases("crowds.c", on_both_engines(&["reloaded"]));
}

#[test]
fn cheribsd_revocation_scenarios() {
    run_cases("revoke.c", on_both_engines(&SWEEPING_STRATEGIES));
    run_cases("load_side.c", on_both_engines(&["reloaded"]));
}

#[test]
fn an_allocator_of_the_guests_own() {
    run_cases("allocator.c", on_both_engines(&SAFE_STRATEGIES));
}

#[test]
fn situations_in_which_revokers_have_gone_wrong() {
    let mut all_settings = on_both_engines(&SWEEPING_STRATEGIES);
    all_settings.iter_mut().for_each(|settings| settings.min_quarantine = Size(16 << 10));
    run_cases("scenarios.c", all_settings);
}

#[test]
fn a_correct_program_prints_the_same_under_every_strategy() {
    let program = compile("workers.c");
    let output = |mut settings: Settings| {
        settings.min_quarantine = Size(16 << 10);
        succeed(&program, settings, &[]).stdout_text()
    };
    // The sum of the squares under 400, which each of the three threads works out through the heap.
    let expected = format!("{}\n", (0..400).map(|n| n * n).sum::<u64>()).repeat(3);
    on_both_engines(&ALL_STRATEGIES).into_iter().for_each(|settings| assert_eq!(output(settings), expected));
}

fn many_threads_survive(epochs: u64) {
    let program = compile("many_threads.c");
    for settings in on_both_engines(&SAFE_STRATEGIES) {
        assert!(succeed(&program, settings, &[&epochs.to_string()]).report().revocation.epochs >= epochs);
    }
}

#[test]
fn many_threads_survive_some_epochs() {
    many_threads_survive(20);
}

#[test]
#[ignore = "takes 20 CPU-seconds"]
fn many_threads_survive_a_thousand_epochs() {
    many_threads_survive(1000);
}

/// Gives each of `calls` runs of careless arguments. The guest may well die of it, but the machine must not.
fn survives_careless_arguments(program: &Program, calls: &[u32]) {
    let mut settings = checked("reloaded", EngineKind::Sim);
    (settings.check, settings.memory, settings.max_instructions) = (Check::Off, Size(64 << 20), Some(100_000));
    for (call, seed) in calls.iter().flat_map(|call| (0..3).map(move |seed| (call, seed))) {
        let (stop, machine) = run(program, settings.clone(), &[&call.to_string(), &seed.to_string()]);
        assert!(stop.is_final() && machine.stdout().starts_with(b"ready"), "call {call}: {stop}");
    }
}

#[test]
fn careless_arguments_never_panic_the_host() {
    let calls = [
        0, 7, 37, 53, 65, 73, 74, 75, 78, 117, 194, 195, 202, 250, 260, 261, 340, 341, 343, 345, 346, 416, 417, 421,
        422, 431, 432, 433, 442, 443, 454, 455, 456, 466, 477, 487, 563, 570, 0x10300,
    ];
    survives_careless_arguments(&compile("careless.c"), &calls);
}

#[test]
fn an_unknown_call_is_named_once() {
    let source = "#include <errno.h>\nint reboot(int) __attribute__((syscall(55)));
        int main(void) { return !(reboot(0) == ENOSYS && reboot(0) == ENOSYS); }";
    let machine = succeed(&Program::from_c(source).unwrap(), Settings::default(), &[]);
    assert_eq!(machine.report().warnings, ["system call reboot (55) is not served, and returned ENOSYS"]);
}

#[test]
fn a_deadlock_says_what_each_thread_waits_for() {
    let source = "#include <pthread.h>\n#include <unistd.h>
        static void *idle(void *unused) { pause(); return 0; }
        int main(void) { pthread_t other; pthread_create(&other, 0, idle, 0); pthread_join(other, 0); }";
    let mut settings = checked("reloaded", EngineKind::Sim);
    settings.check = Check::Off;
    let stop =
        Machine::builder(&Program::from_c(source).unwrap()).settings(settings).build().unwrap().run().to_string();
    assert!(stop.contains("a signal") && stop.contains("another thread"), "{stop}");
}
