//! Unnamed arguments, and the bounds of the `va_list` that reads them.
//!
//! The ABI puts them on the stack and does not say how many there are. So a caller also leaves a *receipt* in a spare
//! register: the bytes of arguments that it has passed, and above them the address of the call. A callee believes only a
//! receipt that matches its return address. Code from another compiler gives none and needs none, and what is left in the
//! register by chance does not match.

use capsweep_cap::Perms;
use capsweep_isa::Opcode;

use super::Lowerer;
use crate::ir::{Access, BinaryOp, Comparison, Condition, Location, Op, Ty, Value};
use crate::register::Reg;
use crate::syntax::types::{CAP_SIZE, Type};

pub const RECEIPT: Reg = Reg::T2;
/// The bits of a receipt that hold the size.
pub const RECEIPT_SIZE_BITS: i64 = 16;
/// From the instruction whose address a receipt holds, to the one after the call.
const RECEIPT_TO_RETURN: i64 = 16;

impl Lowerer<'_> {
    /// The size in a receipt. Code generation adds the address.
    pub(super) fn receipt(&mut self, stack_bytes: i64) -> Option<(Location, Value)> {
        (stack_bytes < 1 << RECEIPT_SIZE_BITS).then(|| (Location::Register(RECEIPT), self.constant(stack_bytes)))
    }

    /// `va_start`.
    pub(super) fn variadic_arguments(&mut self) -> Value {
        let unbounded = self.emit(Op::IncomingArguments(self.named_argument_bytes), Ty::Cap);
        let receipt = self.emit_on_entry(Op::Parameter(Location::Register(RECEIPT)), Ty::Int);
        let return_address = self.emit_on_entry(Op::Parameter(Location::Register(Reg::RA)), Ty::Cap);
        let return_address = self.emit(Op::AddressOf(return_address), Ty::Int);
        let call = self.binary_constant(BinaryOp::Add, return_address, -RECEIPT_TO_RETURN);
        let without_size = self.binary_constant(BinaryOp::Shl, call, RECEIPT_SIZE_BITS);
        let size = self.binary(BinaryOp::Sub, receipt, without_size);
        let mismatch = self.binary_constant(BinaryOp::Shr, size, RECEIPT_SIZE_BITS);

        let [without_receipt, with_receipt, join] = [(); 3].map(|()| self.function.add_block());
        self.branch_on(Comparison::new(Condition::Eq, mismatch, Value::ZERO), with_receipt, without_receipt);
        self.current = without_receipt;
        self.jump(join);
        self.current = with_receipt;
        let length = self.binary_constant(BinaryOp::Add, size, -self.named_argument_bytes);
        let bounded = self.pure(Opcode::CSetBounds, &[unbounded, length], Ty::Cap);
        let bounded = self.without(bounded, Perms::STORE | Perms::STORE_CAP);
        self.enter(join);
        self.emit(Op::Phi(vec![(without_receipt, unbounded), (with_receipt, bounded)]), Ty::Cap)
    }

    /// `va_arg`, given the address of the list.
    pub(super) fn next_argument(&mut self, list: Value, ty: &Type) -> Value {
        let size = ty.size().unwrap_or(0);
        let by_reference = size > CAP_SIZE;
        let mut cursor = self.load(list, 0, Access::Cap, false);
        if by_reference || ty.align() > 8 {
            // Slots are multiples of eight bytes, so the next multiple of sixteen is at most one slot on.
            let address = self.emit(Op::AddressOf(cursor), Ty::Int);
            let padding = self.binary_constant(BinaryOp::And, address, 8);
            cursor = self.emit(Op::Increment([cursor, padding]), Ty::Cap);
        }
        let next = self.offset(cursor, size.min(CAP_SIZE).next_multiple_of(8) as i64);
        self.store(list, 0, Access::Cap, next, false);
        if by_reference { self.load(cursor, 0, Access::Cap, false) } else { self.read(cursor, ty, None) }
    }
}
