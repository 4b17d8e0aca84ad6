//! Replays the recorded answers of the reference implementations. `CAPSWEEP_VECTORS` names another folder of those
//! for ISAv9, and `CAPSWEEP_RVY_VECTORS` of those for the standard extension.

#[path = "vectors/standard.rs"]
mod standard;

use std::collections::HashMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use capsweep_cap::{Capability, Format, Target, alignment_mask, representable_length};
use capsweep_emu::{Exit, Hart, Outcome, Reg, Registers};
use capsweep_mmu::{Addr, AddressSpace, Mapping, Memory, Mmu, PAGE_SIZE, Protection};

const DATA: u64 = 0x8400_0000;
/// What the registers hold that a row does not name.
const FILLER: Capability = Capability::from_parts(true, 0xffff_0000_0441_9004, 0x1040);

struct Row<'a>(HashMap<&'a str, &'a str>);

impl Row<'_> {
    fn text(&self, column: &str) -> Option<&str> {
        Some(self.0[column]).filter(|&text| text != "-")
    }

    fn wide(&self, column: &str) -> u128 {
        u128::from_str_radix(self.0[column], 16).unwrap()
    }

    fn number(&self, column: &str) -> u64 {
        self.wide(column).try_into().unwrap()
    }

    fn flag(&self, column: &str) -> bool {
        self.number(column) == 1
    }

    fn capabilities(&self, column: &str) -> Option<Vec<Capability>> {
        let parse = |text: &str| {
            let parts: Vec<_> = text.split(':').map(|part| u64::from_str_radix(part, 16).unwrap()).collect();
            Capability::from_parts(parts[0] == 1, parts[1], parts[2])
        };
        self.text(column).map(|text| text.split(',').map(parse).collect())
    }

    fn capability(&self, column: &str) -> Option<Capability> {
        self.capabilities(column).map(|list| list[0])
    }
}

fn same<T: PartialEq + Debug>(actual: T, expected: T) -> Result<(), String> {
    if actual == expected { Ok(()) } else { Err(format!("got {actual:x?}, expected {expected:x?}")) }
}

fn bundled() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/vectors")
}

fn replay(file: &str, check: impl FnMut(&Row) -> Result<(), String>) {
    replay_in(env::var_os("CAPSWEEP_VECTORS").map_or_else(bundled, PathBuf::from), file, check);
}

/// Checks every row of a file, and reports the first few that fail.
fn replay_in(folder: PathBuf, file: &str, mut check: impl FnMut(&Row) -> Result<(), String>) {
    let path = folder.join(file);
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).collect();
    assert!(lines.len() > 1, "{} has no rows", path.display());
    let failures: Vec<_> = lines[1..]
        .iter()
        .filter_map(|line| {
            let row = Row(lines[0].split('\t').zip(line.split('\t')).collect());
            check(&row).err().map(|error| format!("{line}\n    {error}"))
        })
        .collect();
    let shown = failures[..failures.len().min(10)].join("\n");
    assert!(failures.is_empty(), "{} of {} rows of {file} fail:\n{shown}", failures.len(), lines.len() - 1);
}

#[test]
fn decoding() {
    replay("cap-decode.tsv", |row| {
        let cap = Capability::from_parts(false, row.number("metadata"), row.number("address"));
        same((cap.base(), cap.top()), (row.number("base"), row.wide("top")))?;
        same(Format::IsaV9.read(cap).perms().as_register(Target::IsaV9), row.number("perms"))?;
        same(Format::IsaV9.read(cap).object_type().field().into(), row.number("otype"))?;
        same(cap.is_capability_mode(), row.flag("flags"))
    });
}

#[test]
fn setting_bounds() {
    replay("cap-setbounds.tsv", |row| {
        let parent = Capability::from_parts(true, row.number("parent_metadata"), row.number("address"));
        let child = Capability::from_parts(row.flag("tagged"), row.number("metadata"), parent.address());
        same(parent.with_bounds(row.number("length")), child)?;
        same(parent.with_exact_bounds(row.number("length")), child.tagged_if(row.flag("exact")))?;
        same((child.base(), child.top()), (row.number("base"), row.wide("top")))
    });
}

#[test]
fn moving_the_address() {
    replay("cap-setaddr.tsv", |row| {
        let (cap, new) =
            (Capability::from_parts(true, row.number("metadata"), row.number("address")), row.number("new_address"));
        let moved = |column| Capability::from_parts(row.flag(column), cap.metadata(), new);
        same(cap.with_address(new), moved("tagged_precise"))?;
        same(cap.offset_by(new.wrapping_sub(cap.address()).cast_signed()), moved("tagged_fast"))
    });
}

#[test]
fn representable_lengths() {
    replay("cap-repr.tsv", |row| {
        let length = row.number("length");
        same((representable_length(length), alignment_mask(length)), (row.number("crrl"), row.number("cram")))
    });
}

#[test]
fn instructions_on_the_reference_interpreter() {
    replay_instructions(Hart::run_reference);
}

#[test]
fn instructions_on_the_fast_interpreter() {
    replay_instructions(Hart::run);
}

fn replay_instructions(run: fn(&mut Hart, u64) -> Outcome) {
    let space = AddressSpace::new(Memory::new(Target::IsaV9, 1 << 30, None).unwrap()).unwrap();
    space.map(Addr(0x8000_0000)..Addr(DATA + PAGE_SIZE), Mapping::private(Protection::all())).unwrap();
    let mut hart = Hart::new(Mmu::new(space.clone()), Format::IsaV9);
    replay("insn-vectors.tsv", |row| {
        let pc = row.capability("pcc").unwrap().address();
        space.write(Addr(pc), &(row.number("encoding") as u32).to_le_bytes()).unwrap();
        space.invalidate_code();
        // The second time the TLB is warm, so the fast interpreter does not hand the access to the reference.
        (0..2).try_for_each(|_| check_instruction(row, &space, &mut hart, run))
    });
}

fn check_instruction(
    row: &Row,
    space: &Arc<AddressSpace>,
    hart: &mut Hart,
    run: fn(&mut Hart, u64) -> Outcome,
) -> Result<(), String> {
    let field = |shift: u32| Reg::new(row.number("encoding") as u32 >> shift).index();
    let (pcc, ddc) = (row.capability("pcc").unwrap(), row.capability("ddc").unwrap_or_default());
    let mut expected = Registers { x: [FILLER; 32], pcc, ddc, ..Registers::default() };
    for (column, shift) in [("rs1", 15), ("rs2", 20)] {
        expected.x[field(shift)] = row.capability(column).unwrap_or(expected.x[field(shift)]);
    }
    let granules = || (0..4).map(|i| Addr(DATA + i * Capability::BYTES));
    let memory = row.capabilities("mem").unwrap_or(vec![FILLER; 4]);
    granules().zip(&memory).for_each(|(addr, &cap)| space.write_cap(addr, cap).unwrap());
    hart.set_registers(&expected);
    hart.mmu_mut().clear_reservation();

    let outcome = run(hart, 1);
    if row.text("mcause").is_some() {
        let Exit::Trap(trap) = outcome.exit else { return Err(format!("no trap: {outcome:?}")) };
        same((trap.cause(Target::IsaV9), outcome.retired), (row.number("mcause"), 0))?;
        row.text("mtval").map_or(Ok(()), |_| same(trap.value(Target::IsaV9), row.number("mtval")))?;
    } else {
        same(outcome, Outcome { retired: 1, exit: Exit::BudgetSpent })?;
        let advanced = Capability::from_parts(true, pcc.metadata(), pcc.address() + 4);
        expected.pcc = row.capability("next_pcc").unwrap_or(advanced);
        expected.ddc = row.capability("next_ddc").unwrap_or(ddc);
    }
    let mnemonic: Vec<_> = row.0["mnemonic"].split('.').collect();
    let destination = match mnemonic[..] {
        ["cinvoke"] => 31,
        ["sc", _, "cap" | "ddc"] => field(20),
        _ => field(7),
    };
    expected.x[destination] = row.capability("rd").unwrap_or(expected.x[destination]);
    expected.x[0] = Capability::NULL;

    let actual = hart.registers();
    actual.x.iter().zip(&expected.x).try_for_each(|(actual, expected)| same(actual, expected))?;
    same((actual.pcc, actual.ddc), (expected.pcc, expected.ddc))?;
    same(granules().map(|addr| space.read_cap(addr).unwrap()).collect(), row.capabilities("next_mem").unwrap_or(memory))
}
