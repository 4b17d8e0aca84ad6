//! The command under gdb, and shared libraries there and in fault reports.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::project::Project;

const LIBRARY: &str = "struct cell { int value; };
int uses = 6;
static int peek(struct cell *cell) { return cell[uses - 6].value; }
int look(struct cell *cell) {
    return peek(cell) + uses++;
}";

const PROGRAM: &str = r#"#include <dlfcn.h>
#include <stdlib.h>
int main(void) {
    int (*look)(int *) = dlsym(dlopen("./libcell.so", RTLD_NOW), "look");
    int *cell = malloc(sizeof *cell);
    *cell = 42;
    return look(cell) + look(cell);
}"#;

fn built(level: &str) -> Project {
    let project = Project::new(PROGRAM);
    project.write("cell.c", LIBRARY);
    project.succeed(&format!("cc -g {level} -shared cell.c -o libcell.so"));
    project.succeed(&format!("cc -g {level} main.c -o program"));
    project
}

#[test]
fn a_fault_in_a_library_is_reported_with_its_frames() {
    for level in ["-O0", "-O2"] {
        let project = built(level);
        let errors = project.run("run --dir . --report report.json program").stderr;
        for expected in ["read of 4 bytes", "peek at cell.c:3", "| static int peek(", "look at cell.c:5", "main.c:7"] {
            assert!(errors.contains(expected), "{errors}");
        }
        assert_eq!(project.report()["fault"]["backtrace"][0]["inlined"], level == "-O2");
    }
}

/// Runs `program` under gdb's `commands`, and checks that gdb says each of `expected`.
fn assert_gdb_says(project: &Project, program: &str, commands: &[&str], expected: &[&str]) {
    if Command::new("gdb-multiarch").arg("--version").output().is_err() {
        return capsweep_oracles::skip_without("gdb-multiarch");
    }
    let mut run = project.command(&["run", "--dir", ".", "--gdb", "0", program]);
    let mut guest = run.stderr(Stdio::piped()).spawn().unwrap();
    let mut errors = BufReader::new(guest.stderr.take().unwrap()).lines();
    let greeting = errors.next().unwrap().unwrap();
    let connect = greeting.split('\'').nth(1).unwrap_or_else(|| panic!("{greeting}"));
    let mut gdb = Command::new("gdb-multiarch");
    gdb.args(["-nx", "-batch", "-ex", connect]).args(commands.iter().flat_map(|command| ["-ex", command]));
    let output = gdb.args(["-ex", "kill"]).output().unwrap();
    guest.kill().and_then(|()| guest.wait()).unwrap();
    let output = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    expected.iter().for_each(|text| assert!(output.contains(text), "{output}"));
}

#[test]
fn gdb_knows_the_variables_of_a_library_that_is_opened_later() {
    let commands = [
        "set breakpoint pending on",
        "break look",
        "continue",
        "print cell->value + uses",
        "eval \"monitor pointer %p\", cell",
    ];
    for level in ["-O0", "-O2"] {
        let expected = ["look (cell=0x", "$1 = 48\n", "state: live", "the 4-byte object"];
        assert_gdb_says(&built(level), "program", &commands, &expected);
    }
}

#[test]
fn a_c_file_that_is_run_under_gdb_has_its_variables() {
    let project = Project::new("int main(int argc, char **argv) { return argc + !argv; }");
    assert_gdb_says(&project, "main.c", &["break main", "continue"], &["main (argc=1, argv=0x"]);
}
