//! What every command does with the files that it is given.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::project::Project;

#[test]
fn no_command_writes_over_an_input_or_another_output() {
    let project = Project::new("#include \"macros.h\"\nint main(void) {}");
    project.write("macros.h", "#define UNUSED");
    project.write("suite.toml", "[[program]]\npath = 'main.c'\nstdin = 'input'\nargs = ['data']");
    project.write("settings.toml", "seed = 1");
    project.write("input", "precious");
    project.write("data", "precious");
    fs::hard_link(project.path("main.c"), project.path("hard")).unwrap();
    symlink("main.c", project.path("soft")).unwrap();
    assert_eq!(project.run("compare --no-cache main.c --json runs.json").status, 0);
    fs::create_dir(project.path("charts")).unwrap();
    symlink("../runs.json", project.path("charts/overhead-cpu.svg")).unwrap();

    let inputs = ["main.c", "macros.h", "suite.toml", "settings.toml", "input", "data", "runs.json"];
    let before = inputs.map(|name| project.read(name));
    for line in [
        "run main.c --report hard",
        "run main.c --timeline soft",
        "run main.c --report macros.h",
        "run main.c data --report data",
        "run main.c --config settings.toml --report settings.toml",
        "run main.c --report new --timeline ./new",
        "compare --no-cache suite.toml --html main.c",
        "compare --no-cache suite.toml --html suite.toml",
        "compare --no-cache suite.toml --csv input",
        "compare --no-cache suite.toml --csv data",
        "compare --no-cache main.c --config settings.toml --json settings.toml",
        "compare --no-cache main.c --csv new --html new",
        "merge runs.json --html runs.json",
        "merge runs.json --svg charts",
        "fuzz --strategy none --config settings.toml --output settings.toml",
    ] {
        let outcome = project.run(line);
        assert!(outcome.status == 125 && outcome.stderr.contains("would overwrite"), "{line}: {}", outcome.stderr);
        assert_eq!(inputs.map(|name| project.read(name)), before, "{line}");
    }
    assert!(!project.path("new").exists());
}

#[test]
fn a_report_can_follow_the_guests_output_down_a_pipe() {
    let project = Project::new("#include <stdio.h>\nint main(void) { puts(\"first\"); }");
    let outcome = project.run("run -q main.c --report /dev/stdout --timeline /dev/null");
    assert!(outcome.status == 0 && outcome.stdout.starts_with("first\n{"), "{}", outcome.stdout);
}

#[test]
fn huge_and_endless_inputs_are_refused_by_their_cause() {
    let project = Project::new("#include <stdio.h>\nint main(void) { getchar(); }");
    File::create(project.path("huge.toml")).unwrap().set_len(3 << 30).unwrap();
    symlink("/dev/zero", project.path("endless.toml")).unwrap();
    for file in ["huge.toml", "endless.toml"] {
        for (command, cause) in [
            ("run", "not an ELF file"),
            ("disasm", "not an ELF file"),
            ("run main.c --config", "larger than 16 MiB"),
            ("compare --no-cache", "larger than 16 MiB"),
            ("fuzz --replay", "larger than 16 MiB"),
            ("merge", "not the JSON"),
        ] {
            let outcome = project.run(&format!("{command} {file}"));
            assert!(outcome.status == 125 && outcome.stderr.contains(cause), "{command} {file}: {}", outcome.stderr);
        }
    }
    for (name, file, cause) in [("huge.c", "huge.toml", "larger than 256 MiB"), ("endless.c", "/dev/zero", "a device")]
    {
        symlink(file, project.path(name)).unwrap();
        assert!(project.run(&format!("run {name}")).stderr.contains(cause), "{name}");
    }
    project.write("suite.toml", "[[program]]\npath = 'main.c'\nstdin = '/dev/zero'");
    assert!(project.run("compare --no-cache suite.toml").stderr.contains("/dev/zero: it is larger than 256 MiB"));
}

#[test]
fn more_jobs_than_cores_do_no_harm() {
    let project = Project::new("int main(void) {}");
    for line in ["fuzz --cases 3 -j 100000", "compare --no-cache main.c -j 100000"] {
        assert_eq!(project.run(line).status, 0, "{line}");
    }
}
