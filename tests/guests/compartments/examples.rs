//! The programs in `guest/` that use compartments.

use capsweep::cc::{Compiler, LinkOptions};
use capsweep::{EngineKind, Machine, Program, Settings};
use capsweep_corpus::{Project, guest_file};
use tempfile::TempDir;

use super::{assert_finishes, compile};
use crate::harness::{SAFE_STRATEGIES, checked, on_both_engines};

/// A folder that holds `image` under the name `image`.
fn folder_with(image: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("image"), image).unwrap();
    folder
}

fn start(main: &Program, folder: &TempDir, settings: Settings, arguments: &[&str], input: &[u8]) -> Machine {
    let builder = Machine::builder(main).settings(settings).dir(folder.path()).stdin(input);
    builder.args(["image"]).args(arguments).build().unwrap()
}

#[test]
fn compartment_call_costs_more_than_a_function_and_less_than_a_pipe() {
    let (main, folder) = (compile("guest/crossing/main.c"), folder_with(compile("guest/crossing/callee.c").bytes()));
    let cycles = |changes: &[(&str, &str)]| {
        let mut settings = checked("reloaded", EngineKind::Sim);
        changes.iter().for_each(|(key, value)| settings.set(key, value).unwrap());
        let mut machine = start(&main, &folder, settings, &["16"], b"");
        assert_finishes(&mut machine);
        let row: Vec<u64> = machine.stdout_text().split_whitespace().filter_map(|word| word.parse().ok()).collect();
        <[u64; 4]>::try_from(&row[1..]).unwrap()
    };
    let [function, compartment, pipe, shared] = cycles(&[]);
    assert!(function < compartment && compartment < shared && shared < pipe);
    assert!(cycles(&[("compartments.fast_register_clearing", "false")])[1] > compartment);
    let unmarked = cycles(&[("compartments.high_water_mark", "false"), ("compartments.stack_bytes", "4096")]);
    assert!(unmarked[1] > compartment);
}

#[test]
fn zlib_in_a_compartment_agrees_with_gzip() {
    let (compiler, options) = (Compiler::new().unwrap(), Project::Zlib.options());
    let mut objects = Project::Zlib.objects(&compiler).unwrap();
    objects.push(compiler.compile_file(guest_file("zlib/callee.c"), &options).unwrap());
    let folder = folder_with(&compiler.link(&objects, &LinkOptions::default()).unwrap());
    let main = Program::from_elf(compiler.build_files(&[guest_file("zlib/main.c")], &options).unwrap()).unwrap();
    let filter = |settings, arguments: &[&str], input: &[u8]| {
        let mut machine = start(&main, &folder, settings, arguments, input);
        assert_finishes(&mut machine);
        machine.stdout()
    };

    let text = &std::fs::read(Project::Zlib.source_dir().join("zlib.h")).unwrap()[..20_000];
    let compressed = filter(checked("reloaded", EngineKind::Threads), &[], text);
    let archive = folder.path().join("text.gz");
    std::fs::write(&archive, &compressed).unwrap();
    assert!(std::process::Command::new("gzip").arg("-dc").arg(archive).output().unwrap().stdout == text);
    for mut settings in on_both_engines(&SAFE_STRATEGIES) {
        settings.revoke_on_free = true;
        assert!(filter(settings, &["-d"], &compressed) == text);
    }

    let mut truncated = start(&main, &folder, Settings::default(), &["-d"], &compressed[..1000]);
    assert_eq!(truncated.run().exit_status(), 1);
}
