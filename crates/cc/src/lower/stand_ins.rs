//! What takes the place of the ISAv9 instructions that the standard extension lacks.

use capsweep_isa::{Opcode, Target};

use super::Lowerer;
use crate::ir::{BinaryOp, Effect, Op, Ty, Value};

/// Whether the target has this instruction, or something can stand in for it.
pub fn is_available(opcode: Opcode, target: Target) -> bool {
    use Opcode::{CCSeal, CCopyType, CLoadTags, CSeal, CUnseal};
    opcode.mnemonic(target).is_some() || !matches!(opcode, CSeal | CUnseal | CCSeal | CCopyType | CLoadTags)
}

impl Lowerer<'_> {
    /// The result of `opcode`, if the target lacks it and it takes more than another spelling.
    pub(super) fn stand_in(&mut self, opcode: Opcode, effect: Effect, [first, second, _]: [Value; 3]) -> Option<Value> {
        if opcode.mnemonic(self.unit.target).is_some() {
            return None;
        }
        Some(match opcode {
            Opcode::Crrl => {
                let mask = self.pure(Opcode::Cram, &[first], Ty::Int);
                let slack = self.binary_constant(BinaryOp::Xor, mask, -1);
                let padded = self.binary(BinaryOp::Add, first, slack);
                self.binary(BinaryOp::And, padded, mask)
            }
            Opcode::CGetOffset => {
                let address = self.emit(Op::AddressOf(first), Ty::Int);
                let base = self.pure(Opcode::CGetBase, &[first], Ty::Int);
                self.binary(BinaryOp::Sub, address, base)
            }
            Opcode::CSetOffset => {
                let base = self.pure(Opcode::CGetBase, &[first], Ty::Int);
                let address = self.binary(BinaryOp::Add, base, second);
                self.emit(Op::SetAddress([first, address]), Ty::Cap)
            }
            Opcode::CClearTag => {
                let metadata = self.pure(Opcode::CGetHigh, &[first], Ty::Int);
                self.pure(Opcode::CSetHigh, &[first, metadata], Ty::Cap)
            }
            Opcode::CAndPerm => {
                let lost = self.binary_constant(BinaryOp::Xor, second, -1);
                self.pure(Opcode::CClearPerm, &[first, lost], Ty::Cap)
            }
            // The only types are 0 and 1.
            Opcode::CGetSealed => self.machine(Opcode::CGetType, effect, &[first], Ty::Int),
            Opcode::CGetFlags => self.pure(Opcode::CGetMode, &[first], Ty::Int),
            Opcode::CSetFlags => self.pure(Opcode::CSetMode, &[first, second], Ty::Cap),
            _ => return None,
        })
    }
}
