//! The few functions that cannot be written in C.

use capsweep_isa::{Opcode, Target};

use super::assembler::{Assembler, INSTRUCTION_SIZE};
use crate::ir::{Access, Condition};
use crate::object::{Binding, Object, RelocationKind, Section, Symbol, SymbolId};
use crate::register::Reg;
use crate::template;

fn finish(out: Assembler) -> Section {
    out.finish().expect("every target has these instructions")
}

/// CheriBSD takes the number in t0, and sets t0 if the call fails.
pub fn system_call(number: i64, on_error: Option<SymbolId>, target: Target) -> Section {
    let mut out = Assembler::new(target);
    out.constant(Reg::T0, number);
    out.bare(Opcode::Ecall);
    if let Some(handler) = on_error {
        out.emit(template::branch(Condition::Ne, 2 * INSTRUCTION_SIZE), Reg::ZERO, Reg::T0, Reg::ZERO);
        out.jump_to(Reg::RA);
        out.relocate(RelocationKind::Call, handler);
        out.bare(Opcode::Jal);
    } else {
        out.jump_to(Reg::RA);
    }
    finish(out)
}

/// The registers that a jump buffer holds, and where.
fn jump_buffer() -> impl Iterator<Item = (Access, Reg, (Reg, i64))> {
    let callee_saved = (0..Reg::PHYSICAL_COUNT as u32).map(Reg).filter(|register| register.is_callee_saved());
    [Reg::SP, Reg::RA].into_iter().chain(callee_saved).scan(0, |end, register| {
        let access = if register.is_float() { Access::F64 } else { Access::Cap };
        Some((access, register, (Reg::A0, std::mem::replace(end, *end + access.size() as i64))))
    })
}

fn set_jump(mut out: Assembler) -> Section {
    jump_buffer().for_each(|(access, register, address)| out.store(access, register, address));
    out.constant(Reg::A0, 0);
    out.jump_to(Reg::RA);
    finish(out)
}

fn long_jump(target: Target) -> Section {
    let mut out = Assembler::new(target);
    jump_buffer().for_each(|(access, register, address)| out.load(access, register, address));
    out.immediate(Opcode::Sltiu, Reg::A0, Reg::A1, 1);
    out.emit(Opcode::Add, Reg::A0, Reg::A0, Reg::A1);
    out.jump_to(Reg::RA);
    finish(out)
}

/// `sigsetjmp`, or a variant of it whose second argument is always `saves_mask`.
fn set_jump_with_mask(save_mask: SymbolId, saves_mask: Option<bool>, target: Target) -> Section {
    let mut out = Assembler::new(target);
    if let Some(saves_mask) = saves_mask {
        out.constant(Reg::A1, saves_mask.into());
    }
    let kept = [(Reg::RA, (Reg::SP, 0)), (Reg::A0, (Reg::SP, 16))];
    out.immediate(Opcode::CIncOffsetImm, Reg::SP, Reg::SP, -32);
    kept.into_iter().for_each(|(register, address)| out.store(Access::Cap, register, address));
    out.relocate(RelocationKind::Call, save_mask);
    out.emit(Opcode::Jal, Reg::RA, Reg::ZERO, Reg::ZERO);
    kept.into_iter().for_each(|(register, address)| out.load(Access::Cap, register, address));
    out.immediate(Opcode::CIncOffsetImm, Reg::SP, Reg::SP, 32);
    set_jump(out)
}

/// `_longjmp`, `setjmp` and its variants, as a member of the library.
pub fn jump_buffer_functions(target: Target) -> Object {
    let names = [
        ("__sigsetjmp_save", None),
        ("setjmp", Some(0)),
        ("_setjmp", Some(1)),
        ("sigsetjmp", Some(2)),
        ("_longjmp", Some(3)),
    ];
    let symbol = |(name, section): (&str, Option<u32>)| Symbol {
        name: name.to_owned(),
        binding: Binding::Global,
        visibility: Default::default(),
        definition: section.map(|index| (index, 0)),
    };
    let variant = |saves_mask| set_jump_with_mask(SymbolId(0), saves_mask, target);
    let sections = vec![variant(Some(true)), variant(Some(false)), variant(None), long_jump(target)];
    Object {
        target,
        files: vec!["setjmp".to_owned()],
        symbols: names.map(symbol).into(),
        sections,
        ..Object::default()
    }
}
