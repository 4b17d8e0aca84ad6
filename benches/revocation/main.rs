//! The allocator, the sweep and the pauses, each against a yardstick from the same run:
//! `cargo bench --bench revocation [-- malloc sweep pauses scaling start]`.

mod sweep;

use capsweep::{Machine, Program};

use self::sweep::{copy_rate, fastest_of_five, seconds, sweep_rate};

const MIB: u64 = 1 << 20;

/// A live heap: its name, the guest function that builds it, and the one that works on it.
type Heap = [&'static str; 3];
const GRAPH: Heap = ["a random graph", "fill_with_pointers", "churn"];
const TREES: Heap = ["trees", "fill_with_trees", "replant"];

fn main() {
    let program = Program::from_c(include_str!("heap.c")).unwrap();
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts = [
        ("malloc", malloc as fn(&Program)),
        ("sweep", sweep),
        ("pauses", pauses),
        ("scaling", scaling),
        ("start", start),
    ];
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            part(&program);
        }
    }
}

fn machine(program: &Program, strategy: &str) -> Machine {
    Machine::builder(program).configure(|settings| settings.strategy = Some(strategy.into())).build().unwrap()
}

/// Calls a guest function, and gives the seconds and the instructions that it took.
fn call(machine: &mut Machine, function: &str, argument: u64) -> (f64, f64) {
    let before = machine.instructions();
    let time = seconds(|| machine.call(function, &[argument.into()]).unwrap());
    (time, (machine.instructions() - before) as f64)
}

fn malloc(program: &Program) {
    const PAIRS: u64 = 2_000_000;
    let instruction = fastest_of_five(|| {
        let (time, instructions) = call(&mut machine(program, "reloaded"), "walk_tree", 1000);
        time / instructions
    });
    for strategy in ["none", "reloaded"] {
        let pair = fastest_of_five(|| {
            let (time, instructions) = call(&mut machine(program, strategy), "allocate_and_free", PAIRS);
            (time - instructions * instruction) / PAIRS as f64
        });
        println!(
            "malloc and free under {strategy}: {:.0} ns, or {:.0} guest instructions of {:.2} ns",
            pair * 1e9,
            pair / instruction,
            instruction * 1e9,
        );
    }
}

fn sweep(program: &Program) {
    let copy_rate = copy_rate();
    println!("memcpy: {:.1} GB/s", copy_rate / 1e9);
    for (pages, function) in [("full of capabilities", "fill_with_pointers"), ("without tags", "fill_with_data")] {
        let rate = sweep_rate(program, function);
        println!("sweeping pages {pages}: {:.1} GB/s, {:.2} times memcpy", rate / 1e9, rate / copy_rate);
    }
}

struct Churned {
    seconds: f64,
    median_pause: f64,
}

/// Builds a live heap and frees four times as much, in about ten epochs.
fn churn(program: &Program, strategy: &str, [name, build, work]: Heap, live: u64) -> Churned {
    // Linux forgets the peak resident size when told so.
    let can_see_memory = std::fs::write("/proc/self/clear_refs", "5").is_ok();
    let mut machine = machine(program, strategy);
    let seconds = call(&mut machine, build, live).0 + call(&mut machine, work, 4 * live).0;
    let report = machine.report();
    let median_pause = report.pauses.p50.unwrap() as f64 / 1e3;
    print!("{strategy} with {} MiB of {name}: {seconds:.1} s, {} epochs,", live / MIB, report.revocation.epochs);
    print!(" median pause {median_pause:.0} us, guest memory {} MiB", report.peak_rss_bytes / MIB);
    match peak_host_memory().filter(|_| can_see_memory) {
        Some(host) => println!(", host memory {:.2} times that", host as f64 / report.peak_rss_bytes as f64),
        None => println!(),
    }
    Churned { seconds, median_pause }
}

fn peak_host_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next())?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

fn pauses(program: &Program) {
    let [cornucopia, reloaded] = ["cornucopia", "reloaded"].map(|strategy| churn(program, strategy, GRAPH, 256 * MIB));
    println!("reloaded's median pause is 1/{:.0} of cornucopia's", cornucopia.median_pause / reloaded.median_pause);
}

fn scaling(program: &Program) {
    for heap in [GRAPH, TREES] {
        let [small, large] = [100 * MIB, 1024 * MIB].map(|live| churn(program, "reloaded", heap, live));
        println!(
            "ten times the heap and the work: {:.1} times the time, {:.2} times the median pause",
            large.seconds / small.seconds,
            large.median_pause / small.median_pause,
        );
    }
}

fn start(program: &Program) {
    const MACHINES: u32 = 200;
    for engine in ["threads", "sim"] {
        let run_one = || {
            let builder = Machine::builder(program).configure(|settings| settings.set("engine", engine).unwrap());
            assert!(builder.build().unwrap().run().is_success());
        };
        let each = fastest_of_five(|| seconds(|| (0..MACHINES).for_each(|_| run_one()))) / f64::from(MACHINES);
        println!("building, running and dropping an empty program on {engine}: {:.2} ms", each * 1e3);
    }
}
