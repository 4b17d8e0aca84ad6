//! The calling convention `l64pc128d`: which registers and stack slots carry a value.

use crate::ir::{Access, Location, Ty};
use crate::register::Reg;
use crate::syntax::types::{CAP_SIZE, Kind, Length, Precision, Type};

const ARGUMENT_REGISTERS: u32 = 8;

/// How a value of this type is loaded into one register, if it can be.
pub fn access_of(ty: &Type) -> Option<Access> {
    match ty.kind {
        _ if ty.is_capability() => Some(Access::Cap),
        _ if ty.is_wide() => None,
        Kind::Integer(integer) => {
            Some(Access::integer(u64::from(integer.bits() / 8), integer.signed || integer.bits() == 32))
        }
        Kind::Float(Precision::Single) => Some(Access::F32),
        Kind::Float(_) => Some(Access::F64),
        _ => None,
    }
}

/// The scalars that make up a type, with their offsets; unless there are more than `limit`, or they overlap.
pub fn flatten(ty: &Type, limit: usize) -> Option<Vec<(i64, Access)>> {
    fn add(ty: &Type, offset: u64, limit: usize, fields: &mut Vec<(i64, Access)>) -> Option<()> {
        match &ty.kind {
            _ if ty.size() == Some(0) => {}
            Kind::Array(element, Length::Fixed(count)) => {
                (0..*count).try_for_each(|index| add(element, offset + index * element.size()?, limit, fields))?;
            }
            Kind::Record(record) if !record.is_union => {
                for member in &ty.layout()?.members {
                    match member.bits {
                        Some(_) => return None,
                        None => add(&member.ty, offset + member.offset, limit, fields)?,
                    }
                }
            }
            _ => fields.push((offset as i64, access_of(ty)?)),
        }
        (fields.len() <= limit).then_some(())
    }
    let mut fields = Vec::new();
    add(ty, 0, limit, &mut fields).map(|()| fields)
}

/// Part of a value that travels in one register or stack slot.
#[derive(Clone, Copy)]
pub struct Piece {
    pub offset: i64,
    pub access: Access,
    /// Less than the access's size only at the end of a record.
    pub bytes: u64,
    pub location: Location,
}

impl Piece {
    /// The type of the register that carries it. A float may have to make do with an integer register.
    pub fn carrier(&self) -> Ty {
        match self.location {
            Location::Register(register) if self.access.ty().is_float() && !register.is_float() => Ty::Int,
            _ => self.access.ty(),
        }
    }
}

pub enum Passing {
    Pieces(Vec<Piece>),
    /// The address of a copy is passed.
    Reference(Location),
}

/// Hands out locations to the arguments of one call, in order.
#[derive(Default)]
pub struct Assigner {
    integers: u32,
    floats: u32,
    pub stack_bytes: i64,
}

impl Assigner {
    /// How a result is returned. One that goes by reference takes the first argument's register.
    pub fn for_result(ty: &Type) -> (Passing, Assigner) {
        let mut assigner = Assigner::default();
        match assigner.assign(ty) {
            Passing::Pieces(pieces) => (Passing::Pieces(pieces), Assigner::default()),
            reference => (reference, assigner),
        }
    }

    /// Unnamed arguments all go on the stack.
    pub fn end_named_arguments(&mut self) {
        (self.integers, self.floats) = (ARGUMENT_REGISTERS, ARGUMENT_REGISTERS);
    }

    pub fn assign(&mut self, ty: &Type) -> Passing {
        let size = ty.size().unwrap_or(0);
        if size > CAP_SIZE {
            return Passing::Reference(self.integer(Access::Cap));
        }
        let whole = |offset, access: Access, location| Piece { offset, access, bytes: access.size(), location };
        if let Some(fields) = flatten(ty, 2).filter(|fields| self.suits_float_registers(fields)) {
            let mut locate = |access: Access| if access.ty().is_float() { self.float() } else { self.integer(access) };
            return Passing::Pieces(
                fields.into_iter().map(|(offset, access)| whole(offset, access, locate(access))).collect(),
            );
        }
        if let Some(access) = access_of(ty).or((ty.holds_capability() && size == CAP_SIZE).then_some(Access::Cap)) {
            return Passing::Pieces(vec![whole(0, access, self.integer(access))]);
        }
        if self.integers == ARGUMENT_REGISTERS {
            self.align_stack(ty.align().min(CAP_SIZE));
        }
        let word = |offset: u64| Piece {
            offset: offset as i64,
            access: Access::I64,
            bytes: (size - offset).min(8),
            location: self.integer(Access::I64),
        };
        Passing::Pieces((0..size).step_by(8).map(word).collect())
    }

    fn suits_float_registers(&self, fields: &[(i64, Access)]) -> bool {
        let floats = fields.iter().filter(|field| field.1.ty().is_float()).count() as u32;
        floats > 0
            && self.floats + floats <= ARGUMENT_REGISTERS
            && self.integers + fields.len() as u32 - floats <= ARGUMENT_REGISTERS
    }

    fn float(&mut self) -> Location {
        self.floats += 1;
        Location::Register(Reg::FA0.plus(self.floats - 1))
    }

    fn integer(&mut self, access: Access) -> Location {
        if self.integers < ARGUMENT_REGISTERS {
            self.integers += 1;
            return Location::Register(Reg::A0.plus(self.integers - 1));
        }
        let size = access.size().max(8);
        self.align_stack(size);
        self.stack_bytes += size as i64;
        Location::Stack(self.stack_bytes - size as i64, access.ty().access())
    }

    fn align_stack(&mut self, align: u64) {
        self.stack_bytes = (self.stack_bytes as u64).next_multiple_of(align) as i64;
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::syntax::types::{Layout, Member, Record};

    fn record(types: &[Type]) -> Type {
        let mut layout = Layout { align: 1, ..Layout::default() };
        for ty in types {
            let offset = layout.size.next_multiple_of(ty.align());
            (layout.size, layout.align) = (offset + ty.size().unwrap(), layout.align.max(ty.align()));
            layout.holds_capability |= ty.holds_capability();
            layout.members.push(Member::at(offset, ty.clone()));
        }
        layout.size = layout.size.next_multiple_of(layout.align);
        Type::new(Kind::Record(Rc::new(Record {
            tag: None,
            is_union: false,
            complex: None,
            layout: Some(Rc::new(layout)).into(),
        })))
    }

    /// Where each argument goes: `a0`, `fa0` or a stack offset, with `&` for a reference and `+` between pieces.
    fn locations(assigner: &mut Assigner, types: &[Type]) -> String {
        let name = |location| match location {
            Location::Register(register) if register.is_float() => format!("fa{}", register.0 - Reg::FA0.0),
            Location::Register(register) => format!("a{}", register.0 - Reg::A0.0),
            Location::Stack(offset, _) => offset.to_string(),
        };
        let describe = |ty| match assigner.assign(ty) {
            Passing::Reference(location) => format!("&{}", name(location)),
            Passing::Pieces(pieces) => pieces.iter().map(|piece| name(piece.location)).collect::<Vec<_>>().join("+"),
        };
        types.iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    /// Code from the SDK calls the library, so these have to be CHERI LLVM's answers and not merely consistent.
    #[test]
    fn arguments_go_where_the_abi_says() {
        let pointer = || Type::VOID.pointer();
        let named = [
            pointer(),
            record(&[pointer()]),
            record(&[pointer(), Type::DOUBLE]),
            record(&[Type::FLOAT, Type::INT]),
            record(&[Type::DOUBLE, Type::DOUBLE]),
            record(&[Type::INT, Type::INT, Type::FLOAT]),
            record(&[Type::LONG, Type::LONG, Type::LONG]),
            Type::LONG_DOUBLE,
            pointer(),
            Type::DOUBLE,
        ];
        assert_eq!(locations(&mut Assigner::default(), &named), "a0 a1 &a2 fa0+a3 fa1+fa2 a4+a5 &a6 a7+0 16 fa3");

        let (result, mut assigner) = Assigner::for_result(&record(&[pointer(), Type::INT]));
        assert!(matches!(result, Passing::Reference(Location::Register(Reg::A0))));
        assert_eq!(locations(&mut assigner, &[pointer()]), "a1");
        assigner.end_named_arguments();
        let unnamed = [Type::INT, pointer(), Type::DOUBLE, Type::LONG_DOUBLE, record(&[pointer(), pointer()])];
        assert_eq!(locations(&mut assigner, &unnamed), "0 16 32 48+56 &64");
    }
}
