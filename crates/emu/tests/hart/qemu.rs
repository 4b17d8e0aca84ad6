//! Random RV64GC programs against qemu-user. Each logs its results, and writes the log to standard output.

use capsweep_cap::{Capability, Format, Target};
use capsweep_emu::isa::{Assembler, Instruction, Mode, Opcode, Operand, Reg, decode};
use capsweep_emu::{Exit, Hart};
use capsweep_mmu::{Addr, AddressSpace, Mapping, Memory, Mmu, Protection};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::random::{self, pick};
use crate::rig::{self, INTERPRETERS, Interpreter, is_standard};

const IMAGE: u64 = 0x10_0000;
const ENTRY: u64 = IMAGE + 0x1000;
const INPUTS: u64 = IMAGE + 0x20_0000;
const LOG: u64 = IMAGE + 0x40_0000;
const END: u64 = IMAGE + 0x400_0000;
/// The log starts with the memory that loads and stores use.
const SCRATCH_SIZE: u64 = 0x2000;

const INPUT: Reg = Reg::T4;
const SPARE: Reg = Reg::T5;
const CURSOR: Reg = Reg::T6;
/// Both point into the scratch memory, because compressed instructions reach it through them.
const BASES: [Reg; 2] = [Reg::SP, Reg::S0];

const FFLAGS: i32 = 1;
const FRM: i32 = 2;

struct Program {
    bytes: Vec<u8>,
    inputs: Vec<u64>,
    /// What wrote each 16-byte record of the log.
    records: Vec<String>,
}

impl Program {
    fn new() -> Self {
        let mut program = Self { bytes: Vec::new(), inputs: Vec::new(), records: Vec::new() };
        program.assemble(|code| {
            code.li(INPUT, INPUTS as i64).li(CURSOR, (LOG + SCRATCH_SIZE) as i64);
            code.li(Reg::SP, (LOG + 0x1000) as i64).li(Reg::S0, (LOG + 0x1000) as i64);
        });
        program
    }

    fn assemble(&mut self, write: impl FnOnce(&mut Assembler)) {
        let mut code = Assembler::new();
        write(&mut code);
        self.bytes.extend(code.finish(Target::IsaV9).unwrap());
    }

    fn into_elf(mut self) -> Vec<u8> {
        self.assemble(|code| {
            code.li(Reg::A0, 1)
                .li(Reg::A1, LOG as i64)
                .r(Opcode::Sub, Reg::A2, CURSOR, Reg::A1)
                .li(Reg::A7, 64)
                .ecall();
            code.li(Reg::A0, 0).li(Reg::A7, 93).ecall();
        });
        let file_size = INPUTS - IMAGE + 8 * self.inputs.len() as u64;
        assert!(ENTRY + (self.bytes.len() as u64) < INPUTS && IMAGE + file_size < LOG);
        let header = [0x0001_0102_464c_457f, 0, 0x1_00f3_0002, ENTRY, 64, 0, 0x0038_0040_0000_0005, 1];
        let segment = [7 << 32 | 1, 0, IMAGE, IMAGE, file_size, END - IMAGE, 0x1000];
        let mut elf: Vec<u8> = header.iter().chain(&segment).flat_map(|word| word.to_le_bytes()).collect();
        elf.resize((ENTRY - IMAGE) as usize, 0);
        elf.extend(self.bytes);
        elf.resize((INPUTS - IMAGE) as usize, 0);
        elf.extend(self.inputs.iter().flat_map(|word| word.to_le_bytes()));
        elf
    }

    fn check(mut self) {
        let records = std::mem::take(&mut self.records);
        let elf = self.into_elf();
        let Some(expected) = rig::output_of("qemu-riscv64", &[], &elf) else { return };
        assert_eq!(expected.len(), SCRATCH_SIZE as usize + 16 * records.len());
        for interpreter in INTERPRETERS {
            let actual = emulate(&elf, interpreter);
            let [(our_memory, ours), (their_memory, theirs)] =
                [&actual, &expected].map(|log| log.split_at(SCRATCH_SIZE as usize));
            assert_eq!(ours.len(), theirs.len());
            for (i, (ours, theirs)) in ours.chunks(16).zip(theirs.chunks(16)).enumerate() {
                let value = |record: &[u8]| u128::from_le_bytes(record.try_into().unwrap());
                assert!(
                    ours == theirs,
                    "record {i}, {}: flags and result {:#x}, QEMU's {:#x}",
                    records[i],
                    value(ours),
                    value(theirs)
                );
            }
            assert!(our_memory == their_memory, "memory differs");
        }
    }
}

fn emulate(elf: &[u8], interpreter: Interpreter) -> Vec<u8> {
    let space = AddressSpace::new(Memory::new(Target::IsaV9, END, None).unwrap()).unwrap();
    space.map(Addr(IMAGE)..Addr(END), Mapping::private(Protection::all())).unwrap();
    space.write(Addr(IMAGE), elf).unwrap();
    let mut hart = Hart::new(Mmu::new(space.clone()), Format::IsaV9);
    hart.set_pcc(Capability::ROOT.with_address(ENTRY));
    hart.set_ddc(Capability::ROOT);
    assert_eq!(rig::run(&mut hart, interpreter, u64::MAX).exit, Exit::Ecall, "at {:#x}", hart.pc());
    let mut log = vec![0; hart.int(Reg::A2) as usize];
    space.read(Addr(hart.int(Reg::A1)), &mut log).unwrap();
    log
}

/// Logs the destination of `instruction` and the flags, which it then clears if asked to.
fn log_result(code: &mut Assembler, instruction: Instruction, clear_flags: bool) {
    code.store(if instruction.has(Operand::Fd) { Opcode::Fsd } else { Opcode::Sd }, instruction.rd, CURSOR, 0);
    code.i(if clear_flags { Opcode::Csrrw } else { Opcode::Csrrs }, SPARE, Reg::ZERO, FFLAGS);
    code.store(Opcode::Sd, SPARE, CURSOR, 8).i(Opcode::Addi, CURSOR, CURSOR, 16);
}

fn accesses_memory(instruction: Instruction) -> bool {
    [Operand::Source, Operand::Target, Operand::Atomic].into_iter().any(|operand| instruction.has(operand))
}

/// An instruction that can run anywhere, and its bytes.
fn harmless(rng: &mut SmallRng) -> Option<(Instruction, Vec<u8>)> {
    let (made, bytes) = if rng.random_ratio(1, 3) {
        let half = rng.random::<u16>() & !3 | rng.random_range(0..3);
        (decode(half.into(), Target::IsaV9, Mode::Integer)?, half.to_le_bytes().to_vec())
    } else {
        let mut made = Instruction::with_operands_of(pick(rng, Opcode::ALL), rng.random());
        made.opcode.mnemonic(Target::IsaV9)?;
        if accesses_memory(made) {
            made.rs1 = Reg::S0;
        } else if made.has(Operand::Rounding) {
            made.modifier = pick(rng, &[0, 1, 2, 3, 4, 7, 7, 7]);
        } else if made.destination(0).is_some() {
            made.imm = 8;
        } else if made.opcode == Opcode::Csrrwi {
            (made.imm, made.rs1) = (FRM, Reg::new(rng.random_range(0..5)));
        } else if made.has(Operand::Csr) {
            made.imm = FFLAGS;
        }
        (made, made.encode(Target::IsaV9).unwrap().to_le_bytes().to_vec())
    };
    let is_safe = is_standard(made.opcode)
        && !matches!(made.opcode, Opcode::Ecall | Opcode::Ebreak | Opcode::Jalr)
        // Reservations may be broken at will, so they are tested in pairs.
        && !matches!(made.opcode, Opcode::ScW | Opcode::ScD)
        && (made.destination(0).is_none() || bytes.len() == 4)
        && (!accesses_memory(made) || BASES.contains(&made.rs1))
        && (made.has(Operand::Fd) || !BASES.contains(&made.rd) && made.rd < INPUT);
    is_safe.then_some((made, bytes))
}

fn random_sequence(seed: u64) {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let mut program = Program::new();
    let free: Vec<_> = Reg::all().filter(|r| !BASES.contains(r) && *r < INPUT).collect();
    program.assemble(|code| free.iter().chain([&SPARE]).for_each(|&register| _ = code.li(register, 0)));
    while program.records.len() < 20_000 {
        let Some((instruction, bytes)) = harmless(rng) else { continue };
        let single = rng.random();
        program.inputs.extend([random::integer(rng), random::float(rng, single)]);
        program.assemble(|code| {
            code.i(Opcode::Ld, pick(rng, &free), INPUT, 0).i(Opcode::Fld, Reg::new(rng.random()), INPUT, 8);
            code.i(Opcode::Addi, INPUT, INPUT, 16);
        });
        program.bytes.extend(bytes);
        program.assemble(|code| {
            let mut logged = instruction;
            match instruction.opcode {
                Opcode::LrW => _ = code.r(Opcode::ScW, pick(rng, &free), Reg::S0, pick(rng, &free)),
                Opcode::LrD => _ = code.r(Opcode::ScD, pick(rng, &free), Reg::S0, pick(rng, &free)),
                // A taken branch skips this.
                _ if instruction.destination(0).is_some() => {
                    logged.rd = Reg::A0;
                    code.i(Opcode::Xori, Reg::A0, Reg::A0, 0x55);
                }
                _ => {}
            }
            log_result(code, logged, rng.random());
        });
        program.records.push(instruction.display(0, Target::IsaV9, Mode::Integer).to_string());
    }
    program.check();
}

/// Every floating-point operation in every rounding mode, on `cases` triples of operands.
fn floating_point(seed: u64, cases: usize) {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let mut program = Program::new();
    for single in [true, false] {
        for _ in 0..cases {
            let [a, b, c] = [(); 3].map(|()| random::float(rng, single));
            // Sums that cancel, fused ones too, are the hard cases.
            let product = match single {
                true => u64::from((f32::from_bits(a as u32) * f32::from_bits(b as u32)).to_bits()) | u64::MAX << 32,
                false => (f64::from_bits(a) * f64::from_bits(b)).to_bits(),
            };
            let (b, c) = pick(rng, &[(b, c), (b, c), (b, c), (a ^ 1, c), (b, product), (b, product ^ 1)]);
            program.inputs.extend([a, b, c, random::integer(rng)]);
        }
    }
    let inputs = program.inputs.clone();
    for &opcode in Opcode::ALL {
        let template = Instruction::with_operands_of(opcode, 5 << 7 | 1 << 15 | 2 << 20 | 3 << 27);
        if accesses_memory(template) || !template.has(Operand::Fs1) && !template.has(Operand::Fd) {
            continue;
        }
        let first = if opcode.mnemonic(Target::IsaV9).unwrap().ends_with(".s") || opcode == Opcode::FmvXW {
            0
        } else {
            4 * cases
        };
        for modifier in 0..if template.has(Operand::Rounding) { 5 } else { 1 } {
            let instruction = Instruction { modifier, ..template };
            program.assemble(|code| {
                code.li(INPUT, INPUTS as i64 + 8 * first as i64).li(Reg::A0, cases as i64);
                let again = code.here();
                (0..3).for_each(|i| _ = code.i(Opcode::Fld, Reg::new(i + 1), INPUT, 8 * i as i32));
                code.i(Opcode::Ld, Reg::RA, INPUT, 24).emit(instruction);
                log_result(code, instruction, true);
                code.i(Opcode::Addi, INPUT, INPUT, 32).i(Opcode::Addi, Reg::A0, Reg::A0, -1);
                code.branch(Opcode::Bne, Reg::A0, Reg::ZERO, again);
            });
            let describe = |operands| format!("{opcode:?} in mode {modifier} of {operands:x?}");
            program.records.extend(inputs[first..].chunks(4).take(cases).map(describe));
        }
    }
    program.check();
}

#[test]
fn random_sequences_agree() {
    (0..2).for_each(random_sequence);
}

#[test]
fn floating_point_agrees() {
    floating_point(0, 2500);
}

#[test]
#[ignore = "takes minutes"]
fn many_more_agree() {
    for seed in 2..40 {
        random_sequence(seed);
        floating_point(seed, 10_000);
    }
}
