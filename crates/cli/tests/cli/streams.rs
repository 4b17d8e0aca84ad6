//! A guest's standard streams and temporary files, when they are the host's.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::project::Project;

const ENGINES: [&str; 2] = ["--engine=threads", "--engine=sim"];

#[test]
#[cfg(target_os = "linux")]
fn a_closed_pipe_and_a_full_disk_reach_the_guest() {
    let project = Project::new(
        r#"#include <errno.h>
        #include <signal.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            if (argc > 1) signal(SIGPIPE, SIG_IGN);
            while (write(1, "y\n", 2) == 2) {}
            return errno;
        }"#,
    );
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let full = || Stdio::from(File::options().write(true).open("/dev/full").unwrap());
    for engine in ENGINES {
        let status = |stdout, more: &[&str]| {
            project.command(&["run", "-q", engine, "main.c"]).args(more).stdout(stdout).status().unwrap().code()
        };
        // SIGPIPE, EPIPE and ENOSPC.
        assert_eq!(
            [status(closed(), &[]), status(closed(), &["ignore"]), status(full(), &[])],
            [141, 32, 28].map(Some)
        );
    }
}

#[test]
fn a_guest_converses_through_pipes_and_sim_does_not_see_how_they_cut_the_input() {
    let project = Project::new(
        r#"#include <stdio.h>
        int main(void) { for (int number; scanf("%d", &number) == 1; fflush(stdout)) printf("%d\n", 2 * number); }"#,
    );
    let converse = |engine, pieces: &[&str]| {
        let mut command = project.command(&["run", "-q", engine, "--report=report.json", "main.c"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, mut replies) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        input.write_all(b"1\n").unwrap();
        assert_eq!(replies.next().unwrap().unwrap(), "2");
        for piece in pieces {
            input.write_all(piece.as_bytes()).unwrap();
            std::thread::sleep(Duration::from_millis(80));
        }
        drop(input);
        assert_eq!(replies.map(Result::unwrap).collect::<Vec<_>>(), ["42", "6"]);
        assert!(child.wait().unwrap().success());
        project.report()["elapsed"].clone()
    };
    converse(ENGINES[0], &["2", "1\n3", "\n"]);
    assert_eq!(converse(ENGINES[1], &["2", "1\n3", "\n"]), converse(ENGINES[1], &["21\n3\n"]));
}

#[test]
fn a_pause_does_not_wait_for_a_thread_that_reads_the_hosts_input() {
    let project = Project::new(
        r#"#include <cheri/revoke.h>
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        static void *wait_for_input(void *buffer) { exit(1 + read(0, buffer, 1)); }
        int main(void) {
            pthread_t reader;
            pthread_create(&reader, NULL, wait_for_input, malloc(1));
            for (int i = 0; i < 20; i++) usleep(1000), free(malloc(1)), malloc_revoke_quarantine_force_flush();
        }"#,
    );
    let mut child = project.command(&["run", "-q", "main.c"]).stdin(Stdio::piped()).spawn().unwrap();
    let _still_open = child.stdin.take();
    assert!(child.wait().unwrap().success());
}

#[test]
fn run_keeps_temporary_files_and_compare_keeps_nothing_when_the_guest_faults() {
    let project = Project::new(
        r#"#include <stdio.h>
        #include <sys/stat.h>
        int main(void) {
            if (mkdir("/tmp/kept", 0500) || !fopen("/tmp/kept/file", "w") || !fopen("new", "w")) return 1;
            return *(volatile int *)0;
        }"#,
    );
    fs::create_dir(project.path("private")).unwrap();
    let run = |line: &[&str]| project.command(line).env("TMPDIR", project.path("private")).output().unwrap();
    let left = || fs::read_dir(project.path("private")).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();

    assert!(run(&["compare", "--no-cache", "main.c"]).status.success());
    assert!(left().is_empty() && !project.path("new").exists());

    let output = run(&["run", "--quiet", "main.c"]);
    assert_eq!(output.status.code(), Some(162));
    let [kept] = &left()[..] else { panic!("{:?}", left()) };
    assert!(kept.join("kept/file").exists() && project.path("new").exists());
    assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("kept in {}", kept.display())));
}

#[test]
fn quiet_drops_the_advice_to_grant_a_folder() {
    let project = Project::new("#include <unistd.h>\nint main(void) { return access(\"/etc/passwd\", F_OK) != -1; }");
    let errors = |line: &[&str]| String::from_utf8(project.command(line).output().unwrap().stderr).unwrap();
    assert!(errors(&["run", "main.c"]).contains(r#"--dir "/etc""#));
    assert_eq!(errors(&["run", "--quiet", "main.c"]), "");
}

/// The numbers are those of FreeBSD's `sys/_termios.h`, and Linux's are compared with qemu-user's.
#[test]
#[cfg(target_os = "linux")]
fn a_terminal_reports_its_modes() {
    let project = Project::new(
        r#"#include <stdio.h>
        #include <sys/ioctl.h>
        int main(void) {
        #ifdef __linux__
            unsigned char modes[36];
            if (ioctl(0, TCGETS, modes) != 0) return 1;
            for (int i = 0; i < sizeof modes; i++) printf("%02x ", modes[i]);
        #else
            struct { unsigned input, output, control, local; unsigned char characters[20]; unsigned speeds[2]; } modes;
            if (ioctl(0, TIOCGETA, &modes) != 0) return 1;
            printf("%x %x %x ", modes.input & 0x600, modes.output & 3, modes.local & 0x188);
            printf("%d %d %d %u", modes.characters[8], modes.characters[1], modes.characters[17], modes.speeds[1]);
        #endif
        }"#,
    );
    let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    let output = |command: &mut Command| {
        let output = command.current_dir(&project.0).stdin(terminal.try_clone().unwrap()).output().ok()?;
        assert!(output.status.success(), "{output:?}");
        Some(String::from_utf8(output.stdout).unwrap())
    };
    let modes = "ixon -ixoff opost onlcr isig icanon -echo intr ^A eol undef time 0 115200";
    output(Command::new("stty").args(modes.split(' '))).unwrap();
    assert_eq!(output(&mut project.command(&["run", "-q", "main.c"])).unwrap(), "200 3 180 1 255 0 115200");

    let built = output(Command::new("riscv64-linux-gnu-gcc").args(["-static", "main.c", "-o", "linux"]));
    let Some(expected) = built.and_then(|_| output(Command::new("qemu-riscv64").arg("linux"))) else {
        return capsweep_oracles::skip_without("riscv64-linux-gnu-gcc or qemu-riscv64");
    };
    assert_eq!(output(&mut project.command(&["run", "-q", "linux"])).unwrap(), expected);
}
