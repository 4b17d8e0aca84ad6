//! The optimiser.
//!
//! It never removes an access that could fault, and knows nothing of `malloc` or `free`: a use after free in the source
//! is still there in the program.

mod cleanup;
mod fold;
mod follow;
mod hoist;
mod inline;
mod promote;
mod simplify;
mod stack_objects;

use crate::CompileOptions;
use crate::ir::Function;
use crate::unit::{Definition, Unit};

pub fn optimise(unit: &mut Unit, options: &CompileOptions) {
    let host_calls = options.helps_find_bugs.then(|| stack_objects::HostCalls::declare(unit));
    let mut mentions = vec![0; unit.symbols.len()];
    let order = unit.reachable();
    order.iter().flat_map(|&symbol| unit.references(symbol)).for_each(|symbol| mentions[symbol.index()] += 1);
    let mut is_finished = vec![false; unit.symbols.len()];
    for &symbol in &order {
        let Some(Definition::Function(mut function)) =
            unit[symbol].definition.take_if(|found| matches!(found, Definition::Function(_)))
        else {
            continue;
        };
        cleanup::remove_unreachable_blocks(&mut function);
        tidy(&mut function, options, false);
        tidy(&mut function, options, true);
        if let Some(calls) = host_calls.as_ref().filter(|_| !unit[symbol].is_unsanitised) {
            calls.add_to(&mut function);
        }
        if inline::inline_calls(
            &mut function,
            &inline::Candidates { unit, is_finished: &is_finished, mentions: &mentions, options },
        ) {
            cleanup::remove_unreachable_blocks(&mut function);
            tidy(&mut function, options, true);
        }
        tidy(&mut function, options, true);
        unit[symbol].definition = Some(Definition::Function(function));
        is_finished[symbol.index()] = true;
    }
    for symbol in unit.reachable() {
        if let Some(Definition::Function(function)) = unit[symbol].definition.as_mut().filter(|_| options.optimise) {
            cleanup::merge_extensions_into_loads(function);
            hoist::hoist_invariants(function);
        }
    }
}

fn tidy(function: &mut Function, options: &CompileOptions, reuse_values: bool) {
    if !function.is_reentered {
        promote::promote_slots(function, !options.optimise);
    }
    simplify::simplify(function, reuse_values && options.optimise && !function.is_reentered);
    cleanup::remove_unreachable_blocks(function);
    cleanup::remove_dead_code(function);
    cleanup::merge_blocks(function);
}
