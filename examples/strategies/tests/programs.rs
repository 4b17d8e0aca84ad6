//! Real programs must print the same under the examples as their host builds do, with the checker on.

use std::path::Path;
use std::process::Command;

use capsweep::{Check, EngineKind, Machine, Program, Settings, Size};
use capsweep_corpus::{Project, guest_file};
use capsweep_example_strategies::registry;

/// `folder` gives each run its working folder.
fn assert_unchanged<F: AsRef<Path>>(project: Project, arguments: &[&str], folder: impl Fn() -> F) {
    let host_folder = folder();
    let host =
        Command::new(project.host_executable().unwrap()).args(arguments).current_dir(&host_folder).output().unwrap();
    assert!(host.status.success() && !host.stdout.is_empty());
    let program = Program::from_elf(project.executable().unwrap()).unwrap().named(project.name());
    for strategy in ["mark-us", "never-reuse"] {
        for engine in [EngineKind::Threads, EngineKind::Sim] {
            let mut settings = Settings::default();
            settings.strategy = Some(strategy.into());
            settings.engine = engine;
            settings.check = Check::Promised;
            settings.min_quarantine = Size(256 << 10);
            let folder = folder();
            let builder = Machine::builder(&program).registry(&registry()).settings(settings);
            let mut machine = builder.dir(folder.as_ref()).args(arguments).build().unwrap();
            let stop = machine.run();
            assert!(stop.is_success() && machine.stdout() == host.stdout, "{strategy} on {engine:?}: {stop}");
        }
    }
}

#[test]
fn lua() {
    assert_unchanged(Project::Lua, &["binary-trees.lua", "6"], || guest_file("lua"));
}

#[test]
fn sqlite() {
    assert_unchanged(Project::Sqlite, &["orders.db", "200"], || tempfile::tempdir().unwrap());
}

#[test]
fn bzip2() {
    assert_unchanged(Project::Bzip2, &["-dc", "sample3.bz2"], || Project::Bzip2.source_dir());
}
