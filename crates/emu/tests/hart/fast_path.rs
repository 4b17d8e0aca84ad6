//! The fast interpreter against the reference, on random programs with random budgets.

use std::sync::{Arc, Mutex};

use capsweep_cap::{Capability, Format, Perms, Target};
use capsweep_emu::isa::{Instruction, Opcode, Operand, Reg};
use capsweep_emu::{Exit, Hart, Position, Registers, Shadow, Sites};
use capsweep_mmu::{Addr, Attempt, Event, Guard, Hooks, Mmu, Observer, Port};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::random::{self, pick};
use crate::rig::{self, CODE, DATA, DATA_SIZE, INTERPRETERS, bounded_in};
use crate::vouching::PageBlocks;

/// The program straddles a page boundary.
const START: u64 = CODE + 0xe00;
const LENGTH: u64 = 0x400;

/// What compilers emit most, which is what has handlers of its own and what is fused.
const COMMON: &[Opcode] = {
    use Opcode::*;
    &[
        Addi,
        Addi,
        Add,
        Addiw,
        Addw,
        Sub,
        Andi,
        And,
        Or,
        Xor,
        Slli,
        Srli,
        Srliw,
        Lui,
        Auipc,
        Ld,
        Ld,
        Lw,
        Lbu,
        Sd,
        Sd,
        Sw,
        Sb,
        Lc,
        Lc,
        Lc,
        Sc,
        Sc,
        Sc,
        CMove,
        CMove,
        CIncOffset,
        CIncOffsetImm,
        CIncOffsetImm,
        CSetAddr,
        CSetBounds,
        CSetBoundsImm,
        Beq,
        Bne,
        Bltu,
        Bge,
        Jal,
        Jalr,
    ]
};

fn instruction(rng: &mut SmallRng, target: Target) -> Instruction {
    let opcode = if rng.random_ratio(2, 3) { pick(rng, COMMON) } else { pick(rng, Opcode::ALL) };
    // Few registers, so that instructions depend on each other.
    let few = !(0b11000 << 7 | 0b11000 << 15 | 0b11000 << 20 | 0b11000 << 27);
    let mut made = Instruction::with_operands_of(opcode, rng.random::<u32>() & few);
    for operand in opcode.operands() {
        match operand {
            Operand::Near | Operand::Far => made.imm = rng.random_range(-12..24) * 4,
            Operand::Source if opcode == Opcode::Jalr => made.imm = pick(rng, &[0, 0, 0, 1, 8, -16]),
            Operand::Source | Operand::Target | Operand::Imm | Operand::Uimm if rng.random_ratio(7, 8) => {
                made.imm = rng.random_range(0..5) * pick(rng, &[1, 8, 16, 16, 16]);
            }
            Operand::Upper if rng.random() => made.imm = rng.random_range(-2..3) << 12,
            Operand::Rounding if rng.random_ratio(3, 4) => made.modifier = pick(rng, &[0, 1, 7, 7]),
            Operand::Csr => {
                made.imm = pick(rng, &[1, 2, 3, 0xc00, 0xc02, 0x300, 0x340, 0xb00, 0xb02, 0x341, 0x416, 0x416, 0x480])
            }
            Operand::Scr => made.imm = pick(rng, &[0, 1, 1, 30]),
            _ => {}
        }
    }
    let made = made.respelt_for(target);
    if made.encode(target).is_ok() { made } else { instruction(rng, target) }
}

/// Instructions that may share a handler only when they come together.
fn idiom(rng: &mut SmallRng) -> Vec<Instruction> {
    use Opcode::*;
    let [base, other] = [(); 2].map(|()| Reg::new(rng.random_range(1..8)));
    let offset = rng.random_range(0..6) * 16;
    match rng.random_range(0..10) {
        0 => vec![Instruction::i(CIncOffsetImm, other, base, offset), Instruction::i(CSetBoundsImm, other, other, 16)],
        1 => vec![
            Instruction::i(Slli, other, Reg::ZERO, 2),
            Instruction::i(Auipc, base, Reg::ZERO, 0),
            Instruction { rs2: other, ..Instruction::i(CIncOffset, base, base, 0) },
            Instruction::i(Jalr, Reg::ZERO, base, 12 + offset),
        ],
        2..5 => {
            // A load from an array, now and then with an operand that spoils the pattern.
            let mut register = |usual| if rng.random_ratio(1, 8) { Reg::new(rng.random_range(0..8)) } else { usual };
            let [scaled, shifted, index, through, loaded] = [other; 5].map(&mut register);
            let left = rng.random_range(0..4);
            let shifts = [Instruction::i(Slli, scaled, other, left), Instruction::i(Srli, other, shifted, left / 2)];
            let mut indexing = vec![Instruction::i(Addi, other, Reg::ZERO, rng.random_range(-1..12) * 4)];
            indexing.extend(&shifts[..rng.random_range(0..3)]);
            indexing.push(Instruction { rs2: index, ..Instruction::i(CIncOffset, other, base, 0) });
            let destination = pick(rng, &[loaded, base, Reg::T0]);
            indexing.push(Instruction::i(
                pick(rng, &[Lbu, Lhu, Lw, Ld]),
                destination,
                through,
                pick(rng, &[0, 0, 0, 8]),
            ));
            indexing
        }
        5 => {
            let (load, change) = pick(rng, &[(Lbu, Andi), (Lhu, Andi), (Lw, Addiw)]);
            let last = match change {
                Andi => Instruction::i(pick(rng, &[Beq, Bne]), Reg::ZERO, other, 8),
                _ => Instruction { rs2: other, ..Instruction::i(Sw, Reg::ZERO, base, offset) },
            };
            vec![Instruction::i(load, other, base, offset), Instruction::i(change, other, other, 5), last]
        }
        _ => {
            let (opcode, step) = (pick(rng, &[Sc, Lc]), pick(rng, &[16, -16]));
            let mut run = Vec::new();
            for imm in (0..rng.random_range(2..7)).map(|index| offset + step * index) {
                let register = Reg::new(rng.random_range(0..8));
                let (rd, rs2) = if opcode == Lc { (register, Reg::ZERO) } else { (Reg::ZERO, register) };
                run.push(Instruction { rs2, ..Instruction::i(opcode, rd, base, imm) });
            }
            // What is loaded only to be stored is left undecoded, as at a function's end.
            if opcode == Lc && rng.random() {
                let saves = run.iter().map(|load| Instruction { opcode: Sc, rd: Reg::ZERO, rs2: load.rd, ..*load });
                run.extend(saves.map(|save| Instruction { rs1: other, ..save }).collect::<Vec<_>>());
            }
            run
        }
    }
}

fn program(rng: &mut SmallRng, target: Target) -> Vec<u8> {
    let mut code = vec![0; (START - CODE) as usize];
    let with_compressed = rng.random();
    while (code.len() as u64) < START + LENGTH - CODE {
        if with_compressed && rng.random_ratio(1, 8) {
            code.extend((rng.random::<u16>() & !3 | rng.random_range(0..3)).to_le_bytes());
        } else if rng.random_ratio(1, 20) {
            // A call, or a load from the capability table.
            let (through, rd) = (Reg::new(rng.random_range(0..3)), Reg::new(rng.random_range(0..3)));
            let (opcode, offset) = (pick(rng, &[Opcode::Jalr, Opcode::Lc]), rng.random_range(-30..30) * 4);
            let pair =
                [Instruction::i(Opcode::Auipc, through, Reg::ZERO, 0), Instruction::i(opcode, rd, through, offset)];
            code.extend(pair.into_iter().flat_map(|instruction| instruction.encode(target).unwrap().to_le_bytes()));
        } else if rng.random_ratio(1, 10) {
            let idiom = idiom(rng).into_iter().filter_map(|one| one.respelt_for(target).encode(target).ok());
            code.extend(idiom.flat_map(u32::to_le_bytes));
        } else {
            code.extend(instruction(rng, target).encode(target).unwrap().to_le_bytes());
        }
    }
    code
}

fn code_pointer(rng: &mut SmallRng, target: Target) -> Capability {
    let whole = bounded_in(target, START, LENGTH, Perms::CODE);
    // The third has the metadata of the first, but other bounds.
    let code = pick(
        rng,
        &[
            whole,
            whole.with_bounds(LENGTH / 2 - 2),
            bounded_in(target, START + 0x4000, LENGTH, Perms::CODE),
            Capability::root(target),
        ],
    );
    let code = code.with_address(code.base().max(START) + rng.random_range(0..LENGTH / 32) * 32);
    let lost =
        pick(rng, &[Perms::empty(), Perms::empty(), Perms::empty(), Perms::LOAD, Perms::LOAD_CAP, Perms::TRANSITIVE]);
    code.and_perms(!lost).with_capability_mode(rng.random_ratio(3, 4))
}

fn value(rng: &mut SmallRng, target: Target, format: Format) -> Capability {
    let base = DATA + pick(rng, &[0, 0x40, 0xfc0, 0x2fc0]);
    let object = bounded_in(target, base, pick(rng, &[0, 17, 64, 64, 256, 256, 0x1000, 0x2345]), Perms::USER);
    let object = format.with_label(object, rng.random_range(0..1 << format.label_bits()) * rng.random_range(0..2));
    let perm = Perms::from_bits_truncate(1 << pick(rng, &[0, 1, 2, 3, 4, 5, 6, 12, 13]));
    match rng.random_range(0..20) {
        0..4 => Capability::from_int(random::integer(rng)),
        4 => Capability::from_parts(false, rng.random(), base),
        5 => code_pointer(rng, target),
        6 => code_pointer(rng, target).into_sentry(),
        7 => pick(
            rng,
            &[object.into_sentry(), object.sealed_with(Capability::root(target).with_address(9)), object.without_tag()],
        ),
        8 | 9 => object.and_perms(!perm),
        10 => object.offset_by(pick(rng, &[-2048, -2040, -1, 2040, 4096, 12_000, 14_300]) + rng.random_range(-8..8)),
        11 => Capability::root(target).with_address(pick(rng, &[base, base, u64::MAX - 3])),
        _ => object,
    }
}

fn registers(rng: &mut SmallRng, target: Target, format: Format) -> Registers {
    let single = rng.random();
    Registers {
        x: std::array::from_fn(|_| value(rng, target, format)),
        pcc: code_pointer(rng, target),
        ddc: if rng.random_ratio(7, 8) { Capability::root(target) } else { value(rng, target, format) },
        f: std::array::from_fn(|_| random::float(rng, single)),
        fcsr: pick(rng, &[0, 0, 1, 1, 0x21, 0x40, 0x61, 0x80, 0xe1]),
    }
}

/// Keeps the addresses of the instructions' bytes, and the other events.
#[derive(Default)]
struct Log(Mutex<(u64, u64, Vec<Event>)>);

impl Observer for Log {
    fn observe(&self, events: &[Event]) {
        let (count, checksum, others) = &mut *self.0.lock().unwrap();
        for &event in events {
            match event {
                Event::Execute { addr, bytes, instructions } => {
                    *count += u64::from(instructions);
                    *checksum += (addr.0..addr.0 + u64::from(bytes)).sum::<u64>();
                }
                other => others.push(other),
            }
        }
    }
}

struct Picky;

impl Guard for Picky {
    fn permits(&self, attempt: &Attempt, _: &mut Port) -> bool {
        attempt.authority.base() != DATA + 0x40 || attempt.addr.0 & 0x20 == 0
    }

    fn keeps_tag(&self, loaded: Capability, _: &mut Port) -> bool {
        loaded.base() != DATA
    }
}

struct ByAddress;

impl Sites for ByAddress {
    fn number(&self, position: Position, _: &mut dyn FnMut(u64) -> Option<u64>) -> u32 {
        position.pc as u32
    }
}

/// Returns how many instructions ran.
fn compare(seed: u64, target: Target) -> u64 {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let format = pick(rng, &[Format::IsaV9, Format::IsaV9, Format::Coloured, Format::Versioned]);
    let format = if format.fits(target) { format } else { Format::default() };
    let [observed, guarded, shared, bare_metal, confined, follows] = [(); 6].map(|()| rng.random_ratio(1, 4));
    let shadow = Shadow::default();
    shadow.begin(DATA + 0x40..DATA + 0x80, 0x35);
    let code = program(rng, target);
    let granules: Vec<_> =
        [0, 0xf80, 0x2f00].into_iter().flat_map(|at| (0..16).map(move |i| Addr(DATA + at + 16 * i))).collect();
    let contents: Vec<_> = granules.iter().map(|_| value(rng, target, format)).collect();
    let logs = [(); 2].map(|()| Arc::new(Log::default()));
    let vouched_hooks = rng.random_ratio(1, 3).then(|| Hooks::from_bits_truncate(rng.random_range(1..8)));
    let mut heaps = Vec::new();
    let mut harts = logs.clone().map(|log| {
        let space = rig::space_for(target, &code, observed.then_some(log));
        granules.iter().zip(&contents).for_each(|(&addr, &cap)| space.write_cap(addr, cap).unwrap());
        if guarded {
            space.add_guard(Arc::new(Picky));
        }
        heaps.extend(vouched_hooks.map(|hooks| PageBlocks::guard(&space, hooks, true)));
        if shared {
            space.memory().share();
        }
        let mut hart = rig::hart_in(&space, format);
        if follows {
            hart.follow_pointers(shadow.clone().into(), Arc::new(ByAddress));
        }
        hart.confine_local_stores(confined.then_some(DATA..DATA + 0x60));
        if bare_metal {
            hart.enter_machine_mode(DATA + 0x50);
        }
        hart
    });

    for round in 0..400 {
        if round % 12 == 0 || !(START..START + LENGTH).contains(&harts[0].pc()) {
            let fresh = registers(rng, target, format);
            harts.iter_mut().for_each(|hart| hart.set_registers(&fresh));
        }
        if rng.random_ratio(1, 200) {
            let address = START + rng.random_range(0..LENGTH / 4) * 4;
            harts.iter_mut().for_each(|hart| hart.add_breakpoint(address));
        }
        if rng.random_ratio(1, 6) {
            let page = Addr(DATA + rng.random_range(0..DATA_SIZE)).page();
            let is_own = rng.random_ratio(3, 4);
            for (heap, hart) in heaps.iter().zip(&mut harts) {
                let mut another_harts = Port::new(hart.mmu().space().clone());
                heap.toggle(page, if is_own { hart.mmu_mut().port() } else { &mut another_harts });
            }
        }
        if shared && rng.random_ratio(1, 20) {
            let page = Addr(DATA + rng.random_range(0..DATA_SIZE)).page();
            harts.iter().for_each(|hart| Mmu::new(hart.mmu().space().clone()).take_page(page));
        }
        if rng.random_ratio(1, 1000) {
            harts.iter().for_each(|hart| hart.mmu().space().end_vouching());
        }
        let (budget, pc) = (pick(rng, &[1, 2, 3, 7, 30, 200]), harts[0].pc());
        let [expected, actual] = [0, 1].map(|i| rig::run(&mut harts[i], INTERPRETERS[i], budget));
        assert_eq!(actual, expected, "{target}, seed {seed}, from {pc:#x}");
        assert_eq!(harts[1].registers(), harts[0].registers(), "{target}, seed {seed}, from {pc:#x}");
        let losses = |hart: &Hart| Reg::all().map(|register| hart.tag_loss(register)).collect::<Vec<_>>();
        assert_eq!(losses(&harts[1]), losses(&harts[0]), "{target}, seed {seed}, from {pc:#x}");
        if matches!(actual.exit, Exit::Trap(_) | Exit::Breakpoint) {
            harts.iter_mut().for_each(|hart| hart.set_pc(hart.pc().wrapping_add(4)));
        }
    }
    let memory = |hart: &Hart| -> Vec<_> {
        (DATA..DATA + DATA_SIZE).step_by(16).map(|at| hart.mmu().space().read_cap(Addr(at)).unwrap()).collect()
    };
    assert!(memory(&harts[1]) == memory(&harts[0]), "{target}, seed {seed}: memory differs");
    assert!(*logs[1].0.lock().unwrap() == *logs[0].0.lock().unwrap(), "{target}, seed {seed}: the event logs differ");
    harts[1].retired()
}

#[test]
fn random_programs_run_alike() {
    for &target in Target::ALL {
        let retired: u64 = (0..600).map(|seed| compare(seed, target)).sum();
        assert!(retired > 500_000, "the programs for {target} trap too soon to test much: {retired} instructions ran");
    }
}

#[test]
#[ignore = "takes minutes"]
fn many_random_programs_run_alike() {
    (600..40_000).for_each(|seed| _ = compare(seed, Target::ALL[seed as usize % Target::ALL.len()]));
}

#[test]
fn host_floating_point_agrees_with_the_exact_arithmetic() {
    let rng = &mut SmallRng::seed_from_u64(1);
    let is_float = |opcode: &&Opcode| opcode.operands().iter().any(|op| matches!(op, Operand::Fs1 | Operand::Fd));
    for &opcode in Opcode::ALL.iter().filter(is_float).filter(|opcode| !opcode.operands().contains(&Operand::Source)) {
        let template = Instruction::with_operands_of(opcode, 4 << 7 | 7 << 12 | 1 << 15 | 2 << 20 | 3 << 27);
        let space = rig::space_with(&template.encode(Target::IsaV9).unwrap().to_le_bytes(), None);
        let mut harts = [(); 2].map(|()| rig::hart_in(&space, Format::IsaV9));
        let single = opcode.mnemonic(Target::IsaV9).unwrap().ends_with(".s") || opcode == Opcode::FmvXW;
        for _ in 0..4000 {
            let sources = [(); 3].map(|()| random::float(rng, single));
            let (integer, fcsr) = (random::integer(rng), pick(rng, &[0, 0, 0, 1, 1, 0x20, 0x41, 0xa0]));
            let [expected, actual] = [0, 1].map(|i| {
                let hart = &mut harts[i];
                (1..).zip(sources).for_each(|(number, bits)| hart.set_float(number, bits));
                hart.set_int(Reg::RA, integer);
                hart.set_fcsr(fcsr);
                hart.set_pc(CODE);
                (INTERPRETERS[i](hart, 1), hart.float(4), hart.int(Reg::TP), hart.fcsr())
            });
            assert_eq!(actual, expected, "{opcode:?} of {sources:x?} or {integer:#x}, with fcsr {fcsr:#x}");
        }
    }
}
