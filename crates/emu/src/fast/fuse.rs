//! Handlers that run two ops, which saves the jump between them.
//!
//! Any kind of one list fuses with any other. The lists are the commonest kinds in compiled code, one for each encoding
//! mode, and are short because the handlers number their square. A few idioms have a handler besides, and so do
//! [runs](super::runs) of saves and restores.

use std::any::TypeId;

use capsweep_cap::Capability;

use super::cache::{Entry, Site};
use super::capability::{Derive, FromPcc};
use super::control::{ADDRESS, Branch, Jump, JumpToAddress, JumpToCapability, NOTHING, SENTRY};
use super::dispatch::{Handler, Kind, pair, several};
use super::integer::{Code, Compute, Constant, NEITHER};
use super::memory::{BOUNDED, Checks, LoadCap, OPEN, StoreCap, Transfer};
use super::op::Op;
use super::runs::{Restore, Restores, Save, Saves};
use crate::isa::Opcode::*;
use crate::isa::{Instruction, Mode};
use crate::targets::KnownTarget;

type Alu<const OP: Code> = Compute<OP, NEITHER>;
type If<const OP: Code> = Branch<OP, NEITHER>;
type Access<const OP: Code, const C: Checks> = Transfer<OP, NEITHER, C>;
type Derived<T, const OP: Code, const IN_PLACE: bool> = Derive<T, OP, NEITHER, IN_PLACE>;
type Loaded<T, const DECODE: bool, const VOUCH: bool> = LoadCap<T, NEITHER, BOUNDED, DECODE, VOUCH>;
type FromTable<T, const DECODE: bool> = LoadCap<T, NEITHER, OPEN, DECODE, false>;

const LONGEST_RUN: usize = 4;

/// Gives ops handlers that run those after them too. `kinds` has the kind of each op that may be fused.
pub(super) fn combine<T: KnownTarget>(ops: &mut [Op], sites: &mut [Site], kinds: &[Option<TypeId>], mode: Mode) {
    let mut first = 0;
    while first < ops.len() {
        let run_at = |index| (mode == Mode::Capability).then(|| run::<T>(&sites[index..], &kinds[index..])).flatten();
        let pair = || {
            let &[Some(one), Some(other)] = kinds[first..].first_chunk()? else { return None };
            let handler = match mode {
                Mode::Integer => in_integer_mode::<T>(one, other),
                // A pair must not take the start of a run.
                Mode::Capability if run_at(first + 1).is_some() => None,
                Mode::Capability => in_capability_mode::<T>(one, other).or_else(|| idiom::<T>(one, other)),
            };
            handler.map(|handler| (handler, 2))
        };
        let (handler, length) = run_at(first).or_else(pair).unwrap_or((ops[first].handler, 1));
        ops[first].handler = handler;
        for site in &mut sites[first + 1..first + length] {
            site.entry = site.entry.max(Entry::Fused);
        }
        first += length;
    }
}

/// The handler and the length of the run that starts at the first of `sites`.
fn run<T: KnownTarget>(sites: &[Site], kinds: &[Option<TypeId>]) -> Option<(Handler, usize)> {
    let saves = kinds[0] == Some(TypeId::of::<Save<T>>());
    if !saves && kinds[0] != Some(TypeId::of::<Restore<T>>()) {
        return None;
    }
    let [first, second] = sites.first_chunk()?.map(|site| site.instruction);
    let step = Some(second.imm - first.imm).filter(|step| u64::from(step.unsigned_abs()) == Capability::BYTES)?;
    let belongs = |&index: &usize| {
        let Instruction { rd, rs1, imm, .. } = sites[index].instruction;
        kinds[index] == kinds[0] && rs1 == first.rs1 && imm == first.imm + step * index as i32 && (saves || rd != rs1)
    };
    let length = (0..sites.len().min(LONGEST_RUN)).take_while(belongs).count();
    let handler = match length {
        2 => run_handler::<T, 2>,
        3 => run_handler::<T, 3>,
        LONGEST_RUN => run_handler::<T, LONGEST_RUN>,
        _ => return None,
    };
    Some((handler(saves, step < 0), length))
}

fn run_handler<T: KnownTarget, const N: usize>(saves: bool, downwards: bool) -> Handler {
    match (saves, downwards) {
        (true, false) => several::<Saves<T, N, false>>,
        (true, true) => several::<Saves<T, N, true>>,
        (false, false) => several::<Restores<T, N, false>>,
        (false, true) => several::<Restores<T, N, true>>,
    }
}

/// Pairs whose kinds are common only together.
fn idiom<T: KnownTarget>(first: TypeId, second: TypeId) -> Option<Handler> {
    fn of<A: Kind, B: Kind>() -> ([TypeId; 2], Handler) {
        ([TypeId::of::<A>(), TypeId::of::<B>()], pair::<A, B>)
    }
    let idioms = [
        // The address of a variable on the stack, and of a global.
        of::<Derived<T, { CIncOffsetImm as Code }, false>, Derived<T, { CSetBoundsImm as Code }, true>>(),
        of::<FromPcc<false>, FromTable<T, false>>(),
        of::<FromPcc<false>, FromTable<T, true>>(),
        of::<FromPcc<true>, Loaded<T, false, false>>(),
        of::<FromPcc<true>, Loaded<T, true, true>>(),
        // A `switch`.
        of::<Alu<{ Slli as Code }>, FromPcc<true>>(),
        of::<Derived<T, { CIncOffset as Code }, true>, JumpToCapability<NOTHING, true>>(),
    ];
    idioms.into_iter().find(|&(kinds, _)| kinds == [first, second]).map(|(_, handler)| handler)
}

/// Defines `$name`, which finds the handler for any two of `$kind`, or for one of them and then one of `$last`. They
/// may name the target as `T`.
macro_rules! fusions {
    ($name:ident: [$($kind:ty),* $(,)?] then [$($last:ty),* $(,)?]) => {
        fn $name<T: KnownTarget>(first: TypeId, second: TypeId) -> Option<Handler> {
            const COUNT: usize = [$(stringify!($kind),)* $(stringify!($last),)*].len();
            #[allow(clippy::extra_unused_type_parameters, reason = "no kind of integer mode depends on the target")]
            const fn row<T: KnownTarget, First: Kind>() -> [Handler; COUNT] {
                [$(pair::<First, $kind>,)* $(pair::<First, $last>,)*]
            }
            let kinds = const { &[$(TypeId::of::<$kind>(),)* $(TypeId::of::<$last>(),)*] };
            let handlers = const { &[$(row::<T, $kind>()),*] };
            let index = |kind| kinds.iter().position(|&listed| listed == kind);
            Some(handlers.get(index(first)?)?[index(second)?])
        }
    };
}

fusions!(in_integer_mode: [
    Constant,
    Alu<{ Addi as Code }>, Alu<{ Add as Code }>, Alu<{ Addiw as Code }>, Alu<{ Andi as Code }>, Alu<{ Slli as Code }>,
    Alu<{ Srli as Code }>, Alu<{ Srliw as Code }>, Alu<{ Xor as Code }>, Alu<{ And as Code }>, Alu<{ Sub as Code }>,
    Access<{ Ld as Code }, OPEN>, Access<{ Lw as Code }, OPEN>, Access<{ Lbu as Code }, OPEN>,
    Access<{ Sd as Code }, OPEN>, Access<{ Sw as Code }, OPEN>, Access<{ Sb as Code }, OPEN>,
    If<{ Beq as Code }>, If<{ Bne as Code }>,
] then [
    If<{ Bltu as Code }>, If<{ Bgeu as Code }>, If<{ Blt as Code }>, If<{ Bge as Code }>,
    Jump<NOTHING>, Jump<ADDRESS>, JumpToAddress<NOTHING>,
]);

fusions!(in_capability_mode: [
    Constant,
    Alu<{ Addi as Code }>, Alu<{ Add as Code }>, Alu<{ Addiw as Code }>, Alu<{ Andi as Code }>, Alu<{ Slli as Code }>,
    Derived<T, { CMove as Code }, false>, Derived<T, { CIncOffsetImm as Code }, false>, Derived<T, { CIncOffsetImm as Code }, true>,
    Derived<T, { CIncOffset as Code }, false>,
    Access<{ Ld as Code }, BOUNDED>, Access<{ Lw as Code }, BOUNDED>, Access<{ Lbu as Code }, BOUNDED>,
    Access<{ Sd as Code }, BOUNDED>, Access<{ Sw as Code }, BOUNDED>, Access<{ Sb as Code }, BOUNDED>,
    Loaded<T, false, false>, Loaded<T, true, false>, Loaded<T, false, true>, Loaded<T, true, true>, StoreCap<T, BOUNDED>,
    If<{ Beq as Code }>, If<{ Bne as Code }>,
] then [
    If<{ Bltu as Code }>, If<{ Bgeu as Code }>, If<{ Blt as Code }>, If<{ Bge as Code }>,
    Jump<NOTHING>, Jump<SENTRY>, JumpToCapability<NOTHING, false>,
]);
