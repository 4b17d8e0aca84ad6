//! Calls, parameters, results and variadic arguments.

use super::Lowerer;
use super::abi::{Assigner, Passing, Piece, access_of};
use crate::ir::{Access, Location, Op, Terminator, Ty, Value};
use crate::object::Binding;
use crate::register::Reg;
use crate::syntax::ast::{Expr, ExprKind, Returns};
use crate::syntax::constant::evaluate_integer;
use crate::syntax::types::{CAP_SIZE, Type};

fn register_of(piece: &Piece) -> Reg {
    match piece.location {
        Location::Register(register) => register,
        Location::Stack(..) => unreachable!("a result always fits in the registers"),
    }
}

impl Lowerer<'_> {
    pub(super) fn call_expression(
        &mut self,
        callee: &Expr,
        arguments: &[Expr],
        returns: Returns,
        call: &Expr,
    ) -> Value {
        let signature = callee.ty.pointee().and_then(Type::signature).expect("the parser calls only functions");
        let named = signature.variadic.then_some(signature.parameters.len());
        let target = self.value(callee);
        let values: Vec<_> = arguments.iter().map(|argument| (self.value(argument), &argument.ty)).collect();
        self.loc = call.loc;
        if self.expand_memory_function(callee, arguments, &values).is_some() && call.ty.is_pointer() {
            return values[0].0;
        }
        let result = self.call(target, &values, named, &call.ty);
        match returns {
            Returns::Once => {}
            Returns::Never => self.terminate(Terminator::Trap, Vec::new()),
            Returns::Twice => self.function.is_reentered = true,
        }
        result
    }

    /// Does a short `memcpy` or `memset` in line. A copy that could hold a capability is left to the library.
    fn expand_memory_function(&mut self, callee: &Expr, arguments: &[Expr], values: &[(Value, &Type)]) -> Option<()> {
        let (ExprKind::AddressOf(function), [(to, to_type), (from, from_type), _]) = (&*callee.kind, values) else {
            return None;
        };
        let ExprKind::Global(symbol) = *function.kind else { return None };
        let is_standard = self.unit[symbol].binding == Binding::Global
            && to_type.is_pointer()
            && function.ty.signature()?.result.is_pointer();
        let size = u64::try_from(evaluate_integer(&arguments[2])?).ok().filter(|_| is_standard)?;
        match self.unit[symbol].name.as_str() {
            "memcpy" | "memmove" if size < CAP_SIZE && from_type.is_pointer() => {
                self.copy_chunks(*to, *from, &super::memory::chunks(size, 8), false)
            }
            "memset" if size <= 64 && evaluate_integer(&arguments[1]) == Some(0) => {
                self.zero_chunks(*to, &super::memory::chunks(size, 8))
            }
            _ => return None,
        }
        Some(())
    }

    pub(super) fn call_library(&mut self, name: &str, arguments: &[(Value, &Type)], result: &Type) -> Value {
        let callee = self.library_function(name);
        self.call(callee, arguments, None, result)
    }

    /// `named` counts the named arguments of a variadic function.
    fn call(&mut self, callee: Value, values: &[(Value, &Type)], named: Option<usize>, result: &Type) -> Value {
        let (returned, mut assigner) = Assigner::for_result(result);
        let mut arguments = Vec::new();
        for (index, &(value, ty)) in values.iter().enumerate() {
            if Some(index) == named {
                assigner.end_named_arguments();
            }
            match assigner.assign(ty) {
                Passing::Pieces(pieces) => {
                    arguments.extend(pieces.iter().map(|piece| (piece.location, self.extract(value, ty, piece))))
                }
                Passing::Reference(location) => {
                    let copy = self.temporary(ty);
                    self.copy(copy, value, ty);
                    arguments.push((location, copy));
                }
            }
        }
        if named.is_some() {
            arguments.extend(self.receipt(assigner.stack_bytes));
        }
        match returned {
            Passing::Reference(location) => {
                let buffer = self.temporary(result);
                arguments.push((location, buffer));
                self.emit(Op::Call { callee, arguments }, Ty::Void);
                buffer
            }
            Passing::Pieces(pieces) => {
                self.emit(Op::Call { callee, arguments }, Ty::Void);
                let parts: Vec<_> =
                    pieces.iter().map(|piece| self.emit(Op::Result(register_of(piece)), piece.carrier())).collect();
                self.assemble(result, &pieces, &parts)
            }
        }
    }

    /// The part of `value` that `piece` carries.
    fn extract(&mut self, value: Value, ty: &Type, piece: &Piece) -> Value {
        let part = match access_of(ty) {
            Some(_) => value,
            None if piece.bytes < piece.access.size() => self.load_bytes(value, piece.offset, piece.bytes, false),
            None => self.load(value, piece.offset, piece.access, false),
        };
        if piece.carrier() == piece.access.ty() { part } else { self.float_to_bits(part, piece.access) }
    }

    /// Puts a value together from what its pieces carried.
    fn assemble(&mut self, ty: &Type, pieces: &[Piece], parts: &[Value]) -> Value {
        if let (Some(access), [piece], &[part]) = (access_of(ty), pieces, parts) {
            return if piece.carrier() == access.ty() { part } else { self.float_from_bits(part, access) };
        }
        let buffer = self.temporary(ty);
        for (piece, &part) in pieces.iter().zip(parts) {
            match piece.access.ty() {
                Ty::Int => self.store_bytes(buffer, piece.offset, piece.bytes, part, false),
                _ => self.store(buffer, piece.offset, piece.access, part, false),
            }
        }
        buffer
    }

    pub(super) fn receive_parameters(&mut self) {
        let (returned, mut assigner) = Assigner::for_result(&self.source.result);
        if let Passing::Reference(location) = returned {
            self.result_address = Some(self.emit_on_entry(Op::Parameter(location), Ty::Cap));
        }
        for (local, passed) in &self.source.parameters {
            match assigner.assign(passed) {
                Passing::Reference(location) => {
                    self.locals[local.0] = self.emit_on_entry(Op::Parameter(location), Ty::Cap);
                    let reference = self.temporary(&Type::VOID.pointer());
                    self.store(reference, 0, Access::Cap, self.locals[local.0], false);
                    self.references.push((*local, reference));
                }
                Passing::Pieces(pieces) => {
                    let parts: Vec<_> = pieces
                        .iter()
                        .map(|piece| self.emit_on_entry(Op::Parameter(piece.location), piece.carrier()))
                        .collect();
                    let own = &self.source.locals[local.0].ty;
                    let value = self.assemble(passed, &pieces, &parts);
                    let value = self.convert(value, passed, own);
                    self.write(self.locals[local.0], own, None, value);
                }
            }
        }
        self.named_argument_bytes = assigner.stack_bytes;
    }

    /// Returns `value`. Without one, a function that has a scalar result returns zero, as `main` must.
    pub(super) fn return_value(&mut self, value: Option<Value>) {
        let ty = &self.source.result;
        let results = match (Assigner::for_result(ty).0, value) {
            (Passing::Pieces(pieces), Some(value)) => {
                pieces.iter().map(|piece| (register_of(piece), self.extract(value, ty, piece))).collect()
            }
            (Passing::Pieces(pieces), None) => {
                pieces.iter().map(|piece| (register_of(piece), self.zero(piece.access))).collect()
            }
            (Passing::Reference(_), _) => {
                if let Some((to, from)) = self.result_address.zip(value) {
                    self.copy(to, from, ty);
                }
                Vec::new()
            }
        };
        self.terminate(Terminator::Return(results), Vec::new());
    }
}
