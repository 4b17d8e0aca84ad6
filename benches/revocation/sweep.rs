//! The rates of a sweep and of its yardstick, in bytes for each second.

use std::hint::black_box;
use std::time::Instant;

use capsweep::{Machine, Program};

const SIZE: u64 = 256 << 20;

pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    black_box(work());
    started.elapsed().as_secs_f64()
}

pub fn fastest_of_five(measure: impl FnMut() -> f64) -> f64 {
    std::iter::repeat_with(measure).take(5).fold(f64::INFINITY, f64::min)
}

pub fn copy_rate() -> f64 {
    let (from, mut to) = (vec![1u8; SIZE as usize], vec![2u8; SIZE as usize]);
    SIZE as f64 / fastest_of_five(|| seconds(|| black_box(&mut to).copy_from_slice(&from)))
}

/// Over the heap that `function` of `heap.c` builds.
pub fn sweep_rate(program: &Program, function: &str) -> f64 {
    let mut machine = Machine::builder(program).build().unwrap();
    machine.call(function, &[SIZE.into()]).unwrap();
    if function == "fill_with_pointers" {
        machine.call("free_here_and_there", &[1000u64.into()]).unwrap();
    }
    SIZE as f64 / fastest_of_five(|| seconds(|| machine.revoke().unwrap()))
}
