//! Handlers that run two ops, which saves the jump between them.
//!
//! Any kind of one list fuses with any other. The lists are the commonest kinds in compiled code, one for each encoding
//! mode, and are short because the handlers number their square.

use std::any::TypeId;

use super::capability::Derive;
use super::control::{ADDRESS, Branch, Jump, JumpToAddress, JumpToCapability, NOTHING, SENTRY};
use super::dispatch::{Handler, Kind, pair};
use super::integer::{Code, Compute, Constant, NEITHER};
use super::memory::{BOUNDED, Checks, LoadCap, OPEN, StoreCap, Transfer};
use crate::isa::Opcode::*;
use crate::targets::KnownTarget;

type Alu<const OP: Code> = Compute<OP, NEITHER>;
type If<const OP: Code> = Branch<OP, NEITHER>;
type Access<const OP: Code, const C: Checks> = Transfer<OP, NEITHER, C>;
type Derived<T, const OP: Code, const IN_PLACE: bool> = Derive<T, OP, NEITHER, IN_PLACE>;

/// Defines `$name`, which finds the handler for any two of `$kind`, or for one of them and then one of `$last`. They
/// may name the target as `T`.
macro_rules! fusions {
    ($name:ident: [$($kind:ty),* $(,)?] then [$($last:ty),* $(,)?]) => {
        pub(super) fn $name<T: KnownTarget>(first: TypeId, second: TypeId) -> Option<Handler> {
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
    LoadCap<T, NEITHER, BOUNDED, false>, LoadCap<T, NEITHER, BOUNDED, true>, StoreCap<T, BOUNDED>,
    If<{ Beq as Code }>, If<{ Bne as Code }>,
] then [
    If<{ Bltu as Code }>, If<{ Bgeu as Code }>, If<{ Blt as Code }>, If<{ Bge as Code }>,
    Jump<NOTHING>, Jump<SENTRY>, JumpToCapability<NOTHING, false>,
]);
