//! Handlers that run several ops, which saves the jumps between them.
//!
//! Any kind of one list fuses with any other. The lists are the commonest kinds in compiled code, one for each encoding
//! mode, and are short because the handlers number their square. A few idioms have a handler besides, and so do
//! [runs](super::runs) of saves and restores, and [loads from arrays](super::indexing).

use std::any::TypeId;

use capsweep_cap::Capability;

use super::cache::{Entry, Site};
use super::capability::{Derive, FromPcc};
use super::control::{ADDRESS, Branch, Jump, JumpToAddress, JumpToCapability, NOTHING, SENTRY};
use super::dispatch::{Handler, Kind, pair, several, triple};
use super::followed::{Followable, Followed};
use super::indexing::{IndexedLoad, is_indexing};
use super::integer::{Code, Compute, Constant, NEITHER};
use super::memory::{BOUNDED, Checks, LoadCap, OPEN, StoreCap, Transfer};
use super::op::Op;
use super::runs::{Restore, Restores, Run, Save, Saves};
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
        let group_at =
            |index| (mode == Mode::Capability).then(|| group::<T>(&sites[index..], &kinds[index..])).flatten();
        let pair = || {
            let &[Some(one), Some(other)] = kinds[first..].first_chunk()? else { return None };
            let handler = match mode {
                Mode::Integer => in_integer_mode::<T>(one, other),
                // A pair must not take the start of something longer.
                Mode::Capability if group_at(first + 1).is_some() => None,
                Mode::Capability => in_capability_mode::<T>(one, other).or_else(|| idiom::<T>(one, other)),
            };
            handler.map(|handler| (handler, 2))
        };
        let (handler, length) = group_at(first).or_else(pair).unwrap_or((ops[first].handler, 1));
        ops[first].handler = handler;
        for site in &mut sites[first + 1..first + length] {
            site.entry = site.entry.max(Entry::Fused);
        }
        first += length;
    }
}

/// The handler and the length of what starts at the first of `sites`, if that is better than a pair.
fn group<T: KnownTarget>(sites: &[Site], kinds: &[Option<TypeId>]) -> Option<(Handler, usize)> {
    kinds[0]?;
    run::<T>(sites, kinds).or_else(|| indexed_load::<T>(sites, kinds)).or_else(|| Some((trio::<T>(kinds)?, 3)))
}

fn indexed_load<T: KnownTarget>(sites: &[Site], kinds: &[Option<TypeId>]) -> Option<(Handler, usize)> {
    type Offset<T> = Derived<T, { CIncOffset as Code }, false>;
    fn of<T: KnownTarget, const LOAD: Code>() -> (TypeId, [Handler; 3]) {
        let by_shifts: [Handler; 3] = [
            several::<IndexedLoad<Offset<T>, 0, LOAD>>,
            several::<IndexedLoad<Alu<{ Slli as Code }>, 1, LOAD>>,
            several::<IndexedLoad<Alu<{ Slli as Code }>, 2, LOAD>>,
        ];
        (TypeId::of::<Access<LOAD, BOUNDED>>(), by_shifts)
    }
    let shift_kinds = [TypeId::of::<Alu<{ Slli as Code }>>(), TypeId::of::<Alu<{ Srli as Code }>>()];
    let shifts = kinds.iter().zip(shift_kinds).take_while(|&(&kind, shift)| kind == Some(shift)).count();
    let &[offset, load] = kinds[shifts..].first_chunk()?;
    if offset != Some(TypeId::of::<Offset<T>>()) || !is_indexing(&sites[..shifts], &sites[shifts], &sites[shifts + 1]) {
        return None;
    }
    let loads =
        [of::<T, { Lbu as Code }>(), of::<T, { Lhu as Code }>(), of::<T, { Lw as Code }>(), of::<T, { Ld as Code }>()];
    loads.into_iter().find(|&(kind, _)| load == Some(kind)).map(|(_, by_shifts)| (by_shifts[shifts], shifts + 2))
}

/// Three kinds that are common together.
fn trio<T: KnownTarget>(kinds: &[Option<TypeId>]) -> Option<Handler> {
    const fn of<A: Kind, B: Kind, C: Kind>() -> ([Option<TypeId>; 3], Handler) {
        ([Some(TypeId::of::<A>()), Some(TypeId::of::<B>()), Some(TypeId::of::<C>())], triple::<A, B, C>)
    }
    type StackPointer<T> = Derived<T, { CIncOffsetImm as Code }, true>;
    type Variable<T> = Derived<T, { CIncOffsetImm as Code }, false>;
    let trios = const {
        &[
            // The end of a function, and a call with the address of a variable.
            of::<Restore<T>, StackPointer<T>, JumpToCapability<NOTHING, false>>(),
            of::<Variable<T>, Derived<T, { CSetBoundsImm as Code }, true>, Jump<SENTRY>>(),
            // A test of flags.
            of::<Access<{ Lbu as Code }, BOUNDED>, Alu<{ Andi as Code }>, If<{ Beq as Code }>>(),
            of::<Access<{ Lbu as Code }, BOUNDED>, Alu<{ Andi as Code }>, If<{ Bne as Code }>>(),
            of::<Access<{ Lhu as Code }, BOUNDED>, Alu<{ Andi as Code }>, If<{ Beq as Code }>>(),
            of::<Access<{ Lhu as Code }, BOUNDED>, Alu<{ Andi as Code }>, If<{ Bne as Code }>>(),
            // A counter in memory.
            of::<Access<{ Lw as Code }, BOUNDED>, Alu<{ Addiw as Code }>, Access<{ Sw as Code }, BOUNDED>>(),
        ]
    };
    let first = kinds.first_chunk()?;
    trios.iter().find(|(kinds, _)| kinds == first).map(|&(_, handler)| handler)
}

/// Saves or restores of neighbouring granules.
fn run<T: KnownTarget>(sites: &[Site], kinds: &[Option<TypeId>]) -> Option<(Handler, usize)> {
    let starts = const {
        [
            (TypeId::of::<Save<T>>(), true, false),
            (TypeId::of::<Restore<T>>(), false, false),
            (TypeId::of::<Followed<Save<T>>>(), true, true),
            (TypeId::of::<Followed<Restore<T>>>(), false, true),
        ]
    };
    let &(_, saves, is_followed) = starts.iter().find(|&&(kind, ..)| kinds[0] == Some(kind))?;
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
    Some((handler(saves, step < 0, is_followed), length))
}

fn run_handler<T: KnownTarget, const N: usize>(saves: bool, downwards: bool, is_followed: bool) -> Handler {
    fn of<R: Run<One: Followable>>(is_followed: bool) -> Handler {
        if is_followed { several::<Followed<R>> } else { several::<R> }
    }
    match (saves, downwards) {
        (true, false) => of::<Saves<T, N, false>>(is_followed),
        (true, true) => of::<Saves<T, N, true>>(is_followed),
        (false, false) => of::<Restores<T, N, false>>(is_followed),
        (false, true) => of::<Restores<T, N, true>>(is_followed),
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
        // A field of bits.
        of::<Alu<{ Srliw as Code }>, Alu<{ Andi as Code }>>(),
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
    Alu<{ Srli as Code }>, Alu<{ Slliw as Code }>, Alu<{ Or as Code }>, Alu<{ Addw as Code }>, Access<{ Lhu as Code }, BOUNDED>,
]);
