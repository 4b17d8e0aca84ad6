//! Puts the core together with the personalities, the C library's host half, compartments and fault diagnosis.

use capsweep_compartments::{CompartmentSettings, Compartments};
use capsweep_diagnosis::Detective;
use capsweep_elf::Kind;
use capsweep_link::Program;
use capsweep_os::{Diagnosis, Interface, Process, Services};

static CHERIBSD: Interface = Interface {
    personality: &capsweep_cheribsd::CheriBsd,
    tables: &[
        capsweep_library::CALLS,
        capsweep_compartments::CALLS,
        capsweep_cheribsd::CALLS,
        capsweep_library::MARKS,
        capsweep_library::RTLD_CALLS,
        capsweep_library::LOOK_UPS,
    ],
    serve_at_once: capsweep_library::serve_at_once,
};

static LINUX: Interface = Interface {
    personality: &capsweep_linux::Linux,
    tables: &[capsweep_linux::CALLS, capsweep_library::MARKS],
    serve_at_once: |_| false,
};

/// All that `program` can call.
pub fn interface_of(program: &Program) -> &'static Interface {
    if program.kind() == Kind::CheriBsd { &CHERIBSD } else { &LINUX }
}

/// The services of a machine.
#[derive(Clone, Copy, Default)]
pub struct Kernel {
    /// How calls between compartments are made.
    pub compartments: CompartmentSettings,
    /// How many frames of each allocation and `free` are kept for fault reports. 0 keeps no history.
    pub history_depth: usize,
    /// Whether to follow pointers, stack objects, buffers and leaks. It needs a history.
    pub finds_bugs: bool,
}

impl Services for Kernel {
    fn interface(&self, program: &Program) -> &'static Interface {
        interface_of(program)
    }

    fn diagnosis(&self) -> Box<dyn Diagnosis> {
        Box::new(Detective::new(self.history_depth, self.finds_bugs))
    }

    fn equip(&self, process: &Process) {
        process.attach(Compartments::new(self.compartments));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use capsweep_host_calls::FIRST_LIBRARY_CALL;

    use super::*;

    fn documented(column: usize) -> BTreeSet<String> {
        let manual =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/system-calls.md")).unwrap();
        let rows =
            manual.lines().skip_while(|line| !line.starts_with("| Area |")).take_while(|line| line.starts_with('|'));
        let cells = rows.map(|row| row.split('|').nth(column).unwrap());
        cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
    }

    fn rows(interface: &Interface) -> impl Iterator<Item = &capsweep_os::Call> {
        interface.tables.iter().copied().flatten()
    }

    #[test]
    fn the_manual_lists_exactly_the_calls_that_are_served() {
        for (column, interface) in [(2, &CHERIBSD), (3, &LINUX)] {
            let served =
                rows(interface).filter(|call| call.number < FIRST_LIBRARY_CALL).map(|call| call.name.into()).collect();
            let astray: Vec<_> = documented(column).symmetric_difference(&served).cloned().collect();
            assert!(astray.is_empty(), "docs/system-calls.md is wrong about {astray:?}");
        }
    }

    #[test]
    fn served_calls_have_their_own_numbers() {
        for interface in [&CHERIBSD, &LINUX] {
            let mut numbers = BTreeSet::new();
            for call in rows(interface) {
                assert!(numbers.insert(call.number), "{} is served twice", call.name);
                if call.number < FIRST_LIBRARY_CALL {
                    assert_eq!(interface.personality.call_name(call.number), Some(call.name));
                }
            }
        }
    }
}
