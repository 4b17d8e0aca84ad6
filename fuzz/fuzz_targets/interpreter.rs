//! Any bytes decode and print, and the fast interpreter runs them exactly as the reference one does.
#![no_main]

use capsweep_cap::{Capability, Format, Perms, Target};
use capsweep_emu::isa::decode;
use capsweep_emu::{Exit, Hart, Outcome, Reg, Registers, Trap};
use capsweep_mmu::{Addr, AddressSpace, FaultKind, Mapping, Memory, Mmu, PAGE_SIZE, Protection};

const CODE: u64 = 0x1_0000;
const DATA: u64 = 0x2_0000;
const DATA_SIZE: u64 = 2 * PAGE_SIZE;
const SLICES: usize = 48;

#[derive(Debug, PartialEq)]
struct Trace {
    slices: Vec<(Outcome, Registers)>,
    memory: Vec<Capability>,
}

fn bounded(base: u64, length: u64, perms: Perms) -> Capability {
    Capability::ROOT.with_address(base).with_bounds(length).and_perms(perms)
}

fn hart(flags: u8, code: &[u8]) -> Hart {
    let space = AddressSpace::new(Memory::new(Target::IsaV9, 1 << 20, None).unwrap()).unwrap();
    space.map(Addr(CODE)..Addr(CODE + PAGE_SIZE), Mapping::private(Protection::READ | Protection::EXECUTE)).unwrap();
    space.map(Addr(DATA)..Addr(DATA + DATA_SIZE), Mapping::private(Protection::READ_WRITE)).unwrap();
    space.write(Addr(CODE), code).unwrap();

    let format = [Format::IsaV9, Format::IsaV9, Format::Coloured, Format::Versioned][usize::from(flags >> 1 & 3)];
    let mut hart = Hart::new(Mmu::new(space), format);
    let pcc = bounded(CODE, code.len() as u64, Perms::CODE);
    let data = bounded(DATA, DATA_SIZE, Perms::DATA);
    hart.set_pcc(pcc.with_capability_mode(flags & 1 == 1));
    hart.set_ddc(data);
    let values = [
        data.offset_by(PAGE_SIZE as i64),
        bounded(DATA + 64, 40, Perms::LOAD | Perms::STORE),
        pcc.into_sentry(),
        Capability::ROOT.with_address(DATA),
        Capability::from_int(1 << 63),
        Capability::from_int(u64::MAX),
        Capability::from_int(16),
    ];
    Reg::all().zip(values.into_iter().cycle()).for_each(|(register, value)| hart.set_reg(register, value));
    hart
}

/// Steps over each instruction that traps, so that one bad instruction does not hide the rest.
fn trace(mut hart: Hart, run: fn(&mut Hart, u64) -> Outcome, budget: u64) -> Trace {
    let space = hart.mmu().space().clone();
    let mut slices = Vec::new();
    while slices.len() < SLICES {
        let outcome = run(&mut hart, budget);
        slices.push((outcome, hart.registers()));
        match outcome.exit {
            Exit::Trap(Trap::Memory(fault))
                if fault.kind == FaultKind::Page && space.resolve(fault.addr, fault.access).is_ok() => {}
            Exit::Trap(_) if hart.pcc().covers(hart.pc(), 2) => hart.set_pc(hart.pc().wrapping_add(2)),
            Exit::Trap(_) => break,
            _ => {}
        }
    }
    let memory = (DATA..DATA + DATA_SIZE).step_by(16).map(|at| space.read_cap(Addr(at)).unwrap()).collect();
    Trace { slices, memory }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [flags, code @ ..] = input else { return };
    let code = &code[..code.len().min(PAGE_SIZE as usize)];
    let fast = hart(*flags, code);
    let reference = hart(*flags, code);
    let mode = fast.pcc().mode();
    for instruction in
        code.as_chunks().0.iter().take(16).filter_map(|&word| decode(u32::from_le_bytes(word), Target::IsaV9, mode))
    {
        assert!(!instruction.display(CODE, Target::IsaV9, mode).to_string().is_empty());
    }
    let budget = 1 + u64::from(flags >> 3) * 3;
    let fast = trace(fast, Hart::run, budget);
    let reference = trace(reference, Hart::run_reference, budget);
    fast.slices.iter().zip(&reference.slices).for_each(|(fast, reference)| assert_eq!(fast, reference));
    assert!(fast == reference, "memory differs");
});
