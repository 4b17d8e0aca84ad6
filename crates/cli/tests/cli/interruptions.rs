//! Signals that ask a command to end.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::project::Project;

const SIGNALS: [(&str, i32); 3] = [("HUP", 1), ("INT", 2), ("TERM", 15)];

/// Starts capsweep through `env`, which sets how it inherits `SIGHUP`.
fn start(project: &Project, hangups: &str, line: &str) -> Child {
    let mut command = Command::new("env");
    command.args([hangups, env!("CARGO_BIN_EXE_capsweep")]).args(line.split(' ')).current_dir(&project.0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn await_a_line(child: &mut Child) {
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
}

fn send(signal: &str, child: &Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
}

const BUSY_OR_READING: &str = r#"#include <unistd.h>
    int main(int argc, char **argv) { char c; write(1, "up\n", 3); for (;;) if (argc > 1) read(0, &c, 1); }"#;

#[test]
fn each_signal_stops_a_busy_or_waiting_guest_and_still_writes_the_report() {
    let project = Project::new(BUSY_OR_READING);
    for (name, number) in SIGNALS {
        for extra in ["--engine=threads", "--engine=sim", "--engine=threads wait", "--engine=sim wait"] {
            project.write("report.json", "old");
            let mut child = start(&project, "--default-signal", &format!("run --report report.json main.c {extra}"));
            let _kept_open = child.stdin.take();
            await_a_line(&mut child);
            assert_eq!(project.read("report.json"), "old");
            // As `timeout` does.
            send(name, &child);
            send(name, &child);
            assert_eq!(child.wait().unwrap().code(), Some(128 + number), "{name} {extra}");
            assert_eq!(project.report()["exit"]["signal"], number);
        }
    }
}

#[test]
fn nohup_still_shields_a_run() {
    let project = Project::new(BUSY_OR_READING);
    let mut child = start(&project, "--ignore-signal=HUP", "run main.c");
    await_a_line(&mut child);
    send("HUP", &child);
    send("TERM", &child);
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

#[test]
fn the_command_says_which_process_it_waits_for_and_can_be_stopped_meanwhile() {
    let project = Project::new("#include <unistd.h>\nint main(void) { if (fork() == 0) for (;;) {} }");
    for engine in ["threads", "sim"] {
        let mut child = start(&project, "--default-signal", &format!("run --engine {engine} main.c"));
        let mut words = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(words.next().unwrap().unwrap().ends_with("has exited with status 0; waiting for process 101"));
        send("TERM", &child);
        assert_eq!(child.wait().unwrap().code(), Some(143));
    }
}

#[test]
fn an_interrupted_comparison_counts_only_finished_runs_and_keeps_old_outputs() {
    let project = Project::new("int main(int argc, char **argv) { while (argc > 1) {} }");
    project.write(
        "suite.toml",
        "[[program]]\npath = 'main.c'\n[[program]]\npath = 'main.c'\nname = 'endless'\nargs = [1]",
    );
    project.write("out.csv", "old");
    let line = "compare suite.toml --strategies reloaded --jobs 1 --cache runs --csv out.csv";
    let child = start(&project, "--default-signal", line);
    let is_a_run = |entry: &std::fs::DirEntry| entry.path().extension().is_some_and(|extension| extension == "json");
    while std::fs::read_dir(project.path("runs")).into_iter().flatten().flatten().filter(is_a_run).count() < 2 {
        std::thread::sleep(Duration::from_millis(10));
    }
    send("TERM", &child);
    let output = child.wait_with_output().unwrap();
    let words = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(143) && words.contains("after 2 of 4 runs"), "{words}");
    assert_eq!(project.read("out.csv"), "old");
}
