//! Which handler runs an instruction.

use std::any::TypeId;

use super::capability::{Derive, Inspect};
use super::control::Branch;
use super::dispatch::{Handler, Kind, single};
use super::float::Float;
use super::followed::{Followable, Followed};
use super::integer::{Code, Compute, FIRST, Forward, NEITHER, SECOND};
use super::memory::{
    BOUNDED, BOUNDED_SHARED, Checks, LoadCap, OPEN, SHARED, StoreCap, Transfer, VOUCHED, VOUCHED_SHARED, WATCHED,
};
use crate::isa::{Instruction, Opcode, Operand, csr};
use crate::targets::KnownTarget;

/// A handler, and the kind that it runs.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub(super) handler: Handler,
    pub(super) kind: TypeId,
}

impl Choice {
    pub(super) fn of<K: Kind>() -> Self {
        Self { handler: single::<K>, kind: TypeId::of::<K>() }
    }

    fn of_transfer<K: Followable>(is_followed: bool) -> Option<Self> {
        Some(if is_followed { Self::of::<Followed<K>>() } else { Self::of::<K>() })
    }
}

/// What is done with a capability as it is loaded.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrival {
    pub(super) decode: bool,
    pub(super) vouch: bool,
}

/// Evaluates `$body` with `$NAME` as a constant equal to `$value`, which should be one of those listed.
macro_rules! lift {
    ($NAME:ident: Code = $value:ident in [$($option:ident)*] => $body:expr) => {
        match $value {
            $(Opcode::$option => { const $NAME: Code = Opcode::$option as Code; $body })*
            _ => None,
        }
    };
    ($NAME:ident: $type:ty = $value:ident in [$($option:tt)*] => $body:expr) => {
        match $value {
            $($option => { const $NAME: $type = $option; $body })*
            #[allow(unreachable_patterns)]
            _ => None,
        }
    };
}

pub(super) fn compute(opcode: Opcode, forward: Forward) -> Option<Choice> {
    let two_registers = lift!(OP: Code = opcode in [
        Add Sub Sll Slt Sltu Xor Srl Sra Or And Addw Subw Sllw Srlw Sraw
        Mul Mulh Mulhsu Mulhu Div Divu Rem Remu Mulw Divw Divuw Remw Remuw
    ] => lift!(F: Forward = forward in [NEITHER FIRST SECOND] => Some(Choice::of::<Compute<OP, F>>())));
    two_registers.or(lift!(OP: Code = opcode in [Addi Slti Sltiu Xori Ori Andi Slli Srli Srai Addiw Slliw Srliw Sraiw]
        => lift!(F: Forward = forward in [NEITHER FIRST] => Some(Choice::of::<Compute<OP, F>>()))))
}

pub(super) fn branch(opcode: Opcode, forward: Forward) -> Option<Choice> {
    lift!(OP: Code = opcode in [Beq Bne Blt Bge Bltu Bgeu]
        => lift!(F: Forward = forward in [NEITHER FIRST SECOND] => Some(Choice::of::<Branch<OP, F>>())))
}

pub(super) fn transfer<T: KnownTarget>(
    opcode: Opcode,
    forward: Forward,
    checks: Checks,
    Arrival { decode, vouch }: Arrival,
    is_followed: bool,
) -> Option<Choice> {
    let forward = if forward == SECOND { NEITHER } else { forward };
    // Data loads take no locks, and nothing waits for a store.
    let unlocked = checks & !SHARED;
    let load = lift!(OP: Code = opcode in [Lb Lh Lw Ld Lbu Lhu Lwu Flw Fld] => lift!(C: Checks = unlocked in [OPEN BOUNDED VOUCHED WATCHED]
        => lift!(F: Forward = forward in [NEITHER FIRST] => Choice::of_transfer::<Transfer<OP, F, C>>(is_followed))));
    let store = lift!(OP: Code = opcode in [Sb Sh Sw Sd Fsw Fsd]
        => lift!(C: Checks = checks in [OPEN BOUNDED SHARED BOUNDED_SHARED VOUCHED_SHARED WATCHED] => Choice::of_transfer::<Transfer<OP, NEITHER, C>>(is_followed)));
    load.or(store).or(
        lift!(C: Checks = checks in [OPEN BOUNDED SHARED BOUNDED_SHARED VOUCHED_SHARED WATCHED] => match opcode {
            Opcode::Sc => Choice::of_transfer::<StoreCap<T, C>>(is_followed),
            Opcode::Lc => lift!(F: Forward = forward in [NEITHER FIRST]
                => lift!(D: bool = decode in [false true]
                    => lift!(V: bool = vouch in [false true] => Choice::of_transfer::<LoadCap<T, F, C, D, V>>(is_followed)))),
            _ => None,
        }),
    )
}

pub(super) fn derive<T: KnownTarget>(opcode: Opcode, forward: Forward, in_place: bool) -> Option<Choice> {
    lift!(OP: Code = opcode in [CMove CIncOffset CIncOffsetImm CSetAddr CSetBounds CSetBoundsExact CSetBoundsImm]
        => lift!(F: Forward = forward in [NEITHER FIRST SECOND]
            => lift!(P: bool = in_place in [false true] => Some(Choice::of::<Derive<T, OP, F, P>>()))))
}

pub(super) fn inspect<T: KnownTarget>(opcode: Opcode) -> Option<Choice> {
    lift!(OP: Code = opcode in [CGetTag CGetBase CGetLen CGetOffset CGetPerm CSeqx]
        => Some(Choice::of::<Inspect<T, OP>>()))
}

pub(super) fn float(opcode: Opcode) -> Option<Choice> {
    lift!(OP: Code = opcode in [
        FaddS FsubS FmulS FdivS FsqrtS FmaddS FmsubS FnmsubS FnmaddS FsgnjS FsgnjnS FsgnjxS FminS FmaxS FeqS FltS FleS
        FaddD FsubD FmulD FdivD FsqrtD FmaddD FmsubD FnmsubD FnmaddD FsgnjD FsgnjnD FsgnjxD FminD FmaxD FeqD FltD FleD
        FcvtWS FcvtWuS FcvtLS FcvtLuS FcvtSW FcvtSWu FcvtSL FcvtSLu FcvtSD FmvXW FmvWX
        FcvtWD FcvtWuD FcvtLD FcvtLuD FcvtDW FcvtDWu FcvtDL FcvtDLu FcvtDS FmvXD FmvDX
    ] => Some(Choice::of::<Float<OP>>()))
}

/// Whether the cost model must be up to date before it runs.
pub(super) fn reads_counters(instruction: Instruction) -> bool {
    matches!(instruction.imm, csr::CYCLE | csr::TIME | csr::MCYCLE) && instruction.has(Operand::Csr)
}
