//! The executables of `capsweep-cc`, started as any other program is.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::project::Project;

const SURROUNDINGS: &str = r#"
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/stat.h>
    #include <unistd.h>
    static void show(const char *path) {
        char line[32];
        printf("%s", fgets(line, sizeof line, fopen(path, "r")));
    }
    int main(int count, char **arguments) {
        for (int i = 0; i < count; i++) printf("[%s]", arguments[i]);
        printf("%zx %o %d\n", (size_t)(unsigned char)*getenv("BYTE"), umask(0), getpid() == atoi(getenv("ID")));
        printf("%d\n", signal(SIGHUP, SIG_DFL) == SIG_IGN);
        show("../outside");
        show("/dev/fd/7");
        show("/dev/stdin");
        return 3;
    }"#;

#[test]
fn a_program_finds_what_a_native_build_finds() {
    let project = Project::new(SURROUNDINGS);
    project.shell("mkdir host guest; cc main.c -o host/main; capsweep-cc main.c -o guest/main; echo out >outside");
    let [host, guest] = ["host", "guest"].map(|folder| {
        let start = r#"ID=$$ exec ./main -- --help "" "a b""#;
        let surround = r"trap '' HUP; umask 027; export BYTE=$(printf '\351')";
        project.shell(&format!("cd {folder}; {surround}; echo in | sh -c '{start}' 7<../outside || echo $?"))
    });
    assert!(host.stdout.ends_with("e9 27 1\n1\nout\nout\nin\n3\n"), "{}", host.stdout);
    assert_eq!((guest.stdout, &*guest.stderr), (host.stdout, ""));
}

#[test]
fn options_come_from_a_variable_and_only_a_fault_is_told() {
    let project = Project::new("#include <stdlib.h>\nint main(void) { char *p = malloc(1); free(p); return *p & 0; }");
    assert_eq!(project.shell("capsweep-cc main.c && ./a.out").stderr, "");
    let found =
        project.shell("SECRET=hidden CAPSWEEP_OPTIONS=\"--find-bugs --report 'report.json'\" ./a.out || echo $?");
    assert_eq!(found.stdout, "162\n");
    assert!(found.stderr.contains("use after free") && found.stderr.contains("main.c:2"), "{}", found.stderr);
    assert!(project.report()["stop"] == "faulted" && !project.read("report.json").contains("hidden"));
    assert!(project.shell("CAPSWEEP_OPTIONS=-v ./a.out").stderr.contains("exited with status 0"));
    for (options, cause) in [("--frobnicate", "--frobnicate"), ("\\'", "not closed")] {
        let refused = project.shell(&format!("CAPSWEEP_OPTIONS={options} ./a.out || echo $?"));
        assert!(refused.stdout == "125\n" && refused.stderr.starts_with("capsweep: CAPSWEEP_OPTIONS: "));
        assert!(refused.stderr.contains(cause), "{}", refused.stderr);
    }
}

#[test]
fn the_other_commands_take_these_files_and_run_keeps_its_sandbox() {
    let project = Project::new(
        r#"#include <stdio.h>
        #include <stdlib.h>
        int main(void) { printf("%s %d %d", getenv("GIVEN"), !getenv("KEPT") + !getenv("UNSET"), !fopen("/bin/sh", "r")); }"#,
    );
    project.shell("capsweep-cc main.c -o direct; capsweep cc main.c -o plain");
    assert!(std::fs::read(project.path("plain")).unwrap().starts_with(b"\x7fELF"));
    assert_eq!(project.shell("GIVEN=yes KEPT=no capsweep run --env GIVEN --env UNSET direct").stdout, "yes 2 1");
    assert_eq!(project.succeed("disasm direct").stdout, project.succeed("disasm plain").stdout);
}

#[test]
fn a_program_finds_its_own_file() {
    let project = Project::new(
        r#"#include <stdio.h>
        #include <sys/sysctl.h>
        int main(void) {
            char path[1024];
            size_t size = sizeof path;
            return sysctl((int[]){CTL_KERN, KERN_PROC, KERN_PROC_PATHNAME, -1}, 4, path, &size, NULL, 0) || puts(path) < 0;
        }"#,
    );
    let found = project.shell("capsweep-cc main.c -o real; ln -s real link; ./link").stdout;
    assert_eq!(project.path("real").canonicalize().unwrap(), std::path::Path::new(found.trim_end()));
}

#[test]
fn capsweep_may_lie_in_a_folder_with_any_name() {
    let project = Project::new("#include <stdio.h>\nint main(int count, char **arguments) { puts(arguments[1]); }");
    let folder = project.path("it's a $folder");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_capsweep"), &folder).unwrap();
    assert!(project.command(&["cc", "main.c", "--launcher"]).arg(folder).status().unwrap().success());
    assert_eq!(project.shell("./a.out 'a  b'; capsweep run a.out c").stdout, "a  b\nc\n");
}

#[test]
fn signals_reach_the_program_and_its_death_reaches_the_parent() {
    let project = Project::new(
        r#"#include <signal.h>
        #include <stdlib.h>
        #include <unistd.h>
        static void give_up(int number) { abort(); }
        int main(void) { signal(SIGUSR1, give_up); write(1, "ready\n", 6); for (;;) pause(); }"#,
    );
    project.shell("capsweep-cc main.c");
    for (sent, fatal) in [(Signal::USR1, Signal::ABORT), (Signal::TERM, Signal::TERM)] {
        let mut command = project.shell_command("exec ./a.out");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        kill_process(Pid::from_child(&child), sent).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.signal(), &*output.stderr), (Some(fatal.as_raw()), &b""[..]));
    }
}
