//! Machines that start from a snapshot.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use capsweep::cc::{CompileOptions, Compiler, LinkOptions};
use capsweep::revoke::{Block, Port, Profile, Shortage, Strategy};
use capsweep::sim::Schedule;
use capsweep::{Bug, EngineKind, Error, Input, Machine, Program, Settings, Size, SnapshotError, Stop};

use crate::harness::{ALL_STRATEGIES, ENGINES, checked};

const INPUT: &str = "abcdefghijkl";

/// The program at `-O0` and at `-O2`.
fn at_both_levels(file: &str) -> [Program; 2] {
    let compiler = Compiler::new().unwrap();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests/snapshots").join(file);
    [false, true].map(|optimises| {
        let mut options = CompileOptions::default();
        options.optimise = optimises;
        options.inline = optimises;
        let mut linking = LinkOptions::default();
        linking.keep_globals = true;
        let object = compiler.compile_file(&path, &options).unwrap_or_else(|error| panic!("{error}"));
        Program::from_elf(compiler.link(&[object], &linking).unwrap()).unwrap()
    })
}

/// Runs to the end, and gives all that can be seen of the run but the host's time.
fn outcome(mut machine: Machine) -> (Stop, String, serde_json::Value) {
    let stop = machine.run();
    let mut report = machine.report();
    report.host_seconds = 0.0;
    (stop, machine.stdout_text(), serde_json::to_value(report).unwrap())
}

fn busy(program: &Program, mut settings: Settings) -> Machine {
    settings.min_quarantine = Size(32 << 10);
    Machine::builder(program).settings(settings).stdin(INPUT).build().unwrap()
}

/// Runs at least `instructions`, and on to where no thread is in a call.
fn twin_after(original: &mut Machine, instructions: u64) -> Machine {
    let mut budget = instructions;
    loop {
        assert_eq!(original.run_for(budget), Stop::BudgetSpent);
        match original.snapshot() {
            Ok(snapshot) => return snapshot.machine().unwrap(),
            Err(Error::Snapshot(SnapshotError::InCall { .. })) => budget = 97,
            Err(error) => panic!("{error}"),
        }
    }
}

fn assert_twins_agree(program: &Program, settings: &Settings) {
    let mut whole = busy(program, settings.clone());
    assert_eq!(whole.run(), Stop::Exited(0));
    for instructions in [0, whole.instructions() / 5, whole.instructions() / 2] {
        let mut original = busy(program, settings.clone());
        let twin = twin_after(&mut original, instructions);
        let expected = outcome(original);
        assert!(expected.1.ends_with(&format!("{INPUT} {INPUT} 1 1\n")), "{}", expected.1);
        assert_eq!(outcome(twin), expected, "{} after {instructions}", settings.strategy_name());
    }
}

#[test]
fn under_sim_a_machine_from_a_snapshot_goes_on_as_the_original_does() {
    for program in at_both_levels("busy.c") {
        ALL_STRATEGIES.into_iter().for_each(|name| assert_twins_agree(&program, &checked(name, EngineKind::Sim)));
    }
}

#[test]
fn a_snapshot_is_exact_under_other_schedules_and_models() {
    let changes: [fn(&mut Settings); 4] = [
        |settings| settings.sim.schedule = Schedule::Adversarial,
        |settings| (settings.sim.cores, settings.sim.quantum) = (1, 20_000),
        |settings| settings.model.fast_forward = 30_000,
        |settings| (settings.strategy, settings.find_bugs) = (None, true),
    ];
    let [_, program] = at_both_levels("busy.c");
    for change in changes {
        let mut settings = checked("cheriot", EngineKind::Sim);
        change(&mut settings);
        assert_twins_agree(&program, &settings);
    }
}

#[test]
fn under_threads_a_machine_from_a_snapshot_finishes_the_work() {
    for program in at_both_levels("busy.c") {
        let mut original = busy(&program, checked("reloaded", EngineKind::Threads));
        for (stop, output, _) in [twin_after(&mut original, 20_000), original].map(outcome) {
            assert!(stop.is_success() && output.ends_with(&format!("{INPUT} {INPUT} 1 1\n")), "{stop}: {output}");
        }
    }
}

fn call(machine: &mut Machine, function: &str) -> i64 {
    machine.call(function, &[]).unwrap().int()
}

#[test]
fn machines_from_one_snapshot_do_not_see_each_other() {
    for (program, engine) in at_both_levels("served.c").iter().flat_map(|program| ENGINES.map(|it| (program, it))) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("given"), "9").unwrap();
        let builder = Machine::builder(program).settings(checked("reloaded", engine)).dir(folder.path());
        let mut original = builder.io(|io| io.scratch = true).build().unwrap();
        call(&mut original, "set_up");
        let before_any_change = original.snapshot().unwrap();
        original.call("add", &[1.into()]).unwrap();
        let snapshot = original.snapshot().unwrap();

        let check = |machine: &mut Machine, digit: i64, digits: i64, total: i64| {
            assert_eq!(machine.call("add", &[digit.into()]).unwrap().int(), total);
            assert_eq!(machine.stdout_text(), digits.to_string());
            assert_eq!(call(machine, "journal_by_alias"), digits);
            assert_eq!(call(machine, "given_file").to_string(), format!("9{digits}"));
            assert_eq!(machine.report().revocation.epochs, 0);
            call(machine, "release");
            machine.revoke().unwrap();
            let Err(Error::Stopped(stop)) = machine.call("use", &[]) else { panic!("the pointer still works") };
            let fault = stop.fault().unwrap();
            assert!(fault.bug == Bug::UseAfterFree && fault.to_string().contains("set_up"), "{fault}");
        };
        check(&mut original, 2, 12, 3);
        drop(original);
        std::thread::scope(|scope| {
            for digit in [3, 4] {
                let snapshot = &snapshot;
                scope.spawn(move || check(&mut snapshot.machine().unwrap(), digit, 10 + digit, 1 + digit));
            }
        });
        let mut grandchild = snapshot.machine().unwrap().snapshot().unwrap().machine().unwrap();
        drop(snapshot);
        check(&mut grandchild, 5, 15, 6);
        check(&mut before_any_change.machine().unwrap(), 7, 7, 7);
        assert_eq!(std::fs::read(folder.path().join("given")).unwrap(), b"9");
    }
}

/// Counts allocations. Its clones do too, unless it is forgetful.
#[derive(Default)]
struct Counting {
    allocations: AtomicU64,
    is_forgetful: bool,
}

impl Clone for Counting {
    fn clone(&self) -> Self {
        let allocations = if self.is_forgetful { 0 } else { self.allocations.load(Relaxed) };
        Self { allocations: allocations.into(), ..*self }
    }
}

impl Strategy for Counting {
    fn profile(&self) -> Profile {
        Profile::new("counting", "Counts allocations")
    }

    fn on_allocate(&self, _: Block, _: &mut Port) -> Result<u32, Shortage> {
        self.allocations.fetch_add(1, Relaxed);
        Ok(0)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        vec![("allocations", self.allocations.load(Relaxed))]
    }
}

fn refusal(machine: &mut Machine) -> SnapshotError {
    match machine.snapshot() {
        Err(Error::Snapshot(cause)) => cause,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_outside_strategy_has_its_own_state_in_each_machine() {
    let program = Program::from_c("#include <stdlib.h>\nint main(void) { free(malloc(1)); }").unwrap();
    let after_one_block = |is_forgetful| {
        let strategy = Counting { is_forgetful, ..Counting::default() };
        let mut machine = Machine::builder(&program).strategy(strategy).build().unwrap();
        machine.buffer(b"one").unwrap();
        machine
    };
    let snapshot = after_one_block(false).snapshot().unwrap();
    for further in [3, 1] {
        let mut machine = snapshot.machine().unwrap();
        (0..further).for_each(|_| drop(machine.buffer(b"more").unwrap()));
        assert_eq!(machine.report().counters["allocations"], 1 + further);
    }
    assert!(matches!(refusal(&mut after_one_block(true)), SnapshotError::Strategy("counting")));
}

#[test]
fn what_cannot_be_copied_is_refused_and_the_machine_goes_on() {
    let [_, program] = at_both_levels("served.c");
    let mut machine = Machine::builder(&program).sim(0).io(|io| io.scratch = true).build().unwrap();
    call(&mut machine, "set_up");
    for (make, undo, cause) in [
        ("open_pipe", "close_pipe", "descriptor 4 is a pipe"),
        ("map_file", "unmap_file", "mapped a file"),
        ("lock_file", "unlock_file", "holds a lock"),
    ] {
        call(&mut machine, make);
        let refusal = refusal(&mut machine).to_string();
        assert!(refusal.contains(cause), "{refusal}");
        call(&mut machine, undo);
        machine.snapshot().unwrap();
    }
    machine.run_to("with_child").unwrap();
    assert!(matches!(refusal(&mut machine), SnapshotError::Children));
    machine.run_to("with_sleeper").unwrap();
    assert!(matches!(refusal(&mut machine), SnapshotError::InCall { .. }));
    machine.run_to("alone").unwrap();
    assert_eq!(outcome(machine.snapshot().unwrap().machine().unwrap()).0, Stop::Exited(0));
    assert_eq!(machine.run(), Stop::Exited(0));
    assert!(matches!(machine.snapshot(), Err(Error::Stopped(Stop::Exited(0)))));

    let folder = tempfile::tempdir().unwrap();
    let mut writing = Machine::builder(&program).dir(folder.path()).build().unwrap();
    assert!(matches!(refusal(&mut writing), SnapshotError::WritableFolder(_)));
    let mut reading = Machine::builder(&program).io(|io| io.stdin = Input::Inherit).build().unwrap();
    assert!(matches!(refusal(&mut reading), SnapshotError::HostInput(0)));
}
