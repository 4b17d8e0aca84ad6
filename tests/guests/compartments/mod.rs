//! Compartments. `caller.c` holds the assertions, and `callee.c` does its worst.

mod examples;

use std::path::Path;
use std::sync::LazyLock;

use capsweep::{Capability, EngineKind, Error, Machine, Perms, Program, Registers, Settings, SnapshotError, Stop};

use crate::harness::{SAFE_STRATEGIES, checked, on_both_engines};

static CALLER: LazyLock<Program> = LazyLock::new(|| compile("tests/guests/compartments/caller.c"));
static CALLEE: LazyLock<Program> = LazyLock::new(|| compile("tests/guests/compartments/callee.c"));

fn compile(path: &str) -> Program {
    Program::open(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn machine(case: &str, settings: Settings) -> Machine {
    Machine::builder(&CALLER).settings(settings).args([case]).stdin(CALLEE.bytes()).build().unwrap()
}

fn assert_finishes(machine: &mut Machine) {
    let (stop, settings) = (machine.run(), machine.settings());
    let errors = String::from_utf8_lossy(&machine.stderr()).into_owned();
    assert!(stop.is_success(), "under {} on {:?}: {stop}\n{errors}", settings.strategy_name(), settings.engine);
}

fn passes(case: &str) {
    on_both_engines(&SAFE_STRATEGIES).into_iter().for_each(|settings| assert_finishes(&mut machine(case, settings)));
}

macro_rules! cases {
    ($($test:ident: $case:literal,)*) => {$(
        #[test]
        fn $test() {
            passes($case);
        }
    )*};
}

cases! {
    compartment_calls_pass_arguments_and_results: "calls",
    compartment_cannot_keep_a_lent_pointer: "lending",
    compartment_cannot_read_its_caller_s_stack: "stacks",
    compartment_cannot_unseal_or_reach_another: "seals",
    compartment_cannot_use_a_freed_pointer_after_an_epoch: "revocation",
    compartment_call_does_not_hide_saved_registers_from_the_revoker: "trusted_stack",
    compartment_faults_and_a_full_trusted_stack_are_errors: "faults",
    compartment_needs_permission_for_system_calls: "system_calls",
    compartment_allocates_within_its_quota_and_frees_only_its_own: "quota",
    compartment_creation_and_destruction_check_their_arguments: "lifetime",
    compartment_serves_several_threads: "threads",
    compartment_call_defers_signal_handlers: "signals",
    compartment_survives_fork: "forking",
}

#[test]
fn compartment_can_use_a_freed_pointer_without_revocation() {
    for case in ["revocation", "trusted_stack"] {
        let mut machine = machine(case, checked("paint-sync", EngineKind::Sim));
        assert!(!machine.run().is_success());
        assert!(String::from_utf8_lossy(&machine.stderr()).contains("== -1 && errno == 14"));
    }
}

#[test]
fn compartment_stack_is_clean_without_the_high_water_mark() {
    let mut settings = checked("reloaded", EngineKind::Sim);
    settings.set("compartments.high_water_mark", "false").unwrap();
    settings.set("compartments.stack_bytes", "20000").unwrap();
    assert_finishes(&mut machine("stacks", settings));
}

#[test]
fn compartment_fault_is_explained_in_a_warning() {
    let mut machine = machine("revocation", checked("reloaded", EngineKind::Sim));
    assert_finishes(&mut machine);
    let warnings = machine.report().warnings;
    assert!(
        matches!(&warnings[..], [only] if only.contains("callee.c:") && only.contains("tag violation")),
        "{warnings:?}"
    );
    let (fault, object) = warnings[0].split_once("allocated in").unwrap();
    assert!(fault.contains("use after free") && fault.contains(" | ") && object.contains(".c:"), "{warnings:?}");
}

/// Steps until the thread changes sides, and gives its registers before and after. Just before it does, whatever the
/// crossing does not need is filled with secrets.
fn cross(machine: &mut Machine, needed: &[usize]) -> (Registers, Registers) {
    const ECALL: [u8; 4] = [0x73, 0, 0, 0];
    let thread = machine.main_thread();
    loop {
        let (mut before, mut instruction) = (machine.registers(thread).unwrap(), [0; 4]);
        machine.read(before.pcc.address(), &mut instruction).unwrap();
        let crosses = instruction == ECALL && matches!(before.x[5].address(), 0x10202 | 0x10203);
        if crosses {
            let secret = before.pcc;
            (6..32).filter(|number| !needed.contains(number)).for_each(|number| before.x[number] = secret);
            before.f.iter_mut().filter(|bits| **bits == 0).for_each(|bits| *bits = secret.address());
            before.fcsr |= 1;
            machine.update_registers(thread, |registers| *registers = before.clone()).unwrap();
        }
        assert_eq!(machine.run_for(1), Stop::BudgetSpent);
        if crosses {
            return (before, machine.registers(thread).unwrap());
        }
    }
}

#[test]
fn compartment_cannot_read_its_caller_s_registers_or_leave_its_own() {
    let saved = [8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];
    for settings in on_both_engines(&SAFE_STRATEGIES) {
        let mut machine = machine("registers", settings);
        machine.run_to("__compartment_call").unwrap();
        let (caller, entered) = cross(&mut machine, &[&saved[..], &[10, 11, 12, 13, 14, 15, 16, 17]].concat());
        let (stack, data) = (entered.x[2], entered.x[3]);
        let mut expected = [Capability::NULL; 32];
        expected[10..16].copy_from_slice(&caller.x[12..18]);
        (expected[2], expected[3], expected[16]) = (stack, data, Capability::from_int(entered.x[16].address()));
        assert_eq!((entered.x, entered.f, entered.fcsr, entered.ddc), (expected, [0; 32], 0, Capability::NULL));
        assert!(!stack.permits(Perms::GLOBAL) && !stack.covers(caller.x[2].address(), 1));
        assert!(entered.pcc.covers(data.base(), 1) && !entered.pcc.covers(caller.pcc.address(), 1));
        assert!(!entered.pcc.permits(Perms::SYSCALL) && !data.permits(Perms::STORE_LOCAL));

        let (_, returned) = cross(&mut machine, &[10]);
        let (mut expected, mut floats) = ([Capability::NULL; 32], [0; 32]);
        expected[1..5].copy_from_slice(&caller.x[1..5]);
        expected[10] = Capability::from_int(15);
        saved.iter().for_each(|&number| (expected[number], floats[number]) = (caller.x[number], caller.f[number]));
        assert_eq!((returned.x, returned.f, returned.fcsr), (expected, floats, caller.fcsr));
        assert_finishes(&mut machine);
    }
}

#[test]
fn a_snapshot_can_be_taken_between_calls_to_compartments() {
    let mut original = machine("calls", checked("cheriot", EngineKind::Sim));
    let mut run_until = |is_inside: bool| loop {
        assert_eq!(original.run_for(11), Stop::BudgetSpent);
        match original.snapshot() {
            Ok(snapshot) if !is_inside => return Some(snapshot),
            Err(Error::Snapshot(SnapshotError::InCompartment { .. })) if is_inside => return None,
            Ok(_) | Err(Error::Snapshot(SnapshotError::InCompartment { .. })) => {}
            Err(error) => panic!("{error}"),
        }
    };
    run_until(true);
    let mut twin = run_until(false).unwrap().machine().unwrap();
    assert_finishes(&mut original);
    assert_finishes(&mut twin);
    assert_eq!(twin.report().elapsed, original.report().elapsed);
}
