//! The workloads in `guest/`.

use std::path::{Path, PathBuf};

use capsweep::{EngineKind, Machine, Program, Size};

use crate::c_library::output_of_reference;
use crate::harness::{ENGINES, checked, run, succeed};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("guest/{name}.c"))
}

fn run_with_epochs(program: &Program, engine: EngineKind, arguments: &[&str]) -> Machine {
    let mut settings = checked("reloaded", engine);
    settings.min_quarantine = Size(256 << 10);
    let machine = succeed(program, settings, arguments);
    assert!(machine.report().revocation.epochs > 0);
    machine
}

/// `expected` is from table 2 of the Reloaded paper.
#[track_caller]
fn assert_frees_times_its_heap(machine: &Machine, expected: f64) {
    let heap = machine.report().heap;
    let ratio = heap.bytes_freed.unwrap() as f64 / heap.peak_allocated.unwrap() as f64;
    assert!((0.75..1.25).contains(&(ratio / expected)), "it frees {ratio} times its heap");
}

#[test]
fn the_simulator_and_the_transformer_print_what_host_builds_print() {
    for (name, size, ratio) in [("simulator", "16", 207.0), ("transformer", "12", 110.0)] {
        let machine = run_with_epochs(&Program::open(source(name)).unwrap(), EngineKind::Threads, &[size]);
        assert_eq!(Some(machine.stdout_text()), output_of_reference(&source(name), "cc", "env", &[size]));
        assert_frees_times_its_heap(&machine, ratio);
    }
}

#[test]
fn their_options_agree_with_host_builds_and_leave_the_warm_up_outside_the_region() {
    for (name, options) in [("simulator", "-p 1400 -w 300 16 300"), ("transformer", "-q 2 -w 5 12 5")] {
        let arguments: Vec<_> = options.split(' ').collect();
        let machine = run_with_epochs(&Program::open(source(name)).unwrap(), EngineKind::Threads, &arguments);
        assert_eq!(Some(machine.stdout_text()), output_of_reference(&source(name), "cc", "env", &arguments));
        let report = machine.report();
        assert!((40..55).contains(&(100 * report.region.unwrap().instructions / report.instructions)), "{name}");
    }
}

#[test]
fn the_servers_latency_has_its_commits_and_leaves_out_its_warm_up_and_its_lag() {
    let arguments: Vec<_> = "-c 1 -t 1 -n 30 -w 10 -q 5 -d 200 -r 1000000 -i 40".split(' ').collect();
    let report = run_with_epochs(&Program::open(source("server")).unwrap(), EngineKind::Sim, &arguments).report();
    let requests = report.requests.as_ref().unwrap();
    assert_eq!(requests.count, 20);
    assert!((200e-6..400e-6).contains(&report.seconds(requests.p50)), "{requests:?}");
}

#[test]
fn the_allocator_in_a_compartment_takes_what_it_takes_on_ibex() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("image"), Program::open(source("allocator")).unwrap().bytes()).unwrap();
    let benchmark = Program::open(source("allocation")).unwrap();
    // The baseline of CHERIoT's table 4, at two sizes that the preset was not calibrated on.
    for (size, cycles) in [("1024", 5.07e6), ("16384", 1.34e6)] {
        let text = "machine = 'ibex'\ncompartments = { stack_bytes = 1024, high_water_mark = false }";
        let mut settings = checked("none", EngineKind::Sim).with_toml(text).unwrap();
        settings.dirs.push(folder.path().into());
        let region = succeed(&benchmark, settings, &[size, "1048576", "image"]).report().region.unwrap();
        assert!((0.9..1.1).contains(&(region.elapsed as f64 / cycles)), "{size}: {region:?}");
    }
}

#[test]
fn the_server_answers_alike_in_a_closed_loop_and_at_a_fixed_rate() {
    let server = Program::open(source("server")).unwrap();
    let mut outputs = Vec::new();
    for engine in ENGINES {
        for load in [["-t", "1"], ["-t", "3"], ["-r", "20000"]] {
            let machine = run_with_epochs(&server, engine, &[&load[..], &["-n", "100", "-s", "8192", "40"]].concat());
            assert_eq!(machine.report().requests.unwrap().count, 100);
            outputs.push(machine.stdout_text());
        }
    }
    outputs.dedup();
    assert!(matches!(&outputs[..], [only] if only.starts_with("100 requests")), "{outputs:?}");
}

#[test]
fn the_allocation_benchmark_fits_in_256_kib() {
    let benchmark = Program::open(source("allocation")).unwrap();
    for (size, output) in [("512", "2048 blocks of 512 bytes\n"), ("131072", "8 blocks of 131072 bytes\n")] {
        let mut settings = checked("cheriot", EngineKind::Sim);
        settings.heap_limit = Some(Size(256 << 10));
        let machine = succeed(&benchmark, settings, &[size]);
        assert_eq!(machine.stdout_text(), output);
        assert!(machine.report().revocation.epochs >= 3);
    }
    let (stop, machine) = run(&benchmark, checked("none", EngineKind::Sim), &["1k"]);
    assert_eq!(stop.exit_status(), 2);
    assert!(String::from_utf8_lossy(&machine.stderr()).contains("BLOCK_BYTES must be a positive whole number"));
}
