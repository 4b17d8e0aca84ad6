//! Going back, with the real gdb.

use capsweep::{EngineKind, Machine, Program, Settings, Size, Stop};

use super::gdb::{assert_says_in_order, transcript};
use super::{both_levels, compile, compile_with, linux};
use crate::harness::{STANDARD_TARGETS, checked};

/// Runs commands, each with what gdb must go on to say, and gives what the program wrote.
fn follow(program: &Program, arguments: &[&str], script: &[(&str, &str)]) -> Option<(Stop, String)> {
    let mut settings = checked("reloaded", EngineKind::Sim);
    settings.revoke_on_free = true;
    let mut machine = Machine::builder(program).settings(settings).args(arguments).stdin("abcdef").build().unwrap();
    let (commands, expected): (Vec<_>, Vec<_>) = script.iter().copied().unzip();
    let (stop, output) = transcript(&mut machine, &commands)?;
    assert_says_in_order(&output, &expected);
    Some((stop, machine.stdout_text()))
}

fn follow_at_both_levels(arguments: &[&str], script: &[(&str, &str)]) {
    for options in both_levels() {
        let Some((_, output)) = follow(&compile_with("reversed.c", &options), arguments, script) else { return };
        assert_eq!(output, "once\n");
    }
}

#[test]
fn from_a_fault_back_to_the_free_and_forward_again() {
    // The wait is long enough for several checkpoints.
    follow_at_both_levels(
        &["free", "2500000"],
        &[
            ("continue", "use after free"),
            ("break free", "Breakpoint 1"),
            ("reverse-continue", "Breakpoint 1, "),
            ("backtrace", "release"),
            ("monitor cap shared", "state: tagged"),
            ("print *(int *)&is_released", "= 0"),
            ("set var *(int *)&counter = 9", "Cannot access memory"),
            ("monitor revoke", "only in the present"),
            ("reverse-continue", "No more reverse-execution history"),
            ("print *(int *)&counter", "= 0"),
            ("continue", "Breakpoint 1, "),
            ("print (char *)&input", "\"abc\""),
            ("continue", "use after free"),
            ("print *(int *)&counter", "= 3"),
            ("continue", "terminated with signal SIGSEGV"),
        ],
    );
}

#[test]
fn watchpoints_lead_back_to_stores_and_calls() {
    follow_at_both_levels(
        &["scribble", "1000"],
        &[
            ("continue", "received signal SIGSEGV"),
            ("monitor watch-tag shared", "watching"),
            ("reverse-continue", "was cleared by a store in scribble at"),
            ("monitor cap shared", "state: tagged"),
            ("stepi", ""),
            ("monitor cap shared", "state: untagged"),
            ("monitor unwatch-tag shared", "no longer"),
            ("watch *(int *)&counter", "Hardware watchpoint"),
            ("reverse-continue", "Old value = 3\nNew value = 1\n"),
            ("reverse-continue", "Old value = 1\nNew value = 0\n"),
            ("frame", "counter += by"),
            ("continue", "Old value = 0\nNew value = 1\n"),
            ("delete", ""),
            ("watch *(char *)&input", "Hardware watchpoint"),
            ("reverse-continue", "New value = 0 "),
            ("backtrace", "reversed.c:40"),
            ("continue", "New value = 97 "),
            ("detach", "detached"),
        ],
    );
}

#[test]
fn steps_lines_and_calls_go_back() {
    follow_at_both_levels(
        &["free", "0"],
        &[
            ("tbreak release", "Temporary breakpoint"),
            ("continue", "release"),
            ("tbreak count", "Temporary breakpoint"),
            ("reverse-continue", "count"),
            ("reverse-finish", "count(2);"),
            ("reverse-next", ""),
            ("reverse-next", "count(1);"),
            ("print *(int *)&counter", "= 0"),
            ("next", "count(2);"),
            ("reverse-step", "count ("),
            ("print *(int *)&counter", "= 1"),
            ("continue", "use after free"),
        ],
    );
}

#[test]
fn another_threads_free_is_found_after_it_has_ended() {
    follow_at_both_levels(
        &["thread", "1000"],
        &[
            ("continue", "use after free"),
            ("monitor watch-tag shared", "watching"),
            ("reverse-continue", "by a call or the revoker"),
            ("backtrace", "release"),
            ("monitor unwatch-tag shared", "no longer"),
            ("tbreak release", "Temporary breakpoint"),
            ("reverse-continue", "Thread 2 hit Temporary breakpoint 1"),
            ("frame", "#0  release ()"),
            ("thread apply all backtrace 1", "Thread 1 "),
            ("reverse-stepi", ""),
            ("thread", "Current thread is 2"),
            ("thread 1", "Switching to thread 1"),
            ("info threads", "* 1"),
            ("reverse-stepi", ""),
            ("thread", "Current thread is 1"),
            ("continue", "use after free"),
        ],
    );
}

/// What gdb prints of the machine on the way forward must be what it prints on the way back.
fn assert_past_is_what_was_seen(program: &Program, mut settings: Settings) {
    const MARKS: usize = 6;
    const STEPS: usize = 12;
    let look = ["echo <<", "info registers", "x/8gx &state", "x/16gx $sp", "echo >>"];
    let looks = |motion, times| std::iter::repeat_n([motion].into_iter().chain(look), times).flatten();
    let mut commands = vec!["handle SIGUSR1 nostop noprint", "break *mark"];
    commands.extend(looks("continue", MARKS).chain(looks("stepi", STEPS)));
    commands.extend(["stepi"].into_iter().chain(looks("reverse-stepi", STEPS)));
    commands.extend(["continue"].into_iter().chain(looks("reverse-continue", MARKS)));

    let name = settings.strategy_name().to_owned();
    settings.min_quarantine = Size(16 << 10);
    let mut machine = Machine::builder(program).settings(settings).build().unwrap();
    let Some((_, output)) = transcript(&mut machine, &commands) else { return };
    let seen: Vec<_> = output.split("<<").skip(1).filter_map(|rest| Some(rest.split_once(">>")?.0)).collect();
    assert!(seen.len() == 2 * (MARKS + STEPS) && output.contains("SIGABRT"), "under {name}:\n{output}");
    let (forward, back) = seen.split_at(MARKS + STEPS);
    assert_ne!(forward[0], forward[1]);
    for (index, (forward, back)) in forward.iter().zip(back.iter().rev()).enumerate() {
        assert_eq!(forward, back, "look {index} under {name}:\n{output}");
    }
}

#[test]
fn the_past_is_what_was_seen_at_the_time() {
    let [plain, optimised] = both_levels().map(|options| compile_with("retraced.c", &options));
    let mut finding_bugs = checked("picasso", EngineKind::Sim);
    finding_bugs.find_bugs = true;
    assert_past_is_what_was_seen(&plain, finding_bugs);
    for strategy in ["cornucopia", "cheriot", "poison", "targeted"] {
        assert_past_is_what_was_seen(&optimised, checked(strategy, EngineKind::Sim));
    }
}

#[test]
fn the_past_is_what_was_seen_on_other_targets_and_on_linux() {
    for target in STANDARD_TARGETS {
        let program = Program::open_for(super::source("retraced.c"), target).unwrap();
        assert_past_is_what_was_seen(&program, checked("reloaded", EngineKind::Sim));
    }
    let folder = tempfile::tempdir().unwrap();
    let Some(executable) = linux::build("linux/retraced.c", &["-pthread"], folder.path()) else { return };
    assert_past_is_what_was_seen(&Program::open(executable).unwrap(), checked("none", EngineKind::Sim));
}

#[test]
fn a_past_that_does_not_replay_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let Some(executable) = linux::build("linux/rewritten.c", &[], folder.path()) else { return };
    let script = [
        ("break mark", "Breakpoint 1"),
        ("continue", "Breakpoint 1, "),
        ("print *(int *)&total", "= 2"),
        ("reverse-continue", "does not replay exactly"),
        ("print *(int *)&total", "= 2"),
    ];
    follow(&Program::open(executable).unwrap(), &[], &script);
}

#[test]
fn the_threads_engine_says_what_going_back_needs() {
    let mut machine = Machine::new(&compile("debugged.c")).unwrap();
    let commands = ["tbreak main", "continue", "reverse-continue", "continue"];
    let Some((_, output)) = transcript(&mut machine, &commands) else { return };
    assert_says_in_order(&output, &["needs `--engine sim`", "exited with code 01"]);
}
