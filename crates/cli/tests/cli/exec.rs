//! Guests that start other programs. A host build of the same source gives the right answers.

use std::process::Command;

use crate::project::Project;

const SOURCE: &str = include_str!("exec.c");

/// The project, built twice, with what the host's build prints for `part`.
fn build(part: &str) -> (Project, String) {
    let project = Project::new(SOURCE);
    project.shell("cc main.c -o host -pthread; capsweep-cc main.c -o guest");
    let expected = project.shell(&format!("./host {part}")).stdout;
    assert!(expected.ends_with("done\n"), "{expected}");
    (project, expected)
}

#[test]
fn a_guest_starts_guests_even_in_the_sandbox() {
    let (project, expected) = build("guests");
    for start in ["./guest", "capsweep run -q --check ./guest", "capsweep run -q --engine sim --find-bugs ./guest"] {
        let outcome = project.shell(&format!("{start} guests"));
        assert_eq!((&outcome.stdout, &*outcome.stderr), (&expected, ""), "{start}");
    }
}

#[test]
fn a_linux_guest_does_too() {
    if Command::new("riscv64-linux-gnu-gcc").arg("--version").output().is_err() {
        return capsweep_oracles::skip_without("riscv64-linux-gnu-gcc");
    }
    let (project, expected) = build("replace");
    let outcome = project.shell("riscv64-linux-gnu-gcc -static -pthread main.c -o linux; capsweep run ./linux replace");
    assert_eq!(outcome.stdout, expected);
}

#[test]
fn host_programs_share_the_guests_descriptors_and_signals() {
    let (project, expected) = build("hosts");
    for start in
        ["./guest", "CAPSWEEP_OPTIONS=--engine=sim ./guest", "capsweep run -q --env PATH --host-programs ./guest"]
    {
        let outcome = project.shell(&format!("{start} hosts"));
        assert_eq!((&outcome.stdout, &*outcome.stderr), (&expected, ""), "{start}");
    }
}

#[test]
fn run_starts_no_host_program_without_leave() {
    let project = Project::new(
        r#"#include <errno.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            printf("%d %d", system(NULL), system("touch escaped") >> 8);
            printf(" %d", !popen("touch escaped", "r"));
            for (char **name = (char *[]){"./copy", "./link", "./script", "/bin/sh", "/bin/none", NULL}; *name; name++) {
                execl(*name, *name, "-c", "touch escaped", NULL);
                printf(" %s", errno == EACCES ? "EACCES" : errno == ENOENT ? "ENOENT" : "?");
            }
        }"#,
    );
    project.write("script", "#!/bin/sh\ntouch escaped\n");
    let outcome = project.shell("chmod +x script; cp /bin/sh copy; ln -s /bin/sh link; capsweep run main.c");
    assert_eq!(outcome.stdout, "0 127 1 EACCES ENOENT ENOENT ENOENT ENOENT");
    assert!(outcome.stderr.contains("add --host-programs") && !project.path("escaped").exists(), "{}", outcome.stderr);
}

#[test]
fn a_fault_in_a_started_guest_is_told() {
    let project = Project::new(
        r#"#include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(int count, char **arguments) {
            if (count > 1) { char *p = malloc(1); free(p); return *p; }
            if (fork() == 0) execl(*arguments, "child", "again", NULL);
            return wait(NULL) < 0;
        }"#,
    );
    let stderr = project.shell("capsweep-cc main.c; CAPSWEEP_OPTIONS=--find-bugs ./a.out").stderr;
    assert!(stderr.starts_with("capsweep: child process") && stderr.contains("use after free"), "{stderr}");
}
