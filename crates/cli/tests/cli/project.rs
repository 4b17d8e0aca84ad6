//! Running the binary in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A working directory that holds `main.c`.
pub struct Project(pub TempDir);

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }
}

impl Project {
    pub fn new(source: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("main.c", source);
        project
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_capsweep"));
        command.current_dir(&self.0).args(arguments);
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(&line.split(' ').collect::<Vec<_>>()))
    }

    /// A shell that finds `capsweep` and `capsweep-cc`.
    pub fn shell_command(&self, script: &str) -> Command {
        let commands = Path::new(env!("CARGO_BIN_EXE_capsweep-cc")).parent().unwrap();
        let mut command = Command::new("sh");
        command.env("PATH", format!("{}:{}", commands.display(), std::env::var("PATH").unwrap()));
        command.env_remove("CAPSWEEP_OPTIONS").current_dir(&self.0).args(["-ec", script]);
        command
    }

    /// Runs a script, in which every command must succeed.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Outcome {
        let outcome = Outcome::of(&mut self.shell_command(script));
        assert_eq!(outcome.status, 0, "{script}\n{}\n{}", outcome.stdout, outcome.stderr);
        outcome
    }

    /// Runs a command that must end with status 0.
    #[track_caller]
    pub fn succeed(&self, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert_eq!(outcome.status, 0, "{line}: {}", outcome.stderr);
        outcome
    }

    pub fn report(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.0.path().join("report.json")).unwrap()).unwrap()
    }
}
