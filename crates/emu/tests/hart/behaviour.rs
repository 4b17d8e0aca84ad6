//! What the test vectors leave out: budgets, breakpoints, rewritten code, fetch faults, reservations and labels.

use capsweep_cap::{Capability, Format, Perms, Target};
use capsweep_emu::isa::{Assembler, Instruction, Opcode, Reg};
use capsweep_emu::{CapabilityRegister, Cause, Exit, Hart, Outcome, Trap};
use capsweep_mmu::{Addr, FaultKind, Mmu, PAGE_SIZE, Protection};

use crate::rig::{self, CODE, DATA, INTERPRETERS, bounded};

fn hart_for(format: Format, write: impl FnOnce(&mut Assembler)) -> Hart {
    let mut code = Assembler::new();
    write(&mut code);
    let mut hart = rig::hart_in(&rig::space_with(&code.finish(Target::IsaV9).unwrap(), None), format);
    hart.set_reg(Reg::S0, bounded(DATA, 64, Perms::USER));
    hart
}

/// Adds 1 to `a0`, `length` times, and starts again.
fn counting_loop(length: usize) -> Hart {
    hart_for(Format::IsaV9, |code| {
        let again = code.here();
        (0..length).for_each(|_| _ = code.i(Opcode::Addi, Reg::A0, Reg::A0, 1));
        code.jal(Reg::ZERO, again);
    })
}

fn capability_fault(exit: Exit) -> Option<(Cause, CapabilityRegister)> {
    let Exit::Trap(Trap::Capability(fault)) = exit else { return None };
    Some((fault.cause, fault.register))
}

#[test]
fn budgets_are_exact() {
    let mut hart = counting_loop(99);
    let mut total = 0;
    for budget in (0..200).chain([4095, 4096, 4097, 1_000_003]) {
        assert_eq!(hart.run(budget), Outcome { retired: budget, exit: Exit::BudgetSpent });
        total += budget;
        assert_eq!(
            (hart.int(Reg::A0), hart.pc(), hart.retired()),
            (total - total / 100, CODE + total % 100 * 4, total)
        );
    }
}

#[test]
fn an_endless_run_fits_in_a_small_stack() {
    let run = || counting_loop(3).run(20_000_000).retired;
    assert_eq!(std::thread::Builder::new().stack_size(512 << 10).spawn(run).unwrap().join().unwrap(), 20_000_000);
}

#[test]
fn breakpoints_stop_code_that_has_already_run() {
    let mut hart = counting_loop(9);
    hart.run(1000);
    hart.add_breakpoint(CODE + 12);
    assert_eq!(hart.run(1000), Outcome { retired: 3, exit: Exit::Breakpoint });
    assert_eq!(hart.run(1000), Outcome { retired: 0, exit: Exit::Breakpoint });
    assert_eq!(hart.step().retired, 1);
    assert_eq!(hart.run(1000), Outcome { retired: 9, exit: Exit::Breakpoint });
    assert!(hart.remove_breakpoint(CODE + 12));
    assert_eq!(hart.run(1000).exit, Exit::BudgetSpent);
}

#[test]
fn a_fork_goes_on_alone() {
    let mut parent = counting_loop(9);
    parent.run(5);
    let mut child = parent.fork(Mmu::new(parent.mmu().space().fork().unwrap()));
    rig::run(&mut child, Hart::run, 3);
    assert_eq!((parent.int(Reg::A0), child.int(Reg::A0)), (5, 8));
}

#[test]
fn fence_i_shows_rewritten_code() {
    let mut hart = hart_for(Format::IsaV9, |code| {
        let again = code.here();
        code.i(Opcode::Addi, Reg::A0, Reg::A0, 1).store(Opcode::Sw, Reg::A1, Reg::S1, 0);
        code.emit(Instruction::new(Opcode::FenceI)).jal(Reg::ZERO, again);
    });
    hart.mmu().space().protect(Addr(CODE)..Addr(CODE + PAGE_SIZE), Protection::all()).unwrap();
    hart.set_reg(Reg::S1, bounded(CODE, 4, Perms::DATA));
    hart.set_int(Reg::A1, Instruction::i(Opcode::Addi, Reg::A0, Reg::A0, 100).encode(Target::IsaV9).unwrap().into());
    rig::run(&mut hart, Hart::run, 12);
    assert_eq!(hart.int(Reg::A0), 201);
}

#[test]
fn code_stops_running_when_its_page_goes() {
    let page = Addr(CODE)..Addr(CODE + PAGE_SIZE);
    for (unmap, reason) in [(true, FaultKind::Unmapped), (false, FaultKind::Protected)] {
        let mut hart = counting_loop(9);
        hart.run(1000);
        let space = hart.mmu().space().clone();
        if unmap { space.unmap(page.clone()) } else { space.protect(page.clone(), Protection::READ) }.unwrap();
        let Outcome { retired: 0, exit: Exit::Trap(Trap::Memory(fault)) } = hart.run(1000) else { panic!("it ran") };
        assert_eq!(space.resolve(fault.addr, fault.access).unwrap_err().kind, reason);
    }
}

#[test]
fn translated_code_still_obeys_pcc() {
    for interpreter in INTERPRETERS {
        let mut hart = counting_loop(9);
        let whole = hart.pcc();
        for (pcc, retired, cause) in [
            (whole.with_bounds(22), 5, Cause::Length),
            (whole.offset_by(4).with_bounds(100), 8, Cause::Length),
            (whole.without_tag(), 0, Cause::Tag),
            (whole.into_sentry(), 0, Cause::Seal),
            (whole.and_perms(Perms::DATA), 0, Cause::Execute),
        ] {
            hart.set_pcc(whole);
            interpreter(&mut hart, 1000);
            hart.set_pcc(pcc);
            let outcome = interpreter(&mut hart, 1000);
            assert_eq!(
                (outcome.retired, capability_fault(outcome.exit)),
                (retired, Some((cause, CapabilityRegister::Pcc)))
            );
        }
    }
}

#[test]
fn a_root_scan_takes_effect_at_once() {
    let mut hart = hart_for(Format::IsaV9, |code| {
        let again = code.here();
        code.i(Opcode::Ld, Reg::A0, Reg::S0, 0).i(Opcode::Ld, Reg::A0, Reg::S0, 8).jal(Reg::ZERO, again);
    });
    for (mode, register) in [(true, CapabilityRegister::General(Reg::S0)), (false, CapabilityRegister::Ddc)] {
        hart.set_pcc(hart.pcc().with_capability_mode(mode));
        hart.set_ddc(Capability::ROOT);
        assert_eq!(rig::run(&mut hart, Hart::run, 100).exit, Exit::BudgetSpent);
        hart.visit_capabilities(|cap| *cap = cap.tagged_if(cap.base() == CODE));
        assert_eq!(capability_fault(hart.run(100).exit), Some((Cause::Tag, register)));
    }
}

#[test]
fn a_reservation_lasts_across_budgets_but_not_across_a_system_call() {
    for (reserve, store) in [(Opcode::LrB, Opcode::ScB), (Opcode::LrD, Opcode::ScD), (Opcode::LrC, Opcode::ScC)] {
        let mut hart = hart_for(Format::IsaV9, |code| {
            code.store(Opcode::Sd, Reg::ZERO, Reg::S0, 0);
            code.r(reserve, Reg::A0, Reg::S0, Reg::ZERO).r(store, Reg::A1, Reg::S0, Reg::S1);
            code.r(reserve, Reg::A0, Reg::S0, Reg::ZERO).ecall().r(store, Reg::A2, Reg::S0, Reg::ZERO);
        });
        let value = if store == Opcode::ScC { hart.reg(Reg::S0) } else { Capability::from_int(7) };
        hart.set_reg(Reg::S1, value);
        (0..6).for_each(|_| _ = rig::run(&mut hart, Hart::run, 1));
        assert_eq!((hart.reg(Reg::A0), hart.int(Reg::A1), hart.int(Reg::A2)), (value, 0, 1));
        assert_eq!(hart.mmu().space().read_cap(Addr(DATA)).unwrap(), value);
    }
}

#[test]
fn only_the_allocator_can_change_a_colour() {
    let program = |code: &mut Assembler| {
        code.li(Reg::T0, 0x1f_ffff).r(Opcode::CCSetType, Reg::A0, Reg::S0, Reg::T0);
        code.li(Reg::T0, Perms::DATA.bits().into()).r(Opcode::CAndPerm, Reg::A0, Reg::A0, Reg::T0);
        code.store(Opcode::Sc, Reg::A0, Reg::A0, 16).i(Opcode::Lc, Reg::A0, Reg::A0, 16);
        code.r(Opcode::CCSetType, Reg::A1, Reg::A0, Reg::ZERO)
            .r(Opcode::CSealEntry, Reg::A2, Reg::A0, Reg::ZERO)
            .ecall();
    };
    assert_eq!(hart_for(Format::IsaV9, program).run(100).exit, Exit::Trap(Trap::Illegal));
    let mut hart = hart_for(Format::Coloured, program);
    assert_eq!(rig::run(&mut hart, Hart::run, 100).exit, Exit::Ecall);
    let seen = [Reg::A0, Reg::A1, Reg::A2].map(|r| (hart.reg(r).is_tagged(), Format::Coloured.label(hart.reg(r))));
    assert_eq!(seen, [(true, 0x1f_ffff), (false, 0), (false, 0x1f_ffff)]);
}

#[test]
fn registers_are_cleared_by_the_quarter() {
    let mut hart = hart_for(Format::IsaV9, |code| {
        code.r(Opcode::CGetTop, Reg::A0, Reg::S0, Reg::ZERO).r(Opcode::CGetTop, Reg::A1, Reg::ZERO, Reg::ZERO);
        for (opcode, set) in [(Opcode::CClear, 0x001), (Opcode::CClear, 0x101), (Opcode::FpClear, 0x380)] {
            code.i(opcode, Reg::ZERO, Reg::ZERO, set);
        }
    });
    hart.set_ddc(Capability::ROOT);
    (30..32).for_each(|number| hart.set_float(number, 5));
    hart.run(5);
    assert_eq!((hart.int(Reg::A0), hart.int(Reg::A1)), (DATA + 64, u64::MAX));
    assert_eq!(
        (hart.ddc(), hart.reg(Reg::S0), hart.float(30), hart.float(31)),
        (Capability::NULL, Capability::NULL, 5, 0)
    );
}

#[test]
fn a_local_capability_that_is_stored_at_the_last_address_breaks_the_bounds_and_no_permission() {
    for interpreter in INTERPRETERS {
        let mut hart = hart_for(Format::IsaV9, |code| _ = code.store(Opcode::Sc, Reg::A0, Reg::S0, 0));
        hart.set_reg(Reg::S0, Capability::ROOT.with_address(u64::MAX));
        hart.set_reg(Reg::A0, bounded(DATA, 64, Perms::LOAD));
        let fault = capability_fault(rig::run(&mut hart, interpreter, 1).exit);
        assert_eq!(fault, Some((Cause::Length, CapabilityRegister::General(Reg::S0))));
    }
}
