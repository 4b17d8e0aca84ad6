//! Programs from stock GCC. Those with glibc must do what they do under qemu-user.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use capsweep::{Program, Settings, Stop};

use super::{source, survives_careless_arguments};
use crate::harness::{ENGINES, run, skip_without};

/// Builds `file` in `folder`, if there is a cross-compiler.
pub(super) fn build(file: &str, flags: &[&str], folder: &Path) -> Option<PathBuf> {
    let (executable, mut compiler) = (folder.join("program"), Command::new("riscv64-linux-gnu-gcc"));
    compiler.args(["-O1", "-static", &source(file)]).args(flags).arg("-o").arg(&executable);
    let built = compiler.status().inspect_err(|_| skip_without("riscv64-linux-gnu-gcc"));
    assert!(built.ok()?.success());
    Some(executable)
}

fn agrees_with_qemu(name: &str) {
    let (folder, arguments) = (tempfile::tempdir().unwrap(), ["first", "the second"]);
    let Some(executable) = build(&format!("linux/{name}.c"), &["-pthread", "-lm"], folder.path()) else { return };
    let Ok(expected) = Command::new("qemu-riscv64").arg(&executable).args(arguments).output() else {
        return skip_without("qemu-riscv64");
    };

    let program = Program::open(&executable).unwrap();
    for engine in ENGINES {
        let mut settings = Settings::default();
        settings.engine = engine;
        let (stop, machine) = run(&program, settings, &arguments);
        assert_eq!(machine.stdout_text(), String::from_utf8_lossy(&expected.stdout), "on {engine:?}: {stop}");
        let (exit, status) = (machine.report().exit, expected.status);
        assert_eq!((exit.code, exit.signal), (status.code().map(i64::from), status.signal().map(i32::cast_unsigned)));
    }
}

#[test]
fn start_up_and_memory() {
    agrees_with_qemu("basics");
}

#[test]
fn threads() {
    agrees_with_qemu("threads");
}

#[test]
fn signals_and_processes() {
    agrees_with_qemu("processes");
}

#[test]
fn careless_arguments_never_panic_the_host() {
    let folder = tempfile::tempdir().unwrap();
    let Some(executable) = build("careless.c", &[], folder.path()) else { return };
    let calls = [96, 98, 123, 160, 163, 164, 165, 179, 214, 215, 216, 220, 222, 226, 227, 233, 260, 261, 278];
    survives_careless_arguments(
        &Program::open(executable).unwrap(),
        &calls.into_iter().chain(129..=139).collect::<Vec<_>>(),
    );
}

#[test]
fn a_bare_metal_program_takes_its_own_traps_and_exits_through_tohost() {
    let folder = tempfile::tempdir().unwrap();
    let Some(executable) = build("bare_metal.s", &["-nostdlib", "-Wl,-Ttext=0x80000000"], folder.path()) else {
        return;
    };
    assert_eq!(run(&Program::open(executable).unwrap(), Settings::default(), &[]).0, Stop::Exited(1011));
}
