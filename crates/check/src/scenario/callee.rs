//! The compartment that scenarios call.
//!
//! It is called with a [`Callee`] in `a0`, a pointer in `ca1`, and its own sealed pair in `ca2` and `ca3`.

use capsweep_emu::isa::{Assembler, Opcode::*, Reg, Target};
use capsweep_mmu::PAGE_SIZE;

use super::Callee;
use super::abi::Call;
use super::executable::link;

/// The pointer to return, which is on the trusted stack during a nested call.
const RESULT: Reg = Reg::S2;
const SLEEP_NANOSECONDS: i64 = 200;

pub(super) fn image(target: Target) -> Vec<u8> {
    let mut code = Assembler::new();
    let leave = code.label();
    code.r(CMove, RESULT, Reg::A1, Reg::ZERO);
    for callee in Callee::ALL {
        let other = code.label();
        code.li(Reg::T1, callee as i64).branch(Bne, Reg::A0, Reg::T1, other);
        serve(&mut code, callee);
        code.jal(Reg::ZERO, leave).place(other);
    }
    code.place(leave).r(CMove, Reg::A0, RESULT, Reg::ZERO);
    call(&mut code, Call::CompartmentLeave);
    link(&code.finish(target).expect("the callee's jumps are in range"), PAGE_SIZE, target)
}

fn serve(code: &mut Assembler, callee: Callee) {
    match callee {
        Callee::Swap => _ = code.r(AmoswapC, RESULT, Reg::GP, RESULT),
        Callee::Sleep => {
            code.li(Reg::T1, SLEEP_NANOSECONDS).store(Sd, Reg::T1, Reg::SP, -8);
            call(code.i(CIncOffsetImm, Reg::A0, Reg::SP, -16).li(Reg::A1, 0), Call::Nanosleep);
        }
        Callee::Flush => call(code, Call::Flush),
        Callee::Dangle => {
            call(code.li(Reg::A0, 16), Call::Malloc);
            call(code.r(CMove, RESULT, Reg::A0, Reg::ZERO), Call::Free);
        }
        Callee::Fault => {
            call(code, Call::Flush);
            code.i(Lb, Reg::T1, Reg::ZERO, 0);
        }
        Callee::Nest => {
            code.r(CMove, Reg::A0, Reg::A2, Reg::ZERO).r(CMove, Reg::A1, Reg::A3, Reg::ZERO);
            call(code.li(Reg::A2, Callee::Flush as i64).li(Reg::A3, 0), Call::CompartmentEnter);
        }
    }
}

fn call(code: &mut Assembler, call: Call) {
    code.li(Reg::T0, call as i64).ecall();
}
