//! What the standard extension does differently from ISAv9, case by case from the text of its drafts.

use capsweep_cap::{Capability, Format, Perms, Target};
use capsweep_emu::isa::Opcode::{self, *};
use capsweep_emu::isa::{Assembler, Instruction, Mode, Reg, csr, decode};
use capsweep_emu::{Exit, Hart};

use crate::rig::{self, CODE, DATA, INTERPRETERS, bounded_in};

const ZCHERI: Target = Target::Zcheri093;
const RVY: Target = Target::Rvy;
const DRAFTS: [Target; 2] = [ZCHERI, RVY];
const A0: Reg = Reg::A0;
const A1: Reg = Reg::A1;
const A2: Reg = Reg::A2;
const ZERO: Reg = Reg::ZERO;
/// Where the trap handler lies. It only spins.
const HANDLER: u64 = CODE + 0x100;

/// Runs `body` in machine mode and capability mode, with `a0` and `a1` set, until it ends or traps. Gives `a2`, and
/// after a trap `mcause`, `mtval` and `mepc`.
fn run(target: Target, [a0, a1]: [Capability; 2], body: impl Fn(&mut Assembler)) -> (Capability, Option<[u64; 3]>) {
    let [slow, fast] = harts_after(target, [a0, a1], body).map(|hart| {
        let report = [Reg::S2, Reg::S3, Reg::S4].map(|register| hart.int(register));
        (hart.reg(A2), (hart.pc() > HANDLER).then_some(report))
    });
    assert_eq!(slow, fast);
    fast
}

/// After a trap, `s5` holds draft 0.9.3's `mtval2`.
fn harts_after(target: Target, [a0, a1]: [Capability; 2], body: impl Fn(&mut Assembler)) -> [Hart; 2] {
    let spin = |code: &mut Assembler| _ = code.i(Jal, ZERO, ZERO, 0);
    let mut code = Assembler::new();
    code.li(Reg::T0, HANDLER as i64).i(Csrrw, ZERO, Reg::T0, csr::MTVEC).emit(ModeSwCap.into());
    body(&mut code);
    spin(&mut code);
    while code.offset() < HANDLER - CODE {
        code.emit(Ebreak.into());
    }
    code.i(Csrrs, Reg::S2, ZERO, csr::MCAUSE).i(Csrrs, Reg::S3, ZERO, csr::MTVAL).i(Csrrs, Reg::S4, ZERO, csr::MEPC);
    if target == ZCHERI {
        code.i(Csrrs, Reg::S5, ZERO, csr::MTVAL2);
    }
    spin(&mut code);
    INTERPRETERS.map(|interpreter| {
        let mut hart = rig::hart_in(&rig::space_for(target, &code.finish(target).unwrap(), None), Format::default());
        hart.enter_machine_mode(None);
        hart.set_reg(A0, a0);
        hart.set_reg(A1, a1);
        assert_eq!(rig::run(&mut hart, interpreter, 100).exit, Exit::BudgetSpent);
        hart
    })
}

/// The result of one instruction that must not trap.
fn apply(target: Target, opcode: Opcode, a0: Capability, a1: Capability) -> Capability {
    let instruction = Instruction::with_operands_of(opcode, 12 << 7 | 10 << 15 | 11 << 20);
    let (result, trap) = run(target, [a0, a1], |code| _ = code.emit(instruction));
    assert_eq!(trap, None);
    result
}

fn object(target: Target) -> Capability {
    bounded_in(target, DATA, 64, Perms::DATA)
}

fn int(value: u64) -> Capability {
    Capability::from_int(value)
}

/// What comes back when `value` is stored through one pointer and loaded through another.
fn round_trip(value: Capability, stores: Perms, loads: Perms) -> Capability {
    let target = value.target();
    let without = |code: &mut Assembler, lost: Perms| {
        let (opcode, mask) = if target == RVY { (CClearPerm, lost) } else { (CAndPerm, !lost) };
        code.li(Reg::T1, mask.as_register(target) as i64).r(opcode, Reg::T2, A0, Reg::T1);
    };
    let (loaded, trap) = run(target, [object(target), value], |code| {
        without(code, stores);
        code.store(Sc, A1, Reg::T2, 0);
        without(code, loads);
        code.i(Lc, A2, Reg::T2, 0);
    });
    assert_eq!(trap, None);
    loaded
}

#[test]
fn a_capability_that_may_not_be_stored_or_loaded_loses_its_tag() {
    let none = Perms::empty();
    let capabilities = Perms::LOAD_CAP | Perms::STORE_CAP;
    for value in DRAFTS.map(object) {
        let local = value.and_perms(!Perms::GLOBAL);
        assert_eq!(round_trip(local, none, none), local);
        assert_eq!(round_trip(value, capabilities, none), value.without_tag());
        assert_eq!(round_trip(value, none, capabilities), value.without_tag());
        assert_eq!(round_trip(value, Perms::STORE_LOCAL, none), value);
        assert_eq!(round_trip(local, Perms::STORE_LOCAL, none), local.without_tag());
    }
}

#[test]
fn loads_pass_on_no_more_than_their_authority_may() {
    let none = Perms::empty();
    for value in DRAFTS.map(object) {
        let lost = |value: Capability, lacking| value.perms() - round_trip(value, none, lacking).perms();
        let sealed = value.into_sentry();
        let is_rvy = value.target() == RVY;
        let stores = Perms::STORE | Perms::STORE_CAP | if is_rvy { Perms::STORE_LOCAL } else { none };
        assert_eq!(lost(value, Perms::LOAD_MUTABLE), stores | Perms::LOAD_MUTABLE);
        assert_eq!(round_trip(sealed, none, Perms::LOAD_MUTABLE), sealed);
        assert_eq!(round_trip(value.without_tag(), none, Perms::TRANSITIVE), value.without_tag());

        let lent = Perms::GLOBAL | Perms::LOAD_GLOBAL;
        assert_eq!(lost(value, lent), lent);
        assert_eq!(lost(sealed, lent), Perms::GLOBAL);
        assert!(round_trip(sealed, none, lent).is_tagged());
        // The earlier draft cuts the level to the authority's own.
        assert_eq!(lost(value, Perms::LOAD_GLOBAL), if is_rvy { lent } else { Perms::LOAD_GLOBAL });
    }
}

#[test]
fn permissions_go_with_those_that_they_depend_on() {
    const READ: u64 = 1 << 18;
    const EXECUTE: u64 = 1 << 17;
    let perms = |target, cap| apply(target, CGetPerm, cap, int(0)).address();
    assert_eq!(perms(ZCHERI, Capability::root(ZCHERI)), 0x7_03ff);
    assert_eq!(perms(RVY, Capability::root(RVY)), 0xff_ffff);
    for (lost, left) in [(READ, 0x3_03f9), (READ | 1, 0x3_03d0), (EXECUTE, 0x4_03ff), (1 << 5, 0x7_03d1)] {
        assert_eq!(perms(ZCHERI, apply(ZCHERI, CAndPerm, Capability::root(ZCHERI), int(!lost))), left);
        assert_eq!(perms(RVY, apply(RVY, CClearPerm, Capability::root(RVY), int(lost))), left | 0xf8_fc00);
    }
}

#[test]
fn only_the_later_draft_lets_a_sealed_capability_become_local() {
    const GLOBAL: u64 = 1 << 4;
    assert!(!apply(ZCHERI, CAndPerm, object(ZCHERI).into_sentry(), int(!GLOBAL)).is_tagged());
    assert!(apply(RVY, CClearPerm, object(RVY).into_sentry(), int(GLOBAL)).is_tagged());
    assert!(!apply(RVY, CClearPerm, object(RVY).into_sentry(), int(1)).is_tagged());
}

#[test]
fn only_patterns_with_integrity_are_built() {
    for target in DRAFTS {
        let root = Capability::root(target);
        let pattern = |flipped: u64| Capability::from_parts(false, root.metadata() ^ flipped, 0);
        let execute = if target == RVY { 1 << 48 } else { 1 << 47 };
        assert_eq!(apply(target, CBuildCap, root, object(target).without_tag()), object(target));
        for bad in [1 << 30, 1 << 3, execute].map(pattern) {
            assert_eq!(apply(target, CBuildCap, root, bad), bad);
            assert_eq!(apply(target, CTestSubset, bad, bad), int(0));
        }
        // `c0` does not stand for DDC.
        let (built, _) = run(target, [root, pattern(0)], |code| _ = code.r(CBuildCap, A2, ZERO, A1));
        assert!(!built.is_tagged());
    }
}

#[test]
fn a_pattern_without_integrity_reports_no_permission_in_the_later_draft() {
    const RESERVED: u64 = 1 << 30;
    let pattern = Capability::from_parts(false, Capability::root(RVY).metadata() | RESERVED, 0).in_target(RVY);
    assert_eq!(apply(RVY, CGetPerm, pattern, int(0)), int(0xf8_fc00));
}

#[test]
fn a_trap_vector_loses_its_tag_if_its_handler_is_not_representable() {
    /// A small capability can move this far below its base, and no further.
    const SLACK: u64 = 4096;
    const VECTORED: u64 = 1;
    for target in DRAFTS {
        for (base, is_kept) in [(DATA, true), (DATA + VECTORED, false)] {
            let vector = Capability::root(target).with_address(base).with_bounds(16);
            let vector = vector.with_address(DATA - SLACK + VECTORED);
            assert!(vector.is_tagged());
            let write_and_read = |code: &mut Assembler| {
                code.i(Csrrw, A1, A0, csr::MTVEC).i(Csrrw, A2, A1, csr::MTVEC);
            };
            assert_eq!(run(target, [vector, int(0)], write_and_read).0, vector.tagged_if(is_kept), "{target}");
        }
    }
}

#[test]
fn a_superset_unseals() {
    let sealed = apply(RVY, CSealSecond, int(0), object(RVY));
    assert_eq!(apply(RVY, CUnsealSubset, Capability::root(RVY), sealed), object(RVY));
    assert!(!apply(RVY, CUnsealSubset, object(RVY).with_bounds(32), sealed).is_tagged());
    assert!(!apply(RVY, CUnsealSubset, Capability::root(RVY), object(RVY)).is_tagged());
}

#[test]
fn only_code_has_a_mode() {
    for target in DRAFTS {
        let mode = |cap| apply(target, CGetMode, cap, int(0)).address();
        let root = Capability::root(target);
        assert_eq!([mode(root), mode(apply(target, CSetMode, root, int(0)))], [1, 0]);
        assert_eq!(apply(target, CSetMode, object(target), int(1)), object(target));
        let (pc, _) = run(target, [root; 2], |code| _ = code.emit(ModeSwInt.into()).i(Auipc, A2, ZERO, 0));
        assert!(!pc.is_tagged());
    }
}

#[test]
fn faults_have_each_draft_s_causes() {
    let cause = |target, opcode, offset| {
        let access = Instruction { imm: offset, ..Instruction::with_operands_of(opcode, 10 << 15) };
        run(target, [object(target); 2], |code| _ = code.emit(access)).1.map(|[cause, value, _]| (cause, value - DATA))
    };
    assert_eq!([cause(ZCHERI, Ld, 64), cause(ZCHERI, Sd, 64)], [Some((28, 64)); 2]);
    assert_eq!([cause(RVY, Ld, 64), cause(RVY, Sd, 64)], [Some((33, 64)), Some((34, 64))]);
    assert_eq!([cause(ZCHERI, Lc, 8), cause(ZCHERI, Sc, 8)], [Some((4, 8)), Some((6, 8))]);
    assert_eq!([cause(RVY, Lc, 8), cause(RVY, Sc, 8)], [Some((5, 8)), Some((7, 8))]);

    let detail = |instruction: Instruction| {
        harts_after(ZCHERI, [object(ZCHERI), int(0)], |code| _ = code.emit(instruction))[1].int(Reg::S5)
    };
    assert_eq!(detail(Instruction::i(Ld, A2, A0, 64)), 0x1_0004);
    assert_eq!(detail(Instruction::i(Ld, A2, A1, 0)), 0x1_0000);
    assert_eq!(detail(Instruction::i(Jalr, A2, A0, 0)), 0x2_0002);
}

#[test]
fn the_later_draft_faults_at_a_jump_s_destination() {
    let jump = |target| run(target, [object(target); 2], |code| _ = code.i(Jalr, A2, A0, 0));
    let (link, trap) = jump(ZCHERI);
    assert!(!link.is_tagged() && matches!(trap, Some([28, 0, CODE..HANDLER])));
    let (link, trap) = jump(RVY);
    assert!(link.is_sentry() && trap == Some([32, DATA, DATA]));
}

#[test]
fn a_widened_register_is_whole_only_in_capability_mode() {
    for target in DRAFTS {
        let value = object(target);
        let after = |body: &dyn Fn(&mut Assembler)| {
            run(target, [value, int(8)], |code| body(code.i(Csrrw, ZERO, A0, csr::MSCRATCH))).0
        };
        let read = |code: &mut Assembler, number| _ = code.i(Csrrs, A2, ZERO, number);
        assert_eq!(after(&|code| read(code, csr::MSCRATCH)), value);
        assert_eq!(after(&|code| read(code.i(Csrrs, ZERO, A1, csr::MSCRATCH), csr::MSCRATCH)), value.offset_by(8));
        assert_eq!(after(&|code| read(code.emit(ModeSwInt.into()), csr::MSCRATCH)), int(DATA));
        assert_eq!(after(&|code| read(code.emit(ModeSwInt.into()), csr::DDC_CSR)), Capability::root(target));
    }
}

#[test]
fn system_registers_need_their_permission() {
    for (target, cause) in [(ZCHERI, 28), (RVY, 2)] {
        let unprivileged = |instruction: Instruction| {
            let code = bounded_in(target, CODE, HANDLER - CODE, Perms::CODE).with_capability_mode(true);
            let (_, trap) = run(target, [code, int(0)], |code| {
                code.i(Auipc, Reg::T0, ZERO, 0).r(CSetAddr, A0, A0, Reg::T0).i(Jalr, ZERO, A0, 12).emit(instruction);
            });
            trap.map(|[cause, ..]| cause)
        };
        assert_eq!(unprivileged(Instruction::i(Csrrs, A2, ZERO, csr::MSCRATCH)), Some(cause));
        assert_eq!(unprivileged(Instruction::i(Csrrw, A2, A0, csr::UTID)), Some(cause));
        assert_eq!(unprivileged(Instruction::i(Csrrs, A2, ZERO, csr::MTID)), None);
    }
}

#[test]
fn user_mode_has_cheri_only_when_it_is_switched_on() {
    for (target, enable) in [(ZCHERI, 1 << 28), (RVY, 1 << 9)] {
        let in_user_mode = |enable| {
            run(target, [object(target), int(enable)], |code| {
                let user = code.label();
                code.i(Csrrs, ZERO, A1, csr::MENVCFG).code_pointer(Reg::T0, user).i(Csrrw, ZERO, Reg::T0, csr::MEPC);
                code.emit(Mret.into()).place(user).i(Auipc, A2, ZERO, 0).r(CMove, A1, A0, ZERO);
            })
        };
        let (pc, trap) = in_user_mode(enable);
        assert!(pc.is_tagged() && trap.is_none());
        let (pc, trap) = in_user_mode(0);
        assert!(!pc.is_tagged() && matches!(trap, Some([2, ..])));
    }
}

#[test]
fn a_compressed_move_takes_a_whole_capability() {
    const MOVE_A0_A1: u32 = 0x852e;
    let text = |target, mode| decode(MOVE_A0_A1, target, mode).unwrap().display(0, target, mode).to_string();
    assert_eq!(text(Target::IsaV9, Mode::Capability), "mv a0, a1");
    assert_eq!(text(ZCHERI, Mode::Capability), "cmv ca0, ca1");
    assert_eq!(text(RVY, Mode::Capability), "ymv a0, a1");
    assert_eq!(text(RVY, Mode::Integer), "mv a0, a1");
}
