//! Each broken revoker must be caught within 1,000 scenarios, for a reason that fits its flaw.
//!
//! The ignored tests print the figures in `docs/fuzzing.md`.

use capsweep_check::Fuzzer;
use capsweep_revoke::{Invariant, Strategy};

pub const MOST_CASES: u64 = 1_000;
const DEFAULT_BUDGET: u64 = 10_000;
/// The seeds that the ignored tests try.
const SEEDS: u64 = 20;

/// How many scenarios it takes to catch `strategy`.
pub fn cases_to_catch(strategy: &dyn Strategy, seed: u64, most: u64, expected: &[Invariant]) -> u64 {
    let summary = Fuzzer::new(strategy).seed(seed).cases(most).shrinking(false).run().unwrap();
    let failure = summary.failure.unwrap_or_else(|| panic!("seed {seed}: not caught in {most} scenarios"));
    assert!(expected.contains(&failure.violation.invariant), "seed {seed}: caught for another reason:\n{failure}");
    summary.passed + 1
}

/// Prints the median and the worst.
pub fn print_row(name: &str, strategy: &dyn Strategy, expected: &[Invariant]) {
    let mut cases: Vec<_> = (0..SEEDS).map(|seed| cases_to_catch(strategy, seed, DEFAULT_BUDGET, expected)).collect();
    cases.sort_unstable();
    println!("| {name} | {} | {} |", cases[cases.len() / 2], cases[cases.len() - 1]);
}

macro_rules! caught {
    ($($name:ident: $strategy:expr => $($invariant:ident)|+;)*) => {
        $(#[test]
        fn $name() {
            let cases = crate::catching::cases_to_catch(&$strategy, 0, crate::catching::MOST_CASES, &[$($invariant),+]);
            println!("{} is caught by scenario {cases}", stringify!($name));
        })*

        mod over_many_seeds {
            use super::*;

            $(#[test]
            #[ignore = "together they take minutes"]
            fn $name() {
                crate::catching::print_row(stringify!($name), &$strategy, &[$($invariant),+]);
            })*
        }
    };
}
pub(crate) use caught;
