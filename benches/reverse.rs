//! A step back, a billion instructions into a run, beside running 50 million: `cargo bench --bench reverse`.
//!
//! It speaks gdb's protocol to the machine, and counts the CPU time of both ends.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use capsweep::{Machine, Program};
use cpu_time::ProcessTime;

const RUN: u64 = 1_000_000_000;
const YARDSTICK: u64 = 50_000_000;
/// What one call of `work` runs, roughly.
const ROUND: u64 = 20_000_000;

/// Stores all over a heap of 64 MiB, and replaces its blocks, so that checkpoints share little.
const SOURCE: &str = r#"
#include <stdlib.h>

enum { BLOCKS = 1 << 16, WORDS = 128 };
static unsigned long *blocks[BLOCKS], seed = 1;

__attribute__((noinline)) void work(void) {
    for (int i = 0; i < 40000; i++) {
        seed = seed * 6364136223846793005 + 1;
        unsigned long **block = &blocks[(seed >> 40) % BLOCKS];
        if (*block == NULL || i % 8 == 0) {
            free(*block);
            *block = calloc(WORDS, sizeof **block);
        }
        for (int word = 0; word < WORDS; word += 2)
            (*block)[word] += seed ^ word;
    }
}

__attribute__((noinline)) void finish(void) { __asm__ volatile(""); }

int main(int argc, char **argv) {
    for (int rounds = atoi(argv[1]); rounds > 0; rounds--)
        work();
    finish();
}
"#;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

struct Debugger(BufReader<TcpStream>);

impl Debugger {
    /// Sends a packet, and gives the CPU seconds until a reply that starts with `expected`.
    fn ask(&mut self, packet: &str, expected: &str) -> Result<f64> {
        let started = ProcessTime::now();
        let checksum = packet.bytes().fold(0, u8::wrapping_add);
        self.0.get_mut().write_all(format!("${packet}#{checksum:02x}").as_bytes())?;
        let mut reply = Vec::new();
        self.0.skip_until(b'$')?;
        self.0.read_until(b'#', &mut reply)?;
        self.0.read_exact(&mut [0; 2])?;
        let reply = String::from_utf8(reply)?;
        if !reply.starts_with(expected) || reply.contains("replaylog") {
            return Err(format!("`{packet}` was answered with `{reply}`").into());
        }
        Ok(started.elapsed().as_secs_f64())
    }
}

fn main() -> Result<()> {
    let program = Program::from_c(SOURCE)?;
    let machine = |rounds: u64| Machine::builder(&program).sim(0).args([rounds.to_string()]).build();
    let address = |name| program.symbol(name).ok_or("a function is missing");

    let mut plain = machine(RUN / ROUND)?;
    plain.run_for(2 * YARDSTICK);
    plain.run_to("work")?;
    let before = plain.instructions();
    plain.run_to("work")?;
    let rounds = RUN.div_ceil(plain.instructions() - before) + 1;
    let started = ProcessTime::now();
    plain.run_for(YARDSTICK);
    let yardstick = started.elapsed().as_secs_f64();
    drop(plain);

    let listener = TcpListener::bind("127.0.0.1:0")?;
    let mut gdb = Debugger(BufReader::new(TcpStream::connect(listener.local_addr()?)?));
    let mut debugged = machine(rounds)?;
    let server = std::thread::spawn(move || -> Result<u64> {
        debugged.debug(&listener.accept()?.0)?;
        Ok(debugged.instructions())
    });
    gdb.ask(&format!("Z0,{:x},4", address("finish")?), "OK")?;
    let recording = gdb.ask("vCont;c", "T05")?;
    let first = gdb.ask("bs", "T05")?;
    let second = gdb.ask("bs", "T05")?;
    gdb.ask(&format!("Z0,{:x},4", address("work")?), "OK")?;
    let mut slowest = first;
    for _ in 0..8 {
        gdb.ask("bc", "T05")?;
        slowest = slowest.max(gdb.ask("bs", "T05")?);
    }
    gdb.ask("k", "OK")?;
    let instructions = server.join().map_err(|_| "the machine panicked")??;

    let slowdown = recording / instructions as f64 / (yardstick / YARDSTICK as f64);
    println!("Running {YARDSTICK} instructions: {:.0} ms", yardstick * 1e3);
    println!("Recording {instructions}: {recording:.1} s, or {slowdown:.2} times as long for each");
    for (name, seconds) in [("The first step back", first), ("The second", second), ("The slowest of ten", slowest)] {
        let ratio = seconds / yardstick;
        let verdict = if ratio <= 1.0 { "met" } else { "MISSED" };
        println!("{name:<20} {:>7.1} ms {ratio:>6.3} of that run; at most 1: {verdict}", seconds * 1e3);
    }
    Ok(())
}
