//! The `__atomic_`, `__c11_atomic_` and `__sync_` builtins. Every ordering but a relaxed load or store is made sequentially consistent.

use capsweep_isa::action::Amo;
use capsweep_isa::action::Fpu;

use super::Parser;
use super::builtin::{Invocation, instruction};
use crate::diagnostic::{Result, bail};
use crate::ir::Effect;
use crate::syntax::ast::{Arithmetic, Expr, ExprKind, Intrinsic, Relation};
use crate::syntax::constant::evaluate_integer;
use crate::syntax::types::{Qualifiers, Rank, Type};
use crate::{lower, template};

const RELAXED: i128 = 0;

/// Whether no instruction can read or write such an object whole.
fn needs_lock(ty: &Type) -> bool {
    lower::access_of(ty).is_none()
}

/// A read-modify-write operation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Modification {
    Swap,
    Nand,
    Apply(Arithmetic),
}

impl Modification {
    fn named(name: &str) -> Option<Modification> {
        Some(Modification::Apply(match name {
            "add" => Arithmetic::Add,
            "sub" => Arithmetic::Subtract,
            "and" => Arithmetic::And,
            "or" => Arithmetic::Or,
            "xor" => Arithmetic::Xor,
            "nand" => return Some(Modification::Nand),
            _ => return None,
        }))
    }

    fn operation(self) -> Option<Amo> {
        match self {
            Modification::Swap => Some(Amo::Swap),
            Modification::Apply(Arithmetic::Add | Arithmetic::Subtract) => Some(Amo::Add),
            Modification::Apply(Arithmetic::And) => Some(Amo::And),
            Modification::Apply(Arithmetic::Or) => Some(Amo::Or),
            Modification::Apply(Arithmetic::Xor) => Some(Amo::Xor),
            _ => None,
        }
    }

    fn result(self, old: Expr, operand: Expr) -> Expr {
        let ones = Expr::integer(-1, Type::INT, old.loc).converted(&old.ty);
        match self {
            Modification::Swap => operand,
            Modification::Nand => old.apply(Arithmetic::And, operand).apply(Arithmetic::Xor, ones),
            Modification::Apply(operator) => old.apply(operator, operand),
        }
    }
}

impl Parser<'_> {
    pub(super) fn atomic_builtin(&mut self, mut call: Invocation) -> Result<Expr> {
        if let Some(operation) = call.name.strip_prefix("__c11_atomic_") {
            return self.c11_builtin(operation, call);
        }
        let loc = call.loc;
        let constant = |value| Expr::integer(value, Type::INT, loc);
        let byte = |p: &mut Self, pointer| p.cast(pointer, &Type::CHAR.pointer());
        match call.name {
            "__atomic_thread_fence" | "__sync_synchronize" => {
                Ok(instruction(template::FENCE, Effect::Writes, Vec::new(), Type::VOID, loc))
            }
            "__atomic_signal_fence" => Ok(Expr::intrinsic(Intrinsic::Barrier, Vec::new(), Type::VOID, loc)),
            "__atomic_always_lock_free" | "__atomic_is_lock_free" => {
                let [size, object] = call.take()?;
                let is_locked = object.ty.pointee().is_some_and(|ty| !ty.is_void() && needs_lock(ty));
                Ok(constant((!is_locked && matches!(evaluate_integer(&size), Some(1 | 2 | 4 | 8 | 16))).into()))
            }
            "__atomic_load_n" => call.take().and_then(|[object, order]| self.atomic_load(object, &order)),
            "__atomic_load" => {
                let [object, result, order] = call.take()?;
                let value = self.atomic_load(object, &order)?;
                self.assign(self.dereference(result, loc)?, value)
            }
            "__atomic_store_n" => call
                .take()
                .and_then(|[object, value, order]| self.assign(self.atomic_object(object, Some(&order))?, value)),
            "__atomic_store" => {
                let [object, value, order] = call.take()?;
                self.assign(self.atomic_object(object, Some(&order))?, self.dereference(value, loc)?)
            }
            "__sync_lock_release" => {
                call.take().and_then(|[object]| self.assign(self.atomic_object(object, None)?, constant(0)))
            }
            "__atomic_clear" => {
                let object = call.take().and_then(|[object, _]| byte(self, object))?;
                self.assign(self.atomic_object(object, None)?, constant(0))
            }
            "__atomic_test_and_set" => {
                let object = call.take().and_then(|[object, _]| byte(self, object))?;
                Ok(self.modify(object, Modification::Swap, constant(1), true)?.converted(&Type::BOOL))
            }
            "__atomic_exchange_n" => {
                call.take().and_then(|[object, value, _]| self.modify(object, Modification::Swap, value, true))
            }
            "__sync_lock_test_and_set" => {
                call.take().and_then(|[object, value]| self.modify(object, Modification::Swap, value, true))
            }
            "__atomic_exchange" => {
                let [object, value, result, _] = call.take()?;
                let old = self.modify(object, Modification::Swap, self.dereference(value, loc)?, true)?;
                self.assign(self.dereference(result, loc)?, old)
            }
            "__atomic_compare_exchange_n" | "__atomic_compare_exchange" => {
                let [object, expected, desired, _, _, _] = call.take()?;
                let desired = if call.name.ends_with("_n") { desired } else { self.dereference(desired, loc)? };
                if object.ty.pointee().is_some_and(needs_lock) {
                    return self.swap_under_lock(object, expected, desired);
                }
                self.with_value(self.pointer_operand(expected)?, |p, expected| {
                    let expected = p.dereference(expected, loc)?;
                    p.compare_and_swap(object, expected.clone(), desired, |p, found, succeeded| {
                        let failure = p.assign(expected, found)?.then(constant(0));
                        Ok(succeeded.select(constant(1), failure).converted(&Type::BOOL))
                    })
                })
            }
            "__sync_val_compare_and_swap" | "__sync_bool_compare_and_swap" => {
                let [object, expected, desired] = call.take()?;
                let wants_value = call.name.starts_with("__sync_val");
                self.compare_and_swap(object, expected, desired, |_, found, succeeded| {
                    Ok(if wants_value { found } else { succeeded })
                })
            }
            _ => self.fetch_builtin(call),
        }
    }

    /// Clang's builtins, as the gcc ones that they amount to.
    fn c11_builtin(&mut self, operation: &str, mut call: Invocation) -> Result<Expr> {
        let loc = call.loc;
        let zero = || Expr::integer(0, Type::INT, loc);
        let arguments = &mut call.arguments;
        let name = match operation {
            "init" => {
                arguments.push(zero());
                "store_n"
            }
            "is_lock_free" => {
                arguments.push(zero());
                operation
            }
            "load" => "load_n",
            "store" => "store_n",
            "exchange" => "exchange_n",
            "compare_exchange_strong" | "compare_exchange_weak" => {
                arguments.push(zero());
                "compare_exchange_n"
            }
            // These step a pointer by elements, and gcc's by bytes.
            "fetch_add" | "fetch_sub" => {
                if let [object, count, ..] = &mut arguments[..]
                    && let Some(element) = object.ty.pointee().and_then(Type::pointee)
                {
                    *count = self
                        .cast(count.clone(), &Type::ULONG)?
                        .apply(Arithmetic::Multiply, self.size_of(element, loc)?);
                }
                operation
            }
            _ => operation,
        };
        self.atomic_builtin(Invocation { name: &format!("__atomic_{name}"), ..call })
    }

    fn swap_under_lock(&mut self, pointer: Expr, expected: Expr, desired: Expr) -> Result<Expr> {
        let object = self.atomic_object(pointer, None)?;
        let (ty, loc) = (object.ty.unqualified(), object.loc);
        let expected = self.assigned(expected, &ty.clone().pointer())?;
        let desired = self.assigned(desired, &ty)?;
        self.with_value(desired, |p, desired| {
            let arguments = vec![object.address(), expected, desired.address(), p.size_of(&ty, loc)?];
            Ok(p.library_call("__atomic_swap_if", arguments, Type::BOOL, loc))
        })
    }

    /// `__atomic_fetch_add`, `__sync_add_and_fetch` and so on.
    fn fetch_builtin(&mut self, mut call: Invocation) -> Result<Expr> {
        let (operation, yields_old) = match call.name.split('_').skip(3).collect::<Vec<_>>()[..] {
            ["fetch", operation] | ["fetch", "and", operation] => (operation, true),
            [operation, "fetch"] | [operation, "and", "fetch"] => (operation, false),
            _ => ("", false),
        };
        let Some(modification) = Modification::named(operation) else {
            bail!(call.loc, "'{}' is not supported", call.name)
        };
        let [object, operand] =
            if call.name.starts_with("__sync") { call.take()? } else { call.take().map(|[a, b, _]| [a, b])? };
        self.modify(object, modification, operand, yields_old)
    }

    /// What `pointer` points to, qualified so that accesses to it have the given ordering.
    fn atomic_object(&self, pointer: Expr, order: Option<&Expr>) -> Result<Expr> {
        let mut object = self.dereference(pointer.clone(), pointer.loc)?;
        if object.ty.is_array() || object.ty.size().is_none() {
            bail!(object.loc, "atomic operations on '{}' are not supported", object.ty);
        }
        let atomic = order.and_then(evaluate_integer) != Some(RELAXED) || needs_lock(&object.ty);
        object.ty.qualifiers = Qualifiers { volatile: true, atomic, ..object.ty.qualifiers };
        Ok(object)
    }

    fn atomic_load(&mut self, pointer: Expr, order: &Expr) -> Result<Expr> {
        let object = self.atomic_object(pointer, Some(order))?;
        let ty = object.ty.unqualified();
        self.cast(object, &ty)
    }

    fn modify(&mut self, pointer: Expr, modification: Modification, operand: Expr, yields_old: bool) -> Result<Expr> {
        let object = self.atomic_object(pointer, None)?;
        let (ty, loc, size) = (object.ty.unqualified(), object.loc, object.ty.size().unwrap_or(0));
        // As in gcc, what is added to a pointer is a number of bytes.
        let working = match modification {
            Modification::Swap => ty.clone(),
            _ if ty.is_float() || ty.is_record() => {
                bail!(loc, "atomic arithmetic on '{ty}' is not supported; use compound assignment")
            }
            _ if ty.is_pointer() => Type::integer(Rank::Cap, false),
            _ => ty.promoted(),
        };
        let operand = self.cast(operand, &working)?;
        let operation = modification.operation().filter(|_| !ty.is_float() && !needs_lock(&ty));
        let Some(template) = operation.and_then(|operation| template::modify(operation, size)) else {
            return self.update_with(object, operand, yields_old, |_, old, operand| {
                Ok(modification.result(old.converted(&working), operand).converted(&ty))
            });
        };
        self.with_value(operand, |_, operand| {
            let subtracts = modification == Modification::Apply(Arithmetic::Subtract);
            let source =
                if subtracts { Expr::new(ExprKind::Negate(operand.clone()), working, loc) } else { operand.clone() };
            let old = instruction(template, Effect::Writes, vec![object.address(), source], ty, loc);
            Ok(if yields_old { old } else { modification.result(old, operand) })
        })
    }

    /// `finish` is given the value that was found, and whether it was the expected one.
    fn compare_and_swap(
        &mut self,
        pointer: Expr,
        expected: Expr,
        desired: Expr,
        finish: impl FnOnce(&mut Self, Expr, Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        let object = self.atomic_object(pointer, None)?;
        let (ty, loc) = (object.ty.unqualified(), object.loc);
        if needs_lock(&ty) {
            bail!(loc, "the `__sync_` builtins cannot compare and swap '{ty}'; use `__atomic_compare_exchange`");
        }
        let (expected, desired) = (self.assigned(expected, &ty)?, self.assigned(desired, &ty)?);
        let bits = |value: Expr| match value.ty.is_float() {
            true => instruction(
                template::float(Fpu::ToBits, value.ty.size() == Some(8)),
                Effect::Pure,
                vec![value],
                Type::LONG,
                loc,
            ),
            false => value.converted(&Type::LONG),
        };
        self.with_value(expected, |p, expected| {
            let found =
                Expr::intrinsic(Intrinsic::CompareAndSwap, vec![object.address(), expected.clone(), desired], ty, loc);
            p.with_value(found, |p, found| {
                finish(p, found.clone(), bits(found).compare(Relation::Equal, bits(expected)))
            })
        })
    }
}
