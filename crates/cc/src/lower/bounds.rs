//! Narrowing what a pointer may reach.

use capsweep_cap::Perms;
use capsweep_isa::{Opcode, Target};

use super::Lowerer;
use crate::ir::{BinaryOp, Ty, Value};
use crate::syntax::ast::{Expr, ExprKind};
use crate::syntax::types::{Narrowing, Type};

impl Lowerer<'_> {
    pub(super) fn without(&mut self, pointer: Value, lost: Perms) -> Value {
        let target = self.unit.target;
        // The standard extension has one permission for capabilities in both directions, which has to stay.
        let lost = if target == Target::IsaV9 { lost } else { lost & (Perms::LOAD | Perms::STORE) };
        let kept = self.constant((!lost).as_register(target).cast_signed());
        self.pure(Opcode::CAndPerm, &[pointer, kept], Ty::Cap)
    }

    /// A pointer of type `ty` to `object`, or to its first element.
    pub(super) fn pointer_to(&mut self, object: &Expr, ty: &Type) -> Value {
        let address = self.address(object);
        let ExprKind::Member { narrowing, .. } = *object.kind else { return address };
        let decays = ty.pointee().is_some_and(|pointee| !pointee.matches(&object.ty));
        let length = match (narrowing, object.ty.size()) {
            (Narrowing::None, _) => return address,
            (Narrowing::Union(size), _) if !decays => self.constant(size.cast_signed()),
            (Narrowing::Exact | Narrowing::Union(_), Some(size)) => self.constant(size.cast_signed()),
            _ => {
                let length = self.pure(Opcode::CGetLen, &[address], Ty::Int);
                let offset = self.pure(Opcode::CGetOffset, &[address], Ty::Int);
                self.binary(BinaryOp::Sub, length, offset)
            }
        };
        self.pure(Opcode::CSetBounds, &[address, length], Ty::Cap)
    }
}
