//! Fault reports must name the bug and its lines.

use std::sync::LazyLock;

use capsweep::{BadFree, Bug, EngineKind, FaultReport, Frame, Program, Settings, Signal};

use super::{both_levels, compile, compile_with};
use crate::harness::{SAFE_STRATEGIES, checked, on_both_engines, run};

static PROGRAM: LazyLock<Program> = LazyLock::new(|| compile("faults.c"));

fn report(case: &str, settings: Settings) -> FaultReport {
    let (stop, _) = run(&PROGRAM, settings, &[case]);
    stop.fault().unwrap_or_else(|| panic!("{case}: {stop}")).clone()
}

/// The line that has this comment.
fn marked(mark: &str) -> u32 {
    marked_in(include_str!("faults.c"), mark)
}

fn marked_in(source: &str, mark: &str) -> u32 {
    source.lines().position(|line| line.ends_with(&format!("/* {mark} */"))).unwrap() as u32 + 1
}

fn places(frames: &[Frame]) -> Vec<(&str, u32)> {
    frames
        .iter()
        .map(|frame| (frame.function.as_deref().unwrap(), frame.line.as_ref().map_or(0, |at| at.line)))
        .collect()
}

#[test]
fn a_use_after_free_comes_with_the_life_of_its_object() {
    for settings in on_both_engines(&SAFE_STRATEGIES) {
        let report = report("use_after_free", settings);
        assert_eq!((&report.bug, report.signal), (&Bug::UseAfterFree, Signal::PROT));
        assert_eq!(places(&report.backtrace)[0], ("use_after_free", marked("use")));
        assert_eq!(places(&report.backtrace).last().unwrap().0, "main");
        assert!(report.instruction.as_ref().unwrap().starts_with("csb "), "{report}");
        let object = report.object.as_ref().unwrap();
        assert_eq!((object.base, object.size), (report.capability.unwrap().1.base(), 40));
        assert_eq!(places(&object.allocated), [("make", marked("allocation"))]);
        assert_eq!(places(object.freed.as_ref().unwrap()), [("drop", marked("free"))]);
        assert_eq!(object.revoked_by, Some(2), "{report}");
        let text = report.to_string();
        assert!(text.starts_with("use after free: tag violation (SIGPROT)\n") && text.ends_with("epoch 2"), "{text}");
    }
}

#[test]
fn finding_bugs_keeps_whole_backtraces() {
    let mut settings = Settings::default();
    settings.find_bugs = true;
    let object = report("use_after_free", settings.clone()).object.unwrap();
    assert_eq!(
        places(&object.allocated)[..2],
        [("make", marked("allocation")), ("use_after_free", marked("call of make"))]
    );
    assert_eq!(
        places(&object.freed.unwrap())[..2],
        [("drop", marked("free")), ("use_after_free", marked("call of drop"))]
    );
    assert_eq!(report("unrevoked_use_after_free", settings).bug, Bug::UseAfterFree);
}

#[test]
fn a_report_has_the_access_the_source_and_every_inlined_function() {
    let at = |function, mark| (function, marked_in(include_str!("inlined.c"), mark));
    let mut settings = Settings::default();
    settings.find_bugs = true;
    for options in both_levels() {
        let program = compile_with("inlined.c", &options);
        let (stop, machine) = run(&program, settings.clone(), &[]);
        let report = stop.fault().unwrap();
        assert_eq!(
            places(&report.backtrace),
            [at("peek", "read"), at("use", "call of peek"), at("main", "call of use")]
        );
        let inlined: Vec<_> = report.backtrace.iter().map(|frame| frame.is_inlined).collect();
        assert_eq!(inlined, [options.inline, options.inline, false]);
        let object = report.object.as_ref().unwrap();
        assert_eq!(places(&object.allocated), [at("make", "allocation"), at("main", "call of make")]);
        let freed = [at("drop", "free"), at("use", "call of drop"), at("main", "call of use")];
        assert_eq!(places(object.freed.as_ref().unwrap()), freed);
        let text = report.to_string();
        assert!(text.contains(&format!("read of 2 bytes at {:#x}\n", object.base + 2)), "{text}");
        assert!(text.contains("| return cell[1]; /* read */") && text.contains("| free(cell);"), "{text}");

        let json = serde_json::to_value(machine.report()).unwrap();
        let fault = &json["fault"];
        assert_eq!((&fault["bug"], &fault["text"]), (&"use-after-free".into(), &text.into()));
        assert_eq!(fault["access"], serde_json::json!({"kind": "read", "address": object.base + 2, "size": 2}));
        assert_eq!(fault["backtrace"][1]["function"], "use");
        assert_eq!(fault["object"]["allocated"][0]["source"], "return malloc(6); /* allocation */");
        assert_eq!(serde_json::from_value::<capsweep::Report>(json).unwrap().fault, machine.report().fault);

        let text = run(&program, Settings::default(), &["write"]).0.to_string();
        assert!(text.contains("write of 8 bytes at ") && text.contains("in            poke at "), "{text}");
    }
}

#[test]
fn a_source_file_that_has_changed_is_not_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("changed.c");
    let source = "int main(void) { return *(volatile int *)0; }";
    for (afterwards, quoted) in [(source, Some(source)), ("int other;", None)] {
        std::fs::write(&path, source).unwrap();
        let program = Program::open(&path).unwrap();
        std::fs::write(&path, afterwards).unwrap();
        let (stop, _) = run(&program, Settings::default(), &[]);
        assert_eq!(stop.fault().unwrap().backtrace[0].source.as_deref(), quoted);
    }
}

#[test]
fn a_use_that_no_epoch_stopped_names_no_epoch() {
    for strategy in ["cheriot", "picasso", "versioned"] {
        let report = report("unrevoked_use_after_free", checked(strategy, EngineKind::Sim));
        let object = report.object.unwrap();
        assert_eq!(
            (report.bug, object.freed.is_some(), object.revoked_by),
            (Bug::UseAfterFree, true, None),
            "{strategy}"
        );
    }
}

#[test]
fn each_kind_of_bug_is_told_apart() {
    let cases = [
        ("use_after_unmap", Bug::UseAfterUnmap, Signal::SEGV),
        ("overflow", Bug::OutOfBounds, Signal::PROT),
        ("null", Bug::NullPointer, Signal::PROT),
        ("forged", Bug::InvalidPointer, Signal::PROT),
        ("stack_overflow", Bug::StackOverflow, Signal::PROT),
        ("aborted", Bug::Abort, Signal::ABRT),
        ("double_free", Bug::BadFree(BadFree::Double), Signal::ABRT),
        ("double_free_after_revocation", Bug::BadFree(BadFree::Revoked), Signal::ABRT),
        ("interior_free", Bug::BadFree(BadFree::Interior), Signal::ABRT),
        ("powerless_free", Bug::BadFree(BadFree::Powerless), Signal::ABRT),
        ("stack_free", Bug::BadFree(BadFree::NotHeap), Signal::ABRT),
        ("untagged_free", Bug::BadFree(BadFree::Untagged), Signal::ABRT),
    ];
    for settings in on_both_engines(&["reloaded"]) {
        for (case, bug, signal) in &cases {
            let report = report(case, settings.clone());
            assert_eq!((&report.bug, report.signal), (bug, *signal), "{report}");
        }
    }
}

#[test]
fn a_later_free_of_the_same_address_is_not_blamed() {
    let report = report("use_after_the_address_is_freed_again", Settings::default());
    let object = report.object.unwrap();
    assert_eq!((report.bug, object.revoked_by), (Bug::UseAfterFree, Some(1)));
    assert_eq!(places(&object.freed.unwrap()), [("drop", marked("free"))]);
}

#[test]
fn a_pointer_that_lost_its_tag_is_not_blamed_on_an_earlier_object() {
    assert_eq!(report("forged", checked("none", EngineKind::Sim)).bug, Bug::InvalidPointer);
}

#[test]
fn the_text_gives_what_a_programmer_needs() {
    let text = |case| report(case, Settings::default()).to_string();
    assert!(text("overflow").contains("at offset 40 of 40 bytes"));
    assert!(text("double_free").contains(&format!("faults.c:{}", marked("free"))));
    assert!(text("stack_overflow").lines().count() < 10);
}
