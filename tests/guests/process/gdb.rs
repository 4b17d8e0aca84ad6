//! Sessions with the real gdb, over loopback.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use capsweep::{Bug, Machine, Program, Signal, Stop};

use super::{both_levels, compile, compile_with};
use crate::harness::{ENGINES, checked, skip_without};

/// Runs gdb's `commands` against a program, and gives all that gdb printed.
pub(super) fn transcript(machine: &mut Machine, commands: &[&str]) -> Option<(Stop, String)> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = Command::new("gdb-multiarch");
    command.args(["-nx", "-batch", "-ex", &format!("target remote {}", listener.local_addr().unwrap())]);
    command
        .args(commands.iter().flat_map(|command| ["-ex", command]))
        .stdout(writer.try_clone().unwrap())
        .stderr(writer);
    let Ok(mut gdb) = command.spawn() else {
        skip_without("gdb-multiarch");
        return None;
    };
    drop(command);
    // gdb would wait for room in the pipe, and the machine for gdb.
    let output = std::thread::spawn(|| std::io::read_to_string(reader).unwrap());
    let stop = machine.debug(&listener.accept().unwrap().0).unwrap();
    let output = output.join().unwrap();
    gdb.wait().unwrap();
    assert!(!output.contains("OS ABI"), "{output}");
    Some((stop, output))
}

pub(super) fn assert_says_in_order(output: &str, expected: &[&str]) {
    expected.iter().fold(output, |rest, text| {
        rest.split_once(text).unwrap_or_else(|| panic!("gdb did not go on to say `{text}`:\n{output}")).1
    });
}

/// Runs gdb's `commands` against a program, and checks that its output has each of `expected`, in order.
fn session(mut machine: Machine, commands: &[&str], expected: &[&str]) -> Option<Stop> {
    let (stop, output) = transcript(&mut machine, commands)?;
    assert_says_in_order(&output, expected);
    Some(stop)
}

#[test]
fn breakpoints_steps_threads_and_memory() {
    let script = [
        ("break main", "debugged.c"),
        ("continue", "Breakpoint 1, main"),
        ("tbreak debugged.c:16", "line 16"),
        ("continue", "*shared = 7"),
        ("next", "pthread_create"),
        ("x/d *(long *)&shared", "\t7\n"),
        ("monitor cap shared", "state: live"),
        ("break worker", "Breakpoint 3"),
        ("continue", "Thread 2 hit Breakpoint 3, worker"),
        ("info threads", "* 2"),
        ("backtrace", "#1"),
        ("finish", "in run_thread"),
        ("monitor cap shared", "state: freed, and not revoked yet"),
        ("monitor revoke", "epochs completed: 1"),
        ("monitor cap shared", "state: revoked"),
        ("stepi", ""),
        ("monitor cap csp", "[rwRW,"),
        ("set {long}&status = 5", ""),
        ("continue", "exited with code 05"),
    ];
    let program = compile("debugged.c");
    for engine in ENGINES {
        let machine = Machine::builder(&program).settings(checked("reloaded", engine)).build().unwrap();
        let stop = session(machine, &script.map(|step| step.0), &script.map(|step| step.1));
        assert!(stop.is_none_or(|stop| stop == Stop::Exited(5)));
    }
}

#[test]
fn watchpoints_see_stores_loads_calls_and_cleared_tags() {
    let script = [
        ("tbreak main", "watched.c"),
        ("continue", "main"),
        ("watch *(int *)&counter", "Hardware watchpoint"),
        ("continue", "Old value = 0\nNew value = 1"),
        ("delete", ""),
        ("rwatch *(int *)&counter", "Hardware read watchpoint"),
        ("continue", "Value = 1"),
        ("delete", ""),
        ("awatch *(int *)&counter", "Hardware access"),
        ("continue", "Old value = 1\nNew value = 3\nwork"),
        ("delete", ""),
        ("watch *(int *)&swapped", "Hardware watchpoint"),
        ("continue", "New value = 9"),
        ("watch *(char (*)[4])&buffer", "Hardware watchpoint"),
        ("continue", "New value = \"abc\""),
        ("backtrace", "watched.c:28"),
        ("monitor watch-tag overwritten", "watching the tag"),
        ("monitor watch-tag read_over", "watching the tag"),
        ("monitor watch-tag revoked", "watching the tag"),
        ("monitor watch-tag 0x1001", "no capability can be stored at 0x1001"),
        ("continue", "watched.c:31\n"),
        ("continue", "was cleared by a system call"),
        ("backtrace", "watched.c:32"),
        ("continue", "was cleared by revocation"),
        ("monitor cap revoked", "state: revoked"),
        ("continue", "exited with code 014"),
    ];
    for options in both_levels() {
        let program = compile_with("watched.c", &options);
        for engine in ENGINES {
            let machine = Machine::builder(&program).settings(checked("reloaded", engine)).build().unwrap();
            let stop = session(machine, &script.map(|step| step.0), &script.map(|step| step.1));
            assert!(stop.is_none_or(|stop| stop == Stop::Exited(12)));
        }
    }
}

#[test]
fn gdb_decides_on_each_signal_and_steps_over_a_wait_for_another_thread() {
    let script = [
        ("break signalled.c:29", "line 29"),
        ("continue", "received signal SIGUSR1"),
        ("continue", "received signal SIGUSR1"),
        ("signal 0", "received signal SIGPIPE"),
        ("continue", "received signal SIGTERM"),
        ("signal SIGUSR2", "received signal SIG65"),
        ("continue", "may_start = 1"),
        ("next", "while (!is_done)"),
        ("next", "pthread_join"),
        ("next", "return caught"),
        ("continue", "exited with code"),
    ];
    let program = compile("signalled.c");
    for engine in ENGINES {
        let machine = Machine::builder(&program).settings(checked("reloaded", engine)).build().unwrap();
        let stop = session(machine, &script.map(|step| step.0), &script.map(|step| step.1));
        // One SIGUSR1, the SIGUSR2 that replaced SIGTERM, and SIGRTMIN.
        assert!(stop.is_none_or(|stop| stop == Stop::Exited(30 + 31 + 65)));
    }
}

#[test]
fn children_run_on_after_the_debugged_process_has_exited() {
    let source = "#include <stdio.h>\n#include <unistd.h>
        int main(void) { if (fork() == 0) { while (getppid() != 1) usleep(100); puts(\"done\"); } }";
    let machine = Machine::new(&Program::from_c(source).unwrap()).unwrap();
    let stop = session(machine, &["continue"], &["exited normally"]);
    assert!(stop.is_none_or(|stop| stop == Stop::Exited(0)));
}

#[test]
fn a_fault_stops_the_program_before_it_dies() {
    let builder = Machine::builder(&compile("debugged.c")).args(["fault"]);
    let machine = builder.configure(|settings| settings.revoke_on_free = true).build().unwrap();
    let expected = ["use after free", "received signal SIGSEGV", "*shared = 8", "revoked by", "terminated with signal"];
    let stop = session(machine, &["continue", "monitor fault", "continue"], &expected);
    assert!(stop.is_none_or(|stop| stop.fault().is_some_and(|fault| fault.bug == Bug::UseAfterFree)));
}

#[test]
fn a_program_runs_on_when_gdb_detaches() {
    let machine = Machine::new(&compile("debugged.c")).unwrap();
    let stop = session(machine, &["break worker", "continue", "detach"], &["Breakpoint 1, worker", "detached"]);
    assert!(stop.is_none_or(|stop| stop == Stop::Exited(1)));
}

#[test]
fn the_library_of_a_dynamic_executable_has_symbols() {
    let machine = Machine::new(&Program::from_elf(super::dynamic::executable("libc.so.7", "puts")).unwrap()).unwrap();
    let stop = session(
        machine,
        &["break puts", "continue", "x/s $a0", "kill"],
        &["Breakpoint 1, puts", "\"hello\"", "killed]"],
    );
    assert!(stop.is_none_or(|stop| stop == Stop::Killed(Signal::KILL)));
}

#[test]
fn a_running_program_can_be_interrupted_and_killed() {
    let program = Program::from_c("int main(void) { for (;;) {} }").unwrap();
    for engine in ENGINES {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let gdb = std::thread::spawn(move || {
            client.write_all(b"$c#63").unwrap();
            std::thread::sleep(std::time::Duration::from_millis(20));
            client.write_all(b"\x03$k#6b").unwrap();
            std::io::read_to_string(client).unwrap()
        });
        let mut machine = Machine::builder(&program).settings(checked("reloaded", engine)).build().unwrap();
        assert_eq!(machine.debug(&listener.accept().unwrap().0).unwrap(), Stop::Killed(Signal::KILL));
        assert!(gdb.join().unwrap().contains("$T02"));
    }
}
