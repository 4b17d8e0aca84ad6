//! States properties of a strategy over the fuzzer's scenarios: `cargo run --example scenario_properties`.
//!
//! In a crate of your own, `scenarios` needs capsweep's feature `proptest`.

use std::collections::HashMap;

use capsweep::Event;
use capsweep::fuzz::scenario::scenarios;
use capsweep::fuzz::{Fuzzer, Scenario, trace};
use capsweep::strategies::{Picasso, Reloaded};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestError, TestRunner};

/// No address comes back from `malloc` until an epoch has ended since it was freed.
fn addresses_wait_for_an_epoch(fuzzer: &Fuzzer, scenario: &Scenario) -> Result<(), TestCaseError> {
    let trace = trace(fuzzer, scenario)?;
    prop_assert_eq!(trace.violation, None);
    let mut waiting = HashMap::new();
    for event in trace.events {
        match event {
            Event::Freed(pointer) => _ = waiting.insert(pointer.base(), pointer),
            Event::EpochEnded { .. } => waiting.clear(),
            Event::Allocated(new) => {
                if let Some(old) = waiting.get(&new.base()) {
                    return Err(TestCaseError::fail(format!("{new} has the address of {old}")));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn test(fuzzer: &Fuzzer) -> Result<(), TestError<Scenario>> {
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    TestRunner::new(config).run(&scenarios(), |scenario| addresses_wait_for_an_epoch(fuzzer, &scenario))
}

fn main() {
    test(&Fuzzer::new(&Reloaded::default())).expect("Reloaded quarantines every block");

    // PICASSO is safe too, but it gives the address a new colour and uses it again at once.
    let Err(TestError::Fail(why, smallest)) = test(&Fuzzer::new(&Picasso::default())) else { panic!("it held") };
    println!("under picasso, {why}, in:\n{smallest}");
    assert!(smallest.step_count() <= 3);
}

#[test]
fn one_strategy_has_the_property_and_the_other_shrinks_to_a_few_steps() {
    main();
}
