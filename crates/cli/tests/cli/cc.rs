//! `capsweep cc`, alone and under `make`.

use std::process::Command;

use crate::project::Project;

#[test]
fn a_makefile_builds_a_program_that_runs() {
    let project = Project::new("#include <math.h>\ndouble side(void);\nint main(void) { return hypot(side(), 4); }");
    project.write("side.c", "double side(void) { return 3; }");
    project.write(
        "Makefile",
        "CFLAGS = -O2 -g -Wall -std=c11 -MMD\n\
         program: main.o libside.a\n\t$(CC) $(CFLAGS) -o $@ main.o -L. -lside -lm\n\
         libside.a: side.o\n\tar rc $@ side.o && ranlib $@\n",
    );
    let compiler = format!("CC='{}' cc", env!("CARGO_BIN_EXE_capsweep"));
    let Ok(made) = Command::new("make").arg(compiler).current_dir(&project.0).output() else {
        return capsweep_oracles::skip_without("make");
    };
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    assert!(project.read("side.d").starts_with("side.o: side.c"));
    assert_eq!(project.run("run program").status, 5);
}

#[test]
fn a_compile_error_gives_its_place_for_an_editor_and_shows_its_line() {
    let project = Project::new("int main(void) {\n    return answer;\n}");
    for command in ["cc main.c", "run main.c"] {
        let outcome = project.run(command);
        let expected =
            "main.c:2:12: error: 'answer' is not declared\n    2 |     return answer;\n      |            ^\n";
        assert_eq!((outcome.status, &*outcome.stderr), (125, expected));
    }
    assert!(!project.path("a.out").exists());
    assert!(project.run("cc --help").stdout.contains("-fsyntax-only"));
}

#[test]
fn a_missing_preprocessor_is_named() {
    let project = Project::new("int main(void) {}");
    let output = project.command(&["cc", "main.c"]).env("CAPSWEEP_CPP", "no-such-cc").output().unwrap();
    assert_eq!(output.status.code(), Some(125));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot run `no-such-cc`"));
}
