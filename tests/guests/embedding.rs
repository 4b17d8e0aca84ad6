//! The library, as an embedder uses it.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use capsweep::strategies::{Cherivoke, Picasso};
use capsweep::{Bug, EngineKind, Errno, Error, Event, Machine, MachineBuilder, Program, Reg, Report, Signal, Stop};

use crate::harness::ENGINES;

static LIBRARY: LazyLock<Program> = LazyLock::new(|| Program::from_c(include_str!("embedding.c")).unwrap());

fn builder(engine: EngineKind, mode: &str) -> MachineBuilder {
    Machine::builder(&LIBRARY).configure(|settings| settings.engine = engine).args([mode])
}

fn machines(mode: &str) -> [Machine; 2] {
    ENGINES.map(|engine| builder(engine, mode).build().unwrap())
}

#[test]
fn a_run_in_pieces_is_the_same_run() {
    for engine in ENGINES {
        let build = || builder(engine, "echo").stdin("some input").build().unwrap();
        let (mut whole, mut pieces) = (build(), build());
        assert_eq!(whole.run(), Stop::Exited(1000));
        let mut spent = 0;
        while pieces.run_for(97) == Stop::BudgetSpent {
            spent += 97;
            assert_eq!(pieces.instructions(), spent);
        }
        assert_eq!((pieces.run(), pieces.stdout_text()), (Stop::Exited(1000), "some input".into()));
        assert_eq!((pieces.instructions(), pieces.report().exit.code), (whole.instructions(), Some(1000)));
    }
}

#[test]
fn many_threads_never_pass_the_instruction_limit() {
    for engine in ENGINES {
        let limited = builder(engine, "spin").configure(|settings| settings.max_instructions = Some(1_234_567));
        let mut machine = limited.build().unwrap();
        assert_eq!((machine.run(), machine.instructions()), (Stop::InstructionLimit, 1_234_567));
        assert_eq!(machine.run(), Stop::InstructionLimit);
    }
}

#[test]
fn another_thread_can_cancel_a_run_and_it_can_go_on() {
    for mut machine in machines("spin") {
        assert_eq!(machine.run_for(1_000_000), Stop::BudgetSpent);
        let canceller = machine.canceller();
        std::thread::spawn(move || canceller.cancel());
        assert_eq!(machine.run(), Stop::Cancelled);
        assert_eq!((machine.threads().len(), machine.run_for(1000)), (4, Stop::BudgetSpent));
        assert_eq!(machine.kill(Signal::TERM).exit_status(), 143);
    }
}

#[test]
fn tokio_can_await_a_run_and_time_it_out() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    for (mut quick, mut endless) in machines("echo").into_iter().zip(machines("spin")) {
        let task = runtime.spawn(async move {
            assert!(tokio::time::timeout(Duration::from_millis(10), endless.run_async()).await.is_err());
            (quick.run_async().await, endless.run_for(10))
        });
        assert_eq!(runtime.block_on(task).unwrap(), (Stop::Exited(1000), Stop::BudgetSpent));
    }
}

#[test]
fn registers_and_memory_can_be_read_and_written_with_their_tags() {
    for mut machine in machines("echo") {
        let thread = machine.run_to("main").unwrap();
        let argv = machine.registers(thread).unwrap().x[Reg::A1.index()];
        let [name, mode] = [0, 16].map(|offset| machine.read_capability(argv.address() + offset).unwrap());
        assert!(mode.is_tagged() && mode.length() == 5);

        machine.write(argv.address(), &[name.address() as u8]).unwrap();
        assert_eq!(machine.read_capability(argv.address()).unwrap(), name.without_tag());
        machine.write_capability(argv.address(), mode).unwrap();
        machine
            .update_registers(thread, |registers| registers.x[Reg::A0.index()] = capsweep::Capability::from_int(1))
            .unwrap();
        machine.write(machine.symbol("status").unwrap(), &42i32.to_le_bytes()).unwrap();
        assert_eq!(machine.run(), Stop::Exited(42));
        assert!(matches!(machine.read(0, &mut [0]), Err(Error::Memory(_))));
    }
}

#[test]
fn the_host_calls_guest_functions_with_bounded_buffers() {
    for mut machine in machines("echo") {
        let text = machine.buffer(b"abc\0").unwrap();
        let copy = machine.call("shout", &[(&text).into()]).unwrap().pointer();
        assert_eq!(machine.read_through(&copy, 4).unwrap(), b"ABC\0");
        assert_eq!(machine.call("scale", &[1.5.into(), (-4).into()]).unwrap().double(), -6.0);
        assert!(matches!(machine.call("whisper", &[]), Err(Error::NoSuchSymbol(_))));

        let unterminated = machine.buffer(b"abc").unwrap();
        let Err(Error::Stopped(stop)) = machine.call("shout", &[(&unterminated).into()]) else { panic!("it returned") };
        assert_eq!(stop.fault().unwrap().bug, Bug::OutOfBounds);
    }
}

#[test]
fn a_fault_abandons_the_call_and_leaves_the_machine_usable() {
    for mut machine in machines("echo") {
        let block = machine.buffer(b"abc").unwrap();
        let mut bug_in = |function, argument| match machine.call(function, &[argument]) {
            Err(Error::Stopped(Stop::Faulted(fault))) => Some(fault.bug.clone()),
            other => other.map(|_| None).unwrap(),
        };
        assert_eq!(bug_in("shout", (&block).into()), Some(Bug::OutOfBounds));
        assert_eq!(bug_in("insist", 0.into()), Some(Bug::Abort));
        assert_eq!(bug_in("discard", (&block).into()), None);
        assert!(matches!(bug_in("discard", (&block).into()), Some(Bug::BadFree(_))));
        assert_eq!(machine.call("insist", &[7.into()]).unwrap().int(), 7);
        assert_eq!(machine.run(), Stop::Exited(1000));
    }
}

#[test]
fn so_does_a_deadlock() {
    let mut machine = builder(EngineKind::Sim, "echo").build().unwrap();
    assert!(matches!(machine.call("wait_for_ever", &[]), Err(Error::Stopped(Stop::Deadlocked(_)))));
    assert_eq!(machine.call("insist", &[7.into()]).unwrap().int(), 7);
    assert_eq!(machine.run(), Stop::Exited(1000));
}

#[test]
fn a_cancelled_call_does_not_go_on_with_the_program() {
    for mut machine in machines("echo") {
        machine.run_to("main").unwrap();
        machine.canceller().cancel();
        assert!(matches!(machine.call("spin", &[]), Err(Error::Stopped(Stop::Cancelled))));
        let allocations = machine.report().heap.allocations;
        assert_eq!(machine.call("scale", &[1.0.into(), 2.into()]).unwrap().double(), 2.0);
        assert_eq!(machine.run(), Stop::Exited(1000));
        assert!(machine.report().heap.allocations.unwrap() <= allocations.unwrap() + 1);
    }
}

#[test]
fn a_forced_epoch_revokes_the_hosts_pointers_too_and_is_observed() {
    for engine in ENGINES {
        let events = Arc::new(Mutex::new(Vec::new()));
        let log = events.clone();
        let observed = builder(engine, "echo").observe(move |event| log.lock().unwrap().push(event));
        let mut machine = observed.strategy(Cherivoke::default()).build().unwrap();
        let buffer = machine.buffer(&[0; 32]).unwrap();
        let original = buffer.capability();
        machine.free(&buffer).unwrap();
        assert_eq!(buffer.capability(), original);
        machine.revoke().unwrap();
        assert_eq!(buffer.capability(), original.without_tag());
        assert!(machine.call("shout", &[(&buffer).into()]).is_err());

        let events = events.lock().unwrap();
        assert_eq!(events[..3], [Event::Allocated(original), Event::Freed(original), Event::EpochBegan(1)]);
        assert!(matches!(events[3], Event::EpochEnded { number: 1, bytes_released: 32, .. }));
        assert!(matches!(events.last(), Some(Event::Fault { .. })));
    }
}

#[test]
fn a_use_after_free_is_a_typed_stop_with_both_sites() {
    let mut machine = builder(EngineKind::Sim, "echo").strategy(Picasso::default()).build().unwrap();
    let text = machine.buffer(b"\0").unwrap();
    let copy = machine.call("shout", &[(&text).into()]).unwrap().pointer();
    machine.call("discard", &[(&copy).into()]).unwrap();
    let Err(Error::Stopped(Stop::Faulted(fault))) = machine.call("shout", &[(&copy).into()]) else {
        panic!("no fault")
    };
    let object = fault.object.as_ref().unwrap();
    let sites = [&object.allocated[0], &object.freed.as_ref().unwrap()[0]].map(|frame| frame.function.as_deref());
    assert_eq!((&fault.bug, sites), (&Bug::UseAfterFree, [Some("shout"), Some("discard")]));
}

#[test]
fn the_host_serves_a_system_call_within_the_guests_bounds() {
    for engine in ENGINES {
        let reverse = builder(engine, "host").syscall(0x20000, |call| {
            let mut bytes = call.read(0, call.int(1) as usize)?;
            bytes.reverse();
            call.write(0, &bytes).map(|()| 0)
        });
        let mut machine = reverse.build().unwrap();
        assert_eq!(
            (machine.run(), machine.stdout_text()),
            (Stop::Exited(Errno::EFAULT.freebsd().into()), "cba".into())
        );
    }
}

#[test]
fn a_stored_report_and_its_settings_read_back() {
    let [mut machine, _] = machines("echo");
    machine.run();
    let report = machine.report();
    assert_eq!(
        serde_json::from_str::<Report>(&serde_json::to_string(&report).unwrap()).unwrap().settings,
        report.settings
    );
}
