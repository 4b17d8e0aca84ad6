//! The decoder, encoder and disassembler, against each other and against GNU objdump.

use capsweep_cap::{Format, Target};
use capsweep_emu::isa::{Assembler, EncodeError, Instruction, Mode, Opcode, Operand, Reg, decode};
use capsweep_emu::{Exit, Hart};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::random;
use crate::rig::{self, CODE, is_standard};

/// objdump's text for the instruction at each multiple of four, without comments and with few spaces.
fn objdump(words: &[u32], options: &[&str]) -> Option<Vec<String>> {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let arguments = [&["-D", "-z", "-b", "binary", "-m", "riscv:rv64"], options].concat();
    let listing = String::from_utf8(rig::output_of("riscv64-linux-gnu-objdump", &arguments, &bytes)?).unwrap();
    let lines = listing.lines().filter_map(|line| {
        let (address, rest) = line.split_once(":\t")?;
        let text = rest.split_once('\t')?.1.split('#').next()?.trim().replace('\t', " ");
        (u64::from_str_radix(address.trim(), 16).ok()? % 4 == 0).then_some(text)
    });
    let lines: Vec<_> = lines.collect();
    assert_eq!(lines.len(), words.len());
    Some(lines)
}

#[test]
fn every_opcode_decodes_to_itself() {
    let rng = &mut SmallRng::seed_from_u64(0);
    for &target in Target::ALL {
        for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.mnemonic(target).is_some()) {
            for _ in 0..200 {
                let instruction = Instruction::with_operands_of(opcode, rng.random());
                let decoded = decode(instruction.encode(target).unwrap(), target, Mode::Capability);
                // The standard extension gives these encodings to other instructions, or reserves them.
                let expected = match (opcode, instruction.rd.index(), instruction.rs1.index(), instruction.rs2.index())
                {
                    (Opcode::CIncOffset, .., 0) if target != Target::IsaV9 => {
                        Some(Instruction { opcode: Opcode::CMove, ..instruction })
                    }
                    (Opcode::CSetMode, 0, 0, 0) if target == Target::Rvy => Some(Opcode::ModeSwCap.into()),
                    (Opcode::CSetMode, 0, 0, 1) if target == Target::Rvy => Some(Opcode::ModeSwInt.into()),
                    (Opcode::CSetMode, 0, ..) if target == Target::Rvy => None,
                    _ => Some(instruction),
                };
                assert_eq!(decoded, expected, "{target}");
            }
        }
    }
}

#[test]
fn operands_that_do_not_fit_are_refused() {
    for instruction in [
        Instruction::i(Opcode::Addi, Reg::A0, Reg::A0, 2048),
        Instruction::i(Opcode::Slliw, Reg::A0, Reg::A0, 32),
        Instruction::i(Opcode::CSetBoundsImm, Reg::A0, Reg::A0, -1),
        Instruction::s(Opcode::Beq, Reg::A0, Reg::A0, 3),
        Instruction::r(Opcode::CMove, Reg::A0, Reg::A1, Reg::A2),
    ] {
        assert_eq!(instruction.encode(Target::IsaV9), Err(EncodeError::Operands(instruction)));
    }
    let mut code = Assembler::new();
    let nowhere = code.label();
    assert_eq!(code.jal(Reg::RA, nowhere).finish(Target::IsaV9), Err(EncodeError::UnplacedLabel));
}

#[test]
fn the_assembler_builds_any_constant_and_code_pointer() {
    let rng = &mut SmallRng::seed_from_u64(0);
    let values: Vec<_> = (0..3000).map(|_| random::integer(rng)).collect();
    let mut code = Assembler::new();
    let middle = code.label();
    let mut target = 0;
    for (i, &value) in values.iter().enumerate() {
        if i == values.len() / 2 {
            target = CODE + code.place(middle).offset();
        }
        code.li(Reg::A0, value.cast_signed()).code_pointer(Reg::A1, middle).ecall();
    }
    let mut hart = rig::hart_in(&rig::space_with(&code.finish(Target::IsaV9).unwrap(), None), Format::IsaV9);
    for value in values {
        assert_eq!(rig::run(&mut hart, Hart::run, 100).exit, Exit::Ecall);
        assert_eq!((hart.int(Reg::A0), hart.reg(Reg::A1)), (value, hart.pcc().with_address(target)));
    }
}

#[test]
fn compressed_instructions_expand_as_objdump_says() {
    const C_NOP: u32 = 1;
    let halves: Vec<_> = (0..=0xffff).filter(|half| half & 3 != 3).collect();
    let expansions: Vec<_> = halves.iter().map(|&half| decode(half, Target::IsaV9, Mode::Integer)).collect();
    let short: Vec<_> = halves.iter().map(|half| C_NOP << 16 | half).collect();
    let long: Vec<_> =
        expansions.iter().map(|found| found.map_or(0x13, |found| found.encode(Target::IsaV9).unwrap())).collect();
    let (Some(short), Some(long)) = (objdump(&short, &[]), objdump(&long, &[])) else { return };
    for (((half, expansion), short), long) in halves.iter().zip(expansions).zip(short).zip(long) {
        match expansion {
            // objdump accepts `c.addi16sp` with the reserved immediate of zero.
            None => assert!(short.starts_with('.') || short == "unimp" || *half == 0x6101, "{half:#x} is {short}"),
            // Hints, which change nothing, and moves have other names when they are short.
            Some(Instruction { opcode: Opcode::Add, rd, rs1: Reg::ZERO, rs2, .. }) if rd != Reg::ZERO => {
                assert_eq!(short, format!("mv {rd},{rs2}"));
            }
            Some(Instruction { opcode: Opcode::Addi, rd, rs1, imm: 0, .. }) if rd == rs1 => {}
            Some(Instruction { rd, imm, .. }) if short.starts_with("c.") => assert!(rd == Reg::ZERO || imm == 0),
            Some(_) => assert_eq!(short, long, "{half:#x}"),
        }
    }
}

#[test]
fn disassembly_agrees_with_objdump() {
    let rng = &mut SmallRng::seed_from_u64(0);
    let mut instructions = Vec::new();
    for &opcode in Opcode::ALL.iter().filter(|&&opcode| is_standard(opcode)) {
        // With no register 0 and no immediate 0, no alias applies.
        for _ in 0..20 {
            let word = rng.random::<u32>() | 1 << 8 | 1 << 16 | 1 << 21;
            let mut instruction = Instruction::with_operands_of(opcode, word);
            if instruction.has(Operand::Rounding) {
                let is_always_exact = matches!(opcode, Opcode::FcvtDS | Opcode::FcvtDW | Opcode::FcvtDWu);
                instruction.modifier = if is_always_exact { 0 } else { random::pick(rng, &[1, 2, 3, 4, 7]) };
            } else if instruction.has(Operand::Csr) {
                instruction.imm = random::pick(rng, &[1, 2, 3, 0x300, 0x305, 0x341, 0xb00, 0xc02, 0xf14]);
            } else if instruction.has(Operand::Ordering) {
                instruction = Instruction {
                    imm: if opcode == Opcode::Fence { instruction.imm & 0xff | 0x10 } else { 0 },
                    ..Instruction::new(opcode)
                };
            }
            instructions.push(instruction);
        }
    }
    let words: Vec<_> = instructions.iter().map(|instruction| instruction.encode(Target::IsaV9).unwrap()).collect();
    let Some(expected) = objdump(&words, &["-M", "no-aliases"]) else { return };
    for ((pc, instruction), expected) in (0..).step_by(4).zip(instructions).zip(expected) {
        let mut text =
            instruction.display(pc, Target::IsaV9, Mode::Integer).to_string().replace(", ", ",").replace(",rne", "");
        if instruction.has(Operand::Shift) || instruction.has(Operand::ShiftW) {
            text = format!("{},{:#x}", text.rsplit_once(',').unwrap().0, instruction.imm);
        }
        assert_eq!(text, expected);
    }
}

/// The words are worked out from the Sail model's encodings.
#[test]
fn capability_mode_has_its_own_names_and_compressed_forms() {
    for (word, integer, capability) in [
        (0x0000_8067, "ret", "cret"),
        (0x0000_1517, "auipc a0, 0x1", "auipcc ca0, 0x1"),
        (0x0100_00ef, "jal ra, 0x1010", "cjal cra, 0x1010"),
        (0x0101_250f, "lc ca0, 16(sp)", "clc ca0, 16(csp)"),
        (0x0cb5_462f, "amoswap.c.aq ca2, ca1, (a0)", "camoswap.c.aq ca2, ca1, (ca0)"),
        (0x0210_055b, "cspecialr ca0, ddc", "cspecialr ca0, ddc"),
        (0xfab5_855b, "ld.cap a0, (ca1)", "ld.cap a0, (ca1)"),
        (0x7139, "addi sp, sp, -64", "cincoffsetimm csp, csp, -64"),
        (0x0808, "addi a0, sp, 16", "cincoffsetimm ca0, csp, 16"),
        (0x2588, "fld fa0, 8(a1)", "clc ca0, 256(ca1)"),
        (0xb9a8, "fsd fa0, 112(a1)", "csc ca0, 112(ca1)"),
        (0x30a2, "fld ft1, 40(sp)", "clc cra, 544(csp)"),
        (0xa406, "fsd ft1, 8(sp)", "csc cra, 512(csp)"),
    ] {
        let text = |mode| decode(word, Target::IsaV9, mode).unwrap().display(0x1000, Target::IsaV9, mode).to_string();
        assert_eq!((text(Mode::Integer).as_str(), text(Mode::Capability).as_str()), (integer, capability));
    }
}
