//! Bare-metal guests: traps, `mret`, counters and `tohost`.

use capsweep_cap::{Format, Perms, Target};
use capsweep_emu::isa::{Assembler, Instruction, Opcode, Reg};
use capsweep_emu::{Exit, Hart, Outcome, Trap};

use crate::rig::{self, CODE, DATA, INTERPRETERS};

const MSTATUS: i32 = 0x300;
const MTVEC: i32 = 0x305;
const MEPC: i32 = 0x341;
const MCAUSE: i32 = 0x342;
const MTVAL: i32 = 0x343;
const MCYCLE: i32 = 0xb00;
const HANDLER: u64 = CODE + 0x400;

/// Runs `body` under a handler that leaves `mcause`, `mtval`, `mepc` and `mstatus` in `a0` to `a3`, and exits.
fn run(body: impl Fn(&mut Assembler), check: impl Fn(&Hart, Outcome)) {
    let mut code = Assembler::new();
    code.li(Reg::T0, HANDLER as i64).i(Opcode::Csrrw, Reg::ZERO, Reg::T0, MTVEC);
    body(&mut code);
    while CODE + code.offset() < HANDLER {
        code.emit(Instruction::new(Opcode::Ebreak));
    }
    for (register, csr) in [(Reg::A0, MCAUSE), (Reg::A1, MTVAL), (Reg::A2, MEPC), (Reg::A3, MSTATUS)] {
        code.i(Opcode::Csrrs, register, Reg::ZERO, csr);
    }
    code.li(Reg::T0, DATA as i64).store(Opcode::Sd, Reg::ZERO, Reg::T0, 0).li(Reg::T1, 9).store(
        Opcode::Sw,
        Reg::T1,
        Reg::T0,
        0,
    );
    for interpreter in INTERPRETERS {
        let mut hart = rig::hart_in(&rig::space_with(&code.finish(Target::IsaV9).unwrap(), None), Format::IsaV9);
        hart.enter_machine_mode(DATA);
        let outcome = rig::run(&mut hart, interpreter, 1000);
        check(&hart, outcome);
    }
}

fn assert_traps(cause: u64, value: u64, body: impl Fn(&mut Assembler)) {
    run(body, |hart, outcome| {
        assert_eq!((outcome.exit, hart.int(Reg::A0), hart.int(Reg::A1)), (Exit::ToHost(9), cause, value));
    });
}

/// Returns to the next instruction, in user mode.
fn drop_privilege(code: &mut Assembler) {
    code.i(Opcode::Auipc, Reg::T0, Reg::ZERO, 0).i(Opcode::Addi, Reg::T0, Reg::T0, 16);
    code.i(Opcode::Csrrw, Reg::ZERO, Reg::T0, MEPC).emit(Instruction::new(Opcode::Mret));
}

#[test]
fn a_trap_records_where_and_why() {
    run(
        |code| _ = code.ecall(),
        |hart, _| {
            assert_eq!((hart.int(Reg::A0), hart.int(Reg::A2), hart.int(Reg::A3) >> 11 & 3), (11, CODE + 12, 3));
        },
    );
    assert_traps(3, 0, |_| {});
    assert_traps(4, DATA + 8, |code| _ = code.li(Reg::T0, DATA as i64).i(Opcode::Lc, Reg::T1, Reg::T0, 8));
    assert_traps(0x1c, 9 << 5 | 2, |code| _ = code.r(Opcode::LdCap, Reg::T1, Reg::S1, Reg::ZERO));
}

#[test]
fn user_mode_cannot_reach_machine_state() {
    assert_traps(8, 0, |code| {
        drop_privilege(code);
        code.ecall();
    });
    assert_traps(2, 0, |code| {
        drop_privilege(code);
        code.i(Opcode::Csrrs, Reg::T0, Reg::ZERO, MSTATUS);
    });
}

#[test]
fn system_registers_need_their_permission() {
    assert_traps(0x1c, 0x20 << 5 | 0x18, |code| {
        code.li(Reg::T1, Perms::CODE.bits().into()).i(Opcode::CSpecialRw, Reg::T0, Reg::ZERO, 0);
        code.r(Opcode::CAndPerm, Reg::T0, Reg::T0, Reg::T1).i(Opcode::CIncOffsetImm, Reg::T0, Reg::T0, 16);
        code.r(Opcode::JalrCap, Reg::ZERO, Reg::T0, Reg::ZERO).i(Opcode::Csrrs, Reg::T0, Reg::ZERO, MSTATUS);
    });
}

#[test]
fn the_fpu_is_off_until_it_is_switched_on() {
    let add = Instruction::new(Opcode::FaddD);
    assert_traps(2, 0, |code| _ = code.emit(add));
    assert_traps(3, 0, |code| _ = code.li(Reg::T0, 1 << 13).i(Opcode::Csrrs, Reg::ZERO, Reg::T0, MSTATUS).emit(add));
}

#[test]
fn mcycle_counts_instructions_from_what_was_written() {
    let body = |code: &mut Assembler| {
        code.i(Opcode::Csrrwi, Reg::ZERO, Reg::new(20), MCYCLE).li(Reg::T0, 50);
        let again = code.here();
        code.i(Opcode::Addi, Reg::T0, Reg::T0, -1).branch(Opcode::Bne, Reg::T0, Reg::ZERO, again);
        code.i(Opcode::Csrrs, Reg::S1, Reg::ZERO, MCYCLE);
    };
    run(body, |hart, _| assert_eq!(hart.int(Reg::S1), 20 + 1 + 100));
}

#[test]
fn a_trap_without_a_working_handler_reaches_the_host() {
    for handler in [0, CODE + 0x800] {
        let body =
            |code: &mut Assembler| _ = code.li(Reg::T0, handler as i64).i(Opcode::Csrrw, Reg::ZERO, Reg::T0, MTVEC);
        let expected = if handler == 0 { Trap::Ebreak } else { Trap::Illegal };
        run(body, |_, outcome| assert_eq!(outcome.exit, Exit::Trap(expected)));
    }
}
