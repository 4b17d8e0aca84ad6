//! Running and timing the sides of a ratio.

use std::error::Error;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use capsweep::{Machine, Program};

const ROUNDS: usize = 3;

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// What a program is given.
#[derive(Default)]
pub struct Input {
    pub arguments: Vec<String>,
    pub stdin: Vec<u8>,
}

impl Input {
    pub fn new(arguments: &[&str], stdin: Vec<u8>) -> Self {
        Self { arguments: arguments.iter().map(|&argument| argument.into()).collect(), stdin }
    }
}

/// What one run did and took.
pub struct Run {
    result: (u8, Vec<u8>),
    pub instructions: u64,
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
}

/// One way to do some work.
pub type Side<'a> = Box<dyn Fn() -> Result<Run> + 'a>;

/// The best run of each side. They take turns, and must agree on the result.
pub fn best_of_turns(sides: &[Side<'_>], seconds: fn(&Run) -> f64) -> Result<Vec<Run>> {
    let mut best = sides.iter().map(|side| side()).collect::<Result<Vec<_>>>()?;
    if let Some(odd) = best.iter().position(|run| run.result != best[0].result) {
        let statuses = (best[0].result.0, best[odd].result.0);
        return Err(format!("sides 0 and {odd} disagree on their output or their statuses, {statuses:?}").into());
    }
    for _ in 1..ROUNDS {
        for (side, best) in sides.iter().zip(&mut best) {
            let run = side()?;
            if seconds(&run) < seconds(best) {
                *best = run;
            }
        }
    }
    Ok(best)
}

/// Runs `program` on capsweep, with `settings` as keys and values.
pub fn emulate(program: &Program, settings: &[(&str, &str)], input: &Input) -> Result<Run> {
    timed(|| {
        let mut chosen = capsweep::Settings::default();
        settings.iter().try_for_each(|(key, value)| chosen.set(key, value))?;
        let mut machine =
            Machine::builder(program).settings(chosen).args(&input.arguments).stdin(&input.stdin).build()?;
        Ok(((machine.run().exit_status(), machine.stdout()), machine.instructions()))
    })
}

/// Runs `program` under a `tool` of the host's.
pub fn run_under(tool: &str, program: &Path, input: &Input) -> Result<Run> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(&input.stdin)?;
    stdin.rewind()?;
    timed(|| {
        let output = Command::new(tool).arg(program).args(&input.arguments).stdin(stdin).output();
        let output = output.map_err(|error| format!("cannot run {tool}: {error}"))?;
        Ok(((output.status.code().ok_or_else(|| format!("{tool} was killed"))? as u8, output.stdout), 0))
    })
}

/// Does `work` twice at once. The result is the slower one's.
pub fn twice_at_once(work: impl Fn() -> Result<Run> + Sync) -> Result<Run> {
    std::thread::scope(|scope| {
        let other = scope.spawn(&work);
        let (one, other) = (work()?, other.join().map_err(|_| "a run panicked")??);
        Ok(if one.wall_seconds > other.wall_seconds { one } else { other })
    })
}

fn timed(work: impl FnOnce() -> Result<((u8, Vec<u8>), u64)>) -> Result<Run> {
    let (start, cpu_before) = (Instant::now(), cpu_seconds()?);
    let (result, instructions) = work()?;
    Ok(Run {
        result,
        instructions,
        cpu_seconds: cpu_seconds()? - cpu_before,
        wall_seconds: start.elapsed().as_secs_f64(),
    })
}

/// User and system time of all this process's threads, the revoker's included, and of its finished children.
fn cpu_seconds() -> Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let status = std::fs::read_to_string("/proc/self/stat")?;
    let after_name = status.rsplit(')').next().unwrap_or_default();
    let ticks = after_name.split_whitespace().skip(11).take(4).map(str::parse::<f64>);
    Ok(ticks.sum::<std::result::Result<f64, _>>()? / TICKS_PER_SECOND)
}
