//! Shared libraries under gdb and in fault reports.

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

#[test]
fn gdb_knows_the_variables_of_a_library_that_is_opened_later() {
    if Command::new("gdb-multiarch").arg("--version").output().is_err() {
        return capsweep_oracles::skip_without("gdb-multiarch");
    }
    for level in ["-O0", "-O2"] {
        let project = built(level);
        let mut run = project.command(&["run", "--dir", ".", "--gdb", "0", "program"]);
        let mut guest = run.stderr(Stdio::piped()).spawn().unwrap();
        let mut errors = BufReader::new(guest.stderr.take().unwrap()).lines();
        let greeting = errors.next().unwrap().unwrap();
        let port: String = greeting.rsplit(':').next().unwrap().chars().take_while(char::is_ascii_digit).collect();
        let commands = [
            &format!("target remote 127.0.0.1:{port}"),
            "set breakpoint pending on",
            "break look",
            "continue",
            "print cell->value + uses",
            "eval \"monitor pointer %p\", cell",
            "kill",
        ];
        let mut gdb = Command::new("gdb-multiarch");
        let output = gdb.args(["-nx", "-batch"]).args(commands.iter().flat_map(|command| ["-ex", command])).output();
        let output = output.map(|output| [output.stdout, output.stderr].concat()).unwrap();
        let output = String::from_utf8_lossy(&output);
        guest.kill().and_then(|()| guest.wait()).unwrap();
        for expected in ["look (cell=0x", "$1 = 48\n", "state: live", "the 4-byte object"] {
            assert!(output.contains(expected), "{output}");
        }
    }
}
