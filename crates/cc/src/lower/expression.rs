//! Expressions, lowered for their values, their addresses or their truth.

use capsweep_isa::{Instruction, Opcode};

use super::Lowerer;
use super::abi::access_of;
use crate::ir::{Access, BinaryOp, BlockId, Comparison, Condition, Effect, Leaf, Location, Op, Terminator, Ty, Value};
use crate::register::Reg;
use crate::syntax::ast::{Expr, ExprKind, Intrinsic, LocalId, Relation};
use crate::syntax::constant::{Constant, evaluate, float_bits};
use crate::syntax::types::{Kind, Type};
use crate::template;

fn is_zero(expr: &Expr) -> bool {
    match &*expr.kind {
        ExprKind::Convert(operand) => is_zero(operand),
        kind => matches!(kind, ExprKind::Integer(0)),
    }
}

impl Lowerer<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Value {
        let outer = std::mem::replace(&mut self.loc, expr.loc);
        let value = self.compute(expr);
        self.loc = outer;
        value
    }

    fn compute(&mut self, expr: &Expr) -> Value {
        let ty = &expr.ty;
        let rounds_as_compiled = !self.source.accesses_fenv || matches!(*expr.kind, ExprKind::Float(_));
        if (ty.is_float() && rounds_as_compiled || ty.is_wide())
            && let Some(bits) = constant_bits(expr)
        {
            return self.literal(bits, ty);
        }
        match &*expr.kind {
            ExprKind::Integer(value) => self.literal(*value as u128, ty),
            ExprKind::Float(_) => unreachable!("a literal is a constant"),
            ExprKind::Local(_)
            | ExprKind::Global(_)
            | ExprKind::ThreadLocal(_)
            | ExprKind::Dereference(_)
            | ExprKind::Member { .. }
            | ExprKind::Literal(..) => {
                let address = self.address(expr);
                self.read(address, ty, expr.bit_field())
            }
            ExprKind::AddressOf(object) => self.pointer_to(object, ty),
            ExprKind::Convert(operand) => {
                let value = self.value(operand);
                self.convert(value, &operand.ty, ty)
            }
            ExprKind::Negate(operand) => {
                let value = self.value(operand);
                self.negate(value, ty)
            }
            ExprKind::Arithmetic(operator, left, right) => {
                let (left, right) = ((self.value(left), ty), (self.value(right), &right.ty));
                self.arithmetic(*operator, left, right)
            }
            ExprKind::Compare(..) => {
                let test = self.test(expr);
                self.emit(Op::Compare(test), Ty::Int)
            }
            ExprKind::And(left, right) => self.choose(left, ty, |this| this.truth(right), |_| Value::ZERO),
            ExprKind::Or(left, right) => self.choose(left, ty, |this| this.constant(1), |this| this.truth(right)),
            ExprKind::Conditional(condition, yes, no) => {
                self.choose(condition, ty, |this| this.value(yes), |this| this.value(no))
            }
            ExprKind::Comma(first, second) => {
                self.value(first);
                self.value(second)
            }
            ExprKind::Assign(target, value) => {
                let (value, address) = (self.value(value), self.address(target));
                self.write(address, &target.ty, target.bit_field(), value)
            }
            ExprKind::Update { target, old, new, yields_old } => self.update(target, *old, new, *yields_old),
            ExprKind::Call { callee, arguments, returns } => self.call_expression(callee, arguments, *returns, expr),
            ExprKind::Statements(statements, result) => {
                self.statements(statements);
                result.as_ref().map_or(Value::ZERO, |result| self.value(result))
            }
            ExprKind::Intrinsic(intrinsic, arguments) => {
                let values: Vec<Value> = arguments.iter().map(|argument| self.value(argument)).collect();
                self.intrinsic(*intrinsic, &values, ty)
            }
        }
    }

    pub(super) fn address(&mut self, object: &Expr) -> Value {
        match &*object.kind {
            ExprKind::Local(local) => self.locals[local.0],
            ExprKind::Global(symbol) => self.function.leaf(Leaf::Symbol(*symbol)),
            ExprKind::ThreadLocal(symbol) => {
                let [offset, size] =
                    [Leaf::ThreadOffset(*symbol), Leaf::Size(*symbol)].map(|leaf| self.function.leaf(leaf));
                let from_thread_pointer = template::fill(Opcode::CIncOffset, Reg::ZERO, Reg::TP, Reg::ZERO);
                let unbounded = self.machine(from_thread_pointer, Effect::Reads, &[Value::ZERO, offset], Ty::Cap);
                self.pure(Opcode::CSetBounds, &[unbounded, size], Ty::Cap)
            }
            ExprKind::Dereference(pointer) => self.value(pointer),
            ExprKind::Member { record, offset, .. } => {
                let base = self.value(record);
                self.offset(base, *offset as i64)
            }
            ExprKind::Literal(local, initialiser) => {
                self.initialise(self.locals[local.0], &object.ty, initialiser);
                self.locals[local.0]
            }
            _ => self.value(object),
        }
    }

    fn choose(
        &mut self,
        condition: &Expr,
        ty: &Type,
        yes: impl FnOnce(&mut Self) -> Value,
        no: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let [on_yes, on_no, join] = [(); 3].map(|()| self.function.add_block());
        self.branch(condition, on_yes, on_no, None);
        self.current = on_yes;
        let first = (yes(self), self.current);
        self.jump(join);
        self.current = on_no;
        let second = (no(self), self.current);
        self.enter(join);
        if ty.is_void() {
            return Value::ZERO;
        }
        self.emit(Op::Phi(vec![(first.1, first.0), (second.1, second.0)]), access_of(ty).map_or(Ty::Cap, Access::ty))
    }

    fn truth(&mut self, expr: &Expr) -> Value {
        let test = self.test(expr);
        self.emit(Op::Compare(test), Ty::Int)
    }

    fn test(&mut self, expr: &Expr) -> Comparison {
        if let ExprKind::Compare(relation, left, right) = &*expr.kind {
            let operands = (self.value(left), self.value(right));
            return self.compare(*relation, operands.0, operands.1, &left.ty);
        }
        let value = self.value(expr);
        self.is_nonzero(value, &expr.ty)
    }

    /// Goes to `yes` if `condition` is true. `expected` is the programmer's guess at whether it is.
    pub(super) fn branch(&mut self, condition: &Expr, yes: BlockId, no: BlockId, expected: Option<bool>) {
        match &*condition.kind {
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let (undecided, is_and) = (self.function.add_block(), matches!(*condition.kind, ExprKind::And(..)));
                let (on_true, on_false) = if is_and { (undecided, no) } else { (yes, undecided) };
                self.branch(left, on_true, on_false, expected);
                self.current = undecided;
                self.branch(right, yes, no, expected);
            }
            ExprKind::Conditional(choice, first, second) => {
                let [on_first, on_second] = [(); 2].map(|()| self.function.add_block());
                self.branch(choice, on_first, on_second, None);
                for (block, arm) in [(on_first, first), (on_second, second)] {
                    self.current = block;
                    self.branch(arm, yes, no, expected);
                }
            }
            ExprKind::Comma(first, second) => {
                self.value(first);
                self.branch(second, yes, no, expected);
            }
            ExprKind::Compare(Relation::Equal, left, right) if is_zero(right) => {
                self.branch(left, no, yes, expected.map(|guess| !guess))
            }
            ExprKind::Compare(Relation::NotEqual, left, right) if is_zero(right) => {
                self.branch(left, yes, no, expected)
            }
            ExprKind::Convert(operand)
                if condition.ty.is_bool()
                    || (operand.ty.is_integer()
                        && condition.ty.is_integer()
                        && operand.ty.size() <= condition.ty.size()) =>
            {
                self.branch(operand, yes, no, expected);
            }
            ExprKind::Intrinsic(Intrinsic::Expect(guess), arguments) => {
                self.branch(&arguments[0], yes, no, Some(*guess))
            }
            _ => {
                self.loc = condition.loc;
                let test = self.test(condition);
                self.terminate(Terminator::Branch { test, expected }, vec![yes, no]);
            }
        }
    }

    fn update(&mut self, target: &Expr, old: LocalId, new: &Expr, yields_old: bool) -> Value {
        let (address, plain) = (self.address(target), target.ty.unqualified());
        let retry = self.function.add_block();
        self.enter(retry);
        let found = self.read(address, &target.ty, target.bit_field());
        let before = self.write(self.locals[old.0], &plain, None, found);
        let mut after = self.value(new);
        if !target.ty.qualifiers.atomic {
            after = self.write(address, &target.ty, target.bit_field(), after);
            return if yields_old { before } else { after };
        }
        let has_swapped = match access_of(&plain) {
            Some(access) => {
                let found = self.compare_and_swap(address, before, after, access);
                let [found, wanted] = [found, before].map(|value| self.float_to_bits(value, access));
                Comparison::new(Condition::Eq, found, wanted)
            }
            None => {
                let result = self.under_lock("__atomic_swap_if", &[address, found, after], &plain, &Type::BOOL);
                Comparison::new(Condition::Ne, result, Value::ZERO)
            }
        };
        let done = self.function.add_block();
        self.branch_on(has_swapped, done, retry);
        self.current = done;
        if yields_old { before } else { after }
    }

    fn compare_and_swap(&mut self, address: Value, expected: Value, desired: Value, access: Access) -> Value {
        let [expected, desired] = [expected, desired].map(|value| self.float_to_bits(value, access));
        if access == Access::Cap {
            return self.emit(Op::CompareAndSwap(access, [address, expected, desired]), Ty::Cap);
        }
        let signed = Access::integer(access.size(), true);
        let expected = self.emit(Op::Extend(signed, expected), Ty::Int);
        let found = self.emit(Op::CompareAndSwap(signed, [address, expected, desired]), Ty::Int);
        if access.is_unsigned() {
            self.emit(Op::Extend(access, found), Ty::Int)
        } else {
            self.float_from_bits(found, access)
        }
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, values: &[Value], ty: &Type) -> Value {
        match intrinsic {
            Intrinsic::Instruction(Instruction { opcode: Opcode::CSetAddr, .. }, _) => {
                self.emit(Op::SetAddress([values[0], values[1]]), Ty::Cap)
            }
            Intrinsic::Instruction(template, effect) => {
                self.machine(template, effect, values, access_of(ty).map_or(Ty::Void, Access::ty))
            }
            Intrinsic::Expect(_) => values[0],
            Intrinsic::Trap => {
                self.terminate(Terminator::Trap, Vec::new());
                Value::ZERO
            }
            Intrinsic::Alloca => {
                let top = self.emit(Op::StackTop, Ty::Cap);
                self.allocate(top, values[0])
            }
            Intrinsic::FrameAddress => self.emit(Op::IncomingArguments(0), Ty::Cap),
            Intrinsic::ReturnAddress => self.emit_on_entry(Op::Parameter(Location::Register(Reg::RA)), Ty::Cap),
            Intrinsic::PccRelative(symbol) => self.function.leaf(Leaf::PccRelative(symbol)),
            Intrinsic::VariadicArguments => self.variadic_arguments(),
            Intrinsic::Without(lost) => self.without(values[0], lost),
            Intrinsic::NextArgument => self.next_argument(values[0], ty),
            Intrinsic::CompareAndSwap => {
                self.compare_and_swap(values[0], values[1], values[2], access_of(ty).unwrap_or(Access::Cap))
            }
            Intrinsic::Barrier => self.emit(Op::Barrier, Ty::Void),
        }
    }

    /// Takes `size` bytes from the stack below `top`, padded and aligned so that their bounds overlap nothing else.
    pub(super) fn allocate(&mut self, top: Value, size: Value) -> Value {
        let length = self.pure(Opcode::Crrl, &[size], Ty::Int);
        let mask = self.pure(Opcode::Cram, &[size], Ty::Int);
        let mask = self.binary_constant(BinaryOp::And, mask, -16);
        let address = self.emit(Op::AddressOf(top), Ty::Int);
        let address = self.binary(BinaryOp::Sub, address, length);
        let address = self.binary(BinaryOp::And, address, mask);
        let start = self.emit(Op::SetAddress([top, address]), Ty::Cap);
        self.emit(Op::SetStackTop(start), Ty::Void);
        self.pure(Opcode::CSetBounds, &[start, length], Ty::Cap)
    }
}

/// The encoding of a constant. The optimiser knows nothing of floats or wide integers, so those are folded here.
fn constant_bits(expr: &Expr) -> Option<u128> {
    match (evaluate(expr)?, &expr.ty.kind) {
        (Constant::Float(value), Kind::Float(precision)) => Some(float_bits(value, *precision)),
        (Constant::Integer(value), _) => Some(value as u128),
        _ => None,
    }
}
