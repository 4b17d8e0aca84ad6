//! The `__builtin_` functions. Most become a single instruction or an ordinary expression.

use std::num::FpCategory;

use capsweep_isa::action::Fpu;
use capsweep_isa::{Instruction, Opcode, Operand};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;

use super::Parser;
use super::operator::Operator;
use crate::diagnostic::{Loc, Result, bail};
use crate::ir::Effect;
use crate::register::Reg;
use crate::syntax::ast::{Arithmetic, Expr, ExprKind, Intrinsic, Relation};
use crate::syntax::constant::{evaluate, evaluate_integer};
use crate::syntax::types::{Qualifiers, Rank, Type};
use crate::{lower, template};

/// A call of a builtin whose arguments have been read.
pub struct Invocation<'n> {
    pub name: &'n str,
    pub arguments: Vec<Expr>,
    pub loc: Loc,
}

impl Invocation<'_> {
    pub fn take<const N: usize>(&mut self) -> Result<[Expr; N]> {
        std::mem::take(&mut self.arguments)
            .try_into()
            .map_err(|_| self.loc.error(format!("'{}' takes {N} arguments", self.name)))
    }
}

pub fn instruction(template: impl Into<Instruction>, effect: Effect, arguments: Vec<Expr>, ty: Type, loc: Loc) -> Expr {
    Expr::intrinsic(Intrinsic::Instruction(template.into(), effect), arguments, ty, loc)
}

/// What a capability instruction takes or gives.
#[derive(Clone, Copy)]
enum Class {
    Cap,
    Size,
    Signed,
    Bool,
}

fn capability_instruction(name: &str) -> Option<(Instruction, &'static [Class], Class)> {
    use Class::*;
    let (opcode, parameters, result): (_, &[Class], _) = match name {
        "base_get" => (Opcode::CGetBase, &[Cap], Size),
        "length_get" => (Opcode::CGetLen, &[Cap], Size),
        "offset_get" => (Opcode::CGetOffset, &[Cap], Size),
        "perms_get" => (Opcode::CGetPerm, &[Cap], Size),
        "flags_get" => (Opcode::CGetFlags, &[Cap], Size),
        "high_get" | "copy_from_high" => (Opcode::CGetHigh, &[Cap], Size),
        "type_get" => (Opcode::CGetType, &[Cap], Signed),
        "tag_get" | "tag_get_temporal" => (Opcode::CGetTag, &[Cap], Bool),
        "sealed_get" => (Opcode::CGetSealed, &[Cap], Bool),
        "cap_load_tags" => (Opcode::CLoadTags, &[Cap], Size),
        "address_set" => (Opcode::CSetAddr, &[Cap, Size], Cap),
        "offset_set" => (Opcode::CSetOffset, &[Cap, Size], Cap),
        "offset_increment" => (Opcode::CIncOffset, &[Cap, Signed], Cap),
        "bounds_set" => (Opcode::CSetBounds, &[Cap, Size], Cap),
        "bounds_set_exact" => (Opcode::CSetBoundsExact, &[Cap, Size], Cap),
        "flags_set" => (Opcode::CSetFlags, &[Cap, Size], Cap),
        "high_set" | "copy_to_high" => (Opcode::CSetHigh, &[Cap, Size], Cap),
        "perms_and" => (Opcode::CAndPerm, &[Cap, Size], Cap),
        "tag_clear" => (Opcode::CClearTag, &[Cap], Cap),
        "seal_entry" => (Opcode::CSealEntry, &[Cap], Cap),
        "seal" => (Opcode::CSeal, &[Cap, Cap], Cap),
        "unseal" => (Opcode::CUnseal, &[Cap, Cap], Cap),
        "conditional_seal" => (Opcode::CCSeal, &[Cap, Cap], Cap),
        "cap_build" => (Opcode::CBuildCap, &[Cap, Cap], Cap),
        "cap_type_copy" => (Opcode::CCopyType, &[Cap, Cap], Cap),
        "equal_exact" => (Opcode::CSeqx, &[Cap, Cap], Bool),
        "subset_test" => (Opcode::CTestSubset, &[Cap, Cap], Bool),
        "round_representable_length" => (Opcode::Crrl, &[Size], Size),
        "representable_alignment_mask" => (Opcode::Cram, &[Size], Size),
        "program_counter_get" => (Opcode::Auipc, &[], Cap),
        "global_data_get" => return Some((template::READ_DDC, &[], Cap)),
        "stack_get" => return Some((template::fill(Opcode::CMove, Reg::ZERO, Reg::SP, Reg::ZERO), &[], Cap)),
        _ => return None,
    };
    Some((opcode.into(), parameters, result))
}

/// The bits of `fclass`'s result that belong to a category.
fn class_mask(category: FpCategory) -> i128 {
    match category {
        FpCategory::Infinite => 0x81,
        FpCategory::Normal => 0x42,
        FpCategory::Subnormal => 0x24,
        FpCategory::Zero => 0x18,
        FpCategory::Nan => 0x300,
    }
}

impl<'a> Parser<'a> {
    /// Reads the rest of a call of the undeclared function `name`, after its opening parenthesis.
    pub(super) fn builtin(&mut self, name: &'a str, loc: Loc) -> Result<Expr> {
        let name = if name == "alloca" { "__builtin_alloca" } else { name };
        if let Some(result) = self.builtin_with_special_syntax(name, loc)? {
            return self.expect(")").map(|()| result);
        }
        if !["__builtin_", "__atomic_", "__sync_", "__c11_atomic_"].iter().any(|prefix| name.starts_with(prefix)) {
            return self.implicit_call(name, loc);
        }
        let mut call = Invocation { name, arguments: self.arguments()?, loc };
        if !name.starts_with("__builtin_")
            || ["__builtin_expect", "__builtin_assume_aligned"].iter().any(|stem| name.starts_with(stem))
        {
            // These ignore some of their arguments, whose side effects still have to happen.
            let saves = call.arguments.iter_mut().skip(1).filter(|argument| evaluate(argument).is_none());
            let saves: Vec<Expr> = saves.map(|argument| self.save(argument)).collect();
            let result = self.apply_builtin(call)?;
            return Ok(saves.into_iter().rfold(result, |rest, save| save.then(rest)));
        }
        self.apply_builtin(call)
    }

    fn apply_builtin(&mut self, mut call: Invocation<'a>) -> Result<Expr> {
        let (name, loc) = (call.name, call.loc);
        let Some(short) = name.strip_prefix("__builtin_") else { return self.atomic_builtin(call) };
        let families = [
            Self::general_builtin,
            Self::capability_builtin,
            Self::bit_builtin,
            Self::overflow_builtin,
            Self::float_builtin,
        ];
        for family in families {
            if let Some(result) = family(self, short, &mut call)? {
                return Ok(result);
            }
        }
        if self.look_up(short).is_some() {
            return self.name(short, loc).and_then(|callee| self.call(callee, call.arguments, loc));
        }
        let pointer = Type::VOID.pointer();
        let source = Type::VOID.qualified(Qualifiers::CONSTANT).pointer();
        let (parameters, result) = match short {
            "memcpy" | "memmove" => (vec![pointer.clone(), source, Type::ULONG], pointer),
            "memset" => (vec![pointer.clone(), Type::INT, Type::ULONG], pointer),
            "memcmp" => (vec![source.clone(), source, Type::ULONG], Type::INT),
            "strcmp" => (vec![source.clone(), source], Type::INT),
            "strlen" => (vec![source], Type::ULONG),
            "abort" => (vec![], Type::VOID),
            _ => bail!(loc, "'{name}' is not supported, and no function '{short}' is declared"),
        };
        let arguments = self.assigned_all(&mut call, &parameters)?;
        Ok(self.library_call(short, arguments, result, loc))
    }

    fn assigned_all(&mut self, call: &mut Invocation, types: &[Type]) -> Result<Vec<Expr>> {
        if call.arguments.len() != types.len() {
            bail!(call.loc, "'{}' takes {} arguments", call.name, types.len());
        }
        call.arguments.drain(..).zip(types).map(|(argument, ty)| self.assigned(argument, ty)).collect()
    }

    fn builtin_with_special_syntax(&mut self, name: &str, loc: Loc) -> Result<Option<Expr>> {
        Ok(Some(match name {
            "__builtin_va_arg" => {
                let list = self.assignment()?;
                self.expect(",")?;
                let ty = self.type_name()?;
                if !list.ty.is_pointer() || ty.size().is_none() || ty.is_array() {
                    bail!(loc, "cannot take an argument of type '{ty}' from '{}'", list.ty);
                }
                Expr::intrinsic(Intrinsic::NextArgument, vec![self.address_of(list)?], ty.unqualified(), loc)
            }
            "__builtin_types_compatible_p" => {
                let first = self.type_name()?;
                self.expect(",")?;
                Expr::integer(first.matches(&self.type_name()?).into(), Type::INT, loc)
            }
            "__builtin_choose_expr" => {
                let first_is_chosen = self.integer_constant()? != 0;
                let first = self.expect(",").and_then(|()| self.assignment())?;
                let second = self.expect(",").and_then(|()| self.assignment())?;
                if first_is_chosen { first } else { second }
            }
            "__builtin_offsetof" => {
                let null = Expr::integer(0, self.type_name()?.pointer(), loc);
                self.expect(",")?;
                let mut place = self.dereference(null, loc).and_then(|record| self.member(record))?;
                while !self.at(")") {
                    self.deepen()?;
                    place = if self.eat("[") {
                        let index = self.expression()?;
                        self.expect("]").and_then(|()| self.subscript(place, index, loc))?
                    } else {
                        self.expect(".").and_then(|()| self.member(place))?
                    };
                }
                self.address_of(place)?.converted(&Type::ULONG)
            }
            "__builtin_no_change_bounds" => self.without_narrowing()?,
            "__builtin_pcc_relative" => {
                let ExprKind::Global(symbol) = *self.assignment()?.kind else {
                    bail!(loc, "'{name}' takes the name of a function or global variable")
                };
                Expr::intrinsic(Intrinsic::PccRelative(symbol), Vec::new(), Type::VOID.pointer(), loc)
            }
            _ => return Ok(None),
        }))
    }

    fn general_builtin(&mut self, name: &str, call: &mut Invocation) -> Result<Option<Expr>> {
        let (loc, pointer) = (call.loc, Type::VOID.pointer());
        let intrinsic = |intrinsic, arguments, ty| Expr::intrinsic(intrinsic, arguments, ty, loc);
        let register = |csr: Expr| {
            evaluate_integer(&csr)
                .map(|csr| csr as i64)
                .filter(|&csr| Operand::Csr.holds(csr))
                .ok_or_else(|| loc.error("the number of a CSR must be constant, and below 4096"))
        };
        Ok(Some(match name {
            "va_start" => {
                if !self.body.function.as_ref().is_some_and(|function| function.1.variadic) {
                    bail!(loc, "'va_start' is used in a function without '...'");
                }
                let [list, _] = call.take()?;
                self.assign(list, intrinsic(Intrinsic::VariadicArguments, Vec::new(), pointer))?.converted(&Type::VOID)
            }
            "va_copy" => call.take().and_then(|[to, from]| self.assign(to, from))?.converted(&Type::VOID),
            "assume" => Expr::integer(0, Type::INT, loc).converted(&Type::VOID),
            "va_end" | "prefetch" => {
                call.arguments.drain(..).fold(Expr::integer(0, Type::INT, loc), Expr::then).converted(&Type::VOID)
            }
            "constant_p" => {
                Expr::integer(call.take().map(|[value]| evaluate(&value).is_some())?.into(), Type::INT, loc)
            }
            "object_size" | "dynamic_object_size" => call.take().map(|[_, mode]| {
                Expr::integer(if evaluate_integer(&mode) < Some(2) { u64::MAX.into() } else { 0 }, Type::ULONG, loc)
            })?,
            "expect" | "expect_with_probability" => {
                call.arguments.truncate(2);
                let [value, expected] = call.take()?;
                let value = self.cast(value, &Type::LONG)?;
                intrinsic(Intrinsic::Expect(evaluate_integer(&expected) != Some(0)), vec![value], Type::LONG)
            }
            "extract_return_addr" | "frob_return_addr" => call.take().and_then(|[value]| self.cast(value, &pointer))?,
            "complex" => {
                let [real, imaginary] = call.take()?;
                let imaginary = self.cast(imaginary, &real.ty)?;
                self.make_complex(real, imaginary)?
            }
            "assume_aligned" | "assume_aligned_cap" if !call.arguments.is_empty() => {
                self.cast(call.arguments.swap_remove(0), &pointer)?
            }
            "trap" | "unreachable" => intrinsic(Intrinsic::Trap, Vec::new(), Type::VOID),
            "debugtrap" => instruction(Opcode::Ebreak, Effect::Writes, Vec::new(), Type::VOID, loc),
            "alloca" => {
                self.body.calls_alloca = true;
                intrinsic(Intrinsic::Alloca, self.assigned_all(call, &[Type::ULONG])?, pointer)
            }
            "frame_address" | "return_address" => {
                if call.take().map(|[level]| evaluate_integer(&level))? != Some(0) {
                    bail!(loc, "'{}' is only supported for level 0", call.name);
                }
                intrinsic(
                    if name == "frame_address" { Intrinsic::FrameAddress } else { Intrinsic::ReturnAddress },
                    Vec::new(),
                    pointer,
                )
            }
            "thread_pointer" => instruction(
                template::fill(Opcode::CMove, Reg::ZERO, Reg::TP, Reg::ZERO),
                Effect::Reads,
                Vec::new(),
                pointer,
                loc,
            ),
            "set_thread_pointer" => {
                let template = template::fill(Opcode::CMove, Reg::TP, Reg::ZERO, Reg::ZERO);
                instruction(template, Effect::Writes, self.assigned_all(call, &[pointer])?, Type::VOID, loc)
            }
            "csr_read" => instruction(
                template::immediate(Opcode::Csrrs, call.take().and_then(|[csr]| register(csr))?),
                Effect::Writes,
                Vec::new(),
                Type::ULONG,
                loc,
            ),
            "csr_write" => {
                let [csr, value] = call.take()?;
                instruction(
                    template::immediate(Opcode::Csrrw, register(csr)?),
                    Effect::Writes,
                    vec![self.assigned(value, &Type::ULONG)?],
                    Type::VOID,
                    loc,
                )
            }
            "umulh" => instruction(
                Opcode::Mulhu,
                Effect::Pure,
                self.assigned_all(call, &[Type::ULONG, Type::ULONG])?,
                Type::ULONG,
                loc,
            ),
            "is_aligned" | "align_up" | "align_down" => {
                call.take().and_then(|[value, alignment]| self.align(name, value, alignment))?
            }
            _ => return Ok(None),
        }))
    }

    fn align(&mut self, name: &str, value: Expr, alignment: Expr) -> Result<Expr> {
        let (ty, loc) = (value.ty.unqualified(), value.loc);
        let working = if ty.is_capability() { Type::integer(Rank::Cap, false) } else { Type::ULONG };
        let constant = |number| Expr::integer(number, Type::INT, loc).converted(&working);
        let value = self.cast(value, &working)?;
        let mask = self.cast(alignment, &working)?.apply(Arithmetic::Subtract, constant(1));
        let build = |mask: Expr| {
            let round_down = |value: Expr| {
                value.apply(Arithmetic::And, mask.clone().apply(Arithmetic::Xor, constant(-1))).converted(&ty)
            };
            match name {
                "align_down" => round_down(value),
                "align_up" => round_down(value.apply(Arithmetic::Add, mask.clone())),
                _ => value.apply(Arithmetic::And, mask).compare(Relation::Equal, constant(0)),
            }
        };
        if evaluate(&mask).is_some() { Ok(build(mask)) } else { self.with_value(mask, |_, mask| Ok(build(mask))) }
    }

    fn capability_builtin(&mut self, name: &str, call: &mut Invocation) -> Result<Option<Expr>> {
        let Some(name) = name.strip_prefix("cheri_") else { return Ok(None) };
        if name == "address_get" {
            return call.take().and_then(|[capability]| self.cast(capability, &Type::ULONG)).map(Some);
        }
        let Some((template, parameters, result)) = capability_instruction(name) else { return Ok(None) };
        let target = self.unit.target;
        if !lower::is_available(template.opcode, target) {
            bail!(call.loc, "the target {target} has no instruction for `__builtin_cheri_{name}`");
        }
        let capability = |argument: Option<&Expr>| {
            argument.map(|given| given.ty.unqualified()).filter(Type::is_capability).unwrap_or(Type::VOID.pointer())
        };
        let ty = |class, index| match class {
            Class::Cap => capability(call.arguments.get(index)),
            Class::Size => Type::ULONG,
            Class::Signed => Type::LONG,
            Class::Bool => Type::BOOL,
        };
        let types: Vec<Type> = parameters.iter().enumerate().map(|(index, &class)| ty(class, index)).collect();
        // Revocation can clear a tag at any time, so an answer that depends on one is never reused.
        let depends_on_tag =
            matches!(result, Class::Bool) || matches!(template.opcode, Opcode::CLoadTags | Opcode::CBuildCap);
        let effect = if depends_on_tag || parameters.is_empty() { Effect::Reads } else { Effect::Pure };
        let result = ty(result, 0);
        Ok(Some(instruction(template, effect, self.assigned_all(call, &types)?, result, call.loc)))
    }

    fn bit_builtin(&mut self, name: &str, call: &mut Invocation) -> Result<Option<Expr>> {
        let operation = name.trim_end_matches(|c: char| c == 'l' || c.is_ascii_digit());
        let ty = match (operation, &name[operation.len()..]) {
            ("bswap", "16") => Type::integer(Rank::Short, false),
            ("bswap", "32") | ("clz" | "ctz" | "popcount" | "parity" | "ffs", "") => Type::UINT,
            ("bswap", "64") | ("clz" | "ctz" | "popcount" | "parity" | "ffs", "l" | "ll") => Type::ULONG,
            _ => return Ok(None),
        };
        let loc = call.loc;
        let value = call.take().and_then(|[value]| self.assigned(value, &ty))?.converted(&Type::ULONG);
        let (function, fold): (_, fn(u64) -> u64) = match operation {
            "bswap" => ("__bswapdi2", u64::swap_bytes),
            "clz" => ("__clzdi2", |value| value.leading_zeros().into()),
            "ctz" => ("__ctzdi2", |value| value.trailing_zeros().into()),
            "ffs" => ("__ffsdi2", |value| u64::from(value.trailing_zeros() + 1) % 65),
            _ => ("__popcountdi2", |value| value.count_ones().into()),
        };
        let returned = if operation == "bswap" { Type::ULONG } else { Type::INT };
        let result = match evaluate_integer(&value) {
            Some(value) => Expr::integer(fold(value as u64).into(), returned, loc),
            None => self.library_call(function, vec![value], returned, loc),
        };
        let spare_bits = Expr::integer(64 - 8 * i128::from(ty.align()), Type::INT, loc);
        Ok(Some(match operation {
            "bswap" => result.apply(Arithmetic::ShiftRight, spare_bits).converted(&ty),
            "clz" => result.apply(Arithmetic::Subtract, spare_bits),
            "parity" => result.apply(Arithmetic::And, Expr::integer(1, Type::INT, loc)),
            _ => result,
        }))
    }

    /// `add_overflow` and its kin, including the typed forms such as `umull_overflow`.
    fn overflow_builtin(&mut self, name: &str, call: &mut Invocation) -> Result<Option<Expr>> {
        let operators = [("add", Arithmetic::Add), ("sub", Arithmetic::Subtract), ("mul", Arithmetic::Multiply)];
        let Some((stem, operator)) =
            operators.into_iter().find(|(stem, _)| name.ends_with("_overflow") && name.contains(stem))
        else {
            return Ok(None);
        };
        let [left, right, result] = call.take()?;
        let target = self.dereference(result, call.loc)?;
        let mut operands = [self.integer_operand(left)?, self.integer_operand(right)?];
        if !name.starts_with(stem) {
            operands = operands.map(|operand| operand.converted(&target.ty));
        }
        let types = [&operands[0].ty, &operands[1].ty, &target.ty];
        if types.iter().any(|ty| !ty.is_integer() || ty.is_wide()) {
            bail!(call.loc, "'{}' takes integers of at most 64 bits", call.name);
        }
        // The exact result fits in a type of twice the width, or else wraps to a value that is out of range too.
        let exact = if types.iter().all(|ty| ty.size() <= Some(4)) { Type::LONG } else { Type::INT128 };
        let [left, right] = operands.map(|operand| operand.converted(&exact));
        self.with_value(left.apply(operator, right), |p, value| {
            let stored = p.assign(target, value.clone())?.converted(&exact);
            Ok(stored.compare(Relation::NotEqual, value).converted(&Type::BOOL))
        })
        .map(Some)
    }

    fn float_builtin(&mut self, name: &str, call: &mut Invocation) -> Result<Option<Expr>> {
        let loc = call.loc;
        let constant = |value, ty| Ok(Some(Expr::new(ExprKind::Float(value), ty, loc)));
        let (operation, count) = match name {
            "inf" | "huge_val" => return constant(Quad::INFINITY, Type::DOUBLE),
            "inff" | "huge_valf" => return constant(Quad::INFINITY, Type::FLOAT),
            "infl" | "huge_vall" => return constant(Quad::INFINITY, Type::LONG_DOUBLE),
            "nan" => return constant(Quad::NAN, Type::DOUBLE),
            "nanf" => return constant(Quad::NAN, Type::FLOAT),
            "nanl" => return constant(Quad::NAN, Type::LONG_DOUBLE),
            "fabs" | "fabsf" => {
                let ty = if name == "fabs" { Type::DOUBLE } else { Type::FLOAT };
                let value = call.take().and_then(|[value]| self.assigned(value, &ty))?;
                let template = template::float(Fpu::XorSign, name == "fabs");
                return self
                    .with_value(value, |_, value| {
                        Ok(instruction(template, Effect::Pure, vec![value.clone(), value], ty, loc))
                    })
                    .map(Some);
            }
            "sqrt" | "sqrtf" => (Fpu::Sqrt, 1),
            "copysign" | "copysignf" => (Fpu::CopySign, 2),
            "fmin" | "fminf" => (Fpu::Min, 2),
            "fmax" | "fmaxf" => (Fpu::Max, 2),
            "fma" | "fmaf" => (Fpu::MulAdd, 3),
            _ => return self.classification_builtin(name, call),
        };
        let double = !name.ends_with('f');
        let ty = if double { Type::DOUBLE } else { Type::FLOAT };
        let arguments = self.assigned_all(call, &vec![ty.clone(); count])?;
        Ok(Some(instruction(template::float(operation, double), Effect::Pure, arguments, ty, loc)))
    }

    /// The result of `fclass` for a value of any floating type.
    fn classify(&mut self, value: Expr) -> Result<Expr> {
        let loc = value.loc;
        if !value.ty.is_float() {
            bail!(loc, "expected a floating-point number, but the expression has type '{}'", value.ty);
        }
        if value.ty.is_wide() {
            return Ok(self.library_call("__classtf2", vec![value], Type::INT, loc));
        }
        Ok(instruction(
            template::float(Fpu::Classify, value.ty.size() == Some(8)),
            Effect::Pure,
            vec![value],
            Type::INT,
            loc,
        ))
    }

    fn classification_builtin(&mut self, name: &str, call: &mut Invocation) -> Result<Option<Expr>> {
        use FpCategory::*;
        let loc = call.loc;
        let int = |value| Expr::integer(value, Type::INT, loc);
        let has = |class: Expr, mask| class.apply(Arithmetic::And, int(mask)).compare(Relation::NotEqual, int(0));
        let mask = match name {
            "isnan" => class_mask(Nan),
            "isinf" => class_mask(Infinite),
            "isnormal" => class_mask(Normal),
            "isfinite" => class_mask(Normal) | class_mask(Subnormal) | class_mask(Zero),
            "signbit" | "signbitf" | "signbitl" => {
                let value = call.take().and_then(|[value]| self.cast(value, &Type::DOUBLE))?;
                let bits = instruction(template::float(Fpu::ToBits, true), Effect::Pure, vec![value], Type::LONG, loc);
                return Ok(Some(bits.compare(Relation::Less, Expr::integer(0, Type::LONG, loc))));
            }
            "fpclassify" => {
                let [nan, infinite, normal, subnormal, zero, value] = call.take()?;
                let class = self.classify(value)?;
                let answers = [(Nan, nan), (Infinite, infinite), (Normal, normal), (Subnormal, subnormal)];
                let choose = |p: &mut Self, class: Expr| {
                    answers.into_iter().try_fold(zero, |rest, (category, answer)| {
                        p.conditional(has(class.clone(), class_mask(category)), answer, rest)
                    })
                };
                return self.with_value(class, choose).map(Some);
            }
            _ => return self.comparison_builtin(name, call),
        };
        Ok(Some(has(call.take().and_then(|[value]| self.classify(value))?, mask)))
    }

    fn comparison_builtin(&mut self, name: &str, call: &mut Invocation) -> Result<Option<Expr>> {
        let relations: &[Relation] = match name {
            "isless" => &[Relation::Less],
            "islessequal" => &[Relation::LessOrEqual],
            "isgreater" => &[Relation::Greater],
            "isgreaterequal" => &[Relation::GreaterOrEqual],
            "islessgreater" => &[Relation::Less, Relation::Greater],
            "isunordered" => &[Relation::Less, Relation::GreaterOrEqual],
            _ => return Ok(None),
        };
        let ([left, right], loc) = (call.take()?, call.loc);
        let (left, right) = (self.condition(left)?, self.condition(right)?);
        let any_holds = self.with_value(left, |p, left| {
            p.with_value(right, |p, right| {
                relations.iter().try_fold(Expr::integer(0, Type::INT, loc), |any, &relation| {
                    Ok(any.apply(
                        Arithmetic::Or,
                        p.binary(Operator::Compare(relation), left.clone(), right.clone(), loc)?,
                    ))
                })
            })
        })?;
        if name == "isunordered" { self.unary_arithmetic("!", any_holds).map(Some) } else { Ok(Some(any_holds)) }
    }
}
