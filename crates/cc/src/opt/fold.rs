//! Local rewriting rules: constants, identities, redundant extensions and address arithmetic.

use std::ops::RangeInclusive;

use crate::ir::{Access, BinaryOp, Comparison, Condition, Function, Leaf, Memory, Op, Ty, Value};
use crate::template::fits_immediate;

/// How far back through a value's operands its range is traced.
const RANGE_DEPTH: u32 = 4;

/// A pointer may be moved this far outside its object and back without losing its tag, with room to spare.
const SAFE_EXCURSION: RangeInclusive<i64> = -1024..=1024;

const ANY: RangeInclusive<i64> = i64::MIN..=i64::MAX;

pub struct Folder<'a> {
    pub function: &'a mut Function,
    /// The instruction to rewrite.
    pub value: Value,
    /// New instructions that have to go before it.
    pub added: Vec<Value>,
}

fn range_of_access(access: Access) -> RangeInclusive<i64> {
    match 8 * access.size() {
        64.. => ANY,
        bits if access.is_unsigned() => 0..=(1 << bits) - 1,
        bits => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
    }
}

fn is_within(inner: &RangeInclusive<i64>, outer: &RangeInclusive<i64>) -> bool {
    outer.contains(inner.start()) && outer.contains(inner.end())
}

/// What the machine computes, unless it divides by zero.
fn evaluate(op: BinaryOp, word: bool, a: i64, b: i64) -> Option<i64> {
    let (signed, unsigned) = if word { (Access::I32, Access::U32) } else { (Access::I64, Access::I64) };
    let (a, b) = (signed.extend(a), signed.extend(b));
    let (x, y) = (unsigned.extend(a) as u64, unsigned.extend(b) as u64);
    let count = b & if word { 31 } else { 63 };
    Some(signed.extend(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.checked_div(b)?,
        BinaryOp::Rem => a.checked_rem(b)?,
        BinaryOp::DivU => x.checked_div(y)? as i64,
        BinaryOp::RemU => x.checked_rem(y)? as i64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr => (x >> count) as i64,
        BinaryOp::Sar => a >> count,
    }))
}

impl Folder<'_> {
    /// A simpler operation with the same result, if there is one.
    pub fn fold(&mut self) -> Option<Op> {
        let op = match &self.function[self.value].op {
            Op::Phi(inputs) => {
                let mut others = inputs.iter().map(|input| input.1).filter(|&input| input != self.value);
                let first = others.next()?;
                return others.all(|other| other == first).then_some(Op::Copy(first));
            }
            Op::Call { .. } => return None,
            op => op.clone(),
        };
        match op {
            Op::Binary { op, word, operands: [left, right] } => self.binary(op, word, left, right),
            Op::Compare(test) => self.compare(test),
            Op::Extend(access, operand) => self.extend(access, operand),
            Op::AddressOf(operand) => match self.function[operand].op {
                _ if self.function[operand].ty == Ty::Int => Some(Op::Copy(operand)),
                Op::SetAddress([_, address]) => Some(Op::Copy(address)),
                _ => None,
            },
            Op::SetAddress([base, address]) => (self.function[base].ty == Ty::Int).then_some(Op::Copy(address)),
            Op::Increment([base, distance]) => self.increment(base, distance),
            Op::Load(memory) => self.address(memory).map(Op::Load),
            Op::Store(memory, stored) => self.address(memory).map(|memory| Op::Store(memory, stored)),
            _ => None,
        }
    }

    fn add(&mut self, op: Op, ty: Ty) -> Value {
        let value = self.function.add(op, ty, self.function[self.value].loc);
        self.added.push(value);
        value
    }

    fn constant(&mut self, value: i64) -> Op {
        Op::Copy(self.function.constant(value))
    }

    /// Matches a binary operation whose right operand is constant.
    fn with_constant(&self, value: Value) -> Option<(BinaryOp, bool, Value, i64)> {
        let Op::Binary { op, word, operands: [left, right] } = self.function[value].op else { return None };
        Some((op, word, left, self.function.as_constant(right)?))
    }

    /// The values that an integer can have.
    fn range(&self, value: Value, depth: u32) -> RangeInclusive<i64> {
        let operand = |value| if depth == 0 { ANY } else { self.range(value, depth - 1) };
        match &self.function[value].op {
            Op::Leaf(Leaf::Constant(constant)) => *constant..=*constant,
            Op::Compare(_) => 0..=1,
            Op::Load(Memory { access, .. }) | Op::Extend(access, _) => range_of_access(*access),
            Op::Phi(inputs) if inputs.len() <= 4 => inputs
                .iter()
                .map(|input| operand(input.1))
                .reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
                .unwrap_or(ANY),
            &Op::Binary { op, word, operands: [left, right] } => {
                let whole = if word { range_of_access(Access::I32) } else { ANY };
                binary_range(op, word, operand(left), operand(right))
                    .filter(|range| is_within(range, &whole))
                    .unwrap_or(whole)
            }
            _ => ANY,
        }
    }

    fn binary(&mut self, op: BinaryOp, word: bool, left: Value, right: Value) -> Option<Op> {
        use BinaryOp::*;
        match (self.function.as_constant(left), self.function.as_constant(right)) {
            (Some(a), Some(b)) => evaluate(op, word, a, b).map(|result| self.constant(result)),
            (Some(_), None) if matches!(op, Add | Mul | And | Or | Xor) => {
                Some(Op::Binary { op, word, operands: [right, left] })
            }
            (None, Some(constant)) => self.binary_with_constant(op, word, left, constant),
            _ if left == right && matches!(op, Sub | Xor) => Some(self.constant(0)),
            _ => None,
        }
    }

    /// The operands of a word operation are always sign-extended words, so identities need no extension.
    fn binary_with_constant(&mut self, op: BinaryOp, word: bool, left: Value, constant: i64) -> Option<Op> {
        use BinaryOp::*;
        let power = (constant > 0 && constant.count_ones() == 1).then(|| i64::from(constant.trailing_zeros()));
        let range = self.range(left, RANGE_DEPTH);
        let (op, left, constant) = match (op, constant, self.with_constant(left)) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar, 0, _) | (Mul | Div | DivU, 1, _) | (And, -1, _) => {
                return Some(Op::Copy(left));
            }
            (Mul | And, 0, _) => return Some(self.constant(0)),
            (And, 1.., _) if constant & constant.wrapping_add(1) == 0 && is_within(&range, &(0..=constant)) => {
                return Some(Op::Copy(left));
            }
            (And, 0xffff, _) => return Some(Op::Extend(Access::U16, left)),
            (And, 0xffff_ffff, _) => return Some(Op::Extend(Access::U32, left)),
            (And, 0.., None) => match self.function[left].op {
                Op::Extend(access, inner) if access.size() < 8 && constant >> (8 * access.size()) == 0 => {
                    (And, inner, constant)
                }
                _ => return None,
            },
            (Sub, ..) => (Add, left, constant.wrapping_neg()),
            (Mul, ..) => (Shl, left, power?),
            (Div, ..) if *range.start() >= 0 => (Shr, left, power?),
            (Rem, ..) if *range.start() >= 0 => (And, left, power.map(|_| constant - 1)?),
            (DivU, ..) => (Shr, left, power?),
            (RemU, ..) => (And, left, power.map(|_| constant - 1)?),
            (Add | And | Or | Xor, _, Some((inner_op, inner_word, inner, first)))
                if (inner_op, inner_word) == (op, word) =>
            {
                (op, inner, evaluate(op, word, first, constant)?)
            }
            (Shl | Shr | Sar, 0..32, Some((inner_op, inner_word, inner, first @ 0..32)))
                if (inner_op, inner_word) == (op, word) && first + constant < 32 =>
            {
                (op, inner, first + constant)
            }
            _ => return None,
        };
        Some(Op::Binary { op, word: word && op != And, operands: [left, self.function.constant(constant)] })
    }

    fn extend(&mut self, access: Access, operand: Value) -> Option<Op> {
        if is_within(&self.range(operand, RANGE_DEPTH), &range_of_access(access)) {
            return Some(Op::Copy(operand));
        }
        match self.function[operand].op {
            Op::Leaf(Leaf::Constant(constant)) => Some(self.constant(access.extend(constant))),
            Op::Extend(inner_access, inner) if inner_access.size() >= access.size() => Some(Op::Extend(access, inner)),
            _ => None,
        }
    }

    fn compare(&mut self, test: Comparison) -> Option<Op> {
        let simpler = self.comparison(test);
        let [left, right] = simpler.operands;
        match self.decide(simpler) {
            Some(holds) => Some(self.constant(holds.into())),
            None if simpler.condition == Condition::Ne
                && right == Value::ZERO
                && self.range(left, RANGE_DEPTH) == (0..=1) =>
            {
                Some(Op::Copy(left))
            }
            None => (simpler != test).then_some(Op::Compare(simpler)),
        }
    }

    /// An equivalent comparison. Those look only at addresses, so they can be made on capabilities.
    pub fn comparison(&mut self, test: Comparison) -> Comparison {
        use Condition::*;
        let [left, right] = test
            .operands
            .map(|operand| if let Op::AddressOf(pointer) = self.function[operand].op { pointer } else { operand });
        let simpler = match (test.condition, self.function.as_constant(left), self.function.as_constant(right)) {
            (Eq | Ne, Some(_), None) => Comparison::new(test.condition, right, left),
            (Eq | Ne, None, Some(0)) => match self.function[left].op {
                Op::Compare(inner) => {
                    if test.condition == Ne {
                        inner
                    } else {
                        inner.negated()
                    }
                }
                Op::Binary { op: BinaryOp::Xor | BinaryOp::Sub, operands, .. } => Comparison { operands, ..test },
                _ => Comparison::new(test.condition, left, right),
            },
            (LtU, Some(0), None) | (GeU, Some(0), None) => {
                Comparison::new(if test.condition == LtU { Ne } else { Eq }, right, left)
            }
            (LtU, None, Some(1)) | (GeU, None, Some(1)) => {
                Comparison::new(if test.condition == LtU { Eq } else { Ne }, left, Value::ZERO)
            }
            (Lt | Ge, None, Some(1)) => Comparison::new(test.condition.negated(), Value::ZERO, left),
            (Lt | Ge, Some(-1), None) => Comparison::new(test.condition.negated(), right, Value::ZERO),
            _ => Comparison::new(test.condition, left, right),
        };
        if simpler == test { test } else { self.comparison(simpler) }
    }

    /// The outcome of a comparison, if its operands' ranges settle it.
    pub fn decide(&self, test: Comparison) -> Option<bool> {
        let [left, right] = test.operands;
        let is_slot = matches!(self.function.as_leaf(left), Some(Leaf::Slot(_)));
        let [a, b] = test.operands.map(|operand| self.range(operand, RANGE_DEPTH));
        let (less, not_less) = (a.end() < b.start(), a.start() >= b.end() || left == right);
        let outcome = |yes: bool, no: bool| (yes || no).then_some(yes);
        match test.condition {
            Condition::Eq => outcome(left == right, less || a.start() > b.end() || (is_slot && right == Value::ZERO)),
            Condition::Lt => outcome(less, not_less),
            Condition::LtU if (*a.start() >= 0 && *b.start() >= 0) || (*a.end() < 0 && *b.end() < 0) => {
                outcome(less, not_less)
            }
            Condition::LtU => {
                outcome(*a.start() >= 0 && *b.end() < 0, right == Value::ZERO || (*a.end() < 0 && *b.start() >= 0))
            }
            _ => self.decide(test.negated()).map(|holds| !holds),
        }
    }

    fn as_constant_increment(&self, value: Value) -> Option<(Value, i64)> {
        let Op::Increment([base, distance]) = self.function[value].op else { return None };
        Some((base, self.function.as_constant(distance)?))
    }

    fn increment(&mut self, base: Value, distance: Value) -> Option<Op> {
        if self.function[base].ty == Ty::Int {
            return Some(Op::Copy(self.add(Op::binary(BinaryOp::Add, base, distance), Ty::Int)));
        }
        match (self.as_constant_increment(base), self.function.as_constant(distance)) {
            (_, Some(0)) => Some(Op::Copy(base)),
            (Some((origin, first)), Some(second)) => {
                Some(Op::Increment([origin, self.function.constant(first.wrapping_add(second))]))
            }
            _ => None,
        }
    }

    /// Moves constant parts of an address into the access's offset.
    fn address(&mut self, memory: Memory) -> Option<Memory> {
        let Op::Increment([base, distance]) = self.function[memory.base].op else { return None };
        if let Some(constant) = self.function.as_constant(distance) {
            let moved = Memory { base, offset: memory.offset.checked_add(constant)?, ..memory };
            return (fits_immediate(moved.offset) || self.function.slot_of(&moved).is_some()).then_some(moved);
        }
        // If the access is in bounds then so, nearly, is the address without the constant.
        let is_safe =
            |constant: &i64| SAFE_EXCURSION.contains(constant) && SAFE_EXCURSION.contains(&(constant + memory.offset));
        let (base, distance, constant) =
            match self.as_constant_increment(base).filter(|(_, constant)| is_safe(constant)) {
                Some((origin, constant)) => (origin, distance, constant),
                None => {
                    let (index, shift, constant) =
                        self.as_scaled_sum(distance).filter(|(_, _, constant)| is_safe(constant))?;
                    let shift = self.function.constant(shift);
                    (base, self.add(Op::binary(BinaryOp::Shl, index, shift), Ty::Int), constant)
                }
            };
        Some(Memory {
            base: self.add(Op::Increment([base, distance]), Ty::Cap),
            offset: memory.offset + constant,
            ..memory
        })
    }

    /// Sees `value` as `(index << shift) + constant`.
    fn as_scaled_sum(&self, value: Value) -> Option<(Value, i64, i64)> {
        let (sum, shift) = match self.with_constant(value)? {
            (BinaryOp::Shl, false, sum, shift @ 0..8) => (sum, shift),
            _ => (value, 0),
        };
        let (BinaryOp::Add, word, index, constant) = self.with_constant(sum)? else { return None };
        let cannot_wrap = !word || self.range(sum, RANGE_DEPTH) != range_of_access(Access::I32);
        (cannot_wrap && fits_immediate(constant)).then(|| (index, shift, constant << shift))
    }
}

/// The range of an operation's exact result, when something is known of it.
fn binary_range(
    op: BinaryOp,
    word: bool,
    a: RangeInclusive<i64>,
    b: RangeInclusive<i64>,
) -> Option<RangeInclusive<i64>> {
    let ((a_low, a_high), (b_low, b_high)) = (a.into_inner(), b.into_inner());
    let count = (b_low == b_high && (0..if word { 32 } else { 64 }).contains(&b_low)).then_some(b_low as u32);
    let are_natural = a_low >= 0 && b_low >= 0;
    let all_ones = |high: i64| (u64::MAX.checked_shr(high.leading_zeros()).unwrap_or(0)) as i64;
    Some(match op {
        BinaryOp::Add => a_low.checked_add(b_low)?..=a_high.checked_add(b_high)?,
        BinaryOp::Sub => a_low.checked_sub(b_high)?..=a_high.checked_sub(b_low)?,
        BinaryOp::Mul if are_natural => 0..=a_high.checked_mul(b_high)?,
        BinaryOp::And if are_natural => 0..=a_high.min(b_high),
        BinaryOp::And if a_low >= 0 => 0..=a_high,
        BinaryOp::And if b_low >= 0 => 0..=b_high,
        BinaryOp::Or | BinaryOp::Xor if are_natural => 0..=all_ones(a_high | b_high),
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
            let high = all_ones(a_high.max(b_high).max(!a_low).max(!b_low));
            !high..=high
        }
        BinaryOp::Shl if a_low >= 0 => 0..=a_high.checked_mul(2i64.checked_pow(count?)?)?,
        BinaryOp::Sar => a_low >> count?..=a_high >> count?,
        BinaryOp::Shr if a_low >= 0 => 0..=a_high >> count?,
        BinaryOp::Shr if count? > 0 => 0..=(if word { u32::MAX.into() } else { u64::MAX } >> count?) as i64,
        BinaryOp::RemU if b_low > 0 => 0..=b_high - 1,
        _ => return None,
    })
}
