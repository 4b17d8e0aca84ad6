//! How the time grows with each table that a guest can fill: `cargo bench --bench growth [-- PART_OF_A_NAME]`.
//!
//! Each C file in this folder takes an amount of work as its argument, and names the usual amount in its first line,
//! as `// usual: 1000`. It runs with that amount and with ten times as much, on both engines. One whose second
//! line starts with `// linux` is built with GCC.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use capsweep::{EngineKind, Machine, Program};
use cpu_time::ProcessTime;

const ROUNDS: usize = 3;
const GROWTH: u64 = 10;
/// The most that the time may grow by.
const TARGET: f64 = 15.0;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    match measure_all(&filter) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("growth: {error}");
            ExitCode::FAILURE
        }
    }
}

fn measure_all(filter: &str) -> Result<()> {
    println!(
        "{:<24} {:<8} {:>9} {:>9} {:>9} {:>6}  At most {TARGET}",
        "Work", "Engine", "Amount", "Usual", "Tenfold", "Ratio"
    );
    for path in workloads()? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if name.contains(filter) {
            measure(&name, &path).map_err(|error| format!("{name}: {error}"))?;
        }
    }
    Ok(())
}

fn workloads() -> Result<Vec<PathBuf>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/growth");
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    paths.sort();
    Ok(paths)
}

fn measure(name: &str, path: &Path) -> Result<()> {
    let source = std::fs::read_to_string(path)?;
    let usual = source.strip_prefix("// usual:").and_then(|rest| rest.split_whitespace().next());
    let amount: u64 = usual.ok_or("the first line does not give the usual amount")?.parse()?;
    let is_for_linux = source.lines().nth(1).is_some_and(|line| line.starts_with("// linux"));
    let program = if is_for_linux { build_for_linux(path)? } else { Program::open(path)? };
    for (engine_name, engine) in [("threads", EngineKind::Threads), ("sim", EngineKind::Sim)] {
        let mut small = f64::INFINITY;
        let mut large = f64::INFINITY;
        for _ in 0..ROUNDS {
            small = small.min(cpu_seconds(&program, engine, amount)?);
            large = large.min(cpu_seconds(&program, engine, GROWTH * amount)?);
        }
        let ratio = large / small;
        let verdict = if ratio <= TARGET { "met" } else { "MISSED" };
        println!("{name:<24} {engine_name:<8} {amount:>9} {small:>8.3}s {large:>8.3}s {ratio:>6.1}  {verdict}");
    }
    Ok(())
}

fn build_for_linux(path: &Path) -> Result<Program> {
    const COMPILER: &str = "riscv64-linux-gnu-gcc";
    let folder = tempfile::tempdir()?;
    let executable = folder.path().join("program");
    let built = Command::new(COMPILER).args(["-O1", "-static", "-o"]).arg(&executable).arg(path).status();
    if !built.map_err(|error| format!("{COMPILER}: {error}"))?.success() {
        return Err(format!("{COMPILER} failed").into());
    }
    Ok(Program::open(executable)?)
}

fn cpu_seconds(program: &Program, engine: EngineKind, amount: u64) -> Result<f64> {
    let builder = Machine::builder(program).args([amount.to_string()]);
    let mut machine = builder.configure(|settings| settings.engine = engine).build()?;
    let start = ProcessTime::try_now()?;
    let stop = machine.run();
    let elapsed = start.try_elapsed()?;
    if !stop.is_success() {
        return Err(format!("with {amount}: {stop}").into());
    }
    Ok(elapsed.as_secs_f64())
}
