//! Whole programs beside their yardsticks, in one sitting: `cargo bench --bench ratios [-- PART_OF_A_ROW...]`.
//!
//! It needs `qemu-riscv64`, `riscv64-linux-gnu-gcc` and `valgrind`. The sides of each ratio take turns, and must agree on
//! the result. The best time of each counts.

mod runs;
#[path = "../revocation/sweep.rs"]
mod sweep;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use capsweep::Program;
use capsweep_corpus::{Project, guest_file};

use self::Goal::{AtLeast, AtMost};
use self::runs::{Input, Result, Run, Side, best_of_turns, emulate, run_under, twice_at_once};

const LUA_DEPTH: &str = "12";
const CHECKING_STRATEGIES: [&str; 5] = ["cheriot", "picasso", "versioned", "poison", "inline-id"];

/// A timing loop, its trips, and the most that it may take in qemu-users.
const LOOPS: [(&str, u64, f64); 4] = [
    ("alu", 200_000_000, 7.0),
    ("loadstore", 150_000_000, 11.0),
    ("chase", 100_000_000, 8.0),
    ("call", 30_000_000, 2.5),
];

#[derive(Clone, Copy)]
enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

/// A way to run a real program.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Qemu,
    Valgrind,
    Plain,
    Strategy(&'static str),
    FindBugs,
    Checked,
    WithSleeper,
    Modelled,
}

const RELOADED: Way = Way::Strategy("reloaded");

impl Way {
    fn name(self) -> &'static str {
        match self {
            Way::Qemu => "qemu-user",
            Way::Valgrind => "valgrind",
            Way::Plain => "plain RV64",
            Way::Strategy(name) => name,
            Way::FindBugs => "--find-bugs",
            Way::Checked => "--check",
            Way::WithSleeper => "a sleeping thread",
            Way::Modelled => "the cost model",
        }
    }

    /// Builds what it takes to run `project` so. `purecap` is its ordinary build.
    fn prepare<'a>(self, project: Project, purecap: &Program, input: &'a Input) -> Result<Side<'a>> {
        let under = |tool, path: PathBuf| Box::new(move || run_under(tool, &path, input));
        let (program, setting) = match self {
            Way::Qemu => return Ok(under("qemu-riscv64", project.riscv_executable()?)),
            Way::Valgrind => return Ok(under("valgrind", project.optimised_host_executable()?)),
            Way::Plain => (Program::open(project.riscv_executable()?)?, ("strategy", "none")),
            Way::Strategy(name) => (purecap.clone(), ("strategy", name)),
            Way::FindBugs => (purecap.clone(), ("find_bugs", "true")),
            Way::Checked => (purecap.clone(), ("check", "promised")),
            Way::WithSleeper => (
                Program::from_elf(project.executable_including(&source("ratios/sleeper.c"))?)?,
                ("strategy", "reloaded"),
            ),
            Way::Modelled => (purecap.clone(), ("engine", "sim")),
        };
        Ok(Box::new(move || emulate(&program, &[setting], input)))
    }
}

/// The words that choose rows. With none, all are wanted.
struct Filter(Vec<String>);

impl Filter {
    fn wants(&self, row: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|word| row.contains(word))
    }
}

fn main() -> ExitCode {
    let filter = Filter(std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect());
    println!("{:<44} {:>9} {:>9} {:>6} {:>6}  Target", "Work", "capsweep", "Yardstick", "MIPS", "Ratio");
    match [loops, programs, two_harts, dense_sweep].iter().try_for_each(|part| part(&filter)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ratios: {error}");
            ExitCode::FAILURE
        }
    }
}

fn loops(filter: &Filter) -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (name, trips, target) in LOOPS {
        let row = format!("loop {name} / qemu-user");
        if !filter.wants(&row) {
            continue;
        }
        let stem = folder.path().join(name);
        let mut build = Command::new("sh");
        if !build.arg(source("loops/build")).args([name, &trips.to_string()]).arg(&stem).status()?.success() {
            return Err("cannot assemble the loops: is riscv64-linux-gnu-gcc installed?".into());
        }
        let program = Program::open(stem.with_extension("cap"))?;
        let sides: [Side<'_>; 2] = [
            Box::new(|| emulate(&program, &[("strategy", "none")], &Input::default())),
            Box::new(|| run_under("qemu-riscv64", &stem.with_extension("plain"), &Input::default())),
        ];
        let best = best_of_turns(&sides, |run| run.cpu_seconds)?;
        print_cpu_ratio(&row, &best[0], &best[1], Some(AtMost(target)));
    }
    Ok(())
}

fn programs(filter: &Filter) -> Result<()> {
    let script = std::fs::read_to_string(guest_file("lua/binary-trees.lua"))?;
    // Far longer than a block, and with no long repeats.
    let text = std::fs::read(Project::Sqlite.source_dir().join("sqlite3.h"))?;
    let samples = ["sample1.ref", "sample2.ref"].map(|name| std::fs::read(Project::Bzip2.source_dir().join(name)));
    let samples = samples.into_iter().collect::<std::io::Result<Vec<_>>>()?.concat();
    let workloads = [
        (Project::Lua, Input::new(&["-e", &script, LUA_DEPTH], Vec::new()), 2.3),
        (Project::Sqlite, Input::new(&[":memory:", "10000"], Vec::new()), 2.3),
        (Project::Bzip2, Input::new(&["-2"], [text, samples].concat()), 2.5),
        (Project::Jq, Input::new(&["3000", "2"], std::fs::read(guest_file("jq/orders.jq"))?), 2.5),
    ];
    workloads.iter().try_for_each(|(project, input, target)| program(*project, input, *target, filter))
}

fn program(project: Project, input: &Input, qemu_users: f64, filter: &Filter) -> Result<()> {
    let is_lua = project == Project::Lua;
    let mut rows = vec![(RELOADED, Way::Qemu, Some(qemu_users)), (RELOADED, Way::Plain, is_lua.then_some(1.2))];
    rows.extend(CHECKING_STRATEGIES.map(|name| (Way::Strategy(name), RELOADED, Some(1.3))));
    rows.push((Way::FindBugs, Way::Valgrind, Some(1.0)));
    rows.push((Way::WithSleeper, RELOADED, Some(1.05)));
    rows.push((Way::Checked, RELOADED, Some(1.5)));
    if is_lua {
        rows.extend([(Way::Plain, Way::Qemu, Some(3.5)), (Way::Modelled, Way::Qemu, None)]);
    }
    let name = |way: Way, yardstick: Way| format!("{}: {} / {}", project.name(), way.name(), yardstick.name());
    rows.retain(|&(way, yardstick, _)| filter.wants(&name(way, yardstick)));
    if rows.is_empty() {
        return Ok(());
    }

    let mut ways = Vec::new();
    let mut number = |way| {
        ways.iter().position(|&known| known == way).unwrap_or_else(|| {
            ways.push(way);
            ways.len() - 1
        })
    };
    let numbers: Vec<_> = rows.iter().map(|&(way, yardstick, _)| (number(way), number(yardstick))).collect();
    let purecap = Program::from_elf(project.executable()?)?;
    let sides = ways.iter().map(|way| way.prepare(project, &purecap, input)).collect::<Result<Vec<_>>>()?;
    let best = best_of_turns(&sides, |run| run.cpu_seconds)?;
    for ((way, yardstick, target), (ours, theirs)) in rows.into_iter().zip(numbers) {
        print_cpu_ratio(&name(way, yardstick), &best[ours], &best[theirs], target.map(AtMost));
    }
    Ok(())
}

/// Throughput, by the wall clock. Two machines share nothing, so they stand for two processes.
fn two_harts(filter: &Filter) -> Result<()> {
    let row = "throughput: two harts / two machines";
    if filter.wants(row) {
        let program = Program::open(source("ratios/independent.c"))?;
        let with = |threads| emulate(&program, &[], &Input::new(&[threads, "40000"], Vec::new()));
        let sides: [Side<'_>; 2] = [Box::new(|| with("2")), Box::new(|| twice_at_once(|| with("1")))];
        let best = best_of_turns(&sides, |run| run.wall_seconds)?;
        let [harts, machines] = [best[0].wall_seconds, best[1].wall_seconds];
        print_row(row, &times(harts, machines, best[0].instructions), machines / harts, Some(AtLeast(0.95)));
    }
    Ok(())
}

fn dense_sweep(filter: &Filter) -> Result<()> {
    let row = "rate: sweeping full pages / memcpy";
    if filter.wants(row) {
        let ours = sweep::sweep_rate(&Program::open(source("revocation/heap.c"))?, "fill_with_pointers");
        let theirs = sweep::copy_rate();
        let rates = format!("{:>5.1}GB/s {:>5.1}GB/s {:>6}", ours / 1e9, theirs / 1e9, "");
        print_row(row, &rates, ours / theirs, Some(AtLeast(0.25)));
    }
    Ok(())
}

fn print_cpu_ratio(name: &str, ours: &Run, theirs: &Run, goal: Option<Goal>) {
    let figures = times(ours.cpu_seconds, theirs.cpu_seconds, ours.instructions);
    print_row(name, &figures, ours.cpu_seconds / theirs.cpu_seconds, goal);
}

fn times(ours: f64, theirs: f64, instructions: u64) -> String {
    format!("{ours:>8.2}s {theirs:>8.2}s {:>6.0}", instructions as f64 / ours / 1e6)
}

fn print_row(name: &str, figures: &str, ratio: f64, goal: Option<Goal>) {
    let outcome = |is_met| if is_met { "met" } else { "MISSED" };
    let verdict = match goal {
        Some(AtMost(target)) => format!("at most {target}: {}", outcome(ratio <= target)),
        Some(AtLeast(target)) => format!("at least {target}: {}", outcome(ratio >= target)),
        None => String::new(),
    };
    println!("{name:<44} {figures} {ratio:>6.2}  {verdict}");
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches").join(name)
}
