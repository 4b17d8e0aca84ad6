//! Files, sockets, clocks, kqueue and aio, and the marks that a guest can set.

mod one_file;

use std::path::{Path, PathBuf};
use std::process::Command;

use capsweep::{EngineKind, Machine, Program, Settings};
use tempfile::TempDir;

use crate::harness::{ENGINES, SWEEPING_STRATEGIES, checked, on_both_engines, skip_without, succeed};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/guests/io/{name}.c"))
}

/// Builds a program statically, unless `compiler` is not installed.
fn build(name: &str, compiler: &str, folder: &TempDir) -> Option<PathBuf> {
    let executable = folder.path().join(format!("{name}-{compiler}"));
    let build =
        Command::new(compiler).args(["-w", "-static", "-pthread", "-o"]).arg(&executable).arg(source(name)).status();
    assert!(build.inspect_err(|_| skip_without(compiler)).ok()?.success());
    Some(executable)
}

/// Runs each of a program's cases under each of `settings`, in an empty folder.
fn run_cases(program: &Program, settings: &[Settings]) {
    let cases = succeed(program, checked("none", EngineKind::Threads), &[]).stdout_text();
    assert!(cases.lines().count() >= 10);
    for (case, settings) in cases.lines().flat_map(|case| settings.iter().map(move |settings| (case, settings))) {
        let (folder, mut settings) = (TempDir::new().unwrap(), settings.clone());
        (settings.dirs, settings.net) = (vec![folder.path().into()], true);
        assert_eq!(succeed(program, settings, &[case]).report().warnings, [""; 0], "{case}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_hosts_kernel_passes_the_posix_cases() {
    let folder = TempDir::new().unwrap();
    let executable = build("posix", "cc", &folder).unwrap();
    for case in String::from_utf8(Command::new(&executable).output().unwrap().stdout).unwrap().lines() {
        let empty = TempDir::new().unwrap();
        assert!(Command::new(&executable).arg(case).current_dir(&empty).status().unwrap().success(), "{case}");
    }
}

#[test]
fn a_pure_capability_guest_passes_the_posix_cases() {
    run_cases(&Program::open(source("posix")).unwrap(), &on_both_engines(&["reloaded"]));
}

#[test]
fn a_linux_guest_passes_the_posix_cases() {
    let folder = TempDir::new().unwrap();
    let Some(executable) = build("posix", "riscv64-linux-gnu-gcc", &folder) else { return };
    run_cases(&Program::open(executable).unwrap(), &on_both_engines(&["none"]));
}

#[test]
fn kqueue_aio_and_timers_keep_their_pointers_in_the_hoard() {
    run_cases(&Program::open(source("events")).unwrap(), &on_both_engines(&SWEEPING_STRATEGIES));
}

#[test]
fn a_guest_reaches_nothing_that_was_not_granted_and_each_kind_gets_one_hint() {
    let program = Program::from_c(
        r#"#include <errno.h>
        #include <stdio.h>
        #include <sys/socket.h>
        int main(int argc, char **argv) {
            FILE *temporary = tmpfile();
            if (!temporary || fputs("private", temporary) < 0 || fflush(temporary)) return 1;
            if (fopen(argv[1], "r") || fopen(argv[2], "w") || fopen("/not-granted/file", "r") || errno != ENOENT) return 2;
            return socket(AF_INET, SOCK_STREAM, 0) != -1 || socket(AF_INET, SOCK_STREAM, 0) != -1;
        }"#,
    );
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let [secret, new] = ["secret", "new"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&secret, "").unwrap();
    for engine in ENGINES {
        let warnings = succeed(program.as_ref().unwrap(), checked("none", engine), &[&secret, &new]).report().warnings;
        assert!(
            matches!(&warnings[..], [path, net] if path.contains("--dir") && net.contains("--net")),
            "{warnings:?}"
        );
    }
    assert!(!Path::new(&new).exists());
}

#[test]
fn marks_give_the_region_and_the_latencies_of_its_requests() {
    let program = Program::from_c(
        r#"#include <capsweep.h>
        #include <unistd.h>
        static void request(int milliseconds, int late) {
            capsweep_request_t request = capsweep_request_begin(late * 1000000L);
            usleep(milliseconds * 1000);
            capsweep_request_end(request);
        }
        int main(void) {
            request(700, 0);
            capsweep_region_begin();
            for (int i = 1; i <= 99; i++) request(i, 0);
            capsweep_region_end();
            request(700, 0);
            capsweep_region_begin();
            request(50, 450);
        }"#,
    );
    let report = succeed(&program.unwrap(), checked("none", EngineKind::Sim), &[]).report();
    let milliseconds = |time| (report.seconds(time) * 1e3).round();
    let requests = report.requests.as_ref().unwrap();
    assert_eq!([requests.p50, requests.p90, requests.p99, requests.max].map(milliseconds), [50.0, 90.0, 99.0, 500.0]);
    assert_eq!([requests.count, requests.histogram.iter().map(|(_, count)| count).sum()], [100; 2]);
    assert_eq!([report.region.unwrap().elapsed, report.elapsed].map(milliseconds), [5000.0, 6400.0]);
}

#[test]
fn the_timeline_has_every_pause_and_fault_and_no_overlap_on_a_track() {
    let program = Program::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("guest/server.c")).unwrap();
    let builder = Machine::builder(&program).args(["-n", "200", "-t", "3"]).sim(0).record_timeline();
    let mut machine = builder.configure(|settings| settings.min_quarantine.0 = 1 << 20).build().unwrap();
    assert!(machine.run().is_success());
    let (report, trace) = (machine.report(), serde_json::to_value(machine.timeline()).unwrap());
    let events = trace["traceEvents"].as_array().unwrap();
    let count = |name| events.iter().filter(|event| event["name"] == name).count() as u64;
    assert!(report.revocation.load_faults > 0 && count("heap") > 100);
    assert_eq!([count("pause"), count("load fault")], [report.pauses.count, report.revocation.load_faults]);
    assert_eq!(count("release"), report.revocation.epochs);

    let mut starts = std::collections::HashSet::new();
    let mut busy_until = std::collections::HashMap::new();
    for slice in events.iter().filter(|event| event["ph"] == "X") {
        let [start, length] = ["ts", "dur"].map(|field| slice[field].as_f64().unwrap());
        assert!(busy_until.insert(slice["tid"].as_u64(), start + length).is_none_or(|end| end <= start + 1e-6));
        assert!(starts.insert((slice["tid"].as_u64(), (start * 1e3).round() as u64)), "Perfetto would nest {slice}");
    }
}
