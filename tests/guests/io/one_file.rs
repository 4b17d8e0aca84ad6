//! Mappings, descriptors, processes and the host all see one file.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use capsweep::{EngineKind, Input, Machine, MachineBuilder, Program, Signal, Stop};
use tempfile::TempDir;

use crate::harness::{ENGINES, checked};

fn machine_in(folder: &TempDir, program: &Program, engine: EngineKind) -> MachineBuilder {
    Machine::builder(program).settings(checked("reloaded", engine)).dir(folder.path())
}

#[test]
#[cfg(target_os = "linux")]
fn random_operations_do_what_they_do_on_the_host() {
    use super::{build, source};

    const SEEDS: u32 = 8;
    const FILES: [&str; 3] = ["shrinking", "growing", "flocked"];
    let prepare = || {
        let folder = TempDir::new().unwrap();
        FILES.iter().for_each(|name| fs::write(folder.path().join(name), name.repeat(1000)).unwrap());
        fs::hard_link(folder.path().join("shrinking"), folder.path().join("twin")).unwrap();
        folder
    };
    let contents = |folder: &TempDir| FILES.map(|name| fs::read(folder.path().join(name)).unwrap());
    let built = TempDir::new().unwrap();
    let native = build("random_files", "cc", &built).unwrap();
    let linux = build("random_files", "riscv64-linux-gnu-gcc", &built);
    let programs: Vec<_> = linux.into_iter().chain([source("random_files")]).flat_map(Program::open).collect();
    assert!(programs.iter().any(|program| program.name().ends_with(".c")));
    let untouched = contents(&prepare());

    let mut seen = String::new();
    for seed in (0..SEEDS).map(|seed| seed.to_string()) {
        let on_host = prepare();
        let output = std::process::Command::new(&native).arg(&seed).current_dir(&on_host).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let expected = String::from_utf8(output.stdout).unwrap();
        for program in &programs {
            for (engine, scratch) in ENGINES.into_iter().flat_map(|engine| [(engine, false), (engine, true)]) {
                let case = format!("{} {seed} on {engine:?}, scratch {scratch}", program.name());
                let folder = prepare();
                let builder = machine_in(&folder, program, engine).args([&seed]).io(|io| io.scratch = scratch);
                let mut machine = builder.build().unwrap();
                let stop = machine.run();
                let printed = machine.stdout_text();
                let difference = printed.lines().zip(expected.lines()).enumerate().find(|(_, (a, b))| a != b);
                assert_eq!(difference, None, "{case}");
                assert!(stop.is_success() && printed == expected, "{case}: {stop}");
                assert!(contents(&folder) == if scratch { untouched.clone() } else { contents(&on_host) }, "{case}");
            }
        }
        seen += &expected;
    }
    for rare in ["SIGBUS", "held:", "flock: EAGAIN", "F_SETLK: EAGAIN", "mmap: EACCES"] {
        assert!(seen.contains(rare), "no seed gave {rare}");
    }
}

/// Maps `file`, stores to its last byte, and spins until its first is not zero. That is the exit status.
fn spinner() -> Program {
    let source = r#"#include <fcntl.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            int file = open("file", O_RDWR);
            off_t size = lseek(file, 0, SEEK_END);
            volatile char *bytes = mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
            bytes[size - 1] = 1;
            while (!bytes[0]) continue;
            return bytes[0];
        }"#;
    Program::from_c(source).unwrap()
}

/// Runs [`spinner`] on a file larger than its memory, and does `meddle` from the host once it spins.
fn meddle_with_spinner(engine: EngineKind, meddle: impl FnOnce(&File) + Send) -> (Stop, Machine) {
    const SIZE: u64 = 12 << 30;
    let folder = TempDir::new().unwrap();
    let file = File::create_new(folder.path().join("file")).unwrap();
    file.set_len(SIZE).unwrap();
    let mut machine = machine_in(&folder, &spinner(), engine).build().unwrap();
    assert_eq!(machine.run_for(1_000_000), Stop::BudgetSpent);
    let mut last = [0];
    file.read_exact_at(&mut last, SIZE - 1).unwrap();
    assert_eq!(last, [1]);
    let stop = std::thread::scope(|scope| {
        scope.spawn(|| {
            // So that it most likely happens while the page is in the TLB.
            std::thread::sleep(std::time::Duration::from_millis(20));
            meddle(&file);
        });
        machine.run()
    });
    (stop, machine)
}

#[test]
fn the_host_and_a_guest_see_each_others_stores_to_a_file_that_is_never_read_in() {
    for engine in ENGINES {
        let (stop, machine) = meddle_with_spinner(engine, |file| file.write_all_at(&[42], 0).unwrap());
        assert_eq!(stop, Stop::Exited(42));
        assert!(machine.report().peak_rss_bytes < 4 << 20);
    }
}

#[test]
fn a_file_that_the_host_cuts_short_kills_only_the_guest() {
    for engine in ENGINES {
        let (stop, _) = meddle_with_spinner(engine, |file| file.set_len(0).unwrap());
        assert_eq!(stop.signal(), Some(Signal::BUS));
        assert!(stop.to_string().contains("past the end of a mapped file"), "{stop}");
    }
}

#[test]
fn standard_input_can_be_mapped() {
    let source = "#include <sys/mman.h>\nint main(void) { return *(char *)mmap(0, 1, PROT_READ, MAP_PRIVATE, 0, 0); }";
    let builder = Machine::builder(&Program::from_c(source).unwrap());
    let mut machine = builder.io(|io| io.stdin = Input::Bytes(Arc::new([42]))).build().unwrap();
    assert_eq!(machine.run(), Stop::Exited(42));
}
