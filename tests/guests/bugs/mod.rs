//! What `find_bugs` stops, and the lines that it names, with and without optimisation and on two targets.

use std::path::Path;
use std::sync::LazyLock;

use capsweep::cc::{CompileOptions, Compiler};
use capsweep::{BadFree, Bug, Check, EngineKind, FaultReport, Frame, HowLost, Program, Settings, Stop, Target};

use crate::harness::{run, succeed};

static TAGS: LazyLock<Vec<Build>> = LazyLock::new(|| builds("tags.c"));
static STACK: LazyLock<Vec<Build>> = LazyLock::new(|| builds("stack.c"));
static BLOCKS: LazyLock<Vec<Build>> = LazyLock::new(|| builds("blocks.c"));

struct Build {
    file: &'static str,
    source: String,
    program: Program,
    settings: Settings,
}

/// `-O0` and `-O2` with `-fsanitize=address`. Each has another engine, and the standard extension gets a build too.
fn builds(file: &'static str) -> Vec<Build> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests/bugs").join(file);
    let compiler = Compiler::new().unwrap();
    let build = |(level, target, engine)| {
        let mut options = CompileOptions::default();
        options.optimise = level > 0;
        options.inline = level > 1;
        options.target = target;
        options.helps_find_bugs = true;
        let program = Program::from_elf(compiler.build_files(&[&path], &options).unwrap()).unwrap();
        let mut settings = Settings::default();
        settings.find_bugs = true;
        settings.engine = engine;
        settings.check = Check::Promised;
        let source = std::fs::read_to_string(&path).unwrap();
        Build { file, source, program: program.named(&format!("{file} -O{level} for {target}")), settings }
    };
    let variants = [
        (0, Target::IsaV9, EngineKind::Sim),
        (2, Target::IsaV9, EngineKind::Threads),
        (2, Target::Rvy, EngineKind::Threads),
    ];
    variants.map(build).into()
}

impl Build {
    #[track_caller]
    fn report(&self, case: &str, bug: Bug) -> FaultReport {
        let (stop, _) = run(&self.program, self.settings.clone(), &[case]);
        let report = stop.fault().filter(|report| report.bug == bug);
        report.unwrap_or_else(|| panic!("{case} in {}: {stop}", self.program.name())).clone()
    }

    /// The line that has this comment.
    fn marked(&self, mark: &str) -> u32 {
        self.source.lines().position(|line| line.contains(&format!("/* {mark} */"))).unwrap() as u32 + 1
    }

    /// The innermost line that is the program's own.
    fn line_of(&self, frames: &[Frame]) -> Option<u32> {
        frames.iter().filter_map(|frame| frame.line.as_ref()).find(|at| at.file.ends_with(self.file)).map(|at| at.line)
    }

    #[track_caller]
    fn assert_at(&self, frames: &[Frame], mark: &str) {
        assert_eq!(self.line_of(frames), Some(self.marked(mark)), "{mark} in {}: {frames:?}", self.program.name());
    }

    /// The report of a case that is stopped on the line that bears its name.
    #[track_caller]
    fn stopped(&self, case: &str, bug: Bug) -> FaultReport {
        let report = self.report(case, bug);
        self.assert_at(&report.backtrace, case);
        report
    }
}

#[test]
fn a_lost_tag_is_traced_to_its_line() {
    let cases = [
        ("strayed", HowLost::Strayed),
        ("partly_overwritten", HowLost::PartlyOverwritten),
        ("overwritten", HowLost::Overwritten),
        ("copied_as_bytes", HowLost::CopiedAsBytes),
        ("misaligned", HowLost::CopiedToMisalignedPlace),
        ("from_integer", HowLost::MadeFromInteger),
        ("cleared", HowLost::Cleared),
        ("called", HowLost::CopiedAsBytes),
        ("freed", HowLost::Strayed),
        ("written", HowLost::Strayed),
        ("in_another_thread", HowLost::Strayed),
    ];
    for build in TAGS.iter() {
        for (case, how) in cases {
            let bug = if case == "freed" { Bug::BadFree(BadFree::Untagged) } else { Bug::InvalidPointer };
            let report = build.report(case, bug);
            let loss = report.tag_loss.as_ref().unwrap_or_else(|| panic!("{}: {report}", build.program.name()));
            assert_eq!(loss.how, how, "{report}");
            build.assert_at(&loss.place, case);
        }
        assert_eq!(build.report("mended", Bug::UseAfterFree).tag_loss, None);
    }
}

#[test]
fn a_stack_object_ends_with_its_function() {
    let cases = ["returned", "reused", "recursion", "from_alloca", "variable_array", "jumped_over", "written"];
    for build in STACK.iter() {
        for case in cases.into_iter().chain(["thread_gone"]) {
            assert!(build.stopped(case, Bug::UseAfterReturn).stack_object.unwrap().ended.is_some());
        }
        let object = build.report("reused", Bug::UseAfterReturn).stack_object.unwrap();
        assert_eq!(object.size, 4);
        build.assert_at(&object.made, "taken");
        build.assert_at(&object.ended.unwrap(), "ended");
        let report = build.stopped("past_large_array", Bug::OutOfBounds);
        assert!(report.to_string().contains("offset 5001 of 5001 bytes"), "{report}");
    }
}

#[test]
fn live_stack_objects_survive_recursion_jumps_threads_coroutines_signals_and_fork() {
    for build in STACK.iter() {
        let report = succeed(&build.program, build.settings.clone(), &["sound"]).report();
        assert_eq!(report.warnings, [""; 0]);
        let unchecked = succeed(&build.program, Settings::default(), &["sound"]).report();
        assert!(matches!(&unchecked.warnings[..], [only] if only.contains("only --find-bugs makes the checks")));
    }
}

#[test]
fn a_block_of_any_size_ends_at_its_last_byte() {
    for build in BLOCKS.iter() {
        succeed(&build.program, build.settings.clone(), &["every_size"]);
        let report = build.stopped("past_large_block", Bug::OutOfBounds);
        assert!(report.to_string().contains("offset 5001 of 5001 bytes"), "{report}");
    }
}

#[test]
fn a_system_call_is_stopped_for_a_freed_or_short_buffer() {
    let cases = [
        ("freed_buffer", Bug::UseAfterFree, "write", 8),
        ("freed_segment", Bug::UseAfterFree, "writev", 8),
        ("short_buffer", Bug::OutOfBounds, "read", 8),
        ("short_large_buffer", Bug::OutOfBounds, "read", 5001),
        ("short_structure", Bug::OutOfBounds, "fstat", 16),
    ];
    for build in BLOCKS.iter() {
        for (case, bug, call, size) in cases.clone() {
            let report = build.stopped(case, bug);
            assert_eq!(report.system_call.unwrap(), call);
            assert_eq!(report.access.unwrap().is_write, !call.starts_with("write"));
            assert_eq!(report.object.unwrap().size, size);
        }
        succeed(&build.program, build.settings.clone(), &["sound_calls"]);
    }
}

#[test]
fn otherwise_an_over_long_read_fills_what_is_in_bounds() {
    BLOCKS.iter().for_each(|build| drop(succeed(&build.program, Settings::default(), &["over_long_read"])));
}

#[test]
fn a_pool_s_blocks_are_reported_as_the_heap_s_are() {
    for build in BLOCKS.iter() {
        for case in ["pool_in_mapping", "pool_in_block", "pool_in_global"] {
            let report = build.report(case, Bug::UseAfterFree);
            build.assert_at(&report.backtrace, "stale");
            let object = report.object.unwrap();
            build.assert_at(&object.allocated, "handed out");
            build.assert_at(&object.freed.unwrap(), "taken back");
        }
        assert_eq!(build.stopped("pool_overflow", Bug::OutOfBounds).object.unwrap().size, 20);
        assert!(build.stopped("pool_freed_whole", Bug::UseAfterFree).object.unwrap().freed.is_some());
        let twice = build.report("pool_given_back_twice", Bug::BadFree(BadFree::Double));
        build.assert_at(&twice.object.unwrap().freed.unwrap(), "taken back");
    }
}

#[test]
fn exactly_the_unreachable_blocks_are_leaks() {
    for build in BLOCKS.iter() {
        let machine = succeed(&build.program, build.settings.clone(), &["leaks"]);
        let leaks = machine.leaks();
        let found: Vec<_> =
            leaks.iter().map(|leak| (build.line_of(&leak.allocated), leak.blocks, leak.bytes)).collect();
        let expected = [("behind an integer", 3, 300), ("successor", 1, 40), ("handed out", 1, 20), ("ring", 1, 16)];
        assert_eq!(found, expected.map(|(mark, blocks, bytes)| (Some(build.marked(mark)), blocks, bytes)), "{leaks:?}");

        let mut strict = build.settings.clone();
        strict.leak_status = Some(23);
        assert_eq!(run(&build.program, strict.clone(), &["leaks"]).0, Stop::Exited(23));
        succeed(&build.program, strict, &["sound_calls"]);
    }
}
