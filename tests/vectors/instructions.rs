//! Single instructions, with the registers and memory that a QEMU had before and after each.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use capsweep_cap::{Capability, Format, Target};
use capsweep_emu::{Exit, Hart, Outcome, Reg, Registers};
use capsweep_mmu::{Addr, AddressSpace, Mapping, Memory, Mmu, PAGE_SIZE, Protection};

use super::{Row, bundled, replay_in, same};

const FILE: &str = "insn-vectors.tsv";
const RAM: u64 = 0x8000_0000;
const DATA: u64 = 0x8400_0000;
const GRANULES: u64 = 4;

type Interpreter = fn(&mut Hart, u64) -> Outcome;

#[test]
fn isav9_on_the_reference_interpreter() {
    replay(Target::IsaV9, Hart::run_reference);
}

#[test]
fn isav9_on_the_fast_interpreter() {
    replay(Target::IsaV9, Hart::run);
}

#[test]
fn zcheri_on_the_reference_interpreter() {
    replay(Target::Zcheri093, Hart::run_reference);
}

#[test]
fn zcheri_on_the_fast_interpreter() {
    replay(Target::Zcheri093, Hart::run);
}

fn folder(target: Target) -> PathBuf {
    let named = |variable| env::var_os(variable).map(PathBuf::from);
    match target {
        Target::IsaV9 => named("CAPSWEEP_VECTORS").unwrap_or_else(bundled),
        _ => named("CAPSWEEP_RVY_INSTRUCTIONS").unwrap_or_else(|| bundled().join(target.to_string())),
    }
}

fn replay(target: Target, run: Interpreter) {
    let space = AddressSpace::new(Memory::new(target, 1 << 30, None).unwrap()).unwrap();
    space.map(Addr(RAM)..Addr(DATA + PAGE_SIZE), Mapping::private(Protection::all())).unwrap();
    let hart = Hart::new(Mmu::new(space.clone()), Format::IsaV9);
    let mut bench = Bench { target, space, hart, run };
    replay_in(folder(target), FILE, |row| {
        let pc = bench.capability(row, "pcc").unwrap().address();
        bench.space.write(Addr(pc), &(row.number("encoding") as u32).to_le_bytes()).unwrap();
        bench.space.invalidate_code();
        // The second time the TLB is warm, so the fast interpreter does not hand the access to the reference.
        (0..2).try_for_each(|_| bench.check(row))
    });
}

/// The numbers of the destination and of the two sources. ISAv9's rows leave them to the encoding.
fn registers(row: &Row) -> [usize; 3] {
    if let Some(named) = row.text("registers") {
        let numbers: Vec<_> = named.split(',').map(|number| usize::from_str_radix(number, 16).unwrap()).collect();
        return numbers.try_into().unwrap();
    }
    let [rd, rs1, rs2] = [7, 15, 20].map(|shift| Reg::new(row.number("encoding") as u32 >> shift).index());
    let mnemonic: Vec<_> = row.0["mnemonic"].split('.').collect();
    match mnemonic[..] {
        ["cinvoke"] => [Reg::T6.index(), rs1, rs2],
        ["sc", _, "cap" | "ddc"] => [rs2, rs1, rs2],
        _ => [rd, rs1, rs2],
    }
}

struct Bench {
    target: Target,
    space: Arc<AddressSpace>,
    hart: Hart,
    run: Interpreter,
}

impl Bench {
    fn capabilities(&self, row: &Row, column: &str) -> Option<Vec<Capability>> {
        let parse = |text: &str| {
            let parts: Vec<_> = text.split(':').map(|part| u64::from_str_radix(part, 16).unwrap()).collect();
            Capability::from_parts(parts[0] == 1, parts[1], parts[2]).in_target(self.target)
        };
        row.text(column).map(|text| text.split(',').map(parse).collect())
    }

    fn capability(&self, row: &Row, column: &str) -> Option<Capability> {
        self.capabilities(row, column).map(|list| list[0])
    }

    fn check(&mut self, row: &Row) -> Result<(), String> {
        let target = self.target;
        let null = Capability::NULL.in_target(target);
        // What the registers hold that a row does not name.
        let filler = Capability::root(target).with_address(0x1040).with_bounds(64);
        let [rd, rs1, rs2] = registers(row);
        let pcc = self.capability(row, "pcc").unwrap();
        let ddc = self.capability(row, "ddc").unwrap_or(null);
        let mut expected = Registers { x: [filler; 32], pcc, ddc, ..Registers::default() };
        for (column, register) in [("rs1", rs1), ("rs2", rs2)] {
            expected.x[register] = self.capability(row, column).unwrap_or(expected.x[register]);
        }
        let granules = || (0..GRANULES).map(|i| Addr(DATA + i * Capability::BYTES));
        let memory = self.capabilities(row, "mem").unwrap_or(vec![filler; GRANULES as usize]);
        granules().zip(&memory).for_each(|(addr, &cap)| self.space.write_cap(addr, cap).unwrap());
        self.hart.set_registers(&expected);
        self.hart.mmu_mut().clear_reservation();

        let outcome = (self.run)(&mut self.hart, 1);
        if row.text("mcause").is_some() {
            let Exit::Trap(trap) = outcome.exit else { return Err(format!("no trap: {outcome:?}")) };
            same((trap.cause(target), outcome.retired), (row.number("mcause"), 0))?;
            for (column, value) in [("mtval", trap.value(target)), ("mtval2", trap.detail(target))] {
                row.text(column).map_or(Ok(()), |_| same(value, row.number(column)))?;
            }
        } else {
            same(outcome, Outcome { retired: 1, exit: Exit::BudgetSpent })?;
            let advanced = Capability::from_parts(true, pcc.metadata(), pcc.address() + 4).in_target(target);
            expected.pcc = self.capability(row, "next_pcc").unwrap_or(advanced);
            expected.ddc = self.capability(row, "next_ddc").unwrap_or(ddc);
        }
        expected.x[rd] = self.capability(row, "rd").unwrap_or(expected.x[rd]);
        expected.x[0] = null;

        let actual = self.hart.registers();
        actual.x.iter().zip(&expected.x).try_for_each(|(actual, expected)| same(actual, expected))?;
        same((actual.pcc, actual.ddc), (expected.pcc, expected.ddc))?;
        let stored: Vec<_> = granules().map(|addr| self.space.read_cap(addr).unwrap()).collect();
        same(stored, self.capabilities(row, "next_mem").unwrap_or(memory))
    }
}
